"""A global search for a density's modes, which both integrators use.

It scans each axis through the modes that it knows. Then it climbs from many starts at once: points
of the prior, and points of the modes' Normal approximations at high temperatures. It stops when it
has gone twice as many starts without a new mode as it took to find the last one.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from scipy import optimize, special

from analytic.probing.ascent import VALLEY, Objective, Peak, ascend, peak_near
from analytic.probing.effort import Unsettled
from analytic.probing.part import Metered
from analytic.probing.scans import scan
from analytic.spec import Array
from analytic.spec.density import Points

#: The most modes with any mass: on a line, and in more dimensions.
MOST_MODES = (2_000, 50)
# Shares of the mass: a mode with the first prolongs the search, and one with the second is
# returned.
_SHARE_SEARCHED_FOR, _SHARE_REPORTED = 1e-5, 1e-9
_MOST_ON_BOUNDARIES = 6
_STARTS_PER_ROUND, _CANDIDATES_PER_START = 48, 8
_MOST_AFTER_A_FIND, _MOST_STARTS = 288, 1_000
_MOST_RESUMED, _UNFINISHED_SHARE = 8, 2 / 3
_MOST_ORIGINS, _PEAKS_PER_LINE = 5, (MOST_MODES[0], 48)
_MAXIMA_OF_A_ROUGH_AXIS, _MOST_ROUGH_AXES, _MAXIMA_TRIED = 6, 3, 2
# The work and the points of one line's scan.
_SCAN_EFFORT, _SCAN_POINTS = 4e8, (2**13, 2**18)
# A costly density gets fewer starts in a round: as many as this work pays for.
_CLIMBING_EFFORT, _POINTS_PER_CLIMB, _FEWEST_STARTS = 4e8, 200, 8
# A scan's first grid: quantiles of a logistic fitted to the hints, and sds around the mode.
_PRIOR_GRID = np.r_[special.logit((np.arange(96) + 0.5) / 96), -9, -7.5, -6, 6, 7.5, 9]
_MODE_GRID = np.sinh(np.linspace(-8, 8, 33))
# The range of the tempered Normal approximations' widths, in sds of their mode.
_TEMPERED_WIDTHS = (3.0, 100.0)
# Where a valley is looked for, as fractions of the way from a point to a mode.
_VALLEY_FRACTIONS = np.r_[np.geomspace(1e-4, 0.1, 5), np.linspace(0.2, 0.9, 6)][:, None]
# A point that is this far below the main mode, in the log, has no mass.
_NO_MASS_DEPTH, _DEPTH_PER_COORDINATE = 30.0, 3.0
# In sds, beyond the radius at which the draws of a Normal lie.
_BEYOND_THE_BULK = 4.0


class Space(Protocol):
    """Unconstrained coordinates of a density's variables."""

    density: Metered
    names: str

    def points(self, free: Array) -> Points: ...

    def log_jacobian(self, free: Array) -> Array: ...


