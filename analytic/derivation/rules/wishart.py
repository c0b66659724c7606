"""The rule for a matrix that is Wishart or inverse Wishart given the rest.

The log density is linear in log det Y and in the entries of Y, so one value for each entry, and two
more, give the degrees of freedom and the scale.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import special, stats

from analytic.derivation.rules.base import Conditional, each_row
from analytic.distributions.base import Distribution
from analytic.distributions.closed_form import ClosedForm, snapped
from analytic.distributions.positive import Gamma
from analytic.distributions.wishart import WishartEntries
from analytic.numerics.batches import batches
from analytic.probing.part import Metered, noise_of, one_at_a_time
from analytic.spec import Array, Frozen
from analytic.spec.density import FreeVariable, Points

# A fit loses few digits if it looked within this factor of the conditional's middle.
_NEAR_ENOUGH = 4.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Wishart(Conditional):
    """Y, which is the matrix or (if `inverted`) its inverse, has the mean `root` `root`'.

    Arrays begin with the axes row and unit. `definite` says whether the fitted scale was.
    """

    inverted: bool
    df: Array
    root: Array
    definite: Array

    @classmethod
    def guess(cls, name: str, variable: FreeVariable, x: Array, inverted: bool) -> Self:
        return cls(
            variables={name: variable},
            settled=np.zeros(1, dtype=bool),
            inverted=inverted,
            df=np.full((1, len(x)), np.nan),
            root=np.linalg.cholesky(np.linalg.inv(x) if inverted else x)[None],
            definite=np.zeros((1, len(x)), dtype=bool),
        )

    @property
    def family(self) -> str:
        return "inverse_wishart" if self.inverted else "wishart"

    @property
    def order(self) -> int:
        return self.root.shape[-1]

    @property
    def proper(self) -> Array:
        return each_row(self.definite & (self.df > self.order - 1 + 1e-9))

    @property
    def divergent(self) -> Array:
        return each_row(self.definite & np.isfinite(self.df)) & ~self.proper

    @property
    def _weight(self) -> Array:
        """The degrees of freedom, kept positive so that an improper row has a middle too."""
        return np.fmax(self.df, 0.5)

    def _matrices(self, factors: Array) -> dict[str, Array]:
        """Return the variable's values where Y is (root factors)(root factors)'."""
        roots = self.root @ factors
        if self.inverted:
            roots = np.linalg.inv(roots).mT
        values = roots @ roots.mT
        return {self.name: (values + values.mT) / 2}

    def _values_of(self, design: Array) -> Array:
        return self._matrices(np.linalg.cholesky(design)[:, None, None])[self.name]

    def _changes(self, density: Metered, points: Points) -> tuple[Array, Array, Array]:
        """Return the log density's change from V = I to I / 4, and to I plus each entry's bump.

        A bump adds 1 on the diagonal, or 1/2 on both sides of it. The terms' size comes last.
        """
        eye, (first, second) = np.eye(self.order), np.triu_indices(self.order)
        ends = self._values_of(np.array([eye, eye / 4]))
        evaluate = partial(one_at_a_time, density, {**points, self.name: ends[0]}, self.name)
        results = [evaluate(ends)]
        for batch in batches(len(first), 4 * self.root.size):
            bumps = eye[first[batch], :, None] * eye[second[batch], None]
            results.append(evaluate(self._values_of(eye + (bumps + bumps.mT) / 2)))
        logs, sizes = map(np.concatenate, zip(*results, strict=True))
        bumped = np.zeros(self.root.shape)
        bumped[..., first, second] = bumped[..., second, first] = np.moveaxis(logs[2:], 0, -1)
        return logs[1] - logs[0], bumped - logs[0][..., None, None], sizes

    def refit(self, density: Metered, points: Points) -> Self:
        """With Y = root V root', the log density is c log det V - tr(B V) / 2."""
        order, diagonal = self.order, np.eye(self.order, dtype=bool)
        quartered, bumped, sizes = self._changes(density, points)
        # A bump changes the log density by c times this, less half of its entry of B.
        log_dets = np.log(np.where(diagonal, 2, 3 / 4))
        trace = np.trace(bumped, axis1=-2, axis2=-1)
        # `power` is c and `rate` is B. The change at I / 4 and the diagonal bumps' sum determine c.
        power = -(quartered + 3 / 4 * trace) / (5 / 4 * order * np.log(2))
        rate = 2 * (power[..., None, None] * log_dets - bumped)
        failed = ~np.isfinite(rate).all(axis=(-2, -1))
        rate[failed] = 0
        df = 2 * power + (-order - 1 if self.inverted else order + 1)
        eigenvalues, axes = np.linalg.eigh(rate)
        floor = 1e-14 + 100 * noise_of(np.nan_to_num(sizes.max(axis=0), posinf=0), density)
        stretch = np.fmax(df, 0.5)[..., None] / np.maximum(eigenvalues, floor[..., None])
        stretch[failed] = 1
        near = np.abs(np.log(stretch)).max(axis=-1) < np.log(_NEAR_ENOUGH)
        root = self.root @ (axes * np.sqrt(stretch)[..., None, :])
        # A family that does not fit can stretch the matrix until it is singular.
        failed |= np.linalg.cond(root / np.linalg.norm(root, axis=-1, keepdims=True)) > 1e7
        return replace(
            self,
            settled=each_row(near) | failed.any(axis=1),
            df=df,
            root=np.where(failed[..., None, None], self.root, root),
            definite=(eigenvalues.min(axis=-1) > floor) & ~failed,
        )

    def _eigenvalues(self, points: Points) -> Array:
        """Return those of V."""
        whitener = self.root.mT if self.inverted else np.linalg.inv(self.root)
        values = np.linalg.eigvalsh(np.nan_to_num(whitener @ points[self.name] @ whitener.mT))
        return 1 / values if self.inverted else values

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        """The smallest eigenvalue has the rounding of the largest."""
        logs, sizes = super().log_density_and_size(points)
        values = np.abs(self._eigenvalues(points))
        return logs, sizes * np.max(values.max(axis=-1) / values.min(axis=-1), axis=1)

    def terms(self, points: Points) -> list[Array]:
        order, df, eigenvalues = self.order, self.df, self._eigenvalues(points)
        sign = 1 if self.inverted else -1
        gammas = special.gammaln((df[..., None] - np.arange(order)) / 2).sum(axis=-1)
        constants = [
            df * order / 2 * np.log(df / 2),
            -gammas - order * (order - 1) / 4 * np.log(np.pi),
            sign * (order + 1) * np.linalg.slogdet(self.root)[1],
        ]
        return [
            (df[..., None] + sign * (order + 1)) / 2 * np.log(eigenvalues),
            -self._weight[..., None] / 2 * eigenvalues,
            *(np.where(self.proper[:, None], term, 0.0) for term in constants),
        ]

    def _bartlett(self, scores: Array, least: float) -> dict[str, Array]:
        """Return matrices by Bartlett's decomposition, with no chi-square below `least`."""
        scores = scores.reshape(self.root.shape)
        shapes = (self.df[..., None] - np.arange(self.order)) / 2
        squares = Gamma((shapes, np.array(0.5))).at(np.diagonal(scores, axis1=-2, axis2=-1))
        diagonal = np.sqrt(np.maximum(squares, least))[..., None] * np.eye(self.order)
        return self._matrices((np.tril(scores, -1) + diagonal) / np.sqrt(self.df)[..., None, None])

    def at(self, scores: Array) -> dict[str, Array]:
        # A matrix that is nearly singular has lost the digits that a check needs.
        damping = np.where(np.eye(self.order), 1, 1 / self.order).ravel()
        return self._bartlett(scores * np.resize(damping, self.scores), least=0.05)

    def draw(self, rng: np.random.Generator) -> dict[str, Array]:
        return self._bartlett(rng.normal(size=self.root.shape), least=1e-200)

    def quantiles(self, scores: Array, rng: np.random.Generator) -> dict[str, Array]:
        return self._bartlett(scores, least=1e-200)

    def away(self, steps: Array) -> dict[str, Array]:
        steps = steps.reshape(self.root.shape)
        factors = np.eye(self.order) + np.tril(np.tanh(steps)) / (2 * self.order)
        return self._matrices(factors * np.exp(np.clip(steps[..., :1, :1], -60, 60) / 2))

    @property
    def scale(self) -> Array:
        """The scale matrix, as SciPy's Wishart or inverse Wishart takes it."""
        middle = self.centre()[self.name]
        df = self.df[..., None, None]
        return middle * df if self.inverted else middle / df

    def components(self, name: str) -> Distribution:
        return WishartEntries(self.df, self.scale, self.inverted)

    def form(self, name: str, shape: tuple[int, ...]) -> ClosedForm:
        df, scale = snapped(self.df[0].reshape(shape[:-2])), self.scale[0].reshape(shape)

        def freeze(df: Array = df, scale: Array = scale) -> Frozen:
            if np.ndim(df):
                return [freeze(*pair) for pair in zip(df, scale, strict=True)]
            return (stats.invwishart if self.inverted else stats.wishart)(float(df), scale)

        return ClosedForm(self.family, {"df": df, "scale": scale}, freeze, joint=len(shape) == 2)
