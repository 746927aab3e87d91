"""The meanings of common column names.

Columns come in pairs that differ by a marker, such as home_team and away_team or score1 and score2.
The rest of the name, its stem, says what the pair holds. Patterns match normalized names, and a
parameter `names` maps each normalized name to its column.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from string import ascii_lowercase
from typing import NamedTuple

from duelrank.core.utils.text import normalize_name

Markers = tuple[str, str]

_AWAY_MARKERS = ("away", "visitor", "visiting", "road")
HOME_AWAY_MARKERS = (*(("home", away) for away in _AWAY_MARKERS), ("host", "guest"))
OPPONENT_MARKERS = ("", "opponent")
BASELINE_MARKERS = ("baseline", "model")
# With these markers, an item's column does not say whether it was first or at home.
UNSIDED_MARKERS: tuple[Markers, ...] = (("i", "j"), OPPONENT_MARKERS)
SIDE_MARKERS: tuple[Markers, ...] = (
    ("left", "right"),
    *HOME_AWAY_MARKERS,
    ("white", "black"),
    ("red", "blue"),
    ("first", "second"),
    ("one", "two"),
    ("a", "b"),
    ("1", "2"),
    ("0", "1"),
    ("x", "y"),
    ("l", "r"),
    ("i", "j"),
)
WINNER_LOSER_MARKERS: tuple[Markers, ...] = (
    ("winner", "loser"),
    ("winning", "losing"),
    ("chosen", "notchosen"),
    ("chosen", "rejected"),
    ("selected", "notselected"),
    ("selected", "rejected"),
    ("preferred", "notpreferred"),
    ("preferred", "rejected"),
    ("better", "worse"),
    ("won", "lost"),
    ("win", "lose"),
    ("w", "l"),
)
# These distinguish a verdict from the one that was given with the items in the opposite order.
_SWAP_MARKERS: tuple[Markers, ...] = (
    *(("", word) for word in ("swapped", "swap", "reversed", "reverse", "flipped")),
    *(("original", word) for word in ("swapped", "reversed", "flipped")),
    *(("forward", word) for word in ("reverse", "reversed", "backward")),
    ("fwd", "rev"),
    ("ab", "ba"),
    ("order1", "order2"),
    ("g1", "g2"),
    ("games0", "games1"),
)
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
# The other markers that the columns related to a pair of item columns may have.
_RELATED_MARKERS: dict[Markers, list[Markers]] = {
    ("home", "away"): [("h", "a")],
    ("i", "j"): [("ij", "ji")],
    OPPONENT_MARKERS: [
        ("for", "against"),
        ("team", "opponent"),
        ("player", "opponent"),
        ("team", "opp"),
    ],
}

_NOUN = (
    "(?:team|club|side|player|fighter|item|model|system|option|choice|candidate|alternative"
    "|condition|stimulus|arg|argument|object|script|essay|competitor|contestant|entity|bot|p)"
)
_WIN_WORD = "(?:wins?|won|winner|selected|chosen|preferred|better)"
_SIDE = f"{_NOUN}?#{_NOUN}?"  # the marker is replaced by #, so that all markers share one pattern

SCORE_STEM = f"{_NOUN}?(?:final|ft)?(?:scores?|goals?|points|pts|runs|sets|ftg|g){_NOUN}?"
WINS_STEM = f"(?:n|num)?{_NOUN}?(?:wins?|won|winner|votes|count|preferred|chosen|w|n){_NOUN}?"
# Mechanical Turk has a boolean column for each radio button, such as Answer.left.on.
BUTTON_STEM = "answer(?:choice|preference|winner)(?:on)?|answeron"
RANK_STEM = f"{_NOUN}?(?:finish|final)?(?:rank|ranking|position|pos|place|placing|finish){_NOUN}?"
# Numbered columns with such a stem are the places of a ballot, and hold its items.
BALLOT_STEM = "(?:rank|position|place|preference|pref|choice|pick|ranked)*"
_JUDGE_WORD = "(?:judge|rater|annotator|worker|reviewer|voter|expert|evaluator|assessor|labell?er)"
_VERDICT_WORD = (
    "(?:winner|verdict|outcome|result|choice|prefer|select|vote(?!r)|decision|judge?ment|answer|label"
    "|better|best|output|^(?:margin|probability|prob)$)"
)
# Beside a word for a verdict, these show that a column holds something else.
_NON_VERDICT_WORD = (
    "gold|correct|expected|truth|predict|draft|hint|accept|toss|half|loser|wors[et]|least|confidence"
    "|count|length|tokens|(?:id|ids|time|at|type|name)$"
)
_NON_ITEM_STEM = (
    f"{SCORE_STEM}|{WINS_STEM}|{RANK_STEM}|{_NOUN}?(?:elo|age|seed|time|sets?|prob)"
    f"|.*(?:rating|odds|winner|verdict).*|{_JUDGE_WORD}|vote"
)
_PROBABILITY_WORD = "(?:p|prob|proba|probability|chance)"
# What produced the texts that a pair of columns such as chosen and rejected may hold.
_PRODUCER_STEM = "(?:model|system|bot|agent|policy|generator|engine|source|author)(?:name|id)?"
# The priorities of a pair as the item columns, highest first.
_MARKER_ONLY, _NAME_STEM, _ID_STEM, _LETTER_ONLY, _GENERATOR_STEM, _UNKNOWN_STEM = range(6)
_OPPONENT_ID = 6

# Prefixes, as in Answer.choice and GOLDEN:result, of a judge's reply and of what is not a vote.
_PREFIX_END = re.compile("[.:]")
_REPLY_PREFIX = re.compile(r"(?i)(?:answer|output|annotations)[.:]")
_INPUT_PREFIX = re.compile(r"(?i)input[.:]")
_IGNORED_PREFIX = re.compile(r"(?i)(?:golden|gold|hint|accept|predictions|drafts)[.:]")

# Boolean columns that are true for the rows to exclude.
INVALID_NAMES = (
    *("invalid", "isinvalid", "excluded", "isexcluded", "deleted", "isdeleted", "voided"),
    "wascancelled",
)
GENERIC_OUTCOME_NAMES = ("answer", "label", "value", "response", "y")
# The names of unpaired columns, most likely first.
NAMES_BY_ROLE = {
    "outcome": (
        *("winner", "outcome", "result", "ftr", "res", "verdict", "choice", "preference"),
        *("preferred", "chosen", "selected", "vote", "decision", "judgment", "judgement", "better"),
        *("winnername", "winningteam", "winnerid", "won", "win", "wl", *GENERIC_OUTCOME_NAMES),
    ),
    "score": ("ft", "score", "finalscore", "fulltime", "scoreline"),
    "ties": (
        *("ties", "draws", "tij", "tie", "draw", "winnertie", "tied", "drawn", "istie", "isdraw"),
        *("nties", "ndraws", "tiecount", "ptie", "probtie", "pdraw", "probdraw"),
        *("answertieon", "answerequalon", "answersameon", "answerchoicetie"),
    ),
    "count": ("count", "frequency", "freq", "times", "n", "votes", "wins", "nwins"),
    "weight": ("weight", "weights", "sampleweight"),
    "judge": (
        *("judge", "worker", "annotator", "rater", "observer", "voter", "assessor", "participant"),
        *("judgeid", "workerid", "annotatorid", "raterid", "observerid", "voterid", "judgename"),
        "completedby",
    ),
    "group": (
        *("group", "groupname", "groupid", "questionid", "promptid", "prompt", "question"),
        *("queryid", "query", "ballot", "ballotid", "instruction", "uid"),
    ),
    "neutral": ("neutral", "neutralsite", "neutralvenue", "neutralground", "isneutral"),
    "probability": ("pleft",),
    "valid": ("valid", "isvalid", "validvote", "votevalid", "assignmentstatus", *INVALID_NAMES),
    "ranking": (
        *("ranking", "rankings", "order", "ordering", "ranked", "rankedlist", "rankeditems"),
        *("preferenceorder", "preferences", "permutation"),
    ),
    "ranks": ("ranks",),
    "shown": (
        *("shown", "presented", "items", "options", "candidates", "choices", "alternatives"),
        *("players", "teams", "models", "systems", "documents", "pair"),
    ),
}
_OPPONENT_NAMES = ("opponent", "opp", "opponentname", "against", "versus", "vs")
BEST_NAME = f"(?:best|most|top)(?:{_NOUN}|preferred|important)?"
WORST_NAME = f"(?:worst|least)(?:{_NOUN}|preferred|important)?"
# In a table with a row for each item of an order: the item, and what identifies the order.
ENTRANT_NAME = f"(?:{_NOUN}|driver|horse|athlete|runner|rider|doc|document)(?:name|id)?|name"
CONTEST_NAME = (
    "(?:race|event|contest|heat|game|match|round|trial|task|set|list|ranking|order|respondent|user"
    "|season|year|date)(?:id|name|no|number)?"
)


class ColumnPair(NamedTuple):
    """The columns `first` and `second`, whose names share `stem` and differ by `markers`."""

    first: str
    second: str
    markers: Markers
    stem: str


class ColumnSeries(NamedTuple):
    """Numbered or lettered `columns`, such as item1, item2 and item3, and their `markers`."""

    columns: tuple[str, ...]
    markers: tuple[str, ...]


def index_names(columns: Iterable[str]) -> dict[str, str]:
    """Return `columns` by normalized name. Of several with one name, the first is kept."""
    names: dict[str, str] = {}
    for column in columns:
        names.setdefault(normalize_name(column), column)
    return names


def index_unprefixed_names(columns: Iterable[str]) -> dict[str, str]:
    """Return `columns` by each name that follows a prefix or path, unless columns share it."""
    entries = [
        (normalize_name(column[match.end() :]), column)
        for column in columns
        if not _IGNORED_PREFIX.match(column)
        for match in _PREFIX_END.finditer(column)
    ]
    name_counts = Counter(name for name, _ in entries)
    return {name: column for name, column in entries if name_counts[name] == 1}


def index_all_names(columns: Sequence[str]) -> dict[str, str]:
    """Return `columns` by their full names, and by their names without prefixes."""
    return index_unprefixed_names(columns) | index_names(columns)


def find_named_columns(
    roles: Sequence[str], names: Mapping[str, str]
) -> dict[str, tuple[str, ...]]:
    """Return the column with the most likely name for each of `roles`, if there is one."""
    return {
        role: (names[name],)
        for role in roles
        for name in reversed(NAMES_BY_ROLE[role])
        if name in names
    }


def match_columns(pattern: str, names: Mapping[str, str]) -> tuple[str, ...]:
    """Return the columns among `names` that match `pattern`."""
    return tuple(column for name, column in names.items() if re.fullmatch(pattern, name))


def get_prefix(column: str) -> str:
    """Return the prefix or path before the last name in `column`, or ""."""
    return re.sub("[^.:]*$", "", column)


def select_reply_columns(columns: Sequence[str]) -> Sequence[str]:
    """Return the `columns` whose prefix marks a judge's reply, or all of them if none has one."""
    return [column for column in columns if _REPLY_PREFIX.match(column)] or columns


