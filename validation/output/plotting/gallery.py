"""Which plots a result has, and what each is of."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from analytic.spec import InputError, unknown_name
from validation.core.labels import Names
from validation.core.record import Record
from validation.core.subject import Subject
from validation.output import summary
from validation.output.parameters import Parameter, chosen, worst_first
from validation.output.plotting import drawing, plots, posterior_plots
from validation.output.plotting.style import Palette

# A pair's second parameter is the one most correlated with the first, among so many.
_PARTNERS = 12
# The forest of a vector has at most so many of its entries.
_IN_A_FOREST = 2_000
_NO_DRAWS = "draws to plot, since nothing was sampled"

type Kinds = dict[str, tuple[Callable[..., None], str]]
#: For each kind of plot, its function, and what a result lacks if it has no such plot.
OF_DRAWS: Kinds = {
    "trace": (plots.trace, _NO_DRAWS),
    "density": (plots.density, _NO_DRAWS),
    "rank": (plots.rank, _NO_DRAWS),
    "ecdf": (plots.ecdf, _NO_DRAWS),
}
OF_EACH: Kinds = OF_DRAWS | {
    "prior": (posterior_plots.prior, "parameter with a proper prior and a known posterior to plot"),
    "posterior": (posterior_plots.prior, "parameter that is solved"),
    "claim": (posterior_plots.claim, "claimed distribution to plot"),
    "calibration": (plots.calibration, "ranks over simulations to plot"),
}
OF_ALL: Kinds = {
    "predictive": (plots.predictive, "predictive probabilities to plot"),
    "network": (lambda ax, graph, _palette: drawing.network(ax, graph), "network to plot"),
    "forest": (posterior_plots.forest, "parameters to plot"),
    "pair": (posterior_plots.pair, "two sampled parameters with a known joint posterior"),
    "data": (posterior_plots.data, "data with a predictive to plot"),
    "residuals": (posterior_plots.residuals, "density check with residuals to plot"),
}
_KINDS = OF_EACH | OF_ALL


@dataclass(frozen=True)
class Plot:
    """`about` names what is `shown`. It has a `height`, in inches, if that depends on its rows."""

    kind: str
    about: str
    shown: Any
    height: float | None = None

    def draw(self, ax: Axes, palette: Palette) -> None:
        _KINDS[self.kind][0](ax, self.shown, palette)


@dataclass(frozen=True, eq=False)
class Gallery:
    """The plots of some parameters and their subject, and of a `result`'s checks if there is one.

    The worst parameters come first, unless the user has `picked` them.
    """

    parameters: Sequence[Parameter]
    subject: Subject
    result: Record | None = None
    picked: bool = False

    @classmethod
    def of(cls, source: Record | Subject, names: Names = None) -> Self:
        if isinstance(source, Subject):
            return cls(chosen(source, names), source, None, bool(names))
        return cls(chosen(source, names), source.subject, source, bool(names))

    @cached_property
    def _ordered(self) -> Sequence[Parameter]:
        if self.picked:
            return self.parameters
        if self.result:
            return worst_first(self.parameters)
        # The variables take turns, so that a long vector hides none of the others.
        return sorted(self.parameters, key=lambda each: (each.index, len(each.belief.names)))

    @cached_property
    def sampled(self) -> list[Parameter]:
        return [p for p in self._ordered if p.quantity and p.quantity.mixing is not None]

    def first(self, kind: str, most: int = 1) -> list[Plot]:
        """Return `most` plots, or one for each parameter picked. Right claims are left out."""
        found = (plot for plot in self.all_of(kind) if kind != "claim" or plot.shown.differs)
        return list(islice(found, None if self.picked and kind in OF_EACH else most))

    def of_draws(self, most: int) -> list[Plot]:
        """Return each parameter's plots of its draws. An ECDF needs a distribution to test."""
        rows = zip(*(self.first(kind, most) for kind in OF_DRAWS), strict=True)
        found = (plot for row in rows for plot in row)
        return [plot for plot in found if plot.kind != "ecdf" or plots.has_ecdf(plot.shown)]

    def one(self, kind: str, about: str | None = None) -> Plot:
        """Return the first plot of a kind, or the one `about` something other than a parameter."""
        if not (found := list(self.all_of(kind))):
            raise InputError(f"this result has no {_KINDS[kind][1]}")
        names = [plot.about for plot in found]
        if about is not None and about not in names:
            raise unknown_name("name", about, names)
        return found[0 if about is None else names.index(about)]

    def all_of(self, kind: str) -> Iterator[Plot]:
        result = self.result
        match kind:
            case _ if kind in OF_DRAWS:
                yield from (Plot(kind, each.label, each) for each in self.sampled)
            case "posterior" if not result:
                yield from (Plot(kind, each.label, each) for each in self._ordered)
            case "prior" if result:
                known = (p for p in self._ordered if p.belief.prior and p.belief.posteriors)
                yield from (Plot(kind, each.label, each) for each in known)
            case "claim":
                wrong_first = sorted(self._ordered, key=lambda each: not each.differs)
                yield from (Plot(kind, p.label, p) for p in wrong_first if p.belief.claimed)
            case "forest" if not (result or self.picked):
                # Without draws to compare with, only a vector's entries have a scale in common.
                vectors = (
                    [*islice(own, _IN_A_FOREST)]
                    for _, own in groupby(self.parameters, lambda p: p.belief)
                )
                for own in (each for each in vectors if len(each) > 1):
                    about = own[0].label.partition("[")[0]
                    yield Plot(kind, about, own, posterior_plots.forest_height(own))
            case "forest" if rows := posterior_plots.forest_rows(self.parameters):
                yield Plot(kind, "all parameters", rows, posterior_plots.forest_height(rows))
            case "pair":
                yield from islice(self._pairs(), 1)
            case "data":
                yield from (Plot(kind, each.name, each) for each in self.subject.replicated)
            case "residuals" if result:
                yield from (
                    Plot(kind, c.name, c) for c in summary.worst_first(result) if c.residuals
                )
            case "predictive" if result and plots.probabilities(result):
                yield Plot(kind, "predictive probabilities", result)
            case "calibration" if result:
                names = {each.name for each in self.parameters}
                wanted = (each for each in result.ranks if each.name in names or not self.picked)
                yield from (Plot(kind, each.name, each) for each in wanted)
            case "network" if result and result.graph:
                yield Plot(kind, "the network", result.graph, drawing.height(result.graph))

    def _pairs(self) -> Iterator[Plot]:
        sampled = [p for p in self.sampled if not (p.auxiliary or p.belief.discrete)]
        if len(sampled) < 2:
            return
        first, *others = sampled
        for second in others[:1] if self.picked else _by_correlation(first, others)[:3]:
            if joint := self.subject.pair(first.name, second.name):
                yield Plot("pair", f"{first.label} and {second.label}", (first, second, joint))


def _by_correlation(first: Parameter, others: Sequence[Parameter]) -> list[Parameter]:
    """Entries of the same variable are the likeliest to depend on it."""
    near = sorted(others, key=lambda p: (p.belief is not first.belief, abs(p.index - first.index)))
    own = first.draws.ravel()
    return sorted(
        (each for each in near[:_PARTNERS] if each.draws.size == own.size),
        key=lambda each: -np.nan_to_num(abs(np.corrcoef(own, each.draws.ravel())[0, 1])),
    )
