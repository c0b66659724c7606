"""Test cases for formulas, as in property-based testing: generated at random, then shrunk.

A *case* gives a value to every symbol: the prior's parameters, the data and the free variables.
No range is declared for a symbol. So the cases are a random walk from the model's own values,
which takes a step only if the density stays positive.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import sympy as sp

from analytic.spec import Array
from analytic.symbolic import functions as f
from analytic.symbolic.axes import REFUSALS, Values
from analytic.symbolic.functions import Expr
from analytic.symbolic.model import SymbolicModel

_CASES, _FEWEST_CASES, _MOST_ROWS, _TRIES = 36, 8, 6, 3
# Both count numbers that are evaluated.
_WALK_BUDGET, _COST_OF_A_CALL = 2e7, 8_000
# Thresholds beyond this only guard against overflow.
_LARGEST_THRESHOLD = 1e6
_TIED_SHARE = 0.15
_SIMPLEST_FIRST = (0.0, 1.0, 2.0, -1.0, 3.0, 0.5)
_MOST_SHRINKS = 600
_MANY_ROWS, _FAR_FACTOR = 2_000, 1e4


def is_positive_definite(values: Array) -> bool:
    square = values.ndim == 2 and len(values) > 1 and values.shape == values.T.shape
    return bool(square and np.allclose(values, values.T) and np.linalg.eigvalsh(values)[0] > 0)


def with_rows(model: SymbolicModel, case: Values, axis: int, rows: Array) -> dict[Expr, Array]:
    """Take the same rows of every array that has the axis."""
    axes = {symbol: model.arrays.of(symbol) for symbol in case}
    return {
        symbol: np.take(values, rows, axes[symbol].index(axis)) if axis in axes[symbol] else values
        for symbol, values in case.items()
    }


def at_full_length(
    model: SymbolicModel, case: Values, axes: Collection[int], least: int = 0
) -> Values:
    """Repeat the rows along some axes, until there are as many as in the model, or `least`."""
    for axis in axes:
        rows = np.arange(max(model.arrays.length(axis), least)) % model.arrays.length(axis, case)
        case = with_rows(model, case, axis, rows)
    return case


def _in_own_groups(model: SymbolicModel, cases: Sequence[Values]) -> list[Values]:
    """Give a few cases the model's length and its indices, since a few rows leave groups empty."""
    indices = {each: model.values[each] for each in model.arrays.levels if each in model.values}
    longer = (at_full_length(model, case, model.free_axes) for case in cases[-_FEWEST_CASES:])
    return [own for case in longer if is_possible(model, own := {**case, **indices})]


def _far_out(
    model: SymbolicModel, cases: Sequence[Values], symbols: Collection[Expr]
) -> list[Values]:
    """Return a few cases with many rows, or with one symbol far larger or smaller."""
    few = cases[-_TRIES:]
    tried = [at_full_length(model, case, model.data_axes, _MANY_ROWS) for case in few]
    tried += [
        {**case, symbol: case[symbol] * factor}
        for case in few
        for symbol in symbols
        for factor in (_FAR_FACTOR, 1 if symbol in model.integers else 1 / _FAR_FACTOR)
    ]
    return [case for case in tried if is_possible(model, case)]


def _at_thresholds(model: SymbolicModel, case: Values, kink: Expr) -> Iterator[Values]:
    """Yield cases in which a symbol of `kink`, or a length, is at or beside a number in it.

    A kink is an expression that is not smooth, such as max(n, 30).
    """
    counts_rows = kink.has(f.LENGTH, f.SIZE, f.COUNT, f.SUM)
    for number in _thresholds(kink.atoms(sp.Rational)):
        for symbol in (each for each in case if kink.has(each)):
            if symbol not in model.integers or not number % 1:
                yield {**case, symbol: np.full(case[symbol].shape, number)}
        for axis in model.data_axes if number >= 1 and counts_rows else ():
            yield with_rows(
                model, case, axis, np.arange(int(number)) % model.arrays.length(axis, case)
            )


def for_comparing(
    model: SymbolicModel, walk: Sequence[Values], expressions: Collection[Expr]
) -> list[Values]:
    """Return the cases in which two expressions must be equal, to be taken for the same."""
    cases = [at_full_length(model, case, model.free_axes - model.data_axes) for case in walk]
    cases += _in_own_groups(model, cases)
    # Smooth expressions that are equal near 1 are equal everywhere.
    if kinks := sorted(sp.Tuple(*expressions).atoms(*f.KINKED), key=str):
        tried = (case for kink in kinks for case in _at_thresholds(model, cases[-1], kink))
        cases += [case for case in tried if is_possible(model, case)]
        cases += _far_out(model, walk, [s for s in model.values if sp.Tuple(*expressions).has(s)])
    return cases


def is_possible(model: SymbolicModel, case: Values, changed: Expr = None) -> bool:
    """Whether the case has a positive density: in all factors, or those that read `changed`."""
    factors = [each for each in model.factors if changed is None or changed in each.symbols]
    return bool(np.isfinite(model.log_density(factors, case)))


