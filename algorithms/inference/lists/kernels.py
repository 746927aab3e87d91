"""Expectation propagation for orders, under Thurstone's model with lapses.

In each answer the judge sorts the items by a perceived value: the item's score, plus a position
effect and Gaussian noise. After a lapse the value is that of a random item of the list instead.
An answer is a graph of "greater than" factors on those values, which sends one Gaussian message to
the score of each of its items.
"""

import math

import numpy as np

from duelrank.core.utils.arrays import AnyArray, BoolArray, FloatArray, IdArray, IntArray
from duelrank.core.utils.jit import jit_compile

NODE = np.dtype(
    [
        ("item", np.int32),  # or -1 for a threshold between two groups of items
        ("rank", np.int32),
        ("position", np.float64),  # from 0.5 for the first item shown to -0.5 for the last
        ("site_precision", np.float64),  # the message to the item's score
        ("site_shift", np.float64),
        ("order_precision", np.float64),  # the sum of the edges' messages to the perceived value
        ("order_shift", np.float64),
    ]
)
EDGE = np.dtype(
    [
        ("upper", np.int32),  # node indices within the answer
        ("lower", np.int32),
        ("upper_precision", np.float64),
        ("upper_shift", np.float64),
        ("lower_precision", np.float64),
        ("lower_shift", np.float64),
    ]
)
PARAMETER_COUNT = 4  # log noise variance, lapse logit, position slope, position curvature
_MIN_SIGNAL = 0.01
_ORDER_PASSES = 2
_FIRST_ORDER_PASSES = 6


@jit_compile
def build_graphs(
    ids: IdArray,
    ranks: AnyArray,
    orders: IntArray,
    nodes: AnyArray,
    edges: AnyArray,
    starts: IntArray,
) -> None:
    """Write a graph for each row of `ids` and `ranks`, whose positions `orders` sorts by rank.

    Answer a has the `nodes` from `starts[a, 0]` to `starts[a + 1, 0]`, and likewise the `edges` by
    the second column. `starts[0]` is given, and the other rows are filled in.
    """
    for row in range(len(ids)):
        start, size = starts[row, 0], 0
        for position in range(ids.shape[1]):
            size += ids[row, position] >= 0
        count = 0
        for position in orders[row]:
            if ranks[row, position] >= 0:
                node = nodes[start + count]
                node["item"], node["rank"] = ids[row, position], ranks[row, position]
                node["position"] = 0.5 - position / (size - 1)
                count += 1
        node_count, edge, previous, first = count, starts[row, 1], -1, 0
        while first < count:
            end = first + 1
            while end < count and nodes[start + end]["rank"] == nodes[start + first]["rank"]:
                end += 1
            if previous >= 0:
                hub = previous if first - previous == 1 else first
                if first - previous > 1 and end - first > 1:
                    hub, nodes[start + node_count]["item"] = node_count, -1
                    node_count += 1
                for index in range(previous, end):
                    if index != hub:
                        edges[edge]["upper"] = index if index < first else hub
                        edges[edge]["lower"] = hub if index < first else index
                        edge += 1
            previous, first = first, end
        # Items that are all tied have no edge, and so send no message.
        starts[row + 1, 0] = start + node_count if edge > starts[row, 1] else start
        starts[row + 1, 1] = edge


@jit_compile
def _update_edge(edge: AnyArray, precisions: FloatArray, shifts: FloatArray) -> None:
    """Match the moments of "upper > lower", and update the marginals of both nodes."""
    upper, lower = edge["upper"], edge["lower"]
    upper_variance = 1 / (precisions[upper] - edge["upper_precision"])
    lower_variance = 1 / (precisions[lower] - edge["lower_precision"])
    upper_mean = (shifts[upper] - edge["upper_shift"]) * upper_variance
    lower_mean = (shifts[lower] - edge["lower_shift"]) * lower_variance
    total = upper_variance + lower_variance
    sd = math.sqrt(total)
    z = (upper_mean - lower_mean) / sd
    if z > -20:
        ratio = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-z / math.sqrt(2))
    else:
        ratio = -z - 1 / z + 2 / z**3
    slope, curvature = ratio / sd, min(ratio * (ratio + z), 1 - 1e-6) / total
    scale = 1 / (1 - upper_variance * curvature)
    edge["upper_precision"] = curvature * scale
    edge["upper_shift"] = (upper_mean * curvature + slope) * scale
    precisions[upper] = 1 / upper_variance + edge["upper_precision"]
    shifts[upper] = upper_mean / upper_variance + edge["upper_shift"]
    scale = 1 / (1 - lower_variance * curvature)
    edge["lower_precision"] = curvature * scale
    edge["lower_shift"] = (lower_mean * curvature - slope) * scale
    precisions[lower] = 1 / lower_variance + edge["lower_precision"]
    shifts[lower] = lower_mean / lower_variance + edge["lower_shift"]


