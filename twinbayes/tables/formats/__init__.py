"""The file formats: each is a module with the functions `recognises` and `open_table`."""

from types import ModuleType

from analytic.spec import InputError
from twinbayes.tables.formats import arff, delimited, parquet, workbook
from twinbayes.tables.text_files import TableFile


def format_of(file: TableFile) -> ModuleType:
    """Return the first format that recognises the content. The file's name plays no part."""
    if file.options.sheet is not None and not workbook.recognises(file):
        raise InputError(f"{file.source} is not a workbook, so it has no --sheet")
    return next((form for form in (workbook, parquet, arff) if form.recognises(file)), delimited)
