"""Repeating an earlier leg, as a program does that raises a cap in steps and is run again."""

from contextlib import AbstractContextManager

import attrs

from duelrank.core.errors import InputError
from duelrank.core.session_state import Plan, SessionState
from duelrank.session.caps import inherit_caps
from duelrank.session.config import SessionConfig
from duelrank.session.log import NullWriter


class EarlierLegWriter(NullWriter):
    """The writer of a log that ends before the last leg of session `name`. It rejects changes."""

    def __init__(self, name: str) -> None:
        self.name = name

    def transaction(self) -> AbstractContextManager[None]:
        raise InputError(
            f"Session {self.name!r} has continued since this result. To change its answers, open "
            "it with its current budget and max_cost."
        )


def list_repeated_legs(config: SessionConfig, plan: Plan, state: SessionState) -> list[int]:
    """Return the legs of `state` that `config` and its `plan` repeat, latest first.

    Since each of them, the items, the oracle, the prior and the retractions are unchanged.
    """
    if config.is_study or config.shared_cap is not None:  # these count the whole session's spend
        return []
    changed_legs = {block.leg for block in state.array_blocks}
    changed_legs |= {block.leg for block in state.response_blocks}
    numbers = []
    for number, leg in reversed(list(enumerate(state.legs))):
        if leg.retractions_before != len(state.retractions):
            break
        goal, max_call_cost = inherit_caps(config, leg.plan.goal), leg.plan.max_call_cost
        if leg.plan == attrs.evolve(
            plan, goal=goal, max_call_cost=max_call_cost, release=leg.plan.release
        ):
            numbers.append(number)
        if number in changed_legs or leg.fingerprint or leg.edited_hashes:
            break
    return numbers
