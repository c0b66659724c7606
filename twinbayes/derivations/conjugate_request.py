"""A conjugate family and its data, from the words that a command line or a suite gives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard, Unpack

import numpy as np

from analytic.families import (
    FAMILIES,
    DirichletCategorical,
    Family,
    FamilyMixture,
    Improper,
    Summary,
    named_prior,
)
from analytic.families.base import KNOWN
from analytic.families.improper import prior_names, reaches_a_limit, spread_over
from analytic.spec import Array, InputError, require_known, unknown_name
from analytic.spec.observations import numbers
from twinbayes.arguments import TableData
from twinbayes.derivations.conjugate import conjugate
from twinbayes.draws.files import DrawsFiles
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import Column, ReadOptions
from twinbayes.tables.opening import parts_of
from twinbayes.tables.schema import case_variant_notes
from validation.core.files import without_folders
from validation.core.settings import CheckOptions
from validation.result import Result

# A number, a word, or nested lists of them. On a command line, the numbers are still text.
type Written = float | str | list[Written]
type Fields = Mapping[str, Written]
type Cells = Mapping[str, Column]

_TOKEN = re.compile(r"[][,]|[^][,]+")
_INFINITE = re.compile(r"\binf(inity)?\b", re.IGNORECASE)


def parse_values(text: str) -> Written:
    """Read ``3``, ``1,2`` or ``[[1,0],[0,1]]`` as a number or nested lists; words stay words."""
    stack: list[list[Written]] = [[]]
    for token in filter(None, map(str.strip, _TOKEN.findall(text))):
        if token == "[":
            stack.append([])
        elif token == "]" and len(stack) > 1:
            closed = stack.pop()
            stack[-1].append(closed)
        elif token != ",":
            stack[-1].append(token)
    if len(stack) > 1 or text.count("[") != text.count("]"):
        raise InputError(f"the brackets in {text!r} do not match")
    return stack[0][0] if len(stack[0]) == 1 else stack[0]


def parse_assignments(texts: Sequence[str]) -> dict[str, Written]:
    """Read ``shape=2,rate=0.5`` or ``mean=[0,0],df=4``."""
    values = {}
    for text in texts:
        for assignment in re.split(r",(?=\s*[\w-]+\s*=)", text):
            name, equals, value = map(str.strip, assignment.partition("="))
            if not equals or not value:
                raise InputError(f"{assignment!r} should read NAME=VALUE")
            if name in values:
                raise InputError(f"{name!r} is given twice")
            values[name] = parse_values(value)
    return values


def parse_prior(texts: Sequence[str]) -> str | Fields | list[Fields]:
    """Read a name, or parameters. Where a text gives a weight, each is a mixture's component."""
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0].strip()
    parts = [parse_assignments([text]) for text in texts]
    return [*parts] if any("weight" in part for part in parts) else parse_assignments(texts)


def parse_data(text: str) -> list[Written]:
    """Read ``3,0,5``, or rows as ``1,2;3,4``."""
    if ";" in text:
        return [parse_values(row) for row in text.split(";") if row.strip()]
    if re.search(r"(^|,)\s*,", text):
        raise InputError(f"the data {text!r} have an empty entry")
    values = parse_values(text)
    return values if isinstance(values, list) else [values]


def describe_families() -> list[tuple[str, str, str]]:
    """Return each family's name, its parametrisation and the options that it needs."""
    described = []
    for name, family in FAMILIES.items():
        fields = family.domains()
        known = [key.removeprefix(KNOWN) for key in fields if key.startswith(KNOWN)]
        known += [key for key in family.conditions if key in ("trials", "exposure")]
        usage = "--prior " + ",".join(f"{key}=" for key in fields if not key.startswith(KNOWN))
        usage += "".join(f" --known {key}=" for key in known)
        if "predictors" in family.conditions:
            usage += " --predictor COL"
        usage += "".join(f" [--summary {'=,'.join(form)}=]" for form in family.summaries[:1])
        described.append((name, " ".join(str(family.__doc__).split()), usage))
    return described


