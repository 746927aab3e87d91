"""The compiled loops of expectation propagation for `GaussianPosterior`.

The latent variables are the n scores and then, if order can matter, the n item biases. The public
kernels start with the same four arguments, which they update in place:

- `votes`: records of dtype `VOTE`, of shape (votes,).
- `messages`: what each vote last sent, of shape (votes, terms, 2). The terms are left's score,
  right's score, left's bias and right's bias. The last axis is precision and shift.
- `precision` and `shift` (precision times mean): each variable's marginal, of shape (variables,).

`pair_weights` has shape (pairs,). `prior_precisions` holds that of the scores and of the biases.
`judge` is the lapse rate, the advantage, the tie margin, and the probability that a lapse is a tie.
`stated` is the margin of a confident win and the trust in stated probabilities (`measurements`).
It is None if no vote has one, and the code for them is then not compiled.
"""

import math

import numpy as np

from duelrank.core.utils.arrays import AnyArray, BoolArray, FloatArray
from duelrank.core.utils.jit import jit_compile, jit_helper

VOTE = np.dtype(
    [(name, np.int32) for name in ("left", "right", "pair", "grade")]
    + [(name, np.float32) for name in ("left_share", "weight")]
    + [(name, np.float32) for name in ("strength", "baseline_density", "grade_rate")]
    + [(name, np.float32) for name in ("measured_ratio", "ungraded_ratio")]
)
type Judge = tuple[float, float, float, float]
type Stated = tuple[float, float] | None
UNCERTAIN, UNGRADED, CONFIDENT = -1, 0, 1  # the grades of a stated probability

# The logistic function as a mixture of two probits, whose Gaussian integrals have a closed form.
_PROBIT_MIXTURE = ((0.5644, 0.7686), (0.4356, 0.4353))
NOISE_VARIANCE = 2.9  # of the Gaussian whose distribution function is nearest the logistic


@jit_helper
def _integrate_logistic(mean: float, variance: float) -> tuple[float, float, float]:
    """Return the lapse-free P(win) for a Gaussian logit, and its two derivatives in `mean`."""
    value = slope = curvature = 0.0
    for weight, steepness in _PROBIT_MIXTURE:
        scale = steepness / math.sqrt(1 + steepness * steepness * variance)
        z = scale * mean
        density = weight / math.sqrt(2 * math.pi) * math.exp(-0.5 * z * z)
        # Abramowitz and Stegun 26.2.17 reuses the density, which halves the time of erfc.
        t = 1 / (1 + 0.2316419 * abs(z))
        series = 0.31938153 + t * (
            -0.356563782 + t * (1.781477937 + t * (1.330274429 * t - 1.821255978))
        )
        tail = density * t * series
        value += weight - tail if z > 0 else tail
        slope += density * scale
        curvature -= density * scale * scale * z
    return value, slope, curvature


@jit_helper
def _integrate_graded(
    mean: float, variance: float, margin: float, is_confident: bool
) -> tuple[float, float, float, float]:
    """As `_integrate_logistic`, for a win by more than `margin` if `is_confident` and else by less.

    The fourth value is the derivative in log `margin`.
    """
    value, slope, curvature = _integrate_logistic(mean - margin, variance)
    if is_confident:
        return value, slope, curvature, -margin * slope
    any_win = _integrate_logistic(mean, variance)
    return any_win[0] - value, any_win[1] - slope, any_win[2] - curvature, margin * slope


@jit_helper
def _integrate_measurement(
    mean: float, variance: float, margin: float, strength: float
) -> tuple[float, float, float, float]:
    """As `_integrate_graded`, for the density of a perceived win by `strength` times `margin`.

    A negative `strength` is censored: the value is the probability of a win by more than its size.
    """
    if strength < 0:
        return _integrate_graded(mean, variance, -margin * strength, strength < 0)
    precision, residual = 1 / (variance + NOISE_VARIANCE), margin * strength - mean
    value = margin * math.sqrt(precision / (2 * math.pi)) * math.exp(-precision * residual**2 / 2)
    slope, curvature = (
        value * precision * residual,
        value * precision * (precision * residual**2 - 1),
    )
    return value, slope, curvature, value - margin * strength * slope


