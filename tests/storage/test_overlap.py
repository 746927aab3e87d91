import csv
import io
import json
from itertools import pairwise

import pytest

import duelrank
from duelrank.storage.store import Store


def load_log():
    with Store("duelrank.db") as store:
        return store.read_log(store.get_session("votes"))


@pytest.fixture
def import_votes(write_file):
    """Import `votes` such as "ab bc" (a beats b, b beats c), and return the stored votes."""

    def run(name, votes):
        write_file(name, "\n".join(["winner,loser", *map(",".join, votes.split())]))
        duelrank.import_log(name, "duelrank.db", "votes")
        return " ".join(row.left + row.right for row in load_log())

    return run


@pytest.mark.parametrize(
    ("imports", "expected"),
    [
        (
            [("a.csv", "ab bc ab"), ("a.csv", "ab bc ab ab"), ("a.csv", "ab bc ab ab cd")],
            "ab bc ab ab cd",
        ),
        ([("jan.csv", "ab bc"), ("feb.csv", "ab bc ab")], "ab bc ab"),
        ([("jan.csv", "ab bc"), ("feb.csv", "cd ab bc")], "ab bc cd"),
        ([("half.csv", "bc de"), ("full.csv", "ab bc cd de ef")], "bc de ab cd ef"),
        ([("a.csv", "ab bc"), ("a.csv", "bc ab")], "ab bc"),
        ([("jan.csv", "ab bc ac"), ("feb.csv", "ab bc ca")], "ab bc ac ab bc ca"),
        ([("jan.csv", "ab"), ("feb.csv", "ab bc")], "ab ab bc"),
        ([("a.csv", "ab bc"), ("a.csv", "ab bc cd"), ("b.csv", "cd de")], "ab bc cd cd de"),
    ],
)
def test_import_adds_each_vote_once(import_votes, imports, expected):
    assert [import_votes(*arguments) for arguments in imports][-1] == expected
    assert duelrank.audit("duelrank.db").verified


@pytest.mark.parametrize("edited", ["ab bc ca cd", "ab bc"])
def test_import_rejects_edited_file(import_votes, edited):
    import_votes("a.csv", "ab bc ac")
    with pytest.raises(duelrank.InputError, match="new --session name"):
        import_votes("a.csv", edited)
    assert len(load_log()) == 3


def test_import_rejects_same_file_with_other_columns(cli, write_file):
    cli("import --winner x --loser y", write_file("votes.csv", "x,y,z\na,b,c"))
    assert (
        "imported into this session before"
        in cli("import votes.csv --session votes --winner x --loser z", code=2).stderr
    )


def test_import_treats_votes_of_other_judges_as_new(write_file):
    for name, text in (("ann.csv", "a,b,ann\nb,c,ann"), ("bob.csv", "a,b,bob\nb,c,bob\nc,d,bob")):
        duelrank.import_log(write_file(name, f"winner,loser,judge\n{text}"), "duelrank.db", "votes")
    assert len(load_log()) == 5


LABELS = ["x", "x ", "", "a\tb", "c\r\nd", "e\u0301", "\xe9", '\'"x "', "'=1", "no\xa0break"]


@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.jsonl", "out.parquet"])
def test_export_and_import_keep_labels_exactly(output):
    duelrank.sort(LABELS, lambda a, b: a > b, store="duelrank.db", session="run", seed=0)
    duelrank.export_log("duelrank.db", "run", output)
    duelrank.import_log(output, "duelrank.db", "votes")
    assert sorted(load_log().items.labels) == sorted(LABELS)


@pytest.mark.parametrize("output_format", ["csv", "json"])
def test_suggested_sheet_imported_twice_adds_each_vote_once_and_no_item(
    cli, write_file, output_format
):
    duelrank.import_log(list(pairwise(LABELS)), "duelrank.db", "votes")
    sheet = cli(f"suggest votes -n 20 --format {output_format}").stdout
    rows = (
        json.loads(sheet) if output_format == "json" else list(csv.DictReader(io.StringIO(sheet)))
    )
    for step in (2, 1):
        for row in rows[::step]:
            row["outcome"] = "left"
        cli("import --session votes", write_file("sheet.json", json.dumps(rows)))
    assert len(load_log()) == len(LABELS) - 1 + 20
    assert sorted(load_log().items.labels) == sorted(LABELS)
