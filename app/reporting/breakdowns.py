"""Tables that go beside a ranking: its judges, covariates, win rates, groups and a comparison."""

from collections.abc import Mapping, Sequence
from typing import Any

from duelrank.core.result import Result
from duelrank.core.utils.text import escape_unprintable, format_count
from duelrank.reporting.sections import Section, Table
lazy from duelrank.analysis.comparison import RankingComparison

_MAX_ROWS = 100

_JUDGE_TEMPLATES = {
    "judge": "{}",
    "votes": "{:,}",
    "reliability": "{:z.2f}",
    "doubt": "{:.2f}",
    "infit": "{:.2f}",
    "flag": "{}",
}


def format_judge_cells(judges: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """Return a header and a row of text for each of `judges`, a result's parameter of that name."""
    rows = [
        [
            "-" if judge[name] is None else escape_unprintable(template.format(judge[name]))
            for name, template in _JUDGE_TEMPLATES.items()
        ]
        for judge in judges
    ]
    return [list(_JUDGE_TEMPLATES), *rows]


def describe_breakdowns(result: Result, comparison: RankingComparison | None) -> list[Section]:
    """Return the report's sections for whichever of these `result` has, and for `comparison`."""
    parameters = result.parameters
    sections = [
        _describe_covariates(result) if parameters.get("covariates") or result.adjusted else None,
        _describe_win_rates(result) if parameters.get("reference") is not None else None,
        _describe_groups(result) if result.by_group else None,
        _describe_judges(parameters["judges"]) if parameters.get("judges") else None,
        _describe_comparison(comparison) if comparison else None,
    ]
    return [section for section in sections if section is not None]


def _create_table(caption: str, cells: list[list[str]]) -> Table:
    if len(cells) > _MAX_ROWS + 1:
        caption = f"{caption} (the first {_MAX_ROWS} rows)"
    return Table(caption, cells[: _MAX_ROWS + 1])


def _tabulate_ranks(caption: str, result: Result, *keys: str) -> Table:
    """Return the rank and item columns of `result`, and those with `keys`."""
    return _create_table(caption, result.format_cells(True, _MAX_ROWS + 1, ("rank", "item", *keys)))


def _describe_covariates(result: Result) -> Section:
    adjusted, unadjusted = (
        result.adjusted or result,
        result if result.adjusted else result.unadjusted,
    )
    lines = [
        (name, "Left out, as the warning above explains.")
        if effect["coefficient"] is None
        else (name, f"Coefficient {effect['coefficient']:z.3g}, standard error {effect['se']:.2g}.")
        for name, effect in adjusted.parameters["covariates"].items()
    ]
    tables = [
        _tabulate_ranks("With the covariates", adjusted, "rank_low", "score", "unadjusted_rank")
    ]
    if unadjusted is not None:
        tables.append(_tabulate_ranks("Without them", unadjusted, "rank_low", "score"))
    note = (
        "A positive coefficient means that the judge favours the side with more of the covariate. "
        "The ranking with the covariates compares items as if both sides had the same."
    )
    return Section("What sways the judge", lines, tables, [note])


def _describe_win_rates(result: Result) -> Section:
    table = _tabulate_ranks("Expected win rates", result, "win_rate", "win_rate_low")
    note = "A tie counts as half a win. Position and covariates favour neither side."
    return Section("Win rates", [("Against", result.parameters["reference"])], [table], [note])


def _describe_groups(result: Result) -> Section:
    tables, notes = [], []
    for value, group in result.by_group.items():
        caption = f"{value}, from {format_count(group.comparisons, 'comparison')}"
        tables.append(
            _tabulate_ranks(caption, group, "rank_low", "score", "win_rate", "adjusted rank")
        )
        notes += [f"{value}: {text}" for text in group.warnings if text not in result.warnings]
    lines = [("Groups", f"{len(tables):,}, each ranked from its own comparisons alone.")]
    return Section("The ranking in each group", lines, tables, notes)


def _describe_judges(judges: Sequence[Mapping[str, Any]]) -> Section:
    lines = [
        (
            "reliability",
            "1 is a typical judge, 0 one who answers at random, and -1 one in reverse.",
        ),
        ("doubt", "The probability that the judge is careless or contrary."),
        ("infit", "How surprising the judge's votes are. 1 is typical."),
    ]
    table = _create_table("Least reliable first", format_judge_cells(judges))
    return Section("Each judge's reliability", lines, [table])


def _describe_comparison(comparison: RankingComparison) -> Section:
    table = _create_table("The items that both rank", comparison.format_cells())
    return Section(
        f"Compared with {comparison.names[1]}", comparison.describe(), [table], comparison.warnings
    )
