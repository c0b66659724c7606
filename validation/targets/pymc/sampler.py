"""Runs nutpie or PyMC's own samplers on a model, compiling it once for all rounds."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
from pytensor.graph import graph_replace

from analytic.numerics.quiet import SharedContext, quiet
from analytic.spec import Array, InputError
from validation.core.draws import Draws, Run, Sampler, from_tree
from validation.core.interrupts import interruptible
from validation.core.labels import spelled_out
from validation.targets.pymc.small import is_small, small_program

type Builder = Callable[[Mapping[str, Array]], pm.Model]

# The entries of a model's data, all told, from which a gradient outlasts a switch of threads.
_THREADED_FROM = 5_000
_STRAGGLING_SECONDS = 10

_WITHOUT_FASTMATH = SharedContext(partial(pytensor.config.change_flags, numba__fastmath=False))

_gradients: dict[Builder, Any] = {}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def strict_arithmetic() -> Iterator[None]:
    """Compile without fastmath, whose rounding differs between fresh code and cached code.

    Numba compiles at the first call, so that call belongs in the block too.
    """
    with _WITHOUT_FASTMATH:
        yield


def model_sampler(model: pm.Model, sampler: str) -> Sampler:
    """Return a sampler for any model. Discrete variables need PyMC's step methods."""
    if sampler == "pymc" or model.discrete_value_vars:
        return lambda run: _run_pymc(model, run)
    if is_small(model):
        quick = cache(strict_arithmetic()(small_program))
        # A second thread would only fight over the interpreter lock.
        return lambda run: _run_nutpie(quick(model), run, threads=1)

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

    return lambda run: _run_nutpie(compiled(), run, min(run.chains, cores()))


def step_sampler(model: pm.Model, make_step: Callable[[], Any]) -> Sampler:
    """Return a sampler that uses one of PyMC's step methods, which needs little tuning."""
    step = cache(strict_arithmetic()(make_step))
    return lambda run: _run_pymc(model, replace(run, tune=run.tune // 8), step())


def vector_sampler(build: Builder, data: Mapping[str, Array], size: int, sampler: str) -> Sampler:
    """Return a sampler for a model with one free vector ``w`` and a graph that ignores `data`."""
    if sampler == "pymc":
        return model_sampler(build(data), sampler)

    @strict_arithmetic()
    def sample(run: Run) -> Draws:
        from nutpie.compiled_pyfunc import from_pyfunc

        if build not in _gradients:
            _gradients[build] = _compile_gradient(build(data), list(data))
        # For a small model, a second thread would only fight over the interpreter lock.
        threads = min(run.chains, cores()) if sum(map(len, data.values())) > _THREADED_FROM else 1
        gradient = _releasing_the_lock(_gradients[build]) if threads > 1 else _gradients[build]
        arrays = tuple(data.values())
        # The first call compiles; here, Ctrl-C can reach it.
        gradient(np.zeros(size), *arrays)

        def log_density(w: Array) -> tuple[float, Array]:
            value, derivatives = gradient(w, *arrays)
            return float(value), derivatives

        compiled = from_pyfunc(
            size,
            lambda: log_density,
            lambda *_: lambda w: {"w": w},
            [np.dtype("float64")],
            [(size,)],
            ["w"],
        )
        return _run_nutpie(compiled, run, threads)

    return sample


@cache
def _releasing_the_lock(function: Any) -> Any:
    import numba

    return numba.njit(nogil=True)(lambda *arguments: function(*arguments))


def _compile_gradient(model: pm.Model, data_names: list[str]) -> Any:
    shared = [model[name] for name in data_names]
    inputs = [variable.type() for variable in shared]
    (w,) = model.value_vars
    logp: Any = graph_replace(model.logp(), dict(zip(shared, inputs, strict=True)), strict=False)
    function: Any = pytensor.function(
        [w, *inputs], [logp, pytensor.grad(logp, w)], mode="NUMBA", on_unused_input="ignore"
    )
    return function.vm.jit_fn


def _run_nutpie(compiled: Any, run: Run, threads: int) -> Draws:
    import nutpie

    def report(chains: list[Any]) -> None:
        run.progress(sum(chain.finished_draws / chain.total_draws for chain in chains) / run.chains)

    running = nutpie.sample(
        compiled,
        draws=run.draws,
        tune=run.tune,
        chains=run.chains,
        cores=threads,
        seed=run.seed,
        target_accept=run.target_accept,
        save_warmup=False,
        progress_bar=False,
        progress_callback=report,
        blocking=False,
    )
    try:
        with quiet():
            return from_tree(running.wait(), run.seed)
    except KeyboardInterrupt:
        running.cancel()
        raise
    except RuntimeError as error:
        _outlast_chains()
        if "All initialization points failed" not in str(error):
            raise
        raise InputError(
            "nutpie found no start at which the density is finite and not flat.",
            code="sampler-start",
        ) from error


def _outlast_chains() -> None:
    """Wait until no chain runs: nutpie raises while others do, and an exit then crashes."""
    deadline = time.monotonic() + _STRAGGLING_SECONDS
    while time.monotonic() < deadline:
        used = time.process_time()
        time.sleep(0.3)
        if time.process_time() - used < 0.01:
            return


@strict_arithmetic()
def _run_pymc(model: pm.Model, run: Run, step: Any = None) -> Draws:
    steps = iter(np.linspace(0, 1, run.chains * (run.tune + run.draws) + 1)[1:])
    nuts = {"target_accept": run.target_accept} if model.continuous_value_vars else {}
    with interruptible() as raise_if_interrupted, quiet():

        def after_draw(**_: Any) -> None:
            # PyMC answers Ctrl-C by going on to the next chain.
            raise_if_interrupted()
            run.progress(float(next(steps, 1.0)))

        tree = pm.sample(
            model=model,
            step=step,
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
