import asyncio

import numpy as np
import pytest

import duelrank
from duelrank import InputError, ListwiseOracle

DOCUMENTS = [f"document {number}" for number in range(100)]


def get_distance(document, query):
    return abs(int(document.split()[1]) - int(query) - 0.1)


def order_by_distance(items, context):
    return np.argsort([get_distance(item, context) for item in items])


@pytest.mark.parametrize(
    "oracle",
    [
        ListwiseOracle(order_by_distance),
        ListwiseOracle(lambda context, items: order_by_distance(items, context)),
        lambda a, b, context: get_distance(a, context) < get_distance(b, context),
    ],
)
def test_rerank_returns_the_top_in_order(oracle):
    result = duelrank.rerank("40", DOCUMENTS, oracle, 3, seed=1)
    assert result.top == ["document 40", "document 41", "document 39"]


def test_default_costs_no_more_than_a_sliding_window():
    def rerank(**options):
        oracle = duelrank.make_oracle("simulated:normal", n=100, max_items=20, sigma=1)
        return duelrank.rerank("query", range(100), oracle, seed=1, **options)

    assert rerank().comparisons == rerank(max_rounds=2).comparisons == 9
    assert rerank(budget=15).comparisons == 15
    assert rerank(confidence=0.8).comparisons > 9


def test_workers_do_not_raise_the_default_limit():
    assert (
        duelrank.rerank("4", DOCUMENTS, ListwiseOracle(order_by_distance), workers=16).comparisons
        == 9
    )


def test_judge_that_names_only_the_best_gets_the_calls_that_it_needs():
    oracle = ListwiseOracle(lambda items, context: order_by_distance(items, context)[:1])
    assert duelrank.rerank("0", DOCUMENTS[::-1], oracle, seed=1).top == DOCUMENTS[:10]


def test_judge_that_skips_every_list_is_stopped_soon():
    with pytest.raises(duelrank.OracleError, match="'skip' 10 times"):
        duelrank.rerank("0", DOCUMENTS, ListwiseOracle(lambda items: []))


def test_listwise_function_without_its_wrapper_gets_a_hint():
    with pytest.raises(InputError, match="ListwiseOracle"):
        duelrank.rerank("0", DOCUMENTS, order_by_distance)


def test_repeated_and_too_few_documents_are_accepted():
    documents = ["document 1", "document 7", "document 1"]
    result = duelrank.rerank("0", documents, ListwiseOracle(order_by_distance), store="s.db")
    assert result.top == ["document 1", "document 1", "document 7"]
    assert sorted(result.order[:2]) == [0, 2]


def test_queries_do_not_share_answers():
    oracle = ListwiseOracle(order_by_distance)
    oracle.reuse, oracle.origin = True, {"name": "judge"}
    first, other, again = (
        duelrank.rerank(query, DOCUMENTS, oracle, 1, store="s.db", session=name)
        for name, query in zip("abc", ("5", "70", "5"), strict=True)
    )
    assert (first.top, other.top, again.top) == (["document 5"], ["document 70"], ["document 5"])
    assert (other.reused, again.comparisons) == (0, 0)


def test_session_rejects_another_query():
    oracle, options = ListwiseOracle(order_by_distance), {"store": "s.db", "session": "s"}
    duelrank.rerank("5", DOCUMENTS, oracle, **options)
    with pytest.raises(InputError, match="query"):
        duelrank.rerank("6", DOCUMENTS, oracle, accept_changes=True, **options)


def test_concurrent_queries_share_an_oracle():
    async def rerank_all(oracle):
        runs = (duelrank.rerank_async(query, DOCUMENTS, oracle, 1) for query in ("3", "60"))
        return [result.top for result in await asyncio.gather(*runs)]

    tops = asyncio.run(rerank_all(ListwiseOracle(order_by_distance)))
    assert tops == [["document 3"], ["document 60"]]


@pytest.mark.parametrize("query", [None, " "])
def test_empty_query_is_rejected(query):
    with pytest.raises(InputError, match="query must not be empty"):
        duelrank.rerank(query, DOCUMENTS, ListwiseOracle(order_by_distance))
