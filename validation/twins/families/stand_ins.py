"""PyMC needs observations. For sufficient statistics it gets a few weighted ones in their place."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from analytic.families import Family, Summary
from analytic.families.base import Stated
from analytic.families.statistics import Factorised, Maximum, Scatter, Statistics, Sums
from analytic.spec import Array, InputError
from analytic.spec.observations import Observations

type Fields = Mapping[str, Any]
type Maker = Callable[[Any, Fields], Observations]


def for_statistics(prior: Family, statistics: Statistics) -> tuple[Observations, float]:
    """Return weighted rows whose log likelihood, plus a constant, is that of the data."""
    if prior.name not in _MAKERS:
        raise InputError(f"{prior.name} is checked on its data only, not on their statistics")
    kind, make = _MAKERS[prior.name]
    if not isinstance(statistics, kind) or _width(statistics) != _expected_width(prior, kind):
        raise InputError(f"these statistics are not those of this {prior.name} prior")
    with np.errstate(all="ignore"):
        rows = _possible(make(statistics, vars(prior)))
    return rows, statistics.log_base - prior.statistics(rows).log_base


def for_summary(prior: Family, summary: Summary) -> Observations:
    """Return weighted rows that have the summary. They owe nothing to the closed form's reading."""
    with np.errstate(all="ignore"):
        rows = _having(prior.stated(summary), prior)
    if prior.name == "beta-binomial":
        rows = replace(rows, trials=np.ones(len(rows)))
    rows = _possible(rows)
    try:
        prior.statistics(rows)
    except InputError:
        raise InputError("no data have these statistics") from None
    return rows


def _having(stated: Stated, prior: Family) -> Observations:
    fields = vars(prior)
    match stated:
        case {"counts": counts}:
            return _levels(counts, as_rows=prior.multivariate)
        case {"n": n, "sum": total} if "censored" in prior.conditions:
            return _times(n, total)
        case {"n": n, "sum": total}:
            return _counts(total, n) if prior.discrete else _one(total / n, n)
        case {"n": n, "max": largest}:
            return _one(largest, n)
        case {"n": n, "squares": squares}:
            return _around(n, fields["known_mean"], squares)
        case {"n": n, "sum_inverse": total}:
            return _one(np.divide(n, total), n)
        case {"n": n, "sum_log": total}:
            return _one(np.exp(total / n), n)
        case {"n": n, "sum_power": total}:
            return _one((total / n) ** (1 / fields["known_shape"]), n)
        case {"n": n, "sum_cos": east, "sum_sin": north}:
            turn = np.arccos(np.hypot(east, north) / n) * np.array([-1, 1])
            return Observations(np.arctan2(north, east) + turn, weights=np.full(2, n / 2))
        case {"n": n, "xtx": xtx, "xty": xty, "yty": yty}:
            return _regression(n, _roots(np.vstack([np.c_[xtx, xty], np.r_[xty, yty]])))
        case {"n": n, "mean_log": mean, "sd_log": sd}:
            logs = _having({"n": n, "mean": mean, "sd": sd}, prior)
            return replace(logs, values=np.exp(logs.values))
        case {"n": n, "mean": mean} if prior.multivariate:
            return _cross(n, mean, (n - 1) * stated.get("cov", np.zeros((len(mean),) * 2)))
    return _around(stated["n"], stated["mean"], (stated["n"] - 1) * stated.get("sd", 0) ** 2)


def _possible(rows: Observations) -> Observations:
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


def _one(value: float, weight: float) -> Observations:
    return Observations(np.array([value]), weights=np.array([weight]))


def _counts(total: float, weight: float) -> Observations:
    """Return the two whole numbers around the mean, weighted to give `total`."""
    lower = np.floor(total / weight) if weight else 0.0
    excess = np.clip(total - lower * weight, 0, weight)
    return Observations(np.array([lower, lower + 1]), weights=np.array([weight - excess, excess]))


def _times(events: float, total: float) -> Observations:
    """Return the mean time to an event, or the whole wait, censored, if there was none."""
    if total < 0:
        raise InputError("no data have these statistics")
    if events:
        return _one(total / events, events)
    return replace(_one(total, 1.0), censored=np.ones(1))


def _levels(totals: Array, *, as_rows: bool) -> Observations:
    values = np.eye(len(totals)) if as_rows else np.arange(len(totals), dtype=float)
    return Observations(values, weights=totals)


def _angle(east: float, north: float) -> Observations:
    return _one(np.arctan2(north, east), np.hypot(east, north))


def _cross(count: float, mean: Array, scatter: Array) -> Observations:
    """Return a row at the mean and two on each principal axis, which have the scatter."""
    steps = _roots(scatter) * np.sqrt(np.divide(len(mean), count))
    # A short step from a large mean would be rounded. A longer one with less weight is not.
    sds = np.sqrt(np.diag(scatter) / count)
    stretch = np.max(np.abs(mean) / sds, where=sds > 0, initial=2.0)
    far = np.full(2 * len(mean), count / (2 * len(mean)) / stretch**2)
    rows = mean + stretch * np.vstack([0 * mean, steps, -steps])
    return Observations(rows, weights=np.r_[count - far.sum(), far])


def _around(count: float, mean: float, squares: float) -> Observations:
    rows = _cross(count, np.array([mean]), np.array([[squares]]))
    return replace(rows, values=rows.values.ravel())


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
        return _one(value(statistics.totals[1] / count, fields), count)

    return make


def _tosses(statistics: Sums, _fields: Fields) -> Observations:
    return Observations(np.array([1.0, 0.0]), trials=np.ones(2), weights=statistics.totals)


def _deviation(statistics: Sums, fields: Fields) -> Observations:
    half_count, half_squares = statistics.totals
    return _around(2 * half_count, fields["known_mean"], 2 * half_squares)


def _rows(recode: Callable[[Array], Array]) -> Maker:
    def make(statistics: Scatter, _fields: Fields) -> Observations:
        rows = _cross(statistics.count, statistics.mean, statistics.scatter)
        return replace(rows, values=recode(rows.values))

    return make


_MAKERS: dict[str, tuple[type, Maker]] = {
    "beta-bernoulli": (Sums, lambda s, f: replace(_tosses(s, f), trials=None)),
    "beta-binomial": (Sums, _tosses),
    "beta-geometric": (Sums, lambda s, f: _counts(s.totals.sum(), s.totals[0])),
    "beta-negative-binomial": (
        Sums,
        lambda s, f: _counts(s.totals[1], s.totals[0] / f["known_successes"]),
    ),
    "dirichlet-categorical": (Sums, lambda s, f: _levels(s.totals, as_rows=False)),
    "dirichlet-multinomial": (Sums, lambda s, f: _levels(s.totals, as_rows=True)),
    "vonmises-vonmises": (Sums, lambda s, f: _angle(*s.totals / f["known_concentration"])),
    "gamma-poisson": (Sums, lambda s, f: _counts(*s.totals)),
    "gamma-exponential": (Sums, lambda s, f: _times(*s.totals)),
    "gamma-gamma": (Sums, _at_mean(lambda mean, f: mean, "known_shape")),
    "gamma-inverse-gamma": (Sums, _at_mean(lambda mean, f: 1 / mean, "known_shape")),
    "gamma-pareto": (Sums, _at_mean(lambda mean, f: f["known_minimum"] * np.exp(mean))),
    "inverse-gamma-weibull": (Sums, _at_mean(lambda mean, f: mean ** (1 / f["known_shape"]))),
    "pareto-uniform": (Maximum, lambda s, f: _one(s.largest, s.count)),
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
