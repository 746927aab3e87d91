import json

SIMULATED_ORACLE = "--oracle simulated:flip -o n=40 -o q=0.05"


def test_rank_session_matches_run_result(cli):
    run_result = json.loads(
        cli(f"sort {SIMULATED_ORACLE} --budget 200 --seed 0 --format json").stdout
    )
    assert (
        json.loads(cli("rank --session run-1 --format json").stdout)["items"] == run_result["items"]
    )
