"""How a table's columns become a network's variables, and its cells become codes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from analytic.spec import MISSING, Array, InputError, Rows, limits, unknown_name
from twinbayes.tables.cells import Spelling, level_of, number_of, tidy, words_of
from twinbayes.tables.columns import Chunk
from twinbayes.tables.survey import ColumnSurvey, row_weights

type Kind = Literal["categorical", "binned", "numeric", "counts", "text"]

_LARGEST_NUMBER = 1e100
_NAMES_NOTED = 8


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
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()
    declared: bool = False
    closed: bool = False

    @classmethod
    def binned(cls, name: str, edges: Iterable[float]) -> Self:
        ends = tuple(edges)
        shown = [f"{edge:.12g}" for edge in ends]
        inner = [f"({low}, {high}]" for low, high in pairwise(shown)]
        labels = [f"<= {shown[0]}", *inner, f"> {shown[-1]}"] if ends else ["any"]
        return cls(name, "binned", tuple(labels), ends, declared=True, closed=True)

    @property
    def is_node(self) -> bool:
        return self.kind in ("categorical", "binned")

    @cached_property
    def _index(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def find(self, labels: Iterable[str], spelling: Spelling | None) -> list[int]:
        """Return each label's code, or MISSING. With `spelling`, other spellings match too."""
        labels = list(labels)
        codes = [self._index.get(label, MISSING) for label in labels]
        if MISSING not in codes:
            return codes
        if spelling is None:
            # pandas reads a file's TRUE as the value True.
            truths = {
                x.capitalize(): self._index[x]
                for x in ("TRUE", "true", "FALSE", "false")
                if x in self._index
            }
            return [
                truths.get(x, code) if code == MISSING else code
                for x, code in zip(labels, codes, strict=True)
            ]
        keys = {spelling.key(level_of(tidy(x), ".")): k for x, k in reversed(self._index.items())}
        return [
            keys.get(spelling.key(label), MISSING) if code == MISSING else code
            for label, code in zip(labels, codes, strict=True)
        ]

    def state(self, label: str, spelling: Spelling) -> int:
        """Return the code of a state that a user typed."""
        (code,) = self.find(
            [label if label in self._index else level_of(tidy(label), ".")], spelling
        )
        if code == MISSING:
            raise unknown_name(f"level of {self.name!r}:", label, self.levels)
        return code

    def grown(self, survey: ColumnSurvey, spelling: Spelling, notes: list[str]) -> Self:
        """Return the variable with the levels, or words, that `survey` found."""
        if self.kind not in ("categorical", "text"):
            return self
        limit = limits.WORDS if self.kind == "text" else limits.LEVELS
        if survey.labels is None:
            raise InputError(
                f"{self.name!r} is past the limit of {limit.most:,} {limit.what}.", code=limit.code
            )
        respell = None if survey.literal or self.kind == "text" else spelling
        fresh: dict[str, str] = {}
        for label, code in zip(survey.labels, self.find(survey.labels, respell), strict=True):
            key = respell.key(label) if respell else label
            kept = fresh.setdefault(key, label) if code == MISSING else self.levels[code]
            if kept != label and respell:
                notes.append(f"{self.name}: {label!r} was read as {kept!r} (see --keep-case)")
        if fresh and self.closed:
            raise unknown_name(f"level of {self.name!r}:", next(iter(fresh.values())), self.levels)
        levels = [*self.levels, *fresh.values()]
        limit.enforce(len(levels), repr(self.name))
        declared = self.declared or (survey.declared and not self.levels)
        if respell and not spelling.keep_case and fresh:
            notes += _kept_apart(self.name, levels)
        order = str if self.kind == "text" else _natural
        return replace(
            self, levels=tuple(levels if declared else sorted(levels, key=order)), declared=declared
        )


def _natural(label: str) -> tuple[float, str]:
    number = number_of(label, ".")
    return np.inf if np.isnan(number) else number, label


def _kept_apart(name: str, levels: Iterable[str]) -> list[str]:
    seen: dict[str, str] = {}
    for level in levels:
        if (other := seen.setdefault(level.casefold(), level)) != level:
            return [
                f"{name}: short codes that differ in case, such as {other!r} "
                f"and {level!r}, stay apart"
            ]
    return []


