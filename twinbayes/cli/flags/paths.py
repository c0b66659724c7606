"""The files that commands read and write."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from analytic.spec import InputError
from twinbayes.cli.console import note, notes
from validation.core.files import require_writable

if TYPE_CHECKING:
    from twinbayes.networks.record import ModelRecord

MODEL_HELP = "FILE.stan, FILE.py, or FILE.py:NAME of a model or a function for one."

TableIn = Annotated[Path, Argument(metavar="TABLE")]
TablesIn = Annotated[
    list[Path],
    Argument(metavar="TABLE...", help="Files, a Parquet folder, or - for standard input."),
]
ModelIn = Annotated[Path, Argument(metavar="MODEL.json")]
ModelOut = Annotated[
    Path, Option("--output", "-o", metavar="MODEL.json", help="Where to write the model.")
]
JsonFile = Annotated[Path | None, Option(metavar="F", help="Write the result as JSON.")]
StanData = Annotated[Path | None, Option(metavar="F.json", help="The data of a Stan program.")]
PlotFile = Annotated[Path | None, Option(metavar="F.png", help="Write a figure: png, svg or pdf.")]
CsvFile = Annotated[
    Path | None, Option("--output", "-o", metavar="F.csv", help="[default: standard output]")
]


def require_outputs(
    outputs: Iterable[Path | None],
    inputs: Iterable[Path | None],
    figure: Path | None = None,
    folders: Iterable[Path | None] = (),
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    if figure and figure.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{figure} must end in .png, .svg or .pdf")
    taken = {_real(match) for path in inputs if path for match in _matches(path)}
    needed_as_folders: set[Path] = set()
    for folder in filter(None, folders):
        require_writable(folder, folder=True)
        needed_as_folders |= {_real(folder), *_real(folder).parents}
    files = [path for path in outputs if path]
    for path in files:
        require_writable(path)
        needed_as_folders |= set(_real(path).parents)
    for path in files:
        if _real(path) in taken or _real(path) in needed_as_folders:
            raise InputError(f"{path} is already an input or another output of this command")
        taken.add(_real(path))


def _matches(path: Path) -> list[Path]:
    """A table's name that does not exist is taken as a pattern."""
    found = [] if os.path.lexists(path) else glob.glob(str(path), recursive=True)  # noqa: PTH207
    return [path, *map(Path, found)]


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of links for the reader to report."""
    return Path(os.path.realpath(path))


def opened(path: Path) -> "ModelRecord":
    """Read a model or network file, and say what anyone who asks of it should know."""
    from twinbayes.networks.model_file import open_model

    model = open_model(path)
    notes(model.notes)
    if model.method != "exact":
        solver = f" ({model.fit.solver})" if model.method == "approximate" else ""
        note(f"this model's posterior is {model.method}{solver}")
    return model
