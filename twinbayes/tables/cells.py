"""What the text of a cell means: a gap, a number, or a level."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from analytic.spec import Array
from twinbayes.tables.words import words_of

DEFAULT_MISSING = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "Null")
SPREADSHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!")
DASHES = ("-", "--", "\u2013", "\u2014")
#: So many numbers with a mark are enough to tell the decimal mark, and take little time.
CELLS_CONSULTED = 2000

# The minus sign, and the full-width digits and marks of East Asian keyboards.
_PLAIN_SIGNS = {0x2212: "-"} | {code: chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)}
# The full-width forms of all ASCII characters.
_NARROW = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_INFINITIES = {"inf": math.inf, "-inf": -math.inf}
_INVISIBLE = "\ufeff\u200b"
_PLAIN = re.compile(r"[+-]?(?:\d+\.\d*|0|[1-9]\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
# A whole number with a fraction of zeros, such as 1.0.
_ZERO_FRACTION = re.compile(r"(-?(?:0|[1-9]\d*))([.,])(0+)", re.ASCII)
# As R, NumPy and decimal types print a number. A code such as 1E5 has no sign.
_WITH_EXPONENT = re.compile(r"-?\d(?:\.\d+)?[eE][+-]\d\d", re.ASCII)
COMMA_FRACTION = re.compile(r"-?\d+,\d+(?:[eE][+-]\d\d)?", re.ASCII)
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
# Digits in groups of three, such as 1,234,567.89 or 1 234,5.
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([., '\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
# A sign, the digits, and a percent or currency sign after them. A currency sign may also lead.
_DECORATED = re.compile(r"([+-]?) ?[$\u20ac\u00a3\u00a5]? ?(.+?) ?([%$\u20ac\u00a3\u00a5]?)")
# Pairs of alleles such as aabb, a rating such as AAA, or capitals within a word, as in mPa.
_CASED_CODE = re.compile(r"^(?i:([a-z])\1+)+$|[a-z][A-Z]|[A-Z]{2}[a-z]")
_ISO_DATETIME = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)[T ](?P<minute>\d\d:\d\d)(?P<second>:\d\d)?(?P<fraction>\.\d+)?"
    r"(?P<zone>Z|[+-]\d\d:\d\d)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Spelling:
    """How a file's cells are read. An empty cell is always missing."""

    missing: tuple[str, ...] = DEFAULT_MISSING
    keep_case: bool = False
    #: The version of the model file that first had these rules.
    version: ClassVar[int] = 3
    errors: ClassVar[tuple[str, ...]] = SPREADSHEET_ERRORS
    #: Whether a new level that may be another spelling of a known one is an error.
    refuses_doubtful: ClassVar[bool] = True

    def __post_init__(self) -> None:
        given = [self.missing] if isinstance(self.missing, str) else self.missing
        object.__setattr__(self, "missing", tuple(map(str, given)))

    def view(self, column: Any) -> Any:
        """Return a `Column` with the values that these rules apply to."""
        return column

    def key(self, label: str) -> str:
        """Return what all spellings of one level have in common."""
        label = label.translate(_NARROW)
        if not has_case_variants(label):
            return label
        label = label.removesuffix(".")
        return label if self.keep_case or _CASED_CODE.search(label) else label.casefold()

    def words(self, text: str) -> list[str]:
        return words_of(text)

    def with_point(self, label: str) -> str:
        """Return a fraction like 1,5 with a point. 1,500 and 1.500 may be different numbers."""
        is_fraction = COMMA_FRACTION.fullmatch(label) and not _COULD_BE_THOUSANDS.fullmatch(label)
        return label.replace(",", ".") if is_fraction else label

    def standard(self, label: str) -> str:
        """Return the label, in one spelling if it is an ISO date or a whole number like 1e+05."""
        if _WITH_EXPONENT.fullmatch(label) and (number := Decimal(label)) == int(number):
            return str(int(number))
        if not (parts := _ISO_DATETIME.fullmatch(label)):
            return label
        fraction = (parts["fraction"] or "").rstrip("0").rstrip(".")
        zone = (parts["zone"] or "").replace("Z", "+00:00")
        time = f"{parts['minute']}{parts['second'] or ':00'}{fraction}{zone}"
        return parts["day"] if time == "00:00:00" else f"{parts['day']} {time}"

    @property
    def dashes(self) -> tuple[str, ...]:
        """The marks of a gap among numbers. Among words, a dash is a level."""
        return DASHES if self.missing == DEFAULT_MISSING else ()

    def missing_literals(self) -> tuple[str, ...]:
        """Return the marks that hold even in a DataFrame: those that the user named."""
        return () if self.missing == DEFAULT_MISSING else self.missing

    def missing_numbers(self) -> Array:
        """Return the numbers, such as -999, that mark a gap however they are stored or spelled."""
        marks = self.missing_literals()
        numbers = [_INFINITIES.get(mark.casefold(), number_of(mark, ".")) for mark in marks]
        return np.array([number for number in numbers if not math.isnan(number)])


