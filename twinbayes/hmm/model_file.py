"""A hidden Markov model's two kinds of file: a fit's counts, and probabilities written by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat

from analytic.markov import HiddenMarkov
from analytic.spec import Array, InputError, require_known
from twinbayes.hmm.record import MarkovRecord
from twinbayes.tables.documents import Document, read_toml, read_versioned

FORMAT, VERSION = "twinbayes-hmm", 1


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


def file_content(model: MarkovRecord) -> dict[str, object]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "method": model.method,
        "prior": model.prior,
        **model.columns,
        "states": list(model.states),
        "symbols": list(model.symbols),
        "counts": {name: table.tolist() for name, table in model.counts.items()},
    }


def from_file_content(content: Mapping[str, Any]) -> MarkovRecord:
    return MarkovRecord(
        counts={name: np.array(table) for name, table in content["counts"].items()},
        columns={role: content[role] for role in _Columns.model_fields},
        **{key: content[key] for key in ("states", "symbols", "prior", "method")},
    )


def read_model(path: Path) -> MarkovRecord:
    if path.suffix.lower() == ".toml":
        notes: list[str] = []
        return replace(_from_written(read_toml(_Written, path, notes)), notes=notes)
    file = read_versioned(_Fitted, path, FORMAT, VERSION)
    try:
        model = from_file_content(file.model_dump())
        _ = model.chain  # Building it checks the counts.
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error
    return model


def _from_written(file: _Written) -> MarkovRecord:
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
    columns = file.model_dump(include={*_Columns.model_fields})
    return MarkovRecord(
        states=states, symbols=symbols, counts=counts, prior="ml", method="given", columns=columns
    )
