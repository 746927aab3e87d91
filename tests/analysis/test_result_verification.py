import attrs
import pytest
from judges import RecordingJudge, create_simulated_oracle

import duelrank
from duelrank import Outcome, Session
from duelrank.core.rank_distribution import SampledRanks
from duelrank.storage.session_writer import SessionWriter

ELIMINATION_STRATEGIES = ["robust-adaptive", "halving", "heap", "insertion", "quicksort", "sieve"]
STORED_SESSION = {"store": "duelrank.db", "session": "s"}


def run_session(strategy="auto", item_count=70, **options):
    oracle = create_simulated_oracle("flip", item_count, q=0.1)
    duelrank.top_k(None, oracle, 4, strategy=strategy, seed=1, **STORED_SESSION, **options)


def get_passed_checks():
    audit = duelrank.audit("duelrank.db")
    assert audit.verified, audit.problems
    return " ".join(audit.checks)


@pytest.mark.parametrize("strategy", ELIMINATION_STRATEGIES)
@pytest.mark.slow
def test_audit_reproduces_result_and_rounds(strategy):
    run_session(strategy, 5000 if strategy == "sieve" else 70)
    checks = get_passed_checks()
    assert "approximation set follow from the log" in checks
    assert "follow from the comparisons" in checks


@pytest.mark.slow
def test_audit_reproduces_rounds_with_workers_failures_and_two_legs():
    judge = RecordingJudge(override_call=40, override=Outcome.FAILED)
    options = {"strategy": "robust-adaptive", "workers": 8, **STORED_SESSION}
    for budget in (200, 1700):
        duelrank.top_k(range(56), judge, 4, budget=budget, **options)
    assert "follow from the comparisons" in get_passed_checks()


def test_audit_passes_for_replay_oracle_with_missing_pairs(write_file):
    rows = [f"i{a},i{b}\n" for a in range(20) for b in range(a) if (a + b) % 3] * 2
    oracle = duelrank.make_oracle(
        "replay:" + write_file("log.csv", "winner,loser\n" + "".join(rows))
    )
    duelrank.top_k(None, oracle, 3, strategy="halving", budget=240, store="duelrank.db")
    assert "approximation set follow" in get_passed_checks()


def test_audit_passes_after_open_questions_undo_raised_budget_and_new_items():
    def answer_questions(session, count):
        for question in session.ask(count):
            session.tell(question, question.left > question.right)

    with Session(range(12), 3, budget=15, **STORED_SESSION) as session:
        answer_questions(session, 15)
    with Session(range(12), 3, budget=30, **STORED_SESSION) as session:
        session.undo()
        answer_questions(session, 4)
        session.ask(2)  # These are never answered.
    # The first leg's result is checked against the log as it was at the end of that leg.
    assert "follow from the log" in get_passed_checks()
    with Session(range(14), 3, budget=30, **STORED_SESSION) as session:
        answer_questions(session, 11)
    assert "follow from the log" in get_passed_checks()
    audit = duelrank.audit("duelrank.db")
    assert (audit.comparisons, audit.undone, audit.unknown) == (30, 1, 2)


def swap_first_two_items(estimate):
    return {"order": estimate.order[[1, 0, *range(2, len(estimate.order))]]}


def collapse_intervals(estimate):
    return {"columns": {**estimate.columns, "rank_high": estimate.columns["rank_low"]}}


def reverse_approximation_set(estimate):
    return {"orders": SampledRanks(estimate.orders.ranks[:, ::-1])}


@pytest.mark.parametrize(
    ("corrupt", "expected_text"),
    [
        (swap_first_two_items, "rank for"),
        (collapse_intervals, "rank_high"),
        (reverse_approximation_set, "set"),
    ],
)
def test_audit_detects_wrong_result_with_valid_chain(monkeypatch, corrupt, expected_text):
    def add_corrupt_conclusion(writer, conclusion, original=SessionWriter.add_conclusion):
        estimate = attrs.evolve(conclusion.estimate, **corrupt(conclusion.estimate))
        original(writer, attrs.evolve(conclusion, estimate=estimate))

    monkeypatch.setattr(SessionWriter, "add_conclusion", add_corrupt_conclusion)
    run_session(budget=200)
    (problem,) = duelrank.audit("duelrank.db").problems
    assert "does not follow" in problem
    assert expected_text in problem
    assert duelrank.audit("duelrank.db", recompute=False).verified


def test_audit_detects_wrong_survivors_with_valid_chain(monkeypatch):
    def add_corrupt_round(writer, round_, original=SessionWriter.add_round):
        original(writer, attrs.evolve(round_, survivors=round_.survivors[1:]))

    monkeypatch.setattr(SessionWriter, "add_round", add_corrupt_round)
    run_session("robust-adaptive")
    assert "round 0 of leg 0 differs" in duelrank.audit("duelrank.db").problems[0]
