"""Compiles a Stan program, once, with the stanc and the Stan library that httpstan ships.

httpstan's own module is not used: it reads the data again for each point, and cannot keep the
constants that ``~`` drops.
"""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from analytic.spec import InputError

_BRIDGE, _HEADER = (Path(__file__).with_name(name) for name in ("bridge.cpp", "header.hpp"))
_PROGRAM = "program.cpp"
# Hidden symbols let one process hold several programs. Fused products would round by machine.
_FLAGS = (
    "-std=c++17 -O1 -w -fPIC -fvisibility=hidden -ffp-contract=off "
    "-DSTAN_THREADS -D_REENTRANT -DBOOST_DISABLE_ASSERTS"
)
_LIBRARIES = "-lsundials_cvodes -lsundials_idas -lsundials_kinsol -lsundials_nvecserial -ltbb"
# Where the C++ of a declared constraint is handed the total that it adds its Jacobian to.
_DECLARED_JACOBIAN = re.compile(r"(\bread_constrain_\w+<[^;]*?)\blp__\b")
# The C++ reads each parameter so many times: in the density with and without gradients, and in
# the writer of draws.
_READS_PER_PARAMETER = 3
# Where the density reads a parameter.
_PARAMETER = re.compile(r"(\bauto\s+\w+\s*=\s*)(in__\.template\s+read[^;]*)")
# Each of the program's own functions starts with this.
_FUNCTION = "int current_statement__ = 0;"
_LINES_SHOWN = 20


def stanc(code: str, path: Path, *options: str) -> str:
    """Return what stanc prints for `code`. `path` names it in errors, and locates its includes."""
    command = [str(files("httpstan") / "stanc"), "--name=program", "--color=never"]
    command += [f"--filename-in-msg={path.name}", "--include-paths=.", *options, "-"]
    done = subprocess.run(
        command, input=code, capture_output=True, encoding="utf-8", cwd=path.parent
    )
    if done.returncode:
        raise InputError(f"Stan cannot compile {path.name}:\n{done.stderr.strip()}")
    return done.stdout


def translated(code: str, path: Path, constrained: int) -> str:
    """Return C++ in which the bridge can set each parameter, and drop `constrained` Jacobians."""
    cpp = stanc(code, path, "--print-cpp", f"--o={os.devnull}")
    cpp, found = _DECLARED_JACOBIAN.subn(r"\1unless_on_declared_scale(lp__)", cpp)
    if found != _READS_PER_PARAMETER * constrained:
        raise InputError(
            f"the density of {path.name} would be wrong: the Jacobians of its constraints cannot "
            f"be told apart in the C++ of httpstan {version('httpstan')}; install httpstan 4.17"
        )
    head, start, model = cpp.partition("class program final")
    cpp = head.replace(_FUNCTION, f"{_FUNCTION} ::count_call();") + start + model
    return _PARAMETER.sub(r"\1::as_declared(\2)", cpp)


def compiled(cpp: str, name: str) -> Path:
    """Return a translated program's shared library, from the cache if it is there."""
    library = _cache() / "stan" / f"{_digest(cpp)}.so"
    _make(library, _library_arguments, name, cpp)
    return library


def _library_arguments() -> list[str]:
    """Return the compiler's arguments for a program, after building what all programs share."""
    stan = files("httpstan")
    # A compiler refuses a header that was precompiled from files with other dates.
    installed = Path(str(stan), "include", "stan", "math.hpp").stat().st_mtime
    shared = _cache() / "stan-headers" / _digest(str(installed))
    header, bridge = shared / _HEADER.name, shared / "bridge.o"
    steps = {
        header.with_suffix(".hpp.gch"): lambda: [str(shutil.copy(_HEADER, header))],
        bridge: lambda: ["-c", str(_BRIDGE)],
    }
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(_make, name="Stan's library"), steps, steps.values()))
    return [
        *("-shared", "-include", str(header), _PROGRAM, str(bridge)),
        *(f"-L{stan / 'lib'}", f"-Wl,-rpath,{stan / 'lib'}", *_LIBRARIES.split()),
    ]


def _make(made: Path, arguments: Callable[[], list[str]], name: str, cpp: str = "") -> None:
    """Compile a file unless it exists. Checks that start together share one compile."""
    if made.exists():
        return
    command = _command()
    if not shutil.which(command[0]):
        raise InputError(
            f"Stan needs a C++ compiler, and {command[0]} was not found; "
            "install g++ or clang++, or name one in CXX"
        )
    made.parent.mkdir(parents=True, exist_ok=True)
    # Made aside and then renamed, so that no other process loads half a file.
    with made.with_suffix(".lock").open("w") as lock, TemporaryDirectory(dir=made.parent) as folder:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if made.exists():
            return
        Path(folder, _PROGRAM).write_text(cpp, "utf-8")
        command += [*arguments(), "-o", made.name]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            told = "\n".join(done.stderr.splitlines()[:_LINES_SHOWN])
            raise InputError(f"{command[0]} cannot compile {name}:\n{told}")
        Path(folder, made.name).replace(made)


def _command() -> list[str]:
    return [
        *shlex.split(os.environ.get("CXX") or "c++"),
        *_FLAGS.split(),
        *shlex.split(os.environ.get("CXXFLAGS", "")),
        f"-I{files('httpstan') / 'include'}",
    ]


def _digest(text: str) -> str:
    sources = (source.read_text("utf-8") for source in (_HEADER, _BRIDGE))
    recipe = "\0".join([text, *sources, version("httpstan"), *_command()])
    return hashlib.sha256(recipe.encode()).hexdigest()[:32]


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "twinbayes"
