"""What a quadrature says of its own numbers: their marginals, and independent draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from analytic.derivation.panels import TO_COEFFICIENTS, WEIGHTS
from analytic.derivation.quadrature import Quadrature
from analytic.distributions.mixture import Entries, invert
from analytic.numerics.coordinates import Coordinates
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points

# Rejection sampling may cut off this share of the mass, where the proposal is thinnest.
_CUT_OFF = 1e-4
_FIRST_PROPOSALS = 4_000


class Curve:
    """The marginal of a quadrature's first axis, from its panels' polynomials."""

    def __init__(self, quadrature: Quadrature) -> None:
        self.quadrature, self.panels = quadrature, quadrature.outer
        plane, panels = quadrature.plane, self.panels
        self.low, self.high = plane.low[0], plane.high[0]
        self._chart = Coordinates({"x": FreeVariable((), "box", self.low, self.high)})
        total = panels.masses[:, 0].sum()
        self._density = TO_COEFFICIENTS @ panels.heights[..., 0].T / total
        self._integral = chebyshev.chebint(self._density, lbnd=-1) * panels.half
        self._below = np.r_[0, np.cumsum(panels.masses[:, 0])] / total

    def _within(self, t: Array, coefficients: Array) -> tuple[Array, Array]:
        panels = self.panels
        k = np.minimum(np.searchsorted(panels.right, t), len(panels.right) - 1)
        local = np.clip((t - panels.left[k]) / panels.half[k] - 1, -1, 1)
        return k, chebyshev.chebval(local, coefficients[:, k], tensor=False)

    def _cdf_in_t(self, t: Array, _entry: Array | None = None) -> Array:
        k, inside = self._within(t, self._integral)
        return np.clip(self._below[k] + inside, 0, 1)

    def density_in_t(self, t: Array) -> Array:
        return np.maximum(self._within(t, self._density)[1], 0)

    def points_at(self, t: Array) -> Points:
        """Return the variable's values, for a quadrature of one axis."""
        found = self.quadrature
        return found.plane.points(found.place(0, found.peak.place[0], t)[:, None])

    def _located(self, x: Array) -> tuple[Array, Array]:
        free = self._chart.to_free({"x": np.clip(x, self.low, self.high)})
        centre, scale = self.quadrature.peak.place[0], self.quadrature.scales[0]
        return free, np.arcsinh((free[:, 0] - centre) / scale)

    def cdf(self, x: Array) -> Array:
        return self._cdf_in_t(self._located(x)[1])

    def pdf(self, x: Array) -> Array:
        free, t = self._located(x)
        slope = self.quadrature.scales[0] * np.cosh(t) * np.exp(self._chart.log_jacobian(free))
        density = self.density_in_t(t) / slope
        return np.where((t > self.panels.left[0]) & (t < self.panels.right[-1]), density, 0.0)

    def free_at(self, q: Array) -> Array:
        k = np.clip(np.searchsorted(self._below, q) - 1, 0, len(self.panels.left) - 1)
        t = invert(self._cdf_in_t, q, k, self.panels.left[k], self.panels.right[k])
        return self.quadrature.place(0, self.quadrature.peak.place[0], t)

    def ppf(self, q: Array) -> Array:
        x = self._chart.to_points(self.free_at(q)[:, None])["x"]
        return np.select([q == 0, q == 1], [self.low, self.high], x)


