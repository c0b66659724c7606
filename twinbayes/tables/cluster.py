"""Counts each file or partition on a Dask cluster. Counts add, so the model is the same."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from analytic.spec import InputError
from twinbayes.arguments import Scheduler
from twinbayes.tables.columns import ReadOptions, Table
from twinbayes.tables.dataset import Dataset, Part
from twinbayes.tables.opening import parts_of
from validation.core.settings import Progress

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client, Future

_CONNECT_SECONDS = 15


@contextmanager
def connected(scheduler: "Client | str") -> Iterator["Client"]:
    """Yield a client of a new cluster on loopback, of the one at an address, or the one given."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install twinbayes with its dask extra, "
            "or run pip install 'dask[dataframe,distributed]'"
        ) from None
    if isinstance(scheduler, distributed.Client):
        yield scheduler
    elif scheduler == "local":
        cluster = distributed.LocalCluster(
            host="127.0.0.1",
            threads_per_worker=1,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            dashboard_address=None,
            silence_logs=logging.CRITICAL,
        )
        with cluster, distributed.Client(cluster) as client:
            yield client
    else:
        try:
            client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {scheduler!r}: {error}") from error
        with client:
            yield client


def ordered_map[Item, Answer](
    client: "Client", function: Callable[[Item], Answer], items: Sequence[Item]
) -> Iterator[Answer]:
    """Yield `function` of each item in order, with few results waiting at a time."""
    ahead = 4 * max(1, sum(client.nthreads().values()))
    waiting: deque[Future] = deque()
    for item in items:
        if isinstance(item, _Partition):
            waiting.append(client.compute(item.applying(partial(_caught, function))))
        else:
            waiting.append(client.submit(_caught, function, item, pure=False))
        if len(waiting) > ahead:
            yield _released(waiting.popleft().result())
    while waiting:
        yield _released(waiting.popleft().result())


def _caught[Item, Answer](function: Callable[[Item], Answer], item: Item) -> Answer | InputError:
    """Send bad input back as a value, or the worker would log it with a traceback."""
    try:
        return function(item)
    except InputError as error:
        return InputError(*error.args, code=error.code)


def _released[Answer](outcome: Answer | InputError) -> Answer:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


@dataclass(frozen=True, eq=False)
class _Partition:
    delayed: "Delayed"

    @property
    def table(self) -> Table:
        return _part(self.delayed.compute()).table

    def applying(self, function: Callable[[Any], object]) -> "Delayed":
        import dask

        return dask.delayed(lambda frame: function(_part(frame)), pure=False)(self.delayed)


def _computed[Answer](function: Callable[[Part], Answer], parts: Sequence[Any]) -> Iterator[Answer]:
    import dask

    return iter(dask.compute(*(partition.applying(function) for partition in parts)))


def _part(frame: object) -> Part:
    return parts_of(frame, ReadOptions())[0]


@contextmanager
def open_data(
    data: Any, reading: ReadOptions, scheduler: Scheduler, progress: Progress
) -> Iterator[Dataset]:
    """Without a scheduler, tables are read here, and a Dask DataFrame wherever Dask is set to."""
    is_dask = hasattr(type(data), "to_delayed")
    parts = [*map(_Partition, data.to_delayed())] if is_dask else parts_of(data, reading)
    if scheduler is None:
        yield Dataset(parts, progress, _computed if is_dask else None)
        return
    with connected(scheduler) as client:
        yield Dataset(parts, progress, partial(ordered_map, client))
