"""Deals out keyword options to the records that hold them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any


def split(options: Mapping[str, object], *groups: Any) -> list[dict[str, Any]]:
    """Return, for each dataclass in `groups`, the options that are its fields, except None."""
    names = [[entry.name for entry in fields(group)] for group in groups]
    given = {name: value for name, value in options.items() if value is not None}
    return [{name: given[name] for name in of_group if name in given} for of_group in names]
