"""A sparse Hessian from a few gradients: its pattern, and which entries can move together.

Columns that share no nonzero row get the same colour, and one difference of gradients gives them
all (Curtis, Powell and Reid, 1974). An entry on which many depend, such as an intercept, has a
colour of its own, and its row is read from its column.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from analytic.derivation.rules.base import gradients_at
from analytic.numerics.batches import batches
from analytic.numerics.cholesky import SparseCholesky
from analytic.numerics.coordinates import Coordinates
from analytic.probing.part import Metered, noise_of, one_at_a_time
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, as_rows, count_of, from_rows, joined, take

# Each level of the search splits a run of consecutive entries into this many.
_BRANCHING = 4
# A row that depends on more runs than this is dense, and its pattern is read from its column.
_MOST_RUNS = 64
#: The most gradients that one Hessian may take.
MOST_COLOURS = 400
_COLUMNS_TRIED = 8
# A partial derivative that moves by less than this share of itself is unchanged.
_UNCHANGED = 1e-12
# Shifts of the other variables on the unconstrained scale: see `_with_larger_scales`.
_SCALE_SHIFTS = (4.0, 2.0)


def flat_gradients(
    density: Metered,
    variables: Mapping[str, FreeVariable],
    points: Points,
    positions: Array,
    steps: Array | None,
) -> tuple[Array, Array]:
    """Return the gradient in `variables` and its rounding, with the axes try, point and entry.

    It is by central differences over `steps`, or without those the model's own.
    """
    tries = [from_rows(position, variables) for position in positions]
    if steps is None:
        gradients = gradients_at(density, points, tries)
        assert gradients is not None
        partials = np.concatenate([gradients[name] for name in variables], axis=-1)
        return partials, _UNCHANGED * np.abs(partials)
    flat = positions.reshape(-1, positions.shape[-1])
    at = take(points, np.tile(np.arange(count_of(points)), len(positions)))
    at |= from_rows(flat, variables)
    lengths, found = from_rows(np.tile(steps, (len(positions), 1)), variables), []
    for name, variable in variables.items():
        ends = variable.rounded(at[name] + np.multiply.outer([1, -1], lengths[name]))
        logs, sizes = one_at_a_time(density, at, name, ends)
        found.append(
            [logs[0] - logs[1], 4 * noise_of(sizes.sum(axis=0), density)] / (ends[0] - ends[1])
        )
    partials, noise = np.concatenate(found, axis=-1).reshape(2, *positions.shape)
    return partials, noise


def _colouring(touched: sparse.csr_array) -> Array:
    """Colour the columns greedily, so that no row has two of one colour."""
    conflicts = sparse.csr_array(touched.T @ touched)
    colours = np.full(touched.shape[1], -1)
    for column, (first, last) in enumerate(
        zip(conflicts.indptr, conflicts.indptr[1:], strict=False)
    ):
        taken = set(colours[conflicts.indices[first:last]].tolist())
        colours[column] = next(colour for colour in range(len(taken) + 1) if colour not in taken)
    return colours


def _flags(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape)


def _with_larger_scales(
    density: Metered, variables: Mapping[str, FreeVariable], around: Points
) -> Points:
    """Return the first point with the other variables far larger, if it has a density there.

    At a short length scale, a kernel's distant entries are too small to show.
    """
    first = take(around, slice(1))
    rest = Coordinates({n: v for n, v in density.variables.items() if n not in variables})
    for shift in _SCALE_SHIFTS:
        moved = first | rest.to_points(rest.to_free(first) + shift)
        if np.isfinite(density.log_density(moved)[0]):
            return moved
    return take(around, slice(0))


def _plainly_dense(
    density: Metered, variables: Mapping[str, FreeVariable], around: Points, by_gradient: bool
) -> bool:
    """Whether a block too large to be dense has a dense column wherever one is tried."""
    origin, other = as_rows({name: around[name][:2] for name in variables})[:, None]
    if (size := origin.size) < 2 * MOST_COLOURS:
        return False
    tried = np.r_[-1, np.random.default_rng(0).choice(size, _COLUMNS_TRIED)][:, None, None]
    positions = np.where(np.arange(size) == tried, other, origin)
    steps = None if by_gradient else np.abs(other - origin)
    partials, noise = flat_gradients(density, variables, take(around, slice(1)), positions, steps)
    changed = np.abs(partials[1:] - partials[0]) > noise[1:] + noise[0]
    return bool(np.all(changed.sum(axis=-1) > _MOST_RUNS))


def _dependence(
    density: Metered, variables: Mapping[str, FreeVariable], around: Points, by_gradient: bool
) -> sparse.csr_array | None:
    """Return the Hessian's pattern of nonzeros, or None if it is too dense.

    Runs of entries are moved together, and split for as long as some partial derivative changes, so
    the number of gradients grows with the log of the size (Andersson et al., 2019).
    """
    here = joined(take(around, slice(2)), _with_larger_scales(density, variables, around))
    origin = as_rows({n: here[n] for n in variables})
    others = as_rows({n: around[n][np.arange(len(origin)) % 2 + 1] for n in variables})
    size = origin.shape[1]
    steps = None if by_gradient else np.abs(others - origin)
    base, noise = flat_gradients(density, variables, here, origin[None], steps)
    length = _BRANCHING ** int(np.ceil(np.log(size) / np.log(_BRANCHING)))
    dense = np.zeros(size, bool)
    # Each pair of `rows` and `runs` says that the row may have a nonzero in that run of columns.
    rows, runs, entries = np.arange(size), np.zeros(size, dtype=int), np.arange(size)
    while length > 1:
        colours = _colouring(_flags(rows, runs, (size, -(-size // length))))
        if colours.max() >= MOST_COLOURS:
            return None
        probe_of = (
            colours[entries // length] * _BRANCHING + entries // (length // _BRANCHING) % _BRANCHING
        )
        length //= _BRANCHING
        probes, changed = np.arange(_BRANCHING * (colours.max() + 1)), []
        for batch in batches(len(probes), len(origin) * density.width):
            moved = np.where(probe_of == probes[batch, None, None], others, origin)
            partials, own = flat_gradients(density, variables, here, moved, steps)
            changed.append(~np.all(np.abs(partials - base) <= noise + own, axis=1))
        within = colours[runs, None] * _BRANCHING + np.arange(_BRANCHING)
        pair, part = np.nonzero(np.concatenate(changed)[within, rows[:, None]])
        rows, runs = rows[pair], runs[pair] * _BRANCHING + part
        dense |= np.bincount(rows, minlength=size) > _MOST_RUNS
        kept = ~dense[rows] & (runs * length < size)
        rows, runs = rows[kept], runs[kept]
    if dense.sum() > MOST_COLOURS:
        return None
    among = np.reshape(np.meshgrid(entries[dense], entries[dense]), (2, -1))
    pairs = np.hstack([[rows, runs], [runs, rows], [entries, entries], among])
    return _flags(pairs[0], pairs[1], (size, size))


def _fewest_colours(flags: sparse.csr_array) -> tuple[Array, Array]:
    """Return colours, and which entries have their own: those with the most neighbours."""
    degrees, options = np.diff(flags.indptr), []
    for most in np.unique(2 ** np.ceil(np.log2(np.minimum(degrees, _MOST_RUNS)))):
        dense = degrees > most
        colours = np.cumsum(dense) - 1
        colours[~dense] = dense.sum() + _colouring(flags[~dense][:, ~dense])
        options.append((colours, dense))
    return min(options, key=lambda option: option[0].max())


@dataclass(frozen=True, eq=False)
class SparseHessian:
    """How to read the Hessian from one gradient for each colour.

    Nonzero k of the upper triangle is the change in partial derivative ``observed[k]`` as entry
    ``moved[k]`` moves.
    """

    variables: Mapping[str, FreeVariable]
    by_gradient: bool
    colours: Array
    observed: Array
    moved: Array
    cholesky: SparseCholesky

    @classmethod
    def of(
        cls, density: Metered, variables: Mapping[str, FreeVariable], around: Points
    ) -> Self | None:
        """Probe the pattern at three points. A wrong one makes a fit that is not confirmed."""
        gradients = density.gradient(around)
        by_gradient = bool(gradients and all(np.isfinite(gradients[n]).all() for n in variables))
        if _plainly_dense(density, variables, around, by_gradient):
            return None
        if (flags := _dependence(density, variables, around, by_gradient)) is None:
            return None
        colours, dense = _fewest_colours(flags)
        upper = sparse.csc_array(sparse.triu(flags))
        upper.sort_indices()
        rows, columns = upper.indices, np.repeat(np.arange(len(dense)), np.diff(upper.indptr))
        observed, moved = np.where(dense[rows], [columns, rows], [rows, columns])
        return cls(variables, by_gradient, colours, observed, moved, SparseCholesky.of(upper))

    @property
    def gradients(self) -> int:
        return int(self.colours.max()) + 2

    @property
    def evaluations(self) -> int:
        return self.gradients * (1 if self.by_gradient else 2 * len(self.colours))

    def at(
        self, density: Metered, points: Points, origin: Array, steps: Array
    ) -> tuple[Array, Array]:
        """Return the gradient at `origin`, and the negated Hessian's upper triangle."""
        ends = from_rows(origin + steps, self.variables)
        steps = as_rows({n: v.rounded(ends[n]) for n, v in self.variables.items()}) - origin
        moves = self.colours == np.arange(-1, self.gradients - 1)[:, None, None]
        partials, _ = flat_gradients(
            density,
            self.variables,
            points,
            origin + moves * steps,
            None if self.by_gradient else steps,
        )
        falls = (
            partials[0][:, self.observed]
            - partials[1 + self.colours[self.moved], :, self.observed].T
        )
        return partials[0], falls / steps[:, self.moved]
