"""A hidden Markov model with known probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analytic.markov import recursions
from analytic.numerics.logspace import log
from analytic.spec import Array, InputError
from analytic.spec.observations import numbers
from analytic.spec.sequences import Sequences

_SMALLEST_SAFE = 1e-90


@dataclass(frozen=True, kw_only=True, eq=False)
class HiddenMarkov:
    """P(first state), P(next state | state) and P(symbol | state), with a row per state.

    Methods take one sequence of symbol numbers, a list of them, or `Sequences`. Results have a
    row for each step, with the sequences end to end.
    """

    start: Array
    transition: Array
    emission: Array

    def __post_init__(self) -> None:
        size = len(self.start)
        for name, shape in (("start", ()), ("transition", (size,)), ("emission", (size,))):
            table = numbers(getattr(self, name), name)
            object.__setattr__(self, name, np.ascontiguousarray(table))
            if table.shape[:-1] != shape or (name == "transition" and table.shape[-1] != size):
                raise InputError(f"{name} has the shape {table.shape}, but there are {size} states")
            if np.any(table < 0) or not np.allclose(table.sum(axis=-1), 1, rtol=0, atol=1e-9):
                raise InputError(f"each row of {name} must be probabilities that add up to 1")

    def _arguments(self, data: Any) -> tuple[list[Array], tuple[Array, Array, Array]]:
        seen = Sequences.of(data)
        seen.require_within(*self.emission.shape)
        emitted = np.ascontiguousarray(np.vstack([self.emission.T, np.ones(len(self.start))]))
        return [self.start, self.transition, emitted], (seen.symbols, seen.states, seen.first)

    def _passes(self, data: Any, *, both: bool) -> tuple[Any, ...]:
        """Return the filtered probabilities and step logs, then the smoothed ones and the moves."""
        tables, steps = self._arguments(data)
        if all(table[table > 0].min() > _SMALLEST_SAFE for table in tables):
            filtered, scales, in_range = recursions.forward(*tables, *steps)
            if in_range:
                later = recursions.backward(self.transition, filtered, steps[2]) if both else ()
                return filtered, scales, True, *later
        filtered, logs, *later_in_logs = recursions.in_logs(*map(log, tables), *steps)
        return filtered, logs, False, *later_in_logs

    def _possible(self, data: Any, *, both: bool) -> tuple[Any, ...]:
        filtered, steps, scaled, *later = self._passes(data, both=both)
        if not scaled and steps.min() == -np.inf:
            raise InputError(f"step {np.isinf(steps).argmax() + 1} is impossible under this model")
        return filtered, steps, scaled, *later

    def step_log_likelihoods(self, data: Any) -> Array:
        """Return log P(each step | the earlier steps of its sequence)."""
        _, steps, scaled, *_ = self._passes(data, both=False)
        return np.log(steps) if scaled else steps

    def log_likelihood(self, data: Any) -> float:
        return float(self.step_log_likelihoods(data).sum())

    def filter(self, data: Any) -> Array:
        """Return P(state | the symbols so far)."""
        return self._possible(data, both=False)[0]

    def smooth(self, data: Any) -> Array:
        """Return P(state | the whole sequence)."""
        return self._possible(data, both=True)[3]

    def best_path(self, data: Any) -> Array:
        """Return the jointly most probable states."""
        tables, steps = self._arguments(data)
        path, log_joint = recursions.viterbi(*map(log, tables), *steps)
        if log_joint == -np.inf:
            self._possible(data, both=False)
        return path

    def forecast(self, data: Any, steps: int = 1) -> tuple[Array, Array]:
        """Return P(state) and P(symbol) by sequence and by step after its end."""
        if not 1 <= steps <= 10**6:
            raise InputError("a forecast needs from 1 to 1,000,000 steps")
        seen = Sequences.of(data)
        ahead = [self.filter(seen)[np.roll(seen.first, -1)]]
        for _ in range(steps):
            ahead.append(ahead[-1] @ self.transition)
        states = np.stack(ahead[1:], axis=1)
        return states, states @ self.emission

    def expected_counts(self, data: Any) -> tuple[float, dict[str, Array]]:
        """Return the log likelihood, and how often each cell is expected to have been used."""
        seen = Sequences.of(data)
        _, steps, scaled, smoothed, moves = self._possible(seen, both=True)
        shifted, size = seen.symbols + 1, self.emission.shape[1] + 1
        counts = {
            "start": smoothed[seen.first].sum(axis=0, keepdims=True),
            "transition": moves,
            "emission": np.array([np.bincount(shifted, own, size)[1:] for own in smoothed.T]),
        }
        return float((np.log(steps) if scaled else steps).sum()), counts
