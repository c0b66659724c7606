"""CSV and its relatives: any text that no other format claims.

Arrow parses the large, regular blocks. The `csv` module takes the rest, because Arrow can neither
drop a row's spare separators, nor see a quote after a space, nor name the line of an open quote.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO, Literal

from analytic.spec import InputError, limits
from twinbayes.tables.columns import Chunk, Column, ReadOptions, Table
from twinbayes.tables.layout import SAMPLE_ROWS, Layout, filled, named_row, usual_width
from twinbayes.tables.text_files import TableFile

# Rows, each after the number of the line on which it ends.
type _NumberedRows = Iterator[tuple[int, list[str]]]
# A block's columns, the line of each row if that is known, and the number of lines that were read.
type _Parsed = tuple[list[Column], Sequence[int] | None, int]

BLOCK_CHARACTERS = 2**22
_SAMPLE_CHARACTERS = 2**17
# The sample takes these too, so that it has some rows however long the header is.
_FURTHER_LINES = 8
# Below this, loading Arrow would take longer than parsing in Python.
_ARROW_FROM_CHARACTERS = 2**16
_DELIMITERS = ("\t", ";", "|", ",")
# A delimiter that occurs in no text, so that each line is one cell.
_ONE_COLUMN = "\x1f"
# Programs that write these delimiters also quote cells. Those that write tabs or bars may not.
_ALWAYS_QUOTED = (",", ";", _ONE_COLUMN)
# R's write.table parts quoted names with spaces, or is told to use tabs.
_WRITE_TABLE = (" ", "\t")
_SPACED_HEADER = re.compile(r'"[^"\n]*"(?: "[^"\n]*")+\n')
_NO_QUOTES = "if quotes are part of the text, give --no-quotes"
_DOUBLE_QUOTES = (
    'a backslash does not escape a quote here; write each quote twice (in R, qmethod = "double")'
)


def open_table(file: TableFile) -> Table:
    source, options = file.source, file.options
    longest_cell = 2 * limits.LINE_LENGTH.most + BLOCK_CHARACTERS
    csv.field_size_limit(max(csv.field_size_limit(), longest_cell))
    with file.open_text() as (text, _):
        sample = _block(text, _SAMPLE_CHARACTERS, source)
        sample += "".join(_block(text, 1, source) for _ in range(_FURTHER_LINES))
    if "\0" in sample:
        raise InputError(f"{source} has NUL bytes, so it is not a text table")
    # Excel's way to name the delimiter.
    declared = re.match(r'"?sep=(.)"?[,;\t]*\n', sample)
    sample = "\n" + sample[declared.end() :] if declared else sample
    delimiter = options.delimiter or (declared[1] if declared else _find_delimiter(sample, options))
    by_line = dict(islice(_rows(io.StringIO(sample), delimiter, options), SAMPLE_ROWS))
    rows, ends = [*by_line.values()], [*by_line]
    if delimiter in _WRITE_TABLE and named_row(rows, options.expected) == 0:
        rows = _with_row_names(rows)
    layout = Layout(file, rows, ends)
    reader = _Reader(file, delimiter, layout, skip=ends[layout.body - 1] if layout.body else 0)
    return Table(source, layout.names, reader.read, file.notes, layout.unnamed)


def _block(text: IO[str], size: int, source: str) -> str:
    """Read about `size` characters, up to the end of a line."""
    start, rest = text.read(size), text.readline(limits.LINE_LENGTH.most + 1)
    limits.LINE_LENGTH.enforce(len(start) - start.rfind("\n") + len(rest) - 2, source)
    return start + rest


def _without_file_marks(block: str) -> str:
    """Drop the end mark of DOS, and byte-order marks of joined files, which would hide a quote."""
    return block.removesuffix("\x1a").removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _rows(lines: Iterable[str], delimiter: str, options: ReadOptions) -> _NumberedRows:
    quoting: Literal[0, 3] = csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quoting=quoting)
    return ((reader.line_num, row) for row in reader)


def _with_row_names(rows: list[list[str]]) -> list[list[str]]:
    """Return the rows with an empty first name, if the header has none for R's row names."""
    header, body = rows[0], [row for row in rows[1:] if row]
    if not body or any(len(row) != len(header) + 1 for row in body):
        return rows
    are_names = len({row[0] for row in body}) == len(body) and all(row[-1] for row in body)
    return [["", *header], *rows[1:]] if are_names else rows


def _find_delimiter(sample: str, options: ReadOptions) -> str:
    """Return the one that splits the header, or else gives the most rows one width.

    The header is the row with the most of the `expected` names, which the caller has asked for.
    """
    if _SPACED_HEADER.match(sample):
        return " "

    def split_by(delimiter: str) -> list[list[str]]:
        numbered = _rows(io.StringIO(sample), delimiter, options)
        return [row for _, row in islice(numbered, SAMPLE_ROWS)]

    def merit(delimiter: str) -> tuple[bool, bool, float]:
        rows = split_by(delimiter)
        width, share = usual_width(rows)
        named = named_row(rows, options.expected)
        return named is not None and len(rows[named]) > 1, width > 1, share

    best = max(_DELIMITERS, key=merit)
    splits_header, splits_rows, _ = merit(best)
    # A whole line that is an expected name shows a single column. A number may be a position.
    named_alone = named_row(split_by(_ONE_COLUMN), [n for n in options.expected if not n.isdigit()])
    return best if splits_header or (splits_rows and named_alone is None) else _ONE_COLUMN


