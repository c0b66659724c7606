"""A polynomial stands in for a costly density only where it fits."""

import numpy as np
import pytest
from densities import Plain, real
from scipy import special

from analytic.derivation.posterior import JointPosterior


def solved(log_density):
    """Return the posterior, and how many values of the density it took."""
    counts = []

    def counting(x):
        counts.append(len(x))
        return log_density(x)

    model = Plain(counting, x=real(3))
    model.cost = 20_000
    return JointPosterior.of(model), sum(counts)


def log_gammas(x):
    """Three independent logs of Gamma(400) variables, mixed by a matrix of determinant 1."""
    logs = x @ np.triu(np.ones((3, 3))) + 6
    return np.sum(400 * logs - np.exp(logs), axis=1) - 3 * special.gammaln(400)


def test_a_smooth_density_takes_few_values():
    found, count = solved(log_gammas)
    sd = np.sqrt(special.polygamma(1, 400))
    assert abs(found.log_evidence) < found.error < 1.5e-3
    mean = found.marginals["x"].mean()[0]
    assert mean == pytest.approx(special.digamma(400) - 6, abs=found.error * sd)
    assert count < len(found.solved[0].nodes)


def test_a_step_that_no_polynomial_has_is_integrated():
    found, _ = solved(lambda x: log_gammas(x) + np.log(1.2) * (x[:, 0] > 0.05))
    expected = np.log(1 + 0.2 * special.gammaincc(400, np.exp(6.05)))
    assert abs(found.log_evidence - expected) < found.error < expected / 4
