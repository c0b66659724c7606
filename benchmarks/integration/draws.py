"""Runs `verify_draws` on exact draws of a generated model, then with one parameter moved."""

import time

import numpy as np
from scipy import optimize

from twinbayes import verify_draws

from .generator import generate
from .languages import model_of
from .operations import Array
from .posterior import Posterior
from .running import Row

CHAINS, DRAWS = 4, 1000
SHIFT = 0.3


def run_draws(seed: int) -> Row:
    case, rng = generate(seed), np.random.default_rng([seed, 2])
    posterior, model = case.posterior, model_of(case)
    free = posterior.sample_free(CHAINS * DRAWS, rng)
    moved, entry = move(posterior, free, rng)
    row: Row = {"language": case.language, "parameters": posterior.size, "entry": entry}
    start = time.process_time()
    for side, each, expected in (("right", free, "agree"), ("moved", moved, "disagree")):
        values = posterior.constrain(each)
        chains = {name: drawn.reshape(CHAINS, DRAWS, -1) for name, drawn in values.items()}
        result = verify_draws(chains, model=model)
        row[side] = str(result.verdict)
        if result.verdict != expected:
            row[f"{side}_reason"] = result.reason
    return row | {"seconds": round(time.process_time() - start, 3)}


def move(posterior: Posterior, free: Array, rng: np.random.Generator) -> tuple[Array, str]:
    """Move one entry's mean by `SHIFT` posterior sds; return the draws and the entry's name.

    The shift is made in the unconstrained coordinate, which keeps the draws in the support. The
    other entries of a simplex, and the later ones of an ordered vector, therefore move too.
    """
    place = rng.integers(posterior.size)
    variable = next(each for each in posterior.variables if place in each.places)
    entry = list(variable.places).index(place)
    unit = np.eye(posterior.size)[place]

    def mean(shift: float) -> float:
        return variable.constrain((free + shift * unit)[:, variable.places])[:, entry].mean()

    change = rng.choice([-SHIFT, SHIFT]) * posterior.reference().sds[variable.name][entry]
    reach = 1e6 if variable.name == "real" else 100
    if not mean(-reach) < mean(0) + change < mean(reach):
        # A bound is closer than that on this side.
        change = -change
    shift = optimize.brentq(lambda shift: mean(shift) - mean(0) - change, -reach, reach)
    return free + shift * unit, f"{variable.name}[{entry}]"
