"""Checks that uphill climbs reach every mode of a generated model, using SciPy alone."""

import numpy as np
import pymc as pm
from scipy import optimize, special

from .generator import START, generate
from .languages import pymc_model
from .operations import Array
from .posterior import Posterior
from .running import Row

CLIMBS = 100


def run_basins(seed: int) -> Row:
    """Label switching is left out of the shares, since the starts are symmetric in the labels."""
    case, rng = generate(seed), np.random.default_rng(seed)
    posterior = case.posterior
    regions = {"start": rng.uniform(-START, START, (CLIMBS, posterior.size))}
    if case.language == "pymc":
        model = pymc_model(posterior)
        drawn = pm.draw(model.free_RVs, CLIMBS, random_seed=rng)
        values = {rv.name: each for rv, each in zip(model.free_RVs, drawn, strict=True)}
        if "ordered" in values:
            values["ordered"].sort()
        regions["prior"] = posterior.unconstrain(values)[0]
    shares = {name: _shares(posterior, starts) for name, starts in regions.items()}
    return {
        "parameters": posterior.size,
        "masses": [round(mode.weight, 3) for mode in posterior.modes],
        **shares,
        "smallest_basin": min(map(min, shares.values())),
    }


def _shares(posterior: Posterior, starts: Array) -> list[float]:
    counts = np.zeros(len(posterior.modes))
    for start in starts:
        end = _climb(posterior, start)
        index = int(posterior.component_logs(end).argmax())
        # A climb that stalls far from every mode counts for none.
        if np.abs(posterior.components[index].standardise(end)[0]).max() < 15:
            counts[index // len(posterior.permutations)] += 1
    return list(counts / len(starts))


def _climb(posterior: Posterior, start: Array) -> Array:
    step, size = 1e-6, posterior.size
    offsets = step * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])

    def cost(free: Array) -> tuple[float, Array]:
        costs = -special.logsumexp(posterior.component_logs(free + offsets), axis=0)
        return costs[0], (costs[1 : size + 1] - costs[size + 1 :]) / (2 * step)

    return optimize.minimize(cost, start, jac=True, method="BFGS", options={"gtol": 1e-3}).x
