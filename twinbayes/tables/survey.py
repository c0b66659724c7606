"""A first pass over a table, which finds what each column holds. Surveys of chunks add."""

import operator
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Literal, Self, get_args

import numpy as np

from analytic.families.statistics import Scatter
from analytic.numerics.tabulation import cross_tabulate
from analytic.spec import Array, InputError, limits
from twinbayes.tables.cells import Spelling, is_number, own_decimal
from twinbayes.tables.columns import Chunk, Column

type Listing = Literal["levels", "words", "any"]

# With more distinct values than this, a column of integers is a measurement.
MOST_NUMERIC_LEVELS = 20
# With more than this, a column may hold names or row numbers, and numbers go unlisted.
MOST_PLAIN_LEVELS = 50
# The longest common rating scale runs from 0 to 10.
_SCALE_POINTS = 11
# Numbers that recur with gaps wider than this between them are codes, such as postcodes.
_WIDEST_GAP = 100
# What rounding may leave between a run's moments and the exact ones: relative, and absolute.
_SPREAD_ROUNDING, _MEAN_ROUNDING = 1e-9, 1e-6
# Numbers that differ by less than this share of their size are one number, rounded differently.
_SAME_NUMBER = 1e-12
# Weighted sums of squares must stay finite.
_LARGEST_WEIGHT = 1e90


def _joined(first: Counter[str] | None, second: Counter[str] | None) -> Counter[str] | None:
    if first is None or second is None:
        return None
    # Unlike a sum of counters, this keeps a declared level that no row has.
    return Counter({**first, **second} | {x: first[x] + second[x] for x in first.keys() & second})


def _earlier(first: str | None, second: str | None) -> str | None:
    return second if first is None else first


@dataclass(frozen=True, eq=False)
class ColumnSurvey:
    """What one column holds. Beside each field's type stands how two chunks' values combine.

    Attributes
    ----------
    labels
        Its levels (or words) in order of appearance; None if there were too many to keep.
    numbers, weighted
        The moments of its numbers, by row and by row weight.
    non_number
        A value that is neither a number nor a dash, if it has any.
    decimals
        The decimal marks that its numbers were written with.
    """

    labels: Annotated[Counter[str] | None, _joined]
    cells: Annotated[int, operator.add]
    gaps: Annotated[Counter[str], operator.add]
    dashes: Annotated[Counter[str], operator.add]
    numbers: Annotated[Scatter, operator.add]
    weighted: Annotated[Scatter, operator.add]
    low: Annotated[float, min]
    high: Annotated[float, max]
    fractional: Annotated[bool, operator.or_]
    non_number: Annotated[str | None, _earlier]
    literal: Annotated[bool, operator.and_]
    declared: Annotated[bool, operator.and_]
    declared_numeric: Annotated[bool, operator.and_]
    decimals: Annotated[set[str], operator.or_]

    @classmethod
    def of(cls, column: Column, spelling: Spelling, weights: Array | None, wanted: Listing) -> Self:
        """Survey one chunk's column.

        `wanted` says what to list in `labels`: its ``levels``, its ``words``, or with ``any`` its
        levels unless they are many and all numbers.
        """
        counts, gaps = column.counts, column.gaps(spelling)
        present = (counts > 0) & ~gaps
        numeric = present & np.isfinite(column.numbers)
        dashes = present & column.dashes(spelling)
        values, non_numbers = column.numbers[numeric], np.flatnonzero(present & ~numeric & ~dashes)
        numbers = weighted = Scatter.of(values[:, None], counts[numeric].astype(float))
        if weights is not None and len(values):
            by_value = cross_tabulate([column.codes], [len(counts)], weights)
            weighted = Scatter.of(values[:, None], by_value[numeric])
        listed = np.flatnonzero(~gaps if column.declared else present).tolist()
        many = len(listed) > MOST_PLAIN_LEVELS and not len(non_numbers) and not column.declared
        labels: Counter[str] | None = None
        if wanted == "words":
            labels = Counter(word for k in listed for word in spelling.words(column.texts[k]))
        elif wanted == "levels" or not many:
            labels = Counter()
            for k, count in zip(listed, counts[listed].tolist(), strict=True):
                labels[column.labels[k]] += count
        mark = column.decimal if len(values) and not len(non_numbers) else None

        def occurrences(flagged: Array) -> Counter[str]:
            found = np.flatnonzero(flagged & (counts > 0)).tolist()
            return Counter({column.text(k): int(counts[k]) for k in found})

        return cls(
            labels=labels,
            cells=int(counts[present].sum()),
            gaps=occurrences(gaps) + Counter({"": len(column.codes) - int(counts.sum())}),
            numbers=numbers,
            weighted=weighted,
            low=float(values.min(initial=np.inf)),
            high=float(values.max(initial=-np.inf)),
            fractional=bool(np.any(values != np.round(values))),
            non_number=column.text(non_numbers[0]) if len(non_numbers) else None,
            literal=column.literal,
            declared=column.declared,
            declared_numeric=column.numeric,
            dashes=occurrences(dashes),
            decimals={own_decimal(column.texts, mark)} if mark else set(),
        )

    def plus(self, other: Self, most: int) -> Self:
        """Return the survey of both chunks, which lists at most `most` labels."""
        rules = {field.name: get_args(field.type)[1] for field in fields(self)}
        both = {name: add(vars(self)[name], vars(other)[name]) for name, add in rules.items()}
        if len(both["labels"] or ()) > most:
            both["labels"] = None
        return type(self)(**both)

    @property
    def unused(self) -> list[str]:
        """The declared levels that no row has."""
        return [label for label, count in (self.labels or {}).items() if not count]

    @property
    def is_constant(self) -> bool:
        """Whether it is one number again and again, which gives a numeric prior no scale."""
        same = self.high - self.low <= _SAME_NUMBER * abs(self.high)
        return self.non_number is None and self.numbers.count > 1 and same

    @property
    def is_numeric(self) -> bool:
        return self.non_number is None and self._are_measurements(len(self.dashes))

    def _are_measurements(self, other_labels: int) -> bool:
        if self.declared or not self.numbers.count:
            return False
        if self.labels is None:
            return True
        distinct = len(self.labels) - other_labels
        # Two integers are a flag, whatever the file calls them.
        if self.fractional or (self.declared_numeric and distinct > 2):
            return self.high - self.low > _SAME_NUMBER * abs(self.high) or self.numbers.count == 1
        cases = max(self.numbers.count, self.weighted.count)
        return are_measurements(distinct, self.high - self.low, cases)

    @property
    def has_stray_words(self) -> bool:
        """Whether it is a column of numbers, but for a few cells that were typed otherwise."""
        if self.non_number is None or self.labels is None or self.declared:
            return False
        words = [label for label in self.labels if not is_number(label)]
        # Codes such as 007 or A17 are levels, although others among them read as numbers.
        if len(words) > MOST_NUMERIC_LEVELS or all(word.isdigit() for word in words):
            return False
        others = self.cells - self.dashes.total() - self.numbers.count
        if self.declared_numeric or self._are_measurements(len(words)):
            many = self.numbers.count > min(others, MOST_NUMERIC_LEVELS)
            return self.declared_numeric or many
        # Under a tenth of the cells are words, or just one is.
        return 9 * others < self.numbers.count or (others == 1 and self.numbers.count > 3)

    @property
    def is_row_number(self) -> bool:
        """Whether it is a run of integers, each once, in any order."""
        n = self.numbers.count
        if not self.is_numeric or self.fractional or n <= MOST_PLAIN_LEVELS:
            return False
        # The run 1, ..., n has the sum of squares n (n^2 - 1) / 12 about its centre.
        spread = abs(self.numbers.scatter[0, 0] / (n * (n**2 - 1) / 12) - 1) < _SPREAD_ROUNDING
        centred = abs(self.numbers.mean[0] - (self.low + self.high) / 2) < _MEAN_ROUNDING
        return bool(self.high - self.low + 1 == n and spread and centred)


