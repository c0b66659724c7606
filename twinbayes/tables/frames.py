"""DataFrames and arrays. Their values are taken as they are."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd

from analytic.spec import Array, InputError
from twinbayes.tables.cells import label_of
from twinbayes.tables.columns import Chunk, Column, refuse_repeated

_SMALL = 127
_THREADED_FROM = 100_000


def columns_of(
    table: pd.DataFrame | Array, names: Sequence[str], decimal: str | None = None
) -> Chunk:
    """`decimal` is the mark of numbers that a DataFrame holds as strings."""
    refuse_repeated(names, "the table")
    if isinstance(table, pd.DataFrame):
        by_column: Iterable[pd.Series | Array] = (values for _, values in table.items())
    else:
        by_column = _transposed(table)
    if len(table) < _THREADED_FROM:
        columns = list(map(column_of, by_column))
    else:
        # Hashing Arrow strings and numbers releases the interpreter lock.
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            columns = list(threads.map(column_of, by_column))
    if decimal and isinstance(table, pd.DataFrame):
        for k, (_, values) in enumerate(table.items()):
            if pd.api.types.infer_dtype(values) == "string":
                columns[k] = replace(columns[k], decimal=decimal)
    return Chunk(len(table), dict(zip(names, columns, strict=True)))


def _transposed(table: Array) -> Array:
    """Return the columns; if they hold small whole numbers, as contiguous bytes."""
    if table.dtype.kind not in "iu":
        return table.T
    narrow = np.empty(table.shape[::-1], dtype=np.int8)
    step = max(1, 2**16 // table.shape[1])
    for start in range(0, len(table), step):
        block = table[start : start + step]
        # A negative or large number would set a high bit.
        if not 0 <= np.bitwise_or.reduce(block, axis=None) <= _SMALL:
            return table.T
        narrow[:, start : start + step] = block.T
    return narrow


def column_of(values: pd.Series) -> Column:
    """Code a Series or a one-dimensional array."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        coded = pd.Categorical(values)
        return replace(_column(coded.codes, coded.categories), declared=True)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu" and len(values):
        whole = np.asarray(values)
        # Small whole numbers can serve as their own codes, which spares the hashing.
        if whole.min() >= 0 and (largest := whole.max()) < _SMALL:
            return Column(whole.astype(np.int8, copy=False), np.arange(largest + 1), literal=True)
    is_arrow_text = isinstance(values.dtype, pd.StringDtype) and values.dtype.storage == "pyarrow"
    if is_arrow_text and len(values):
        coded = values.array.__arrow_array__().dictionary_encode().combine_chunks()
        indices = coded.indices.fill_null(-1) if coded.null_count else coded.indices
        return Column(indices.to_numpy(), coded.dictionary.to_pylist(), literal=True)
    try:
        codes, distinct = pd.factorize(values)
    except (TypeError, ValueError, NotImplementedError) as error:
        # scikit-learn looks for these words.
        problem = f"each argument must be a string or a number: {error}"
        place = f"column {values.name!r}: " if isinstance(values, pd.Series) else ""
        raise UnusableCellError(place + problem) from error
    codes = codes.astype(np.int8) if len(distinct) < _SMALL else codes
    return _column(codes, distinct)


class UnusableCellError(InputError, TypeError):
    """scikit-learn expects a TypeError for a cell such as a dict."""


def _column(codes: Array, distinct: pd.Index | Array) -> Column:
    array = np.asarray(distinct)
    if array.dtype.kind in "iuf":
        return Column(codes, array, literal=True)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported")
    labels = [*map(label_of, distinct)]
    if len(array) and all(isinstance(x, Decimal) and x.is_finite() for x in distinct):
        as_in_a_file = [str(int(x) if x == int(x) else x) for x in distinct]
        return Column(codes, as_in_a_file, literal=True, stored=[*distinct])
    # A date has no spelling of its own to keep.
    are_dates = len(array) and all(isinstance(x, date | np.datetime64) for x in distinct)
    return Column(codes, labels, literal=not are_dates)
