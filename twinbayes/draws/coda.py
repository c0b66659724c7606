"""CODA, which JAGS and BUGS write: an index of each node's lines, and a file for each chain."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analytic.spec import InputError
from twinbayes.draws.chains import in_order
from twinbayes.tables.text_files import TableFile

_INDEX_LINE = re.compile(r"\s*\"?([A-Za-z.].*?)\"?\s+(\d{1,18})\s+(\d{1,18})\s*", re.ASCII)
_CHAIN_LINE = re.compile(r"\s*\d+\s+[-+.\d]\S*\s*", re.ASCII)
_LONGEST_LINE = 1000


def kind_of(file: TableFile) -> str | None:
    """Return ``index`` or ``chain``, if the first line is that of such a file."""
    with file.open_text() as (text, _):
        line = text.readline(_LONGEST_LINE)
    if (match := _INDEX_LINE.fullmatch(line)) and int(match[2]) == 1:
        return "index"
    return "chain" if _CHAIN_LINE.fullmatch(line) else None


def read_coda(files: Sequence[TableFile], notes: list[str]) -> list[pd.DataFrame]:
    indices = [file for file in files if kind_of(file) == "index"]
    if len(indices) != 1 or len(files) < 2:
        problem = f"{files[0].source} looks like CODA"
        raise InputError(f"{problem}; give one index file and its chain files together")
    index, spans, end = indices[0], [], 0
    for number, line in enumerate(_lines(index), start=1):
        match = _INDEX_LINE.fullmatch(line)
        if not match or not end + 1 == int(match[2]) <= int(match[3]):
            raise InputError(f"{index.source}, line {number}: expected NAME {end + 1} LAST_LINE")
        spans.append((match[1], slice(end, int(match[3]))))
        end = int(match[3])
    return [_chain(file, spans, index.source, notes) for file in files if file is not index]


def _lines(file: TableFile) -> list[str]:
    with file.open_text() as (text, _):
        return text.read().rstrip().splitlines()


def _chain(
    file: TableFile, spans: Sequence[tuple[str, slice]], index: str, notes: list[str]
) -> pd.DataFrame:
    source, pairs, frames = file.source, [], []
    for number, line in enumerate(_lines(file), start=1):
        try:
            step, value = line.replace("NA", "nan").split()
            pairs.append((float(int(step)), float(value)))
        except (ValueError, OverflowError):
            raise InputError(f"{source}, line {number}: expected ITERATION VALUE") from None
    if len(pairs) != (promised := spans[-1][1].stop):
        raise InputError(f"{source} has {len(pairs):,} lines, but {index} lists {promised:,}")
    for name, span in spans:
        steps, values = np.array(pairs[span]).T
        if np.any(np.diff(steps) <= 0):
            raise InputError(
                f"{source}: the iterations of {name} do not rise; is {index} its index?"
            )
        frames.append(pd.DataFrame({name: values}, pd.MultiIndex.from_product([[source], steps])))
    return in_order(frames, source, notes)[0]
