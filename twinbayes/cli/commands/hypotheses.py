"""The ``hypotheses`` command."""

from functools import partial
from typing import Annotated, Any, Literal

from typer import Option

from twinbayes.cli.flags.check import CheckFlags
from twinbayes.cli.flags.evidence import GivenFlag, assignments
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import Bins, Categorical, Ignore
from twinbayes.cli.flags.paths import TableIn
from twinbayes.cli.flags.table import FileFlags, SpellingFlags


@with_groups
def hypotheses(
    table: TableIn,
    *,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    positive: Annotated[
        str | None, Option(help="The class that a rule picks out.  [default: yes, true or 1]")
    ] = None,
    prior: Annotated[Literal["uniform", "occam"], Option(help="Over the hypotheses.")] = "uniform",
    noise: Annotated[float, Option(help="The probability that a label is wrong.")] = 0.0,
    given: GivenFlag = None,
    epsilon: Annotated[float, Option(help="The error for the PAC sample sizes.")] = 0.1,
    delta: Annotated[float, Option(help="The chance that a PAC bound fails.")] = 0.05,
    ignore: Ignore = None,
    categorical: Categorical = None,
    bins: Bins = None,
    checks: CheckFlags,
    files: FileFlags,
    spelling: SpellingFlags,
) -> int:
    """Learn conjunctions of attribute values and an MDL tree, and check the posterior with PyMC."""
    from twinbayes.hypotheses import validate

    columns = {"target": target, "ignore": ignore, "categorical": categorical, "bins": bins}
    rules = {"positive": positive, "prior": prior, "noise": noise, "given": assignments(given, ())}
    options: dict[str, Any] = columns | rules | files.options() | spelling.options()
    return checks.run(partial(validate, table, epsilon=epsilon, delta=delta, **options), [table])
