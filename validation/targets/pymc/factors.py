"""The factors of a PyMC model's density."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymc as pm
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph import Op
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RNGConsumerOp

from analytic.spec import Array, InputError
from analytic.spec.density import LogFactor, Points
from validation.targets.entries import Pattern, UntraceableError
from validation.targets.pymc import graphs
from validation.targets.pymc.entries import checked_term_by_term, pattern_of
from validation.targets.pymc.graphs import NumpyFunction, Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import confinement, has_usual_transform, valid_parameters

# Where PyMC's own distributions are defined.
_OWN = ("pymc.", "pytensor.")


@dataclass(eq=False)
class PyMCFactor(LogFactor):
    """`terms` is its graph, in the slots of `frozen`."""

    frozen: FrozenModel
    terms: Tensor
    name: str
    reads: frozenset[str]
    variable: str | None
    irregularity: str | None

    @cached_property
    def _checked(self) -> Tensor:
        return checked_term_by_term(self.terms)

    @cached_property
    def _start(self) -> dict[Tensor, Array]:
        inputs = self.frozen.inputs(self.frozen.start)
        return dict(zip(self.frozen.slots.values(), inputs, strict=True))

    @cached_property
    def _function(self) -> tuple[NumpyFunction, Array]:
        """The terms over a batch, and their stand-ins where the graph raises."""
        with uncompiled():
            shape = graphs.interpret([*self._start], graphs.lowered([self._checked.shape]))
            refused = np.full(shape(*self._start.values())[0], -np.inf)
            return graphs.batched([*self._start], [self._checked]), refused

    def log_terms(self, points: Points) -> Array:
        function, refused = self._function
        inputs, cost = self.frozen.inputs(points), 1 + refused.size
        with refusing_the_unreadable(self.frozen):
            return np.array(graphs.in_blocks(function, inputs, [refused], cost)[0])

    def entries_read(self, name: str) -> Pattern | None:
        slot = self.frozen.slots[self.frozen.model[name]]
        with uncompiled(), suppress(UntraceableError, *graphs.REFUSALS):
            return pattern_of(self._checked, slot, self._start)
        return None


def factors_of(frozen: FrozenModel) -> list[PyMCFactor]:
    """Return a factor for each variable and each Potential, then one for each confinement.

    That of a variable without a slot is its integral.
    """
    model = frozen.model
    observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    used = ancestors([*model.basic_RVs, *model.potentials, *observed])
    if any("Minibatch" in type(v.owner.op).__name__ for v in used if v.owner):
        raise InputError("with pm.Minibatch or total_size the density is random; use all data")
    # PyMC wants a variable of its own for each value, not an expression.
    stand_ins = {rv: rv.type(name=rv.name) for rv in frozen.slots}
    values = frozen.values() | stand_ins
    # PyMC gives the terms of a partly observed variable only together.
    masked = {rv: rv.type() for rv in model.free_RVs if rv not in values and is_masked(rv)}
    logps = conditional_logp(values | masked, warn_rvs=False)
    own = [*frozen.slots, *model.observed_RVs]
    confined = [(rv, term) for rv in frozen.slots for term in confinement(model, rv)]
    extra = [*model.potentials, *(term for _, term in confined)]
    terms = [
        *(logps[values[rv]] for rv in own),
        *replace_rvs_by_values(extra, rvs_to_values=values),
    ]
    slots = frozen.values()
    fillers = {value: frozen.at_start(rv) for rv, value in masked.items()}
    terms = graphs.given(terms, fillers | {stand_ins[rv]: slots[rv] for rv in frozen.slots})
    left_out = [rv for rv in model.free_RVs if rv not in stand_ins and not is_masked(rv)]
    terms += validity_terms(frozen, left_out)
    if graphs.generators(terms):
        raise InputError("the model's density is random, as pm.Simulator's is")
    # The name of each, the variable or Potential that it comes from, and its irregularity.
    described = [
        *((rv.name, rv, irregularity(model, rv)) for rv in own),
        *((potential.name, potential, "Potential") for potential in model.potentials),
        *((f"support of {rv.name}", rv, None) for rv, _ in confined),
        *((rv.name, rv, None) for rv in left_out),
    ]
    factors, free = [], set(model.free_RVs)
    for (name, source, kind), term in zip(described, frozen.lowered(terms), strict=True):
        reads, variable = _reads(frozen, source, term), source.name if source in free else None
        factors.append(PyMCFactor(frozen, term.astype("float64"), name, reads, variable, kind))
    return factors


def _reads(frozen: FrozenModel, source: Tensor, terms: Tensor) -> frozenset[str]:
    """Return the variables that `terms` read, and any that only their simulation would need."""
    model, node = frozen.model, source.owner
    roots = [source, *node.inputs] if source in model.rvs_to_values else [source]
    read = {*ancestors(roots, blockers=model.basic_RVs), *ancestors([terms])}
    # The graph joins the two parts of a partly observed variable, and then splits their terms.
    independent = set(node.outputs) - {source} if node and _has_masked_entries(source) else set()
    names = (rv.name for rv, slot in frozen.slots.items() if {rv, slot} & read)
    return frozenset(names) - {rv.name for rv in independent}


def _has_masked_entries(rv: Tensor) -> bool:
    return is_masked(rv) and not rv.owner.op.ndim_supp


def validity_terms(frozen: FrozenModel, variables: Sequence[Tensor]) -> list[Tensor]:
    """Return the log of each variable's integral. A parent without a slot is at its start."""
    values = {rv: frozen.at_start(rv) for rv in frozen.model.free_RVs} | frozen.values()
    terms = [valid_parameters(rv) for rv in variables if not is_masked(rv)]
    return graphs.given(terms, values)


