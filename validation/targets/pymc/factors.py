"""The factors of a PyMC model's density, and which of them are known to integrate to 1."""

from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.abstract import _logprob
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import CheckParameterValue, replace_rvs_by_values
from pytensor.graph import Constant, Op
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.op import RandomVariable, RNGConsumerOp

from analytic.spec import InputError
from analytic.spec.density import LogFactor
from validation.targets.pymc import graphs
from validation.targets.pymc.batched import Batched
from validation.targets.pymc.entries import entries_read, unsummed
from validation.targets.pymc.graphs import Tensor
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.numpy_forms import is_built_in
from validation.targets.pymc.supports import confinement, has_usual_transform

# From so many rows, finding the equal ones repays.
_MANY_ROWS = 1_000
_CAR, _CUSTOM, _CUT = "CAR density without its constant", "custom density", "custom transform"
#: The irregularities of variables that PyMC may still be able to draw.
DRAWABLE = (_CAR, _CUSTOM, _CUT)


def log_terms(model: pm.Model, values: Mapping[Tensor, Tensor]) -> dict[str, Tensor]:
    """Return each variable's and Potential's terms, where `values` replace variables or data."""
    # PyMC wants a variable of its own for each value, not an expression.
    stand_ins = {rv: model.rvs_to_values[rv] for rv in model.basic_RVs}
    changed = [rv for rv, own in stand_ins.items() if values.get(rv, own) is not own]
    stand_ins |= {rv: rv.type(name=rv.name) for rv in changed}
    logps = conditional_logp(stand_ins, warn_rvs=False) if stand_ins else {}
    potentials = replace_rvs_by_values(model.potentials, rvs_to_values=stand_ins)
    terms = [*(logps[value] for value in stand_ins.values()), *potentials]
    replaced = {stand_ins.get(old, old): new for old, new in values.items()}
    terms = graphs.given(terms, {old: new for old, new in replaced.items() if old is not new})
    return dict(zip([v.name for v in (*stand_ins, *model.potentials)], terms, strict=True))


def _stated_terms(model: pm.Model, values: Mapping[Tensor, Tensor]) -> dict[str, Tensor] | None:
    """Return `log_terms` more quickly, or None if PyMC has to infer some density from a graph."""
    rvs = model.basic_RVs
    nodes = [*toposort([*rvs, *model.potentials])]
    random = [node.default_output() for node in nodes if _is_stated(node.op)]
    inferred = any(isinstance(n.op, RNGConsumerOp) and not _is_stated(n.op) for n in nodes)
    if inferred or {*random} != {*rvs}:
        return None
    parts = [*(each for rv in rvs for each in rv.owner.inputs), *model.potentials]
    # PyMC takes an infinite bound for none only if it is a bare constant.
    new = dict(zip(parts, graphs.folded(graphs.given(parts, values)), strict=True))
    terms = {
        rv.name: _logprob(rv.owner.op, (values[rv],), *map(new.get, rv.owner.inputs)) for rv in rvs
    }
    return terms | {potential.name: new[potential] for potential in model.potentials}


def _is_stated(op: Op) -> bool:
    """Whether `op` is a built-in distribution whose log density PyMC has as a formula."""
    whole = isinstance(op, RandomVariable | pm.SymbolicRandomVariable) and op.default_output
    return bool(whole) and is_built_in(op) and not getattr(op, "inline_logprob", False)


def factors_of(frozen: FrozenModel) -> dict[LogFactor, Tensor]:
    """Return the factors, each with the graph of its terms.

    There is one for each variable and Potential, and one for each transform that confines its
    variable. That of a variable which is left out is its integral.
    """
    model, values = frozen.model, frozen.values(frozen.slots)
    used = ancestors([*model.basic_RVs, *model.potentials, *values.values()])
    if any("Minibatch" in type(v.owner.op).__name__ for v in used if v.owner):
        raise InputError("with pm.Minibatch or total_size the density is random; use all data")
    terms = _stated_terms(model, values) or log_terms(model, values)
    kinds = {rv.name: irregularity(model, rv) for rv in model.basic_RVs}
    kinds |= {potential.name: "Potential" for potential in model.potentials}
    sources = {name: model[name] for name in terms}
    for rv in model.free_RVs:
        if rv.name not in frozen.slots:
            terms[rv.name] = pt.switch(has_valid_parameters(rv), 0.0, -np.inf)
        elif (reachable := confinement(model, rv)) is not None:
            name = f"support of {rv.name}"
            terms[name], sources[name] = pt.switch(reachable, 0.0, -np.inf), rv
    terms = graphs.as_floats(frozen.in_slots(terms))
    if graphs.generators(terms.values()):
        raise InputError("the model's density is random, as pm.Simulator's is")
    return {_factor(frozen, n, sources[n], terms[n], kinds.get(n)): terms[n] for n in terms}


