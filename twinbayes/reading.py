"""Plain CSV files."""

import csv
from pathlib import Path

import pandas as pd

from analytic.spec import InputError


def read_table(path: Path) -> pd.DataFrame:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = [[cell.strip() for cell in line] for line in csv.reader(file)]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if not lines:
        raise InputError(f"{path} is empty")
    for number, line in enumerate(lines, start=1):
        if line and len(line) != len(lines[0]):
            raise InputError(f"{path}, line {number}: {len(line)} cells, not {len(lines[0])}")
    return pd.DataFrame([line for line in lines[1:] if line], columns=lines[0]).replace("", None)
