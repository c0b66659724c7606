"""Claims that the entries of a vector or a matrix have the dependence of a joint distribution.

`multivariate` turns a draw into parts that should be independent and uniform. Each part is tested,
then each pair's correlation, and then the sum and the length of all the parts' Normal scores, in
which small errors add up.
"""

from functools import partial

import numpy as np
from scipy import special, stats

from analytic.spec import Array
from validation.core.claim import Claim, Reader
from validation.core.draws import Draws
from validation.mcmc.averages import SelectedMeans
from validation.mcmc.from_scipy import Continuous
from validation.mcmc.multivariate import Parts
from validation.mcmc.shape import Shape, quantiles_of

# In a longer vector, only each entry's largest correlation is tested in full.
_ALL_PAIRS_UP_TO = 64
# The sd of (2u - 1)(2v - 1), for independent uniforms.
_PRODUCT_SD = 1 / 3
# Keeps Normal scores finite.
_OFF_THE_ENDS = 1e-15
# Rounding is tried in a few random directions, and the largest effect is multiplied for safety.
_DIRECTIONS_TRIED, _SAFETY = 2, 2.0
# A part whose level moves by more than this on average is dominated by rounding.
_LARGE_MOVE = 0.01

#: Draws as they were stored, and how far rounding may have moved each entry.
type Stored = tuple[Array, Array]


def dependence_claims(name: str, parts: Parts, read: Reader, stored: Stored | None) -> list[Claim]:
    """Claim that each part is uniform, that no two are correlated, and that their totals fit."""
    count = len(parts.labels)

    def levels(draws: Draws) -> Array:
        if levels not in draws.memo:
            u = parts.levels(read(draws).astype(float))
            # Where rounding makes a level undefined, its reach is 1, so a random level will do.
            draws.memo[levels] = np.where(np.isnan(u), draws.rng(0).random(u.shape), u)
        return draws.memo[levels]

    def total_levels(draws: Draws) -> Array:
        return _levels_of(_sum_and_length(_scores(levels(draws))), count)

    reach, total_reach = (None, None) if stored is None else _reaches(parts, *stored)
    names = [f"{name}, {label}" for label in parts.labels]
    totals = [f"{name}, sum of all parts", f"{name}, distance from the centre"]
    of_totals = Continuous(stats.uniform(), (2,), total_reach)
    claims = [
        Claim(names, levels, Continuous(stats.uniform(), (count,), reach), diagnosed=False),
        Claim(totals, total_levels, of_totals, diagnosed=False),
        Claim([*map(quantiles_of, totals)], total_levels, Shape(of_totals)),
    ]
    if not parts.paired:
        return claims
    moved = np.zeros(count) if reach is None else reach.mean(axis=(0, 1))
    if count > _ALL_PAIRS_UP_TO:
        rest = np.arange(1, count)
        labels = [f"largest correlation of {name}[{k}] with an earlier entry" for k in rest]
        slack = 2 * (moved[rest] + moved.max())
        null = SelectedMeans(np.zeros(len(rest)), np.full(len(rest), _PRODUCT_SD), slack, rest)
        return [*claims, Claim(labels, partial(_largest_products, levels), null)]
    for later in range(1, count):
        slack = 2 * (moved[:later] + moved[later])
        labels = [f"correlation of {name}[{k}] and {name}[{later}]" for k in range(later)]
        null = SelectedMeans(np.zeros(later), np.full(later, _PRODUCT_SD), slack)
        claims.append(Claim(labels, partial(_products, levels, later), null))
    return claims


def _products(levels: Reader, later: int, draws: Draws) -> Array:
    u = levels(draws)
    return np.asarray((2 * u[..., :later] - 1) * (2 * u[..., later, None] - 1))


def _largest_products(levels: Reader, draws: Draws) -> Array:
    """Multiply each part by the earlier one with which it is most correlated."""
    centred = 2 * levels(draws) - 1
    pooled = centred.reshape(-1, centred.shape[-1])
    partners = np.tril(np.abs(pooled.T @ pooled), -1).argmax(axis=1)
    return np.asarray(centred[..., 1:] * centred[..., partners[1:]])


def _scores(levels: Array) -> Array:
    return np.asarray(special.ndtri(np.clip(levels, _OFF_THE_ENDS, 1 - _OFF_THE_ENDS)))


def _sum_and_length(scores: Array) -> Array:
    return np.stack([scores.sum(axis=-1), np.linalg.norm(scores, axis=-1)], axis=-1)


def _levels_of(totals: Array, count: int) -> Array:
    """Of `count` independent Normal scores, the sum is Normal and the length is chi."""
    sums, lengths = totals[..., 0], np.maximum(totals[..., 1], 0)
    return np.stack([special.ndtr(sums / count**0.5), special.chdtr(count, lengths**2)], axis=-1)


def _reaches(parts: Parts, values: Array, reach: Array) -> tuple[Array, Array]:
    """Return how far rounding may have moved the parts and their totals, by moving the draws."""
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        levels = parts.levels(values)
        scores, count = _scores(levels), levels.shape[-1]
        totals = _sum_and_length(scores)
        moved, shifts = np.zeros_like(levels), np.zeros_like(totals)
        for _ in range(_DIRECTIONS_TRIED):
            step = reach * rng.choice([-1, 1], values.shape)
            for other in (parts.levels(values + step), parts.levels(values - step)):
                moved = np.maximum(moved, np.abs(other - levels))
                # Any move at random lengthens a long vector, but undoing the rounding shortens it.
                shifts = np.maximum(shifts, np.abs(_sum_and_length(_scores(other) - scores)))
        # A level that rounding has pushed to its very end shows no move, wherever it came from.
        moved[(np.abs(levels - 0.5) >= 0.5 - 1e-9) & (moved.mean(axis=(0, 1)) > _LARGE_MOVE)] = 1
        ends = [_levels_of(totals + side * _SAFETY * shifts, count) for side in (-1, 1)]
        totals_moved = np.abs(ends - _levels_of(totals, count)).max(axis=0)
    return np.fmin(_SAFETY * moved, 1), np.fmin(totals_moved, 1)
