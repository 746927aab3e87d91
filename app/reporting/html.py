"""The self-contained HTML report."""

import base64
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
lazy import jinja2
lazy from matplotlib.figure import Figure

from duelrank.algorithms.diagnostics import diagnose_judges
from duelrank.algorithms.inference.permutations.win_counts import are_counts
from duelrank.analysis.audit import Audit, audit
from duelrank.analysis.comparison import RankingComparison, compare_rankings
from duelrank.analysis.description import JUDGE_UNIT, get_currency
from duelrank.analysis.stored_result import load_or_compute_result
from duelrank.core.errors import InputError, require_extra
from duelrank.core.release import VERSION
from duelrank.core.result import Result
from duelrank.core.utils.text import escape_unprintable
from duelrank.log_columns import CovariatesArgument, LogColumns
from duelrank.reporting import audit_sections, plots, spend_sections, statistics_sections, text
from duelrank.reporting.breakdowns import describe_breakdowns
from duelrank.reporting.sections import Section
from duelrank.reporting.study_section import describe_study
from duelrank.sources import LoadedSource, is_store, load_source
lazy from duelrank.algorithms.inference.permutations.information import estimate_curve
lazy from duelrank.algorithms.inference.permutations.win_counts import WinCounts

_MAX_ROWS = 5000
_MAX_CURVE_ITEMS, _MAX_CURVE_VOTES = 5000, 100_000


def write_report(
    source: Any,
    output: str | os.PathLike[str],
    *,
    session: str | None = None,
    k: int | None = None,
    method: str | None = None,
    title: str | None = None,
    columns: Mapping[str, str] | None = None,
    covariates: CovariatesArgument = None,
    by: str | None = None,
    reference: Any = None,
    compare: Any = None,
) -> None:
    """Write an HTML report that needs no other file and no network access.

    Args:
        source: Comparisons in any form that `rank` accepts, or a store.
        output: The path of the .html file to write.
        session: The session's name, if `source` is a store with several sessions.
        k: The number of top items. Defaults to the session's, or to a sort.
        method: The model to rank with. By default, a session's stored result is shown.
        title: The page's heading. Defaults to the name of the file or session.
        columns: The column name for each role, if `source` is a file or a frame.
        covariates: As for `rank`.
        by: As for `rank`.
        reference: As for `rank`.
        compare: A second `Result` or log, for a section on how the two differ.
    """
    for package in ("jinja2", "matplotlib"):
        require_extra("A report", package, "report")
    path = Path(output).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"output must end in .html, got {path}.")
    if not path.parent.is_dir():
        raise InputError(f"The report's directory {path.parent} does not exist.")
    extra_columns = LogColumns.from_arguments(covariates, by).get_names()
    session_audit = audit(source, session) if is_store(source, session) and not columns else None
    record = (
        session_audit.get_record()
        if session_audit
        else load_source(source, session, columns, extra_columns)
    )
    result = load_or_compute_result(
        record, k, method, covariates=covariates, by=by, reference=reference
    )
    comparison = None
    if compare is not None:
        comparison = _compare_result(result, record.name, compare, method, covariates, columns)
    rows = result.rows(everything=True, limit=min(_MAX_ROWS, len(result.estimate.order)))
    rows = [{**row, "item": str(row["item"])} for row in rows]
    study, figures = describe_study(record, result), {}
    if result.approximation_set:
        figures["heat_map"] = plots.plot_compact(result, "heat-map")
    if result_with_curve := _add_information_curve(result):
        figures["curve"] = plots.plot_compact(result_with_curve, "curve")
    if session_audit and (timestamps := record.timestamps) is not None and len(timestamps):
        answers, unit = record.log.answers, get_currency(record.fingerprint) or JUDGE_UNIT
        figures["spend"] = plots.plot_spend(answers, timestamps, session_audit.budget, unit)
    page = _load_template().render(
        title=title or record.name,
        result=result,
        summary=text.summarize_result(result, rows),
        rows=rows,
        omitted_count=len(result.estimate.order if study.lines else result.order) - len(rows),
        max_rank=max(row["rank_high"] or 1 for row in rows),
        images={name: _encode_data_url(figure) for name, figure in figures.items()},
        curve=result_with_curve and result_with_curve.parameters,
        audit=session_audit,
        sections=_build_sections(record, session_audit),
        study=study,
        breakdowns=describe_breakdowns(result, comparison),
        version=VERSION,
    )
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def _compare_result(
    result: Result,
    name: str,
    other: Any,
    method: str | None,
    covariates: CovariatesArgument,
    columns: Mapping[str, str] | None,
) -> RankingComparison:
    """Compare `result`, called `name`, with `other`. A log is read and ranked as the first was."""
    other_name = "the other ranking"
    if not isinstance(other, Result):
        record = load_source(
            other, None, columns, LogColumns.from_arguments(covariates, None).get_names()
        )
        other = load_or_compute_result(record, None, method, covariates=covariates)
        other_name = other_name if record.name == name else record.name
    return attrs.evolve(compare_rankings(result, other), names=(name, other_name))


def _build_sections(record: LoadedSource, session_audit: Audit | None) -> dict[str, Section]:
    sections = {"judges": statistics_sections.describe_judges(diagnose_judges(record.log))}
    if session_audit is None:
        return sections
    return sections | {
        "question": audit_sections.describe_question(session_audit),
        "spend": spend_sections.describe_spend(session_audit),
        "checks": audit_sections.describe_checks(session_audit),
        "effort": statistics_sections.describe_effort(session_audit),
    }


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("duelrank.reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: escape_unprintable(value) if type(value) is str else value,
    )
    environment.filters["format_percent"] = text.format_percent
    return environment.get_template("report.html")


def _add_information_curve(result: Result) -> Result | None:
    """Return `result` with an information curve, or None if its log does not support one."""
    log = result.log
    if "curve" in result.parameters:
        return result
    is_too_large = len(log.items) > _MAX_CURVE_ITEMS or len(log) > _MAX_CURVE_VOTES
    if (
        is_too_large
        # The curve assumes that each answer is about one pair, and depends on nothing else.
        or log.answers.has_lists
        or log.responses is not None
        or not are_counts(log.votes().weights)
        or not len(log.votes().get_winners_and_losers()[0])
    ):
        return None
    curve = estimate_curve(
        log, WinCounts.from_votes(log.votes(), len(log.items)), np.random.default_rng(0)
    )
    estimate = attrs.evolve(result.estimate, parameters=curve.to_parameters())
    return attrs.evolve(result, estimate=estimate)


def _encode_data_url(figure: Figure) -> str:
    return f"data:image/png;base64,{base64.b64encode(plots.render_png(figure)).decode()}"
