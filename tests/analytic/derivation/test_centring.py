"""Each line's mode and sd are found from far away."""

import numpy as np
from numpy.testing import assert_allclose

from analytic.derivation.rules.centring import modes_and_sds


def test_a_distant_narrow_parabola_takes_few_passes():
    modes, sds, passes = np.array([[3e4, -20.0]]), np.array([[1e-3, 1e4]]), []

    def log_densities(_rows, positions):
        passes.append(positions)
        return -(((positions - modes) / sds) ** 2) / 2

    middle, width = modes_and_sds(log_densities, np.zeros((1, 2)), np.ones((1, 2)))
    assert np.all(np.abs(middle - modes) < sds / 2)
    assert_allclose(width, sds, rtol=0.3)
    assert len(passes) <= 5
