"""Which entries of a variable each term of a JAX program reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from analytic.spec import Array
from validation.targets import entries
from validation.targets.entries import Pattern, UntraceableError, positions

# JAX's primitives, by what they do to the entries of their operands.
_ELEMENTWISE = frozenset(
    """abs add and atan2 atanh ceil clamp convert_element_type copy cos cosh digamma div eq erf
    erf_inv erfc exp exp2 expm1 floor ge gt igamma igammac integer_pow is_finite le lgamma log log1p
    logistic lt max min mul ne neg not or pow rem round rsqrt select_n sign sin sinh sqrt square
    stop_gradient sub tan tanh xor""".split()  # noqa: SIM905
)
_REDUCTIONS = frozenset(f"reduce_{how}" for how in ("and", "max", "min", "or", "prod", "sum"))
_MOVING_ALL = frozenset({"concatenate", "pad", "stack"})
# Their other operands are indices.
_MOVING_FIRST = frozenset(
    {
        "broadcast_in_dim",
        "dynamic_slice",
        "gather",
        "reshape",
        "rev",
        "slice",
        "squeeze",
        "transpose",
    }
)
# The parameter that holds the program which each calls.
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}


class _Value(NamedTuple):
    """An array at the start, whether any variable changes it, and how the one followed does."""

    array: Any
    varies: bool = False
    pattern: Pattern | None = None


def pattern_of(program: Jaxpr, start: Sequence[Array], followed: int) -> Pattern:
    """Follow one of the program's inputs to its one result. `start` has a value for each."""
    size = start[followed].size
    inputs = [
        _Value(value, True, entries.own_pattern(size) if index == followed else None)
        for index, value in enumerate(start)
    ]
    (terms,) = _run(program, inputs)
    return (
        entries.no_pattern(np.size(terms.array), size) if terms.pattern is None else terms.pattern
    )


def _run(program: Jaxpr, inputs: Sequence[_Value]) -> list[_Value]:
    constants = map(_Value, program.consts)
    values = dict(zip([*program.constvars, *program.invars], [*constants, *inputs], strict=True))

    def read(variable: Any) -> _Value:
        return _Value(variable.val) if isinstance(variable, Literal) else values[variable]

    for step in program.eqns:
        results = _apply(step, [*map(read, step.invars)])
        values.update(zip(step.outvars, results, strict=True))
    return [*map(read, program.outvars)]


def _apply(step: JaxprEqn, operands: Sequence[_Value]) -> list[_Value]:
    if called := _CALLS.get(step.primitive.name):
        return _run(step.params[called], operands)
    followed = [
        (operand.pattern, _sources(step, index, operands))
        for index, operand in enumerate(operands)
        if operand.pattern is not None
    ]
    varies = any(operand.varies for operand in operands)
    results = step.primitive.bind(*(operand.array for operand in operands), **step.params)
    return [
        _Value(result, varies, entries.propagated(followed, result.size) if followed else None)
        for result in (results if step.primitive.multiple_results else [results])
    ]


def _sources(step: JaxprEqn, index: int, operands: Sequence[_Value]) -> Array:
    name, shape = step.primitive.name, np.shape(operands[index].array)
    result_shape = step.outvars[0].aval.shape
    if name in _ELEMENTWISE:
        return np.broadcast_to(positions(shape), result_shape)
    if name in _REDUCTIONS:
        return entries.reduced_sources(shape, step.params["axes"])
    if name == "gather" and index == 1:
        # The variable is the index, as are the labels of a mixture. Its last axis makes one index.
        padded = np.expand_dims(positions(shape), step.params["dimension_numbers"].offset_dims)
        return np.broadcast_to(padded, (*result_shape, shape[-1]))
    if name not in _MOVING_ALL | _MOVING_FIRST:
        raise UntraceableError
    # An operation that only moves entries about is applied to their positions.
    count = 1 if name in _MOVING_FIRST else len(operands)
    moved, indices = operands[:count], operands[count:]
    if any(each.varies for each in indices):
        raise UntraceableError
    marked = [jnp.asarray(positions(np.shape(v.array)) * (i == index)) for i, v in enumerate(moved)]
    # A gather would fill in for an index out of range with a value of its own.
    options = step.params | ({"fill_value": 0.0} if name == "gather" else {})
    return np.asarray(step.primitive.bind(*marked, *(each.array for each in indices), **options))
