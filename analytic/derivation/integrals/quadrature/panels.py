"""Adaptive Clenshaw-Curtis quadrature of many lines at once, in logs.

A line is cut into panels, each with a polynomial through 17 Chebyshev nodes. A panel is halved
while its last coefficients are large, or while a narrow peak may hide between its nodes. A rule
that includes a panel's ends cannot miss a jump inside it, and its polynomial gives the CDF.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from analytic.spec import Array

ORDER = 16
NODES = -np.cos(np.pi * np.arange(ORDER + 1) / ORDER)
TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(NODES, ORDER))


def _weights(nodes: Array) -> Array:
    integrals = [2 / (1 - k**2) if k % 2 == 0 else 0.0 for k in range(len(nodes))]
    return integrals @ np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))


WEIGHTS = _weights(NODES)
COARSE_WEIGHTS = np.zeros(ORDER + 1)
COARSE_WEIGHTS[::2] = _weights(NODES[::2])

_MOST_ROUNDS = 48
_FINEST_AT_AN_EDGE = 0.02
_MOST_PANELS_IN_A_LINE = 2_000
# Splitting that has not helped this many times in a row is chasing noise.
_MOST_STALLS = 2
# A relative error from which on a panel counts as rough.
_NEARLY_SMOOTH = 1e-3
# A peak is resolved once its neighbours are within this of it, in the log.
_RESOLVED = 1.5
# A peak this far below the highest is followed only if it is steep enough to hide as high a one.
_DEEP = 60.0
# If a move by `_NUDGE` of a panel changes the log by this share of a dip, the dip is rounding.
_NUDGE, _JUMP_SHARE = 1e-9, 1e-3
# A polynomial that is off by this share between its nodes has missed a feature.
_MISSED_MISFIT, _MOST_MISSED = 1e-6, 200

#: Given lines and points on them, return the logs of the integrands, their relative noise, and
#: labels to keep. The first integrand is the density. Its log is NaN where it cannot be computed.
type Integrand = Callable[[Array, Array], tuple[Array, Array, Array]]


@dataclass(frozen=True, eq=False)
class Panels:
    """Intervals from `left` to `right`, sorted along each `line`, with the values at their nodes.

    `logs`, `noise` and `labels` have the axes panel and node, and `logs` then the integrand.
    """

    line: Array
    left: Array
    right: Array
    logs: Array
    noise: Array
    labels: Array

    @classmethod
    def of(cls, integrand: Integrand, line: Array, left: Array, right: Array) -> Self:
        positions = (left + right)[:, None] / 2 + (right - left)[:, None] / 2 * NODES
        found = integrand(np.repeat(line, len(NODES)), positions.ravel())
        return cls(line, left, right, *(v.reshape(*positions.shape, *v.shape[1:]) for v in found))

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        both = cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))
        return both.take(np.lexsort([both.left, both.line]))

    def take(self, which: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def half(self) -> Array:
        return (self.right - self.left) / 2

    @property
    def positions(self) -> Array:
        return (self.left + self.half)[:, None] + self.half[:, None] * NODES

    @cached_property
    def firsts(self) -> Array:
        """The first panel of each line."""
        return np.flatnonzero(np.diff(self.line, prepend=-1))

    @cached_property
    def rank(self) -> Array:
        """For each panel, its line's position among the lines."""
        return np.cumsum(np.diff(self.line, prepend=-1) != 0) - 1

    @cached_property
    def known(self) -> Array:
        """The logs, with an undefined value counted as a density of zero."""
        return np.where(np.isnan(self.logs), -np.inf, self.logs)

    @cached_property
    def log_scale(self) -> Array:
        """The largest log of each line and integrand."""
        return np.nan_to_num(
            np.maximum.reduceat(self.known.max(axis=1), self.firsts), neginf=-1e300
        )

    @cached_property
    def scaled(self) -> Array:
        """The integrands, each over its largest value on the line."""
        return np.exp(self.known - self.log_scale[self.rank, None])

    def by_line(self, values: Array) -> Array:
        return np.add.reduceat(values, self.firsts)

    @cached_property
    def masses(self) -> Array:
        """The integral of `scaled` over each panel."""
        return self.half[:, None] * (WEIGHTS @ self.scaled)

    @cached_property
    def log_totals(self) -> Array:
        return np.log(self.by_line(self.masses)) + self.log_scale

    @cached_property
    def errors(self) -> Array:
        """What the polynomials leave out, going by their last coefficients."""
        return self.half[:, None] * np.abs(TO_COEFFICIENTS[-3:] @ self.scaled).max(axis=1)

    @cached_property
    def rounding(self) -> Array:
        noise = np.where(self.scaled[..., 0] > 0, self.noise, 0.0)
        return self.half[:, None] * (WEIGHTS @ (self.scaled * noise[..., None]))

    @cached_property
    def edges(self) -> Array:
        """Flag the nodes at the end of a line, or beside a node whose value is undefined."""
        undefined = np.pad(np.isnan(self.logs[..., 0]), ((0, 0), (1, 1)))
        undefined[self.firsts, 0] = undefined[self.firsts - 1, -1] = True
        return (undefined[:, :-2] | undefined[:, 2:]) & ~undefined[:, 1:-1]

    def share(self, amounts: Array) -> Array:
        """Add up an amount for each panel, as a share of its line's mass."""
        return np.nan_to_num(self.by_line(amounts) / self.by_line(self.masses[:, 0]))

    @cached_property
    def _irreducible(self) -> Array:
        return self.rounding + np.sum(self.scaled * self.edges[..., None], axis=1)

    @property
    def irreducible_error(self) -> Array:
        """Each line's relative error that no splitting removes: rounding, and mass beyond edges."""
        return self.share(self._irreducible[:, 0])

    @property
    def relative_errors(self) -> Array:
        """The whole error of each line and integrand."""
        errors = self.by_line(self.errors + self._irreducible)
        return np.nan_to_num(errors / self.by_line(self.masses))

    def beyond_the_last(self, flags: Array) -> Array:
        """Flag the nodes that have none of the flagged ones between them and an end of the line."""
        counts = np.cumsum(flags).reshape(flags.shape)
        before = (counts - flags)[self.firsts, 0][self.rank, None]
        at_the_end = counts[np.roll(self.firsts - 1, -1), -1][self.rank, None]
        return (counts == before) | (counts - flags == at_the_end)

    @property
    def error_parts(self) -> Array:
        """Each line's error from roughness, from rounding, at its ends, and beside NaNs."""
        ends = np.zeros(self.edges.shape, dtype=bool)
        ends[self.firsts, 0] = ends[self.firsts - 1, -1] = True
        cut = [np.sum(self.scaled[..., 0] * (self.edges & at), axis=1) for at in (ends, ~ends)]
        return np.array([*map(self.share, [self.errors[:, 0], self.rounding[:, 0], *cut])])


