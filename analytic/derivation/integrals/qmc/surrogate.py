"""A polynomial that stands in for a costly log density, where the posterior has its mass.

Many rows make a density costly, but also nearly Normal, so a few hundred values often give it to
many digits. The polynomial's misfit is measured at points that it was not fitted to, and is added
to the stated error. The tails and any other modes keep the density itself.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from analytic.derivation.integrals.qmc.proposal import sobol
from analytic.numerics.polynomials import count_monomials, highest_degree, least_squares, monomials
from analytic.probing.ascent import Peak
from analytic.probing.part import Metered
from analytic.probing.unconstrained import Unconstrained
from analytic.spec import Array
from analytic.spec.density import Points, take

# The polynomial is used in an ellipsoid, outside of which a Normal has this much mass.
_MASS_OUTSIDE = 1e-7
# About this share of an integral's points falls outside, and takes the density itself.
_POINTS_OUTSIDE = 0.02
_MOST_TERMS, _POINTS_PER_TERM, _FEWEST_POINTS = 1_800, 2.5, 128
# The density must cost this many times as much as its polynomial.
_LEAST_COST_RATIO = 8
# The misfit must be within this share of the tolerance.
_TOLERANCE_SHARE = 0.1
# Points in one evaluation, so that their terms stay in the processor's cache.
_BLOCK = 256


class Surrogate(Unconstrained):
    """`error` bounds what the polynomial changes in the log evidence, or in a moment in sds."""

    def __init__(
        self, density: Metered, peak: Peak, degree: int, coefficients: Array, error: float
    ) -> None:
        super().__init__(density)
        self._peak, self._degree, self._coefficients, self.error = peak, degree, coefficients, error
        self._to_ball = np.linalg.inv(peak.root) / _radius(self.size)

    @property
    def cost(self) -> float:
        return len(self._coefficients) / _LEAST_COST_RATIO + _POINTS_OUTSIDE * self.density.cost

    def log_density_and_noise(
        self, free: Array, points: Points | None = None
    ) -> tuple[Array, Array]:
        ball = self._to_ball @ (free - self._peak.position).T
        inside, found = np.sum(ball * ball, axis=0) < 1, np.zeros((2, len(free)))
        blocks = np.split(ball[:, inside], range(_BLOCK, inside.sum(), _BLOCK), axis=1)
        fitted = [self._coefficients @ monomials(block, self._degree) for block in blocks]
        found[0, inside] = self._peak.log_density + np.concatenate(fitted)
        if not inside.all():
            known = points and take(points, ~inside)
            found[:, ~inside] = super().log_density_and_noise(free[~inside], known)
        return found[0], found[1]


def _radius(size: int) -> float:
    return float(stats.chi(size).isf(_MASS_OUTSIDE))


def _in_the_ball(size: int, first: int, count: int) -> Array:
    """Return points of the unit ball, with a density proportional to the radius ** (2 - size)."""
    levels = sobol(size + 1, first, count, [3])
    directions = special.ndtri(levels[1:])
    return directions * np.sqrt(levels[0]) / np.linalg.norm(directions, axis=0)


def with_surrogate(space: Unconstrained, peaks: Sequence[Peak]) -> Unconstrained:
    """Raise the degree until the polynomial fits. Return `space` itself if none will."""
    size, peak, radius = space.size, peaks[0], _radius(space.size)
    most = min(_MOST_TERMS, space.density.cost / _LEAST_COST_RATIO)
    degrees = range(2, highest_degree(size, most) + 1)
    if len(degrees) < 3 or special.softmax([p.log_mass for p in peaks])[0] < 1 - _POINTS_OUTSIDE:
        return space
    aim = _TOLERANCE_SHARE * space.density.effort.tolerance
    ball, found, errors = np.zeros((size, 0)), np.zeros((2, 0)), list[float]()
    for degree in degrees:
        count = max(int(_POINTS_PER_TERM * count_monomials(size, degree)), _FEWEST_POINTS)
        if count > ball.shape[1]:
            new = _in_the_ball(size, ball.shape[1], count - ball.shape[1])
            there = space.log_density_and_noise(peak.position + radius * (peak.root @ new).T)
            ball, found = np.hstack([ball, new]), np.hstack([found, there])
        logs, lengths = found[0] - peak.log_density, np.linalg.norm(ball, axis=0)
        if not np.isfinite(found).all():
            break
        # A point z sds out counts 1 + z^2 times, as it does in a variance.
        shares = special.softmax(logs + (size - 2) * np.log(lengths))
        shares *= 1 + (radius * np.abs(ball).max(axis=0)) ** 2
        coefficients, residuals = least_squares(monomials(ball, degree), logs, np.exp(logs / 2))
        errors.append(float(shares @ (np.expm1(np.abs(residuals)) + found[1])))
        if errors[-1] < aim:
            return Surrogate(space.density, peak, degree, coefficients, errors[-1])
        # The misfit falls about geometrically with the degree.
        pace = (errors[-1] / errors[max(len(errors) - 3, 0)]) ** (1 / min(len(errors), 3))
        if len(errors) > 1 and not errors[-1] * pace ** (2 * (degrees[-1] - degree)) < aim:
            break
    return space
