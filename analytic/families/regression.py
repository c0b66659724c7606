"""Linear regression with unknown noise."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import lgamma, log, sqrt
from typing import Any, Self

import numpy as np

from analytic.distributions.multivariate import MultivariateStudent
from analytic.families.base import Family, Named, Stated, parameter
from analytic.families.multivariate import entry_students, log_determinant
from analytic.families.normal import LOG_ROOT_TAU
from analytic.families.statistics import Factorised, square_root
from analytic.numerics.logspace import stats
from analytic.spec import Array, Frozen, InputError
from analytic.spec.observations import Conditions, Observations, require_semidefinite

# A residual this small, beside the terms that cancel in it, is their rounding.
_PERFECT_FIT = 1e-14


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalInverseGammaRegression(Family):
    """variance ~ InverseGamma(shape, scale); coefficients ~ Normal(mean, variance / precision);
    x ~ Normal(predictors . coefficients, variance)."""

    mean: Array = parameter("reals")
    precision: Array = parameter("matrix", "zero")
    shape: float = parameter("positive", "power")
    scale: float = parameter("positive", "zero")
    name = "normal-inverse-gamma-regression"
    example = {"mean": [0, 1], "precision": [[1, 0.2], [0.2, 0.5]], "shape": 3, "scale": 2}
    conditions = ("predictors",)
    summaries = (("n", "xtx", "xty", "yty"),)

    def _from_summary(self, stated: Stated) -> Factorised:
        n, xty = stated["n"], stated["xty"]
        products = np.block([[stated["xtx"], xty[:, None]], [xty, stated["yty"]]])
        require_semidefinite(products, "the matrix of xtx, xty and yty")
        return Factorised.of(square_root(products), n, -n * LOG_ROOT_TAU)

    @classmethod
    def _named(cls, width: int) -> Named:
        return {
            "flat": {"shape": -width / 2 - 1},
            "jeffreys": {"shape": 0},
            "reference": {"shape": -width / 2},
        }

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
        return replace(
            self,
            mean=mean,
            precision=both[:-1, :-1].T @ both[:-1, :-1],
            shape=self.shape + statistics.count / 2,
            scale=self.scale + residual**2 / 2,
        )

    def log_normaliser(self) -> float:
        of_variance = lgamma(self.shape) - self.shape * log(self.scale)
        return of_variance - log_determinant(self.precision) / 2

    def log_density(self, point: Mapping[str, Any]) -> float:
        variance, gap = float(point["variance"]), point["coefficients"] - self.mean
        if variance <= 0:
            return -np.inf
        squares = self.scale + gap @ self.precision @ gap / 2
        kernel = -(self.shape + 1 + self.width / 2) * log(variance) - squares / variance
        return float(kernel - self.log_normaliser() - self.width * LOG_ROOT_TAU)

    def _spread(self) -> Array:
        return np.linalg.inv(self.precision) * self.scale / self.shape

    def marginals(self) -> dict[str, Frozen]:
        spread, df = self._spread(), 2 * self.shape
        return {
            "coefficients": MultivariateStudent(self.mean, spread, df),
            "variance": stats.invgamma(self.shape, scale=self.scale),
        }

    def entry_marginals(self) -> dict[str, Frozen]:
        entries = entry_students(2 * self.shape, self.mean, self._spread())
        return self.marginals() | {"coefficients": entries}

    def _predictive(self, given: Conditions) -> Frozen:
        predictors = np.asarray(given.get("predictors"))
        if predictors.shape != (self.width,):
            raise InputError(f"the predictive needs {self.width} predictors")
        leverage = predictors @ np.linalg.solve(self.precision, predictors)
        spread = sqrt(self.scale / self.shape * (1 + leverage))
        return stats.t(2 * self.shape, predictors @ self.mean, spread)
