"""Fuzz the parser of listwise replies.

Usage: `python tests/fuzz/fuzz_order_parser.py [SECONDS] [SEED]`. It writes a known order in some
style, may drop, repeat or invent items, and may cut the reply off. The parsed order must imply
nothing that contradicts the known one. Mutated replies must give a valid order or None, quickly.
"""

import json
import random
import sys
import time
from collections import Counter
from itertools import permutations

from duelrank.core.order import NO_RANK
from duelrank.oracles.llm.order_parser import parse_order

ITEM_FORMATS = ["{}", "[{}]", "Item {}", "**{}**", "item_{}", "<item_{}_12ab34cd>", "#{}", "'{}'"]
PREFIXES = [
    *[""] * 6,
    "Ranking: ",
    "Here is the order of the 12 items, from best to worst:\n\n",
    "<think>Perhaps 2 > 1 > 3?\n3, 2, 1</think>\n",
    "Item 2 cites 3, 4 or 5 sources.\nItem 1 is from 2019.\n\nFinal ranking: ",
    "1. Item 1: weak\n2. Item 2: strong\n3. Item 3: fair\n\nAnswer:\n",
    "<item_2>\n2 > 1 > 3\n</item_2>\nRanking:\n",
    "The ranking is:\n```\n",
]
SUFFIXES = [*[""] * 4, ".", "\n```", "\n\nItems 1, 2 and 3 were close.", " (best first)"]
TOKENS = [*'0123456789[]{}()<>=,.:-"\n \0\uff13\u00b2\ud800', "</think>", "Item ", "final", "1e999"]
MAX_SECONDS_PER_REPLY = 1


def format_groups(groups, rng):
    item_format = rng.choice(ITEM_FORMATS)
    styles = ["chain", "json"]
    if all(len(group) == 1 for group in groups):
        styles += ["commas", "numbered"]
    entries = [rng.choice([" = ", "="]).join(map(item_format.format, group)) for group in groups]
    match rng.choice(styles):
        case "chain":
            return rng.choice([" > ", ">", " -> ", " >\n"]).join(entries)
        case "commas":
            return rng.choice([", ", ",", " ", "\n"]).join(entries)
        case "numbered":
            comment = rng.choice(["", " - cites 2 of 3 sources", ": fine"])
            return "\n".join(f"{rank}. {entry}{comment}" for rank, entry in enumerate(entries, 1))
    value = [group if len(group) > 1 else group[0] for group in groups]
    return json.dumps(rng.choice([value, {"ranking": value}]), indent=rng.choice([None, 2]))


def check_known_order(rng):
    """Return a reply, and the problem with its parsed order, if any."""
    item_count, tie_rate = rng.choice([3, 5, 12, 25]), rng.choice([0, 0, 0.3])
    groups = []
    for number in rng.sample(range(1, item_count + 1), item_count):
        if not groups or rng.random() >= tie_rate:
            groups.append([])
        groups[-1].append(number)
    true_ranks = {number - 1: rank for rank, group in enumerate(groups) for number in group}
    defect = rng.choice([None, "drop", "repeat", "invent", "cut", "cut"])
    if defect == "drop":
        groups.pop(rng.randrange(len(groups)))
    elif defect in ("repeat", "invent"):
        number = rng.randint(1, item_count) + item_count * (defect == "invent")
        groups.insert(rng.randint(0, len(groups)), [number])
    reply = rng.choice(PREFIXES) + format_groups(groups, rng) + rng.choice(SUFFIXES)
    if defect == "cut":
        reply = reply[: rng.randrange(len(reply))]
    if (order := parse_order(reply, item_count, defect == "cut")) is None:
        return reply, "unread" if defect is None else None
    ranks = order.compute_ranks(item_count)
    listed = {index for group in order.groups for index in group}
    for first, second in permutations(range(item_count), 2):
        if first not in listed or ranks[second] == NO_RANK:
            continue
        difference = true_ranks[second] - true_ranks[first]
        is_tied = ranks[first] == ranks[second]
        if (ranks[first] < ranks[second] and difference <= 0) or (is_tied and difference):
            return reply, f"false after {defect}"
    return reply, None


def check_mutation(rng):
    reply, _ = check_known_order(rng)
    for _ in range(rng.randint(1, 5)):
        start = rng.randint(0, len(reply))
        added = rng.choice([reply[start : start + rng.randint(1, 9)], rng.choice(TOKENS)])
        repeat_count = 5000 if rng.random() < 0.002 else 1
        reply = reply[:start] + added * repeat_count + reply[start + rng.randint(0, 2) :]
    start_time = time.process_time()
    try:
        if order := parse_order(reply, 12, rng.random() < 0.5):
            order.compute_ranks(12)
    except Exception as error:
        return reply, type(error).__name__
    return reply, "slow" if time.process_time() - start_time > MAX_SECONDS_PER_REPLY else None


def run_fuzzer(seconds=60, seed=0):
    rng, counts, deadline = random.Random(seed), Counter(), time.monotonic() + seconds
    while time.monotonic() < deadline:
        reply, problem = rng.choice([check_known_order, check_mutation])(rng)
        counts[problem] += 1
        if problem and counts[problem] <= 8:
            print(f"{problem}: {reply[:300]!r}", flush=True)
    print(f"{counts.total():,} replies;", {key: count for key, count in counts.items() if key})
    return any(counts.keys() - {None, "unread"})  # an unread reply only wastes a call


if __name__ == "__main__":
    sys.exit(run_fuzzer(*map(int, sys.argv[1:])))
