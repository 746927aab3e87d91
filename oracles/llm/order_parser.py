"""Parses a model's order of a list. The result holds only what the reply surely says."""

import json
import re
from collections import Counter
from itertools import groupby, pairwise
from typing import Any

from duelrank.core.order import Order
from duelrank.oracles.llm.response_parser import remove_reasoning

type _Groups = list[list[int]]
"""Item numbers, counted from 1 and best first. Those in one inner list are tied."""

_FLAGS = re.IGNORECASE | re.ASCII
_WINDOW_LENGTH = 300  # characters on each side of a sequence that decide what it means
# A model may copy an item, whose text must not pass for the reply.
_COPY_PATTERN = re.compile(
    r"<((?:item_|query|prompt)\w*)>(?: ?\r?\n.*?(?:</\1>|\Z)|[^<]*</\1>)", _FLAGS | re.DOTALL
)
_DELIMITER_PATTERN = re.compile(r"\r|</?answer>|\[rank(?:start|end)\]|```\w*|\\boxed", _FLAGS)
_REPLACEMENTS = (
    (re.compile(r"</?(item_\d+(?:_[0-9a-f]{8})?)>", _FLAGS), r"\1"),
    (re.compile(r"(?<=item_)(\d+)_[0-9a-f]{8}\b", _FLAGS), r"\1"),
    (re.compile(r"[*`$\"]"), ""),
    (re.compile(r"[-=]>|&gt;|[\uff1e\u227b\u2192]"), ">"),
    (re.compile(r"[\uff0c\u3001]"), ","),
    (re.compile(r"[ \t]+"), " "),
)
_NAME = r"(?:item|passage|document|doc|response)[ _]?"
_NUMBER = rf"(?:{_NAME})?#?\d{{1,6}}(?!\w|\.\d)"
_ITEM = rf"(?:(?:{_NAME})?\[{_NUMBER}\]|'{_NUMBER}'|(?<![\w#]){_NUMBER})"
_SEQUENCE_PATTERN = re.compile(
    rf"{_ITEM}(?:(?:\s{{0,20}}[>=,]\s{{0,20}}| |(?<=\])(?=\[)){_ITEM})*+", _FLAGS
)
_LINE_PATTERN = re.compile(
    rf" ?(?:(?P<ordinal>\d{{1,4}})[.)] |- )?(?P<item>{_ITEM})\.? ?"
    r"(?P<comment>[-:(\u2013\u2014].*)?",
    _FLAGS,
)
# What a token limit leaves of the next entry in a sequence.
_PARTIAL_ENTRY_PATTERN = re.compile(r"\s*(?:[>=,]\s*[\[<a-z_ #']*\d*)?", _FLAGS)
_JSON_START_PATTERN = re.compile(r"(?:^|(?<=: ))(?:\{|\[(?=[\s\d,\"]*\[))", re.MULTILINE)
_JSON_KEY_PATTERN = re.compile(r"ranking|ranked|order|sorted|answer", _FLAGS)
# On its line, a sequence may follow only a label, and precede only a remark or another sentence.
_LABEL_END_PATTERN = re.compile(r"(?:^|[:=]|\b(?:is|are|be))[ #(\[{]*\Z", _FLAGS)
_SEQUENCE_END_PATTERN = re.compile(
    r"[>,\s]*\Z|[ )\]}]*(?:\([^\d\n]*\))?(?:[. ]*(?:\n|\Z)|\. [a-z])", _FLAGS
)
_ORDER_LABEL_PATTERN = re.compile(r"rank(?:ing|ed)|order|sorted|answer|to (?:worst|least)", _FLAGS)
# In a label, these show that the sequence is negated, hypothetical, quoted or not of items.
_QUALIFIER_PATTERN = re.compile(
    r"\b(?:not?|none|never|cannot|unable|if|whether|says?|said|wrong|incorrect|example|e\.g|format"
    r"|such as|scores?|ratings?|ranks|original|initial|input|tentative|draft|random|arbitrary"
    r"|item \d+(?=:$)|irrelevant|ties?|tied|equal|equally)\b|n['\u2019]t\b",
    _FLAGS,
)
_REVERSAL_PATTERN = re.compile(
    r"\b(?:ascending|increasing|reversed?)\b"
    r"|\b(?:worst|least|lowest|weakest)(?: \w+)? "
    r"(?:first|to (?:the )?(?:best|most|highest|strongest))",
    _FLAGS,
)
_RETRACTION_PATTERN = re.compile(
    r"^\W{0,9}(?:but )?(?:wait|actually|correction|oops|sorry|no,"
    r"|on (?:reflection|second thought))",
    _FLAGS | re.MULTILINE,
)


