"""PyTensor's common operations in NumPy, on batches whose first axis runs over the points."""

from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Apply, Constant
from pytensor.tensor import subtensor
from pytensor.tensor.basic import Alloc, Join, MakeVector
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.math import Dot
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import Shape, Shape_i
from pytensor.tensor.utils import import_func_from_string
from scipy import linalg, sparse, special

from analytic.numerics.matrices import cholesky_or_nan
from analytic.spec import Array

# Up to this length, an axis is reduced slice by slice. NumPy would restart its loop for each row.
_SHORT = 8
# Within this, exp neither overflows nor underflows, even in single precision.
_MODERATE = 80
# From this size, a pass that finds the range of an array repays itself.
_LARGE = 1_000
# A constant matrix is kept sparse from this size, if at most this share of it is not zero.
_SPARSE_FROM, _SPARSE_SHARE = 10_000, 0.03
#: Up to so many numbers for each point, NumPy would not sum them pairwise in any layout. Such
#: arrays are quickest with the points adjacent in memory, since NumPy's inner loop follows it.
NARROW = 128


class NoFormError(Exception):
    """A form does not cover these operands, as when a slice's ends differ between the points."""


def form_of(node: Apply) -> Callable[..., Any] | None:
    """Return the node's function of batches, if it has one here."""
    op, core = node.op, getattr(node.op, "core_op", node.op)
    # These take any number of leading axes, and so serve a `Blockwise` too.
    match core:
        case Dot():
            return partial(_product, *map(_as_sparse, node.inputs))
        case Cholesky():
            return partial(cholesky_or_nan, lower=core.lower)
        case SolveTriangular():
            return partial(_solved, core, node.outputs[0].dtype)
    match op:
        case Elemwise():
            return _entrywise(node) if node.nout == 1 else None
        case DimShuffle():
            return _shuffling(op)
        case CAReduce() if op.ufunc.types != ["OO->O"]:
            return partial(_reduced, op, node.outputs[0].dtype)
        case subtensor.Subtensor() | subtensor.AdvancedSubtensor():
            return partial(_selected, op)
        case subtensor.IncSubtensor() | subtensor.AdvancedIncSubtensor():
            return partial(_updated, op)
        case MakeVector() if node.inputs:
            return lambda *entries: np.stack(np.broadcast_arrays(*entries), 1, dtype=op.dtype)
        case Join():
            return partial(_joined, op.axis, node.outputs[0].dtype)
        case Alloc():
            return _allocated
        case Shape():
            return lambda x: np.array([np.shape(x[0])], "int64")
        case Shape_i():
            return lambda x: np.array([np.shape(x[0])[op.i]], "int64")
        case RandomVariable() if is_built_in(op):
            return partial(_drawn, op)
    return None


def is_built_in(op: object) -> bool:
    """Whether a distribution is PyMC's own, and not a user's."""
    kind = type(op)
    return "Custom" not in kind.__name__ and kind.__module__.startswith(("pymc.", "pytensor."))


def _shared(*batches: Any) -> list[Any]:
    """Return the values of operands that must be the same at all points."""
    if any(len(batch) > 1 for batch in batches):
        raise NoFormError
    return [batch[0] for batch in batches]


def _padded(x: Array, axes: int) -> Array:
    """Add axes of length 1 behind that of the points, as broadcasting would before the others."""
    return x.reshape(len(x), *[1] * (axes - x.ndim), *x.shape[1:])


def _switch(condition: Array, then: Array, otherwise: Array) -> Array:
    """Return `np.where` of these, without a pass over the entries if one branch is never taken."""
    taken = np.count_nonzero(condition)
    if 0 < taken < condition.size:
        return np.where(condition, then, otherwise)
    return _broadcast_against(then if taken else otherwise, condition, then, otherwise)


def _broadcast_against(x: Array, *others: Array) -> Array:
    shape = np.broadcast(x, *others).shape
    return x if x.shape == shape else np.broadcast_to(x, shape)


def _softplus(x: Array) -> Array:
    if x.size >= _LARGE and x.max() < _MODERATE:
        return np.log1p(odds := np.exp(x), out=odds)
    small = np.copysign(x, -1)
    return np.add(np.maximum(x, 0), np.log1p(np.exp(small, out=small), out=small), out=small)


def _sigmoid(x: Array) -> Array:
    """Return expit(x), where possible by NumPy's vectorised exp, which is four times as fast."""
    if x.size >= _LARGE and x.min() > -_MODERATE and x.max() < _MODERATE:
        return np.divide(odds := np.exp(x), 1 + odds, out=odds)
    return special.expit(x)