def _hidden_peaks(panels: Panels, highest_log: float) -> tuple[Array, Array]:
    """Return the local maxima that may be far higher between the nodes, and their lower neighbours.

    The log density shows the way to a narrow mode even where the density itself is nothing.
    Nodes are counted flat, without each panel's last, which is the next one's first.
    """
    logs, noise = panels.logs[:, :-1, 0].ravel(), panels.noise[:, :-1].ravel()
    line = np.repeat(panels.line, ORDER)
    before, here, after = logs[:-2], logs[1:-1], logs[2:]
    highest = here >= np.maximum(before, after)
    # Beside a zero, the fall on the other side shows how much higher the edge may be.
    before, after = (np.where(side == -np.inf, np.inf, side) for side in (before, after))
    drop = here - np.minimum(before, after)
    # The totals of many lines make another line, to which their roughness must not look like peaks.
    depth = highest_log - here - _DEEP
    needed = np.maximum(_RESOLVED, depth if len(panels.firsts) == 1 else (depth - 3 * _DEEP) / 10)
    local_noise = noise[:-2] + noise[1:-1] + noise[2:]
    # Noisy values have many false peaks, so only one that could be the highest is followed.
    needed = (
        np.where(local_noise < _NEARLY_SMOOTH, needed, np.maximum(needed, highest_log - here))
        + 4 * local_noise
    )
    peaks = highest & np.isfinite(drop) & (drop > needed)
    (at,) = np.nonzero(peaks & (line[:-2] == line[2:]))
    return at + 1, np.where(before[at] < after[at], at, at + 2)


