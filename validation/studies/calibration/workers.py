"""Runs batches of simulations in order: here, on this machine's other cores, or on a cluster."""

import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from functools import lru_cache

import cloudpickle
import joblib

from analytic.spec import InputError

#: Yields a function's value for each batch, in order.
type Cluster = Callable[[Callable[[range], object], Sequence[range]], Iterator[object]]

# What a new process takes to import PyMC, and the least time from which a pace is judged.
_START_SECONDS, _TIMED_SECONDS = 4.0, 0.3


class _UnsendableError(InputError):
    """The work cannot be pickled here, or not unpickled there."""

    @classmethod
    def because(cls, error: Exception) -> "_UnsendableError":
        return cls(f"the sampler and the model cannot be sent to other processes: {error!r}")


@dataclass(frozen=True)
class _Parcel:
    """A function that each worker unpickles once, and so compiles once."""

    pickled: bytes

    def __call__(self, batch: range) -> object:
        try:
            function = _unpickled(self.pickled)
        except Exception as error:
            return _UnsendableError.because(error)
        return function(batch)


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> Callable[[range], object]:
    return cloudpickle.loads(pickled)


@dataclass(frozen=True)
class Workers:
    """With neither a `count` nor a `cluster`, all cores take over once that would save time."""

    count: int | None = None
    cluster: Cluster | None = None

    def map[Answer](
        self, function: Callable[[range], Answer], batches: Sequence[range]
    ) -> Generator[Answer]:
        if self.count == 1 and not self.cluster:
            yield from map(function, batches)
        elif self.count or self.cluster:
            yield from self._elsewhere(function, batches)
        else:
            yield from self._where_quickest(function, batches)

    def _where_quickest[Answer](
        self, function: Callable[[range], Answer], batches: Sequence[range]
    ) -> Iterator[Answer]:
        done, seconds = 0, list[float]()
        while done < len(batches) and not _repays(seconds, batches):
            start = time.perf_counter()
            answer = function(batches[done])
            seconds.append(time.perf_counter() - start)
            done += 1
            yield answer
        try:
            for answer in self._elsewhere(function, batches[done:]):
                done += 1
                yield answer
        except _UnsendableError:
            yield from map(function, batches[done:])

    def _elsewhere[Answer](
        self, function: Callable[[range], Answer], batches: Sequence[range]
    ) -> Iterator[Answer]:
        if not batches:
            return
        try:
            parcel = _Parcel(cloudpickle.dumps(function))
        except Exception as error:
            raise _UnsendableError.because(error) from error
        for answer in (self.cluster or self._on_cores)(parcel, batches):
            if isinstance(answer, _UnsendableError):
                raise answer
            yield answer  # type: ignore[misc]

    def _on_cores(
        self, function: Callable[[range], object], batches: Sequence[range]
    ) -> Iterator[object]:
        """joblib's processes do not run the user's script again, so it needs no main guard."""
        parallel = joblib.Parallel(self.count or -1, "loky", return_as="generator", batch_size=1)
        answers = parallel(joblib.delayed(function)(batch) for batch in batches)
        try:
            # Not `yield from`, which would close `answers` outside the filter below.
            for answer in answers:  # noqa: UP028
                yield answer
        except BrokenExecutor as error:
            raise InputError("a worker process died; with workers=1 the cause may show") from error
        finally:
            # joblib warns that stopping early wastes the work in hand.
            with warnings.catch_warnings(action="ignore"):
                answers.close()


def _repays(seconds: Sequence[float], batches: Sequence[range]) -> bool:
    """Whether all cores would save twice what they take to start, given the batches timed so far.

    The first batch includes any compiling, which each worker has to repeat.
    """
    if (timed := sum(seconds[1:])) < _TIMED_SECONDS:
        return False
    pace = timed / sum(map(len, batches[1 : len(seconds)]))
    left = pace * sum(map(len, batches[len(seconds) :]))
    compiling = max(0, seconds[0] - pace * len(batches[0]))
    return bool(left * (1 - 1 / joblib.cpu_count()) > 2 * (_START_SECONDS + compiling))
