"""The commands that derive a posterior, compare models by theirs, and list known ones."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import twinbayes
from analytic.numerics.tolerances import TOLERANCE
from analytic.spec import InputError
from twinbayes.commands import flags
from twinbayes.commands.checks import MODEL, StanData
from twinbayes.commands.console import deliver, say
from twinbayes.commands.results import PosteriorFiles
from twinbayes.commands.signatures import Output
from twinbayes.progress import progress_bar
from validation.core.check import Verdict

_TOLERANCE = "The error that quasi-Monte Carlo aims for, in sds and in the log evidence."
_FORMULAS = "Also give the posterior in the model's own symbols, here and in the report."
_NORMALISED = "State that the densities are normalised, or all lack the same constant."
_TABLE = Option("--table", metavar="F.tex", help="Write the comparison as .tex, .md or .csv.")

Tolerance = Annotated[float, Option(metavar="T", help=_TOLERANCE)]
EffortFlag = Annotated[float, Option(help="Multiply the limits on work and memory.")]


def derive(
    model: Annotated[Path, Argument(metavar="MODEL", help=MODEL)],
    data: StanData = None,
    tolerance: Tolerance = TOLERANCE,
    effort: EffortFlag = 1.0,
    formulas: Annotated[bool, Option("--formulas", help=_FORMULAS)] = False,
    scheduler: flags.Cluster = None,
    **options: Annotated[Any, PosteriorFiles],
) -> int:
    """Work out the exact posterior of a model.

    It exits with 3 if the result is partial, and with 2 if the posterior is improper.
    """
    from twinbayes.derivations.user_files import load_model

    files = PosteriorFiles(**options)
    with progress_bar() as progress:
        progress("Reading the model", None)
        exact = twinbayes.derive(
            load_model(model, data),
            tolerance,
            effort=effort,
            scheduler=scheduler,
            progress=progress,
        )
    deliver(
        f"{exact}\n\n{exact.formulas_text()}" if formulas else exact, files.shared_writers(exact)
    )
    return Verdict.INCONCLUSIVE.exit_code if exact.method == "partial" else 0


def compare_models(
    models: Annotated[list[Path], Argument(metavar="MODEL MODEL...", help=MODEL)],
    data: StanData = None,
    normalised: Annotated[bool, Option("--normalised", help=_NORMALISED)] = False,
    tolerance: Tolerance = TOLERANCE,
    effort: EffortFlag = 1.0,
    table: Annotated[Path | None, _TABLE, Output((".tex", ".md", ".csv"))] = None,
) -> int:
    """Compare models of the same data by their exact evidences and by exact leave-one-out.

    It exits with 3 if a model could not be solved.
    """
    from twinbayes.derivations.user_files import load_models
    from validation.output import comparison

    if len(models) < 2:
        raise InputError("give two or more models")
    with progress_bar() as progress:
        progress("Reading the models", None)
        frame = twinbayes.compare_models(
            load_models(models, data),
            normalised=normalised,
            tolerance=tolerance,
            effort=effort,
            progress=progress,
        )
    deliver(comparison.text(frame), {table: partial(comparison.write, frame)})
    return Verdict.INCONCLUSIVE.exit_code if frame["log_evidence"].isna().any() else 0


def problems(
    tag: Annotated[flags.Repeated, Option(help="List only those with this tag; repeat it.")] = None,
) -> None:
    """List the posteriors with exact answers on which to test a sampler."""
    from twinbayes.problems.catalogue import CATALOGUE

    listed = {name: CATALOGUE[name] for name in twinbayes.problems.names(*tag or ())}
    lines = [
        f"{name:<22} {each.dim:>4}  {', '.join(each.tags)}\n{'':<29}{each.write.__doc__}"
        for name, each in listed.items()
    ]
    say("\n".join([f"{'Name':<22} {'dim':>4}  What makes it hard", *lines]))
