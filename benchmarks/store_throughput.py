"""Time to write, read and verify a million rows, and an array of features, in the store.

Run `python benchmarks/store_throughput.py [URL]`. To time PostgreSQL, pass the URL of an empty
database.
"""

import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.oracle import OracleProperties
from duelrank.core.prior_arrays import FEATURES, ArrayBlock
from duelrank.storage.store import Store

ROW_COUNT = 1_000_000


@contextmanager
def print_duration(label):
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    yield
    seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    print(f"{label:<28}{seconds:5.2f} s ({cpu_seconds:.2f} CPU s)")


def main(location):
    rng = np.random.default_rng(0)
    answers = Answers.from_pairs(
        *rng.integers(ROW_COUNT, size=(2, ROW_COUNT)), rng.integers(2, size=ROW_COUNT)
    )
    labels = list(map(str, range(ROW_COUNT)))
    with Store(location, create=True) as store:
        store.database.prepare_to_write(durable=False)
        session = store.create_session(None, None, {"oracle": OracleProperties().fingerprint()})
        with closing(store.open_writer(session)) as writer:
            with print_duration("write a million items"):
                writer.add_items(labels, [None] * ROW_COUNT)
            with print_duration("write a million answers"):
                writer.add_answers(0, answers, None, 0)
        with print_duration("read both"):
            assert len(store.read_log(session)) == ROW_COUNT
        with print_duration("verify the hash chain"):
            assert not store.find_chain_problems(session)
        features = rng.standard_normal((100_000, 384), np.float32)
        session = store.create_session(None, None, session.settings)
        with closing(store.open_writer(session)) as writer, print_duration("write the features"):
            writer.add_array_block(ArrayBlock(0, FEATURES, 0, features))
        with store.open_reader(session) as reader, print_duration("read the features"):
            (block,) = reader.read_history().array_blocks
        assert np.array_equal(block.values, features)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(sys.argv[1] if sys.argv[1:] else Path(directory, "store.db"))
