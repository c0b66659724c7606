"""Every distribution that PyMC exports, as a function of a linear predictor `e`.

An entry has PyMC's arguments for a value of `e`, and the log density of a draw given those
arguments, written here from its definition or with SciPy.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

# Base classes, other names for an entry, and those that have no density to read.
ABSTRACT = {"Continuous", "Discrete", "Distribution", "SymbolicRandomVariable"}
ALIASES = {"DensityDist", "Lognormal", "WishartBartlett"}
UNREADABLE = {"Simulator", "PolyaGamma"}

RING = np.roll(np.eye(4, dtype=int), 1, axis=0) + np.roll(np.eye(4, dtype=int), -1, axis=0)
COV = np.array([[2.0, 0.6], [0.6, 1.0]])
WIDE = np.array([[1.0, 0.3, 0.0], [0.3, 2.0, -0.4], [0.0, -0.4, 1.5]])
CUTS = np.array([-1.0, 0.5])
KNOTS, HEIGHTS = np.array([-3.0, 0.0, 1.0, 4.0]), np.array([0.0, 2.0, 1.0, 0.0])
STEPS = 4


@dataclass(frozen=True)
class Entry:
    arguments: Callable
    log_density: Callable
    # Whether `e` may be a vector, with a draw for each of its entries.
    rows: bool = True
    # Whether the variable can be observed so that the data depend on `e`.
    observable: bool = True
    # Whether an unobserved one has a proper density without point masses.
    has_a_density: bool = True
    # A draw, where PyMC cannot make one.
    draw: Callable | None = None


def _symbolic(e):
    return isinstance(e, pt.TensorVariable)


def exp(e):
    return pt.exp(e) if _symbolic(e) else np.exp(e)


def expit(e):
    return pt.sigmoid(e) if _symbolic(e) else special.expit(e)


def scores(e):
    """Three logits for each value of `e`."""
    return (e if _symbolic(e) else np.asarray(e))[..., None] * np.array([0.0, 1.0, -0.5])


def softmax(e):
    """As people write it, which overflows unless it is rewritten."""
    if not _symbolic(e):
        return special.softmax(scores(e), axis=-1)
    weights = pt.exp(scores(e))
    return weights / weights.sum(-1, keepdims=True)


def pair(e):
    return e * np.array([1.0, -0.5])


def located(family, loc="mu", scale="sigma", fixed=None, **shapes):
    """A location family. `shapes` are SciPy's, and `fixed` the same in PyMC's terms."""
    return Entry(
        lambda e: {loc: e, scale: 1.5, **(fixed or {})},
        lambda y, e: family.logpdf(y, **shapes, loc=e, scale=1.5),
    )


def scaled(family, arguments, **shapes):
    """A scale family, whose scale is exp(e)."""
    return Entry(arguments, lambda y, e: family.logpdf(y, **shapes, scale=np.exp(e)))


def binomial(y, n, e):
    terms = y * special.log_expit(e) + (n - y) * special.log_expit(-e)
    return np.log(special.comb(n, y)) + terms


def poisson(y, e):
    return np.where(y >= 0, y * e - np.exp(e) - special.gammaln(np.abs(y) + 1), -np.inf)


def negative_binomial(y, e):
    """With mean exp(e) and shape 3."""
    terms = y * special.log_expit(e - np.log(3)) + 3 * special.log_expit(np.log(3) - e)
    return np.where(y >= 0, np.log(special.comb(y + 2, 2)) + terms, -np.inf)


def inflated(count):
    return lambda y, e: np.logaddexp(np.log(0.7) + count(y, e), np.log(0.3 * (y == 0)))


def hurdle(positive):
    return lambda y, e: np.where(y == 0, np.log(0.3), np.log(0.7) + positive(y, e))


def above_zero(count):
    return lambda y, e: count(y, e) - np.log(-np.expm1(count(0 * y, e)))


def picked(log_masses, y):
    """The entries `y` of the last axis; -inf for a category that there is not."""
    chosen = np.asarray(y)[..., None] == np.arange(log_masses.shape[-1])
    return special.logsumexp(np.where(chosen, log_masses, -np.inf), axis=-1)


def ordered(log_cdf, e):
    """The log masses of three ordered categories, for a symmetric link."""
    low, high = np.moveaxis(CUTS - np.asarray(e)[..., None], -1, 0)
    # The middle one is a difference, which is taken in the nearer tail.
    near, far = np.minimum(high, -low), np.minimum(low, -high)
    middle = log_cdf(near) + np.log(-np.expm1(log_cdf(far) - log_cdf(near)))
    return np.stack([log_cdf(low), middle, log_cdf(-high)], axis=-1)


def multinomial(y, log_masses):
    terms = special.gammaln(8) + np.sum(y * log_masses - special.gammaln(np.abs(y) + 1), axis=-1)
    return np.where((y >= 0).all(axis=-1) & (y.sum(axis=-1) == 7), terms, -np.inf)


def dirichlet_multinomial(y, e):
    a = np.exp(scores(e))
    rising = np.arange(7)
    above = np.where(rising < y[..., None], np.log(a[..., None] + rising), 0).sum(axis=(-2, -1))
    return multinomial(y, 0) + above - np.log(a.sum(-1)[..., None] + rising).sum(axis=-1)


def beta_binomial(y, e):
    a, rising = np.exp(np.asarray(e))[..., None], np.arange(9)
    hits = np.where(rising < np.asarray(y)[..., None], np.log(a + rising), 0)
    misses = np.where(rising < 9 - np.asarray(y)[..., None], np.log(2 + rising), 0)
    return np.log(special.comb(9, y)) + (hits + misses - np.log(a + 2 + rising)).sum(axis=-1)


def dirichlet(y, a):
    terms = special.gammaln(a.sum(-1)) + np.sum((a - 1) * np.log(y) - special.gammaln(a), axis=-1)
    return np.where((y > 0).all(axis=-1), terms, -np.inf)


def discrete_weibull(y, e):
    log_q, size = special.log_expit(e), np.abs(y)
    terms = log_q * size**1.5 + np.log(-np.expm1(log_q * ((size + 1) ** 1.5 - size**1.5)))
    return np.where(y >= 0, terms, -np.inf)


def kumaraswamy(y, e):
    a = np.exp(e)
    terms = np.log(2) + e + (a - 1) * np.log(y) + np.log(-np.expm1(a * np.log(y)))
    return np.where((y > 0) & (y < 1), terms, -np.inf)


def censored(y, e):
    return np.where(y < 0.5, stats.norm.logpdf(y, e), stats.norm.logsf(0.5, e))


def two_normals(y, e):
    return np.logaddexp(np.log(0.3) + stats.norm.logpdf(y, e), np.log(0.7) + stats.norm.logpdf(y))


def normal(y, mean, cov):
    residual = np.ravel(y - mean)
    quadratic = residual @ np.linalg.solve(cov, residual)
    return -0.5 * (quadratic + np.linalg.slogdet(2 * np.pi * cov)[1])


def student(y, mean):
    return stats.multivariate_t(np.zeros(2), COV, df=4).logpdf(y - mean)


def series(y, log_first, log_steps):
    return log_first(y[0]) + np.sum(log_steps(y[:-1], y[1:]))


def garch(y, e):
    variances = [1.0]
    for value in y[:-1]:
        variances.append(np.exp(e) + 0.2 * value**2 + 0.3 * variances[-1])
    return stats.norm.logpdf(y, 0, np.sqrt(variances)).sum()


def car(y, e):
    """PyMC leaves out the terms that no parameter changes."""
    precision = 2 * np.eye(4) - 0.5 * RING
    return 0.5 * (4 * e + np.linalg.slogdet(precision / 2)[1] - np.exp(e) * y @ precision @ y)


def icar(y, e):
    squares = np.sum((y - np.roll(y, 1)) ** 2)
    return -squares / (2 * np.exp(2 * e)) + stats.norm.logpdf(y.sum(), 0, 0.4)


def sticks(y, e):
    alpha, left = np.exp(e), np.cumsum(y[::-1])[::-1][:-1]
    terms = 2 * e + (alpha - 1) * np.log(y[-1]) - np.log(left).sum()
    return terms if (y > 0).all() else -np.inf


def wishart(y, e):
    sign, log_determinant = np.linalg.slogdet(y)
    terms = log_determinant - 0.5 * np.exp(-e) * np.trace(np.linalg.solve(COV, y))
    constant = 5 * (np.log(2) + e) + 2.5 * np.linalg.slogdet(COV)[1] + special.multigammaln(2.5, 2)
    return terms - constant if sign > 0 and y[0, 0] > 0 else -np.inf


def lkj(y, e):
    """Of a 2 x 2 correlation matrix's Cholesky factor, as a density of the correlation."""
    return stats.beta.logpdf(y[1, 0], np.exp(e), np.exp(e), loc=-1, scale=2)


