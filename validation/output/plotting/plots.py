"""Plots of draws and of their tests, each on the axes that it is given.

The rank plot is that of Vehtari et al. (2021), and the ECDF differences with their simultaneous
bands follow Säilynoja, Bürkner and Vehtari (2022).
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import special, stats

from analytic.spec import Array
from validation.core.check import Check, Verdict
from validation.core.curves import Curves, beta_of
from validation.core.ranks import Ranks
from validation.core.record import Record
from validation.core.round import Quantity
from validation.mcmc import LogitBeta, NullDistribution, effective_size
from validation.mcmc.betas import logit_beta_cdf, logit_beta_pdf
from validation.output.parameters import Parameter
from validation.output.plotting.posterior_plots import posterior_curve
from validation.output.plotting.style import Palette, finish, line_width
from validation.output.summary import tested_side
from validation.shown.curves import density_of_null
from validation.shown.replicates import bin_edges

#: Where an ECDF is compared with the uniform CDF.
LEVELS = np.linspace(0, 1, 101)
# The pointwise tail probabilities that give a simultaneous coverage of 95%, as the tests measure.
_OUTSIDE_FOR_CHAINS, _OUTSIDE_FOR_RANKS = 0.002, 0.0025
_MARKERS, _MARKS_A_CHAIN = "osD^vP<X", 6
_MOST_TRACE_POINTS = 2000
_BINS, _RANK_BINS = 40, 20


def _on_logit_scale(quantity: Quantity) -> bool:
    """A Beta with a shape below 1 piles up at 0 or 1, where only its logit can be seen."""
    null = quantity.claim.null
    return isinstance(null, LogitBeta) and min(null.a[quantity.index], null.b[quantity.index]) < 1


def _shown(parameter: Parameter) -> tuple[Quantity, Array, str]:
    """Return a sampled parameter's quantity, its draws as they are plotted, and their label."""
    assert parameter.quantity
    if _on_logit_scale(parameter.quantity):
        return parameter.quantity, parameter.quantity.values(), f"logit of {parameter.label}"
    return parameter.quantity, parameter.draws, parameter.label


