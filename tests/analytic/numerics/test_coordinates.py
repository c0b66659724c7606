import numpy as np
import pytest
from scipy import differentiate

from analytic.numerics.coordinates import Coordinates
from analytic.spec.density import FreeVariable

LOW, HIGH = np.array([-np.inf, 2, -np.inf, -1]), np.array([np.inf, np.inf, 3, 4])
# Each variable, and the entries that its density is taken over.
CASES = {
    "box": (FreeVariable((4,), "box", LOW, HIGH), np.s_[...]),
    "circle": (FreeVariable((2,), "circle", -np.pi, np.pi), np.s_[...]),
    "simplex": (FreeVariable((2, 3), "simplex", 0, 1), np.s_[:, :-1]),
    "covariance": (FreeVariable((3, 3), "covariance"), np.tril_indices(3)),
}


def jacobian(function, at):
    return differentiate.jacobian(lambda u: np.apply_along_axis(function, 0, u), at).df


@pytest.mark.parametrize("support", CASES)
def test_maps_jacobians_and_slopes_match_numerical_derivatives(support):
    variable, entries = CASES[support]
    coordinates, rng = Coordinates({"x": variable}), np.random.default_rng(0)
    free, slope = rng.uniform(-1, 1, (1, coordinates.size)), rng.normal(size=(1, *variable.shape))

    def values(u):
        return coordinates.to_points(u[None])["x"][0]

    def log_density(u):
        return np.sum(slope * values(u)) + coordinates.log_jacobian(u[None])

    assert coordinates.to_free(coordinates.to_points(free)) == pytest.approx(free)
    volume = np.linalg.slogdet(jacobian(lambda u: values(u)[entries].ravel(), free[0]))[1]
    assert coordinates.log_jacobian(free) == pytest.approx(volume, abs=1e-8)
    assert coordinates.pull_back(free, {"x": slope}) == pytest.approx(
        jacobian(log_density, free[0])
    )
