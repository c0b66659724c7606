"""PyMC needs observations. For sufficient statistics it gets a few weighted ones in their place."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from analytic.families import Family
from analytic.families.statistics import Factorised, Maximum, Scatter, Statistics, Sums
from analytic.spec import Array, InputError
from analytic.spec.observations import Observations
from validation.twins.families.pairs import TWINS

type Fields = Mapping[str, Any]
type Maker = Callable[[Any, Fields], Observations]


def stand_ins(prior: Family, statistics: Statistics) -> tuple[Observations, float]:
    """Return weighted rows whose log likelihood, plus a constant, is that of the data."""
    if prior.name not in _MAKERS:
        raise InputError(f"{prior.name} is checked on its data only, not on their statistics")
    kind, make = _MAKERS[prior.name]
    if not isinstance(statistics, kind) or _width(statistics) != _expected_width(prior, kind):
        raise InputError(f"these statistics are not those of this {prior.name} prior")
    with np.errstate(all="ignore"):
        rows = possible(make(statistics, vars(prior)))
    return rows, statistics.log_base - prior.statistics(rows).log_base


def possible(rows: Observations) -> Observations:
    """Return the rows that have a weight, unless they show that no data have the statistics."""
    rows = rows.take(np.asarray(rows.weights) != 0)
    if not (np.all(np.asarray(rows.weights) > 0) and np.isfinite(rows.values).all()):
        raise InputError("no data have these statistics")
    return rows


def _width(statistics: Statistics) -> int:
    if isinstance(statistics, Sums):
        return len(statistics.totals)
    if isinstance(statistics, Factorised):
        return len(statistics.root) - 1
    return len(statistics.mean) if isinstance(statistics, Scatter) else 1


def _expected_width(prior: Family, kind: type) -> int:
    return max(prior.width, 2) if kind is Sums else prior.width


def one(value: float, weight: float) -> Observations:
    return Observations(np.array([value]), weights=np.array([weight]))


def counts(total: float, weight: float) -> Observations:
    """Return the two whole numbers around the mean, weighted to give `total`."""
    lower = np.floor(total / weight) if weight else 0.0
    excess = np.clip(total - lower * weight, 0, weight)
    return Observations(np.array([lower, lower + 1]), weights=np.array([weight - excess, excess]))


def times(events: float, total: float) -> Observations:
    """Return events that took no time, and a censored wait: there may have been no event."""
    censored = np.array([0.0, 1.0])
    return Observations(censored, censored=censored, weights=np.array([events, total]))


def levels(totals: Array, *, as_rows: bool) -> Observations:
    values = np.eye(len(totals)) if as_rows else np.arange(len(totals), dtype=float)
    return Observations(values, weights=totals)


def angle(east: float, north: float) -> Observations:
    return one(np.arctan2(north, east), np.hypot(east, north))


def cross(count: float, mean: Array, scatter: Array) -> Observations:
    """Return two rows on each principal axis, which have the mean and the scatter."""
    steps = _roots(scatter) * np.sqrt(np.divide(len(mean), count))
    weights = np.full(2 * len(mean), count / (2 * len(mean)))
    return Observations(mean + np.vstack([steps, -steps]), weights=weights)


def _roots(products: Array) -> Array:
    """Return rows that have these cross products."""
    # In standard units, so that no entry is lost beside a larger one.
    units = np.sqrt(np.diag(products))
    sizes, axes = np.linalg.eigh(np.nan_to_num(products / np.outer(units, units)))
    return (axes * np.sqrt(np.maximum(sizes, 0))).T * units


def _regression(count: float, root: Array) -> Observations:
    """The rows of `root` have the data's cross products."""
    weights = np.full(len(root), count / len(root))
    rows = root / np.sqrt(weights[0])
    return Observations(rows[:, -1], predictors=rows[:, :-1], weights=weights)


def _at_mean(value: Callable[[float, Fields], float], shape: str = "") -> Maker:
    """For totals of (events, a sum): one `value` of the mean. A known `shape` scales the events."""

    def make(statistics: Sums, fields: Fields) -> Observations:
        count = statistics.totals[0] / fields.get(shape, 1)
        return one(value(statistics.totals[1] / count, fields), count)

    return make