@jit_helper
def _integrate_stated(
    mean: float, variance: float, margin: float, vote: AnyArray, trust: float
) -> tuple[float, float, float, float, float, float, float]:
    """As `_integrate_graded`, for a `vote` whose stated probability has this `trust`, from -1 to 1.

    The last three values are the first at a `trust` of 0, of 1 and of -1.
    """
    graded = _integrate_graded(mean, variance, margin, vote["grade"] == CONFIDENT)
    measured = _integrate_measurement(mean, variance, margin, np.float64(vote["strength"]))
    ungraded = _integrate_logistic(mean, variance)
    scale, rate = 1 / np.float64(vote["baseline_density"]), np.float64(vote["grade_rate"])
    weights = 1 - abs(trust), max(trust, 0.0) * scale, max(-trust, 0.0) * rate
    return (
        weights[0] * graded[0] + weights[1] * measured[0] + weights[2] * ungraded[0],
        weights[0] * graded[1] + weights[1] * measured[1] + weights[2] * ungraded[1],
        weights[0] * graded[2] + weights[1] * measured[2] + weights[2] * ungraded[2],
        weights[0] * graded[3] + weights[1] * measured[3],
        graded[0],
        scale * measured[0],
        rate * ungraded[0],
    )


@jit_helper
def _integrate_tie(
    mean: float, variance: float, tie_margin: float
) -> tuple[float, float, float, float]:
    """As `_integrate_logistic`, for a perceived difference within `tie_margin` of 0.

    The fourth value is the derivative in log `tie_margin`.
    """
    upper = _integrate_logistic(mean + tie_margin, variance)
    lower = _integrate_logistic(mean - tie_margin, variance)
    margin_slope = tie_margin * (upper[1] + lower[1])
    return upper[0] - lower[0], upper[1] - lower[1], upper[2] - lower[2], margin_slope


@jit_helper
def _integrate_vote(
    logit: float, variance: float, vote: AnyArray, judge: Judge, stated: Stated
) -> tuple[float, float, float, float, float, float, float, float]:
    """As `_integrate_logistic`, for the outcome of `vote`, given the left item's `logit`.

    The further values are the derivatives in the log margin and in the log tie margin, the multiple
    of the lapse rate that gives this outcome, and the vote's two ratios that `run_sweep` defines.
    """
    lapse_rate, _, tie_margin, tie_fraction = judge
    if vote["left_share"] == 0.5:
        value, slope, curvature, tie_slope = _integrate_tie(logit, variance, tie_margin)
        return value, slope, curvature, 0.0, tie_slope, 2 * tie_fraction, 1.0, 1.0
    sign, lapse_share = 2.0 * vote["left_share"] - 1, 1 - tie_fraction
    excess = sign * logit - tie_margin  # seen from the winner's side
    margin_slope, measured, ungraded = 0.0, 1.0, 1.0
    if stated is not None and vote["grade"] != UNGRADED:
        integrals = _integrate_stated(excess, variance, stated[0], vote, stated[1])
        value, slope, curvature, margin_slope, graded, measured, ungraded = integrals
        lapse_share /= 2  # a lapse gives either grade equally often
        lapse = lapse_share * lapse_rate / (1 - 2 * lapse_rate)
        measured = (lapse + measured) / (lapse + graded)
        ungraded = (lapse + ungraded) / (lapse + graded)
    else:
        value, slope, curvature = _integrate_logistic(excess, variance)
    tie_slope = -tie_margin * slope
    return value, sign * slope, curvature, margin_slope, tie_slope, lapse_share, measured, ungraded


@jit_helper
def _get_variable(vote: AnyArray, term: int, item_count: int) -> int:
    variable: int = (vote["right"] if term & 1 else vote["left"]) + (term >> 1) * item_count
    return variable