def lkj_covariance(y, e):
    """Of a packed Cholesky factor; y[2] / sd^2 is the Jacobian to two sds and a correlation."""
    sd = np.hypot(y[1], y[2])
    correlation = stats.beta.logpdf(y[1] / sd, np.exp(e), np.exp(e), loc=-1, scale=2)
    terms = correlation + stats.expon.logpdf([y[0], sd]).sum() + np.log(y[2] / sd**2)
    return terms if y[2] > 0 else -np.inf


def whole(arguments, log_density, **traits):
    """An entry whose draw is a vector or a matrix, given one value of `e`."""
    return Entry(arguments, log_density, rows=False, **traits)


def unobserved(arguments, log_density, **traits):
    return Entry(arguments, log_density, rows=False, observable=False, **traits)


def mixed(arguments, log_density):
    return Entry(arguments, log_density, has_a_density=False)


def walk_start():
    return {"init_dist": pm.Normal.dist(0, 1), "steps": STEPS}


def vector_walk_start():
    return {"init_dist": pm.MvNormal.dist(np.zeros(2), COV), "steps": STEPS}


def vector_walk(y, log_step):
    return normal(y[0], 0, COV) + sum(map(log_step, np.diff(y, axis=0)))


REAL = {
    "Normal": located(stats.norm),
    "Laplace": located(stats.laplace, scale="b"),
    "Cauchy": located(stats.cauchy, "alpha", "beta"),
    "Logistic": located(stats.logistic, scale="s"),
    "Gumbel": located(stats.gumbel_r, scale="beta"),
    "Moyal": located(stats.moyal),
    "StudentT": located(stats.t, fixed={"nu": 4}, df=4),
    "SkewNormal": located(stats.skewnorm, fixed={"alpha": 2}, a=2),
    "SkewStudentT": located(stats.jf_skew_t, fixed={"a": 2, "b": 4}, a=2, b=4),
    "ExGaussian": located(stats.exponnorm, fixed={"nu": 3}, K=2),
    "AsymmetricLaplace": Entry(
        lambda e: {"mu": e, "kappa": 2.0, "b": 0.5},
        lambda y, e: stats.laplace_asymmetric.logpdf(y, 2, e, 2),
    ),
    "VonMises": Entry(
        lambda e: {"mu": 0.5, "kappa": exp(e)},
        lambda y, e: np.where(abs(y) <= np.pi, stats.vonmises.logpdf(y, np.exp(e), 0.5), -np.inf),
    ),
    "NormalMixture": Entry(
        lambda e: {"w": [0.3, 0.7], "mu": scores(e)[..., 1::-1], "sigma": 1.0}, two_normals
    ),
    "Mixture": Entry(
        lambda e: {"w": [0.3, 0.7], "comp_dists": [pm.Normal.dist(e), pm.Normal.dist()]},
        two_normals,
    ),
    "CustomDist": Entry(
        lambda e: {"dist": lambda mu, size: mu + 1.5 * pm.Laplace.dist(0, 1, size=size), "*": [e]},
        lambda y, e: stats.laplace.logpdf(y, e, 1.5),
    ),
    "Flat": unobserved(lambda e: {}, lambda y, e: 0 * y, has_a_density=False),
}

