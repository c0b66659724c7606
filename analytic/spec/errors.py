"""The one exception that means "the input is wrong, not the program"."""

from collections.abc import Iterable
from difflib import get_close_matches

_NAMES_LISTED = 12


class InputError(ValueError):
    """Bad input. The message names the cause and is fit to show to a user."""


def unknown_name(what: str, name: object, known: Iterable[object]) -> InputError:
    """Return the error for a `name` that is not among `known`, with the nearest name."""
    names = [str(candidate) for candidate in known]
    folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := get_close_matches(str(name).casefold(), folded, n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {folded[nearest[0]]!r}?")
    listed = ", ".join(repr(candidate) for candidate in names[:_NAMES_LISTED])
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return InputError(f"unknown {what} {name!r}; choose from {listed or 'none'}{more}")
