import json
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest


@pytest.mark.slow
def test_example_plugin_installs_and_runs(project, write_file, tmp_path):
    """The new virtual environment links to this one's packages, so nothing is downloaded."""
    venv.create("env")
    python = str(tmp_path / "env" / "bin" / "python")
    (packages,) = Path("env").resolve().glob("lib/python*/site-packages")
    lines = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    write_file(packages / "outer.pth", "".join(lines))
    shutil.copytree(project / "examples" / "plugin", "plugin")

    def run_command(*arguments):
        process = subprocess.run(arguments, capture_output=True, text=True, check=False)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    def run_duelrank(command):
        return json.loads(run_command(python, "-m", "duelrank", *command.split(), "--format=json"))

    install = ["install", "--no-index", "--no-build-isolation", "--no-deps", "./plugin"]
    run_command(sys.executable, "-m", "pip", "--python", python, *install)
    write_file("items.txt", "\n".join("abcdefghijklmnop"[:size] for size in range(1, 17)))
    write_file("drinks.beats", "tea beats coffee\ncoffee beats milk\n")

    result = run_duelrank(
        "top items.txt -k 2 --oracle squeeze -o level=9 --strategy knockout -s lives=2"
    )
    assert (result["strategy"], result["top"][0]) == ("knockout", "abcdefghijklmnop")
    assert any("follow from the comparisons" in check for check in run_duelrank("audit")["checks"])
    knockout, random = run_duelrank(
        "bench --strategy knockout --strategy random --per-item 4 --seeds 4"
    )
    assert knockout["recall"] > random["recall"]
    assert run_duelrank("rank drinks.beats --method borda")["items"][0]["item"] == "tea"
    assert " passed" in run_command(
        python, "-m", "pytest", "-p", "no:cacheprovider", "plugin/tests"
    )
