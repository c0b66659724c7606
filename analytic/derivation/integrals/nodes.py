"""What is left after collapsing, as weighted points: by integration, by sums, or by both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from analytic.derivation.integrals.quadrature.ends import Continued
from analytic.derivation.integrals.quadrature.marginals import QuadratureMarginal, RejectionSampler
from analytic.derivation.integrals.quadrature.nested import LARGEST_ERROR, Quadrature
from analytic.derivation.integrals.quadrature.plane import Entry, Plane, peak_of, peaks_of
from analytic.distributions.base import Concatenated, Distribution
from analytic.distributions.mixture import Weights
from analytic.numerics.tolerances import DEEPEST
from analytic.probing.effort import Stopped, Unconverged
from analytic.probing.multistart import missed_modes
from analytic.probing.part import Metered
from analytic.spec import Array
from analytic.spec.density import Points, repeated

# A quadrature with less error than this has left no tail that is worth continuing.
_GOOD_ENOUGH = 1e-9
# So many nodes give a median.
_TYPICAL = 33


@dataclass(frozen=True, eq=False)
class Nodes:
    """`points`, `marginals` and `draw` are about the variables that were left.

    `error` covers the total and the moments, and is None if nothing was integrated. `sole` is
    the marginal of what was left, if that is one continuous number and nothing else. `missed`
    returns the rows of some points that lead to a mode which the nodes lack. `coordinates` puts
    points on the unconstrained scale. `mapped` makes weighted points from rows of so many uniform
    numbers, which unlike the nodes of a quadrature fill the space.
    """

    points: Points
    weights: Weights
    log_total: float
    draw: Callable[[int, np.random.Generator], Points]
    marginals: Mapping[str, Distribution] = field(default_factory=dict)
    error: float | None = None
    sole: QuadratureMarginal | None = None
    missed: Callable[[Points], Array] = lambda _: np.zeros(0, dtype=int)
    coordinates: Callable[[Points], Array] | None = None
    mapped: tuple[int, Callable[[Array], tuple[Points, Array]]] | None = None
    #: By their number, some rows that stand for all and their weights, once those are found.
    calibrated: dict[int, tuple[Array, Array]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.weights.fine)


def single_node(density: Metered) -> Nodes:
    """With nothing left, the density is a constant: the evidence."""
    log_total = float(density.log_density(repeated(density.start, 1))[0])
    return Nodes({}, Weights.exact(np.ones(1)), log_total, lambda _count, _rng: {})


def _weighted_points(found: Quadrature) -> tuple[Points, Weights]:
    (kept,) = np.nonzero(found.log_shares() > -DEEPEST)

    def diverges(values: Array) -> Array:
        logs = np.full((len(found.free), values.shape[1]), -np.inf)
        logs[kept] = np.log(np.nan_to_num(values, nan=0.0))
        return found.diverges(logs)

    fine, coarse = (np.exp(found.log_shares(coarse)[kept]) for coarse in (False, True))
    weights = Weights(fine, coarse, found.outermost[kept], diverges)
    return found.plane.points(found.free[kept]), weights


def _values(points: Points, entry: Entry) -> Array:
    name, index = entry
    return points[name].reshape(len(points[name]), -1)[:, index]


def own_moments(values: Array, weights: Weights) -> Array:
    """A mean is infinite if one tail's is, and undefined if both are or if it is out of reach."""
    middle = np.median(values[weights.systematic_sample(_TYPICAL)])
    above, below = weights.mean_of(np.maximum(np.outer(values - middle, [1, -1]), 0))
    mean = middle + above - below
    (variance,) = weights.mean_of((values[:, None] - (mean if np.isfinite(mean) else middle)) ** 2)
    return np.array([mean, np.inf if np.isinf([above, below]).any() else variance])


def _marginal(found: Quadrature, others: tuple[Array, Weights] | None = None) -> QuadratureMarginal:
    """`others` are the first axis's values and weights in another order of integration."""
    points, weights = _weighted_points(found)
    moments = own_moments(_values(points, found.plane.axes[0]), weights)
    moments[np.isfinite(moments) & (found.moment_errors > LARGEST_ERROR)] = np.nan
    # A tail that is out of reach in one order may be seen to diverge in the other.
    if others and np.isnan(moments).any():
        seen = own_moments(*others)
        moments = np.where(np.isnan(moments) & np.isinf(seen), seen, moments)
    return QuadratureMarginal(found, *moments)


def _gap(marginal: QuadratureMarginal, log_total: float, values: Array, shares: Array) -> float:
    """Return how far another quadrature's total and moments are from a marginal's own."""
    mean, variance = marginal.moments()
    gaps = [marginal.quadrature.log_total - log_total]
    if np.isfinite(mean):
        gaps.append(shares @ (values - mean) / (shares @ np.abs(values - mean)))
    if np.isfinite(mean + variance):
        gaps.append(shares @ (values - mean) ** 2 / variance - 1)
    return float(np.abs(gaps).max())


def _quadrature(density: Metered, hints: Points) -> Quadrature:
    plane = Plane(density)
    peaks = peaks_of(plane, hints)
    try:
        found = Quadrature(plane, peaks)
        if found.error < _GOOD_ENOUGH:
            return found
    except Stopped:
        if not (continued := Continued.of(plane)):
            raise
        return Quadrature(continued, peaks_of(continued, hints))
    continued = Continued.of(plane)
    return Quadrature(continued, peaks_of(continued, hints)) if continued else found


def _reordered(found: Quadrature, first: Entry) -> Quadrature:
    plane = Plane(found.plane.density, first)
    modes = found.plane.points(np.array([peak.position for peak in found.peaks]))
    return Quadrature(
        plane, [peak_of(plane, position, local=True) for position in plane.locate(modes)]
    )


def integrated(density: Metered, hints: Points) -> Nodes:
    """Each entry's marginal takes a quadrature with that entry outermost, and all must agree."""
    found = _quadrature(density, hints)
    points, weights = _weighted_points(found)
    first = found.plane.axes[0]
    entries = [(name, k) for name, values in points.items() for k in range(values[0].size)]
    own = {first: _marginal(found)}
    others = {entry: _values(points, entry) for entry in entries if entry != first}
    for entry, values in others.items():
        own[entry] = _marginal(_reordered(found, entry), (values, weights))
    error = sum(marginal.error for marginal in own.values())
    for entry, values in others.items():
        if not _gap(own[entry], found.log_total, values, weights.fine) <= error:
            raise Unconverged(f"two orders of integration over {found.names} disagree")
    of_name = {name: [own[entry] for entry in entries if entry[0] == name] for name in points}
    marginals = {n: Concatenated.in_order((len(each),), each) for n, each in of_name.items()}
    sole = own[first] if found.size == 1 else None
    rejection = RejectionSampler(found)

    def draw(count: int, rng: np.random.Generator) -> Points:
        free = sole.free_at(rng.random(count))[:, None] if sole else rejection(count, rng)
        return found.plane.points(free)

    def missed(others: Points) -> Array:
        height = partial(found.plane.heights, top=found.peak.height)
        return missed_modes(found.plane, height, found.peaks, found.plane.locate(others))

    def mapped(levels: Array) -> tuple[Points, Array]:
        if sole:
            return found.plane.points(sole.free_at(levels[:, 0])[:, None]), np.ones(len(levels))
        free, ratios = rejection.proposed(levels.T)
        return found.plane.points(free), ratios

    nodes = Nodes(points, weights, found.log_total, draw, marginals, error, sole, missed)
    return replace(nodes, coordinates=found.plane.locate, mapped=(1 if sole else 3, mapped))
