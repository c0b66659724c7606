"""Whether a round of sampling fits in the machine's memory."""

from analytic.spec import InputError

# A draw's statistics and its tests; and each sampled number, as stored and as an array.
# Both are a little under the measured peak, so that what would fit is not refused.
_BYTES_PER_DRAW = 500
_BYTES_PER_NUMBER = 16
# Less than the libraries themselves take, so not worth asking the system about.
_SLIGHT_BYTES = 2**24


def shortage(draws: int, parameters: int) -> str | None:
    """Say why so many draws, of all chains together, cannot be held; or None if they can."""
    needed = draws * (_BYTES_PER_DRAW + _BYTES_PER_NUMBER * parameters)
    if needed < _SLIGHT_BYTES or needed <= (room := _room()):
        return None
    return (
        f"{draws:,} draws need at least {needed / 1e9:,.1f} GB, "
        f"but this machine's memory leaves {room / 1e9:,.1f} GB."
    )


def require_room(draws: int, parameters: int) -> None:
    if reason := shortage(draws, parameters):
        raise InputError(reason, code="stored-draws")


def _room() -> int:
    """Return the bytes that are left. Other programs come and go, so they do not count."""
    import psutil

    return psutil.virtual_memory().total - psutil.Process().memory_info().rss
