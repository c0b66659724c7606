"""A hidden Markov model with named states and symbols, and its two kinds of file."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import NonNegativeFloat

from analytic.markov import HiddenMarkov, MarkovPosterior, markov_priors
from analytic.markov.posterior import at_means
from analytic.numerics.mixture import Mixture
from analytic.spec import Array, InputError, unknown_name
from twinbayes.tables.documents import Document, read_toml, read_versioned
from validation.core.files import Destination, write_text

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


@dataclass(frozen=True, kw_only=True, eq=False)
class MarkovFile:
    """`method` is exact or approximate for a fit; for ``given``, `counts` holds probabilities."""

    states: Sequence[str]
    symbols: Sequence[str]
    counts: Mapping[str, Array]
    prior: str
    method: str
    columns: Mapping[str, str | None]

    @cached_property
    def weights(self) -> dict[str, Array]:
        priors = markov_priors(len(self.states), len(self.symbols), self.prior)
        if {n: table.shape for n, table in self.counts.items()} != {
            n: p.shape for n, p in priors.items()
        }:
            raise InputError("the counts do not fit the states and symbols")
        return {name: prior + self.counts[name] for name, prior in priors.items()}

    @cached_property
    def chain(self) -> HiddenMarkov:
        """The model at the posterior means."""
        return at_means(self.weights)

    @property
    def posterior(self) -> MarkovPosterior | None:
        exact = self.method == "exact" and self.prior != "ml"
        return MarkovPosterior(Mixture.of([self.weights])) if exact else None

    def save(self, path: Destination) -> None:
        if self.method == "given":
            raise InputError("this model was written by hand, and its TOML file is its saved form")
        content = {
            "format": FORMAT,
            "version": VERSION,
            "method": self.method,
            "prior": self.prior,
            **self.columns,
        }
        counts = {name: table.tolist() for name, table in self.counts.items()}
        names = {"states": self.states, "symbols": self.symbols}
        write_text(
            json.dumps(content | names | {"counts": counts}, ensure_ascii=False) + "\n", path
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a fitted model's JSON file, or a TOML file of probabilities by name."""
        if Path(path).suffix.lower() == ".toml":
            return cls._written(read_toml(_Written, Path(path)))
        file = read_versioned(_Fitted, Path(path), FORMAT, VERSION)
        try:
            counts = {str(name): np.array(table) for name, table in file.counts.items()}
            names = file.model_dump(include={"states", "symbols", "prior", "method"})
            model = cls(
                counts=counts, columns=file.model_dump(include={*_Columns.model_fields}), **names
            )
            _ = model.chain
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}") from error
        return model

    @classmethod
    def _written(cls, file: _Written) -> Self:
        states, symbols = (
            list(file.start),
            list(dict.fromkeys(s for row in file.emission.values() for s in row)),
        )
        for name in {
            *file.transition,
            *file.emission,
            *(s for row in file.transition.values() for s in row),
        } - set(states):
            raise unknown_name("state", name, states)

        def table(rows: Mapping[str, Mapping[str, float]], columns: Sequence[str]) -> Array:
            return np.array(
                [[rows.get(state, {}).get(name, 0.0) for name in columns] for state in states]
            )

        chain = HiddenMarkov(
            start=np.array([*file.start.values()]),
            transition=table(file.transition, states),
            emission=table(file.emission, symbols),
        )
        counts = {
            "start": chain.start[None],
            "transition": chain.transition,
            "emission": chain.emission,
        }
        columns = file.model_dump(include={*_Columns.model_fields})
        return cls(
            states=states,
            symbols=symbols,
            counts=counts,
            prior="ml",
            method="given",
            columns=columns,
        )
