"""The scheduler, which turns the items that a strategy selects into questions that may be sent."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager

import attrs
import numpy as np
from numpy.typing import ArrayLike

from duelrank.algorithms.round_trips import RoundTrips
from duelrank.algorithms.stopping import StoppingRule
from duelrank.core.answers import NO_ID, Answers, ItemBatch
from duelrank.core.budget import StopReason, UnboundedGoal
from duelrank.core.comparisons import Comparisons
from duelrank.core.context_index import ContextIndex
from duelrank.core.errors import DuelrankError, StrategyError
from duelrank.core.oracle import AvailablePairs
from duelrank.core.orders import to_pair_votes
from duelrank.core.outcomes import Outcome, Status
from duelrank.core.question_index import UNLIMITED, QuestionIndex
from duelrank.core.questions import Questions
from duelrank.core.session_state import Plan, SessionState
from duelrank.core.strategy import Round, Strategy, Task
from duelrank.core.utils.arrays import AnyArray, IdArray, to_id_array
from duelrank.core.utils.text import format_value

_MAX_EXCLUDED_SELECTIONS = 8  # before the judge gets a pair that the strategy did not select
_FALLBACK_SAMPLE_SIZE = 64


class Scheduler:
    """Runs one strategy for one leg. It does no I/O, so a leg can be replayed against its log.

    Args:
        task: The task to start `strategy` on. The scheduler updates `task.pairs`.
        strategy: The strategy that selects the pairs.
        previous_answers: The answers that exist before the first question, in the task's ids.
        item_ids: If the task has only some of the session's items, their sorted session ids. The
            methods take and return session ids.
    """

    def __init__(
        self,
        task: Task,
        strategy: Strategy,
        previous_answers: Answers,
        item_ids: IdArray | None = None,
    ) -> None:
        self._item_ids = item_ids
        self.task = task
        self.strategy = strategy
        self._answer_count = len(previous_answers)
        task.pairs.record_answers(previous_answers, were_open=False)
        with self._wrap_strategy_errors():
            strategy.start(task)
            self.stopping_rule = StoppingRule(task, strategy)
        self._round_trips = RoundTrips(task, strategy) if task.goal.max_rounds else None
        if len(previous_answers):
            self._forward_answers(previous_answers)

    def select_questions(self, limit: int) -> Questions | StopReason:
        """Open and return between 1 and `limit` questions, or return why none is available."""
        if self._round_trips is not None:
            return self._round_trips.select_questions(limit, self._select_new_questions)
        return self._select_new_questions(limit)

    def _select_new_questions(self, limit: int) -> Questions | StopReason:
        rejected_count = 0
        # A strategy may request every logged pair again, but must not loop indefinitely.
        while rejected_count < 20 * self._answer_count + 1000:
            with self._wrap_strategy_errors():
                if stop_reason := self.stopping_rule.check_stop():
                    return stop_reason
                batch_limit = min(limit, self.stopping_rule.votes_until_check)
                rows = self._validate_rows(self.strategy.ask(batch_limit), batch_limit)
            if not len(rows):
                break
            if len(questions := self._reserve_task_rows(rows)):
                return questions
            rejected_count += len(rows)
        return (
            StopReason.EXHAUSTED
            if self.task.pairs.is_exhausted
            else self.strategy.get_stop_reason()
        )

    def select_question_excluding(
        self, excluded_pairs: Container[frozenset[int]]
    ) -> Questions | StopReason:
        """As `select_questions(1)`, for a judge who must not be asked `excluded_pairs`."""
        rejected: list[Questions] = []
        selected: Questions | StopReason = StopReason.COMPLETE
        while len(rejected) < _MAX_EXCLUDED_SELECTIONS:
            selected = self.select_questions(1)
            if (
                isinstance(selected, StopReason)
                or frozenset((*selected.left, *selected.right)) not in excluded_pairs
            ):
                break
            rejected.append(selected)
            selected = StopReason.COMPLETE
        if not rejected:
            return selected
        self.record_answers(Questions.concatenate(rejected).to_answers(Outcome.WITHDRAWN))
        if selected not in (StopReason.COMPLETE, StopReason.EXHAUSTED):
            return selected
        return self._select_least_asked_pair(excluded_pairs)

    def _select_least_asked_pair(
        self, excluded_pairs: Container[frozenset[int]]
    ) -> Questions | StopReason:
        def drop_excluded(pairs: IdArray) -> IdArray:
            is_kept = [
                frozenset(pair) not in excluded_pairs
                for pair in self._to_session_ids(pairs).tolist()
            ]
            return to_id_array(pairs[np.array(is_kept, bool)])

        index = self.task.pairs
        pairs = drop_excluded(index.sample(_FALLBACK_SAMPLE_SIZE, self.task.rng))
        if not len(pairs) and not len(pairs := drop_excluded(index.list_available_pairs())):
            return StopReason.EXHAUSTED
        return self._reserve_task_rows(
            pairs[[index.get_counts(pairs[:, 0], pairs[:, 1])[0].argmin()]]
        )

    def reserve_questions(self, rows: IdArray, context_id: int | None = None) -> Questions:
        """Open and return those of `rows`, a (questions, positions) array, that can be asked.

        For each other row, the strategy is told the logged answer or that it is unavailable.
        In a leaderboard, `context_id` replaces the scheduler's choice of context.
        """
        return self._reserve_task_rows(self._to_task_ids(rows), context_id)

    def _reserve_task_rows(self, rows: IdArray, context_id: int | None = None) -> Questions:
        if isinstance(self.task.pairs, ContextIndex):
            questions, unavailable = self.task.pairs.open_rows(rows, context_id)
            if len(unavailable):
                with self._wrap_strategy_errors():
                    self.strategy.tell(unavailable)
            item_ids = tuple(map(self._to_session_ids, questions.item_ids))
            return attrs.evolve(questions, item_ids=item_ids)
        if rows.shape[1] == 2:
            return self._reserve_task_pairs(rows)
        if (is_pair := rows[:, 2] == NO_ID).any():
            batches = [self._reserve_task_pairs(rows[is_pair, :2])]
            if not is_pair.all():
                batches.append(self._reserve_task_rows(rows[~is_pair]))
            return Questions.concatenate(batches)
        lists = ItemBatch(tuple(rows.T)).list_item_ids()
        repeat = to_id_array([self.task.pairs.open_list(ids) for ids in lists])
        if not (can_ask := repeat >= 0).all():
            rejected = Questions.from_positions(tuple(to_id_array(rows[~can_ask].T)))
            with self._wrap_strategy_errors():
                self.strategy.tell(rejected.to_answers(Outcome.UNAVAILABLE))
        positions = to_id_array(self._to_session_ids(rows[can_ask]).T)
        return Questions.from_positions(tuple(positions), repeat[can_ask])

    def _reserve_task_pairs(self, pairs: IdArray) -> Questions:
        left, right = pairs[:, 0].copy(), pairs[:, 1].copy()
        repeat = self.task.pairs.open_questions(left, right)
        questions = Questions.from_pairs(
            self._to_session_ids(left), self._to_session_ids(right), repeat
        )
        if repeat.min() >= 0:
            return questions
        cached_answers = self.task.pairs.get_cached_answers(
            left[repeat < 0], right[repeat < 0], reuse_votes=not self.task.fresh
        )
        if len(cached_answers):
            with self._wrap_strategy_errors():
                self.strategy.tell(cached_answers)
        return questions[repeat >= 0]

    def record_answers(self, answers: Answers, were_open: bool = True) -> None:
        """Pass `answers` to the strategy. `were_open` is whether this scheduler opened them."""
        if self._item_ids is not None:
            answers = attrs.evolve(
                answers, item_ids=tuple(map(self._to_task_ids, answers.item_ids))
            )
        self.task.pairs.record_answers(answers, were_open)
        self._answer_count += len(answers)
        self._forward_answers(answers)

    def replay_log(self, answers: Answers, limit: int) -> bool:
        """Run the strategy against the leg's logged `answers`, at most `limit` at a time.

        Returns:
            Whether the strategy asked exactly the logged questions.
        """
        answers = answers[~answers.has_status(Status.WITHDRAWN, Status.UNSERVED)]
        keys = np.sort(answers.get_id_matrix())
        start = 0
        while start < len(answers):
            questions = self.select_questions(min(limit, len(answers) - start))
            if isinstance(questions, StopReason):
                return False
            rows = slice(start, start + len(questions))
            asked, logged = np.sort(questions.get_id_matrix()), keys[rows]
            if not np.array_equal(asked[asked != NO_ID], logged[logged != NO_ID]):
                return False
            replies = answers[rows]
            if (contexts := questions.context_ids) is not None and (
                contexts != replies.context_ids
            ).any():
                return False
            self.record_answers(replies)
            start = rows.stop
        return True

    def get_survivors(self) -> IdArray | None:
        """Return the ids that are neither eliminated nor withdrawn, or None for all."""
        survivors = self.strategy.survivors()
        return self._item_ids if survivors is None else self._to_session_ids(to_id_array(survivors))

    def get_rounds(self) -> Sequence[Round] | None:
        """Return the strategy's closed rounds, or None if it has no rounds."""
        rounds = self.strategy.get_rounds()
        if rounds is None or (item_ids := self._item_ids) is None:
            return rounds
        return [
            Round(item_ids[r.survivors], None if r.voters is None else item_ids[r.voters], r.extras)
            for r in rounds
        ]

    def _to_session_ids(self, ids: IdArray) -> IdArray:
        if self._item_ids is None:
            return ids
        return to_id_array(np.where(ids == NO_ID, NO_ID, self._item_ids[ids]))

    def _to_task_ids(self, ids: IdArray) -> IdArray:
        if self._item_ids is None:
            return ids
        return to_id_array(np.where(ids == NO_ID, NO_ID, self._item_ids.searchsorted(ids)))

    def _forward_answers(self, answers: Answers) -> None:
        if self.task.max_items == 2 and len(answers.item_ids) > 2:
            pair_answers = answers[~answers.is_list].trim_padding()
            implied = to_pair_votes(answers[answers.is_list].votes())
            answers = Answers.concatenate([implied, pair_answers])
        self.stopping_rule.record_answers(answers)
        with self._wrap_strategy_errors():
            self.strategy.tell(answers)

    def _validate_rows(self, requested: ArrayLike | None, limit: int) -> IdArray:
        rows, task = np.asarray(() if requested is None else requested), self.task
        if rows.size and not (
            rows.dtype.kind in "iu"
            and rows.ndim == 2
            and 2 <= rows.shape[1] <= task.max_items
            and len(rows) <= limit
            and rows.max() < task.n
            and rows[:, :2].min() >= 0
            and _has_distinct_ids(rows)
        ):
            size = "pairs of two" if task.max_items == 2 else f"rows of 2 to {task.max_items}"
            raise StrategyError(
                f"The strategy {self.strategy.name} must return at most {limit:,} {size} "
                f"different ids below {task.n:,} from ask(), got {format_value(requested)}."
            )
        return to_id_array(rows)

    @contextmanager
    def _wrap_strategy_errors(self) -> Iterator[None]:
        try:
            yield
        except DuelrankError:
            raise
        except Exception as error:
            raise StrategyError(f"The strategy {self.strategy.name} raised {error!r}") from error


