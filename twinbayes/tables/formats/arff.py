"""Weka's ARFF: dense or sparse rows, each with an optional weight.

The parser is ours, since neither SciPy's nor liac-arff reads weights, tabs or trailing comments.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from analytic.spec import InputError, limits
from twinbayes.tables.columns import Chunk, Table
from twinbayes.tables.formats.arff_attributes import Attribute, attribute_of
from twinbayes.tables.formats.arff_tokens import CLOSE, COMMA, OPEN, Token, tokens_of, values_of
from twinbayes.tables.layout import refuse_repeated
from twinbayes.tables.table_file import TableFile

_SAMPLE_CHARACTERS = 2**18
_START = re.compile(r"(?:\s*+%.*+)*+\s*@relation\b", re.IGNORECASE)

type Lines = Iterator[tuple[int, str]]


def recognises(file: TableFile) -> bool:
    with file.open_text() as (text, _):
        return bool(_START.match(text.read(_SAMPLE_CHARACTERS)))


def open_table(file: TableFile) -> Table:
    source = file.source
    limits.WHOLE_FILE_BYTES.enforce(file.path.stat().st_size, source)
    with file.open_text() as (text, _):
        lines = enumerate(text, start=1)
        attributes = _header(lines, source)
        refuse_repeated([attribute.name for attribute in attributes], source)
        weights = _read_rows(lines, attributes, source)
    columns = {attribute.name: attribute.column(len(weights)) for attribute in attributes}
    notes, weighted = file.encoding_notes(), any(weight != 1 for weight in weights)
    if weighted:
        notes.append(f"{source}: each row counts as often as its weight in braces says")
    chunk = Chunk(len(weights), columns, source, weights=np.array(weights) if weighted else None)
    return Table.in_memory(chunk, notes)


@contextmanager
def _at_line(source: str, number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot read {source} as ARFF, line {number}: {error}") from None


def _header(lines: Lines, source: str) -> list[Attribute]:
    """Read up to and including ``@data``."""
    attributes = []
    for number, line in lines:
        # The relation's name is not used, so it need not be well formed.
        if line.lstrip().lower().startswith("@relation"):
            continue
        with _at_line(source, number):
            if not (tokens := tokens_of(line)):
                continue
            keyword = tokens[0].lower()
            if keyword == "@attribute":
                attributes.append(attribute_of(tokens[1:]))
            elif keyword == "@data" and attributes and len(tokens) == 1:
                return attributes
            else:
                raise InputError(f"{line.strip()[:60]!r} is neither an @attribute nor a lone @data")
    raise InputError(f"cannot read {source} as ARFF: it has no @data line")


def _read_rows(lines: Lines, attributes: Sequence[Attribute], source: str) -> list[float]:
    """Hand each cell to its attribute, and return the rows' weights."""
    weights: list[float] = []
    for number, line in lines:
        with _at_line(source, number):
            if not (tokens := tokens_of(line)):
                continue
            row = _Instance.of(tokens, len(attributes))
            for position, value in row.cells.items():
                attributes[position].add(len(weights), value)
            weights.append(row.weight)
    return weights


@dataclass(frozen=True)
class _Instance:
    """`cells` has the values that are written, by their attribute's position. None is missing."""

    cells: dict[int, str | None]
    weight: float

    @classmethod
    def of(cls, tokens: list[Token], width: int) -> "_Instance":
        weight = 1.0
        if len(tokens) > 3 and tokens[-3] == OPEN and tokens[-1] == CLOSE:
            weight = _weight(tokens[-2])
            tokens = tokens[:-4] if tokens[-4] == COMMA else tokens[:-3]
        if tokens[:1] == [OPEN] and tokens[-1] == CLOSE:
            return cls(_sparse_cells(values_of(tokens[1:-1]), width), weight)
        values = values_of(tokens)
        if len(values) == width + 1 and tokens[-1] == COMMA:
            values.pop()
        if len(values) != width:
            raise InputError(f"{len(values)} value(s), but there are {width} attributes")
        return cls(dict(enumerate(values)), weight)


def _sparse_cells(values: list[str | None], width: int) -> dict[int, str | None]:
    if len(values) % 2:
        raise InputError("a sparse row needs a value after each attribute's number")
    cells: dict[int, str | None] = {}
    for index, value in zip(values[::2], values[1::2], strict=True):
        if not (index and re.fullmatch("[0-9]{1,9}", index) and int(index) < width):
            raise InputError(f"{index or '?'!r} is not an attribute's number, 0 to {width - 1}")
        if int(index) in cells:
            raise InputError(f"the attribute number {index} is repeated")
        cells[int(index)] = value
    return cells


def _weight(text: str) -> float:
    try:
        weight = float(text)
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"{text!r}: a weight must be a number, at least 0")
    return weight
