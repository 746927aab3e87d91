import pytest
from judges import create_simulated_oracle, get_comparisons

import duelrank
from duelrank import Answer, InputError


def test_perfect_judge_gives_exact_top_k_of_few_items():
    result = duelrank.top_k(range(300), lambda a, b: a > b, 7, strategy="sieve", seed=1)
    assert result.top == list(range(299, 292, -1))


def test_perfect_judge_gives_exact_top_k_of_many_items_without_budget():
    oracle = create_simulated_oracle("flip", 30_000, q=0, seed=6)
    result = duelrank.top_k(None, oracle, 35, seed=6)
    assert result.strategy == "auto (sieve)"
    assert result.top == oracle.true_order()[:35].tolist()
    assert result.comparisons < 2.8 * 30_000
    assert 0.9 < result.parameters["kept"] < 1


def test_sort_raises_input_error():
    with pytest.raises(InputError, match="use adaptive"):
        duelrank.sort(range(9), lambda a, b: a > b, strategy="sieve")


@pytest.mark.parametrize("strategy", ["sieve", "halving"])
def test_judge_probabilities_affect_selected_questions(strategy):
    def collect_questions(with_probabilities):
        def judge(a, b):
            is_left_better = (a > b) != ((a * b) % 7 == 3)
            certainty = 0.95 if abs(a - b) > 15 else 0.55
            probability = certainty if is_left_better else 1 - certainty
            return Answer(is_left_better, probability=probability if with_probabilities else None)

        return get_comparisons(
            duelrank.top_k(range(60), judge, 5, strategy=strategy, budget=300, seed=1)
        )

    assert collect_questions(True) != collect_questions(False)
