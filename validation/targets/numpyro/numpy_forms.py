"""JAX's common primitives in NumPy, on batches whose last axis runs over the points.

That axis has length 1 where all points share a value. A batch need only broadcast to its full
shape, so an entrywise function of a repeated value is computed once.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn
from scipy import sparse, special

from analytic.spec import Array

type Form = Callable[..., Array]

# Up to so many terms are added in turn. More are first added in pairs, which rounds less.
_FEW_TERMS = 32


class NoNumPyFormError(Exception):
    """A step of a program can only be computed by JAX."""


def _sinpi(x: Array) -> Array:
    nearest = np.rint(x)
    return np.asarray(np.sin(np.pi * (x - nearest)) * (1 - 2 * (nearest % 2)))


_SAME_NAME = """abs add atan2 atanh ceil cos cosh exp exp2 expm1 floor log log1p pow sign sin sinh
    sqrt square tan tanh""".split()  # noqa: SIM905
#: The primitives that are a function of each entry, by name.
ENTRYWISE: dict[str, Form] = {
    **{name: getattr(np, name) for name in _SAME_NAME},
    **{name: getattr(special, name) for name in ("digamma", "erf", "erfc")},
    **{name: getattr(np, f"bitwise_{name}") for name in ("and", "not", "or", "xor")},
    **dict.fromkeys(("copy", "stop_gradient"), np.asarray),
    "add_any": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "rem": np.fmod,
    "max": np.maximum,
    "min": np.minimum,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "is_finite": np.isfinite,
    "lgamma": special.gammaln,
    "erf_inv": special.erfinv,
    "igamma": special.gammainc,
    "igammac": special.gammaincc,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "cospi": lambda x: _sinpi(0.5 - abs(x)),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "polynomial": lambda x, *rising: reduce(lambda total, c: total * x + c, rising[::-1]),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sinpi": _sinpi,
}
#: The primitives that reduce some axes, each with its function of two entries.
REDUCTIONS: dict[str, np.ufunc] = {
    "reduce_and": np.bitwise_and,
    "reduce_max": np.maximum,
    "reduce_min": np.minimum,
    "reduce_or": np.bitwise_or,
    "reduce_prod": np.multiply,
    "reduce_sum": np.add,
}
#: These only move entries about: those of all their operands, or of the first by the others.
JOINING = frozenset({"concatenate", "pad", "stack"})
SELECTING = frozenset({"dynamic_slice", "gather", "rev", "slice", "split", "unstack"})
RESHAPING = frozenset({"broadcast_in_dim", "reshape", "squeeze", "transpose"})
_ON_ANY_TYPE = JOINING | SELECTING | RESHAPING


def form_of(step: JaxprEqn, constants: Sequence[Array | None], result: int = 0) -> Form:
    """Return the function of batches that gives one of the step's results.

    `constants` has the batch of each operand that is the same at every call, and else None.
    """
    # Random keys are only moved about.
    computed = () if step.primitive.name in _ON_ANY_TYPE else (*step.invars, *step.outvars)
    if not step.outvars or not all(is_plain(each.aval) for each in computed):
        raise NoNumPyFormError
    if computed and (form := _entrywise(step)):
        # NumPy gives another type where its rule differs from JAX's, as in dividing integers.
        if form(*(np.ones(1, v.aval.dtype) for v in step.invars)).dtype != _aval(step).dtype:
            raise NoNumPyFormError
        return form
    options, shape = step.params, _aval(step).shape
    match step.primitive.name:
        case "broadcast_in_dim":
            kept = options["broadcast_dimensions"]
            key = tuple(slice(None) if axis in kept else None for axis in range(len(shape)))
            return lambda x: x[(None,) * (len(kept) + 1 - x.ndim)][key]
        case "iota":
            return lambda: np.indices(shape, options["dtype"])[options["dimension"], ..., None]
    whole, shapes = _of_whole_arrays(step, constants, result), [v.aval.shape for v in step.invars]
    return lambda *batches: whole(*map(in_full, batches, shapes))


def in_full(batch: Array, shape: tuple[int, ...]) -> Array:
    """Return a batch in which each point has this `shape`."""
    return batch if batch.shape[:-1] == shape else np.broadcast_to(batch, (*shape, batch.shape[-1]))


def _aval(step: JaxprEqn) -> Any:
    return step.outvars[0].aval


def is_plain(aval: Any) -> bool:
    """Whether an abstract value is an array of real numbers, in a type that NumPy has."""
    return isinstance(dtype := getattr(aval, "dtype", None), np.dtype) and dtype.kind in "biuf"


def _entrywise(step: JaxprEqn) -> Form | None:
    name, options, made = step.primitive.name, step.params, _aval(step).dtype
    given = step.invars[0].aval.dtype if step.invars else made
    match name, given.kind:
        case "select_n", "b":
            return selected
        case "integer_pow", "f":
            return lambda x: x ** options["y"]
        case "round", _ if options["rounding_method"] == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
            return np.rint
        case ("shift_right_logical", "u") | ("shift_right_arithmetic", "i"):
            return np.right_shift
        case "bitcast_convert_type", _ if given.itemsize == made.itemsize:
            return lambda x: x.view(made)
        # The two libraries differ in the integer that they make of a NaN or an infinity.
        case "convert_element_type", kind if kind != "f" or made.kind not in "iu":
            return partial(np.asarray, dtype=made)
    return ENTRYWISE.get(name)


def selected(condition: Array, if_not: Array, if_so: Array) -> Array:
    return np.where(condition, if_so, if_not)


def _of_whole_arrays(step: JaxprEqn, constants: Sequence[Array | None], result: int) -> Form:
    options, shape = step.params, _aval(step).shape
    match name := step.primitive.name:
        case "squeeze":
            return partial(np.squeeze, axis=options["dimensions"])
        case "transpose":
            return partial(np.transpose, axes=(*options["permutation"], len(shape)))
        case "slice":
            steps = options["strides"] or [1] * len(shape)
            key = tuple(map(slice, options["start_indices"], options["limit_indices"], steps))
            return lambda x: x[key]
        case "reshape":
            order = options["dimensions"] or range(step.invars[0].aval.ndim)
            return lambda x: x.transpose(*order, -1).reshape(*shape, x.shape[-1])
        case "cumsum" | "cumprod":
            axis, order = options["axis"], -1 if options["reverse"] else 1
            key = (*[slice(None)] * axis, slice(None, None, order))
            return lambda x: getattr(np, name)(x[key], axis, x.dtype)[key]
        case "dot_general" if all(v.aval.dtype == _aval(step).dtype for v in step.invars):
            return partial(_product, *options["dimension_numbers"])
        case "scatter-add":
            return _adding(step, constants)
        case _ if name in REDUCTIONS and step.invars[0].aval.size:
            return partial(_reduced, REDUCTIONS[name], options["axes"])
        case _ if name in JOINING | SELECTING:
            return _moving(step, constants, result)
    raise NoNumPyFormError


def _reduced(pair: np.ufunc, axes: Sequence[int], x: Array) -> Array:
    for axis in sorted(axes, reverse=True):
        x = np.moveaxis(x, axis, 0) if axis else x
        while len(x) > _FEW_TERMS:
            half, whole = len(x) // 2, x
            x = pair(whole[:half], whole[half : 2 * half])
            if len(whole) % 2:
                pair(x[0], whole[-1], out=x[0])
        x = pair.reduce(x, dtype=x.dtype)
    return x


def _product(summed: Any, shared: Any, left: Array, right: Array) -> Array:
    """`summed` and `shared` each list some axes of `left`, and the matching ones of `right`."""
    points = left.ndim + right.ndim
    of_left, of_right = [*range(left.ndim - 1)], [*range(left.ndim, points - 1)]
    for own, other in zip((*summed[0], *shared[0]), (*summed[1], *shared[1]), strict=True):
        of_right[other] = own
    made = [*shared[0], *(k for k in of_left + of_right if (k in of_left) != (k in of_right))]
    # A matrix of data has no axis of points, so that one call of BLAS serves them all.
    if left.shape[-1] == 1:
        operands = left[..., 0], of_left, right, [*of_right, points]
    elif right.shape[-1] == 1:
        operands = left, [*of_left, points], right[..., 0], of_right
    else:
        return np.asarray(np.einsum(left, [*of_left, ...], right, [*of_right, ...], [*made, ...]))
    return np.asarray(np.einsum(*operands, [*made, points], optimize=True))


def _indices(step: JaxprEqn, constants: Sequence[Array | None], which: slice) -> list[Array]:
    """Return the values of some operands, which must be constant."""
    found = []
    for variable, batch in zip(step.invars[which], constants[which], strict=True):
        if batch is None:
            raise NoNumPyFormError
        found.append(in_full(batch, variable.aval.shape)[..., 0])
    return found


def _moving(step: JaxprEqn, constants: Sequence[Array | None], result: int) -> Form:
    """JAX moves the entries' numbers once, which shows where each entry of the result is from."""
    count = len(step.invars) if step.primitive.name in JOINING else 1
    shapes = [each.aval.shape for each in step.invars[:count]]
    ends = np.cumsum([*map(prod, shapes)])
    numbers = map(np.reshape, np.split(np.arange(1.0, ends[-1] + 1), ends[:-1]), shapes)
    moved = moved_numbers(step, [*numbers, *_indices(step, constants, slice(count, None))])
    sources = np.asarray(moved[result] if step.primitive.multiple_results else moved, int) - 1
    if np.any(sources < 0):
        raise NoNumPyFormError

    def form(*batches: Array) -> Array:
        points = max(batch.shape[-1] for batch in batches[:count])
        rows = [
            np.broadcast_to(batch, (*shape, points)).reshape(prod(shape), points)
            for batch, shape in zip(batches, shapes, strict=False)
        ]
        return (np.concatenate(rows) if count > 1 else rows[0]).take(sources, axis=0)

    return form


