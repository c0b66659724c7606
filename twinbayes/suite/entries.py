"""The suite file, and how each kind of entry in it is run."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, cast

from pydantic import Field, PositiveFloat, create_model

from analytic.spec import InputError
from twinbayes.derivations.conjugate_request import ConjugateRequest
from twinbayes.networks.options import ModelOptions
from twinbayes.networks.validate import validate
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.documents import Document, checked, read_toml
from validation.core.keywords import split
from validation.core.settings import Settings
from validation.result import Result

# One check's keys and values, which pydantic has checked.
type SuiteEntry = dict[str, Any]


def _keys(*groups: type) -> dict[str, Any]:
    """Let a document have each dataclass's plain fields, all optional."""
    hidden = ("progress", "reading", "spelling", "expected", "network")
    plain = [entry for group in groups for entry in fields(group) if entry.name not in hidden]
    return {entry.name: (cast(Any, entry.type) | None, None) for entry in plain}


_Settings = create_model(
    "_Settings", __base__=Document, time_limit=(PositiveFloat | None, None), **_keys(Settings)
)
_Named = create_model("_Named", __base__=_Settings, name=(str | None, None))
_Reading = create_model("_Reading", __base__=_Named, **_keys(ReadOptions, Spelling))
_PATHS: dict[str, Any] = dict.fromkeys(("table", "model", "network"), (str | None, None))
_Network = create_model("_Network", __base__=_Reading, **_PATHS, **_keys(ModelOptions))
_Family = create_model(
    "_Family",
    __base__=_Reading,
    family=str,
    prior=(str | dict[str, Any] | list[dict[str, Any]], ...),
    known=(dict[str, Any] | None, None),
    claim=(dict[str, Any] | list[dict[str, Any]] | None, None),
    digits=(int | None, None),
    summary=(dict[str, Any] | None, None),
    data=(list[Any] | None, None),
    table=(str | None, None),
    column=(str | list[str] | None, None),
    predictor=(str | list[str] | None, None),
    intercept=(bool | None, None),
)
_Function = create_model(
    "_Function",
    __base__=_Named,
    function=str,
    digits=(int | None, None),
    log_evidence=(float | None, None),
    cases=(int | None, None),
)


class _Suite(Document):
    defaults: dict[str, Any] = {}  # noqa: RUF012
    check: list[dict[str, Any]] = Field(min_length=1)


def read_suite(path: Path, overrides: Mapping[str, object]) -> dict[str, SuiteEntry]:
    """Return each check by a name of its own, with defaults filled in and paths made absolute."""
    suite, entries = read_toml(_Suite, path), dict[str, SuiteEntry]()
    checked(_Settings, suite.defaults, f"{path}, defaults")
    for number, written in enumerate(suite.check, start=1):
        kind = _Function if "function" in written else _Family if "family" in written else _Network
        where, given = f"{path}, check {number}", {**suite.defaults, **written, **overrides}
        entry = checked(kind, given, where).model_dump(exclude_none=True)
        if kind is _Network and ("table" in entry) == ("model" in entry):
            raise InputError(f"{where}: give one of family, table, model and function")
        subject = next(entry[k] for k in ("function", "family", "table", "model") if k in entry)
        name = entry.pop("name", f"{number} {subject}")
        if name in entries:
            raise InputError(f"{path}: two checks are named {name!r}")
        for key in entry.keys() & {"table", "model", "network", "function"}:
            entry[key] = str(path.absolute().parent / entry[key])
        entries[name] = entry
    return entries


def built_in(entry: SuiteEntry) -> Callable[[], Result]:
    """Return the check of a family, a table or a model file."""
    options = dict(entry)
    if "family" not in options:
        return partial(validate, options.pop("table", None) or options.pop("model"), **options)
    for key in ("column", "predictor"):
        names = options.pop(key, [])
        options[f"{key}s"] = [names] if isinstance(names, str) else names
    check, files, spelling, rest = split(options, Settings, ReadOptions, Spelling, ConjugateRequest)
    request = ConjugateRequest(reading=ReadOptions(**files), spelling=Spelling(**spelling), **rest)
    return partial(request.check, **check)
