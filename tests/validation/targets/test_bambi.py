"""bambi's models, with the intercept that bambi reports. The references are sums over grids."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from twinbayes import InputError, derive, verify, verify_draws
from validation.targets.pymc import interpreter
from validation.targets.recognising import as_target

slow = pytest.mark.slow


@pytest.fixture
def bambi():
    return pytest.importorskip("bambi")


def table(rows=40, groups=4):
    rng, g = np.random.default_rng(0), np.arange(rows) % groups
    x = rng.normal(3, 1, rows)
    eta = (x - 3) / 2 + rng.normal(0, 0.7, groups)[g]
    responses = {"y": rng.normal(eta), "k": rng.poisson(np.exp(eta))}
    responses["b"] = rng.binomial(1, special.expit(eta))
    return pd.DataFrame({"x": x, "g": g, "c": rng.choice([*"abc"], rows), **responses})


DATA = table()
CENTRED = (DATA.x - DATA.x.mean()).to_numpy()


def model_of(bambi, formula, data=DATA, priors=(), **keywords):
    """Intercept ~ N(1, 2), x ~ N(0, 1), and each sd ~ HalfNormal(1)."""
    sd = bambi.Prior("HalfNormal", sigma=1)
    usual = {"Intercept": bambi.Prior("Normal", mu=1, sigma=2)}
    usual |= {"common": bambi.Prior("Normal", mu=0, sigma=1)}
    usual |= {"group_specific": bambi.Prior("Normal", mu=0, sigma=sd)}
    usual |= {} if "family" in keywords else {"sigma": sd}
    return bambi.Model(formula, data, priors=usual | dict(priors), **keywords)


def assert_moments(exact, name, weights, means, variances=0):
    mean = np.average(means, 0, weights)
    sd = np.sqrt(np.average((means - mean) ** 2 + variances, 0, weights))
    tolerance = max(exact.error, 1e-8) * sd
    assert np.all(abs(exact.marginals[name].mean() - mean) < tolerance), name
    assert np.all(abs(exact.marginals[name].std() - sd) < tolerance), name


@pytest.mark.parametrize(
    ("formula", "family", "log_likelihood"),
    [
        ("b ~ x", "bernoulli", lambda eta: stats.bernoulli.logpmf(DATA.b, special.expit(eta))),
        ("k ~ x", "poisson", lambda eta: stats.poisson.logpmf(DATA.k, np.exp(eta))),
    ],
    ids=["logistic", "Poisson"],
)
def test_generalised_linear_models(bambi, formula, family, log_likelihood):
    model = model_of(bambi, formula, family=family)
    exact = derive(model)
    a, b = (each.ravel() for each in np.meshgrid(*[np.arange(-4, 4, 0.05)] * 2))
    logs = log_likelihood(a[:, None] + b[:, None] * CENTRED).sum(axis=1)
    weights = np.exp(logs) * stats.norm.pdf(a, 1, 2) * stats.norm.pdf(b) * 0.05**2
    assert_moments(exact, "x", weights, b)
    assert_moments(exact, "Intercept", weights, a - b * DATA.x.mean())
    assert exact.log_evidence == pytest.approx(np.log(weights.sum()), abs=exact.error)
    assert (exact.notes, model.built) == ([], False)


def given_scales(design, prior_sds, sigma):
    """Return the evidence, and the coefficients' means and covariance, at each row of scales."""
    prior_mean, scaled = np.eye(design.shape[1])[0], design * prior_sds[:, None]
    total = scaled @ scaled.mT + sigma[:, None, None] ** 2 * np.eye(len(design))
    gaps, inverse = DATA.y.to_numpy() - design @ prior_mean, np.linalg.inv(total)
    logs = -(gaps @ inverse @ gaps + np.linalg.slogdet(2 * np.pi * total)[1]) / 2
    across = prior_sds[..., None] * scaled.mT
    prior = prior_sds[..., None] ** 2 * np.eye(len(prior_mean))
    return np.exp(logs), prior_mean + across @ inverse @ gaps, prior - across @ inverse @ across.mT


