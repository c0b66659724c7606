"""Whether a round of sampling fits in the memory that this process may use."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from analytic.spec import InputError

# A draw's statistics and its tests; and each sampled number, as stored and as an array.
# Both are a little under the measured peak, so that what would fit is not refused.
_BYTES_PER_DRAW = 500
_BYTES_PER_NUMBER = 16
# Less than the libraries themselves take, so not worth asking the system about.
_SLIGHT_BYTES = 2**24

_MEMBERSHIPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def shortage(draws: int, parameters: int) -> str | None:
    """Say why so many draws, of all chains together, cannot be held; or None if they can."""
    needed = draws * (_BYTES_PER_DRAW + _BYTES_PER_NUMBER * parameters)
    if needed < _SLIGHT_BYTES:
        return None
    room, limit = min(_rooms())
    if needed <= room:
        return None
    return (
        f"{draws:,} draws need at least {needed / 1e9:,.1f} GB, "
        f"but {limit} leaves {max(room, 0) / 1e9:,.1f} GB."
    )


def require_room(draws: int, parameters: int) -> None:
    if reason := shortage(draws, parameters):
        raise InputError(reason, code="stored-draws")


def _rooms() -> Iterator[tuple[int, str]]:
    """Yield what each limit leaves, in bytes. Other programs come and go, so they do not count."""
    import psutil

    used = psutil.Process().memory_info()
    yield psutil.virtual_memory().total - used.rss, "the limit of this machine's memory"
    for limit in _cgroup_limits():
        yield limit - used.rss, "the memory limit of this container (cgroup)"
    if sys.platform != "win32":
        import resource

        limit, _ = resource.getrlimit(resource.RLIMIT_AS)
        if limit != resource.RLIM_INFINITY:
            yield limit - used.vms, "the limit on this process's memory (ulimit -v)"


def _cgroup_limits() -> Iterator[int]:
    """Yield the limits of this process's control group, and of every group above it."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, name = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _CGROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        below_root = Path(group.lstrip("/"))
        for level in (below_root, *below_root.parents):
            # A container sees only some of the levels, and one without a limit reads "max".
            with suppress(OSError, ValueError):
                yield int((root / level / name).read_text())
