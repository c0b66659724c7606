"""Plots of the draws, each on the axes that it is given."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import stats

from analytic.distributions.bounded import Beta
from analytic.spec import Array
from validation.core.check import Check, Verdict
from validation.core.curves import Curves, DensityOf
from validation.core.round import Quantity
from validation.mcmc import LogitBeta, NullDistribution, NullHypothesis, effective_size
from validation.mcmc.betas import logit_beta_cdf, logit_beta_pdf
from validation.mcmc.empirical import Empirical
from validation.output.parameters import Parameter
from validation.output.plotting.posterior_plots import curve, distributions_of
from validation.output.plotting.style import Palette, finish, label, legend, line_width, shade
from validation.shown.curves import DistributionCurves, curves_of_null
from validation.shown.simulated import SimulatedDensity

__all__ = ["COLOURS", "density", "ecdf", "finish", "label", "predictive", "rank", "trace"]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#F0E442")
_MARKERS, _MARKS_A_CHAIN = "osD^vP<X", 6
_MOST_TRACE_POINTS = 2000
_RANK_BINS = 20
# Keeps 95% of correct curves inside the band at all 99 heights at once; a test measures that.
_ECDF_POINTWISE_LEVEL = 0.002


def _quantity(parameter: Parameter) -> Quantity:
    assert parameter.quantity
    return parameter.quantity


def _on_logit_scale(quantity: Quantity) -> bool:
    """A Beta with a shape below 1 piles up at 0 or 1, where only its logit can be seen."""
    dist = quantity.claim.null
    return isinstance(dist, LogitBeta) and min(dist.a[quantity.index], dist.b[quantity.index]) < 1


def _shown(parameter: Parameter) -> tuple[Array, str]:
    if _on_logit_scale(_quantity(parameter)):
        return parameter.tested_draws, f"logit of {parameter.label}"
    return parameter.draws, parameter.label


def trace(ax: Axes, parameter: Parameter, palette: Palette) -> None:
    """Each chain has its own lightness and its own marker, so colour is not needed."""
    values, axis = _shown(parameter)
    kept = np.arange(0, values.shape[1], -(-values.shape[1] // _MOST_TRACE_POINTS))
    every = max(len(kept) // _MARKS_A_CHAIN, 1)
    for number, chain in enumerate(values):
        ax.plot(kept, chain[kept], color=palette[number], linewidth=line_width(0.25))
    # The markers come last, so that no chain hides another's.
    for number, chain in enumerate(values):
        marked = kept[every * (2 * number + 1) // (2 * len(values)) :: every]
        ax.plot(
            marked,
            chain[marked],
            _MARKERS[number % len(_MARKERS)],
            color=palette[number],
            markersize=4.5,
            markeredgecolor=palette.ink,
            markeredgewidth=0.5,
            label=f"chain {number}" if len(values) <= len(_MARKERS) else None,
        )
    diverging = _quantity(parameter).draws.stats.get("diverging", np.zeros((1, 0)))
    if len(diverged := np.flatnonzero(np.any(diverging, axis=0))):
        floor, heights = ax.get_xaxis_transform(), np.full(len(diverged), 0.02)
        ax.plot(diverged, heights, "|", color=palette.ink, transform=floor, label="divergence")
    ax.margins(x=0)
    legend(ax, 4)
    finish(ax, "", "draw", axis)


def _bin_edges(finite: Array) -> tuple[Array, bool]:
    low, high = np.quantile(finite, [0.001, 0.998])
    if np.all(finite == np.round(finite)) and high - low < 1e4:
        step = max(1, (high - low) // 40)
        return np.arange(np.floor(low), high + step + 1, step) - 0.5, True
    pad = max(1e-12, 1e-12 * abs(high)) if high - low < 1e-12 * abs(high) + 1e-300 else 0
    return np.linspace(low - pad, high + pad, 41), False


def density(ax: Axes, parameter: Parameter, palette: Palette) -> None:
    (values, axis), quantity = _shown(parameter), _quantity(parameter)
    finite, discrete = values[np.isfinite(values)], False
    if len(finite):
        edges, discrete = _bin_edges(finite)
        heights = np.histogram(finite, edges)[0] / len(finite) / np.diff(edges)
        ax.stairs(heights, edges, fill=True, color=palette[0], alpha=0.3, label="sampled")
        low, high = edges[0], edges[-1]
        x = np.arange(low + 0.5, high) if discrete else np.linspace(low, high, 200)
        _distributions_over(ax, parameter, quantity, x, palette)
        legend(ax)
    finish(ax, "", axis, "probability" if discrete else "density")


def _distributions_over(
    ax: Axes, parameter: Parameter, quantity: Quantity, x: Array, palette: Palette
) -> None:
    dist, logit = quantity.claim.null, _on_logit_scale(quantity)
    if (
        not logit
        and len(positions := parameter.belief.positions(parameter.index))
        and parameter.differs
    ):
        x = np.union1d(x, positions)
    for side, curves in distributions_of(parameter).items():
        heights = (
            _logit_density(curves, x, parameter.index) if logit else curves(x, parameter.index)
        )
        curve(ax, x, heights, side, parameter, palette)
    if parameter.belief.posteriors:
        return
    if tested := _tested_density(dist):
        curve(ax, x, tested(x, quantity.index), parameter.tested, parameter, palette)
    elif quantity.exact is not None:
        ax.axvline(quantity.exact, color=palette.ink, label=f"{parameter.tested} mean")


def _tested_density(dist: NullHypothesis | None) -> DensityOf | None:
    if isinstance(dist, Empirical):
        return SimulatedDensity(dist.sample, discrete=not np.any(dist.sample % 1))
    return curves_of_null(dist)


def _logit_density(curves: Curves, x: Array, index: int) -> Array:
    if isinstance(curves, DistributionCurves) and isinstance(curves.distribution, Beta):
        a, b = curves.distribution.parameters
        return logit_beta_pdf(a[index], b[index], x)
    p = stats.logistic.cdf(x)
    return curves(p, index) * p * (1 - p)


def rank(ax: Axes, parameter: Parameter, palette: Palette) -> None:
    quantity, values = _quantity(parameter), parameter.tested_draws
    # Ties are broken at random, or a discrete quantity would fill a few bins only.
    order = np.lexsort((quantity.draws.rng(0).random(values.size), values.ravel()))
    ranks = order.argsort().reshape(values.shape)
    edges = np.linspace(0, values.size, _RANK_BINS + 1)
    counts = np.array([np.histogram(chain, edges)[0] for chain in ranks])
    unit = 0.9 / counts.max()
    for number, heights in enumerate(counts):
        ax.stairs(number + unit * heights, edges, baseline=number, fill=True, color=palette[number])
    level = np.arange(len(counts)) + unit * counts.mean()
    ax.hlines(level, 0, values.size, palette.ink, "dashed", linewidth=line_width(0.5))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(0, len(counts) - 0.05)
    finish(ax, "", f"rank of {parameter.label} among all draws", "chain")


def _levels(parameter: Parameter, dist: NullDistribution) -> Array:
    """Return the CDF at each draw. Of a table, the other cells need not be worked out."""
    quantity = _quantity(parameter)
    index, rng = quantity.index, quantity.draws.rng(0)
    if isinstance(dist, LogitBeta):
        return logit_beta_cdf(dist.a[index], dist.b[index], parameter.tested_draws)
    return dist.levels(quantity.claim.values(quantity.draws), rng).u[..., index]


def ecdf(ax: Axes, parameter: Parameter, palette: Palette) -> None:
    quantity, side = _quantity(parameter), parameter.tested
    if isinstance(dist := quantity.claim.null, NullDistribution):
        grid = np.linspace(0, 1, 101)
        below = _levels(parameter, dist)[..., None] <= grid
        # The band uses the ESS of each ECDF height, since draws are not independent.
        size = np.interp(grid, grid[5::10], effective_size(below[..., 5::10].astype(float)))
        band = stats.norm.isf(_ECDF_POINTWISE_LEVEL / 2) * np.sqrt(grid * (1 - grid) / size)
        shade(ax, grid, -band, band, "95% simultaneous band", palette)
        ax.plot(grid, below.mean(axis=(0, 1)) - grid, color=palette[0], label=f"sampled - {side}")
        ax.axhline(0, color=palette.ink, linewidth=line_width(0.4))
        legend(ax)
    finish(ax, "", f"{side} CDF of {parameter.label}", "ECDF difference")


def predictive(ax: Axes, checks: Sequence[Check], side: str, palette: Palette) -> None:
    ax.axline((0, 0), (1, 1), color=palette.ink, linewidth=line_width(0.4))
    for name, colour, marker, exact_side in (
        ("ratio of evidences", palette[2], "s", True),
        ("draws, 2 MCSE", palette[0], ".", False),
    ):
        shown = [check for check in checks if (check.error is None) == exact_side]
        if shown:
            x, y, error = np.array([(c.exact, c.sampled, c.error or 0) for c in shown], float).T
            ax.errorbar(x, y, 2 * error, fmt=marker, color=colour, markersize=5, label=name)
    if failed := [(c.exact, c.sampled) for c in checks if c.verdict == Verdict.DISAGREE]:
        x, y = np.array(failed).T
        ax.plot(x, y, "o", color=palette[1], fillstyle="none", markersize=10, label="disagrees")
    legend(ax)
    finish(ax, "", f"predictive probability, {side}", "from the model")
