"""Fuzz the file readers and the reply parsers with mutated input.

Usage: `python tests/fuzz/fuzz_parsers.py [SECONDS] [SEED]`. Each parser must return or raise
InputError. Any other exception is printed once, with the input that caused it.
"""

import gzip
import io
import json
import math
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import polars as pl

import duelrank
from duelrank.oracles import command
from duelrank.oracles.llm import response_parser
from duelrank.storage.files.comparisons.reader import read_log
from duelrank.storage.files.export import serialize_log
from duelrank.storage.files.items import read_items

TABLE = {"left": ["a", "b", "é"], "right": ["b", "c", "a"], "winner": ["left", "tie", "a"]}
TOKENS = [
    *(bytes([code]) for code in b"\0\n\r\t\"',;|{}[]:#-=.0189 \xff"),
    *b"nan inf -1 1e999 99999999999999999999 null true tie 3-1 \\ud800 winner count weight".split(),
    *b"> + .. [] {} [[ ]] rank3 ranking shown worst skip 1.5 1e-400 _swapped".split(),
    "\ufeff".encode(),
]
COMPLETION = {
    "usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10},
    "choices": [
        {
            "logprobs": {
                "content": [
                    {"token": "A", "logprob": -0.1, "top_logprobs": [{"token": "B", "logprob": -3}]}
                ]
            }
        }
    ],
}


def serialize_frame(write_to_buffer):
    buffer = io.BytesIO()
    write_to_buffer(buffer)
    return buffer.getvalue()


def rank_file(file):
    json.dumps(duelrank.rank(file, method="bradley-terry").to_dict(), allow_nan=False)


def read_with(**options):
    """Return a reader with `options`. It also checks that an export reads back as the same log."""

    def read(file):
        log = read_log(file, options, keep_extras=True)
        if not len(log):
            return
        assert min(log.answers.count_items()) >= 2
        if log.answers.has_lists:
            assert len(log.split_orders()) >= len(log.votes())
        export = file.with_name("export.csv")
        export.write_bytes(serialize_log(log, None, "csv"))
        try:
            copy = read_log(export, {})
        except duelrank.InputError as error:
            raise AssertionError(error) from error
        for row, copied in zip(log, copy, strict=True):
            assert get_verdict(row) == get_verdict(copied), (row, copied)

    return read


def get_verdict(row):
    return row.left, row.right, row.outcome, row.shown, row.order, row.unordered


def parse_completion(file):
    try:
        completion = json.loads(file.read_bytes())
    except ValueError:
        return
    response_parser.parse_usage(completion)
    response_parser.parse_reported_cost(completion)
    probability = response_parser.compute_left_probability(completion, duelrank.Outcome.LEFT)
    assert probability is None or (math.isfinite(probability) and 0 <= probability <= 1)


def read_file_text(file):
    return file.read_text(errors="replace")


ANNOTATIONS = [{"completed_by": 1, "result": [{"value": {"selected": side}}]} for side in "AB"]
GAMES = [{"score": "A>B"}, {"score": "B>>A"}]
DOCUMENTS = [
    [{"data": {"text1": "p", "text2": "q"}, "annotations": ANNOTATIONS}] * 2,
    [{"model": "p", "baseline": "q", "games": GAMES}] * 2,
    {"matches": [{"team1": "p", "team2": "q", "score": {"ht": [0, 1], "ft": [3, 1]}}] * 2},
    [{"teams": [{"name": "p", "score": 1}, {"name": "q", "score": 2}]}],
    [
        {"shown": ["p", "q", "r"], "ranking": ["r", ["p", "q"]]},
        {"shown": ["q", "r"], "ranking": ["r"]},
    ],
    [{"shown": ["p", "q", "r"], "ranks": [2, None, 1], "count": 2}],
    [{"answers": [{"model": "p", "rank": 2}, {"model": "q", "rank": 1}]}] * 2,
    [[0, 1], [0, 2], [1, 2]],
]
TABLES = [
    (b"q1 p q p\nq1 q r q\nq2 p r r\n", {"left": 2, "right": 3, "outcome": 4}),
    (b"c1,l1,c2,l2,selected\nj,1,j,4,1\nw,4,j,1,2\n", {"left": "c1+l1", "right": "c2+l2"}),
    (b"Input.x_a,Input.x_b,Answer.q,AssignmentStatus\np,q,A,Approved\nq,r,B,Rejected\n", {}),
    (b"left,right,p_left,n\np,q,0.7,2\nq,r,0.2,1\n", {}),
    (b"left,right,y\np,q,2\nq,r,7\nr,p,0\n", {"meaning": "1..7,0=skip"}),
    (b"model_1,model_2,g1_winner,g2_winner\np,q,model_1,model_2\nq,r,tie,model_1\n", {}),
    (b"m_1,m_2,rater1,rater2\np,q,1.2,2\nq,r,,1\n", {"outcome": "rater1,rater2"}),
    (b"a,b,rater1,rater2\np,q,A,B\nq,r,,tie\n", {}),
    (b"home,away,result,home_score,away_score\np,q,-7,1,8\nq,r,3,3,0\n", {}),
    (b"item1,item2,item3,item4,best,worst\np,q,r,s,1,3\nq,r,s,,3,1\n", {}),
    (b"item1,item2,item3,rank1,rank2,rank3\np,q,r,2,2,1\nq,r,p,1,,2\n", {}),
    (b"voter,ranking\n1,p>q=r\n2,\"['r', 'p']\"\n", {}),
    (b"voter,first,second,third\n1,p,q,r\n2,r,p,\n", {}),
    (b"id,p,q,r\n1,1,2,3\n2,2,,1\n", {"ranks": "p,q,r"}),
    (b"race,driver,position\nx,p,1\nx,q,2\nx,r,3\ny,q,1\ny,p,2\n", {}),
    (
        b'left_item,right_item,outcome,shown,ranks\n,,order,"[""p"", ""q"", ""r""]","[2, 0, 2]"\n'
        b'p,q,skip,"[""p"", ""q""]",\n',
        {},
    ),
]
IMAGES = {"image": [{"bytes": b"\x89", "path": "a"}] * 3}