@dataclass(frozen=True)
class Schema:
    """The variables in column order, the target among them."""

    variables: tuple[Variable, ...]
    target: str
    weight: str | None = None
    spelling: Spelling = field(default_factory=Spelling)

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

    def code_training(self, chunk: Chunk) -> Rows:
        """Code rows whose levels are all in the schema."""
        names = [name for name in self.by_name if name in chunk.columns]
        rows = self.code(chunk, names, None)
        return replace(rows, weights=row_weights(chunk, self.weight))

    def code(
        self, chunk: Chunk, names: Iterable[str], unseen: Counter[tuple[str, str]] | None
    ) -> Rows:
        """Code the columns `names`. Unknown levels are counted in `unseen`, or refused if None."""
        coders = {"categorical": self._codes, "text": self._word_counts}
        columns = {}
        for variable in map(self.variable, names):
            coder = coders.get(variable.kind, self._numbers)
            columns[variable.name] = coder(chunk, variable, unseen)
        return Rows(chunk.size, columns)

    def _codes(
        self, chunk: Chunk, variable: Variable, unseen: Counter[tuple[str, str]] | None
    ) -> Array:
        column = chunk.columns[variable.name]
        found = variable.find(column.labels, None if column.literal else self.spelling)
        codes = np.array(found, dtype=np.min_scalar_type(-len(variable.levels) - 1))
        gaps = column.gaps(self.spelling)
        # A declared level such as NA stays a level.
        codes[gaps & (codes != variable.find(column.labels, None))] = MISSING
        if (unknown := (codes == MISSING) & ~gaps).any():
            if unseen is None:
                chunk.refuse(
                    variable.name, unknown, f"the model's levels are {listed(variable.levels)}"
                )
            else:
                for index in np.flatnonzero(unknown & (column.counts > 0)).tolist():
                    _tally(unseen, variable.name, column.labels[index], int(column.counts[index]))
        if np.array_equal(codes, np.arange(len(codes))) and column.codes.dtype.kind == "i":
            return column.codes
        return column.spread(codes, MISSING)

    def _numbers(self, chunk: Chunk, variable: Variable, _unseen: object) -> Array:
        column, name = chunk.columns[variable.name], variable.name
        gaps = column.gaps(self.spelling)
        values = np.where(gaps, np.nan, column.numbers)
        with np.errstate(invalid="ignore"):
            if variable.kind == "counts":
                whole = (values >= 0) & (values % 1 == 0)
                chunk.refuse(name, ~gaps & ~whole, "a count must be whole and at least 0")
        if variable.kind != "binned":
            chunk.refuse(
                name, ~gaps & ~(abs(values) < _LARGEST_NUMBER), "the column needs finite numbers"
            )
            return column.spread(values, np.nan)
        codes = np.where(np.isnan(values), MISSING, np.searchsorted(variable.edges, values))
        if (strangers := np.isnan(values) & ~gaps).any():
            codes[strangers] = variable.find(
                [column.text(k) for k in np.flatnonzero(strangers).tolist()], None
            )
            chunk.refuse(name, strangers & (codes == MISSING), "the column needs finite numbers")
        return column.spread(codes.astype(np.int16), MISSING)

    def _word_counts(self, chunk: Chunk, variable: Variable, _unseen: object) -> Any:
        column = chunk.columns[variable.name]
        documents = [
            [] if gap else [code for code in variable.find(words_of(text), None) if code != MISSING]
            for text, gap in zip(
                [*column.texts, ""], [*column.gaps(self.spelling), True], strict=True
            )
        ]
        return word_matrix(documents, len(variable.levels))[column.codes]


def word_matrix(documents: Sequence[Sequence[int]], vocabulary: int) -> Any:
    """Return sparse counts by document and word, from each document's word numbers."""
    from scipy import sparse

    starts = np.cumsum([0, *map(len, documents)])
    words = np.array([code for document in documents for code in document], dtype=np.int32)
    matrix = sparse.csr_array((np.ones(len(words)), words, starts), (len(documents), vocabulary))
    matrix.sum_duplicates()
    return matrix


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_NOTED} more" if len(names) > _NAMES_NOTED else ""
    return ", ".join(map(repr, names[:_NAMES_NOTED])) + more


def _tally(unseen: Counter[tuple[str, str]], name: str, label: str, count: int) -> None:
    """Count an unknown level. Past a hundred, they are counted together, to bound the memory."""
    unseen[name, label if len(unseen) < 100 or (name, label) in unseen else "..."] += count


def unseen_notes(unseen: Counter[tuple[str, str]]) -> list[str]:
    notes = []
    for name in dict.fromkeys(name for name, _ in unseen):
        own = {label: count for (column, label), count in unseen.items() if column == name}
        notes.append(
            f"{name}: the unseen level {listed(list(own))} was treated as unobserved, in "
            f"{sum(own.values()):,} case(s)"
        )
    return notes
