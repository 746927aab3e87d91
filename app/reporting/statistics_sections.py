"""An audit's statistics on the judge and on the run's effort, in plain words."""

from datetime import timedelta

from duelrank.algorithms.diagnostics import JudgeDiagnostics
from duelrank.analysis.audit import Audit
from duelrank.core.utils.text import format_count
from duelrank.reporting.sections import Section

_BASELINE_LINES = {
    "all_pairs": ("Asking every pair", "would take {}"),
    "least_to_sort": ("With a perfect judge", "any sort by pairs needs at least {}"),
    "binary_insertion": ("With a perfect judge", "{} of pairs are enough (Eriksson's Lemma 1)"),
    "one_round_of_voting": (
        "With a proven guarantee",
        "one round of voting takes {} of pairs (Eriksson's Theorem 4.1)",
    ),
}


def describe_judges(diagnosis: JudgeDiagnostics) -> Section:
    """Return a line for each statistic in `diagnosis` that has observations."""
    bias = "a bias" if diagnosis.first_wins.differs_from(0.5) else "no clear bias"
    if not diagnosis.sides_tell:
        bias = "this log cannot distinguish a bias from strength"
    predicted, expected = diagnosis.predicted, diagnosis.expected
    fit = f"{expected.value or 0:.0%} is expected if one ranking explains the judge"
    if predicted.differs_from(expected.value or 0) and predicted.hits < expected.hits:
        fit += ", so one ranking fits poorly"
    statistics = [
        (
            "Same pair asked twice",
            diagnosis.self_agreement,
            "the judge gave the same answer in {share} of {count} cases",
        ),
        (
            "Same pair, order swapped",
            diagnosis.swap_agreement,
            "the judge gave the same answer in {share} of {count} cases",
        ),
        (
            "Wins for the first shown",
            diagnosis.first_wins,
            "{share} of {count} pairs with a winner: " + bias,
        ),
        (
            "Circular answers",
            diagnosis.cycles,
            "A beat B, B beat C and C beat A in {share} of {count} triples; guessing gives 25%",
        ),
        (
            "Predictable answers",
            predicted,
            "the other answers predict {share} of {count}; " + fit,
        ),
    ]
    lines = [
        (label, template.format(share=f"{rate.value:.0%}", count=f"{rate.of:,.0f}"))
        for label, rate, template in statistics
        if rate.of
    ]
    return Section("How consistent the judge was", lines)


def describe_effort(audit: Audit) -> Section:
    """Return the time that the session in `audit` took, and the comparisons that others need."""
    lines = []
    if audit.elapsed_seconds is not None:
        time = f"{_format_duration(audit.elapsed_seconds)} from first to last answer"
        if audit.legs != 1:
            time += f", summed over {audit.legs} runs or changes of settings"
        lines.append(("Running time", time))
    if audit.call_seconds:
        lines.append(
            ("Time in calls", f"{_format_duration(audit.call_seconds)}, summed over calls")
        )
    if audit.round_trips:
        lines.append(("Round trips", f"{audit.round_trips:,} to the judge, one after another"))
    if audit.repeats:
        repeats = format_count(audit.repeats, "answer")
        lines.append(("Repeated questions", f"{repeats} on the same items as an earlier one"))
    for name, count in (audit.yardsticks or {}).items():
        label, template = _BASELINE_LINES[name]
        if audit.description and audit.description.prompts is not None:
            label += " on every prompt"
        lines.append((label, template.format(format_count(count, "comparison"))))
    return Section("Time and effort", lines)


def _format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, 3):.3g} s"
    return f"{timedelta(seconds=round(seconds))} (h:mm:ss)"
