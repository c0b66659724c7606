"""Helpers for tests of what a check leaves running."""

import time
from contextlib import suppress
from pathlib import Path

import psutil

# Makes a temporary folder, a child, and a daemon: an orphan in a session of its own.
STARTS_OTHERS = """
import os, subprocess, tempfile, time
tempfile.mkdtemp()
child = subprocess.Popen(["sleep", "600"]).pid
daemon = int(subprocess.check_output("sleep 600 >&- & echo $!", shell=True, start_new_session=True))
with open("pids.part", "w") as file:
    print(os.getpid(), child, daemon, file=file)
os.rename("pids.part", "pids")
"""


def eventually(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds()


def started():
    """Wait for STARTS_OTHERS to have run in this folder, and return the ids of its processes."""
    assert eventually(Path("pids").exists)
    return [int(word) for word in Path("pids").read_text().split()]


def survivors(pids, seconds):
    def running():
        return [pid for pid in pids if _is_running(pid)]

    eventually(lambda: not running(), seconds)
    return running()


def _is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