@jit_compile
def _weigh_lapse(
    node: AnyArray,
    mean: float,
    variance: float,
    list_mean: float,
    list_variance: float,
    lapse_odds: float,
) -> float:
    """Return the probability that `node` is no lapse, given the order's message to it."""
    precision, shift = node["order_precision"], node["order_shift"]
    ratio, list_ratio = 1 + precision * variance, 1 + precision * list_variance
    exponent = (
        shift**2 * list_variance + (2 * shift - precision * list_mean) * list_mean
    ) / list_ratio
    exponent -= (shift**2 * variance + (2 * shift - precision * mean) * mean) / ratio
    return 1 / (1 + lapse_odds * math.sqrt(ratio / list_ratio) * math.exp(min(exponent / 2, 30.0)))


@jit_compile
def run_sweep(
    nodes: AnyArray,
    edges: AnyArray,
    starts: IntArray,
    weights: FloatArray,
    first_new: int,
    may_lapse: BoolArray,
    precision: FloatArray,
    shift: FloatArray,
    parameters: FloatArray,
    step: float,
    gradient: FloatArray,
    information: FloatArray,
) -> float:
    """Update each answer's messages by the fraction `step`, and the marginals that they sum to.

    Return about how much more probable, in logs, the other answers make each one than chance does.

    Args:
        nodes, edges, starts: The answers' graphs.
        weights: The fraction of a vote that each answer counts as.
        first_new: The index of the first answer that has no messages yet.
        may_lapse: By item, whether a surprising value may be put down to a lapse.
        precision, shift: The natural parameters of each score's marginal.
        parameters: The judge's `PARAMETER_COUNT` parameters.
        step: The damping factor.
        gradient, information: Receive the derivatives of the log evidence by `parameters`.
    """
    noise_variance, lapse_odds = math.exp(parameters[0]), math.exp(parameters[1])
    lapse_rate, max_size = lapse_odds / (1 + lapse_odds), 1
    for answer in range(len(weights)):
        max_size = max(max_size, starts[answer + 1, 0] - starts[answer, 0])
    buffers, evidence = np.empty((7, max_size)), 0.0
    means, variances, offsets = buffers[0], buffers[1], buffers[2]
    precisions, shifts, input_precisions, input_shifts = (
        buffers[3],
        buffers[4],
        buffers[5],
        buffers[6],
    )
    for answer in range(len(weights)):
        start, weight = starts[answer, 0], weights[answer]
        size = starts[answer + 1, 0] - start
        if not size:
            continue
        count, list_mean, list_variance = 0, 0.0, 0.0
        while count < size and nodes[start + count]["item"] >= 0:
            node = nodes[start + count]
            variances[count] = 1 / (precision[node["item"]] - weight * node["site_precision"])
            means[count] = (shift[node["item"]] - weight * node["site_shift"]) * variances[count]
            position = node["position"]
            offsets[count] = parameters[2] * position + parameters[3] * (2 * position**2 - 1 / 6)
            list_mean += means[count]
            list_variance += means[count] ** 2 + variances[count]
            count += 1
        list_mean /= count
        list_variance = list_variance / count - list_mean**2 + noise_variance
        for index in range(size):
            node = nodes[start + index]
            if index < count:
                mean, variance = means[index] + offsets[index], variances[index] + noise_variance
                odds = lapse_odds * may_lapse[node["item"]]
                inlier = _weigh_lapse(node, mean, variance, list_mean, list_variance, odds)
                # The mixture's posterior, divided by the order's message.
                own = 1 / (1 / variance + node["order_precision"])
                lapsed = 1 / (1 / list_variance + node["order_precision"])
                lapsed_mean = lapsed * (list_mean / list_variance + node["order_shift"])
                distance = own * (mean / variance + node["order_shift"]) - lapsed_mean
                matched = inlier * own + (1 - inlier) * (lapsed + inlier * distance**2)
                input_precisions[index] = max(
                    1 / matched - node["order_precision"], 1 / max(variance, list_variance)
                )
                precisions[index] = input_precisions[index] + node["order_precision"]
                shifts[index] = (lapsed_mean + inlier * distance) * precisions[index]
                input_shifts[index] = shifts[index] - node["order_shift"]
            else:
                input_precisions[index] = 0.25 / list_variance
                input_shifts[index] = list_mean * input_precisions[index]
                precisions[index] = input_precisions[index] + node["order_precision"]
                shifts[index] = input_shifts[index] + node["order_shift"]
        for _ in range(_FIRST_ORDER_PASSES if answer >= first_new else _ORDER_PASSES):
            for index in range(starts[answer, 1], starts[answer + 1, 1]):
                _update_edge(edges[index], precisions, shifts)
            for index in range(starts[answer + 1, 1] - 2, starts[answer, 1], -1):
                _update_edge(edges[index], precisions, shifts)
        for index in range(size):
            node = nodes[start + index]
            node["order_precision"] = precisions[index] - input_precisions[index]
            node["order_shift"] = shifts[index] - input_shifts[index]
            if index >= count:
                continue
            mean, variance = means[index] + offsets[index], variances[index] + noise_variance
            odds = lapse_odds * may_lapse[node["item"]]
            inlier = _weigh_lapse(node, mean, variance, list_mean, list_variance, odds)
            ratio = 1 + node["order_precision"] * variance
            slope = (node["order_shift"] - node["order_precision"] * mean) / ratio
            curvature = node["order_precision"] / ratio
            gradient[0] += weight * inlier * noise_variance * (slope**2 - curvature) / 2
            # An order is the same at any scale, so the noise shows only in what the means predict.
            lead = means[index] - list_mean
            signal = curvature * (lead + offsets[index]) ** 2 / 2 + _MIN_SIGNAL
            information[0] += (
                weight * inlier * noise_variance**2 * min(curvature**2 / 2, signal / variance**2)
            )
            evidence += weight * inlier * lead * (slope + curvature * lead / 2)
            if odds:
                gradient[1] += weight * (1 - inlier - lapse_rate)
                information[1] += weight * (1 - inlier - lapse_rate) ** 2
            slope, curvature = (
                inlier * slope,
                inlier * max(0.0, curvature - (1 - inlier) * slope**2),
            )
            for term in range(2):
                basis = 2 * node["position"] ** 2 - 1 / 6 if term else node["position"]
                gradient[2 + term] += weight * slope * basis
                information[2 + term] += weight * curvature * basis**2
            scale = 1 / (1 - variances[index] * curvature)
            fraction = 1.0 if answer >= first_new else step
            change = fraction * (curvature * scale - node["site_precision"])
            node["site_precision"] += change
            precision[node["item"]] += weight * change
            change = fraction * ((means[index] * curvature + slope) * scale - node["site_shift"])
            node["site_shift"] += change
            shift[node["item"]] += weight * change
    return evidence


