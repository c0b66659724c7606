"""The means of each observation's likelihood and of its reciprocal, given a node.

The mean is over the collapsed blocks. It has a closed form if the log likelihood is quadratic in a
Normal block, or conjugate to the one entry that it reads. Otherwise it is a sum over that entry's
states or over a grid. Which entries an observation reads is found by moving them.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.entrywise import Entrywise
from analytic.derivation.rules.groups import GroupIntegrals
from analytic.derivation.rules.normal import JointNormal
from analytic.derivation.rules.profiles import Profiles
from analytic.derivation.rules.search import is_normal
from analytic.derivation.rules.table import DiscreteConditional
from analytic.derivation.solution import Solution
from analytic.numerics.batches import batches
from analytic.probing.part import filled
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, take

#: From points of the whole model, a column for each observation's log likelihood.
type Terms = Callable[[Points], Array]

#: The powers of the likelihood whose means are taken. Results have them on their first axis.
POWERS = np.array([-1.0, 1])[:, None, None]
# An entry is integrated at 2 sinh(t / 2) sds. The first grid of t mostly does, but without an
# observation its conditional may be hundreds of times as wide.
_GRIDS = np.linspace(-6.4, 6.4, 33), np.linspace(-14, 14, 85)
# A log term of this size leaves no digits of the others.
_HUGE_TERM = 1e9
# The relative error that a sum over a grid may have.
_GRID_ERROR = 1e-5
# A term counts as quadratic if it is so to this relative error, at a few nodes.
_QUADRATIC_MISFIT, _NODES_TRIED = 1e-6, 4
# Nearer than this to 1, an observation's leverage leaves no digits for what the others say.
_LEAST_SPREAD = 1e-6
# The most states of an entry that are tried in turn, and Normal entries that are moved in turn.
_MOST_STATES, _FEW_ENTRIES = 200, 36
# Codes instead of the entry that a term reads: it reads none, or no rule here covers it.
_NONE, _UNCOVERED = -1, -2


class LikelihoodMeans:
    """Computes those means for one group. They are NaN for an observation that no rule covers."""

    def __init__(self, group: Solution, terms: Terms, rng: np.random.Generator) -> None:
        self.group, self._terms = group, terms
        self.level = group.plan.levels[0] if group.plan.levels else None
        points = group.at_nodes(group.nodes.weights.systematic_sample(_NODES_TRIED))
        blocks, points = self.level.given(points) if self.level else ([], points)
        self.count = self.terms(points).shape[1]
        self._entries = [self._entries_read(block, points, rng) for block in blocks]
        # Without a term that reads two blocks, those may no longer be independent.
        for entries in self._entries:
            entries[np.sum(np.not_equal(self._entries, _NONE), axis=0) > 1] = _UNCOVERED
        #: What the rules themselves may leave in a result.
        self.error = _GRID_ERROR * any(
            not (_is_joint(b) or isinstance(b, DiscreteConditional)) for b in blocks
        )
        passes = sum(map(_passes, blocks))
        self.cost = group.plan.left.cost + (group.part.cost + self.count) * (1 + passes)

    def terms(self, points: Points, moved: Points | None = None) -> Array:
        return self._terms(self.group.part.embed({**points, **(moved or {})}))

    def _entries_read(self, block: Conditional, points: Points, rng: np.random.Generator) -> Array:
        """Return the entry that each term reads."""
        here, drawn = self.terms(points), [block.draw(rng) for _ in range(8)]
        changed = np.any([self.terms(points, each) != here for each in drawn], axis=(0, 1))
        if _is_joint(block):
            return np.where(
                changed, np.where(self._is_normal(block, points, rng), 0, _UNCOVERED), _NONE
            )
        variable = block.variables[block.name]
        alike = all(np.ptp(bound) == 0 or np.isinf(bound).all() for bound in variable.bounds)
        few = not variable.discrete or np.ptp(variable.bounds) < _MOST_STATES
        if (
            len(block.variables) > 1
            or variable.support not in ("box", "discrete")
            or not (alike and few)
        ):
            return np.full(self.count, _UNCOVERED)
        # An entry is told by the bits of its index, and two entries differ in some bit.
        middle = points[block.name]
        if variable.discrete:
            moves = [np.full(middle.shape, state) for state in _states(variable)]
        else:
            moves = [each[block.name] for each in drawn[:2]]

        def moved_by(entries: Array) -> Array:
            tried = (self.terms(points, {block.name: np.where(entries, m, middle)}) for m in moves)
            return np.any([each != here for each in tried], axis=(0, 1))

        index, read = np.arange(variable.size), np.zeros(self.count, dtype=int)
        changed, several = moved_by(index >= 0), np.zeros(self.count, dtype=bool)
        for bit in range(int(index[-1]).bit_length()):
            on, off = (moved_by(index >> bit & 1 == side) for side in (1, 0))
            read, several = read + (on << bit), several | (on == off)
        return np.where(changed, np.where(several, _UNCOVERED, read), _NONE)

    def _along(self, block: Conditional, points: Points, scores: Array) -> Array:
        """Return each term's squared derivative and its negated curvature, along these scores."""
        scores = scores + np.zeros((len(block), 1))
        ahead, here, behind = (self.terms(points, block.at(s * scores)) for s in (1, 0, -1))
        return np.array([(ahead - behind) ** 2 / 4, 2 * here - ahead - behind])

    def _summed(self, block: Conditional, points: Points, signs: Array | float = 1) -> Array:
        """Add up `_along` over all scores, a colour at a time: no term reads two of one colour."""
        colours = _colours(block) == np.arange(_colours(block).max() + 1)[:, None]
        return np.sum([self._along(block, points, signs * own) for own in colours], axis=0)

    def _is_normal(self, block: Conditional, points: Points, rng: np.random.Generator) -> Array:
        """Whether each term is a Normal log likelihood whose mean is linear in the block."""
        scores = rng.normal(size=(len(block), block.scores))
        summed, signed = (self._summed(block, points, signs) for signs in (1, np.sign(scores)))
        once, twice = (self._along(block, points, k * scores) for k in (1, 2))
        size = summed.sum(axis=0) + _QUADRATIC_MISFIT * np.abs(self.terms(points))
        misfits = [
            *(summed - signed),
            *(twice - 4 * once),
            (once[0] * summed[1] - once[1] * summed[0]) / size,
        ]
        return np.all(np.abs(misfits) <= _QUADRATIC_MISFIT * size, axis=(0, 1))

    def _by_entry(self, block: Conditional, points: Points, entries: Array) -> Array:
        """Integrate over the entry that each term reads, with all entries moving together."""
        found = np.full((len(POWERS), len(block), self.count), np.nan)
        if isinstance(block, Entrywise):
            found = block.log_means(lambda at: POWERS * self.terms(points, at), entries.clip(0))
        for grid in _GRIDS[:1] if isinstance(block, DiscreteConditional) else _GRIDS:
            (rows,) = np.nonzero(np.isnan(found[..., entries >= 0]).any(axis=(0, 2)))
            if len(rows):
                known = found[:, rows]
                sums = self._on_a_grid(block.rows(rows), take(points, rows), entries, grid)
                found[:, rows] = np.where(np.isnan(known), sums, known)
        return found

    def _on_a_grid(self, block: Conditional, points: Points, entries: Array, grid: Array) -> Array:
        variable = block.variables[block.name]
        values, *logs = self._masses(block, points, grid)
        terms = np.array([self.terms(points, {block.name: each}) for each in values])
        lowest, rest = (each[..., np.maximum(entries, 0)] for each in logs)
        # A term that is all of its factor cancels exactly, however large it is.
        usable = (np.abs(terms) < _HUGE_TERM) | ((terms == lowest) & np.isfinite(terms))
        usable &= lowest + rest > -np.inf
        integrands = np.where(usable, rest + (lowest + POWERS[:, None] * terms), -np.inf)
        totals = special.logsumexp(integrands, axis=1)
        if variable.discrete:
            return np.where(np.all(terms > -_HUGE_TERM, axis=0), totals, np.nan)
        shares = np.exp(integrands - totals[:, None])
        at_an_end = usable & ~(np.roll(usable, 1, axis=0) & np.roll(usable, -1, axis=0))
        at_an_end[[0, -1]] = True
        errors = (2 * shares[:, ::2].sum(axis=1) - 1) ** 2 + np.sum(shares * at_an_end, axis=1)
        return np.where(errors < _GRID_ERROR, totals, np.nan)

    def _masses(self, block: Conditional, points: Points, grid: Array) -> tuple[Array, ...]:
        """Return values of each entry, and their log masses: the lowest factor, and the rest."""
        variable, steps = block.variables[block.name], 2 * np.sinh(grid / 2)[:, None, None]
        log_spacings = np.log(np.cosh(grid / 2) * (grid[1] - grid[0]))[:, None, None]
        if isinstance(block, DiscreteConditional):
            values = _states(variable)[:, None, None] + np.zeros((len(block), variable.size))
            return values, 0 * values, np.log(block.components(block.name).pdf(values))
        if isinstance(block, GroupIntegrals):
            line = block.profiles
            values = line.values(positions := block.middle + steps * block.width)
            lowest, *others = np.sort(line.by_factor(self.group.part, points, values), axis=0)
            rest = sum(others, line.log_jacobians(positions))
            # The block's own rule knows the density at the middle, which the grid shares.
            constant = block.logs[..., block.order // 2] - (lowest + rest)[len(grid) // 2]
            return values, lowest, rest + constant + log_spacings
        assert isinstance(block, Entrywise)
        low, high = variable.bounds
        line = Profiles(block.name, FreeVariable((), "box", low[0], high[0]), (), False)
        below, middle, above = (
            line.positions(block.at(np.full((len(block), block.scores), z))[block.name])
            for z in (-1.0, 0.0, 1.0)
        )
        values = line.values(positions := middle + steps * (width := (above - below) / 2))
        logs = block.dist.logpdf(values) + line.log_jacobians(positions) + np.log(width)
        return values, np.zeros(logs.shape), logs + log_spacings

    def _at(self, points: Points) -> Array:
        blocks, points = self.level.given(points) if self.level else ([], points)
        found = POWERS * self.terms(points)
        for block, entries in zip(blocks, self._entries, strict=True):
            if not np.any(read := entries >= 0):
                pass
            elif _is_joint(block):
                squared_gradients, curvatures = self._summed(block, points)
                # For a Normal z and p = 1 or -1: log E exp(p (g z - c z^2 / 2)) = (g^2 / s - log s)
                # / 2, where s = 1 + p c.
                spreads = 1 + POWERS * curvatures
                spreads[spreads < _LEAST_SPREAD] = np.nan
                found += np.where(read, (squared_gradients / spreads - np.log(spreads)) / 2, 0)
            else:
                found = np.where(read, self._by_entry(block, points, entries), found)
            found[..., entries == _UNCOVERED] = np.nan
        return found

    def __call__(self, left: Points) -> Array:
        """Return the logs of the means, with the axes power, point and observation."""
        group, count = self.group, count_of(left) if left else 1
        footprint = group.footprint + self.count * (4 + 2 * len(_GRIDS[1]) * bool(self._entries))
        parts = [
            self._at(filled(group.part, take(left, rows), rows.stop - rows.start))
            for rows in batches(count, footprint)
        ]
        return np.concatenate(parts, axis=1)


def _is_joint(block: Conditional) -> bool:
    """Whether to treat a block as one Normal: a few entries may be independent only by balance."""
    return isinstance(block, JointNormal) or (is_normal(block) and block.scores <= _FEW_ENTRIES)


def _colours(block: Conditional) -> Array:
    return block.colours if isinstance(block, JointNormal) else np.arange(block.scores)


def _passes(block: Conditional) -> int:
    return 3 * int(_colours(block).max() + 1) if _is_joint(block) else len(_GRIDS[0])


def _states(variable: FreeVariable) -> Array:
    return np.arange(np.min(variable.low), np.max(variable.high) + 1.0)
