from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.scan.utils import until
from scipy import stats

from twinbayes import InputError
from validation.targets.pymc.graphs import INTERPRETED
from validation.targets.pymc.target import PyMCTarget


def test_the_density_and_its_gradient_over_a_batch():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 2, 0.5)
        pm.Poisson("calls", rate, observed=[3, 0, 5])
        pm.Potential("pull", -rate)
    target, x = PyMCTarget(model), np.array([0.5, 2, 7])
    expected = stats.gamma.logpdf(x, 2, scale=2) + stats.poisson.logpmf([[3], [0], [5]], x).sum(0)
    assert target.log_density({"rate": x}) == pytest.approx(expected - x)
    assert target.gradient({"rate": x})["rate"] == pytest.approx(9 / x - 4.5)
    assert target.log_density({"rate": np.array([-1.0, 1])})[0] == -np.inf


def test_the_size_counts_terms_that_cancel():
    with pm.Model() as model:
        pm.Binomial("k", 10**9, pm.Beta("p", 1, 1), observed=5 * 10**8)
    value, size = PyMCTarget(model).log_density_and_size({"p": np.array([0.5])})
    assert abs(value) < 20
    assert size > 1e9


def test_a_point_that_the_graph_refuses_costs_no_other():
    with pm.Model() as model:
        z = pm.DiscreteUniform("z", 0, 1)
        pm.Normal("y", pm.math.as_tensor([0.0, 1.0])[z], observed=0)
    values = PyMCTarget(model).log_density({"z": np.array([0.0, 5, 1])})
    assert np.exp(values) == pytest.approx([stats.norm.pdf(0) / 2, 0, stats.norm.pdf(1) / 2])


def test_supports_come_from_the_transforms():
    with pm.Model(coords={"g": ["a", "b"]}) as model:
        pm.Uniform("below", 0, pm.Gamma("positive", 2, 1))
        pm.Uniform("interval", [1, 2], 5, dims="g")
        pmd.Beta("unit", 1, 2, dims="g")
        pm.Dirichlet("simplex", [1, 1, 1])
        pm.VonMises("circle", 0, 2)
        pm.Wishart("covariance", 3, np.eye(2))
        pm.ZeroSumNormal("other", shape=3)
        pm.Categorical("discrete", [0.2, 0.3, 0.5])
    variables = PyMCTarget(model).variables
    boxes = {
        "positive": [0, np.inf],
        "interval": [1, 2, 5, 5],
        "unit": [0, 0, 1, 1],
        "discrete": [0, 2],
    }
    for name, bounds in (boxes | {"below": [-np.inf, np.inf]}).items():
        assert np.ravel(variables[name].bounds).tolist() == bounds
    for name in ("simplex", "circle", "covariance", "other", "discrete"):
        assert variables[name].support == name
    assert variables["unit"].coords == {"g": ("a", "b")}


def test_scattered_points_reach_each_part_of_the_prior():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.5, 0.5], [-1e4, 1e4], 1e-3)
    x = PyMCTarget(model).scatter(40, np.random.default_rng(0))["x"]
    assert {-10_000, 0, 10_000} <= set(x.round())


def test_only_variables_that_integrate_to_one_are_barren():
    with pm.Model() as model:
        mu = pm.Normal("mu")
        pm.Normal("y", pm.Normal("parent", mu), observed=1)
        pm.Uniform("grandchild", 0, pm.Normal("child", mu, initval=1))
        pm.Uniform("always valid", 0, pm.Exponential("positive", mu**2))
        pm.ZeroSumNormal("contrasts", abs(mu), shape=3)
        pm.Flat("flat")
        pm.Normal("cut", mu, default_transform=pm.distributions.transforms.log, initval=1)
        pm.CustomDist("custom", mu, logp=lambda x, mu: -((x * mu) ** 2))
    left = PyMCTarget(model).without_barren(["mu"]).variables
    assert set(left) == {"mu", "parent", "child", "flat", "cut", "custom"}


