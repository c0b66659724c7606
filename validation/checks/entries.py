"""Claims about one entry of an array, such as ``C[1, 0]``. Indices count from 0."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from analytic.spec import Array, InputError
from validation.core.draws import SAMPLE_DIMS
from validation.targets.stored_draws import StoredDraws

_ENTRY = re.compile(r"(.+)\[ *(\d+(?: *, *\d+)*) *\]")


def split_entry(name: str) -> tuple[str, tuple[int, ...]]:
    """Return the array's name and the index, which is empty if `name` is no entry."""
    match = _ENTRY.fullmatch(name)
    return (match[1], tuple(map(int, match[2].split(",")))) if match else (name, ())


def entry_name(name: str, shapes: Mapping[str, tuple[int, ...]]) -> str | None:
    """Return `name` as results spell it, if it is an entry of one of the arrays."""
    array, index = split_entry(name)
    if name in shapes or array not in shapes:
        return None
    shape = shapes[array]
    if len(index) != len(shape) or any(k >= size for k, size in zip(index, shape, strict=True)):
        raise InputError(f"there is no {name}: {array} has shape {shape}, and indices count from 0")
    return f"{array}[{', '.join(map(str, index))}]"


def values_of(name: str, values: Mapping[str, Array]) -> Array:
    """Return a whole array or an entry. The arrays may have further axes in front."""
    if name in values:
        return values[name]
    array, index = split_entry(name)
    last_axes = range(-len(index), 0)
    return np.moveaxis(values[array], last_axes, range(len(index)))[index]


def with_entries(stored: StoredDraws, names: Iterable[str]) -> StoredDraws:
    """Give each of `names` that is an entry of the draws a variable of its own."""
    held = {name: stored.posterior[name].to_numpy() for name in stored.names}
    entries = {
        name: (SAMPLE_DIMS, values_of(name, held))
        for name in names
        if name not in held and split_entry(name)[0] in held
    }
    return replace(stored, posterior=stored.posterior.assign(entries))
