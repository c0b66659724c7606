"""PyMC's own samplers, compiled once and run on one data set after another."""

from collections.abc import Mapping
from copy import deepcopy

import cloudpickle
import numpy as np
import pymc as pm
import pytensor
from pymc.initial_point import make_initial_point_fn
from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers

from analytic.numerics.quiet import quiet
from analytic.spec import Array
from analytic.spec.density import Point
from validation.core.draws import Run
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.sampler import strict_arithmetic
from validation.targets.simulator import Refit, SampledFit

# As `pm.sample` does, a chain tries this many jittered starts for one where the density is finite.
_MOST_STARTS = 10


@strict_arithmetic()
def refit(frozen: FrozenModel, sampler: str) -> Refit:
    """Return the sampler that `pm.sample` would use. Discrete variables need its step methods."""
    # A copy, since its observed values are replaced. PyMC's own cloning refuses initial values.
    model = cloudpickle.loads(cloudpickle.dumps(frozen)).model
    slots = {rv.name: _reobserve(model, rv) for rv in model.observed_RVs}
    with quiet():
        stepwise = sampler == "pymc" or model.discrete_value_vars
        return _with_steps(model, slots) if stepwise else _with_nutpie(model, slots)


def _reobserve(model: pm.Model, rv: Tensor) -> Tensor:
    """Have `rv` observe a shared value of its own, and return that."""
    before = model.rvs_to_values[rv]
    with uncompiled():
        (data,) = graphs.interpret([], graphs.lowered([before]))()
    slot = pytensor.shared(np.array(data, rv.dtype), f"{rv.name} (simulated)", shape=data.shape)
    value = rv.type.filter_variable(slot)
    model.values_to_rvs.pop(before, None)
    model.rvs_to_values[rv], model.values_to_rvs[value] = value, rv
    return slot


def _with_nutpie(model: pm.Model, slots: Mapping[str, Tensor]) -> Refit:
    import nutpie

    names = [rv.name for rv in model.free_RVs]
    program = nutpie.compile_pymc_model(model, var_names=names)
    # The compiler drops data that the density ignores.
    read = {name: slot.name for name, slot in slots.items() if slot in program.shared_var_keys}

    @strict_arithmetic()
    def sample(data: Point, run: Run) -> SampledFit:
        trace = nutpie.sample(
            program.with_data(**{key: data[name] for name, key in read.items()}),
            draws=run.draws,
            tune=run.tune,
            chains=run.chains,
            cores=1,
            seed=run.seed,
            target_accept=run.target_accept,
            progress_bar=False,
            # Building ArviZ's tree would take longer than the sampling.
            return_raw_trace=True,
        )
        chains, statistics = trace.get_arrow_trace()
        draws = {
            name: np.concatenate([_column(chain, name)[run.tune :] for chain in chains]).reshape(
                -1, *program.shapes[name]
            )
            for name in names
        }
        return SampledFit(
            draws, sum(_column(each, "diverging")[run.tune :].sum() for each in statistics)
        )

    return sample


def _column(batch: object, name: str) -> Array:
    """Return a column of nutpie's Arrow table, with a row for each draw."""
    import pyarrow

    column = pyarrow.record_batch(batch).column(name)
    values = column.flatten() if hasattr(column, "flatten") else column
    return values.to_numpy(zero_copy_only=False).reshape(len(column), -1)


def _with_steps(model: pm.Model, slots: Mapping[str, Tensor]) -> Refit:
    """Drive the step methods directly: each call of `pm.sample` would compile them anew."""
    step = instantiate_steppers(model, *assign_step_methods(model))
    step = pm.CompoundStep(step) if isinstance(step, list) else step
    untuned = deepcopy(step.sampling_state)
    continuous = {model.values_to_rvs[value] for value in model.continuous_value_vars}
    jittered = make_initial_point_fn(model=model, jitter_rvs=continuous)
    log_density = model.compile_logp()
    natural = model.compile_fn(
        model.replace_rvs_by_values(model.free_RVs),
        inputs=model.value_vars,
        on_unused_input="ignore",
    )

    def chain(run: Run, rng: np.random.Generator) -> tuple[list[list[Array]], int]:
        for seed in rng.integers(2**31, size=_MOST_STARTS):
            if np.isfinite(log_density(point := jittered(seed))):
                break
        else:
            raise ValueError("the density is zero at every starting point")
        # What was tuned on one data set must not reach the next.
        step.sampling_state = deepcopy(untuned)
        step.setup_chain(rng, run.tune, run.draws)
        for _ in range(run.tune):
            point, _ = step.step(point)
        step.stop_tuning()
        draws, divergences = [], 0
        for _ in range(run.draws):
            point, statistics = step.step(point)
            draws.append([np.array(value) for value in natural(point)])
            divergences += any(each.get("diverging") for each in statistics)
        return draws, divergences

    @strict_arithmetic()
    def sample(data: Point, run: Run) -> SampledFit:
        for name, slot in slots.items():
            slot.set_value(data[name])
        with quiet():
            chains = [chain(run, rng) for rng in np.random.default_rng(run.seed).spawn(run.chains)]
        columns = zip(*(draw for draws, _ in chains for draw in draws), strict=True)
        draws = {rv.name: np.array(c) for rv, c in zip(model.free_RVs, columns, strict=True)}
        return SampledFit(draws, sum(divergences for _, divergences in chains))

    return sample
