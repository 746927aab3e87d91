"""Backtest strategies against the votes of an existing log."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace.newton import fit_with_prior
from duelrank.analysis.benchmark import TrialConfig, run_benchmark
from duelrank.core.comparisons import Comparisons
from duelrank.core.items import Items
from duelrank.core.oracle import AvailablePairs, Oracle
from duelrank.core.orders import to_pair_votes
from duelrank.core.prior_arrays import PriorUpdate, to_arrays
from duelrank.core.utils.arrays import FloatArray, encode_pairs
from duelrank.core.utils.validation import validate_integer, validate_number
from duelrank.oracles.replay import ReplayOracle
from duelrank.priors.resolve import apply_prior
from duelrank.sources import is_store, load_source

_ALL_VOTES_LABEL = "(every vote)"
_MIN_PAIR_COVERAGE = 0.05
_LIST_CAVEAT = (
    "The log cannot answer a list that it was never asked, so the strategies ask about pairs, and "
    "get the answers that its orders imply. The comparisons below count pairs, not calls on lists."
)


class _UnlistedReplayOracle(ReplayOracle):
    """Does not list its available pairs, so the log records every pair that a strategy requests."""

    def prepare(self, items: Items, seed: int) -> AvailablePairs | None:
        super().prepare(items, seed)
        return None


@attrs.frozen(eq=False)
class Backtest:
    """An `OracleFactory` that replays a log's votes.

    Attributes:
        name: The name of the log.
        log: The votes to replay. An order is replayed as the pairs that it implies.
        holdout: The fraction of votes that is hidden from strategies and gives the reference order.
        pair_coverage: The fraction of all pairs that have a vote.
    """

    name: str
    log: Comparisons
    holdout: float
    pair_coverage: float

    @classmethod
    def from_log(cls, name: str, log: Comparisons, holdout: float | None) -> Backtest:
        """If `holdout` is None, use 0.5 for a log with two votes per pair or more, and else 0.

        `name` identifies `log` in the output.
        """
        log = log.drop_withdrawn_items().select_votes()
        item_count = len(log.items)
        pairs = log.split_orders()
        pair_count = len(np.unique(encode_pairs(pairs.answers.left, pairs.answers.right)))
        if holdout is None:
            holdout = 0.5 if ReplayOracle(pairs).fresh and len(pairs) >= 2 * pair_count else 0.0
        holdout = validate_number("holdout", holdout, 0, 0.9)
        return cls(name, log, holdout, pair_count / max(1, item_count * (item_count - 1) // 2))

    @property
    def counts_missing_pairs(self) -> bool:
        """False for a log so sparse that strategies must be given its available pairs."""
        return self.pair_coverage >= _MIN_PAIR_COVERAGE

    def create_oracle(self, seed: int) -> tuple[Oracle, FloatArray]:
        """Split the votes by `seed`, and return an oracle and the reference scores."""
        votes, rng = self.log.answers, np.random.default_rng(seed)
        # Systematic sampling of the votes, sorted by pair, puts each pair in both parts if it can.
        # An order goes whole into one part, since its pairs share their errors.
        keys = np.where(votes.is_list, -1, encode_pairs(votes.left, votes.right))
        offsets = np.argsort(np.lexsort((rng.random(len(votes)), keys))) + rng.random()
        is_held_out = np.floor(offsets * self.holdout) < np.floor((offsets + 1) * self.holdout)
        reference_votes = to_pair_votes(votes[is_held_out] if is_held_out.any() else votes)
        design = DesignMatrix.from_votes(reference_votes, len(self.log.items), self.log.sided)
        oracle_class = _UnlistedReplayOracle if self.counts_missing_pairs else ReplayOracle
        oracle = oracle_class(self.log.select_rows(~is_held_out).split_orders())
        return oracle, fit_with_prior(design, design.can_estimate_advantage()).scores.round(9)

    def list_caveats(self) -> list[str]:
        """Return messages about the reference order and the log's missing pairs."""
        reference = (
            f"The reference order is a Bradley-Terry fit to {self.holdout:.0%} of the votes, which "
            f"are hidden from the strategies. It is noisy too: the row {_ALL_VOTES_LABEL} shows "
            "what all the other votes achieve."
            if self.holdout
            else "The reference order is a Bradley-Terry fit to the same votes that the strategies "
            "use. It is not independent, and overestimates the quality at large budgets."
        )
        missing = (
            "'missing' is the fraction of a strategy's questions for which no vote was left."
            if self.counts_missing_pairs
            else "That is so few that the strategies are restricted to those pairs."
        )
        caveats = [reference, f"The log has {self.pair_coverage:.1%} of all pairs. {missing}"]
        return [_LIST_CAVEAT, *caveats] if self.log.answers.has_lists else caveats

    def build_configs(
        self,
        strategies: Sequence[str],
        k: int | None,
        budgets: Sequence[float | None],
        confidence: float | None,
    ) -> list[TrialConfig]:
        """Combine `strategies` with `budgets` per item. A holdout adds a baseline of all votes.

        Every configuration has the same `k`. `confidence` is the target at which a run stops.
        """
        prior = PriorUpdate(self.log.items, to_arrays(self.log.prior))
        configs = [
            TrialConfig(self, strategy, k, budget, confidence, prior=prior)
            for strategy in strategies
            for budget in budgets
        ]
        if self.holdout:
            votes_per_item = len(self.log.split_orders()) / len(self.log.items)
            configs.append(
                TrialConfig(self, "all-pairs", k, votes_per_item, label=_ALL_VOTES_LABEL)
            )
        return configs

    def annotate_row(self, row: dict[str, Any]) -> dict[str, Any]:
        """Return a benchmark `row` with "independent" added, and None for inapplicable values."""
        return {
            **row,
            "budget": None if row["strategy"] == _ALL_VOTES_LABEL else row["budget"],
            "missing": row["missing"] if self.counts_missing_pairs else None,
            "independent": bool(self.holdout),
        }


def what_if(
    source: Any,
    strategies: Sequence[str] = ("auto", "random"),
    *,
    session: str | None = None,
    k: int | None = None,
    initial_scores: Any = None,
    features: Any = None,
    per_item: Sequence[float | None] = (3, 5, 10, 20),
    confidence: float | None = None,
    seeds: int = 20,
    holdout: float | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[dict[str, Any]]:
    """Run strategies against a log's votes, and return a row of metrics per strategy and budget.

    Args:
        source: Comparisons in any form that `rank` accepts, or a store.
        strategies: The strategies, each as "NAME [KEY=VALUE]...".
        session: The session's name, if `source` is a store with several sessions.
        k: The number of top items to find. Defaults to the session's, or to a sort.
        initial_scores, features: As for `top_k`, but with labels. They default to the session's.
        per_item: The budgets, in comparisons per item. With None, a run stops by itself.
        confidence: The confidence at which each run stops.
        seeds: The number of runs per row.
        holdout: The fraction of votes that is reserved for the reference order. Defaults to 0.5
            for a log with two votes per pair or more, and else to 0.
        columns: The column name for each role, if `source` is a file or a frame.
    """
    loaded = load_source(source, session, columns)
    store = source if is_store(source, session) else None
    log = apply_prior(loaded.log, initial_scores, features, store)
    backtest = Backtest.from_log(loaded.name, log, holdout)
    strategies = [strategies] if isinstance(strategies, str) else strategies
    configs = backtest.build_configs(strategies, loaded.resolve_k(k), per_item, confidence)
    rows = run_benchmark(configs, range(validate_integer("seeds", seeds, 1)), jobs=1)
    return [backtest.annotate_row(row) for row in rows]
