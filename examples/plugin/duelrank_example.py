"""An oracle, a strategy and a file reader for duelrank."""

import zlib

import duelrank


# Sessions store `kind`, so the class can be renamed without invalidating them.
class CompressionOracle(duelrank.Oracle, kind="Squeeze"):
    """The text with the larger compressed size wins."""

    def __init__(self, level: int = 6):
        self.level = level  # an option: -o level=9

    def settings(self):
        return {"level": self.level}  # a session resumes only if these are unchanged

    def compare(self, left, right):
        sizes = [len(zlib.compress(str(text).encode(), self.level)) for text in (left, right)]
        return duelrank.Outcome.TIE if sizes[0] == sizes[1] else sizes[0] > sizes[1]


class KnockoutStrategy(duelrank.RoundBased):
    """Pairs items with similar loss counts, and eliminates an item after `lives` losses."""

    def __init__(self, lives: int = 3):
        self.lives = lives  # an option: -s lives=5

    def run(self):
        losses = dict.fromkeys(range(self.task.n), 0)
        k = self.task.goal.k or 1
        for _ in range(10 * self.lives):
            candidates = sorted(self.rng.permutation(list(losses)).tolist(), key=losses.get)
            if len(candidates) <= k:
                return
            pairs = list(zip(candidates[::2], candidates[1::2], strict=False))
            verdicts = yield pairs
            for (first, second), share in zip(pairs, verdicts.share, strict=True):
                if share == 0:
                    losses[first] += 1
                elif share == 1:
                    losses[second] += 1
            candidates.sort(key=losses.get)
            survivor_count = max(k, sum(count < self.lives for count in losses.values()))
            losses = {item: losses[item] for item in candidates[:survivor_count]}
            self.close_round(list(losses))


def read_beats(path):
    """Yield a row for each line of `path`, such as "tea beats coffee"."""
    for line in path.read_text(encoding="utf-8-sig").splitlines():
        if line.strip():
            winner, loser = line.split(" beats ")
            yield {"winner": winner, "loser": loser}


@duelrank.hookimpl
def duelrank_oracles():
    return {"squeeze": CompressionOracle}


@duelrank.hookimpl
def duelrank_strategies():
    return {"knockout": KnockoutStrategy}


@duelrank.hookimpl
def duelrank_readers():
    return {".beats": read_beats}
