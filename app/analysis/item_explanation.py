"""The evidence for one item's rank."""

from typing import Any

import attrs
import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.errors import create_unknown_name_error
from duelrank.core.orders import to_pair_votes
from duelrank.core.result import Result
from duelrank.core.utils.text import format_count, format_value

_OUTCOME_COUNTS_FORMAT = "won {won:,}, lost {lost:,} and tied {tied:,}"


@attrs.frozen
class ItemExplanation:
    """The evidence for one item's rank. The field names are the keys of the JSON output.

    Attributes:
        standing: The item's row of the result.
        opponents: The item's wins, losses and ties against each opponent, best opponent first.
        dropped_in_round: The round that eliminated the item, if any.
        words: A summary in sentences.
    """

    standing: dict[str, Any]
    opponents: list[dict[str, Any]]
    dropped_in_round: int | None
    words: str
    won: int
    lost: int
    tied: int


def explain_item(result: Result, label: str) -> ItemExplanation:
    """Return the evidence for the rank that `result` gives the item `label`."""
    items = result.log.items
    if (item := items.ids_by_label.get(label)) is None:
        raise create_unknown_name_error("item", label, items.labels[:10_000])
    ranks, votes = np.zeros(len(items), np.int64), result.log.votes()
    ranks[result.order] = np.arange(1, len(result.order) + 1)
    answers = votes[votes.has_any_item([item])]
    votes = to_pair_votes(answers)
    # An order still lists an item that was withdrawn later.
    votes = votes[votes.has_any_item([item]) & ~votes.has_any_item(list(result.log.withdrawn))]
    opponent_ids = np.where(votes.left == item, votes.right, votes.left)
    opponents: list[dict[str, Any]] = [
        {
            "opponent": items.get_label(opponent),
            "rank": int(ranks[opponent]) if ranks[opponent] <= len(result.estimate.order) else None,
            **_count_outcomes(votes[opponent_ids == opponent], item),
        }
        for opponent in sorted(set(opponent_ids.tolist()), key=ranks.__getitem__)
    ]
    row, counts = result.get_row(item), _count_outcomes(votes, item)
    subject = "It"
    if answers.has_lists:
        shown = format_count(len(answers), "question")
        subject = f"It was shown in {shown}. Against the items shown with it, it"
    record = f"{subject} {_OUTCOME_COUNTS_FORMAT.format(**counts)}."
    sentences = [_describe_rank(result, row), record]
    last_round = next((round_ for round_ in result.rounds if item not in round_.survivors), None)
    if last_round is not None:
        round_counts = _count_outcomes(votes[votes.get_detail("round") == last_round.number], item)
        sentences.append(
            f"It was eliminated in round {last_round.number}, which left "
            f"{format_count(len(last_round.survivors), 'item')}. In that round it "
            f"{_OUTCOME_COUNTS_FORMAT.format(**round_counts)}."
        )
    if wins := [opponent for opponent in opponents if opponent["won"] > opponent["lost"]]:
        sentences.append(f"Its best win was over {_describe_opponent(wins[0])}.")
    if losses := [opponent for opponent in opponents if opponent["lost"] > opponent["won"]]:
        sentences.append(f"Its worst loss was to {_describe_opponent(losses[-1])}.")
    round_number = None if last_round is None else last_round.number
    return ItemExplanation(row, opponents, round_number, " ".join(sentences), **counts)


def _count_outcomes(votes: Answers, item: int) -> dict[str, int]:
    scores = np.where(votes.left == item, votes.left_share, 1 - votes.left_share)
    outcomes = {"won": 1, "lost": 0, "tied": 0.5}
    return {name: round(votes.weights[scores == score].sum()) for name, score in outcomes.items()}


def _describe_opponent(row: dict[str, Any]) -> str:
    rank_text = "eliminated" if row["rank"] is None else f"rank {row['rank']:,}"
    return f"{format_value(row['opponent'])} ({rank_text})"


def _describe_rank(result: Result, row: dict[str, Any]) -> str:
    if row["rank"] is None:
        return f"{format_value(row['item'])} was eliminated, and has no rank."
    text = f"{format_value(row['item'])} has rank {row['rank']:,} of {len(result.order):,}"
    if row["rank_low"] is not None:
        text += f" ({result.level:.0%} interval: {row['rank_low']:,} to {row['rank_high']:,})"
    if row["p_top"] is not None:
        text += f". Its probability of being in the top {result.k} is {row['p_top']:.0%}"
    return text + "."
