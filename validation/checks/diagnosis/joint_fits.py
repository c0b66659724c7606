"""Reads a multivariate family's parameters off the model's density, by a derivation's rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.dirichlet import Dirichlet
from analytic.derivation.rules.normal import NormalBlock
from analytic.derivation.rules.wishart import Wishart
from analytic.distributions.families import Parameters
from analytic.distributions.multivariate import MultivariateStudent
from analytic.families.multivariate import scaled_normal
from analytic.probing.effort import Effort
from analytic.probing.part import Part, every_unit
from analytic.spec import Array
from analytic.spec.density import Density, FreeVariable, Points, Support, repeated
from validation.checks.density.claimed import from_marginals
from validation.checks.diagnosis.entry_fits import ENDLESS_DF
from validation.mcmc.marginals import Joint, Marginal

# A fit counts if its gap to the model's log density is constant to this relative error.
_CLOSE_FIT = 1e-6
# Past this many values, a gradient for each entry is cheaper than a value for each pair of entries.
_MOST_BY_VALUES = 2_000
# Two distances, in units of the scale, between which the power of a t's tail is measured.
_FAR = np.array([1e15, 1e30])


def joint_member(marginal: Marginal, parameters: Parameters) -> Joint:
    return Joint(marginal.name, _FAMILIES[marginal.family][1](**parameters), marginal.shape)


def fitted_joint(
    density: Density, marginal: Marginal, centre: Array, probes: Points
) -> Parameters | None:
    """Return the parameters of the family's member that has the model's shape, if one has."""
    fit = _FAMILIES[marginal.family][0]
    try:
        parameters = fit(density, marginal, centre)
        member = joint_member(marginal, parameters)
    except ValueError:
        return None
    heights = density.log_density(probes)
    gaps = heights - from_marginals({member.name: member}, density.variables).log_density(probes)
    positive = np.isfinite(heights)
    fits = np.ptp(gaps[positive]) <= _CLOSE_FIT * (1 + np.abs(heights[positive]).max())
    return parameters if fits else None


def _alone(density: Density, name: str, centre: Array, support: Support) -> Part:
    """Return the density on the claimed family's support, whatever the model declares."""
    variables = {name: FreeVariable(centre.shape, support, dtype=density.variables[name].dtype)}
    return Part(density, variables, every_unit(variables), {name: centre}, Effort(np.inf))


def _fitted[Rule: Conditional](guess: Rule, part: Part) -> Rule:
    guess = replace(guess, by_gradient=guess.tries > _MOST_BY_VALUES)
    fitted = guess.given(part, repeated(part.start, 1))
    if not fitted.proper[0]:
        raise ValueError("the fitted parameters are out of their range")
    return fitted


def _mean_and_cov(density: Density, name: str, centre: Array, spread: Array) -> tuple[Array, Array]:
    """Fit a Normal. The claim's matrix `spread` sets the first steps, since it is usually near."""
    part, root = _alone(density, name, centre, "box"), np.linalg.cholesky(spread)[None]
    guess = replace(NormalBlock.guess(part.variables, part.start), root=root)
    fitted = _fitted(guess, part)
    root = fitted.first_root(name)
    return fitted.mean[0], root @ root.T


def _normal(density: Density, marginal: Marginal, centre: Array) -> Parameters:
    mean, cov = _mean_and_cov(density, marginal.name, centre, marginal.scipy.cov)
    return {"mean": mean, "cov": cov}


class _NegatedPower(Density):
    """1 - (p(x) / p(centre)) ** `exponent`, in the role of a log density."""

    def __init__(self, density: Density, centre: Points, exponent: float) -> None:
        self._density, self._exponent = density, exponent
        self._height = density.log_density(centre)
        self.variables, self.start, self.cost = density.variables, density.start, density.cost

    def log_density(self, points: Points) -> Array:
        return -np.expm1(self._exponent * (self._density.log_density(points) - self._height))


def _student(density: Density, marginal: Marginal, centre: Array) -> Parameters:
    """A t's density to the power -2 / (df + size) is a quadratic, as a Normal's log density is."""
    name, spread = marginal.name, marginal.scipy.shape
    far = centre + np.outer(_FAR, np.linalg.cholesky(spread)[:, 0])
    power = float(-np.diff(density.log_density({name: far}))[0] / np.diff(np.log(_FAR))[0])
    if not 0 < (df := power - len(centre)) < ENDLESS_DF:
        raise ValueError("the tails are not those of a Student-t")
    quadratic = _NegatedPower(density, {name: centre[None]}, -2 / power)
    loc, cov = _mean_and_cov(quadratic, name, centre, spread)
    least = 1 - quadratic.log_density({name: loc[None]})[0]
    return {"loc": loc, "shape": cov * 2 * least / df, "df": df}


def _dirichlet(density: Density, marginal: Marginal, centre: Array) -> Parameters:
    name = marginal.name
    part = _alone(density, name, centre, "simplex")
    return {"alpha": _fitted(Dirichlet.guess(name, part.variables[name]), part).alpha[0, 0]}


def _wishart(density: Density, marginal: Marginal, centre: Array, inverted: bool) -> Parameters:
    name = marginal.name
    part = _alone(density, name, centre, "covariance")
    fitted = _fitted(Wishart.guess(name, part.variables[name], part.start[name], inverted), part)
    return {"df": float(fitted.df[0, 0]), "scale": fitted.scale[0, 0]}


#: For each family, the function that fits its parameters and the one that builds a member.
_FAMILIES: dict[str, tuple[Callable[..., Parameters], Callable[..., object]]] = {
    "multivariate_normal": (_normal, scaled_normal),
    "multivariate_t": (_student, MultivariateStudent),
    "dirichlet": (_dirichlet, stats.dirichlet),
    "wishart": (partial(_wishart, inverted=False), stats.wishart),
    "invwishart": (partial(_wishart, inverted=True), stats.invwishart),
}
