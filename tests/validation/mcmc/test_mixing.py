"""The batched diagnostics equal ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal

from validation.mcmc import health
from validation.mcmc.mixing import effective_size, rank_diagnostics


def varied_draws(chains, draws):
    """Chains that alternate, stick, drift, disagree, have ties or have heavy tails."""
    rng = np.random.default_rng([chains, draws])
    noise = rng.normal(size=(chains, draws))
    columns = [signal.lfilter([1], [1, -rho], noise) for rho in (-0.9, -0.3, 0, 0.5, 0.9, 0.999)]
    columns += [
        noise + np.arange(chains)[:, None],
        noise * (1 + np.arange(chains))[:, None],
        noise + np.linspace(0, 3, draws),
        np.round(columns[4]),
        1e9 + noise,
        rng.standard_cauchy(noise.shape),
    ]
    return np.stack(columns, axis=-1)


SHAPES = [(4, 1000), (3, 333), (1, 500), (2, 4), (2, 7), (4, 10), (8, 13), (2, 50)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("shape", SHAPES)
def test_rank_diagnostics_equal_those_of_arviz(shape):
    values = varied_draws(*shape)
    axes = {"chain_axis": 0, "draw_axis": 1}
    expected = [
        array_stats.rhat(values, **axes),
        array_stats.ess(values, method="bulk", **axes),
        array_stats.ess(values, method="tail", prob=(0.05, 0.95), **axes),
    ]
    np.testing.assert_allclose(rank_diagnostics(values), expected, rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_size_for_a_mean_equals_that_of_arviz(shape):
    values = varied_draws(*shape)
    values = np.dstack([values, values[..., 3] > 1, np.ones(shape), np.full(shape, np.nan)])
    expected = array_stats.ess(values, chain_axis=0, draw_axis=1, method="mean")
    np.testing.assert_allclose(effective_size(values), np.minimum(expected, np.prod(shape)), 1e-9)


def test_the_checks_give_the_figures_of_arviz_for_the_worst_quantity():
    values = varied_draws(4, 1000)[..., [2, 6]]
    checks = health.convergence_checks(["good", "split"], health.mixing(values), 4)
    assert [check.verdict for check in checks] == ["inconclusive"] * 3
    expected = array_stats.rhat(values[..., 1], chain_axis=0, draw_axis=1)
    assert checks[0].sampled == pytest.approx(expected, rel=1e-9)


def test_the_energys_diagnostic_equals_that_of_arviz():
    energy = varied_draws(4, 1000)[..., 4]
    (check,) = health.sampler_checks({"energy": energy})
    assert check.sampled == pytest.approx(array_stats.bfmi(energy).min(), rel=1e-9)
