"""Splits work into batches whose arrays fit in memory."""

from collections.abc import Iterator

# Numbers in one batch.
_BATCH = 2**21


def batches(count: int, numbers_each: float) -> Iterator[slice]:
    step = max(1, int(_BATCH / max(numbers_each, 1)))
    return (slice(first, min(first + step, count)) for first in range(0, max(count, 1), step))
