"""Reads files that people edit, with errors that name the place."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from analytic.spec import InputError
from twinbayes.tables.text_files import read_text, refusing

# What pydantic calls it in a document, and in a dataclass within one.
_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")


class Document(BaseModel):
    """A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


def checked[Content: BaseModel](shape: type[Content], content: object, source: str = "") -> Content:
    try:
        return shape.model_validate(content)
    except ValidationError as error:
        first = max(error.errors(), key=lambda entry: entry["type"] in _UNKNOWN_KEY)
        place = ".".join(str(step) for step in first["loc"] if "[" not in str(step))
        message = "unknown key" if first["type"] in _UNKNOWN_KEY else first["msg"].lower()
        raise InputError(
            f"{source}: {place or 'the content'}: {message}".removeprefix(": ")
        ) from None


def read_toml[Content: BaseModel](
    shape: type[Content], path: Path, notes: list[str] | None = None
) -> Content:
    # An integer of thousands of digits raises a plain ValueError.
    with refusing(f"{path} is not valid TOML", ValueError, RecursionError):
        content = tomllib.loads(read_text(path, notes))
    return checked(shape, content, str(path))


@contextmanager
def stored(path: Path, name: str, newest: int) -> Iterator[dict[str, Any]]:
    """Yield a JSON file's content in the format `name`. It is damaged if the block refuses it."""
    with refusing(f"{path} is damaged or is not a model file", ValueError, RecursionError):
        content = json.loads(read_text(path))
    if not isinstance(content, dict) or content.get("format") != name:
        raise InputError(f"{path} is not a {name.replace('-', ' ')} file")
    if isinstance(version := content.get("version"), int) and version > newest:
        problem = f"{path} has format version {version}, newer than {newest}"
        raise InputError(f"{problem}; upgrade twinbayes")
    try:
        yield content
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
