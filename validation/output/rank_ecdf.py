"""The plot of a sampler's calibration."""

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from analytic.spec import Array
from validation.core.ranks import Ranks
from validation.output.plots import finish

HEIGHTS = np.linspace(0, 1, 101)
# Keeps 95% of uniform samples inside the band at all heights at once; a test measures that.
_POINTWISE_LEVEL = 0.0025


def band(count: int) -> tuple[Array, Array]:
    """Return the limits of the ECDF of `count` uniform ranks, at each of `HEIGHTS`."""
    low, high = stats.binom.interval(1 - _POINTWISE_LEVEL, count, HEIGHTS)
    return low / count, high / count


def rank_ecdf(ax: Axes, ranks: Ranks) -> None:
    """Draw the ranks' ECDF minus the uniform CDF, in the band that a right sampler keeps to."""
    count = len(ranks.levels)
    low, high = band(count)
    ecdf = np.searchsorted(np.sort(ranks.levels), HEIGHTS, side="right") / count
    (line,) = ax.plot(HEIGHTS, ecdf - HEIGHTS, label=f"{count:,} simulations")
    shade = {"color": line.get_color(), "alpha": 0.15, "linewidth": 0}
    ax.fill_between(HEIGHTS, low - HEIGHTS, high - HEIGHTS, label="95% band", **shade)
    ax.axhline(0, color=ax.spines["bottom"].get_edgecolor(), linewidth=0.6)
    reach = 1.1 * np.abs(np.array([low, high, ecdf]) - HEIGHTS).max()
    # The room above is the legend's.
    ax.set(xlim=(0, 1), ylim=(-reach, 1.3 * reach))
    ax.legend(loc="upper center", ncols=2, frameon=False, fontsize="small", borderaxespad=0)
    finish(ax, ranks.name, ranks.meaning, "ECDF difference")
