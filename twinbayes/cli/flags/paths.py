"""The files that commands read and write."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from analytic.spec import InputError
from twinbayes.cli.console import note, notes
from validation.core.files import require_writable

if TYPE_CHECKING:
    from twinbayes.networks.record import ModelRecord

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
PlotFile = Annotated[Path | None, Option(metavar="F.png", help="Write a figure: png, svg or pdf.")]
CsvFile = Annotated[
    Path | None, Option("--output", "-o", metavar="F.csv", help="[default: standard output]")
]


def require_outputs(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None], figure: Path | None = None
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    if figure and figure.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{figure} must end in .png, .svg or .pdf")
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        require_writable(path)
        if path.resolve() in taken:
            raise InputError(f"{path} is already an input or another output of this command")
        taken.add(path.resolve())


def opened(path: Path) -> "ModelRecord":
    """Read a model or network file, and say what anyone who asks of it should know."""
    from twinbayes.networks.model_file import open_model

    model = open_model(path)
    notes(model.notes)
    if model.method != "exact":
        solver = f" ({model.fit.solver})" if model.method == "approximate" else ""
        note(f"this model's posterior is {model.method}{solver}")
    return model
