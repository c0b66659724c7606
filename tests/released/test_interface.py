"""Every name, argument and flag that a release's manual shows still exists.

In python.txt, `...` stands for a default that is not a literal, or that the options' type holds.
"""

import ast
import inspect
import pkgutil
from pathlib import Path
from typing import get_args

import pytest
import typer

from twinbayes.cli.app import app_for

PYTHON = Path(__file__).with_name("python.txt").read_text().splitlines()
COMMANDS = Path(__file__).with_name("commands.txt").read_text().splitlines()


def accepts(signature, keyword):
    last = list(signature.parameters.values())[-1]
    if keyword in signature.parameters:
        return True
    if last.kind != last.VAR_KEYWORD:
        return False
    return keyword in get_args(last.annotation)[0].__optional_keys__


def broken_promises(line):
    name, _, listed = line.partition("(")
    owner_name, _, member = name.rpartition(".")
    owner = pkgutil.resolve_name(owner_name)
    if not hasattr(owner, member):
        return [] if member in getattr(owner, "__dataclass_fields__", ()) else ["it is gone"]
    if not listed:
        return []
    released = ast.parse(f"def f({listed}: pass").body[0].args
    signature = inspect.signature(getattr(owner, member))
    today = {key: p for key, p in signature.parameters.items() if key != "self"}
    positional = [argument.arg for argument in released.args]
    keywords = [argument.arg for argument in released.kwonlyargs]
    defaults = dict(zip(reversed(positional), reversed(released.defaults), strict=False))
    defaults |= {
        key: value for key, value in zip(keywords, released.kw_defaults, strict=True) if value
    }

    faults = [f"{key} is refused" for key in keywords if not accepts(signature, key)]
    by_position = [key for key, p in today.items() if p.kind == p.POSITIONAL_OR_KEYWORD]
    if by_position[: len(positional)] != positional:
        faults.append("the positional arguments have changed")
    for key, parameter in today.items():
        required = parameter.default is parameter.empty and "VAR_" not in parameter.kind.name
        if required and (key in defaults or key not in (*positional, *keywords)):
            faults.append(f"{key} has become required")
        elif key in defaults and ast.literal_eval(defaults[key]) not in (..., parameter.default):
            faults.append(f"the default of {key} has changed")
    return faults


def test_released_python_names_keep_their_signatures():
    assert {line: faults for line in PYTHON if (faults := broken_promises(line))} == {}


@pytest.mark.parametrize(
    "line",
    [
        "twinbayes.Model.forecast",
        "twinbayes.load(file)",
        "twinbayes.load()",
        "twinbayes.load(path, *, strict=False)",
        "twinbayes.Model.describe(level=0.9)",
    ],
)
def test_a_broken_promise_is_noticed(line):
    assert broken_promises(line)


@pytest.mark.parametrize("line", COMMANDS, ids=lambda line: line.split(":")[0])
def test_released_commands_keep_their_arguments_and_flags(line):
    words, released = (part.split() for part in line.split(":"))
    command = typer.main.get_command(app_for())
    for word in words:
        command = command.commands[word]
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    flags = {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)}
    assert len(arguments) >= sum(word.startswith("<") for word in released)
    assert {word for word in released if word.startswith("-")} <= flags
