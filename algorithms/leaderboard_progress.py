"""The progress of a leaderboard, from the same fit as its result."""

import numpy as np

from duelrank.algorithms.models.bradley_terry import BradleyTerry
from duelrank.algorithms.models.leaderboard import fit_leaderboard
from duelrank.core.answers import NO_ANSWERS, Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.items import Items
from duelrank.core.responses import Responses
from duelrank.core.strategy import Progress, Task
from duelrank.core.utils.arrays import to_id_array

# Before this many, a few lucky prompts could end the run. benchmarks/leaderboard.py measures it.
MIN_RESPONSES_PER_ITEM = 30
# With no budget or confidence, a run shows a response this often on average, as does a design that
# compares every item with one baseline. The possible questions grow with the item count squared.
MAX_SHOWINGS_PER_RESPONSE = 2
_MIN_SHOWINGS_PER_ITEM = 200  # before that limit applies, since a small table costs little
_SHORTFALL_TOLERANCE = 4  # in standard deviations of a random sample of the contexts


class LeaderboardTracker:
    """Estimates the confidence for `task`, counting many votes on one context for less."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._vote_batches = [NO_ANSWERS]
        self._min_vote_count: int | None = None

    def record_answers(self, answers: Answers) -> None:
        """Queue `answers` for the next `update_progress`."""
        self._vote_batches.append(answers.votes())

    def update_progress(self) -> Progress:
        """Return the progress that the recorded answers give."""
        task, votes = self._task, Answers.concatenate(self._vote_batches)
        self._vote_batches = [votes]
        assert task.responses is not None
        if self._min_vote_count is None:
            self._min_vote_count = len(votes) + _count_missing_votes(votes, task.responses)
        ids = to_id_array(np.setdiff1d(range(task.n), task.pairs.failures.get_unranked_items()))
        log = Comparisons(Items(range(task.n)), votes, responses=task.responses)
        if 1 < len(ids) < task.n:
            log = log.select_items(ids)
        k = task.cutoff and min(task.cutoff, len(log.items))
        estimate = fit_leaderboard(BradleyTerry(), log, k, 0.9, np.random.default_rng(task.seed))
        showing_count = int(votes.count_items().sum())
        is_early = showing_count < MIN_RESPONSES_PER_ITEM * len(ids)
        max_showings = max(
            MAX_SHOWINGS_PER_RESPONSE * int(task.responses.is_present.sum()),
            _MIN_SHOWINGS_PER_ITEM * len(ids),
        )
        return Progress(
            estimate.diagnostics.confidence or 0,
            is_verifying=is_early or len(votes) < self._min_vote_count,
            is_stalled=showing_count >= max_showings and not task.goal.has_stop_condition,
        )


def _count_missing_votes(votes: Answers, responses: Responses) -> int:
    """Return how many more votes would give the contexts that were added last their share.

    A session that was confident of `votes` would otherwise never look at the new `responses`.
    """
    if votes.context_ids is None or not len(votes):
        return 0
    sizes = responses.is_present.sum(axis=0)
    sizes[sizes < 2] = 0
    # Added contexts have the highest ids. Each entry is for the contexts up to that id.
    shares = np.cumsum(sizes) / max(1, int(sizes.sum()))
    counts = np.cumsum(np.bincount(votes.context_ids, minlength=len(sizes)))
    excess = counts - len(votes) * shares
    is_biased = (shares > 0) & (
        excess > 1 + _SHORTFALL_TOLERANCE * np.sqrt(len(votes) * shares * (1 - shares))
    )
    # An excess on a few early contexts would otherwise call for any number of votes.
    missing_counts = np.minimum(excess[is_biased] / shares[is_biased], len(votes))
    return int(missing_counts.max(initial=0))
