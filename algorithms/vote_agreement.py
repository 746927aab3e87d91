"""How often two logs give the same verdict on the same question."""

import itertools

import attrs
import numpy as np

from duelrank.core.answers import NO_ID
from duelrank.core.comparisons import Comparisons
from duelrank.core.utils.arrays import AnyArray, IntArray, encode_pairs

_QUESTION = "(question)"


@attrs.frozen
class VoteAgreement:
    """Agreement on the questions that two logs share. A question is a pair of items.

    Where a log has several votes on a question, one is taken at random.

    Attributes:
        matched_by: What else identifies a question: "key", "row", "group", or only the "pair".
        shared_count: The number of questions that both logs answered.
        with_ties: The fraction of those with the same verdict, where a tie is a verdict.
        decided_count: The number of questions on which both logs named a winner.
        decided: The fraction of those with the same winner.
        has_lists: Whether a log has orders. The counts are then of the pairs that they imply.
    """

    matched_by: str
    shared_count: int
    with_ties: float | None
    decided_count: int
    decided: float | None
    has_lists: bool = False


def measure_vote_agreement(
    first: Comparisons, second: Comparisons, keys: AnyArray | None = None
) -> VoteAgreement:
    """Return the agreement of `first` and `second`.

    `keys` identifies the question of each answer of both logs, or is None to infer that.
    """
    logs = [attrs.evolve(log, extra_columns={}, covariates={}) for log in (first, second)]
    pooled = Comparisons.concatenate(logs)
    matched_by, questions = _identify_questions(pooled, len(first), keys)
    is_second = np.arange(len(pooled)) >= len(first)
    pooled = attrs.evolve(pooled, extra_columns={_QUESTION: 2 * questions + is_second})
    pairs = pooled.select_rows(questions != NO_ID).split_orders()
    votes, (questions, log_indices) = pairs.answers, np.divmod(pairs.extra_columns[_QUESTION], 2)
    pair_indices = np.unique(encode_pairs(votes.left, votes.right), return_inverse=True)[1]
    cases = np.unique(questions * len(votes) + pair_indices, return_inverse=True)[1]
    # Exchanges LEFT and RIGHT, so that a verdict does not depend on the order of presentation.
    verdicts = votes.outcome ^ ((votes.left > votes.right) & (votes.outcome < 2))
    counts = np.zeros((cases.max(initial=0) + 1, 2, 3))  # by question, log and verdict
    np.add.at(counts, (cases, log_indices, verdicts), votes.weights)
    overall, decided = _compare_counts(counts), _compare_counts(counts[:, :, :2])
    return VoteAgreement(matched_by, *overall, *decided, pooled.answers.has_lists)


def _identify_questions(
    pooled: Comparisons, first_size: int, keys: AnyArray | None
) -> tuple[str, IntArray]:
    """Return how to match the rows of `pooled`, and an index for each, or -1 if it has no key."""
    if keys is not None:
        return "key", _index_values(keys)
    answers = pooled.answers
    groups = _index_values(answers.get_detail("group"))
    are_grouped = all((part != NO_ID).any() for part in np.split(groups, [first_size]))
    columns: list[AnyArray] = [*answers.item_ids, *[groups] * are_grouped]
    if all(np.array_equal(column[:first_size], column[first_size:]) for column in columns):
        return "row", np.tile(np.arange(first_size), 2)
    return ("group", groups + 1) if are_grouped else ("pair", np.zeros(len(pooled), np.int64))


def _index_values(values: AnyArray) -> IntArray:
    texts = values.tolist()
    index = dict(zip(filter(None, dict.fromkeys(texts)), itertools.count()))
    return np.array([index.get(text, NO_ID) for text in texts], np.int64)


def _compare_counts(counts: AnyArray) -> tuple[int, float | None]:
    """Return how many questions have `counts` in both logs, and their mean agreement."""
    counts = counts[(counts.sum(axis=2) > 0).all(axis=1)]
    shares = counts / counts.sum(axis=2, keepdims=True)
    return len(counts), float(shares.prod(axis=1).sum() / len(counts)) if len(counts) else None
