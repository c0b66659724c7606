"""Counts each file or partition on a Dask cluster. Counts add, so the model is the same."""

import logging
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from analytic.spec import InputError
from twinbayes.arguments import Scheduler
from twinbayes.tables.columns import ReadOptions, Table
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.opening import DataPart, parts_of
from twinbayes.tables.text_files import refusing
from validation.core import parallel
from validation.core.settings import Progress

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from distributed import Client

_CONNECT_SECONDS = 15
_NO_WORKERS = (
    "cannot start the local workers. Each imports the main script, so a script must keep its work "
    'under the guard `if __name__ == "__main__":`'
)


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
        with _local_client() as client:
            yield client
    else:
        unreachable = f"cannot reach a Dask scheduler at {scheduler!r}"
        with refusing(unreachable, OSError, ValueError, TypeError):
            client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        with client:
            yield client


@contextmanager
def _local_client() -> Iterator["Client"]:
    import dask
    import distributed

    # This is a new worker, running a script that has no guard. Its parent will say so.
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        raise SystemExit(1)
    with ExitStack() as stack:
        parent = dask.config.get("temporary-directory", None)
        scratch = TemporaryDirectory(prefix="twinbayes-", dir=parent, ignore_cleanup_errors=True)
        stack.enter_context(dask.config.set({"temporary-directory": stack.enter_context(scratch)}))
        try:
            cluster = distributed.LocalCluster(
                host="127.0.0.1",
                threads_per_worker=1,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                dashboard_address=None,
                silence_logs=logging.CRITICAL,
            )
        except RuntimeError as error:
            raise InputError(f"{_NO_WORKERS} ({error})") from None
        yield stack.enter_context(distributed.Client(stack.enter_context(cluster)))


@dataclass(frozen=True, eq=False)
class _Partition(parallel.Remote):
    delayed: "Delayed"
    reading: ReadOptions

    @property
    def table(self) -> Table:
        return parts_of(self.delayed.compute(), self.reading)[0].table

    def applying(self, function: Callable[[Any], object]) -> "Delayed":
        import dask

        reading = self.reading
        task = dask.delayed(lambda frame: function(parts_of(frame, reading)[0]), pure=False)
        return task(self.delayed)


def _computed[Answer](
    function: Callable[[DataPart], Answer], parts: Sequence[Any]
) -> Iterator[Answer]:
    import dask

    return iter(dask.compute(*(partition.applying(function) for partition in parts)))


@contextmanager
def open_data(
    data: Any, reading: ReadOptions, scheduler: Scheduler, progress: Progress
) -> Iterator[Dataset]:
    """Without a scheduler, tables are read here, and a Dask DataFrame wherever Dask is set to."""
    is_dask = hasattr(type(data), "to_delayed")
    parts: Sequence[Any] = (
        [_Partition(x, reading) for x in data.to_delayed()] if is_dask else parts_of(data, reading)
    )
    if scheduler is None:
        yield Dataset(parts, progress, _computed if is_dask else None)
        return
    with connected(scheduler) as client:
        yield Dataset(parts, progress, partial(parallel.ordered_map, client))
