"""The quality of the judges, as far as their votes show it without ground truth."""

import math

import attrs
import numpy as np

from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.algorithms.inference.laplace.covariance import predict_held_out
from duelrank.algorithms.inference.laplace.newton import fit_with_prior
from duelrank.core.answers import Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.order import NO_RANK
from duelrank.core.orders import get_unordered_mask, to_pair_votes
from duelrank.core.outcomes import Outcome
from duelrank.core.utils.arrays import argsort_descending, encode_pairs

_MAX_ITEMS = 500
_FOLD_COUNT = 5


@attrs.frozen
class Proportion:
    """The number of `hits` out `of` a number of cases. Both names are keys of the audit's JSON."""

    hits: float
    of: float

    @property
    def value(self) -> float | None:
        return self.hits / self.of if self.of else None

    def differs_from(self, probability: float) -> bool:
        """Return whether the proportion is more than three standard errors from `probability`."""
        se = math.sqrt(self.of * probability * (1 - probability))
        return abs(self.hits - probability * self.of) > 3 * se


@attrs.frozen
class JudgeDiagnostics:
    """Statistics of a log's votes. The field names are keys of the audit's JSON.

    Attributes:
        items: How many of the most compared items `cycles`, `predicted` and `expected` cover.
        cycles: Fully compared triples whose majorities form a cycle. Random votes give a quarter.
        self_agreement: Two votes by one judge on one pair that agree.
        swap_agreement: The same, where the sides were swapped.
        first_wins: Decided votes that went to the side shown first.
        sides_tell: Whether a position bias is identifiable, and not confounded with the scores.
        predicted: Held-out votes that Bradley-Terry predicted correctly.
        expected: Those that it would predict correctly if the model were true.
    """

    items: int
    cycles: Proportion
    self_agreement: Proportion
    swap_agreement: Proportion
    first_wins: Proportion
    sides_tell: bool
    predicted: Proportion
    expected: Proportion


def diagnose_judges(log: Comparisons) -> JudgeDiagnostics:
    """Compute the diagnostics of the votes in `log`.

    The pairs that one order implies depend on each other and have no cycle. So only the agreements
    use them all, and the other statistics use pairs of each order that share no item.
    """
    answers = log.votes()
    votes = _sample_disjoint_pairs(answers)
    log = Comparisons(log.items, votes, sided=log.sided)
    most_compared = argsort_descending(votes.count_by_item(len(log.items)).astype(float))[
        :_MAX_ITEMS
    ]
    subset = log.select_items(most_compared)
    sided = votes[(votes.left_share != 0.5) & ~votes.is_neutral_ground & log.sided]
    design = DesignMatrix.from_votes(votes, len(log.items), log.sided)
    return JudgeDiagnostics(
        len(most_compared),
        _count_cycles(subset.votes(), len(most_compared)),
        *_count_agreements(_split_within_contexts(answers), log.sided),
        Proportion(float(sided.weights @ sided.left_share), float(sided.weights.sum())),
        # A strategy may show a list in the order that it expects.
        not answers.has_lists and design.is_advantage_identifiable(),
        *_cross_validate(subset),
    )


def _sample_disjoint_pairs(votes: Answers) -> Answers:
    """Replace each order in `votes` with what it implies for a random matching of its items."""
    if not votes.has_lists:
        return votes.trim_padding()
    ids, ranks = votes.get_id_matrix(), votes.get_rank_matrix()
    keys = np.where(ranks == NO_RANK, np.inf, np.random.default_rng(0).random(ranks.shape))
    pair_count = ids.shape[1] // 2
    positions = np.sort(np.argsort(keys)[:, : 2 * pair_count].reshape(-1, 2))
    rows = np.repeat(np.arange(len(votes)), pair_count)[:, None]
    pair_ranks, is_unordered = ranks[rows, positions], get_unordered_mask(ranks)[rows, positions]
    differences = pair_ranks[:, 0] - pair_ranks[:, 1]
    is_known = (pair_ranks != NO_RANK).all(axis=1) & ((differences != 0) | ~is_unordered[:, 0])
    outcomes = np.select(
        [differences < 0, differences > 0], [Outcome.LEFT, Outcome.RIGHT], Outcome.TIE
    )
    details = {name: column[rows[:, 0]] for name, column in votes.details.items()}
    left, right = ids[rows, positions].T
    return Answers.from_pairs(left, right, outcomes, details)[is_known]