def test_a_minibatch_is_refused_by_name():
    with pm.Model() as model:
        batch = pm.Minibatch(np.arange(50.0), batch_size=5)
        pm.Normal("y", pm.Normal("mu"), observed=batch, total_size=50)
    with pytest.raises(InputError, match=r"pm\.Minibatch"):
        PyMCTarget(model)


def test_observed_variables_keep_the_data_that_the_target_was_made_with():
    with pm.Model() as model:
        trials, seen = pm.Data("trials", [5, 5]), pm.Data("seen", [1, 2])
        pm.Binomial("y", trials, pm.Beta("p", 1, 1), observed=seen)
        pm.Normal("barren")
    target = PyMCTarget(model)
    pm.set_data({"trials": [90, 90, 90], "seen": [70, 80, 90]}, model)
    y, half = target.without_barren([]).observed["y"], {"p": np.array([0.5])}
    assert (y.data.tolist(), np.max(y.variable.high)) == ([1, 2], 5)
    assert np.exp(y.log_likelihoods(half, np.array([1.0]))[0]) == pytest.approx(5 / 32)
    assert y.simulate(half, np.arange(2), np.random.default_rng(0)).max() <= 5


def test_rows_of_a_multivariate_normal_are_solved_for_all_points_at_once():
    cov, rng = np.array([[2, 0.6], [0.6, 1]]), np.random.default_rng(0)
    rows, means = rng.normal(size=(3, 2)), rng.normal(size=(5, 2))
    with pm.Model() as model:
        pm.MvNormal("y", pm.Flat("mu", shape=2), cov, observed=rows)
    expected = [stats.multivariate_normal(mean, cov).logpdf(rows).sum() for mean in means]
    assert PyMCTarget(model).log_density({"mu": means}) == pytest.approx(expected)


@pytest.mark.parametrize(("lower", "upper"), [(0, None), (None, 0)])
def test_replicates_are_censored_on_one_side(lower, upper):
    with pm.Model() as model:
        pm.Censored("y", pm.Normal.dist(pm.Normal("mu")), lower, upper, observed=np.zeros(400))
    y = PyMCTarget(model).observed["y"]
    drawn = y.simulate({"mu": np.zeros(1)}, np.arange(400), np.random.default_rng(0))
    assert np.mean(drawn == 0) == pytest.approx(0.5, abs=0.1)


def test_a_loop_over_all_points_at_once_has_pymcs_density_and_gradient():
    y = np.random.default_rng(0).normal(size=30)

    def step(now, older, old, total, a, b):
        state = a * old + b[0] * pt.tanh(older) + now
        return state, total + state**2, b[1] * state, now + 1

    with pm.Model() as model:
        a, b = pm.Normal("a"), pm.Normal("b", shape=2)
        starts = [{"initial": b, "taps": [-2, -1]}, a * 0, None, None]
        states, totals, scaled, plain = pytensor.scan(
            step, pt.as_tensor(y), starts, [a, b], return_updates=False
        )
        pm.Normal("y", states + scaled + plain, 1 + totals[-1], observed=y)
    target, a = PyMCTarget(model), np.array([0.3, -0.5, 0.9])
    points = {"a": a, "b": np.c_[a**2, 1 - a]}
    rows = [{name: values[k] for name, values in points.items()} for k in range(3)]
    logp, dlogp = (each(mode=INTERPRETED) for each in (model.compile_logp, model.compile_dlogp))
    assert target.log_density(points) == pytest.approx(np.array([*map(logp, rows)]), rel=1e-12)
    gradients = np.column_stack([*target.gradient(points).values()])
    assert gradients == pytest.approx(np.array([*map(dlogp, rows)]), rel=1e-10)