def _with_measured_noise(panels: Panels, integrand: Integrand, highest_log: float) -> Panels:
    """Where a panel has several peaks, see whether the dips between them are only rounding.

    The size of a density's terms does not show what cancels inside one, as in a covariance matrix.
    """
    peaks, dips = _hidden_peaks(panels, highest_log)
    crowded = np.bincount(dips // ORDER)[dips // ORDER] > 1
    if not crowded.any():
        return panels
    peak, (panel, node) = np.divmod(peaks[crowded], ORDER), np.divmod(dips[crowded], ORDER)
    nudged = panels.positions[panel, node] + _NUDGE * panels.half[panel]
    lows = panels.known[panel, node, 0]
    drops = panels.known[*peak, 0] - lows
    jumps = np.abs(integrand(panels.line[panel], nudged)[0][:, 0] - lows) > _JUMP_SHARE * drops
    noise = panels.noise.copy()
    noise[panel, node] += np.isin(panel, panel[jumps]) * drops
    return replace(panels, noise=noise)


def _too_rough(panels: Panels, tolerance: float, least: Array | float) -> Array:
    """Flag the panels whose error exceeds the tolerance by more than their rounding."""
    level = np.maximum(panels.log_totals.max(axis=0), least)
    allowed = tolerance * np.exp(level - panels.log_scale[panels.rank])
    rough = panels.errors > allowed + panels.rounding
    # A moment that does not exist would be chased into the jump where the digits end.
    rough[:, 1:] &= np.isfinite(panels.logs[..., :1]).all(axis=1)
    rough[:, 1:] &= panels.rounding[:, 1:] < _NEARLY_SMOOTH * panels.masses[:, 1:]
    # Where the digits end the density is quantised, and what lies beyond counts as error anyway.
    ragged = np.isnan(panels.logs[..., 0]).any(axis=1) & (panels.half < _FINEST_AT_AN_EDGE)
    return rough.any(axis=1) & ~ragged


def _only_noise(unsplit: Panels, halves: Panels) -> Array:
    """Flag panels that were nearly smooth, and whose halves are both as rough as they were."""
    before, after = (np.max(p.errors / p.masses, axis=1) for p in (unsplit, halves))
    return (before < _NEARLY_SMOOTH) & (after.reshape(-1, 2).min(axis=1) > before / 4)


def integrate(
    integrand: Integrand, edges: Array, tolerance: float, least: Array | float = -np.inf
) -> Panels:
    """Integrate a line for each row of `edges`, splitting the panels between them as needed.

    The error is relative to the largest integral, or to exp(`least`) if that is more.
    """
    line = np.repeat(np.arange(len(edges)), edges.shape[1] - 1)
    left, right = edges[:, :-1].ravel(), edges[:, 1:].ravel()
    panels = Panels.of(integrand, line[left < right], left[left < right], right[left < right])
    stalls = np.zeros(len(panels.line), dtype=int)
    for _ in range(_MOST_ROUNDS):
        highest_log = max(panels.log_totals[:, 0].max(), np.ravel(least)[0])
        panels = _with_measured_noise(panels, integrand, highest_log)
        split = _too_rough(panels, tolerance, least) & (stalls < _MOST_STALLS)
        peaks, _ = _hidden_peaks(panels, highest_log)
        split[peaks // ORDER] = split[(peaks - 1) // ORDER] = True
        split &= panels.half > 1e-14 * np.maximum(np.abs(panels.left), 1e-3)
        split &= np.bincount(panels.rank)[panels.rank] < _MOST_PANELS_IN_A_LINE
        if not split.any():
            break
        old = panels.take(split)
        middle = old.left + old.half
        ends = np.c_[old.left, middle].ravel(), np.c_[middle, old.right].ravel()
        new = Panels.of(integrand, np.repeat(old.line, 2), *ends)
        stalled = np.repeat(np.where(_only_noise(old, new), stalls[split] + 1, 0), 2)
        kept = panels.take(~split)
        order = np.lexsort([np.r_[kept.left, new.left], np.r_[kept.line, new.line]])
        panels, stalls = Panels.joined(kept, new), np.r_[stalls[~split], stalled][order]
    return panels


def missed(panels: Panels, integrand: Integrand, count: int) -> Array:
    """Try one line at `count` points across its mass. Return those that its polynomials miss."""
    shares = np.exp(log_weights(panels)).ravel()
    if not count or not shares.sum() > 0:
        return np.zeros(0)
    # Each node stands for a stretch of its panel that is as long as its weight.
    ends = (panels.left[:, None] + panels.half[:, None] * np.cumsum(WEIGHTS)).ravel()
    below = np.r_[0, np.cumsum(shares)]
    t = np.interp((np.arange(count) + 0.5) / count, below, np.r_[panels.left[0], ends])
    k = np.minimum(np.searchsorted(panels.right, t), len(panels.right) - 1)
    coefficients = TO_COEFFICIENTS @ panels.scaled[..., 0].T
    local = (t - panels.left[k]) / panels.half[k] - 1
    expected = chebyshev.chebval(local, coefficients[:, k], tensor=False)
    logs, noise, _ = integrand(np.zeros(count, dtype=int), t)
    gaps = np.abs(np.exp(logs[:, 0] - panels.log_scale[0, 0]) - expected)
    known_error = (panels.errors[:, 0] / panels.half)[k]
    allowed = (_MISSED_MISFIT + 10 * noise) * np.abs(expected) + 30 * known_error
    off = t[gaps > allowed]
    return off[:: len(off) // _MOST_MISSED + 1]


def log_weights(panels: Panels, rule: Array = WEIGHTS) -> Array:
    """Return each node's log share of its line's mass."""
    totals = np.nan_to_num(panels.log_totals[panels.rank, :1], neginf=0.0)
    return panels.known[..., 0] + special.xlogy(1, panels.half[:, None] * rule) - totals
