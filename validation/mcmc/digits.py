"""How far stored draws may lie from the values that the sampler had.

A file may keep six digits, or single precision. The format is inferred from the draws themselves,
so that the tests can allow for the rounding and not mistake it for an error.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analytic.spec import Array

# With more digits than this, a decimal cannot be told from any other double.
_MOST_DIGITS = 14
# In units of that last digit: what parsing a decimal and scaling it can leave.
_PARSING_ERROR = 0.1
# Below this, scaling by a power of ten loses digits.
_SMALLEST_READ = 1e-290
# Two programs that compute one number agree in about so many digits.
_REPEATABLE_DIGITS = 13
# Enough draws to show every digit that the format has.
_DRAWS_READ = 1000
#: The last steps of a sampler's own arithmetic cost a few spacings of its floats.
ARITHMETIC_SPACINGS = 4


@dataclass(frozen=True, eq=False)
class Digits:
    """The coarsest format that could have written each entry's draws.

    Attributes
    ----------
    significant
        The number of significant digits; infinite if the draws are not decimals.
    last_place
        The power of ten of the last decimal that any draw uses.
    single
        Whether the draws were float32, before any writing as decimals.
    """

    significant: Array
    last_place: Array
    single: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        """Read the format off `values`, whose first axes are chain and draw."""
        sample = values.reshape(-1, *values.shape[2:])
        sample = np.abs(sample[:: max(1, len(sample) // _DRAWS_READ)].astype(float))
        telling = np.isfinite(sample) & (sample > _SMALLEST_READ)
        sample = np.where(telling, sample, 1.0)
        significant = _significant_digits(sample)
        positions = _exponent(sample) + 1 - significant
        with np.errstate(over="ignore"):
            off_single = np.abs(sample.astype(np.float32) - sample)
        last_place = positions.min(axis=0, where=telling, initial=np.inf)
        return cls(
            significant.max(axis=0),
            np.where(telling.any(axis=0), last_place, -np.inf),
            np.all(off_single <= 10.0**positions / 2 * (1 + _PARSING_ERROR), axis=0),
        )

    def spacing(self, values: Array) -> Array:
        """Return the gap between floats of the sampler's type, at each value."""
        size = _finite_size(values)
        single, double = np.finfo(np.float32), np.finfo(float)
        gap = np.spacing(size) * np.where(self.single, float(single.eps) / double.eps, 1)
        # Some samplers flush whatever is below the smallest normal float.
        return np.asarray(np.maximum(gap, np.where(self.single, float(single.tiny), double.tiny)))

    def _unit(self, values: Array, significant: Array) -> Array:
        """Return the worth of each value's last digit."""
        exponent = _exponent(np.maximum(_finite_size(values), _SMALLEST_READ))
        return np.asarray(10.0 ** np.maximum(exponent + 1 - significant, self.last_place))

    def reach(self, values: Array) -> Array:
        """Return how far rounding may have moved each value."""
        unit = self._unit(values, self.significant)
        # Half of a double's spacing cannot be added to it.
        return np.asarray(unit / 2 + self.spacing(values) * np.where(self.single, 0.5, 1))

    @np.errstate(all="ignore")
    def rounded(self, values: Array) -> Array:
        """Round values to this format, and to no more digits than two programs agree in."""
        values = np.where(self.single, values.astype(np.float32), values).astype(float)
        # Again, since a value that rounds up to a power of ten gets another last digit.
        for _ in range(2):
            unit = self._unit(values, np.minimum(self.significant, _REPEATABLE_DIGITS))
            values = np.round(values / unit) * unit
        return values


#: The format of doubles that were never written as decimals.
DOUBLES = Digits(np.array(np.inf), np.array(-np.inf), np.array(False))


def _finite_size(values: Array) -> Array:
    """Simulated data from a heavy tail can overflow; such a value has no rounding to speak of."""
    return np.where(np.isfinite(values), np.abs(values, dtype=float), 0.0)


def _exponent(sizes: Array) -> Array:
    return np.asarray(np.floor(np.log10(sizes)))


def _significant_digits(sizes: Array) -> Array:
    """Return the length of each positive number as a decimal, or infinity if it is too long."""
    scaled = sizes * 10.0 ** -_exponent(sizes) * 10.0 ** (_MOST_DIGITS - 1)
    digits = np.round(scaled).astype(np.int64)
    zeros = sum(digits % 10**count == 0 for count in range(1, _MOST_DIGITS))
    return np.where(np.abs(scaled - digits) < _PARSING_ERROR, _MOST_DIGITS - zeros, np.inf)
