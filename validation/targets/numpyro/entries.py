"""Which entries of a variable each term of a JAX program reads."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from analytic.spec import Array
from analytic.spec.density import Point
from validation.targets import entries
from validation.targets.entries import Pattern, Traced, positions

# JAX's primitives, by what they do to the entries of their operands.
_ELEMENTWISE = frozenset(
    """abs add and atan2 atanh ceil clamp convert_element_type copy cos cosh digamma div eq erf
    erf_inv erfc exp exp2 expm1 floor ge gt igamma igammac integer_pow is_finite le lgamma log log1p
    logistic lt max min mul ne neg not or pow rem round rsqrt select_n sign sin sinh sqrt square
    stop_gradient sub tan tanh xor""".split()  # noqa: SIM905
)
_REDUCTIONS = frozenset(f"reduce_{how}" for how in ("and", "max", "min", "or", "prod", "sum"))
# These only move entries about: those of all their operands, or of the first by the others.
_JOINING = frozenset({"concatenate", "pad", "stack"})
_RESHAPING = frozenset({"broadcast_in_dim", "reshape", "rev", "squeeze", "transpose"})
_SELECTING = frozenset({"dynamic_slice", "gather", "slice"})
# The parameter that holds the program which each calls.
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}


def entries_read(program: Jaxpr, start: Point, name: str) -> Pattern | None:
    """Follow one of the program's inputs to its one result. `start` has a value for each."""
    with jax.enable_x64():
        return entries.followed(lambda inputs: _walk(program, inputs)[0], start, name)


def _walk(program: Jaxpr, inputs: Sequence[Traced]) -> list[Traced]:
    constants = map(Traced, program.consts)
    traced = dict(zip([*program.constvars, *program.invars], [*constants, *inputs], strict=True))

    def read(variable: Any) -> Traced:
        return Traced(variable.val) if isinstance(variable, Literal) else traced[variable]

    for step in program.eqns:
        results = _apply(step, [*map(read, step.invars)])
        traced.update(zip(step.outvars, results, strict=True))
    return [*map(read, program.outvars)]


def _apply(step: JaxprEqn, operands: Sequence[Traced]) -> list[Traced]:
    if called := _CALLS.get(step.primitive.name):
        return _walk(step.params[called], operands)
    if step.primitive.name == "scan":
        return _unrolled(step, operands)
    results = step.primitive.bind(*(operand.array for operand in operands), **step.params)
    arrays = results if step.primitive.multiple_results else [results]
    return [entries.result_of(operands, each, partial(_sources, step, operands)) for each in arrays]


def _unrolled(step: JaxprEqn, operands: Sequence[Traced]) -> list[Traced]:
    """Follow a loop step by step. What it runs over, and what it collects, has a further axis."""
    body, order = step.params["jaxpr"], -1 if step.params["reverse"] else 1
    whole = sum(a.aval.ndim == b.ndim for a, b in zip(step.invars, body.in_avals, strict=True))
    carried = sum(a.aval.ndim == b.ndim for a, b in zip(step.outvars, body.out_avals, strict=True))
    constants, carry, collected = operands[: whole - carried], operands[whole - carried : whole], []
    for time in range(step.params["length"])[::order]:
        results = _walk(
            body, [*constants, *carry, *(entries.row(x, time) for x in operands[whole:])]
        )
        carry = results[:carried]
        collected.append(results[carried:])
    return [*carry, *map(entries.stacked, zip(*collected[::order], strict=True))]


def _sources(step: JaxprEqn, operands: Sequence[Traced], index: int) -> Array:
    name, operand, shape = step.primitive.name, operands[index], step.outvars[0].aval.shape
    if name in _ELEMENTWISE:
        return np.broadcast_to(positions(operand), shape)
    if name in _REDUCTIONS:
        return entries.reduced_sources(operand, step.params["axes"])
    if name == "gather" and index == 1:
        # The variable is the index, as are the labels of a mixture. Its last axis makes one index.
        padded = np.expand_dims(positions(operand), step.params["dimension_numbers"].offset_dims)
        return np.broadcast_to(padded, (*shape, padded.shape[-1]))
    if name == "gather" and operands[1].varies:
        # Any entry along the indexed axes may be the one that is selected.
        lengths = [
            np.shape(operand.array)[k] for k in step.params["dimension_numbers"].start_index_map
        ]
        entries.require_few(prod(shape) * prod(lengths))
        fixed = (np.zeros_like(operands[1].array) + at for at in np.ndindex(*lengths))
        return np.stack([_sources(step, [operand, Traced(at)], 0) for at in fixed], axis=-1)
    if name == "dynamic_slice" and any(each.varies for each in operands[1:]):
        entries.require_few(prod(shape) * np.size(operand.array))
        return np.tile(positions(operand).ravel(), (*shape, 1))
    moved = len(operands) if name in _JOINING else int(name in _RESHAPING | _SELECTING)
    arrays = map(jnp.asarray, entries.marked(operands, moved, index))
    # A gather would fill in for an index out of range with a value of its own.
    options = step.params | ({"fill_value": 0.0} if name == "gather" else {})
    return np.asarray(step.primitive.bind(*arrays, **options))
