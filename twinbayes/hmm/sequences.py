"""Sequences in a table: a row for each step, or a cell for each sequence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analytic.spec import InputError
from twinbayes.arguments import TableData
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import Chunk, Column, ReadOptions
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.opening import parts_of


@dataclass(frozen=True)
class SequenceColumns:
    symbol: str | None = None
    sequence: str | None = None
    state: str | None = None


@dataclass(frozen=True, eq=False)
class SequenceTable:
    """The steps in the table's order, as columns ``sequence``, ``symbol`` and maybe ``state``."""

    steps: Chunk
    notes: list[str]

    @classmethod
    def read(
        cls,
        data: TableData,
        reading: ReadOptions,
        roles: SequenceColumns,
        view: Callable[[Column], Column] = lambda column: column,
    ) -> Self:
        """With `symbol`, `sequence` groups the rows. Without, its cells are whole sequences.

        `view` gives each column as a model that is already fitted knows it.
        """
        symbol, sequence = roles.symbol, roles.sequence
        named = {role: name for role, name in vars(roles).items() if name}
        if not (symbol or sequence):
            raise InputError(
                "name the column of symbols with --symbol, or of whole sequences with --sequence"
            )
        dataset = Dataset(parts_of(data, replace(reading, expected=tuple(named.values()))))
        texts: dict[str, list[str]] = {role: [] for role in named}
        literal = bool(symbol)
        for chunk in map(Chunk.unweighted, dataset.chunks("Reading")):
            # In a table of one column, a blank row is a step whose symbol is missing.
            filled = chunk if symbol and len(chunk.columns) == 1 else chunk.without_blanks()
            for role, name in named.items():
                column = view(filled.column(name))
                labels = np.array([*column.labels, ""], dtype=object)
                # In a step's cell, NA may be one of a model's own symbols or states.
                is_step = symbol and role != "sequence"
                labels[:-1][column.blanks if is_step else column.gaps(Spelling())] = ""
                texts[role] += labels[column.codes].tolist()
                literal &= column.literal
        if not symbol:
            texts = _split(texts)
        if not texts["symbol"]:
            raise InputError(f"{dataset.first.source} has no steps")
        texts.setdefault("sequence", ["1"] * len(texts["symbol"]))
        if "" in texts["sequence"]:
            step = texts["sequence"].index("") + 1
            raise InputError(f"step {step} belongs to no sequence: its {sequence!r} is missing")
        texts["sequence"] = [*map(Spelling(keep_case=True).key, texts["sequence"])]
        columns = {role: _column(values, literal) for role, values in texts.items()}
        return cls(Chunk(len(texts["symbol"]), columns, dataset.first.source), dataset.notes)


def _column(texts: list[str], literal: bool) -> Column:
    column = Column.of_text(texts)
    empty = column.spread([text == "" for text in column.values], False)
    return replace(column, codes=np.where(empty, -1, column.codes), literal=literal)


def _split(cells: dict[str, list[str]]) -> dict[str, list[str]]:
    """Split at spaces or commas; if no cell has any, into characters."""

    def steps(texts: list[str]) -> list[list[str]]:
        separated = any(" " in text or "," in text for text in texts)
        return [text.replace(",", " ").split() if separated else list(text) for text in texts]

    symbols = steps(cells["sequence"])
    split = {"symbol": [step for seen in symbols for step in seen]}
    split["sequence"] = [str(number) for number, seen in enumerate(symbols, start=1) for _ in seen]
    if "state" in cells:
        split["state"] = []
        for number, (path, seen) in enumerate(zip(steps(cells["state"]), symbols, strict=True), 1):
            if path and len(path) != len(seen):
                sizes = f"{len(seen)} symbols but {len(path)} states"
                raise InputError(f"sequence {number} has {sizes}")
            split["state"] += path or [""] * len(seen)
    return split
