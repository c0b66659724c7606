"""The forward, backward and best-path recursions, compiled because they cannot be vectorised.

Each step is scaled to add up to 1, as in Rabiner (1989). `emitted` has a row per symbol and a last
row of ones, which the code -1 of a gap selects. By step, `symbols` and `states` hold what was
observed, or -1, and `first` flags the start of a sequence.
"""

import numpy as np
from numba import njit

from analytic.spec import Array

# A state that falls this far behind could underflow and be lost, though it may yet recover.
_TINY = 1e-100


@njit(cache=True)  # type: ignore[untyped-decorator]
def forward(
    start: Array, transition: Array, emitted: Array, symbols: Array, states: Array, first: Array
) -> tuple[Array, Array, bool]:
    """Return the filtered probabilities, each step's likelihood, and whether they are in range."""
    steps, size = len(symbols), len(start)
    filtered, scales = np.empty((steps, size)), np.empty(steps)
    for t in range(steps):
        total = 0.0
        for j in range(size):
            reached = start[j]
            if not first[t]:
                reached = 0.0
                for i in range(size):
                    reached += filtered[t - 1, i] * transition[i, j]
            value = reached * emitted[symbols[t], j] if states[t] < 0 or states[t] == j else 0.0
            if 0 < value < _TINY:
                return filtered, scales, False
            filtered[t, j] = value
            total += value
        if total == 0:
            return filtered, scales, False
        scales[t] = total
        for j in range(size):
            filtered[t, j] /= total
    return filtered, scales, True


@njit(cache=True)  # type: ignore[untyped-decorator]
def backward(transition: Array, filtered: Array, first: Array) -> tuple[Array, Array]:
    """Return the smoothed probabilities, and the expected number of each transition."""
    size = len(transition)
    smoothed, moves, gain = filtered.copy(), np.zeros((size, size)), np.empty(size)
    for t in range(len(first) - 2, -1, -1):
        if first[t + 1]:
            continue
        for j in range(size):
            reached = 0.0
            for i in range(size):
                reached += filtered[t, i] * transition[i, j]
            gain[j] = smoothed[t + 1, j] / reached if reached > 0 else 0.0
        for i in range(size):
            total = 0.0
            for j in range(size):
                move = filtered[t, i] * transition[i, j] * gain[j]
                moves[i, j] += move
                total += move
            smoothed[t, i] = total
    return smoothed, moves


@njit(cache=True)  # type: ignore[untyped-decorator]
def _log_total(logs: Array) -> float:
    peak = logs.max()
    return peak if peak == -np.inf else peak + np.log(np.exp(logs - peak).sum())


@njit(cache=True)  # type: ignore[untyped-decorator]
def in_logs(
    start: Array, transition: Array, emitted: Array, symbols: Array, states: Array, first: Array
) -> tuple[Array, Array, Array, Array]:
    """Do both passes on logs: slower, and safe at any range. Only the likelihoods stay logs."""
    steps, size = len(symbols), len(start)
    filtered, reached, scales = np.empty((steps, size)), np.empty((steps, size)), np.empty(steps)
    for t in range(steps):
        for j in range(size):
            reached[t, j] = start[j] if first[t] else _log_total(filtered[t - 1] + transition[:, j])
            allowed = states[t] < 0 or states[t] == j
            filtered[t, j] = reached[t, j] + emitted[symbols[t], j] if allowed else -np.inf
        scales[t] = _log_total(filtered[t])
        if scales[t] > -np.inf:
            filtered[t] -= scales[t]
    smoothed, moves = filtered.copy(), np.zeros((size, size))
    for t in range(steps - 2, -1, -1):
        if not first[t + 1]:
            gain = np.where(reached[t + 1] > -np.inf, smoothed[t + 1] - reached[t + 1], -np.inf)
            for i in range(size):
                move = filtered[t, i] + transition[i] + gain
                moves[i] += np.exp(move)
                smoothed[t, i] = _log_total(move)
    return np.exp(filtered), scales, np.exp(smoothed), moves


@njit(cache=True)  # type: ignore[untyped-decorator]
def viterbi(
    start: Array, transition: Array, emitted: Array, symbols: Array, states: Array, first: Array
) -> tuple[Array, float]:
    """Return the most probable states and the log of their joint with the symbols, from logs."""
    steps, size = len(symbols), len(start)
    came_from = np.empty((steps, size), dtype=np.int32)
    best, following = np.zeros(size), np.empty(size)
    for t in range(steps):
        for j in range(size):
            top, source = -np.inf, 0
            for i in range(size):
                score = best[i] + (start[j] if first[t] else transition[i, j])
                if score > top:
                    top, source = score, i
            allowed = states[t] < 0 or states[t] == j
            following[j] = top + emitted[symbols[t], j] if allowed else -np.inf
            came_from[t, j] = source
        for j in range(size):
            best[j] = following[j]
    path = np.empty(steps, dtype=np.int64)
    path[-1] = best.argmax()
    for t in range(steps - 1, 0, -1):
        path[t - 1] = came_from[t, path[t]]
    return path, best.max()
