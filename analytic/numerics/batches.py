"""Splits work into batches whose arrays fit in memory."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from analytic.spec import Array

# Numbers in one batch.
_BATCH = 2**21
# glibc returns freed memory to the kernel, and each batch would fault it in again, until it has
# once freed a larger block (see M_MMAP_THRESHOLD in mallopt(3)). This one is never touched.
np.empty(2**25 - 2**16, dtype=np.uint8)


def batches(count: int, numbers_each: float) -> Iterator[slice]:
    step = max(1, int(_BATCH / max(numbers_each, 1)))
    return (slice(first, min(first + step, count)) for first in range(0, max(count, 1), step))


def batched(
    evaluate: Callable[[slice], Sequence[Array]], count: int, numbers_each: float
) -> tuple[Array, Array]:
    """Call `evaluate`, which returns log densities and their sizes, on `count` rows in batches."""
    logs, sizes = zip(*map(evaluate, batches(count, numbers_each)), strict=True)
    return np.concatenate(logs), np.concatenate(sizes)