@dataclass(frozen=True, kw_only=True)
class ConjugateRequest:
    """One check of a family. The data are inline, `columns` of `table`, or a `summary`.

    The `prior` is a name, parameters, or a list of a mixture's components; so is the `claim`.
    """

    family: str
    prior: str | Fields | Sequence[Fields]
    known: Fields = field(default_factory=dict)
    claim: Fields | Sequence[Fields] | None = None
    digits: int | None = None
    data: Sequence[Written] | None = None
    summary: Fields | None = None
    table: TableData | None = None
    columns: Sequence[str] = ()
    predictors: Sequence[str] = ()
    intercept: bool = True
    reading: ReadOptions = field(default_factory=ReadOptions)
    spelling: Spelling = field(default_factory=Spelling)
    draws_files: DrawsFiles = field(default_factory=DrawsFiles)

    def check(self, **settings: Unpack[CheckOptions]) -> Result:
        require_known("family", [self.family], FAMILIES)
        self._require_at_most_matrices()
        family, notes = FAMILIES[self.family], list[str]()
        known = dict(self.known)
        require_known(f"--known parameter of {family.name}:", known, _knowable(family))
        given = {key: known.pop(key) for key in (*family.conditions, "weights") if key in known}
        if "sd" in given and not isinstance(given["sd"], list) and not _is_name(given["sd"]):
            known["sd"] = given.pop("sd")
        data: Array | Summary
        if self.summary is None:
            data, conditions, width = self._observations(family, known, given, notes)
        elif self.data is None and self.table is None and not (self.columns or self.predictors):
            data, conditions = Summary(**self.summary), dict(given)
            width = data.width
        else:
            raise InputError("give either the data or their summary")
        if "sd" in conditions:
            # Each observation has its own, and the predictive takes the last one's.
            known["sd"] = np.ravel(numbers(conditions["sd"], "sd"))[-1:].sum()
        prior = _prior(family, self.prior, _fields(family, known, "--known", width), width)
        claim: Fields | list[Fields]
        if isinstance(self.claim, Sequence):
            claim = [_all_sized(family, part, width) for part in self.claim]
        else:
            claim = _all_sized(family, self.claim or {}, width)
        options: dict[str, Any] = {"digits": self.digits, **conditions, **settings}
        result = conjugate(prior, data, claim=claim, draws_file=self._draws(), **options)
        return replace(result, notes=(*notes, *result.notes))

    def _require_at_most_matrices(self) -> None:
        values: list[tuple[str, object]] = [("the data", self.data)]
        for given in (self.prior, self.known, self.claim, self.summary):
            for part in given if isinstance(given, list) else [given]:
                values += part.items() if isinstance(part, Mapping) else ()
        for name, value in values:
            cells = [cell for row in _entries(value) for cell in _entries(row)]
            if any(isinstance(cell, list | dict) for cell in cells):
                raise InputError(f"{name} must be one value, a list, or a list of rows")

    def _draws(self) -> object:
        if not self.draws_files.given():
            return None
        # The options of reading are about the table of data, if there is one.
        reading = self.draws_files.reading if self.table is None else ReadOptions()
        return replace(self.draws_files, reading=reading).read({})

    def _observations(
        self, family: type[Family], known: dict[str, Written], given: Fields, notes: list[str]
    ) -> tuple[Array, dict[str, Any], int]:
        """Return the values, their conditions, and the length of the family's vectors."""
        named = {key: value for key, value in given.items() if _is_name(value)}
        cells = self._cells(family, [*self.predictors, *named.values()], notes)
        names = self.columns if self.data is None else list(cells)
        read = {key: _numbers(cells, name) for key, name in named.items()}
        conditions: dict[str, Any] = {**given, **read}
        if family is DirichletCategorical:
            values, width = self._levels(cells[names[0]], known.pop("levels", None), notes)
        else:
            rows = np.column_stack([_numbers(cells, name) for name in names])
            values, width = rows if family.multivariate else rows[:, 0], len(names)
        if "predictors" in family.conditions:
            design = [(name, _numbers(cells, name)) for name in self.predictors]
            if self.intercept:
                design.insert(0, ("the intercept", np.ones(len(values))))
            if not design:
                raise InputError("a regression without an intercept needs a --predictor")
            order, columns = zip(*design, strict=True)
            conditions["predictors"], width = np.column_stack(columns), len(design)
            notes.append(f"the coefficients are, in order: {', '.join(order)}")
        return values, conditions, width

    def _cells(self, family: type[Family], extra: list[str], notes: list[str]) -> Cells:
        if (self.data is None) == (self.table is None) or bool(self.columns) != (self.data is None):
            raise InputError(
                "give the data with --data, as a table and --column, or with --summary"
            )
        if self.predictors and "predictors" not in family.conditions:
            raise InputError(f"{family.name} takes no predictors")
        if self.table is not None:
            if len(self.columns) > 1 and not family.multivariate:
                raise InputError(f"{family.name} takes one column")
            numeric = extra if family is DirichletCategorical else [*self.columns, *extra]
            return self._complete_rows(self.table, [*self.columns, *extra], numeric, notes)
        if extra:
            raise InputError(
                f"{extra[0]!r} is not a number, and there is no table to have it as a column"
            )
        table = np.array(self.data, dtype=object)
        if table.ndim > 1 + family.multivariate or any(isinstance(v, list) for v in table.flat):
            needed = "rows of equal length" if family.multivariate else "one value per observation"
            raise InputError(f"{family.name} needs {needed}")
        by_column = np.atleast_2d(table).T if family.multivariate else [table]
        if not len(by_column):
            raise InputError("there are no data")
        return {f"data {k + 1}": Column.of_text(map(str, v)) for k, v in enumerate(by_column)}

    def _complete_rows(
        self, table: TableData, names: Sequence[str], numeric: Sequence[str], notes: list[str]
    ) -> Cells:
        """Numbers are read with their own column's decimal mark, and passed on with a point."""
        texts: dict[str, list[str]] = {name: [] for name in names}
        dropped = 0
        for part in parts_of(table, replace(self.reading, expected=tuple(names))):
            for chunk in part.table.chunks():
                kept = np.ones(chunk.size, dtype=bool)
                for name, column in zip(texts, map(chunk.column, texts), strict=True):
                    gaps = column.number_gaps if name in numeric else column.gaps
                    kept &= ~column.spread(gaps(self.spelling), True)
                dropped += int(np.sum(~kept & ~chunk.blank_rows()))
                complete = chunk.take(kept)
                for name, cells in texts.items():
                    column = chunk.columns[name]
                    written = column.texts
                    if name in numeric:
                        complete.refuse(name, ~np.isfinite(column.numbers), "not a finite number")
                        written = [*map(repr, column.numbers.tolist())]
                    cells += [written[code] for code in column.codes[kept]]
            notes += [without_folders(note, [part.table.source]) for note in part.table.notes]
        if not texts[names[0]]:
            raise InputError(f"the table has no row with a value in {', '.join(map(repr, texts))}")
        if dropped:
            notes.append(f"{dropped} row(s) with a missing value were left out")
        return {name: Column.of_text(cells) for name, cells in texts.items()}

    def _levels(
        self, column: Column, declared: Written | None, notes: list[str]
    ) -> tuple[Array, int]:
        """Number the levels: as declared, as they are if they are 0, 1, 2..., or alphabetically."""
        priors = [self.prior] if isinstance(self.prior, str | Mapping) else self.prior
        size = max(
            (len(_entries(p.get("alpha"))) for p in priors if isinstance(p, Mapping)), default=1
        )
        spelled = {self.spelling.key(label): label for label in reversed(column.labels)}
        if declared is None:
            notes += case_variant_notes("the data", (), spelled.values(), self.spelling)
        levels = sorted(spelled.values(), key=lambda x: (len(x) if x.isdigit() else 0, x))
        if any(isinstance(level, list) for level in _entries(declared)):
            raise InputError("levels must be one list")
        if declared is not None:
            levels = [str(level) for level in _entries(declared)]
        elif size > 1 and set(levels) <= set(map(str, range(size))):
            levels = [str(level) for level in range(size)]
        if 1 < size < len(levels) or (declared is not None and 1 < size != len(levels)):
            raise InputError(f"alpha has {size} weights, but there are {len(levels)} levels")
        codes = {self.spelling.key(level): code for code, level in enumerate(levels)}
        if unknown := spelled.keys() - codes.keys():
            raise unknown_name("level", spelled[min(unknown)], levels)
        unseen = ["(never seen)"] * (size - len(levels))
        notes.append(f"the levels are, in order: {', '.join([*levels, *unseen])}")
        by_label = np.array([codes[self.spelling.key(label)] for label in column.labels], int)
        return column.spread(by_label, 0), max(size, len(levels))


