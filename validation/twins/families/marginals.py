"""A family's marginals, draws from its joint, and the check that the two fit together.

The density check covers the joint density, but intervals and tests of draws use the marginals. A
family has one variable, or a location that is Normal given a variance, precision or covariance. The
location's marginal is then a Student-t, from which that Normal conditional can be recovered. The
joint that the marginals thus imply must be the family's own.
"""

import numpy as np

from analytic.families import Family, FamilyMixture
from analytic.families.multivariate import scaled_normal
from analytic.numerics.tolerances import rounding
from analytic.spec import Array, Frozen
from analytic.spec.density import Point, Points, joined, take
from validation.checks.density.claimed import condition_of
from validation.core.check import Check
from validation.mcmc.marginals import Marginal
from validation.mcmc.parameters import parameters_of
from validation.twins.answers import outcome

_POINTS = 8
# Relative: two ways to one parameter or log density differ by less, and any slip by more.
_RELATIVE_TOLERANCE = 1e-9
# How many terms of a normaliser's size cancel in the two log densities.
_CANCELLING_TERMS = 64


def marginals_of(family: Family) -> dict[str, Marginal]:
    """Return the family's SciPy distributions as `Marginal`s, which know their shapes."""

    def shape(dist: Frozen) -> tuple[int, ...]:
        if hasattr(dist, "dist"):
            return ()
        return (family.width,) * (2 if hasattr(dist, "scale") else 1)

    return {name: Marginal.of(name, dist, shape(dist)) for name, dist in family.marginals().items()}


def draw_from(family: Family | FamilyMixture, count: int, rng: np.random.Generator) -> Points:
    """Draw the last variable, and any location from the Normal that it has given that."""
    if isinstance(family, FamilyMixture):
        counts = zip(family.components, rng.multinomial(count, family.weights), strict=True)
        parts = [draw_from(part, n, rng) for part, n in counts if n]
        return take(joined(*parts), rng.permutation(count))
    *located, last = marginals_of(family).values()
    values = np.reshape(last.scipy.rvs(size=count, random_state=rng), (count, *last.shape))
    if not located:
        return {last.name: last.wrapped(values)}
    (location,) = located
    centre, covariances = _conditional_normal(location, last, values)
    noise = rng.standard_normal((count, len(centre)))
    drawn = centre + np.matvec(np.linalg.cholesky(covariances), noise)
    return {location.name: np.reshape(drawn, (count, *location.shape)), last.name: values}


def check_marginals(family: Family, rng: np.random.Generator) -> Check:
    """Require that the joint density which the family's marginals imply is the family's."""
    marginals = marginals_of(family)
    points = [{name: m.draw(rng) for name, m in marginals.items()} for _ in range(_POINTS)]
    counts = [family.parameters().get(key, 0) for key in ("alpha", "beta", "shape", "df")]
    size = abs(family.log_normaliser()) + sum(np.sum(count * np.log1p(count)) for count in counts)
    with np.errstate(all="ignore"):
        joint = np.array([family.log_density(point) for point in points])
        implied = np.array([_implied_log_density(point, *marginals.values()) for point in points])
        allowed = condition_of(marginals) * rounding(_CANCELLING_TERMS * size)
        allowed = allowed + _RELATIVE_TOLERANCE * np.where(np.isfinite(joint), np.abs(joint), 0)
        equal = np.all((joint == implied) | (np.abs(joint - implied) <= allowed))
    detail = "as the joint density implies" if equal else "they are not the joint density's"
    return outcome("marginals", "density", bool(equal), detail)


def _implied_log_density(point: Point, *marginals: Marginal) -> float:
    """Return the log joint density, or NaN if the marginals are of no scale mixture."""
    *located, last = marginals
    alone = float(last.scipy.logpdf(point[last.name]))
    if not located or not np.isfinite(alone):
        return alone
    (location,) = located
    centre, (covariance,) = _conditional_normal(location, last, point[last.name])
    if np.isnan(covariance).any():
        return np.nan
    return alone + float(scaled_normal(centre, covariance).logpdf(point[location.name]))


def _conditional_normal(location: Marginal, spread: Marginal, values: Array) -> tuple[Array, Array]:
    """Return the location's mean, and its covariance at each of the `values` of `spread`.

    A Normal whose covariance is a factor times an InverseWishart(df, scale) of d rows is a Student
    t. It has df - d + 1 degrees of freedom, and the factor times the scale over those as its shape.
    The covariances are NaN if the location's marginal is no such t.
    """
    own, given = parameters_of(location), parameters_of(spread)
    inverted, scale = spread.family in ("gamma", "wishart"), np.atleast_2d(given["scale"])
    df = given["df"] - len(scale) + 1 if "df" in given else 2 * given["a"]
    if not spread.shape:
        # In one dimension, a Wishart is a gamma of twice its scale.
        scale = scale / 2 if inverted else scale * 2
    covariances = np.reshape(values, (-1, *scale.shape))
    if inverted:
        scale, covariances = np.linalg.inv(scale), np.linalg.inv(covariances)
    shape = np.atleast_2d(own["shape"] if "shape" in own else own["scale"] ** 2)
    factor = (shape[0, 0] if len(scale) > 1 else shape) * df / scale[0, 0]
    units = np.sqrt(np.outer(np.diag(shape), np.diag(shape)))
    fits = abs(own.get("df", np.inf) - df) <= _RELATIVE_TOLERANCE * df
    fits &= np.all(np.abs(factor * scale / df - shape) <= _RELATIVE_TOLERANCE * units)
    return np.atleast_1d(own["loc"]), np.where(fits, factor * covariances, np.nan)
