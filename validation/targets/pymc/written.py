"""A PyMC model as formulas, read off its graph. PyMC's own printing shows ``f(a, b)`` for a sum."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import _default_transform
from pymc.distributions.truncated import TruncatedRV
from pymc.logprob.abstract import MeasurableOp
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors
from pytensor.xtensor import as_xtensor
from scipy import stats

from analytic.spec import Array
from validation.core.curves import DensityOf
from validation.core.formula import Applied, Formula, Term, Words, compact
from validation.mcmc.marginals import Marginal
from validation.shown.curves import curves_of
from validation.shown.simulated import SimulatedDensity
from validation.targets.pymc import graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.operations import constant, operation, reciprocal, too_long
from validation.targets.pymc.prior import prior_draws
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
# How PyMC refuses a graph, or NumPy a draw.
_REFUSALS = (ArithmeticError, AssertionError, RuntimeError, TypeError, ValueError)


class PyMCWritten(Written):
    """Lists the model's variables at once, since more may be added to it after the check."""

    def __init__(self, frozen: FrozenModel) -> None:
        model = frozen.model
        self._frozen, self._free = frozen, {rv.name: rv for rv in model.free_RVs}
        self._observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        self._deterministics, self._potentials = [*model.deterministics], [*model.potentials]
        self._named = {*model.named_vars.values()}

    def _value(self, tensor: Tensor) -> Array:
        tensor = self._frozen.data.get(tensor, tensor)
        if isinstance(tensor, Constant):
            return np.asarray(tensor.data)
        with uncompiled():
            return graphs.interpret([], self._frozen.lowered([tensor]))()[0]

    @cached_property
    def data_shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {rv.name: self._value(value).shape for rv, value in self._observed.items()}

    @cached_property
    def prior(self) -> Sequence[Formula]:
        within = {rv: f"within the range of the {t} transform" for rv, t in self._kept.items()}
        return [
            Formula(name, "~", self._distribution(rv), within.get(rv, ""))
            for name, rv in self._free.items()
        ]

    @cached_property
    def _kept(self) -> dict[Tensor, str]:
        """The variables that a transform may keep from some of their prior, with its name."""
        model = self._frozen.model
        return {rv: name for rv in self._free.values() if (name := _own_transform(model, rv))}

    @cached_property
    def likelihood(self) -> Sequence[Formula]:
        added = "added to the log density"
        return [
            *(Formula(each.name, "=", self._expression(each)) for each in self._deterministics),
            *(Formula(rv.name, "~", self._distribution(rv)) for rv in self._observed),
            *(Formula(each.name, "=", self._expression(each), added) for each in self._potentials),
        ]

    def _distribution(self, rv: Tensor) -> Term:
        rv = _random(rv)
        op = _core_op(rv)
        if isinstance(op, TruncatedRV):
            *inputs, lower, upper = rv.owner.inputs
            whole = self._distribution(op.base_rv_op.make_node(*inputs).default_output())
            bounds = {"lower": compact(self._term(lower)), "upper": compact(self._term(upper))}
            return Applied("Truncated", (whole,), bounds)
        family = str(getattr(op, "_print_name", ["Custom"])[0])
        names = _PARAMETERS.get(family) or _parameter_names(op)
        terms = [self._term(each) for each in _parameters(rv)]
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
            return constant(self._value(tensor))
        if not tensor.owner:
            return Words("…")
        inner = {each.owner for each in sources if each.owner and each not in self._named}
        written = None if too_long(inner) else operation(tensor.owner, self._term)
        return Applied("f", tuple(sorted(names))) if written is None else written

    def prior_density(self, name: str) -> DensityOf | None:
        if name not in self._free:
            return None
        rv = self._free[name]
        if not self._kept.keys().isdisjoint(ancestors([rv])):
            return None
        if getattr(_core_op(rv), "ndim_supp", 0):
            return self._of_vector(rv)
        with suppress(*_REFUSALS):
            # Flat priors and their children cannot be drawn from.
            shape = self._drawn(rv).shape
            if graphs.generators(_parameters(rv)):
                return self._simulated(rv)
            return lambda x, index: self._exact(rv, shape, x, index)
        return None

    def _of_vector(self, rv: Tensor) -> DensityOf | None:
        family = {"dirichlet": stats.dirichlet, "multivariate_normal": stats.multivariate_normal}
        dist = family.get(getattr(_core_op(rv), "name", ""))
        if dist is None or rv.ndim != 1 or graphs.generators(_parameters(rv)):
            return None
        values = [self._value(each) for each in _parameters(rv)]
        return curves_of(Marginal.of(rv.name, dist(*values), values[0].shape))

    def _drawn(self, tensor: Tensor) -> Array:
        with uncompiled():
            return graphs.drawing([], self._frozen.lowered([tensor]))(np.random.default_rng(0))[0]

    def _exact(self, rv: Tensor, shape: tuple[int, ...], x: Array, index: int) -> Array:
        at = (slice(None), *np.unravel_index(index, shape or (1,))[: len(shape)])
        with suppress(*_REFUSALS), uncompiled():
            return np.exp(self._drawn(_log_densities(rv, shape, x)[at]))
        return np.full(len(x), np.nan)

    def _simulated(self, rv: Tensor) -> DensityOf:
        """The draws of a variable with unknown parents are made once a curve is asked for."""
        discrete = self._frozen.variables[rv.name].discrete
        estimate = cache(lambda: SimulatedDensity(prior_draws(self._frozen, rv), discrete))

        def density(x: Array, index: int) -> Array:
            with suppress(*_REFUSALS):
                return estimate()(x, index)
            return np.full(len(x), np.nan)

        return density