def has_case_variants(label: str) -> bool:
    """Whether a label is a word, as Yes is. In a code such as A or a, the case has a meaning."""
    return label.casefold() == "no" or sum(map(str.isalpha, label)) >= 3


def name_key(name: str) -> str:
    """Return what a column's name keeps when a program or a person writes it again."""
    return re.sub(r"[\s._]+", " ", name.casefold())


def tidy(text: str) -> str:
    if text.isascii():
        return text.strip()
    spaced = text.replace("\u00a0", " ").replace("\u202f", " ")
    return unicodedata.normalize("NFC", spaced).strip().strip(_INVISIBLE).strip()


def level_of(text: str, decimal: str) -> str:
    """Return a tidy cell as a level: ``1.0`` is ``1``, and everything else stays as typed."""
    whole = _ZERO_FRACTION.fullmatch(text)
    return whole[1] if whole and (whole[2] == decimal or len(whole[3]) != 3) else text


def label_of(value: object) -> str:
    """Return the level that a typed value stands for."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def typed_text(cell: object) -> str:
    """Return a typed cell of a file as a spreadsheet shows it."""
    return str(cell).upper() if isinstance(cell, bool) else label_of(cell)


def number_of(text: str, decimal: str) -> float:
    """Return a cell's number, or NaN. `decimal` settles only the likes of 1,234 and 1.234."""
    if _PLAIN.fullmatch(text) and decimal == ".":
        return float(text)
    decorated = _DECORATED.fullmatch(text.translate(_PLAIN_SIGNS))
    if not decorated:
        return math.nan
    sign, digits, unit = decorated.groups()
    unclear = _COULD_BE_THOUSANDS.fullmatch(digits)
    if (grouped := _GROUPED.fullmatch(digits)) and not (unclear and unclear[1] == decimal):
        digits = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or ''}"
    digits = sign + digits.replace(",", ".")
    return float(digits) / (100 if unit == "%" else 1) if _PLAIN.fullmatch(digits) else math.nan


def is_number(text: str) -> bool:
    return not math.isnan(number_of(text, "."))


def own_decimal(texts: Sequence[str], decimal: str) -> str:
    """Return the decimal mark that a column's own cells show, or failing that `decimal`."""
    marked = (text for text in texts if "," in text or (decimal == "," and "." in text))
    if next(marked, None) is not None:
        with_marks = (text for text in texts if "," in text or "." in text)
        shown = set(map(decimal_evidence, islice(with_marks, CELLS_CONSULTED)))
        if len(marks := shown & {".", ","}) == 1:
            return str(marks.pop())
    return decimal


def decimal_evidence(text: str) -> str | None:
    """Return the decimal mark that a cell shows, or None if it shows none.

    A mark that could also part thousands, as in 1,234, is returned as ``?,`` or ``?.``.
    """
    if not is_number(text) or not (marks := re.findall("[.,]", text)):
        return None
    if unclear := _COULD_BE_THOUSANDS.fullmatch(re.sub(r"[^\d.,]", "", text)):
        return f"?{unclear[1]}"
    last: str = marks[-1]
    return last if marks.count(last) == 1 else ".,".replace(last, "")
