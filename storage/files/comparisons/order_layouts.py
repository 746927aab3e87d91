"""Finds the columns of a table of orders.

In each function, `free` are the columns that the user gave no role, and `overrides` the others.
"""

import re
from collections.abc import Sequence

from duelrank.storage.files.comparisons import column_names
from duelrank.storage.files.comparisons.column_names import ColumnSeries
from duelrank.storage.files.comparisons.layout import Layout, Roles
from duelrank.storage.files.comparisons.options import ORDER_ROLES

_FIRST_PLACES = (("1", "2"), ("first", "second"), ("1st", "2nd"))


def build_series_layout(
    series: ColumnSeries, free: Sequence[str], overrides: Roles
) -> Layout | None:
    """Return the layout of orders whose items are in `series`, or None if they have no verdict."""
    free = [column for column in free if column not in series.columns]
    verdict = _find_verdict_columns(free, overrides)
    # Beside two items, a choice is an ordinary outcome.
    if len(series.columns) == 2 and not any(map(overrides.get, ORDER_ROLES)):
        verdict = {}
    if not any(map(overrides.get, verdict)):
        ranks = _find_parallel_series(series, free, "ranks", column_names.RANK_STEM)
        scores = _find_parallel_series(series, free, "scores", column_names.SCORE_STEM)
        verdict = ("ranks" not in overrides and ranks) or verdict or scores
    return Layout({"shown": series.columns, **verdict}, series.markers) if verdict else None


def build_list_layout(free: Sequence[str], overrides: Roles) -> Layout | None:
    """Return the layout of orders whose items are not in detected columns, if there is one."""
    names, verdict = column_names.index_all_names(free), _find_verdict_columns(free, overrides)
    shown = overrides.get("shown", column_names.find_named_columns(["shown"], names).get("shown"))
    if (not shown or "shown" in overrides) and (layout := _build_long_layout(free, overrides)):
        return layout
    if shown and verdict:
        return Layout({"shown": shown, **verdict}, _find_series_markers(shown))
    for pair in column_names.find_pairs(names, _FIRST_PLACES):
        places = column_names.extend_series(names, pair).columns
        is_ballot = len(places) > 2 and re.fullmatch(column_names.BALLOT_STEM, pair.stem)
        if is_ballot and not any(map(overrides.get, ORDER_ROLES)):
            return Layout({"ranking": places})
    return Layout(verdict) if "ranking" in verdict or len(verdict.get("ranks", ())) > 1 else None


def _build_long_layout(free: Sequence[str], overrides: Roles) -> Layout | None:
    """Return the layout of a table with a row for each item of an order, if it is one."""
    names = column_names.index_all_names(free)
    items = overrides.get("shown", column_names.match_columns(column_names.ENTRANT_NAME, names)[:1])
    ranks = overrides.get("ranks", column_names.match_columns(column_names.RANK_STEM, names)[:1])
    if len(items) != 1 or len(ranks) != 1 or overrides.get("ranking") or overrides.get("outcome"):
        return None
    contests = column_names.match_columns(column_names.CONTEST_NAME, names)
    keys = column_names.find_named_columns(("judge", "group"), names)
    is_nested, is_explicit = (
        column_names.get_prefix(ranks[0]),
        overrides.keys() & {"shown", "group"},
    )
    if not (contests or keys or is_nested or is_explicit):  # it is one finished ranking
        return None
    return Layout(
        {"shown": items, "ranks": ranks, "contest": () if "group" in overrides else contests}
    )


def _find_verdict_columns(free: Sequence[str], overrides: Roles) -> Roles:
    """Return the columns with the ranking, or the ranks, or the best and worst, of shown items."""
    replies = column_names.select_reply_columns(free)
    names = column_names.index_unprefixed_names(replies) | column_names.index_names(free)
    found = column_names.find_named_columns(("ranking", "ranks", "outcome"), names)
    for role, pattern in (("outcome", column_names.BEST_NAME), ("worst", column_names.WORST_NAME)):
        found[role] = column_names.match_columns(pattern, names)[:1] or found.get(role, ())
    found |= overrides
    # A column called order may be the order of presentation, so a choice takes precedence.
    sources: list[tuple[str, ...]] = [("ranks",), ("outcome", "worst")]
    sources.insert(0 if "ranking" in names else 2, ("ranking",))
    for roles in (overrides, found):
        for source in sources:
            if any(map(roles.get, source)):
                return {role: found[role] for role in source if found.get(role)}
    return {}


def _find_parallel_series(series: ColumnSeries, free: Sequence[str], role: str, stem: str) -> Roles:
    """Return, for `role`, the columns that match `stem` and have the markers of `series`."""
    names = column_names.index_all_names(free)
    pairs = column_names.find_related_pairs(names, (series.markers[0], series.markers[1]), stem)
    columns = column_names.extend_series(names, pairs[0]).columns if pairs else ()
    return {role: columns} if len(columns) == len(series.columns) else {}


def _find_series_markers(columns: tuple[str, ...]) -> tuple[str, ...]:
    """Return the markers of the user's `columns`, if they are a series such as item1 to item3."""
    names = column_names.index_names(columns)
    for pair in column_names.find_pairs(names, column_names.SIDE_MARKERS):
        series = column_names.extend_series(names, pair)
        if series.columns == columns and not columns[0].startswith("column "):
            return series.markers
    return ()
