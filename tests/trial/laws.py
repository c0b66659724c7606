"""A SciPy distribution with its parameters by name, so that a slip can change one of them."""

from copy import copy
from functools import cache, cached_property

import numpy as np
from scipy import special, stats


class Law:
    """One of SciPy's classic univariate distributions. Array parameters make it a vector."""

    entrywise = True

    def __init__(self, family, **parameters):
        self.family = family
        self.parameters = parameters

    def but(self, **changes):
        other = copy(self)
        other.parameters = self.parameters | changes
        vars(other).pop("frozen", None)
        return other

    @cached_property
    def frozen(self):
        """What a user would pass as the claim."""
        return self.family(**self.parameters)

    @property
    def name(self):
        return self.family.name

    @property
    def shape(self):
        return np.broadcast_shapes(*map(np.shape, self.parameters.values()))

    @property
    def discrete(self):
        return isinstance(self.family, stats.rv_discrete)

    def logpdf(self, x):
        return self.frozen.logpmf(x) if self.discrete else self.frozen.logpdf(x)

    def log_densities(self, points):
        """A row for each point, with a column for each independent entry."""
        return self.logpdf(points).reshape(len(points), -1)

    def sample(self, count, rng):
        return self.frozen.rvs(size=(count, *self.shape), random_state=rng)

    def support(self):
        return self.frozen.support()

    def mean(self):
        return self.frozen.mean()

    def sd(self):
        return self.frozen.std()

    def median(self):
        return self.frozen.median()


class Angle(Law):
    """A von Mises distribution on the turn from `start`. SciPy's repeats along the whole line."""

    def __init__(self, start=-np.pi, **parameters):
        super().__init__(stats.vonmises, **parameters)
        self.start = start

    def logpdf(self, x):
        inside = (self.start <= x) & (x <= self.start + 2 * np.pi)
        return np.where(inside, self.frozen.logpdf(x), -np.inf)

    def sample(self, count, rng):
        return (super().sample(count, rng) - self.start) % (2 * np.pi) + self.start


class Newer(Law):
    """One of SciPy's newer classes, such as `stats.Normal`, or a function that builds one."""

    @property
    def name(self):
        return self.family.__name__

    @property
    def discrete(self):
        return self.family is stats.Binomial

    def sample(self, count, rng):
        return self.frozen.sample(count, rng=rng)

    def mean(self):
        if self.name.startswith("truncated"):
            return self._over_quantiles(lambda x: x)
        # SciPy takes a Uniform's mean from a difference of squares, which cancels far from 0.
        return self.median() if self.family is stats.Uniform else self.frozen.mean()

    def sd(self):
        if self.name.startswith("truncated"):
            return np.sqrt(self._over_quantiles(lambda x: (x - self.mean()) ** 2))
        return self.frozen.standard_deviation()

    def _over_quantiles(self, function):
        """SciPy's quadrature of a truncated density loses the digits of a mean far from 0."""
        scores = np.linspace(-7, 7, 281)
        levels = special.ndtr(scores).reshape(-1, *[1] * np.ndim(self.median()))
        return np.average(function(self.frozen.icdf(levels)), 0, stats.norm.pdf(scores))


class Table(Law):
    """A finite distribution, from its values and their log weights."""

    entrywise = False
    name = "rv_discrete"
    shape = ()
    discrete = True

    def __init__(self, values, log_weights):
        super().__init__(stats.rv_discrete, values=(values, special.softmax(log_weights)))

    def sample(self, count, rng):
        values, masses = self.parameters["values"]
        return rng.choice(values, size=count, p=masses)


class Joint(Law):
    """A distribution of a vector or a matrix whose entries depend on each other."""

    entrywise = False
    discrete = False

    @property
    def name(self):
        return type(self.family).__name__.removesuffix("_gen")

    @property
    def shape(self):
        return np.shape(self.mean())

    def log_densities(self, points):
        return np.array([[self.frozen.logpdf(point)] for point in points])

    def sample(self, count, rng):
        return self.frozen.rvs(size=count, random_state=rng)

    def mean(self):
        if self.name == "multivariate_normal":
            return self.parameters["mean"]
        return self.parameters["loc"] if self.name == "multivariate_t" else self.frozen.mean()

    def sd(self):
        if self.name == "multivariate_normal":
            return np.sqrt(np.diag(self.parameters["cov"]))
        if self.name == "multivariate_t":
            df = self.parameters["df"]
            return np.sqrt(np.diag(self.parameters["shape"]) * df / (df - 2))
        return np.sqrt(self.frozen.var())


def sample_each(laws, rng):
    """One point from independent laws. SciPy would drop the leading axis of a single draw."""
    return {name: law.sample(2, rng)[0] for name, law in laws.items()}


newer_class = cache(stats.make_distribution)


def truncated_gamma(a, scale, low, high):
    return stats.truncate(newer_class(stats.gamma)(a=a) * scale, low, high)


def truncated_beta(a, b, low, high):
    return stats.truncate(newer_class(stats.beta)(a=a, b=b), low, high)


def moved_logistic(loc, scale):
    return stats.Logistic() * scale + loc


def two_normals(first, second, sigma, weight):
    parts = [stats.Normal(mu=first, sigma=sigma), stats.Normal(mu=second, sigma=sigma)]
    return stats.Mixture(parts, weights=[1 - weight, weight])


class LogitBeta(stats.rv_continuous):
    """The logit of a Beta variable, as a user would add it to SciPy."""

    def _logpdf(self, x, a, b):
        return a * special.log_expit(x) + b * special.log_expit(-x) - special.betaln(a, b)

    def _pdf(self, x, a, b):
        return np.exp(self._logpdf(x, a, b))

    def _cdf(self, x, a, b):
        return special.betainc(a, b, special.expit(x))

    def _sf(self, x, a, b):
        return self._cdf(-x, b, a)

    def _ppf(self, q, a, b):
        return np.log(special.betaincinv(a, b, q)) - np.log(special.betainccinv(b, a, q))

    def _isf(self, q, a, b):
        return -self._ppf(q, b, a)

    def _stats(self, a, b):
        variance = special.polygamma(1, a) + special.polygamma(1, b)
        return special.digamma(a) - special.digamma(b), variance, None, None


logit_beta = LogitBeta(name="logit_beta")
