"""The commands that check networks and suites."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from twinbayes.cli.commands.asking import Given, assignments
from twinbayes.cli.console import progress_bar
from twinbayes.cli.flags.check import CheckOptions
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import Bins, Categorical, Ignore, ModelFlags, Scheduler, Structure
from twinbayes.cli.flags.table import FileOptions, SpellingOptions


@with_groups
def validate(
    source: Annotated[Path, Argument(metavar="TABLE|MODEL.json")],
    *,
    structure: Structure = None,
    model: ModelFlags,
    checks: CheckOptions,
    files: FileOptions,
    spelling: SpellingOptions,
) -> int:
    """Check a network's closed form against PyMC, from a table or from a model file."""
    from twinbayes.networks import validate as validating

    options = model.options() | files.options() | spelling.options()
    return checks.run(
        partial(validating.validate, source, structure=structure, **options),
        [source, model.network],
    )


@with_groups
def check(
    suite: Annotated[Path, Argument(metavar="SUITE.toml")],
    *,
    scheduler: Scheduler = None,
    checks: CheckOptions,
) -> int:
    """Run many checks, with one exit code, one JUnit file and one report.

    Options given here override the suite's. Each check gets its own folder under --plots, and its
    own file beside --trace.
    """
    from twinbayes.suite import check as running
    from twinbayes.suite.outcomes import Wanted

    checks.require_usable([suite])
    wanted = Wanted(bool(checks.report), checks.plots, checks.plot_format, checks.trace)
    with progress_bar() as progress:
        result = running.run_suite(suite, checks.settings(), wanted, scheduler, progress)
    result.write(report=checks.report, json=checks.json, junit=checks.junit)
    print(result)
    return result.exit_code


@with_groups
def hypotheses(
    table: Annotated[Path, Argument(metavar="TABLE")],
    *,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    positive: Annotated[
        str | None, Option(help="The class that a rule picks out.  [default: yes, true or 1]")
    ] = None,
    prior: Annotated[Literal["uniform", "occam"], Option(help="Over the hypotheses.")] = "uniform",
    noise: Annotated[float, Option(help="The probability that a label is wrong.")] = 0.0,
    given: Given = None,
    epsilon: Annotated[float, Option(help="The error for the PAC sample sizes.")] = 0.1,
    delta: Annotated[float, Option(help="The chance that a PAC bound fails.")] = 0.05,
    ignore: Ignore = None,
    categorical: Categorical = None,
    bins: Bins = None,
    checks: CheckOptions,
    files: FileOptions,
    spelling: SpellingOptions,
) -> int:
    """Learn conjunctions of attribute values and an MDL tree, and check the posterior with PyMC."""
    from twinbayes.hypotheses import validate

    learning = {
        "positive": positive,
        "prior": prior,
        "noise": noise,
        "epsilon": epsilon,
        "delta": delta,
    }
    columns = {"target": target, "ignore": ignore, "categorical": categorical, "bins": bins}
    options: dict[str, Any] = learning | columns | files.options() | spelling.options()
    return checks.run(partial(validate, table, given=assignments(given, ()), **options), [table])
