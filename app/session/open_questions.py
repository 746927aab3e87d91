"""The questions that have been sent and not yet answered."""

import numpy as np

from duelrank.core.questions import NO_QUESTIONS, Questions
from duelrank.core.utils.arrays import BoolArray, IntArray


class OpenQuestions:
    """A set of questions, indexed by their numbers, which must be added in increasing order."""

    def __init__(self) -> None:
        # Removal only clears a flag, so that answering one of many questions takes constant time.
        self._questions = NO_QUESTIONS
        self._is_open: BoolArray = np.zeros(0, np.bool_)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, questions: Questions) -> None:
        """Open `questions`, whose numbers must exceed those already in the set."""
        if self._count:
            questions = Questions.concatenate([self._questions[self._is_open], questions])
        self._questions, self._count = questions, len(questions)
        self._is_open = np.ones(len(questions), np.bool_)

    def remove(self, numbers: IntArray) -> None:
        """Close the questions with `numbers`, all of which must be open."""
        self._count -= len(numbers)
        if self._count:
            self._is_open[self._questions.number.searchsorted(numbers)] = False
        else:
            self._is_open.fill(False)

    def get_numbers(self) -> IntArray:
        return self._questions.number[self._is_open]

    def get(self, number: int) -> Questions | None:
        """Return the question with `number` as a batch of one, or None if it is not open."""
        numbers = self._questions.number
        row = 0 if len(numbers) == 1 else int(numbers.searchsorted(number))
        if row < len(numbers) and self._is_open[row] and numbers.item(row) == number:
            return self._questions if len(self._is_open) == 1 else self._questions[row : row + 1]
        return None
