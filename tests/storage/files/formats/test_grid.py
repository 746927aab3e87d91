import csv

import pytest
from sample_files import (
    GRID,
    ROWS,
    build_workbook,
    get_rows,
)

import duelrank


def get_pairs(result):
    return [(row.left, row.right) for row in result.log]


def test_rank_keeps_quotes_in_unquoted_labels(write_file):
    text = 'winner,loser\n5" nail,"a, b"\nx,y\n6" nail,The "Boss"\n'
    assert [row[:2] for row in get_rows(duelrank.rank(write_file("log.csv", text)))] == [
        ('5" nail', "a, b"),
        ("x", "y"),
        ('6" nail', 'The "Boss"'),
    ]


def test_rank_requires_sheet_name_for_several_tables(write_file, cli):
    write_file("log.xlsx", build_workbook(May=GRID, June=[[], GRID[0], ["a", "b", "perhaps"]]))
    assert "'May', 'June'. Name one with --sheet" in cli("rank log.xlsx", code=2).stderr
    assert "row 3 has the winner 'perhaps'" in cli("rank log.xlsx --sheet June", code=2).stderr
    assert get_rows(duelrank.rank("log.xlsx", columns={"sheet": "May"})) == ROWS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('winner\tloser\n"Weird Al" Yankovic "live"\tb', ('"Weird Al" Yankovic "live"', "b")),
        ('winner\tloser\n"Weird Al" Yankovic\t"Heroes"', ('"Weird Al" Yankovic', '"Heroes"')),
        ('winner\tloser\n"Tis\tb', ('"Tis', "b")),
        ('winner\tloser\n"a ""b"""\t "c"', ('a "b"', "c")),
        ('winner,loser\n"Weird Al" Yankovic "live","b, c"', ('"Weird Al" Yankovic "live"', "b, c")),
    ],
)
def test_rank_keeps_quotes_within_cell(write_file, text, expected):
    assert get_pairs(duelrank.rank(write_file("log.txt", text))) == [expected]


def test_rank_reads_long_cell_without_changing_csv_limit(write_file):
    limit, label = csv.field_size_limit(), "x" * 200_000
    assert (
        duelrank.rank(write_file("log.csv", f'winner,loser\n"{label}" ,5" nail')).ranking[0]
        == label
    )
    assert csv.field_size_limit() == limit


def test_rank_keeps_digits_of_workbook_numbers(write_file):
    rows = [["a", "b", "score_a", "score_b"], [1e-10, "007", 2e-12, 1e-12]]
    result = duelrank.rank(write_file("log.xlsx", build_workbook(Sheet=rows)))
    assert (result.ranking, result.log[0].outcome) == (["1e-10", "007"], duelrank.Outcome.LEFT)