# The operations on each entry that are no single ufunc.
_ENTRYWISE: dict[type, Callable[..., Array]] = {
    ps.Switch: _switch,
    ps.Identity: np.asarray,
    ps.Cast: np.asarray,
    # The bounds may cross: PyMC writes a missing one as x itself.
    ps.Clip: lambda x, low, high: _switch(x < low, low, _switch(x > high, high, x)),
    ps.Second: lambda like, x: _broadcast_against(x, like),
}
_OF_FLOATS: dict[type, Callable[..., Array]] = {
    ps.Softplus: _softplus,
    ps.Sigmoid: _sigmoid,
    ps.Log1mexp: lambda x: _switch(x < -0.7, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


def _entrywise(node: Apply) -> Callable[..., Array] | None:
    scalar, dtype = node.op.scalar_op, node.outputs[0].dtype
    if own := _ENTRYWISE.get(type(scalar)):
        return lambda *operands: np.asarray(own(*operands), dtype)
    if of_floats := _OF_FLOATS.get(type(scalar)):
        return lambda x: of_floats(np.asarray(x, dtype))
    # A sum or a product has any number of operands, and NumPy's take two.
    pair = {ps.Add: np.add, ps.Mul: np.multiply}.get(type(scalar))
    ufunc = pair or import_func_from_string((node.op.nfunc_spec or ["numpy.ufunc"])[0])
    types = {operand.dtype for operand in node.inputs}
    if not isinstance(ufunc, np.ufunc) or any("complex" in each for each in types):
        return None
    # Given only integers, NumPy may choose a narrower type than PyTensor does.
    typed = ufunc if dtype == "bool" or types == {dtype} else partial(ufunc, dtype=dtype)
    if ufunc.nin == node.nin:
        return typed
    return (lambda *operands: reduce(typed, operands)) if pair else None


def _shuffling(op: DimShuffle) -> Callable[[Array], Array]:
    """Return the function that transposes, adds and drops axes. It drops them from the end."""
    kept = (None if axis == "x" else slice(None) for axis in (0, *op.new_order))
    key, order = (*kept, *[0] * len(op.drop)), (0, *(k + 1 for k in (*op.shuffle, *op.drop)))
    return lambda x: x.transpose(order)[key]


def _reduced(op: CAReduce, dtype: str, x: Array) -> Array:
    axes = tuple(range(1, x.ndim)) if op.axis is None else tuple(k + 1 for k in op.axis)
    wide = op.acc_dtype or dtype
    if axes == (x.ndim - 1,) and 1 < x.shape[-1] <= _SHORT and x.size >= _LARGE:
        return np.asarray(reduce(partial(op.ufunc, dtype=wide), np.moveaxis(x, -1, 0)), dtype)
    return np.asarray(op.ufunc.reduce(x, axes, wide), dtype)


def _joined(axis: int, dtype: str, *parts: Array) -> Array:
    count = max(map(len, parts))
    batches = [np.broadcast_to(part, (count, *part.shape[1:])) for part in parts]
    return np.concatenate(batches, axis + 1, dtype=dtype)


def _allocated(x: Array, *lengths: Array) -> Array:
    return np.broadcast_to(_padded(x, 1 + len(lengths)), (len(x), *_shared(*lengths)))


def _selected(op: Any, x: Array, *indices: Any) -> Array:
    by_number = op.idx_list == (*range(len(indices)),) and all(i.dtype != bool for i in indices)
    if by_number and any(len(each) > 1 for each in indices):
        # Each point has indices of its own, such as the labels of a mixture.
        own = [np.arange(len(x)), *indices]
        return x[*(_padded(each, max(map(np.ndim, own))) for each in own)]
    if isinstance(op, subtensor.Subtensor):
        return x[:, *_key(op, indices)]
    if by_number and len(indices) == 1:
        return x.take(indices[0][0], axis=1)
    # With the points last, an index means what it does for one point.
    return np.moveaxis(np.moveaxis(x, 0, -1)[_key(op, indices)], -1, 0)


def _key(op: Any, indices: Any) -> tuple[Any, ...]:
    return tuple(subtensor.unflatten_index_variables(_shared(*indices), op.idx_list))


def _updated(op: Any, x: Array, values: Array, *indices: Any) -> Array:
    """Return a copy of `x` with `values` set at, or added to, the indexed entries."""
    result = np.broadcast_to(x, (max(len(x), len(values)), *x.shape[1:])).copy()
    into, key = np.moveaxis(result, 0, -1), _key(op, indices)
    if op.set_instead_of_inc:
        into[key] = np.moveaxis(values, 0, -1)
    elif getattr(op, "ignore_duplicates", True):
        into[key] += np.moveaxis(values, 0, -1)
    elif x.dtype == float:
        # The indices may repeat. A sparse product is many times as fast as `np.add.at`.
        targets = np.arange(x[0].size).reshape(x.shape[1:])[key]
        added = np.broadcast_to(_padded(values, 1 + targets.ndim), (len(values), *targets.shape))
        entries = np.ones(targets.size), targets.ravel(), np.arange(targets.size + 1)
        adding = sparse.csc_array(entries, (x[0].size, targets.size))
        result += (adding @ added.reshape(len(values), -1).T).T.reshape(len(values), *x.shape[1:])
    else:
        raise NoFormError
    return result


def _is_one_matrix(x: Array) -> bool:
    return x.size == prod(x.shape[-2:]) > 0


def _on_all_rows(function: Callable[[Array], Array], x: Array) -> Array:
    """Apply a function of a matrix of rows to the rows of all points, in one call."""
    rows = function(x.reshape(prod(x.shape[:-1]), x.shape[-1]))
    return rows.reshape(*x.shape[:-1], rows.shape[-1])


def _as_sparse(operand: Any) -> Any:
    """Return a constant matrix that is mostly zeros, such as one of neighbours, or else None."""
    if not isinstance(operand, Constant) or not _is_one_matrix(data := operand.data):
        return None
    few = data.size >= _SPARSE_FROM and np.count_nonzero(data) <= _SPARSE_SHARE * data.size
    return sparse.csr_array(data.reshape(data.shape[-2:])) if few else None


def _product(sparse_left: Any, sparse_right: Any, left: Array, right: Array) -> Array:
    """Return left @ right. The first two arguments are those operands `_as_sparse`."""
    if _is_one_matrix(right):
        return _on_all_rows(partial(_times, right.reshape(right.shape[-2:]), sparse_right), left)
    if _is_one_matrix(left) and right.shape[-1] == 1:
        turned = None if sparse_left is None else sparse_left.T
        return _product(None, turned, right.mT, left.mT).mT
    return left @ right


def _times(matrix: Array, as_sparse: Any, rows: Array) -> Array:
    # A sparse product would skip the zeros that make a NaN of an infinity.
    if as_sparse is not None and np.isfinite(rows).all():
        return np.ascontiguousarray(rows @ as_sparse)
    if rows.flags.fnc and matrix.shape[1] <= NARROW:
        # The points are adjacent in memory, and stay so.
        return (matrix.T @ rows.T).T
    return rows @ matrix


def _solved(op: SolveTriangular, dtype: str, matrices: Array, sides: Array) -> Array:
    """Solve triangular systems. A singular one gives NaN."""
    columns = sides if op.b_ndim == 2 else sides[..., None]
    diagonal = np.where(op.unit_diagonal, 1, np.diagonal(matrices, axis1=-2, axis2=-1))
    if _is_one_matrix(matrices):
        solve = partial(linalg.blas.dtrsm, 1.0, matrices.reshape(matrices.shape[-2:]))
        options = {"lower": op.lower, "diag": op.unit_diagonal}
        solved = _on_all_rows(lambda rows: solve(rows.T, **options).T, columns.mT).mT
    else:
        # Substitution goes a row at a time, for the whole batch at once.
        batch = np.broadcast_shapes(matrices.shape[:-2], columns.shape[:-2])
        solved = np.zeros(batch + columns.shape[-2:])
        for row in range(columns.shape[-2])[:: 1 if op.lower else -1]:
            known = slice(row) if op.lower else slice(row + 1, None)
            taken = (matrices[..., row, None, known] @ solved[..., known, :])[..., 0, :]
            solved[..., row, :] = (columns[..., row, :] - taken) / diagonal[..., row, None]
    solved = _switch(diagonal.all(axis=-1)[..., None, None], solved, np.array(np.nan))
    return np.asarray(solved if op.b_ndim == 2 else solved[..., 0], dtype)


def _drawn(op: RandomVariable, generators: list[Any], size: Any, *parameters: Array) -> list[Any]:
    """Make the draws of all points with the first one's generator."""
    (shape,) = _shared(size)
    if shape is None:
        given = zip(parameters, op.ndims_params, strict=True)
        shape = np.broadcast_shapes(*(x.shape[1 : x.ndim - core] for x, core in given))
    drawn = op.rng_fn(generators[0], *parameters, (len(generators), *shape))
    return [generators, np.asarray(drawn, op.dtype)]
