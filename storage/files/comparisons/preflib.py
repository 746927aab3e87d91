"""Reads PrefLib's ranked ballots: soc, soi, toc and toi."""

import re
from collections import Counter
from itertools import compress

import numpy as np

from duelrank.core.answers import NO_ID, Answers
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.items import Items
from duelrank.core.orders import normalize_ranks
from duelrank.core.utils.arrays import to_object_array
from duelrank.core.utils.digests import compute_digest
from duelrank.core.utils.text import format_count, format_value
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.storage.files.comparisons.counts import expand_counts
from duelrank.storage.files.formats.table import check_row_count
from duelrank.storage.files.source import normalize_text

SUFFIXES = (".soc", ".soi", ".toc", ".toi")

_HEADER = re.compile(rb"(?i)#\s*(DATA TYPE\s*:|ALTERNATIVE NAME\s*\d+\s*:)")
_ALTERNATIVE_NAME = re.compile(r"(?i)#\s*ALTERNATIVE NAME\s*(\d+)\s*:(.*)")
_DATA_TYPE = re.compile(r"(?im)^\s*#\s*DATA TYPE\s*:[ \t]*(\w+)")
_VOTER_COUNT = re.compile(r"(?im)^\s*#\s*NUMBER VOTERS\s*:[ \t]*(\d+)\s*$")
_TIED_GROUP = r"\d+|\{\s*(?:\d+\s*(?:,\s*\d+\s*)*)?\}"
_BALLOT = re.compile(rf"(\d{{1,15}})\s*:\s*((?:{_TIED_GROUP})(?:\s*,\s*(?:{_TIED_GROUP}))*)?")

# A number of voters, and the rank that they gave to each alternative's number.
_Ballot = tuple[int, dict[int, int]]


def has_preflib_header(data: bytes) -> bool:
    """Return whether `data` begins with PrefLib's metadata comments."""
    starts_with_comment = data[:64].lstrip(b"\xef\xbb\xbf \r\n").startswith(b"#")
    return starts_with_comment and bool(_HEADER.search(data[:4096]))


def parse_preflib(source_name: str, text: str) -> Comparisons:
    """Return an order for each voter in `text`, the content of `source_name`.

    An alternative that a ballot does not list is unknown, not last.
    """
    text = text.replace("\xa0", " ")
    if (data_type := _DATA_TYPE.search(text)) and f".{data_type[1].lower()}" not in SUFFIXES:
        raise InputError(
            f"{source_name} is PrefLib's {data_type[1]}. Only soc, soi, toc and toi are rankings."
        )
    names, ballots = _parse_lines(source_name, text)
    row_count = sum(count * len(ranks) * (len(ranks) - 1) // 2 for count, ranks in ballots)
    check_row_count(source_name, row_count)
    numbers = sorted(names or {number for _, ranks in ballots for number in ranks})
    labels = [normalize_text(names.get(number, "")) for number in numbers]
    label_counts = Counter(labels)
    for index, (number, label) in enumerate(zip(numbers, labels, strict=True)):
        if not label or label_counts[label] > 1:
            labels[index] = f"{label} ({number})" if label else str(number)
    id_by_number = {number: index for index, number in enumerate(numbers)}

    # A voter is a group, and pooled polls do not share voters.
    poll_id, voter_count = compute_digest(ballots)[:8], sum(count for count, _ in ballots)
    counts = np.array([count for count, _ in ballots], np.int64)
    sizes = np.array([len(ranks) for _, ranks in ballots], np.int64)
    has_pairs = (sizes >= 2) & (counts > 0)
    if not has_pairs.any():
        raise InputError(f"{source_name} has no comparisons.")
    short_count, first_voters = int(counts[~has_pairs].sum()), counts.cumsum() - counts + 1
    counts, sizes, first_voters = counts[has_pairs], sizes[has_pairs], first_voters[has_pairs]
    is_filled = np.arange(sizes.max()) < sizes[:, None]
    check_row_count(source_name, counts.sum() * sizes.max() / 4)
    ids, levels = np.full((2, *is_filled.shape), NO_ID)
    entries = [entry for _, ranks in compress(ballots, has_pairs) for entry in ranks.items()]
    ids[is_filled] = [id_by_number[number] for number, _ in entries]
    levels[is_filled] = [level for _, level in entries]
    orders = Answers.from_orders(ids, normalize_ranks(levels))
    answers, rows = expand_counts(source_name, orders, counts.astype(float))
    voters = first_voters[rows] + np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    groups = to_object_array([f"{poll_id}-{number}" for number in voters.tolist()])
    warnings = []
    if short_count:
        message = f"Left out {format_count(short_count, 'ballot')} with fewer than two items."
        warnings.append(CodedWarning(WarningCode.ROWS_SKIPPED, message))
    if (declared := _VOTER_COUNT.search(text)) and int(declared[1]) != voter_count:
        message = f"{source_name} declares {int(declared[1]):,} voters, but lists {voter_count:,}."
        warnings.append(CodedWarning(WarningCode.INPUT_ASSUMPTION, message))
    description = f"{format_count(voter_count, 'ballot')}, best first"
    return Comparisons(
        Items(labels),
        answers.with_details(group=groups),
        sided=False,
        warnings=tuple(warnings),
        readings=(f"{source_name}: {description}.",),
    )


def _parse_lines(source_name: str, text: str) -> tuple[dict[int, str], list[_Ballot]]:
    """Return the alternatives' names by number, and the ballots."""
    names, ballots = {}, []
    for row_number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if name := _ALTERNATIVE_NAME.fullmatch(line):
            names[int(name[1])] = name[2]
        if not line or line.startswith("#"):
            continue
        location = f"{source_name}, row {row_number:,}"
        if not (ballot := _BALLOT.fullmatch(line)):
            raise InputError(
                f"{location} is {format_value(line)}, not a ballot like 5: 3,1,{{2,4}}."
            )
        ranks: dict[int, int] = {}
        for rank, group in enumerate(re.findall(_TIED_GROUP, ballot[2] or "")):
            for number in map(int, re.findall(r"\d+", group)):
                if number in ranks or (names and number not in names):
                    problem = "twice" if number in ranks else "but the header does not"
                    raise InputError(f"{location} lists alternative {number} {problem}.")
                ranks[number] = rank
        ballots.append((int(ballot[1]), ranks))
    return names, ballots
