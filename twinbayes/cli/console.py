"""Where output goes: results to standard output and files, notes and progress to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from validation.core.settings import Progress, silent
from validation.output import as_json
from validation.output.summary import printable


def note(message: str, kind: str = "Note") -> None:
    print(f"{kind}: {printable(message)}", file=sys.stderr)


def notes(messages: Iterable[str]) -> None:
    for message in messages:
        note(message)


def say(message: str) -> None:
    print(printable(message))


def write_json(content: object, path: Path | None) -> None:
    if path:
        as_json.write(content, path)


def write_plot(plot: Callable[..., object], path: Path | None, *size: float) -> None:
    if path:
        from validation.output.plotting import figures

        figures.save_plot(lambda ax: plot(ax=ax), path, *size)


@contextmanager
def progress_bar(*, shown: bool = True) -> Iterator[Progress]:
    """Yield a function that shows a stage and its fraction done, if a terminal is watching."""
    if not (shown and sys.stderr.isatty()):
        yield silent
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
        # Just over 1, since the spinner stops when a task is complete.
        task = bar.add_task("Loading", total=1.01)
        yield lambda stage, done: bar.update(task, description=stage, completed=done or 0)
