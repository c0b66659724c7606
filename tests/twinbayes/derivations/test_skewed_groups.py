"""Group effects that are far from Normal, or not quite independent, against grids."""

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from analytic.derivation import plans
from twinbayes import derive

COUNTS = np.array([0, 0, 0, 40, 0, 300])
MU, LOG_SD = map(np.ravel, np.meshgrid(np.linspace(-20, 14, 69), np.linspace(-9, 3.6, 64)))


def groups(likelihood, centred=True):
    with pm.Model() as model:
        mu, sd = pm.Normal("mu", 0, 3), pm.HalfNormal("sd", 3)
        likelihood(
            pm.Normal("x", mu, sd, shape=6) if centred else mu + sd * pm.Normal("z", shape=6)
        )
    return model


def counts(x):
    pm.Poisson("y", pm.math.exp(x), observed=COUNTS)


def log_terms(likelihood):
    """Return a group's integral at each grid point, as a sum over cells of its effect."""
    edges = np.r_[-np.inf, np.arange(-25, 10, 0.01)]
    cells = np.diff(stats.norm.cdf(edges[:, None], MU, np.exp(LOG_SD)), axis=0)
    with np.errstate(divide="ignore"):
        return np.log(likelihood(edges[1:] - 0.005) @ cells)


def log_weights():
    prior = stats.norm.logpdf(MU, 0, 3) + stats.halfnorm.logpdf(np.exp(LOG_SD), 0, 3) + LOG_SD
    return prior + np.log(0.5 * 0.2)


def test_groups_without_an_event_have_their_moments():
    exact = derive(groups(lambda x: pm.Binomial("y", 30, logit_p=x, observed=np.zeros(6))))
    shares = special.softmax(log_weights() + 6 * log_terms(lambda x: special.expit(-x) ** 30))
    found = exact.marginals["mu"].mean(), exact.marginals["sd"].mean()
    assert_allclose(found, [shares @ MU, shares @ np.exp(LOG_SD)], atol=1e-3)


def loo_of_counts():
    terms = log_terms(lambda x: stats.poisson.pmf(COUNTS[:, None], np.exp(x)))
    without = [np.delete(terms, k, axis=0).sum(axis=0) for k in range(6)]
    whole = special.logsumexp(log_weights() + terms.sum(axis=0))
    return whole - special.logsumexp(log_weights() + without, axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("centred", [True, False])
def test_counts_that_differ_by_orders_of_magnitude_are_left_out(centred):
    assert_allclose(derive(groups(counts, centred)).loo().elpd_i, loo_of_counts(), 0, 2e-3)


@pytest.mark.slow
def test_a_sample_that_misses_the_posterior_without_a_point_does_not_claim_otherwise(monkeypatch):
    """With the groups left in the integral, each has a parameter that only its count bounds."""
    monkeypatch.setattr(plans, "_numerical", lambda *_: [])
    loo = derive(groups(counts, centred=False), effort=0.3).loo()
    assert np.all(np.abs(loo.elpd_i - loo_of_counts()) < loo.error_i)


@pytest.mark.parametrize("hidden", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_bonus_that_ties_two_groups_in_a_rare_region(hidden):
    """A term that reads every entry hides which of them it ties."""
    y, h, x = np.array([3, 5, 4, 6, 2]), np.linspace(-2, 4, 61), np.linspace(-4, 5, 1801)
    with pm.Model() as model:
        effects = pm.Normal("x", pm.Normal("h"), 0.5, shape=5)
        pm.Poisson("y", pm.math.exp(effects), observed=y)
        gap = effects[0] - effects[1] + (1e-30 * effects.sum() if hidden else 0)
        pm.Potential("bonus", 12 * pm.math.sigmoid(10 * (gap - 2.2)))
    first, second, *others = (
        stats.norm.pdf(x, h[:, None], 0.5) * stats.poisson.pmf(k, np.exp(x)) * 0.005 for k in y
    )
    pair = np.sum(first @ np.exp(12 * special.expit(10 * (x[:, None] - x - 2.2))) * second, axis=1)
    expected = np.log(0.1 * stats.norm.pdf(h) @ (pair * np.prod(np.sum(others, axis=2), axis=0)))
    exact = derive(model)
    assert exact.log_evidence == pytest.approx(expected, abs=exact.error + 1e-6)
