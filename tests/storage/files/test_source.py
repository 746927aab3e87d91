import gzip
import tracemalloc

import pytest
from sample_files import (
    GRID,
    PLAIN_CSV,
    build_workbook,
)

import duelrank
from duelrank.storage.files import source


def test_rank_reads_gzipped_workbook_from_standard_input(cli):
    compressed = gzip.compress(build_workbook(Votes=GRID))
    assert "Zoë" in cli("rank - --method bradley-terry", typed=compressed).stdout


def test_rank_rejects_gzip_over_size_limit(write_file, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 1000)
    with pytest.raises(duelrank.InputError, match="over the limit"):
        duelrank.rank(write_file("log.csv.gz", gzip.compress(PLAIN_CSV.encode() * 100)))


def test_read_bytes_holds_little_of_gzip_over_size_limit(write_file, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 60 * 2**20)
    monkeypatch.setattr(source, "_MAX_UNMEASURED_BYTES", 2**21)
    member = gzip.compress(bytes(10 * 2**20), 1)
    assert len(source.read_bytes(write_file("large.gz", member))) == 10 * 2**20
    tracemalloc.start()
    try:
        with pytest.raises(duelrank.InputError, match="over the limit"):
            source.read_bytes(write_file("too_large.gz", member * 7))
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


def test_rank_rejects_workbook_that_unpacks_past_size_limit(write_file, monkeypatch):
    workbook = build_workbook(Votes=GRID * 100)
    monkeypatch.setattr(source, "MAX_BYTES", len(workbook))
    with pytest.raises(duelrank.InputError, match="over the limit"):
        duelrank.rank(write_file("log.xlsx", workbook))


@pytest.mark.parametrize("store_name", ["votes.db", "votes"])
def test_rank_reads_session_of_store(cli, write_file, store_name):
    duelrank.import_log(write_file("one.csv", "winner,loser\nP,Q"), store_name)
    assert duelrank.rank(store_name, method="borda").ranking == ["P", "Q"]
    assert duelrank.rank([store_name, "one.csv"], method="borda").comparisons == 2
    assert "\nP," in cli(f"rank {store_name} --method borda --format csv").stdout
    duelrank.import_log(write_file("two.csv", "winner,loser\nR,S"), store_name)
    assert "one, two" in cli(f"rank {store_name}", code=2).stderr
    assert "\nR," in cli(f"rank {store_name} --session two --method borda --format csv").stdout
    assert duelrank.rank(store_name, session="two", method="borda").ranking == ["R", "S"]
