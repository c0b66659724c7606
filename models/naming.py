"""Names that PyMC and netCDF accept, for columns that users may have called anything."""

import re
from collections.abc import Iterable

_LONGEST = 50


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """Map each name to a distinct one made of letters, digits and underscores."""
    safe: dict[str, str] = {}
    taken: set[str] = set()
    for name in names:
        stem = re.sub(r"\W", "_", name)[:_LONGEST].strip("_") or "column"
        candidate, number = stem, 1
        while candidate in taken:
            number += 1
            candidate = f"{stem}_{number}"
        taken.add(candidate)
        safe[name] = candidate
    return safe
