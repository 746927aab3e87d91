import attrs
import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp
from synthetic_logs import create_random_log, get_column, simulate_orders

import duelrank
from duelrank import Answers, Comparisons, InputError, Outcome
from duelrank.algorithms.inference import order_likelihood
from duelrank.algorithms.inference.laplace.newton import LaplaceFit
from duelrank.core.items import Items
from duelrank.core.warnings import WarningCode, has_warning

# Full, prefix, best-worst, two best and two worst, worst alone, ties, and unjudged items.
PATTERNS = [
    [0, 1, 2, 3, 4, 5],
    [0, 1, 5, 5, 5, 5],
    [0, 4, 4, 4, 4, 5],
    [0, 1, 3, 3, 4, 5],
    [4, 4, 4, 4, 4, 5],
    [0, 1, 1, 1, 4, 4],
    [0, 0, 3, 3, 4, 4],
    [0, 1, 2, -1, -1, -1],
]


def rank_orders(log, **options):
    return duelrank.rank(log, method="plackett-luce", **options)


def create_orders(ids, ranks, **details):
    return Comparisons(Items(range(np.max(ids) + 1)), Answers.from_orders(ids, ranks, details))


def create_mixed_log(row_count=48):
    rng = np.random.default_rng(0)
    ids = np.array([rng.permutation(7)[:6] for _ in range(row_count)])
    ranks = np.array([rng.permutation(PATTERNS[row % len(PATTERNS)]) for row in range(row_count)])
    ids[0, 3:], ranks[0] = -1, [1, 0, 2, -1, -1, -1]
    return create_orders(ids, ranks, weight=rng.integers(0, 4, row_count).astype(float))


def compute_naive_log_likelihood(votes, scores, advantage):
    total = 0.0
    for ids, ranks, weight in zip(
        votes.list_item_ids(), votes.get_rank_matrix(), votes.weights, strict=True
    ):
        utilities, ranks = (
            scores[ids] + advantage * np.linspace(0.5, -0.5, len(ids)),
            ranks[: len(ids)],
        )
        groups = [utilities[ranks == rank] for rank in np.unique(ranks[ranks >= 0])]
        is_unordered = [
            rank > np.sum((ranks >= 0) & (ranks < rank)) for rank in np.unique(ranks[ranks >= 0])
        ]
        middle = is_unordered.index(True) if any(is_unordered) else len(groups)
        from_bottom = [-group for group in groups[middle:][::-1]]
        for sequence, count in ((groups, middle), (from_bottom, len(from_bottom) - 1)):
            for index, group in enumerate(sequence[: max(count, 0)]):
                later = np.concatenate([[], *sequence[index + 1 :]])
                for remaining in range(len(group), 0 if len(later) else 1, -1):
                    contenders = np.append(later, group + np.log(remaining / len(group)))
                    total += weight * (group.mean() - logsumexp(contenders))
    return total


def test_maximum_likelihood_is_stationary_point_of_naive_likelihood():
    log = create_mixed_log(24)
    result = rank_orders(log, prior=False, advantage=True)
    mode = np.append(get_column(result, "score"), result.parameters["first_advantage"])
    gradient = approx_fprime(mode, lambda x: compute_naive_log_likelihood(log.answers, x[:7], x[7]))
    assert gradient == pytest.approx(np.zeros(8), abs=1e-4)


def test_derivatives_match_finite_differences():
    likelihood = order_likelihood.OrderLikelihood.from_votes(create_mixed_log().answers, 7, True)
    zero = LaplaceFit.from_zeros(likelihood, advantage=True).remove_priors()
    point, step = np.random.default_rng(1).normal(size=8), 1e-5

    def evaluate(values):
        fit = attrs.evolve(zero, coefficients=zero.coefficients.add_step(values[:7], values[7:]))
        gradient = np.append(fit.derivatives.score_gradient, fit.derivatives.shared_gradient)
        return np.append(likelihood.compute_log_likelihood(fit.coefficients), gradient), fit

    values, fit = evaluate(point)
    slopes = np.array(
        [evaluate(point + d)[0] - evaluate(point - d)[0] for d in step * np.eye(8)]
    ) / (2 * step)
    cross, laplacian = (
        fit.derivatives.cross_hessian,
        fit.laplacian.to_dense() - np.diag(fit.design.anchors),
    )
    hessian = np.block([[laplacian, cross], [cross.T, fit.derivatives.shared_hessian]])
    assert values[0] == pytest.approx(
        compute_naive_log_likelihood(create_mixed_log().answers, point[:7], point[7])
    )
    assert slopes[:, 0] == pytest.approx(values[1:], abs=1e-6)
    assert -slopes[:, 1:] == pytest.approx(hessian, abs=1e-6)
    residuals = likelihood.compute_residuals(fit.coefficients)
    assert np.bincount(residuals.items, residuals.variance) == pytest.approx(np.diag(laplacian))


