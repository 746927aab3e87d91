"""Judges and scores that several test modules use."""

import numpy as np

import duelrank
from duelrank.core.budget import Goal
from duelrank.core.items import Items
from duelrank.execution.sync_runner import run_session
from duelrank.session.config import SessionConfig


class RecordingJudge:
    """A noiseless judge that records its calls.

    Call number `override_call` returns or raises `override`.
    """

    def __init__(self, override_call=None, override=None):
        self.calls = []
        self.override_call, self.override = override_call, override

    def __call__(self, a, b):
        self.calls.append((a, b))
        if len(self.calls) != self.override_call:
            return a > b
        if isinstance(self.override, BaseException):
            raise self.override
        return self.override

    @property
    def pairs(self):
        return [frozenset(call) for call in self.calls]


def create_simulated_oracle(noise, n, **options):
    return duelrank.make_oracle(f"simulated:{noise}", n=n, **options)


def compute_recall(result, oracle):
    return np.isin(result.top, oracle.true_order()[: result.k]).sum() / result.k


def get_comparisons(result):
    return [(row.left, row.right, row.outcome) for row in result.log]


def get_reservation(oracle, items):
    """Return the `max_call_cost` of a run of `oracle` on `items`."""
    run_oracle = oracle.copy_for_run()
    run_oracle.prepare(Items.from_input(items), 0)
    return run_oracle.max_call_cost


class RandomLists(duelrank.Strategy):
    supports_lists = True

    def ask(self, limit):
        return self.task.rng.choice(self.task.n, (1, self.task.max_items), replace=False)


def run_lists(items, oracle, budget=1, max_cost=None, **options):
    """Ask `oracle` random lists. `options` are those of a `SessionConfig`, such as `query`."""
    goal = Goal(budget=budget, max_cost=max_cost)
    return run_session(SessionConfig(items, oracle, goal, RandomLists(), seed=1, **options))