def parse_order(text: str, item_count: int, is_truncated: bool = False) -> Order | None:
    """Return the order that the reply `text` states, or None if it does not clearly state one.

    An item that the reply omits, or lists in two positions, is not judged.

    Args:
        text: The reply. It refers to the items by their numbers, from 1.
        item_count: The number of items that were shown.
        is_truncated: Whether the token limit ended the reply.
    """
    text = remove_reasoning(_COPY_PATTERN.sub("\n(copy)\n", text))
    text = _rewrite_json(_DELIMITER_PATTERN.sub("\n", text))
    for pattern, replacement in _REPLACEMENTS:
        text = pattern.sub(replacement, text)
    text = _rewrite_lines(text.strip(), item_count)
    sequences = [
        (match, groups)
        for match in _SEQUENCE_PATTERN.finditer(text)
        if sum(map(len, groups := _split_groups(match[0]))) > 1 or (is_truncated and groups)
    ]
    if (selected := _select_sequence(sequences, is_truncated)) is None:
        return None
    match, groups = selected
    remainder = text[match.end() :].strip()
    is_cut_off = is_truncated and _PARTIAL_ENTRY_PATTERN.fullmatch(remainder) is not None
    if is_cut_off and not remainder.startswith((">", ",")):
        # The last number may have lost a digit, and the next item may have been tied with it.
        groups = groups[:-1]
    # A number before the sequence may be its best item.
    is_prefix = is_cut_off and not re.search(r"\d", _get_label(match))
    return _build_order(groups, item_count, is_prefix)


def _rewrite_json(text: str) -> str:
    """Return `text` with a JSON object or nested array replaced by the order in it."""
    # An object becomes a tuple of pairs, so that a repeated key is seen.
    decoder = json.JSONDecoder(object_pairs_hook=tuple)
    starts = [match.start() for match in _JSON_START_PATTERN.finditer(text)]
    for start in starts[:1] + starts[-1:]:
        try:
            value, end = decoder.raw_decode(text, start)
        except ValueError, RecursionError:
            continue
        orders = "\n".join(
            f"{key}: {_format_json_order(field)}"
            for key, field in (value if isinstance(value, tuple) else [("order", value)])
            if _JSON_KEY_PATTERN.search(key)
        )
        return f"{text[:start].rstrip()} {orders}{text[end:]}"
    return text


def _format_json_order(value: Any) -> str:
    if not isinstance(value, list):
        return value if isinstance(value, str) else ""
    groups = [entry if isinstance(entry, list) else [entry] for entry in value]
    if not all(re.fullmatch(_ITEM, str(entry), _FLAGS) for group in groups for entry in group):
        return ""
    return " > ".join(" = ".join(map(str, group)) for group in groups if group)


def _rewrite_lines(text: str, item_count: int) -> str:
    """Return `text` with each run of lines that name one item each joined into a sequence."""
    lines = []
    for line in filter(str.strip, text.split("\n")):
        label, _, remainder = line.partition(": ")
        starts_list = _LINE_PATTERN.fullmatch(remainder) and not _LINE_PATTERN.fullmatch(line)
        lines += [f"{label}:", remainder] if starts_list else [line]
    rewritten = []
    for is_list, run in groupby(lines, lambda line: bool(_LINE_PATTERN.fullmatch(line))):
        block = list(run)
        matches = [match for line in block if (match := _LINE_PATTERN.fullmatch(line))]
        sequence = _join_lines(matches, item_count) if is_list and len(block) > 1 else None
        rewritten += [sequence] if sequence else block
    return "\n".join(rewritten)


def _join_lines(lines: list[re.Match[str]], item_count: int) -> str | None:
    items = [line["item"] for line in lines]
    numbers = [_split_groups(item)[0][0] for item in items]
    has_comments = any(line["comment"] for line in lines)
    if not any(line["ordinal"] for line in lines):
        return None if has_comments else ", ".join(items)
    if [int(line["ordinal"] or 0) for line in lines] != list(range(1, len(lines) + 1)):
        return None
    if any(map(str.isdigit, items)) and sorted(numbers) != list(range(1, item_count + 1)):
        return None  # they may be the scores of items 1, 2 and so on
    if numbers == sorted(numbers):  # which may be a review of the items in the order shown
        return None if has_comments else ", ".join(items)
    return " > ".join(items)


