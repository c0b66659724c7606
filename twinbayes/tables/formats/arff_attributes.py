"""The kinds of attribute that an ARFF header declares. Each gathers its cells into a column."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from analytic.spec import InputError, unknown_name
from twinbayes.tables.cells import label_of
from twinbayes.tables.columns import Column
from twinbayes.tables.formats.arff_tokens import CLOSE, COMMA, OPEN, Token, unquoted, values_of

# The fields of Java's SimpleDateFormat, by their letters or else by the first, for `strptime`.
_DATE_FIELDS = {
    "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "EEEE": "%A", "E": "%a",
    "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z",
}  # fmt: skip
_DATE_PIECE = re.compile(r"'([^']*)'|([A-Za-z])\2*")


class Attribute:
    """A string attribute. What a sparse row omits is 0, which for any kind is the first value."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._values = {"0": 0}
        self._rows, self._codes = array("i"), array("i")

    def add(self, row: int, value: str | None) -> None:
        if value is not None and value not in self._values:
            self._check(value)
            self._values[value] = len(self._values)
        self._rows.append(row)
        self._codes.append(-1 if value is None else self._values[value])

    def _check(self, value: str) -> None:
        """Refuse a new value that this kind cannot have."""

    def column(self, size: int) -> Column:
        codes = np.zeros(size, dtype=np.int32)
        codes[np.asarray(self._rows)] = self._codes
        return Column(codes, list(self._values))


class _Nominal(Attribute):
    def __init__(self, name: str, levels: Sequence[str]) -> None:
        super().__init__(name)
        self._values = {level: code for code, level in enumerate(dict.fromkeys(levels))}

    def _check(self, value: str) -> None:
        raise unknown_name(f"level of {self.name!r}:", value, self._values)

    def column(self, size: int) -> Column:
        return replace(super().column(size), literal=True, declared=True)


class _Real(Attribute):
    def _check(self, value: str) -> None:
        try:
            float(value)
        except ValueError:
            raise InputError(f"{value!r} in {self.name!r} is not a number") from None

    def column(self, size: int) -> Column:
        labels = [label_of(float(value)) for value in self._values]
        return replace(super().column(size), values=labels, numeric=True)


class _Integer(_Real):
    def column(self, size: int) -> Column:
        return replace(super().column(size), integer=True)


class _Date(Attribute):
    def __init__(self, name: str, pattern: str) -> None:
        super().__init__(name)
        self._format = _DATE_PIECE.sub(_date_field, pattern.replace("%", "%%"))

    def column(self, size: int) -> Column:
        typed = super().column(size)
        if not all(re.search(field, self._format) for field in ("%[yY]", "%[mbB]", "%d")):
            return typed
        return replace(typed, values=[*map(self._iso, self._values)], stored=typed.values)

    def _iso(self, text: str) -> str:
        try:
            return str(datetime.strptime(text, self._format))
        except (ValueError, re.error):
            # Java has fields and languages that Python lacks, and as typed it is still a level.
            return text


def _date_field(piece: re.Match[str]) -> str:
    if piece[1] is not None:
        return piece[1] or "'"
    return _DATE_FIELDS.get(piece[0]) or _DATE_FIELDS.get(piece[2], piece[0])


_PLAIN_KINDS = {"numeric": _Real, "real": _Real, "integer": _Integer, "string": Attribute}


def attribute_of(tokens: Sequence[Token]) -> Attribute:
    """Return the attribute that the tokens after ``@attribute`` declare."""
    if len(tokens) < 2 or tokens[0] in (COMMA, OPEN, CLOSE):
        raise InputError("an @attribute needs a name and a type")
    name, kind, rest = unquoted(tokens[0]), tokens[1].lower(), tokens[2:]
    if kind == OPEN:
        levels = [level for level in values_of(rest[:-1]) if level is not None]
        if not levels or rest[-1] != CLOSE:
            raise InputError(f"{name!r} needs its levels between braces, on one line")
        return _Nominal(name, levels)
    if kind == "date":
        return _Date(name, " ".join(map(unquoted, rest)))
    if kind == "relational":
        raise InputError(f"{name!r} is relational: it holds a table in each cell")
    # A range may follow, as in ``integer [0,9]``. Weka ignores it too.
    kind = kind.partition("[")[0]
    if kind not in _PLAIN_KINDS:
        raise unknown_name(f"type of {name!r}:", tokens[1], [*_PLAIN_KINDS, "date"])
    return _PLAIN_KINDS[kind](name)
