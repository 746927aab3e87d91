"""Servers that truncate a prompt without an error, and that charge nothing."""

import pytest
from chat_server import order_descending

import duelrank
from duelrank import Outcome

OLLAMA = {"system_fingerprint": "fp_ollama"}
LLAMA_CPP = {"timings": {"prompt_n": 50}}


def create_reply(content, prompt_tokens, fields=None, **usage):
    usage |= {"prompt_tokens": prompt_tokens, "completion_tokens": 2}
    return {"content": content, "usage": usage, "fields": fields or {}}


@pytest.mark.parametrize(
    ("item", "reply", "is_truncated"),
    [
        ("word " * 3000, create_reply("A", 3000), True),
        ("漢字" * 6000, create_reply("A", 3000), True),
        ("word " * 3000, create_reply("A", 6100), False),
        ("word " * 3000, create_reply("A", 20), False),
        ("word " * 3000, create_reply("A", 3000, cache_read_input_tokens=3100), False),
        ("word " * 2000, create_reply("A", 4096, OLLAMA), True),
        ("word " * 1000, create_reply("A", 2050, OLLAMA), True),
        ("word " * 2000, create_reply("A", 4096), False),
        ("word " * 2000, create_reply("A", 4200, OLLAMA), False),
    ],
    ids=range(9),
)
def test_reply_to_truncated_prompt_is_no_vote(llm, server, item, reply, is_truncated):
    server.script = [reply]
    answer = llm().compare(item, item)
    assert answer.outcome is (Outcome.FAILED if is_truncated else Outcome.LEFT)
    assert answer.cost > 0


def test_truncated_list_stops_the_run_with_a_context_length_that_works(llm, server):
    def judge(*items):
        token_count = sum(len(item.split()) for item in items) + 200
        seen = items if token_count < 2048 else ["0"] * len(items)
        return create_reply(order_descending(*seen), min(token_count, 2048), OLLAMA)

    server.judge = judge
    documents = [f"{number}{' word' * 300}" for number in range(12)]
    with pytest.raises(duelrank.OracleError, match="context_length=2048"):
        duelrank.rerank("query", documents, llm(), 2)
    assert len(server.requests) == 1
    result = duelrank.rerank("query", documents, llm(context_length=2048), 2, confidence=0.9)
    assert result.top == documents[:-3:-1]


@pytest.mark.parametrize(
    ("model", "fields", "options", "is_free"),
    [
        ("gpt-4.1-mini", OLLAMA, {}, True),
        ("gpt-4.1-mini", LLAMA_CPP, {}, True),
        ("my-model", OLLAMA, {}, True),
        ("gpt-4.1-mini", {}, {}, False),
        ("gpt-4.1-mini", OLLAMA, {"input_price": 1, "output_price": 1}, False),
    ],
)
def test_local_inference_engine_is_free(server, model, fields, options, is_free):
    server.judge = lambda *_: create_reply("A", 50, fields)
    judge = duelrank.make_oracle(f"llm:{model}", base_url=server.url, criterion="x", **options)
    result = duelrank.sort(range(3), judge, budget=2, store="s.db")
    assert (result.cost == 0) == is_free
    assert {row.extras["cost_source"] == "local" for row in result.log} == {is_free}
    assert duelrank.audit("s.db").verified
