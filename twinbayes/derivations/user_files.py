"""Runs a user's Python file, with its own folder first on the path, and finds a model in it."""

import inspect
import runpy
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from analytic.spec import InputError, unknown_name
from twinbayes.derivations.languages import from_stan
from twinbayes.machine import PACKAGES
from validation.targets.recognising import is_model


def split_reference(reference: Path) -> tuple[Path, str]:
    """Return the file and the name, if any, in ``FILE.py``, ``FILE.py:NAME`` or ``FILE.stan``."""
    text = str(reference)
    whole = text.endswith((".py", ".stan"))
    file, name = (text, "") if whole else text.rpartition(":")[::2]
    if not (whole or file.endswith(".py")):
        raise InputError(f"{text!r} should read FILE.py, FILE.py:NAME or FILE.stan")
    if not Path(file).is_file():
        raise InputError(f"cannot read {file}: there is no such file")
    return Path(file).absolute(), name


def load_model(reference: Path, data: Path | None) -> object:
    """Return the model that a reference names, or that a function of that name returns."""
    path, name = split_reference(reference)
    if path.suffix == ".stan":
        return from_stan(path, data)
    if data:
        raise InputError(f"data are for a Stan program, and {path.name} holds its own")
    with blaming(path, always=True):
        defined = _run(path)
        name = name or _only_model(defined, path)
        value = _named(name, defined, path)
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


def load_models(references: Sequence[Path], data: Path | None) -> dict[str, object]:
    """Return the models under the shortest names that tell them apart. `data` are for Stan."""
    parts = [split_reference(each) for each in references]
    if data and not any(path.suffix == ".stan" for path, _ in parts):
        raise InputError("--data is for a Stan program, and no MODEL is one")
    short = [name or path.stem for path, name in parts]
    names = short if len({*short}) == len(short) else [*map(str, references)]
    if len({*names}) < len(names):
        raise InputError("a MODEL is given twice")
    return {
        name: load_model(each, data if each.suffix == ".stan" else None)
        for name, each in zip(names, references, strict=True)
    }


def call_function(path: Path, name: str) -> object:
    if not name:
        raise InputError(f"the function {path.name!r} should read FILE.py:NAME")
    with blaming(path, always=True):
        return _named(name, _run(path), path)()


@contextmanager
def blaming(script: Path, *, always: bool = False) -> Iterator[None]:
    """Make an error bad input, with its line, if it passed through `script` or a module beside it.

    A check calls the user's functions long after their file has been run. Where nothing but their
    code runs, the error is `always` theirs.
    """
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        places = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((str(error.filename), error.lineno))
        theirs = [(Path(file), line) for file, line in places if _is_theirs(Path(file), script)]
        if not (theirs or always):
            raise
        place = f"{theirs[-1][0].name}, line {theirs[-1][1]}" if theirs else script.name
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error


def _is_theirs(file: Path, script: Path) -> bool:
    """A project's folder may also hold an environment, or a copy of twinbayes."""
    others = [Path(__file__).parents[2] / package for package in PACKAGES]
    others += [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    return file.is_relative_to(script.parent) and not any(map(file.is_relative_to, others))


def _run(path: Path) -> dict[str, Any]:
    """Return what the file defines."""
    for package in ("analytic", "validation"):
        spec = PathFinder.find_spec(package, [str(path.parent)])
        if spec and spec.origin and spec.origin != sys.modules[package].__file__:
            raise InputError(
                f"{spec.origin} has the name of the package {package!r} of twinbayes; rename it"
            )
    sys.path.insert(0, str(path.parent))
    return runpy.run_path(str(path), run_name=path.stem)


def _named(name: str, defined: Mapping[str, Any], path: Path) -> Any:
    if name not in defined:
        raise unknown_name(f"name in {path.name}:", name, (n for n in defined if n[0] != "_"))
    return defined[name]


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
