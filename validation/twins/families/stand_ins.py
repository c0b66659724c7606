"""Stand-ins: a few weighted pseudo-observations that have given sufficient statistics.

PyMC's likelihood needs rows. It gets these where the user gave only statistics or a `Summary`, and
for sampling where there are very many rows. The stand-ins for a `Summary` are worked out here from
its numbers, and not from the closed form's reading of them, so that reading is checked too.
"""

from dataclasses import replace

import numpy as np

from analytic.families import Family, Summary
from analytic.families.base import Stated
from analytic.families.statistics import Factorised, Maximum, Scatter, Statistics, Sums
from analytic.spec import Array, InputError
from analytic.spec.observations import Observations

#: The data in any form that `conjugate` takes.
type Given = Observations | Statistics | Summary

_IMPOSSIBLE = "no data have these statistics"


def typical(family: Family, seen: Given) -> Observations:
    """Return an observation whose conditions, such as trials, new data will have."""
    if isinstance(seen, Observations) and len(seen):
        return seen.take(slice(-1, None)).plain
    ones = {
        name: np.ones((1, family.width) if name == "predictors" else 1)
        for name in family.conditions
        if name in ("trials", "exposure", "predictors")
    }
    return Observations(np.ones((1, family.width) if family.multivariate else 1), **ones)


def rows_of(family: Family, data: Given) -> tuple[Observations, float]:
    """Return what PyMC is shown, and the constant that its log likelihood lacks of the data's.

    This refuses statistics of another family, and those that no data have.
    """
    if isinstance(data, Observations):
        return data, 0.0
    with np.errstate(all="ignore"):
        if isinstance(data, Summary):
            rows = _with_summary(family, family.stated(data))
        else:
            rows = _with_statistics(family, data)
    rows = rows.take(np.asarray(rows.weights) != 0)
    if "trials" in family.conditions:
        rows = replace(rows, trials=np.ones(len(rows)))
    if not np.isfinite(rows.values).all():
        raise InputError(_IMPOSSIBLE)
    try:
        log_base = family.statistics(rows).log_base
    except InputError:
        raise InputError(_IMPOSSIBLE) from None
    return rows, 0.0 if isinstance(data, Summary) else data.log_base - log_base


def _with_statistics(family: Family, statistics: Statistics) -> Observations:
    """Return weighted rows that have the `statistics`, which must be of this family's shape."""
    if not family.summaries:
        raise InputError(f"{family.name} is checked on its data only, not on their statistics")
    own = family.statistics(typical(family, statistics).take(slice(0)))
    shapes = [{key: np.shape(v) for key, v in vars(each).items()} for each in (own, statistics)]
    if shapes[0] != shapes[1]:
        raise InputError(f"these statistics are not those of this {family.name} prior")
    match statistics:
        case Maximum(count, largest):
            return _one_row(largest, count)
        case Scatter(count, mean, scatter):
            return _scattered(family, count, mean, scatter)
        case Factorised(root, count):
            return _regression(count, root)
    return _with_summary(family, _summary_of(family, statistics))


def _summary_of(family: Family, sums: Sums) -> Stated:
    """Return the summary that gives these `sums`, by inverting the family's linear map to them."""
    form = family.summaries[0]
    if form == ("counts",):
        return {"counts": sums.totals}
    if min(sums.totals) < 0 and not family.circular:
        raise InputError(_IMPOSSIBLE)
    if family.circular:
        east, north = sums.totals / vars(family)["known_concentration"]
        return {"n": np.hypot(east, north), "sum_cos": east, "sum_sin": north}
    units = (dict(zip(form, unit, strict=True)) for unit in np.eye(len(form)))
    matrix = np.transpose([vars(family._from_summary(unit))["totals"] for unit in units])
    return dict(zip(form, np.linalg.solve(matrix, sums.totals), strict=True))