def could_hold_items(column: str, header: Sequence[str]) -> bool:
    """Return whether the prefixes of `column` allow items, as those of goals.home do not."""
    if _REPLY_PREFIX.match(column) and any(map(_INPUT_PREFIX.match, header)):
        return False
    prefixes = map(normalize_name, _PREFIX_END.split(column)[:-1])
    return not any(re.fullmatch(_NON_ITEM_STEM, prefix) for prefix in prefixes if len(prefix) > 2)


def is_verdict_name(column: str) -> bool:
    """Return whether `column` has a name that suggests verdicts, such as game_result."""
    name = normalize_name(column)
    has_word = re.search(f"{_VERDICT_WORD}|{_JUDGE_WORD}.", name)
    return bool(has_word) and not is_non_verdict_name(column)


def is_non_verdict_name(column: str) -> bool:
    """Return whether `column` has a name such as gold_label or loser, which rules out verdicts."""
    return bool(re.search(_NON_VERDICT_WORD, normalize_name(column)))


def are_judge_names(columns: Sequence[str]) -> bool:
    """Return whether `columns` are one for each judge, as rater_ann, rater_bob or vote1, vote2."""
    names = list(map(normalize_name, columns))
    is_numbered = len({re.sub(r"\d+", "", name) for name in names}) == 1
    return is_numbered or all(re.search(_JUDGE_WORD, name) for name in names)


