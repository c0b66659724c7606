"""How far apart two computations of one number may be."""

import numpy as np

from analytic.spec import Array

EPSILON = float(np.finfo(float).eps)
# Library functions such as lgamma are good to a few units in the last place.
_UNITS_PER_TERM = 8
# Covers constants and small terms that are too many to track. It is far below any slip.
_FLOOR = 1e-9
#: A location is itself rounded, so nothing holds to more than a relative move of this size.
NUDGE = 8 * EPSILON
#: Rounding of this size in a log density could hide one miscounted observation.
COARSE = 0.05
#: The next four are depths of a log density below its peak. At this one, it has less mass than
#: rounding takes from 1.
NO_MASS = 40.0
#: This far below, it has less than the error that a quadrature is allowed.
NEGLIGIBLE_MASS = 20.0
#: This far below, it can matter to no moment.
DEEPEST = 300.0
#: This far below, one of its terms may have underflowed to 0, which a float does at exp(-745).
UNDERFLOW = 500.0
#: The error that quasi-Monte Carlo aims for, and the most with which its result stands: about that
#: of 4,000 draws by MCMC. Both are in sds, or in the log evidence.
TOLERANCE, LARGEST_SAMPLING_ERROR = 1e-3, 0.02
#: Quantiles are taken out to this Normal score, where 1e-12 of the mass is left.
FARTHEST_SCORE = 7.0


def rounding(size: Array | float, epsilon: float = EPSILON) -> Array:
    """Return the error that floating point can leave in a sum of terms of this total size."""
    return np.asarray(_FLOOR + _UNITS_PER_TERM * epsilon * np.abs(size))
