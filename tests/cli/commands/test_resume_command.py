import json


def test_resume_from_other_directory_detects_edits(cli, write_file, monkeypatch, tmp_path):
    write_file("work/judge.py", "def better(a, b):\n    print('noise')\n    return a > b\n")
    write_file("work/essays/a.txt", "one")
    write_file("work/essays/b.txt", "two")
    write_file("work/essays/c.txt", "three")
    monkeypatch.setenv("DUELRANK_STORE", str(tmp_path / "s.db"))
    monkeypatch.chdir("work")
    cli("sort essays --oracle python:judge.py:better --budget 1 --session s")
    monkeypatch.chdir(tmp_path)
    document = json.loads(cli("resume s --budget 3 --format json").stdout)
    assert [row["item"] for row in document["items"]] == ["c.txt", "b.txt", "a.txt"]
    write_file("work/essays/b.txt", "edited")
    assert "content of 'b.txt'" in cli("resume s", code=2).stderr
    write_file("work/judge.py", "def better(a, b):\n    return a < b\n")
    assert "What changed: code" in cli("resume s", code=2).stderr
