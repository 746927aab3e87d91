import json
from pathlib import Path

import attrs
import pytest
from chat_server import order_descending

import duelrank
from duelrank import ListwiseOracle
from duelrank.algorithms.diagnostics import diagnose_judges
from duelrank.analysis.spend import count_repeats
from duelrank.core.items import Items
from duelrank.storage.session_writer import SessionWriter

STORED = {"store": "duelrank.db", "session": "s", "seed": 0}


def order_items(items):
    return sorted(range(len(items)), key=lambda index: -items[index])


def create_log(item_ids, ranks):
    answers = duelrank.Answers.from_orders(item_ids, ranks)
    return duelrank.Comparisons(Items(list(range(1 + max(map(max, item_ids))))), answers)


@pytest.mark.slow
def test_audit_counts_calls_items_and_tokens_of_lists(server, llm, cli):
    server.judge = order_descending
    duelrank.top_k(range(30), llm(max_items=8), 3, budget=6, **STORED)
    audit, shown_count = duelrank.audit("duelrank.db"), sum(map(len, server.pairs))
    assert (audit.problems, audit.unchecked) == ([], [])
    assert (audit.spend["calls"], audit.round_trips) == (6, 6)
    assert (audit.spend["items_shown"], audit.spend["output_tokens"]) == (48, 3 * shown_count)
    assert audit.spend["confirmed_cost"] == pytest.approx(server.bill)
    expected = {str(item): sum(str(item) in shown for shown in server.pairs) for item in range(30)}
    assert {row["item"]: row["comparisons"] for row in audit.spend_by("item")} == expected
    assert "48, or 8.0 per call" in cli("audit").stdout
    assert json.loads(cli("sessions --format json").stdout)[0]["comparisons"] == 6


def test_concurrent_calls_of_one_round_are_one_round_trip():
    oracle = ListwiseOracle(order_items, 5, max_call_cost=1)
    result = duelrank.top_k(range(40), oracle, 3, budget=12, max_rounds=2, workers=16, **STORED)
    assert (result.comparisons, duelrank.audit("duelrank.db").round_trips) == (12, 2)


def test_item_explanation_counts_every_other_item_but_not_withdrawn_ones():
    options = {"strategy": "sliding-window", **STORED}
    duelrank.sort(range(6), ListwiseOracle(order_items), **options)
    explanations = map(duelrank.audit("duelrank.db").item, range(6))
    assert [(each.won, each.lost) for each in explanations] == [(i, 5 - i) for i in range(6)]
    duelrank.sort(range(1, 6), ListwiseOracle(order_items), accept_changes=True, **options)
    opponents = duelrank.audit("duelrank.db").item(3).opponents
    assert {row["opponent"]: row["rank"] for row in opponents} == {"5": 1, "4": 2, "2": 4, "1": 5}


@pytest.mark.parametrize("strategy", ["sliding-window", "setwise-heap"])
@pytest.mark.parametrize("is_corrupt", [False, True])
def test_audit_replays_list_strategy_to_check_its_survivors(monkeypatch, strategy, is_corrupt):
    def add_round(writer, round_, original=SessionWriter.add_round):
        original(writer, attrs.evolve(round_, survivors=round_.survivors[is_corrupt:]))

    monkeypatch.setattr(SessionWriter, "add_round", add_round)
    oracle = duelrank.make_oracle("simulated:normal", n=25, max_items=6)
    duelrank.top_k(None, oracle, 4, strategy=strategy, **STORED)
    audit = duelrank.audit("duelrank.db")
    assert (audit.verified, audit.unchecked) == (not is_corrupt, [])


def test_lists_that_share_their_first_two_items_are_not_repeats():
    log = create_log([[0, 1, 2], [0, 1, 3], [2, 0, 1]], [[0, 1, 2]] * 3)
    assert count_repeats(log.answers) == 1


def test_diagnosis_compares_pairs_between_orders_and_finds_no_triple_within_one():
    diagnosis = diagnose_judges(create_log([[0, 1, 2, 3]] * 2, [[0, 1, 2, 3], [0, 1, 3, 2]]))
    assert (diagnosis.self_agreement.hits, diagnosis.self_agreement.of) == (5, 6)
    assert diagnosis.cycles.of == 0
    # Two losers of a best-of-four question are neither tied nor ordered.
    diagnosis = diagnose_judges(create_log([[0, 1, 2, 3]] * 2, [[0, 3, 3, 3]] * 2))
    assert (diagnosis.self_agreement.of, diagnosis.first_wins.of) == (3, 2)


def test_convergence_ends_at_confidence_of_result():
    oracle = duelrank.make_oracle("simulated:normal", n=40, max_items=10)
    result = duelrank.top_k(None, oracle, 5, budget=10, seed=0)
    last = duelrank.how_it_settled(result.log, k=5).looks[-1]
    assert last["confidence"] == pytest.approx(result.parameters["confidence"])
    assert (last["comparisons"], last["agreement"]) == (10, 1)


def test_what_if_replays_every_pair_of_an_order():
    log = create_log([list(range(8))], [list(range(8))])
    [row] = duelrank.what_if(log, "all-pairs", per_item=[None], seeds=1)
    assert (row["per_item"], row["kendall_distance"]) == (3.5, pytest.approx(0))


@pytest.mark.slow
def test_report_of_lists_has_no_curve_of_their_first_two_items():
    duelrank.sort(range(12), ListwiseOracle(order_items, 4), budget=20, **STORED)
    duelrank.write_report("duelrank.db", "report.html")
    page = Path("report.html").read_text()
    assert "up to 4 items at once" in page
    assert "The capacity is" not in page
