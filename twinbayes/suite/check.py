"""Runs a suite, here or on a cluster, and writes its joint outputs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack
from xml.etree import ElementTree as xml

from twinbayes._public import public
from twinbayes.arguments import FilePath, Scheduler
from twinbayes.suite import user_function
from twinbayes.suite.entries import SuiteEntry, built_in, read_suite
from twinbayes.suite.outcomes import Outcome, Wanted, outcome_of
from twinbayes.tables import cluster
from twinbayes.tables.grids import as_text
from validation.core.files import Destination
from validation.core.settings import CheckOptions, Progress, Settings, silent
from validation.output import as_json
from validation.output.junit import write as write_junit

_EXIT_CODES_WORST_FIRST = (4, 2, 1, 3, 0)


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
    ) -> None:
        """Write one report, one JSON file or one JUnit file for all the checks."""
        outcomes = self.outcomes
        if report:
            from validation.output.report import write_page

            title = f"{self.verdict.capitalize()}: {self.title}"
            index = [(outcome.name, outcome.verdict, outcome.reason) for outcome in outcomes]
            write_page(title, [outcome.section for outcome in outcomes], report, index)
        if json:
            checks = [{"name": o.name, "exit_code": o.exit_code, **o.document} for o in outcomes]
            worst = {"verdict": self.verdict, "exit_code": self.exit_code}
            as_json.write({"format": as_json.FORMAT, **worst, "checks": checks}, json)
        if junit:
            write_junit([xml.fromstring(outcome.junit) for outcome in outcomes], junit)


def _run(wanted: Wanted, job: tuple[int, tuple[str, SuiteEntry]]) -> Outcome:
    number, (name, entry) = job
    if "function" in entry:
        return user_function.run(number, name, entry, wanted)
    return outcome_of(number, name, lambda: built_in(entry)(), wanted)


def run_suite(
    path: Path,
    settings: Mapping[str, object],
    wanted: Wanted,
    scheduler: Scheduler,
    progress: Progress,
) -> SuiteResult:
    jobs = list(enumerate(read_suite(path, settings).items(), start=1))
    plots, trace = (given and given.absolute() for given in (wanted.plots, wanted.trace))
    wanted = replace(wanted, plots=plots, trace=trace)
    outcomes: list[Outcome] = []
    with ExitStack() as stack:
        mapper: Callable[..., Iterator[Outcome]] = map
        if scheduler is not None:
            mapper = partial(cluster.ordered_map, stack.enter_context(cluster.connected(scheduler)))
        progress(f"Running {len(jobs)} checks", 0)
        for outcome in mapper(partial(_run, wanted), jobs):
            outcomes.append(outcome)
            progress(f"Running {len(jobs)} checks", len(outcomes) / len(jobs))
    return SuiteResult(path.name, outcomes)


@public
def check(
    suite: FilePath,
    *,
    scheduler: Scheduler = None,
    report: bool = True,
    **settings: Unpack[CheckOptions],
) -> SuiteResult:
    """Run every check in a suite file.

    Parameters
    ----------
    scheduler
        ``"local"``, the address of a Dask scheduler, or a Dask client, to run them in parallel.
    report
        Whether to draw the figures that a report would need.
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
    Settings.of(settings)
    return run_suite(Path(suite), settings, Wanted(report), scheduler, silent)
