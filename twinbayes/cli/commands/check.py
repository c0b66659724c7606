"""The ``check`` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from twinbayes.cli.console import progress_bar
from twinbayes.cli.flags.check import CheckFlags
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import SchedulerFlag

Suite = Annotated[Path, Argument(metavar="SUITE.toml")]


@with_groups
def check(suite: Suite, checks: CheckFlags, scheduler: SchedulerFlag = None) -> int:
    """Run many checks, with one exit code, one JUnit file and one report.

    Options given here override the suite's. Each check gets its own folder under --plots, and its
    own file beside --trace.
    """
    from twinbayes.suite.check import run_suite
    from twinbayes.suite.outcomes import Wanted

    checks.require_usable([suite])
    wanted = Wanted(bool(checks.report), checks.plots, checks.plot_format, checks.trace)
    with progress_bar() as progress:
        result = run_suite(suite, checks.settings(), wanted, scheduler, progress)
    result.write(report=checks.report, json=checks.json, junit=checks.junit)
    print(result)
    return result.exit_code
