"""Sequences in a table: a row for each step, or a cell for each sequence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from analytic.markov import Sequences
from analytic.spec import Array, InputError
from twinbayes.arguments import TableData
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import Chunk, Column, ReadOptions
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.opening import parts_of
from twinbayes.tables.schema import Schema, Unseen
from validation.core.keywords import split

ROLES = ("symbol", "sequence", "state")


@dataclass(frozen=True, eq=False)
class SequenceTable:
    """The steps in the table's order, as columns ``sequence``, ``symbol`` and maybe ``state``."""

    steps: Chunk
    notes: list[str]

    @classmethod
    def read(
        cls,
        data: TableData,
        options: Mapping[str, Any],
        view: Callable[[Column], Column] = lambda x: x,
    ) -> Self:
        """With the option ``symbol``, ``sequence`` groups the rows. Without, it holds sequences.

        `view` gives each column as a model that is already fitted knows it.
        """
        named = {role: options[role] for role in ROLES if options.get(role)}
        symbol, sequence = named.get("symbol"), named.get("sequence")
        if not (symbol or sequence):
            raise InputError(
                "name the column of symbols with --symbol, or of whole sequences with --sequence"
            )
        reading = ReadOptions(**split(options, ReadOptions)[0], expected=tuple(named.values()))
        dataset = Dataset(parts_of(data, reading))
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
                if symbol and role == "sequence":
                    # Other spellings of a sequence's name must not split it.
                    labels[:] = [*map(Spelling(keep_case=True).key, labels)]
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
        columns = {role: _column(values, literal) for role, values in texts.items()}
        return cls(Chunk(len(texts["symbol"]), columns, dataset.first.source), dataset.notes)

    @cached_property
    def order(self) -> Array:
        """The table's steps, sequence by sequence."""
        return np.argsort(self.steps.columns["sequence"].codes, kind="stable")

    @cached_property
    def names(self) -> Array:
        """Each step's sequence, in that order."""
        owners = self.steps.columns["sequence"]
        return np.array(owners.texts, dtype=object)[owners.codes[self.order]]

    def coded(self, schema: Schema, unseen: Unseen | None) -> Sequences:
        steps, order = self.steps, self.order
        symbols = schema.code(steps, ["symbol"], unseen).codes("symbol")
        states = schema.code(steps, steps.columns.keys() & {"state"}, None).codes("state")
        first = np.diff(steps.columns["sequence"].codes[order], prepend=-1) != 0
        return Sequences(symbols[order].astype(np.int64), states[order].astype(np.int64), first)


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
    by_step = {"symbol": [step for seen in symbols for step in seen]}
    by_step["sequence"] = [
        str(number) for number, seen in enumerate(symbols, start=1) for _ in seen
    ]
    if "state" in cells:
        by_step["state"] = []
        for number, (path, seen) in enumerate(zip(steps(cells["state"]), symbols, strict=True), 1):
            if path and len(path) != len(seen):
                sizes = f"{len(seen)} symbols but {len(path)} states"
                raise InputError(f"sequence {number} has {sizes}")
            by_step["state"] += path or [""] * len(seen)
    return by_step
