"""Every process-wide setting of the command line."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
lazy import logging
lazy import threading

lazy from duelrank.cli.output import print_message

_STARTUP_GC_THRESHOLD = 500_000  # more objects than a command's imports create


def configure_process() -> None:
    """Apply the settings of every command. Call this before importing the commands."""
    gc.set_threshold(_STARTUP_GC_THRESHOLD)
    gc.callbacks.append(_lower_gc_threshold)
    # After loading, and after each product, idle BLAS threads would busy-wait for 2**28 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    sys.unraisablehook = _resend_interrupt


def _lower_gc_threshold(*_: object) -> None:
    """After the first collection, free a long run's garbage more promptly."""
    gc.callbacks.remove(_lower_gc_threshold)
    if gc.get_threshold()[0] == _STARTUP_GC_THRESHOLD:
        gc.set_threshold(50_000)


def _resend_interrupt(unraisable: Any) -> None:
    """Send SIGINT again if Python discarded a KeyboardInterrupt in a finalizer or callback."""
    if not issubclass(unraisable.exc_type, KeyboardInterrupt):
        sys.__unraisablehook__(unraisable)
        return
    # signal.raise_signal would target the timer's thread, and not wake a blocked main thread.
    threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGINT]).start()


def prepare_for_exit() -> None:
    """Ignore further interrupts, and skip the garbage collection at interpreter shutdown."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()


def limit_blas_threads() -> None:
    """Default to one BLAS thread, since idle ones busy-wait between small matrix products."""
    if "numpy" not in sys.modules:  # OpenBLAS reads the variable only when it is loaded
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def configure_batch_job() -> Iterator[None]:
    """Limit BLAS threads and garbage collections for a command that processes one large log."""
    limit_blas_threads()
    previous_thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*previous_thresholds)


def reduce_gc_pauses() -> None:
    """Exclude existing objects from garbage collection, which would delay a vote by about 0.1 s."""
    gc.freeze()


def configure_server() -> None:
    """Apply the settings of `serve`. Call this after startup, before the server runs."""
    reduce_gc_pauses()
    # uvicorn re-raises SIGTERM after shutdown. As a KeyboardInterrupt, it lets the result be saved.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the library's log records of level INFO and above to standard error."""

    class StderrHandler(logging.Handler):  # local, so that `--help` does not import logging
        def emit(self, record: logging.LogRecord) -> None:
            print_message(self.format(record))

    logger = logging.getLogger("duelrank")
    handler, previous_level = StderrHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
