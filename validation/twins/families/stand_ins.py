"""PyMC needs observations. For sufficient statistics it gets a few weighted ones in their place."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.families import Family
from analytic.families.statistics import Factorised, Maximum, Scatter, Statistics, Sums
from analytic.spec import Array, InputError
from analytic.spec.observations import Observations
from validation.twins.families.pairs import TWINS

type Weighted = tuple[Observations, Array]
type Fields = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class StandIns:
    """Rows whose weighted log likelihood, plus `constant`, is that of the summarised data."""

    prior: Family
    rows: Observations
    weights: Array
    constant: float

    @classmethod
    def of(cls, prior: Family, statistics: Statistics) -> "StandIns":
        if prior.name not in _MAKERS:
            raise InputError(f"{prior.name} is checked on its data only, not on their statistics")
        kind, make = _MAKERS[prior.name]
        if not isinstance(statistics, kind) or _width(statistics) != _expected_width(prior, kind):
            raise InputError(f"these statistics are not those of this {prior.name} prior")
        with np.errstate(all="ignore"):
            rows, weights = make(statistics, vars(prior))
        rows, weights = rows.take(weights != 0), weights[weights != 0]
        if not (np.all(weights > 0) and np.isfinite(rows.values).all()):
            raise InputError("no data have these statistics")
        bases = [prior.statistics(row).log_base for row in _each(rows)]
        return cls(prior, rows, weights, statistics.log_base - float(weights @ bases))

    def model(self) -> pm.Model:
        piece, fields = TWINS[self.prior.name], vars(self.prior)
        with pm.Model(model=None) as model:
            piece.prior(fields, self.rows)
            if len(self.rows):
                terms = piece.log_likelihood(model.named_vars, fields, self.rows)
                pm.Potential("x", self.weights * terms)
            pm.Potential("constant", pt.as_tensor(np.float64(self.constant)))
        return model

    def counts(self) -> Array:
        """Return the counts by outcome, for the flat form."""
        count, fields = TWINS[self.prior.name].counts, vars(self.prior)
        assert count is not None
        none = np.array(count(fields, self.rows.take(slice(0))), dtype=float)
        each = zip(self.weights, _each(self.rows), strict=True)
        return np.asarray(
            sum((weight * np.array(count(fields, row)) for weight, row in each), none)
        )


def _each(rows: Observations) -> list[Observations]:
    return [rows.take(slice(k, k + 1)) for k in range(len(rows))]


def _width(statistics: Statistics) -> int:
    if isinstance(statistics, Sums):
        return len(statistics.totals)
    if isinstance(statistics, Factorised):
        return len(statistics.root) - 1
    return len(statistics.mean) if isinstance(statistics, Scatter) else 1


def _expected_width(prior: Family, kind: type) -> int:
    return max(prior.width, 2) if kind is Sums else prior.width


def _one(value: float, weight: float) -> Weighted:
    return Observations(np.array([value])), np.array([weight])


def _counts(total: float, weight: float) -> Weighted:
    """Return the two whole numbers around the mean, weighted to give `total`."""
    lower = np.floor(total / weight) if weight else 0.0
    excess = np.clip(total - lower * weight, 0, weight)
    return Observations(np.array([lower, lower + 1])), np.array([weight - excess, excess])


def _at_mean(value: Callable[[float, Fields], float], shape: str = "") -> Callable[..., Weighted]:
    """For totals of (events, a sum): one `value` of the mean. A known `shape` scales the events."""

    def make(statistics: Sums, fields: Fields) -> Weighted:
        count = statistics.totals[0] / fields.get(shape, 1)
        return _one(value(statistics.totals[1] / count, fields), count)

    return make


def _tosses(statistics: Sums, _fields: Fields) -> Weighted:
    return Observations(np.array([1.0, 0.0]), trials=np.ones(2)), statistics.totals


def _angle(statistics: Sums, fields: Fields) -> Weighted:
    east, north = statistics.totals
    return _one(np.arctan2(north, east), np.hypot(east, north) / fields["known_concentration"])


def _deviation(statistics: Sums, fields: Fields) -> Weighted:
    half_count, half_squares = statistics.totals
    return _one(fields["known_mean"] + np.sqrt(half_squares / half_count), 2 * half_count)


def _cross(statistics: Scatter) -> tuple[Array, Array]:
    """Return two rows on each principal axis, which have the mean and the scatter."""
    width = len(statistics.mean)
    # In standard units, so that no entry is lost beside a larger one.
    units = np.sqrt(np.diag(statistics.scatter))
    sizes, axes = np.linalg.eigh(np.nan_to_num(statistics.scatter / np.outer(units, units)))
    steps = (axes * np.sqrt(np.maximum(sizes, 0) * width / statistics.count)).T * units
    weights = np.full(2 * width, statistics.count / (2 * width))
    return statistics.mean + np.vstack([steps, -steps]), weights


def _rows(recode: Callable[[Array], Array]) -> Callable[..., Weighted]:
    def make(statistics: Scatter, _fields: Fields) -> Weighted:
        rows, weights = _cross(statistics)
        return Observations(recode(rows)), weights

    return make


def _regression(statistics: Factorised, _fields: Fields) -> Weighted:
    """The rows of the triangle have the data's cross products."""
    weight = statistics.count / len(statistics.root)
    rows = statistics.root / np.sqrt(weight)
    return Observations(rows[:, -1], predictors=rows[:, :-1]), np.full(len(rows), weight)


