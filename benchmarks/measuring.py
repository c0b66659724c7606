"""Timing for the benchmarks."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

TWINBAYES = Path(sys.executable).with_name("twinbayes")


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def process(*command: object) -> Cost:
    """Run a command that must succeed; return its wall time and peak memory, workers included."""
    start, peak = time.perf_counter(), 0
    child = psutil.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
    while child.poll() is None:
        with suppress(psutil.Error, subprocess.TimeoutExpired):
            peak = max(peak, sum(own.memory_info().rss for own in (child, *child.children())))
            child.wait(0.05)
    if child.returncode:
        raise SystemExit(f"exit code {child.returncode} from {command}")
    return Cost(round(time.perf_counter() - start, 3), round(peak / 2**20))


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
        f"{what}: {ours:.4g} {unit} beside {theirs:.4g} {unit}, ratio {theirs / ours:.2f}",
        flush=True,
    )


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(
        tables_folder() / f"{name}.csv", dtype=str, keep_default_na=False, na_values=[""]
    )


def resampled(table: pd.DataFrame, rows: int) -> pd.DataFrame:
    return table.sample(rows, replace=True, random_state=0).reset_index(drop=True)