def are_measurements(distinct: int, span: float, cases: float = np.inf) -> bool:
    """Whether integers are a quantity, of which further cases would show further values.

    A scale or a list of codes has few values, which recur or leave none out between them.
    """
    leaves_out = span >= max(distinct, _SCALE_POINTS)
    seldom_recur = distinct > max(3, cases / 2)
    fills_a_range = distinct > _SCALE_POINTS and span < _WIDEST_GAP * distinct
    return distinct > MOST_NUMERIC_LEVELS or (leaves_out and (seldom_recur or fills_a_range))


type Survey = dict[str, ColumnSurvey]


@dataclass(frozen=True)
class Surveyor:
    """Surveys the columns in `wanted`. Those in `optional` may be absent from a chunk."""

    wanted: Mapping[str, Listing]
    spelling: Spelling
    weight: str | None
    optional: Collection[str] = ()

    def __call__(self, chunk: Chunk) -> Survey:
        chunk = chunk.read_by(self.spelling)
        weights = row_weights(chunk, self.weight)
        return {
            name: ColumnSurvey.of(chunk.column(name), self.spelling, weights, wanted)
            for name, wanted in self.wanted.items()
            if name in chunk.columns or name not in self.optional
        }

    def add(self, first: Survey, second: Survey) -> Survey:
        total = second | first
        for name in first.keys() & second.keys():
            limit = limits.WORDS if self.wanted[name] == "words" else limits.LEVELS
            total[name] = first[name].plus(second[name], limit.most)
        return total


def decimal_of(survey: Survey) -> str | None:
    """Return the decimal mark of a table's numbers, if they show just one."""
    marks = {mark for column in survey.values() for mark in column.decimals}
    return marks.pop() if len(marks) == 1 else None


def row_weights(chunk: Chunk, name: str | None) -> Array | None:
    """Return the column `name`, times any weights that the file itself gives its rows."""
    weights = chunk.weights
    if name is not None:
        column = chunk.column(name)
        impossible = ~(np.isfinite(column.numbers) & (column.numbers >= 0))
        chunk.refuse(name, impossible, "a weight must be a number, at least 0")
        if (empty := column.codes < 0).any():
            raise InputError(f"{chunk.where(int(empty.argmax()), name)}: the weight is missing")
        named = column.spread(column.numbers, 0.0)
        with np.errstate(over="ignore"):
            weights = named if weights is None else named * weights
    if weights is not None and weights.max(initial=0) > _LARGEST_WEIGHT:
        raise InputError(f"{chunk.source}: a row's weight is over {_LARGEST_WEIGHT:g}, the limit")
    return weights
