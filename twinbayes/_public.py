"""What every public function and method does with its keywords, its errors and its notes."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import get_args

from analytic.spec import InputError, unknown_name
from twinbayes.advice import advised

_ROOT = Path(__file__).parent.parent
_OUR_FOLDERS = tuple(f"{_ROOT / package}{os.sep}" for package in ("twinbayes", "validation"))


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


def warn(notes: Iterable[str]) -> None:
    """Give each note as a warning that points at the user's own line."""
    for note in notes:
        warnings.warn(note, skip_file_prefixes=_OUR_FOLDERS)
