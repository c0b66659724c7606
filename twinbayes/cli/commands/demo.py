"""The ``demo`` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from analytic.spec import InputError
from twinbayes.cli.console import progress_bar
from twinbayes.outputs import Outputs
from validation.core.check import Verdict
from validation.core.files import require_writable

_OUT = Path("twinbayes-demo")


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the reports.")] = _OUT,
) -> int:
    """Validate two small tables, then catch a closed form that is wrong on purpose."""
    require_writable(out, folder=True)
    from twinbayes.cli.exhibits import EXHIBITS

    surprises, outputs = [], Outputs()
    for number, exhibit in enumerate(EXHIBITS, start=1):
        print(f"[{number}/{len(EXHIBITS)}] {exhibit.story}\n", flush=True)
        report = out / f"{exhibit.name}.html"
        with progress_bar() as progress:
            result = exhibit.check(progress=progress)
            progress("Writing", None)
            outputs.write(result.write_report, report)
        print(f"{result}\n\n  Report: {report}\n")
        if result.verdict != exhibit.expected:
            surprises.append(result.verdict)
    if outputs.failures and not surprises:
        raise InputError("; ".join(outputs.failures))
    if not surprises:
        print("All three came out as they should.")
        return 0
    print("The demo did not come out as it should.")
    if Verdict.AGREE in surprises:
        raise RuntimeError("a wrong closed form was not caught")
    return min(verdict.exit_code for verdict in surprises)