@contextmanager
def refusing_the_unreadable(frozen: FrozenModel) -> Iterator[None]:
    """Name the variable whose distribution has no density that PyMC can compute."""
    try:
        yield
    except RuntimeError:
        model = frozen.model
        values = {rv: frozen.at_start(rv) for rv in model.free_RVs}
        values |= {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        for rv, value in values.items():
            try:
                with graphs.uncompiled(), suppress(*graphs.REFUSALS):
                    term = pm.logp(rv, value, warn_rvs=False)
                    terms = replace_rvs_by_values([term], rvs_to_values=values)
                    graphs.interpret([], frozen.lowered(terms))()
            except RuntimeError as error:
                family, cause = type(rv.owner.op).__name__.removesuffix("RV"), str(error)
                raise InputError(
                    f"PyMC cannot compute the density of {rv.name} ({family}): "
                    + cause.partition("\n")[0]
                ) from error
        raise


def _distributions(rv: Tensor) -> Iterator[Op]:
    """Yield the variable's distribution and those inside it, such as a series' first value."""
    op = rv.owner.op
    yield op
    yield from (getattr(op, inner) for inner in ("core_op", "base_rv_op") if hasattr(op, inner))
    for part in rv.owner.inputs:
        # One that has a name is another variable of the model.
        if part.owner and isinstance(part.owner.op, RNGConsumerOp) and not part.name:
            yield from _distributions(part)


def _is_pymcs_own(op: Op) -> bool:
    kind = type(op)
    # PyMC builds this one as a CustomDist, and derives its density from the graph.
    if kind.__name__ == "LogitNormal" and getattr(op, "inline_logprob", False):
        return True
    return "Custom" not in kind.__name__ and kind.__module__.startswith(_OWN)


def is_flat(rv: Tensor) -> bool:
    return any(isinstance(op, pm.Flat | pm.HalfFlat | pm.ICAR) for op in _distributions(rv))


def is_masked(rv: Tensor) -> bool:
    return type(rv.owner.op).__name__ == "PartialObservedRV"


def is_normalised(model: pm.Model, rv: Tensor) -> bool:
    """Whether the variable's own density is known to integrate to 1, given valid parameters."""
    return irregularity(model, rv) is None


def irregularity(model: pm.Model, rv: Tensor) -> str | None:
    """Say why the variable's own density may not integrate to 1."""
    ops = [*_distributions(rv)]
    if is_flat(rv):
        return "flat prior"
    if any(isinstance(op, pm.CAR) for op in ops):
        return "CAR density without its constant"
    if not all(map(_is_pymcs_own, ops)):
        return "custom density"
    return None if has_usual_transform(model, rv) else "custom transform"
