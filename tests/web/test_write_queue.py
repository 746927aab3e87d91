"""Recovery from errors in a job."""

import duelrank
from duelrank.core.errors import StoreError
from duelrank.storage.session_writer import SessionWriter


def test_store_error_rolls_back_vote_and_reopens_study(serve, sql, write_file, monkeypatch):
    def raise_store_error(*_):
        raise StoreError("The disk is full.")

    for number in range(10):
        write_file(f"items/{number}.txt", str(number))
    study = serve("items")
    judge = study.add_judge()
    judge.vote()
    write_file("items/0.txt", "an edited item must not prevent recovery")
    with monkeypatch.context() as patch:
        patch.setattr(SessionWriter, "add_questions", raise_store_error)
        study.request_json(f"{judge.link}/vote", judge.build_vote(), status=503)
    assert sql("SELECT COUNT(*) FROM comparisons") == [(1,)]
    judge.vote()
    assert (judge.view["votes"], study.stop().comparisons) == (2, 2)
    assert duelrank.audit("duelrank.db").problems == []


def test_vote_is_counted_once_if_strategy_raises(serve, sql, monkeypatch):
    def raise_error(*_):
        raise RuntimeError

    study = serve(strategy="random")
    judge = study.add_judge()
    vote_body = judge.build_vote()
    with monkeypatch.context() as patch:
        patch.setattr(type(study.write_queue.study.controller.config.strategy), "tell", raise_error)
        study.request_json(f"{judge.link}/vote", vote_body, status=500)
    assert judge.submit_vote(vote_body) == "repeated"
    assert judge.view["votes"] == 1
    assert sql("SELECT COUNT(*) FROM comparisons") == [(1,)]
