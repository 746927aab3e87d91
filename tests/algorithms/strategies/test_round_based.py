import random

import numpy as np
import pytest
from judges import RecordingJudge, get_comparisons

import duelrank
from duelrank import Answer, Outcome, Session

pytestmark = pytest.mark.slow

ROUND_BASED_STRATEGIES = [
    "adaptive-reduce",
    "halving",
    "heap",
    "insertion",
    "quicksort",
    "robust-adaptive",
    "sieve",
    "swiss",
]


@pytest.mark.parametrize("strategy", ROUND_BASED_STRATEGIES)
def test_answer_order_does_not_change_questions(strategy):
    def collect_pairs(max_open_count):
        session = Session(range(120), 5, strategy=strategy, budget=900, seed=3)
        pending, rng = [], random.Random(0)
        while pending := pending + session.ask(max_open_count - len(pending)):
            question = pending.pop(rng.randrange(len(pending)))
            session.tell(question, question.left > question.right)
        assert session.finished
        return {frozenset(row[:2]) for row in get_comparisons(session.result())}

    assert collect_pairs(64) == collect_pairs(1)


@pytest.mark.parametrize("outcome", [Outcome.TIE, Outcome.SKIP, Outcome.UNAVAILABLE])
@pytest.mark.parametrize("strategy", ROUND_BASED_STRATEGIES)
def test_run_terminates_normally_when_pairs_have_no_winner(strategy, outcome):
    def judge(a, b):
        return outcome if (a + b) % 3 == 0 else a > b

    result = duelrank.top_k(range(60), judge, 5, strategy=strategy, budget=5000, seed=1)
    assert result.stop_reason in ("complete", "exhausted", "stalled")
    assert np.mean(result.top[:5]) > 45


@pytest.mark.parametrize("strategy", ["heap", "robust-adaptive", "halving"])
def test_resumed_run_matches_uninterrupted_run(strategy):
    def run_top_k(judge, **options):
        return duelrank.top_k(range(70), judge, 5, strategy=strategy, budget=300, seed=4, **options)

    with pytest.raises(KeyboardInterrupt):
        run_top_k(
            RecordingJudge(override_call=90, override=KeyboardInterrupt()),
            store="s.db",
            session="s",
        )
    resumed = run_top_k(RecordingJudge(), store="s.db", session="s")
    assert get_comparisons(resumed) == get_comparisons(run_top_k(RecordingJudge()))


def test_verdicts_keep_optional_columns_in_yield_order():
    class FixedPairs(duelrank.RoundBased):
        def run(self):
            self.verdicts = yield [(0, 1), (3, 2), (1, 0), (4, 1)]

    strategy = FixedPairs()
    session = Session(range(5), strategy=strategy, seed=0)
    for question in reversed(session.ask(3)):
        total = question.left + question.right
        is_left_better = question.left > question.right
        note = f"{min(question.left, question.right)} loses"
        session.tell(question, Answer(is_left_better, note=note, probability=total / 10))
    answers = strategy.verdicts.answers
    assert strategy.verdicts.share.tolist() == [0, 1, 1, 1]
    assert answers.get_detail("probability").tolist() == [0.1, 0.5, 0.1, 0.5]
    assert answers.get_detail("note").tolist() == ["0 loses", "2 loses", "0 loses", "1 loses"]


@pytest.mark.parametrize("strategy", ["halving", "heap", "quicksort", "swiss"])
def test_baseline_runs_on_replayed_log_with_missing_pairs(strategy, write_file):
    pairs = [(a, b) for a in range(30) for b in range(a) if (a * b) % 3]
    write_file("log.csv", "winner,loser\n" + "".join(f"i{a},i{b}\n" for a, b in pairs))
    oracle = duelrank.make_oracle("replay:log.csv")
    result = duelrank.top_k(None, oracle, 3, strategy=strategy, budget=1000, seed=1)
    assert 0 < result.comparisons <= len(pairs)
