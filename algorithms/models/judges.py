"""Bradley-Terry for a log of many judges, some of whom may be careless or contrary."""

from typing import Any

import attrs
import numpy as np

from duelrank.algorithms.inference.config import JUDGES
from duelrank.algorithms.inference.laplace.judge_reliability import (
    JudgeReliability,
    fit_judge_reliability,
)
from duelrank.algorithms.inference.observations import standardize_covariates
from duelrank.algorithms.models.bradley_terry import BradleyTerry
from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.core.model import Estimate, InputKind, Model, fit_model
from duelrank.core.utils.text import format_count, format_labels
from duelrank.core.warnings import CodedWarning, WarningCode, create_convergence_warning
lazy from duelrank.algorithms.models.robust import Robust

_MAX_LISTED_JUDGES = 20
_FLAG_WARNINGS = (
    ("random", WarningCode.RANDOM_JUDGES, "Votes that look random count for little"),
    (
        "contrary",
        WarningCode.CONTRARY_JUDGES,
        "Votes that run against the others' count in reverse",
    ),
)


class Judges(Model):
    """Bradley-Terry with a reliability for each judge, so that careless ones count for little."""

    name = "judges"
    # The model that ranks the reweighted votes gives its own warnings.
    supported_inputs = BradleyTerry.supported_inputs | {
        InputKind.PROBABILITIES,
        InputKind.INITIAL_SCORES,
        InputKind.FEATURES,
    }

    def fit(
        self, comparisons: Comparisons, k: int | None, level: float, rng: np.random.Generator
    ) -> Estimate:
        log = comparisons.select_votes()
        covariates = standardize_covariates(log.covariates)[0]
        judges = fit_judge_reliability(log.answers, len(log.items), log.sided, covariates)
        if judges.names == [None]:
            raise InputError(
                "The method judges needs the judge of each vote, and this log has none. "
                "Name that column with --judge, or use the method bradley-terry."
            )
        log = attrs.evolve(log, answers=judges.reweight_votes(log.answers))
        model = BradleyTerry() if log.prior is None or covariates else Robust()
        model.name = self.name
        estimate = fit_model(model, log, k, level, rng)
        rows, warnings = _tabulate_judges(judges), []
        for flag, code, effect in _FLAG_WARNINGS:
            if names := [row["judge"] or "(unnamed)" for row in rows if row["flag"] == flag]:
                labels = format_labels(names, _MAX_LISTED_JUDGES)
                listed = f"{format_count(len(names), 'judge')}: {labels}"
                warnings.append(CodedWarning(code, f"{effect}. They are from {listed}."))
        if not judges.converged:
            warnings.append(create_convergence_warning("The fit of the judges' reliabilities"))
        return estimate.extend({"judges": rows}, warnings)


def _tabulate_judges(judges: JudgeReliability) -> list[dict[str, Any]]:
    """Return a row per judge, least reliable first. A single judge has no measured reliability."""
    counts, is_measured = np.bincount(judges.judge_index), len(judges.names) > 1
    return [
        {
            "judge": judges.names[index],
            "votes": int(counts[index]),
            "reliability": float(judges.slope[index]) if is_measured else None,
            "doubt": float(judges.p_unreliable[index]) if is_measured else None,
            "infit": float(judges.infit[index]),
            "flag": _classify_judge(judges, index, counts[index]) if is_measured else None,
        }
        for index in np.argsort(judges.slope, kind="stable").tolist()
    ]


def _classify_judge(judges: JudgeReliability, index: int, count: int) -> str | None:
    if judges.p_unreliable[index] < JUDGES.min_flag_probability or count < JUDGES.min_flag_votes:
        return None
    return "contrary" if judges.slope[index] < JUDGES.contrary_slope else "random"
