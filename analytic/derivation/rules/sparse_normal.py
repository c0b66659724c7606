"""A large Normal block with a sparse precision: a mixed model, a state space, or a CAR field."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analytic.derivation.rules.base import each_row
from analytic.derivation.rules.hessian import SparseHessian
from analytic.derivation.rules.normal import LARGEST_BLOCK, JointNormal
from analytic.distributions.base import Distribution
from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.normal import Normal
from analytic.probing.part import Metered
from analytic.spec import Array
from analytic.spec.density import Point, Points

# A fit loses few digits if its steps were within this factor of the right length.
_NEAR_ENOUGH = 100.0
# A determinant with this relative error may be that of a flat ridge.
_NO_DIGITS = 0.1
# This many operations of a factorisation take as long as one number of a density.
_OPERATIONS_PER_EFFORT = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseNormal(JointNormal):
    """`widths` are the sds given the other entries. `lower` and `pivots` factor the precision."""

    hessian: SparseHessian
    widths: Array
    lower: Array
    pivots: Array
    magnification: Array

    method = "sparse Cholesky"

    @classmethod
    def guess(cls, hessian: SparseHessian, point: Point) -> Self:
        mean = np.concatenate([point[name] for name in hessian.variables])[None]
        return cls(
            variables=hessian.variables,
            settled=np.zeros(1, dtype=bool),
            hessian=hessian,
            mean=mean,
            widths=np.ones(mean.shape),
            lower=np.zeros((1, hessian.cholesky.below.nnz)),
            pivots=np.full(mean.shape, np.nan),
            magnification=np.zeros(1),
        )

    @property
    def proper(self) -> Array:
        return each_row(np.isfinite(self.mean + self.pivots))

    @property
    def amplification(self) -> Array:
        return self.magnification

    @property
    def colours(self) -> Array:
        return self.hessian.cholesky.depths

    @property
    def evaluations(self) -> int:
        return self.hessian.evaluations

    @property
    def footprint(self) -> int:
        return 4 * (self.hessian.gradients * self.scores + self.lower.shape[1])

    def _newton_step(self, density: Metered, points: Points, steps: Array) -> Self:
        """Return the Normal that has the density's gradient, and its curvature over `steps`."""
        cholesky, origin = self.hessian.cholesky, self._joined(self._split(self.mean))
        density.effort.spend(len(self) * cholesky.work / _OPERATIONS_PER_EFFORT)
        gradient, precision = self.hessian.at(density, points, origin, steps)
        lower, pivots = cholesky.factored(precision)
        move = cholesky.solved(lower, pivots, gradient)
        widths = precision[:, cholesky.upper.indptr[1:] - 1] ** -0.5
        return replace(self, mean=origin + move, widths=widths, lower=lower, pivots=pivots)

    def refit(self, density: Metered, points: Points) -> Self:
        """Take one Newton step, which is exact for a quadratic, and estimate its rounding."""
        # Steps at least as large as the mean lose no digits to it.
        longest = np.max(np.abs(self.mean) / self.widths, axis=1, initial=1, keepdims=True)
        steps = self.widths * longest
        fitted = self._newton_step(density, points, steps)
        sizes = (np.abs(self.mean) + np.abs(fitted.mean) + steps) / fitted.widths
        shortness = sizes.max(axis=1) / np.min(steps / fitted.widths, axis=1)
        # A pivot is what cancellation leaves of a diagonal entry, as in the neck of a funnel.
        cancelled = fitted.widths[:, self.hessian.cholesky.order] ** -2 / fitted.pivots
        magnification = shortness * np.sqrt(self.scores) * np.linalg.norm(cancelled, axis=1)
        # Steps of the wrong lengths may be why no factor was found.
        unevenness = np.ptp(np.log(steps / fitted.widths), axis=1)
        again = (shortness > _NEAR_ENOUGH) | (unevenness > np.log(_NEAR_ENOUGH))
        sound = (magnification * density.epsilon < _NO_DIGITS)[:, None]
        return replace(
            fitted,
            settled=~again,
            mean=np.where(np.isfinite(fitted.mean), fitted.mean, self.mean),
            pivots=np.where(sound, fitted.pivots, np.nan),
            magnification=magnification,
        )

    def terms(self, points: Points) -> list[Array]:
        offsets = self._joined(points) - self.mean
        scores = self.hessian.cholesky.scores(self.lower, self.pivots, offsets)
        return [-(scores**2) / 2, np.log(self.pivots / (2 * np.pi)) / 2]

    def at(self, scores: Array) -> dict[str, Array]:
        return self._split(
            self.mean + self.hessian.cholesky.offsets(self.lower, self.pivots, scores)
        )

    def away(self, steps: Array) -> dict[str, Array]:
        return self._split(self.mean + np.sinh(steps) * self.widths)

    def components(self, name: str) -> Distribution:
        variances = self.hessian.cholesky.variances(self.lower, self.pivots)[:, self._span(name)]
        return Normal((self.mean[:, self._span(name)], np.sqrt(variances)))

    def first_root(self, name: str) -> Array:
        first = self.rows(np.zeros(self.scores, dtype=int))
        columns = self.hessian.cholesky.offsets(first.lower, first.pivots, np.eye(self.scores))
        return columns[:, self._span(name)].T

    def form(self, name: str, shape: tuple[int, ...]) -> ClosedForm | None:
        """A dense covariance is given only while it is of a size to be used."""
        return super().form(name, shape) if self.scores <= LARGEST_BLOCK else None
