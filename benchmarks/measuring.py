"""Timing for the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

TWINBAYES = Path(sys.executable).with_name("twinbayes")


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def process(*command: object) -> Cost:
    """Run a command that must succeed; return its wall time and its peak resident memory."""
    start = time.perf_counter()
    child = subprocess.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"exit code {os.waitstatus_to_exitcode(status)} from {command}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def best(call: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest wall time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def tables_folder() -> Path:
    if len(sys.argv) < 2:
        raise SystemExit(f"usage: python {sys.argv[0]} FOLDER (with car.csv, mushroom.csv, ...)")
    return Path(sys.argv[1])


def show(what: str, ours: float, theirs: float, unit: str = "s") -> None:
    print(
        f"{what}: {ours:.3g} {unit} beside {theirs:.3g} {unit}, ratio {theirs / ours:.2f}",
        flush=True,
    )
