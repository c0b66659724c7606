"""What a check returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analytic.spec import InputError
from validation.core.check import Verdict
from validation.core.files import Destination, replacing
from validation.core.record import Record
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.output import as_json, junit, summary
from validation.verdict import weigh

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataTree


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Record):
    """A verdict and its grounds.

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
        From `verify_formula`, the smallest failing case, as keywords. From `verify_sampler`, the
        data set on which the sampler failed. Otherwise None.
    """

    def __str__(self) -> str:
        return summary.text(self)

    def __repr__(self) -> str:
        return f"<Result {self.verdict}: {self.title}>"

    def _repr_html_(self) -> str:
        from validation.output import report

        return report.fragment(self)

    def assert_agrees(self) -> None:
        """Raise AssertionError, with what failed and by how much, unless the verdict is agree."""
        __tracebackhide__ = True
        if self.verdict != Verdict.AGREE:
            raise AssertionError(str(self))

    @cached_property
    def trace(self) -> "DataTree":
        """The last round's draws, as an ArviZ DataTree."""
        from validation.output import netcdf

        if not self.traces:
            raise InputError("nothing was sampled, so there are no draws")
        return netcdf.tree(self)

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
        with replacing(path) as scratch:
            self.trace.to_netcdf(scratch, engine="h5netcdf")

    def write_report(self, path: Destination) -> None:
        """Write one self-contained HTML page."""
        from validation.output import report

        report.write(self, path)

    def write_plots(self, folder: Destination, format: str = "png") -> list[Path]:
        """Write the report's figures as png, svg or pdf files, and return their paths."""
        from validation.output import figures

        return figures.write_all(self, folder, format)

    def plot_trace(self, name: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Plot a parameter's draws, a colour per chain. The default is the worst parameter."""
        return self._plot("trace", name, ax)

    def plot_density(self, name: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Plot a parameter's sampled density, with the exact one drawn over it."""
        return self._plot("density", name, ax)

    def plot_rank(self, name: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Plot each chain's ranks among all draws, which are flat when the chains mix."""
        return self._plot("rank", name, ax)

    def plot_ecdf(self, name: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Plot the sampled CDF minus the exact one, in a band that allows for autocorrelation."""
        return self._plot("ecdf", name, ax)

    def plot_predictive(self, *, ax: "Axes | None" = None) -> "Axes":
        """Plot exact against sampled predictive probabilities."""
        return self._plot("predictive", None, ax)

    def plot_calibration(self, name: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Plot the ECDF of a quantity's ranks over simulations, minus the uniform CDF."""
        return self._plot("calibration", name, ax)

    def _plot(self, kind: str, name: str | None, ax: "Axes | None") -> "Axes":
        from validation.output import figures

        return figures.draw(self, kind, name, ax)


def judge(twin: Twin, settings: Settings) -> Result:
    """Return the verdict on `twin`."""
    return Result(**vars(weigh(twin, settings)))