@pytest.mark.parametrize("prior", [True, False])
def test_pairs_give_bradley_terry(prior):
    log = create_random_log(10, 300, advantage=0.5)
    outcome = np.where(np.arange(300) % 7, log.answers.outcome, Outcome.TIE)
    groups = np.array([str(row // 5) for row in range(300)], object)
    log = attrs.evolve(log, answers=log.answers.with_outcome(outcome).with_details(group=groups))
    actual, expected = (
        duelrank.rank(log, method=name, prior=prior) for name in ("plackett-luce", "bradley-terry")
    )
    for name in ("score", "score_se"):
        assert get_column(actual, name) == pytest.approx(get_column(expected, name), abs=2e-3)
    assert actual.parameters["first_advantage"] == pytest.approx(
        expected.parameters["first_advantage"], abs=2e-3
    )


def test_blocks_and_weights_do_not_change_result(monkeypatch):
    log = create_mixed_log()
    expected = rank_orders(log)
    rows = np.repeat(np.arange(len(log)), log.answers.weights.astype(int))
    monkeypatch.setattr("duelrank.algorithms.inference.choice_stages._MAX_BLOCK_PAIRS", 40)
    actual = rank_orders(attrs.evolve(log, answers=attrs.evolve(log.answers[rows], details={})))
    for name in ("score", "score_se"):
        assert get_column(actual, name) == pytest.approx(get_column(expected, name))


@pytest.mark.parametrize("kind", ["full", "best", "best-worst"])
def test_rank_intervals_cover_true_ranks(kind):
    is_covered = []
    for seed in range(8):
        scores, log = simulate_orders(seed, 30, 100, 5, kind)
        result, ranks = rank_orders(log), np.argsort(np.argsort(-scores)) + 1
        is_covered += [
            (get_column(result, "rank_low") <= ranks) & (ranks <= get_column(result, "rank_high"))
        ]
    assert 0.87 <= np.mean(is_covered) <= 0.98


def test_position_effect_is_fitted_only_where_identifiable():
    _, log = simulate_orders(0, 20, 1000, 6, advantage=0.8)
    assert rank_orders(log).parameters["first_advantage"] == pytest.approx(0.8, abs=0.12)
    assert rank_orders(attrs.evolve(log, sided=False)).parameters["first_advantage"] is None
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(4), (50, 1)), axis=1)
    same_order = create_orders(np.tile(np.arange(4), (50, 1)), ranks)
    assert rank_orders(same_order).parameters["first_advantage"] is None


@pytest.mark.parametrize(("length", "weight"), [(3, 1), (300, 1), (100, 20)])
def test_unanimous_order_is_reproduced(length, weight):
    order = np.random.default_rng(0).permutation(length)
    log = create_orders([order], [np.arange(length)], weight=np.array([float(weight)]))
    result = rank_orders(attrs.evolve(log, sided=False))
    assert (result.ranking, result.warnings) == (order.tolist(), [])
    with pytest.raises(InputError, match="no finite solution"):
        rank_orders(log, prior=False)


def test_only_complete_ties_are_reported_as_level():
    tied, best = (
        rank_orders(create_orders([[0, 1, 2]], [ranks])) for ranks in ([0, 0, 0], [2, 2, 0])
    )
    assert has_warning(tied.warnings, WarningCode.ALL_TIES)
    assert get_column(tied, "score") == pytest.approx(np.zeros(3))
    assert (best.ranking[0], best.warnings) == (2, [])


def test_disjoint_orders_give_warning():
    result = rank_orders(create_orders([[0, 1, 2], [3, 4, 5]], [[0, 1, 2]] * 2))
    assert has_warning(result.warnings, WarningCode.DISCONNECTED_COMPONENTS)


def test_too_many_pairs_raise_input_error(monkeypatch):
    monkeypatch.setattr(order_likelihood, "MAX_PAIRS", 100)
    with pytest.raises(InputError, match="up to 100 pairs"):
        rank_orders(create_mixed_log())


def test_both_directions_treat_best_and_worst_alike():
    _, log = simulate_orders(0, 12, 40, 5)
    votes = log.answers
    reverse = attrs.evolve(
        log, answers=Answers.from_orders(votes.get_id_matrix(), 4 - votes.get_rank_matrix())
    )
    for direction, is_symmetric in (("both", True), ("top", False)):
        first, second = (
            get_column(rank_orders(side, direction=direction), "score") for side in (log, reverse)
        )
        assert np.allclose(first, -second) == is_symmetric


@pytest.mark.parametrize(
    ("options", "method", "direction"),
    [
        ({}, "plackett-luce", "both"),
        ({"reference": 0}, "plackett-luce", "both"),
        ({"direction": "top", "scale": "elo"}, "plackett-luce", "top"),
        ({"ties": "davidson"}, "bradley-terry", None),
    ],
)
def test_auto_selects_likelihood_for_orders(options, method, direction):
    result = duelrank.rank(create_mixed_log(), **options)
    assert (result.method, result.parameters.get("direction")) == (method, direction)


def test_covariates_on_orders_raise_input_error():
    log = create_mixed_log()
    with pytest.raises(InputError, match="covariates describe a pair"):
        duelrank.rank(attrs.evolve(log, covariates={"length": np.ones(len(log))}))
