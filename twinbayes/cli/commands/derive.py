"""The ``derive`` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twinbayes.cli.console import progress_bar
from twinbayes.cli.flags.paths import MODEL_HELP, JsonFile, StanData, require_outputs
from twinbayes.outputs import Outputs


def derive(
    model: Annotated[str, Argument(metavar="MODEL", help=MODEL_HELP)],
    *,
    data: StanData = None,
    json: JsonFile = None,
    report: Annotated[Path | None, Option(metavar="F.html", help="Write an HTML report.")] = None,
) -> int:
    """Work out the exact posterior of a model.

    It exits with 3 if the result is partial, and with 2 if the posterior is improper.
    """
    from twinbayes.derivations import derive as deriving
    from twinbayes.derivations.user_files import load_model, split_reference

    path, name = split_reference(model)
    require_outputs([json, report], [path, data])
    with Outputs() as outputs:
        with progress_bar() as progress:
            progress("Reading the model", None)
            exact = deriving.derive(load_model(path, name, data), progress=progress)
            progress("Writing", None)
            outputs.write(exact.write_json, json)
            outputs.write(exact.write_report, report)
            text = str(exact)
        print(text)
    return 3 if exact.method == "partial" else 0
