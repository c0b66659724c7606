"""Reads a suite file. Each entry stands for a command, and its keys are that command's flags."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field, PositiveFloat, create_model

from analytic.spec import InputError
from twinbayes.commands import checks
from twinbayes.commands.flags import CheckFlags
from twinbayes.commands.results import ResultFiles
from twinbayes.commands.signatures import as_list, parameters_of, paths_in
from twinbayes.suite import user_function
from twinbayes.suite.outcomes import Job
from twinbayes.tables.documents import Document, checked, read_toml
from validation.core.files import without_folders
from validation.core.settings import SAMPLING
from validation.result import Result

type Entry = dict[str, Any]

_USERS_CODE_SECONDS = 3600
# The keys that say what an entry is about. The first that it has gives it its default name.
_SUBJECTS = ("function", "family", "table", "model", "draws_file")


class _Suite(Document):
    defaults: dict[str, Any] = {}  # noqa: RUF012
    check: list[dict[str, Any]] = Field(min_length=1)


def _command_of(entry: Entry) -> Callable[..., Result]:
    if "function" in entry:
        return user_function.check
    if "same_as" in entry:
        return checks.same
    if "family" in entry:
        return checks.conjugate
    if _runs_users_code(entry) or entry.keys() & {"claim", "draws_file"}:
        return checks.verify
    return checks.validate


def _runs_users_code(entry: Entry) -> bool:
    """Whether the entry names a program, which needs a process of its own."""
    model = str(entry.get("model", ""))
    return "function" in entry or bool(re.search(r"\.(py(:\w+)?|stan)$", model))


@cache
def _schema(*commands: Callable[..., Result]) -> type[Document]:
    """Return the keys of a command's entry or, with no command, those of the defaults."""
    keys: dict[str, Any] = {"time_limit": (PositiveFloat | None, None)}
    if commands:
        keys["name"] = (str | None, None)
    for flag in parameters_of(*commands, CheckFlags):
        kind = flag.annotation
        if get_args(kind)[:1] in ((list[str] | None,), (list[Path] | None,)):
            # A flag that can be repeated takes one value or a list.
            kind = Annotated[kind, BeforeValidator(as_list)]
        keys[flag.name] = (kind, ... if flag.default is flag.empty else flag.default)
    return create_model("Entry", __base__=Document, **keys)


def read_jobs(
    path: Path, settings: Mapping[str, object], joint: Collection[str], files: ResultFiles
) -> list[Job]:
    """Read a suite file. Those of `settings` that are not None override its own.

    `joint` names the outputs that all checks will share, and `files` has those that each writes.
    """
    suite, jobs = read_toml(_Suite, path), dict[str, Job]()
    checked(_schema(), suite.defaults, f"{path}, defaults")
    overrides = {name: value for name, value in settings.items() if value is not None}
    for number, written in enumerate(suite.check, start=1):
        where, command = f"{path}, check {number}", _command_of(written)
        subjects = [as_list(written[key])[0] for key in _SUBJECTS if written.get(key)]
        if not subjects or (command is checks.validate and len(subjects) > 1):
            raise InputError(f"{where}: give one of family, table, model, draws_file and function")
        given = suite.defaults | written | overrides
        if "draws_file" in written:
            # How the whole suite samples is nothing to a check that does not.
            given = {key: value for key, value in given.items() if key not in SAMPLING}
            given |= {key: written[key] for key in SAMPLING if key in written}
        if command is checks.validate and "model" in given:
            given["table"] = given.pop("model")
        options = {
            key: _within(path.absolute().parent, value)
            for key, value in checked(_schema(command), given, where)
            if value is not None
        }
        if any("\0" in str(file) for file in paths_in(options.values())):
            raise InputError(f"{where}: no file's name may hold a NUL")
        name = options.pop("name", f"{number} {without_folders(str(subjects[0]), subjects[:1])}")
        if name in jobs:
            raise InputError(f"{path}: two checks are named {name!r}")
        limit = _USERS_CODE_SECONDS if _runs_users_code(written) else None
        limit = options.pop("time_limit", limit)
        jobs[name] = Job(name, partial(command, **options), limit, joint, _own(files, number, name))
    return list(jobs.values())


def _within(folder: Path, value: object) -> Any:
    """An entry's paths are relative to the suite's folder."""
    if isinstance(value, list):
        return [folder / each if isinstance(each, Path) else each for each in value]
    return folder / value if isinstance(value, Path) else value


def _own(files: ResultFiles, number: int, name: str) -> ResultFiles:
    """Give one check its own folder of plots, file of draws and table.

    The paths are absolute, since the check may run in another folder.
    """
    stem = f"{number}-{re.sub(r'\W+', '-', name.removeprefix(f'{number} '))[:60]}"
    trace, table = (
        path and path.absolute().with_stem(f"{path.stem}-{stem}")
        for path in (files.trace, files.table_file)
    )
    plots = files.plots and files.plots.absolute() / stem
    return replace(files, plots=plots, trace=trace, table_file=table)
