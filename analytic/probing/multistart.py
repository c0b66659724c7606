"""A global search for a density's modes, which both integrators use.

It scans each axis through the modes that it knows. Then it climbs from many starts at once: points
of the prior, and points of the modes' Normal approximations at high temperatures. It stops when it
has gone twice as many starts without a new mode as it took to find the last one.
"""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from analytic.probing.effort import Stopped
from analytic.probing.modes import Peak, Surface, ascend, peak_near
from analytic.probing.scans import scan
from analytic.spec import Array

#: The most modes with any mass: on a line, and in more dimensions.
MOST_MODES = (2_000, 32)
# A mode matters if it holds this share of the mass, or of the variance, in the log.
_MATTERS = np.log(1e-9)
_STARTS, _MOST_STARTS, _TRIED_A_START = 48, 800, 8
_MOST_ORIGINS, _PEAKS_A_LINE = 5, (MOST_MODES[0], 48)
# The work and the points of one line's scan.
_SCAN_EFFORT, _SCAN_POINTS = 4e8, (2**13, 2**18)
# The widths of the tempered approximations, in those of a mode.
_TEMPERED = (3.0, 100.0)
# A shallower dip in the log density does not separate two modes.
_VALLEY = 0.3
_BETWEEN = np.r_[np.geomspace(1e-4, 0.1, 5), np.linspace(0.2, 0.9, 6)][:, None]
# A point this far below the main mode, and so much more for each coordinate, has no mass.
_DEEP, _DEEPER = 45.0, 3.0
# In sds, beyond the radius at which the draws of a Normal lie.
_BEYOND_THE_BULK = 4.0