@pytest.mark.slow
def test_a_loop_that_may_end_early_is_compiled_once_that_repays(monkeypatch):
    modes, function = [], pytensor.function

    def step(total, x):
        return total + x, until(total + x > 100)

    with pm.Model() as model:
        totals = pytensor.scan(step, None, pt.zeros(()), pm.Flat("x"), 200, return_updates=False)
        pm.Potential("last", totals[-1])
    monkeypatch.setattr(
        pytensor, "function", lambda *a, **k: modes.append(k["mode"]) or function(*a, **k)
    )
    target = PyMCTarget(model)
    for count, compilations in ((3, 0), (3000, 1), (3, 1)):
        x = np.linspace(0.11, 2.3, count)
        by_hand = x * np.minimum(100 // x + 1, 200)
        assert target.log_density({"x": x}) == pytest.approx(by_hand, rel=1e-12)
        assert modes.count("NUMBA") == compilations


def test_a_bound_of_the_users_restricts_a_prior_that_has_bounds_of_its_own():
    with pm.Model() as model:
        pm.Uniform("x", 0, 4, default_transform=pm.distributions.transforms.Interval(1, 3))
    written = PyMCTarget(model).written()
    assert ("interval" in written.prior[0].remark, written.prior_density("x")) == (True, None)


@pytest.mark.parametrize("wrap", [lambda name, values: values, pm.Data], ids=["plain", "pm.Data"])
def test_many_equal_rows_have_the_density_and_the_gradient_of_all(wrap):
    rng = np.random.default_rng(0)
    hours = rng.integers(1, 4, size=(3000, 1)).astype(float)
    counts, rates = rng.poisson(hours * [0.5, 1]), np.array([[0.4, 1.1], [2, 3], [-1, 1]])
    with pm.Model() as model:
        means = pm.Flat("rate", shape=2) * wrap("hours", hours)
        pm.Poisson("y", means, observed=wrap("counts", counts))
    target, points = PyMCTarget(model), {"rate": rates[:2]}
    expected = [stats.poisson.logpmf(counts, rate * hours).sum() for rate in rates[:2]]
    assert target.log_density({"rate": rates}) == pytest.approx([*expected, -np.inf], rel=1e-13)
    assert target.gradient(points)["rate"] == pytest.approx(counts.sum(0) / rates[:2] - hours.sum())
    assert target.factors[-1].log_terms(points).shape == (2, 3000, 2)


def test_a_random_walk_whose_steps_have_an_unknown_scale():
    with pm.Model() as model:
        steps = pm.StudentT.dist(3, sigma=pm.HalfFlat("s"))
        pm.RandomWalk("w", innovation_dist=steps, init_dist=pm.Normal.dist(), steps=2)
    found = PyMCTarget(model).log_density({"s": np.array([2.0]), "w": np.array([[1.0, 3, 2]])})
    assert found == pytest.approx(stats.norm.logpdf(1) + stats.t.logpdf([2, -1], 3, 0, 2).sum())


def test_threads_may_share_a_target():
    with pm.Model() as model:
        x = pm.Normal("x", shape=3)
        pm.Potential("middle", pt.sort(x)[1] + pt.cumsum(x)[1])
    target, x = PyMCTarget(model), np.random.default_rng(0).normal(size=(40, 50, 3))
    with ThreadPoolExecutor(4) as pool:
        found = [*pool.map(lambda batch: target.log_density({"x": batch}), x)]
    expected = stats.norm.logpdf(x).sum(-1) + np.median(x, -1) + x[..., :2].sum(-1)
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(("lower", "upper"), [(-1.0, np.inf), (-np.inf, 3.0)])
def test_a_normal_that_is_truncated_on_one_side_has_a_gradient(lower, upper):
    y, means = np.array([1.0, 2.0]), np.array([-1, 0.4])
    with pm.Model() as model:
        pm.TruncatedNormal("y", pm.Flat("mu"), 1, lower=lower, upper=upper, observed=y)
    # In an exponential family, the score is the statistic less its expectation.
    expected = y.sum() - 2 * stats.truncnorm.mean(lower - means, upper - means, means)
    assert PyMCTarget(model).gradient({"mu": means})["mu"] == pytest.approx(expected)


def test_rows_that_differ_in_the_sign_of_a_zero_are_not_equal():
    heights = np.repeat([0.0, -0.0], [700, 500])
    with pm.Model() as model:
        pm.Potential("angles", pt.arctan2(heights, pm.Flat("x")))
    assert PyMCTarget(model).log_density({"x": np.array([-1.0])}) == pytest.approx(200 * np.pi)
