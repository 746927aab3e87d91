"""A ranker in another program, as a strategy that a benchmark can run beside the others.

docs/benchmarks.md describes the protocol.
"""

import json
import shlex
import subprocess

from duelrank.algorithms.strategies.rerankers import ListGenerator, SequentialStrategy
from duelrank.core.errors import StrategyError


class PeerStrategy(SequentialStrategy):
    """Asks what the program of the command line `command` asks."""

    name = "peer"

    def __init__(self, command: str) -> None:
        self.command = command

    def run(self, items: list[int]) -> ListGenerator[list[int]]:
        message: object = {
            "items": items,
            "k": self.task.cutoff or self.task.n,
            "max_items": self.task.max_items,
        }
        pipe = subprocess.PIPE
        with subprocess.Popen(
            shlex.split(self.command), stdin=pipe, stdout=pipe, text=True
        ) as peer:
            assert peer.stdout is not None
            try:
                while True:
                    print(json.dumps(message), file=peer.stdin, flush=True)
                    if not (line := peer.stdout.readline()):
                        raise StrategyError(f"The peer {self.command!r} ended without a result.")
                    if "top" in (reply := json.loads(line)):
                        return list(reply["top"])
                    message = yield reply["ask"]
            finally:
                peer.kill()
