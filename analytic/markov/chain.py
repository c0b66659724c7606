"""A hidden Markov model with known probabilities."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from analytic.markov import recursions
from analytic.numerics.logspace import log
from analytic.spec import Array, InputError
from analytic.spec.network import are_probabilities
from analytic.spec.observations import numbers
from analytic.spec.sequences import Sequences, SequencesLike

# With no smaller entry, one step cannot underflow before the recursion notices.
_SMALLEST_SAFE = 1e-90


class _Passes(NamedTuple):
    """The forward pass's filtered states and log likelihoods, by step.

    The smoothed states and the expected transitions, `moves`, come from the backward pass. They are
    empty unless it was run.
    """

    filtered: Array
    step_logs: Array
    smoothed: Array = np.empty(0)
    moves: Array = np.empty(0)

    def possible(self) -> Self:
        """Return the passes, or refuse a step that has the probability 0."""
        if (impossible := np.isinf(self.step_logs)).any():
            raise InputError(f"step {impossible.argmax() + 1} is impossible under this model")
        return self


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
            if not are_probabilities(table):
                raise InputError(f"each row of {name} must be probabilities that add up to 1")

    def _arguments(self, data: SequencesLike) -> tuple[list[Array], tuple[Array, Array, Array]]:
        seen = Sequences.of(data)
        seen.require_within(*self.emission.shape)
        emitted = np.ascontiguousarray(np.vstack([self.emission.T, np.ones(len(self.start))]))
        return [self.start, self.transition, emitted], (seen.symbols, seen.states, seen.first)

    def _passes(self, data: SequencesLike, *, smooth: bool = False) -> _Passes:
        """Run forward, and to `smooth` backward too: on logs only where scaling would underflow."""
        tables, steps = self._arguments(data)
        if all(table[table > 0].min() > _SMALLEST_SAFE for table in tables):
            filtered, scales, in_range = recursions.forward(*tables, *steps)
            if in_range:
                later = recursions.backward(self.transition, filtered, steps[2]) if smooth else ()
                return _Passes(filtered, np.log(scales), *later)
        return _Passes(*recursions.in_logs(*map(log, tables), *steps))

    def step_log_likelihoods(self, data: SequencesLike) -> Array:
        """Return log P(each step | the earlier steps of its sequence)."""
        return self._passes(data).step_logs

    def log_likelihood(self, data: SequencesLike) -> float:
        return float(self.step_log_likelihoods(data).sum())

    def filter(self, data: SequencesLike) -> Array:
        """Return P(state | the symbols so far)."""
        return self._passes(data).possible().filtered

    def smooth(self, data: SequencesLike) -> Array:
        """Return P(state | the whole sequence)."""
        return self._passes(data, smooth=True).possible().smoothed

    def best_path(self, data: SequencesLike) -> Array:
        """Return the jointly most probable states."""
        tables, steps = self._arguments(data)
        path, log_joint = recursions.viterbi(*map(log, tables), *steps)
        if log_joint == -np.inf:
            self._passes(data).possible()
        return path

    def forecast(self, data: SequencesLike, steps: int = 1) -> tuple[Array, Array]:
        """Return P(state) and P(symbol) by sequence and by step after its end."""
        if not 1 <= steps <= 10**6:
            raise InputError("a forecast needs from 1 to 1,000,000 steps")
        seen = Sequences.of(data)
        ahead = [self.filter(seen)[np.roll(seen.first, -1)]]
        for _ in range(steps):
            ahead.append(ahead[-1] @ self.transition)
        states = np.stack(ahead[1:], axis=1)
        return states, states @ self.emission

    def expected_counts(self, data: SequencesLike) -> tuple[float, dict[str, Array]]:
        """Return the log likelihood, and how often each cell is expected to have been used."""
        seen = Sequences.of(data)
        _, step_logs, smoothed, moves = self._passes(seen, smooth=True).possible()
        shifted, size = seen.symbols + 1, self.emission.shape[1] + 1
        counts = {
            "start": smoothed[seen.first].sum(axis=0, keepdims=True),
            "transition": moves,
            "emission": np.array([np.bincount(shifted, state, size)[1:] for state in smoothed.T]),
        }
        return float(step_logs.sum()), counts
