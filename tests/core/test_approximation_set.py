import math

import attrs
import pytest
from judges import create_simulated_oracle

import duelrank
from duelrank import InputError
from duelrank.core.rank_distribution import SampledRanks

CLOSE_PAIR = [*[("A", "B")] * 11, *[("B", "A")] * 9, *[("A", "C")] * 19, ("C", "A")]
CLOSE_PAIR += [*[("B", "C")] * 18, *[("C", "B")] * 2]


def test_queries_on_two_close_items_and_one_weak_item():
    orders = duelrank.rank(CLOSE_PAIR).approximation_set
    assert orders.tiers() == [["A", "B"], ["C"]]
    assert (orders.interval("A"), orders.interval("C")) == ((1, 2), (3, 3))
    assert 0.1 < orders.probability_above("B", "A") < 0.5 < orders.probability_above("A", "B") < 0.9
    assert orders.rank_probabilities("C") == pytest.approx([0, 0, 1], abs=0.01)
    assert 1.3 < math.exp(orders.log_size) < 2.05
    assert ["B", "A", "C"] in orders
    assert ["A", "C", "B"] not in orders
    assert {"".join(order) for order in orders.sample(50, seed=1)} == {"ABC", "BAC"}


def test_unknown_item_and_incomplete_order_raise_input_error():
    orders = duelrank.rank(CLOSE_PAIR).approximation_set
    with pytest.raises(InputError, match="'Z' is not among"):
        orders.interval("Z")
    with pytest.raises(InputError, match="each of the 3 items once"):
        orders.contains(["A", "B", "B"])


@pytest.mark.parametrize("beta", [0, 0.5, 2])
def test_sampled_log_size_is_near_exact_entropy(beta):
    log = create_simulated_oracle("flip", 16, q=0.15).passive_log()
    exact = duelrank.rank(log, method="gibbs", beta=beta)
    drawn = attrs.evolve(exact.estimate, orders=SampledRanks(exact.estimate.orders.ranks))
    estimated = attrs.evolve(exact, estimate=drawn).approximation_set.log_size
    assert estimated == pytest.approx(exact.approximation_set.log_size, rel=0.2, abs=0.5)


@pytest.mark.parametrize(("n", "strategy"), [(30, "auto"), (30, "halving"), (2500, "random")])
def test_session_stores_approximation_set(n, strategy):
    judge = create_simulated_oracle("bradley-terry", n)
    first, again = (
        duelrank.top_k(None, judge, 3, strategy=strategy, budget=4 * n, store="s.db", session="s")
        for _ in range(2)
    )
    best, second = first.top[:2]
    first_set, second_set = first.approximation_set, again.approximation_set
    assert first_set.items[:3] == first.top
    assert first_set.sample(3, seed=1) == second_set.sample(3, seed=1)
    assert (
        first_set.probability_above(best, second)
        == second_set.probability_above(best, second)
        > 0.4
    )
    assert first_set.rank_probabilities(best).sum() == pytest.approx(1)
    assert duelrank.audit("s.db").verified


def test_plot_draws_requested_kind():
    result = duelrank.rank(CLOSE_PAIR, k=1)
    titles = [axes.get_title() for axes in duelrank.plot(result, kind="curve").get_axes()]
    assert titles == ["Information that two data sets share"]
    assert len(duelrank.plot(result).get_axes()) == 4  # one of them is the colour bar
    with pytest.raises(InputError, match="Did you mean 'heat-map'"):
        duelrank.plot(result, kind="heatmap")
