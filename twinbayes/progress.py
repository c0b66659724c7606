"""The progress bar of a command or of a long call."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from validation.core.settings import Progress, silent


@contextmanager
def progress_bar(*, shown: bool = True) -> Iterator[Progress]:
    """Yield a function that shows a stage and its fraction done, in a terminal or a notebook."""
    if not (shown and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield silent
        return
    from rich import console, progress

    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        # Just over 1, since the spinner stops when a task is complete.
        task = bar.add_task("Loading", total=1.01)
        yield lambda stage, done: bar.update(task, description=stage, completed=done or 0)
