import math

import pytest

from duelrank import Outcome
from duelrank.oracles.llm.response_parser import compute_left_probability, parse_verdict

REPLIES = {
    Outcome.LEFT: [
        *("A", " a.\n", "**A**", "Item A", "B is long.\n**Answer:** A", "The answer is A."),
        *("[[A]]", "B rambles. My final verdict: [[A]]", "[[A]]\n\nIt is clearer than B."),
        *(r"\boxed{A}", r"So $\boxed{\text{A}}$.", "B errs.\n\\[\n\\boxed{A}\n\\]"),
        *('{"winner": "A"}', '```json\n{\n"reason": "not B",\n"Winner": "item_a"\n}\n```'),
        *("B is not as clear. Answer: A", "B rambles, so Answer: A", "Clearer Answer: A\r\n"),
        "Answer: B? No.</think>\n\nA",
    ],
    Outcome.RIGHT: [
        *("Answer: B", "<think>A?</think>\nB", "Final answer:\nB", "item_B", "Answer: [[B]]"),
        'The set {1} is small.\n{"verdict": "B"}',
    ],
    Outcome.TIE: ["tie", "Verdict: TIE.", "[[C]]", "Both are equal. [[C]]", '{"winner": "tie"}'],
    None: [
        *("", "C", "AB", "A or B", "A?", "not A", "A good question", "<think>A", "t\u0131e"),
        *("Answer: A\nAnswer: B", "Answer: A\nBut no.", "Item A\nis worse", "Answer: A, B"),
        *("Answer: A. No, wait. Answer: B", "Answer: A or B", "Answer: a tie", "Answer: C"),
        *("[[A]] or [[B]]", "It is not [[A]]", "[[A]] is worse", "[[A>B]]", "[[A]]\n[[B]]"),
        *("Wrong answer: A", 'Item B ends with "Answer: B"', "I can't pick [[A]]", "Answer: A?"),
        *(r"\boxed{C}", r"\boxed{A} \boxed{B}", r"\boxed{A+B}", "A</think>", "A</think><think>B"),
        *('{"loser": "A"}', '{"winner": null}', '{"winner": "A", "winner": "B"}', '{"winner": "A'),
        *('Answer: B\n{"winner": "A"}', '{"winner": ["A"]}', '{"note": "Answer: A"}'),
    ],
}


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [(reply, outcome) for outcome, replies in REPLIES.items() for reply in replies],
)
def test_parse_verdict(reply, outcome):
    assert parse_verdict(reply) is outcome


def create_completion(before, probabilities, after=()):
    top = [{"token": token, "logprob": math.log(p)} for token, p in probabilities.items()]
    tokens = [{"token": token, "logprob": 0} for token in (*before, *after)]
    tokens.insert(len(before), {**top[0], "top_logprobs": top})
    return {"choices": [{"logprobs": {"content": [*tokens, None]}}]}


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ({"A": 0.4, " A": 0.2, "B": 0.1, "tie": 0.1, "The": 0.1}, 0.65 / 0.8),
        ({"A": 0.9, "The": 0.01}, 0.9 / 0.91),
        ({"A": 1.0}, None),
    ],
)
def test_probability_comes_from_verdict_token(probabilities, expected):
    completion = create_completion(["A", ":"], probabilities, ["<|im_end|>"])
    assert compute_left_probability(completion, Outcome.LEFT) == pytest.approx(expected)


def test_probability_counts_bracketed_c_as_tie():
    completion = create_completion(["[["], {"C": 0.6, "A": 0.3, "B": 0.1}, ["]]"])
    assert compute_left_probability(completion, Outcome.TIE) == pytest.approx(0.6)


def test_probability_is_not_taken_from_explanation_after_verdict():
    completion = create_completion(["[[", "A", "]]\n"], {" a": 0.5, " B": 0.5}, [" gem"])
    assert compute_left_probability(completion, Outcome.LEFT) is None
