"""Recognises a fault of the machine. It imports no library, since loading one may be the fault."""

import traceback
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import FrameType

# These modules read the user's own settings and caches, and raise errors of any type about them.
_READERS = {
    "pytensor.configparser": "PyTensor cannot use its settings (PYTENSOR_FLAGS or ~/.pytensorrc)",
    "numba.core.caching": "cannot use the compile cache (delete it; by default it is ~/.pytensor)",
    "matplotlib.texmanager": "LaTeX failed, which Matplotlib's setting text.usetex asks for",
}
_INSTALLED = {"site-packages", "dist-packages"}
_OURS = ("twinbayes", "validation", "models", "analytic")


def machine_fault(error: BaseException) -> str | None:
    """Return a message for the user, or None if the machine is not to blame."""
    return next(filter(None, map(_described, _chain(error))), None)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Libraries wrap the system's errors in their own, so look at what each was raised over."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ if error.__suppress_context__ else error.__context__


def _described(error: BaseException) -> str | None:
    if isinstance(error, OSError):
        return _system_message(error)
    if isinstance(error, MemoryError):
        return f"out of memory: {error}".removesuffix(": ")
    if isinstance(error, BrokenExecutor):
        return "a worker process was killed, perhaps for want of memory"
    # Python gives this one no type of its own.
    if isinstance(error, RuntimeError) and error.args == ("can't start new thread",):
        return "cannot start a thread: the limit on memory or on processes is reached"
    if isinstance(error, ImportError) and _is_unloadable(error):
        return f"cannot load a library, for want of memory or because it is damaged: {error}"
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    modules = {frame.f_globals.get("__name__") for frame in frames}
    if words := next((words for name, words in _READERS.items() if name in modules), None):
        return f"{words}: {error}"
    if library := next(filter(None, map(_library_being_imported, reversed(frames))), None):
        return f"cannot load {library}; check its settings and its installation: {error}"
    return None


def _library_being_imported(frame: FrameType) -> str | None:
    """Libraries read the environment, such as MPLBACKEND, before we have asked anything of them."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    is_installed = not _INSTALLED.isdisjoint(Path(frame.f_code.co_filename).parts)
    is_import = frame.f_code.co_name == "<module>"
    return package if is_import and is_installed and package not in _OURS else None


def _is_unloadable(error: ImportError) -> bool:
    compiled = (error.path or "").endswith(tuple(EXTENSION_SUFFIXES))
    return compiled and getattr(error, "name_from", None) is None


def _system_message(error: OSError) -> str:
    cause = error.strerror or str(error) or type(error).__name__
    if error.filename is not None:
        # A name's control characters are spelled out, so that it cannot drive a terminal.
        return f"{repr(str(error.filename))[1:-1]}: {cause}"
    if isinstance(error, FileNotFoundError):
        try:
            Path.cwd()
        except FileNotFoundError:
            return "the working folder no longer exists"
    return cause
