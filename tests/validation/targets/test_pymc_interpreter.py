"""The interpreter on a batch, beside PyTensor's own on one point after another."""

import numpy as np
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from scipy import sparse

from validation.targets.pymc.interpreter import INTERPRETED, Interpreter

ROWS, LOWER = np.array([2, 0, 2]), np.tril(np.arange(1.0, 10).reshape(3, 3))
NEIGHBOURS = np.eye(120, 150, 1, int) + 2 * np.eye(120, 150, -3, int)
# Of a cube x, a square m, a vector v and some indices k.
CASES = {
    "slices": lambda x, m, v, k: x[1:, 0, ::-1],
    "rows": lambda x, m, v, k: x[ROWS],
    "indices apart": lambda x, m, v, k: x[ROWS, :, ROWS[::-1]],
    "mask": lambda x, m, v, k: x[:, np.array([True, False, True])],
    "labels": lambda x, m, v, k: x[k] + m[k, k[0]] + v[k[1]],
    "labels of columns": lambda x, m, v, k: m[:, k],
    "changing slice": lambda x, m, v, k: pt.concatenate([v, v])[k[0] : k[0] + 2],
    "set": lambda x, m, v, k: x[ROWS[:2], :, 1].set(v)[1:].inc(m[0, 0]),
    "repeats": lambda x, m, v, k: x[ROWS, :, ROWS].inc(v) + pt.zeros(3)[ROWS].inc(v[0]),
    "counts": lambda x, m, v, k: pt.zeros(3, "int64")[k].inc(1) + k[ROWS].inc(k),
    "reductions": lambda x, m, v, k: x.sum((0, 2)) + m.max(1) + (m > 0).sum(1) + x.prod(),
    "shapes": lambda x, m, v, k: pt.alloc(v, x.shape[0], 3).reshape((-1,)) * m.T.ravel(),
    "joins": lambda x, m, v, k: pt.stack([v[0], 2, k[0]]) + pt.cumsum(pt.diag(m)),
    "products": lambda x, m, v, k: LOWER @ v + v @ LOWER + m @ v + x @ LOWER + LOWER @ x,
    "joined axes": lambda x, m, v, k: pt.concatenate([m, LOWER[:, :1], k[:, None]], axis=1),
    "mostly zeros": lambda x, m, v, k: (pt.constant(NEIGHBOURS) @ pt.tile(v, 50)) @ NEIGHBOURS,
    "zeros by infinities": lambda x, m, v, k: pt.tile(pt.where(v > 1, np.inf, v), 40) @ NEIGHBOURS,
    "one solve": lambda x, m, v, k: pt.linalg.solve_triangular(LOWER, x, lower=True),
    "solves": lambda x, m, v, k: pt.linalg.solve_triangular(m, v, unit_diagonal=True, b_ndim=1),
    "factor": lambda x, m, v, k: pt.linalg.cholesky(m @ m.T + np.eye(3)) + pt.linalg.inv(m),
    "sparse": lambda x, m, v, k: pytensor.sparse.structured_dot(sparse.csr_matrix(LOWER), m),
    "special": lambda x, m, v, k: pt.special.softmax(m, axis=0) + pt.gammaln(k + 1) + pt.round(v),
    "logits": lambda x, m, v, k: pt.stack([pt.softplus(x), pt.sigmoid(x), pt.sigmoid(50 * x)]),
    "far logits": lambda x, m, v, k: pt.softplus(500 * x),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("lengths", [(1, 1, 1, 1), (200,) * 4, (1, 3, 1, 3), (3, 1, 3, 1)])
@np.errstate(invalid="ignore")
def test_a_batch_has_the_values_of_its_points(case, lengths):
    rng = np.random.default_rng(0)
    inputs = [*(pt.tensor(shape=(3,) * axes) for axes in (3, 2, 1)), pt.lvector()]
    batches = [rng.normal(size=(lengths[k], *inputs[k].type.shape)) for k in range(3)]
    batches.append(rng.integers(3, size=(lengths[3], 3)))
    output = CASES[case](*inputs)
    one = pytensor.function(inputs, output, mode=INTERPRETED, on_unused_input="ignore")
    expected = np.array([one(*(x[i % len(x)] for x in batches)) for i in range(max(lengths))])
    (found,) = Interpreter(inputs, [output])(*batches)
    assert (found.dtype, found.shape[1:]) == (expected.dtype, expected.shape[1:])
    np.testing.assert_allclose(np.broadcast_to(found, expected.shape), expected, 1e-10, 1e-300)
