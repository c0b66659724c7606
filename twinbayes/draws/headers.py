"""Headers that samplers, R and NumPy write, and that the table reader would pass over."""

import re
from collections.abc import Sequence
from dataclasses import replace

from twinbayes.tables.columns import ReadOptions

#: Neither a spreadsheet's error value, nor a column that is headed by the sign alone.
COMMENT = re.compile(r'\s*"?#(?!N/A|[A-Z/0]+[!?]|"?[,;\t|]"?\w)')
_NAME = re.compile(r'(?:\[.*?\]|[^\s,;"])+')
_NUMBERS = re.compile(r"(?:[-+\d\s.,;e]|nan?|inf)+", re.IGNORECASE)
_ONE_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?|nan?|-?inf", re.IGNORECASE)
# Headers with fewer names than their rows have cells: a lone name, and R's write.table.
_SHORT_HEADER = re.compile(r'(?:"")?[,;\t]"?([^",;\t\n]+)"?\n|"([^"]+)"(?:[ \t]"[^"]+")*\n')
# A row of write.table or of NumPy's savetxt. No group of three digits, as in 1 234.5, is alone.
_SPACED_ROW = re.compile(r'(?!-?\d+(?: \d{3})+(?:\.\d*)?$) *(?:"[^"]*"|[-+.\w]+)(?: +[-+.\w]+)+\s*')


def with_commented_header(lines: Sequence[str]) -> list[str]:
    """Make a header of the last comment above bare numbers, if it names each of their columns."""
    filled = [k for k, line in enumerate(lines) if line.strip()]
    first = next((place for place, k in enumerate(filled) if not COMMENT.match(lines[k])), 0)
    if not first or not _NUMBERS.fullmatch(row := lines[filled[first]].strip()):
        return list(lines)
    at = filled[first - 1]
    names = _NAME.findall(lines[at].lstrip('#" \t'))
    delimiter = next((mark for mark in "\t;," if mark in row), " ")
    if len(names) != len(re.split(f"{delimiter} *", row)):
        return list(lines)
    return [*lines[:at], delimiter.join(f'"{name}"' for name in names) + "\n", *lines[at + 1 :]]


def options_for(given: ReadOptions, header: str, row: str, lines: Sequence[str]) -> ReadOptions:
    """Tell the table reader what it cannot know of tables in general. `lines` are the first."""
    if not given.delimiter and (name := lone_column(lines)):
        return replace(given, delimiter="\t", expected=(name,))
    spaced = _SPACED_ROW.fullmatch(row) and re.search(r"\.\d", row)
    short = _SHORT_HEADER.fullmatch(header)
    # It would take a short header for a title. One quoted cell alone may well be that.
    is_title = short and short[2] and header.count('"') == 2 and not spaced
    return replace(
        given,
        delimiter=given.delimiter or (" " if spaced else None),
        expected=(short[1] or short[2],) if short and not is_title else (),
    )


def lone_column(lines: Sequence[str]) -> str | None:
    """Return the name of a table's only column, whose numbers such as ``2,8751`` look like two."""
    cells = (line.strip().strip('"') for line in lines)
    texts = ["" if COMMENT.match(cell) else cell for cell in cells]
    first = next((k for k, text in enumerate(texts) if _NUMBERS.fullmatch(text)), 0)
    above = [k for k in range(first) if texts[k]]
    # A title is set apart from the header. A word right under the header may be a draw that failed.
    if not above or above[-1] - 1 in above:
        return None
    name, rows = texts[above[-1]], [*filter(None, texts[first:])]
    # R's row names before whole numbers look like decimal commas, but they count the rows.
    counted = all(row.startswith(f"{k + 1},") for k, row in enumerate(rows))
    return (
        name if _NAME.fullmatch(name) and _ONE_NUMBER.fullmatch(rows[0]) and not counted else None
    )