@jit_compile
def run_sweep(
    votes: AnyArray,
    messages: FloatArray,
    precision: FloatArray,
    shift: FloatArray,
    pair_weights: FloatArray,
    prior_precisions: tuple[float, float],
    judge: Judge,
    stated: Stated,
    step: float,
    max_negative_curvature: float,
    derivatives: FloatArray,
    cavities: FloatArray,
) -> None:
    """Move each vote's messages in turn, by the fraction `step` of the way to their new values.

    `derivatives` accumulates those of the leave-one-out log likelihood in the parameters of
    `NoiseParameters`: the lower triangle of the Fisher information, and the gradient as a last row.
    `cavities` is zeroed scratch space of shape (4, 2), for each term's mean and variance. A vote's
    "measured_ratio" and "ungraded_ratio" become its likelihood at a trust of 1 and of -1, over that
    at 0.
    """
    term_count, lapse_rate, advantage = messages.shape[1], judge[0], judge[1]
    item_count, signal = 2 * len(precision) // term_count, 1 - 2 * lapse_rate
    for row in range(len(votes)):
        vote, is_proper = votes[row], True
        for term in range(term_count):
            variable = _get_variable(vote, term, item_count)
            cavity_precision = precision[variable] - messages[row, term, 0]
            # An outlier sends negative precision. This and the floor below keep totals positive.
            is_proper &= cavity_precision >= prior_precisions[term >> 1] / 2
            cavities[term, 1] = variance = 1 / cavity_precision
            cavities[term, 0] = (shift[variable] - messages[row, term, 1]) * variance
        if not is_proper:
            continue
        difference = cavities[0, 0] - cavities[1, 0]
        difference_variance = cavities[0, 1] + cavities[1, 1]
        bias, bias_variance = cavities[2, 0] + cavities[3, 0], cavities[2, 1] + cavities[3, 1]
        logit, variance = difference + bias + advantage, difference_variance + bias_variance
        integrals = _integrate_vote(logit, variance, vote, judge, stated)
        value, slope, curvature, margin_slope, tie_slope, lapse_share, measured, ungraded = (
            integrals
        )
        vote["measured_ratio"], vote["ungraded_ratio"] = measured, ungraded

        # The log likelihood's first and negative second derivative in the logit.
        scale = signal / (lapse_share * lapse_rate + signal * value)
        first = scale * slope
        second = max(first * first - scale * curvature, -max_negative_curvature / variance)

        weight = pair_weights[vote["pair"]] * vote["weight"]
        gradient = (
            scale * (difference * slope + difference_variance * curvature),
            scale * (lapse_share - 2 * value) / signal,
            first,
            scale * (bias * slope + bias_variance * curvature),
            scale * margin_slope,
            scale * tie_slope,
        )
        for i in range(len(gradient)):
            weighted = weight * gradient[i]
            if weighted:
                derivatives[len(gradient), i] += weighted
                for j in range(i + 1):
                    derivatives[i, j] += weighted * gradient[j]

        for term in range(term_count):
            variable = _get_variable(vote, term, item_count)
            mean, variance = cavities[term, 0], cavities[term, 1]
            sent_precision, sent_shift = messages[row, term, 0], messages[row, term, 1]
            term_first = -first if term == 1 else first
            floor = -max(0.0, precision[variable] - sent_precision - prior_precisions[term >> 1])
            new_precision = max(weight * second / (1 - variance * second), floor)
            new_shift = weight * term_first + new_precision * (mean + variance * term_first)
            precision_change = step * (new_precision - sent_precision)
            shift_change = step * (new_shift - sent_shift)
            precision[variable] += precision_change
            shift[variable] += shift_change
            messages[row, term, 0] = sent_precision + precision_change
            messages[row, term, 1] = sent_shift + shift_change


@jit_compile
def rescale(
    votes: AnyArray,
    messages: FloatArray,
    precision: FloatArray,
    shift: FloatArray,
    centers: tuple[float, float],
    divisors: tuple[float, float],
) -> None:
    """Subtract `centers` from the scores and biases, and divide them by `divisors`.

    Both have one entry for the scores and one for the biases. The new messages are added to
    `precision` and `shift`, which must hold only the prior.
    """
    term_count = messages.shape[1]
    item_count = 2 * len(precision) // term_count
    for row in range(len(votes)):
        for term in range(term_count):
            variable, divisor = _get_variable(votes[row], term, item_count), divisors[term >> 1]
            sent_precision = messages[row, term, 0]
            sent_shift = (messages[row, term, 1] - centers[term >> 1] * sent_precision) * divisor
            sent_precision *= divisor * divisor
            messages[row, term, 0], messages[row, term, 1] = sent_precision, sent_shift
            precision[variable] += sent_precision
            shift[variable] += sent_shift