def trace(ax: Axes, parameter: Parameter, palette: Palette) -> None:
    """Each chain has its own lightness and its own marker, so colour is not needed."""
    quantity, values, axis = _shown(parameter)
    kept = np.arange(0, values.shape[1], -(-values.shape[1] // _MOST_TRACE_POINTS))
    every = max(len(kept) // _MARKS_A_CHAIN, 1)
    for number, chain in enumerate(values):
        ax.plot(kept, chain[kept], color=palette[number], linewidth=line_width(0.25))
    # The markers come last, so that no chain hides another's.
    for number, chain in enumerate(values):
        marked = kept[every * (2 * number + 1) // (2 * len(values)) :: every]
        name = f"chain {number}" if len(values) <= len(_MARKERS) else None
        marker, colour = _MARKERS[number % len(_MARKERS)], palette[number]
        (marks,) = ax.plot(marked, chain[marked], marker, color=colour, label=name)
        marks.set(markersize=4.5, markeredgecolor=palette.ink, markeredgewidth=0.5)
    diverging = quantity.draws.stats.get("diverging", np.zeros((1, 0)))
    if len(diverged := np.flatnonzero(np.any(diverging, axis=0))):
        floor, heights = ax.get_xaxis_transform(), np.full(len(diverged), 0.02)
        ax.plot(diverged, heights, "|", color=palette.ink, transform=floor, label="divergence")
    ax.margins(x=0)
    finish(ax, "draw", axis)


def density(ax: Axes, parameter: Parameter, palette: Palette) -> None:
    """Draw a histogram of the draws, under each posterior or whatever they were tested against."""
    quantity, values, axis = _shown(parameter)
    if not len(finite := values[np.isfinite(values)]):
        return finish(ax, axis, "density")
    low, high = np.quantile(finite, [0.001, 0.998])
    discrete = bool(np.all(finite == np.round(finite)) and high - low < 1e4)
    edges, logit = bin_edges(low, high, _BINS, discrete=discrete), _on_logit_scale(quantity)
    shares = np.histogram(finite, edges)[0] / len(finite) / np.diff(edges)
    ax.stairs(shares, edges, fill=True, color=palette[0], alpha=0.3, label="sampled")
    x = np.arange(edges[0] + 0.5, edges[-1]) if discrete else np.linspace(edges[0], edges[-1], 200)
    # Draws that are too narrow, or elsewhere, must not hide the tails that they miss.
    if not logit:
        x = np.union1d(x, parameter.belief.positions(parameter.index))
    for side, curves in parameter.curves.items():
        heights = _of_logit(curves, x, parameter.index) if logit else curves(x, parameter.index)
        posterior_curve(ax, x, heights, side, parameter, palette)
    side = parameter.tested
    if not parameter.curves and (tested := density_of_null(quantity.claim.null)):
        posterior_curve(ax, x, tested(x, quantity.index), side, parameter, palette)
    elif not parameter.curves and quantity.exact is not None:
        ax.axvline(quantity.exact, color=palette.ink, label=f"{side} mean")
    return finish(ax, axis, "probability" if discrete else "density")


def _of_logit(curves: Curves, x: Array, index: int) -> Array:
    """Return the density of a probability's logit. A Beta's stays right where p rounds to 1."""
    if beta := beta_of(curves):
        a, b = beta.parameters
        return logit_beta_pdf(a[index], b[index], x)
    p = special.expit(x)
    return curves(p, index) * p * (1 - p)


def rank(ax: Axes, parameter: Parameter, palette: Palette) -> None:
    assert parameter.quantity
    values, rng = parameter.quantity.values(), parameter.quantity.draws.rng(0)
    # Ties are broken at random, or a discrete quantity would fill a few bins only.
    ranks = np.lexsort((rng.random(values.size), values.ravel())).argsort().reshape(values.shape)
    edges = np.linspace(0, values.size, _RANK_BINS + 1)
    counts = np.array([np.histogram(chain, edges)[0] for chain in ranks])
    unit = 0.9 / counts.max()
    for number, heights in enumerate(counts):
        ax.stairs(number + unit * heights, edges, baseline=number, fill=True, color=palette[number])
    level = np.arange(len(counts)) + unit * counts.mean()
    ax.hlines(level, 0, values.size, palette.ink, "dashed", linewidth=line_width(0.5))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(0, len(counts) - 0.05)
    finish(ax, f"rank of {parameter.label} among all draws", "chain")


def _uniform(parameter: Parameter, quantity: Quantity) -> Array:
    """Return the CDF at each draw. Of a table, the other cells need not be worked out."""
    index, null = quantity.index, quantity.claim.null
    if isinstance(null, LogitBeta):
        return logit_beta_cdf(null.a[index], null.b[index], quantity.values().astype(float))
    return parameter.levels


def _difference(ax: Axes, heights: Array, band: Array, name: str, palette: Palette) -> None:
    """Draw an ECDF at the `LEVELS`, and the two limits of its band, minus the uniform CDF."""
    shade = ax.fill_between(LEVELS, *(band - LEVELS), color=palette.ink, alpha=0.12, linewidth=0)
    shade.set_label("95% simultaneous band")
    ax.plot(LEVELS, heights - LEVELS, color=palette[0], label=name)
    ax.axhline(0, color=palette.ink, linewidth=line_width(0.4))


def has_ecdf(parameter: Parameter) -> bool:
    return isinstance(parameter.quantity and parameter.quantity.claim.null, NullDistribution)


def ecdf(ax: Axes, parameter: Parameter, palette: Palette) -> None:
    quantity, side = parameter.quantity, parameter.tested
    if quantity and has_ecdf(parameter):
        below = _uniform(parameter, quantity)[..., None] <= LEVELS
        # The band uses the ESS of each ECDF height, since draws are not independent.
        size = np.interp(LEVELS, LEVELS[5::10], effective_size(below[..., 5::10].astype(float)))
        reach = stats.norm.isf(_OUTSIDE_FOR_CHAINS / 2) * np.sqrt(LEVELS * (1 - LEVELS) / size)
        band = np.array([LEVELS - reach, LEVELS + reach])
        _difference(ax, below.mean(axis=(0, 1)), band, f"sampled - {side}", palette)
    finish(ax, f"{side} CDF of {parameter.label}", "ECDF difference")


def rank_band(count: int) -> Array:
    """Return the limits of the ECDF of `count` uniform ranks, at each of the `LEVELS`."""
    return np.array(stats.binom.interval(1 - _OUTSIDE_FOR_RANKS, count, LEVELS)) / count


def calibration(ax: Axes, ranks: Ranks, palette: Palette) -> None:
    """Draw the ranks' ECDF minus the uniform CDF, in the band that a right sampler keeps to."""
    count = len(ranks.levels)
    heights, band = (ranks.levels[:, None] <= LEVELS).mean(axis=0), rank_band(count)
    _difference(ax, heights, band, f"{count:,} simulations", palette)
    reach = 1.1 * np.abs(np.array([*band, heights]) - LEVELS).max()
    ax.set(xlim=(0, 1), ylim=(-reach, reach))
    finish(ax, f"{ranks.name}: {ranks.meaning}", "ECDF difference")


def probabilities(result: Record) -> list[Check]:
    return [check for check in result.checks if check.kind == "predictive" and check.probability]


def predictive(ax: Axes, result: Record, palette: Palette) -> None:
    """Draw the model's predictive probabilities against those that were checked."""
    checks = probabilities(result)
    ax.axline((0, 0), (1, 1), color=palette.ink, linewidth=line_width(0.4))
    for name, colour, marker, exact_side in (
        ("ratio of evidences", palette[2], "s", True),
        ("draws, 2 MCSE", palette[0], ".", False),
    ):
        if shown := [check for check in checks if (check.error is None) == exact_side]:
            x, y, error = np.array([(c.exact, c.sampled, c.error or 0) for c in shown], float).T
            ax.errorbar(x, y, 2 * error, fmt=marker, color=colour, markersize=5, label=name)
    if failed := [(c.exact, c.sampled) for c in checks if c.verdict == Verdict.DISAGREE]:
        x, y = np.array(failed).T
        ax.plot(x, y, "o", color=palette[1], fillstyle="none", markersize=10, label="disagrees")
    finish(ax, f"predictive probability, {tested_side(result)}", "from the model")