def _log_densities(rv: Tensor, shape: tuple[int, ...], x: Array) -> Tensor:
    """Return the log density of every entry at each of `x`, which is the first axis."""
    positions = x.reshape(-1, *[1] * len(shape)).astype(rv.dtype)
    if not hasattr(rv, "dims"):
        return pt.broadcast_to(pm.logp(rv, positions, warn_rvs=False), (len(x), *shape))
    dims = ("place on the curve", *rv.dims)
    named = as_xtensor(np.broadcast_to(positions, (len(x), *shape)), dims=dims)
    return pm.logp(rv, named, warn_rvs=False).transpose(*dims).values


def _core_op(rv: Tensor) -> Tensor:
    """`pymc.dims` wraps a distribution's operation."""
    return getattr(rv.owner.op, "core_op", rv.owner.op)


def _random(rv: Tensor) -> Tensor:
    """`pymc.dims` wraps its random variables."""
    while rv.owner and not isinstance(rv.owner.op, MeasurableOp) and rv.owner.inputs:
        rv = rv.owner.inputs[0]
    return rv


def _own_transform(model: pm.Model, rv: Tensor) -> str:
    """Name a transform that is not the distribution's. It may rule out some of the prior."""
    transform = model.rvs_to_transforms[rv]
    random = _random(rv)
    usual = getattr(_default_transform(_core_op(random), random), "name", None)
    steps = getattr(transform, "transform_list", [transform] if transform else [])
    return " and ".join(name for step in steps if (name := getattr(step, "name", "own")) != usual)


def _parameters(rv: Tensor) -> list[Tensor]:
    node = rv.owner
    if hasattr(node.op, "extra_dims"):
        # In `pymc.dims`, the generator and the lengths of these dims come first.
        return list(node.inputs[1 + len(node.op.extra_dims) :])
    if getattr(node.op, "signature", None) and hasattr(node.op, "dist_params"):
        return list(node.op.dist_params(node))
    return [each for each in node.inputs if hasattr(each.type, "dtype")]


def _parameter_names(op: Tensor) -> list[str]:
    """Each kind of random operation names its parameters in another of its methods."""
    for method in ("rv_op", "rng_fn_scipy", "rng_fn", "__call__"):
        if function := getattr(op, method, None):
            names = [n for n in inspect.signature(function).parameters if n not in _NOT_PARAMETERS]
            if "args" not in names:
                return names
    return []
