import json

import pytest

SORT_COMMAND = "sort --oracle simulated:flip -o n=12 --seed 0"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--budget 1.5", "'--budget': Expected an integer or 'none', got '1.5'."),
        ("--max-cost $5", "'--max-cost': Expected a number or 'none', got '$5'."),
        ("--budget -1", "budget must be at least 0"),
        ("--max-cost nan", "max_cost must be between"),
        ("--method unknown", "Unknown model 'unknown'"),
        ("-m unknown=1", "Unknown option of bradley-terry"),
    ],
)
def test_invalid_option_exits_2_before_store_is_created(cli, tmp_path, option, message):
    assert message in cli(f"{SORT_COMMAND} {option}", code=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("option", "expected_method"),
    [("", "robust"), ("--method borda", "borda"), ("-m scale=elo", "bradley-terry")],
)
def test_sort_and_rank_select_same_model(cli, option, expected_method):
    for command in (f"{SORT_COMMAND} --budget 40", "rank --session run-1"):
        document = json.loads(cli(f"{command} {option} --format json").stdout)
        assert document["method"] == expected_method