_MAKERS: dict[str, tuple[type, Callable[..., Weighted]]] = {
    "beta-bernoulli": (Sums, lambda s, f: (Observations(np.array([1.0, 0.0])), s.totals)),
    "beta-binomial": (Sums, _tosses),
    "beta-geometric": (Sums, lambda s, f: _counts(s.totals.sum(), s.totals[0])),
    "beta-negative-binomial": (
        Sums,
        lambda s, f: _counts(s.totals[1], s.totals[0] / f["known_successes"]),
    ),
    "dirichlet-categorical": (
        Sums,
        lambda s, f: (Observations(np.arange(len(s.totals), dtype=float)), s.totals),
    ),
    "dirichlet-multinomial": (Sums, lambda s, f: (Observations(np.eye(len(s.totals))), s.totals)),
    "vonmises-vonmises": (Sums, _angle),
    "gamma-poisson": (Sums, lambda s, f: _counts(*s.totals)),
    "gamma-exponential": (Sums, _at_mean(lambda mean, f: mean)),
    "gamma-gamma": (Sums, _at_mean(lambda mean, f: mean, "known_shape")),
    "gamma-inverse-gamma": (Sums, _at_mean(lambda mean, f: 1 / mean, "known_shape")),
    "gamma-pareto": (Sums, _at_mean(lambda mean, f: f["known_minimum"] * np.exp(mean))),
    "inverse-gamma-weibull": (Sums, _at_mean(lambda mean, f: mean ** (1 / f["known_shape"]))),
    "pareto-uniform": (Maximum, lambda s, f: _one(s.largest, s.count)),
    "normal-normal": (Scatter, _rows(np.ravel)),
    "inverse-gamma-normal": (Sums, _deviation),
    "normal-inverse-gamma-normal": (Scatter, _rows(np.ravel)),
    "normal-inverse-gamma-lognormal": (Scatter, _rows(lambda rows: np.exp(rows.ravel()))),
    "mvnormal-mvnormal": (Scatter, _rows(np.asarray)),
    "inverse-wishart-mvnormal": (Scatter, _rows(np.asarray)),
    "normal-inverse-wishart-mvnormal": (Scatter, _rows(np.asarray)),
    "normal-inverse-gamma-regression": (Factorised, _regression),
}


def require_possible(prior: Family, data: Observations | Statistics) -> None:
    """Refuse statistics of another family, and those that no data have."""
    if not isinstance(data, Observations):
        StandIns.of(prior, data)


def family_model(prior: Family, data: Observations | Statistics) -> pm.Model:
    if isinstance(data, Observations):
        return TWINS[prior.name].build(vars(prior), data)
    return StandIns.of(prior, data).model()


def outcome_counts(prior: Family, data: Observations | Statistics) -> Array:
    if not isinstance(data, Observations):
        return StandIns.of(prior, data).counts()
    count = TWINS[prior.name].counts
    assert count is not None
    return np.array(count(vars(prior), data), dtype=float)
