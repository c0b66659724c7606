"""Runs a user's Python file, with its own folder first on the path, and finds a model in it."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path

from analytic.spec import InputError, unknown_name
from twinbayes.derivations.languages import from_stan
from validation.targets.target import Target


def is_model(value: object) -> bool:
    return isinstance(value, Target) or (not isinstance(value, type) and "free_RVs" in dir(value))


@contextmanager
def running(path: Path) -> Iterator[Mapping[str, object]]:
    """Yield what the file defines. An error in it, or in the block, is bad input with a line."""
    for package in ("analytic", "validation"):
        spec = PathFinder.find_spec(package, [str(path.parent)])
        if spec and spec.origin and spec.origin != sys.modules[package].__file__:
            raise InputError(
                f"{spec.origin} has the name of the package {package!r} of twinbayes; rename it"
            )
    sys.path.insert(0, str(path.parent))
    try:
        yield runpy.run_path(str(path), run_name=path.stem)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        if isinstance(error, SyntaxError) and error.filename == str(path):
            lines.append(error.lineno)
        line = f", line {lines[-1]}" if lines else ""
        raise InputError(f"{path.name}{line}: {type(error).__name__}: {error}") from error


def split_reference(reference: str) -> tuple[Path, str]:
    """Return the file and the name, if any, in ``FILE.py``, ``FILE.py:name`` or ``FILE.stan``."""
    whole = reference.endswith((".py", ".stan"))
    file, name = (reference, "") if whole else reference.rpartition(":")[::2]
    if not (whole or file.endswith(".py")):
        raise InputError(f"the model {reference!r} should read FILE.py, FILE.py:NAME or FILE.stan")
    if not Path(file).is_file():
        raise InputError(f"cannot read {file}: there is no such file")
    return Path(file).absolute(), name


def _only_model(defined: Mapping[str, object], path: Path) -> str:
    names = {id(value): name for name, value in defined.items() if is_model(value)}
    if len(names) == 1:
        return names.popitem()[1]
    if not names and callable(defined.get("model")):
        return "model"
    found = f"several models ({', '.join(names.values())})" if names else "no model"
    raise InputError(
        f"{path.name} defines {found}; write {path.name}:NAME for a model, "
        "or for a function that returns one"
    )


def _is_numpyro_model(value: object) -> bool:
    """Whether it is a function that itself calls ``numpyro.sample``, and makes no model of it."""
    if not inspect.isfunction(value) or "numpyro" not in sys.modules:
        return False
    names = value.__code__.co_names
    used = [value.__globals__.get(name) for name in names]
    numpyro = sys.modules["numpyro"]
    ours = any(each is numpyro or each is numpyro.sample for each in used)
    return ours and "sample" in names and "from_numpyro" not in names


def load_model(path: Path, name: str, data: Path | None = None) -> object:
    if path.suffix == ".stan":
        return from_stan(path, data)
    if data:
        raise InputError(f"data are for a Stan program, and {path.name} holds its own")
    with running(path) as defined:
        name = name or _only_model(defined, path)
        if name not in defined:
            raise unknown_name(f"name in {path.name}:", name, (n for n in defined if n[0] != "_"))
        value = defined[name]
        if _is_numpyro_model(value):
            raise InputError(
                f"{path.name}:{name} is a bare NumPyro function; give it its data, "
                f"as in checked = twinbayes.from_numpyro({name}, y)"
            )
        model = value() if callable(value) and not is_model(value) else value
    if not is_model(model):
        raise InputError(
            f"{path.name}:{name} gives {type(model).__name__}, not a PyMC model, "
            "nor one from from_stan, from_numpyro or from_function"
        )
    return model