frame = pl.DataFrame(TABLE)
SAMPLES = [
    ("log.csv", frame.write_csv().encode(), rank_file),
    ("log.csv", b"winner;loser;count;weight;group\na;b;2;1,5;x\nb;c;1;1;y\nc;a;3;2;y\n", rank_file),
    ("log.csv", b"home,away,score,neutral\na,b,3-1,true\nb,c,0:0,false\nc,a,1-2,no\n", rank_file),
    ("log.csv", b"i,j,w_ij,w_ji,t_ij\n1,2,3,4,0\n2,3,1,1,2\n", rank_file),
    ("log.csv", b"winner,a,b,c\na,0,2,1\nb,1,0,4\nc,0,1,0\n", rank_file),
    ("log.json", frame.write_json().encode(), rank_file),
    ("log.json", json.dumps(TABLE).encode(), rank_file),
    ("log.jsonl", frame.write_ndjson().encode(), rank_file),
    ("log.csv.gz", gzip.compress(frame.write_csv().encode()), rank_file),
    ("log.parquet", serialize_frame(frame.write_parquet), rank_file),
    ("log.xlsx", serialize_frame(frame.write_excel), rank_file),
    (
        "log.toi",
        b"# ALTERNATIVE NAME 1: a\n# ALTERNATIVE NAME 2: b\n# ALTERNATIVE NAME 3: c\n"
        b"3: 1,{2,3}\n1: 3,1\n",
        rank_file,
    ),
    *(("log.json", json.dumps(document).encode(), read_with()) for document in DOCUMENTS),
    *(("log.csv", content, read_with(**options)) for content, options in TABLES),
    ("log.parquet", serialize_frame(pl.DataFrame(TABLE | IMAGES).write_parquet), read_with()),
    ("items.csv", b"name,text\na,one\nb,two\n", lambda file: read_items(str(file))),
    ("items.json", b'["a", "b", 3]', lambda file: read_items(str(file))),
    (
        "reply",
        b"<think>B?</think>\nAnswer: **A**",
        lambda file: response_parser.parse_verdict(read_file_text(file)),
    ),
    ("reply", json.dumps(COMPLETION).encode(), parse_completion),
    (
        "output",
        b'{"outcome": "A", "cost": 0.1, "extras": {"x": 1}}',
        lambda file: command.parse_answer(read_file_text(file)),
    ),
]


def mutate_bytes(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(content) + 1)
        fragment = content[rng.randrange(len(content) + 1) :][: rng.randrange(20)]
        added = rng.choice([b"", fragment, rng.choice(TOKENS), rng.choice(TOKENS)])
        content = content[:start] + added + content[start + rng.choice([0, 1, len(added), 5]) :]
    return content


def mutate_tokens(content, rng):
    """Replace words of `content` with others, which keeps its syntax valid more often."""
    tokens = re.split(rb"(\w+)", content)
    for _ in range(rng.choice([1, 2, 4])):
        replacement = rng.choice([b"", rng.choice(tokens), rng.choice(tokens), rng.choice(TOKENS)])
        tokens[rng.randrange(1, max(2, len(tokens)), 2) % len(tokens)] = replacement
    return b"".join(tokens)


def run_fuzzer(seconds, seed, directory):
    rng, failures, input_count, deadline = random.Random(seed), set(), 0, time.monotonic() + seconds
    while time.monotonic() < deadline:
        name, content, read = rng.choice(SAMPLES)
        file, input_count = Path(directory, name), input_count + 1
        file.write_bytes(content := rng.choice([mutate_bytes, mutate_tokens])(content, rng))
        try:
            read(file)
        except duelrank.InputError:
            pass
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in polars is not an Exception
            frames = [
                entry
                for entry in traceback.extract_tb(error.__traceback__)
                if "duelrank" in entry.filename
            ][-1:]
            if (kind := (type(error), *(entry.lineno for entry in frames))) not in failures:
                failures.add(kind)
                print(name, content[:200], repr(error)[:200], *frames, sep="\n  ", flush=True)
    print(f"{input_count:,} inputs, {len(failures)} distinct failures")
    return len(failures)


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    seconds = int(sys.argv[1]) if len(sys.argv) > 1 else 60
    seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(min(1, run_fuzzer(seconds, seed, directory)))
