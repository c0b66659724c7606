"""The list of commands."""

from collections.abc import Callable
from typing import Annotated

import typer

from twinbayes.cli.commands import (
    check,
    compare,
    conjugate,
    demo,
    derive,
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
    verify,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"twinbayes {version('twinbayes')}")
        raise typer.Exit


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
    derive.derive,
    verify.verify,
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


def _app_with(commands: list[Callable[..., int]]) -> typer.Typer:
    app = typer.Typer(callback=twinbayes, add_completion=False, rich_markup_mode=None)
    for command in commands:
        app.command(cls=conjugate.WithFamilies if command is conjugate.conjugate else None)(command)
    return app


app = _app_with(_COMMANDS)
app.add_typer(hmm.app, name="hmm")


def app_for(word: str) -> typer.Typer:
    """Typer builds every command's flags on each run, so give it only the one that is named."""
    named = [command for command in _COMMANDS if command.__name__ == word]
    return _app_with(named) if named else app
