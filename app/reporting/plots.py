"""Matplotlib figures of results, sessions and benchmarks.

Styles are set on each figure's artists, because `rcParams` is shared with the caller's program.
"""

import io
import math
import os
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib import rc_context
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import PowerNorm
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import LogLocator, NullFormatter

from duelrank.core.answers import Answers
from duelrank.core.errors import InputError, create_unknown_name_error, require_extra
from duelrank.core.result import Result
from duelrank.core.utils.arrays import IntArray
from duelrank.core.utils.text import escape_unprintable

Rows = Sequence[Mapping[str, Any]]

_BLUE, _GREY, _ORANGE = "#1f5fa8", "#8a929c", "#c8551b"
_MARKERS = "osD^vP<>X"
_FONT_SIZE, _TITLE_FONT_SIZE = 9, 10.8
_NARROW_WIDTH = 4.2  # In inches. A figure of this width is legible on a phone.
_ROW_HEIGHT = 0.16
_MAX_LABEL_LENGTH = 32
_MAX_LABELED_ROWS = 60
_MAX_ROWS = 2000
_MAX_SPEND_POINTS = 500
_MAX_PANEL_COLUMNS = 3
_SECONDS_PER_UNIT = {"days": 86_400, "hours": 3600, "minutes": 60}


def plot(
    result: Result, file: str | os.PathLike[str] | None = None, kind: str | None = None
) -> Figure:
    """Plot a result, and return the matplotlib figure.

    Args:
        result: The result to plot. At most its best 2,000 items are shown.
        file: A .png, .svg or .pdf path at which to save the figure.
        kind: "intervals", "heat-map" or "curve". By default, every kind that `result` supports.
    """
    if kind is not None and kind not in _DRAW_FUNCTIONS:
        raise create_unknown_name_error("plot kind", kind, _DRAW_FUNCTIONS)
    is_supported = {
        "intervals": "rank_low" in result.estimate.columns,
        "heat-map": result.approximation_set is not None,
        "curve": "curve" in result.parameters,
    }
    kinds = [name for name in _DRAW_FUNCTIONS if is_supported[name] and kind in (None, name)]
    if not kinds:
        raise InputError(
            f"The method {result.method} gives no {kind or 'intervals'} to plot. The method gibbs "
            "supports every plot kind."
        )
    item_kinds, heights = [name for name in kinds if name != "curve"], []
    if item_kinds:
        heights.append(1.3 + _ROW_HEIGHT * min(_MAX_LABELED_ROWS, max(8, _count_rows(result))))
    if "curve" in kinds:
        heights.append(2.8)
    figure = _create_figure(2.4 + 4.2 * max(1, len(item_kinds)), sum(heights))
    subfigures = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    if item_kinds:
        panels = subfigures[0].subplots(1, len(item_kinds), sharey=True, squeeze=False)[0]
        for name, axes in zip(item_kinds, panels, strict=True):
            _DRAW_FUNCTIONS[name](axes, result)
    if "curve" in kinds:
        _draw_curve(subfigures[-1].subplots(), result)
    _apply_style(figure)
    if item_kinds:
        _label_rows(panels[0], result)
    if file is not None:
        save_figure(figure, file)
    return figure


def plot_compact(result: Result, kind: str) -> Figure:
    """Plot one `kind` of `result` for a narrow page, with ranks in place of item labels."""
    figure = _create_figure(_NARROW_WIDTH, 2.8 if kind == "curve" else 3.6)
    axes = figure.subplots()
    _DRAW_FUNCTIONS[kind](axes, result)
    axes.set_title("")
    if kind != "curve":
        axes.set_ylabel("item, by estimated rank")
        axes.locator_params("y", integer=True)
    return _apply_style(figure)


def _count_rows(result: Result) -> int:
    return min(len(result.estimate.order), _MAX_ROWS)


def _label_rows(axes: Axes, result: Result) -> None:
    row_count = _count_rows(result)
    rows = np.arange(0, row_count, 1 if row_count <= _MAX_LABELED_ROWS else -(-row_count // 40))
    items, order = result.log.items, result.estimate.order
    labels = [f"{_truncate_label(items.get_label(order[row]))}  #{row + 1}" for row in rows]
    axes.set_yticks(rows + 1, labels, fontsize=8, parse_math=False)
    axes.set_ylim(row_count + 0.5, 0.5)


def _truncate_label(label: str) -> str:
    """Remove the middle of a long label, because similar labels often differ at the end."""
    text, half = escape_unprintable(label), _MAX_LABEL_LENGTH // 2
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: half + 2]}…{text[3 - half :]}"


