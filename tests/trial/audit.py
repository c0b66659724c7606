"""A check of the generator's own answers against PyMC's density, without twinbayes."""

from unittest.mock import patch

import numpy as np
import pytensor
from pymc.logprob.utils import ParameterValueError

from trial.kernels import log_density
from trial.records import precision

POINTS = 24


def model_density(model):
    """PyMC's log density in the variables' own units. Those that a point omits are held fixed."""
    values = {rv: rv.type(rv.name) for rv in model.free_RVs}
    with (
        patch.dict(model.rvs_to_values, values),
        patch.dict(model.rvs_to_transforms, dict.fromkeys(values)),
    ):
        inputs, output = model.value_vars, model.logp()
    # Python's linker starts at once, and the points are few.
    mode = pytensor.compile.Mode(linker="py", optimizer="fast_run").excluding("fusion", "BlasOpt")
    function = pytensor.function(inputs, output, mode=mode, on_unused_input="ignore")

    def evaluate(point):
        def value(variable):
            fixed = np.ones([length or 1 for length in variable.type.shape])
            return np.asarray(point.get(variable.name, fixed), dtype=variable.dtype)

        try:
            return float(function(*map(value, inputs)))
        except ParameterValueError:
            return -np.inf

    return evaluate


def ratio_changes(case):
    """By how much log p - log q varies over draws: for the right claim q, and for the wrong one.

    A ratio that is not finite counts as an infinite change.
    """
    rng = np.random.default_rng(case.seed)
    points = [case.sample(rng) for _ in range(POINTS)]
    # Only the wrong claim's own draws can show a bound that it moved outwards.
    strays = [case.sample_wrong(rng) for _ in range(POINTS)] if case.sample_wrong else []

    def change(attempt, points):
        claimed = attempt.log_density or log_density(attempt.laws, "SciPy, normalised")
        ratios = np.array([density(point) - claimed(point) for point in points])
        return np.ptp(ratios) if np.isfinite(ratios).all() else np.inf

    with precision(case.float32), np.errstate(all="ignore"):
        density = model_density(case.model)
        return change(case.right, points), change(case.wrong, points + strays)