class _Search:
    """The modes found so far, in `peaks`, and the ways to find more."""

    def __init__(self, space: Space, log_density: Objective, first: Peak, hints: Array) -> None:
        self.space = space
        self.log_density = log_density
        self.peaks = [first]
        self.names = space.names
        self.size = len(first.position)
        affordable = _CLIMBING_EFFORT / (_POINTS_PER_CLIMB * space.density.cost)
        self.count = int(np.clip(affordable, _FEWEST_STARTS, _STARTS_PER_ROUND)) // 4 * 4
        self.hints = np.vstack([first.position, hints[np.isfinite(hints).all(axis=1)]])
        low, self.middle, high = np.quantile(self.hints, [0.1, 0.5, 0.9], axis=0)
        # The scale of the logistic distribution that has those quantiles.
        self.scale = np.where(high > low, (high - low) / np.log(81), 1.0)

    @property
    def main(self) -> Peak:
        return max(self.peaks, key=lambda peak: peak.log_mass)

    @property
    def _lowest(self) -> float:
        return self.main.log_density - _NO_MASS_DEPTH - _DEPTH_PER_COORDINATE * self.size

    def with_share(self, share: float) -> list[Peak]:
        """Return the modes with this share of the mass or of a variance, the heaviest first."""
        main = self.main
        offsets = np.array([peak.position for peak in self.peaks]) - main.position
        distances = np.max(np.abs(offsets) / main.sds, axis=1)
        masses = np.array([peak.log_mass for peak in self.peaks]) - main.log_mass
        matters = masses + np.log1p(distances**2) > np.log(share)
        return [self.peaks[k] for k in np.argsort(-masses, kind="stable") if matters[k]]

    def heavy(self) -> set[Peak]:
        """Return the modes that the search must find. Climbs may end anywhere along a boundary."""
        found = {peak for peak in self.with_share(_SHARE_SEARCHED_FOR) if peak.concave}
        if len(found) > (most := MOST_MODES[self.size > 1]):
            raise Unsettled(f"the density of {self.names} has more than {most:,} modes")
        return found

    def significant(self) -> list[Peak]:
        """Return the modes that an integrator should know of, the heaviest first."""
        peaks, heavy = self.with_share(_SHARE_REPORTED), self.heavy()
        on_boundaries = [peak for peak in peaks if not peak.concave][:_MOST_ON_BOUNDARIES]
        light = [peak for peak in peaks if peak.concave][: MOST_MODES[self.size > 1]]
        kept = {*heavy, *on_boundaries, *light}
        return [peak for peak in peaks if peak in kept]

    def _at_a_mode(self, positions: Array) -> Array:
        return np.any([peak.distance(positions) < 1 for peak in self.peaks], axis=0)

    def _known(self, position: Array, log_there: float) -> Peak | None:
        """Return a mode that no valley separates from the point (Ursem, 1999)."""
        nearest = sorted(self.peaks, key=lambda peak: float(peak.distance(position)))[:2]
        if nearest[0].distance(position) < 1 and log_there < nearest[0].log_density + VALLEY:
            return nearest[0]
        for peak in nearest:
            between = self.log_density(position + _VALLEY_FRACTIONS * (peak.position - position))
            if between.min() > log_there - VALLEY and log_there < peak.log_density + VALLEY:
                return peak
        return None

    def climb_from(self, starts: Array, root: Array) -> list[Peak | None]:
        """Add the modes that the starts lead to. Return that of each, unless it is far too low."""
        return self._reached(*ascend(self.log_density, starts, root, self._at_a_mode), root)

    def _reached(self, ends: Array, end_logs: Array, root: Array) -> list[Peak | None]:
        """Return the mode, known or new, at each climb's end; None if the end has no mass."""
        reached: list[Peak | None] = [None] * len(ends)
        for k in np.argsort(-end_logs):
            if not end_logs[k] > self._lowest:
                break
            reached[k] = self._known(ends[k], end_logs[k]) or self._added(ends[k], root)
        return reached

    def climb_from_afar(self, starts: Array) -> None:
        """Resume the higher climbs while most are still on their way, since those show nothing.

        A known mode's own axes would lead most climbs from afar to that mode.
        """
        root = np.diag(self.scale) / 10
        ends, end_logs = ascend(self.log_density, starts, root, self._at_a_mode)
        rising = np.isfinite(end_logs)
        for _ in range(_MOST_RESUMED):
            (going,) = np.nonzero(rising & (end_logs < self._lowest))
            if len(going) <= _UNFINISHED_SHARE * len(starts):
                break
            going = going[np.argsort(-end_logs[going])[: len(starts) // 2]]
            ends[going], higher = ascend(self.log_density, ends[going], root, self._at_a_mode)
            rising[going], end_logs[going] = higher > end_logs[going] + 1, higher
        self._reached(ends, end_logs, root)

    def _added(self, near: Array, root: Array) -> Peak | None:
        """Refine a climb's end to a mode, and add that unless it is known."""
        new = peak_near(self.log_density, near, root)
        if (known := self._known(new.position, new.log_density)) or not np.isfinite(new.log_mass):
            return known
        self.peaks.append(new)
        self.heavy()  # Raises if there are now too many.
        return new

    def _scan(self, origin: Peak, axis: int, most: int) -> tuple[list[Peak], bool]:
        """Return the other maxima along an axis, the highest first, and whether it was resolved."""

        def on_the_line(positions: Array) -> Array:
            return np.where(np.arange(self.size) == axis, positions[:, None], origin.position)

        at, width = origin.position[axis], origin.sds[axis]

        def log_prior(positions: Array) -> Array:
            free = on_the_line(positions)
            priors = self.space.density.log_prior(self.space.points(free))
            if priors is None or not np.isfinite(priors).any():
                return -np.abs(positions - self.middle[axis]) / self.scale[axis]
            return np.nan_to_num(
                priors + self.space.log_jacobian(free), nan=-np.inf, posinf=-np.inf
            )

        across = self.middle[axis] + self.scale[axis] * _PRIOR_GRID
        first = np.unique(np.r_[across, self.hints[:, axis], at + width * _MODE_GRID])
        kept = _PEAKS_PER_LINE[self.size > 1]
        found = scan(lambda x: self.log_density(on_the_line(x)), log_prior, first, most, kept)
        (others,) = np.nonzero(np.abs(found.positions - at) > np.fmin(width, found.widths))
        roots = origin.root * found.widths[:, None, None] / width
        positions = on_the_line(found.positions)
        return [Peak(positions[k], roots[k], found.logs[k]) for k in others], found.resolved

    def scan_axes(self, most: int) -> None:
        """Scan each axis through the main mode, and again through each higher mode found."""
        origins, resolved, scanned = [self.main], {}, {}
        for origin in origins:
            lines, fine = zip(*(self._scan(origin, k, most) for k in range(self.size)), strict=True)
            scanned[origin] = lines
            resolved[origin], maxima = all(fine), [peak for line in lines for peak in line]
            if self.size == 1:
                self.peaks += maxima
            elif maxima:
                reached = self.climb_from(np.array([peak.position for peak in maxima]), origin.root)
                best = [self.main, *(reached[maxima.index(line[0])] for line in lines if line)]
                higher = [
                    peak for peak in best if peak and peak.log_density > origin.log_density + 1
                ]
                new = dict.fromkeys(peak for peak in higher if peak not in origins)
                origins += [*new][: _MOST_ORIGINS - len(origins)]
        if not resolved[highest := max(origins, key=lambda peak: peak.log_density)]:
            raise Unsettled(f"the density of {self.names} is too rough to find all its modes")
        rough = {
            k: line
            for k, line in enumerate(scanned[highest])
            if len(line) >= _MAXIMA_OF_A_ROUGH_AXIS
        }
        self._scan_in_other_orders(highest, dict([*rough.items()][:_MOST_ROUGH_AXES]), most)

    def _scan_in_other_orders(
        self, highest: Peak, rough: Mapping[int, list[Peak]], most: int
    ) -> None:
        """Scan the rough axes in other orders, as when two periods can take each other's signal.

        No line through a mode shows that, so the other rough axes start from a low maximum.
        """
        for first in rough if len(rough) > 1 else ():
            others, position = [k for k in rough if k != first], highest.position.copy()
            position[others] = [rough[k][-1].position[k] for k in others]
            choices, _ = self._scan(Peak(position, highest.root, highest.log_density), first, most)
            for origin in choices[:_MAXIMA_TRIED]:
                for axis in others:
                    origin = Peak(origin.position, highest.root, origin.log_density)
                    maxima = self._scan(origin, axis, most)[0]
                    self.climb_from(np.array([p.position for p in (origin, *maxima)]), highest.root)
                    origin = max([origin, *maxima], key=lambda peak: peak.log_density)

    def climb_from_hints(self, hints: Array) -> dict[int, Peak | None]:
        """Climb from the rows that are high for their distance from every mode."""
        (rows,) = np.nonzero(np.isfinite(hints).all(axis=1))
        logs = self.log_density(hints[rows]) if len(rows) else np.zeros(0)
        distances = np.min([peak.distance(hints[rows]) for peak in self.significant()], axis=0)
        high = logs > self._lowest
        (far,) = np.nonzero(high & (distances > np.sqrt(self.size) + _BEYOND_THE_BULK))
        order = np.argsort(-(logs + self.size * np.log(distances))[far])
        chosen = rows[far[order[: self.count]]]
        return dict(zip(chosen, self.climb_from(hints[chosen], self.main.root), strict=True))

    def symmetric_images(self) -> Array:
        """Return each mode under the changes of order and sign that lead from one to another.

        Modes that come from a symmetry, such as a mixture's labels, form a group.
        """
        main, *others = peaks = self.significant()
        positions, symmetric_images = np.array([peak.position for peak in peaks]), []
        for other in others:
            for key in (np.positive, np.abs):
                gaps = np.subtract.outer(key(other.position), key(main.position))
                spreads = np.subtract.outer(np.log(other.sds), np.log(main.sds))
                misfits = np.abs(gaps) / np.minimum.outer(other.sds, main.sds) + np.abs(spreads)
                order = optimize.linear_sum_assignment(misfits)[1]
                signs = np.where(key(other.position) == other.position, 1, -1)
                signs *= np.where(key(main.position) == main.position, 1, -1)[order]
                symmetric_images.append(positions[:, order] * signs)
        found = np.unique(np.vstack([positions, *symmetric_images]), axis=0)
        return found[np.argsort(-self.log_density(found))[: len(peaks) + _STARTS_PER_ROUND]]

    def starts(self, rng: np.random.Generator) -> list[Array]:
        """Return starts from the prior, and starts around the modes.

        Of each kind, half are the highest of many candidates, and half are random.
        """
        count, peaks = self.count // 2 * _CANDIDATES_PER_START, self.significant()
        prior = self.middle + self.scale * special.logit(rng.random((count, self.size)))
        # Every other one is a jittered hint, which has the prior's dependence. The logistic has
        # longer tails.
        prior[::2] = self.hints[rng.integers(len(self.hints), size=count // 2)]
        prior[::2] += (prior[1::2] - self.middle) / 10
        widths = np.geomspace(*_TEMPERED_WIDTHS, count)
        chosen = [peaks[k] for k in rng.integers(len(peaks), size=count)]
        steps = widths[:, None] * rng.normal(size=(count, self.size))
        around = np.array([p.position + p.root @ s for p, s in zip(chosen, steps, strict=True)])
        found = []
        for points in (prior, around):
            logs = self.log_density(points)
            order = np.argsort(-logs)[: np.isfinite(logs).sum()]
            best, others = np.split(order, [self.count // 4])
            found.append(points[np.r_[best, rng.permutation(others)[: self.count // 4]]])
        return found


def find_modes(space: Space, log_density: Objective, first: Peak, hints: Array) -> Sequence[Peak]:
    """Return the modes that hold any mass, the heaviest first, or raise `Unsettled`.

    `first` is one mode, and `hints` are rows of coordinates from across the prior. `log_density`
    must be -inf where it cannot be computed.
    """
    search, rng = _Search(space, log_density, first, hints), np.random.default_rng(0)
    search.scan_axes(int(np.clip(_SCAN_EFFORT / space.density.cost, *_SCAN_POINTS)))
    search.climb_from_hints(hints)
    # Where there are two modes there may well be three.
    tried, needed = 0, search.count * min(max(len(search.heavy()), 1), 3) * (search.size > 1)
    while tried < needed:
        if tried >= _MOST_STARTS:
            raise Unsettled(f"the search for modes of {space.names} keeps finding new ones")
        before = search.heavy()
        from_prior, around = search.starts(rng)
        search.climb_from_afar(from_prior)
        search.climb_from(np.r_[around, search.symmetric_images()], search.main.root)
        tried += search.count
        if search.heavy() - before:
            needed = min(3 * tried, tried + _MOST_AFTER_A_FIND)
    return search.significant()


def missed_modes(
    space: Space, log_density: Objective, peaks: Sequence[Peak], points: Array
) -> Array:
    """Return the rows of `points` that lead to a mode which holds mass and is not in `peaks`."""
    search = _Search(space, log_density, peaks[0], points[:0])
    search.peaks = [*peaks]
    try:
        reached = search.climb_from_hints(points)
    except Unsettled:
        return np.arange(len(points))[:_STARTS_PER_ROUND]
    new = set(search.with_share(_SHARE_SEARCHED_FOR)) - set(peaks)
    return np.array([row for row, peak in reached.items() if peak in new], dtype=int)
