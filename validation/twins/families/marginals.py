"""A family's marginals, and the joint distribution that they imply.

A family has one variable, or a location that is Normal given a variance, precision or covariance.
The location's marginal is then a Student-t: a scale mixture of Normals.
"""

import numpy as np

from analytic.families import Family
from analytic.families.multivariate import scaled_normal
from analytic.numerics.tolerances import rounding
from analytic.spec import Array, Frozen
from analytic.spec.density import Point, Points
from validation.checks.density.claimed import condition_of
from validation.core.check import Check, Verdict
from validation.mcmc.marginals import Joint, Marginal
from validation.mcmc.parameters import parameters_of

_POINTS = 8
# Relative: two ways to one parameter or log density differ by less, and any slip by more.
_SAME = 1e-9
# How many terms of a normaliser's size cancel in the two log densities.
_CANCELLING = 64


def marginals_of(family: Family) -> dict[str, Marginal]:
    def shape(dist: Frozen) -> tuple[int, ...]:
        if hasattr(dist, "dist"):
            return ()
        return (family.width,) * (2 if hasattr(dist, "scale") else 1)

    return {name: Marginal.of(name, dist, shape(dist)) for name, dist in family.marginals().items()}


def draw_from(family: Family, count: int, rng: np.random.Generator) -> Points:
    """Draw the last variable, and any location from the Normal that it has given that."""
    *located, last = marginals_of(family).values()
    values = np.reshape(last.scipy.rvs(size=count, random_state=rng), (count, *last.shape))
    if not located:
        return {last.name: last.wrapped(values)}
    (location,) = located
    centre, covariances = _conditional_normal(location, last, values)
    noise = rng.standard_normal((count, len(centre)))
    drawn = centre + np.einsum("nij,nj->ni", np.linalg.cholesky(covariances), noise)
    return {location.name: np.reshape(drawn, (count, *location.shape)), last.name: values}


def check_marginals(family: Family, rng: np.random.Generator) -> Check:
    """Require that the joint density which the family's marginals imply is the family's."""
    marginals = marginals_of(family)
    points = [{name: m.draw(rng) for name, m in marginals.items()} for _ in range(_POINTS)]
    counts = [family.parameters().get(key, 0) for key in ("alpha", "beta", "shape", "df")]
    size = abs(family.log_normaliser()) + sum(np.sum(count * np.log1p(count)) for count in counts)
    with np.errstate(all="ignore"):
        joint = np.array([family.log_density(point) for point in points])
        implied = np.array([_implied(point, *marginals.values()) for point in points])
        allowed = condition_of(marginals) * rounding(_CANCELLING * size)
        allowed = allowed + _SAME * np.where(np.isfinite(joint), np.abs(joint), 0)
        equal = np.all((joint == implied) | (np.abs(joint - implied) <= allowed))
    return Check(
        name="marginals",
        kind="density",
        verdict=Verdict.AGREE if equal else Verdict.DISAGREE,
        detail="as the joint density implies" if equal else "they are not the joint density's",
    )


def _implied(point: Point, *marginals: Marginal) -> float:
    """Return the log joint density, or NaN if the marginals are of no scale mixture."""
    *located, last = marginals
    alone = float(last.scipy.logpdf(point[last.name]))
    if not located or not np.isfinite(alone):
        return alone
    (location,) = located
    if not _mixes_over(location, last):
        return np.nan
    normal = scaled_normal(*_conditional_normal(location, last, point[last.name]))
    return alone + float(normal.logpdf(point[location.name]))


def _mixes_over(location: Marginal, spread: Marginal) -> bool:
    """Whether the Student-t has the degrees of freedom, and the correlations, of `spread`."""
    df, _, shape = _student(location)
    mixing_df, scale = _as_inverse_wishart(spread)
    units = np.sqrt(np.outer(np.diag(shape), np.diag(shape)))
    gaps = np.abs(shape - shape[0, 0] / scale[0, 0] * scale) if isinstance(spread, Joint) else 0
    return bool(abs(df - mixing_df) <= _SAME * mixing_df and np.all(gaps <= _SAME * units))


def _conditional_normal(location: Marginal, spread: Marginal, values: Array) -> tuple[Array, Array]:
    """Return the location's mean, and its covariance at each of the `values` of `spread`."""
    df, centre, shape = _student(location)
    factor = df / _as_inverse_wishart(spread)[1][0, 0]
    if isinstance(spread, Joint):
        covariances = np.linalg.inv(values) if spread.family == "wishart" else values
        return centre, covariances * factor * shape[0, 0]
    variances = 1 / values if spread.family == "gamma" else values
    return centre, np.multiply.outer(variances * factor, shape)


def _student(location: Marginal) -> tuple[float, Array, Array]:
    """Return the degrees of freedom, the centre and the shape matrix."""
    given = parameters_of(location)
    shape = given["shape"] if isinstance(location, Joint) else given["scale"] ** 2
    return float(given.get("df", np.inf)), np.atleast_1d(given["loc"]), np.atleast_2d(shape)


def _as_inverse_wishart(spread: Marginal) -> tuple[float, Array]:
    """Return the degrees of freedom of the Student-t that it gives, and its scale as a variance."""
    given = parameters_of(spread)
    if isinstance(spread, Joint):
        scale = np.linalg.inv(given["scale"]) if spread.family == "wishart" else given["scale"]
        return float(given["df"]) - len(scale) + 1, scale
    scale = 1 / given["scale"] if spread.family == "gamma" else given["scale"]
    return 2 * float(given["a"]), np.atleast_2d(2 * scale)