@pytest.mark.parametrize(
    ("terms", "noncentered"),
    [("x", True), *(pytest.param("x + (1|g)", each, marks=slow) for each in (True, False))],
)
def test_linear_models(bambi, terms, noncentered):
    model = model_of(bambi, f"y ~ {terms}", noncentered=noncentered)
    model.build()
    exact, grouped = derive(model), "|" in terms
    nodes, widths = special.roots_sh_legendre(80)
    sigma, tau = (each.ravel() for each in np.meshgrid(0.3 + 4 * nodes, 8 * nodes))
    design = np.column_stack([np.ones(len(DATA)), CENTRED, grouped * np.eye(4)[DATA.g]])
    sds = np.column_stack([2 + 0 * tau, 1 + 0 * tau, *[tau] * 4])
    evidence, means, covariances = given_scales(design, sds, sigma)
    weights = evidence * stats.halfnorm.pdf(sigma) * stats.halfnorm.pdf(tau)
    weights *= np.outer(8 * widths, 4 * widths).ravel()
    at_zero = np.array([1, -DATA.x.mean(), 0, 0, 0, 0])
    assert_moments(exact, "sigma", weights, sigma)
    assert_moments(exact, "x", weights, means[:, 1], covariances[:, 1, 1])
    assert_moments(exact, "Intercept", weights, means @ at_zero, covariances @ at_zero @ at_zero)
    if grouped:
        assert_moments(exact, "1|g_sigma", weights, tau)
        assert_moments(exact, "1|g", weights, means[:, 2:], covariances.diagonal(0, 1, 2)[:, 2:])
    assert exact.log_evidence == pytest.approx(np.log(weights.sum()), abs=max(exact.error, 1e-8))
    assert "mu" not in exact.marginals


@slow
@pytest.mark.parametrize("formula", ["y ~ x + c", "y ~ x + (1|g)"])
def test_bambis_own_draws_agree_with_its_model_and_not_with_the_centred_one(bambi, formula):
    model = model_of(bambi, formula)
    fitted = model.fit(chains=4, cores=1, random_seed=1, target_accept=0.99, progressbar=False)
    assert verify_draws(fitted, model=model).verdict == "agree"
    assert verify_draws(fitted, model=model.backend.model).verdict == "disagree"


@slow
def test_claims_and_the_sampler_are_about_the_reported_intercept(bambi):
    model = model_of(bambi, "y ~ x", priors={"sigma": 1.0})
    design = np.column_stack([np.ones(len(DATA)), CENTRED])
    _, (means,), (covariance,) = given_scales(design, np.array([[2.0, 1]]), np.ones(1))
    for at, verdict in ((-DATA.x.mean(), "agree"), (0, "disagree")):
        claim = stats.norm(means @ [1, at], np.sqrt(covariance @ [1, at] @ [1, at]))
        assert verify(model, {"Intercept": claim}).verdict == verdict


@pytest.mark.parametrize(
    ("prior", "arguments"),
    [
        ("StudentT", {"nu": 3, "mu": 1, "sigma": 2}),
        ("Cauchy", {"alpha": 1, "beta": 2}),
        ("Laplace", {"mu": 1, "b": 2, "initval": 0.5}),
        ("Logistic", {"mu": 1, "s": 2}),
        ("Flat", {}),
        ("HalfNormal", {"sigma": 2}),
    ],
)
@slow
def test_any_prior_of_the_intercept_keeps_the_density(bambi, prior, arguments):
    model = model_of(bambi, "y ~ x + c", priors={"Intercept": bambi.Prior(prior, **arguments)})
    model.set_alias({"Intercept": "a", "c": "level", "mu": "fitted"})
    model.build()
    target, rng = as_target(model), np.random.default_rng(0)
    at = {name: rng.random(5) for name in ("sigma", "x", "a")} | {"level": rng.random((5, 2))}
    shares = [(DATA.c == level).mean() for level in "bc"]
    reported = at["a"] - at["x"] * DATA.x.mean() - at["level"] @ shares
    ours = at | {"a": reported, "a_centered": at["a"]}
    expected = as_target(model.backend.model).log_density(at)
    np.testing.assert_allclose(target.log_density(ours), expected, rtol=1e-12)
    if prior == "HalfNormal":
        np.testing.assert_allclose(target.derived_values(ours)["a"], reported)


