"""Interrupts (Ctrl-C or cancellation), deferred until a received answer has been logged."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Values of `Interrupts.max_deferred`.
DURING_CALL = 0
DURING_COMPUTATION = 1
DURING_COMMIT = math.inf


class Interrupts:
    """Counts requests to stop.

    Attributes:
        count: The number of requests so far. Any thread may increment it.
        max_deferred: The number of SIGINTs to defer. A further one raises immediately.
    """

    def __init__(self) -> None:
        self.count = 0
        self.max_deferred: float = DURING_COMPUTATION

    def raise_if_requested(self) -> None:
        if self.count:
            raise KeyboardInterrupt

    def _handle_signal(self, *_: object) -> None:
        self.count += 1
        if self.count > self.max_deferred:
            raise KeyboardInterrupt


@contextmanager
def defer_interrupts(interrupts: Interrupts) -> Iterator[None]:
    """Route SIGINT to `interrupts`, if this is the main thread and the signal is not ignored.

    A program's own handler, such as that of `asyncio.run`, would not stop a blocking run. It
    receives the signal once the run has stopped.
    """
    previous_handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous_handler):
        yield
        return
    signal.signal(signal.SIGINT, interrupts._handle_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        if interrupts.count and previous_handler is not signal.default_int_handler:
            previous_handler(signal.SIGINT, None)
