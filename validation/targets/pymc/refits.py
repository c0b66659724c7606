"""PyMC's own samplers, compiled once and run on one data set after another."""

from collections.abc import Iterator, Mapping, Sequence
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
from validation.core.draws import Draws, Run, from_arrays
from validation.targets.generative import Refit
from validation.targets.pymc.graphs import Tensor, strict_arithmetic
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.sampler import needs_step_methods, run_nutpie

# As `pm.sample` does, a chain tries this many jittered starts for one where the density is finite.
_MOST_STARTS = 10


@strict_arithmetic()
def refit(frozen: FrozenModel, sampler: str) -> Refit:
    """Return the sampler that `pm.sample` would use."""
    # A copy, since its observed values are replaced. PyMC's own cloning refuses initial values.
    copied = cloudpickle.loads(cloudpickle.dumps(frozen))
    model, slots = copied.model, {}
    for shared, constant in copied.data.items():
        shared.set_value(constant.data)
    for rv in model.observed_RVs:
        own = model.rvs_to_values[rv]
        data = np.array(copied.value_of(own), rv.dtype)
        slots[rv.name] = pytensor.shared(data, f"{rv.name} (simulated)", shape=data.shape)
        value = rv.type.filter_variable(slots[rv.name])
        model.values_to_rvs.pop(own, None)
        model.rvs_to_values[rv], model.values_to_rvs[value] = value, rv
    with quiet():
        return (_with_steps if needs_step_methods(model, sampler) else _with_nutpie)(model, slots)


def _with_nutpie(model: pm.Model, slots: Mapping[str, Tensor]) -> Refit:
    import nutpie

    names = [rv.name for rv in model.free_RVs]
    program = nutpie.compile_pymc_model(model, var_names=names)
    # The compiler drops data that the density ignores.
    read = {name: slot.name for name, slot in slots.items() if slot in program.shared_var_keys}

    @strict_arithmetic()
    def sample(data: Point, run: Run) -> Draws:
        given = program.with_data(**{key: data[name] for name, key in read.items()})
        # Building ArviZ's tree would take longer than the sampling.
        chains, statistics = run_nutpie(given, run, threads=1, raw=True).get_arrow_trace()
        values = {name: _column(chains, name, run, program.shapes[name]) for name in names}
        return from_arrays(values, {"diverging": _column(statistics, "diverging", run)}, run.seed)

    return sample


def _column(tables: list[object], name: str, run: Run, shape: Sequence[int] = ()) -> Array:
    """Return a column of nutpie's Arrow tables, by chain and by draw after the tuning."""
    import pyarrow

    kept = [pyarrow.record_batch(table).column(name)[-run.draws :] for table in tables]
    column = pyarrow.concat_arrays(kept)
    values = column.flatten() if hasattr(column, "flatten") else column
    return values.to_numpy(zero_copy_only=False).reshape(run.chains, run.draws, *shape)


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

    def chain(run: Run, rng: np.random.Generator) -> Iterator[list[Array]]:
        """Yield each draw of the variables, after a flag for whether it diverged."""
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
        for _ in range(run.draws):
            point, statistics = step.step(point)
            diverging = any(each.get("diverging") for each in statistics)
            yield [np.array(each) for each in (diverging, *natural(point))]

    @strict_arithmetic()
    def sample(data: Point, run: Run) -> Draws:
        for name, slot in slots.items():
            slot.set_value(data[name])
        with quiet():
            rngs = np.random.default_rng(run.seed).spawn(run.chains)
            chains = [zip(*chain(run, rng), strict=True) for rng in rngs]
        diverging, *columns = map(np.array, zip(*chains, strict=True))
        values = {rv.name: column for rv, column in zip(model.free_RVs, columns, strict=True)}
        return from_arrays(values, {"diverging": diverging}, run.seed)

    return sample
