"""Each conjugate family's PyMC twin."""

from models import families as pymc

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
