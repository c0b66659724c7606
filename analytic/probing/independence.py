"""Which unknowns are independent: those in which the log density is additive.

For log density f, a and b are independent if f(a', b') - f(a, b) equals the sum of the changes from
moving each alone. That is tested to within rounding, at pairs of points.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from analytic.numerics.batches import batches
from analytic.numerics.tolerances import rounding
from analytic.probing.part import Metered, Units
from analytic.probing.points import Probes, cycled, representable
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, count_of, joined, repeated, take

#: Log densities, and the size of their terms.
type Evaluation = Sequence[Array]

_FEWEST_FINITE_POINTS = 8


@dataclass(frozen=True, eq=False)
class Additivity:
    """The change in the log density when several parts move together, and the sum of each one's."""

    together: Array
    apart: Array
    tolerance: Array

    @classmethod
    def of(
        cls, base: Evaluation, alone: Sequence[Evaluation], together: Evaluation, epsilon: float
    ) -> Self:
        apart = sum(logs - base[0] for logs, _ in alone)
        size = together[1] + sum(size for _, size in alone) + (len(alone) - 1) * base[1]
        return cls(together[0] - base[0], np.asarray(apart), rounding(size, epsilon))

    @property
    def excess(self) -> Array:
        return self.together - self.apart

    @property
    def fails(self) -> Array:
        """Without a shared constraint, the parts can move together exactly when each can."""
        one_sided = np.isfinite(self.together) != np.isfinite(self.apart)
        return one_sided | (np.isfinite(self.excess) & (np.abs(self.excess) > self.tolerance))


def merged(pieces: Sequence[Units]) -> dict[str, Array]:
    names = dict.fromkeys(name for piece in pieces for name in piece)
    return {n: np.sort(np.concatenate([p[n] for p in pieces if n in p])) for n in names}


def _mixed(points: Points, others: Points, units: Units) -> dict[str, Array]:
    """Return `points`, with the values of `units` taken from `others`."""
    mixed = dict(points)
    for name, which in units.items():
        mixed[name] = np.array(points[name])
        mixed[name][:, which] = others[name][:, which]
    return mixed


def _differ(points: Points, others: Points, units: Units) -> Array:
    unequal = [(points[n][:, which] != others[n][:, which]) for n, which in units.items()]
    return np.any([flags.reshape(len(flags), -1).any(axis=1) for flags in unequal], axis=0)


def touching(density: Metered, moved: Units, pieces: Sequence[Units], around: Points) -> Array:
    """Say for each piece whether it interacts with `moved`. An untestable piece counts as yes."""
    here, there = take(around, slice(-1)), take(around, slice(1, None))
    pairs, shifted = count_of(here), _mixed(here, there, moved)
    everything = [{}, *pieces]
    results = []
    for block in batches(len(everything), 2 * pairs * density.width):
        tries = [_mixed(at, there, piece) for piece in everything[block] for at in (here, shifted)]
        results.append(np.reshape(density.log_density_and_size(joined(*tries)), (2, -1, 2, pairs)))
    found = np.concatenate(results, axis=1)
    # The log density with nothing moved, with `moved` alone, with a piece alone, and with both.
    (base, shift), (each, both) = np.moveaxis(found[:, 0], 1, 0), np.moveaxis(found[:, 1:], 2, 0)
    interacts = Additivity.of(base, [shift, each], both, density.epsilon).fails
    tested = np.isfinite(base[0] + each[0] + both[0]) & _differ(here, there, moved)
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


@np.errstate(all="ignore")
def separates(
    density: Density,
    name: str,
    probes: Probes,
    base: Point,
    rng: np.random.Generator,
    *,
    by_entry: bool,
) -> bool:
    """Whether the log density is shown to be a term in `name` plus a term in the other variables.

    With `by_entry`, its entries must also separate from each other. `base` has a positive density.
    """
    if len(density.variables) == 1 and not by_entry:
        return True
    far = representable(probes.far, density.variables)
    typical = cycled(probes.bulk, count_of(far))
    # Every far value of either side meets an ordinary value of the other.
    crossed = [{**far, name: typical[name]}, {**typical, name: far[name]}]
    points = joined(probes.bulk, far, *(crossed if len(density.variables) > 1 else ()))
    count = count_of(points)
    # Any two entries land on different sides of a random split half of the time.
    moved = rng.random(points[name].shape) < 0.5 if by_entry else np.array(True)
    own = repeated(base, count) | {name: np.where(moved, points[name], base[name])}
    rest = {**points, name: np.where(moved, base[name], points[name])}
    both, first, second, neither = map(
        density.log_density_and_size, (points, own, rest, repeated(base, 1))
    )
    found = Additivity.of(neither, [first, second], both, density.epsilon)
    return bool(not found.fails.any() and np.isfinite(found.apart).sum() >= _FEWEST_FINITE_POINTS)
