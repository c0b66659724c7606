"""Models without data: each PyMC distribution beside its SciPy counterpart."""

import numpy as np
from scipy import stats

from trial.laws import Angle, Law, Newer, moved_logistic
from trial.records import Problem

# Those whose family `derive` promises to find.
TABLED = {
    *("Normal", "HalfNormal", "TruncatedNormal", "LogNormal", "Gamma", "InverseGamma"),
    *("Exponential", "ChiSquared", "Beta", "Pareto", "VonMises"),
    *("Bernoulli", "Binomial", "BetaBinomial", "HyperGeometric", "DiscreteUniform"),
}


def located(dice):
    s = dice.scale() * dice.positive(0.3, 3)
    m, a, b, c = (
        dice.location(s),
        dice.positive(0.7, 9),
        dice.positive(1, 9),
        dice.uniform(0.1, 0.9),
    )
    skew = dice.uniform(-6, 6)
    low, high = m + s * (c - 1.5), m + s * a

    def law(family, **shapes):
        return Law(family, **shapes, loc=m, scale=s)

    return [
        ("Normal", {"mu": m, "sigma": s}, law(stats.norm)),
        ("Normal", {"mu": m, "tau": s**-2}, Newer(stats.Normal, mu=m, sigma=s)),
        ("Uniform", {"lower": m, "upper": m + s}, law(stats.uniform)),
        ("Uniform", {"lower": m, "upper": m + s}, Newer(stats.Uniform, a=m, b=m + s)),
        ("Laplace", {"mu": m, "b": s}, law(stats.laplace)),
        (
            "AsymmetricLaplace",
            {"kappa": a, "mu": m, "b": 1 / s},
            law(stats.laplace_asymmetric, kappa=a),
        ),
        ("StudentT", {"nu": b, "mu": m, "sigma": s}, law(stats.t, df=b)),
        ("Cauchy", {"alpha": m, "beta": s}, law(stats.cauchy)),
        ("Logistic", {"mu": m, "s": s}, law(stats.logistic)),
        ("Logistic", {"mu": m, "s": s}, Newer(moved_logistic, loc=m, scale=s)),
        ("Gumbel", {"mu": m, "beta": s}, law(stats.gumbel_r)),
        ("Moyal", {"mu": m, "sigma": s}, law(stats.moyal)),
        ("SkewNormal", {"alpha": skew, "mu": m, "sigma": s}, law(stats.skewnorm, a=skew)),
        ("SkewStudentT", {"a": a, "b": b, "mu": m, "sigma": s}, law(stats.jf_skew_t, a=a, b=b)),
        ("ExGaussian", {"mu": m, "sigma": s, "nu": a * s}, law(stats.exponnorm, K=a)),
        ("Triangular", {"lower": m, "c": m + c * s, "upper": m + s}, law(stats.triang, c=c)),
        (
            "TruncatedNormal",
            {"mu": m, "sigma": s, "lower": low, "upper": high},
            law(stats.truncnorm, a=(low - m) / s, b=(high - m) / s),
        ),
    ]


def positive(dice):
    s, a = dice.scale() * dice.positive(0.3, 3), dice.positive(0.5, 9)

    def law(family, **shapes):
        return Law(family, **shapes, scale=s)

    return [
        ("Exponential", {"lam": 1 / s}, law(stats.expon)),
        ("Exponential", {"scale": s}, law(stats.expon)),
        ("HalfNormal", {"sigma": s}, law(stats.halfnorm)),
        ("HalfCauchy", {"beta": s}, law(stats.halfcauchy)),
        ("Gamma", {"alpha": a, "beta": 1 / s}, law(stats.gamma, a=a)),
        ("InverseGamma", {"alpha": a, "beta": s}, law(stats.invgamma, a=a)),
        ("Weibull", {"alpha": a, "beta": s}, law(stats.weibull_min, c=a)),
        ("LogNormal", {"mu": np.log(s), "sigma": 1 / a}, law(stats.lognorm, s=1 / a)),
        ("Wald", {"mu": a * s, "lam": s}, law(stats.invgauss, mu=a)),
        ("Pareto", {"alpha": a, "m": s}, law(stats.pareto, b=a)),
        ("Rice", {"nu": a * s, "sigma": s}, law(stats.rice, b=a)),
    ]


def unscaled(dice):
    a, b, m, s = dice.positive(), dice.positive(), dice.uniform(-3, 3), dice.positive(0.3, 2)
    return [
        ("Beta", {"alpha": a, "beta": b}, Law(stats.beta, a=a, b=b)),
        ("ChiSquared", {"nu": 2 * a}, Law(stats.chi2, df=2 * a)),
        ("LogitNormal", {"mu": m, "sigma": s}, Law(stats.johnsonsb, a=-m / s, b=1 / s)),
        ("VonMises", {"mu": m, "kappa": a}, Angle(kappa=a, loc=m)),
    ]


def counts(dice):
    a, b, p = dice.positive(), dice.positive(), dice.uniform(0.05, 0.95)
    most = 30 if dice.float32 else 3000
    n, good, bad = (dice.positive(2, most).astype(int) for _ in range(3))
    taken = np.maximum(1, (p * (good + bad)).astype(int))
    return [
        ("Bernoulli", {"p": p}, Law(stats.bernoulli, p=p)),
        ("Binomial", {"n": n, "p": p}, Law(stats.binom, n=n, p=p)),
        ("Binomial", {"n": n, "p": p}, Newer(stats.Binomial, n=n, p=p)),
        ("BetaBinomial", {"n": n, "alpha": a, "beta": b}, Law(stats.betabinom, n=n, a=a, b=b)),
        ("Poisson", {"mu": n * p}, Law(stats.poisson, mu=n * p)),
        ("NegativeBinomial", {"n": a, "p": p}, Law(stats.nbinom, n=a, p=p)),
        ("NegativeBinomial", {"mu": b, "alpha": a}, Law(stats.nbinom, n=a, p=a / (a + b))),
        ("Geometric", {"p": p}, Law(stats.geom, p=p)),
        (
            "HyperGeometric",
            {"N": good + bad, "k": good, "n": taken},
            Law(stats.hypergeom, M=good + bad, n=good, N=taken),
        ),
        ("DiscreteUniform", {"lower": -n, "upper": bad}, Law(stats.randint, low=-n, high=bad + 1)),
    ]


def prior_alone(dice):
    dice.entries()
    rows = dice.choose({located: 17, positive: 11, unscaled: 4, counts: 10})(dice)
    family, parameters, law = rows[dice.rng.integers(len(rows))]
    dice.note("prior alone", family)
    slips = {}
    if law.name == "Uniform":
        low, high = law.parameters["a"], law.parameters["b"]
        slips["a moved bound"] = lambda: law.but(b=high + 0.4 * (high - low))

    def write(writer):
        writer.free(family, law.shape, **parameters)

    return Problem(write, law, slips, tabled=family in TABLED)


RECIPES = {prior_alone: 30}
