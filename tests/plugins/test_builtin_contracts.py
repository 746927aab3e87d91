import sys

import pytest
from chat_server import order_descending
from judges import create_simulated_oracle

import duelrank
from duelrank.plugins.builtins import duelrank_models, duelrank_strategies
from duelrank.testing import ModelContract, OracleContract, StrategyContract

pytestmark = pytest.mark.slow


class TestStrategies(StrategyContract):
    @pytest.fixture(params=duelrank_strategies())
    def strategy(self, request):
        return request.param


class TestModels(ModelContract):
    @pytest.fixture(params=duelrank_models())
    def model(self, request):
        return request.param


class TestOracles(OracleContract):
    @pytest.fixture(
        params=[
            "simulated",
            "fresh",
            "function",
            "replay",
            "command",
            "llm",
            "list function",
            "list command",
            "list llm",
        ]
    )
    def oracle(self, request, write_file):
        match request.param:
            case "function":
                return duelrank.FunctionOracle(lambda a, b: a > b, max_call_cost=0.1)
            case "replay":
                rows = "".join(f"{a},{b}\n" for a in "abcde" for b in "abcde" if a < b)
                return duelrank.make_oracle(
                    "replay:" + write_file("log.csv", f"winner,loser\n{rows}")
                )
            case "command":
                return duelrank.make_oracle(f"command:{sys.executable} -S -c \"print('left')\"")
            case "list function":
                return duelrank.ListwiseOracle(lambda items: [items.index(max(items))], 4)
            case "list command":
                return duelrank.make_oracle("command:echo [1,0]", max_items=4)
            case "list llm":
                request.getfixturevalue("server").judge = order_descending
                return request.getfixturevalue("llm")(max_items=4)
            case "llm":
                return request.getfixturevalue("llm")()
        return create_simulated_oracle("thurstone", 8, fresh=request.param == "fresh")

    @pytest.fixture
    def items(self, oracle):
        return oracle.own_items() or list("12345")


def test_contracts_fail_for_nonconforming_plugins():
    class StaleStateStrategy(duelrank.Strategy):
        ask_count = 0

        def ask(self, limit):
            self.ask_count += 1  # which `start` does not reset
            return [(self.ask_count % 59, 59)]

    call_indices = iter(range(10**6))
    inconsistent_oracle = duelrank.FunctionOracle(lambda a, b: next(call_indices) % 3 == 0)
    with pytest.raises(AssertionError):
        StrategyContract().test_same_seed_gives_same_questions(StaleStateStrategy())
    with pytest.raises(AssertionError):
        OracleContract().test_is_deterministic_unless_fresh(inconsistent_oracle, list("abcde"))
    pairs_only_oracle = duelrank.ListwiseOracle(
        lambda items: [0, 1] if len(items) == 2 else duelrank.Outcome.FAILED
    )
    with pytest.raises(AssertionError):
        OracleContract().test_orders_long_and_short_lists(pairs_only_oracle, list("abcde"))
