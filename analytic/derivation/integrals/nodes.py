"""Weighted points (nodes) that stand for the posterior of the variables which no rule removed.

Quadrature, quasi-Monte Carlo and sums all return `Nodes`. This file also has the entry to
quadrature, `integrated`, which integrates once with each parameter on the outer axis. That gives
each one's marginal, and the orders check each other.
"""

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

# A quadrature with less error than this has no tail that is worth extrapolating.
_GOOD_ENOUGH = 1e-9
_NODES_FOR_A_MEDIAN = 33


@dataclass(frozen=True, eq=False)
class Nodes:
    """An integral or a sum over the variables that were left, as weighted points.

    Attributes
    ----------
    log_total
        The log of the integral.
    error
        Bounds the error of `log_total`, and of the moments in sds. None for an exact sum.
    scalar_marginal
        The marginal of what was left, if that is a single continuous parameter.
    missed
        From points, the rows that lead uphill to a mode which the nodes lack.
    coordinates
        From points to rows on the unconstrained scale.
    from_uniforms
        A dimension, and a map from rows of that many uniform numbers to weighted points. Unlike a
        quadrature's nodes, those points fill the space.
    """

    points: Points
    weights: Weights
    log_total: float
    draw: Callable[[int, np.random.Generator], Points]
    marginals: Mapping[str, Distribution] = field(default_factory=dict)
    error: float | None = None
    scalar_marginal: QuadratureMarginal | None = None
    missed: Callable[[Points], Array] = lambda _: np.zeros(0, dtype=int)
    coordinates: Callable[[Points], Array] | None = None
    from_uniforms: tuple[int, Callable[[Array], tuple[Points, Array]]] | None = None
    #: A cache of `calibration.calibrated`, by the size of the subset.
    calibrated: dict[int, tuple[Array, Array]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.weights.fine)


def single_node(density: Metered) -> Nodes:
    """With nothing left, the density is a constant: the evidence."""
    log_total = float(density.log_density(repeated(density.start, 1))[0])
    return Nodes({}, Weights.exact(np.ones(1)), log_total, lambda _count, _rng: {})


def _weighted_points(found: Quadrature) -> tuple[Points, Weights]:
    """Return the nodes that have any mass, and their weights."""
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
    """Return the mean and variance of one parameter, from its values at the nodes.

    The mean is infinite if one tail's is, and NaN if both are or if the nodes do not reach far
    enough to tell.
    """
    middle = np.median(values[weights.systematic_sample(_NODES_FOR_A_MEDIAN)])
    above, below = weights.mean_of(np.maximum(np.outer(values - middle, [1, -1]), 0))
    mean = middle + above - below
    (variance,) = weights.mean_of((values[:, None] - (mean if np.isfinite(mean) else middle)) ** 2)
    return np.array([mean, np.inf if np.isinf([above, below]).any() else variance])


def _marginal(found: Quadrature, others: tuple[Array, Weights] | None = None) -> QuadratureMarginal:
    """Return the first axis's marginal. `others` are its values and weights in another order."""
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
    """Integrate. If that fails or is rough, extrapolate the tail towards 0 and try again."""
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
    """Integrate the same density again, with the entry `first` on the outer axis."""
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
    scalar = own[first] if found.size == 1 else None
    rejection = RejectionSampler(found)

    def draw(count: int, rng: np.random.Generator) -> Points:
        free = scalar.free_at(rng.random(count))[:, None] if scalar else rejection(count, rng)
        return found.plane.points(free)

    def missed(others: Points) -> Array:
        log_density = partial(found.plane.safe_log_density, peak_log=found.peak.log_density)
        return missed_modes(found.plane, log_density, found.peaks, found.plane.locate(others))

    def from_uniforms(levels: Array) -> tuple[Points, Array]:
        if scalar:
            return found.plane.points(scalar.free_at(levels[:, 0])[:, None]), np.ones(len(levels))
        free, ratios = rejection.proposed(levels.T)
        return found.plane.points(free), ratios

    nodes = Nodes(points, weights, found.log_total, draw, marginals, error, scalar, missed)
    uniforms = 1 if scalar else 3
    return replace(nodes, coordinates=found.plane.locate, from_uniforms=(uniforms, from_uniforms))
