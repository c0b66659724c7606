"""Why a class was predicted: prior odds, times a likelihood ratio for each observation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from analytic.networks.evidence import RunningJoints, RunningOdds
from analytic.spec import Array, InputError
from twinbayes._public import public
from twinbayes.arguments import Given, Soft
from twinbayes.networks.answers.evidence import case_chunk, refuse_target, soft_factors, with_hidden
from twinbayes.networks.record import ModelRecord
from twinbayes.tables.cells import label_of
from twinbayes.tables.grids import Grid, as_html, as_text
from twinbayes.tables.schema import unseen_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 30
# Infinite odds are drawn at this power of ten.
_DRAWN_INFINITY = 12


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The odds of the class `of` against the class `against`, before and after each observation."""

    of: str
    against: str
    observations: Sequence[str]
    log_odds: Array
    probabilities: dict[str, float]
    notes: Sequence[str]

    @property
    def prior_odds(self) -> float:
        return RunningOdds(self.log_odds).prior

    @property
    def posterior_odds(self) -> float:
        return RunningOdds(self.log_odds).posterior

    @property
    def likelihood_ratios(self) -> dict[str, float]:
        return dict(zip(self.observations, RunningOdds(self.log_odds).ratios.tolist(), strict=True))

    def to_dict(self) -> dict[str, object]:
        names = "of against prior_odds likelihood_ratios posterior_odds probabilities notes"
        return {name: getattr(self, name) for name in names.split()}

    @property
    def _title(self) -> str:
        return f"Odds of {self.of} against {self.against}"

    def _grid(self) -> Grid:
        with np.errstate(over="ignore"):
            odds = [f"{value:.6g}" for value in np.exp(self.log_odds)]
        grid = [["", "likelihood ratio", "odds"], ["prior odds", "", odds[0]]]
        for (name, ratio), after in zip(self.likelihood_ratios.items(), odds[1:], strict=True):
            grid.append([name, "-" if np.isnan(ratio) else f"{ratio:.6g}", after])
        return [*grid, ["posterior odds", "", odds[-1]]]

    def _ending(self) -> str:
        both = (f"P({name}) = {self.probabilities[name]:.6g}" for name in (self.of, self.against))
        return f"Predictive probability: {', '.join(both)}"

    def __repr__(self) -> str:
        return "\n\n".join(map(as_text, ([[self._title]], self._grid(), [[self._ending()]])))

    def _repr_html_(self) -> str:
        return as_html(self._title, self._grid()) + as_html(self._ending(), [])

    @property
    def plot_size(self) -> tuple[float, float]:
        return 1.6 + 0.28 * min(len(self.observations), _MOST_BARS + 1), 6.0

    @public
    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw a waterfall from the prior odds to the posterior odds."""
        from validation.output.plotting import figures, style

        ax = figures.axes_or_new(ax, *self.plot_size)
        far = _DRAWN_INFINITY
        odds = np.nan_to_num(self.log_odds / np.log(10), posinf=far, neginf=-far)
        steps = np.diff(odds)
        shown = np.sort(np.argsort(-abs(steps), kind="stable")[:_MOST_BARS])
        names, widths = [self.observations[k] for k in shown], list(steps[shown])
        if rest := len(steps) - len(shown):
            names, widths = [*names, f"{rest} others"], [*widths, steps.sum() - sum(widths)]
        lefts = odds[0] + np.cumsum([0, *widths])[:-1]
        colours = [style.OKABE_ITO[0 if width > 0 else 5] for width in widths]
        rows = np.arange(len(widths) + 2)
        lengths = [odds[0], *widths, odds[-1]]
        bars = ax.barh(rows, lengths, 0.7, [0, *lefts, 0], color=["0.6", *colours, "0.25"])
        factors = [f"x {_power(width)}" for width in widths]
        ax.bar_label(bars, [_power(odds[0]), *factors, _power(odds[-1])], padding=3)
        labels = ["prior odds", *(style.label(name, 32) for name in names), "posterior odds"]
        ax.set_yticks(rows, labels, parse_math=False)
        ax.axvline(0, color="k", linewidth=0.6)
        ax.use_sticky_edges = False
        ax.margins(x=0.3)
        ax.invert_yaxis()
        style.finish(ax, "log10 of the odds", "", self._title)
        return ax


def _power(exponent: float) -> str:
    return f"{10**exponent:.3g}" if abs(exponent) < 300 else f"1e{exponent:.0f}"


def explain(
    model: ModelRecord, given: Given, soft: Soft | None, of: object, against: object, strict: bool
) -> Explanation:
    schema, posterior, classes = with_hidden(model), model.posterior, model.classes
    if len(classes) < 2:
        raise InputError("the model has one class, so there are no odds to explain")
    refuse_target(schema, given, soft)
    chunk, unseen = case_chunk(schema, given), Counter[tuple[str, str]]()
    case = schema.code(chunk, chunk.columns, None if strict else unseen)
    joints = RunningJoints.of(posterior, case, soft_factors(schema, soft))
    probabilities = joints.probabilities
    target = schema.variable(schema.target)
    chosen = [
        None if label is None else target.state(label_of(label), schema.spelling)
        for label in (of, against)
    ]
    likeliest = (int(k) for k in np.argsort(-joints.logs[-1], kind="stable") if k not in chosen)
    first, second = (next(likeliest) if k is None else k for k in chosen)
    notes = unseen_notes(unseen)
    are_linked = any(parent != schema.target for parent, _ in model.network.arcs)
    if are_linked or model.fit.traits.is_ensemble or model.fit.solver != "counts":
        notes.append(
            "each ratio allows for the observations above it, so it depends on their order"
        )
    observations = [f"{name} = {chunk.columns[name].text(0)}" for name in case.columns]
    observations += [f"{name} (soft)" for name in soft or ()]
    return Explanation(
        classes[first],
        classes[second],
        observations,
        joints.odds(first, second).logs,
        dict(zip(classes, probabilities.tolist(), strict=True)),
        notes,
    )
