"""Linear regression with unknown noise, under the Normal-inverse-gamma prior.

The update is a least-squares problem, solved by QR, in which the prior acts as further rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analytic.families.base import Stated, parameter
from analytic.families.normal import ByInverseGamma
from analytic.families.spread import LOG_ROOT_TAU, UnknownLocation, student
from analytic.families.statistics import Factorised, square_root
from analytic.spec import Array, Frozen, InputError
from analytic.spec.observations import Conditions, Observations, require_semidefinite

# A residual this small, beside the terms that cancel in it, is their rounding.
_PERFECT_FIT = 1e-14


@dataclass(frozen=True, kw_only=True, eq=False)
class _Coefficients(UnknownLocation):
    mean: Array = parameter("reals")
    precision: Array = parameter("matrix", "zero")
    location = "coefficients"

    @property
    def _weight(self) -> Array:
        return self.precision


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalInverseGammaRegression(ByInverseGamma, _Coefficients):
    """variance ~ InverseGamma(shape, scale); coefficients ~ Normal(mean, variance / precision);
    x ~ Normal(predictors . coefficients, variance)."""

    name = "normal-inverse-gamma-regression"
    example = {"mean": [0, 1], "precision": [[1, 0.2], [0.2, 0.5]], "shape": 3, "scale": 2}
    conditions = ("predictors",)
    summaries = (("n", "xtx", "xty", "yty"),)

    def _from_summary(self, stated: Stated) -> Factorised:
        n, xty = stated["n"], stated["xty"]
        products = np.block([[stated["xtx"], xty[:, None]], [xty, stated["yty"]]])
        require_semidefinite(products, "the matrix of xtx, xty and yty")
        return Factorised.of(square_root(products), n, -n * LOG_ROOT_TAU)

    def _summarise(self, seen: Observations) -> Factorised:
        design = seen.predictors
        if design is None or design.shape != (len(seen), self.width):
            raise InputError(f"regression needs {self.width} predictors for each observation")
        rows = np.column_stack([design, seen.values])
        return Factorised.of(rows, len(seen), -len(seen) * LOG_ROOT_TAU)

    def _updated(self, statistics: Factorised) -> Self:
        # The prior acts as further rows of a least-squares problem.
        root = square_root(self.precision)
        both = (Factorised.of(np.column_stack([root, root @ self.mean])) + statistics).root
        mean, residual = np.linalg.solve(both[:-1, :-1], both[:-1, -1]), abs(both[-1, -1])
        # Under an improper prior, the rounding of a perfect fit must not pass for noise.
        terms = np.linalg.norm(both, axis=0) @ np.abs([*mean, 1])
        if self.scale == 0 and residual <= _PERFECT_FIT * terms:
            residual = 0.0
        precision = both[:-1, :-1].T @ both[:-1, :-1]
        return self._after(statistics.count, np.square(residual), mean=mean, precision=precision)

    def _predictive(self, given: Conditions) -> Frozen:
        predictors = np.asarray(given.get("predictors"))
        if predictors.shape != (self.width,):
            raise InputError(f"the predictive needs {self.width} predictors")
        leverage = predictors @ np.linalg.solve(self.precision, predictors)
        return student(*self._student(predictors @ self.mean, 1 + leverage))
