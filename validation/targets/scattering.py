"""Where to look when nothing is known of a model but its unconstrained scale."""

from collections.abc import Mapping

import numpy as np

from analytic.spec import Array
from analytic.spec.density import FreeVariable, Transform

# The largest sd of a random step.
_WIDEST_SCATTER = 3.0
# Data can put a boundary on the same side of every entry, which random steps never clear.
_SHIFTS = np.array([2.0, -2, 6, -6, 25, -25])
# From a start that tells nothing of the scale: far, and yet the square of its exp is a float.
_FAR_SHIFTS = np.array([300.0, -300])


def around_start(
    transform: Transform,
    variables: Mapping[str, FreeVariable],
    count: int,
    rng: np.random.Generator,
    *,
    start_has_scale: bool,
) -> dict[str, Array]:
    """Return `count` ever wider random steps from the start, then some that shift all entries."""
    widths, free = np.linspace(0, _WIDEST_SCATTER, count), {}
    for name, given in transform.start.items():
        # A start on the boundary of its support has no unconstrained value.
        start = np.where(np.isfinite(given), given, 0.0)
        ones = np.ones(start.shape)
        random = np.multiply.outer(widths, ones) * rng.normal(size=(count, *start.shape))
        far = (_SHIFTS, np.abs(start)) if start_has_scale else (_FAR_SHIFTS, ones)
        steps = np.concatenate([random, np.multiply.outer(_SHIFTS, ones), np.multiply.outer(*far)])
        free[name] = start + steps
        if variables[name].discrete:
            # One impossible value would waste the point for all the other variables too.
            free[name] = np.clip(start + steps.round(), *variables[name].bounds)
    return dict(transform.constrained(free))
