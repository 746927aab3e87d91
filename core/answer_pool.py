"""A pool of logged answers, from which repeated questions are answered."""

import numpy as np

from duelrank.core.answers import Answers
from duelrank.core.utils.arrays import IdArray, encode_pairs


class AnswerPool:
    """Returns each of `answers` at most once, and the answers to one pair in log order."""

    def __init__(self, answers: Answers) -> None:
        keys = encode_pairs(answers.left, answers.right)
        order = np.argsort(keys, kind="stable")
        self.answers = answers[order]
        self._keys = np.append(keys[order], np.iinfo(np.int64).max)  # a sentinel
        self._used_counts = np.zeros(len(keys) + 1, np.int64)  # at each pair's first rows

    def take(self, left: IdArray, right: IdArray) -> Answers:
        """Pop the next answer, if any, to each distinct pair `(left[i], right[i])`."""
        keys = encode_pairs(left, right)
        starts, order = np.empty_like(keys), np.argsort(keys)
        starts[order] = np.searchsorted(self._keys, keys[order])  # for cache locality
        rows = starts + self._used_counts[starts]
        is_found = self._keys[rows] == keys
        self._used_counts[starts[is_found]] += 1
        return self.answers[rows[is_found]]
