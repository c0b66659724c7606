"""What every public function and method does with its keywords and its errors."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import get_args

from analytic.spec import InputError, unknown_name
from twinbayes.advice import advised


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


def public[**Arguments, Returned](
    function: Callable[Arguments, Returned],
) -> Callable[Arguments, Returned]:
    """Refuse a misspelt keyword with the nearest one, and add the advice to an error from below."""
    known = keywords_of(function)

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if unknown := [name for name in keywords if name not in known]:
            raise UnknownKeywordError(str(unknown_name("option", unknown[0], known)))
        with advised(known):
            return function(*arguments, **keywords)

    return call
