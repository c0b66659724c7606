"""The options that every check takes, and what is done with its result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option
from typer.models import OptionInfo

from analytic.spec import InputError
from twinbayes.cli.console import note, progress_bar
from twinbayes.cli.flags.paths import require_outputs
from twinbayes.outputs import Outputs
from validation.core.interrupts import interruptible
from validation.core.settings import Settings

if TYPE_CHECKING:
    from validation.result import Result

_DRAWS = "Draws per chain; a retest doubles them."
_FORM = "Which PyMC form to sample."
_MARGIN = "The coarsest resolution that can agree, in sds."
_COLOURS = "For the chains in turn, such as navy,orange."
_NAMES = "Name each figure's file after its parameter."
_PARAMETER = "Show this one in the table, the report and the figures; repeat it."
_TABLE = "Write the parameters as .tex, .md or .csv."
_MARKDOWN = "Write a summary for a CI job's page."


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
    plot_size: Annotated[str | None, Option(metavar="WxH", help="Each figure's, in inches.")] = None
    plot_colours: Annotated[str | None, Option(metavar="C,...", help=_COLOURS)] = None
    plot_names: Annotated[bool, Option("--plot-names", help=_NAMES)] = False
    parameter: Annotated[list[str] | None, Option(metavar="NAME", help=_PARAMETER)] = None
    # Some commands have an input that is called table.
    table_file: Annotated[Path | None, Option("--table", metavar="F.tex", help=_TABLE)] = None
    markdown: Annotated[Path | None, Option(metavar="F.md", help=_MARKDOWN)] = None
    json: Annotated[Path | None, Option(metavar="F", help="Write the result as JSON.")] = None
    junit: Annotated[Path | None, Option(metavar="F", help="Write JUnit XML.")] = None
    trace: Annotated[Path | None, Option(metavar="F.nc", help="Write the draws as netCDF.")] = None

    def settings(self) -> dict[str, Any]:
        """Return the settings that were given."""
        values = {field.name: getattr(self, field.name, None) for field in fields(Settings)}
        given = {name: v for name, v in values.items() if v is not None and v is not False}
        Settings(**given)
        return given

    def plotting(self) -> dict[str, Any]:
        """Return the keywords of `Result.write_plots`."""
        return {
            "format": self.plot_format,
            "parameters": self.parameter,
            "size": self.plot_size and _inches(self.plot_size),
            "colours": self.plot_colours and self.plot_colours.split(","),
            "named": self.plot_names,
        }

    def require_usable(self, inputs: Iterable[Path | None]) -> None:
        files = [self.report, self.json, self.junit, self.trace, self.table_file, self.markdown]
        require_outputs(files, inputs, folders=[self.plots])
        if self.trace and self.density_only:
            raise InputError("--density-only makes no draws for --trace to write")
        if self.table_file and self.table_file.suffix.lower() not in (".tex", ".md", ".csv"):
            raise InputError(f"{self.table_file} must end in .tex, .md or .csv")
        if self.plot_size or self.plot_colours:
            from validation.output.plotting.style import Palette, checked_size

            Palette.of(self.plotting()["colours"])
            checked_size(self.plotting()["size"])

    def run(self, check: Callable[..., "Result"], inputs: Iterable[Path | None] = ()) -> int:
        """Call `check` with the settings, write and print its result, and return the exit code.

        An output that cannot be written costs neither the verdict nor the others.
        """
        self.require_usable(inputs)
        with Outputs() as outputs:
            with interruptible(), progress_bar() as progress:
                result = check(**self.settings(), progress=progress)
                progress("Writing", None)
                self._write(result, outputs)
            print(result)
        return result.verdict.exit_code

    def _write(self, result: "Result", outputs: Outputs) -> None:
        """Small files go first, so that a large one cannot take their room."""

        def write_plots(folder: Path) -> None:
            if not result.write_plots(folder, **self.plotting()):
                note(f"there is nothing to plot in {folder}")

        outputs.write(result.write_junit, self.junit)
        outputs.write(result.write_json, self.json)
        outputs.write(result.write_markdown, self.markdown)
        outputs.write(partial(result.write_table, parameters=self.parameter), self.table_file)
        outputs.write(partial(result.write_report, parameters=self.parameter), self.report)
        outputs.write(write_plots, self.plots)
        outputs.write(result.write_trace, self.trace if result.traces else None)
        if self.trace and not result.traces:
            note(f"nothing was sampled, so {self.trace} was not written")


def _inches(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.lower().split("x")))
    except ValueError:
        raise InputError(f"--plot-size must be in inches, such as 3.5x2.5, not {text!r}") from None
