"""Excel and OpenDocument workbooks, which calamine reads."""

import io
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import python_calamine as calamine

from analytic.spec import InputError, limits, require_known
from twinbayes.tables.cells import own_decimal, tidy, typed_text
from twinbayes.tables.columns import Column, ReadOptions, Table
from twinbayes.tables.layout import SAMPLE_ROWS, Layout, filled, named_row
from twinbayes.tables.text_files import TableFile

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[ >/]")


def recognises(file: TableFile) -> bool:
    return file.starts_with(_ZIP, _OLD_EXCEL)


def open_table(file: TableFile) -> Table:
    limits.WHOLE_FILE_BYTES.enforce(file.path.stat().st_size, file.source)
    advice = "if it is an archive, unpack it"
    try:
        with file.path.open("rb") as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        advice = "clear any stray cell far from the table, and save it again"
        sheet = book.get_sheet_by_name(_chosen_sheet(book, file.options))
        rows = sheet.to_python()
    except calamine.CalamineError as error:
        raise InputError(f"cannot read {file.source} as a workbook: {error}; {advice}") from error
    if cells := list(_uncalculated_cells(file.path, sheet.name)):
        raise InputError(
            f"{file.source}: {len(cells):,} formula(s), the first in {cells[0]}, have no stored "
            "result; open and save the file in a spreadsheet program"
        )
    top, left = sheet.start or (0, 0)
    lines = range(top + 1, top + 1 + len(rows))
    layout = Layout(file, [[*map(typed_text, row)] for row in rows[:SAMPLE_ROWS]], lines)
    # A cell that is merged down a column is shown for each of its rows, but stored for the first.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first - top >= layout.body and 0 <= column - left < len(layout.names):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    if file.options.sheet is None and len(book.sheet_names) > 1:
        file.note(f"read the sheet {sheet.name!r} of {book.sheet_names} (see --sheet)")
    by_column = [[row[k] for row in rows[layout.body :]] for k in range(len(layout.names))]
    typed = [[tidy(x) for x in dict.fromkeys(cells) if isinstance(x, str)] for cells in by_column]
    decimal = layout.find_decimal(typed, ",")
    marks = [decimal and own_decimal(texts, decimal) for texts in typed]
    chunk = layout.chunk([*map(_column, by_column, marks)], 0, lines[layout.body :], 1.0)
    return Table.in_memory(chunk, file.notes, layout.unnamed)


def _column(cells: Sequence[object], mark: str | None) -> Column:
    """Return a sheet's column as text, with its stored numbers written with the decimal `mark`.

    That is the mark of the numbers typed as text. With another, 1.234 could be read as thousands.
    """

    def text(cell: object) -> str:
        shown = typed_text(cell)
        return shown.replace(".", mark) if mark and isinstance(cell, float) else shown

    return Column.of_text(map(text, cells), mark)


def _chosen_sheet(book: calamine.CalamineWorkbook, options: ReadOptions) -> str:
    """Return the named sheet. By default, the first that has an expected column, or anything.

    A hidden sheet is chosen only if no visible one does as well.
    """
    visible, names = calamine.SheetVisibleEnum.Visible, book.sheet_names
    shown = {sheet.name for sheet in book.sheets_metadata if sheet.visible == visible}

    def promise(name: str) -> tuple[bool, bool, bool]:
        top = [[*map(typed_text, row)] for row in book.get_sheet_by_name(name).to_python(nrows=40)]
        return named_row(top, options.expected) is not None, any(map(filled, top)), name in shown

    if not names:
        raise calamine.CalamineError("it has no sheets")
    if options.sheet is None:
        return max(names, key=promise)
    by_number = {str(k): name for k, name in enumerate(names, start=1) if str(k) not in names}
    chosen = by_number.get(options.sheet, options.sheet)
    require_known("sheet", [chosen], names)
    return chosen


def _uncalculated_cells(path: Path, sheet: str) -> Iterator[str]:
    """Yield each cell, such as ``B2``, that has a formula but no stored result.

    A library that writes a formula stores no result, or 0. Calamine shows only values, so this
    reads the XML of xlsx, which xls, xlsb and ods lack.
    """
    with suppress(BadZipFile, KeyError, ElementTree.ParseError), ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entries = {entry.get("name"): entry for entry in book.iterfind("{*}sheets/{*}sheet")}
        link = {key.rpartition("}")[2]: value for key, value in entries[sheet].items()}["id"]
        target = {each.get("Id"): each.get("Target", "") for each in links}[link]
        content = archive.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))
        if not _FORMULA_TAG.search(content):
            return
        # Such a library also asks whoever opens the file to calculate it.
        stale = any(x.get("fullCalcOnLoad") in ("1", "true") for x in book.iterfind("{*}calcPr"))
        for _, element in ElementTree.iterparse(io.BytesIO(content)):
            if element.tag.endswith("}row"):
                for cell in element.iterfind("{*}c[{*}f]"):
                    result = cell.findtext("{*}v", "")
                    # A result that is text may rightly be empty.
                    if cell.get("t") != "str" and (not result or (stale and result == "0")):
                        yield cell.get("r", "a cell")
                element.clear()
