"""Where the libraries keep compiled code and fonts, when the home folder is read-only."""

import atexit
import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from analytic.spec import InputError
from validation.core.files import require_writable


def provide_caches() -> None:
    """If the home folder cannot hold the libraries' caches, lend them a folder for this run.

    PyTensor and Numba refuse to be imported without one. A user's own setting still comes first.
    """
    if _home_holds_caches():
        return
    # With no temporary folder either, the commands that compile nothing can still run.
    with suppress(OSError):
        folder = mkdtemp(prefix="twinbayes-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        flags = os.environ.get("PYTENSOR_FLAGS", "")
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={folder},{flags}"
        os.environ.setdefault("NUMBA_CACHE_DIR", folder)
        os.environ.setdefault("XDG_CACHE_HOME", folder)
        os.environ.setdefault("MPLCONFIGDIR", folder)


def _home_holds_caches() -> bool:
    cache = Path(os.path.expanduser("~/.pytensor"))  # noqa: PTH111
    try:
        require_writable(cache, folder=True)
        # A run under sudo can leave folders there that are not the user's.
        return all(os.access(part, os.W_OK) for part in cache.glob("*/"))
    except InputError:
        return False
