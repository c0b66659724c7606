"""The problems. Each is an ordinary PyMC model, whose answer `derive` finds.

The data are simulated, or are the few published figures that a docstring credits.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt

# Of Rubin (1981), "Estimation in parallel randomized experiments".
_EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
_STANDARD_ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


@dataclass(frozen=True)
class Entry:
    """One problem. `write` adds its variables to the current PyMC model."""

    write: Callable[[], None]
    dim: int
    tags: tuple[str, ...]

    def build(self) -> pm.Model:
        with pm.Model(model=None) as model:
            self.write()
        return model


CATALOGUE: dict[str, Entry] = {}


def _problem(dim: int, *tags: str) -> Callable[[Callable[[], None]], None]:
    def add(write: Callable[[], None]) -> None:
        CATALOGUE[write.__name__.replace("_", "-")] = Entry(write, dim, tags)

    return add


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).normal(size=shape)


@_problem(1, "conjugate", "constraints")
def beta_binomial() -> None:
    """A probability, from 3 successes in 20 trials."""
    pm.Binomial("y", 20, pm.Beta("p", 1, 1), observed=3)


@_problem(1, "conjugate", "constraints")
def gamma_poisson() -> None:
    """A rate, from three counts."""
    pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])


@_problem(2, "conjugate", "constraints")
def normal_gamma() -> None:
    """A mean and a precision, from ten measurements."""
    tau = pm.Gamma("tau", 1, 1)
    pm.Normal("y", pm.Normal("mu", 0, tau=0.1 * tau), tau=tau, observed=3 + 2 * _noise(10))


@_problem(4, "conjugate", "constraints")
def dirichlet_multinomial() -> None:
    """Five shares that add up to 1."""
    pm.Multinomial("y", 40, pm.Dirichlet("p", np.ones(5)), observed=[18, 11, 7, 3, 1])


@_problem(6, "conjugate", "correlation")
def linear_regression() -> None:
    """Five correlated coefficients and a variance, from 50 rows."""
    x, variance = _noise(50, 5).cumsum(axis=1), pm.InverseGamma("variance", 2, 2)
    beta = pm.Normal("beta", 0, 5 * pt.sqrt(variance), shape=5)
    pm.Normal("y", x @ beta, pt.sqrt(variance), observed=x[:, 1] - x[:, 3] + _noise(50))


@_problem(13, "conjugate", "constraints")
def naive_network() -> None:
    """The fully Bayesian naive network of Quinlan's (1986) 14 days of tennis."""
    play = np.array([0, 0, 1, 1, 1, 0, 1, 0, 1, 1, 1, 1, 1, 0])
    features = {
        "outlook": [0, 0, 1, 2, 2, 2, 1, 0, 0, 2, 0, 1, 1, 2],
        "temperature": [0, 0, 0, 1, 2, 2, 2, 1, 2, 1, 1, 1, 0, 1],
        "humidity": [0, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 0],
        "wind": [0, 1, 0, 0, 0, 1, 1, 0, 0, 0, 1, 1, 0, 1],
    }
    pm.Bernoulli("play", pm.Beta("p_play", 1, 1), observed=play)
    for name, levels in features.items():
        table = pm.Dirichlet(f"p_{name}", np.ones((2, max(levels) + 1)))
        pm.Categorical(name, table[play], observed=levels)


@_problem(10, "normal")
def standard_normal() -> None:
    """Ten independent standard Normals."""
    pm.Normal("x", shape=10)


@_problem(2, "normal", "correlation")
def correlated_normal() -> None:
    """Two Normals with a correlation of 0.99."""
    pm.MvNormal("x", np.zeros(2), [[1, 0.99], [0.99, 1]])


@_problem(7, "normal", "scaling")
def badly_scaled() -> None:
    """Independent Normals with sds from 0.001 to 1,000, each three sds from 0."""
    sds = np.logspace(-3, 3, 7)
    pm.Normal("x", 3 * sds, sds, initval=np.zeros(7))


@_problem(20, "normal", "correlation", "scaling")
def ill_conditioned() -> None:
    """A Normal whose axes are rotated, with sds from 0.1 to 10."""
    axes = np.linalg.qr(_noise(20, 20))[0]
    pm.MvNormal("x", np.zeros(20), axes * np.logspace(-2, 2, 20) @ axes.T)


@_problem(100, "normal", "correlation", "many dimensions")
def random_walk() -> None:
    """The 100 states of a random walk, seen through noise."""
    level = pm.GaussianRandomWalk("level", 0, 0.3, init_dist=pm.Normal.dist(0, 3), shape=100)
    pm.Normal("y", level, 1, observed=np.sin(np.arange(100) / 10) + _noise(100))


@_problem(1000, "normal", "many dimensions")
def thousand_means() -> None:
    """The means of 1,000 groups, each measured once with its own error."""
    errors = np.geomspace(0.5, 2, 1000)
    pm.Normal("y", pm.Normal("mean", 0, 2, shape=1000), errors, observed=2 * _noise(1000))


