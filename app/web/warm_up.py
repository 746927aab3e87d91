"""The compilation of the numerical kernels before a study serves its first judge."""

from duelrank.algorithms.scheduler import create_scheduler
from duelrank.algorithms.strategies.adaptive import AdaptivePairs
from duelrank.analysis.study import StudyStatistics
from duelrank.core.answers import NO_ANSWERS, Answers
from duelrank.core.budget import Goal, StopReason
from duelrank.core.comparisons import Comparisons
from duelrank.core.items import Items
from duelrank.core.session_state import Plan


def warm_up_kernels(k: int | None) -> None:
    """Compile or load the kernels of the default strategy and the confidence, for the goal `k`."""
    plan = Plan(Goal(k and 2, budget=100), 6, AdaptivePairs.name, {}, 0, None)
    items, batches = Items(range(plan.item_count)), []
    log = Comparisons(items, NO_ANSWERS, fresh=True)
    scheduler = create_scheduler(plan, 0, log, AdaptivePairs(), None)
    for _ in range(30):
        if not isinstance(question := scheduler.select_questions(1), StopReason):
            batches.append(question.to_answers(question.left < question.right))
            scheduler.record_answers(batches[-1])
    StudyStatistics.from_log(Comparisons(items, Answers.concatenate(batches), fresh=True), plan)