POSITIVE = {
    "Exponential": scaled(stats.expon, lambda e: {"lam": exp(-e)}),
    "HalfNormal": scaled(stats.halfnorm, lambda e: {"sigma": exp(e)}),
    "HalfCauchy": scaled(stats.halfcauchy, lambda e: {"beta": exp(e)}),
    "Gamma": scaled(stats.gamma, lambda e: {"alpha": 3, "beta": exp(-e)}, a=3),
    "InverseGamma": scaled(stats.invgamma, lambda e: {"alpha": 3, "beta": exp(e)}, a=3),
    "Weibull": scaled(stats.weibull_min, lambda e: {"alpha": 1.5, "beta": exp(e)}, c=1.5),
    "LogNormal": scaled(stats.lognorm, lambda e: {"mu": e, "sigma": 0.7}, s=0.7),
    "Wald": scaled(stats.invgauss, lambda e: {"mu": 2 * exp(e), "lam": exp(e)}, mu=2),
    "Rice": scaled(stats.rice, lambda e: {"b": 2.0, "sigma": exp(e)}, b=2),
    "HalfStudentT": Entry(
        lambda e: {"nu": 4, "sigma": exp(e)},
        lambda y, e: np.where(y >= 0, np.log(2) + stats.t.logpdf(y, 4, 0, np.exp(e)), -np.inf),
    ),
    "ChiSquared": Entry(
        lambda e: {"nu": 2 + exp(e)}, lambda y, e: stats.chi2.logpdf(y, 2 + np.exp(e))
    ),
    "Pareto": Entry(
        lambda e: {"alpha": 1 + exp(e), "m": 2.0},
        lambda y, e: stats.pareto.logpdf(y, 1 + np.exp(e), scale=2),
    ),
    "HalfFlat": unobserved(lambda e: {}, lambda y, e: np.log(1.0 * (y > 0)), has_a_density=False),
}

