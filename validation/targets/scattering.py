"""Where to look when nothing is known of a model but its unconstrained scale."""

import numpy as np

from analytic.spec import Array

_WIDEST_SCATTER = 3.0
# Data can put a wall on the same side of every entry, which random steps never clear.
_SHIFTS = (2, -2, 6, -6, 25, -25, 300, -300)


def shifts_and_widths(count: int) -> tuple[Array, Array]:
    """Return the centre and the sd of about `count` random steps. The first goes nowhere."""
    widths = np.linspace(0, _WIDEST_SCATTER, max(count - len(_SHIFTS), 2))
    return np.pad(np.array(_SHIFTS, float), (len(widths), 0)), np.pad(widths, (0, len(_SHIFTS)))


def around_origin(size: int, count: int, rng: np.random.Generator) -> Array:
    """Return about `count` rows of `size` unconstrained numbers. The first is the origin."""
    shifts, widths = shifts_and_widths(count)
    return rng.normal(shifts[:, None], widths[:, None], (len(shifts), size))
