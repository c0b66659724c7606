"""Finds the formulas of an xlsx sheet that were never calculated. Calamine shows only values."""

import io
import posixpath
import re
from pathlib import Path
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

_FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[ >/]")


def uncalculated_cells(path: Path, sheet: str) -> list[str]:
    """Return references such as ``B2``. A library that writes a formula stores no result, or 0."""
    try:
        with ZipFile(path) as archive:
            book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            content = archive.read(_part_of(sheet, book, archive))
        if not _FORMULA_TAG.search(content):
            return []
        # Such a library also asks whoever opens the file to calculate it.
        stale = any(x.get("fullCalcOnLoad") in ("1", "true") for x in book.iterfind("{*}calcPr"))
        return _without_result(content, ("", "0") if stale else ("",))
    except (BadZipFile, KeyError, ElementTree.ParseError):
        # It is xls, xlsb or ods.
        return []


def _part_of(sheet: str, book: ElementTree.Element, archive: ZipFile) -> str:
    """Return the name in the archive of a sheet's XML."""
    entries = {entry.get("name"): entry for entry in book.iterfind("{*}sheets/{*}sheet")}
    attributes = {key.rpartition("}")[2]: value for key, value in entries[sheet].items()}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    return posixpath.normpath(posixpath.join("/xl", targets[attributes["id"]])).lstrip("/")


def _without_result(content: bytes, placeholders: tuple[str, ...]) -> list[str]:
    cells = []
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag.endswith("}row"):
            for cell in element.iterfind("{*}c"):
                # A result that is text may rightly be empty.
                has_formula = cell.find("{*}f") is not None and cell.get("t") != "str"
                if has_formula and cell.findtext("{*}v", "") in placeholders:
                    cells.append(cell.get("r", "a cell"))
            element.clear()
    return cells
