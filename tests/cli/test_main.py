import os
import subprocess
import sys
from pathlib import Path

import pytest

import duelrank

SORT_COMMAND = "sort --oracle simulated:flip -o n=300 --budget 900 --session s"


def test_help_does_not_import_heavy_packages():
    script = "import sys, duelrank.cli.main; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "click" in modules.split()
    assert not {"numpy", "sqlalchemy", "rich", "polars", "numba"} & set(modules.split())


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("top --oracle simulated:flop -o n=20", "Did you mean 'flip'"),
        ("top --oracle simulated", "needs the option n"),
        ("top --oracle simulated -o n=many", "must be an integer"),
        ("top --oracle simulated -o n=20 -o p=1", "Choose from: fresh, max_items, n, q, seed"),
        ("top --oracle simulated -o n", "not KEY=VALUE"),
        ("top --oracle simulated -o n=20 -s depth=2", "'depth'"),
        ("top --oracle simulated -o n=20 --strategy best", "Unknown strategy 'best'"),
        ("top --oracle simulated -o n=5", "k must be at most the number of items, 5, got 10"),
        ("top --oracle crowd", "Unknown oracle 'crowd'"),
        ("top --oracle human", "Give the ITEMS"),
        ("top absent.txt --oracle human", "absent.txt cannot be read"),
        ("top - --oracle human", "cannot provide both"),
        ("top --oracle replay", "needs a source"),
        ("top --oracle python:absent.py:f", "no Python file"),
        ("top --oracle function:operator:nope", "Unknown function 'nope'"),
        ("rank", "either FILE or --session"),
    ],
)
def test_invalid_usage_exits_2_with_cause(cli, command_line, message, tmp_path):
    assert message in cli(command_line, code=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("package", "command_line", "extra"),
    [
        ("matplotlib", "rank log.csv --plot p.png", "report"),
        ("matplotlib", "report log.csv --output r.html", "report"),
        ("jinja2", "report log.csv --output r.html", "report"),
        ("distributed", "sort --oracle simulated:flip -o n=5 --dask local", "dask"),
    ],
)
@pytest.mark.slow
def test_missing_package_error_names_its_extra(
    cli_without, write_file, package, command_line, extra
):
    write_file("log.csv", "winner,loser\na,b\n")
    [stderr] = cli_without(package, command_line).stderr.splitlines()
    assert stderr.endswith(f'pip install ".[{extra}]"')


def run_with_stdout(output):
    command = [sys.executable, "-m", "duelrank", *SORT_COMMAND.split()]
    return subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, check=False)


@pytest.mark.slow
def test_closed_pipe_is_silent_and_keeps_answers():
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    process = run_with_stdout(write_fd)
    os.close(write_fd)
    assert "Traceback" not in process.stderr
    assert "Exception" not in process.stderr
    assert duelrank.audit("duelrank.db").comparisons == 900


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no always-full device")
def test_full_disk_prints_one_error_and_keeps_answers():
    with Path("/dev/full").open("w") as full_device:
        process = run_with_stdout(full_device)
    assert (process.returncode, process.stderr.splitlines()[-1]) == (
        1,
        "Error: No space left on device.",
    )
    assert duelrank.audit("duelrank.db").comparisons == 900


@pytest.mark.parametrize("command", ["audit", "resume --budget 999", "export", "rank --session s"])
@pytest.mark.parametrize("corruption", ["truncated", "overwritten"])
@pytest.mark.slow
def test_corrupt_store_is_reported_and_not_modified(cli, command, corruption):
    cli(SORT_COMMAND)
    store = Path("duelrank.db")
    content = store.read_bytes()
    corrupt_content = content[:60_000]
    if corruption == "overwritten":
        corrupt_content = corrupt_content.ljust(len(content), b"\xff")
    store.write_bytes(corrupt_content)
    assert "The store duelrank.db is corrupt" in cli(command, code=1).stderr
    assert store.read_bytes() == corrupt_content