def _proposal(
    model: SymbolicModel, symbol: Expr, case: Values, critical: Array, rng: np.random.Generator
) -> Array:
    """Draw a new value of `symbol`. `critical` has values at which a comparison may change."""
    old, integer = case[symbol], symbol in model.integers
    if symbol in model.arrays.symmetric:
        root = rng.integers(-2, 3, old.shape)
        return np.asarray((root @ root.T + np.eye(len(old))) * rng.choice([0.3, 1, 2.5]))
    if old.shape[-1:] > (1,) and np.all(old >= 0) and rng.random() < 0.4:
        # A simplex and a Multinomial's counts must keep their sums.
        shares, sums = rng.dirichlet(np.full(old.shape[-1], 3), old.shape[:-1]), old.sum(axis=-1)
        if integer or np.allclose(sums, 1):
            return rng.multinomial(sums.astype(int), shares).astype(float) if integer else shares
    size = 10 ** rng.uniform(-0.7, 1.3, old.shape)
    choices: list[Array] = [size, size, -size, rng.uniform(0.05, 0.95, old.shape), 30 * size]
    if integer or symbol not in model.variables:
        choices = [np.round(each, 2) for each in choices]
        choices += [rng.integers(0, 4, old.shape), rng.choice(critical, old.shape)]
    new = choices[rng.integers(len(choices))]
    changed = rng.random(old.shape) < rng.choice([1, 1, 0.5, 1 / max(old.size, 1)])
    return np.where(changed, np.round(new) if integer else new, old).astype(float)


def _comparisons(model: SymbolicModel) -> list[Expr]:
    terms = (term.expr for factor in model.factors for term in factor.terms or ())
    return sorted(
        {test for expr in terms for test in expr.atoms(f.LESS, f.AT_MOST, f.EQUAL)}, key=str
    )


def _thresholds(sides: Iterable[Expr]) -> list[float]:
    numbers = {float(side) for side in sides if side.is_Rational}
    return sorted(n + step for n in numbers if abs(n) < _LARGEST_THRESHOLD for step in (-1, 0, 1))


def _with_ties(
    model: SymbolicModel, case: Values, tests: Sequence[Expr], rng: np.random.Generator
) -> Values:
    """Make some entries meet each equality between data, as a censored value does its limit."""
    for test in tests:
        if test.func != f.EQUAL or test.free_symbols & model.variables.keys():
            continue
        for symbol, other in (test.args, test.args[::-1]):
            with suppress(KeyError, *REFUSALS):
                old = case[symbol]
                met = np.broadcast_to(model.arrays.evaluated(other, case), old.shape)
                new = np.where(rng.random(old.shape) < _TIED_SHARE, met, old)
                valid = np.isfinite(new).all() and not (
                    symbol in model.integers and np.any(new % 1)
                )
                if valid and is_possible(model, tried := {**case, symbol: new}, symbol):
                    case = tried
    return case


def generated(model: SymbolicModel) -> list[Values]:
    """Return the cases of the random walk, the same at every call. They have few rows."""
    rng, tests, spent = np.random.default_rng(0), _comparisons(model), 0.0
    used = set().union(*(factor.symbols for factor in model.factors))
    thresholds = _thresholds(side for test in tests for side in test.args)
    case, cases = dict(model.values), list[Values]()
    while len(cases) < (_CASES if spent < _WALK_BUDGET else _FEWEST_CASES):
        for axis in sorted(model.free_axes):
            rows = rng.integers(model.arrays.length(axis, case), size=rng.integers(_MOST_ROWS) + 1)
            if is_possible(model, shorter := with_rows(model, case, axis, rows)):
                case = shorter
        scalars = [float(v) for s, v in case.items() if not v.ndim and s not in model.variables]
        critical = np.array([0.0, *thresholds, *scalars, *scalars])
        for symbol in [each for each in case if each in used]:
            for _ in range(_TRIES):
                tried = case | {symbol: _proposal(model, symbol, case, critical, rng)}
                spent += _COST_OF_A_CALL + sum(map(np.size, case.values()))
                if is_possible(model, tried, symbol):
                    case = tried
                    break
        cases.append(_with_ties(model, case, tests, rng))
    return cases


def _simpler(model: SymbolicModel, case: Values, symbols: Collection[Expr]) -> Iterator[Values]:
    """Yield the candidates for one step of shrinking: fewer rows, then simpler values."""
    for axis in sorted(model.data_axes):
        rows = np.arange(count := model.arrays.length(axis, case))
        few = range(min(count, _MOST_ROWS))
        parts = [
            *(rows[k : k + 1] for k in few),
            rows[::2],
            rows[1::2],
            *(np.delete(rows, k) for k in few),
        ]
        yield from (with_rows(model, case, axis, kept) for kept in parts if 0 < len(kept) < count)

    def complexity(values: Array) -> float:
        ranks = np.select(
            [values == each for each in _SIMPLEST_FIRST], [*range(len(_SIMPLEST_FIRST))], -1
        )
        return float(
            np.where(ranks < 0, 10 + np.abs(values) + 1e4 * (values % 1 != 0), ranks).sum()
        )

    for symbol in symbols:
        old = case[symbol]
        if symbol in model.arrays.symmetric:
            options = [each * np.eye(len(old)) for each in (1, 2)]
        else:
            entries = np.arange(old.size).reshape(old.shape)
            where = [entries >= 0, *(entries == k for k in range(min(old.size, 2 * _MOST_ROWS)))]
            options = [
                np.where(at, each, old)
                for at in where
                for each in (*_SIMPLEST_FIRST, np.round(old))
            ]
        for new in options:
            if complexity(new) < complexity(old) and not (
                symbol in model.integers and np.any(new % 1)
            ):
                yield {**case, symbol: new}


def smallest(
    model: SymbolicModel, case: Values, symbols: Collection[Expr], fails: Callable[[Values], bool]
) -> Values:
    """Drop rows and simplify the values of `symbols`, for as long as the case still fails."""
    budget = iter(range(_MOST_SHRINKS))
    # The variables are moved too, since their state may be all that makes a value impossible.
    order = [*symbols, *(symbol for symbol in model.variables if symbol not in symbols)]
    with suppress(StopIteration, *REFUSALS):
        while True:
            options = zip(_simpler(model, case, order), budget, strict=False)
            case = next(each for each, _ in options if is_possible(model, each) and fails(each))
    return case
