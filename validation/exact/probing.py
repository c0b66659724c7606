"""The density check for any PyMC model: where to look, and which variables separate."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm

from analytic.spec import Array
from validation.exact.comparison import Comparison, Point, rounding
from validation.laws.marginals import Marginal
from validation.targets.pymc_density import ModelDensity, support_points

type LogDensity = Callable[[Point], float]

_NEAR, _WIDE = 10, 8
_STRETCHES = (3.0, 3.0, 10.0, 100.0)
# A claim's parameters carry rounding of their own, such as that of an inverted matrix.
_SLACK = 1e-9
NUDGE = 2.0**-49
_NOISE_STEPS, _NOISE_LINES = 8, 3
_BASES = 3
_STEPS = 100


def guarded(log_density: LogDensity) -> LogDensity:
    """Read a domain error, which is how SciPy and `math` refuse a point, as a density of zero."""

    def call(point: Point) -> float:
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return float(np.sum(log_density(point)))
        except (ValueError, ArithmeticError):
            return -np.inf

    return call


class Probe:
    """Evaluates a model at points drawn from claims, stretched beyond them, and of its own."""

    def __init__(
        self, model: pm.Model, marginals: Mapping[str, Marginal], rng: np.random.Generator
    ) -> None:
        self.density = ModelDensity(model, confined=True)
        self.marginals = marginals
        self._rng = rng
        # Without a claim about a variable, nothing else says where its posterior lies.
        unclaimed = len(marginals) < len(model.free_RVs)
        points = support_points(model, _WIDE, rng, near_mode=unclaimed)
        self._wide, self._near_mode = points[:_WIDE], points[_WIDE:]
        # Parameters worked out in single precision are good to 7 digits, not 16.
        self._lost_bits = 2**29 if any(m.single_precision for m in marginals.values()) else 1
        self._whole = {rv.name for rv in model.free_RVs if np.dtype(rv.dtype).kind != "f"}
        self.names = list(self._wide[0])
        # Fitting a family back needs more points than it has parameters.
        extra = min(sum(int(np.prod(m.shape)) ** 2 for m in marginals.values()), 60)
        self._near = [
            self._draw((self._near_mode or self._wide)[k % _WIDE]) for k in range(_NEAR + extra)
        ]

    def _draw(self, base: Point) -> Point:
        return {**base, **{name: m.draw(self._rng) for name, m in self.marginals.items()}}

    def bases(self) -> list[Point]:
        """Return some points of positive density, near the claims if there are any there."""
        finite = (p for p in (*self._near, *self._wide) if np.isfinite(self.density(p)[0]))
        return [point for point, _ in zip(finite, range(_BASES), strict=False)]

    def _values(self, names: Sequence[str]) -> tuple[list[Point], int]:
        """Return values for `names`, and how many at the end lie beyond a claim's bounds."""
        near = [{name: point[name] for name in names} for point in self._near]
        values: list[Point] = [
            *near,
            *({name: point[name] for name in names} for point in (*self._wide, *self._near_mode)),
        ]
        for stretch, start, end in zip(_STRETCHES, near, near[1:], strict=False):
            values.append({n: self._moved(n, start[n], end[n], stretch) for n in names})
        for name in self._whole.intersection(names) - self.marginals.keys():
            values += [
                {**near[0], name: near[0][name] + step} for step in range(-_STEPS, _STEPS + 1)
            ]
        beyond = []
        for name in filter(self.marginals.__contains__, names):
            tails, outside = self.marginals[name].edges()
            values += [{**near[0], name: value} for value in tails if np.isfinite(value).all()]
            beyond += [{**near[0], name: value} for value in outside]
        return [*values, *beyond], len(beyond)

    def _moved(self, name: str, start: Any, end: Any, fraction: float) -> Array:
        value = np.asarray(start + fraction * (end - start))
        if name in self._whole:
            return np.round(value)
        return self.marginals[name].wrapped(value) if name in self.marginals else value

    def compare(
        self,
        names: Sequence[str],
        claimed: LogDensity,
        base: Point,
        hidden_size: float = 0.0,
        draws: Sequence[Point] = (),
    ) -> Comparison:
        """Compare with `claimed` as `names` vary and the other variables stay at `base`."""
        claimed = guarded(claimed)
        values, beyond = self._values(names)
        points = [{**base, **value} for value in (*draws, *values)]
        found = Comparison.at(points, self.density, claimed, hidden_size)
        with np.errstate(invalid="ignore"):
            nudged = [claimed(self._nudged(point)) for point in points]
            conditioning = np.nan_to_num(np.abs(nudged - found.claimed), posinf=0)
            peak = np.max(found.claimed, where=found.usable, initial=-np.inf)
            slack = min(_SLACK * self._lost_bits, 1e-6) * np.abs(found.claimed - peak)
        noise = self._noise(points, lambda point: self.density(point)[0] - claimed(point))
        return replace(
            found,
            # Just above underflow, the log of a density has lost its digits.
            claimed=np.where(
                (found.claimed < -700) & (found.claimed > -746), np.nan, found.claimed
            ),
            tolerance=found.tolerance + conditioning + slack + noise,
            outside=np.arange(len(points)) >= len(points) - beyond,
        )

    def _nudged(self, point: Point) -> Point:
        """Move by a few roundings: no claim's location can be held to more than that."""
        return {
            n: v if n in self._whole else v * (1 + NUDGE * self._lost_bits)
            for n, v in point.items()
        }

    def _noise(self, points: Sequence[Point], function: LogDensity) -> float:
        """Measure rounding that the terms do not show, by second differences over tiny steps."""
        found = [0.0]
        for start, end in pairwise(points[: _NOISE_LINES + 1]):
            line = [
                function({n: self._moved(n, start[n], end[n], step * 1e-6) for n in start})
                for step in range(_NOISE_STEPS)
            ]
            with np.errstate(invalid="ignore"):
                found += [gap for gap in np.abs(np.diff(line, 2)) if np.isfinite(gap)]
        return 8 * max(found)

    def separates(self, name: str, bases: Sequence[Point]) -> bool:
        """Whether the log density is a term in `name` plus a term in the other variables.

        A claim of one marginal per entry also needs the entries to separate from each other.
        """
        values = [value[name] for value in self._values([name])[0][-60:]]
        rim = self._rim(name, bases[0], values)
        values += rim
        noise = self._noise(self._near, lambda point: self.density(point)[0])
        others = [*bases, *(point for point in self._wide[1:4])] if len(self.names) > 1 else []
        others = [point for point in others if np.isfinite(self.density(point)[0])]
        grid = [[{**base, name: value} for value in (bases[0][name], *values)] for base in others]
        if len(self.names) > 1 and (len(grid) < 2 or not self._additive(grid, noise)):
            return False
        if not self.marginals[name].entrywise:
            return True
        first, *rest = [point[name] for point in (*bases, *self._wide[-2:])] + rim
        entries = np.arange(first.size).reshape(first.shape)
        # Any two entries differ in some bit of their index, so some mask parts them.
        masks = [entries >> bit & 1 == 1 for bit in range((first.size - 1).bit_length())]
        grids = (
            [
                [{**bases[0], name: np.where(mask, a, b)} for a in (first, other)]
                for b in (first, other)
            ]
            for mask in masks
            for other in rest
        )
        return all(self._additive(grid, noise) for grid in grids)

    def _rim(self, name: str, base: Point, values: Sequence[Array]) -> list[Array]:
        """Return values on either side of where the support ends, which may hang on others."""
        rim = []
        dead = [v for v in values if not np.isfinite(self.density({**base, name: v})[0])]
        for value in dead[:: 1 + len(dead) // 8]:
            ends = [base[name], value]
            for _ in range(20):
                middle = self._moved(name, ends[0], ends[1], 0.5)
                ends[not np.isfinite(self.density({**base, name: middle})[0])] = middle
            rim += ends
        return rim

    def _additive(self, grid: Sequence[Sequence[Point]], noise: float) -> bool:
        """Whether all mixed differences on the grid vanish, and its zero densities line up."""
        values, sizes = np.moveaxis(np.array([[*map(self.density, row)] for row in grid]), -1, 0)
        finite = np.isfinite(values)
        if not finite[0, 0] or (finite != np.outer(finite[:, 0], finite[0])).any():
            return False
        with np.errstate(invalid="ignore"):
            mixed = values - values[:1] - values[:, :1] + values[0, 0]
            allowed = rounding(sizes + sizes[:1] + sizes[:, :1] + sizes[0, 0]) + noise
        return bool(np.all(np.abs(mixed[finite]) <= allowed[finite]))
