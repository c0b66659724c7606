"""Weka's ARFF: a header of attributes, then dense or sparse rows, each with an optional weight.

The parser is ours, since neither SciPy's nor liac-arff reads weights, tabs or trailing comments.
It splits each line into tokens, which keep their quotes, so that a quoted brace is no brace.
"""

import math
import re
from array import array
from contextlib import suppress
from datetime import datetime

import numpy as np

from analytic.spec import InputError, limits, unknown_name
from twinbayes.tables.cells import label_of
from twinbayes.tables.columns import Chunk, Column, Table, refuse_repeated
from twinbayes.tables.text_files import TableFile

_SAMPLE_CHARACTERS = 2**18
_START = re.compile(r"(?:\s*+%.*+)*+\s*@relation\b", re.IGNORECASE)
_QUOTES = ("'", '"')
# A quoted string, a comment, a mark, a word, or failing those a quote that is left open.
_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[,{}]|[^\s,{}%'"][^\s,{}%]*|['"]"""
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{1,3}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_NUMERIC = ("numeric", "real", "integer")
# The fields of Java's SimpleDateFormat, by their letters or else by the first, for `strptime`.
_DATE_FIELDS = {
    "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "EEEE": "%A", "E": "%a",
    "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z",
}  # fmt: skip
_DATE_PIECE = re.compile(r"'([^']*)'|([A-Za-z])\2*")


def recognises(file: TableFile) -> bool:
    with file.open_text() as (text, _):
        return bool(_START.match(text.read(_SAMPLE_CHARACTERS)))


def open_table(file: TableFile) -> Table:
    source = file.source
    limits.WHOLE_FILE_BYTES.enforce(file.path.stat().st_size, source)
    attributes, weights, in_header = list[_Attribute](), list[float](), True
    with file.open_text() as (text, _):
        for number, line in enumerate(text, start=1):
            # The relation's name is not used, so it need not be well formed.
            is_name = in_header and line.lstrip().lower().startswith("@relation")
            try:
                if is_name or not (tokens := _tokens(line)):
                    continue
                if not in_header:
                    weights.append(_pop_weight(tokens))
                    for position, value in _cells(tokens, len(attributes)).items():
                        attributes[position].add(len(weights) - 1, value)
                elif tokens[0].lower() == "@attribute":
                    attributes.append(_Attribute(tokens[1:]))
                elif tokens[0].lower() == "@data" and attributes and len(tokens) == 1:
                    in_header = False
                else:
                    shown = line.strip()[:60]
                    raise InputError(f"{shown!r} is neither an @attribute nor a lone @data")
            except InputError as error:
                raise InputError(f"cannot read {source} as ARFF, line {number}: {error}") from None
    if in_header:
        raise InputError(f"cannot read {source} as ARFF: it has no @data line")
    refuse_repeated([attribute.name for attribute in attributes], source)
    columns = {attribute.name: attribute.column(len(weights)) for attribute in attributes}
    if weighted := any(weight != 1 for weight in weights):
        file.note("each row counts as often as its weight in braces says")
    chunk = Chunk(len(weights), columns, source, weights=np.array(weights) if weighted else None)
    return Table.in_memory(chunk, file.notes)


class _Attribute:
    """A declared column, which gathers its cells. What a sparse row omits is its first value."""

    def __init__(self, tokens: list[str]) -> None:
        """`tokens` are those after ``@attribute``. The kind of a nominal attribute is ``{``."""
        if len(tokens) < 2 or tokens[0] in (",", "{", "}"):
            raise InputError("an @attribute needs a name and a type")
        # A range may follow, as in ``integer [0,9]``. Weka ignores it too.
        self.name, self._kind = _unquoted(tokens[0]), tokens[1].lower().partition("[")[0]
        self._date_pattern, levels = " ".join(map(_unquoted, tokens[2:])), ["0"]
        if self._kind == "{":
            levels = [level for level in _values(tokens[2:-1]) if level is not None]
            if not levels or tokens[-1] != "}":
                raise InputError(f"{self.name!r} needs its levels between braces, on one line")
        elif self._kind == "relational":
            raise InputError(f"{self.name!r} is relational: it holds a table in each cell")
        elif self._kind not in (kinds := (*_NUMERIC, "string", "date")):
            raise unknown_name(f"type of {self.name!r}:", tokens[1], kinds)
        self._values = {level: code for code, level in enumerate(dict.fromkeys(levels))}
        self._rows, self._codes = array("i"), array("i")

    def add(self, row: int, value: str | None) -> None:
        if value is not None and value not in self._values:
            if self._kind == "{":
                raise unknown_name(f"level of {self.name!r}:", value, self._values)
            if self._kind in _NUMERIC and _number(value) is None:
                raise InputError(f"{value!r} in {self.name!r} is not a number")
            self._values[value] = len(self._values)
        self._rows.append(row)
        self._codes.append(-1 if value is None else self._values[value])

    def column(self, size: int) -> Column:
        codes, values = np.zeros(size, dtype=np.int32), list(self._values)
        codes[np.asarray(self._rows)] = self._codes
        if self._kind in _NUMERIC:
            labels = [label_of(float(value)) for value in values]
            return Column(codes, labels, numeric=True, integer=self._kind == "integer")
        if self._kind == "date":
            return Column(codes, _iso_dates(values, self._date_pattern), stored=values)
        return Column(codes, values, literal=self._kind == "{", declared=self._kind == "{")


def _iso_dates(texts: list[str], java_pattern: str) -> list[str]:
    """Return the dates in ISO's spelling, if the pattern has a year, a month and a day."""

    def field(piece: re.Match[str]) -> str:
        if piece[1] is not None:
            return piece[1] or "'"
        return _DATE_FIELDS.get(piece[0]) or _DATE_FIELDS.get(piece[2], piece[0])

    pattern, dates = _DATE_PIECE.sub(field, java_pattern.replace("%", "%%")), texts.copy()
    if all(re.search(needed, pattern) for needed in ("%[yY]", "%[mbB]", "%d")):
        for k, text in enumerate(texts):
            # Java has fields and languages that Python lacks, and as typed it is still a level.
            with suppress(ValueError, re.error):
                dates[k] = str(datetime.strptime(text, pattern))
    return dates


def _pop_weight(tokens: list[str]) -> float:
    """Remove a weight such as ``{5}`` from the end of a row, and return it. Without one it is 1."""
    if len(tokens) < 4 or tokens[-3] != "{" or tokens[-1] != "}":
        return 1.0
    weight = _number(tokens[-2])
    if weight is None or not 0 <= weight < math.inf:
        raise InputError(f"{tokens[-2]!r}: a weight must be a number, at least 0")
    del tokens[-4 if tokens[-4] == "," else -3 :]
    return weight


def _cells(tokens: list[str], width: int) -> dict[int, str | None]:
    """Return the values that a row has written, by their attribute's position."""
    if tokens[:1] != ["{"] or tokens[-1] != "}":
        values = _values(tokens)
        has_spare_comma = len(values) == width + 1 and tokens[-1] == ","
        if len(values) != width and not has_spare_comma:
            raise InputError(f"{len(values)} value(s), but there are {width} attributes")
        return dict(enumerate(values[:width]))
    values, cells = _values(tokens[1:-1]), dict[int, str | None]()
    if len(values) % 2:
        raise InputError("a sparse row needs a value after each attribute's number")
    for index, value in zip(values[::2], values[1::2], strict=True):
        if not (index and re.fullmatch("[0-9]{1,9}", index) and int(index) < width):
            raise InputError(f"{index or '?'!r} is not an attribute's number, 0 to {width - 1}")
        if int(index) in cells:
            raise InputError(f"the attribute number {index} is repeated")
        cells[int(index)] = value
    return cells


def _tokens(line: str) -> list[str]:
    tokens = _TOKEN.findall(line)
    if any(quote in tokens for quote in _QUOTES):
        raise InputError("a quote is opened and not closed")
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _values(tokens: list[str]) -> list[str | None]:
    """Return what commas or blanks separate, with None for ``?`` and for nothing at all."""
    values, previous = list[str | None](), ","
    for token in tokens:
        if token in ("{", "}"):
            raise InputError(f"a {token} is out of place")
        if token != "," or previous == ",":
            values.append(None if token in ("?", ",") else _unquoted(token))
        previous = token
    return [*values, None] if tokens and previous == "," else values


def _unquoted(token: str) -> str:
    if not token.startswith(_QUOTES):
        return token
    text = _ESCAPE.sub(_unescaped, token[1:-1])
    # Java escapes a character past U+FFFF as two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
