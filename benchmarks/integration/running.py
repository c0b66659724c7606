"""Runs one job for each seed, and appends a line of JSON as each finishes."""

import json
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

type Row = dict[str, Any]


def run(job: Callable[[int], Row], heads: list[Row], workers: int, path: Path) -> list[Row]:
    """Each of `heads` has a seed, and whatever else is known of the case before it runs."""
    rows = []
    calls = (delayed(_attempt)(job, head) for head in heads)
    for row in Parallel(workers, return_as="generator_unordered")(calls):
        line = json.dumps(row)
        with path.open("a") as file:
            print(line, file=file)
        print(line, flush=True)
        rows.append(row)
    return rows


def read(path: Path) -> list[Row]:
    """Where a case was run again, its last line counts."""
    rows = map(json.loads, path.read_text().splitlines())
    return list({(row["trial"], row["seed"]): row for row in rows}.values())


def _attempt(job: Callable[[int], Row], head: Row) -> Row:
    try:
        return head | job(head["seed"])
    except Exception as error:
        # An exception fails the trial, but does not cost it the other seeds.
        traceback.print_exc()
        return head | {"exception": f"{type(error).__name__}: {error}"}
