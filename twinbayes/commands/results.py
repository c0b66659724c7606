"""The files that a check's result or a posterior can be written to."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from analytic.spec import InputError
from twinbayes.commands.console import Writers, notes
from twinbayes.commands.flags import JsonFile, Repeated, Report
from twinbayes.commands.signatures import Output
from validation.core.keywords import split
from validation.core.settings import Settings

if TYPE_CHECKING:
    from twinbayes.derivations.posterior import ExactPosterior
    from validation.result import Result

_PLOTS = Option(metavar="DIR", help="Write the figures here.")
_COLOURS = Option(metavar="C,...", help="For the chains in turn, such as navy,orange.")
_NAMES = Option("--plot-names", help="Name each figure's file after its parameter.")
_PARAMETER = "Show this one in the table, the report and the figures; repeat it."
_TABLE = Option("--table", metavar="F.tex", help="Write the parameters as .tex, .md or .csv.")
_MARKDOWN = Option(metavar="F.md", help="Write a summary for a CI job's page.")
_TRACE = Option(metavar="F.nc", help="Write the draws as netCDF.")


@dataclass(frozen=True, kw_only=True)
class PosteriorFiles:
    """Which files to write, and how their figures look."""

    report: Report = None
    plots: Annotated[Path | None, _PLOTS, Output(folder=True)] = None
    plot_format: Annotated[Literal["png", "svg", "pdf"], Option(help="For --plots.")] = "png"
    plot_size: Annotated[str | None, Option(metavar="WxH", help="Each figure's, in inches.")] = None
    plot_colours: Annotated[str | None, _COLOURS] = None
    plot_names: Annotated[bool, _NAMES] = False
    parameter: Annotated[Repeated, Option(metavar="NAME", help=_PARAMETER)] = None
    # Some commands have an input that is called table.
    table_file: Annotated[Path | None, _TABLE, Output((".tex", ".md", ".csv"))] = None
    json: JsonFile = None
    trace: Annotated[Path | None, _TRACE, Output()] = None

    @property
    def style(self) -> dict[str, Any]:
        """The keywords of `Result.write_plots` that say how the figures look."""
        return {
            "format": self.plot_format,
            "size": self.plot_size and _inches(self.plot_size),
            "colours": self.plot_colours and self.plot_colours.split(","),
            "named": self.plot_names,
        }

    def __post_init__(self) -> None:
        if self.plot_size or self.plot_colours:
            from validation.output.plotting.style import Palette, checked_size

            Palette.of(self.style["colours"])
            checked_size(self.style["size"])

    def shared_writers(self, result: "Result | ExactPosterior") -> Writers:
        """Return a writer for each path. Small files go first, in case the disk fills up."""

        def write_plots(folder: Path) -> None:
            if not result.write_plots(folder, parameters=self.parameter, **self.style):
                notes([f"there is nothing to plot in {folder}"])

        return {
            self.json: result.write_json,
            self.table_file: partial(result.write_table, parameters=self.parameter),
            self.report: partial(result.write_report, parameters=self.parameter),
            self.plots: write_plots,
            self.trace: result.write_trace,
        }


@dataclass(frozen=True, kw_only=True)
class ResultFiles(PosteriorFiles):
    markdown: Annotated[Path | None, _MARKDOWN, Output()] = None
    junit: Annotated[Path | None, Option(metavar="F", help="Write JUnit XML."), Output()] = None

    def writers(self, result: "Result") -> Writers:
        own = {self.junit: result.write_junit, self.markdown: result.write_markdown}
        files = self if self.trace and result.with_draws.traces else replace(self, trace=None)
        return own | dict(files.shared_writers(result))


def take_files(options: dict[str, Any]) -> ResultFiles:
    """Remove the files from a check's options. Refuse, before the work, any that would fail."""
    wanted, settings = split(options, ResultFiles, Settings)
    files = ResultFiles(**{name: options.pop(name) for name in wanted})
    if Settings(**settings).density_only and files.trace:
        raise InputError("--density-only makes no draws for --trace to write")
    return files


def _inches(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.lower().split("x")))
    except ValueError:
        raise InputError(f"--plot-size must be in inches, such as 3.5x2.5, not {text!r}") from None