def moved_numbers(step: JaxprEqn, operands: Sequence[Array]) -> Any:
    """Apply a step that only moves entries about. An index out of range may give 0."""
    options = step.params | ({"fill_value": 0.0} if step.primitive.name == "gather" else {})
    return step.primitive.bind(*operands, **options)


def _adding(step: JaxprEqn, constants: Sequence[Array | None]) -> Form:
    """This is the gradient of a gather, and its own gradient shows where each term is added."""
    (indices,), shape = _indices(step, constants, slice(1, 2)), _aval(step).shape
    if _aval(step).dtype != float:
        raise NoNumPyFormError

    def numbered_total(terms: Any) -> Any:
        totals = step.primitive.bind(np.zeros(shape), indices, terms, **step.params)
        return (totals.ravel() * np.arange(1.0, prod(shape) + 1)).sum()

    ones = np.ones(step.invars[2].aval.shape)
    targets = np.asarray(jax.jit(jax.grad(numbered_total))(ones), int).ravel()
    entries = ones.ravel(), targets, np.arange(ones.size + 1)
    # The first row has the terms that reach no entry, as those with an index out of range may not.
    adding = sparse.csc_array(entries, (prod(shape) + 1, ones.size))[1:]

    def form(start: Array, _indices: Array, terms: Array) -> Array:
        points = terms.shape[-1]
        return np.asarray(start + (adding @ terms.reshape(-1, points)).reshape(*shape, points))

    return form


