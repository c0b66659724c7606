"""Keyword options: refusing the unknown ones, and dealing out the rest."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import wraps
from typing import Any, get_args

from analytic.spec import InputError, unknown_name


class UnknownKeywordError(InputError, TypeError):
    """Also a TypeError, which is what Python itself raises for one."""


def keywords_of(function: Callable[..., object]) -> list[str]:
    """Return the function's named parameters, and the keys of its ``**Unpack[TypedDict]``."""
    names = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind == parameter.VAR_KEYWORD:
            (options,) = get_args(parameter.annotation)
            names += options.__annotations__
        elif parameter.name not in ("self", "cls"):
            names.append(parameter.name)
    return names


def refuses_unknown_keywords[**Arguments, Returned](
    function: Callable[Arguments, Returned],
) -> Callable[Arguments, Returned]:
    """Make a misspelt keyword an `InputError` that names the nearest one."""
    known = keywords_of(function)

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if unknown := [name for name in keywords if name not in known]:
            raise UnknownKeywordError(str(unknown_name("option", unknown[0], known)))
        return function(*arguments, **keywords)

    return call


def split(options: Mapping[str, object], *groups: Any) -> list[dict[str, Any]]:
    """Return, for each dataclass in `groups`, the options that are its fields, except None."""
    names = [[entry.name for entry in fields(group)] for group in groups]
    known = [name for of_group in names for name in of_group]
    if unknown := [name for name in options if name not in known]:
        raise UnknownKeywordError(str(unknown_name("option", unknown[0], known)))
    given = {name: value for name, value in options.items() if value is not None}
    return [{name: given[name] for name in of_group if name in given} for of_group in names]
