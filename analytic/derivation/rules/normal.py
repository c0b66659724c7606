"""The rule for a multivariate Normal block, which may span several variables.

Its log density is quadratic, so finite differences give the precision exactly, and one Newton step
gives the mean. `NormalBlock` does that with dense matrices, and `sparse_normal` with sparse ones.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats

from analytic.derivation.rules.base import Conditional, each_row, gradients_at
from analytic.distributions.base import Distribution
from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.exponential import SD_STEP
from analytic.distributions.normal import Normal
from analytic.numerics.batches import batched
from analytic.probing.part import Metered, noise_of
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points, take

#: The most entries in a Normal block with a dense covariance.
LARGEST_BLOCK = 2_000
# Curvature below this share of the largest is rounding, and is looked at again with a longer step.
_LEAST_CURVATURE = 1e-13
# A conditional that is this many times longer than it is wide cannot be told from a flat ridge.
_LARGEST_ELONGATION = 1e12
# Distances along a ridge, in widths, and how little the log density may change over them.
_ALONG_RIDGE, _LEVEL = np.array([0, 1, -1, 1e3, -1e3, 1e6, -1e6]), 1e-5
# A fit loses few digits if its steps were within this factor of the right length.
_NEAR_ENOUGH = 30.0


@dataclass(frozen=True, eq=False, kw_only=True)
class JointNormal(Conditional):
    """`mean` has the variables' entries end to end."""

    mean: Array

    family = "normal"

    @property
    def colours(self) -> Array:
        """A number for each score. No term of the density reads two scores that share one."""
        return np.arange(self.scores)

    def _span(self, name: str) -> slice:
        names = list(self.variables)
        first = sum(self.variables[other].size for other in names[: names.index(name)])
        return slice(first, first + self.variables[name].size)

    def _split(self, values: Array) -> dict[str, Array]:
        ends = np.cumsum([variable.size for variable in self.variables.values()])
        parts = zip(self.variables.items(), np.split(values, ends[:-1], axis=-1), strict=True)
        return {name: variable.rounded(part) for (name, variable), part in parts}

    def _joined(self, points: Points) -> Array:
        return np.concatenate([points[name] for name in self.variables], axis=-1)

    @abstractmethod
    def first_root(self, name: str) -> Array:
        """Return a matrix R for the first row, such that the variable's covariance is R R'."""

    def form(self, name: str, shape: tuple[int, ...]) -> ClosedForm | None:
        mean, root = self.mean[0, self._span(name)], self.first_root(name)
        if is_diagonal(cov := root @ root.T):
            return Normal((mean, np.sqrt(np.diag(cov)))).form(shape)
        upper = np.linalg.qr(root.T, mode="r")
        factor = stats.Covariance.from_cholesky(upper.T * np.sign(np.diag(upper)))
        return ClosedForm(
            "multivariate_normal",
            {"mean": mean, "cov": cov},
            lambda: stats.multivariate_normal(mean, factor),
            joint=True,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalBlock(JointNormal):
    """x = mean + root z for standard Normal z, and z = inverse (x - mean).

    Each fit steps along the last one's principal axes, so correlation costs no digits.
    """

    root: Array
    inverse: Array
    log_determinant: Array
    flat: Array

    @classmethod
    def guess(cls, variables: Mapping[str, FreeVariable], point: Point) -> Self:
        mean = np.concatenate([point[name] for name in variables])
        scales = np.maximum(1, 1e-3 * np.abs(mean)) / SD_STEP
        return cls(
            variables=variables,
            settled=np.zeros(1, dtype=bool),
            mean=mean[None],
            root=np.diag(scales)[None],
            inverse=np.diag(1 / scales)[None],
            log_determinant=np.log(scales).sum()[None],
            flat=np.ones(1, dtype=bool),
        )

    @property
    def proper(self) -> Array:
        return ~self.flat & each_row(np.isfinite(self.mean))

    @property
    def divergent(self) -> Array:
        return self.flat & each_row(np.isfinite(self.mean))

    @property
    def footprint(self) -> int:
        return 4 * self.scores**2

    @property
    def tries(self) -> int:
        return (self.scores + 1) * (self.scores + 2) // 2

    @property
    def evaluations(self) -> int:
        return self.scores + 1 if self.by_gradient else self.tries

    @property
    def amplification(self) -> Array:
        return _elongation(self.root, self.inverse)

    def _by_gradient(
        self, density: Metered, points: Points, origin: Array, steps: Array
    ) -> tuple[Array, ...] | None:
        """Return the gradient and the negated Hessian per step, and their noise, from gradients."""
        positions = [origin, *(origin + steps[..., k] for k in range(self.scores))]
        gradients = gradients_at(density, points, [self._split(position) for position in positions])
        if gradients is None:
            return None
        along = np.moveaxis(self._joined(gradients), 0, 1) @ steps
        return along[:, 0], along[:, :1] - along[:, 1:], np.zeros(len(self))

    def _by_values(
        self, density: Metered, points: Points, origin: Array, steps: Array
    ) -> tuple[Array, ...]:
        """Return the same as `_by_gradient`, from second differences of the log density."""
        size = self.scores
        first, second = np.triu_indices(size, 1)
        tries = self.tries
        density.effort.require(len(self) * tries * density.cost)
        # Each try adds two columns of this table: nothing, a step, or a step backwards.
        table = np.concatenate([np.zeros_like(steps[..., :1]), steps, -steps], axis=-1)
        one = np.concatenate([np.arange(1 + 2 * size), 1 + first])
        other = np.concatenate([np.zeros(1 + 2 * size, dtype=int), 1 + second])

        def evaluate(batch: slice) -> tuple[Array, Array]:
            row, k = np.divmod(np.arange(batch.start, batch.stop), tries)
            positions = origin[row] + table[row, :, one[k]] + table[row, :, other[k]]
            return density.log_density_and_size(take(points, row) | self._split(positions))

        logs, sizes = np.reshape(
            batched(evaluate, len(self) * tries, density.width), (2, -1, tries)
        )
        ahead, behind, both = np.split(logs[:, 1:] - logs[:, :1], [size, 2 * size], axis=1)
        curvature = -(ahead + behind)[..., None] * np.eye(size)
        crossed = ahead[:, first] + ahead[:, second] - both
        curvature[:, first, second] = curvature[:, second, first] = crossed
        return (ahead - behind) / 2, curvature, 4 * size * noise_of(sizes.max(axis=1), density)

    def refit(self, density: Metered, points: Points) -> Self:
        density.effort.spend(len(self) * self.scores**3 / 20)
        origin = self._joined(self._split(np.nan_to_num(self.mean)))
        # Far from zero, a short step would be mostly rounding.
        offset = np.abs(origin) / np.linalg.norm(self.root, axis=2)
        length = np.maximum(SD_STEP, 1e-5 * offset.max(axis=1))[:, None, None]
        ends = origin[:, None] + (length * self.root).mT
        steps = (self._joined(self._split(ends)) - origin[:, None]).mT
        found = self._by_gradient(density, points, origin, steps) if self.by_gradient else None
        gradient, curvature, noise = found or self._by_values(density, points, origin, steps)
        failed = ~each_row(np.isfinite(curvature)) | ~np.isfinite(noise)
        failed |= np.linalg.slogdet(np.nan_to_num(steps))[0] == 0
        curvature[failed] = steps[failed] = np.eye(self.scores)
        return self._solved(
            origin, steps, gradient, curvature, np.where(failed, np.nan, noise), length
        )

    def _solved(
        self,
        origin: Array,
        steps: Array,
        gradient: Array,
        curvature: Array,
        noise: Array,
        length: Array,
    ) -> Self:
        """Take Newton's step, by an eigendecomposition of `curvature`.

        `gradient` and `curvature` are per step. A row whose `noise` is NaN has failed. A row is
        settled if its steps were about the right length, and flat if an axis has no curvature.
        """
        # Scaled to a unit diagonal, so that only correlation limits the eigenvalues' digits.
        diagonal = np.abs(np.diagonal(curvature, axis1=1, axis2=2))
        least = np.maximum(noise[:, None], np.where(diagonal > 0, 0.0, _LEAST_CURVATURE))
        scales = np.fmax(diagonal, least) ** -0.5
        scaled = (curvature + curvature.mT) / 2 * scales[:, None] * scales[..., None]
        values, vectors = np.linalg.eigh(scaled)
        floor = (
            _LEAST_CURVATURE
            + np.nan_to_num(noise[:, None]) * (scales[:, None] ** 2 @ vectors**2)[:, 0]
        )
        no_curvature = values <= floor
        axes = scales[..., None] * vectors / np.sqrt(np.maximum(np.abs(values), floor))[:, None]
        move = np.where(no_curvature, 0.0, (gradient[:, None] @ axes)[:, 0])
        root = steps @ axes
        failed = (
            np.isnan(noise) | ~each_row(np.isfinite(root)) | (values < -1e-3 - floor).any(axis=1)
        )
        sign, log_determinant = np.linalg.slogdet(np.nan_to_num(root))
        failed |= sign == 0
        root[failed] = np.eye(self.scores)
        inverse = np.linalg.inv(root)
        too_long = _elongation(root, inverse) > _LARGEST_ELONGATION
        stretch = np.abs(np.log(np.linalg.norm(axes, axis=1) * length[:, 0])).max(axis=1)
        near = (stretch < np.log(_NEAR_ENOUGH)) & (np.abs(move).max(axis=1) < _NEAR_ENOUGH)
        near &= ~no_curvature.any(axis=1) & (values.min(axis=1) > _NEAR_ENOUGH**-2)
        mean = origin + (root @ move[..., None])[..., 0]
        return replace(
            self,
            settled=failed | too_long | near,
            mean=np.where(failed[:, None], np.nan, mean),
            root=root,
            inverse=inverse,
            log_determinant=log_determinant,
            flat=no_curvature.any(axis=1) | too_long,
        )

    def terms(self, points: Points) -> list[Array]:
        scores = self.inverse @ (self._joined(points) - self.mean)[..., None]
        return [-(scores**2) / 2, -self.log_determinant - self.scores / 2 * np.log(2 * np.pi)]

    def at(self, scores: Array) -> dict[str, Array]:
        return self._split(self.mean + (self.root @ scores[..., None])[..., 0])

    def away(self, steps: Array) -> dict[str, Array]:
        """Along the variables' own axes, by each one's sd given the others."""
        return self._split(self.mean + np.sinh(steps) / np.linalg.norm(self.inverse, axis=1))

    def level_along_ridge(self, density: Metered, points: Points) -> Array:
        """Say for each row whether the density really is the same all along its longest axis."""
        # An entry that is itself flat has no width, so its value shows its scale.
        here = self._joined(points)
        widths = np.minimum(1 / np.linalg.norm(self.inverse, axis=1), 1 + np.abs(here))
        lengths = np.linalg.norm(self.root / widths[..., None], axis=1)
        rows, longest = np.arange(len(self)), lengths.argmax(axis=1)
        ridge = self.root[rows, :, longest] / lengths[rows, longest, None]
        positions = here + _ALONG_RIDGE[:, None, None] * ridge
        tried = take(points, np.tile(rows, len(positions))) | self._split(np.concatenate(positions))
        logs, sizes = np.reshape(density.log_density_and_size(tried), (2, len(positions), -1))
        return np.ptp(logs, axis=0) <= _LEVEL * (1 + sizes[0])

    def first_root(self, name: str) -> Array:
        return self.root[0, self._span(name)]

    def components(self, name: str) -> Distribution:
        span = self._span(name)
        return Normal((self.mean[:, span], np.linalg.norm(self.root[:, span], axis=2)))


def _elongation(root: Array, inverse: Array) -> Array:
    """Return the largest ratio of an entry's marginal sd to its sd given the other entries."""
    return np.max(np.linalg.norm(root, axis=2) * np.linalg.norm(inverse, axis=1), axis=1)


def is_diagonal(cov: Array) -> bool:
    sd = np.sqrt(np.diag(cov))
    return bool(np.abs(cov / np.outer(sd, sd) - np.eye(len(sd))).max() < 1e-12)
