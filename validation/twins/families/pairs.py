"""Each conjugate family's PyMC twin."""

from dataclasses import replace

from analytic.families import Family, Improper
from analytic.spec import InputError
from models import families as pymc
from models import improper

TWINS = {
    "beta-bernoulli": pymc.beta_bernoulli,
    "beta-binomial": pymc.beta_binomial,
    "beta-geometric": pymc.beta_geometric,
    "beta-negative-binomial": pymc.beta_negative_binomial,
    "dirichlet-categorical": pymc.dirichlet_categorical,
    "dirichlet-multinomial": pymc.dirichlet_multinomial,
    "vonmises-vonmises": pymc.vonmises_vonmises,
    "gamma-poisson": pymc.gamma_poisson,
    "gamma-exponential": pymc.gamma_exponential,
    "gamma-gamma": pymc.gamma_gamma,
    "gamma-inverse-gamma": pymc.gamma_inverse_gamma,
    "gamma-pareto": pymc.gamma_pareto,
    "inverse-gamma-weibull": pymc.inverse_gamma_weibull,
    "pareto-uniform": pymc.pareto_uniform,
    "normal-normal": pymc.normal_normal,
    "inverse-gamma-normal": pymc.inverse_gamma_normal,
    "gamma-normal": pymc.gamma_normal,
    "inverse-chi2-normal": pymc.inverse_chi2_normal,
    "normal-gamma-normal": pymc.normal_gamma_normal,
    "normal-inverse-chi2-normal": pymc.normal_inverse_chi2_normal,
    "normal-inverse-gamma-normal": pymc.normal_inverse_gamma_normal,
    "normal-inverse-gamma-lognormal": pymc.normal_inverse_gamma_lognormal,
    "mvnormal-mvnormal": pymc.mvnormal_mvnormal,
    "inverse-wishart-mvnormal": pymc.inverse_wishart_mvnormal,
    "normal-inverse-wishart-mvnormal": pymc.normal_inverse_wishart_mvnormal,
    "wishart-mvnormal": pymc.wishart_mvnormal,
    "normal-wishart-mvnormal": pymc.normal_wishart_mvnormal,
    "normal-inverse-gamma-regression": pymc.normal_inverse_gamma_regression,
}

IMPROPER = {
    "beta-bernoulli": improper.beta,
    "beta-binomial": improper.beta,
    "beta-geometric": improper.beta_waiting,
    "beta-negative-binomial": improper.beta_waiting,
    "dirichlet-categorical": improper.dirichlet,
    "dirichlet-multinomial": improper.dirichlet,
    "vonmises-vonmises": improper.direction,
    "gamma-poisson": improper.gamma("rate", jeffreys=-0.5),
    "gamma-exponential": improper.gamma("rate"),
    "gamma-gamma": improper.gamma("rate"),
    "gamma-inverse-gamma": improper.gamma("scale"),
    "gamma-pareto": improper.gamma("index"),
    "inverse-gamma-weibull": improper.inverse_gamma("theta"),
    "pareto-uniform": improper.pareto,
    "normal-normal": improper.location,
    "inverse-gamma-normal": improper.inverse_gamma("variance"),
    "gamma-normal": improper.gamma("precision"),
    "inverse-chi2-normal": improper.inverse_chi2,
    "normal-gamma-normal": improper.normal_gamma,
    "normal-inverse-chi2-normal": improper.normal_inverse_chi2,
    "normal-inverse-gamma-normal": improper.normal_inverse_gamma,
    "normal-inverse-gamma-lognormal": improper.normal_inverse_gamma,
    "mvnormal-mvnormal": improper.location,
    "inverse-wishart-mvnormal": improper.inverse_wishart,
    "normal-inverse-wishart-mvnormal": improper.normal_inverse_wishart,
    "wishart-mvnormal": improper.wishart,
    "normal-wishart-mvnormal": improper.normal_wishart,
    "normal-inverse-gamma-regression": improper.regression,
}


def twin_of(prior: Family | Improper[Family]) -> pymc.FamilyModel:
    if not isinstance(prior, Improper):
        return TWINS[prior.name]
    name = prior.limit.name
    if name not in IMPROPER:
        raise InputError(f"{name} has no improper prior in PyMC")
    return replace(TWINS[name], prior=IMPROPER[name].prior(prior.label))
