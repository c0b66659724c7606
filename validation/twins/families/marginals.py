"""Exact checks of marginals, against a joint density that PyMC has vouched for."""

from collections.abc import Mapping

import numpy as np
from scipy import stats

from analytic.families import Family
from analytic.families.multivariate import scaled_normal
from analytic.numerics.tolerances import rounding
from analytic.spec import Array, Frozen
from analytic.spec.density import Point
from validation.core.check import Check, Verdict
from validation.mcmc.marginals import Joint, Marginal
from validation.twins.families.predictive import conditioning

_POINTS = 8
_LEVELS = (1e-9, 1e-3, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1 - 1e-4, 1 - 1e-9)
# Relative: two ways to one parameter or log density differ by less, and any slip by more.
_SAME = 1e-9
# About the rounding of a location, relative to its size.
_NUDGE = 16 * np.finfo(float).eps
# How many terms of a normaliser's size cancel in the two log densities.
_CANCELLING = 64


def marginals_of(family: Family) -> dict[str, Marginal]:
    def shape(law: Frozen) -> tuple[int, ...]:
        if hasattr(law, "dist"):
            return ()
        return (family.width,) * (2 if hasattr(law, "scale") else 1)

    return {name: Marginal.of(name, law, shape(law)) for name, law in family.marginals().items()}


def check_own_marginals(family: Family, rng: np.random.Generator) -> Check:
    """Require that the joint which the family's marginals imply is the family's joint."""
    marginals = marginals_of(family)
    points = [{name: m.draw(rng) for name, m in marginals.items()} for _ in range(_POINTS)]
    with np.errstate(all="ignore"):
        joint = np.array([family.log_density(point) for point in points])
        implied = np.array([_implied(marginals, point) for point in points])
    fault = "they do not belong to the joint density"
    return _check("marginals", _equal(family, joint, implied), fault)


def _implied(marginals: Mapping[str, Marginal], point: Point) -> float:
    """Return the log joint of one marginal, or of a Student-t and the variance that it mixes over.

    NaN says that the Student-t is no Normal mixed over that variance.
    """
    *first, last = marginals.values()
    alone = float(last.scipy.logpdf(point[last.name]))
    if not first or not np.isfinite(alone):
        return alone
    df, centre, shape = student_of(first[0])
    mixing_df, variance, scale = _as_variance(last, point[last.name])
    if isinstance(last, Joint):
        ratio = shape[0, 0] / scale[0, 0]
        units = np.sqrt(np.outer(np.diag(shape), np.diag(shape)))
        if np.any(np.abs(shape - ratio * scale) > _SAME * units):
            return np.nan
        cov = variance * ratio * df
    else:
        cov = variance * shape * mixing_df / (2 * scale)
    if abs(df - mixing_df) > _SAME * df:
        return np.nan
    return alone + float(scaled_normal(centre, cov).logpdf(point[first[0].name]))


def _as_variance(marginal: Marginal, value: Array) -> tuple[float, Array, Array]:
    """Return the Student-t's degrees of freedom, then the value and the scale as a variance's."""
    law = marginal.scipy
    if isinstance(marginal, Joint):
        df = law.df - law.dim + 1
        if marginal.family == "wishart":
            return df, np.linalg.inv(value), np.linalg.inv(law.scale)
        return df, value, law.scale
    given = _parameters(law)
    power = -1.0 if marginal.family == "gamma" else 1.0
    return 2 * float(given["a"]), value**power, given["scale"] ** power


def student_of(marginal: Marginal) -> tuple[float, Array, Array]:
    law = marginal.scipy
    if isinstance(marginal, Joint):
        return law.df, law.loc, law.shape
    given = _parameters(law)
    return (
        float(given.get("df", np.inf)),
        np.array([given["loc"]]),
        np.array([[given["scale"] ** 2]]),
    )


def _parameters(law: Frozen) -> dict[str, Array]:
    names = [*(law.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    return (
        {"loc": np.zeros(()), "scale": np.ones(())}
        | dict(zip(names, law.args, strict=False))
        | law.kwds
    )


def check_claimed_marginal(family: Family, claim: Marginal, rng: np.random.Generator) -> Check:
    """Compare a user's marginal with the family's, once that has passed its own check."""
    right = marginals_of(family)[claim.name]
    if isinstance(claim, Joint):
        points = [marginal.draw(rng) for marginal in (right, claim) for _ in range(_POINTS)]
        law, same_bounds = right.scipy, True
    else:
        law = right.entries
        entries = Marginal(claim.name, law, right.shape)
        points = [marginal.at(level) for marginal in (entries, claim) for level in _LEVELS]
        same_bounds = np.allclose(entries.bounds(), claim.bounds(), rtol=_SAME, atol=0)
    with np.errstate(all="ignore"):
        wanted, claimed = (
            np.array([_log_density(d, x) for x in points]) for d in (law, claim.scipy)
        )
        nudged = np.array([_log_density(law, x * (1 + _NUDGE)) for x in points])
        slack = np.nan_to_num(np.abs(nudged - wanted), posinf=0)
    equal = same_bounds and _equal(family, wanted, claimed, slack)
    shown = right.scipy if isinstance(claim, Joint) else law
    return _check(f"density of {claim.name}", equal, f"the marginal is {spelled_law(shown, right)}")


def _log_density(law: Frozen, x: Array) -> Array:
    try:
        return np.asarray(law.logpdf(x))
    except ValueError:
        # SciPy refuses a point off the simplex, or a singular matrix.
        return np.array(-np.inf)


def spelled_law(law: Frozen, marginal: Marginal) -> str:
    if isinstance(getattr(law, "dist", None), stats.rv_continuous):
        name, given = law.dist.name, _parameters(law)
    else:
        name = marginal.family
        keys = (
            ("alpha", "df", "loc", "shape", "scale")
            if name != "multivariate_normal"
            else ("mean", "cov")
        )
        given = {key: getattr(law, key) for key in keys if hasattr(law, key)}
    listed = (f"{key}={_number(value)}" for key, value in given.items())
    return f"{name}({', '.join(listed)})"


def _number(value: Array) -> str:
    spelled = np.array2string(
        np.asarray(value, dtype=float),
        separator=", ",
        threshold=20,
        formatter={"float_kind": "{:.10g}".format},
    )
    return " ".join(spelled.split())


def _equal(family: Family, right: Array, other: Array, slack: Array | float = 0.0) -> bool:
    hidden = _CANCELLING * abs(family.log_normaliser())
    counts = [family.parameters().get(key, 0) for key in ("alpha", "beta", "shape", "df")]
    hidden += _CANCELLING * sum(np.sum(count * np.log1p(count)) for count in counts)
    with np.errstate(invalid="ignore"):
        size = np.where(np.isfinite(right), np.abs(right), 0)
        allowed = conditioning(family) * rounding(hidden) + _SAME * size + slack
        return bool(np.all((right == other) | (np.abs(right - other) <= allowed)))


def _check(name: str, equal: bool, fault: str) -> Check:
    return Check(
        name=name,
        kind="density",
        verdict=Verdict.AGREE if equal else Verdict.DISAGREE,
        detail="as the joint density implies" if equal else fault,
    )
