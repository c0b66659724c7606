"""The gap log p - log q at some points, and how much of it rounding explains at each.

A first estimate comes from the size of the terms that were added up. Where a gap exceeds that, the
rounding is measured: by perturbing the point in its last digits, and by the third differences of
the gap along a short line, which are near 0 for a smooth function.
"""

from dataclasses import dataclass, field

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import EPSILON, NUDGE, rounding
from analytic.probing.log_ratio import LogRatio
from analytic.spec import Array
from analytic.spec.density import Density, Point, Points, count_of, repeated, take
from validation.checks.density.claimed import Claimed

# The relative error that a claim's parameters may carry from the formula that gave them. With
# large counts it shrinks towards the floor, so that it never hides one observation.
_MOST_SLACK, _LEAST_SLACK_IN_ULPS = 1e-9, 50
# The points of a line along which roughness is measured, in steps.
_LINE = np.arange(11)
#: Steps along a line, as shares of the way to the centre. Lost digits quantise, which looks
#: rough only to steps that are wider than the quantum.
STEPS = (1e-4, 1e-2, 3e-2, 3e-3, 1e-3, *10.0 ** -np.arange(5, 17))
# From a typical third difference to the largest error that it can stand for.
_ROUGH_TO_WORST = 16
# Underflow is looked for at this multiple of a point's distance from the centre.
_SOON_BEYOND = 4.0


@dataclass(frozen=True, eq=False)
class Evaluations(LogRatio):
    """Both log densities at `points`, and the `size` of the model's terms there."""

    points: Points = field(kw_only=True)
    size: Array = field(kw_only=True)

    def take(self, which: Array | slice) -> "Evaluations":
        columns = (values[which] for values in (self.model, self.claim, self.rounding))
        return Evaluations(*columns, points=take(self.points, which), size=self.size[which])


def read(density: Density, claimed: Claimed, points: Points) -> Evaluations:
    model, size = density.log_density_and_size(points)
    claim, doubt = claimed.evaluate(points)
    of_terms = rounding(size + np.abs(claim), density.epsilon) + doubt
    return Evaluations(model, claim, of_terms, points=points, size=size)


class RoundingEstimator:
    """Measures rounding. `centre` is one point, in the bulk, at which both sides are finite."""

    def __init__(
        self, density: Density, claimed: Claimed, centre: Evaluations, rng: np.random.Generator
    ) -> None:
        self.density, self.claimed, self._rng = density, claimed, rng
        self.centre: Point = take(centre.points, 0)
        self.model_height, self.claim_height = float(centre.model[0]), float(centre.claim[0])
        self.epsilon = max(density.epsilon, claimed.epsilon)
        sharp = min(_MOST_SLACK, 0.1 / max(float(centre.size[0]), 1))
        self._slack = max(sharp, _LEAST_SLACK_IN_ULPS * self.epsilon * claimed.condition)
        self._entries = sum(variable.size for variable in density.variables.values())
        self._coordinates = Coordinates(density.variables)

    def depths(self, evaluations: Evaluations) -> Array:
        """Return how far below the centre the model is at each point; where it ends, the claim."""
        below = self.model_height - evaluations.model, self.claim_height - evaluations.claim
        return np.where(np.isfinite(evaluations.model), *below)

    def mass_depths(self, evaluations: Evaluations) -> Array:
        """Return the depths on the unconstrained scale, where a spike at a bound has no height."""
        there, here = (
            self._coordinates.log_jacobian(self._coordinates.to_free(points))
            for points in (evaluations.points, repeated(self.centre, 1))
        )
        return self.depths(evaluations) + here - there

    def read(self, points: Points) -> Evaluations:
        return read(self.density, self.claimed, points)

    def expected(self, evaluations: Evaluations) -> Array:
        """Return the rounding that the size of the terms and of the parameters lets one expect."""
        depth = np.abs(evaluations.claim - self.claim_height) + np.sqrt(self._entries)
        return evaluations.rounding + self._slack * depth

    def of_location(self, evaluations: Evaluations, nudges: int) -> Array:
        """Return how far the claim moves when each entry does by a few roundings.

        A claimed location is only a float, so this much is no error. An ill-conditioned matrix
        magnifies it.
        """
        share = NUDGE * self.epsilon / EPSILON * np.sqrt(self.claimed.condition)
        moves = np.zeros(len(evaluations.claim))
        for _ in range(nudges):
            nudged = {name: self._nudged(name, v, share) for name, v in evaluations.points.items()}
            moved = np.abs(self.claimed.log_density(nudged) - evaluations.claim)
            moves = np.fmax(moves, np.where(np.isfinite(moved), moved, 0))
        return moves

    def of_inversion(self, evaluations: Evaluations) -> Array:
        """Return what a side loses if it inverts an unknown matrix, which a nudge does not show."""
        magnified = np.zeros(len(evaluations.size))
        for name, values in evaluations.points.items():
            if self.density.variables[name].support == "covariance":
                sds = np.sqrt(np.diagonal(self.centre[name], axis1=-2, axis2=-1))
                conditions = np.linalg.cond(values / (sds[..., None] * sds[..., None, :]))
                magnified += conditions.reshape(len(values), -1).max(axis=1)
        return magnified * self.epsilon * evaluations.size

    def _nudged(self, name: str, values: Array, share: float) -> Array:
        variable = self.density.variables[name]
        if variable.discrete:
            return values
        signs = self._rng.choice([-1.0, 1.0], values.shape)
        if variable.support == "covariance":
            signs = np.tril(signs) + np.tril(signs, -1).mT
        moved = values * (1 + share * signs)
        return moved / moved.sum(-1, keepdims=True) if variable.support == "simplex" else moved

    def is_quantised_by_underflow(self, points: Points) -> Array:
        """Flag the points that are so near an underflow that a side moves in coarse steps.

        Those steps are too wide for `of_roughness` to meet, so the gap looks smooth and wrong.
        """
        further = self._coordinates.stretched(self.centre, points, _SOON_BEYOND)
        for name in points.keys() - self._coordinates.bijectors.keys():
            further[name] = self.centre[name] + _SOON_BEYOND * (points[name] - self.centre[name])
        beyond = self.read(further)
        flags = beyond.one_sided
        # Where both end, that may be a bound that they share, unless the model underflows already.
        for row in np.flatnonzero(~beyond.shared & ~flags).tolist():
            flags[row] = self._range_errors(take(points, row)) > self._range_errors(self.centre)
        return flags

    def _range_errors(self, point: Point) -> int:
        return self.density.range_errors(repeated(point, 1)) or 0

    def of_roughness(self, points: Points, step: float) -> Array:
        """Return the rounding that shows as jitter of the gap, on a line towards the centre.

        A wrong claim's gap is smooth, or jumps once; a gap that is rounding jumps all along.
        """
        count = count_of(points)
        lines = take(points, np.repeat(np.arange(count), len(_LINE)))
        shares = np.tile(1 - step * _LINE, count)
        gaps = self.read(self._coordinates.stretched(self.centre, lines, shares)).gaps
        bends = np.abs(np.diff(gaps.reshape(count, len(_LINE)), 3))
        # One jump makes three bends, so the fourth largest is free of it.
        return _ROUGH_TO_WORST * np.sort(np.where(np.isfinite(bends), bends, 0))[:, -4]
