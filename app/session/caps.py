"""Carrying a stored session's caps into its next leg, and checking that they can hold."""

import logging

import attrs
import numpy as np

from duelrank.core.budget import Goal, StopReason, check_call_costs
from duelrank.core.errors import InputError
from duelrank.core.session_state import Plan, SessionState
from duelrank.core.utils.text import format_count
from duelrank.session.config import CAP_NAMES, SessionConfig

logger = logging.getLogger(__name__)


def inherit_caps(config: SessionConfig, previous: Goal) -> Goal:
    """Return `config.goal` with each cap of the `previous` goal that it does not set or lift."""
    inherited = {
        name: getattr(previous, name)
        for name in CAP_NAMES
        if getattr(config.goal, name) is None and name not in config.lifted_caps
    }
    # Without its confidence, an inherited budget would change from a limit to a plan to spend.
    if inherited.get("budget") is not None and config.goal.confidence is None:
        # A target for recall says nothing about a sort, and the reverse.
        is_same_kind = (previous.k is None) == (config.goal.k is None)
        inherited["confidence"] = (
            previous.confidence if is_same_kind else config.goal.default_confidence
        )
    return attrs.evolve(config.goal, **inherited)


def warn_of_inherited_cap(config: SessionConfig, goal: Goal, stop_reason: StopReason) -> None:
    """Log a warning if `stop_reason` is a cap of `goal` that `config` did not set."""
    if (name := stop_reason.value) in CAP_NAMES and getattr(config.goal, name) is None:
        logger.warning(
            "The run stopped at %s, which an earlier run set. Raise it, or lift it with %s.",
            format_cap(config, name, f"{getattr(goal, name):.12g}"),
            format_cap(config, name, None),
        )


def check_cost_is_bounded(config: SessionConfig, goal: Goal) -> None:
    """Raise `InputError` if `goal` has a money cap but `config.oracle` has no `max_call_cost`."""
    if goal.max_cost is not None and config.oracle.max_call_cost is None:
        raise InputError(
            f"max_cost={goal.max_cost:g} can be enforced only if the oracle declares the maximum "
            f"cost of a call. {config.oracle.pricing_hint}"
        )


def format_exceeded_cap(
    name: str, config: SessionConfig, goal: Goal, state: SessionState
) -> str | None:
    """Return a message if the session `name`, in `state`, has spent more than `goal` allows.

    `config` determines whether the message names options or Python arguments.
    """
    spend = state.compute_spend()
    if goal.budget is not None and goal.budget < spend.comparisons:
        cap, spent = "budget", format_count(spend.comparisons, "comparison")
        limit, total = f"{goal.budget}", f"{spend.comparisons + goal.budget}"
    elif goal.max_cost is not None and goal.max_cost < spend.cost:
        cap, spent = "max_cost", f"{spend.cost:g}"
        limit, total = f"{goal.max_cost:g}", f"{spend.cost + goal.max_cost:g}"
    else:
        return None
    previous_k = state.legs[-1].plan.goal.k
    previous_goal = "sort" if previous_k is None else f"top {previous_k}"
    reason = "" if config.name else ", which has the same oracle and items"
    return (
        f"This run continues session {name!r} ({previous_goal}){reason}. That has already spent "
        f"{spent}, and a cap covers the whole session. To keep its answers and spend {limit} "
        f"more, give {format_cap(config, cap, total)}. To start a new session, "
        f"{config.new_session_hint}."
    )


def format_cap(config: SessionConfig, name: str, value: str | None) -> str:
    """Return the argument that sets the cap `name` to `value`, or with None lifts it.

    `config` determines whether it is a command-line option or a Python argument.
    """
    option = f"--{name.replace('_', '-')} {value or 'none'}"
    return config.choose_hint(option, f"{name}={value or 'math.inf'}")


def check_logged_costs(name: str, plan: Plan, state: SessionState) -> None:
    """Raise `InputError` if a money cap in `plan` cannot cover the session `name`, in `state`."""
    if plan.goal.max_cost is None:
        return
    answers = state.answers
    costs = answers.get_detail("cost")
    if unpriced_count := int(np.count_nonzero(np.isnan(costs) & answers.is_vote)):
        raise InputError(
            f"Session {name!r} has {format_count(unpriced_count, 'answer')} of unknown cost, so "
            "max_cost cannot cover it. Start a new session."
        )
    # Prices may fall, so only a call that exceeded its own leg's bound invalidates the next bound.
    starts = [0] + [leg.answers_before for leg in state.legs[1:]]
    bounds = [leg.plan.max_call_cost or 0 for leg in state.legs]
    exceeded_bound = costs > np.repeat(bounds, np.diff([*starts, len(answers)]))
    check_call_costs(answers[exceeded_bound], plan.goal, plan.max_call_cost, InputError)
