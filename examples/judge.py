"""A judge that is sometimes wrong and costs a cent a question. Replace it with your own."""

import random

import duelrank


def heavier(a, b):
    """Guess which of two rows of elements.csv is the heavier, misjudging each by about 3%."""
    guesses = random.Random(a["name"] + b["name"])
    first, second = (float(row["atomic_weight"]) * guesses.gauss(1, 0.03) for row in (a, b))
    return duelrank.Answer(first > second, cost=0.01)