def _split_groups(sequence: str) -> _Groups:
    """Return the groups of `sequence`, or none if commas may join ties or separate sequences."""
    separators = {
        text.strip("[]'#") for text in re.findall(r"[>=,]|(?<=[\d\]']) (?=[^>=,])", sequence)
    }
    if ">" in separators and separators & {",", " "}:
        return []
    groups: _Groups = []
    for tie, number in re.findall(r"(=)?[^=\d]*(\d+)", sequence):
        if tie:
            groups[-1].append(int(number))
        else:
            groups.append([int(number)])
    return groups


def _select_sequence(
    sequences: list[tuple[re.Match[str], _Groups]], is_truncated: bool
) -> tuple[re.Match[str], _Groups] | None:
    """Return the one of `sequences` that is the answer, unless the reply contradicts it."""
    answers = [sequence for sequence in sequences if _is_answer(sequence[0], is_truncated)]
    if not answers:
        return None
    if "final" in _get_label(answers[-1][0]).lower():
        match, groups = answers[-1]
        sequences = [sequence for sequence in sequences if sequence[0].start() > match.start()]
    else:
        match, groups = max(answers, key=lambda sequence: sum(map(len, sequence[1])))
    if _RETRACTION_PATTERN.search(match.string[match.end() :]):
        return None
    ranks = {number: rank for rank, group in enumerate(groups) for number in group}
    answer_starts = {answer.start() for answer, _ in answers}
    for other, other_groups in sequences:
        if other is not match and (">" in other[0] or other.start() in answer_starts):
            if is_truncated and other.end() == len(other.string):
                other_groups = other_groups[:-1]
            other_ranks = [
                ranks[number] for group in other_groups for number in group if number in ranks
            ]
            if any(first > second for first, second in pairwise(other_ranks)):
                return None
    return match, groups


def _get_label(match: re.Match[str]) -> str:
    """Return the sentence before the sequence `match`, on its own line or on the previous one."""
    before = match.string[max(0, match.start() - _WINDOW_LENGTH) : match.start()]
    return re.split(r"\n|(?<=\w\w)[.!?] ", before.rstrip(" \n#([{"))[-1]


def _is_answer(match: re.Match[str], is_truncated: bool) -> bool:
    """Return whether the sequence `match` is given as an order of the items, best first."""
    text, label = match.string, _get_label(match)
    before = text[max(0, match.start() - _WINDOW_LENGTH) : match.start()]
    after = text[match.end() : match.end() + _WINDOW_LENGTH]
    is_cut_off = is_truncated and _PARTIAL_ENTRY_PATTERN.fullmatch(after)
    return bool(
        _LABEL_END_PATTERN.search(before.rpartition("\n")[2])
        and (is_cut_off or _SEQUENCE_END_PATTERN.match(after))
        and before.count("[") - before.count("]") < 2  # or it is a tie in malformed JSON
        and (">" in match[0] or not label or _ORDER_LABEL_PATTERN.search(label))
        and not _QUALIFIER_PATTERN.search(label)
        and not _REVERSAL_PATTERN.search(f"{label} {after.lstrip().partition('\n')[0]}")
        # After reasoning that was cut off, a sequence may be a draft.
        and not (is_truncated and len(text[: match.start()].strip(" \n#([{")) > len(label))
    )


def _build_order(groups: _Groups, item_count: int, is_prefix: bool) -> Order | None:
    """Return the order of those numbers in `groups` that name an item and have one position."""
    groups = [group for group, _ in groupby(sorted(set(group)) for group in groups)]
    counts = Counter(number for group in groups for number in group)
    invented = {number for number in counts if not 1 <= number <= item_count}
    # The model may have counted from 0, or have written numbers that are not items at all.
    if (0 in counts and item_count not in counts) or 2 * len(invented) >= len(counts):
        return None
    unclear = invented | {number for number, count in counts.items() if count > 1}
    indices = [[number - 1 for number in group if number not in unclear] for group in groups]
    order = Order(indices, is_prefix=is_prefix and not unclear)
    return order if order.is_informative else None
