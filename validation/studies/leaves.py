"""A case taken apart into its numbers and arrays, however they are nested, and put together."""

from collections.abc import Mapping, MutableMapping
from copy import copy
from enum import Enum
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from analytic.spec import Array

type Case = dict[str, Any]


def as_array(value: object) -> Array | None:
    """Return None for whatever is not finite numbers of one shape."""
    if not isinstance(value, int | float | list | tuple | np.ndarray | np.generic | pd.Series):
        return None
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array if array.dtype.kind in "biuf" and array.size and np.isfinite(array).all() else None


def like(example: object, value: object) -> object:
    """Give a drawn value the example's container."""
    if isinstance(example, np.ndarray):
        return np.array(value)
    plain = np.asarray(value).tolist()
    if isinstance(example, pd.Series):
        index = example.index if len(plain) == len(example) else None
        return pd.Series(plain, index=index, name=example.name)
    return tuple(plain) if isinstance(example, tuple) else plain


def may_hold_numbers(value: object) -> bool:
    """Whether a formula could depend on numbers in `value`. Infinity only marks a missing bound."""
    if value is None or callable(value) or isinstance(value, str | bytes | Enum | PathLike):
        return False
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        return may_hold_numbers(np.asarray(value).tolist())
    if isinstance(value, Mapping):
        return any(map(may_hold_numbers, value.values()))
    if isinstance(value, list | tuple | set | frozenset):
        return any(map(may_hold_numbers, value))
    return not isinstance(value, float) or bool(np.isfinite(value))


def _parts(value: object) -> dict[Any, object]:
    """Return the parts of a container that is varied part by part; else none."""
    if not may_hold_numbers(value):
        return {}
    if isinstance(value, pd.DataFrame):
        columns = dict(value.items())
        return columns if all(as_array(each) is not None for each in columns.values()) else {}
    if isinstance(value, MutableMapping):
        return dict(value)
    if isinstance(value, list | tuple) and (hasattr(value, "_fields") or as_array(value) is None):
        return dict(enumerate(value))
    return {}


def leaves_of(case: Mapping[str, object]) -> Case:
    """Return the innermost values, under names such as ``prior['a']``."""
    leaves: Case = {}
    for name, value in case.items():
        parts = {f"{name}[{key!r}]": part for key, part in _parts(value).items()}
        leaves |= leaves_of(parts) if parts else {name: value}
    return leaves


def assembled(example: Mapping[str, object], leaves: Case) -> Case:
    """Return the example with other `leaves`, in containers of the same types."""

    def rebuilt(name: str, value: object) -> object:
        parts = {key: rebuilt(f"{name}[{key!r}]", part) for key, part in _parts(value).items()}
        return _refilled(value, parts) if parts else leaves.get(name, value)

    return {name: rebuilt(name, value) for name, value in example.items()}


def _refilled(container: object, parts: dict[Any, object]) -> object:
    if isinstance(container, pd.DataFrame):
        return pd.DataFrame(parts)
    if isinstance(container, MutableMapping):
        filled = copy(container)
        filled.update(parts)
        return filled
    if hasattr(container, "_make"):
        return container._make(parts.values())
    return tuple(parts.values()) if isinstance(container, tuple) else [*parts.values()]
