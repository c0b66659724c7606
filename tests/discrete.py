"""Models with discrete unknowns written out, and their posteriors by separate NumPy code."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

ARRIVALS, COUNTED = (232.6, 420.8, 300.8, 85.6), (45, 98, 73, 38)


def population(first=51.4, arrivals=ARRIVALS, counted=COUNTED):
    """The counts from Genfer's paper: some animals survive, others arrive, and a fifth are seen."""
    with pm.Model() as model:
        size = pm.Poisson("first", first)
        for t, (rate, seen) in enumerate(zip(arrivals, counted, strict=True), 1):
            size = pm.Binomial(f"kept{t}", size, 0.2636) + pm.Poisson(f"new{t}", rate)
            pm.Binomial(f"seen{t}", pm.Deterministic(f"N{t}", size), 0.2, observed=seen)
    return model


class Network:
    """Binary nodes, each with up to three parents among the six before it, and a noisy reading."""

    def __init__(self, size, read=None):
        rng = np.random.default_rng(size)
        before = [np.arange(max(k - 6, 0), k) for k in range(size)]
        self.parents = [sorted(rng.permutation(each)[:3].tolist()) for each in before]
        self.tables = [rng.uniform(0.05, 0.95, (2,) * len(each)) for each in self.parents]
        self.readings = {k: int(rng.integers(2)) for k in read or range(size)}

    def write(self, sample, array, unknown):
        """With `unknown`, the readings' two error rates have Beta(2, 8) priors."""
        miss, alarm = [sample(n, "Beta", 2.0, 8.0) for n in ("miss", "alarm")] if unknown else RATES
        nodes = []
        for k, (parents, table) in enumerate(zip(self.parents, self.tables, strict=True)):
            p = array(table)[*(nodes[j] for j in parents)] if parents else table
            nodes.append(sample(f"x{k}", "Bernoulli", p))
        for k, value in self.readings.items():
            p = alarm + nodes[k] * (1 - miss - alarm)
            sample(f"y{k}", "Bernoulli", p, observed=value)

    def total(self, miss, alarm, on=None):
        """Return the probability of the readings and of node `on`, keeping the last six nodes."""
        joint = np.ones((len(miss), *[2] * 6)) / 64
        for k, (parents, table) in enumerate(zip(self.parents, self.tables, strict=True)):
            own = np.stack([(1 - table) * (k != on), table], axis=-1)
            p = np.stack([alarm, 1 - miss], axis=-1)
            read = {0: 1 - p, 1: p, None: p**0}[self.readings.get(k)]
            axes = [*(j - k + 7 for j in parents), 7]
            joint = np.einsum(joint, range(7), own, axes, read, [0, 7], [0, *range(2, 8)])
        return joint.reshape(len(miss), -1).sum(axis=1)


RATES = (0.1, 0.2)


def in_pymc(write, *arguments):
    with pm.Model() as model:
        write(lambda n, kind, *p, **how: getattr(pm, kind)(n, *p, **how), pt.as_tensor, *arguments)
    return model


def in_numpyro(write, *arguments):
    import jax.numpy as jnp
    import numpyro

    from twinbayes import from_numpyro

    def sample(name, kind, *parameters, shape=(), observed=None):
        distribution = getattr(numpyro.distributions, kind)(*parameters)
        return numpyro.sample(name, distribution.expand(shape) if shape else distribution, observed)

    return from_numpyro(lambda: write(sample, jnp.asarray, *arguments))


def series(length):
    rng = np.random.default_rng(length)
    states = np.cumsum(rng.random(length) < 0.15) % 2
    return rng.normal(np.array([-1.0, 1.5])[states])


MEANS = np.array([-1.0, 1.0])


def chain_of_scalars(sample, array, y):
    mu, stay = sample("mu", "Normal", MEANS, 0.5), sample("stay", "Beta", 8.0, 2.0, shape=(2,))
    p = 0.5
    for t, value in enumerate(y):
        z = sample(f"z{t}", "Bernoulli", p)
        sample(f"y{t}", "Normal", mu[z], 1.0, observed=value)
        p = z * stay[1] + (1 - z) * (1 - stay[0])


def chain_as_a_vector(y):
    with pm.Model() as model:
        mu, stay = pm.Normal("mu", MEANS, 0.5), pm.Beta("stay", 8, 2, shape=2)
        moves = pt.stack([[stay[0], 1 - stay[0]], [1 - stay[1], stay[1]]])
        z = pm.Bernoulli("z", 0.5, shape=len(y))
        steps = pt.log(2 * moves[z[:-1], z[1:]])
        pm.Potential("steps", steps.sum())
        pm.Normal("y", mu[z], 1, observed=y)
    return model


