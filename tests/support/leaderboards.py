"""Tables of responses, and a judge of them. A response reads "quality item context"."""

import numpy as np


def create_rows(item_count=4, context_count=6, noise=0.0, seed=0):
    """Item i has the quality i, plus Gaussian `noise` that does not depend on the table's size."""
    return [
        {
            "model": f"m{item}",
            "prompt": f"p{context}",
            "response": f"{quality:+09.4f} m{item} p{context}",
        }
        for item in range(item_count)
        for context in range(context_count)
        for quality in [item + noise * np.random.default_rng([seed, item, context]).normal()]
    ]


def get_quality(response):
    return float(response.split()[0])


class ResponseJudge:
    """Prefers the higher quality, and records each question as (context, items)."""

    def __init__(self):
        self.questions = []

    def __call__(self, a, b, context):
        self._record([a, b], context)
        return get_quality(a) > get_quality(b)

    def order(self, responses, context):
        self._record(responses, context)
        return np.argsort([-get_quality(response) for response in responses]).tolist()

    def _record(self, responses, context):
        assert {response.split()[2] for response in responses} == {context}
        self.questions.append((context, frozenset(response.split()[1] for response in responses)))
