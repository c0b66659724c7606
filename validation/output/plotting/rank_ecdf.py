"""The plot of a sampler's calibration."""

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from analytic.spec import Array
from validation.core.ranks import Ranks
from validation.output.plotting.style import Palette, finish, legend, line_width, shade

HEIGHTS = np.linspace(0, 1, 101)
# Keeps 95% of uniform samples inside the band at all heights at once; a test measures that.
_POINTWISE_LEVEL = 0.0025


def band(count: int) -> tuple[Array, Array]:
    """Return the limits of the ECDF of `count` uniform ranks, at each of `HEIGHTS`."""
    low, high = stats.binom.interval(1 - _POINTWISE_LEVEL, count, HEIGHTS)
    return low / count, high / count


def rank_ecdf(ax: Axes, ranks: Ranks, palette: Palette) -> None:
    """Draw the ranks' ECDF minus the uniform CDF, in the band that a right sampler keeps to."""
    count = len(ranks.levels)
    low, high = band(count)
    ecdf = np.searchsorted(np.sort(ranks.levels), HEIGHTS, side="right") / count
    ax.plot(HEIGHTS, ecdf - HEIGHTS, color=palette[0], label=f"{count:,} simulations")
    shade(ax, HEIGHTS, low - HEIGHTS, high - HEIGHTS, "95% band", palette)
    ax.axhline(0, color=palette.ink, linewidth=line_width(0.4))
    reach = 1.1 * np.abs(np.array([low, high, ecdf]) - HEIGHTS).max()
    ax.set(xlim=(0, 1), ylim=(-reach, reach))
    legend(ax)
    finish(ax, "", f"{ranks.name}: {ranks.meaning}", "ECDF difference")