def _factor(
    frozen: FrozenModel, name: str, source: Tensor, terms: Tensor, kind: str | None
) -> LogFactor:
    """Return the factor of some `terms`, which come from the variable or Potential `source`."""
    reads = _reads(frozen, source, terms)
    slots = {each: slot for each, slot in frozen.slots.items() if each in reads}
    function = Batched(frozen, lambda: {name: unsummed(terms)}, -np.inf, slots)
    return LogFactor(
        name,
        reads,
        lambda points: function(points)[name],
        source.name if source.name in frozen.start else None,
        kind,
        cache(lambda variable: entries_read(frozen, function.outputs[name], variable)),
    )


def _reads(frozen: FrozenModel, source: Tensor, terms: Tensor) -> frozenset[str]:
    """Return the variables that `terms` read, and any that only their simulation would need."""
    model, node = frozen.model, source.owner
    roots = [source, *node.inputs] if source in model.rvs_to_values else [source]
    read = {*ancestors(roots, blockers=model.basic_RVs), *ancestors([terms])}
    # The graph joins the two parts of a partly observed variable, and then splits their terms.
    entrywise = node and is_masked(source) and not node.op.ndim_supp
    independent = {rv.name for rv in node.outputs if rv is not source} if entrywise else set()
    names = frozenset(name for name, slot in frozen.slots.items() if {model[name], slot} & read)
    return names - independent


def summed(terms: Tensor) -> Tensor:
    """Return the sum of lowered terms, in which equal rows of data count as one, with a weight.

    That needs each term to be an entrywise function of its row's data, and of what all rows share.
    """
    ends = {x for x in ancestors([terms]) if not isinstance(x.owner and x.owner.op, Elemwise)}
    data = [x for x in ancestors([terms], ends) if x in ends and False in x.broadcastable[:1]]
    rows = len(data[0].data) if data and all(isinstance(x, Constant) for x in data) else 0
    if rows < _MANY_ROWS:
        return terms.sum()
    kinds = np.zeros(rows, int)
    for column in (each for x in data for each in x.data.reshape(rows, -1).T):
        # By their bits a NaN equals itself, and 0.0 differs from -0.0, as it does to `arctan2`.
        codes, values = pd.factorize(column.view(f"u{column.itemsize}"))
        kinds = pd.factorize(kinds * len(values) + codes)[0]
        if 2 * kinds.max() > rows:
            return terms.sum()
    _, first, counts = np.unique(kinds, return_index=True, return_counts=True)
    fewer = {x: pt.constant(x.data[first], dtype=x.dtype) for x in data}
    for node in toposort([terms], ends):
        fewer[node.out] = node.op(*(fewer.get(x, x) for x in node.inputs))
    return (pt.shape_padright(counts.astype(float), terms.ndim - 1) * fewer[terms]).sum()


def has_valid_parameters(rv: Tensor) -> Tensor:
    """Return whether the variable's parameters pass PyMC's checks, so that it integrates to 1."""
    if is_masked(rv):
        # The observed part has the same parameters, and checks them.
        return pt.constant(np.True_)
    value = rv.type()
    nodes = [v.owner for v in ancestors([pm.logp(rv, value, warn_rvs=False)]) if v.owner]
    checks = [c for n in nodes if isinstance(n.op, CheckParameterValue) for c in n.inputs[1:]]
    return pt.all([np.array(True), *(check for check in checks if value not in ancestors([check]))])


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
    # PyMC builds a LogitNormal as a CustomDist, and derives its density from the graph.
    derived = type(op).__name__ == "LogitNormal" and getattr(op, "inline_logprob", False)
    return derived or is_built_in(op)


def is_masked(rv: Tensor) -> bool:
    """Whether the variable is one of the two parts of data with missing entries."""
    return type(rv.owner.op).__name__ == "PartialObservedRV"


def irregularity(model: pm.Model, rv: Tensor) -> str | None:
    """Say why the variable's own density may not integrate to 1."""
    ops = [*_distributions(rv)]
    if any(isinstance(op, pm.Flat | pm.HalfFlat | pm.ICAR) for op in ops):
        return "flat prior"
    if any(isinstance(op, pm.CAR) for op in ops):
        return _CAR
    if not all(map(_is_pymcs_own, ops)):
        return _CUSTOM
    return None if has_usual_transform(model, rv) else _CUT
