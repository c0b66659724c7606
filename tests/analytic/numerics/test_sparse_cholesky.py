"""The sparse factorisation, against NumPy's dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from analytic.numerics.cholesky import SparseCholesky


@pytest.fixture(params=[20, 90])
def problem(request):
    size = request.param
    root = sparse.random_array((size, size), density=1.5 / size, rng=0).toarray()
    matrix = root @ root.T + np.eye(size)
    upper = sparse.csc_array(np.triu(matrix))
    return matrix, upper.data, SparseCholesky.of(upper)


def test_solutions_determinants_and_variances(problem):
    matrix, values, cholesky = problem
    lower, pivots = cholesky.factored(np.array([values, 2 * values]))
    sides = np.random.default_rng(0).normal(size=pivots.shape)
    inverses = np.linalg.inv([matrix, 2 * matrix])
    assert_allclose(cholesky.solved(lower, pivots, sides), np.matvec(inverses, sides), 1e-9)
    assert_allclose(-np.log(pivots).sum(axis=1), np.linalg.slogdet(inverses)[1])
    assert_allclose(cholesky.variances(lower, pivots), np.diagonal(inverses, 0, 1, 2))
    assert_allclose(cholesky.scores(lower, pivots, cholesky.offsets(lower, pivots, sides)), sides)


def test_scores_of_one_depth_can_move_together(problem):
    matrix, values, cholesky = problem
    together = cholesky.depths == np.arange(cholesky.depths.max() + 1)[:, None]
    offsets = cholesky.offsets(*cholesky.factored(np.tile(values, (len(together), 1))), together)
    assert len(together) < len(matrix) / 2
    assert_allclose(np.sum(offsets**2, axis=0), np.diag(np.linalg.inv(matrix)))


def test_a_matrix_without_a_factor_spoils_no_other(problem):
    _, values, cholesky = problem
    pivots = cholesky.factored(np.array([-values, values, values * np.nan]))[1]
    assert np.isfinite(pivots).all(axis=1).tolist() == [False, True, False]
