"""Each family's likelihood and belief as formulas, for the report. No verdict rests on them.

In a template, a name that ends in ``_`` stands for the value of the family's field of that name.
"""

import numpy as np

from analytic.families import Family, FamilyMixture, Improper
from analytic.spec.observations import Observations
from validation.core.formula import Applied, Formula, Term, Words, formula
from validation.twins.families.stand_ins import Given

_BETA = "p ~ Beta(alpha=alpha_, beta=beta_)"
_DIRICHLET = "p ~ Dirichlet(alpha=alpha_)"
_CHI2 = "variance ~ ScaledInverseChi2(df=df_, s2=s2_)"
_INVERSE_WISHART = "cov ~ InverseWishart(df=df_, scale=scale_)"
_WISHART = "precision ~ Wishart(df=df_, scale=scale_)"
_MU = "mu | variance ~ Normal(mean=mean_, variance=variance / kappa_)"
_NORMAL = "Normal(mean=mu, variance=variance)"
_KNOWN_MEAN = "Normal(mean=known_mean_, variance=variance)"


def _gamma(name: str) -> str:
    return f"{name} ~ Gamma(shape=shape_, rate=rate_)"


def _inverse_gamma(name: str) -> str:
    return f"{name} ~ InverseGamma(shape=shape_, scale=scale_)"


#: By family: the distribution of one observation, then the lines of the belief.
FORMULAS = {
    "beta-bernoulli": ("Bernoulli(p=p)", _BETA),
    "beta-binomial": ("Binomial(n=trials, p=p)", _BETA),
    "beta-geometric": ("Geometric(p=p)", _BETA),
    "beta-negative-binomial": ("NegativeBinomial(n=known_successes_, p=p)", _BETA),
    "dirichlet-categorical": ("Categorical(p=p)", _DIRICHLET),
    "dirichlet-multinomial": ("Multinomial(p=p)", _DIRICHLET),
    "vonmises-vonmises": (
        "VonMises(direction=mu, concentration=known_concentration_)",
        "mu ~ VonMises(direction=direction_, concentration=concentration_)",
    ),
    "gamma-poisson": ("Poisson(mean=poisson_mean)", _gamma("rate")),
    "gamma-exponential": ("Exponential(rate=rate)", _gamma("rate")),
    "gamma-gamma": ("Gamma(shape=known_shape_, rate=rate)", _gamma("rate")),
    "gamma-inverse-gamma": ("InverseGamma(shape=known_shape_, scale=scale)", _gamma("scale")),
    "gamma-pareto": ("Pareto(shape=index, minimum=known_minimum_)", _gamma("index")),
    "inverse-gamma-weibull": (
        "Weibull(shape=known_shape_, scale=theta ** (1 / known_shape_))",
        _inverse_gamma("theta"),
    ),
    "pareto-uniform": (
        "Uniform(lower=0, upper=upper)",
        "upper ~ Pareto(shape=shape_, minimum=minimum_)",
    ),
    "normal-normal": ("Normal(mean=mu, sd=known_sd_)", "mu ~ Normal(mean=mean_, sd=sd_)"),
    "inverse-gamma-normal": (_KNOWN_MEAN, _inverse_gamma("variance")),
    "gamma-normal": ("Normal(mean=known_mean_, precision=precision)", _gamma("precision")),
    "inverse-chi2-normal": (_KNOWN_MEAN, _CHI2),
    "normal-gamma-normal": (
        "Normal(mean=mu, precision=precision)",
        _gamma("precision"),
        "mu | precision ~ Normal(mean=mean_, precision=kappa_ * precision)",
    ),
    "normal-inverse-chi2-normal": (_NORMAL, _CHI2, _MU),
    "normal-inverse-gamma-normal": (_NORMAL, _inverse_gamma("variance"), _MU),
    "normal-inverse-gamma-lognormal": (
        "LogNormal(meanlog=mu, sdlog=sqrt(variance))",
        _inverse_gamma("variance"),
        _MU,
    ),
    "mvnormal-mvnormal": (
        "MultivariateNormal(mean=mu, cov=known_cov_)",
        "mu ~ MultivariateNormal(mean=mean_, cov=cov_)",
    ),
    "inverse-wishart-mvnormal": ("MultivariateNormal(mean=known_mean_, cov=cov)", _INVERSE_WISHART),
    "normal-inverse-wishart-mvnormal": (
        "MultivariateNormal(mean=mu, cov=cov)",
        _INVERSE_WISHART,
        "mu | cov ~ MultivariateNormal(mean=mean_, cov=cov / kappa_)",
    ),
    "wishart-mvnormal": ("MultivariateNormal(mean=known_mean_, precision=precision)", _WISHART),
    "normal-wishart-mvnormal": (
        "MultivariateNormal(mean=mu, precision=precision)",
        _WISHART,
        "mu | precision ~ MultivariateNormal(mean=mean_, precision=kappa_ * precision)",
    ),
    "normal-inverse-gamma-regression": (
        "Normal(mean=predictors @ coefficients, variance=variance)",
        _inverse_gamma("variance"),
        "coefficients | variance ~ MultivariateNormal(mean=mean_, precision=precision_ / variance)",
    ),
}


def _fields(family: Family) -> dict[str, Term]:
    return {f"{name}_": getattr(family, name) for name in family.domains()}


def belief_formulas(
    belief: Family | Improper[Family] | FamilyMixture, remark: str = ""
) -> list[Formula]:
    """Return the lines that state a prior or a posterior, each with the `remark` beside it."""
    if isinstance(belief, Improper):
        return belief_formulas(belief.limit, f"improper {belief.label}".strip())
    if isinstance(belief, FamilyMixture):
        lines = [formula("k ~ Categorical(p=p)", {"p": belief.weights}, "the component")]
        for number, member in enumerate(belief.components, start=1):
            lines += belief_formulas(member, f"if k = {number}")
        return lines
    if belief.name not in FORMULAS:
        return [Formula(Words("parameters"), "~", Applied(belief.name, (), belief.parameters()))]
    return [formula(line, _fields(belief), remark) for line in FORMULAS[belief.name][1:]]


def likelihood_formula(family: Family, seen: Given) -> Formula:
    """Return the distribution of one observation.

    A condition such as the trials is shown as a number if it is the same for all observations.
    """
    values, has_rows = _fields(family), isinstance(seen, Observations)
    for name, given in seen.conditions.items() if isinstance(seen, Observations) and seen else ():
        alike = given.ndim == 1 and not np.ptp(given)
        term = float(given[0]) if alike else Applied("[]", (name, "i"))
        values["known_sd_" if name == "sd" else name] = term
    values["poisson_mean"] = (
        Applied("*", ("rate", values["exposure"])) if "exposure" in values else "rate"
    )
    dist = FORMULAS[family.name][0] if family.name in FORMULAS else "likelihood(parameters)"
    return formula(f"x[i] ~ {dist}", values, "independently" if has_rows else "")
