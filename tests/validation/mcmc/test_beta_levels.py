"""The interpolated Beta CDF equals SciPy's."""

import numpy as np
import pytest
from scipy import special, stats

from validation.mcmc import LogitBeta


@pytest.mark.parametrize("a", [0.5, 10, 37.5, 2500, 1e8])
@pytest.mark.parametrize("b", [3, 10, 400, 1e8])
def test_the_levels_of_beta_draws_are_within_a_millionth_of_scipys(a, b):
    logits = np.log(a / b) + np.sqrt(1 / a + 1 / b) * np.linspace(-8, 8, 2001)
    law = LogitBeta(np.array([a]), np.array([b]))
    levels = law.levels(logits[None, :, None], np.random.default_rng(0)).u.ravel()
    np.testing.assert_allclose(levels, stats.beta.cdf(special.expit(logits), a, b), 0, 1e-6)
