"""Checks a hidden Markov model's recursions by brute force.

For a small chain, the joint probability of every short sequence with every state path is listed as
PyMC's model writes it. Filtering, smoothing, best paths and forecasts are sums or maxima over that
table, which the recursions must reproduce.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import special

from analytic.markov import HiddenMarkov
from analytic.markov.posterior import at_means
from analytic.spec import MISSING, Array
from analytic.spec.sequences import Sequences
from models.markov import state_paths
from models.summed import Cells
from models.tables import random_table
from validation.core.check import Check
from validation.twins.answers import ROUNDING, clipped_log, equal_check
from validation.twins.tables import ByTable

# Every path of every sequence is listed, so the chain is cut down to these sizes.
_STEPS, _MOST_STATES, _MOST_SYMBOLS = 4, 3, 2
# Tables without a pattern show faults that a model's own can hide, such as a transposition.
_RANDOM_CHAINS = 7


def decoding_checks(weights: ByTable, rng: np.random.Generator) -> list[Check]:
    """Decode short sequences under the first states and symbols of `weights`, and at random."""
    states = min(len(weights["emission"]), _MOST_STATES)
    reduced = {name: table[:states, :states] for name, table in weights.items()}
    reduced["emission"] = weights["emission"][:states, :_MOST_SYMBOLS]
    chains = [reduced]
    chains += [
        {name: np.sqrt(random_table(table.shape, rng)) for name, table in reduced.items()}
        for _ in range(_RANDOM_CHAINS)
    ]
    cells, sequences = Cells(reduced), list(product(range(_MOST_SYMBOLS), repeat=_STEPS))
    used = np.concatenate([state_paths(cells, symbols).cells for symbols in sequences])
    # Symbols and known states: each full sequence, a missing symbol, a known state, short ones.
    asked = [(list(symbols), [MISSING] * _STEPS) for symbols in sequences]
    asked += [([0, MISSING, 1], [MISSING] * 3), ([1, 0, 0], [MISSING, 1, MISSING])]
    asked += [([0], [MISSING]), ([0, 1], [MISSING] * 2)]
    claimed, right = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    for tables in chains:
        logs = cells.flatten({n: special.log_softmax(np.log(t), axis=1) for n, t in tables.items()})
        joint = np.exp(logs[used].sum(axis=1)).reshape([_MOST_SYMBOLS] * _STEPS + [states] * _STEPS)
        for name, answer, from_paths in _answers(at_means(tables), joint, asked):
            claimed[name] += answer.flat
            right[name] += from_paths.flat
    return [equal_check(name, claimed[name], right[name], ROUNDING) for name in claimed]


def _given(joint: Array, symbols: list[int], states: list[int]) -> Array:
    """Return `joint`, which has an axis per symbol and then per state, times the evidence."""
    mask = np.zeros(joint.shape)
    unknown = [MISSING] * (_STEPS - len(symbols))
    codes = [*symbols, *unknown, *states, *unknown]
    mask[tuple(slice(None) if code == MISSING else code for code in codes)] = 1
    return joint * mask


def _marginal(joint: Array, *axes: int) -> Array:
    return np.einsum(joint, range(joint.ndim), axes) / joint.sum()


def _answers(
    chain: HiddenMarkov, joint: Array, asked: list[tuple[list[int], list[int]]]
) -> Iterator[tuple[str, Array, Array]]:
    """Yield each kind of answer for all the sequences at once, and what `joint` gives."""
    seen = Sequences.of(*zip(*asked, strict=True))
    paths = np.split(chain.best_path(seen), np.flatnonzero(seen.first)[1:])
    filtered, smoothed, steps, chosen, best = [], [], [], [], []
    for (symbols, states), path in zip(asked, paths, strict=True):
        stages = [_given(joint, symbols[:t], states[:t]) for t in range(len(symbols) + 1)]
        axes = range(_STEPS, _STEPS + len(symbols))
        filtered += [_marginal(stage, axis) for stage, axis in zip(stages[1:], axes, strict=True)]
        smoothed += [_marginal(stages[-1], axis) for axis in axes]
        steps += list(np.diff(np.log([stage.sum() for stage in stages])))
        # Paths can tie, so they are compared by their probability.
        by_path = _marginal(stages[-1], *axes)
        chosen.append(by_path[tuple(path)])
        best.append(by_path.max())
    yield "filtered states", chain.filter(seen), np.array(filtered)
    yield "smoothed states", chain.smooth(seen), np.array(smoothed)
    yield "log likelihood of each step", chain.step_log_likelihoods(seen), np.array(steps)
    yield "log probability of the best path", clipped_log(chosen), clipped_log(best)
    short = [pair for pair in asked if len(pair[0]) <= _STEPS - 2]
    ahead = chain.forecast(Sequences.of(*zip(*short, strict=True)), 2)
    for name, claimed, first in zip(("states", "symbols"), ahead, (_STEPS, 0), strict=True):
        right = [
            _marginal(_given(joint, symbols, states), first + len(symbols) + step)
            for symbols, states in short
            for step in range(2)
        ]
        yield f"forecast {name}", claimed, np.array(right)
