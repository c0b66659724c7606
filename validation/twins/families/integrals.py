"""The CDF and the moments of a univariate distribution, from its density or mass alone.

The predictive's density is what was checked against PyMC, so its own CDF and moments are not used.
A sum over the integers is the integral of the straight lines that join its terms, so one
quadrature serves for both kinds of distribution. Each result is a pair: by the quadrature's rule,
and by one of half its order. Their difference estimates the error.
"""

import numpy as np

from analytic.derivation.integrals.quadrature.panels import COARSE_WEIGHTS, WEIGHTS, integrate
from analytic.probing.tails import decays
from analytic.spec import Array, Frozen

# How far the panels go from the centre, and how near to a bound, in doublings of the distance.
# Counts go less far, since larger ones are too coarsely rounded.
_REACH, _DISCRETE_REACH = 87, 36
# So many integers on each side of the centre are edges. Further out, the lines hardly bend.
_BENDING = 256
# Of each panel, as a share of the mass: well below the last digit that is printed.
_TOLERANCE = 1e-8
# A tail's decay is read from the last two stretches of this many doublings.
_STRETCH = 6
# If those hold more of the mass than this, the tail has not begun.
_TAIL = 1e-4
# An infinite moment and a huge one cannot be told apart unless the tail clearly decays.
_CLEAR_DECAY = 0.9
_NEGLIGIBLE_TAIL = 1e-12


class Integral:
    """A distribution as `masses` on `nodes`. The `marks` are values across its bulk."""

    def __init__(self, dist: Frozen, marks: Array, *, discrete: bool) -> None:
        low, high = (float(np.squeeze(bound)) for bound in dist.support())
        marks = np.clip(marks[np.isfinite(marks)], low, high)
        centre = np.sort(marks)[len(marks) // 2] if len(marks) else max(low, 0.0)
        gaps = np.abs(marks - centre)
        # Marks within rounding of the centre say nothing of the width.
        width = min(gaps[gaps > 1e3 * np.spacing(abs(centre))], default=1.0)
        reach = _DISCRETE_REACH if discrete else _REACH
        doublings = 2.0 ** np.arange(reach + 1)
        edges = [marks, centre - width * doublings, centre + width * doublings]
        if discrete:
            low, high = low - 1, high + 1
            edges += [marks - 1, marks + 1, centre + np.arange(-_BENDING, _BENDING)]
        edges += [np.r_[end, end + (centre - end) / doublings] for end in (low, high)]
        cuts = np.round(np.concatenate(edges)) if discrete else np.concatenate(edges)
        cuts = np.unique(np.clip(cuts[np.isfinite(cuts)], low, high))

        def integrand(_line: Array, x: Array) -> tuple[Array, Array, Array]:
            logs, upper_share = _joined(dist, x) if discrete else (dist.logpdf(x), 0 * x)
            # A density may be infinite at a bound, which holds no mass.
            logs = np.where(logs < np.inf, logs, np.nan)
            return logs[:, None], np.full(len(x), _TOLERANCE), np.nan_to_num(upper_share)

        panels = integrate(integrand, cuts[None], _TOLERANCE)
        x, middles = panels.positions, (panels.left + panels.half)[:, None]
        # A node between two integers hands its mass to them. These arrays start with that axis.
        self.nodes = np.array([np.floor(x), np.floor(x) + 1] if discrete else [x])
        shares = np.array([1 - panels.labels, panels.labels] if discrete else [1])
        heights = shares * np.exp(panels.known[None, ..., 0] + np.log(panels.half[:, None]))
        self.masses = [heights * rule for rule in (WEIGHTS, COARSE_WEIGHTS)]
        self._order = self.nodes if discrete else middles
        # Counted from the outermost, which is 0.
        self._stretch = (reach - np.log2(np.abs(middles - centre) / width)) // _STRETCH

    def below(self, mark: float) -> Array:
        """Return the mass strictly below one of the marks, or for counts below any integer."""
        return np.array([np.sum(masses * (self._order < mark)) for masses in self.masses])

    def expectation(self, values: Array) -> Array:
        """Return the mean of a function's `values` at the nodes.

        It is infinite if the tails do not decay, and NaN if they decay too slowly to say.
        """
        terms = np.where(np.greater(self.masses, 0), values * self.masses, 0)
        inside, last = (
            np.sum(terms * at, (1, 2, 3)) for at in (self._stretch >= 0, self._stretch == 0)
        )
        outer, before = (np.sum(np.abs(terms[0]) * (self._stretch == k)) for k in (0, 1))
        if outer <= _NEGLIGIBLE_TAIL * np.abs(terms[0]).sum():
            return inside
        if np.sum(self.masses[0] * (self._stretch <= 1)) > _TAIL:
            return np.full(2, np.nan)
        if (decay := outer / before) < _CLEAR_DECAY:
            # What is left of a power tail is a geometric series.
            return inside + last * decay / (1 - decay)
        return np.full(2, np.nan if decays(np.log(before), np.log(outer)) else np.inf)


def _joined(dist: Frozen, x: Array) -> tuple[Array, Array]:
    """Return the log of the line that joins the masses, and the upper integer's share in it."""
    lower, share = np.divmod(x, 1)
    integers, at = np.unique([lower, lower + 1], return_inverse=True)
    below, above = dist.logpmf(integers)[at] + np.log([1 - share, share])
    logs = np.logaddexp(below, above)
    return logs, np.exp(above - logs)
