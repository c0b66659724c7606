"""The time to write a report, beside that of an older checkout.

Each side validates the table in a process of its own, and times its first report, as a user's is.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import show

TABLES = ("car", "mushroom")
REPEATS = 3


def one_report(table: str) -> dict[str, float]:
    from twinbayes import validate

    result = validate(table, target="class")
    with TemporaryDirectory() as folder:
        start = time.process_time()
        result.write_report(report := Path(folder, "report.html"))
        seconds = time.process_time() - start
        figures, megabytes = report.read_text().count("<img "), report.stat().st_size / 1e6
    return {"seconds": seconds, "figures": figures, "megabytes": megabytes}


def in_checkout(checkout: Path, table: Path) -> dict[str, float]:
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    command = [sys.executable, __file__, "--one", str(table)]
    return json.loads(subprocess.check_output(command, env=environment))


def compare(tables: Path, older: Path, names: list[str]) -> None:
    for name in names:
        # The sides take turns, so that a busy spell of the machine meets both.
        runs = [
            [
                in_checkout(side, tables / f"{name}.csv")
                for side in (Path(__file__).parents[1], older)
            ]
            for _ in range(REPEATS)
        ]
        ours, theirs = (
            min(side, key=lambda run: run["seconds"]) for side in zip(*runs, strict=True)
        )
        show(f"{name}, CPU time of the report", ours["seconds"], theirs["seconds"])
        for what in ("figures", "megabytes"):
            print(f"  {what}: {ours[what]:.3g} beside {theirs[what]:.3g}", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--one", table]:
            print(json.dumps(one_report(table)))
        case [tables, older, *names]:
            compare(Path(tables), Path(older), names or list(TABLES))
        case _:
            raise SystemExit(f"usage: python {sys.argv[0]} FOLDER OLDER_CHECKOUT [car] [mushroom]")
