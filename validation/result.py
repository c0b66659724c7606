"""What a check returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import TYPE_CHECKING, Any

from analytic.spec import InputError
from validation.core.check import Check, Verdict
from validation.core.files import Destination, replacing
from validation.core.graph import Graph
from validation.core.settings import Settings
from validation.output import as_json, junit, summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from validation.core.round import Round

_PACKAGES = ("twinbayes", "pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy")


@dataclass(frozen=True, eq=False)
class Trace:
    """The last round of one model's sampling. `part` names the model if a result has several."""

    part: str
    round: "Round"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """A verdict and its grounds.

    Attributes
    ----------
    verdict
        ``"agree"``, ``"disagree"`` or ``"inconclusive"``.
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
    """

    title: str
    verdict: Verdict
    reason: str
    resolution: float | None
    log_evidence: float | None
    log_evidence_pymc: float | None
    method: str
    scope: str
    checks: tuple[Check, ...]
    notes: tuple[str, ...]
    settings: Settings
    rounds: int
    facts: Mapping[str, Any] = field(default_factory=dict)
    summary: Mapping[str, str] = field(default_factory=dict)
    graph: Graph | None = None
    traces: tuple[Trace, ...] = ()

    def __str__(self) -> str:
        return summary.text(self)

    def __repr__(self) -> str:
        return f"<Result {self.verdict}: {self.title}>"

    def _repr_html_(self) -> str:
        from validation.output import report

        return report.fragment(self)

    @property
    def seed(self) -> int:
        return self.settings.seed

    @cached_property
    def versions(self) -> dict[str, str]:
        return {"python": python_version()} | {name: version(name) for name in _PACKAGES}

    def assert_agrees(self) -> None:
        """Raise AssertionError, with what failed and by how much, unless the verdict is agree."""
        __tracebackhide__ = True
        if self.verdict != Verdict.AGREE:
            raise AssertionError(str(self))

    @cached_property
    def trace(self) -> Any:
        """The last round's draws, as an ArviZ DataTree."""
        from validation.output import netcdf

        if not self.traces:
            raise InputError("nothing was sampled, so there are no draws")
        return netcdf.tree(self)

    def to_dict(self) -> dict[str, Any]:
        """Return what `write_json` writes."""
        return as_json.document(self)

    def write_json(self, path: Destination) -> None:
        as_json.write(self.to_dict(), path)

    def write_junit(self, path: Destination) -> None:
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

    def _plot(self, kind: str, name: str | None, ax: "Axes | None") -> "Axes":
        from validation.output import figures

        return figures.draw(self, kind, name, ax)
