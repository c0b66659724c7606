"""The CDF of a function of the posterior, such as the difference of two rates.

The posterior is written as a function of independent Normal scores. Along parallel lines in them
on which the function rises, the mass below a value follows from one root. A Gauss-Hermite rule
averages over the lines.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import linalg, special
from scipy.optimize import elementwise

from analytic.derivation.posterior import JointPosterior
from analytic.derivation.solution import Solution
from analytic.distributions.base import Concatenated, Distribution
from analytic.numerics.tolerances import FARTHEST_SCORE
from analytic.spec import Array
from analytic.spec.density import Points

# By the number of scores that the function reads: the orders of a fine rule and of a coarse one.
_ORDERS = {1: (1, 1), 2: (40, 27), 3: (20, 13), 4: (10, 7)}
_MOST_SCORES, _MOST_ENTRIES = 128, 32
_GRID = np.linspace(-FARTHEST_SCORE, FARTHEST_SCORE, 29)
# A line with less weight than this is left out.
_NEGLIGIBLE = 1e-14
# Points at which the function is tried, to find what it reads; and their spread, in scores.
_TRIES, _SPREAD = 32, 2.5
# The density is a difference of the CDF over this share of the 95% interval.
_STEP = 0.01


@dataclass(frozen=True, eq=False)
class _Lines:
    """A function of scores, on lines through `starts` that have these `weights`."""

    function: Callable[[Array], Array]
    direction: Array
    starts: Array
    weights: Array

    def at(self, line: Array, along: Array) -> Array:
        return self.function(self.starts[line] + along[:, None] * self.direction)

    @cached_property
    def _table(self) -> Array:
        line, along = np.meshgrid(np.arange(len(self.starts)), _GRID, indexing="ij")
        return self.at(line.ravel(), along.ravel()).reshape(line.shape)

    @cached_property
    def doubt(self) -> float:
        """The mass of the stretches on which the function is out of order, or undefined."""
        table = self._table
        in_order = table >= np.fmax.accumulate(table, axis=1)
        in_order &= table <= np.fmin.accumulate(table[:, ::-1], axis=1)[:, ::-1]
        masses = np.diff(special.ndtr(_GRID)) * ~(in_order[:, 1:] & in_order[:, :-1])
        return float(self.weights @ masses.sum(axis=1))

    def cdf(self, x: Array) -> Array:
        cells = (np.fmax.accumulate(self._table, axis=1)[:, :, None] <= x).sum(axis=1)
        roots = np.where(cells == 0, -np.inf, np.inf)
        line, position = np.nonzero((cells > 0) & (cells < len(_GRID)))
        if len(line):
            ends = _GRID[cells[line, position] - 1], _GRID[cells[line, position]]

            def gap(along: Array, line: Array, value: Array) -> Array:
                return np.clip(self.at(line.astype(int), along) - value, -1e300, 1e300)

            found = elementwise.find_root(
                gap, ends, args=(line, x[position]), tolerances={"xatol": 1e-11}
            )
            roots[line, position] = np.where(found.success, found.x, ends[0])
        return self.weights @ special.ndtr(roots)


class _Entry(Distribution):
    """One entry, by a fine rule and a coarse one. Its moments are not computed."""

    shape = ()

    def __init__(self, function: Callable[[Array], Array], size: int) -> None:
        slope = function(np.eye(size)) - function(-np.eye(size))
        direction = slope / np.linalg.norm(slope) if slope.any() else np.eye(size)[0]
        across = linalg.null_space(direction[None]).T
        self.rules = []
        for order in _ORDERS[size]:
            nodes, weights = special.roots_hermitenorm(order)
            grid = np.array(list(np.ndindex(*[order] * (size - 1))), dtype=int)
            shares = (weights / weights.sum())[grid].prod(axis=1)
            kept = shares > _NEGLIGIBLE
            self.rules.append(_Lines(function, direction, nodes[grid[kept]] @ across, shares[kept]))

    def moments(self) -> tuple[Array, Array]:
        return np.array(np.nan), np.array(np.nan)

    def cdf_at(self, x: Array, entry: Array) -> Array:
        return self.rules[0].cdf(np.ravel(x)).reshape(np.shape(x))

    @cached_property
    def _step(self) -> float:
        return float(_STEP * np.ptp(self.interval()))

    def pdf_at(self, x: Array, entry: Array) -> Array:
        below, above = (self.cdf_at(x + side * self._step, entry) for side in (-1, 1))
        return (above - below) / (2 * self._step)

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        # The two rules may cross at one value, but not at all of them.
        fine, coarse = (rule.cdf(np.ravel(x)) for rule in self.rules)
        return np.full(np.shape(x), np.abs(fine - coarse).max() + self.rules[0].doubt)

    def bracket_at(self, q: Array, entry: Array) -> tuple[Array, Array]:
        """A quantile lies among those along the lines."""
        fine, scores = (
            self.rules[0],
            np.clip(special.ndtri(np.ravel(q)), -FARTHEST_SCORE, FARTHEST_SCORE),
        )
        line, along = np.meshgrid(np.arange(len(fine.starts)), scores, indexing="ij")
        values = fine.at(line.ravel(), along.ravel()).reshape(-1, *np.shape(q))
        return np.nanmin(values, axis=0), np.nanmax(values, axis=0)


def _groups_read(
    posterior: JointPosterior, function: Callable[[Points], Array], rng: np.random.Generator
) -> list[Solution]:
    """Return the independent groups whose values change the function.

    A discrete variable may matter at one rare value, so its group always counts.
    """
    first, second = (posterior.draw(8 * _TRIES, rng) for _ in range(2))
    values = function(first)
    return [
        group
        for group in posterior.solved
        if any(variable.discrete for variable in group.part.variables.values())
        or not np.array_equal(values, function(group.part.embed(group.part.select(second), first)))
    ]


def function_cdf(
    posterior: JointPosterior,
    function: Callable[[Points], Array],
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> Distribution | None:
    """Return the CDF, if each entry reads at most four scalars of a smooth posterior."""
    groups = posterior.solved
    if any(group.scores is None for group in groups):
        groups = _groups_read(posterior, function, rng)
    sizes = [group.scores or np.inf for group in groups]
    if not 0 < sum(sizes) <= _MOST_SCORES or np.prod(shape) > _MOST_ENTRIES:
        return None
    size = int(sum(sizes))

    def of_scores(scores: Array) -> Array:
        return function(posterior.at(scores, groups)).reshape(len(scores), -1)

    def of_entry(entry: int, read: Array, scores: Array) -> Array:
        every = np.zeros((len(scores), len(read)))
        every[:, read] = scores
        return of_scores(every)[:, entry]

    first, second = np.clip(
        rng.normal(0, _SPREAD, (2, _TRIES, size)), -FARTHEST_SCORE, FARTHEST_SCORE
    )
    values = of_scores(first)
    swapped = (np.where(one, second, first) for one in np.eye(size, dtype=bool))
    reads = np.transpose([np.any(of_scores(scores) != values, axis=0) for scores in swapped])
    if any(read.sum() not in _ORDERS for read in reads):
        return None
    entries = [_Entry(partial(of_entry, k, read), read.sum()) for k, read in enumerate(reads)]
    return Concatenated.in_order(shape, entries)