class _Search:
    def __init__(self, height: Surface, first: Peak, hints: Array, names: str) -> None:
        self.height, self.peaks, self.names = height, [first], names
        self.size = len(first.position)
        self.hints = np.vstack([first.position, hints[np.isfinite(hints).all(axis=1)]])
        low, self.middle, high = np.quantile(self.hints, [0.1, 0.5, 0.9], axis=0)
        # The scale of the logistic distribution that has those quantiles.
        self.scale = np.where(high > low, (high - low) / np.log(81), 1.0)

    @property
    def main(self) -> Peak:
        return max(self.peaks, key=lambda peak: peak.log_mass)

    def significant(self) -> list[Peak]:
        """Return the modes that matter, the heaviest first."""
        main = self.main
        offsets = np.array([peak.position for peak in self.peaks]) - main.position
        distances = np.max(np.abs(offsets) / main.sds, axis=1)
        masses = np.array([peak.log_mass for peak in self.peaks]) - main.log_mass
        matters = masses + np.log1p(distances**2) > _MATTERS
        if matters.sum() >= (most := MOST_MODES[self.size > 1]):
            raise Stopped(f"the density of {self.names} has {most:,} modes or more")
        return [self.peaks[k] for k in np.argsort(-masses, kind="stable") if matters[k]]

    def _known(self, position: Array, top: float) -> Peak | None:
        """Return a mode that no valley separates from the point (Ursem, 1999)."""
        nearest = sorted(self.peaks, key=lambda peak: float(peak.distance(position)))[:2]
        if nearest[0].distance(position) < 1 and top < nearest[0].height + _VALLEY:
            return nearest[0]
        for peak in nearest:
            between = self.height(position + _BETWEEN * (peak.position - position))
            if between.min() > top - _VALLEY and top < peak.height + _VALLEY:
                return peak
        return None

    def climb_from(self, starts: Array, root: Array) -> list[Peak | None]:
        """Add the modes that the starts lead to. Return that of each, unless it is far too low."""
        known = np.array([peak.position for peak in self.peaks])
        ends, tops = ascend(self.height, starts, root, known)
        reached: list[Peak | None] = [None] * len(starts)
        for k in np.argsort(-tops):
            if not tops[k] > self.main.height - _DEEP - _DEEPER * self.size:
                break
            reached[k] = self._known(ends[k], tops[k]) or self._added(ends[k], root)
        return reached

    def _added(self, near: Array, root: Array) -> Peak | None:
        new = peak_near(self.height, near, root)
        if (known := self._known(new.position, new.height)) or not np.isfinite(new.log_mass):
            return known
        self.peaks.append(new)
        self.significant()
        return new

    def _scan(self, origin: Peak, axis: int, most: int) -> tuple[list[Peak], bool]:
        """Return the other maxima along an axis, the highest first, and whether it was resolved."""

        def on_the_line(positions: Array) -> Array:
            return np.where(np.arange(self.size) == axis, positions[:, None], origin.position)

        at, width = origin.position[axis], origin.sds[axis]
        prior, kept = (self.middle[axis], self.scale[axis]), _PEAKS_A_LINE[self.size > 1]
        found = scan(
            lambda x: self.height(on_the_line(x)),
            (at, width),
            prior,
            self.hints[:, axis],
            most,
            kept,
        )
        (others,) = np.nonzero(np.abs(found.positions - at) > np.fmin(width, found.widths))
        roots = origin.root * found.widths[:, None, None] / width
        positions = on_the_line(found.positions)
        return [Peak(positions[k], roots[k], found.heights[k]) for k in others], found.resolved

    def scan_axes(self, most: int) -> None:
        """Scan through each mode that a scan leads to, since two periods are found one by one."""
        origins, resolved = [self.main], {}
        for origin in origins:
            lines, fine = zip(*(self._scan(origin, k, most) for k in range(self.size)), strict=True)
            resolved[origin], maxima = all(fine), [peak for line in lines for peak in line]
            if self.size == 1:
                self.peaks += maxima
            elif maxima:
                reached = self.climb_from(np.array([peak.position for peak in maxima]), origin.root)
                best = [reached[maxima.index(line[0])] for line in lines if line]
                new = dict.fromkeys(
                    peak for peak in (self.main, *best) if peak and peak not in origins
                )
                origins += [*new][: _MOST_ORIGINS - len(origins)]
        if not resolved.get(self.main, all(resolved.values())):
            raise Stopped(f"the density of {self.names} is too rough to find all its modes")

    def climb_from_hints(self, hints: Array) -> dict[int, Peak | None]:
        """Climb from the rows that are high for their distance from every mode."""
        (rows,) = np.nonzero(np.isfinite(hints).all(axis=1))
        heights = self.height(hints[rows]) if len(rows) else np.zeros(0)
        distances = np.min([peak.distance(hints[rows]) for peak in self.significant()], axis=0)
        high = heights > self.main.height - _DEEP - _DEEPER * self.size
        (far,) = np.nonzero(high & (distances > np.sqrt(self.size) + _BEYOND_THE_BULK))
        chosen = rows[far[np.argsort(-(heights + self.size * np.log(distances))[far])[:_STARTS]]]
        return dict(zip(chosen, self.climb_from(hints[chosen], self.main.root), strict=True))

    def images(self) -> Array:
        """Return each mode under the changes of order and sign that lead from one to another.

        Modes that come from a symmetry, such as a mixture's labels, form a group.
        """
        main, *others = peaks = self.significant()
        positions, images = np.array([peak.position for peak in peaks]), []
        for other in others:
            for key in (np.positive, np.abs):
                gaps = np.subtract.outer(key(other.position), key(main.position))
                spreads = np.subtract.outer(np.log(other.sds), np.log(main.sds))
                misfits = np.abs(gaps) / np.minimum.outer(other.sds, main.sds) + np.abs(spreads)
                order = optimize.linear_sum_assignment(misfits)[1]
                signs = np.where(key(other.position) == other.position, 1, -1)
                signs *= np.where(key(main.position) == main.position, 1, -1)[order]
                images.append(positions[:, order] * signs)
        found = np.unique(np.vstack([positions, *images]), axis=0)
        return found[np.argsort(-self.height(found))[: len(peaks) + _STARTS]]

    def starts(self, rng: np.random.Generator) -> Array:
        """Half are from the prior, and half around the modes; of each, half are chosen as high."""
        count, peaks = _STARTS // 2 * _TRIED_A_START, self.significant()
        prior = self.middle + self.scale * special.logit(rng.random((count, self.size)))
        # The hints show how the coordinates go together, and the stand-in reaches further.
        prior[::2] = self.hints[rng.integers(len(self.hints), size=count // 2)]
        prior[::2] += (prior[1::2] - self.middle) / 10
        widths = np.geomspace(*_TEMPERED, count)
        chosen = [peaks[k] for k in rng.integers(len(peaks), size=count)]
        steps = widths[:, None] * rng.normal(size=(count, self.size))
        around = np.array([p.position + p.root @ s for p, s in zip(chosen, steps, strict=True)])
        found = []
        for points in (prior, around):
            heights = self.height(points)
            order = np.argsort(-heights)[: np.isfinite(heights).sum()]
            best, others = np.split(order, [_STARTS // 4])
            found.append(points[np.r_[best, rng.permutation(others)[: _STARTS // 4]]])
        return np.vstack(found)


def find_modes(
    height: Surface, first: Peak, hints: Array, cost: float, names: str
) -> Sequence[Peak]:
    """Return the modes that hold any mass, the heaviest first, or raise `Stopped`.

    `first` is one mode, `hints` are rows of coordinates from across the prior, and `cost` is that
    of one height. A height that cannot be computed is -inf.
    """
    search, rng = _Search(height, first, hints, names), np.random.default_rng(0)
    search.scan_axes(int(np.clip(_SCAN_EFFORT / cost, *_SCAN_POINTS)))
    search.climb_from_hints(hints)
    # Where there are two modes there may well be three.
    tried, needed = 0, _STARTS * min(len(search.significant()), 3) * (search.size > 1)
    while tried < needed:
        if tried >= _MOST_STARTS:
            raise Stopped(f"the search for modes of {names} keeps finding new ones")
        before = search.significant()
        search.climb_from(np.r_[search.starts(rng), search.images()], search.main.root)
        tried += _STARTS
        if set(search.significant()) - set(before):
            needed = 3 * tried
    return search.significant()


def missed_modes(height: Surface, peaks: Sequence[Peak], points: Array) -> Array:
    """Return the rows of `points` that lead to a mode which holds mass and is not in `peaks`."""
    search = _Search(height, peaks[0], points[:0], "")
    search.peaks = [*peaks]
    try:
        reached = search.climb_from_hints(points)
    except Stopped:
        return np.arange(len(points))[:_STARTS]
    new = set(search.significant()) - set(peaks)
    return np.array([row for row, peak in reached.items() if peak in new], dtype=int)