def _has_distinct_ids(rows: AnyArray) -> bool:
    """Return whether each of `rows` has different ids, with any padding at its end."""
    if rows.shape[1] == 2:
        return bool((rows[:, 0] != rows[:, 1]).all())
    ordered, is_padding = np.sort(rows), rows == NO_ID
    is_repeated = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != NO_ID)
    has_gap = is_padding[:, :-1] & ~is_padding[:, 1:]
    return bool(rows.min() >= NO_ID and not (is_repeated | has_gap).any())


def create_scheduler(
    plan: Plan,
    leg_number: int,
    previous_log: Comparisons,
    strategy: Strategy,
    available_pairs: AvailablePairs | None,
    is_study: bool = False,
    max_items: int = 2,
) -> Scheduler:
    """Return a scheduler in the state in which a leg opens.

    Args:
        plan: The leg's goal and seed.
        leg_number: The leg's index in its session, which seeds `task.rng`.
        previous_log: The items, and the answers logged before the leg.
        strategy: The strategy to start.
        available_pairs: The only pairs that the oracle can answer, or None for all.
        is_study: Whether the goal is unbounded by default, and only standing votes are kept.
        max_items: The most items that the oracle accepts in one question.
    """
    goal, item_ids = plan.goal, None
    # The strategy does not plan for max_cost, so a capped run is a prefix of the uncapped one.
    budget = goal.budget
    if budget is not None:
        budget += (
            len(previous_log.votes())
            - SessionState(answers=previous_log.answers).compute_spend().comparisons
        )
    if is_study and not goal.has_stop_condition:
        goal = UnboundedGoal(goal.k)
    if is_study or previous_log.withdrawn:
        item_ids = to_id_array(
            np.setdiff1d(np.arange(plan.item_count), list(previous_log.withdrawn))
        )
        previous_log = previous_log.select_items(item_ids)
        goal = attrs.evolve(goal, k=goal.k and min(goal.k, len(item_ids)))
        if available_pairs is not None:
            is_kept = np.isin(available_pairs.pairs, item_ids).all(axis=1)
            task_pairs = to_id_array(item_ids.searchsorted(available_pairs.pairs[is_kept]))
            available_pairs = AvailablePairs(task_pairs, available_pairs.counts[is_kept])
    order_count = 2 if previous_log.ordered else 1
    max_questions_per_pair = UNLIMITED if previous_log.fresh else order_count
    asks_lists = strategy.supports_lists and available_pairs is None
    if (responses := previous_log.responses) is None:
        index = QuestionIndex(len(previous_log.items), max_questions_per_pair, available_pairs)
    else:
        index = ContextIndex(responses, bool(previous_log.fresh), previous_log.ordered, plan.seed)
    task = Task(
        n=len(previous_log.items),
        goal=goal,
        budget=budget,
        fresh=bool(previous_log.fresh) or responses is not None,
        ordered=previous_log.ordered,
        pairs=index,
        rng=np.random.default_rng([plan.seed, leg_number]),
        seed=plan.seed,
        prior=previous_log.prior,
        max_items=max(2, min(max_items, len(previous_log.items))) if asks_lists else 2,
        responses=responses,
    )
    return Scheduler(task, strategy, previous_log.get_active_answers(), item_ids)
