"""The array functions that a density needs, so that one formula serves NumPy and PyTensor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


@dataclass(frozen=True)
class Operations:
    module: Any
    softplus: Callable[[Any], Any]
    # Over the first axis.
    logsumexp: Callable[[Any], Any]


def _softplus(x: Array) -> Array:
    # Several times as fast as np.logaddexp.
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


NUMPY = Operations(np, _softplus, np.logaddexp.reduce)
