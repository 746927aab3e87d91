import json
import shutil
from pathlib import Path

import pytest

import duelrank
from duelrank import Session, WarningCode

RELEASED_STORES = Path(__file__).parent.parent / "data" / "stores" / "f58ba22"


def test_show_prints_result_of_run_without_its_judge_and_items(cli, write_file, store):
    write_file("items.txt", "\n".join("abcdefgh"))
    write_file("judge.py", "def compare(a, b):\n    return a > b\n")
    expected = cli("top items.txt -k 2 --oracle python:judge.py:compare --all --format json").stdout
    for name in ("items.txt", "judge.py"):
        Path(name).unlink()
    assert json.loads(cli("show --all --format json").stdout) == json.loads(expected)
    assert duelrank.load_result(store).top == ["h", "g"]


@pytest.mark.parametrize("kind", ["llm", "rounds", "study", "max_cost", "import", "python_killed"])
def test_released_store_is_read_without_being_modified(kind, cli):
    original = (RELEASED_STORES / f"{kind}.db").read_bytes()
    Path("duelrank.db").write_bytes(original)
    result = duelrank.load_result("sqlite:///file:duelrank.db?mode=ro&uri=true", "run-1")
    audit = duelrank.audit("duelrank.db", "run-1", recompute=False)
    assert (result.comparisons, result.cost) == (audit.comparisons, audit.cost)
    assert result.top[0] in cli("show run-1").stdout
    assert Path("duelrank.db").read_bytes() == original


def test_released_store_gives_its_stored_order(sql):
    shutil.copy(RELEASED_STORES / "python.db", "duelrank.db")
    rows = sql("SELECT label FROM ranks JOIN items ON items.seq = item_id ORDER BY rank")
    assert duelrank.load_result("duelrank.db").ranking == [label for (label,) in rows]


def test_unfinished_session_is_ranked_by_its_method_with_warning(cli):
    with Session(list("abc"), method="borda", store="duelrank.db") as session:
        assert "no comparisons" in cli("show", code=2).stderr
        [question] = session.ask(1)
        session.tell(question, True)
    result = duelrank.load_result("duelrank.db")
    assert (result.method, result.top[0], result.comparisons) == ("borda", question.left, 1)
    assert result.warnings[0].code is WarningCode.UNFINISHED
    assert "No final result" in cli("audit").stdout
