"""Makes a `SymbolicModel` of a PyMC model, with a symbol for each variable and each `pm.Data`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors

from analytic.probing.modes import highest
from analytic.spec import Array
from analytic.spec.density import Density, Points, joined, repeated
from analytic.symbolic.arrays import Arrays
from analytic.symbolic.axes import Values
from analytic.symbolic.cases import is_positive_definite, is_possible
from analytic.symbolic.elimination import SymbolicPosterior
from analytic.symbolic.functions import Expr, NoFormula
from analytic.symbolic.model import LogTerm, SymbolicFactor, SymbolicModel
from validation.targets.pymc import factors, graphs
from validation.targets.pymc.graphs import Tensor, uncompiled
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.operations import kind_of
from validation.targets.pymc.prior import parameters_of
from validation.targets.pymc.supports import has_usual_transform
from validation.targets.pymc.symbolic import multivariate
from validation.targets.pymc.symbolic.translation import Translation

#: A larger model gets no formulas.
MOST_VARIABLES = 200


def _source(value: Tensor) -> Tensor:
    """Return the data behind an observed value, without the casts that PyMC wraps them in."""
    while value.owner and kind_of(value.owner) in ("Cast", "SpecifyShape"):
        value = value.owner.inputs[0]
    return value


class _Symbols:
    """The model's symbols, by tensor in `leaves` and by name in `names`, and their `values`."""

    def __init__(self, frozen: FrozenModel, point: Mapping[str, Array]) -> None:
        model, self.arrays = frozen.model, Arrays()
        self.values, self.integers = dict[Expr, Array](), set[Expr]()
        self.leaves, self.names = dict[Tensor, Expr](), dict[str, Expr]()
        means = [mean for rv in model.observed_RVs for mean in parameters_of(rv)[:1]]
        self._predictors = {*ancestors(means, blockers=model.basic_RVs)} - {*model.free_RVs}
        for name, value in point.items():
            self._add([model[name]], value)
        self.arrays.unknowns |= {*self.values}
        sources = {rv: _source(model.rvs_to_values[rv]) for rv in model.observed_RVs}
        for rv, source in sources.items():
            if isinstance(source, Constant):
                self._add([rv], frozen.value_of(model.rvs_to_values[rv]))
        for data in sorted((each for each in frozen.data if each.name), key=lambda each: each.name):
            observing = [rv for rv, source in sources.items() if source is data]
            self._add([*observing, data], frozen.value_of(data))

    def _add(self, tensors: list[Tensor], value: Array) -> None:
        """An observed variable and its data share a symbol, which has the shorter name."""
        symbol = self.arrays.symbol(min((each.name for each in tensors), key=len), value.shape)
        self.values[symbol] = value = np.array(value, dtype=float)
        self.leaves |= dict.fromkeys(tensors, symbol)
        self.names |= {each.name: symbol for each in tensors}
        if any("float" not in each.dtype for each in tensors):
            self.integers.add(symbol)
        # A design matrix may be positive definite by chance.
        if is_positive_definite(value) and self._predictors.isdisjoint(tensors):
            self.arrays.symmetric.add(symbol)


def _original(graph: Tensor, inputs: Mapping[Tensor, Expr]) -> Callable[[Values], float]:
    """Return the sum of `graph` as PyMC computes it, as a function of the symbols' values."""
    read = [each for each in ancestors([graph]) if each in inputs]
    function = cache(uncompiled()(lambda: graphs.interpret(read, [graph.sum()])))

    def log_density(values: Values) -> float:
        try:
            return float(function()(*(values[inputs[e]].astype(e.dtype) for e in read))[0])
        except graphs.REFUSALS:
            return -np.inf

    return log_density


def _terms(arrays: Arrays, translated: Translation, source: Tensor, graph: Tensor) -> list[LogTerm]:
    """Translate `graph`, the log terms of the random variable or Potential `source`."""
    name = type(source.owner.op).__name__ if source.owner else ""
    if name in multivariate.BROADCAST:
        given = zip(parameters_of(source), multivariate.BROADCAST[name], strict=True)
        parameters = [translated.broadcast(p) if alike else translated(p) for p, alike in given]
        return multivariate.log_terms(arrays, name, translated(source), *parameters)
    expr = translated(graph)
    if not hasattr(source.owner.op, "ndim_supp"):
        return [LogTerm(expr, arrays.of(expr))]
    own = arrays.of(translated(source))[: graph.ndim]
    return [LogTerm(expr, arrays.broadcast(own, arrays.of(expr)))]


def _read_by_potentials(
    symbols: _Symbols, potentials: Sequence[SymbolicFactor]
) -> dict[str, int | None]:
    """Return the data of a likelihood that is a Potential, each with its axis of observations.

    They are the arrays that it reads whose first axis is not an axis of any free variable.
    """
    arrays, read = symbols.arrays, set().union(*(each.symbols for each in potentials))
    taken = {axis for symbol in arrays.unknowns for axis in arrays.of(symbol)}
    rows = {s.name: arrays.of(s)[0] for s in symbols.values if s in read and arrays.of(s)}
    return {name: axis for name, axis in rows.items() if axis not in taken}


@uncompiled()
def symbolic_posterior(
    frozen: FrozenModel, density: Density, tried: Points
) -> SymbolicPosterior | None:
    """Return None if the model is too large, or has no density at its start or at any `tried`."""
    model, start = frozen.model, repeated(density.start, 1)
    usable = np.isfinite(density.log_density(start)[0])
    point = density.start if usable else highest(density, joined(start, tried))
    if point is None or len(frozen.variables) > MOST_VARIABLES:
        return None
    symbols = _Symbols(frozen, point)
    arrays, leaves = symbols.arrays, symbols.leaves
    stand_ins = {each: each.type(name=each.name) for each in leaves}
    inputs = {stand_ins[each]: symbol for each, symbol in leaves.items()}
    values = frozen.values({}) | {rv: stand_ins[rv] for rv in model.basic_RVs if rv in leaves}
    logs = factors.log_terms(model, values)
    data = frozen.data | {each: stand_ins[each] for each in frozen.data if each in leaves}
    flat = dict(zip(logs, graphs.flattened(graphs.given(logs.values(), data)), strict=True))
    # Observations that are computed from other data have no symbol, and stand for that expression.
    computed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs if rv not in leaves}
    translated = Translation(frozen, arrays, leaves | inputs, computed)
    found, observed = [], dict[str, int | None]()
    for name, graph in flat.items():
        if name in frozen.start and name not in frozen.variables:
            continue
        source, terms = model[name], None
        try:
            if source in model.observed_RVs:
                axes = arrays.of(own := translated(source))[: graph.ndim]
                observed[name], symbols.names[name] = next(iter(axes), None), own
            if source not in model.free_RVs or has_usual_transform(model, source):
                terms = _terms(arrays, translated, source, graph)
        except NoFormula:
            pass
        reads = {inputs.get(each) for each in ancestors([graph])} | {leaves.get(source)}
        reads &= arrays.unknowns
        found.append(SymbolicFactor(name, frozenset(reads), terms, _original(graph, inputs)))
    observed = observed or _read_by_potentials(
        symbols, [f for f in found if model[f.name] in model.potentials]
    )
    variables = {symbols.names[name]: variable for name, variable in frozen.variables.items()}
    symbolic = SymbolicModel(
        arrays, variables, found, symbols.values, symbols.names, observed, symbols.integers
    )
    return SymbolicPosterior(symbolic) if is_possible(symbolic, symbols.values) else None
