"""Means and the evidence of a density of one or two numbers, by the trapezoid rule on a grid."""

from dataclasses import dataclass

import numpy as np
from scipy import special

SEARCH_NODES = 301
# Nodes on each axis, by the number of axes. One axis has enough of them to bear a kink.
NODES = {1: 100_001, 2: 301}
# Where the density is this many nats below its peak, it is left out.
DEPTH = 40
REACH = 60
# For each support: the map from the line to it, and the log of that map's slope.
MAPS = {
    "real": (lambda u: u, np.zeros_like),
    "positive": (np.exp, lambda u: u),
    "unit": (special.expit, lambda u: special.log_expit(u) + special.log_expit(-u)),
}


@dataclass(frozen=True)
class Reference:
    means: dict[str, float]
    sds: dict[str, float]
    log_evidence: float


def on_grid(log_density, supports, ends, nodes):
    axes = [np.linspace(low, high, nodes) for low, high in ends]
    values, slopes = {}, 0
    for (name, support), u in zip(supports.items(), np.ix_(*axes), strict=True):
        forward, log_slope = MAPS[support]
        values[name], slopes = forward(u), slopes + log_slope(u)
    with np.errstate(all="ignore"):
        return axes, values, log_density(**values) + slopes


def integrate(log_density, supports):
    """Find the region that has the mass on a wide grid, then sum over a grid on that region."""
    axes, _, heights = on_grid(
        log_density, supports, [(-REACH, REACH)] * len(supports), SEARCH_NODES
    )
    occupied = np.nonzero(heights > heights.max() - DEPTH)
    ends = [(u[i.min()] - 0.5, u[i.max()] + 0.5) for u, i in zip(axes, occupied, strict=True)]
    axes, values, heights = on_grid(log_density, supports, ends, NODES[len(supports)])
    weights = special.softmax(heights)
    means = {name: np.sum(weights * x) for name, x in values.items()}
    sds = {name: np.sqrt(np.sum(weights * (x - means[name]) ** 2)) for name, x in values.items()}
    log_cell = sum(np.log(u[1] - u[0]) for u in axes)
    return Reference(means, sds, special.logsumexp(heights) + log_cell)
