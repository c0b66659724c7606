"""Tells a function that has run out of floating point from one that is wrong."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import special


def overflows(call: Callable[[], object]) -> bool:
    """Whether `call` overflows or underflows, before it fails in any other way."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore", over="raise", under="raise"),
            special.errstate(overflow="raise", underflow="raise"),
        ):
            call()
    except Exception as error:
        return isinstance(error, OverflowError | FloatingPointError | special.SpecialFunctionError)
    return False
