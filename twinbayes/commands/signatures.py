"""How a command declares what it takes, once for the command line and for a suite.

A command is a function whose parameters are annotated for Typer. Flags that several commands share
are the keys of a TypedDict, or the fields of a dataclass. A command names those groups in the
annotation of its ``**options``, where the flags that were given arrive. Every path is an input,
unless it is marked as an `Output`.
"""

import glob
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from inspect import Parameter, signature
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any, get_args, is_typeddict

from analytic.spec import InputError
from twinbayes.arguments import FilePath, Name, Names, Texts
from validation.core.files import require_writable

# Python takes more types than the command line, where a list is a flag that is repeated.
_AS_FLAG = {
    Name | None: str | None,
    Names | None: list[str] | None,
    Texts | None: list[str] | None,
    FilePath | None: Path | None,
}


@dataclass(frozen=True)
class Output:
    """Marks a path that is written: a folder, or a file that may need one of some `endings`."""

    endings: tuple[str, ...] = ()
    folder: bool = False


def parameters_of(*declarations: Callable[..., object]) -> list[Parameter]:
    """Return the parameters of commands or groups, with each group replaced by its fields."""
    parameters: list[Parameter] = []
    for declaration in declarations:
        if is_typeddict(declaration):
            parameters += starmap(_as_flag, declaration.__annotations__.items())
            continue
        for parameter in signature(declaration).parameters.values():
            if parameter.kind == Parameter.VAR_KEYWORD:
                parameters += parameters_of(*get_args(parameter.annotation)[1:])
            else:
                parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
    # A fit and a check both have a seed.
    return list({parameter.name: parameter for parameter in parameters}.values())


def _as_flag(keyword: str, annotation: object) -> Parameter:
    kind, *marks = get_args(annotation)
    flag = Annotated[_AS_FLAG.get(kind, kind), *marks]  # type: ignore[valid-type]
    return Parameter(keyword, Parameter.KEYWORD_ONLY, default=None, annotation=flag)


def marked[Mark](parameters: Iterable[Parameter], kind: type[Mark]) -> dict[str, Mark]:
    """Return the marks of one kind, by the names of the parameters that have them."""
    marks = ((each.name, mark) for each in parameters for mark in get_args(each.annotation))
    return {name: mark for name, mark in marks if isinstance(mark, kind)}


def paths_in(values: Iterable[object]) -> list[Path]:
    """Return the paths among the values of some flags, which may be lists."""
    entries = (entry for value in values for entry in as_list(value))
    return [entry for entry in entries if isinstance(entry, Path)]


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def outputs_in(
    parameters: Iterable[Parameter], values: Mapping[str, Any]
) -> list[tuple[Path, Output]]:
    """Return the outputs that were asked for."""
    outputs = marked(parameters, Output).items()
    return [(values[name], output) for name, output in outputs if values.get(name)]


def require_outputs(outputs: list[tuple[Path, Output]], inputs: Iterable[Path]) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    taken = {_real(file) for path in inputs for file in _files_named(path)}
    for path, output in outputs:
        if output.endings and path.suffix.lower() not in output.endings:
            *others, last = output.endings
            raise InputError(f"{path} must end in {', '.join(others)} or {last}")
        require_writable(path, folder=output.folder)
        taken.update(_real(path).parents, [_real(path)] if output.folder else [])
    for path in (path for path, output in outputs if not output.folder):
        if _real(path) in taken:
            raise InputError(f"{path} is already an input or another output of this command")
        taken.add(_real(path))


def _files_named(path: Path) -> list[str]:
    """A name that no file has may be a pattern, or ``FILE.py:NAME``."""
    name = str(path)
    if os.path.lexists(name):
        return [name]
    return [name, re.sub(r":\w+$", "", name), *glob.glob(name, recursive=True)]  # noqa: PTH207


def _real(path: str | Path) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of links for the reader to report."""
    return Path(os.path.realpath(path))
