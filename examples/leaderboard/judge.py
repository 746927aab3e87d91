"""A stand-in for a language model. It checks the arithmetic, but long answers impress it."""

import random
import re


def compare(a: str, b: str, context: str) -> bool:
    first, operator, second = context.removeprefix("What is ").removesuffix("?").split()
    expected = int(first) + int(second) if operator == "+" else int(first) * int(second)
    is_a_right, is_b_right = (str(expected) in re.findall(r"\d+", text) for text in (a, b))
    length_ratio = (len(a) - len(b)) / (len(a) + len(b))
    noise = random.Random(a + b + context).gauss(0, 1)
    return 2 * (is_a_right - is_b_right) + 2.5 * length_ratio + noise > 0
