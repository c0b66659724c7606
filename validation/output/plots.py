"""Each plot, drawn on the axes that it is given."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import stats

from analytic.spec import Array
from validation.core.check import Check, Verdict
from validation.core.round import Quantity
from validation.laws import Distribution, LogitBeta, effective_size
from validation.output.summary import printable

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#F0E442")
_MOST_TRACE_POINTS = 2000
_RANK_BINS = 20
# Keeps 95% of correct curves inside the band at all 99 heights at once; a test measures that.
_ECDF_POINTWISE_LEVEL = 0.002


def label(text: str, width: int = 46) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder=" ...")


def finish(ax: Axes, title: str, x: str, y: str) -> None:
    ax.set_title(label(title), parse_math=False, usetex=False, fontsize="medium")
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    if ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(MaxNLocator(5))


def _legend(ax: Axes, columns: int) -> None:
    low, high = ax.get_ylim()
    if ax.get_yscale() == "linear":
        ax.set_ylim(low, high + 0.18 * (high - low))
    legend = ax.legend(
        loc="upper center",
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        columnspacing=1,
        handlelength=1.2,
    )
    for line in legend.get_lines():
        line.set(linewidth=2, alpha=1)


def _on_logit_scale(quantity: Quantity) -> bool:
    """A Beta with a shape below 1 piles up at 0 or 1, where only its logit can be seen."""
    law = quantity.claim.law
    return isinstance(law, LogitBeta) and min(law.a[quantity.index], law.b[quantity.index]) < 1


def _shown(quantity: Quantity) -> tuple[Array, str]:
    law, values = quantity.claim.law, quantity.values().astype(float)
    if _on_logit_scale(quantity):
        return values, "logit"
    return law.natural(values) if isinstance(law, Distribution) else values, "value"


def trace(ax: Axes, quantity: Quantity) -> None:
    values, scale = _shown(quantity)
    kept = np.arange(0, values.shape[1], -(-values.shape[1] // _MOST_TRACE_POINTS))
    for number, chain in enumerate(values):
        colour, name = COLOURS[number % len(COLOURS)], f"chain {number}"
        ax.plot(kept, chain[kept], color=colour, linewidth=0.5, alpha=0.7, label=name)
    diverged = np.flatnonzero(np.any(quantity.draws.stats.get("diverging", [[]]), axis=0))
    if len(diverged):
        floor = ax.get_xaxis_transform()
        ax.plot(diverged, np.full(len(diverged), 0.02), "k|", transform=floor, label="divergence")
    ax.margins(x=0)
    if len(values) <= len(COLOURS):
        _legend(ax, 4)
    finish(ax, quantity.name, "draw", scale)


def density(ax: Axes, quantity: Quantity) -> None:
    values, scale = _shown(quantity)
    law, finite = quantity.claim.law, values[np.isfinite(values)]
    if len(finite):
        low, high = np.quantile(finite, [0.001, 0.998])
        whole = bool(np.all(finite == np.round(finite))) and high - low < 1e4
        if whole:
            step = max(1, (high - low) // 40)
            edges = np.arange(np.floor(low), high + step + 1, step) - 0.5
        else:
            pad = max(1e-12, 1e-12 * abs(high)) if high - low < 1e-12 * abs(high) + 1e-300 else 0
            edges = np.linspace(low - pad, high + pad, 41)
        heights = np.histogram(finite, edges)[0] / len(finite) / np.diff(edges)
        ax.stairs(heights, edges, fill=True, color="#9cc7e4", label="sampled")
        if isinstance(law, Distribution):
            x = np.arange(np.floor(low), high + 1) if whole else np.linspace(low, high, 200)
            if isinstance(law, LogitBeta) and scale == "logit":
                exact = law.logit_density(x, quantity.index)
            else:
                exact = law.density(x, quantity.index)
            style = "ko" if whole and len(x) < 60 else "k-"
            ax.plot(x, exact, style, linewidth=1.4, markersize=4, label="exact")
        elif quantity.exact is not None:
            ax.axvline(quantity.exact, ymax=0.85, color="k", label="exact mean")
        _legend(ax, 2)
    finish(ax, quantity.name, scale, "density")


def rank(ax: Axes, quantity: Quantity) -> None:
    values = quantity.values().astype(float)
    # Ties are broken at random, or a discrete quantity would fill a few bins only.
    order = np.lexsort((quantity.draws.rng(0).random(values.size), values.ravel()))
    ranks = order.argsort().reshape(values.shape)
    edges = np.linspace(0, values.size, _RANK_BINS + 1)
    counts = np.array([np.histogram(chain, edges)[0] for chain in ranks])
    unit = 0.9 / counts.max()
    for number, heights in enumerate(counts):
        colour = COLOURS[number % len(COLOURS)]
        ax.stairs(number + unit * heights, edges, baseline=number, fill=True, color=colour)
        ax.hlines(number + unit * counts.mean(), 0, values.size, "k", "dashed", linewidth=0.8)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(0, len(counts) - 0.05)
    finish(ax, quantity.name, "rank among all draws", "chain")


def ecdf(ax: Axes, quantity: Quantity) -> None:
    law = quantity.claim.law
    if isinstance(law, Distribution):
        u = law.uniform(quantity.claim.values(quantity.draws), quantity.draws.rng(0))
        grid = np.linspace(0, 1, 101)
        below = (u[..., quantity.index, None] <= grid).astype(float)
        # The band uses the ESS of each ECDF height, since draws are not independent.
        size = np.interp(grid, grid[5::10], effective_size(below[..., 5::10]))
        band = stats.norm.isf(_ECDF_POINTWISE_LEVEL / 2) * np.sqrt(grid * (1 - grid) / size)
        ax.fill_between(grid, -band, band, color="#dfe5ea", label="95% simultaneous band")
        ax.plot(grid, below.mean(axis=(0, 1)) - grid, color=COLOURS[0], label="sampled - exact")
        ax.axhline(0, color="k", linewidth=0.6)
        _legend(ax, 2)
    finish(ax, quantity.name, "exact CDF", "ECDF difference")


def predictive(ax: Axes, checks: Sequence[Check]) -> None:
    ax.axline((0, 0), (1, 1), color="k", linewidth=0.6)
    for name, colour, marker, exact_side in (
        ("ratio of evidences", COLOURS[1], "s", True),
        ("draws, with 2 standard errors", COLOURS[0], ".", False),
    ):
        shown = [check for check in checks if (check.error is None) == exact_side]
        if shown:
            x, y, error = np.array([(c.exact, c.sampled, c.error or 0) for c in shown], float).T
            ax.errorbar(x, y, 2 * error, fmt=marker, color=colour, markersize=5, label=name)
    if failed := [(c.exact, c.sampled) for c in checks if c.verdict == Verdict.DISAGREE]:
        x, y = np.array(failed).T
        ax.plot(x, y, "o", color=COLOURS[5], fillstyle="none", markersize=10, label="disagrees")
    ax.legend(loc="upper left", frameon=False, fontsize="small")
    finish(ax, "Predictive probabilities", "closed form", "PyMC")
