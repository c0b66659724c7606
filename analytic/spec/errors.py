"""The one exception that means "the input is wrong, not the program"."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

_NAMES_LISTED = 12


class InputError(ValueError):
    """Bad input. The message names the cause and is fit to show to a user.

    Attributes
    ----------
    code : str or None
        The kind of fault, for those that have a remedy, such as ``levels`` for that limit.
    advice : str or None
        The remedy, which follows the message. It is set by whoever knows the user's options.
    """

    def __init__(self, *message: object, code: str | None = None) -> None:
        super().__init__(*message)
        self.code = code
        self.advice: str | None = None

    def __str__(self) -> str:
        return f"{super().__str__()} {self.advice}" if self.advice else super().__str__()


def unknown_name(what: str, name: object, known: Iterable[object]) -> InputError:
    """Return the error for a `name` that is not among `known`, with the nearest name."""
    names = [str(candidate) for candidate in known]
    folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := get_close_matches(str(name).casefold(), folded, n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {folded[nearest[0]]!r}?")
    listed = ", ".join(repr(candidate) for candidate in names[:_NAMES_LISTED])
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return InputError(f"unknown {what} {name!r}; choose from {listed or 'none'}{more}")


def require_known(what: str, names: Iterable[object], known: Collection[object]) -> None:
    """Refuse the first of `names` that is not among `known`."""
    if unknown := [name for name in names if name not in known]:
        raise unknown_name(what, unknown[0], known)
