"""Runs nutpie or PyMC's own samplers on a model. nutpie's compiled model is reused in retests."""

import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
from joblib import cpu_count

from analytic.numerics.quiet import quiet
from analytic.spec import Array, InputError
from validation.core.draws import Draws, Run, Sampler, from_tree
from validation.core.interrupts import interruptible
from validation.core.labels import spelled_out
from validation.targets.pymc.graphs import given, strict_arithmetic
from validation.targets.pymc.small import is_small, python_program, small_program

type Builder = Callable[[Mapping[str, Array]], pm.Model]

# Above this total length of the data, a gradient costs more than switching threads does.
_THREADED_FROM = 5_000
_LONGEST_WAIT_SECONDS = 10

_gradients: dict[Builder, Any] = {}


def needs_step_methods(model: pm.Model, sampler: str) -> bool:
    """Whether PyMC's own step methods sample the model, as in `pm.sample`, and not nutpie."""
    return sampler == "pymc" or bool(model.discrete_value_vars)


def model_sampler(model: pm.Model, sampler: str, *, through_python: bool = False) -> Sampler:
    """Return a sampler for any model. `through_python` treats it as small, whatever its size."""
    if needs_step_methods(model, sampler):
        return lambda run: _run_pymc(model, run)
    if through_python or is_small(model):
        # nutpie's own compilation would take longer than it saves.
        quick = cache(strict_arithmetic()(small_program))
        # A second thread would only fight over the interpreter lock.
        return lambda run: from_tree(run_nutpie(quick(model), run, threads=1), run.seed)

    @cache
    @strict_arithmetic()
    def compiled() -> Any:
        import nutpie

        with quiet():
            program = nutpie.compile_pymc_model(model)
        program.coords.update(
            {dim: pd.Index(text) for dim, text in spelled_out(model.coords).items()}
        )
        return program

    return lambda run: from_tree(run_nutpie(compiled(), run, cpu_count()), run.seed)


def vector_sampler(build: Builder, data: Mapping[str, Array], size: int, sampler: str) -> Sampler:
    """Return a sampler for a model whose only free variable is a vector ``w`` of this `size`.

    `build` must give the same graph for any `data`. The data are arguments of the compiled
    gradient, so one compilation serves every data set.
    """
    if sampler == "pymc":
        return model_sampler(build(data), sampler)
    arrays = tuple(data.values())

    @strict_arithmetic()
    def sample(run: Run) -> Draws:
        if build not in _gradients:
            _gradients[build] = _compile_gradient(build(data), list(data))
        # For a small model, a second thread would only fight over the interpreter lock.
        threads = min(run.chains, cpu_count()) if sum(map(len, arrays)) > _THREADED_FROM else 1
        gradient = _releasing_the_lock(_gradients[build]) if threads > 1 else _gradients[build]
        program = python_program(lambda w: gradient(w, *arrays), lambda w: {"w": w}, np.zeros(size))
        return from_tree(run_nutpie(program, run, threads), run.seed)

    return sample


@cache
def _releasing_the_lock(function: Any) -> Any:
    import numba

    return numba.njit(nogil=True)(lambda *arguments: function(*arguments))


def _compile_gradient(model: pm.Model, data_names: list[str]) -> Any:
    inputs = {model[name]: model[name].type() for name in data_names}
    (w,), (logp,) = model.value_vars, given([model.logp()], inputs)
    outputs = [logp, pytensor.grad(logp, w)]
    function: Any = pytensor.function(
        [w, *inputs.values()], outputs, mode="NUMBA", on_unused_input="ignore"
    )
    return function.vm.jit_fn


def run_nutpie(compiled: Any, run: Run, threads: int, *, raw: bool = False) -> Any:
    """Return ArviZ's tree, or else nutpie's `raw` trace."""
    import nutpie

    def report(chains: list[Any]) -> None:
        run.progress(sum(chain.finished_draws / chain.total_draws for chain in chains) / run.chains)

    running = nutpie.sample(
        compiled,
        draws=run.draws,
        tune=run.tune,
        chains=run.chains,
        cores=min(run.chains, threads),
        seed=run.seed,
        target_accept=run.target_accept,
        save_warmup=False,
        progress_bar=False,
        progress_callback=report,
        blocking=False,
        return_raw_trace=raw,
    )
    try:
        with quiet():
            return running.wait()
    except KeyboardInterrupt:
        running.cancel()
        raise
    except RuntimeError as error:
        _wait_for_chains()
        if "All initialization points failed" not in str(error):
            raise
        raise InputError(
            "nutpie found no start at which the density is finite and not flat.",
            code="sampler-start",
        ) from error


def _wait_for_chains() -> None:
    """Wait until the process uses no CPU, as a sign that all chains have stopped.

    nutpie raises for one chain while others still run, and exiting Python then crashes.
    """
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline:
        used = time.process_time()
        time.sleep(0.3)
        if time.process_time() - used < 0.01:
            return


@strict_arithmetic()
def _run_pymc(model: pm.Model, run: Run) -> Draws:
    steps = iter(np.linspace(0, 1, run.chains * (run.tune + run.draws) + 1)[1:])
    nuts = {"target_accept": run.target_accept} if model.continuous_value_vars else {}
    with interruptible() as raise_if_interrupted, quiet():

        def after_draw(**_: Any) -> None:
            # PyMC answers Ctrl-C by going on to the next chain.
            raise_if_interrupted()
            run.progress(float(next(steps, 1.0)))

        tree = pm.sample(
            model=model,
            draws=run.draws,
            tune=run.tune,
            chains=run.chains,
            # One process: workers would need the caller's script to guard its main code.
            cores=1,
            random_seed=run.seed,
            nuts_sampler="pymc",
            quiet=True,
            progressbar=False,
            compute_convergence_checks=False,
            callback=after_draw,
            idata_kwargs={"coords": spelled_out(model.coords)},
            **nuts,
        )
    return from_tree(tree, run.seed)
