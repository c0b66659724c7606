"""The commands that give a verdict."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from twinbayes.cli.check_options import CheckOptions
from twinbayes.cli.groups import with_groups


@with_groups
def validate(
    table: Path,
    *,
    target: Annotated[str, Option(help="The column to predict.")],
    prior: Annotated[str, Option(help="k2, jeffreys, alpha:A, bdeu:S or m:M.")] = "k2",
    weight: Annotated[str | None, Option(help="A column of counts.")] = None,
    checks: CheckOptions,
) -> int:
    """Check a network's closed form against PyMC."""
    from twinbayes import validating
    from twinbayes.reading import read_table

    frame = read_table(table)
    check = partial(validating.validate, frame, target=target, prior=prior, weight=weight)
    return checks.run(check, [table])