BOUNDED = {
    "Beta": Entry(
        lambda e: {"alpha": 1 + exp(e), "beta": 2.0},
        lambda y, e: stats.beta.logpdf(y, 1 + np.exp(e), 2),
    ),
    "Kumaraswamy": Entry(lambda e: {"a": exp(e), "b": 2.0}, kumaraswamy),
    "LogitNormal": Entry(
        lambda e: {"mu": e, "sigma": 2.0}, lambda y, e: stats.johnsonsb.logpdf(y, -e / 2, 0.5)
    ),
    "Uniform": scaled(stats.uniform, lambda e: {"lower": 0.0, "upper": exp(e)}),
    "Triangular": Entry(
        lambda e: {"lower": 0.0, "c": expit(e), "upper": 1.0},
        lambda y, e: stats.triang.logpdf(y, special.expit(e)),
    ),
    "TruncatedNormal": Entry(
        lambda e: {"mu": e, "sigma": 1.0, "lower": -1.0, "upper": 2.0},
        lambda y, e: stats.truncnorm.logpdf(y, -1 - e, 2 - e, loc=e),
    ),
    "Truncated": Entry(
        lambda e: {"dist": pm.Logistic.dist(e, 1), "lower": 0.0},
        lambda y, e: np.where(y >= 0, stats.logistic.logpdf(y, e) - special.log_expit(e), -np.inf),
    ),
    "Interpolated": unobserved(
        lambda e: {"x_points": KNOTS + e, "pdf_points": HEIGHTS},
        lambda y, e: np.log(np.interp(y - e, KNOTS, HEIGHTS) / 6),
    ),
}

