"""How a table's columns become a network's variables, and its cells become codes.

A `Variable` learns its levels from a survey of its column, and `Schema.code` then matches each
distinct cell with them. Both match by `_key`, so that other spellings of a level find it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from analytic.spec import MISSING, Array, InputError, Rows, limits, unknown_name
from analytic.spec.arrays import sparse
from twinbayes.tables.cells import Spelling, has_case_variants, is_number, level_of, number_of, tidy
from twinbayes.tables.columns import Chunk, ReadOptions
from twinbayes.tables.survey import ColumnSurvey, Listing, are_measurements, row_weights
from twinbayes.tables.totals import PERHAPS_TOTAL

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type KindName = Literal["categorical", "binned", "numeric", "counts", "text"]
#: How often each column had each level that the model lacks.
type Unseen = Counter[tuple[str, str]]

_LARGEST_NUMBER = 1e100
_NAMES_NOTED = 8
# Further unknown levels are counted together, which bounds the memory.
_MOST_UNSEEN = 100
_TRUTHS = ("TRUE", "true", "FALSE", "false")
_NOT_FINITE = "the column needs finite numbers"
_OTHER_DATE = "the model's dates are written as {}, and so must these be"
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d( |$)")


@dataclass(frozen=True)
class Variable:
    """A column in the model.

    Attributes
    ----------
    levels
        Its states, or for text its words.
    edges
        The upper ends of all bins but the last.
    declared
        Whether the order of its levels was given, in place of being sorted.
    closed
        Whether a new level is an error, because tables were written for these levels.
    guessed
        Whether it is categorical only because its numbers have been few.
    """

    name: str
    kind: KindName
    levels: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()
    declared: bool = False
    closed: bool = False
    guessed: bool = False

    @classmethod
    def binned(cls, name: str, edges: Iterable[float]) -> Self:
        ends = tuple(edges)
        shown = [f"{edge:.12g}" for edge in ends]
        inner = [f"({low}, {high}]" for low, high in pairwise(shown)]
        labels = [f"<= {shown[0]}", *inner, f"> {shown[-1]}"] if ends else ["any"]
        return cls(name, "binned", tuple(labels), ends, declared=True, closed=True)

    @property
    def is_node(self) -> bool:
        return COLUMN_KINDS[self.kind].is_node

    @cached_property
    def _index(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def find(
        self, labels: Iterable[str], spelling: Spelling | None, *, literal: bool = False
    ) -> list[int]:
        """Return each label's code, or MISSING. With `spelling`, other spellings match too."""
        labels = list(labels)
        codes = [self._index.get(label, MISSING) for label in labels]
        if MISSING not in codes:
            return codes
        others = {}
        if literal or spelling is None:
            # pandas reads a file's TRUE as the value True.
            others = {x.capitalize(): self._index[x] for x in _TRUTHS if x in self._index}
        if spelling is not None:
            labels = [_key(label, spelling, literal) for label in labels]
            for level, code in reversed(self._index.items()):
                as_read = level if literal else level_of(tidy(level), ".")
                others[_key(as_read, spelling, literal)] = code
        pairs = zip(labels, codes, strict=True)
        return [others.get(label, MISSING) if code == MISSING else code for label, code in pairs]

    def state(self, label: str, spelling: Spelling) -> int:
        """Return the code of a state that a user typed."""
        typed = label if label in self._index else level_of(tidy(label), ".")
        (code,) = self.find([typed], spelling)
        if code == MISSING:
            raise unknown_name(f"level of {self.name!r}:", label, self.levels)
        return code

    def grown(self, survey: ColumnSurvey, spelling: Spelling, notes: list[str]) -> Self:
        """Return the variable with the levels, or words, that `survey` found."""
        kind = COLUMN_KINDS[self.kind]
        if (limit := kind.most_levels) is None:
            return self
        if survey.labels is None:
            most = f"{limit.most:,} {limit.what}"
            raise InputError(f"{self.name!r} is past the limit of {most}.", code=limit.code)
        if kind.is_node:
            fresh = self._new_levels(list(survey.labels), survey, spelling, notes)
        else:
            fresh = [word for word in survey.labels if word not in self._index]
        if fresh and self.closed:
            raise unknown_name(f"level of {self.name!r}:", fresh[0], self.levels)
        levels = [*self.levels, *fresh]
        limit.enforce(len(levels), repr(self.name))
        self._require_same_kind(fresh, spelling)
        if not (declared := self.declared or (survey.declared and not self.levels)):
            levels.sort(key=_natural if kind.is_node else str)
        return replace(self, levels=tuple(levels), declared=declared)

    def _new_levels(
        self, labels: list[str], survey: ColumnSurvey, spelling: Spelling, notes: list[str]
    ) -> list[str]:
        """New levels merge as they would match one another, so that updating equals one fit."""
        if not survey.declared and _are_numbers([*self.levels, *labels], spelling):
            labels = [label for label in labels if label not in spelling.dashes]
        fresh, literal = dict[str, str](), survey.literal
        for label, code in zip(labels, self.find(labels, spelling, literal=literal), strict=True):
            key = label if literal and survey.declared else _key(label, spelling, literal)
            spelled = label if literal else spelling.standard(label)
            kept = fresh.setdefault(key, spelled) if code == MISSING else self.levels[code]
            if kept not in (label, spelled) and not literal:
                notes.append(f"{self.name}: {label!r} was read as {kept!r} (see --keep-case)")
        if not literal:
            notes += case_variant_notes(self.name, self.levels, fresh.values(), spelling)
        return list(fresh.values())

    def _require_same_kind(self, fresh: Sequence[str], spelling: Spelling) -> None:
        """Refuse new levels with which one fit to all rows would have read the column otherwise."""
        if (dates := self.other_dates(fresh, spelling)).any():
            rule = _OTHER_DATE.format(self.levels[0])
            raise InputError(f"{self.name}: {fresh[int(dates.argmax())]!r}: {rule}")
        if not (self.guessed and fresh):
            return
        values = np.array([number_of(level, ".") for level in (*self.levels, *fresh)])
        if np.isfinite(values).all() and (
            np.any(values % 1) or are_measurements(len(values), np.ptp(values))
        ):
            raise InputError(
                f"{self.name!r} was read as levels, but with {listed(fresh)} it looks numeric. "
                "Fit again, and name it in --numeric or --categorical"
            )

    def other_dates(self, labels: Sequence[str], spelling: Spelling) -> Array:
        """Return which labels have digits but are no ISO dates, if all the levels are."""
        if not (
            spelling.refuses_doubtful and self.levels and all(map(_ISO_DAY.match, self.levels))
        ):
            return np.zeros(len(labels), dtype=bool)
        standard = map(spelling.standard, labels)
        return np.array([bool(re.search(r"\d", x)) and not _ISO_DAY.match(x) for x in standard])


