"""The diagnosis names the entry and its right value, which each model here states outright."""

import numpy as np
import pymc as pm
import pytest
from families_support import example_of_size
from scipy import stats

from analytic.families import FAMILIES
from twinbayes import conjugate, verify
from validation.targets.pymc.target import PyMCTarget
from validation.twins.families.pairs import TWINS


def assert_diagnosed(model, claim, *phrases):
    target = PyMCTarget(model)
    for seed in range(3):
        result = verify(target, {"x": claim}, density_only=True, seed=seed)
        assert result.verdict == "disagree"
        assert all(phrase in result.reason for phrase in phrases), result.reason


def changed(values, index, value):
    copy = np.array(values, dtype=float)
    copy[index] = copy[index[::-1]] = value
    return copy


def banded(size):
    return 2 * np.eye(size) + 0.5 * (np.eye(size, k=1) + np.eye(size, k=-1))


@pytest.mark.parametrize("shape", [(71,), (10_000,), (7, 7)])
def test_one_typo_among_many_betas(shape):
    a = 2.0 + np.arange(np.prod(shape)).reshape(shape)
    with pm.Model() as model:
        pm.Beta("x", a, 5)
    index = (40,) if len(shape) == 1 else (5, 5)
    assert_diagnosed(
        model, stats.beta(changed(a, index, 24), 5), f"x: a{list(index)} is 42, not 24 ("
    )


def test_many_wrong_entries():
    with pm.Model() as model:
        pm.Gamma("x", 3, 4, shape=50)
    assert_diagnosed(model, stats.gamma(3, scale=4), "a rate given as a scale", "further entries")


@pytest.mark.parametrize("size", [12, pytest.param(150, marks=pytest.mark.slow)])
def test_a_multivariate_normal(size):
    mean, cov = np.arange(size) * 1.0, banded(size)
    with pm.Model() as model:
        pm.MvNormal("x", mean, cov)
    wrong_mean = stats.multivariate_normal(changed(mean, (7,), 7.5), cov)
    assert_diagnosed(model, wrong_mean, "x: mean[7] is 7, not 7.5 (")
    lost = stats.multivariate_normal(mean, changed(cov, (3, 4), 0))
    assert_diagnosed(model, lost, "x: cov[3, 4] is 0.5, not 0 (")
    assert_diagnosed(model, stats.multivariate_t(mean, cov, 30), "no member")


def test_a_multivariate_t():
    loc, shape = np.arange(12.0), banded(12)
    with pm.Model() as model:
        pm.MvStudentT("x", nu=10, mu=loc, scale=shape)
    assert_diagnosed(model, stats.multivariate_t(loc, shape, 8), "x: df is 10, not 8 (")
    assert_diagnosed(model, stats.multivariate_t(changed(loc, (2,), 3), shape, 10), "loc[2] is 2,")
    assert_diagnosed(model, stats.multivariate_normal(loc, shape), "no member")


@pytest.mark.parametrize(
    ("size", "df"), [(2, 11), (10, 11), pytest.param(40, 45, marks=pytest.mark.slow)]
)
def test_a_wishart(size, df):
    with pm.Model() as model:
        pm.Wishart("x", df, banded(size))
    assert_diagnosed(model, stats.wishart(df + 1, banded(size)), f"x: df is {df}, not {df + 1} (")
    wrong = stats.wishart(df, changed(banded(size), (0, 1), 0.4))
    assert_diagnosed(model, wrong, "x: scale[0, 1] is 0.5, not 0.4 (")


def test_an_inverse_wishart():
    prior, seen = example_of_size("inverse-wishart-mvnormal", 6, 30)
    model = TWINS[prior.name].build(vars(prior), seen)
    scatter = prior.scale + seen.values.T @ seen.values
    claim = stats.invwishart(prior.df + 29, scatter)
    reason = verify(model, {"cov": claim}, density_only=True).reason
    assert f"cov: df is {prior.df + 30:g}, not {prior.df + 29:g} (" in reason


def test_a_long_dirichlet():
    alpha = 1.0 + np.arange(500) % 7
    with pm.Model() as model:
        pm.Dirichlet("x", alpha)
    assert_diagnosed(
        model, stats.dirichlet(changed(alpha, (300,), 6)), "x: alpha[300] is 7, not 6 ("
    )


def test_a_truncated_normal():
    with pm.Model() as model:
        pm.TruncatedNormal("x", 1, 2, lower=0)
    assert_diagnosed(model, stats.truncnorm(-0.75, np.inf, 1.5, 2), "x: loc is 1, not 1.5 (")
    assert_diagnosed(model, stats.truncnorm(-1, np.inf, 1, 2), "the lower bound is 0, not -1")


def test_a_diagnosis_that_fails_never_costs_the_verdict():
    with pm.Model() as model:
        pm.Binomial("x", 3, 0.5)
    assert_diagnosed(model, stats.poisson_binom([0.5, 0.5, 0.6]))
    assert (
        verify(model, {"x": stats.poisson_binom([0.5] * 3)}, density_only=True).verdict == "agree"
    )


def test_one_entry_of_a_familys_large_matrix():
    prior, seen = example_of_size("normal-inverse-wishart-mvnormal", 40, 200)
    scale = prior.update(seen).scale
    wrong = changed(scale, (3, 17), scale[3, 17] + 0.01)
    reason = conjugate(prior, seen, claim={"scale": wrong}, density_only=True).reason
    assert f"density: scale[3, 17] is {np.trunc(scale[3, 17]):.0f}." in reason
    assert reason.count("scale[") == 1


def sizes(name):
    vectors = {"reals", "positives", "matrix"} & set(FAMILIES[name].domains().values())
    return (2, 10, 40) if vectors else (1,)


@pytest.mark.parametrize(
    ("name", "size", "seeds"),
    [
        *(("inverse-wishart-mvnormal", size, 2) for size in (6, 20)),
        ("normal-inverse-wishart-mvnormal", 20, 2),
        *(pytest.param(n, size, 20, marks=pytest.mark.slow) for n in FAMILIES for size in sizes(n)),
    ],
)
def test_every_family_agrees_with_itself(name, size, seeds):
    for seed in range(seeds):
        prior, seen = example_of_size(name, size, 200, seed)
        conjugate(prior, seen, density_only=True, seed=seed).assert_agrees()
