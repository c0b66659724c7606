"""The marginals and independent draws of the parameters that a quadrature integrated.

The quadrature runs over t = asinh((unconstrained value - peak) / scale), which it splits into
intervals, or *panels*. A *line* is the integral over the second axis at one node of the first. In
the panels' arrays, index 0 of the last axis is the density, and the others serve its moments.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from analytic.derivation.integrals.quadrature.nested import Quadrature
from analytic.derivation.integrals.quadrature.panels import TO_COEFFICIENTS, WEIGHTS, Panels
from analytic.distributions.base import Distribution
from analytic.distributions.inversion import invert
from analytic.numerics.coordinates import Coordinates
from analytic.numerics.rejection import rejection_sample
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points

# Rejection sampling may cut off this share of the mass, where the proposal is thinnest.
_CUT_OFF = 1e-4
# Two points are on one ridge if the log density halfway between them dips by less than this.
_DEEPEST_DIP = 2.0


class QuadratureMarginal(Distribution):
    """The marginal of a quadrature's first axis, from its panels' polynomials."""

    shape = ()

    def __init__(self, quadrature: Quadrature, mean: Array, variance: Array) -> None:
        self.quadrature, self._moments = quadrature, (mean, variance)

    def moments(self) -> tuple[Array, Array]:
        return self._moments

    @property
    def error(self) -> float:
        """The relative error of the total, and of the moments that are given."""
        errors = self.quadrature.moment_errors[np.isfinite(self._moments)]
        return float(errors.max(initial=self.quadrature.error))

    @property
    def panels(self) -> Panels:
        return self.quadrature.outer

    @cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates({"x": FreeVariable((), "box", *self._bounds)})

    @property
    def _bounds(self) -> tuple[Array, Array]:
        return self.quadrature.plane.low[0], self.quadrature.plane.high[0]

    @cached_property
    def _below(self) -> Array:
        """The mass below each panel, and then all of it."""
        masses = self.panels.masses[:, 0]
        return np.r_[0, np.cumsum(masses)] / masses.sum()

    @cached_property
    def _density(self) -> Array:
        """Each panel's Chebyshev coefficients."""
        return TO_COEFFICIENTS @ self.panels.scaled[..., 0].T / self.panels.masses[:, 0].sum()

    @cached_property
    def _integral(self) -> Array:
        return chebyshev.chebint(self._density, lbnd=-1) * self.panels.half

    def _within(self, t: Array, coefficients: Array) -> tuple[Array, Array]:
        """Return the panel that each `t` is in, and the value of its polynomial there."""
        panels = self.panels
        k = np.minimum(np.searchsorted(panels.right, t), len(panels.right) - 1)
        local = np.clip((t - panels.left[k]) / panels.half[k] - 1, -1, 1)
        return k, chebyshev.chebval(local, coefficients[:, k], tensor=False)

    def _cdf_in_t(self, t: Array, _entry: Array | None = None) -> Array:
        k, inside = self._within(t, self._integral)
        return np.clip(self._below[k] + inside, 0, 1)

    def density_in_t(self, t: Array) -> Array:
        return np.maximum(self._within(t, self._density)[1], 0)

    def points_at(self, t: Array) -> Points:
        """Return the variable's values, for a quadrature of one axis."""
        found = self.quadrature
        return found.plane.points(found.position(0, found.peak.position[0], t)[:, None])

    def _located(self, x: Array) -> tuple[Array, Array]:
        """Return values on the unconstrained scale, and in `t`."""
        free = self._coordinates.to_free({"x": np.clip(np.ravel(x), *self._bounds)})
        centre, scale = self.quadrature.peak.position[0], self.quadrature.scales[0]
        return free, np.arcsinh((free[:, 0] - centre) / scale)

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return self._cdf_in_t(self._located(x)[1]).reshape(np.shape(x))

    def pdf_at(self, x: Array, entry: Array) -> Array:
        free, t = self._located(x)
        log_jacobian = self._coordinates.log_jacobian(free)
        jacobian = self.quadrature.scales[0] * np.cosh(t) * np.exp(log_jacobian)
        inside = (t > self.panels.left[0]) & (t < self.panels.right[-1])
        return np.where(inside, self.density_in_t(t) / jacobian, 0.0).reshape(np.shape(x))

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        return np.full(np.shape(x), self.quadrature.error)

    def free_at(self, q: Array) -> Array:
        """Return quantiles on the unconstrained scale."""
        k = np.clip(np.searchsorted(self._below, q) - 1, 0, len(self.panels.left) - 1)
        t = invert(self._cdf_in_t, q, k, self.panels.left[k], self.panels.right[k])
        return self.quadrature.position(0, self.quadrature.peak.position[0], t)

    def ppf_at(self, q: Array, entry: Array) -> Array:
        x = self._coordinates.to_points(self.free_at(np.ravel(q))[:, None])["x"]
        return np.select([q == 0, q == 1], self._bounds, x.reshape(np.shape(q)))


