"""Which models `verify_sampler` can simulate, and PyMC's own samplers on them."""

from functools import partial

import numpy as np
import nutpie
import pymc as pm
import pytest
from sampler_cases import of_mean
from scipy import stats

from twinbayes import InputError, verify_sampler
from validation.targets.pymc.target import PyMCTarget
from validation.targets.simulator import Simulator

slow = pytest.mark.slow
check = partial(verify_sampler, workers=1)


def flat():
    pm.Normal("y", pm.Flat("mu"), observed=0)


def potential():
    mu = pm.Normal("mu")
    pm.Potential("tilt", -mu)
    pm.Normal("y", mu, observed=0)


def lagged():
    series = pm.Data("series", [0.1, 0.4, 0.2])
    pm.Normal("y", pm.Normal("mu") + series[0], observed=series)


def custom():
    pm.CustomDist("y", pm.Normal("mu"), logp=lambda y, mu: -((y - mu) ** 2), observed=0.0)


def on_a_surface():
    mu = pm.Normal(
        "mu", shape=3, transform=pm.distributions.transforms.simplex, initval=[1 / 3] * 3
    )
    pm.Normal("y", mu, observed=np.zeros(3))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (flat, "prior of mu is flat"),
        (potential, "Potential tilt"),
        (lambda: pm.Normal("mu"), "no observed variable"),
        (lagged, "series are observed as y and also feed the model"),
        (custom, "no way to draw it"),
        (lambda: pm.Poisson("y", pm.LogNormal("rate", 100, 50), observed=1), "too vague"),
        (lambda: pm.Normal("y", pm.Normal("mu", 0, 1e20), observed=1), "lost to rounding"),
        pytest.param(on_a_surface, "transform of mu rules out", marks=slow),
    ],
)
def test_a_model_that_cannot_be_simulated_is_refused_with_the_cause(build, cause):
    with pm.Model() as model:
        build()
    with pytest.raises(InputError, match=f"cannot be simulated: .*{cause}"):
        check(model, of_mean)


def test_a_sampler_may_set_the_models_data():
    with pm.Model() as model:
        seen, sd = pm.Data("seen", np.zeros(4)), pm.Data("sd", 1.0)
        pm.Normal("y", pm.Normal("mu", 0, 10), sd, shape=seen.shape, observed=seen)

    def meddling(data, rng):
        pm.set_data({"seen": np.ones(7), "sd": 50.0}, model)
        return of_mean(data, rng)

    assert check(model, of_mean, simulations=20).checks == (
        check(model, meddling, simulations=20).checks
    )


@slow
@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_masked_values_are_checked_if_they_are_returned():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), observed=np.array([0, 0, np.nan, 0, 0]))

    def sampler(data, rng, noise=None):
        mu = of_mean({"y": data["y_observed"]}, rng)["mu"]
        gap = {} if noise is None else {"y_unobserved": rng.normal(mu, noise)[:, None]}
        return {"mu": mu, **gap}

    without, whole = check(model, sampler), check(model, partial(sampler, noise=1))
    assert (without.verdict, "but for y_unobserved" in without.scope) == ("agree", True)
    assert (whole.verdict, "every parameter" in whole.scope) == ("agree", True)
    for noise, finding in ((0, "high"), (3, "low")):
        reason = check(model, partial(sampler, noise=noise)).reason
        assert reason.startswith(f"log prior of y_unobserved: the draws are too {finding}")


@slow
def test_an_ordering_cuts_the_prior():
    with pm.Model() as model:
        mu = pm.Normal("mu", shape=2, transform=pm.distributions.transforms.ordered, initval=[0, 1])
        pm.Normal("y", mu.sum(), observed=0.0)

    def sampler(data, rng, arrange=np.sort):
        return {"mu": arrange(rng.multivariate_normal([data["y"] / 3] * 2, np.eye(2) - 1 / 3, 100))}

    check(model, sampler).assert_agrees()
    assert check(model, partial(sampler, arrange=np.array)).verdict == "disagree"


def test_a_sparse_simplex_whose_small_shares_are_lost_to_rounding():
    with pm.Model() as model:
        pm.Multinomial("y", 5, pm.Dirichlet("p", np.full(3, 0.02)), observed=[1, 2, 2])

    def sampler(data, rng, prior=0.02):
        return {"p": rng.dirichlet(prior + data["y"], 50)}

    check(model, sampler, simulations=300, margin=0.5).assert_agrees()
    assert check(model, partial(sampler, prior=0.06)).verdict == "disagree"


@slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_prior_that_underflows_half_of_the_time(dtype):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 0.001, 0.001), observed=[1, 2])

    def sampler(data, rng):
        return {"rate": rng.gamma(0.001 + data["y"].sum(), 1 / 2.001, 100).astype(dtype)}

    check(model, sampler).assert_agrees()


@slow
def test_data_sets_that_overflow_are_drawn_again():
    with pm.Model() as model:
        pm.Normal("y", 0, tau=1 / pm.InverseGamma("v", 0.003, 1), observed=[1.0, 2.0])

    def sampler(data, rng, shape=1.003):
        return {"v": (1 + (data["y"] ** 2).sum() / 2) / rng.gamma(shape, size=100)}

    result = check(model, sampler)
    assert (result.verdict, "beyond floating point" in result.notes[0]) == ("agree", True)
    assert check(model, partial(sampler, shape=2.003)).verdict == "disagree"


