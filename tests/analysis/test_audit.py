from judges import create_simulated_oracle

import duelrank
from duelrank import FunctionOracle


def run_session(budget):
    oracle = create_simulated_oracle("flip", 70, q=0.1)
    duelrank.top_k(None, oracle, 4, budget=budget, store="duelrank.db", session="s", seed=1)


def diagnose_judge(judge, **properties):
    oracle = FunctionOracle(judge, **properties)
    duelrank.sort(range(9), oracle, strategy="all-pairs", budget=216, store="duelrank.db")
    return duelrank.audit("duelrank.db").judges


def test_audit_locates_swapped_rows(sql, cli):
    duelrank.sort(range(9), lambda a, b: a > b, store="duelrank.db")
    for old_seq, new_seq in ((3, -1), (8, 3), (-1, 8)):
        sql(f"UPDATE answers SET seq = {new_seq} WHERE seq = {old_seq}")
    output = cli("audit", code=1).stdout
    assert "answers 3 to 3" in output
    assert "answers 8 to 8" in output


def test_audit_compares_head_with_expected_digest(cli):
    run_session(budget=100)
    head = duelrank.audit("duelrank.db").head
    assert head in cli("audit --expect", head.upper()).stdout
    run_session(budget=120)
    assert "has grown since" in cli("audit --expect", head, code=1).stdout
    assert "nowhere in the chain" in cli("audit --expect", "0" * 64, code=1).stdout
    assert "64 hexadecimal" in cli("audit --expect abc", code=2).stderr


def test_item_explanation_reports_rank_outcomes_and_elimination_round(cli):
    result = duelrank.top_k(
        range(64), lambda a, b: a > b, 4, strategy="halving", budget=300, store="duelrank.db"
    )
    best, worst = (duelrank.audit("duelrank.db").item(item) for item in (63, 0))
    assert (best.standing["rank"], best.lost, best.dropped_in_round) == (1, 0, None)
    assert (worst.won, worst.dropped_in_round) == (0, 0)
    assert worst.lost == sum(0 in (row.left, row.right) for row in result.log)
    assert "eliminated in round 0, which left 32 items" in cli("audit --item 0").stdout
    assert "Unknown item" in cli("audit --item 64", code=2).stderr


def test_item_explanation_names_best_win_and_worst_loss():
    duelrank.sort(range(5), lambda a, b: a > b, strategy="all-pairs", store="duelrank.db")
    summary = duelrank.audit("duelrank.db").item(2).words
    assert "best win was over '1' (rank 4)" in summary
    assert "worst loss was to '3' (rank 2)" in summary


def test_diagnosis_of_perfect_judge_has_no_cycles_and_full_agreement():
    diagnosis = diagnose_judge(lambda a, b: a > b, fresh=True)
    assert (diagnosis.cycles.hits, diagnosis.cycles.of) == (0, 84)
    assert (diagnosis.self_agreement.value, diagnosis.self_agreement.of) == (1, 36 * 15)
    assert diagnosis.first_wins.value == 0.5
    assert diagnosis.predicted.value == 1


def test_diagnosis_of_cyclic_judge_reports_poor_fit(cli):
    diagnosis = diagnose_judge(lambda a, b: (a - b) % 9 < 5, fresh=True)
    assert diagnosis.cycles.hits == (9**3 - 9) / 24  # The maximum for a tournament.
    assert diagnosis.predicted.value < 0.55
    assert "fits poorly" in cli("audit").stdout


def test_diagnosis_of_always_left_judge_reports_position_bias(cli):
    diagnosis = diagnose_judge(lambda a, b: True, ordered=True)
    assert (diagnosis.first_wins.value, diagnosis.swap_agreement.value) == (1, 0)
    assert "with a winner: a bias" in cli("audit").stdout


def test_diagnosis_reports_no_bias_when_position_is_confounded_with_strength(cli, write_file):
    rows = [f"{a},{b},right" for a in range(8) for b in range(a + 1, 8)] * 3 + ["0,1,left"]
    cli("import", write_file("seeded.csv", "\n".join(["left,right,outcome", *rows])))
    assert "cannot distinguish a bias from strength" in cli("audit").stdout
