"""Cases like a user's example, as a Hypothesis strategy. Each value keeps its kind."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from hypothesis import strategies as st

from analytic.spec import Array
from validation.studies.leaves import Case, as_array, assembled, leaves_of, like

type Strategy = st.SearchStrategy[Any]

# The most rows of a generated array, and the entries of a table that make a page in `_one_of`.
_LONGEST, _PAGE = 20, 16
# Values are drawn from tables, whose first entries are the ones that a counterexample shrinks to.
_PLAIN = (1.0, 2.0, 0.5, 3.0, 0.25, 0.75, 5.0, 0.1, 10.0)
_SIZES = np.r_[np.geomspace(0.02, 50, 200), np.linspace(0.02, 0.98, 30), np.geomspace(50, 1000, 12)]
_COUNTS = np.r_[np.arange(13).repeat(8), np.geomspace(13, 300, 24)]
# Multiples of the example's own size, which may lie far from those.
_FACTORS = np.geomspace(0.3, 3, 40)


def _short(values: Array) -> list[float]:
    return [float(f"{value:.3g}") for value in values]


def _one_of(special: Sequence[float], ordinary: Sequence[float]) -> Strategy:
    """Draw a special value one time in three, so that it often stands beside ordinary ones.

    The index into the table is a page and a line, both below 100.
    Hypothesis mixes larger constants from the user's imported modules into the integers that it
    draws, so one index into a long table would not repeat with the seed.
    """
    table = [*np.repeat(special, len(ordinary) // (2 * len(special))).tolist(), *ordinary]
    indices = st.tuples(st.integers(0, (len(table) - 1) // _PAGE), st.integers(0, _PAGE - 1))
    return indices.map(lambda index: table[(index[0] * _PAGE + index[1]) % len(table)])


def _numbers(example: Array, *, counts_up: bool) -> Strategy:
    """Return the strategy for one entry. With `counts_up`, ones are not 0/1 data."""
    if example.dtype.kind == "b":
        return st.booleans()
    # Two floats, 0 and 1, are as likely to be a mean as to be data.
    is_data = example.ndim and (
        example.dtype.kind != "f" or example.size > 2 <= np.unique(example).size
    )
    if is_data and not counts_up and np.isin(example, (0, 1)).all():
        return st.sampled_from(np.array([0, 1], example.dtype).tolist())
    near = np.abs(example).max() * _FACTORS
    if example.dtype.kind == "f":
        sizes = [*_PLAIN, *_short(np.sort(np.r_[_SIZES, near[near > 0]]))]
        signed = [0.0, *(sign * size for size in sizes for sign in (1, -1))]
        return (
            _one_of((1.0, 1.0, 2.0, 0.5), sizes)
            if example.min() > 0
            else _one_of((0.0, 1.0, -1.0), signed)
        )
    counts = np.sort(np.r_[_COUNTS, near]).round().astype(int).tolist()
    if example.min() < 0:
        return _one_of((0, 1, -1), [sign * count for count in counts for sign in (1, -1)])
    return _one_of(
        (0, 1) if example.min() == 0 else (1, 2),
        [count for count in counts if count >= min(example.min(), 1)],
    )


def _is_covariance(example: Array) -> bool:
    if example.ndim != 2 or len(example) != example.shape[1] or len(example) < 2:
        return False
    return np.array_equal(example, example.T) and np.linalg.eigvalsh(1.0 * example)[0] > 0


def _covariances(size: int) -> Strategy:
    """Scale a product of triangles whose entries are moderate, so that it is far from singular."""
    slopes = st.sampled_from([0.0, 0.5, -0.5, 1.0, -1.0, *np.linspace(-1.5, 1.5, 31).round(1)])
    scales = st.sampled_from([1.0, 2.0, 0.5, *_short(np.geomspace(0.1, 10, 21))])

    def product(below: list[float], sds: list[float]) -> Array:
        root = np.eye(size)
        root[np.tril_indices(size, -1)] = below
        root *= np.array(sds)[:, None]
        return (root @ root.T).round(10)

    return st.builds(product, _filled(slopes, (size * (size - 1) // 2,)), _filled(scales, (size,)))


def _filled(entry: Strategy, shape: tuple[int, ...]) -> Strategy:
    for size in reversed(shape):
        entry = st.lists(entry, min_size=size, max_size=size)
    return entry


@dataclass(frozen=True, eq=False)
class Cases:
    """The cases that are like `example`.

    Attributes
    ----------
    arrays
        The example's numbers, as arrays, under the names that `leaves_of` gives.
    groups
        The arrays whose length is varied, by their length in the example. A group varies together.
    counting
        The arrays of ones that are positive integers, such as sds, and not 0/1 data.
    """

    example: Mapping[str, Any]
    arrays: Mapping[str, Array]
    groups: Mapping[int, list[str]]
    counting: Collection[str] = ()

    @classmethod
    def like(cls, example: Mapping[str, Any], builds: Callable[[Case], bool]) -> "Cases":
        """Find what may vary. A length stays if it is a matrix's, or if no other one `builds`."""
        leaves = leaves_of(example)
        arrays = {k: array for k, v in leaves.items() if (array := as_array(v)) is not None}
        dimensions = {size for array in arrays.values() for size in array.shape[1:]}
        groups = dict[int, list[str]]()
        for key, array in arrays.items():
            if array.ndim and len(array) not in dimensions:
                groups.setdefault(len(array), []).append(key)

        def can_grow(keys: list[str]) -> bool:
            longer = {k: like(leaves[k], np.r_[arrays[k], arrays[k][:1]]) for k in keys}
            return builds(assembled(example, longer))

        def counts_up(key: str) -> bool:
            ones = arrays[key].ndim and arrays[key].dtype.kind in "iu" and np.all(arrays[key] == 1)
            doubled = {key: like(leaves[key], 2 * arrays[key])}
            return bool(ones) and builds(assembled(example, doubled))

        if (untried := cls(example, arrays, groups)).drawn:
            return untried
        groups = {length: keys for length, keys in groups.items() if can_grow(keys)}
        return cls(example, arrays, groups, [*filter(counts_up, arrays)])

    @cached_property
    def leaves(self) -> Case:
        return leaves_of(self.example)

    @property
    def kept(self) -> list[str]:
        """The keys whose values are passed on as they are."""
        return [key for key in self.leaves if key not in (*self.arrays, *self.drawn)]

    @property
    def drawn(self) -> list[str]:
        """The keys whose values are strategies of the user's own."""
        return [key for key, value in self.leaves.items() if isinstance(value, st.SearchStrategy)]

    @property
    def resized(self) -> list[str]:
        return [key for keys in self.groups.values() for key in keys]

    def _entry(self, key: str) -> Strategy:
        return _numbers(self.arrays[key], counts_up=key in self.counting)

    def _rows(self, keys: list[str]) -> Strategy:
        """Draw equally long arrays as one list of rows, from which shrinking deletes whole rows."""
        row = st.tuples(*(_filled(self._entry(k), self.arrays[k].shape[1:]) for k in keys))
        rows = st.lists(row, min_size=1, max_size=_LONGEST)
        # One time in eight the rows are all the same, and so have no spread.
        tied = st.sampled_from([False] * 7 + [True])

        def columns(drawn: list[tuple[Any, ...]], same: bool) -> Case:
            drawn = drawn[:1] * len(drawn) if same else drawn
            return dict(zip(keys, zip(*drawn, strict=True), strict=True))

        return st.builds(columns, rows, tied)

    @cached_property
    def strategy(self) -> st.SearchStrategy[Case]:
        single = {
            key: _covariances(len(a)) if _is_covariance(a) else _filled(self._entry(key), a.shape)
            for key, a in self.arrays.items()
            if key not in self.resized
        }
        single |= {key: self.leaves[key] for key in self.drawn}

        def assemble(parts: tuple[Case, ...]) -> Case:
            values = {key: value for part in parts for key, value in part.items()}
            values |= {key: like(self.leaves[key], values[key]) for key in self.arrays}
            return assembled(self.example, values)

        parts = [*map(self._rows, self.groups.values()), st.fixed_dictionaries(single)]
        return st.tuples(*parts).map(assemble)