def mixture(sample, array, y):
    mu, w = sample("mu", "Normal", MEANS, 0.5), sample("w", "Beta", 3.0, 3.0)
    sigma = sample("sigma", "Gamma", 4.0, 4.0)
    sample("y", "Normal", mu[sample("z", "Bernoulli", w, shape=y.shape)], sigma, observed=y)


def chain_in_numpyro(y, scanned):
    import jax.numpy as jnp
    from numpyro import distributions, factor, sample
    from numpyro.contrib.control_flow import scan

    from twinbayes import from_numpyro

    def model():
        mu = sample("mu", distributions.Normal(MEANS, 0.5))
        stay = sample("stay", distributions.Beta(8.0, 2.0).expand([2]))
        moves = jnp.array([[stay[0], 1 - stay[0]], [1 - stay[1], stay[1]]])

        def step(p, seen):
            z = sample("z", distributions.Categorical(p))
            sample("y", distributions.Normal(mu[z]), obs=seen)
            return moves[z], None

        if scanned:
            scan(step, jnp.full(2, 0.5), y)
            return
        z = sample("z", distributions.Bernoulli(0.5).expand(y.shape))
        factor("steps", jnp.log(2 * moves[z[:-1], z[1:]]))
        sample("y", distributions.Normal(mu[z]), obs=y)

    return from_numpyro(model)


def forward_backward(y, mu, stay):
    """Return the log likelihood, and the chance that each state is 1, for rows of parameters."""
    moves = np.stack([stay[:, 0], 1 - stay[:, 0], 1 - stay[:, 1], stay[:, 1]]).reshape(2, 2, -1)
    emitted = np.exp(-((y[:, None, None] - mu.T) ** 2) / 2) / np.sqrt(2 * np.pi)
    filtered, before, logs = [], 0.5, 0.0
    for each in emitted:
        total = (before * each).sum(axis=0)
        filtered.append(before * each / total)
        before, logs = (filtered[-1][:, None] * moves).sum(axis=0), logs + np.log(total)
    chances, after = [], 1.0
    for each, own in zip(emitted[::-1], filtered[::-1], strict=True):
        chances.append((own * after)[1] / (own * after).sum(axis=0))
        after = (moves * each * after).sum(axis=1)
        after /= after.sum(axis=0)
    return logs, np.transpose(chances[::-1])


def on_a_grid(ranges, count, evaluate):
    """Return the log evidence, the parameters' means and sds, and the labels' probabilities.

    `evaluate` gives the log density and those probabilities at the nodes of Gauss-Legendre rules.
    """
    (x, weights), (low, high) = special.roots_sh_legendre(count), np.transpose(ranges)
    index = np.indices([count] * len(ranges)).reshape(len(ranges), -1).T
    sums = 0.0
    for some in np.array_split(index, len(index) // 2_000):
        nodes = low + (high - low) * x[some]
        logs, chances = evaluate(nodes)
        masses = np.prod(weights[some] * (high - low), axis=1) * np.exp(logs)
        sums += masses @ np.c_[np.ones(len(some)), nodes, nodes**2, chances]
    means, squares, chances = np.split(sums[1:] / sums[0], [len(ranges), 2 * len(ranges)])
    return np.log(sums[0]), means, np.sqrt(squares - means**2), chances


def chain_posterior(y):
    def evaluate(nodes):
        mu, stay = nodes[:, :2], nodes[:, 2:]
        logs, chances = forward_backward(y, mu, stay)
        prior = stats.norm.logpdf(mu, MEANS, 0.5) + stats.beta.logpdf(stay, 8, 2)
        return logs + prior.sum(axis=1), chances

    return on_a_grid([(-1.9, -0.3), (0.9, 2.05), (0.45, 0.98), (0.63, 0.99)], 22, evaluate)


def mixture_posterior(y):
    def evaluate(nodes):
        first, second, w, sigma = nodes.T[..., None]
        one, other = (np.exp(-(((y - m) / sigma) ** 2) / 2) / sigma for m in (first, second))
        either = (1 - w) * one + w * other
        prior = stats.norm.logpdf(nodes[:, :2], MEANS, 0.5).sum(axis=1)
        prior += (stats.beta.logpdf(w, 3, 3) + stats.gamma.logpdf(sigma, 4, scale=0.25))[:, 0]
        return np.log(either / np.sqrt(2 * np.pi)).sum(axis=1) + prior, w * other / either

    return on_a_grid([(-2.6, 1.0), (0.0, 2.4), (0.0, 1.0), (0.65, 2.0)], 48, evaluate)
