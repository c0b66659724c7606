import numpy as np
from scipy import stats

from analytic.distributions.mixture import MixtureDistribution, Weights
from analytic.distributions.scipy_adapter import as_distribution
from validation.core.curves import Curves


def test_the_interval_of_a_costly_mixture_is_right_to_a_hundredth_of_an_sd():
    # Unit Normals whose means are on a Normal grid, in no order, add up to a variance of 2.
    means = np.random.default_rng(0).permutation(np.linspace(-6, 6, 3_000))
    weights = Weights.exact(stats.norm.pdf(means) / stats.norm.pdf(means).sum())
    mixture = MixtureDistribution(as_distribution(stats.norm(means), means.shape), weights)
    interval = Curves(mixture, budget=0).summary[2:, 0]
    np.testing.assert_allclose(interval, stats.norm(0, 2**0.5).interval(0.95), atol=0.01)