def _key(label: str, spelling: Spelling, literal: bool) -> str:
    """Return what all spellings of a level share.

    A `literal` level, as a DataFrame has, may vary only in how a date or a number is written.
    """
    value = spelling.standard(spelling.with_point(label))
    return value if literal else spelling.key(value)


def _are_numbers(labels: Iterable[str], spelling: Spelling) -> bool:
    """Whether the labels, dashes aside, are two or more numbers. Only then is a dash a gap."""
    others = set(labels).difference(spelling.dashes)
    return len(others) > 1 and all(map(is_number, others))


def _natural(label: str) -> tuple[float, str]:
    """Return a key that sorts numbers by value, before any words."""
    number = number_of(label, ".")
    return np.inf if np.isnan(number) else number, label


def case_variant_notes(
    name: str, levels: Iterable[str], fresh: Iterable[str], spelling: Spelling
) -> list[str]:
    """Note new levels like A and a. Refuse AaBb and aabb, whose case may be meant or a slip."""
    seen, notes = {level.casefold(): level for level in levels}, []
    for level in () if spelling.keep_case else fresh:
        if (other := seen.setdefault(level.casefold(), level)) == level:
            continue
        pair = f"{name}: {other!r} and {level!r} differ only in case"
        if has_case_variants(level) and spelling.refuses_doubtful:
            remedy = "If they are different levels, give --keep-case; otherwise spell them alike"
            raise InputError(f"{pair}. {remedy}")
        notes.append(f"{pair}, and stay apart")
    return notes[:1]


