"""Notes and progress, which go to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from validation.output.summary import printable
from validation.settings import Progress


def note(message: str, kind: str = "Note") -> None:
    print(f"{kind}: {printable(message)}", file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a function that shows a stage and its fraction done, if a terminal is watching."""
    if not sys.stderr.isatty():
        yield lambda _stage, _fraction: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("Loading", total=1.01)
        yield lambda stage, done: bar.update(task, description=stage, completed=done or 0)
