"""The prior curve of a variable whose parents are unknown."""

import numpy as np
import pymc as pm
import pytest
import schools
from matplotlib.figure import Figure
from scipy import signal, stats

from twinbayes import verify_draws
from validation.targets.pymc.target import PyMCTarget


def test_the_prior_of_a_centred_school_has_one_peak():
    draws = schools.draws(np.random.default_rng(0))
    result = verify_draws(draws, model=schools.model(centred=True))
    x, heights = result.plot_prior("theta[7]", ax=Figure().subplots()).lines[0].get_data()
    # Given tau, theta is Normal(0, 25 + tau^2).
    tau = stats.halfcauchy(0, 5).ppf((np.arange(2000)[:, None] + 0.5) / 2000)
    assert heights == pytest.approx(stats.norm.pdf(x, 0, np.hypot(5, tau)).mean(axis=0), abs=0.002)
    assert np.interp(0.74, x, heights) == pytest.approx(0.0504, rel=0.02)
    assert len(signal.find_peaks(heights, prominence=5e-4)[0]) == 1


@pytest.mark.parametrize(
    ("build", "x", "expected"),
    [
        (
            lambda: pm.Normal("x", pm.Normal("mean", 0, 100), 0.1),
            np.linspace(2, 6, 100),
            stats.norm(0, 100).pdf,
        ),
        (
            lambda: pm.Cauchy("x", pm.Cauchy("centre", 0, 1), 0.1, shape=3),
            np.linspace(-8, 8, 100),
            stats.cauchy(0, 1.1).pdf,
        ),
        (
            lambda: pm.Poisson("x", pm.Gamma("rate", 3, 0.001)),
            np.arange(0.0, 10_000, 100),
            stats.nbinom(3, 0.001 / 1.001).pmf,
        ),
    ],
    ids=["a vague mean", "heavy tails", "large counts"],
)
def test_a_prior_that_is_narrow_given_its_parents_is_smooth(build, x, expected):
    with pm.Model() as model:
        build()
    heights = PyMCTarget(model).written().prior_density("x")(x, 0)
    assert heights == pytest.approx(expected(x), abs=0.04 * expected(x).max())
