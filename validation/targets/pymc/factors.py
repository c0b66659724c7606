"""The terms of a PyMC model's log density."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import pymc as pm
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph import Op
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RNGConsumerOp

from analytic.spec import InputError
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.supports import confinement, has_usual_transform, valid_parameters

# Where PyMC's own distributions are defined.
_OWN = ("pymc.", "pytensor.")


def log_terms(frozen: FrozenModel) -> list[Tensor]:
    """Return each variable's and each Potential's log density, then the confinements."""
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
    logps = {value: term for value, term in logps.items() if value not in masked.values()}
    extra = [*model.potentials, *(t for rv in frozen.slots for t in confinement(model, rv))]
    terms = [*logps.values(), *replace_rvs_by_values(extra, rvs_to_values=values)]
    slots = frozen.values()
    fillers = {value: frozen.at_start(rv) for rv, value in masked.items()}
    terms = graphs.given(terms, fillers | {stand_ins[rv]: slots[rv] for rv in frozen.slots})
    terms += validity_terms(frozen, [rv for rv in model.free_RVs if rv not in stand_ins])
    if graphs.generators(terms):
        raise InputError("the model's density is random, as pm.Simulator's is")
    return [term.astype("float64").sum() for term in frozen.lowered(terms)]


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
    if any("Custom" in type(op).__name__ or not type(op).__module__.startswith(_OWN) for op in ops):
        return "custom density"
    return None if has_usual_transform(model, rv) else "custom transform"