def _entries(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _knowable(family: type[Family]) -> list[str]:
    fields = [name.removeprefix(KNOWN) for name in family.domains() if name.startswith(KNOWN)]
    levels = ["levels"] if family is DirichletCategorical else []
    return list(dict.fromkeys([*fields, *family.conditions, "weights", *levels]))


def _is_name(value: Written) -> TypeGuard[str]:
    return isinstance(value, str) and bool(np.isnan(Column.of_text([value]).numbers[0]))


def _numbers(cells: Cells, name: str) -> Array:
    column = cells[name]
    if (unreadable := np.isnan(column.numbers)).any():
        text = column.texts[int(unreadable.argmax())]
        raise InputError(f"{text!r} in {name} is not a finite number")
    return column.spread(column.numbers, np.nan)


def _all_sized(family: type[Family], values: Fields, width: int) -> dict[str, Any]:
    domains = family.domains()
    return {
        name: spread_over(
            numbers(value, name.removeprefix(KNOWN)), domains.get(name, "real"), width
        )
        for name, value in values.items()
    }


def _fields(family: type[Family], given: Fields, option: str, width: int) -> dict[str, Any]:
    """Return the family's fields that `option` must give."""
    names = [name for name in family.domains() if name.startswith(KNOWN) == (option == "--known")]
    wanted = {name.removeprefix(KNOWN): name for name in names}
    require_known(f"{option} parameter of {family.name}:", given, wanted)
    if absent := [name for name in wanted if name not in given]:
        raise InputError(f"{family.name} needs {option} {','.join(f'{n}=...' for n in absent)}")
    return _all_sized(family, {name: given[word] for word, name in wanted.items()}, width)


def _prior(
    family: type[Family], prior: str | Fields | Sequence[Fields], known: dict[str, Any], width: int
) -> Family | Improper[Family] | FamilyMixture:
    if isinstance(prior, str):
        return named_prior(family, prior, width=width, **known)
    if isinstance(prior, Mapping):
        endless = [name for name, value in prior.items() if _INFINITE.search(str(value))]
        if endless and "flat" in prior_names(family):
            raise InputError(f"{endless[0]} must be finite; for a flat prior, give --prior flat")
        fields = _fields(family, prior, "--prior", width) | known
        return Improper(family, **fields) if reaches_a_limit(family, fields) else family(**fields)
    if not prior or not all("weight" in part for part in prior):
        raise InputError("each component of a mixture needs a weight")
    parts = [{key: value for key, value in part.items() if key != "weight"} for part in prior]
    members = [family(**_fields(family, part, "--prior", width), **known) for part in parts]
    return FamilyMixture.of(members, numbers([part["weight"] for part in prior], "the weights"))
