"""Names the wrong number in a posterior that has failed the density check, from PyMC's density."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from analytic.spec import Array
from validation.core.check import Check, Verdict

#: PyMC's log density as a function of one variable's parameters, with the others held.
type Slice = Callable[[Array], float]

# A fit through a few points magnifies their rounding by up to about this much.
_MAGNIFIED = 16


def diagnosed(checks: Sequence[Check], finding: Callable[[], str | None]) -> list[Check]:
    """Put a `finding` before the first check's detail, if that check has failed."""
    first, *others = checks
    if first.verdict == Verdict.DISAGREE:
        # The verdict stands whatever goes wrong in explaining it.
        with suppress(Exception), np.errstate(all="ignore"):
            if sentence := finding():
                first = replace(first, detail=f"{sentence} ({first.detail})")
    return [first, *others]


def coefficients(values: Sequence[float], terms: Sequence[Array]) -> Array:
    """Return the multiples of `terms` that, with a constant, add up to `values` at each point."""
    return np.linalg.solve(np.column_stack([*terms, np.ones(len(values))]), values)[:-1]


def mismatch(right: float, claimed: float, error: float) -> str | None:
    """Return ``4, not 5``, or None if the two are equal for all that `error` lets one tell."""
    if not abs(right - claimed) > _MAGNIFIED * error:
        return None
    decimals = int(np.ceil(-np.log10(abs(right - claimed)))) + 3
    known = int(-np.log10(_MAGNIFIED * error))
    return f"{round(right, min(decimals, known + 1)):.15g}, not {round(claimed, decimals):.15g}"


def wrong_weight(
    density: Slice, claimed: Array, label: Callable[[int], str], noise: float
) -> str | None:
    """Name the first cell of a table whose `claimed` Dirichlet weight is not PyMC's.

    Moving mass among some cells of a row changes log p - log q only if one of their weights is
    wrong. Halving finds the first such cell with a few dozen evaluations, whatever the size.
    """
    states = claimed.shape[1]
    uniform = np.full(claimed.shape, 1 / states)
    jitter = np.exp(np.random.default_rng(0).uniform(-3, 3, claimed.shape))

    def gap(table: Array) -> float:
        return density(table) - float(np.sum((claimed - 1) * np.log(table)))

    def differs(last: int) -> bool:
        moved = np.arange(claimed.size).reshape(claimed.shape) <= last
        scale = (uniform * moved).sum(axis=1) / (jitter * moved).sum(axis=1)
        return abs(gap(np.where(moved, jitter * scale[:, None], uniform)) - at_uniform) > 2 * noise

    at_uniform = gap(uniform)
    last = bisect_left(range(claimed.size), True, key=differs)
    if last == claimed.size:
        return None
    # The first cell of a row cannot move alone, so the cell before may be the wrong one.
    pair, shares, values = [last - 1, last], np.array([0.02, 0.5, 0.98]), []
    for share in shares:
        table = uniform.copy()
        table.flat[pair] = 2 / states * np.array([share, 1 - share])
        values.append(density(table))
    weights = 1 + coefficients(values, [np.log(shares), np.log1p(-shares)])
    for cell, weight in zip(pair, weights, strict=True):
        if numbers := mismatch(weight, claimed.flat[cell], noise):
            return f"{label(cell)} has the weight {numbers}"
    return None