def find_swapped_verdicts(names: Mapping[str, str]) -> ColumnPair | None:
    """Return the verdict columns for the two orders of presentation, such as g1_ and g2_winner."""
    stems = ("winner", "score", *NAMES_BY_ROLE["outcome"])
    # The search starts from the second marker, since the first may be empty.
    pairs = find_pairs(names, [(second, first) for first, second in _SWAP_MARKERS])
    candidates = [pair for pair in pairs if pair.stem in stems]
    if not candidates:
        return None
    swapped, original, markers, stem = min(candidates, key=lambda pair: stems.index(pair.stem))
    return ColumnPair(original, swapped, markers[::-1], stem)


def extend_series(names: Mapping[str, str], pair: ColumnPair) -> ColumnSeries:
    """Return the series among `names` that begins with `pair`."""
    first, second = pair.markers
    markers: Iterable[str] = pair.markers
    if first.isdecimal():
        markers = map(str, count(int(first))) if second == str(int(first) + 1) else markers
    else:
        sequences = (
            tuple(ascii_lowercase),
            ORDINALS,
            ("1st", "2nd", "3rd", *(f"{n}th" for n in range(4, 21))),
        )
        markers = next((each for each in sequences if each[:2] == pair.markers), markers)
    name_by_column = {column: name for name, column in names.items()}
    entries = dict(zip(pair.markers, (pair.first, pair.second), strict=True))
    for prefix, suffix in _split_at_marker(name_by_column[pair.first], first):
        if names.get(prefix + second + suffix) == pair.second:
            for marker in markers:
                if prefix + marker + suffix not in names:
                    break
                entries[marker] = names[prefix + marker + suffix]
            break
    return ColumnSeries(tuple(entries.values()), tuple(entries))


