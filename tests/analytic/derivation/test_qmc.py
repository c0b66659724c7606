"""Quasi-Monte Carlo on densities whose integrals are known in closed form."""

import numpy as np
import pytest
from densities import Plain, derived, positive, real, whole
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from threadpoolctl import threadpool_limits

from analytic.derivation.integrals.qmc import fitting
from analytic.derivation.integrals.qmc.rescaling import Rescaled
from analytic.derivation.integrals.qmc.transport import TransportMap
from analytic.derivation.posterior import JointPosterior
from analytic.probing.effort import Effort
from analytic.spec import InputError

MIXING = np.array([[1.0, 0.5, -0.3], [0.2, 1.5, 0.4], [-0.7, 0.1, 0.8]])
GUMBEL = stats.gumbel_r


def mixed(law, x):
    """The log density of MIXING @ e, where the entries of e are independent and follow `law`."""
    return law.logpdf(np.linalg.solve(MIXING, x.T)).sum(axis=0) - np.linalg.slogdet(MIXING)[1]


def assert_within_error(found, name, mean, sd, log_evidence=0.0, most=1e-3):
    marginal = found.marginals[name]
    assert found.method == "qmc"
    assert abs(found.log_evidence - log_evidence) < found.error < 1.01 * most
    assert np.all(np.abs([marginal.mean() - mean, marginal.std() - sd]) < found.error * sd)


def gumbels(effort=None):
    return JointPosterior.of(Plain(lambda x: mixed(GUMBEL, x), x=real(3)), None, effort)


def test_skewed_and_correlated():
    sds = GUMBEL.std() * np.linalg.norm(MIXING, axis=1)
    assert_within_error(gumbels(), "x", GUMBEL.mean() * MIXING.sum(axis=1), sds)


def test_the_nodes_do_not_depend_on_the_threads_of_blas():
    def weights(threads):
        with threadpool_limits(threads, "blas"):
            found = derived(lambda x: GUMBEL.logpdf(np.cumsum(x, axis=1)), x=real(8))
        return found.solved[0].nodes.weights.fine

    assert np.array_equal(weights(1), weights(2))


def test_the_tolerance_sets_the_work():
    rough, fine = (gumbels(Effort(tolerance=each)) for each in (0.02, 3e-4))
    assert fine.error < 3e-4 < rough.error < 0.02
    assert len(rough.solved[0].nodes) < len(fine.solved[0].nodes) / 4


def test_a_result_stands_with_a_larger_error_when_the_effort_runs_out():
    found = gumbels(Effort(tolerance=1e-9, scale=0.03))
    assert found.method == "qmc"
    assert 1e-5 < found.error < 0.02
    assert abs(found.log_evidence) < found.error


def test_a_proposal_that_fits_badly_gives_a_partial_result(monkeypatch):
    def too_narrow(stage):
        return TransportMap.affine(stage.start.centre + 3, stage.start.root / 30), 0.0

    def banana(x):
        bent = stats.logistic.logpdf(x[:, 1:] - 30 * x[:, :1] ** 2).sum(axis=1)
        return stats.logistic.logpdf(x[:, 0]) + bent

    monkeypatch.setattr(fitting._Stage, "descend", too_narrow)
    (group,) = JointPosterior.of(Plain(banana, x=real(4)), None, Effort(scale=0.1)).unsolved
    assert "quasi-Monte Carlo leaves an error of" in group.reason


def test_marginals_and_draws():
    """A chain of ratios: a, b / a and c / b are independent gammas. So a is a gamma."""
    law = stats.gamma(6)

    def log_density(a, b, c):
        return law.logpdf(a) + sum(
            stats.weibull_min.logpdf(x, 3, scale=before) for x, before in ((b, a), (c, b))
        )

    found = derived(log_density, a=positive(), b=positive(), c=positive())
    marginal, levels = found.marginals["a"], np.array([1e-4, 0.025, 0.3, 0.5, 0.975, 1 - 1e-4])
    x = law.ppf(levels)
    assert_within_error(found, "a", law.mean(), law.std())
    assert np.all(np.abs(marginal.cdf(x) - levels) < 5 * marginal.cdf_error(x))
    assert marginal.cdf_error(x).max() < 2e-3
    assert_allclose(marginal.cdf(marginal.ppf(levels)), levels, rtol=1e-6)
    assert_allclose(marginal.pdf(x[1:-1]), law.pdf(x[1:-1]), rtol=0.05)
    assert [*marginal.cdf([-1, 0, np.inf]), *marginal.ppf([0, 1])] == [0, 0, 1, 0, np.inf]
    drawn = found.draw(5000, np.random.default_rng(0))
    assert stats.kstest(drawn["a"], law.cdf).pvalue > 1e-3
    assert stats.kstest(drawn["c"] / drawn["b"], stats.weibull_min(3).cdf).pvalue > 1e-3


