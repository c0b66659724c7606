"""The ``check`` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from analytic.spec import InputError
from twinbayes.commands.console import notes, say
from twinbayes.commands.flags import CheckFlags, Cluster
from twinbayes.commands.results import ResultFiles, take_files
from twinbayes.commands.signatures import outputs_in, parameters_of, require_outputs
from twinbayes.machine import BAD_INPUT, INTERNAL_ERROR
from twinbayes.progress import progress_bar

_TIME_LIMIT = "Stop a check after so long.  [default: 3600 for a function]"


def check(
    suite: Annotated[Path, Argument(metavar="SUITE.toml")],
    scheduler: Cluster = None,
    time_limit: Annotated[float | None, Option(metavar="SECONDS", help=_TIME_LIMIT)] = None,
    **options: Annotated[Any, CheckFlags, ResultFiles],
) -> int:
    """Run many checks, with one exit code, one JUnit file and one report.

    Options given here override the suite's. Each check gets its own folder under --plots, and its
    own file beside --table and --trace.
    """
    from twinbayes.suite.check import SuiteResult, run_jobs
    from twinbayes.suite.entries import read_jobs

    joint = {name: options.pop(name, None) for name in ("report", "json", "junit", "markdown")}
    files = take_files(options)
    if files.parameter:
        raise InputError("--parameter names one model's parameters, so a suite does not take it")
    wanted = [name for name, path in joint.items() if path]
    jobs = read_jobs(suite, options | {"time_limit": time_limit}, wanted, files)
    flags, asked = parameters_of(ResultFiles), [joint, *(vars(job.files) for job in jobs)]
    outputs = [output for values in asked for output in outputs_in(flags, values)]
    require_outputs(outputs, [suite, *(path for job in jobs for path in job.inputs)])

    with progress_bar() as progress:
        result = SuiteResult(suite.name, run_jobs(jobs, scheduler, progress))
    failures = [failure for outcome in result.outcomes for failure in outcome.unwritten]
    try:
        result.write(**joint)
    except InputError as error:
        failures.append(str(error))
    say(result)
    notes(failures, "Error")
    return BAD_INPUT if failures and result.exit_code != INTERNAL_ERROR else result.exit_code
