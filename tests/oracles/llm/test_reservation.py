"""An item that is too large for `max_cost` is rejected, and the other items are ranked."""

import json
import re

import pytest

import duelrank
from duelrank.core.warnings import WarningCode, has_warning


def create_items(small_count, large_sizes):
    items = {str(number): str(number) for number in range(small_count)}
    return items | {f"large{i}": str(100 + i).rjust(size) for i, size in enumerate(large_sizes)}


# A byte reserves $2.5e-6, so 400,000 bytes reserve the whole cap of $1.
@pytest.mark.parametrize("workers", [1, 8])
@pytest.mark.parametrize(
    ("small_count", "large_sizes"),
    [(8, [1_000_000]), (8, [398_000]), (8, [250_000] * 2), (2, [500_000]), (4, [500_000] * 6)],
    ids=["above_cap", "just_below_cap", "pair_above_cap", "three_items", "majority"],
)
def test_oversized_items_are_not_sent_and_others_are_ranked(
    server, llm, caplog, small_count, large_sizes, workers
):
    items = create_items(small_count, large_sizes)
    result = duelrank.sort(items, llm(), max_cost=1, workers=workers, seed=1)
    assert result.ranking == [str(number) for number in range(small_count)][::-1]
    assert len(result.log) == result.comparisons
    assert max(len(text) for pair in server.pairs for text in pair) == 1
    assert server.bill <= result.cost <= 1
    assert result.warnings[0] in caplog.text
    assert re.match("Not ranked: 'large0'.* too large for max_cost=1:", result.warnings[0])


def test_large_item_is_ranked_if_cap_allows_it(server, llm, caplog):
    result = duelrank.sort(create_items(4, [100_000]), llm(), max_cost=1, seed=1)
    assert result.top[0] == "large0"
    assert server.bill <= result.cost <= 1
    assert not caplog.records


def test_items_of_similar_size_are_not_rejected_under_small_cap(server, llm, caplog):
    items = create_items(0, range(100_000, 150_000, 10_000))
    result = duelrank.sort(items, llm(), max_cost=1, seed=1)
    assert result.comparisons == len(result.log) > 0
    assert server.bill <= result.cost <= 1
    assert not caplog.records


def test_session_follows_its_cap_in_rejecting_and_restoring_item(server, llm):
    items, oracle = create_items(6, [500_000]), llm()

    def run_session(**caps):
        result = duelrank.sort(items, oracle, store="duelrank.db", session="s", seed=1, **caps)
        assert duelrank.audit("duelrank.db").verified
        assert server.bill <= result.cost
        return result

    assert "large0" not in run_session(max_cost=1, budget=2).ranking
    assert "large0" not in run_session(budget=10).ranking  # the cap is inherited
    assert "large0" in run_session(max_cost=10, budget=14).ranking
    assert "large0" not in run_session(max_cost=2.4, budget=16).ranking


@pytest.mark.parametrize("command", ["sort items.txt {options}", "resume run-1"])
def test_repeated_command_buys_nothing_and_raised_cap_restores_item(
    server, cli, write_file, command
):
    write_file("items.txt", "\n".join(["1", "2", "3", "4".zfill(4000)]))
    prices = "-o input_price=200 -o output_price=10"
    options = f"--oracle llm:m -o base_url={server.url} -o criterion=x {prices}"
    assert "too large for max_cost=1" in cli(f"sort items.txt {options} --max-cost 1").stderr
    request_count, command = len(server.requests), command.format(options=options)
    assert "too large for max_cost=1" in cli(command).stderr
    assert len(server.requests) == request_count
    assert "4 items from" in cli(f"{command} --max-cost 10").stderr


def test_too_few_accepted_items_is_an_error(server, llm):
    with pytest.raises(duelrank.InputError, match=r"Fewer than two items.*'large0'.*limit of"):
        duelrank.sort(create_items(1, [4_000_001]), llm())


def test_cap_below_every_reservation_is_explained(server, llm, caplog):
    result = duelrank.sort(create_items(5, [1000]), llm(max_tokens=4000), max_cost=0.01)
    assert not server.requests
    assert "up to 1,000 tokens, and max_tokens=4000" in caplog.text
    assert has_warning(result.warnings, WarningCode.MAX_COST_TOO_LOW)


@pytest.mark.parametrize(("max_cost", "call_count"), [(0.4, 0), (0.5, 1)])
def test_any_oracle_warns_only_if_cap_allows_no_call(max_cost, call_count):
    oracle = duelrank.FunctionOracle(lambda left, right: left > right, max_call_cost=0.5)
    result = duelrank.sort(range(5), oracle, max_cost=max_cost)
    assert result.comparisons == call_count
    message = "allows no call: each call reserves max_call_cost=0.5"
    assert any(message in warning for warning in result.warnings) == (call_count == 0)


def test_dry_run_omits_rejected_items(llm_command, cli, write_file):
    write_file("items.txt", "\n".join(["1", "2", "3", *(digit * 900 for digit in "456")]))
    options = "-o context_length=500 --strategy all-pairs --dry-run --format json"
    estimate = json.loads(cli(f"{llm_command} {options}").stdout)
    assert (estimate["calls"], estimate["most_calls"]) == (6, 6)  # three pairs, in both orders
