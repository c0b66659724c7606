"""Lets several commands share a group of options, declared once as a dataclass."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def with_groups(command: Callable[..., int]) -> Callable[..., int]:
    """Show Typer each dataclass parameter's fields as options, and rebuild it for the call."""
    declared = inspect.signature(command).parameters
    types = {name: parameter.annotation for name, parameter in declared.items()}
    groups: dict[str, Any] = {name: kind for name, kind in types.items() if is_dataclass(kind)}
    parameters = [parameter for name, parameter in declared.items() if name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    @wraps(command)
    def call(**values: object) -> int:
        built = {
            name: group(**{field.name: values.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        return command(**values, **built)

    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    call.__dict__["__signature__"] = inspect.Signature(flat)
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call


def flags_of(command: Any, words: Sequence[str]) -> list[str]:
    """Return the flags of the command, or of the one within it that `words` begin with."""
    for word in words:
        command = getattr(command, "commands", {}).get(word, command)
    return [flag for parameter in command.params for flag in parameter.opts]
