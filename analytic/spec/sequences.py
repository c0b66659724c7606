"""Sequences of symbols, and the priors of a hidden Markov model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from analytic.spec import limits
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError
from analytic.spec.priors import Prior
from analytic.spec.rows import MISSING

#: One sequence of numbers from 0, or a list of such sequences.
type NumberedSteps = Array | Sequence[int] | Sequence[Array | Sequence[int]]
type SequencesLike = Sequences | NumberedSteps


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequences end to end. A symbol or a state is a number from 0, or `MISSING`.

    `first` flags the first step of each sequence.
    """

    symbols: Array
    states: Array
    first: Array

    @classmethod
    def of(cls, symbols: SequencesLike, states: NumberedSteps | None = None) -> "Sequences":
        """Build from one sequence or a list of them; `states` holds any that were observed."""
        if isinstance(symbols, Sequences):
            return symbols
        parts = _parts(symbols)
        known = _parts([np.full(len(p), MISSING) for p in parts] if states is None else states)
        if [*map(len, known)] != [*map(len, parts)]:
            raise InputError("each sequence needs as many states as symbols")
        first = np.zeros(sum(map(len, parts)), dtype=bool)
        first[np.cumsum([0, *map(len, parts)])[:-1]] = True
        return cls(np.concatenate(parts), np.concatenate(known), first)

    def __len__(self) -> int:
        return len(self.symbols)

    @property
    def owners(self) -> Array:
        """The number of the sequence that each step belongs to."""
        return np.cumsum(self.first) - 1

    def take(self, steps: Array | slice) -> Self:
        """Return whole sequences, picked by a mask or a slice of their steps."""
        return type(self)(self.symbols[steps], self.states[steps], self.first[steps])

    def require_within(self, states: int, symbols: int) -> None:
        checks = ("state", self.states, states - 1), ("symbol", self.symbols, symbols - 1)
        for what, codes, last in checks:
            if len(codes) and not MISSING <= codes.min() <= codes.max() <= last:
                raise InputError(f"each {what} must be a number from 0 to {last}, or -1 if missing")


def _parts(given: NumberedSteps) -> list[Array]:
    nested = given if len(given) and np.ndim(given[0]) else [given]
    parts = [np.asarray(part) for part in nested]
    if any(part.ndim != 1 or part.dtype.kind not in "iu" or not len(part) for part in parts):
        raise InputError("a sequence must be one or more whole numbers")
    return [part.astype(np.int64, copy=False) for part in parts]


def markov_priors(states: int, symbols: int, prior: Prior | str = "k2") -> dict[str, Array]:
    """Return the Dirichlet weights of the start, transition and emission tables.

    Returns
    -------
    dict[str, Array]
        The weights by row and column, under ``start``, ``transition`` and ``emission``.

    Examples
    --------
    >>> markov_priors(states=2, symbols=3, prior="jeffreys")["emission"].tolist()
    [[0.5, 0.5, 0.5], [0.5, 0.5, 0.5]]
    """
    rule = Prior.parse(prior) if isinstance(prior, str) else prior
    if states < 1 or symbols < 1:
        raise InputError("a hidden Markov model needs at least one state and one symbol")
    limits.TABLE_CELLS.enforce(states * (states + symbols), "the hidden Markov model")
    shapes = {"start": (1, states), "transition": (states, states), "emission": (states, symbols)}
    return {name: np.full(s, rule.cell_weight(s[1], 1 / s[0])) for name, s in shapes.items()}