@_problem(2, "regression", "skew", "correlation")
def bioassay() -> None:
    """The logistic dose response of Racine et al. (1986), with flat priors."""
    logits = pm.Flat("a") + pm.Flat("b") * np.array([-0.86, -0.3, -0.05, 0.73])
    pm.Binomial("deaths", 5, logit_p=logits, observed=[0, 1, 3, 5])


@_problem(5, "regression")
def logistic_regression() -> None:
    """Five coefficients, from 200 rows."""
    x = _noise(200, 5)
    y = x @ [1, -1, 0.5, 0, 0] + 1.7 * _noise(200) > 0
    pm.Bernoulli("y", logit_p=x @ pm.Normal("beta", 0, 2.5, shape=5), observed=y)


@_problem(2, "regression", "kinks")
def lasso() -> None:
    """Two coefficients under a Laplace prior, which has a kink at 0."""
    x = _noise(12, 2)
    pm.Normal("y", x @ pm.Laplace("beta", 0, 0.3, shape=2), observed=0.4 * x[:, 0] + _noise(12))


@_problem(10, "hierarchical", "constraints")
def eight_schools() -> None:
    """The eight schools of Rubin (1981), non-centred."""
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
    pm.Normal("y", theta, _STANDARD_ERRORS, observed=_EFFECTS)


@_problem(10, "hierarchical", "funnel")
def eight_schools_centred() -> None:
    """The same posterior, with a funnel."""
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
    pm.Normal("y", theta, _STANDARD_ERRORS, observed=_EFFECTS)


@_problem(12, "hierarchical", "constraints")
def pumps() -> None:
    """The failure rates of the ten pumps of Gaver and O'Muircheartaigh (1987)."""
    hours = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
    rate = pm.Gamma("rate", pm.Exponential("alpha", 1), pm.Gamma("beta", 0.1, 1), shape=10)
    pm.Poisson("y", rate * hours, observed=[5, 1, 5, 14, 3, 19, 1, 1, 4, 22])


@_problem(10, "funnel")
def funnel() -> None:
    """The funnel of Neal (2003)."""
    pm.Normal("x", 0, pt.exp(pm.Normal("v", 0, 3) / 2), shape=9)


@_problem(2, "curvature")
def banana() -> None:
    """A Normal whose mean is the square of another."""
    pm.Normal("y", pm.Normal("x") ** 2, 0.5)


@_problem(5, "heavy tails")
def student_t() -> None:
    """Five independent t's on 3 degrees of freedom, which have no kurtosis."""
    pm.StudentT("x", 3, shape=5)


@_problem(2, "heavy tails")
def cauchy() -> None:
    """Two independent Cauchys, which have no mean."""
    pm.Cauchy("x", 0, 1, shape=2)


@_problem(1, "conjugate", "skew", "constraints")
def rare_events() -> None:
    """A rate after no events, whose log has a long tail beside a steep one."""
    pm.Poisson("y", pm.Gamma("rate", 0.2, 1), observed=[0, 0, 0])


@_problem(3, "conjugate", "skew", "constraints")
def sparse_dirichlet() -> None:
    """Four shares, of which two were never seen."""
    pm.Multinomial("y", 12, pm.Dirichlet("p", np.full(4, 0.5)), observed=[9, 3, 0, 0])


@_problem(1, "constraints")
def against_a_bound() -> None:
    """A mean from 0 to 1, which the data would put below 0."""
    pm.Normal("y", pm.Uniform("mu", 0, 1), 0.5, observed=_noise(8) / 2 - 0.6)


@_problem(3, "constraints")
def ordered_means() -> None:
    """Three increasing means, whose measurements are out of order."""
    ordered = pm.distributions.transforms.ordered
    mu = pm.Normal("mu", 0, 3, shape=3, transform=ordered, initval=[-1, 0, 1])
    pm.Normal("y", mu, 1, observed=[0.4, -0.3, 1.5])


@_problem(1, "conjugate", "kinks")
def uniform_maximum() -> None:
    """The upper end of a Uniform, whose density drops to 0 at the largest observation."""
    pm.Uniform("y", 0, pm.Pareto("end", 2, 1, initval=5), observed=[0.7, 3.1, 2.2, 4, 1.5, 2.9])


@_problem(1, "modes")
def two_modes() -> None:
    """Two equal modes, four sds apart."""
    pm.NormalMixture("x", [0.5, 0.5], [-2, 2], 1)


@_problem(1, "modes")
def minor_mode() -> None:
    """A mode with 5% of the mass, twelve sds from the main one."""
    pm.NormalMixture("x", [0.95, 0.05], [0, 12], 1)


@_problem(2, "modes")
def label_switching() -> None:
    """The two unordered means of a mixture, from 40 rows."""
    y = _noise(40) + np.repeat([-2, 2], 20)
    pm.NormalMixture("y", [0.5, 0.5], pm.Normal("mu", 0, 4, shape=2), 1, observed=y)
