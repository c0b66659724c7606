"""The options that every check takes, and what is done with its result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option
from typer.models import OptionInfo

from analytic.spec import InputError
from twinbayes.cli.console import note, progress_bar
from twinbayes.cli.flags.paths import require_outputs
from validation.core.interrupts import interruptible
from validation.core.settings import Settings

if TYPE_CHECKING:
    from validation.result import Result

_DRAWS = "Draws per chain; a retest doubles them."
_FORM = "Which PyMC form to sample."
_MARGIN = "The coarsest resolution that can agree, in sds."


def _default(name: str, text: str) -> OptionInfo:
    return Option(help=f"{text}  [default: {getattr(Settings, name)}]")


@dataclass(frozen=True, kw_only=True)
class CheckFlags:
    seed: Annotated[int | None, _default("seed", "The random seed.")] = None
    draws: Annotated[int | None, _default("draws", _DRAWS)] = None
    chains: Annotated[int | None, _default("chains", "The number of chains.")] = None
    sampler: Annotated[Literal["nutpie", "pymc"] | None, _default("sampler", "Whose NUTS.")] = None
    form: Annotated[Literal["flat", "readable"] | None, _default("form", _FORM)] = None
    margin: Annotated[float | None, _default("margin", _MARGIN)] = None
    density_only: Annotated[bool, Option("--density-only", help="Check without sampling.")] = False
    report: Annotated[Path | None, Option(metavar="F.html", help="Write an HTML report.")] = None
    plots: Annotated[Path | None, Option(metavar="DIR", help="Write the figures here.")] = None
    plot_format: Annotated[Literal["png", "svg", "pdf"], Option(help="For --plots.")] = "png"
    json: Annotated[Path | None, Option(metavar="F", help="Write the result as JSON.")] = None
    junit: Annotated[Path | None, Option(metavar="F", help="Write JUnit XML.")] = None
    trace: Annotated[Path | None, Option(metavar="F.nc", help="Write the draws as netCDF.")] = None

    def settings(self) -> dict[str, Any]:
        """Return the settings that were given."""
        values = {field.name: getattr(self, field.name, None) for field in fields(Settings)}
        given = {name: v for name, v in values.items() if v is not None and v is not False}
        Settings(**given)
        return given

    def require_usable(self, inputs: Iterable[Path | None]) -> None:
        files = [self.report, self.json, self.junit, self.trace]
        require_outputs(files, inputs, folders=[self.plots])
        if self.trace and self.density_only:
            raise InputError("--density-only makes no draws for --trace to write")

    def run(self, check: Callable[..., "Result"], inputs: Iterable[Path | None] = ()) -> int:
        """Call `check` with the settings, write and print its result, and return the exit code."""
        self.require_usable(inputs)
        with interruptible(), progress_bar() as progress:
            result = check(**self.settings(), progress=progress)
            progress("Writing", None)
            self._write_draws(result)
            if self.report:
                result.write_report(self.report)
        if self.json:
            result.write_json(self.json)
        if self.junit:
            result.write_junit(self.junit)
        print(result)
        return result.verdict.exit_code

    def _write_draws(self, result: "Result") -> None:
        if self.plots and not result.write_plots(self.plots, self.plot_format):
            note(f"there is nothing to plot in {self.plots}")
        if self.trace and result.traces:
            result.write_trace(self.trace)
        elif self.trace:
            note(f"nothing was sampled, so {self.trace} was not written")
