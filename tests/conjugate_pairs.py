"""Models whose priors and data are `pm.Data`, each with its textbook update in symbols.

A pair's function takes which of two spellings to use.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

PAIRS = {}
COUNTS, SIZES, TIMES = [3, 0, 5, 1], [1.5, 4.0, 2.5, 3.0], [1.0, 2.5, 0.5, 3.0]
REALS = [1.2, -0.4, 2.0, 0.3]
ROWS, COV = np.array([[1, -1], [0, 2], [3, 1.0]]), np.array([[2, 0.5], [0.5, 1]])
X = np.array([[1, 0.5], [1, -1], [1, 2], [1, 0.1]])


def data(**values):
    return [pm.Data(name, np.array(value)) for name, value in values.items()]


def built(write, *arguments):
    with pm.Model() as model:
        write(*arguments)
    return model


def pair(update):
    def listed(write):
        PAIRS[write.__name__] = write, update
        return write

    return listed


def probability():
    return pm.Beta("p", *data(a=2.0, b=3.0))


def gamma(name="rate"):
    return pm.Gamma(name, *data(a=2.0, b=0.5))


@pair("p ~ beta(alpha=a + sum(y), beta=b + n - sum(y))")
def beta_bernoulli(other):
    p, y = probability(), [1, 0, 0, 1, 1]
    if other:
        pm.Binomial("y", 1, p, observed=y)
    else:
        pm.Bernoulli("y", p, observed=pm.Data("y_data", y))


@pair("p ~ beta(alpha=a + sum(y), beta=b + sum(N) - sum(y))")
def beta_binomial(other):
    p, (trials,) = probability(), data(N=[5, 4, 9, 1])
    pm.Binomial(
        "y", trials, **{"logit_p": pm.math.logit(p)} if other else {"p": p}, observed=COUNTS
    )


@pair("p ~ beta(alpha=a + n, beta=b + sum(y) - n)")
def beta_geometric(other):
    p, y = probability(), [1, 4, 2]
    if other:
        pm.CustomDist(
            "y",
            p,
            logp=lambda y, p: pt.switch(y < 1, -np.inf, pt.log(p * (1 - p) ** (y - 1))),
            observed=y,
        )
    else:
        pm.Geometric("y", p, observed=y)


@pair("p ~ beta(alpha=a + n * r, beta=b + sum(y))")
def beta_negative_binomial(other):
    p, (r,) = probability(), data(r=3.0)
    given = {"mu": r * (1 - p) / p, "alpha": r} if other else {"p": p, "n": r}
    pm.NegativeBinomial("y", **given, observed=COUNTS)


@pair("p ~ dirichlet(alpha=alpha + count(y))")
def dirichlet_categorical(other):
    p, (y,) = pm.Dirichlet("p", *data(alpha=[1, 2, 0.5])), data(y=[0, 2, 2, 1])
    if other:
        pm.Potential("likelihood", pt.log(p[y]).sum())
    else:
        pm.Categorical("levels", p, observed=y)


@pair("p ~ dirichlet(alpha=alpha + column_sums(y))")
def dirichlet_multinomial(other):
    p, (y,) = pm.Dirichlet("p", *data(alpha=[1, 2, 0.5])), data(y=[[3, 0, 2], [1, 1, 3]])
    pm.Multinomial("counts", y.sum(axis=1) if other else 5, p, observed=y)


@pair(
    "mu ~ vonmises(direction=atan2(c * sin(m) + k * sum(sin(y)), c * cos(m) + k * sum(cos(y))), "
    "concentration=sqrt((c * sin(m) + k * sum(sin(y)))^2 + (c * cos(m) + k * sum(cos(y)))^2))"
)
def vonmises_vonmises(other):
    m, c, k, y = data(m=0.5, c=2.0, k=3.0, y=REALS)
    mu = pm.VonMises("mu", m, c)
    if other:
        pm.Potential("likelihood", k * pt.cos(mu - y))
    else:
        pm.VonMises("angles", mu, k, observed=y)


@pair("rate ~ gamma(shape=a + sum(y), rate=b + sum(t))")
def gamma_poisson(other):
    rate, (t,) = gamma(), data(t=TIMES)
    pm.Poisson("y", pt.exp(pt.log(rate) + pt.log(t)) if other else rate * t, observed=COUNTS)


@pair("rate ~ gamma(shape=a + n, rate=b + sum(y))")
def gamma_exponential(other):
    pm.Exponential("y", **{"scale": 1 / gamma()} if other else {"lam": gamma()}, observed=SIZES)


@pair("rate ~ gamma(shape=a + n * k, rate=b + sum(y))")
def gamma_gamma(other):
    rate, (k,) = gamma(), data(k=3.0)
    given = {"mu": k / rate, "sigma": pt.sqrt(k) / rate} if other else {"alpha": k, "beta": rate}
    pm.Gamma("y", **given, observed=SIZES)


@pair("scale ~ gamma(shape=a + n * k, rate=b + sum(1 / y))")
def gamma_inverse_gamma(other):
    scale, (k, y) = gamma("scale"), data(k=3.0, y=SIZES)
    if other:
        pm.Gamma("inverse", k, scale, observed=1 / y)
    else:
        pm.InverseGamma("sizes", k, scale, observed=y)


@pair("index ~ gamma(shape=a + n, rate=b + sum(log(y / m)))")
def gamma_pareto(other):
    index, (m, y) = gamma("index"), data(m=1.2, y=SIZES)
    if other:
        pm.Exponential("logs", index, observed=pt.log(y / m))
    else:
        pm.Pareto("sizes", index, m, observed=y)


@pair("theta ~ inverse_gamma(shape=a + n, scale=b + sum(y^k))")
def inverse_gamma_weibull(other):
    theta, (k, y) = pm.InverseGamma("theta", *data(a=3.0, b=2.0)), data(k=1.5, y=SIZES)
    if other:
        pm.Exponential("powers", 1 / theta, observed=y**k)
    else:
        pm.Weibull("sizes", k, theta ** (1 / k), observed=y)


@pair("top ~ pareto(shape=a + n, minimum=max(low, max(y)))")
def pareto_uniform(other):
    top, (y,) = pm.Pareto("top", *data(a=2.0, low=1.0), initval=9), data(y=SIZES)
    if other:
        pm.Potential("likelihood", pt.switch((y >= 0) & (y <= top), -pt.log(top), -np.inf))
    else:
        pm.Uniform("sizes", 0, top, observed=y)


@pair(
    "mu ~ normal(mean=(m / s^2 + sum(y) / sigma^2) / (1 / s^2 + n / sigma^2), "
    "precision=1 / s^2 + n / sigma^2)"
)
def normal_normal(other):
    m, s, sigma = data(m=0.0, s=2.0, sigma=1.0)
    spread = {"tau": sigma**-2} if other else {"sigma": sigma}
    pm.Normal("y", pm.Normal("mu", m, s), **spread, observed=REALS)


def about_a_mean(variance, other):
    spread = {"tau": 1 / variance} if other else {"sigma": pt.sqrt(variance)}
    pm.Normal("y", *data(m=0.0), **spread, observed=[-1.0, 2.0, -3.0, 2.0])


@pair("v ~ inverse_gamma(shape=a + n / 2, scale=b + sum((y - m)^2) / 2)")
def inverse_gamma_normal(other):
    about_a_mean(pm.InverseGamma("v", *data(a=3.0, b=2.0)), other)


@pair("tau ~ gamma(shape=a + n / 2, rate=b + sum((y - m)^2) / 2)")
def gamma_normal(other):
    about_a_mean(1 / gamma("tau"), other)


@pair("v ~ inverse_chi2(df=nu + n, s2=(nu * s2 + sum((y - m)^2)) / (nu + n))")
def inverse_chi2_normal(other):
    nu, s2 = data(nu=4.0, s2=1.5)
    about_a_mean(pm.InverseGamma("v", nu / 2, nu * s2 / 2), other)


@pair(
    "mu ~ multivariate_normal(mean=inv(inv(P) + n * inv(S)) @ (inv(P) @ m + inv(S) @ "
    "column_sums(y)), cov=inv(inv(P) + n * inv(S)))"
)
def mvnormal_mvnormal(other):
    m, prior, cov = data(m=[0.5, -1], P=2 * np.eye(2), S=COV)
    spread = {"tau": pt.linalg.inv(cov)} if other else {"cov": cov}
    pm.MvNormal("y", pm.MvNormal("mu", m, prior), **spread, observed=ROWS)


@pair("W ~ wishart(df=nu + n, scale=inv(inv(V) + (y - m).T @ (y - m)))")
def wishart_mvnormal(other):
    precision, (m,) = pm.Wishart("W", *data(nu=4, V=COV)), data(m=[0.5, -1])
    spread = {"cov": pt.linalg.inv(precision)} if other else {"tau": precision}
    pm.MvNormal("y", m, **spread, observed=ROWS)


@pair("C ~ inverse_wishart(df=nu + n, scale=V + (y - m).T @ (y - m))")
def inverse_wishart_mvnormal(other):
    """PyMC has no inverse Wishart, so a Potential turns its Wishart into one."""
    nu, scale, m = data(nu=4.0, V=COV, m=[0.5, -1])
    cov = pm.Wishart("C", 3, np.eye(2))
    if other:
        log_det, trace = pt.linalg.slogdet(cov)[1], pt.trace(pt.linalg.solve(cov, scale))
    else:
        log_det, trace = pt.log(pt.linalg.det(cov)), pt.trace(scale @ pt.linalg.inv(cov))
    pm.Potential("prior", (pt.trace(cov) - (nu + 3) * log_det - trace) / 2)
    pm.Potential("proper", pt.switch(nu > 1, 0, -np.inf) + 0 * pt.linalg.slogdet(scale)[1])
    pm.MvNormal("y", m, cov, observed=ROWS)


def normal_gamma():
    (m, k), tau = data(m=0.5, k=2.0), gamma("tau")
    pm.Normal("y", pm.Normal("mu", m, tau=k * tau), tau=tau, observed=REALS)


def semi_conjugate():
    pm.Normal("y", pm.Normal("mu", *data(m=0.5, s=2.0)), tau=gamma("tau"), observed=REALS)


def regression(known):
    x, m, precision = data(X=X, m=[0.5, -1], L=COV)
    v = data(sigma=1.5)[0] ** 2 if known else pm.InverseGamma("v", *data(a=3.0, b=2.0))
    beta = pm.MvNormal("beta", m, tau=precision if known else precision / v)
    pm.Normal("y", x @ beta, pt.sqrt(v), observed=REALS)


def network():
    (a,), classes = data(a=1.0), [0, 1, 1, 0, 1]
    c = pm.Categorical("c", pm.Dirichlet("prior", a * np.ones(2)), observed=classes)
    table = pm.Dirichlet("table", a * np.ones((2, 3)))
    pm.Categorical("x", table[c], observed=[2, 0, 1, 2, 2])
    pm.Bernoulli("w", pm.Beta("p", a, a, shape=2)[c], observed=[1, 1, 0, 0, 1])


def pumps():
    (t,), beta = data(t=[94.3, 15.7, 62.9, 126, 5.24]), pm.Gamma("beta", *data(c=2.0, d=1.0))
    theta = pm.Gamma("theta", pm.Exponential("alpha", 1), beta, shape=5)
    pm.Poisson("y", theta * t, observed=[5, 1, 5, 14, 3])


def schools(centred=True):
    (sigma,), mu = data(sigma=[15.0, 10, 16, 11, 9, 11, 10, 18]), pm.Normal("mu", 0, 5)
    tau = pm.HalfCauchy("tau", 5)
    theta = pm.Normal("theta", mu, tau, shape=8) if centred else mu + tau * pm.Normal("z", shape=8)
    pm.Normal("y", theta, sigma, observed=[28.0, 8, -3, 7, -1, 1, 18, 12])


def groups():
    g, m, s, sigma = data(g=[0, 1, 1, 2], m=0.5, s=2.0, sigma=1.5)
    pm.Normal("y", pm.Normal("mu", m, s, shape=3)[g], sigma, observed=REALS)


def mixture():
    z = pm.Bernoulli("z", pm.Beta("w", 2, 2), shape=4)
    pm.Normal("y", pm.Normal("mu", [-1, 1], 2)[z], 1, observed=REALS)
