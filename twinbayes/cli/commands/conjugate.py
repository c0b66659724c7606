"""The ``conjugate`` command."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from twinbayes.cli.flags.check import CheckFlags
from twinbayes.cli.flags.draws import DrawsFlags
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import Repeated
from twinbayes.cli.flags.table import FileFlags, SpellingFlags

_PAIRS = "NAME=VALUE,..."
_KNOWN = "Known parameters. Trials, exposure, sd, censored and weights may be a list or a column."
_CLAIM = "Posterior parameters that you derived; for a mixture, once for each component."
_PRIOR = (
    "The prior's parameters, or reference, jeffreys, flat or haldane. For a mixture, repeat it "
    "with a weight=."
)
_SUMMARY = "Sufficient statistics in place of the data."


class WithFamilies(TyperCommand):
    """Lists the catalogue under the help, and loads it only then."""

    def format_epilog(self, ctx: object, formatter: Any) -> None:
        from twinbayes.derivations.conjugate_request import describe_families

        formatter.write("\nFamilies:\n")
        for name, model, usage in describe_families():
            lines = textwrap.fill(model, 79, initial_indent=" " * 6, subsequent_indent=" " * 6)
            formatter.write(f"  {name}\n{lines}\n      {usage}\n")


@with_groups
def conjugate(
    family: Annotated[str, Argument(help="Such as gamma-poisson; all are listed below.")],
    table: Annotated[Path | None, Argument(help="A table, or - for standard input.")] = None,
    *,
    prior: Annotated[list[str], Option(metavar=_PAIRS, help=_PRIOR)],
    data: Annotated[str | None, Option(help="Inline data: 3,0,5 or, for rows, '1,2;3,4'.")] = None,
    summary: Annotated[Repeated, Option(metavar=_PAIRS, help=_SUMMARY)] = None,
    column: Annotated[Repeated, Option(help="The data's column; repeat for rows.")] = None,
    known: Annotated[Repeated, Option(metavar=_PAIRS, help=_KNOWN)] = None,
    claim: Annotated[Repeated, Option(metavar=_PAIRS, help=_CLAIM)] = None,
    digits: Annotated[int | None, Option(help="Take the claim as rounded to so many.")] = None,
    predictor: Annotated[Repeated, Option(help="A regression's column; repeat it.")] = None,
    intercept: Annotated[bool, Option(help="Whether a regression has one.")] = True,
    given: DrawsFlags,
    checks: CheckFlags,
    files: FileFlags,
    spelling: SpellingFlags,
) -> int:
    """Update a conjugate family, and check the result, your claim or your draws against PyMC.

    A vector is written [1,2] and a matrix [[1,0],[0,1]]. One number stands for a constant vector,
    or for that multiple of the identity matrix.
    """
    from twinbayes.derivations import conjugate_request as words

    belief, claims = words.parse_prior(prior), claim or ()
    request = words.ConjugateRequest(
        family=family,
        prior=belief,
        known=words.parse_assignments(known or ()),
        claim=[words.parse_assignments([text]) for text in claims]
        if isinstance(belief, list)
        else words.parse_assignments(claims),
        digits=digits,
        data=None if data is None else words.parse_data(data),
        summary=words.parse_assignments(summary) if summary else None,
        table=table,
        columns=column or (),
        predictors=predictor or (),
        intercept=intercept,
        reading=files.reading(),
        spelling=spelling.spelling(),
        draws_files=given.files(files.reading()),
    )
    return checks.run(request.check, [table, *given.inputs()])
