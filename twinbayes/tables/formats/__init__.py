"""The file formats. A new one is a module here with `Format`'s two functions, and a line below."""

from typing import Protocol

from analytic.spec import InputError
from twinbayes.tables.columns import Table
from twinbayes.tables.formats import arff, delimited, parquet, workbook
from twinbayes.tables.table_file import TableFile


class Format(Protocol):
    def recognises(self, file: TableFile) -> bool:
        """Whether the content is in this format. The file's name plays no part."""

    def open_table(self, file: TableFile) -> Table: ...


# The first to recognise a file reads it.
FORMATS: list[Format] = [workbook, parquet, arff, delimited]


def open_table(file: TableFile) -> Table:
    if file.options.sheet is not None and not workbook.recognises(file):
        raise InputError(f"{file.source} is not a workbook, so it has no --sheet")
    return next(form for form in FORMATS if form.recognises(file)).open_table(file)