def find_pairs(names: Mapping[str, str], marker_sets: Sequence[Markers]) -> Iterator[ColumnPair]:
    """Yield each pair among `names` that differs by one of the `marker_sets`."""
    for markers in marker_sets:
        for name, column in names.items():
            for prefix, suffix in _split_at_marker(name, markers[0]):
                if (other_name := prefix + markers[1] + suffix) in names:
                    yield ColumnPair(column, names[other_name], markers, prefix + suffix)


def find_item_pairs(
    names: Mapping[str, str], marker_sets: Sequence[Markers]
) -> tuple[list[ColumnPair], bool]:
    """Return the pairs most likely to hold the items, and whether their stem denotes an item.

    Args:
        names: The columns to search.
        marker_sets: `SIDE_MARKERS` or `WINNER_LOSER_MARKERS`.
    """
    pairs_by_priority: dict[int, list[ColumnPair]] = {}
    for pair in find_pairs(names, marker_sets):
        if (priority := _get_item_priority(pair)) is not None:
            pairs_by_priority.setdefault(priority, []).append(pair)
    if marker_sets is SIDE_MARKERS:
        for priority, pair in _find_asymmetric_pairs(names):
            pairs_by_priority.setdefault(priority, []).append(pair)
    best_priority = min(pairs_by_priority, default=_UNKNOWN_STEM)
    pairs = pairs_by_priority.get(best_priority, [])
    if pairs and not pairs[0].stem:
        pairs += find_related_pairs(names, pairs[0].markers, _PRODUCER_STEM)
    return pairs, best_priority < _GENERATOR_STEM


