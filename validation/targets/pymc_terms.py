"""The terms of a PyMC model's log density."""

import pymc as pm
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph.traversal import ancestors

from analytic.spec import InputError
from validation.targets import pymc_graphs as graphs
from validation.targets.pymc_frozen import FrozenModel
from validation.targets.pymc_graphs import Tensor
from validation.targets.pymc_supports import confinement, has_usual_transform, valid_parameters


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
    extra += [valid_parameters(rv) for rv in model.free_RVs if rv not in stand_ins | masked]
    terms = [*logps.values(), *replace_rvs_by_values(extra, rvs_to_values=values)]
    slots = frozen.values()
    fillers = {value: frozen.at_start(rv) for rv, value in masked.items()}
    terms = graphs.given(terms, fillers | {stand_ins[rv]: slots[rv] for rv in frozen.slots})
    if graphs.generators(terms):
        raise InputError("the model's density is random, as pm.Simulator's is")
    totals = [term.astype("float64").sum() for term in frozen.lowered(terms)]
    return graphs.folded([*frozen.slots.values()], totals)


def is_flat(rv: Tensor) -> bool:
    return isinstance(rv.owner.op, pm.Flat | pm.HalfFlat | pm.ICAR)


def is_masked(rv: Tensor) -> bool:
    return type(rv.owner.op).__name__ == "PartialObservedRV"


def is_normalised(model: pm.Model, rv: Tensor) -> bool:
    """Whether the variable's own density is known to integrate to 1, given valid parameters."""
    op = rv.owner.op
    library = type(op).__module__.startswith(("pymc.distributions.", "pytensor.tensor.random."))
    improper = is_flat(rv) or "Custom" in type(op).__name__
    return library and not improper and has_usual_transform(model, rv)
