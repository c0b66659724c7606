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
    return json.dumps(used, default=lambda array: np.asarray(array).tolist())


def _as_declared(name: str, value: Any, declared: Mapping[str, Any]) -> object:
    if declared["type"] not in ("int", "real"):
        return value
    try:
        given = np.asarray(value)
    except ValueError:
        raise InputError(f"the rows of the data {name!r} differ in length") from None
    try:
        if given.dtype.kind not in "biufU" or np.ma.is_masked(value):
            raise ValueError(given.dtype)
        # Stan's JSON may spell "Inf" and "NaN" as text.
        numbers = given.astype(float)
    except ValueError:
        raise InputError(f"the data {name!r} must be numbers, with none missing") from None
    # R cannot tell a number from a vector of one, nor does it keep 1e+05 an integer.
    if numbers.shape in ((), (1,)) and declared["dimensions"] <= 1:
        numbers = numbers.reshape((1,) * declared["dimensions"])
    if declared["type"] == "real":
        return numbers
    if np.any(unfit := (numbers != numbers.round()) | (np.abs(numbers) > _LARGEST_INT)):
        raise InputError(f"{name!r} is declared int, which cannot hold {numbers[unfit][0]:.15g}")
    return numbers.astype(int)
