"""DataFrames and arrays. Their values are taken as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from analytic.spec import Array, InputError
from twinbayes.tables.cells import label_of
from twinbayes.tables.columns import Chunk, Column
from twinbayes.tables.layout import refuse_repeated

_SMALL = 127


def columns_of(table: pd.DataFrame | Array, names: Sequence[str]) -> Chunk:
    refuse_repeated(names, "the table")
    if isinstance(table, pd.DataFrame):
        by_column: Any = (values for _, values in table.items())
    elif table.dtype.kind in "iu" and table.min() >= 0 and table.max() < _SMALL:
        # Narrowing first makes the transposition cheap.
        by_column = np.ascontiguousarray(table.astype(np.int8).T)
    else:
        by_column = table.T
    return Chunk(len(table), dict(zip(names, map(column_of, by_column), strict=True)))


def column_of(values: Any) -> Column:
    """Code a Series or a one-dimensional array."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        coded = pd.Categorical(values)
        return Column(coded.codes, _distinct(coded.categories), literal=True, declared=True)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu" and len(values):
        whole = np.asarray(values)
        # Small whole numbers can serve as their own codes, which spares the hashing.
        if whole.min() >= 0 and (largest := whole.max()) < _SMALL:
            return Column(whole.astype(np.int8, copy=False), np.arange(largest + 1), literal=True)
    try:
        codes, distinct = pd.factorize(values)
    except TypeError as error:
        raise UnusableCellError(f"each argument must be a string or a number: {error}") from error
    return Column(
        codes.astype(np.int8) if len(distinct) < _SMALL else codes,
        _distinct(distinct),
        literal=True,
    )


class UnusableCellError(InputError, TypeError):
    """scikit-learn expects a TypeError for a cell such as a dict."""


def _distinct(values: Any) -> list[str] | Array:
    array = np.asarray(values)
    if array.dtype.kind in "iuf":
        return array
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported")
    return [label_of(value) for value in values]