@dataclass(frozen=True, eq=False)
class Curves(Entries):
    """`curve` gives an entry's marginal. For a second axis, that takes a quadrature of its own."""

    known_moments: tuple[Array, Array]
    curve: Callable[[int], Curve]

    @property
    def moments(self) -> tuple[Array, Array]:
        return self.known_moments

    def _each(self, read: Callable[[Curve, Array], Array], values: Array, entry: Array) -> Array:
        result = np.zeros(len(values))
        for one in np.unique(entry):
            result[entry == one] = read(self.curve(int(one)), values[entry == one])
        return result

    def cdf(self, x: Array, entry: Array) -> Array:
        return self._each(Curve.cdf, x, entry)

    def pdf(self, x: Array, entry: Array) -> Array:
        return self._each(Curve.pdf, x, entry)

    def ppf(self, q: Array, entry: Array) -> Array:
        return self._each(Curve.ppf, q, entry)

    def cdf_error(self, x: Array, entry: Array) -> Array:
        return self._each(lambda curve, at: np.full(len(at), curve.quadrature.error), x, entry)


@dataclass(frozen=True, eq=False)
class Draws:
    """Independent draws of a quadrature's axes.

    One axis is drawn by inverting its CDF. Two are drawn by rejection from a staircase that has a
    step for each node, slanted to follow the ridge.
    """

    quadrature: Quadrature

    @cached_property
    def _ridge(self) -> Array:
        """The second axis at the highest node of each line."""
        found = self.quadrature
        heights = found.lines.known[..., 0].ravel() - np.log(np.cosh(found.lines.places.ravel()))
        order = np.lexsort([heights, found.line_of_node])
        return found.free[order[np.flatnonzero(np.diff(found.line_of_node, append=-1))], 1]

    @cached_property
    def _slanted(self) -> bool:
        """With several modes the highest jumps about, and is no ridge to follow."""
        found = self.quadrature
        shares = np.bincount(found.line_of_node, np.exp(found.log_shares()))
        jumps = np.abs(np.diff(self._ridge - found.centre_of(found.first))) / found.scales[1]
        return bool(np.minimum(shares[1:], shares[:-1]) @ (jumps > 1) < 1e-4)

    def _middle(self, first: Array) -> Array:
        found = self.quadrature
        return (
            np.interp(first, found.first, self._ridge) if self._slanted else found.centre_of(first)
        )

    def _propose(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return points, and the ratio of the density to the staircase at each."""
        found, log_shares = self.quadrature, self.quadrature.log_shares()
        node = rng.choice(len(log_shares), count, p=np.exp(log_shares))
        line = found.line_of_node[node]
        log_proposal, t = log_shares[node], []
        for panels, index, scale in zip(
            (found.outer, found.lines), (line, node), found.scales, strict=True
        ):
            panel, k = np.divmod(index, len(WEIGHTS))
            along = np.cumsum(WEIGHTS)[k] - WEIGHTS[k] * rng.random(count)
            t.append(panels.left[panel] + panels.half[panel] * along)
            log_proposal -= np.log(panels.half[panel] * WEIGHTS[k] * scale * np.cosh(t[-1]))
        first, of_line = found.place(0, found.peak.place[0], t[0]), found.first[line]
        second = found.place(1, found.centre_of(of_line), t[1])
        free = np.c_[first, second + self._middle(first) - self._middle(of_line)]
        logs = found.plane.log_density(free, found.peak.height)[0]
        return free, np.nan_to_num(np.exp(logs - found.log_total - log_proposal))

    def __call__(self, count: int, rng: np.random.Generator) -> Array:
        if self.quadrature.size == 1:
            return Curve(self.quadrature).free_at(rng.random(count))[:, None]
        batches: list[Sequence[Array]] = []
        wanted = max(_FIRST_PROPOSALS, count)
        while True:
            batches.append([*self._propose(wanted, rng), rng.random(wanted)])
            free, ratios, levels = map(np.concatenate, zip(*batches, strict=True))
            ordered = np.sort(ratios)[::-1]
            above = np.cumsum(ordered) - ordered * np.arange(1, len(ordered) + 1)
            ceiling = ordered[above <= _CUT_OFF * ordered.sum()][-1]
            kept = free[levels * ceiling < ratios]
            if len(kept) >= count:
                return kept[:count]
            wanted = int(1.1 * (count - len(kept)) * ceiling) + 50
