import attrs
import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from synthetic_logs import get_column

import duelrank
from duelrank import Answers, Comparisons, InputError, WarningCode
from duelrank.core.covariates import compute_relative_difference
from duelrank.core.items import Items
from duelrank.core.utils.arrays import to_id_array
from duelrank.core.warnings import has_warning


def simulate_length_bias(seed=0, item_count=8, row_count=1500, length_sd=0.5, coefficient=4.0):
    """Return true scores, and a log whose judge favours the first and the longer response."""
    rng = np.random.default_rng(seed)
    scores, verbosity = rng.normal(size=item_count), rng.normal(0, 0.6, item_count)
    left = rng.integers(item_count, size=row_count)
    right = (left + rng.integers(1, item_count, row_count)) % item_count
    lengths = np.exp(verbosity[[left, right]] + rng.normal(0, length_sd, (2, row_count)))
    length = compute_relative_difference("length", *lengths)
    margin = scores[left] - scores[right] + 0.4 + coefficient * length
    answers = Answers.from_pairs(left, right, margin < rng.logistic(size=row_count))
    return scores, Comparisons(Items(range(item_count)), answers, covariates={"length": length})


def get_coefficient(result, name="length"):
    return result.parameters["covariates"][name]["coefficient"]


@pytest.mark.parametrize("ties", ["half", "davidson"])
def test_maximum_likelihood_matches_generic_optimizer(ties):
    _, log = simulate_length_bias(item_count=4, row_count=400)
    rng = np.random.default_rng(1)
    outcome = np.where(rng.random(400) < 0.2, duelrank.Outcome.TIE, log.answers.outcome)
    weights, style = rng.integers(0, 4, 400).astype(float), rng.normal(3, 10, 400)
    votes = log.answers.with_outcome(outcome).with_details(weight=weights)
    log = attrs.evolve(log, answers=votes, covariates={**log.covariates, "advantage": style})
    items = np.eye(4)[votes.left] - np.eye(4)[votes.right]
    matrix = np.column_stack((items[:, 1:], np.ones(400), log.covariates["length"], style / 10))

    def compute_loss(values):
        half = matrix @ values[:6] / 2
        log_nu = values[6] if ties == "davidson" else -np.inf
        numerator = np.choose(outcome, [half, -half, values[6] if ties == "davidson" else 0])
        return weights @ (np.logaddexp(np.logaddexp(half, -half), log_nu) - numerator)

    expected = minimize(compute_loss, np.zeros(7)).x
    result = duelrank.rank(log, prior=False, ties=ties, reference=0)
    actual = [
        *get_column(result, "score")[1:],
        result.parameters["first_advantage"],
        get_coefficient(result),
        10 * get_coefficient(result, "advantage"),
    ]
    assert actual == pytest.approx(expected[:6], abs=1e-3)


@pytest.mark.slow
def test_coefficient_interval_covers_at_nominal_rate():
    fits = [
        duelrank.rank(simulate_length_bias(seed, row_count=500)[1]).parameters["covariates"]
        for seed in range(60)
    ]
    z_scores = np.array([(fit["length"]["coefficient"] - 4) / fit["length"]["se"] for fit in fits])
    assert 0.8 <= np.mean(np.abs(z_scores) < 1.645) <= 0.98


@pytest.mark.slow
def test_coefficient_error_allows_for_effect_that_varies_by_group():
    groups, fits = np.arange(2400) // 60, []
    for seed in range(40):
        coefficients = np.random.default_rng([seed, 1]).normal(3, 3, 40)[groups]
        _, log = simulate_length_bias(seed, 5, 2400, coefficient=coefficients)
        answers = log.answers.with_details(group=groups.astype(str).astype(object))
        fit = duelrank.rank(attrs.evolve(log, answers=answers)).parameters["covariates"]["length"]
        fits.append((fit["coefficient"], fit["se"]))
    coefficients, errors = np.transpose(fits)
    assert errors.mean() == pytest.approx(coefficients.std(), rel=0.25)


def test_controlling_for_length_at_least_halves_kendall_distance():
    discordant_counts = np.zeros(2)
    for seed in range(10):
        scores, log = simulate_length_bias(seed, item_count=20, row_count=1800)
        for index, covariates in enumerate((log.covariates, {})):
            result = duelrank.rank(attrs.evolve(log, covariates=covariates), method="bradley-terry")
            ranked = scores[result.ranking]
            discordant_counts[index] += np.triu(ranked[:, None] < ranked).sum()
    assert discordant_counts[0] <= discordant_counts[1] / 2


@pytest.mark.parametrize("factor", [1e-200, 1e-6, 1e9, 1e200])
def test_result_does_not_depend_on_unit_of_covariate(factor):
    _, log = simulate_length_bias()
    scaled = attrs.evolve(log, covariates={"length": log.covariates["length"] * factor})
    expected, actual = duelrank.rank(log), duelrank.rank(scaled)
    assert get_coefficient(actual) * factor == pytest.approx(get_coefficient(expected))
    assert get_column(actual, "score") == pytest.approx(get_column(expected, "score"))


def test_extreme_value_that_agrees_with_trend_changes_nothing():
    _, log = simulate_length_bias()
    length = log.covariates["length"].copy()
    length[0] = 1e5 * (2 * log.answers.left_share[0] - 1)
    result = duelrank.rank(attrs.evolve(log, covariates={"length": length}))
    assert get_coefficient(result) == pytest.approx(get_coefficient(duelrank.rank(log)), rel=0.01)
    assert not result.warnings


