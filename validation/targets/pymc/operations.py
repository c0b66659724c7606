"""PyTensor's operations as terms of a printed formula, such as ``alpha + X @ beta`` in a report.

Only operations with a faithful notation are written. `written.py` shows any other as f(...).
"""

from collections.abc import Callable, Iterable

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.tensor.subtensor import indices_from_subtensor

from analytic.spec import Array
from validation.core.formula import Applied, Term, Words
from validation.targets.pymc.graphs import Tensor

type Writer = Callable[[Tensor], Term]

_MOST_OPERATIONS = 24
_ONE = 1.0
_OPERATORS = {"Add": "+", "Sub": "-", "Neg": "-", "Mul": "*", "TrueDiv": "/", "Pow": "^"}
_ENTRYWISE = {"Sigmoid": "logistic", "IntDiv": "floordiv", "Switch": "where", "Cast": "int"}
_OF_ARRAYS = {
    "Sum": "sum",
    "Prod": "prod",
    "Max": "max",
    "Min": "min",
    "Softmax": "softmax",
    "Shape": "shape",
    "MakeVector": "vector",
    "MatrixInverse": "inverse",
}
# These only change a value's type, or repeat it as broadcasting would.
UNSEEN = (
    *("Identity", "SpecifyShape", "Alloc", "ViewOp", "DeepCopyOp", "Assert", "CheckParameterValue"),
    *("ScalarFromTensor", "TensorFromScalar", "XTensorFromTensor", "TensorFromXTensor"),
    "Transpose",
)


def too_long(nodes: Iterable[Apply]) -> bool:
    unseen = (*UNSEEN, "DimShuffle", "Cast")
    return sum(kind_of(node) not in unseen for node in nodes) > _MOST_OPERATIONS


def constant(value: Array) -> Term:
    """Return a constant's term, without the leading axes of length 1 that broadcasting restores."""
    if value.dtype.kind not in "biuf":
        return Words(str(value))
    if value.dtype.kind == "b" and value.size > 1:
        return Words(f"[{value.sum():,} true of {value.size:,}]")
    while value.shape[:1] == (1,):
        value = value[0]
    return np.asarray(value)


def reciprocal(term: Term) -> Term:
    if isinstance(term, np.ndarray | float):
        return np.asarray(1 / np.asarray(term))
    if isinstance(term, Applied) and term.function == "/" and term.arguments[0] is _ONE:
        return term.arguments[1]
    return Applied("/", (_ONE, term))


def operation(node: Apply, write: Writer) -> Term | None:
    """Return the node's result in terms of its inputs, or None if there is no notation for it."""
    kind, first = kind_of(node), node.inputs[0]
    truncates = kind == "Cast" and "float" in first.dtype and "float" not in node.outputs[0].dtype
    if kind in UNSEEN or (kind == "Cast" and not truncates):
        return write(first)
    if kind == "Second":
        return write(node.inputs[1])
    if kind == "DimShuffle":
        return _shuffled(node, write)
    if kind == "Dot":
        return Applied("@", (write(first), write(_as_vector(node.inputs[1]))))
    if kind in ("Subtensor", "AdvancedSubtensor"):
        return _indexed(node, write)
    if is_entrywise(node):
        return _entrywise(kind, tuple(map(write, node.inputs)))
    if kind == "CumOp":
        name = "cumsum" if node.op.mode == "add" else "cumprod"
        return Applied(name, (write(first),), _axis(node))
    if kind in _OF_ARRAYS:
        return Applied(_OF_ARRAYS[kind], tuple(map(write, node.inputs)), _axis(node))
    return None


def is_entrywise(node: Apply) -> bool:
    return type(node.op).__name__.endswith("Elemwise")


def kind_of(node: Apply) -> str:
    """Return the name of the operation that is applied to each entry or block."""
    op = node.op.scalar_op if is_entrywise(node) else getattr(node.op, "core_op", node.op)
    return type(op).__name__


def _entrywise(kind: str, terms: tuple[Term, ...]) -> Term:
    match kind, terms:
        case "Reciprocal", (term,):
            return reciprocal(term)
        case "Sqr", (term,):
            return Applied("^", (term, 2.0))
        # PyMC turns a precision into the sd abs(tau) ^ -0.5 * sign(tau), to refuse a negative one.
        case "Mul", (Applied("^", (Applied("abs", (base,)), power)), Applied("sign", (same,))) if (
            repr(base) == repr(same)
        ):
            return Applied("^", (base, power))
        case "Mul" | "TrueDiv", (term, np.ndarray(size=1) as factor) if factor == 1:
            return term
    return Applied(_OPERATORS.get(kind) or _ENTRYWISE.get(kind, kind.lower()), terms)


def _axis(node: Apply) -> dict[str, Term]:
    axis = getattr(node.op, "axis", None)
    whole = axis is None or np.size(axis) == node.inputs[0].ndim
    return {} if whole else {"axis": np.array(axis)}


def _shuffled(node: Apply, write: Writer) -> Term | None:
    order = list(node.op.new_order)
    while order[:1] == ["x"]:
        del order[0]
    axes = [axis for axis in order if axis != "x"]
    if axes != sorted(axes):
        return Applied("^", (write(node.inputs[0]), Words("T"))) if order == [1, 0] else None
    if order == axes:
        return write(node.inputs[0])
    positions = (Words("None" if axis == "x" else ":") for axis in order)
    return Applied("[]", (write(node.inputs[0]), *positions))


def _as_vector(factor: Tensor) -> Tensor:
    """Return the vector of a matrix product, which PyTensor has turned into a column."""
    is_column = tuple(getattr(factor.owner and factor.owner.op, "new_order", ())) == (0, "x")
    return factor.owner.inputs[0] if is_column and not factor.name else factor


def _indexed(node: Apply, write: Writer) -> Term | None:
    whole, *inputs = node.inputs
    # Of a number that was repeated, as for data with gaps, any entry is that number.
    inner = whole
    while inner.owner and not inner.name and kind_of(inner.owner) in ("Alloc", "DimShuffle"):
        inner = inner.owner.inputs[0]
    if inner.ndim == 0:
        return write(inner)
    positions = []
    for index in indices_from_subtensor(inputs, node.op.idx_list):
        if not isinstance(index, slice):
            positions.append(write(index))
            continue
        ends = [end if end is None else write(end) for end in (index.start, index.stop, index.step)]
        if not all(isinstance(end, np.ndarray | None) for end in ends):
            return None
        positions.append(
            Words(":".join("" if e is None else str(e) for e in ends).removesuffix(":"))
        )
    return Applied("[]", (write(whole), *positions))
