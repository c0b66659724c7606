"""`tolerance`: how far an approximation is off, and weighted draws."""

import re

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import optimize, special, stats

from twinbayes import InputError, problems, verify_draws

Z = np.random.default_rng(0).normal(size=(2, 4, 5000))
DOSES, DEATHS = np.array([-0.86, -0.3, -0.05, 0.73]), np.array([0, 1, 3, 5])


def log_bioassay(a, b):
    logits = np.asarray(a)[..., None] + np.asarray(b)[..., None] * DOSES
    return np.sum(DEATHS * logits - 5 * np.logaddexp(0, logits), axis=-1)


def on_a_grid():
    grid = np.array(np.meshgrid(np.linspace(-6, 14, 400), np.linspace(-5, 80, 600)))
    shares = special.softmax(log_bioassay(*grid))
    mean = np.sum(grid * shares, axis=(1, 2))
    return mean, np.sqrt(np.sum(grid**2 * shares, axis=(1, 2)) - mean**2)


def laplace():
    mode = optimize.minimize(lambda x: -log_bioassay(*x), [0, 5]).x
    p, x = special.expit(mode[0] + mode[1] * DOSES), np.c_[np.ones(4), DOSES]
    return mode, np.linalg.inv(x.T * (5 * p * (1 - p)) @ x)


def mean_field():
    """ADVI's optimum, with the expectation by Gauss-Hermite quadrature."""
    nodes, weights = special.roots_hermitenorm(40)

    def loss(v):
        a, b = v[0] + np.exp(v[2]) * nodes[:, None], v[1] + np.exp(v[3]) * nodes
        return -(weights @ log_bioassay(a, b) @ weights / (2 * np.pi) + v[2] + v[3])

    best = optimize.minimize(loss, [0, 5, 0, 0]).x
    return best[:2], np.diag(np.exp(2 * best[2:]))


@pytest.mark.parametrize("approximation", [laplace, mean_field])
def test_the_errors_on_the_bioassay_are_those_of_a_separate_calculation(approximation):
    (mean, covariance), (right, sd) = approximation(), on_a_grid()
    draws = np.random.default_rng(0).multivariate_normal(mean, covariance, (4, 10_000))
    result = problems.get("bioassay").verify(draws, tolerance=0.1)
    assert result.verdict == "disagree"
    shifts, ratios = (mean - right) / sd, np.sqrt(np.diag(covariance)) / sd
    table = result.table()
    found = (table.sampled_mean - table.exact_mean) / table.exact_sd
    np.testing.assert_allclose(found, shifts, atol=0.02)
    np.testing.assert_allclose(table.sampled_sd / table.exact_sd, ratios, atol=0.02)
    told = re.search(r"sd (?:of b )?is (\d+)% too small", result.checks[-1].detail)
    assert int(told[1]) / 100 == pytest.approx(1 - ratios[1], abs=0.02)


def pair():
    with pm.Model() as model:
        pm.Deterministic("odds", pm.math.exp(pm.Normal("a") / 4))
        pm.Normal("b", 0.8 * model["a"], 0.6)
    return model


def test_the_result_leads_with_what_is_off():
    result = verify_draws({"a": Z[0], "b": Z[1] / 2 - 0.8}, model=pair(), tolerance=0.1)
    assert result.reason.startswith("The mean of b is 0.8 sd too low, and its sd is halved")
    x = result.plot_density("b").get_xlim()
    assert (x[0] < -3, x[1] > 3) == (True, True)


@pytest.mark.parametrize(
    ("shift", "scale", "verdict"),
    [
        (0.12, 0.9, "agree"),
        (0.2, 1, "inconclusive"),
        (0.28, 1, "disagree"),
        (0, 1.28, "disagree"),
        (0, 0.72, "disagree"),
    ],
)
@pytest.mark.parametrize(
    "exact", [stats.norm(), stats.cauchy(), stats.t(2.5)], ids=["normal", "cauchy", "t"]
)
def test_errors_within_the_tolerance_agree_and_those_beyond_disagree(exact, shift, scale, verdict):
    x = exact.rvs((4, 25_000), random_state=0)
    draws = {"x": scale * x + shift * exact.ppf(special.ndtr(1))}
    assert verify_draws(draws, {"x": exact}, tolerance=0.2).verdict == verdict


