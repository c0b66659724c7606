"""Models that are not written in PyMC. Each call gives a model that every check takes."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from analytic.spec import InputError
from twinbayes._public import public
from twinbayes.tables.text_files import read_text
from validation.targets.target import Target

type FilePath = str | os.PathLike[str]

_R_DUMP = re.compile(r"^[ \t]*[\w.\"'`]+[ \t]*<-", re.MULTILINE)


@public
def from_function(
    log_density: Callable[[dict[str, Any]], Any],
    variables: Mapping[str, str | tuple[str, int | tuple[int, ...]]],
) -> Target:
    """Make a model of a function that returns the log of prior times likelihood.

    Parameters
    ----------
    log_density
        A function of ``{name: value}``, on the variables' own scales and with no Jacobian. The log
        evidence has whichever constants it has.
    variables
        Each name's support: ``real``, ``positive``, ``unit``, ``simplex`` or ``covariance``, alone
        or with a size or a shape, as in ``("real", 3)``.

    Returns
    -------
    Target
        A model for `derive`, `verify` and their relatives. It has no sampler.

    Examples
    --------
    >>> from numpy import log
    >>> from twinbayes import derive
    >>> model = from_function(lambda v: 9 * log(v["rate"]) - 3.5 * v["rate"], {"rate": "positive"})
    >>> print(derive(model))
    EXACT: closed forms and finite sums
    <BLANKLINE>
      rate ~ gamma(shape=10, rate=3.5)
    ...
    """
    from validation.targets.function import FunctionTarget

    return FunctionTarget(log_density, variables)


def from_numpyro(model: Callable[..., object], /, *args: Any, **kwargs: Any) -> Target:
    """Make a model of a NumPyro function. It runs in double precision, whatever JAX is set to.

    Parameters
    ----------
    model
        The function that calls ``numpyro.sample``.
    *args, **kwargs
        Its arguments, with the data, as for ``MCMC.run``.

    Returns
    -------
    Target
        A model for `derive`, `verify` and their relatives, which NumPyro's NUTS samples.

    Examples
    --------
    >>> import numpy as np, numpyro, numpyro.distributions as dist
    >>> def calls(y):
    ...     numpyro.sample("y", dist.Poisson(numpyro.sample("rate", dist.Gamma(2, 0.5))), obs=y)
    >>> list(from_numpyro(calls, np.array([3, 0, 5])).variables)
    ['rate']
    """
    _require("numpyro", extra="numpyro")
    from validation.targets.numpyro.model import NumPyroModel
    from validation.targets.numpyro.target import NumPyroTarget

    if not callable(model):
        raise InputError(f"the NumPyro model must be a function, not {type(model).__name__}")
    try:
        return NumPyroTarget(NumPyroModel(model, args, kwargs))
    except InputError:
        raise
    except (AssertionError, LookupError, RuntimeError, TypeError, ValueError) as error:
        told = f"{type(error).__name__}: {str(error).partition('\n')[0]}"
        if type(error).__name__.startswith(("Tracer", "Concretization")):
            told += "; on a variable, use jax.numpy instead of NumPy, and jnp.where instead of if"
        raise InputError(f"the NumPyro model cannot be run: {told}") from error


@public
def from_stan(program: FilePath, data: Mapping[str, Any] | FilePath | None = None) -> Target:
    """Make a model of a Stan program. The first call compiles it, which takes about a minute.

    Parameters
    ----------
    program
        The path of a ``.stan`` file.
    data
        A dict of numbers and arrays, or the path of a JSON file as for CmdStan. Entries that
        the program does not declare are ignored.

    Returns
    -------
    Target
        A model for `derive`, `verify` and their relatives, which Stan's NUTS samples.

    Raises
    ------
    InputError
        In Stan's words, if it cannot compile the program or use the data.

    Examples
    --------
    >>> model = from_stan("examples/languages/calls.stan", "examples/languages/calls.json")
    >>> list(model.variables)
    ['rate']
    """
    _require("httpstan", extra="stan")
    from validation.targets.stan.target import StanTarget

    if not isinstance(program, str | os.PathLike) or ("{" in str(program) and "\n" in str(program)):
        raise InputError("the program must be the path of a .stan file")
    path = Path(program)
    return StanTarget(read_text(path), path.absolute(), _stan_data(data))


def _require(package: str, extra: str) -> None:
    if find_spec(package) is None:
        raise InputError(
            f"this model needs {package}, which is not installed; "
            f'run pip install "twinbayes[{extra}]"'
        )


def _stan_data(data: object) -> Mapping[str, Any]:
    if isinstance(data, Mapping | None):
        return data or {}
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"data must be a dict or a JSON file's path, not {type(data).__name__}")
    text = read_text(Path(data))
    try:
        parsed = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        if _R_DUMP.search(text):
            raise InputError(
                f"{data} is an R dump, and Stan's data must be JSON; convert it in R with "
                'cmdstanr::write_stan_json(rstan::read_rdump(FILE), "data.json")'
            ) from None
        raise InputError(f"{data} is not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise InputError(f'{data} must hold one JSON object, such as {{"N": 3}}')
    return parsed


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{name!r} is given {count} times")
    return dict(pairs)