def test_a_precision_with_a_plateau_and_a_cliff_is_rescaled(monkeypatch):
    """As under a vague prior, where the data allow a variance of 0."""

    def log_marginal(tau):
        variance = 0.02 + 1 / tau
        return -np.log(tau) - tau / 1000 - 4 * np.log(variance) - 0.22 / variance

    def log_density(tau, x):
        sd = np.sqrt(0.1 + 1 / tau)
        return log_marginal(tau) + mixed(GUMBEL, x / sd[:, None]) - 3 * np.log(sd)

    def integral(power):
        return integrate.quad(lambda t: np.exp(log_marginal(np.exp(t)) + (1 + power) * t), -8, 12)[
            0
        ]

    total, first, second = map(integral, range(3))
    mean, sd = first / total, np.sqrt(second / total - (first / total) ** 2)
    found = derived(log_density, tau=positive(), x=real(3))
    assert_within_error(found, "tau", mean, sd, np.log(total))
    monkeypatch.setattr(Rescaled, "of", lambda *_: None)
    on_the_log_scale = derived(log_density, tau=positive(), x=real(3))
    assert len(found.solved[0].nodes) < len(on_the_log_scale.solved[0].nodes)


def test_a_density_at_its_bound():
    def log_density(x, scale):
        return mixed(GUMBEL, x - scale[:, None]) + stats.halflogistic.logpdf(scale)

    marginal = derived(log_density, x=real(3), scale=positive()).marginals["scale"]
    assert_allclose(marginal.pdf([-1, 0, 1e-9, 0.01]), [0, 0.5, 0.5, 0.5], rtol=0.1)


def test_distant_modes_of_unequal_mass():
    centre, law = np.array([4.0, -3, 2]), stats.logistic(0, 0.05)

    def log_density(x):
        return np.logaddexp(np.log(0.95) + mixed(law, x), np.log(0.05) + mixed(law, x - centre))

    found = derived(log_density, x=real(3))
    variances = law.var() * (MIXING**2).sum(axis=1) + 0.95 * 0.05 * centre**2
    assert_within_error(found, "x", 0.05 * centre, np.sqrt(variances))
    assert_allclose(found.marginals["x"].cdf(centre / 2), [0.95, 0.05, 0.95], atol=1e-3)


def test_a_collapsed_variable_is_within_the_error():
    def log_density(x, rate):
        return mixed(GUMBEL, x) + stats.gamma.logpdf(
            rate, 4, scale=special.expit(x[:, 0] - x[:, 1])
        )

    found = derived(log_density, x=real(3), rate=positive())
    noise = GUMBEL.ppf(stats.qmc.Sobol(3, rng=0).random(2**18))
    scales = special.expit(noise @ (MIXING[0] - MIXING[1]))
    mean = 4 * scales.mean()
    assert "rate" in found.solved[0].blocks
    assert_within_error(found, "rate", mean, np.sqrt(20 * np.mean(scales**2) - mean**2))


def test_a_sum_inside_the_integral():
    def log_density(x, k):
        return stats.binom.logpmf(k, 2, 0.3) + mixed(GUMBEL, x - k[:, None])

    found = derived(log_density, x=real(3), k=whole(0, 2))
    assert_within_error(found, "k", 0.6, np.sqrt(0.42))


def test_an_infinite_variance_is_not_given_as_a_number():
    def log_density(x, scale):
        return mixed(GUMBEL, x - np.arctan(scale)[:, None]) + stats.lomax.logpdf(scale, 1.8)

    found = derived(log_density, x=real(3), scale=positive())
    assert not np.isfinite(found.marginals["scale"].std())
    assert found.marginals["scale"].cdf(1) == pytest.approx(stats.lomax.cdf(1, 1.8), abs=5e-3)


def test_a_level_tail_is_improper_however_low_it_lies():
    def log_density(x):
        level = stats.logistic.logpdf(x[:, 1:]).sum(axis=1) - 60
        return np.logaddexp(mixed(GUMBEL, x), level)

    with pytest.raises(InputError, match="improper"):
        derived(log_density, x=real(3))


def test_a_witness_shows_a_mode_that_no_search_could_find():
    centre, needle = np.array([41.3, -27.9, 12.1]), stats.norm(0, 1e-3)

    def log_density(x):
        return np.logaddexp(mixed(stats.logistic, x), mixed(needle, x - centre))

    model, witness = Plain(log_density, x=real(3)), {"x": centre[None] + 1e-3}
    blind = JointPosterior.of(model)
    assert blind.missed({"x": 3 * np.random.default_rng(0).logistic(size=(50, 3))}) is None
    found = JointPosterior.of(model, blind.missed(witness))
    assert abs(blind.log_evidence) < blind.error
    assert abs(found.log_evidence - np.log(2)) < found.error


def test_a_map_inverts_itself_and_has_its_jacobian():
    rng, size = np.random.default_rng(0), 4
    found = TransportMap.affine(rng.normal(size=size), rng.normal(size=(size, size)))
    points = rng.gumbel(size=(size, 3000))
    points[3] += points[0] * points[1]
    logs = GUMBEL.logpdf([*points[:3], points[3] - points[0] * points[1]]).sum(axis=0)
    seen = fitting.TrainingPoints(points, logs, logs)
    found, loss = fitting.fitted(seen.principal_axes(found), seen, 0)
    assert loss < seen.loss_of(seen.principal_axes(found)) / 5

    scores = rng.normal(size=(size, 1)) + 1e-6 * np.c_[np.zeros(size), np.eye(size)]
    coordinates, log_jacobian = found.inverse(scores)
    assert_allclose(found.forward(coordinates).scores, scores, atol=1e-10)
    slopes = (found.points(coordinates)[:, 1:] - found.points(coordinates)[:, :1]) / 1e-6
    assert -np.linalg.slogdet(slopes)[1] == pytest.approx(log_jacobian[0], abs=1e-4)
    assert_allclose(found.forward(coordinates).log_jacobian, log_jacobian)
