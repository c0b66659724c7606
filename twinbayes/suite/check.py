"""Runs a suite, here or on a cluster, and writes its joint outputs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack
from xml.etree import ElementTree as xml

from analytic.spec import InputError
from twinbayes._public import public
from twinbayes.arguments import FilePath, Scheduler
from twinbayes.commands.console import write_each
from twinbayes.commands.results import ResultFiles
from twinbayes.machine import BAD_INPUT
from twinbayes.suite.entries import read_jobs
from twinbayes.suite.isolated import Isolation
from twinbayes.suite.outcomes import Job, Outcome
from twinbayes.tables import cluster
from twinbayes.tables.grids import as_text
from validation.core import parallel
from validation.core.files import Destination, write_text
from validation.core.settings import CheckOptions, Progress, Settings
from validation.output import as_json
from validation.output.junit import write as write_junit

_EXIT_CODES_WORST_FIRST = (4, 2, 1, 3, 0)
# Importing these takes several times as long as checking a small model's density. They must not
# import our package `models`, which would hide the user's.
_SLOW_IMPORTS = (
    "pymc",
    "twinbayes.suite.entries",
    "validation.checks.posterior",
    "validation.targets.pymc.target",
)


@dataclass(frozen=True, repr=False)
class SuiteResult:
    """The outcome of each check, in the suite's order."""

    title: str
    outcomes: Sequence[Outcome]

    @property
    def _worst(self) -> Outcome:
        return min(self.outcomes, key=lambda o: _EXIT_CODES_WORST_FIRST.index(o.exit_code))

    @property
    def exit_code(self) -> int:
        return self._worst.exit_code

    @property
    def verdict(self) -> str:
        return self._worst.verdict

    def __repr__(self) -> str:
        counts = Counter(outcome.verdict for outcome in self.outcomes)
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        details = [f"{as_text([[f'[{o.name}]']])}\n{o.text}" for o in self.outcomes if o.exit_code]
        table = as_text([[outcome.verdict, outcome.name] for outcome in self.outcomes], "  ")
        return "\n\n".join([*details, f"{self.verdict.upper()}: {self.title}: {tally}\n{table}"])

    @public
    def write(
        self,
        *,
        report: Destination | None = None,
        json: Destination | None = None,
        junit: Destination | None = None,
        markdown: Destination | None = None,
    ) -> None:
        """Write one report, one JSON file, one JUnit file or one summary for all the checks.

        If one cannot be written, the others are, and then `InputError` names it.
        """
        writers = {
            json: self._write_json,
            junit: self._write_junit,
            markdown: self._write_markdown,
            report: self._write_report,
        }
        if failures := write_each(writers):
            raise InputError("; ".join(failures))

    def _write_report(self, path: Destination) -> None:
        from validation.output.report import write_page

        title = f"{self.verdict.capitalize()}: {self.title}"
        index = [(outcome.name, outcome.verdict, outcome.reason) for outcome in self.outcomes]
        write_page(title, [outcome.section for outcome in self.outcomes], path, index)

    def _write_markdown(self, path: Destination) -> None:
        from validation.output import markdown

        listed = [(each.name, each.verdict, each.reason, each.markdown) for each in self.outcomes]
        write_text(markdown.suite(self.title, self.verdict, listed), path)

    def _write_json(self, path: Destination) -> None:
        checks = [{"name": o.name, "exit_code": o.exit_code, **o.document} for o in self.outcomes]
        worst = {"verdict": self.verdict, "exit_code": self.exit_code}
        as_json.write({"format": as_json.FORMAT, **worst, "checks": checks}, path)

    def _write_junit(self, path: Destination) -> None:
        write_junit([xml.fromstring(outcome.junit) for outcome in self.outcomes], path)


def run_jobs(jobs: Sequence[Job], scheduler: Scheduler, progress: Progress) -> list[Outcome]:
    stage, outcomes = f"Running {len(jobs)} checks", list[Outcome]()
    progress(stage, 0)
    with ExitStack() as stack:
        if scheduler is None:
            several = sum(job.time_limit is not None for job in jobs) > 1
            isolation = stack.enter_context(Isolation(_SLOW_IMPORTS if several else ()))
            finished: Iterator[Outcome] = (job.run(isolation) for job in jobs)
        else:
            client = stack.enter_context(cluster.connected(scheduler))
            finished = parallel.ordered_map(client, _run_alone, jobs, if_fatal=_killed_its_workers)
        for outcome in finished:
            outcomes.append(outcome)
            progress(stage, len(outcomes) / len(jobs))
    return outcomes


def _run_alone(job: Job) -> Outcome:
    with Isolation() as isolation:
        return job.run(isolation)


def _killed_its_workers(job: Job) -> Outcome:
    return Outcome.broken(job.name, BAD_INPUT, parallel.FATAL)


@public
def check(
    suite: FilePath,
    *,
    scheduler: Scheduler = None,
    report: bool = True,
    time_limit: float | None = None,
    **settings: Unpack[CheckOptions],
) -> SuiteResult:
    """Run every check in a suite file.

    Parameters
    ----------
    scheduler
        ``"local"``, the address of a Dask scheduler, or a Dask client, to run them in parallel.
    report
        Whether to prepare what a report and a summary would need: figures, formulas and tables.
    time_limit
        The seconds that each check may take, which override the suite's.
    **settings
        Check options, which override the suite's.

    Returns
    -------
    SuiteResult
        The ``outcomes``, the worst ``verdict`` with its ``exit_code``, and ``write``.

    Examples
    --------
    >>> import pathlib, twinbayes
    >>> _ = pathlib.Path("suite.toml").write_text('''
    ... [[check]]
    ... family = "gamma-poisson"
    ... prior = {shape = 2, rate = 0.5}
    ... data = [3, 0, 5]
    ... ''')
    >>> twinbayes.check("suite.toml", report=False, density_only=True).verdict
    'agree'
    """
    progress = Settings.of(settings).progress
    overrides = {**settings, "progress": None, "time_limit": time_limit}
    joint = ["report", "markdown"] if report else []
    jobs = read_jobs(Path(suite), overrides, joint, ResultFiles())
    return SuiteResult(Path(suite).name, run_jobs(jobs, scheduler, progress))