@pytest.mark.parametrize("prior", [True, False])
@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("zero", "it is 0"),
        ("item difference", "items' strength"),
        ("item ratio", "items' strength"),
        ("constant", "position or other covariates"),
        ("copy", "position or other covariates"),
    ],
)
def test_confounded_covariate_is_named_and_left_out(kind, reason, prior):
    _, log = simulate_length_bias()
    sizes = np.array([0.0, 10, 50, 200, 3, 999, 40, 41])
    left, right = sizes[log.answers.left] + 1, sizes[log.answers.right] + 1
    values = {
        "zero": np.zeros(len(log)),
        "item difference": left - right,
        "item ratio": compute_relative_difference("size", left, right),
        "constant": np.full(len(log), 7.0),
        "copy": 3 * log.covariates["length"] + 1,
    }[kind]
    result = duelrank.rank(
        attrs.evolve(log, covariates={**log.covariates, "size": values}), prior=prior
    )
    assert has_warning(result.warnings, WarningCode.CONFOUNDED_COVARIATE)
    assert "'size'" in result.warnings[0]
    assert reason in result.warnings[0]
    assert result.parameters["covariates"]["size"] == {"coefficient": None, "se": None}
    expected = duelrank.rank(log, prior=prior)
    assert get_column(result, "score") == pytest.approx(get_column(expected, "score"))


def test_covariates_of_sparse_log_with_many_items_are_checked_and_fitted():
    _, log = simulate_length_bias(item_count=2500, row_count=25_000)
    sizes = np.random.default_rng(0).random(2500)
    size = sizes[log.answers.left] - sizes[log.answers.right]
    result = duelrank.rank(attrs.evolve(log, covariates={**log.covariates, "size": size}))
    assert get_coefficient(result) == pytest.approx(4, rel=0.15)
    assert get_coefficient(result, "size") is None


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_covariate_raises_input_error_unless_its_row_is_undone(value):
    _, log = simulate_length_bias()
    log.covariates["length"][3] = value
    with pytest.raises(InputError, match="'length' is missing or infinite in 1 comparison"):
        duelrank.rank(log)
    assert get_coefficient(duelrank.rank(attrs.evolve(log, undone=frozenset({3})))) > 3


def test_separating_covariate_needs_prior():
    _, log = simulate_length_bias()
    log = attrs.evolve(log, covariates={"length": log.answers.left_share - 0.5})
    assert 2 < get_coefficient(duelrank.rank(log)) < 30
    with pytest.raises(InputError, match="covariate's coefficient"):
        duelrank.rank(log, prior=False)


@pytest.mark.parametrize("method", ["borda", pytest.param("blend", marks=pytest.mark.slow)])
def test_method_without_covariates_warns_and_ignores_them(method):
    result = duelrank.rank(simulate_length_bias(row_count=100)[1], method=method)
    assert any("ignores the covariate 'length'" in warning for warning in result.warnings)
    assert "covariates" not in result.parameters


def test_judges_method_fits_covariates():
    _, log = simulate_length_bias()
    judges = np.array(["a", "b", "c"] * 500, object)
    outcome = np.where(judges == "c", 1 - log.answers.outcome, log.answers.outcome)
    answers = log.answers.with_outcome(outcome).with_details(judge=judges)
    result = duelrank.rank(attrs.evolve(log, answers=answers, sided=False), method="judges")
    assert get_coefficient(result) == pytest.approx(4, rel=0.25)
    assert [row["flag"] for row in result.parameters["judges"]] == ["contrary", None, None]


def test_covariates_follow_their_rows():
    log = Comparisons.from_wins([("a", "b"), ("b", "c"), ("a", "c"), ("c", "a")])
    log = attrs.evolve(log, covariates={"x": np.arange(4.0)}, undone=frozenset({3}))
    assert log.select_items(to_id_array([0, 2])).covariates["x"].tolist() == [2]
    assert log.select_rows(np.arange(4) > 1).covariates["x"].tolist() == [2, 3]
    pooled = Comparisons.concatenate([log, Comparisons.from_wins([("a", "d")])])
    assert pooled.covariates["x"] == pytest.approx([0, 1, 2, 3, np.nan], nan_ok=True)


def test_relative_difference_of_zeros_is_zero_and_negative_values_are_rejected():
    left, right = np.array([[0, 3, 0, np.inf, np.nan, 1e308], [0, 1, 2, 1, 1, 1e308]])
    actual = compute_relative_difference("x", left, right)
    assert actual == pytest.approx([0, 0.5, -1, np.nan, np.nan, 0], nan_ok=True)
    with pytest.raises(InputError, match=r"'x'.*not be negative, got -3"):
        compute_relative_difference("x", -left[:2], right[:2])


@pytest.mark.parametrize("values", [(0, 1, 2, 3), (1, 2, 3, 4)])
def test_covariate_with_one_value_per_item_is_left_out(values):
    rng = np.random.default_rng(0)
    left, right = np.array([rng.permutation(4)[:2] for _ in range(80)]).T
    winners = np.where(left - right + rng.logistic(size=80) > 0, "left", "right")
    sizes = {"size_a": np.take(values, left), "size_b": np.take(values, right)}
    log = pl.DataFrame({"left": left, "right": right, "winner": winners, **sizes})
    result = duelrank.rank(log, covariates={"size": ("size_a", "size_b")})
    assert any("cannot be told from the items' strength" in warning for warning in result.warnings)