def _set_rank_axis(axes: Axes, title: str, max_rank: int) -> None:
    axes.set(xlabel="rank (1 is best)", xlim=(0.5, max_rank + 0.5))
    axes.set_title(title, fontsize=_TITLE_FONT_SIZE)
    axes.locator_params("x", integer=True)


def _draw_intervals(axes: Axes, result: Result) -> None:
    row_count, columns = _count_rows(result), result.estimate.columns
    ranks = np.arange(1, row_count + 1)
    low, high = columns["rank_low"][:row_count], columns["rank_high"][:row_count]
    has_few_rows = row_count <= _MAX_LABELED_ROWS
    if has_few_rows:
        axes.hlines(ranks, low - 0.3, high + 0.3, _BLUE, linewidth=5, alpha=0.35)
    else:
        axes.fill_betweenx(ranks, low, high, step="mid", color=_BLUE, alpha=0.35, linewidth=0)
    axes.plot(ranks, ranks, "o" if has_few_rows else "-", color=_BLUE, markersize=3.5, linewidth=1)
    if result.k is not None and result.k < row_count:
        axes.axvline(result.k + 0.5, color=_ORANGE, linewidth=1, label=f"top {result.k}")
        axes.legend(loc="upper right", frameon=False, fontsize=_FONT_SIZE)
    axes.grid(alpha=0.25)
    _set_rank_axis(axes, f"{result.level * 100:g}% rank intervals", int(high.max()))


