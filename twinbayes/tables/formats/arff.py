"""Weka's ARFF, dense or sparse."""

import re

import numpy as np

from analytic.spec import InputError, limits
from twinbayes.tables.cells import label_of
from twinbayes.tables.columns import Chunk, Column, Table
from twinbayes.tables.table_file import TableFile


def recognises(file: TableFile) -> bool:
    with file.open_text() as (text, _):
        return bool(re.match(r"(?:\s*%.*\n)*\s*@relation\b", text.read(2**18), re.IGNORECASE))


def open_table(file: TableFile) -> Table:
    import arff

    limits.WHOLE_FILE_BYTES.enforce(file.path.stat().st_size, file.source)
    with file.open_text() as (text, _):
        head, *data = re.split(r"(?im)^\s*(@data)", text.read(), maxsplit=1)
    # Weka reads tabs, dates and ranges in a header; the library does not.
    head = re.sub(r"(?im)^\s*(@\w+)\s+", r"\1 ", head)
    head = re.sub(r"(?im)^(@attribute \S+)\s+date\b.*", r"\1 string", head)
    head = re.sub(r"(?im)^(@attribute .*\s(?:real|integer|numeric))\s*\[.*", r"\1", head)
    try:
        loaded = arff.loads(f"{head}\n{''.join(data)}", encode_nominal=True)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise InputError(f"cannot read {file.source} as ARFF: {error}") from error
    columns = {}
    for position, (name, declared) in enumerate(loaded["attributes"]):
        values = [row[position] for row in loaded["data"]]
        if isinstance(declared, list):
            codes = np.array([-1 if value is None else value for value in values], dtype=np.int32)
            columns[name] = Column(codes, [*map(str, declared)], literal=True, declared=True)
        else:
            columns[name] = Column.of_text("" if v is None else label_of(v) for v in values)
    return Table.in_memory(Chunk(len(loaded["data"]), columns, file.source), file.encoding_notes())
