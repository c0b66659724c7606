"""The suite file, and how each kind of entry in it is run."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, cast

from pydantic import Field, PositiveFloat, create_model

from analytic.spec import InputError
from twinbayes.derivations.conjugate_request import ConjugateRequest
from twinbayes.draws.files import SAMPLING, DrawsFiles
from twinbayes.networks.options import ModelOptions
from twinbayes.networks.validate import validate
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.documents import Document, checked, read_toml
from validation.core.files import without_folders
from validation.core.keywords import split
from validation.core.settings import Settings
from validation.result import Result

# One check's keys and values, which pydantic has checked.
type SuiteEntry = dict[str, Any]


def _keys(*groups: type) -> dict[str, Any]:
    """Let a document have each dataclass's plain fields, all optional."""
    hidden = ("progress", "reading", "spelling", "expected", "network", "model_decimal")
    plain = [entry for group in groups for entry in fields(group) if entry.name not in hidden]
    return {entry.name: (cast(Any, entry.type) | None, None) for entry in plain}


_Settings = create_model(
    "_Settings", __base__=Document, time_limit=(PositiveFloat | None, None), **_keys(Settings)
)
_Named = create_model("_Named", __base__=_Settings, name=(str | None, None))
_Reading = create_model("_Reading", __base__=_Named, **_keys(ReadOptions, Spelling))
_PATHS: dict[str, Any] = dict.fromkeys(("table", "model", "network"), (str | None, None))
_Network = create_model("_Network", __base__=_Reading, **_PATHS, **_keys(ModelOptions))
_DRAWS: dict[str, Any] = {
    "draws_file": (str | list[str] | None, None),
    "rename": (dict[str, str] | None, None),
}
_Verify = create_model(
    "_Verify",
    __base__=_Named,
    model=(str | None, None),
    data=(str | None, None),
    claim=(str | list[str] | None, None),
    digits=(int | None, None),
    **_DRAWS,
    **_keys(ReadOptions),
)
_Family = create_model(
    "_Family",
    __base__=_Reading,
    **_DRAWS,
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
    simulations=(int | None, None),
)


class _Suite(Document):
    defaults: dict[str, Any] = {}  # noqa: RUF012
    check: list[dict[str, Any]] = Field(min_length=1)


def _kind(written: Mapping[str, object]) -> type[Document]:
    if "function" in written:
        return _Function
    if "family" in written:
        return _Family
    return _Verify if _is_verify(written) else _Network


def _is_verify(entry: Mapping[str, object]) -> bool:
    return runs_users_file(entry) or not entry.keys().isdisjoint({"claim", "draws_file"})


def runs_users_file(entry: Mapping[str, object]) -> bool:
    """Whether the entry names a program, which needs a process of its own."""
    return "function" in entry or bool(
        re.search(r"\.(py(:\w+)?|stan)$", str(entry.get("model", "")))
    )


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def read_suite(path: Path, overrides: Mapping[str, object]) -> dict[str, SuiteEntry]:
    """Return each check by a name of its own, with defaults filled in and paths made absolute."""
    suite, entries = read_toml(_Suite, path), dict[str, SuiteEntry]()
    checked(_Settings, suite.defaults, f"{path}, defaults")
    folder = path.absolute().parent
    for number, written in enumerate(suite.check, start=1):
        kind = _kind(written)
        where, given = f"{path}, check {number}", {**suite.defaults, **written, **overrides}
        if "draws_file" in written:
            # How the whole suite samples is nothing to a check that does not.
            given = {key: value for key, value in given.items() if key not in SAMPLING}
            given |= {key: written[key] for key in SAMPLING if key in written}
        entry = checked(kind, given, where).model_dump(exclude_none=True)
        files = _listed(entry.get("draws_file", []))
        subjects = [entry[key] for key in ("function", "family", "table", "model") if key in entry]
        if not (subjects or files) or (kind is _Network and len(subjects) > 1):
            raise InputError(f"{where}: give one of family, table, model, draws_file and function")
        subject = [*subjects, *files][0]
        name = entry.pop("name", f"{number} {without_folders(subject, [subject])}")
        if name in entries:
            raise InputError(f"{path}: two checks are named {name!r}")
        for key in entry.keys() & {"table", "model", "network", "function"}:
            entry[key] = str(folder / entry[key])
        if kind is _Verify and "data" in entry:
            entry["data"] = folder / entry["data"]
        if "draws_file" in entry:
            entry["draws_file"] = [str(folder / file) for file in files]
        entries[name] = entry
    return entries


def built_in(entry: SuiteEntry) -> Callable[[], Result]:
    """Return the check of an entry that names no function."""
    options = dict(entry)
    if "family" not in options and not _is_verify(options):
        return partial(validate, options.pop("table", None) or options.pop("model"), **options)
    draws = partial(DrawsFiles, options.pop("draws_file", ()), options.pop("rename", {}))
    if "family" not in options:
        # Defers the derivation, which a suite of tables never needs.
        from twinbayes.derivations.verify_request import VerifyRequest

        options["claims"] = _listed(options.pop("claim", []))
        subject = {key: options.pop(key, None) for key in ("model", "data", "claims", "digits")}
        check, files = split(options, Settings, ReadOptions)
        return partial(VerifyRequest(draws=draws(ReadOptions(**files)), **subject).check, **check)
    for key in ("column", "predictor"):
        options[f"{key}s"] = _listed(options.pop(key, []))
    check, files, spelling, rest = split(options, Settings, ReadOptions, Spelling, ConjugateRequest)
    reading = ReadOptions(**files)
    request = ConjugateRequest(
        reading=reading, spelling=Spelling(**spelling), draws_files=draws(reading), **rest
    )
    return partial(request.check, **check)