COUNTS = {
    "Bernoulli": Entry(lambda e: {"logit_p": e}, lambda y, e: binomial(y, 1, e)),
    "Binomial": Entry(
        lambda e: {"n": 9, "p": exp(e) / (1 + exp(e))}, lambda y, e: binomial(y, 9, e)
    ),
    "BetaBinomial": Entry(lambda e: {"n": 9, "alpha": exp(e), "beta": 2.0}, beta_binomial),
    "Poisson": Entry(lambda e: {"mu": exp(e)}, poisson),
    "NegativeBinomial": Entry(lambda e: {"mu": exp(e), "alpha": 3.0}, negative_binomial),
    "Geometric": Entry(
        lambda e: {"p": expit(e)},
        lambda y, e: np.where(
            y >= 1, special.log_expit(e) + (y - 1) * special.log_expit(-e), -np.inf
        ),
    ),
    "DiscreteWeibull": Entry(lambda e: {"q": expit(e), "beta": 1.5}, discrete_weibull),
    "Categorical": Entry(
        lambda e: {"p": softmax(e)}, lambda y, e: picked(special.log_softmax(scores(e), -1), y)
    ),
    "OrderedLogistic": Entry(
        lambda e: {"eta": e, "cutpoints": CUTS},
        lambda y, e: picked(ordered(special.log_expit, e), y),
    ),
    "OrderedProbit": Entry(
        lambda e: {"eta": e, "cutpoints": CUTS},
        lambda y, e: picked(ordered(special.log_ndtr, e), y),
    ),
    "ZeroInflatedPoisson": Entry(lambda e: {"psi": 0.7, "mu": exp(e)}, inflated(poisson)),
    "ZeroInflatedBinomial": Entry(
        lambda e: {"psi": 0.7, "n": 9, "p": expit(e)}, inflated(lambda y, e: binomial(y, 9, e))
    ),
    "ZeroInflatedNegativeBinomial": Entry(
        lambda e: {"psi": 0.7, "mu": exp(e), "alpha": 3.0}, inflated(negative_binomial)
    ),
    "HurdlePoisson": Entry(lambda e: {"psi": 0.7, "mu": exp(e)}, hurdle(above_zero(poisson))),
    "HurdleNegativeBinomial": Entry(
        lambda e: {"psi": 0.7, "mu": exp(e), "alpha": 3.0}, hurdle(above_zero(negative_binomial))
    ),
    "DiscreteUniform": unobserved(
        lambda e: {"lower": -2, "upper": int(6 - 4 * e)},
        lambda y, e: stats.randint.logpmf(y, -2, int(6 - 4 * e) + 1),
    ),
    "HyperGeometric": unobserved(
        lambda e: {"N": 30, "k": int(12 + 4 * e), "n": 8},
        lambda y, e: stats.hypergeom.logpmf(y, 30, int(12 + 4 * e), 8),
    ),
    "DiracDelta": unobserved(lambda e: {"c": int(4 * e)}, lambda y, e: np.log(y == int(4 * e))),
}

WITH_POINT_MASSES = {
    "Censored": mixed(lambda e: {"dist": pm.Normal.dist(e), "upper": 0.5}, censored),
    "HurdleGamma": mixed(
        lambda e: {"psi": 0.7, "alpha": 3.0, "beta": exp(-e)},
        hurdle(lambda y, e: stats.gamma.logpdf(y, 3, scale=np.exp(e))),
    ),
    "HurdleLogNormal": mixed(
        lambda e: {"psi": 0.7, "mu": e, "sigma": 0.7},
        hurdle(lambda y, e: stats.norm.logpdf(np.log(y), e, 0.7) - np.log(y)),
    ),
}

