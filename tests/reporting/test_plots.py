from pathlib import Path

import matplotlib

import duelrank
from duelrank.reporting.plots import plot_benchmark, save_figure

INVALID_MATHTEXT = r"$\nope$"


def test_plot_renders_labels_literally_and_keeps_rcparams():
    result = duelrank.rank([(INVALID_MATHTEXT, "b"), ("b", "名前")], k=1)
    expected_rcparams = matplotlib.rcParams.copy()
    figure = duelrank.plot(result, "ranks.svg")
    assert f"{INVALID_MATHTEXT}  #1</text>" in Path("ranks.svg").read_text()
    assert dict.items(matplotlib.rcParams) == dict.items(expected_rcparams)
    save_figure(figure, "ranks.png")
    assert Path("ranks.png").read_bytes().startswith(b"\x89PNG")


def test_plot_benchmark_renders_oracle_and_strategy_names_literally():
    names = {"oracle": INVALID_MATHTEXT, "strategy": INVALID_MATHTEXT}
    save_figure(plot_benchmark([{**names, "per_item": 3, "recall": 1, "recall_se": 0}]), "a.svg")
    assert Path("a.svg").read_text().count(f"{INVALID_MATHTEXT}</text>") == 2
