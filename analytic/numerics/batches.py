"""Splits work into batches whose arrays fit in memory."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from analytic.spec import Array

# Numbers in one batch.
_BATCH = 2**21


def batches(count: int, numbers_each: float) -> Iterator[slice]:
    step = max(1, int(_BATCH / max(numbers_each, 1)))
    return (slice(first, min(first + step, count)) for first in range(0, max(count, 1), step))


def batched(
    evaluate: Callable[[slice], Sequence[Array]], count: int, numbers_each: float
) -> tuple[Array, Array]:
    """Call `evaluate`, which returns log densities and their sizes, on `count` rows in batches."""
    logs, sizes = zip(*map(evaluate, batches(count, numbers_each)), strict=True)
    return np.concatenate(logs), np.concatenate(sizes)
