import pytest
from sample_files import format_order, read_text

import duelrank

NAMES = "".join(f"# ALTERNATIVE NAME {n}: {name}\r\n" for n, name in enumerate("PQRS", 1))
BALLOTS = f"\ufeff{NAMES}2: 3, {{1, 2}}\r\n\r\n1: 4\r\n1: 4,1\r\n"


def test_read_log_gives_order_for_each_voter_and_ignores_unlisted_items():
    log = read_text(BALLOTS, "ballots.txt")
    assert list(map(format_order, log)) == ["R>P=Q", "R>P=Q", "S>P"]
    assert [row.group.partition("-")[2] for row in log] == ["1", "2", "4"]
    assert log.warnings == ("Left out 1 ballot with fewer than two items.",)
    assert not log.sided


def test_split_orders_gives_every_pair_of_ballot_in_one_group():
    pairs = read_text(BALLOTS, "ballots.txt").split_orders()
    assert list(map(format_order, pairs)) == ["R>P", "R>Q", "P=Q"] * 2 + ["S>P"]
    assert [row.group[-1] for row in pairs] == list("1112224")


def test_import_log_skips_ballots_that_were_stored_as_pairs():
    duelrank.import_log(read_text(BALLOTS, "ballots.txt").split_orders(), "store.db", "poll")
    assert not duelrank.import_log("ballots.txt", "store.db", "poll").added


@pytest.mark.parametrize("line", ["999999999999999: 1,2", "40000000: 1,2,3"])
def test_read_log_rejects_ballots_with_too_many_pairs(line):
    with pytest.raises(duelrank.InputError, match="the limit is 50,000,000"):
        read_text(line, "ballots.soc")