@dataclass(frozen=True)
class Schema:
    """The variables in column order, the target among them, and its table's decimal mark."""

    variables: tuple[Variable, ...]
    target: str
    weight: str | None = None
    spelling: Spelling = field(default_factory=Spelling)
    decimal: str | None = None

    @cached_property
    def by_name(self) -> Mapping[str, Variable]:
        return {variable.name: variable for variable in self.variables}

    def variable(self, name: str) -> Variable:
        if name not in self.by_name:
            raise unknown_name("column of the model:", name, self.by_name)
        return self.by_name[name]

    @property
    def features(self) -> list[str]:
        return [name for name in self.by_name if name != self.target]

    def reading(self, given: ReadOptions) -> ReadOptions:
        """Return how to open a further table for the model."""
        # Numbered columns are expected in their order, in which the weight has no known place.
        weight = [self.weight] if self.weight and not self.weight.isdigit() else []
        levels = (x for v in self.variables if v.is_node for x in v.levels)
        return replace(
            given,
            expected=(*self.by_name, *weight),
            model_decimal=self.decimal,
            keep_totals=given.keep_totals or any(map(PERHAPS_TOTAL.fullmatch, levels)),
        )

    def code_training(self, chunk: Chunk) -> Rows:
        """Code rows whose levels are all in the schema."""
        rows = self.code(chunk, [name for name in self.by_name if name in chunk.columns], None)
        return replace(rows, weights=row_weights(chunk, self.weight))

    def code(self, chunk: Chunk, names: Iterable[str], unseen: Unseen | None) -> Rows:
        """Code the columns `names`. Unknown levels are counted in `unseen`, or refused if None."""
        chunk = chunk.read_by(self.spelling)
        columns = {
            variable.name: COLUMN_KINDS[variable.kind].code(chunk, variable, self.spelling, unseen)
            for variable in map(self.variable, names)
        }
        return Rows(chunk.size, columns)


def _levels(chunk: Chunk, variable: Variable, spelling: Spelling, unseen: Unseen | None) -> Array:
    """Return each cell's state, or `MISSING`. Unknown levels go to `unseen`, or are refused."""
    column = chunk.columns[variable.name]
    matches = variable.find(column.labels, spelling, literal=column.literal)
    codes = np.array(matches, dtype=np.min_scalar_type(-len(variable.levels) - 1))
    gaps = column.gaps(spelling)
    # A declared level such as NA stays a level.
    codes[gaps & (codes != variable.find(column.labels, None))] = MISSING
    unknown = (codes == MISSING) & ~gaps
    if unknown.any():
        if _are_numbers(variable.levels, spelling):
            unknown &= ~column.dashes(spelling)
        if (dates := unknown & variable.other_dates(column.labels, spelling)).any():
            chunk.refuse(variable.name, dates, _OTHER_DATE.format(variable.levels[0]))
        if unseen is None:
            chunk.refuse(
                variable.name, unknown, f"the model's levels are {listed(variable.levels)}"
            )
        else:
            for k in np.flatnonzero(unknown & (column.counts > 0)).tolist():
                own = variable.name, column.labels[k]
                listed_apart = own in unseen or len(unseen) < _MOST_UNSEEN
                unseen[own if listed_apart else (variable.name, "...")] += int(column.counts[k])
    if np.array_equal(codes, np.arange(len(codes))) and column.codes.dtype.kind == "i":
        return column.codes
    return column.spread(codes, MISSING)


