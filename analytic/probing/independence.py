"""Which unknowns depend on each other: moving both is not the sum of moving each."""

from collections.abc import Sequence

import numpy as np

from analytic.numerics.batches import batches
from analytic.numerics.tolerances import rounding
from analytic.probing.part import Metered, Units
from analytic.spec import Array
from analytic.spec.density import Points, count_of, joined, take


def merged(pieces: Sequence[Units]) -> dict[str, Array]:
    names = dict.fromkeys(name for piece in pieces for name in piece)
    return {n: np.sort(np.concatenate([p[n] for p in pieces if n in p])) for n in names}


def _mixed(points: Points, others: Points, units: Units) -> dict[str, Array]:
    mixed = dict(points)
    for name, which in units.items():
        mixed[name] = np.array(points[name])
        mixed[name][:, which] = others[name][:, which]
    return mixed


def _differ(points: Points, others: Points, units: Units) -> Array:
    unequal = [(points[n][:, which] != others[n][:, which]) for n, which in units.items()]
    return np.any([flags.reshape(len(flags), -1).any(axis=1) for flags in unequal], axis=0)


def touching(density: Metered, moved: Units, pieces: Sequence[Units], around: Points) -> Array:
    """Say for each piece whether it depends on `moved`. One that could not be tested does."""
    here, there = take(around, slice(-1)), take(around, slice(1, None))
    pairs, shifted = count_of(here), _mixed(here, there, moved)
    everything = [{}, *pieces]
    results = []
    for block in batches(len(everything), 2 * pairs * density.width):
        tries = [_mixed(at, there, piece) for piece in everything[block] for at in (here, shifted)]
        results.append(np.reshape(density.log_density_and_size(joined(*tries)), (2, -1, 2, pairs)))
    logs, sizes = np.concatenate(results, axis=1)
    effects, alive = logs[:, 1] - logs[:, 0], np.isfinite(logs)
    tolerance = rounding(sizes[1:].sum(axis=1) + sizes[0].sum(axis=0), density.epsilon)
    interacts = np.abs(effects[1:] - effects[0]) > tolerance
    # Without a shared constraint, both can move exactly when each can.
    interacts |= alive[0, 0] & (alive[1:, 1] != (alive[1:, 0] & alive[0, 1]))
    tested = alive[1:].all(axis=1) & _differ(here, there, moved)
    tested &= np.reshape([_differ(here, there, piece) for piece in pieces], tested.shape)
    return interacts.any(axis=1) | ~tested.any(axis=1)


def independent_groups(density: Metered, pieces: Sequence[Units], around: Points) -> list[Units]:
    """Join the pieces that depend on each other, directly or through others."""
    groups: list[Units] = []
    left = list(pieces)
    while left:
        members = newest = [left.pop(0)]
        while newest and left:
            flags = touching(density, merged(newest), left, around)
            newest = [piece for piece, flag in zip(left, flags, strict=True) if flag]
            left = [piece for piece, flag in zip(left, flags, strict=True) if not flag]
            members = members + newest
        units = merged(members)
        groups.append({name: units[name] for name in density.variables if name in units})
    return groups