MULTIVARIATE = {
    "Multinomial": Entry(
        lambda e: {"n": 7, "p": softmax(e)},
        lambda y, e: multinomial(y, special.log_softmax(scores(e), -1)),
    ),
    "OrderedMultinomial": Entry(
        lambda e: {"eta": e, "cutpoints": CUTS, "n": 7},
        lambda y, e: multinomial(y, ordered(special.log_expit, e)),
    ),
    "DirichletMultinomial": Entry(lambda e: {"n": 7, "a": exp(scores(e))}, dirichlet_multinomial),
    "Dirichlet": Entry(
        lambda e: {"a": 1 + exp(scores(e))}, lambda y, e: dirichlet(y, 1 + np.exp(scores(e)))
    ),
    "StickBreakingWeights": whole(lambda e: {"alpha": exp(e), "K": 2}, sticks),
    "MvNormal": whole(lambda e: {"mu": pair(e), "cov": COV}, lambda y, e: normal(y, pair(e), COV)),
    "MvStudentT": whole(
        lambda e: {"nu": 4, "mu": pair(e), "scale": COV}, lambda y, e: student(y, pair(e))
    ),
    "MatrixNormal": whole(
        lambda e: {"mu": e * np.ones((2, 3)), "rowcov": COV, "colcov": WIDE},
        lambda y, e: normal(y, e, np.kron(COV, WIDE)),
    ),
    "KroneckerNormal": whole(
        lambda e: {"mu": e * np.ones(6), "covs": [COV, WIDE], "sigma": 0.5},
        lambda y, e: normal(y, e, np.kron(COV, WIDE) + 0.25 * np.eye(6)),
    ),
    "ZeroSumNormal": whole(
        lambda e: {"sigma": exp(e), "shape": 3},
        lambda y, e: -0.5 * np.sum(y**2) * np.exp(-2 * e) - 2 * e - np.log(2 * np.pi),
    ),
    "CAR": whole(lambda e: {"mu": np.zeros(4), "W": RING, "alpha": 0.5, "tau": exp(e)}, car),
    "ICAR": unobserved(
        lambda e: {"W": RING, "sigma": exp(e), "zero_sum_stdev": 0.1},
        icar,
        draw=lambda e, rng: rng.normal(0, 0.2, 4),
    ),
    "Wishart": whole(lambda e: {"nu": 5, "V": exp(e) * COV}, wishart),
    "LKJCorr": unobserved(lambda e: {"n": 2, "eta": exp(e)}, lkj),
    "LKJCholeskyCov": unobserved(
        lambda e: {
            "n": 2,
            "eta": exp(e),
            "sd_dist": pm.Exponential.dist(1.0, shape=2),
            "compute_corr": False,
        },
        lkj_covariance,
    ),
}

SERIES = {
    "GaussianRandomWalk": whole(
        lambda e: {"mu": e, "sigma": 1.5, **walk_start()},
        lambda y, e: series(y, stats.norm.logpdf, lambda a, b: stats.norm.logpdf(b, a + e, 1.5)),
    ),
    "RandomWalk": whole(
        lambda e: {"innovation_dist": pm.Laplace.dist(e, 1.5), **walk_start()},
        lambda y, e: series(y, stats.norm.logpdf, lambda a, b: stats.laplace.logpdf(b, a + e, 1.5)),
    ),
    "AR": whole(
        lambda e: {"rho": pair(e)[:1], "sigma": 1.5, **walk_start()},
        lambda y, e: series(y, stats.norm.logpdf, lambda a, b: stats.norm.logpdf(b, e * a, 1.5)),
    ),
    "EulerMaruyama": whole(
        lambda e: {
            "dt": 0.25,
            "sde_fn": lambda x, k: (k * x, 2.0),
            "sde_pars": [e],
            **walk_start(),
        },
        lambda y, e: series(y, stats.norm.logpdf, lambda a, b: stats.norm.logpdf(b, a + e * a / 4)),
    ),
    "GARCH11": whole(
        lambda e: {"omega": exp(e), "alpha_1": 0.2, "beta_1": 0.3, "initial_vol": 1.0, "steps": 4},
        garch,
    ),
    "MvGaussianRandomWalk": whole(
        lambda e: {"mu": pair(e), "cov": COV, **vector_walk_start()},
        lambda y, e: vector_walk(y, lambda step: normal(step, pair(e), COV)),
    ),
    "MvStudentTRandomWalk": whole(
        lambda e: {"nu": 4, "mu": pair(e), "scale": COV, **vector_walk_start()},
        lambda y, e: vector_walk(y, lambda step: student(step, pair(e))),
    ),
}

CATALOGUE = REAL | POSITIVE | BOUNDED | COUNTS | WITH_POINT_MASSES | MULTIVARIATE | SERIES


def _call(function, *first, **arguments):
    # The key "*" holds the arguments that have no keyword.
    return function(*first, *arguments.pop("*", ()), **arguments)


def declare(family, name, e, **options):
    """Add the variable to the open model."""
    return _call(getattr(pm, family), name, **CATALOGUE[family].arguments(e), **options)


def draw(family, e, rng):
    entry = CATALOGUE[family]
    if entry.draw:
        return entry.draw(e, rng)
    with pm.Model(model=None):
        variable = declare(family, "y", e)
    # Python's linker starts at once.
    return pm.draw(variable, random_seed=rng, mode="FAST_COMPILE")
