"""Samplers of the problems with one known fault each, and the problems that suit them."""

import numpy as np


def exact_draws(problem, seed, draws=1000):
    points = problem.unconstrained(problem.exact.sample(4 * draws, seed=seed))
    return points.reshape(4, draws, problem.dim)


def too_narrow(problem, seed):
    """Every sd is 5% low. Half of the proposals are rejected, so the ESS is a third."""
    x = exact_draws(problem, seed, 10_000)
    moved = np.random.default_rng([seed, 1]).random(10_000) < 0.5
    x = x[:, np.maximum.accumulate(np.where(moved, np.arange(10_000), 0))]
    return x.mean(axis=(0, 1)) + 0.95 * (x - x.mean(axis=(0, 1)))


def hamiltonian(problem, seed, step, steps, metropolis, lost=0.0, draws=2500):
    """The log density lacks `lost` times the first number, which is a log's Jacobian."""
    rng, chains = np.random.default_rng(seed), np.empty((4, draws, problem.dim))
    tilt = lost * np.eye(problem.dim)[0]

    def at(x):
        value, gradient = problem.log_density_and_gradient(x)
        return value - tilt @ x, gradient - tilt

    for chain, x in zip(chains, exact_draws(problem, seed, 1)[:, 0], strict=True):
        here = at(x)
        for k in range(draws):
            y, there, p = x, here, (start := rng.normal(size=problem.dim))
            for _ in range(steps):
                p = p + step / 2 * there[1]
                there = at(y := y + step * p)
                p = p + step / 2 * there[1]
            gain = there[0] - here[0] + (start @ start - p @ p) / 2
            if not metropolis or gain > -rng.exponential():
                x, here = y, there
            chain[k] = x
    return chains


def in_the_main_mode(problem, seed):
    return np.random.default_rng(seed).normal(size=(4, 1000, problem.dim))


FAULTS = {
    "sds 5% low": (too_narrow, ["gamma-poisson", "standard-normal", "bioassay", "eight-schools"]),
    "lost Jacobian": (
        lambda problem, seed: hamiltonian(problem, seed, 0.25, 2, True, lost=1.0),
        ["gamma-poisson"],
    ),
    "no Metropolis step": (
        lambda problem, seed: hamiltonian(problem, seed, 0.7, 2, False),
        ["standard-normal"],
    ),
    "missed mode": (in_the_main_mode, ["minor-mode"]),
}