def _split_within_contexts(votes: Answers) -> Answers:
    """Return the pairs that `votes` imply, grouped by their context instead of by their order."""
    if not votes.has_lists and votes.context_ids is None:
        return votes.trim_padding()
    groups = (votes.get_detail("group") if votes.context_ids is None else votes.context_ids).astype(
        str
    )
    return to_pair_votes(votes.with_details(group=groups.astype(object)))


def _count_cycles(votes: Answers, item_count: int) -> Proportion:
    net = np.zeros((item_count, item_count))
    np.add.at(net, (votes.left, votes.right), votes.weights * (2 * votes.left_share - 1))
    directed = (net > net.T).astype(np.float32)
    cyclic, triples = ((a @ a * a.T).sum(dtype=float) for a in (directed, directed + directed.T))
    return Proportion(cyclic / 3, triples / 6)


def _count_agreements(votes: Answers, sided: bool) -> tuple[Proportion, Proportion]:
    """Compare the votes that share their pair, judge and group (such as the prompt)."""
    keys = encode_pairs(votes.left, votes.right)
    _, pair, counts = np.unique(keys, return_inverse=True, return_counts=True)
    votes, case = votes[counts[pair] > 1], pair[counts[pair] > 1]
    for name in votes.details.keys() & {"judge", "group"}:
        index = np.unique(votes.details[name].astype(str), return_inverse=True)[1]
        case = np.unique(case * (len(votes) + 1) + index, return_inverse=True)[1]
    is_low_first = votes.left < votes.right
    verdict = (2 * np.where(is_low_first, votes.left_share, 1 - votes.left_share)).astype(int)
    table = np.zeros((case.max(initial=0) + 1, 2, 3))  # by case, side and verdict
    np.add.at(table, (case, is_low_first.astype(int), verdict), 1)
    equal, total = table.sum(axis=1), table.sum(axis=(1, 2))
    repeated = Proportion(float((equal * (equal - 1)).sum() / 2), float(total @ (total - 1) / 2))
    swapped = float((table[:, 0] * table[:, 1]).sum()), float(table.sum(axis=2).prod(axis=1).sum())
    return repeated, Proportion(*swapped) if sided else Proportion(0, 0)


def _cross_validate(log: Comparisons) -> tuple[Proportion, Proportion]:
    """Return Bradley-Terry's observed and expected accuracy on held-out votes."""
    votes, n = log.votes().get_decisive_votes(), len(log.items)
    if len(votes) < 2 * _FOLD_COUNT:
        return Proportion(0, 0), Proportion(0, 0)
    design = DesignMatrix.from_votes(votes, n, log.sided)
    fit = fit_with_prior(design, design.can_estimate_advantage())
    folds, totals = np.random.default_rng(0).permutation(len(votes)) % _FOLD_COUNT, np.zeros(3)
    for fold in range(_FOLD_COUNT):
        held_out, training = votes[folds == fold], votes[folds != fold]
        p_left, _ = predict_held_out(fit, DesignMatrix.from_votes(training, n, log.sided), held_out)
        correct = np.where(p_left == 0.5, 0.5, (p_left > 0.5) == held_out.left_share)
        rows = correct, np.maximum(p_left, 1 - p_left), np.ones(len(held_out))
        totals += np.array(rows) @ held_out.weights
    predicted, expected, count = totals.tolist()
    return Proportion(predicted, count), Proportion(expected, count)
