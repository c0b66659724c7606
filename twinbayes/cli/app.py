"""The list of commands."""

from collections.abc import Callable
from typing import Annotated

import typer

from twinbayes.cli.commands import (
    check,
    compare,
    conjugate,
    demo,
    explain,
    export,
    fit,
    hmm,
    hypotheses,
    predict,
    query,
    show,
    update,
    validate,
)

app = typer.Typer(add_completion=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"twinbayes {version('twinbayes')}")
        raise typer.Exit


@app.callback()
def twinbayes(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Compute a Bayesian result twice, in closed form and with PyMC, and say if the two agree.

    Exit codes: 0 done or agree, 1 disagree, 2 bad input, 3 inconclusive, 4 internal error,
    130 interrupted.
    """


_COMMANDS: list[Callable[..., int]] = [
    demo.demo,
    validate.validate,
    conjugate.conjugate,
    check.check,
    fit.fit,
    update.update,
    predict.predict,
    explain.explain,
    query.query,
    show.show,
    compare.compare,
    export.export,
    hypotheses.hypotheses,
]
for command in _COMMANDS:
    app.command(cls=conjugate.WithFamilies if command is conjugate.conjugate else None)(command)
app.add_typer(hmm.app, name="hmm")
