"""The calls and cost of a run, estimated without asking or writing anything."""

import copy
import math
from contextlib import ExitStack

import attrs
import numpy as np

from duelrank.analysis.leaderboard_simulation import simulate_leaderboard
from duelrank.core.budget import Goal
from duelrank.core.items import Items
from duelrank.core.oracle import Oracle
from duelrank.core.prior import PriorKnowledge
from duelrank.core.prior_arrays import PriorUpdate, to_arrays
from duelrank.core.responses import Responses
from duelrank.execution.sync_runner import run_session
from duelrank.oracles.simulated import FlipOracle, LogisticOracle, SimulatedOracle
from duelrank.session.config import SessionConfig
from duelrank.session.resume import open_session
lazy from duelrank.algorithms.inference.ep.predictors import INITIAL_COLUMN_COUNT, get_predictors
lazy from duelrank.algorithms.inference.ep.regression import REGRESSION


@attrs.frozen
class CostEstimate:
    """The remaining spend. A cost is None without prices, and a bound is None if unbounded.

    Attributes:
        calls: The calls that the strategy makes of a simulated noisy judge.
        cost: The expected cost of `calls`.
        calls_if_flawless: The calls that it makes of a judge with no noise.
        most_calls: An upper bound on the votes.
        most_cost: An upper bound on their cost.
        max_call_cost: The reservation for each call.
        answers_in_hand: The votes that the session has or can reuse.
        spent: The session's cost so far.
    """

    calls: int
    cost: float | None
    calls_if_flawless: int
    most_calls: int | None
    most_cost: float | None
    max_call_cost: float | None
    answers_in_hand: int
    spent: float


def estimate_cost(config: SessionConfig) -> CostEstimate:
    """Estimate the calls and cost of running `config`, given its caps and the stored answers."""
    with ExitStack() as resources:
        log = open_session(config, resources, read_only=True).log
    oracle, goal, spend = config.oracle, log.leg.plan.goal, log.spend
    config = _drop_rejected_items(config, log.items)
    item_count, vote_count = len(config.items), len(log.get_comparisons().votes())
    costs = log.state.answers.votes().get_detail("cost")
    mean_cost = float(np.mean(costs[costs > 0])) if (costs > 0).any() else oracle.expected_call_cost
    max_call_cost = oracle.max_call_cost

    call_bounds = [0] if log.conclusion else []
    if goal.budget is not None:
        call_bounds.append(goal.budget - spend.comparisons)
    if not oracle.fresh and oracle.max_items == 2:  # lists hardly ever run out
        question_count = item_count * (item_count - 1)
        if config.responses is not None:
            question_count = int(config.responses.count_shared_contexts().sum())
        question_count //= 1 if oracle.ordered else 2
        call_bounds.append(max(0, question_count - vote_count))
    max_calls = min(call_bounds, default=None)
    cost_bounds = [] if max_calls is None or max_call_cost is None else [max_calls * max_call_cost]
    if goal.max_cost is not None:
        cost_bounds.append(remaining := goal.max_cost - spend.cost)
        if mean_cost and max_call_cost:
            # The last call is sent only if its whole reservation fits.
            affordable = math.floor(round((remaining - max_call_cost) / mean_cost, 6)) + 1
            call_bounds.append(max(0, affordable))

    limit = min(call_bounds, default=None)
    prior = PriorUpdate(log.items, to_arrays(log.prior)).apply(config.items, None)
    noisy_calls, flawless_calls = (
        0
        if limit == 0
        else _count_simulated_calls(config, goal, prior, is_noisy, vote_count, limit)
        for is_noisy in (True, False)
    )
    return CostEstimate(
        calls=noisy_calls,
        cost=None if mean_cost is None else round(noisy_calls * mean_cost, 12),
        calls_if_flawless=flawless_calls,
        most_calls=max_calls,
        most_cost=round(min(cost_bounds), 12) if cost_bounds else None,
        max_call_cost=max_call_cost,
        answers_in_hand=vote_count,
        spent=spend.cost,
    )


def _drop_rejected_items(config: SessionConfig, session_items: Items) -> SessionConfig:
    """Return `config` without those of `session_items` that its oracle has rejected."""
    if config.responses is not None:  # the oracle's items are then the responses
        return config
    labels = set(map(session_items.get_label, config.oracle.rejected_items))
    if not labels:
        return config
    accepted = copy.copy(config)
    accepted.items = config.items.select(
        [index for index, label in enumerate(config.items.labels) if label not in labels]
    )
    return accepted


def _align_prior(
    prior: PriorKnowledge | None, judge: SimulatedOracle, correlation: float
) -> PriorKnowledge | None:
    """Reorder the rows of `prior` so that it predicts `judge` with about this `correlation`.

    The prediction is the initial score or, without one, a random combination of the features.
    """
    if prior is None or (predictors := get_predictors(prior)) is None:
        return prior
    rng, matrix = np.random.default_rng(0), predictors.matrix
    predictions = matrix[:, 0]
    if not predictors.has_initial_scores:
        features = matrix[:, INITIAL_COLUMN_COUNT:]
        predictions = features @ rng.standard_normal(features.shape[1:]).astype(matrix.dtype)
    noise = rng.normal(0, math.sqrt(1 - correlation**2), judge.n)
    rows = np.empty(judge.n, np.int32)
    rows[judge.true_order()] = np.argsort(-correlation * predictions / predictions.std() + noise)
    return prior.select_items(rows)


def _count_simulated_calls(
    config: SessionConfig,
    goal: Goal,
    prior: PriorKnowledge | None,
    is_noisy: bool,
    vote_count: int,
    limit: int | None,
) -> int:
    """Count the strategy's calls to a simulated judge beyond `vote_count`, up to `limit`.

    The judge errs if `is_noisy`. The worth of `prior` is unknown until the real judge answers, so a
    noisy judge agrees with it as far as the model assumes at first, and a flawless one fully.
    """
    responses, judge = _create_simulation(config, is_noisy)
    if isinstance(judge, SimulatedOracle):
        prior = _align_prior(prior, judge, REGRESSION.initial_weight_mean if is_noisy else 1.0)
    judge.fresh, judge.ordered = config.oracle.fresh, config.oracle.ordered
    judge.max_items = config.oracle.max_items
    judge.max_call_cost = 1  # so that max_cost limits the calls without becoming a budget
    total = None if limit is None else limit + vote_count
    k, budget = goal.k and min(goal.k, len(config.items)), total if goal.has_budget else None
    simulated_goal = attrs.evolve(goal, k=k, budget=budget, max_cost=total)
    items = Items(range(len(config.items)))
    update = PriorUpdate(items, to_arrays(prior))
    simulation = SessionConfig(
        items, judge, simulated_goal, config.strategy, 0, prior=update, emits_events=False
    )
    simulation.responses = responses
    return max(0, run_session(simulation).comparisons - vote_count)


def _create_simulation(config: SessionConfig, is_noisy: bool) -> tuple[Responses | None, Oracle]:
    """Return the responses, if `config` has any, and the judge that stand in for the real ones."""
    if config.responses is not None:
        return simulate_leaderboard(config.responses, config.oracle, float(is_noisy))
    item_count = len(config.items)
    return None, LogisticOracle(item_count) if is_noisy else FlipOracle(item_count, q=0)
