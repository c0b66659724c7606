"""Simulates a PyMC model, and scores it on the data sets that it gives."""

import threading
from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.basic import conditional_logp
from pytensor.graph.traversal import ancestors
from pytensor.tensor.shape import Shape, Shape_i

from analytic.spec import Array
from analytic.spec.density import Point, Points
from validation.core.draws import Run
from validation.targets.pymc import graphs
from validation.targets.pymc.factors import is_flat, is_masked
from validation.targets.pymc.graphs import NumpyFunction, Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.refits import refit
from validation.targets.pymc.supports import confinement, has_usual_transform
from validation.targets.simulator import (
    LogTerms,
    Refit,
    SampledFit,
    Simulation,
    Simulator,
    cannot_simulate,
)

# One draw in 720 of six like entries is in order.
_MOST_REJECTIONS = 10_000
# PyTensor's functions and its settings are not safe to share among threads.
_ONE_THREAD = threading.RLock()


class PyMCSimulator(Simulator):
    def __init__(self, frozen: FrozenModel, barren: Collection[str]) -> None:
        model = frozen.model
        if obstacle := _obstacle(frozen):
            raise cannot_simulate(obstacle)
        self._frozen, self.variables, self.barren = frozen, frozen.variables, barren
        self._cut = [rv for rv in frozen.slots if not has_usual_transform(model, rv)]
        self._samplers = dict[str, Refit]()
        with _ONE_THREAD, uncompiled():
            data = frozen.lowered([model.rvs_to_values[rv] for rv in model.observed_RVs])
            shapes = map(np.shape, graphs.interpret([], data)())
        self._data_slots = {
            rv: pt.tensor(dtype=rv.dtype, shape=shape)
            for rv, shape in zip(model.observed_RVs, shapes, strict=True)
        }
        self._slots = frozen.slots | self._data_slots
        self._termwise = [*self._data_slots, *(rv for rv in frozen.slots if rv.name in barren)]

    def __reduce__(self) -> tuple[Callable[..., Simulator], tuple[object, ...]]:
        return PyMCSimulator, (self._frozen, self.barren)

    @cached_property
    def _draw(self) -> NumpyFunction:
        """Draws every random variable, and last says whether the transforms can reach them."""
        outside = [term for rv in self._cut for term in confinement(self._frozen.model, rv)]
        reachable = pt.eq(pt.sum([0.0, *outside]), 0)
        return graphs.drawing([], self._frozen.lowered([*self._slots, reachable]))

    def draw(self, rng: np.random.Generator) -> Simulation:
        # A transform of the user's, such as an ordering, cuts the joint density, as rejection does.
        for _ in range(_MOST_REJECTIONS):
            *values, reachable = self._unconfined(rng)
            if reachable:
                # SciPy, which makes some of the draws, drops an axis of length 1.
                drawn = {
                    rv.name: np.array(value, rv.dtype).reshape(slot.type.shape)
                    for (rv, slot), value in zip(self._slots.items(), values, strict=True)
                }
                truth = {name: drawn.pop(name) for name in self.variables}
                return Simulation(truth, drawn)
        names = ", ".join(rv.name for rv in self._cut)
        raise cannot_simulate(f"the transform of {names} rules out nearly all of the prior's draws")

    def _unconfined(self, rng: np.random.Generator) -> list[Array]:
        with _ONE_THREAD, uncompiled():
            try:
                return self._draw(rng)
            except NotImplementedError as error:
                raise cannot_simulate(
                    f"a variable has no way to draw it ({_gist(error)})"
                ) from error
            except (RuntimeError, *graphs.REFUSALS) as error:
                raise ArithmeticError(_gist(error)) from error

    @cached_property
    def _terms(self) -> tuple[NumpyFunction, list[Array]]:
        """The log prior and the other variables' terms, and their stand-ins where it raises."""
        stand_ins = {rv: rv.type(name=rv.name) for rv in self._slots}
        logps = conditional_logp(stand_ins, warn_rvs=False)
        terms = {
            rv: graphs.plain(logps[value]).astype("float64") for rv, value in stand_ins.items()
        }
        # PyMC gives the terms of a partly observed vector only together.
        terms |= {rv: terms[rv].sum() for rv in terms if is_masked(rv) and rv.owner.op.ndim_supp}
        prior = pt.sum([terms[rv].sum() for rv in self._slots if rv not in self._termwise])
        filled = {stand_ins[rv]: rv.type.filter_variable(slot) for rv, slot in self._slots.items()}
        outputs = graphs.given([prior, *(terms[rv] for rv in self._termwise)], filled)
        outputs, slots = self._frozen.lowered(outputs), [*self._slots.values()]
        shapes = [self._slots[rv].type.shape for rv in self._termwise]
        refused = [
            np.full(shape[: output.ndim], -np.inf)
            for output, shape in zip(outputs, [(), *shapes], strict=True)
        ]
        return graphs.batched(slots, outputs), refused

    def log_terms(self, points: Points, data: Points) -> LogTerms:
        values = {**points, **data}
        batch = [values[rv.name].astype(rv.dtype, copy=False) for rv in self._slots]
        cost = sum(column[0].size for column in batch)
        with _ONE_THREAD, uncompiled():
            function, refused = self._terms
            prior, *others = graphs.in_blocks(function, batch, refused, cost)
        terms = {rv.name: each for rv, each in zip(self._termwise, others, strict=True)}
        likelihood = {rv.name: terms.pop(rv.name) for rv in self._data_slots}
        return LogTerms(prior, likelihood, terms)

    def sampler(self, name: str) -> Refit:
        def alone(data: Point, run: Run) -> SampledFit:
            with _ONE_THREAD:
                return self._samplers[name](data, run)

        with _ONE_THREAD:
            if name not in self._samplers:
                self._samplers[name] = refit(self._frozen, name)
        return alone


def _gist(error: Exception) -> str:
    """PyTensor appends a description of the graph to an error."""
    return str(error).partition("\n")[0]


def _obstacle(frozen: FrozenModel) -> str | None:
    """Say why drawing the variables in turn would not follow the model's density."""
    model = frozen.model
    if not model.observed_RVs:
        return "it has no observed variable"
    if flat := [rv.name for rv in model.free_RVs if is_flat(rv)]:
        return f"the prior of {', '.join(flat)} is flat or improper; give it a proper one"
    if model.potentials:
        names = ", ".join(potential.name for potential in model.potentials)
        return f"no draw follows the Potential {names}; write it as a distribution"
    read = _values_read(model.basic_RVs)
    for rv in model.observed_RVs:
        if both := _values_read([model.rvs_to_values[rv]]) & read & frozen.data.keys():
            return (
                f"the data {both.pop().name} are observed as {rv.name} and also feed the model; "
                "give it a copy to hold fixed, or write the dependence as a distribution"
            )
    return None


def _values_read(outputs: list[Tensor]) -> set[Tensor]:
    """Return the ancestors whose values matter, and not only their shapes."""
    shapes = [v for v in ancestors(outputs) if v.owner and isinstance(v.owner.op, Shape | Shape_i)]
    return set(ancestors(outputs, blockers=shapes))
