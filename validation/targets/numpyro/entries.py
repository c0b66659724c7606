"""Which entries of a variable each term of a JAX program reads."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import prod
from typing import Any

import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from analytic.spec import Array
from analytic.spec.density import Point
from validation.targets import entries
from validation.targets.entries import Pattern, Traced, positions
from validation.targets.numpyro.interpreter import CALLS
from validation.targets.numpyro.numpy_forms import (
    ENTRYWISE,
    JOINING,
    REDUCTIONS,
    RESHAPING,
    SELECTING,
    NoNumPyFormError,
    form_of,
    in_full,
    is_plain,
    moved_numbers,
)

# The functions of each entry, including those whose form in NumPy depends on their parameters.
_ENTRYWISE = {*ENTRYWISE, "convert_element_type", "integer_pow", "round", "select_n"}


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
    if called := CALLS.get(step.primitive.name):
        return _walk(step.params[called], operands)
    if step.primitive.name == "scan":
        return _unrolled(step, operands)
    if any(operand.varies for operand in operands):
        # Only the shapes of these results are ever read.
        arrays = [
            np.zeros(v.aval.shape, v.aval.dtype if is_plain(v.aval) else bool) for v in step.outvars
        ]
    else:
        arrays = _evaluated(step, [operand.array for operand in operands])
    return [entries.result_of(operands, each, partial(_sources, step, operands)) for each in arrays]


@np.errstate(all="ignore")
def _evaluated(step: JaxprEqn, operands: Sequence[Any]) -> list[Any]:
    """Compute a step in NumPy if it can be, since JAX would first compile it."""
    avals = [each.aval for each in (*step.invars, *step.outvars)]
    if step.primitive.name not in JOINING | SELECTING and all(map(is_plain, avals)):
        with suppress(NoNumPyFormError):
            batches = [
                np.asarray(x, a.dtype)[..., None] for x, a in zip(operands, avals, strict=False)
            ]
            return [in_full(form_of(step, batches)(*batches), avals[-1].shape)[..., 0]]
    results = step.primitive.bind(*operands, **step.params)
    return results if step.primitive.multiple_results else [results]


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
    if name in _ENTRYWISE:
        return np.broadcast_to(positions(operand), shape)
    if name in REDUCTIONS:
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
    if name in RESHAPING:
        return in_full(form_of(step, [None])(positions(operand)[..., None]), shape)[..., 0]
    moves_the_first = name in SELECTING and not step.primitive.multiple_results
    moved = len(operands) if name in JOINING else int(moves_the_first)
    return np.asarray(moved_numbers(step, entries.marked(operands, moved, index)))
