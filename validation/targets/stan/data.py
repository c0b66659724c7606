"""A program's data as the JSON that Stan reads, whether Python, R or a person wrote them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from analytic.spec import InputError

_LARGEST_INT = 2**31 - 1


def stan_json(data: Mapping[str, Any], inputs: Mapping[str, Mapping[str, Any]]) -> str:
    """`inputs` is the data block as stanc describes it. Whatever it does not declare is ignored."""
    used = {name: _as_declared(name, data[name], inputs[name]) for name in inputs if name in data}
    return json.dumps(used, default=_as_lists)


def _as_lists(value: object) -> object:
    """Stan's JSON has a complex number as the pair of its parts."""
    numbers = np.asarray(value)
    if numbers.dtype.kind == "c":
        numbers = np.stack([numbers.real, numbers.imag], axis=-1)
    if numbers.dtype.kind not in "biuf" or np.ma.is_masked(value):
        raise InputError(f"the data must be numbers, with none missing, and not {value!r:.60}")
    return numbers.astype(float if numbers.dtype.kind == "f" else int).tolist()


def _as_declared(name: str, value: Any, declared: Mapping[str, Any]) -> object:
    # A tuple's type is a list of those of its slots.
    if declared["type"] not in ("int", "real", "complex"):
        return value
    try:
        given = np.asarray(value)
    except ValueError:
        raise InputError(f"the rows of the data {name!r} differ in length") from None
    if declared["type"] == "complex":
        # With an axis more than is declared, they are the pairs that Stan reads.
        whole = given.ndim == declared["dimensions"] and given.dtype.kind in "biufc"
        return np.ma.asarray(value, dtype=complex) if whole else value
    try:
        if given.dtype.kind not in "biufU" or np.ma.is_masked(value):
            raise ValueError(given.dtype)
        # Stan's JSON may spell "Inf" and "NaN" as text.
        numbers = given.astype(float)
    except ValueError:
        raise InputError(
            f"the data {name!r} must be numbers, with none missing or complex"
        ) from None
    # R cannot tell a number from a vector of one, nor does it keep 1e+05 an integer.
    if numbers.shape in ((), (1,)) and declared["dimensions"] <= 1:
        numbers = numbers.reshape((1,) * declared["dimensions"])
    if declared["type"] == "real":
        return numbers
    if np.any(unfit := (numbers != numbers.round()) | (np.abs(numbers) > _LARGEST_INT)):
        raise InputError(f"{name!r} is declared int, which cannot hold {numbers[unfit][0]:.15g}")
    return numbers.astype(int)
