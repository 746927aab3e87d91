"""Runs a judge's program with a timeout, and kills its children with it."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

_MAX_OUTPUT_BYTES = 100_000  # for each of stdout and stderr


class ProcessRunner:
    """Runs each program in its own process group, so that its children can be killed with it."""

    def __init__(self, working_directory: Path, timeout: float) -> None:
        self._working_directory = working_directory
        self.timeout = timeout
        self._running_pids: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process does not own the running programs."""
        return type(self), (self._working_directory, self.timeout)

    def run_process(self, arguments: list[str], data: bytes) -> subprocess.CompletedProcess[str]:
        """Run `arguments` with `data` as stdin. Raise TimeoutExpired after `timeout` s."""
        # Unlike pipes, files never block, even if the program leaves them unread or open.
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            stdin.write(data)
            stdin.seek(0)
            process = subprocess.Popen(
                arguments,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=self._working_directory,
                start_new_session=True,
            )
            try:
                self._running_pids.add(process.pid)
                process.wait(self.timeout)
            except BaseException:
                _kill_process_group(process.pid)
                process.wait()
                raise
            finally:
                self._running_pids.discard(process.pid)
            stdout.seek(0)
            stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _MAX_OUTPUT_BYTES))
            outputs = (
                file.read(_MAX_OUTPUT_BYTES).decode(errors="replace") for file in (stdout, stderr)
            )
            return subprocess.CompletedProcess(arguments, process.returncode, *outputs)

    def kill_processes(self) -> None:
        """Kill the programs that other threads are waiting for."""
        for pid in list(self._running_pids):
            _kill_process_group(pid)


def _kill_process_group(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