@jit_compile
def add_repeat_evidence(
    votes: AnyArray,
    messages: FloatArray,
    precision: FloatArray,
    shift: FloatArray,
    pair_counts: FloatArray,
    judge: Judge,
    correlations: FloatArray,
    evidence: FloatArray,
) -> None:
    """Add to `evidence[i]` the repeated pairs' beta-binomial log likelihood at `correlations[i]`.

    `pair_counts` holds the total weight of each pair's votes.
    """
    lapse_rate, advantage, tie_margin, _ = judge
    # By pair: the messages to its lower and higher id, the lower's wins, and its net times first.
    sums = np.zeros((len(pair_counts), 6))
    for row, vote in enumerate(votes):
        total, weight = sums[vote["pair"]], vote["weight"]
        is_low_first = vote["left"] < vote["right"]
        for term, offset in enumerate((0, 2) if is_low_first else (2, 0)):
            total[offset] += messages[row, term, 0]
            total[offset + 1] += messages[row, term, 1]
        total[4] += weight * (vote["left_share"] if is_low_first else 1 - vote["left_share"])
        total[5] += weight if is_low_first else -weight

    is_visited = np.zeros(len(pair_counts), np.bool_)
    for vote in votes:
        count, total = pair_counts[vote["pair"]], sums[vote["pair"]]
        if count < 2 or is_visited[vote["pair"]]:
            continue
        is_visited[vote["pair"]] = True
        low, high = min(vote["left"], vote["right"]), max(vote["left"], vote["right"])
        if precision[low] <= total[0] or precision[high] <= total[2]:
            continue
        low_variance = 1 / (precision[low] - total[0])
        high_variance = 1 / (precision[high] - total[2])
        mean = (shift[low] - total[1]) * low_variance - (shift[high] - total[3]) * high_variance
        variance = low_variance + high_variance
        mean += advantage * total[5] / count
        value, slope, _ = _integrate_logistic(mean - tie_margin, variance)
        if tie_margin:  # a tie counts as half a win
            no_loss = _integrate_logistic(mean + tie_margin, variance)
            value, slope = (value + no_loss[0]) / 2, (slope + no_loss[1]) / 2
        win = lapse_rate + (1 - 2 * lapse_rate) * value
        # Uncertainty about the score difference correlates even independent repeats.
        induced = min(0.9, ((1 - 2 * lapse_rate) * slope) ** 2 * variance / (win * (1 - win)))
        for index in range(len(correlations)):
            concentration = 1 / max(1e-6, induced + (1 - induced) * correlations[index]) - 1
            evidence[index] += (
                math.lgamma(concentration * win + total[4])
                - math.lgamma(concentration * win)
                + math.lgamma(concentration * (1 - win) + count - total[4])
                - math.lgamma(concentration * (1 - win))
                - math.lgamma(concentration + count)
                + math.lgamma(concentration)
            )


@jit_compile
def add_tail_corrections(
    votes: AnyArray,
    messages: FloatArray,
    precision: FloatArray,
    shift: FloatArray,
    pair_weights: FloatArray,
    judge: Judge,
    stated: Stated,
    score: float,
    is_requested: BoolArray,
    log_density: FloatArray,
) -> None:
    """Correct each requested item's Gaussian `log_density` at `score` to nearly the exact one.

    Each vote's message is replaced by its true likelihood there. `is_requested` and `log_density`
    have shape (items,).
    """
    for row in range(len(votes)):
        vote = votes[row]
        items = left, right = vote["left"], vote["right"]
        left_precision = precision[left] - messages[row, 0, 0]
        right_precision = precision[right] - messages[row, 1, 0]
        is_needed = is_requested[left] or is_requested[right]
        if not is_needed or left_precision <= 0 or right_precision <= 0:
            continue
        variances = 1 / left_precision, 1 / right_precision
        means = (
            (shift[left] - messages[row, 0, 1]) * variances[0],
            (shift[right] - messages[row, 1, 1]) * variances[1],
        )
        weight, variance = pair_weights[vote["pair"]] * vote["weight"], variances[0] + variances[1]
        marginal = _compute_likelihood(means[0] - means[1], variance, vote, judge, stated)
        for side in range(2):
            item = items[side]
            if not is_requested[item]:
                continue
            difference = means[0] - score if side else score - means[1]
            conditional = _compute_likelihood(difference, variances[1 - side], vote, judge, stated)
            cavity_distance, distance = score - means[side], score - shift[item] / precision[item]
            log_density[item] += weight * math.log(conditional / marginal) - 0.5 * (
                cavity_distance * cavity_distance / variances[side]
                - distance * distance * precision[item]
                + math.log(variances[side] * precision[item])
            )


@jit_helper
def _compute_likelihood(
    difference: float, variance: float, vote: AnyArray, judge: Judge, stated: Stated
) -> float:
    integrals = _integrate_vote(difference + judge[1], variance, vote, judge, stated)
    return integrals[5] * judge[0] + (1 - 2 * judge[0]) * integrals[0]
