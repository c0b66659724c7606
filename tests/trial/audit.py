"""A check of the generator's own answers against PyMC's density, without twinbayes."""

import numpy as np
import pytensor
from pymc.model.transform.conditioning import remove_value_transforms

from trial.kernels import log_density
from trial.laws import sample_each
from trial.records import precision

POINTS = 12


def model_density(model):
    """PyMC's log density in the variables' own units. Those that a point omits are held fixed."""
    plain = remove_value_transforms(model)
    # Python's linker starts at once, and the points are few.
    mode = pytensor.compile.Mode(linker="py", optimizer="fast_compile")
    function = pytensor.function(
        plain.value_vars, plain.logp(), mode=mode, on_unused_input="ignore"
    )
    shapes = {} if "unobserved" not in str(plain.value_vars) else plain.eval_rv_shapes()

    def evaluate(point):
        values = []
        for variable in plain.value_vars:
            fixed = np.ones(shapes.get(variable.name, [n or 1 for n in variable.type.shape]))
            values.append(np.asarray(point.get(variable.name, fixed), dtype=variable.dtype))
        return float(function(*values))

    return evaluate


def ratio_changes(case):
    """By how much log p - log q varies over draws: for the right claim q, and for the wrong one.

    A ratio that is not finite counts as an infinite change.
    """
    rng = np.random.default_rng(case.seed)
    points = [case.sample(rng) for _ in range(POINTS)]
    # Only the wrong claim's own draws can show a bound that it moved outwards.
    strays = [sample_each(case.slipped, rng) for _ in range(POINTS)] if case.slipped else []

    def change(attempt, points):
        claimed = attempt.log_density or log_density(attempt.laws, "SciPy, normalised")
        ratios = np.array([density(point) - claimed(point) for point in points])
        return np.ptp(ratios) if np.isfinite(ratios).all() else np.inf

    with precision(case.float32), np.errstate(all="ignore"):
        density = model_density(case.model)
        return change(case.right, points), change(case.wrong, points + strays)
