"""Which plots a result has, and what each is of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from matplotlib.axes import Axes

from analytic.spec import InputError, unknown_name
from validation.core.record import Record
from validation.mcmc import NullDistribution
from validation.output import parameters, summary
from validation.output.parameters import Parameter
from validation.output.plotting import drawing, plots, posterior_plots
from validation.output.plotting.rank_ecdf import rank_ecdf
from validation.output.plotting.style import Palette

_OF_DRAWS = {"trace": plots.trace, "density": plots.density, "rank": plots.rank, "ecdf": plots.ecdf}
_ABSENT = dict.fromkeys(_OF_DRAWS, "nothing was sampled, so there are no draws to plot") | {
    "prior": "no parameter of this result has a proper prior and a known posterior to plot",
    "claim": "this result has no claimed distribution to plot",
    "residuals": "this result has no density check with residuals to plot",
    "forest": "this result has no parameters to plot",
    "pair": "this result has no two sampled parameters with a known joint posterior",
    "data": "this result has no data with a predictive to plot",
    "predictive": "this result has no predictive probabilities to plot",
    "calibration": "this result has no ranks over simulations to plot",
}
# A pair's second parameter is the one most correlated with the first, among so many.
_PARTNERS = 12


@dataclass(frozen=True)
class Plot:
    """`about` names what it is of. It needs a `height`, in inches, if that depends on its rows."""

    kind: str
    about: str
    draw: Callable[[Axes], None]
    height: float | None = None


class Gallery:
    """`names` are the parameters that the user has picked; without them the worst come first."""

    def __init__(
        self, result: Record, palette: Palette, names: str | Sequence[str] | None = None
    ) -> None:
        self._result, self._palette, self._names = result, palette, names

    @cached_property
    def parameters(self) -> list[Parameter]:
        """In the order for a table."""
        return parameters.chosen(parameters.all_of(self._result), self._names)

    @cached_property
    def _ordered(self) -> list[Parameter]:
        return self.parameters if self._names else parameters.worst_first(self.parameters)

    @cached_property
    def sampled(self) -> list[Parameter]:
        return [
            each for each in self._ordered if each.quantity and each.quantity.mixing is not None
        ]

    def of_kind(self, kind: str, most: int | None = None) -> list[Plot]:
        """Return up to `most` plots, or all those of the parameters that were picked."""
        most = None if self._names else most
        if kind in _OF_DRAWS:
            return [self._of(kind, _OF_DRAWS[kind], each) for each in self.sampled[:most]]
        return list(getattr(self, f"_{kind}")(most))[:most]

    def one(self, kind: str, about: str | None = None) -> Plot:
        """Return the first plot of a kind, or the one `about` something other than a parameter."""
        if not (found := self.of_kind(kind, None if about else 1)):
            raise InputError(_ABSENT[kind])
        by_subject = {plot.about: plot for plot in reversed(found)}
        if about is not None and about not in by_subject:
            raise unknown_name("name", about, reversed(by_subject))
        return by_subject[about or found[0].about]

    def _of(
        self, kind: str, plot: Callable[[Axes, Parameter, Palette], None], parameter: Parameter
    ) -> Plot:
        return Plot(kind, parameter.label, lambda ax: plot(ax, parameter, self._palette))

    def _prior(self, most: int | None) -> list[Plot]:
        shown = [each for each in self._ordered if each.belief.prior and each.belief.posteriors]
        plot = partial(posterior_plots.posterior, with_prior=True)
        return [self._of("prior", plot, each) for each in shown[:most]]

    def _claim(self, most: int | None) -> list[Plot]:
        claimed = [each for each in self._ordered if each.belief.claimed]
        plot = partial(posterior_plots.posterior, with_prior=False)
        return [
            self._of("claim", plot, each)
            for each in sorted(claimed, key=lambda p: not p.differs)[:most]
        ]

    def differing_claims(self, most: int) -> list[Plot]:
        wrong = {each.label for each in self._ordered if each.differs}
        return [plot for plot in self.of_kind("claim", most) if plot.about in wrong]

    def _residuals(self, _most: int | None) -> list[Plot]:
        return [
            Plot(
                "residuals",
                check.name,
                partial(posterior_plots.residuals, check=check, palette=self._palette),
            )
            for check in summary.worst_first(self._result)
            if check.residuals
        ]

    def _forest(self, _most: int | None) -> list[Plot]:
        shown = [each for each in self.parameters if not each.auxiliary]
        if len(shown) > posterior_plots.MOST_NAMED:
            shown = [each for each in shown if each.belief.posteriors]
        shown = [each for each in shown if each.quantity or each.belief.posteriors]
        draw = partial(posterior_plots.forest, parameters=shown, palette=self._palette)
        height = posterior_plots.forest_height(shown)
        return [Plot("forest", "all parameters", draw, height)] if shown else []

    def _pair(self, _most: int | None) -> list[Plot]:
        sampled = [p for p in self.sampled if not (p.auxiliary or p.belief.discrete)]
        if len(sampled) < 2:
            return []
        first, *others = sampled
        partners = others[:1] if self._names else _by_correlation(first, others)
        for second in partners[:3]:
            if joint := self._result.subject.pair(first.name, second.name):
                draw = partial(
                    posterior_plots.pair,
                    first=first,
                    second=second,
                    joint=joint,
                    palette=self._palette,
                )
                return [Plot("pair", f"{first.label} and {second.label}", draw)]
        return []

    def _data(self, _most: int | None) -> list[Plot]:
        return [
            Plot(
                "data",
                each.name,
                partial(posterior_plots.data, replicated=each, palette=self._palette),
            )
            for each in self._result.subject.replicated
        ]

    def _predictive(self, _most: int | None) -> list[Plot]:
        checks = [c for c in self._result.checks if c.kind == "predictive" and c.probability]
        side = summary.tested_side(self._result)
        draw = partial(plots.predictive, checks=checks, side=side, palette=self._palette)
        return [Plot("predictive", "predictive probabilities", draw)] if checks else []

    def _calibration(self, _most: int | None) -> list[Plot]:
        picked = {each.name for each in self.parameters} if self._names else None
        shown = [each for each in self._result.ranks if picked is None or each.name in picked]
        draw = partial(rank_ecdf, palette=self._palette)
        return [Plot("calibration", each.name, partial(draw, ranks=each)) for each in shown]

    def _network(self, _most: int | None) -> list[Plot]:
        if (graph := self._result.graph) is None:
            return []
        draw = partial(drawing.network, graph=graph)
        return [Plot("network", "the network", draw, drawing.height(graph))]


def has_ecdf(parameter: Parameter) -> bool:
    return parameter.quantity is not None and isinstance(
        parameter.quantity.claim.null, NullDistribution
    )


def _by_correlation(first: Parameter, others: Sequence[Parameter]) -> list[Parameter]:
    """Entries of the same variable are the likeliest to depend on it."""
    near = sorted(
        others, key=lambda each: (each.belief is not first.belief, abs(each.index - first.index))
    )
    own = first.draws.ravel()
    strengths = {
        position: np.nan_to_num(abs(np.corrcoef(own, draws)[0, 1]))
        for position, draws in parameters.pooled_draws(near[:_PARTNERS])
        if len(draws) == len(own)
    }
    return [near[position] for position in sorted(strengths, key=lambda at: (-strengths[at], at))]