@dataclass(frozen=True)
class _Reader:
    """Reads the rows after the first `skip` lines, a block at a time."""

    file: TableFile
    delimiter: str
    layout: Layout
    skip: int

    def read(self) -> Iterator[Chunk]:
        with self.file.open_text() as (text, raw):
            line, start, size = self.skip, 0, self.file.path.stat().st_size
            for _ in range(self.skip):
                text.readline()
            while block := _block(text, BLOCK_CHARACTERS, self.file.source):
                block = _without_file_marks(block)
                columns, lines, consumed = self._parsed(block, text, line)
                decimal = self.layout.find_decimal((x.values for x in columns), self.delimiter)
                columns = [replace(column, decimal=decimal) for column in columns]
                chunk = self.layout.chunk(columns, start, lines, raw.tell() / size)
                if '"' in block and self.file.options.quotes is None:
                    self._check_long_cells(chunk)
                yield chunk
                line, start = line + consumed, start + len(columns[0].codes)

    def _parsed(self, block: str, rest: IO[str], line: int) -> _Parsed:
        """Parse a block, unless it has a quote that R or Spark escaped with a backslash."""
        if self.file.options.quotes is None and '\\"' in block:
            mark = re.escape(self.delimiter)
            # Before a separator or another quote, the backslash may end a cell's own text.
            escape = rf'(?:^|{mark})"[^"\n]*\\"[^"\n{mark}]'
            if escaped := re.search(escape, block, re.MULTILINE):
                line += block.count("\n", 0, escaped.start()) + 1
                raise InputError(f"{self.file.source}, line {line}: {_DOUBLE_QUOTES}")
        return self._with_arrow(block, line) or self._with_python(block, rest, line)

    def _well_formed(self, padding: str = "") -> str:
        """Return a pattern for whole records in which every quoted cell is properly closed."""
        mark = r"\|" if self.delimiter == "|" else f"\\x{ord(self.delimiter):02x}"
        cell = f'(?:{padding}"(?:[^"]|"")*"{padding}|[^"{mark}\\n]*)'
        return f"^(?:{cell}[{mark}\\n])*{cell}$"

    def _with_arrow(self, block: str, line: int) -> _Parsed | None:
        """Parse a large block quickly, unless anything in it is irregular."""
        if len(block) < _ARROW_FROM_CHARACTERS or not self.delimiter.isascii():
            return None
        import pyarrow as pa
        from pyarrow import compute
        from pyarrow import csv as arrow

        quoted = '"' in block and self.file.options.quotes is not False
        if quoted and not compute.match_substring_regex(block, self._well_formed()).as_py():
            return None
        names, data = [str(k) for k in range(len(self.layout.names))], block.encode()
        reading = arrow.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False)
        parsing = arrow.ParseOptions(
            delimiter=self.delimiter,
            quote_char='"' if quoted else False,
            newlines_in_values=True,
            ignore_empty_lines=len(names) > 1,
        )
        types = dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
        converting = arrow.ConvertOptions(column_types=types)
        try:
            table = arrow.read_csv(pa.BufferReader(data), reading, parsing, converting)
        except pa.ArrowInvalid:
            return None
        coded = (column.combine_chunks() for column in table.columns)
        parts = ((column.indices.to_numpy(), column.dictionary.to_pylist()) for column in coded)
        consumed = block.count("\n") + (not block.endswith("\n"))
        lines = range(line + 1, line + 1 + consumed) if consumed == table.num_rows else None
        return [Column(*part) for part in parts], lines, consumed

    def _with_python(self, block: str, rest: IO[str], line: int) -> _Parsed:
        """Parse row by row, reading on from `rest` if the block ends inside a quoted cell."""
        in_block, record = io.StringIO(block).readlines(), list[str]()

        def lines() -> Iterator[str]:
            for text in chain(in_block, iter(lambda: rest.readline(limits.LINE_LENGTH.most), "")):
                record.append(text)
                yield text

        reader = _rows(lines(), self.delimiter, self.file.options)
        rows, consumed, width = dict[int, list[str]](), 0, len(self.layout.names)
        while consumed < len(in_block):
            number = line + consumed + 1
            where = f"{self.file.source}, line {number}"
            record.clear()
            try:
                consumed, row = next(reader)
            except csv.Error as error:
                raise InputError(f"{where}: {error}; a quote is left open; {_NO_QUOTES}") from error
            if len(record) > 1 and not re.match(self._well_formed(" *"), "".join(record)):
                raise InputError(f"{where}: a quote is opened and not closed; {_NO_QUOTES}")
            if len(row) == width:
                rows[number] = row
            elif filled(row[width:] if len(row) > width else row):
                raise InputError(f"{where}: {len(row)} cell(s), but the table has {width} columns")
            elif len(row) > 1 or width == 1:
                # It has spare separators at its end, or is a row of separators alone.
                rows[number] = [*row, *[""] * width][:width]
        by_column = zip(*rows.values(), strict=True) if rows else [()] * width
        return [Column.of_text(texts) for texts in by_column], list(rows), consumed

    def _check_long_cells(self, chunk: Chunk) -> None:
        """Look for rows that two stray quotes have made into one cell."""
        per_line = len(self.layout.names) - 1

        def holds_rows(cell: str) -> bool:
            breaks = len(re.findall("\n+", cell))
            return cell.count(self.delimiter) >= breaks * per_line

        for name, column in chunk.columns.items():
            merged = ["\n" in cell and holds_rows(cell) for cell in column.values]
            if not any(merged):
                continue
            problem = f"a quoted cell runs over lines that could be rows; {_NO_QUOTES}"
            if self.delimiter not in _ALWAYS_QUOTED:
                row = int(column.spread(merged, False).argmax())
                raise InputError(f"{chunk.where(row, name)}: {problem}, and otherwise --quotes")
            self.file.note(problem)
