"""The CDF and the moments of a univariate distribution, by quadrature of its density or mass.

Only the predictive's density was checked against PyMC, so its own CDF and moments are not used. A
sum over the integers equals the integral of the straight lines that join its terms, so one adaptive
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
_INTEGER_EDGES = 256
# Of each panel, as a share of the mass: well below the last digit that is printed.
_TOLERANCE = 1e-8
# A tail's decay is read from the two outermost bands, each of this many doublings.
_BAND_DOUBLINGS = 6
# If those two bands hold more of the mass than this, the tail has not begun.
_MOST_TAIL_MASS = 1e-4
# An infinite moment and a huge one cannot be told apart unless the tail clearly decays.
_CLEAR_DECAY = 0.9
# A tail with less than this share of a moment is ignored.
_NEGLIGIBLE_TAIL = 1e-12


class Integral:
    """A distribution as quadrature `masses` on `nodes`, by side of an integer, panel and node.

    The `landmarks` are values across its bulk. They become edges of panels, to which are added
    edges at doubling distances from the centre, and at halving distances from each bound.
    """

    def __init__(self, dist: Frozen, landmarks: Array, *, discrete: bool) -> None:
        low, high = (float(np.squeeze(bound)) for bound in dist.support())
        landmarks = np.clip(landmarks[np.isfinite(landmarks)], low, high)
        centre = np.sort(landmarks)[len(landmarks) // 2] if len(landmarks) else max(low, 0.0)
        gaps = np.abs(landmarks - centre)
        # Landmarks within rounding of the centre say nothing of the width.
        width = min(gaps[gaps > 1e3 * np.spacing(abs(centre))], default=1.0)
        reach = _DISCRETE_REACH if discrete else _REACH
        doublings = 2.0 ** np.arange(reach + 1)
        edges = [landmarks, centre - width * doublings, centre + width * doublings]
        if discrete:
            low, high = low - 1, high + 1
            edges += [
                landmarks - 1,
                landmarks + 1,
                centre + np.arange(-_INTEGER_EDGES, _INTEGER_EDGES),
            ]
        edges += [np.r_[end, end + (centre - end) / doublings] for end in (low, high)]
        cuts = np.round(np.concatenate(edges)) if discrete else np.concatenate(edges)
        cuts = np.unique(np.clip(cuts[np.isfinite(cuts)], low, high))

        def integrand(_line: Array, x: Array) -> tuple[Array, Array, Array]:
            logs, upper_share = _interpolated(dist, x) if discrete else (dist.logpdf(x), 0 * x)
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
        self._positions = self.nodes if discrete else middles
        # Each panel's band of distance from the centre, counted from the outermost, which is 0.
        self._band = (reach - np.log2(np.abs(middles - centre) / width)) // _BAND_DOUBLINGS

    def below(self, value: float) -> Array:
        """Return the mass strictly below one of the landmarks, or for counts below any integer."""
        return np.array([np.sum(masses * (self._positions < value)) for masses in self.masses])

    def expectation(self, values: Array) -> Array:
        """Return the mean of a function's `values` at the nodes.

        It is infinite if the tails do not decay, and NaN if they decay too slowly to say.
        """
        terms = np.where(np.greater(self.masses, 0), values * self.masses, 0)
        inside, last = (np.sum(terms * at, (1, 2, 3)) for at in (self._band >= 0, self._band == 0))
        outer, before = (np.sum(np.abs(terms[0]) * (self._band == k)) for k in (0, 1))
        if outer <= _NEGLIGIBLE_TAIL * np.abs(terms[0]).sum():
            return inside
        if np.sum(self.masses[0] * (self._band <= 1)) > _MOST_TAIL_MASS:
            return np.full(2, np.nan)
        if (decay := outer / before) < _CLEAR_DECAY:
            # What is left of a power tail is a geometric series.
            return inside + last * decay / (1 - decay)
        return np.full(2, np.nan if decays(np.log(before), np.log(outer)) else np.inf)


def _interpolated(dist: Frozen, x: Array) -> tuple[Array, Array]:
    """Return the log of the line that joins the masses, and the upper integer's share in it."""
    lower, share = np.divmod(x, 1)
    integers, at = np.unique([lower, lower + 1], return_inverse=True)
    below, above = dist.logpmf(integers)[at] + np.log([1 - share, share])
    logs = np.logaddexp(below, above)
    return logs, np.exp(above - logs)
