"""Finds the columns that give the outcome, in a table whose two item columns are known."""

from collections.abc import Mapping, Sequence

from duelrank.storage.files.comparisons import column_names
from duelrank.storage.files.comparisons.column_names import ColumnPair, Markers
from duelrank.storage.files.comparisons.layout import Layout, Roles
from duelrank.storage.files.comparisons.options import OUTCOME_ROLES, SCORE_ROLES, WINS_ROLES

# The sets of roles that can give the outcome of a pair, best first.
_OUTCOME_SOURCES = (("outcome",), SCORE_ROLES, ("score",), WINS_ROLES)
# These apply if none of those does. The names of "candidates" only suggest verdicts, so their
# values must decide. A probability may be a forecast, so any verdict takes precedence.
_PROBABILITY_ROLES = ("probability", "right_probability")
_FALLBACK_SOURCES = (("candidates",), _PROBABILITY_ROLES, ("probability",), ("right_probability",))


def build_winner_layout(winner: str, loser: str, free: Sequence[str]) -> Layout:
    """Return the layout of `winner` and `loser`, with any of the `free` columns that mark ties."""
    names = column_names.index_names(column for column in free if column not in (winner, loser))
    roles = {"left": (winner,), "right": (loser,)} | column_names.find_named_columns(
        ["outcome"], names
    )
    for markers in column_names.WINNER_LOSER_MARKERS:  # equal scores indicate a tie
        roles |= _find_paired_columns(SCORE_ROLES, names, markers, column_names.SCORE_STEM)
    return Layout(roles)


def build_sided_layout(pair: ColumnPair, free: Sequence[str], overrides: Roles) -> Layout | None:
    """Return the layout with the items in `pair`, or None if no column can give the outcome.

    Args:
        pair: The item columns.
        free: The columns that the user gave no role.
        overrides: The user's columns for each role.
    """
    free = [column for column in free if column not in pair[:2]]
    replies = column_names.select_reply_columns(free)
    searches = [
        _find_outcome_columns(column_names.index_names(free), pair.markers, overrides),
        _find_outcome_columns(
            column_names.index_unprefixed_names(replies), pair.markers, overrides
        ),
        (_find_fallback_columns(free, pair.markers, overrides), _FALLBACK_SOURCES),
    ]
    for roles, possible_sources in searches:
        if sources := [source for source in possible_sources if all(map(roles.get, source))]:
            explicit_sources = [source for source in sources if source[0] in overrides]
            return Layout(
                {"left": (pair.first,), "right": (pair.second,), **roles},
                pair.markers if any(pair.markers) else (),
                explicit_sources or sources,
            )
    return None


def _find_outcome_columns(
    names: Mapping[str, str], markers: Markers, overrides: Roles
) -> tuple[Roles, Sequence[tuple[str, ...]]]:
    """Return the columns for `OUTCOME_ROLES`, and the sources in their order of precedence."""
    roles = column_names.find_named_columns(("outcome", "score"), names)
    generic_columns = [(names.get(name),) for name in column_names.GENERIC_OUTCOME_NAMES]
    is_weak = roles.get("outcome") in generic_columns
    roles |= _find_paired_columns(SCORE_ROLES, names, markers, column_names.SCORE_STEM)
    for stem in (column_names.BUTTON_STEM, column_names.WINS_STEM):
        roles |= _find_paired_columns(WINS_ROLES, names, markers, stem)
    both_orders = column_names.find_swapped_verdicts(names)
    if both_orders and "outcome" not in overrides:
        original = (both_orders.first,)
        if roles.get("outcome", original) == original:
            roles |= {"outcome": original, "swapped": (both_orders.second,)}
    flags = [name for name in names if column_names.parse_flag_name(name, markers) is not None]
    if flags and "outcome" not in roles:
        # A false flag does not distinguish a loss from a tie.
        roles["outcome"], is_weak = (names[flags[0]],), True
    roles |= {role: overrides[role] for role in OUTCOME_ROLES if role in overrides}
    # A weak outcome column is used only if there are no scores or counts.
    return roles, (*_OUTCOME_SOURCES[1:], ("outcome",)) if is_weak else _OUTCOME_SOURCES


def _find_fallback_columns(free: Sequence[str], markers: Markers, overrides: Roles) -> Roles:
    """Return the columns for the roles in `_FALLBACK_SOURCES`."""
    roles = {role: overrides[role] for role in _PROBABILITY_ROLES if role in overrides}
    for name, column in column_names.index_all_names(free).items():
        if (side := column_names.parse_probability_name(name, markers)) is not None:
            roles.setdefault(_PROBABILITY_ROLES[side], (column,))
    if "outcome" not in overrides:
        replies = column_names.select_reply_columns(free)
        roles["candidates"] = tuple(filter(column_names.is_verdict_name, replies))
    return roles


def _find_paired_columns(
    roles: tuple[str, str], names: Mapping[str, str], markers: Markers, stem: str
) -> Roles:
    pairs = column_names.find_related_pairs(names, markers, stem)
    return {roles[0]: (pairs[0].first,), roles[1]: (pairs[0].second,)} if pairs else {}


def find_markers(left: str, right: str) -> Markers:
    """Return the markers of the user's `left` and `right` columns, or empty ones.

    The columns may be swapped, or joined from several.
    """
    left, right = left.partition("+")[0], right.partition("+")[0]
    names = column_names.index_names([left, right])
    pairs, _ = column_names.find_item_pairs(names, column_names.SIDE_MARKERS)
    if left.startswith("column ") and right.startswith("column "):  # positions, and not names
        return "", ""
    for pair in (*pairs, *column_names.find_pairs(names, column_names.SIDE_MARKERS)):
        return pair.markers if pair.first == left else pair.markers[::-1]
    return "", ""