def _with_summary(family: Family, stated: Stated) -> Observations:
    """Return weighted rows that have the summary."""
    fields = vars(family)
    match stated:
        case {"counts": counts}:
            levels = np.eye(len(counts)) if family.multivariate else np.arange(float(len(counts)))
            return Observations(levels, weights=counts)
        case {"n": n, "sum": total} if family.discrete:
            return _counts(total, n)
        case {"n": 0, "sum": total} if "censored" in family.conditions:
            return replace(_one_row(total, 1.0), censored=np.ones(1))
        case {"n": n, "sum": total}:
            return _one_row(np.divide(total, n), n)
        case {"n": n, "max": largest}:
            return _one_row(largest, n)
        case {"n": n, "sum_inverse": total}:
            return _one_row(np.divide(n, total), n)
        case {"n": n, "sum_log": total}:
            # Data that are all at the minimum must not round to below it.
            return _one_row(max(np.exp(total / n), fields["known_minimum"]), n)
        case {"n": n, "sum_power": total}:
            return _one_row((total / n) ** (1 / fields["known_shape"]), n)
        case {"n": n, "sum_cos": east, "sum_sin": north}:
            turn = np.arccos(np.hypot(east, north) / n) * np.array([-1, 1])
            return Observations(np.arctan2(north, east) + turn, weights=np.full(2, n / 2))
        case {"n": n, "xtx": xtx, "xty": xty, "yty": yty}:
            return _regression(
                n, _with_cross_products(np.vstack([np.c_[xtx, xty], np.r_[xty, yty]]))
            )
        case {"n": n, "squares": squares}:
            return _scattered(family, n, fields["known_mean"], squares)
        case {"n": n, "mean_log": mean, "sd_log": sd} | {"n": n, "mean": mean, "sd": sd}:
            return _scattered(family, n, mean, (n - 1) * sd**2)
    cov = stated.get("cov", np.zeros((family.width,) * 2))
    return _scattered(family, stated["n"], stated["mean"], (stated["n"] - 1) * cov)


def _one_row(value: float, weight: float) -> Observations:
    return Observations(np.array([value]), weights=np.array([weight]))


def _counts(total: float, weight: float) -> Observations:
    """Return the two integers around the mean, with weights that give this `total` and `weight`."""
    lower = np.floor(total / weight) if weight else 0.0
    excess = np.clip(total - lower * weight, 0, weight)
    return Observations(np.array([lower, lower + 1]), weights=np.array([weight - excess, excess]))


def _scattered(family: Family, count: float, mean: Array, scatter: Array) -> Observations:
    """Return a row at the mean and two on each principal axis, which have the scatter."""
    mean, scatter = np.atleast_1d(mean), np.atleast_2d(scatter)
    steps = _with_cross_products(scatter) * np.sqrt(np.divide(len(mean), count))
    # A short step from a large mean would be rounded. A longer one with less weight is not.
    sds = np.sqrt(np.diag(scatter) / count)
    stretch = np.max(np.abs(mean) / sds, where=sds > 0, initial=2.0)
    far = np.full(2 * len(mean), count / (2 * len(mean)) / stretch**2)
    rows = mean + stretch * np.vstack([0 * mean, steps, -steps])
    rows = np.exp(rows) if "mean_log" in family.summaries[0] else rows
    weights = np.r_[count - far.sum(), far]
    return Observations(rows if family.multivariate else rows.ravel(), weights=weights)


def _with_cross_products(products: Array) -> Array:
    """Return rows that have these cross products."""
    # In standard units, so that no entry is lost beside a larger one.
    units = np.sqrt(np.diag(products))
    sizes, axes = np.linalg.eigh(np.nan_to_num(products / np.outer(units, units)))
    return (axes * np.sqrt(np.maximum(sizes, 0))).T * units


def _regression(count: float, root: Array) -> Observations:
    """Return rows of a total weight of `count`, with the cross products of the rows of `root`."""
    weights = np.full(len(root), count / len(root))
    rows = root / np.sqrt(weights[0])
    return Observations(rows[:, -1], predictors=rows[:, :-1], weights=weights)
