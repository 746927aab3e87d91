"""Time and peak memory of a command or a function call, on Linux."""

import gc
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import duelrank

DUELRANK = str(Path(sys.executable).with_name("duelrank"))

_LAUNCHER = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(f"{time.perf_counter() - start_time:.2f} s, {peak:.0f} MB")
"""


def measure_command(command_line, **environment):
    """Return the time and peak memory of `duelrank` for `command_line`, with startup."""
    # A fresh interpreter starts it, since a child's peak memory begins at its parent's.
    arguments = [sys.executable, "-S", "-c", _LAUNCHER, DUELRANK, *command_line.split()]
    output = subprocess.check_output(arguments, env=os.environ | environment, text=True)
    return output.strip()


def measure_call(function):
    """Return the time of calling `function`, and the peak memory of this process meanwhile."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak resident set size
    start_time = time.perf_counter()
    try:
        function()
    except duelrank.InputError:
        return "refused"
    seconds = time.perf_counter() - start_time
    peak_kilobytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return f"{seconds:.2f} s, {peak_kilobytes / 1024:.0f} MB"