@dataclass(frozen=True, eq=False)
class RejectionSampler:
    """Independent draws of a quadrature's two axes.

    The proposal is piecewise constant, with a piece for each node, and sheared along the ridge.
    """

    quadrature: Quadrature

    @cached_property
    def _ridge(self) -> Array:
        """The second axis at the highest node of each line."""
        found = self.quadrature
        log_jacobians = np.log(np.cosh(found.lines.positions.ravel()))
        log_densities = found.lines.known[..., 0].ravel() - log_jacobians
        order = np.lexsort([log_densities, found.line_of_node])
        return found.free[order[np.flatnonzero(np.diff(found.line_of_node, append=-1))], 1]

    @cached_property
    def _shear(self) -> Array:
        """How far the proposal has moved along the second axis by each line.

        With several modes the highest jumps about. It is followed only where the density between
        two lines' highest nodes is about as high as at those.
        """
        found = self.quadrature
        ridge_points = np.c_[found.first, self._ridge]
        at, between = (
            found.plane.log_density(free, found.peak.log_density)[0]
            for free in (ridge_points, (ridge_points[1:] + ridge_points[:-1]) / 2)
        )
        joined = between > np.minimum(at[1:], at[:-1]) - _DEEPEST_DIP
        steps = np.where(joined, np.diff(self._ridge), np.diff(found.centre_of(found.first)))
        # Summed outwards from the peak, since far steps are so large that they leave no digits.
        peak = np.searchsorted(found.first[:-1], found.peak.position[0])
        return np.r_[-np.cumsum(steps[:peak][::-1])[::-1], 0, np.cumsum(steps[peak:])]

    def proposed(self, levels: Array) -> tuple[Array, Array]:
        """From three rows of uniform numbers, return points and their importance weights."""
        found, log_shares = self.quadrature, self.quadrature.log_shares()
        below = np.cumsum(np.exp(log_shares))
        node = np.searchsorted(below, levels[0] * below[-1])
        line = found.line_of_node[node]
        log_proposal, t = log_shares[node], []
        for panels, index, scale, within in zip(
            (found.outer, found.lines), (line, node), found.scales, levels[1:], strict=True
        ):
            panel, k = np.divmod(index, len(WEIGHTS))
            along = np.cumsum(WEIGHTS)[k] - WEIGHTS[k] * within
            t.append(panels.left[panel] + panels.half[panel] * along)
            log_proposal -= np.log(panels.half[panel] * WEIGHTS[k] * scale * np.cosh(t[-1]))
        first, of_line = found.position(0, found.peak.position[0], t[0]), found.first[line]
        second = found.position(1, found.centre_of(of_line), t[1])
        free = np.c_[first, second + np.interp(first, found.first, self._shear) - self._shear[line]]
        logs = found.plane.log_density(free, found.peak.log_density)[0]
        return free, np.nan_to_num(np.exp(logs - found.log_total - log_proposal))

    def __call__(self, count: int, rng: np.random.Generator) -> Array:
        return rejection_sample(
            lambda n, rng: self.proposed(rng.random((3, n))), count, rng, _CUT_OFF
        )
