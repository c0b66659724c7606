"""A hidden Markov model's two kinds of file: a fit's counts, and probabilities written by hand."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat

from analytic.markov import HiddenMarkov
from analytic.spec import Array, require_known
from twinbayes.tables.documents import Document, checked, read_toml

#: The fields of a `MarkovModel`, by name.
type Fields = Mapping[str, Any]

FORMAT, VERSION = "twinbayes-hmm", 1
# The fields that a file holds as they are.
_PLAIN = ("method", "prior", "states", "symbols")


class _Columns(Document):
    """The columns that hold each step's symbol and state, and the one that parts the sequences."""

    symbol: str | None = None
    sequence: str | None = None
    state: str | None = None


class _Fitted(_Columns):
    format: Literal["twinbayes-hmm"]
    version: Literal[1]
    method: Literal["exact", "approximate"]
    prior: str
    states: list[str]
    symbols: list[str]
    counts: dict[Literal["start", "transition", "emission"], list[list[NonNegativeFloat]]]


class _Written(_Columns):
    start: dict[str, float]
    transition: dict[str, dict[str, float]]
    emission: dict[str, dict[str, float]]


def file_content(model: Fields) -> dict[str, object]:
    header = {"format": FORMAT, "version": VERSION, **model["columns"]}
    counts = {name: table.tolist() for name, table in model["counts"].items()}
    return header | {key: model[key] for key in _PLAIN} | {"counts": counts}


def fields_of(content: Mapping[str, Any]) -> Fields:
    counts = {name: np.array(table) for name, table in content["counts"].items()}
    columns = {role: content[role] for role in _Columns.model_fields}
    return {key: content[key] for key in _PLAIN} | {"counts": counts, "columns": columns}


def checked_fields(content: object) -> Fields:
    return fields_of(checked(_Fitted, content).model_dump())


def read_written(path: Path) -> Fields:
    """Read a TOML file of probabilities, in which one that is not named is 0.

    They are held as the counts of a model without a prior, whose means they then are.
    """
    notes: list[str] = []
    file = read_toml(_Written, path, notes)
    states = list(file.start)
    symbols = list(dict.fromkeys(symbol for row in file.emission.values() for symbol in row))
    named = set(file.emission).union(file.transition, *file.transition.values())
    require_known("state", sorted(named), states)

    def table(rows: Mapping[str, Mapping[str, float]], columns: Sequence[str]) -> Array:
        return np.array([[rows.get(s, {}).get(name, 0.0) for name in columns] for s in states])

    start = np.array([*file.start.values()])
    transition, emission = table(file.transition, states), table(file.emission, symbols)
    HiddenMarkov(start=start, transition=transition, emission=emission)  # Building it checks them.
    counts = {"start": start[None], "transition": transition, "emission": emission}
    model = {"method": "given", "prior": "ml", "states": states, "symbols": symbols}
    return {**fields_of(file.model_dump() | model | {"counts": counts}), "notes": notes}