@pytest.mark.parametrize("centred", [True, False])
def test_each_category_has_its_own_intercept(bambi, centred):
    target = as_target(model_of(bambi, "c ~ x", family="categorical", center_predictors=centred))
    a, b = np.array([0.3, -1]), np.array([0.5, 2])
    logs = special.log_softmax(np.outer(DATA.x, [0, *b]) + np.r_[0, a], axis=1)
    expected = logs[np.arange(len(DATA)), DATA.c.map("abc".index)].sum()
    expected += stats.norm.logpdf([(a + centred * b * DATA.x.mean() - 1) / 2, b]).sum() - np.log(4)
    assert target.log_density({"Intercept": a[None], "x": b[None]}) == pytest.approx([expected])


@pytest.mark.parametrize("sparse", [False, True])
def test_a_large_mixed_model_is_evaluated_for_all_points_at_once(bambi, sparse, monkeypatch):
    monkeypatch.setattr(bambi.config, "SPARSE_DOT", sparse)
    one_by_one = interpreter._ByPyTensor._point_by_point

    def only_one(self, operands):
        assert max(map(len, operands)) == 1
        return one_by_one(self, operands)

    monkeypatch.setattr(interpreter._ByPyTensor, "_point_by_point", only_one)
    data, rng = table(2000, 400), np.random.default_rng(0)
    target = as_target(model_of(bambi, "k ~ x + (x|g)", data, family="poisson"))
    at = {name: rng.random((3, *each.shape)) / 2 for name, each in target.variables.items()}
    a, b, s, t = (at[name][:, None] for name in ("Intercept", "x", "1|g_sigma", "x|g_sigma"))
    u, v, x, groups = at["1|g_offset"], at["x|g_offset"], data.x.to_numpy(), np.eye(400)[data.g]
    means, z = np.exp(a + s * u @ groups.T + (b + t * v @ groups.T) * x), (a + b * x.mean() - 1) / 2
    terms = [stats.poisson.logpmf(data.k, means), stats.norm.logpdf(np.hstack([z, b, u, v]))]
    expected = np.hstack([*terms, stats.halfnorm.logpdf(np.hstack([s, t]))]).sum(axis=1) - np.log(2)
    np.testing.assert_allclose(target.log_density(at), expected, rtol=1e-12)
    residuals, found = data.k.to_numpy() - means, target.gradient(at)
    by_hand = {
        "Intercept": residuals.sum(axis=1) - z[:, 0] / 2,
        "x": residuals @ x - (b + z / 2 * x.mean())[:, 0],
        "1|g_offset": s * residuals @ groups - u,
        "x|g_offset": t * (residuals * x) @ groups - v,
        "1|g_sigma": (u * (residuals @ groups)).sum(axis=1) - s[:, 0],
        "x|g_sigma": (v * ((residuals * x) @ groups)).sum(axis=1) - t[:, 0],
    }
    for name, values in by_hand.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-9, err_msg=name)
    assert target.overhead == 0


def test_the_command_line_finds_the_model_in_a_file(bambi, cli, tmp_path):
    (tmp_path / "line.py").write_text(
        "import bambi, pandas\n"
        "data = pandas.DataFrame({'x': [1.0, 2, 3, 4], 'y': [3.0, 5, 7, 9]})\n"
        "flat = bambi.Prior('Flat')\n"
        "line = bambi.Model('y ~ x', data, priors={'Intercept': flat, 'x': flat, 'sigma': 1})\n"
    )
    assert cli("derive", "line.py", "--json", "line.json").code == 0
    variables = json.loads((tmp_path / "line.json").read_text())["variables"]
    assert {n: v["mean"] for n, v in variables.items()} == pytest.approx({"Intercept": 1, "x": 2})


def test_a_bambi_that_centres_in_another_way_is_refused(bambi):
    model = model_of(bambi, "y ~ x")
    model.build()
    del model.backend.components["mu"].design_matrix_without_intercept
    with pytest.raises(InputError, match=r"bambi 0\.21 is tested"):
        derive(model)
