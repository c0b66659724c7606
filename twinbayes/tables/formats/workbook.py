"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence

import python_calamine as calamine

from analytic.spec import InputError, limits, unknown_name
from twinbayes.tables.cells import own_decimal, tidy, typed_text
from twinbayes.tables.columns import Chunk, Column, ReadOptions, Table
from twinbayes.tables.formats.formulas import uncalculated_cells
from twinbayes.tables.layout import SAMPLE_ROWS, filled, find_decimal, find_layout, named_row
from twinbayes.tables.table_file import TableFile

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def recognises(file: TableFile) -> bool:
    return file.starts_with(_ZIP, _OLD_EXCEL)


def open_table(file: TableFile) -> Table:
    source, options = file.source, file.options
    limits.WHOLE_FILE_BYTES.enforce(file.path.stat().st_size, source)
    advice = "if it is an archive, unpack it"
    try:
        with file.path.open("rb") as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        advice = "clear any stray cell far from the table, and save it again"
        sheet = _chosen_sheet(book, options)
        content = book.get_sheet_by_name(sheet)
        rows = content.to_python()
    except calamine.CalamineError as error:
        raise InputError(f"cannot read {source} as a workbook: {error}; {advice}") from error
    if cells := uncalculated_cells(file.path, sheet):
        raise InputError(
            f"{source}: {len(cells):,} formula(s), the first in {cells[0]}, have no stored result; "
            "open and save the file in a spreadsheet program"
        )
    top, left = content.start or (0, 0)
    lines = range(top + 1, top + 1 + len(rows))
    sample = [[*map(typed_text, row)] for row in rows[:SAMPLE_ROWS]]
    layout = find_layout(sample, options, source, lines)
    # A cell that is merged down a column is shown for each of its rows, but stored for the first.
    for (first, column), (last, _) in content.merged_cell_ranges or ():
        if first - top >= layout.body and 0 <= column - left < len(layout.names):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    if options.sheet is None and len(sheets := book.sheet_names) > 1:
        layout.notes.append(f"{source}: read the sheet {sheet!r} of {sheets} (see --sheet)")
    written = (cell for row in rows for cell in row if isinstance(cell, str))
    decimal = options.decimal or find_decimal(written, ",", options.model_decimal, source, layout)

    body = rows[layout.body :]
    columns = {
        name: _column([row[k] for row in body], decimal or ".")
        for k, name in enumerate(layout.names)
    }
    chunk = Chunk(len(body), columns, source, lines=lines[layout.body :], decimal=decimal)
    return Table.in_memory(layout.without_headers(chunk), layout.notes, layout.unnamed)


def _column(cells: Sequence[object], decimal: str) -> Column:
    """Stored numbers take the mark of those typed as text, or 1.234 could be read as thousands."""
    mark = own_decimal([tidy(x) for x in dict.fromkeys(cells) if isinstance(x, str)], decimal)

    def text(cell: object) -> str:
        typed = typed_text(cell)
        return typed.replace(".", mark) if isinstance(cell, float) else typed

    return Column.of_text(map(text, cells), mark)


def _chosen_sheet(book: calamine.CalamineWorkbook, options: ReadOptions) -> str:
    """Return the named sheet. By default, the first that has an expected column, or anything.

    A hidden sheet is chosen only if no visible one does as well.
    """
    visible = calamine.SheetVisibleEnum.Visible
    shown = {sheet.name for sheet in book.sheets_metadata if sheet.visible == visible}

    def promise(name: str) -> tuple[bool, bool, bool]:
        top = [[*map(typed_text, row)] for row in book.get_sheet_by_name(name).to_python(nrows=40)]
        return named_row(top, options.expected) is not None, any(map(filled, top)), name in shown

    names = book.sheet_names
    if not names:
        raise calamine.CalamineError("it has no sheets")
    if options.sheet is None:
        return max(names, key=promise)
    by_number = {str(number): name for number, name in enumerate(names, start=1)}
    if options.sheet not in (*names, *by_number):
        raise unknown_name("sheet", options.sheet, names)
    return options.sheet if options.sheet in names else by_number[options.sheet]
