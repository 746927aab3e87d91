import io
import json
import os
import pty
import subprocess
import sys
import termios

import pytest
from judges import run_lists

import duelrank

COMMAND = "sort items.txt --oracle human --seed 1 --format json"


@pytest.fixture(autouse=True)
def _write_items(write_file):
    write_file("items.txt", "apple\nbanana\ncherry\ndamson\nelder\n")


def test_piped_votes_are_logged_and_eof_quits(cli, sql):
    run = cli(COMMAND, typed="1\n2\nt\ns\n")
    assert json.loads(run.stdout)["stop_reason"] == "quit"
    assert "3 comparisons" in run.stderr
    outcomes = [outcome for (outcome,) in sql("SELECT outcome FROM answers")]
    assert outcomes == ["left", "right", "tie", "skip", "withdrawn"]
    assert json.loads(cli("audit --format json").stdout)["unknown"] == 0


def test_resume_after_quit_shows_the_same_pair(cli, sql):
    cli(COMMAND, typed="1 1 1 q")
    cli("resume", typed="2 q")
    assert len(set(sql("SELECT left_id, right_id FROM answers WHERE seq IN (3, 4)"))) == 1


def test_undo_repeats_previous_pairs_with_the_same_sides(cli, sql):
    cli(COMMAND, typed="u 1 1 1 u u 2 2 q")
    rows = sql("SELECT left_item, right_item, outcome, undone FROM comparisons ORDER BY seq")
    assert [row[2:] for row in rows] == [("left", 0), *[("left", 1)] * 2, *[("right", 0)] * 2]
    assert [row[:2] for row in rows[3:]] == [row[:2] for row in rows[1:3]]
    cli("audit")


def test_invalid_piped_token_stops_the_run(cli, sql):
    assert "'maybe' is not a vote" in cli(COMMAND, typed="1\nmaybe\n2\n", code=1).stderr
    assert sql("SELECT count(*) FROM comparisons") == [(1,)]


def test_long_items_wrap_with_markup_and_control_codes_escaped(cli, write_file):
    write_file("items.txt", "[red]" + "left " * 40 + "\n" + "right\x1b[2J " * 20)
    output = cli(COMMAND, typed="q").stderr
    assert sum("left" in line and "right" in line for line in output.splitlines()) > 4
    assert "[red]" in output
    assert "\x1b" not in output


def test_terminal_reads_single_keys_and_restores_its_mode(sql):
    master_fd, slave_fd = pty.openpty()
    initial_mode = termios.tcgetattr(slave_fd)
    command = [sys.executable, "-m", "duelrank", *COMMAND.split()]
    with subprocess.Popen(
        command, stdin=slave_fd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        for keys in (b"1", b"x\x1b[A\x1b[C", b"T", b"q"):
            while b"save and quit" not in (line := process.stderr.readline()):
                assert line
            os.write(master_fd, keys)
        process.stderr.read()
    assert process.returncode == 0
    assert sql("SELECT outcome FROM comparisons") == [("left",), ("right",), ("tie",)]
    assert termios.tcgetattr(slave_fd) == initial_mode
    os.close(master_fd)
    os.close(slave_fd)


def test_skipped_pair_can_be_undone_and_is_asked_in_a_later_leg(cli, write_file, sql):
    write_file("items.txt", "a\nb\n")
    assert "Nothing to undo" in cli(COMMAND, typed="u s").stderr
    assert "Took back" in cli("resume --undo", typed="s").stderr
    cli("resume --budget 5", typed="1")
    assert sql("SELECT outcome, undone FROM comparisons") == [("left", 0)]


def test_context_is_shown_as_plain_text_above_the_pair(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("1"))
    run_lists(["apple", "pear"], duelrank.make_oracle("human"), query="[red]Which\x1b[2J fruit?")
    output = capsys.readouterr().err
    assert output.index("[red]Which") < output.index("apple")
    assert "\x1b[2J" not in output
