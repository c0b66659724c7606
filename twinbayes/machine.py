"""Tells a fault of the machine, such as a full disk or a bad setting, from a bug in twinbayes.

The first exits with 2 and a message, and the second with 4 and a traceback. This module imports no
library, since a library may be what fails.
"""

import traceback
from concurrent.futures import BrokenExecutor
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from twinbayes._shadowing import ShadowedError

BAD_INPUT, INTERNAL_ERROR = 2, 4
PACKAGES = ("twinbayes", "validation", "models", "analytic")
_COMPILED = tuple(EXTENSION_SUFFIXES)
# These modules read the user's own settings and caches, and raise errors of any type about them.
_READERS = {
    "pytensor.configparser": "PyTensor cannot use its settings (PYTENSOR_FLAGS or ~/.pytensorrc)",
    "numba.core.caching": "cannot use the compile cache (delete it; by default it is ~/.pytensor)",
    "matplotlib.texmanager": "LaTeX failed, which Matplotlib's setting text.usetex asks for",
}


def machine_fault(error: BaseException | None) -> str | None:
    """Return a message for the user, or None if the machine is not to blame."""
    seen = []
    # Libraries wrap the system's errors in their own, so look at what each was raised over.
    while error is not None and error not in seen:
        if message := _by_type(error) or _by_origin(error):
            return message
        seen.append(error)
        error = error.__cause__ if error.__suppress_context__ else error.__context__
    return None


def _by_type(error: BaseException) -> str | None:
    match error:
        case ShadowedError():
            return str(error)
        case OSError(filename=name) if name is not None:
            # A name's control characters are spelled out, so that it cannot drive a terminal.
            return f"{repr(str(name))[1:-1]}: {error.strerror}"
        case FileNotFoundError() if not _has_working_folder():
            return "the working folder no longer exists"
        case OSError():
            return error.strerror or str(error) or type(error).__name__
        case MemoryError():
            return f"out of memory: {error}".removesuffix(": ")
        case BrokenExecutor():
            return "a worker process was killed, perhaps for want of memory"
        case RuntimeError(args=["can't start new thread"]):
            return "cannot start a thread: the limit on memory or on processes is reached"
        # With a `name_from`, the library was loaded, and lacks a name that we asked for.
        case ImportError(path=str(path), name_from=None) if path.endswith(_COMPILED):
            return f"cannot load a library, for want of memory or because it is damaged: {error}"
    return None


def _by_origin(error: BaseException) -> str | None:
    """Describe an error that a library raised while reading the user's settings or caches.

    Such an error has no type of its own, so the traceback tells: it passes through one of
    `_READERS`, or through the import of a library, which reads settings such as MPLBACKEND.
    """
    for frame, _ in reversed([*traceback.walk_tb(error.__traceback__)]):
        module, code = str(frame.f_globals.get("__name__")), frame.f_code
        if module in _READERS:
            return f"{_READERS[module]}: {error}"
        library = module.partition(".")[0]
        is_installed = "-packages" in code.co_filename and library not in PACKAGES
        if is_installed and code.co_name == "<module>":
            return f"cannot load {library}; check its settings and its installation: {error}"
    return None


def _has_working_folder() -> bool:
    try:
        return bool(Path.cwd())
    except FileNotFoundError:
        return False
