"""A PyMC model as formulas, read off its graph. PyMC's own printing shows ``f(a, b)`` for a sum."""

import inspect
from collections.abc import Sequence
from functools import cached_property

from pymc.distributions.truncated import TruncatedRV
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph.traversal import ancestors

from validation.core.curves import DensityOf
from validation.core.formula import Applied, Formula, Term, Words, compact
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.operations import constant, operation, reciprocal, too_long
from validation.targets.pymc.prior import core_op, parameters_of, prior_density
from validation.targets.pymc.supports import has_usual_transform
from validation.targets.written import Written

# PyMC's graphs hold these in another form than its users write them, or under other names.
_PARAMETERS = {
    "Normal": ("mean", "sd"),
    "HalfNormal": ("loc", "scale"),
    "LogitNormal": ("mu", "sigma"),
    "Weibull": ("shape", "scale"),
    "LogNormal": ("meanlog", "sdlog"),
    "Beta": ("alpha", "beta"),
    "Gamma": ("shape", "rate"),
    "Exponential": ("rate",),
    "InverseGamma": ("shape", "scale"),
    "Poisson": ("mean",),
    "StudentT": ("df", "loc", "scale"),
    "Dirichlet": ("alpha",),
    "Pareto": ("shape", "minimum"),
    "VonMises": ("direction", "concentration"),
}
_NOT_PARAMETERS = ("self", "cls", "rng", "size", "kwargs", "method")


class PyMCWritten(Written):
    """The formulas are worked out only when a report reads them."""

    def __init__(self, frozen: FrozenModel) -> None:
        self._frozen, self._model = frozen, frozen.model
        self._named = {*self._model.named_vars.values()}
        data = {rv.name: self._model.rvs_to_values[rv] for rv in self._model.observed_RVs}
        super().__init__(data_shapes={name: frozen.value_of(data[name]).shape for name in data})

    @cached_property
    def _restricted(self) -> dict[Tensor, str]:
        """The variables that a transform may keep from some of their prior, each with a remark."""
        model, remarks = self._model, {}
        with uncompiled():
            for rv in (rv for rv in model.free_RVs if not has_usual_transform(model, rv)):
                transform = model.rvs_to_transforms[rv]
                steps = getattr(transform, "transform_list", [transform])
                names = " and ".join(getattr(step, "name", "own") for step in steps)
                remarks[rv] = f"within the range of the {names} transform"
        return remarks

    @cached_property
    def prior(self) -> Sequence[Formula]:
        return [
            Formula(rv.name, "~", self._distribution(rv), self._restricted.get(rv, ""))
            for rv in self._model.free_RVs
        ]

    @cached_property
    def likelihood(self) -> Sequence[Formula]:
        model, added = self._model, "added to the log density"
        return [
            *(Formula(each.name, "=", self._expression(each)) for each in model.deterministics),
            *(Formula(rv.name, "~", self._distribution(rv)) for rv in model.observed_RVs),
            *(Formula(each.name, "=", self._expression(each), added) for each in model.potentials),
        ]

    def prior_density(self, name: str) -> DensityOf | None:
        if name not in self._frozen.start:
            return None
        restricted = self._restricted.keys() & {*ancestors([self._model[name]])}
        return None if restricted else prior_density(self._frozen, self._model[name])

    def _distribution(self, rv: Tensor) -> Term:
        # `pymc.dims` wraps its random variables.
        while rv.owner and not isinstance(rv.owner.op, MeasurableOp) and rv.owner.inputs:
            rv = rv.owner.inputs[0]
        op = core_op(rv)
        if isinstance(op, TruncatedRV):
            *inputs, lower, upper = rv.owner.inputs
            whole = self._distribution(op.base_rv_op.make_node(*inputs).default_output())
            bounds = {"lower": compact(self._term(lower)), "upper": compact(self._term(upper))}
            return Applied("Truncated", (whole,), bounds)
        family = str(getattr(op, "_print_name", ["Custom"])[0])
        names = _PARAMETERS.get(family) or _parameter_names(op)
        terms = [self._term(each) for each in parameters_of(rv)]
        if not any(getattr(op, "ndims_params", None) or (True,)):
            terms = [*map(compact, terms)]
        if len(names) != len(terms):
            return Applied(family, tuple(terms))
        named = dict(zip(names, terms, strict=True))
        if "rate" in named and family in _PARAMETERS:
            named["rate"] = reciprocal(named["rate"])
        return Applied(family, keywords=named)

    def _term(self, tensor: Tensor) -> Term:
        if tensor in self._named:
            return str(tensor.name)
        if tensor.owner and isinstance(tensor.owner.op, MeasurableOp):
            return self._distribution(tensor)
        return self._expression(tensor)

    def _expression(self, tensor: Tensor) -> Term:
        """What is too long, or has no faithful notation, is a function f of its variables."""
        sources = list(ancestors(tensor.owner.inputs, self._named)) if tensor.owner else []
        names = dict.fromkeys(str(each.name) for each in sources if each in self._named)
        if not names and not graphs.generators([tensor]):
            return constant(self._frozen.value_of(tensor))
        if not tensor.owner:
            return Words("…")
        inner = {each.owner for each in sources if each.owner and each not in self._named}
        written = None if too_long(inner) else operation(tensor.owner, self._term)
        return Applied("f", tuple(sorted(names))) if written is None else written


def _parameter_names(op: Tensor) -> list[str]:
    """Each kind of random operation names its parameters in another of its methods."""
    for method in ("rv_op", "rng_fn_scipy", "rng_fn", "__call__"):
        if function := getattr(op, method, None):
            names = [n for n in inspect.signature(function).parameters if n not in _NOT_PARAMETERS]
            if "args" not in names:
                return names
    return []
