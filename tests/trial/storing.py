"""Exact draws, as a sampler would order them and a file would keep them."""

import numpy as np
from scipy import signal, stats

from trial.laws import Angle

CHAINS, DRAWS = 4, 1000
STORAGES = ("float64", "float32", "6 digits", "8 digits")
# The families whose quantiles SciPy computes quickly.
QUICK_QUANTILES = {"norm", "lognorm", "pareto", "expon", "cauchy", "logistic", "gamma", "invgamma"}


def chains(law, dice):
    """An array of (chain, draw, ...) in which every draw follows `law` exactly."""
    rng, shape = dice.rng, (CHAINS, DRAWS, *law.shape)
    orders = {"independent": 3, "repeats, as in Metropolis": 1}
    if law.name in QUICK_QUANTILES:
        orders |= {"autoregressive": 2, "antithetic": 1}
    order = dice.pick("order", orders)
    if order in ("autoregressive", "antithetic"):
        return autoregressive(law, 0.6 if order == "autoregressive" else -0.3, shape, rng)
    draws = law.sample(CHAINS * DRAWS, rng).reshape(shape)
    if order == "independent":
        return draws
    moves = rng.random((CHAINS, DRAWS)) < 0.5
    last_move = np.maximum.accumulate(moves * np.arange(DRAWS), axis=1)
    return draws[np.arange(CHAINS)[:, None], last_move]


def autoregressive(law, memory, shape, rng):
    shocks = rng.normal(size=shape)
    shocks[:, 1:] *= np.sqrt(1 - memory**2)
    scores = signal.lfilter([1], [1, -memory], shocks, axis=1)
    return law.frozen.ppf(stats.norm.cdf(scores))


def stored(draws, storage):
    if storage == "float64":
        return draws
    if storage == "float32":
        return draws.astype(np.float32)
    digits = int(storage.split()[0])
    return np.reshape([float(f"{x:.{digits}g}") for x in draws.ravel().tolist()], draws.shape)


def spoilers(law):
    """The ways to make draws that `law` cannot give, by name."""
    if law.name == "dirichlet":
        return {"independent Betas for a Dirichlet": unlink}
    if law.entrywise and not isinstance(law, Angle) and np.isfinite(law.support()[0]).all():
        return {"impossible values": cross_bound}
    return {}


def unlink(draws, _law, rng):
    """Keep each entry's law, but not their sum."""
    return rng.permuted(draws, axis=1)


def cross_bound(draws, law, rng):
    """Put 1% of the last entry's draws below its bound, by more than any rounding."""
    bound = np.ravel(law.support()[0])[-1]
    spoiled = draws.reshape(CHAINS * DRAWS, -1).copy()
    column = spoiled[:, -1]
    step = max(np.median(column) - bound, 0.01 * abs(bound))
    rows = rng.choice(len(column), len(column) // 100, replace=False)
    column[rows] = bound - (np.ceil(step) + 1 if law.discrete else step)
    return spoiled.reshape(draws.shape)
