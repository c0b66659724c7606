"""Reads files that people edit, with errors that name the place."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from analytic.spec import InputError
from twinbayes.tables.text_files import read_text


class Document(BaseModel):
    """A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


def checked[Kind: BaseModel](kind: type[Kind], content: Any, source: str) -> Kind:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        first = max(error.errors(), key=lambda entry: entry["type"] == "extra_forbidden")
        place = ".".join(str(step) for step in first["loc"] if "[" not in str(step))
        message = "unknown key" if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise InputError(f"{source}: {place or 'the content'}: {message}") from None


def read_toml[Kind: BaseModel](kind: type[Kind], path: Path) -> Kind:
    try:
        content = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    return checked(kind, content, str(path))
