import os
import signal
import subprocess
import sys
import time


def test_keyboard_interrupt_in_finalizer_exits_130(write_file):
    write_file(
        "judge.py",
        "import time\n"
        "class Interrupting:\n    def __del__(self):\n        raise KeyboardInterrupt\n"
        "Interrupting()\ntime.sleep(600)\nbetter = max\n",
    )
    write_file("items.txt", "a\nb")
    command_line = "-m duelrank sort items.txt --oracle python:judge.py:better"
    process = subprocess.run(
        [sys.executable, *command_line.split()], capture_output=True, timeout=60
    )
    assert (process.returncode, process.stderr) == (130, b"Interrupted.\n")


def test_sigint_stops_benchmark_workers_with_one_message():
    command_line = "-m duelrank bench --seeds 1000 --jobs 2"
    with subprocess.Popen(
        [sys.executable, *command_line.split()], stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        time.sleep(3)
        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate(timeout=30)[1], process.returncode) == (b"Interrupted.\n", 130)