def _tosses(statistics: Sums, _fields: Fields) -> Observations:
    return Observations(np.array([1.0, 0.0]), trials=np.ones(2), weights=statistics.totals)


def _deviation(statistics: Sums, fields: Fields) -> Observations:
    half_count, half_squares = statistics.totals
    return one(fields["known_mean"] + np.sqrt(half_squares / half_count), 2 * half_count)


def _rows(recode: Callable[[Array], Array]) -> Maker:
    def make(statistics: Scatter, _fields: Fields) -> Observations:
        rows = cross(statistics.count, statistics.mean, statistics.scatter)
        return replace(rows, values=recode(rows.values))

    return make


_MAKERS: dict[str, tuple[type, Maker]] = {
    "beta-bernoulli": (Sums, lambda s, f: replace(_tosses(s, f), trials=None)),
    "beta-binomial": (Sums, _tosses),
    "beta-geometric": (Sums, lambda s, f: counts(s.totals.sum(), s.totals[0])),
    "beta-negative-binomial": (
        Sums,
        lambda s, f: counts(s.totals[1], s.totals[0] / f["known_successes"]),
    ),
    "dirichlet-categorical": (Sums, lambda s, f: levels(s.totals, as_rows=False)),
    "dirichlet-multinomial": (Sums, lambda s, f: levels(s.totals, as_rows=True)),
    "vonmises-vonmises": (Sums, lambda s, f: angle(*s.totals / f["known_concentration"])),
    "gamma-poisson": (Sums, lambda s, f: counts(*s.totals)),
    "gamma-exponential": (Sums, lambda s, f: times(*s.totals)),
    "gamma-gamma": (Sums, _at_mean(lambda mean, f: mean, "known_shape")),
    "gamma-inverse-gamma": (Sums, _at_mean(lambda mean, f: 1 / mean, "known_shape")),
    "gamma-pareto": (Sums, _at_mean(lambda mean, f: f["known_minimum"] * np.exp(mean))),
    "inverse-gamma-weibull": (Sums, _at_mean(lambda mean, f: mean ** (1 / f["known_shape"]))),
    "pareto-uniform": (Maximum, lambda s, f: one(s.largest, s.count)),
    "normal-normal": (Scatter, _rows(np.ravel)),
    "inverse-gamma-normal": (Sums, _deviation),
    "gamma-normal": (Sums, _deviation),
    "inverse-chi2-normal": (Sums, _deviation),
    "normal-inverse-gamma-normal": (Scatter, _rows(np.ravel)),
    "normal-gamma-normal": (Scatter, _rows(np.ravel)),
    "normal-inverse-chi2-normal": (Scatter, _rows(np.ravel)),
    "normal-inverse-gamma-lognormal": (Scatter, _rows(lambda rows: np.exp(rows.ravel()))),
    "mvnormal-mvnormal": (Scatter, _rows(np.asarray)),
    "inverse-wishart-mvnormal": (Scatter, _rows(np.asarray)),
    "wishart-mvnormal": (Scatter, _rows(np.asarray)),
    "normal-inverse-wishart-mvnormal": (Scatter, _rows(np.asarray)),
    "normal-wishart-mvnormal": (Scatter, _rows(np.asarray)),
    "normal-inverse-gamma-regression": (Factorised, lambda s, f: _regression(s.count, s.root)),
}


def rows_of(prior: Family, data: Observations | Statistics) -> tuple[Observations, float]:
    """Return what PyMC is shown, and what its log likelihood lacks of the data's."""
    return (data, 0.0) if isinstance(data, Observations) else stand_ins(prior, data)


def family_model(prior: Family, data: Observations | Statistics) -> pm.Model:
    rows, constant = rows_of(prior, data)
    with TWINS[prior.name].build(vars(prior), rows) as model:
        if constant:
            pm.Potential("constant", pt.as_tensor(np.float64(constant)))
    return model


def outcome_counts(prior: Family, data: Observations | Statistics) -> Array:
    count = TWINS[prior.name].counts
    assert count is not None
    return np.array(count(vars(prior), rows_of(prior, data)[0]), dtype=float)