def _bins(chunk: Chunk, variable: Variable, spelling: Spelling, _: Unseen | None) -> Array:
    column = chunk.columns[variable.name]
    gaps = column.number_gaps(spelling)
    codes = np.where(gaps, MISSING, np.searchsorted(variable.edges, column.numbers))
    # A cell may also name its bin.
    named = np.isnan(column.numbers) & ~gaps
    codes[named] = variable.find(map(column.text, np.flatnonzero(named).tolist()), None)
    chunk.refuse(variable.name, named & (codes == MISSING), _NOT_FINITE)
    return column.spread(codes.astype(np.int16), MISSING)


def _numbers(chunk: Chunk, variable: Variable, spelling: Spelling, _: Unseen | None) -> Array:
    column = chunk.columns[variable.name]
    gaps = column.number_gaps(spelling)
    chunk.refuse(variable.name, ~gaps & ~(abs(column.numbers) < _LARGEST_NUMBER), _NOT_FINITE)
    return column.spread(np.where(gaps, np.nan, column.numbers), np.nan)


def _counts(chunk: Chunk, variable: Variable, spelling: Spelling, _: Unseen | None) -> Array:
    column = chunk.columns[variable.name]
    with np.errstate(invalid="ignore"):
        allowed = column.number_gaps(spelling) | (column.numbers >= 0) & (column.numbers % 1 == 0)
    chunk.refuse(variable.name, ~allowed, "a count must be whole and at least 0")
    return _numbers(chunk, variable, spelling, None)


def _words(chunk: Chunk, variable: Variable, spelling: Spelling, _: Unseen | None) -> "csr_array":
    column = chunk.columns[variable.name]
    documents = [
        [] if gap else [code for code in variable.find(words, None) if code != MISSING]
        for words, gap in zip(map(spelling.words, column.texts), column.gaps(spelling), strict=True)
    ]
    # The code -1 of an empty cell picks the empty document at the end.
    return word_matrix([*documents, []], len(variable.levels))[column.codes]


@dataclass(frozen=True)
class ColumnKind:
    """How a kind's cells are coded. One with `most_levels` learns its levels from the data."""

    code: Callable[[Chunk, Variable, Spelling, Unseen | None], Array]
    is_node: bool = False
    most_levels: limits.Limit | None = None
    surveyed_for: Listing = "any"


COLUMN_KINDS: dict[str, ColumnKind] = {
    "categorical": ColumnKind(_levels, True, limits.LEVELS, surveyed_for="levels"),
    "binned": ColumnKind(_bins, is_node=True),
    "numeric": ColumnKind(_numbers),
    "counts": ColumnKind(_counts),
    "text": ColumnKind(_words, most_levels=limits.WORDS, surveyed_for="words"),
}


def word_matrix(documents: Sequence[Sequence[int]], vocabulary: int) -> "csr_array":
    """Return sparse counts by document and word, from each document's word numbers."""
    starts = np.cumsum([0, *map(len, documents)])
    words = np.array([code for document in documents for code in document], dtype=np.int32)
    matrix = sparse.csr_array((np.ones(len(words)), words, starts), (len(documents), vocabulary))
    matrix.sum_duplicates()
    return matrix


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_NOTED} more" if len(names) > _NAMES_NOTED else ""
    return ", ".join(map(repr, names[:_NAMES_NOTED])) + more


def unseen_notes(unseen: Unseen) -> list[str]:
    notes = []
    for name in dict.fromkeys(name for name, _ in unseen):
        cases = {label: count for (column, label), count in unseen.items() if column == name}
        levels, count = listed(list(cases)), f"{sum(cases.values()):,} case(s)"
        notes.append(f"{name}: the unseen level {levels} was treated as unobserved, in {count}")
    return notes