def _find_asymmetric_pairs(names: Mapping[str, str]) -> Iterator[tuple[int, ColumnPair]]:
    """Yield the pairs such as team and opponent, whose names share no stem, with priorities."""
    opponent_ids = ("opponentid", "oppid", "opponentteamid", "oppteamid")
    for priority, subject, opponent_names in (
        (_NAME_STEM, f"{_NOUN}(?:name)?|name", _OPPONENT_NAMES),
        (_OPPONENT_ID, f"{_NOUN}id", opponent_ids),
    ):
        subjects = [names[name] for name in names if re.fullmatch(subject, name)]
        opponents = [names[name] for name in opponent_names if name in names]
        if subjects and opponents:
            yield priority, ColumnPair(subjects[0], opponents[0], OPPONENT_MARKERS, "")
    # Only Arena-Hard's layout says which of a baseline and a model was shown first.
    if names.keys() >= {*BASELINE_MARKERS, "games1score"}:
        yield _GENERATOR_STEM, ColumnPair(names["baseline"], names["model"], BASELINE_MARKERS, "")


def _get_item_priority(pair: ColumnPair) -> int | None:
    """Return the priority of `pair` as the item columns, or None if it holds something else."""
    marker = pair.markers[0]
    if not pair.stem:
        if marker in ("w", "won"):  # the counts of a league table
            return None
        return _LETTER_ONLY if len(marker) == 1 else _MARKER_ONLY
    if re.fullmatch(f"{_NOUN}?(?:name|label)?", pair.stem):
        return _NAME_STEM
    if re.fullmatch(f"{_NOUN}?id", pair.stem):
        return _ID_STEM
    if re.fullmatch("generator|policy|engine", pair.stem):
        return _GENERATOR_STEM
    is_excluded = re.fullmatch(_NON_ITEM_STEM, pair.stem) or marker in ("w", "l")
    return None if is_excluded else _UNKNOWN_STEM


def find_related_pairs(names: Mapping[str, str], markers: Markers, stem: str) -> list[ColumnPair]:
    """Return the pairs among `names` that match the pattern `stem`, for items with `markers`.

    A stem that contains "score" comes first, and then the shortest.
    """
    candidates = find_pairs(names, [markers, *_RELATED_MARKERS.get(markers, [])])
    pairs = [pair for pair in candidates if re.fullmatch(stem, pair.stem)]
    return sorted(pairs, key=lambda pair: ("score" not in pair.stem, len(pair.stem)))


def parse_side_value(value: str, markers: Markers) -> int | None:
    """Return the index in `markers` that a normalized `value` such as modela or homewin names."""
    return _match_side(value, markers, f"{_SIDE}(?:is)?(?:much|slightly)?{_WIN_WORD}?")


def parse_flag_name(name: str, markers: Markers) -> int | None:
    """Return the index in `markers` of the side that won if a column like is_A_selected is true.

    `name` is the column's normalized name.
    """
    prefix, suffix = f"(?:chose|prefers?|picked|{_WIN_WORD}(?:is)?)", f"(?:is|was)?{_WIN_WORD}"
    return _match_side(name, markers, f"(?:is|was|did)?{_SIDE}{suffix}|{prefix}{_SIDE}")


def parse_probability_name(name: str, markers: Markers) -> int | None:
    """Return the index in `markers` of the side whose probability a column like p_left holds."""
    chance = f"(?:{_PROBABILITY_WORD}{_WIN_WORD}?|{_WIN_WORD}{_PROBABILITY_WORD})"
    return _match_side(name, markers, f"{chance}(?:of)?{_SIDE}(?:is)?{_WIN_WORD}?|{_SIDE}{chance}")


def _match_side(text: str, markers: Markers, pattern: str) -> int | None:
    for side, marker in enumerate(markers):
        for prefix, suffix in _split_at_marker(text, marker):
            if re.fullmatch(pattern, f"{prefix}#{suffix}"):
                return side
    return None


def _split_at_marker(text: str, marker: str) -> Iterator[tuple[str, str]]:
    """Yield the text before and after each occurrence of `marker`."""
    index = text.find(marker) if marker else -1
    while index >= 0:
        yield text[:index], text[index + len(marker) :]
        index = text.find(marker, index + 1)