def _draw_heat_map(axes: Axes, result: Result) -> None:
    assert result.approximation_set is not None
    table = result.approximation_set.tabulate_top_ranks(_count_rows(result))
    # A large table's ranks are binned, because single cells would be too small and faint to see.
    bin_width = -(-table.shape[1] // 150)
    table = np.add.reduceat(table, np.arange(0, table.shape[1], bin_width), axis=1)
    max_rank = bin_width * table.shape[1]
    extent = (0.5, max_rank + 0.5, len(table) + 0.5, 0.5)
    image = axes.imshow(table, "Blues", PowerNorm(0.6, 0), aspect="auto", extent=extent)
    label = f"probability per {bin_width} ranks" if bin_width > 1 else "probability"
    axes.figure.colorbar(image, shrink=0.6, label=label)
    _set_rank_axis(axes, "Probability of each rank", max_rank)


def _draw_curve(axes: Axes, result: Result) -> None:
    curve, beta, capacity = (result.parameters[key] for key in ("curve", "beta", "capacity"))
    axes.axhline(0, color=_GREY, linewidth=0.8)
    axes.plot(curve["beta"], curve["information"], ".-", color=_BLUE)
    label = f"β* = {beta:.3g}, capacity {capacity:.3g}"
    axes.axvline(beta, ymax=0.86, color=_ORANGE, linestyle="--", linewidth=1, label=label)
    peak = max(capacity, 0.05)
    axes.set(xscale="log", xlabel="β (higher trusts each comparison more)")
    axes.set(ylabel="nats per item", ylim=(-0.3 * peak, 1.35 * peak))
    axes.set_title("Information that two data sets share", fontsize=_TITLE_FONT_SIZE)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(loc="upper left", frameon=False, fontsize=_FONT_SIZE)


_DRAW_FUNCTIONS: dict[str, Callable[[Axes, Result], None]] = {
    "intervals": _draw_intervals,
    "heat-map": _draw_heat_map,
    "curve": _draw_curve,
}


def plot_convergence(checkpoints: Rows, target: float) -> Figure:
    """Plot the agreement and confidence at `checkpoints`, with a line at `target`."""
    figure = _create_figure(6, 3.4)
    axes, counts = figure.subplots(), [row["comparisons"] for row in checkpoints]
    axes.plot(counts, [row["agreement"] for row in checkpoints], ".-", color=_BLUE)
    axes.plot(counts, [row["confidence"] for row in checkpoints], ".-", color=_ORANGE)
    axes.axhline(target, color=_GREY, linestyle="--", linewidth=1)
    labels = ["agreement with the final ranking", "confidence at the time", "target"]
    axes.legend(labels, fontsize=_FONT_SIZE)
    axes.set(xlabel="comparisons", xlim=(0, None), ylim=(None, 1.02))
    return _apply_style(figure)


def plot_spend(
    answers: Answers, timestamps: IntArray, budget: int | None, cost_unit: str
) -> Figure:
    """Plot the cumulative spend of `answers` against `timestamps` (microseconds), and `budget`.

    `cost_unit` labels the axis of the cost.
    """
    rows = np.unique(np.linspace(0, len(answers) - 1, _MAX_SPEND_POINTS).astype(int))
    seconds = (timestamps[rows] - timestamps[0]) / 1e6
    units = (entry for entry in _SECONDS_PER_UNIT.items() if seconds[-1] >= 3 * entry[1])
    unit, unit_seconds = next(units, ("seconds", 1))
    series = {
        "comparisons": np.cumsum(answers.is_vote & np.isnan(answers.get_detail("reused_seq")))
    }
    if (costs := np.nancumsum(answers.get_detail("cost")))[-1]:
        series[f"cost ({cost_unit})"] = costs
    figure = _create_figure(_NARROW_WIDTH, 0.6 + 1.9 * len(series))
    panels = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
    for (name, totals), axes in zip(series.items(), panels, strict=True):
        axes.step([0, *seconds / unit_seconds], [0, *totals[rows]], where="post", color=_BLUE)
        axes.set(ylabel=name)
    panels[0].locator_params("y", integer=True)
    if budget is not None and budget <= 5 * series["comparisons"][-1]:
        panels[0].axhline(budget, color=_ORANGE, linestyle="--", linewidth=1, label="budget")
        panels[0].legend(loc="lower right", frameon=False, fontsize=_FONT_SIZE)
    panels[-1].set(xlabel=f"{unit} since the first answer")
    return _apply_style(figure)


def plot_benchmark(rows: Rows) -> Figure:
    """Plot the quality in benchmark `rows`, with a panel per oracle and a line per strategy."""
    oracles = list(dict.fromkeys(row["oracle"] for row in rows))
    column_count = min(len(oracles), _MAX_PANEL_COLUMNS)
    row_count = math.ceil(len(oracles) / column_count)
    figure = _create_figure(4 * column_count + 1.4, 3.4 * row_count)
    for index, oracle in enumerate(oracles, start=1):
        axes = figure.add_subplot(row_count, column_count, index)
        axes.set_title(
            textwrap.fill(escape_unprintable(oracle), 48), fontsize=_FONT_SIZE, parse_math=False
        )
        _draw_strategies(axes, [row for row in rows if row["oracle"] == oracle])
    entries = axes.get_legend_handles_labels()
    legend = figure.legend(*entries, loc="outside right upper", frameon=False, fontsize=_FONT_SIZE)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return _apply_style(figure)


def _draw_strategies(axes: Axes, rows: Rows) -> None:
    metric = "recall" if "recall" in rows[0] else "kendall_distance"
    for index, strategy in enumerate(dict.fromkeys(row["strategy"] for row in rows)):
        points = sorted(
            (row["per_item"], row[metric], row[f"{metric}_se"] or 0)
            for row in rows
            if row["strategy"] == strategy
        )
        x, y, errors = zip(*points, strict=True)
        marker = _MARKERS[index % len(_MARKERS)]
        axes.errorbar(
            x, y, errors, label=escape_unprintable(strategy), marker=marker, ms=4, capsize=2
        )
    axes.set(xscale="log", xlabel="comparisons per item", ylabel=metric.replace("_", " "))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)


def _create_figure(width: float, height: float) -> Figure:
    require_extra("A plot", "matplotlib", "report")
    return Figure((width, height), dpi=130, layout="constrained")


def _apply_style(figure: Figure) -> Figure:
    for axes in figure.get_axes():
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(which="both", labelsize=_FONT_SIZE)
        for label in (axes.xaxis.label, axes.yaxis.label):
            label.set_fontsize(_FONT_SIZE)
    return figure


def validate_plot_path(file: str | os.PathLike[str]) -> None:
    """Raise `InputError` unless `file` has a supported extension and its directory exists."""
    path = Path(file)
    if path.suffix[1:].lower() not in _create_figure(1, 1).canvas.get_supported_filetypes():
        raise InputError(f"The plot file must end in .png, .svg or .pdf, got {path}.")
    if not path.parent.is_dir():
        raise InputError(f"The plot's directory {path.parent} does not exist.")


def save_figure(figure: Figure, file: str | os.PathLike[str]) -> None:
    """Write `figure` to `file`, in the format of its extension."""
    validate_plot_path(file)
    try:
        # An SVG file keeps text as text, so that the viewer's fonts can render any script.
        # `savefig` has no argument for that, or for the warning, so both are overridden briefly.
        with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(file)
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}.") from error


def render_png(figure: Figure) -> bytes:
    """Return `figure` as a PNG image for high-density screens."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=260, metadata={"Software": None})
    return buffer.getvalue()
