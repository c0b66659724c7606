"""One ordered `map`: in this process, on this machine's cores by joblib, or on a Dask cluster."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

from analytic.numerics.quiet import quiet
from analytic.spec import InputError

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client, Future

FATAL = "every Dask worker that ran it died, perhaps for want of memory"
_UNSENDABLE = "unsendable"
# What a new process takes to import PyMC, and the least time from which a pace is judged.
_START_SECONDS, _TIMED_SECONDS = 4.0, 0.3
# With an item that takes fewer seconds, or with more threads, they would mostly wait for the GIL.
_LEAST_THREADED_SECONDS, _MOST_THREADS = 0.01, 4


class Remote(ABC):
    """An item that is itself computed by Dask, such as a partition of a DataFrame."""

    @abstractmethod
    def applying(self, function: Callable[[Any], object]) -> "Delayed":
        """Return the task that applies `function` to the computed item."""


def ordered_map[Item, Answer](
    workers: "Client | int | None",
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    *,
    size: Callable[[Item], int] = lambda _: 1,
    if_fatal: Callable[[Item], Answer] | None = None,
    threads: bool = False,
) -> Generator[Answer]:
    """Yield `function` of each item, in order. Closing the generator drops the rest.

    Parameters
    ----------
    workers
        A Dask client, or a number of processes. With None, the work starts here and moves to all
        cores once that would save time, unless it cannot be pickled.
    size
        How much work an item is, in any unit.
    if_fatal
        Gives the answer for an item that kills its Dask workers. Without it, that is an error.
    threads
        Whether threads may share work that is too short for processes.
    """
    if workers == 1:
        yield from map(function, items)
    elif workers is None:
        yield from _where_quickest(function, items, [*map(size, items)], threads)
    elif isinstance(workers, Integral):
        yield from _on_cores(int(workers), _sendable(function), items)
    else:
        yield from _on_cluster(workers, _sendable(function), items, if_fatal)


def _where_quickest[Item, Answer](
    function: Callable[[Item], Answer], items: Sequence[Item], sizes: Sequence[int], threads: bool
) -> Iterator[Answer]:
    """Time the first items here, and move the rest to threads or processes if that saves time."""
    seconds: list[float] = []
    for item in items:
        if _repays(seconds, sizes):
            break
        if threads and len(seconds) > 1 and seconds[-1] > _LEAST_THREADED_SECONDS:
            yield from _in_threads(function, items[len(seconds) :])
            return
        start = time.perf_counter()
        answer = function(item)
        seconds.append(time.perf_counter() - start)
        yield answer
    else:
        return
    done = len(seconds)
    try:
        for answer in _on_cores(-1, _sendable(function), items[done:]):
            done += 1
            yield answer
    except InputError as error:
        if error.code != _UNSENDABLE:
            raise
        yield from map(function, items[done:])


def _in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    import joblib

    with ThreadPoolExecutor(min(joblib.cpu_count(), _MOST_THREADS)) as pool:
        yield from pool.map(function, items)


def _repays(seconds: Sequence[float], sizes: Sequence[int]) -> bool:
    """Whether all cores would save twice what they take to start, given the items timed so far.

    The first item includes any compiling, which each worker has to repeat.
    """
    if (timed := sum(seconds[1:])) < _TIMED_SECONDS:
        return False
    import joblib

    pace = timed / sum(sizes[1 : len(seconds)])
    left = pace * sum(sizes[len(seconds) :])
    compiling = max(0, seconds[0] - pace * sizes[0])
    return bool(left * (1 - 1 / joblib.cpu_count()) > 2 * (_START_SECONDS + compiling))


def _on_cores(count: int, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """joblib's processes do not run the user's script again, so it needs no main guard."""
    import joblib

    parallel = joblib.Parallel(count, "loky", return_as="generator", batch_size=1)
    answers = parallel(map(joblib.delayed(function), items))
    try:
        yield from map(_received, answers)
    except BrokenExecutor as error:
        raise InputError("a worker process died; with workers=1 the cause may show") from error
    finally:
        # joblib warns that stopping early wastes the work in hand.
        with quiet():
            answers.close()


def _on_cluster(
    client: "Client",
    function: Callable[[Any], Any],
    items: Sequence[Any],
    if_fatal: Callable[[Any], Any] | None,
) -> Iterator[Any]:
    """Few results wait at a time, so that memory does not grow with the number of items."""
    import distributed

    waiting: deque[tuple[Any, Future]] = deque()

    def submit(item: Any) -> "Future":
        if isinstance(item, Remote):
            return client.compute(item.applying(function))
        return client.submit(function, item, pure=False)

    def next_answer() -> Any:
        item, future = waiting.popleft()
        with suppress(distributed.KilledWorker):
            return _received(future.result())
        # Dask blames whatever a dead worker was holding, so try this item again by itself.
        distributed.wait([other for _, other in waiting])
        with suppress(distributed.KilledWorker):
            return _received(submit(item).result())
        if if_fatal is None:
            raise InputError(f"cannot finish a part of the work: {FATAL}")
        return if_fatal(item)

    try:
        ahead = 4 * max(1, sum(client.nthreads().values()))
        for item in items:
            waiting.append((item, submit(item)))
            if len(waiting) > ahead:
                yield next_answer()
        while waiting:
            yield next_answer()
    except Exception as error:
        # A closed client's error has no type of its own in older versions of Dask.
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise InputError(f"the Dask cluster dropped the work: {error}") from error
    finally:
        # Dask cancels the tasks whose futures are released.
        for _, future in waiting:
            future.release()


def _sendable(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return a stand-in that each worker unpickles once, and so compiles a model once."""
    import cloudpickle

    try:
        return partial(_answer, cloudpickle.dumps(function))
    except Exception as error:
        raise _unsendable(error) from error


def _answer(pickled: bytes, item: object) -> object:
    """Send bad input back as a value, or the worker would log it with a traceback."""
    try:
        return _unpickled(pickled)(item)
    except InputError as error:
        return InputError(*error.args, code=error.code)


def _received(answer: object) -> object:
    if isinstance(answer, InputError):
        raise answer
    return answer


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> Callable[[object], object]:
    import cloudpickle

    try:
        return cloudpickle.loads(pickled)
    except Exception as error:
        raise _unsendable(error) from error


def _unsendable(error: Exception) -> InputError:
    return InputError(f"the work cannot be sent to other processes: {error!r}", code=_UNSENDABLE)
