"""A result in plain sentences, for the terminal and the HTML report."""

from typing import Any

from duelrank.core.result import Result
from duelrank.core.utils.text import format_count
from duelrank.core.warnings import WarningCode, has_warning

Row = dict[str, Any]

_MAX_SORT_ITEMS, _MAX_TOP_ITEMS, _MAX_INLINE_LABELS = 10, 100, 4
_HIGH_PROBABILITY, _MIN_CANDIDATE_PROBABILITY = 0.9, 0.1
_NO_UNCERTAINTY_MESSAGE = "This method does not estimate its uncertainty."


def summarize_result(result: Result, rows: list[Row]) -> dict[str, Any]:
    """Return the "headline", "top_rows" and "sentences" that summarize `result` and its `rows`."""
    item_count = len(result.log.items) - len(result.log.withdrawn)
    k = result.k
    if has_warning(result.warnings, WarningCode.NO_ORDER, WarningCode.ALL_TIES):
        headline, top_rows, sentences = "The comparisons show no order", [], []
    elif k is None or k == item_count:
        is_complete = item_count <= _MAX_SORT_ITEMS
        headline = "The order, best first" if is_complete else f"The first {_MAX_SORT_ITEMS}"
        top_rows, sentences = rows[:_MAX_SORT_ITEMS], _describe_order(result, rows)
    else:
        headline = f"The best of {item_count:,}" if k == 1 else f"The best {k:,} of {item_count:,}"
        top_rows, sentences = rows[: min(k, _MAX_TOP_ITEMS)], _describe_top_k(rows, k)
    votes = result.log.votes().drop_continuations()
    comparisons = format_count(len(votes), "comparison")
    sentences.append(f"This is based on {comparisons} of {format_count(item_count, 'item')}.")
    if votes.has_lists:
        sentences.append(f"A comparison showed up to {votes.count_items().max()} items at once.")
    sentences += result.describe_prior()
    return {"headline": headline, "top_rows": top_rows, "sentences": sentences}


def _describe_top_k(rows: list[Row], k: int) -> list[str]:
    if rows[0]["p_top"] is None:
        return [_NO_UNCERTAINTY_MESSAGE]
    probabilities = [row["p_top"] or 0 for row in rows[:k]]
    if k == 1:
        sentences = [f"The probability that it is the best is {format_percent(probabilities[0])}."]
    else:
        likely_count = sum(probability >= _HIGH_PROBABILITY for probability in probabilities)
        quantity = {0: "none", k: "all"}.get(likely_count, f"{likely_count:,}")
        sentences = [
            f"About {sum(probabilities):.1f} of these {k:,} are expected to be truly among the "
            f"best {k:,}. The probability is 90% or more for {quantity} of them."
        ]
    others = [row["item"] for row in rows[k:] if (row["p_top"] or 0) >= _MIN_CANDIDATE_PROBABILITY]
    if others:
        sentences.append(f"Others with a probability of 10% or more: {_join_labels(others)}.")
    return sentences


def _describe_order(result: Result, rows: list[Row]) -> list[str]:
    if rows[0]["rank_low"] is None:
        return [_NO_UNCERTAINTY_MESSAGE]
    if len(result.log.items) == 1:
        return []
    best = rows[0]["item"]
    if others := [row["item"] for row in rows[1:] if row["rank_low"] == 1]:
        first = f"“{best}” ranks first, but the best could also be {_join_labels(others)}."
    else:
        first = f"“{best}” clearly ranks first."
    width = sorted(row["rank_high"] - row["rank_low"] + 1 for row in rows)[len(rows) // 2]
    if width == 1:
        return [first, "Most items have only one likely rank."]
    return [first, f"A typical item has {width:,} likely ranks, so small differences mean little."]


def _join_labels(labels: list[str]) -> str:
    parts = [f"“{label}”" for label in labels[:_MAX_INLINE_LABELS]]
    if len(labels) > _MAX_INLINE_LABELS:
        parts.append(format_count(len(labels) - _MAX_INLINE_LABELS, "other"))
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} or {parts[-1]}"


def format_percent(probability: float) -> str:
    """Format `probability` as a whole percentage that never reads as 0% or 100%."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"
