"""PyTensor's graphs as expressions in symbolic arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors
from pytensor.tensor.subtensor import indices_from_subtensor

from analytic.spec import Array
from analytic.symbolic import functions as f
from analytic.symbolic.arrays import Arrays
from analytic.symbolic.functions import Expr, NoFormula
from validation.targets.pymc.graphs import Tensor
from validation.targets.pymc.model import FrozenModel
from validation.targets.pymc.operations import UNSEEN, is_entrywise, kind_of

_MOST_NODES = 2_000
#: By PyTensor's name for each operation on single entries.
_FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "Add": sp.Add,
    "Mul": sp.Mul,
    "Pow": sp.Pow,
    "Exp": sp.exp,
    "Log": sp.log,
    "Cos": sp.cos,
    "Sin": sp.sin,
    "Abs": f.ABS,
    "Sign": f.SIGN,
    "GammaLn": f.LOG_GAMMA,
    "LT": f.LESS,
    "LE": f.AT_MOST,
    "EQ": f.EQUAL,
    "AND": f.BOTH,
    "OR": f.EITHER,
    "Invert": f.NOT,
    "Maximum": f.GREATER_OF,
    "Minimum": f.LESSER_OF,
    "Sub": lambda a, b: a - b,
    "TrueDiv": lambda a, b: a / b,
    "Neg": lambda a: -a,
    "Reciprocal": lambda a: 1 / a,
    "Sqrt": sp.sqrt,
    "Log1p": lambda a: sp.log(1 + a),
    "Expm1": lambda a: sp.exp(a) - 1,
    "Sigmoid": lambda a: 1 / (1 + sp.exp(-a)),
    "Softplus": lambda a: sp.log(1 + sp.exp(a)),
    "Log1mexp": lambda a: sp.log(1 - sp.exp(a)),
    "I0": lambda a: sp.exp(f.LOG_BESSEL(a)),
    "I0e": lambda a: sp.exp(f.LOG_BESSEL(a) - f.ABS(a)),
    "XLogY": lambda a, b: a * sp.log(b),
    "GT": lambda a, b: f.LESS(b, a),
    "GE": lambda a, b: f.AT_MOST(b, a),
    "NEQ": lambda a, b: f.NOT(f.EQUAL(a, b)),
    "IsNan": lambda _: sp.S.Zero,
    "IsInf": lambda _: sp.S.Zero,
    "Clip": lambda a, low, high: f.WHERE(f.LESS(a, low), low, f.WHERE(f.LESS(high, a), high, a)),
}


def _is_all(index: object) -> bool:
    return isinstance(index, slice) and index == slice(None)


class Translation:
    """A function from tensors to expressions, which raises `NoFormula` for one that has none.

    `leaves` has the symbol of each variable and `pm.Data`, and `values` the tensor that stands for
    each other variable. An axis that only repeats a value is lost; if that matters, the formula
    fails its confirmation.
    """

    def __init__(
        self,
        frozen: FrozenModel,
        arrays: Arrays,
        leaves: Mapping[Tensor, Expr],
        values: Mapping[Tensor, Tensor],
    ) -> None:
        self._frozen, self._arrays, self._known = frozen, arrays, dict(leaves)
        self._leaves, self._values = leaves.keys(), values

    def __call__(self, tensor: Tensor) -> Expr:
        if tensor not in self._known:
            if len(self._known) > _MOST_NODES * len(self._leaves):
                raise NoFormula
            try:
                self._known[tensor] = self._of(tensor)
            except (NoFormula, RecursionError):
                if any(
                    each in self._leaves or each in self._values for each in ancestors([tensor])
                ):
                    raise NoFormula from None
                self._known[tensor] = self._constant(self._frozen.value_of(tensor))
            self._arrays.of(self._known[tensor])
        return self._known[tensor]

    def broadcast(self, tensor: Tensor) -> Expr:
        """Translate an operand that is broadcast, so that equal entries may be one number."""
        return self._arrays.compact(self(tensor))

    def _constant(self, value: Array) -> Expr:
        arrays, value = self._arrays, np.asarray(value, dtype=float)
        while value.shape[:1] == (1,):
            value = value[0]
        if value.shape[1:] == (1,):
            return arrays.column(arrays.constant(value[:, 0]))
        square = value.ndim == 2 and value.shape == value.T.shape and value.any()
        if square and np.array_equal(value, np.diag(np.diag(value))):
            entries = arrays.constant(np.diag(value))
            return arrays.diag(arrays.compact(entries), arrays.of(entries)[0])
        constant = arrays.constant(value)
        if square and np.array_equal(value, value.T):
            arrays.symmetric.add(constant)
        return constant

    def _of(self, tensor: Tensor) -> Expr:
        if isinstance(tensor, Constant):
            return self._constant(tensor.data)
        if tensor in self._values:
            return self(self._values[tensor])
        if not (node := tensor.owner):
            raise NoFormula
        kind, inputs = kind_of(node), node.inputs
        # A cast to integers leaves integers as they are, and the confirmation tries others.
        if kind in (*UNSEEN, "Cast") and kind != "Transpose":
            return self(inputs[0])
        if is_entrywise(node):
            return self._entrywise(kind, inputs)
        return self._of_arrays(kind, getattr(node.op, "core_op", node.op), tensor)

    def _entrywise(self, kind: str, inputs: list[Tensor]) -> Expr:
        if kind == "Switch":
            return self._where(*inputs)
        if kind == "Second":
            return self(inputs[1])
        if kind == "Sqr" or (kind == "Pow" and self.broadcast(inputs[1]) == 2):
            return self._square(inputs[0])
        if kind not in _FUNCTIONS:
            raise NoFormula
        return self._arrays.rebuilt(_FUNCTIONS[kind], *map(self.broadcast, inputs))

    def _square(self, base: Tensor) -> Expr:
        """Square factor by factor, or SymPy would turn ((y - mu) / 2)^2 into (y / 2 - mu / 2)^2."""
        kind = base.owner and base not in self._leaves and kind_of(base.owner)
        if kind not in ("Mul", "TrueDiv"):
            return self.broadcast(base) ** 2
        first, *others = map(self._square, base.owner.inputs)
        return sp.Mul(first, *others) if kind == "Mul" else first / others[0]

    def _where(self, condition: Tensor, if_so: Tensor, if_not: Tensor) -> Expr:
        branches = self.broadcast(if_so), self.broadcast(if_not)
        try:
            test = self.broadcast(condition)
        except NoFormula:
            # A check of the parameters may have no formula, and then only fewer cases are valid.
            if branches[1] != -sp.oo:
                raise
            return branches[0]
        return branches[test == 0] if test.is_number else f.WHERE(test, *branches)

    def _of_arrays(self, kind: str, op: Any, tensor: Tensor) -> Expr:
        arrays, (operand, *others) = self._arrays, tensor.owner.inputs
        if kind in ("Subtensor", "AdvancedSubtensor"):
            return self._indexed(operand, indices_from_subtensor(others, op.idx_list))
        if kind == "MakeVector":
            return f.STACK(*map(self, tensor.owner.inputs))
        first = self(operand)
        axes = (None,) * (operand.ndim - len(arrays.of(first))) + arrays.of(first)
        match kind:
            case "DimShuffle":
                return self._shuffled(first, axes, op.new_order)
            case "Shape" if operand.ndim:
                return f.STACK(*map(arrays.size, axes))
            case "Eye":
                size = first if first.func == f.LENGTH else int(self._frozen.value_of(operand))
                return f.EYE(size if size is first else arrays.size(arrays.new_axis(size)))
            case "All" if not tensor.ndim:
                return f.EVERY(first) if arrays.of(first) else first
            case "Sum" if not tensor.ndim:
                return arrays.total(first)
            case "Sum" if tuple(op.axis) in ((0,), (operand.ndim - 1,)):
                return arrays.along(first, axes, -1 if op.axis[0] else 0)
            case "Prod" if first.func == f.STACK and not tensor.ndim:
                return sp.Mul(*first.args)
            case "Max" | "Min" if not tensor.ndim:
                return (f.LARGEST if kind == "Max" else f.SMALLEST)(first)
            case "Dot" | "Matmul":
                return self._product(first, self(others[0]))
            case _ if len(arrays.of(first)) == 2:
                return self._of_a_matrix(kind, op, tensor, first)
            case "AllocDiag" if len(axes) == 1:
                return arrays.diag(first, axes[0])
        raise NoFormula

    def _of_a_matrix(self, kind: str, op: Any, tensor: Tensor, matrix: Expr) -> Expr:
        arrays = self._arrays
        match kind:
            case "MatrixInverse":
                return arrays.inverse(matrix)
            case "Solve":
                return self._product(arrays.inverse(matrix), self(tensor.owner.inputs[1]))
            case "Cholesky" if op.lower:
                return f.CHOLESKY(matrix)
            case "Det":
                return sp.exp(arrays.log_det(matrix))
            case "SLogDet":
                return arrays.log_det(matrix) if tensor.index else sp.S.One
            case "ExtractDiag" if not op.offset:
                return arrays.diagonal(matrix)
        raise NoFormula

    def _product(self, left: Expr, right: Expr) -> Expr:
        """Return a matrix product, in which PyTensor may have turned a vector into a column."""
        scalar, inner = self._arrays.separated(right)
        if inner.func == f.COLUMN:
            return scalar * self._arrays.column(self._arrays.dot(left, inner.args[0]))
        return self._arrays.dot(left, right)

    def _shuffled(self, expr: Expr, axes: tuple[int | None, ...], order: Any) -> Expr:
        """Translate a transposition or a new axis. Leading axes of length 1 are left out."""
        arrays, own = self._arrays, self._arrays.of(expr)
        wanted = [None if each == "x" else axes[each] for each in order]
        while wanted[:1] == [None]:
            del wanted[0]
        kept = [each for each in order if each != "x" and axes[each] is not None]
        scalar, inner = arrays.separated(expr)
        if kept != sorted(kept):
            if len(wanted) == len(own) == 2:
                return arrays.transpose(expr)
        elif tuple(wanted) == own:
            return expr
        elif tuple(wanted) == (*own, None):
            return arrays.column(expr)
        elif inner.func == f.COLUMN and (*wanted, None) == own:
            return scalar * inner.args[0]
        raise NoFormula

    def _indexed(self, whole: Tensor, indices: Any) -> Expr:
        arrays, expr, indices = self._arrays, self(whole), [*indices]
        while indices and _is_all(indices[-1]):
            indices.pop()
        if len(indices) == 2 == whole.ndim and _is_all(indices[0]):
            expr, indices = arrays.transpose(expr), indices[1:]
            if getattr(indices[0], "ndim", 1):
                raise NoFormula
        if any(isinstance(each, slice) or each.dtype == "bool" for each in indices):
            raise NoFormula
        if len(arrays.of(expr)) not in (0, whole.ndim):
            raise NoFormula
        return arrays.index(expr, *map(self, indices)) if indices else expr
