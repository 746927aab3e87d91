"""Whether a study is collecting votes, and what its limits leave room for."""

import attrs

from duelrank.analysis.study import StudyLimits
from duelrank.core.budget import StopReason
from duelrank.core.utils.text import format_count
from duelrank.web.assignments import Assignments


@attrs.frozen
class StudyStatus:
    """The progress of a study toward its `limits`.

    Attributes:
        stop_reason: Why the study is finished, or None while it collects votes.
        limits: The budget, the quota and the target confidence.
        remaining_budget: The votes that the budget still allows, or None if there is none.
        remaining_quotas: The votes that the current judges can still cast, or None with no quota.
    """

    stop_reason: StopReason | None
    limits: StudyLimits
    remaining_budget: int | None
    remaining_quotas: int | None

    @property
    def headline(self) -> str:
        return "Collecting votes" if self.stop_reason is None else "Finished"

    def describe_reason(self) -> str:
        """Return why the study is finished, or else what will end it."""
        match self.stop_reason:
            case None:
                return self._describe_end()
            case StopReason.BUDGET:
                return f"The budget of {format_count(self.limits.budget or 0, 'vote')} is spent."
            case StopReason.CONFIDENCE:
                return f"The target confidence of {self.limits.confidence:g} is reached."
            case StopReason.STALLED:
                return "More votes had stopped raising the confidence. A budget overrides this."
            case StopReason.EXHAUSTED:
                quota = "" if self.limits.quota is None else "reached the quota or "
                return f"Every judge has {quota}answered every pair. New judges can still vote."
            case _:
                return "The strategy has nothing more to ask."

    def _describe_end(self) -> str:
        budget, quotas = self.remaining_budget, self.remaining_quotas
        sentences = []
        if budget is not None:
            tighter_quotas = f", and the quotas {quotas:,}" if quotas and quotas < budget else ""
            votes = format_count(budget, "more vote")
            sentences.append(f"The budget allows {votes}{tighter_quotas}.")
        elif quotas:
            sentences.append(f"The judges' quotas allow {format_count(quotas, 'more vote')}.")
        if self.limits.confidence is not None:
            sentences.append(f"It ends at a confidence of {self.limits.confidence:g}.")
        if self.limits == StudyLimits(None, None, None):
            sentences.append("It has no limit, so it runs until you stop it.")
        return " ".join(sentences) or "No judge has joined yet."

    def describe_item_shortage(self, item_count: int) -> str | None:
        """Return a warning if the limits leave too few votes for `item_count` new items."""
        if self.stop_reason is not None:
            return f"No votes are left for new items. {self._describe_remedy()}"
        budget, quotas = self.remaining_budget, self.remaining_quotas or None
        vote_count = min((count for count in (budget, quotas) if count is not None), default=None)
        if vote_count is None or vote_count >= item_count:
            return None
        limit = "budget" if vote_count == budget else "quota"
        return (
            f"The limits allow only {format_count(vote_count, 'more vote')}, too few for "
            f"{format_count(item_count, 'new item')}. Raise the {limit} under Limits."
        )

    def describe_judge_shortage(self) -> str | None:
        """Return a warning if the limits leave too few votes for the judges."""
        if self.stop_reason is not None:
            return f"No votes are left for new judges. {self._describe_remedy()}"
        budget, quotas = self.remaining_budget, self.remaining_quotas
        if budget is None or quotas is None or quotas <= budget:
            return None
        return (
            f"The budget allows only {format_count(budget, 'more vote')}, but the judges' quotas "
            f"need {quotas:,}. Raise the budget under Limits."
        )

    def _describe_remedy(self) -> str:
        match self.stop_reason:
            case StopReason.BUDGET | StopReason.STALLED:
                return f"{self.describe_reason()} Raise the budget under Limits."
            case StopReason.CONFIDENCE:
                return f"{self.describe_reason()} Raise or clear it under Limits."
            case StopReason.EXHAUSTED:
                return "Every judge has reached the quota. Raise it under Limits, or add judges."
            case _:
                return self.describe_reason()


def compute_status(assignments: Assignments) -> StudyStatus:
    """Return the status of the study of `assignments`."""
    log = assignments.controller.log
    limits, budget = StudyLimits.from_history(log.state), log.leg.plan.goal.budget
    remaining_budget = None if budget is None else budget - log.spend.comparisons
    remaining_votes = sum(map(assignments.count_remaining_votes, assignments.judges.values()))
    stop_reason = assignments.get_strategy_stop_reason()
    has_judges = len(assignments.judges) > len(assignments.retracted.judges)
    if remaining_budget == 0:
        stop_reason = StopReason.BUDGET
    elif stop_reason is None and has_judges and not remaining_votes:
        stop_reason = StopReason.EXHAUSTED
    remaining_quotas = None if limits.quota is None else remaining_votes
    return StudyStatus(stop_reason, limits, remaining_budget, remaining_quotas)
