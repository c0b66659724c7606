"""What a check returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from analytic.spec import InputError, require_known
from validation import output
from validation.core.check import Verdict
from validation.core.files import Destination, write_text
from validation.core.labels import Names
from validation.core.record import Record
from validation.core.settings import Settings, silent
from validation.core.twin import Twin
from validation.output import as_json, junit, summary
from validation.verdict import weigh

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame
    from xarray import DataTree

    from validation.output.plotting.style import Colours


class PlotOptions(TypedDict, total=False):
    """The keywords of every ``plot_`` method."""

    ax: "Axes | None"
    colours: "Colours"
    title: bool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Record):
    """A verdict and its grounds.

    Each ``plot_`` method takes the `ax` to draw on, `colours`, and whether to set a `title`.

    Attributes
    ----------
    verdict
        ``"agree"``, ``"disagree"`` or ``"inconclusive"``.
    reason
        Why, in a sentence.
    checks
        Every comparison that was made.
    notes
        What else the reader should know.
    facts, summary
        Entries particular to this kind of check: for the JSON, and as labelled lines of text.
    resolution
        The largest error, in posterior standard deviations, that the draws leave possible.
    log_evidence, log_evidence_pymc
        The closed form's log evidence, and the constant that the density check found.
    method
        How the checked result was got: exact, enumerated or approximate.
    scope
        What the verdict covers.
    rounds
        How many times the model was sampled, retests included.
    counterexample
        From `verify_formula` or a claim in symbols, the smallest failing case, as keywords. From
        `verify_sampler`, the data set on which the sampler failed. Otherwise None.
    """

    _sample: Callable[[], "Result"] | None = None

    @cached_property
    def with_draws(self) -> "Result":
        """This result, with the draws that the verdict on a refuted claim did not need.

        The table, the plots, the report and the trace use it, so it samples when first asked for.
        """
        return self._sample() if self._sample else self

    def __getstate__(self) -> dict[str, Any]:
        """A user's model and functions may not pickle. A copy has their numbers, and no sampler."""
        kept = {key: part for key, part in vars(self).items() if key not in ("with_draws", "trace")}
        return kept | {
            "_sample": None,
            "settings": replace(self.settings, progress=silent),
            "traces": tuple(each.in_numbers() for each in self.traces),
        }

    def __str__(self) -> str:
        return summary.text(self)

    def __repr__(self) -> str:
        return f"<Result {self.verdict}: {self.title}>"

    def _repr_html_(self) -> str:
        return output.report.fragment(self)

    def assert_agrees(self) -> None:
        """Raise AssertionError, with what failed and by how much, unless the verdict is agree."""
        __tracebackhide__ = True
        if self.verdict != Verdict.AGREE:
            raise AssertionError(str(self))

    @cached_property
    def trace(self) -> "DataTree":
        """The last round's draws, as an ArviZ DataTree."""
        if not self.with_draws.traces:
            raise InputError("nothing was sampled, so there are no draws")
        return output.netcdf.of_result(self.with_draws)

    def to_dict(self) -> dict[str, Any]:
        """Return what `write_json` writes."""
        return as_json.document(self)

    def write_json(self, path: Destination) -> None:
        """Write the verdict and every check as strict JSON."""
        as_json.write(self.to_dict(), path)

    def write_junit(self, path: Destination) -> None:
        """Write JUnit XML, with a test case for each check."""
        junit.write([junit.suite(self.title, self)], path)

    def write_trace(self, path: Destination) -> None:
        """Write the draws as netCDF."""
        output.netcdf.write(self.trace, path)

    def table(self) -> "DataFrame":
        """Return a row for each parameter, with every digit.

        Returns
        -------
        pandas.DataFrame
            Indexed by name, in the model's coords. ``exact_``, ``sampled_`` and, beside a claim,
            ``claimed_`` each have a ``mean``, an ``sd``, and the ``low`` and ``high`` ends of the
            central 95% interval. Then come ``mcse``, ``ess``, ``rhat`` and ``verdict``. What is
            not known is NaN.
        """
        return output.table.frame(output.chosen(self.with_draws))

    def write_table(self, path: Destination, *, parameters: Names = None) -> None:
        """Write the table as ``.tex``, ``.md`` or ``.csv``, with digits that suit the MCSE."""
        output.table.write(output.chosen(self.with_draws, parameters), path)

    def write_markdown(self, path: Destination) -> None:
        """Write a summary for the page of a CI job."""
        write_text(output.markdown.document(self), path)

    def write_report(self, path: Destination, *, parameters: Names = None) -> None:
        """Write one self-contained HTML page, of the worst parameters or of those that you name."""
        section = output.report.section(self.with_draws, picked=parameters)
        output.report.write_page(f"{self.verdict}: {self.title}", [section], path)

    def write_plots(
        self,
        folder: Destination,
        format: str = "png",
        *,
        parameters: Names = None,
        size: Sequence[float] | None = None,
        colours: "Colours" = None,
        named: bool = False,
    ) -> list[Path]:
        """Write the figures as png, svg or pdf files, and return their paths.

        Parameters
        ----------
        parameters
            Those to plot, in place of the worst eight. A vector's name stands for its entries.
        size
            Each file's width and height, in inches.
        colours
            For the chains in turn. Draws take the first, and a claim that differs the second.
        named
            Whether to give each plot a file that is named after its parameter.
        """
        return output.write_plots(self.with_draws, parameters, folder, format, size, colours, named)

    def plot_trace(self, name: str | None = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot a parameter's draws, chain by chain. The default is the worst parameter."""
        return self._plot("trace", options, parameters=name)

    def plot_density(self, name: str | None = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot a parameter's sampled density, with the exact or claimed one drawn over it."""
        return self._plot("density", options, parameters=name)

    def plot_rank(self, name: str | None = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot each chain's ranks among all draws, which are flat when the chains mix."""
        return self._plot("rank", options, parameters=name)

    def plot_ecdf(self, name: str | None = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot the sampled CDF minus the tested one, in a band that allows for autocorrelation."""
        return self._plot("ecdf", options, parameters=name)

    def plot_prior(self, name: str | None = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot a parameter's prior beside its posterior."""
        return self._plot("prior", options, parameters=name)

    def plot_claim(self, name: str | None = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot a parameter's claimed density, and the right one where that differs."""
        return self._plot("claim", options, parameters=name)

    def plot_forest(self, parameters: Names = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot the mean and the 95% interval of all parameters, exact against sampled."""
        return self._plot("forest", options, parameters=parameters)

    def plot_pair(
        self, first: str | None = None, second: str | None = None, **options: Unpack[PlotOptions]
    ) -> "Axes":
        """Plot two parameters' draws under exact contours. The default is a correlated pair."""
        names = [name for name in (first, second) if name is not None]
        if len(set(names)) == 1:
            raise InputError("name two different parameters, or none")
        return self._plot("pair", options, parameters=names)

    def plot_data(self, name: str | None = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot the predictive of an observed variable over a histogram of its data."""
        return self._plot("data", options, about=name)

    def plot_residuals(self, name: str | None = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot a density check's residuals. The default is the worst check."""
        return self._plot("residuals", options, about=name)

    def plot_predictive(self, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot the closed form's predictive probabilities against the model's."""
        return self._plot("predictive", options)

    def plot_calibration(self, name: str | None = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Plot the ECDF of a quantity's ranks over simulations, minus the uniform CDF."""
        return self._plot("calibration", options, about=name)

    def _plot(
        self, kind: str, options: PlotOptions, parameters: Names = None, about: str | None = None
    ) -> "Axes":
        require_known("option", options, PlotOptions.__annotations__)
        return output.draw(self.with_draws, kind, parameters, about, **options)


def judge(twin: Twin, settings: Settings) -> Result:
    """Return the verdict on `twin`."""
    return Result(**vars(weigh(twin, settings)))


def judge_claims(twin: Twin, settings: Settings) -> Result:
    """As `judge`. No draws can save a refuted claim, so they wait for an output that shows them."""
    if settings.density_only or all(c.verdict != Verdict.DISAGREE for c in twin.exact_checks):
        return judge(twin, settings)
    record = weigh(replace(twin, sampler=None), settings)
    sample = partial(judge, twin, replace(settings, progress=silent))
    return Result(**vars(record), _sample=sample)