@jit_compile
def run_sweeps(
    nodes: AnyArray,
    edges: AnyArray,
    starts: IntArray,
    weights: FloatArray,
    first_new: int,
    may_lapse: BoolArray,
    precision: FloatArray,
    shift: FloatArray,
    parameters: FloatArray,
    priors: FloatArray,
    step: float,
    sweep_count: int,
    information: FloatArray,
) -> float:
    """Alternate `run_sweep` with a scoring step on `parameters`, `sweep_count` times.

    `priors` has a row for each parameter: its prior mean and precision, and its two bounds.
    `information` receives each parameter's posterior precision. The last sweep's value is returned.
    """
    gradient, evidence = np.zeros(PARAMETER_COUNT), 0.0
    for sweep in range(sweep_count):
        for index in range(PARAMETER_COUNT):
            information[index] = priors[index, 1]
            gradient[index] = (priors[index, 0] - parameters[index]) * priors[index, 1]
        new = len(weights) if sweep else first_new
        evidence = run_sweep(
            nodes,
            edges,
            starts,
            weights,
            new,
            may_lapse,
            precision,
            shift,
            parameters,
            step,
            gradient,
            information,
        )
        for index in range(PARAMETER_COUNT):
            value = parameters[index] + min(1.0, max(-1.0, gradient[index] / information[index]))
            parameters[index] = min(priors[index, 3], max(priors[index, 2], value))
    return evidence
