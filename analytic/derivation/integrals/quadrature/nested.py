"""Integrates one or two continuous parameters: along the second for each node of the first.

Each unconstrained axis is written as centre + 2 sd sinh(t), so that a few panels in t span the peak
and any tail, and `panels.integrate` works in t. The inner axis is centred on the ridge of the main
mode. The first two absolute moments are integrated along with the density, so that the panels suit
them too. The outermost nodes show whether the integral, or a moment, is infinite.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from analytic.derivation.integrals.quadrature.ends import stop_short_of_rounding
from analytic.derivation.integrals.quadrature.panels import (
    COARSE_WEIGHTS,
    WEIGHTS,
    Panels,
    integrate,
    log_weights,
    missed,
)
from analytic.derivation.integrals.quadrature.plane import Plane
from analytic.numerics.logspace import log_sum
from analytic.numerics.tolerances import DEEPEST
from analytic.probing.ascent import Peak
from analytic.probing.effort import FLAT, LEVEL_TAIL, Stopped, Unconverged, cheap_count, improper
from analytic.probing.tails import fails_to_decay
from analytic.spec import Array

#: A result whose relative error may be larger than this is not given.
LARGEST_ERROR = 1e-3
# Below a panel's tolerance, the estimate of the error is no bound.
_LEAST_ERROR = 1e-11
# For each panel, by the number of axes. The estimates are cautious: true errors are far smaller.
_TOLERANCES = {1: (1e-11,), 2: (1e-7, 1e-7)}
_SCALE_IN_SDS = 2.0
# The panels' first edges in t, on each side of 0, by the number of axes.
_FIRST_EDGES = {
    1: np.r_[np.arange(0, 8, 0.25), 8, 10, 12, 16, 24, 32, 48, 64, 96],
    2: np.array([0, 1, 2.2, 4.4, 12]),
}
# The moments use hypot(distance, this), which unlike an absolute value has no kink.
_SMOOTHING_WIDTHS = 4.0
# Noise beyond this, and far beyond the peak's, means that the digits are running out.
_LARGEST_NOISE = 1e-5
# An inner line with undefined nodes and a larger relative error is itself undefined.
_LARGEST_LINE_ERROR = 0.3
# Lines this far below the total, in the log, are not asked whether a moment exists along them.
_LIGHT_LINE = 30.0
# In sds of a further mode: where it gets panel edges, and how far its ridge is followed.
_EDGES_AT_A_MODE, _RIDGE_LENGTH = (-6, 0, 6), 8
# In units of the rounding of the peak's position.
_NARROWEST_PEAK = 64
# In the order of `Panels.error_parts`.
_FAULTS = (
    "the density is too rough",
    "the density is too noisy",
    "a tail is too long for floating point",
    "the density is undefined, or has lost its digits, where it has mass",
)
#: The most points at which one quadrature evaluates the density.
MOST_EVALUATIONS = 1_500_000


class Quadrature:
    """The finished integral, with its `log_total` and relative `error`.

    `outer` has the panels of the first axis, and `lines` those of the second, with a line for each
    outer node. The nodes are those of `lines`; with one axis that is `outer` itself.
    """

    def __init__(self, plane: Plane, peaks: Sequence[Peak]) -> None:
        self.plane, self.size, self.names = plane, len(plane.axes), plane.names
        self.peaks = peaks
        self.peak = peak = peaks[0]
        if not np.isfinite(peak.log_density):
            raise Stopped(f"the density of {self.names} could not be computed to enough digits")
        if peak.flat:
            raise improper(self.names, FLAT)
        # Every distance would count as far, and the rise away from the corner as an endless tail.
        narrowest = _NARROWEST_PEAK * plane.density.epsilon * np.abs(peak.position)
        if np.any(np.diag(peak.root) < narrowest):
            raise Unconverged(f"the peak of {self.names} is in a corner, or narrower than rounding")
        stop_short_of_rounding(plane, peak)
        self.scales = _SCALE_IN_SDS * np.diag(peak.root)
        self._evaluations = 0
        self._batches: list[Panels] = []
        self._largest_logs = np.full(1 + 2 * self.size, -np.inf)
        integrand = self._line_totals if self.size == 2 else self._single_axis
        edges = self._edges(0, peak.position[:1])
        self.outer = integrate(integrand, edges, _TOLERANCES[self.size][0])
        if self.size == 1:
            self._refine_missed_features()
        self.lines = self._kept_lines() if self.size == 2 else self.outer
        self.log_total = float(self.outer.log_totals[0, 0])
        self._require_proper()
        self.error = max(float(self.outer.relative_errors[0, 0]), _LEAST_ERROR)
        if not self.error <= LARGEST_ERROR:
            fault = self._main_fault()
            # Quasi-Monte Carlo assumes no smoothness, and can mend none of the other faults.
            raise (Unconverged if fault == _FAULTS[0] else Stopped)(
                f"the integral over {self.names} could not be computed to {LARGEST_ERROR:g}: "
                f"{fault}"
            )

    def _main_fault(self) -> str:
        """Name the largest part of the error."""
        parts = self.outer.error_parts[:, 0]
        if self.size == 2:
            # The lines' own errors are the outer nodes' noise, so they are counted only once.
            parts[1] = 0
            parts += self.lines.error_parts @ np.exp(log_weights(self.outer)).ravel()
        return _FAULTS[np.nan_to_num(parts).argmax()]

    def _refine_missed_features(self) -> None:
        """Look between the nodes for narrow features, and integrate again with a node in each."""
        positions = missed(self.outer, self._single_axis, cheap_count(self.plane.density.cost))
        if len(positions):
            edges = np.unique(np.r_[self.outer.left, self.outer.right, positions])
            self.outer = integrate(self._single_axis, edges[None], _TOLERANCES[1][0])

    def position(self, axis: int, centre: Array | float, t: Array) -> Array:
        return centre + self.scales[axis] * np.sinh(t)

    def centre_of(self, first: Array) -> Array:
        """Return the middle of the second axis for each position on the first."""
        (a, b), root = self.peak.position, self.peak.root
        # The ridge is followed only as far as it is likely to be straight.
        limit = np.inf if self.plane.real.all() else 30 * root[0, 0]
        middle = b + root[1, 0] / root[0, 0] * np.clip(first - a, -limit, limit)
        return np.clip(middle, *self.plane.ends[:, 1])

    def _edges(self, axis: int, first: Array) -> Array:
        """Return the first edges of the lines through `first`. Each mode lies on one of them."""
        centres = self.centre_of(first) if axis else first
        at = [end + 0 * first for end in self.plane.ends[:, axis]]
        for other in self.peaks[1:]:
            # On the second axis, a mode's ridge is followed for as long as it has mass.
            scores = axis * (first - other.position[0]) / other.root[0, 0]
            middle = other.position[axis] + other.root[axis, 0] * scores
            middle = np.where(np.abs(scores) < _RIDGE_LENGTH, middle, -np.inf)
            at += [middle + step * other.root[axis, axis] for step in _EDGES_AT_A_MODE]
        marks = np.arcsinh((np.transpose(at) - centres[:, None]) / self.scales[axis])
        one_side = _FIRST_EDGES[self.size]
        fixed = np.r_[-one_side, one_side] + np.zeros((len(centres), 1))
        return np.sort(np.clip(np.hstack([fixed, marks]), marks[:, :1], marks[:, 1:2]), axis=1)

    def _integrands(self, free: Array, t: Array) -> tuple[Array, Array]:
        """Return the logs of the density in t, and of it times each |x| and x^2; and the noise."""
        plane, peak = self.plane, self.peak
        self._evaluations += len(free)
        if self._evaluations > MOST_EVALUATIONS:
            raise Unconverged(
                f"the integral over {self.names} needs over {MOST_EVALUATIONS:,} nodes"
            )
        logs, noise = plane.log_density(free, peak.log_density)
        logs = logs + np.log(self.scales * np.cosh(t)).sum(axis=1)
        around = peak.position + np.outer([0, 1], np.linalg.norm(peak.root, axis=1))
        middle, side = plane.constrained(around)
        standardised = (plane.constrained(free) - middle) / (side - middle)
        sizes = np.log(np.hypot(standardised, _SMOOTHING_WIDTHS))
        # The nodes themselves are rounded, which matters for a narrow peak far from zero.
        spacing = plane.density.epsilon * (np.abs(free) + ~plane.real)
        sensitivity = np.max(spacing / (self.scales * np.cosh(t)), axis=1)
        noise = noise + sensitivity * (1 + np.sqrt(np.clip(peak.log_density - logs, 0, DEEPEST)))
        logs = np.where(sensitivity < 0.01, logs, np.nan)
        extra = np.c_[np.zeros(len(free)), sizes, 2 * sizes]
        return logs[:, None] + np.nan_to_num(extra, posinf=0.0), np.nan_to_num(noise)

    def _single_axis(self, _line: Array, t: Array) -> tuple[Array, Array, Array]:
        free = self.position(0, self.peak.position[0], t)
        return *self._integrands(free[:, None], t[:, None]), np.zeros(len(t), dtype=int)

    def _line_totals(self, _line: Array, outer_t: Array) -> tuple[Array, Array, Array]:
        """The outer integrand of two axes: the inner integral at each of `outer_t`."""
        first = self.position(0, self.peak.position[0], outer_t)
        centres = self.centre_of(first)

        def integrand(line: Array, t: Array) -> tuple[Array, Array, Array]:
            free = np.c_[first[line], self.position(1, centres[line], t)]
            return *self._integrands(free, np.c_[outer_t[line], t]), np.zeros(len(t), dtype=int)

        lines = integrate(integrand, self._edges(1, first), _TOLERANCES[2][1], self._largest_logs)
        self._largest_logs = np.maximum(self._largest_logs, lines.log_totals.max(axis=0))
        offset = sum(len(batch.firsts) for batch in self._batches)
        self._batches.append(replace(lines, line=lines.line + offset))
        undefined = lines.by_line(np.isnan(lines.logs[..., 0]).sum(axis=1)) > 0
        inaccurate = lines.irreducible_error > _LARGEST_LINE_ERROR
        undefined &= np.isinf(lines.log_totals[:, 0]) | inaccurate
        logs = np.where(undefined[:, None], np.nan, lines.log_totals)
        return logs, np.minimum(lines.relative_errors[:, 0], 1), offset + np.arange(len(first))

    def _kept_lines(self) -> Panels:
        """Return the lines of the final outer nodes, numbered in those nodes' order."""
        every = Panels.joined(*self._batches)
        position = np.full(len(every.firsts), -1)
        position[self.outer.labels.ravel()] = np.arange(self.outer.labels.size)
        renumbered = replace(every, line=position[every.line])
        self._batches.clear()
        return Panels.joined(renumbered.take(renumbered.line >= 0))

    @cached_property
    def first(self) -> Array:
        """The outer nodes' points on the first axis."""
        return self.position(0, self.peak.position[0], self.outer.positions.ravel())

    @cached_property
    def free(self) -> Array:
        """The nodes, as rows of unconstrained coordinates."""
        if self.size == 1:
            return self.first[:, None]
        first = self.first[self.line_of_node]
        return np.c_[first, self.position(1, self.centre_of(first), self.lines.positions.ravel())]

    @cached_property
    def line_of_node(self) -> Array:
        return np.repeat(self.lines.line, len(WEIGHTS))

    def log_shares(self, coarse: bool = False) -> Array:
        """Return the nodes' normalised log weights, by the full or the `coarse` rule."""
        rule = COARSE_WEIGHTS if coarse else WEIGHTS
        logs = log_weights(self.lines, rule).ravel()
        if self.size == 2:
            logs = logs + log_weights(self.outer, rule).ravel()[self.line_of_node]
        return logs - special.logsumexp(logs)

    @cached_property
    def moment_errors(self) -> Array:
        """The relative errors of the first axis's mean and variance.

        The integrands that led the splitting go by the peak's width, which is not the sd.
        """
        outer, shares = self.outer, np.exp(log_weights(self.outer)).ravel()
        values = self.plane.constrained(self.first[:, None] + np.zeros(self.size))[:, 0]
        gaps = np.abs(values - shares @ values)
        sizes = np.log([np.hypot(gaps, _SMOOTHING_WIDTHS * shares @ gaps), gaps]).T * [1, 2]
        logs = outer.logs[..., :1] + sizes.reshape(*outer.noise.shape, 2)
        return replace(outer, logs=logs).relative_errors[0]

    def _outermost(self, panels: Panels, axis: int, free: Array) -> Array:
        """Flag the nodes at an end of the axis, or past the last that has enough digits."""
        # A light line's total is rough because it was not refined, which is no loss of digits.
        noise = (
            panels.noise
            if panels is self.lines
            else self.lines.irreducible_error.reshape(-1, len(WEIGHTS))
        )
        at_peak = noise.ravel()[panels.known[..., 0].argmax()]
        usual = _LARGEST_NOISE if self.plane.density.exact else LARGEST_ERROR
        sound = (noise <= max(usual, 1e3 * at_peak)) & np.isfinite(panels.logs[..., 0])
        # Digits may come back, where a model changes to a limiting form.
        fading = panels.beyond_the_last(sound)
        beyond = self.plane.near_the_ends(free[:, None] + np.zeros(self.size))[:, axis]
        return ((fading | panels.edges).ravel() | beyond) & np.isfinite(panels.logs[..., 0]).ravel()

    @cached_property
    def _outermost_of(self) -> Sequence[Array]:
        inner = [self._outermost(self.lines, 1, self.free[:, 1])] if self.size == 2 else []
        return [self._outermost(self.outer, 0, self.first), *inner]

    @property
    def outermost(self) -> Array:
        return (
            self._outermost_of[0]
            if self.size == 1
            else self._outermost_of[1] | self._outermost_of[0][self.line_of_node]
        )

    def _fails_to_decay(self, axis: int, t: Array, middle: float, *nodes: Array) -> Array:
        """Say for each column whether a tail's mass per unit of log distance fails to fall."""
        logs, noise, outermost = nodes
        reach = t - middle
        if not self.plane.real[axis]:
            reach = self.scales[axis] * (np.sinh(t) - np.sinh(middle))
            logs = logs - np.log(np.cosh(t))[:, None]
        return fails_to_decay(reach, logs, noise, outermost)

    @cached_property
    def _spans(self) -> list[slice]:
        """The nodes of each line."""
        starts = self.lines.firsts * len(WEIGHTS)
        return [slice(*ends) for ends in zip(starts, [*starts[1:], None], strict=True)]

    def _diverges_along(self, line: int, log_values: Array, middle: float | None) -> Array:
        """Judge one line's tails, measured from `middle`, or else from its own highest node."""
        span, lines = self._spans[line], self.lines
        panels = slice(span.start // len(WEIGHTS), span.stop and span.stop // len(WEIGHTS))
        t, logs = self._inner_t[span], lines.known[panels, :, 0].ravel()
        middle = t[logs.argmax()] if middle is None else middle
        log_integrands, noise = logs[:, None] + log_values[span], lines.noise[panels].ravel()
        return self._fails_to_decay(
            1, t, middle, log_integrands, noise, self._outermost_of[1][span]
        )

    @cached_property
    def _inner_t(self) -> Array:
        return self.lines.positions.ravel()

    def _diverges_across(self, log_values: Array) -> Array:
        """Judge the first axis, along which each line counts as one node."""
        outer, noise = self.outer, self.outer.noise.ravel()
        if self.size == 2:
            weighed = log_values + log_weights(self.lines).reshape(-1, 1)
            log_values = np.array([log_sum(weighed[span], axis=0) for span in self._spans])
        log_integrands = outer.known[..., 0].reshape(-1, 1) + log_values
        return self._fails_to_decay(
            0, outer.positions.ravel(), 0, log_integrands, noise, self._outermost_of[0]
        )

    def diverges(self, log_values: Array) -> Array:
        """Say for each column of values at the nodes whether its mean is infinite."""
        found = self._diverges_across(log_values)
        if self.size == 2:
            heavy = self.outer.known[..., 0].ravel() > self.log_total - _LIGHT_LINE
            for line in np.flatnonzero(heavy & ~self._outermost_of[0]).tolist():
                found |= self._diverges_along(line, log_values, None)
        return found

    def _require_proper(self) -> None:
        """Raise if a tail does not decay, however low it is. Noisy nodes far down are left out."""
        shallow = self.lines.known[..., 0] > self.log_total - 2 * DEEPEST
        precise = self.lines.noise < _LARGEST_NOISE
        counted = np.where(shallow | precise, 0.0, -np.inf).reshape(-1, 1)
        central = (
            np.flatnonzero(np.abs(self.outer.positions) < 1).tolist() if self.size == 2 else []
        )
        if (
            self.plane.near_the_ends(self.peak.position).any()
            or self._diverges_across(counted)[0]
            or any(self._diverges_along(line, counted, 0)[0] for line in central)
        ):
            raise improper(self.names, LEVEL_TAIL)
