import numpy as np
import pytest
from scipy import stats

from validation.shown.simulated import SimulatedDensity

COUNT = 500_000


@pytest.mark.parametrize(
    ("law", "x"),
    [
        (stats.norm(0, 1000), np.linspace(2, 6, 50)),
        (stats.cauchy(), np.linspace(-20, 20, 200)),
        (stats.beta(0.005, 2), np.linspace(0.05, 0.5, 50)),
    ],
    ids=["a vague prior seen closely", "heavy tails", "a pole where draws underflow"],
)
def test_the_curve_follows_the_density(law, x):
    heights = SimulatedDensity(law.rvs((COUNT, 1), 0), discrete=False)(x, 0)
    # Only 1% of the sparse Beta's draws are in view.
    tolerance = 0.2 if law.dist.name == "beta" else 0.03
    assert heights == pytest.approx(law.pdf(x), abs=tolerance * law.pdf(x).max())


def test_values_that_are_never_drawn_have_no_mass():
    draws = np.random.default_rng(0).choice([0, 1, 10], (COUNT, 1), p=[0.5, 0.2, 0.3])
    masses = SimulatedDensity(draws, discrete=True)(np.arange(-1.0, 12), 0)
    assert masses == pytest.approx([0, 0.5, 0.2, *[0] * 8, 0.3, 0], abs=0.003)


def test_draws_that_overflow_keep_their_share_of_the_mass():
    draws = np.random.default_rng(0).random((COUNT, 1))
    draws[::2] = np.inf
    assert SimulatedDensity(draws, discrete=False)(np.array([0.5]), 0) == pytest.approx(0.5, 0.01)
