"""The CDF and the moments of a univariate distribution, from its density or mass alone.

The predictive's density is what was checked against PyMC, so its own CDF and moments are not used.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analytic.spec import Array, Frozen

# How far the panels go from the centre, and how near to a bound, in e-folds.
_REACH = 60.0
# Larger counts are too coarsely rounded.
_DISCRETE_REACH = 25.0
# A tail's decay is read from the last two stretches of this many e-folds.
_STRETCH = 4.0
# A tail that shrinks by less than this over a stretch never ends.
_NO_DECAY = 1 - 1e-6
# An infinite moment and a huge one cannot be told apart unless the tail clearly decays.
_CLEAR_DECAY = 0.9
_NEGLIGIBLE_TAIL = 1e-12


@dataclass(frozen=True, eq=False)
class Integral:
    """A distribution as masses on nodes: two in each panel, which widen away from the centre.

    A discrete panel holds the integers from its lower edge to just below its upper one.
    """

    edges: Array
    nodes: Array
    masses: Array
    #: How many e-folds each node lies short of the last panel.
    depth: Array

    @classmethod
    def of(cls, dist: Frozen, marks: Array, step: float, *, discrete: bool) -> Self:
        """`marks` are values across the bulk; each becomes an edge."""
        low, high = (float(np.squeeze(bound)) for bound in dist.support())
        marks = np.clip(marks[np.isfinite(marks)], low, high)
        centre = float(np.median(marks)) if len(marks) else max(low, 0.0)
        gaps = np.abs(marks - centre)
        width = max(gaps[gaps > 0].min(initial=np.inf), discrete) if gaps.any() else 1.0
        reach = _DISCRETE_REACH if discrete else _REACH
        if discrete:
            marks, high = np.r_[marks, marks + 1], high + 1
        folds = np.arange(0, reach, step)
        edges = [marks, centre - width * np.sinh(folds), centre + width * np.sinh(folds)]
        edges += [np.r_[end, end + (centre - end) * np.exp(-folds)] for end in (low, high)]
        cuts = np.concatenate(edges)
        cuts = np.round(cuts) if discrete else cuts
        cuts = np.unique(np.clip(cuts[np.isfinite(cuts)], low, high))
        nodes, masses = (_summed if discrete else _integrated)(dist, cuts)
        depth = reach - np.arcsinh(np.abs(nodes - centre) / width)
        return cls(cuts, nodes, np.where(np.isfinite(masses), masses, 0), depth)

    def below(self, x: Array) -> Array:
        """Return the mass strictly below each edge `x`."""
        return np.asarray(np.interp(x, self.edges, np.r_[0, self.masses.sum(axis=0).cumsum()]))

    def expectation(self, values: Array) -> float:
        """Return the mean of a function's `values` at the nodes.

        It is infinite if the tails do not decay, and NaN if they decay too slowly to say.
        """
        terms = np.where(self.masses > 0, values * self.masses, 0)
        last, before = (self.depth // _STRETCH == k for k in (0, 1))
        sizes, inside = np.abs(terms), terms[self.depth >= 0].sum()
        if sizes[last].sum() <= _NEGLIGIBLE_TAIL * sizes.sum():
            return float(inside)
        decay = sizes[last].sum() / sizes[before].sum()
        if decay < _CLEAR_DECAY:
            # What is left of a power tail is a geometric series.
            return float(inside + terms[last].sum() * decay / (1 - decay))
        return np.inf if decay > _NO_DECAY else np.nan


def _integrated(dist: Frozen, edges: Array) -> tuple[Array, Array]:
    """Apply Gauss's rule of two nodes to each panel."""
    widths = np.diff(edges)
    nodes = edges[:-1] + widths * (0.5 + np.array([[-1], [1]]) / np.sqrt(12))
    return nodes, np.exp(dist.logpdf(nodes) + np.log(widths / 2))


def _summed(dist: Frozen, edges: Array) -> tuple[Array, Array]:
    """Apply Gauss's rule for sums, which is exact for panels of one or two numbers."""
    widths = np.diff(edges)
    nodes = edges[:-1] + (widths - 1) / 2 + np.array([[-1], [1]]) * np.sqrt((widths**2 - 1) / 12)
    lower, upper = np.floor(nodes), np.ceil(nodes)
    share = nodes - lower
    mass = (1 - share) * np.exp(dist.logpmf(lower)) + share * np.exp(dist.logpmf(upper))
    return nodes, mass * widths / 2
