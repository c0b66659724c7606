"""What is left after collapsing, as weighted points: by quadrature, by sums, or by both."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from analytic.derivation.integrals.ends import Continued
from analytic.derivation.integrals.marginals import QuadratureMarginal, RejectionSampler
from analytic.derivation.integrals.plane import Plane
from analytic.derivation.integrals.quadrature import DEEPEST, Quadrature
from analytic.distributions.base import Concatenated, Distribution
from analytic.distributions.mixture import Weights
from analytic.probing.effort import Stopped
from analytic.probing.part import Metered
from analytic.spec import Array
from analytic.spec.density import Points, repeated

# A quadrature with less error than this has left no tail that is worth continuing.
_GOOD_ENOUGH = 1e-9
_TYPICAL = 33


@dataclass(frozen=True, eq=False)
class Nodes:
    """`points`, `marginals` and `draw` are about the variables that were left.

    `error` is the relative error of the total, and None if no quadrature took part. `sole` is
    the marginal of what was left, if that is one continuous number and nothing else.
    """

    points: Points
    weights: Weights
    log_total: float
    draw: Callable[[int, np.random.Generator], Points]
    marginals: Mapping[str, Distribution] = field(default_factory=dict)
    error: float | None = None
    sole: QuadratureMarginal | None = None

    def __len__(self) -> int:
        return len(self.weights.fine)


def single_node(density: Metered) -> Nodes:
    """With nothing left, the density is a constant: the evidence."""
    log_total = float(density.log_density(repeated(density.start, 1))[0])
    return Nodes({}, Weights.exact(np.ones(1)), log_total, lambda _count, _rng: {})


def _weights(found: Quadrature, kept: Array) -> Weights:
    def diverges(values: Array) -> Array:
        logs = np.full((len(found.free), values.shape[1]), -np.inf)
        logs[kept] = np.log(np.nan_to_num(values, nan=0.0))
        return found.diverges(logs)

    fine, coarse = (np.exp(found.log_shares(coarse)[kept]) for coarse in (False, True))
    return Weights(fine, coarse, found.outermost[kept], diverges)


def own_moments(values: Array, weights: Weights) -> tuple[Array, Array]:
    """A mean is infinite if one tail's is, and undefined if both are."""
    middle = np.median(values[weights.systematic_sample(_TYPICAL)], axis=0)
    above, below = (weights.mean_of(np.maximum(sign * (values - middle), 0)) for sign in (1, -1))
    mean = middle + above - below
    variance = weights.mean_of((values - np.where(np.isfinite(mean), mean, middle)) ** 2)
    return mean, np.where(np.isinf(above) | np.isinf(below), np.inf, variance)


def _quadrature(density: Metered, hints: Points) -> Quadrature:
    plane = Plane(density)
    try:
        found = Quadrature(plane, hints)
        if found.error < _GOOD_ENOUGH:
            return found
    except Stopped:
        if not (continued := Continued.of(plane)):
            raise
        return Quadrature(continued, hints)
    return Quadrature(continued, hints) if (continued := Continued.of(plane)) else found


def integrated(density: Metered, hints: Points) -> Nodes:
    found = _quadrature(density, hints)
    (kept,) = np.nonzero(found.log_shares() > -DEEPEST)
    points, weights = found.plane.points(found.free[kept]), _weights(found, kept)

    def along(name: str, entry: int) -> Quadrature:
        first = (name, entry) == found.plane.axes[0]
        return found if first else Quadrature(Plane(density, (name, entry)), hints)

    def of_entries(name: str) -> list[QuadratureMarginal]:
        moments = zip(*own_moments(points[name].reshape(len(kept), -1), weights), strict=True)
        return [QuadratureMarginal(partial(along, name, k), *two) for k, two in enumerate(moments)]

    entries = {name: of_entries(name) for name in points}
    marginals = {n: Concatenated.in_order((len(each),), each) for n, each in entries.items()}
    name, entry = found.plane.axes[0]
    sole = entries[name][entry] if found.size == 1 else None
    rejection = RejectionSampler(found)

    def draw(count: int, rng: np.random.Generator) -> Points:
        free = sole.free_at(rng.random(count))[:, None] if sole else rejection(count, rng)
        return found.plane.points(free)

    return Nodes(points, weights, found.log_total, draw, marginals, found.error, sole)
