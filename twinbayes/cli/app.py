"""The list of commands."""

from collections.abc import Callable
from typing import Annotated

import typer

from twinbayes.cli.commands import asking, checking, conjugate, demo, fitting, hmm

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
    checking.validate,
    conjugate.conjugate,
    checking.check,
    fitting.fit,
    fitting.update,
    asking.predict,
    asking.explain,
    asking.query,
    asking.show,
    fitting.compare,
    asking.export,
    checking.hypotheses,
]
for command in _COMMANDS:
    app.command(cls=conjugate.WithFamilies if command is conjugate.conjugate else None)(command)
app.add_typer(hmm.app, name="hmm")
