"""The ``check`` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from analytic.spec import InputError
from twinbayes.cli.console import note, progress_bar
from twinbayes.cli.flags.check import CheckFlags
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import SchedulerFlag
from twinbayes.cli.flags.paths import require_outputs

Suite = Annotated[Path, Argument(metavar="SUITE.toml")]
TimeLimit = Annotated[
    float | None,
    Option(metavar="SECONDS", help="Stop a check after so long.  [default: 3600 for a function]"),
]


@with_groups
def check(
    suite: Suite, checks: CheckFlags, scheduler: SchedulerFlag = None, time_limit: TimeLimit = None
) -> int:
    """Run many checks, with one exit code, one JUnit file and one report.

    Options given here override the suite's. Each check gets its own folder under --plots, and its
    own file beside --table and --trace.
    """
    from twinbayes.suite.check import SuiteResult, read_jobs, run_jobs
    from twinbayes.suite.outcomes import BAD_INPUT, INTERNAL_ERROR, Wanted

    checks.require_usable([suite])
    if checks.parameter:
        raise InputError("--parameter names one model's parameters, so a suite does not take it")
    wanted = Wanted(
        report=bool(checks.report),
        markdown=bool(checks.markdown),
        plots=checks.plots,
        plotting=checks.plotting(),
        trace=checks.trace,
        table=checks.table_file,
    )
    jobs = read_jobs(suite, checks.settings() | {"time_limit": time_limit}, wanted)
    folders, traces, tables = zip(*(wanted.places(j.number, j.name) for j in jobs), strict=True)
    joint = {name: getattr(checks, name) for name in ("report", "json", "junit", "markdown")}
    inputs = [suite, *(path for job in jobs for path in job.inputs)]
    require_outputs([*joint.values(), *traces, *tables], inputs, folders=folders)

    with progress_bar() as progress:
        result = SuiteResult(suite.name, run_jobs(jobs, scheduler, progress))
    failures = [failure for outcome in result.outcomes for failure in outcome.unwritten]
    try:
        result.write(**joint)
    except InputError as error:
        failures.append(str(error))
    print(result)
    for failure in failures:
        note(failure, "Error")
    return BAD_INPUT if failures and result.exit_code != INTERNAL_ERROR else result.exit_code
