"""Tells a function that has run out of floating point from one that is wrong."""

from collections.abc import Callable

import numpy as np
from scipy import special

from analytic.numerics.quiet import quiet


def overflows(call: Callable[[], object]) -> bool:
    """Whether `call` overflows or underflows, before it fails in any other way."""
    try:
        with (
            quiet(),
            np.errstate(over="raise", under="raise"),
            special.errstate(overflow="raise", underflow="raise"),
        ):
            call()
    except Exception as error:
        return isinstance(error, OverflowError | FloatingPointError | special.SpecialFunctionError)
    return False