def test_a_missed_far_mode_is_beyond_the_tolerance():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.995, 0.005], [0, 100], 1)
    x = np.random.default_rng(0).normal(size=(4, 10_000))
    assert verify_draws({"x": x}, model=model, tolerance=0.1).reason.startswith(
        "The sd of x is 86%"
    )


def test_only_location_and_spread_count():
    draws = {"a": Z[0], "b": Z[1], "odds": np.exp(Z[0] / 4)}
    result = verify_draws(draws, model=pair(), tolerance=0.1)
    assert (result.verdict, "not shape or dependence" in result.scope) == ("agree", True)
    draws["odds"] = draws["odds"] * 1.1
    assert "mean of odds" in verify_draws(draws, model=pair(), tolerance=0.1).reason


def test_the_command(cli):
    pd.DataFrame({"x": Z[0].ravel() + 0.1}).to_csv("x.csv", index=False)
    verify = ("verify", "--draws-file", "x.csv", "--claim", "x=normal(mean=0, sd=1)")
    assert [cli(*verify, "--tolerance", t).code for t in (0.2, 0.03)] == [0, 1]
    cli(*verify, "--tolerance", -1).assert_refused("tolerance")


def nested_run(dim, rng, live=1000):
    """Perfect nested sampling of a standard Normal, from a uniform prior on a ball."""
    count = int(live * dim * 4)
    radii = 12 * np.exp(-rng.exponential(1 / live, count).cumsum() / dim)
    x = rng.normal(size=(count, dim))
    x *= (radii / np.linalg.norm(x, axis=1))[:, None]
    return x, -(radii**2) / 2 - np.arange(count) / live


@pytest.mark.parametrize("dim", [2, 10])
def test_nested_sampling(dim):
    with pm.Model() as model:
        pm.Normal("x", shape=dim)
    x, logs = nested_run(dim, np.random.default_rng(0))
    verify_draws({"x": x, "logwt": logs}, model=model).assert_agrees()
    assert verify_draws({"x": 1.2 * x, "logwt": logs}, model=model).verdict == "disagree"


def test_slight_weights_do_not_hide_stuck_chains():
    stuck = np.sort(Z[0], axis=None).reshape(Z[0].shape)
    draws = {"x": stuck, "log_weight": 1e-3 * Z[1]}
    assert verify_draws(draws, {"x": stats.norm()}).verdict == "inconclusive"


def test_weights_that_add_up_to_1_in_each_chain():
    weights = stats.norm.pdf(x := 1.5 * Z[0]) / stats.norm.pdf(x, 0, 1.5)
    draws = {"x": x, "w": weights / weights.sum(axis=1, keepdims=True)}
    verify_draws(draws, {"x": stats.norm()}).assert_agrees()


@pytest.mark.parametrize("sd", [0.4, 0.6, 0.7, 0.8, 2])
def test_a_right_importance_sampler_never_disagrees(sd):
    for seed in range(8):
        x = np.random.default_rng(seed).normal(0, sd, 20_000)
        draws = {"x": x, "log_weight": stats.norm.logpdf(x) - stats.norm.logpdf(x, 0, sd)}
        verdict = verify_draws(draws, {"x": stats.norm()}).verdict
        assert verdict == "agree" if sd > 0.75 else verdict != "disagree"


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"birth_weight": np.exp(Z[1])}, "unclear whether 'birth_weight'"),
        ({"weight": Z[1]}, "not negative"),
        ({"weight": np.exp(Z[1]), "log_weight": Z[0]}, "two sets of weights"),
    ],
)
def test_unclear_weights_are_refused(columns, words):
    with pytest.raises(InputError, match=words):
        verify_draws({"x": Z[0], **columns}, {"x": stats.norm()})
