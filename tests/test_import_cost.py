"""Small jobs spend most of their time on imports, so they must not load what they do not use."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from duelrank.algorithms.inference.rank_statistics import enforce_monotonic_scores

SCRIPT = """
import atexit, sys, duelrank.__main__
atexit.register(lambda: print(*sys.modules))
duelrank.__main__.run()
"""
SCIPY = {"scipy.linalg", "scipy.optimize", "scipy.sparse", "scipy.special"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "unused_modules"),
    [
        ("top items.txt --oracle function:operator:gt --seed 0", {"alembic", "polars", *SCIPY}),
        ("rank votes.csv", {"sqlalchemy", *SCIPY}),
    ],
)
def test_small_job_imports_no_unused_library(project, write_file, command, unused_modules):
    write_file("items.txt", "\n".join(map(str, range(100))))
    write_file("votes.csv", (project / "examples" / "votes.csv").read_text())
    for store in ("first.db", "second.db"):  # The first run may compile, which imports SciPy.
        arguments = [sys.executable, "-c", SCRIPT, *command.split(), "--store", store]
        output = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    modules = set(output.splitlines()[-1].split())
    assert "numpy" in modules
    assert not modules & unused_modules


def test_monotonic_scores_equal_isotonic_regression():
    scores = np.random.default_rng(0).normal(size=500) - np.arange(500) / 50
    expected = isotonic_regression(scores, increasing=False).x
    assert enforce_monotonic_scores(scores) == pytest.approx(expected)