@slow
def test_a_simplex_with_a_flat_prior():
    with pm.Model() as model:
        pm.Multinomial("y", 6, pm.Dirichlet("p", np.ones(3)), observed=[1, 2, 3])
    check(model, lambda data, rng: {"p": rng.dirichlet(1 + data["y"], 100)}).assert_agrees()
    check(model, step=lambda _, data, rng: {"p": rng.dirichlet(1 + data["y"])}).assert_agrees()
    loose = check(model, lambda data, rng: {"p": rng.beta(1 + data["y"], 8 - data["y"], (100, 3))})
    assert "does not add up to 1" in loose.reason


def test_the_terms_are_those_of_the_data_given():
    with pm.Model() as model:
        first = pm.Normal("first", pm.Normal("mu", 1, 2), observed=[0.0, 0.0])
        pm.Poisson("second", first.sum() ** 2, observed=1)
    data = {"first": np.array([[1.0, 2.0], [0.5, 0.5]]), "second": np.array([4, 0])}
    prior, likelihood, _ = Simulator(PyMCTarget(model)).log_terms({"mu": np.array([0.0, 3])}, data)
    assert prior == pytest.approx(stats.norm(1, 2).logpdf([0, 3]))
    assert likelihood["first"] == pytest.approx(stats.norm([[0], [3]]).logpdf(data["first"]))
    assert likelihood["second"] == pytest.approx(stats.poisson([9, 1]).logpmf([4, 0]))


@slow
def test_nuts_agrees_is_compiled_once_and_leaves_the_model_alone(monkeypatch):
    with pm.Model() as model:
        seen = pm.Data("seen", [3, 5])
        pm.Binomial("y", 10, pm.Beta("p", 2, 3, initval=0.3), observed=seen)
    compiled, compile_model = [], nutpie.compile_pymc_model
    monkeypatch.setattr(
        nutpie, "compile_pymc_model", lambda *a, **k: compiled.append(1) or compile_model(*a, **k)
    )
    result = check(model, simulations=300, margin=0.5)
    result.assert_agrees()
    assert (compiled, "each of 400 draws" in result.summary["simulations"]) == ([1], True)
    assert model.rvs_to_values[model["y"]].eval().tolist() == [3, 5]


@slow
def test_nuts_disagrees_where_the_density_is_not_that_of_the_draws():
    with pm.Model() as model:
        pm.CustomDist(
            "y",
            pm.Normal("mu", shape=(1, 2)),
            logp=lambda y, mu: pm.logp(pm.Normal.dist(mu + 2), y),
            random=lambda mu, rng, size: rng.normal(mu, size=size),
            observed=np.zeros((3, 2)),
        )
    assert "the draws are too" in check(model).reason


@slow
def test_a_discrete_variable_gets_pymcs_step_methods_and_repeats():
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("on", 0.3) + pm.HalfNormal("mu"), observed=[0.0, 1.0])
    few = partial(check, PyMCTarget(model), simulations=20, draws=30, margin=10)
    first = few()
    first.assert_agrees()
    assert few().checks == first.checks


@slow
@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_a_partly_observed_vector_needs_its_masked_entries():
    with pm.Model() as model:
        seen = np.array([[0, np.nan], [0, 0]])
        pm.MvNormal("y", pm.Normal("mu", shape=2), np.eye(2), observed=seen)

    def sampler(data, rng):
        first, second, third = data["y_observed"]
        mu = rng.normal([(first + second) / 3, third / 2], [3**-0.5, 2**-0.5], (20, 2))
        return {"mu": mu, "y_unobserved": rng.normal(mu[:, 1:])}

    check(model, sampler, simulations=300, margin=0.5).assert_agrees()


@pytest.mark.slow
def test_rounding_may_take_draws_off_a_fixed_sum():
    with pm.Model() as model:
        pm.Multinomial("x", 10, pm.Dirichlet("p", np.ones(4)), observed=[1, 2, 3, 4])
        pm.Normal("y", pm.ZeroSumNormal("z", shape=3), observed=np.zeros(3))

    def sampler(data, rng, centring=1):
        z = rng.normal(data["y"] / 2, 0.5**0.5, (40, 3))
        z -= centring * z.mean(axis=1, keepdims=True)
        return {"p": rng.dirichlet(1 + data["x"], 40).round(4), "z": z.astype(np.float32)}

    options = {"simulations": 300, "margin": 0.5, "workers": 1}
    verify_sampler(model, sampler, **options).assert_agrees()
    uncentred = verify_sampler(model, lambda data, rng: sampler(data, rng, 0.9), **options)
    assert uncentred.verdict == "disagree"


@pytest.mark.slow
def test_angles_may_run_from_0_to_2_pi():
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("angle", 0, 1), 2, observed=[0.1, 0.3])

    def sampler(data, rng):
        pull = 1 + 2 * np.exp(1j * data["y"]).sum()
        return {"angle": rng.vonmises(np.angle(pull), abs(pull), 40) % (2 * np.pi)}

    verify_sampler(model, sampler, simulations=300, margin=0.5, workers=1).assert_agrees()