def random_form_of(step: JaxprEqn) -> Form | None:
    """Return a step that draws as JAX does, but from NumPy's generator. A key is one integer.

    The first key of a batch seeds the draws of all its points.
    """
    if not step.primitive.name.startswith("random_"):
        return None
    options, made = step.params, _aval(step)

    def generator(keys: Array) -> np.random.Generator:
        return np.random.default_rng(keys.flat[0])

    def bits(dtype: Any, keys: Array) -> Array:
        shape = (*made.shape, keys.shape[-1])
        return generator(keys).integers(np.iinfo(dtype).max, size=shape, dtype=dtype, endpoint=True)

    def gamma(keys: Array, shapes: Array) -> Array:
        rng, size = generator(keys), (*made.shape, keys.shape[-1])
        shapes = np.where(shapes > 0, shapes, np.nan)
        # Gamma(a) is Gamma(a + 1) U^(1 / a), whose log does not underflow at a small a.
        logs = np.log(rng.gamma(shapes + 1, size=size)) - rng.exponential(size=size) / shapes
        return np.asarray(logs if options["log_space"] else np.exp(logs), made.dtype)

    match step.primitive.name:
        case "random_seed":
            return lambda seeds: seeds.astype("uint64")
        case "random_split":
            return partial(bits, np.uint64)
        case "random_bits":
            return partial(bits, made.dtype)
        case "random_gamma":
            return gamma
    return None
