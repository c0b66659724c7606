"""CODA, which JAGS and BUGS write: an index of each node's lines, and a file for each chain."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analytic.spec import Array, InputError
from twinbayes.draws.chains import Chain, in_order
from twinbayes.tables.table_file import TableFile

_INDEX_LINE = re.compile(r"\s*\"?([A-Za-z.].*?)\"?\s+(\d{1,18})\s+(\d{1,18})\s*", re.ASCII)
_CHAIN_LINE = re.compile(r"\s*\d+\s+[-+.\d]\S*\s*", re.ASCII)
_LONGEST_LINE = 1000


def _first_line(file: TableFile) -> str:
    with file.open_text() as (text, _):
        return text.readline(_LONGEST_LINE)


def is_index(file: TableFile) -> bool:
    match = _INDEX_LINE.fullmatch(_first_line(file))
    return match is not None and int(match[2]) == 1


def is_chain(file: TableFile) -> bool:
    return _CHAIN_LINE.fullmatch(_first_line(file)) is not None


def _lines(file: TableFile) -> list[str]:
    with file.open_text() as (text, _):
        return text.read().rstrip().splitlines()


def read_coda(files: Sequence[TableFile], notes: list[str]) -> list[Chain]:
    indices = [file for file in files if is_index(file)]
    if len(indices) != 1 or len(files) < 2:
        raise InputError(
            f"{files[0].source} looks like CODA; give one index file and its chain files together"
        )
    spans = _spans(indices[0])
    others = (file for file in files if file is not indices[0])
    return [_chain(file, spans, indices[0].source, notes) for file in others]


def _spans(file: TableFile) -> list[tuple[str, slice]]:
    spans, end = [], 0
    for number, line in enumerate(_lines(file), start=1):
        match = _INDEX_LINE.fullmatch(line)
        if not match or not end + 1 == int(match[2]) <= int(match[3]):
            raise InputError(f"{file.source}, line {number}: expected NAME {end + 1} LAST_LINE")
        spans.append((match[1], slice(end, int(match[3]))))
        end = int(match[3])
    return spans


def _pairs(file: TableFile) -> Array:
    pairs = []
    for number, line in enumerate(_lines(file), start=1):
        try:
            step, value = line.replace("NA", "nan").split()
            pairs.append((float(int(step)), float(value)))
        except (ValueError, OverflowError):
            raise InputError(f"{file.source}, line {number}: expected ITERATION VALUE") from None
    return np.array(pairs)


def _chain(
    file: TableFile, spans: Sequence[tuple[str, slice]], index: str, notes: list[str]
) -> Chain:
    pairs, promised = _pairs(file), spans[-1][1].stop
    if len(pairs) != promised:
        raise InputError(f"{file.source} has {len(pairs):,} lines, but {index} lists {promised:,}")
    frames = []
    for name, span in spans:
        steps, values = pairs[span].T
        if np.any(np.diff(steps) <= 0):
            raise InputError(
                f"{file.source}: the iterations of {name} do not rise; is {index} its index?"
            )
        keys = pd.MultiIndex.from_product([[file.source], steps])
        frames.append(pd.DataFrame({name: values}, keys))
    (chain,) = in_order(frames, file.source, notes)
    return chain
