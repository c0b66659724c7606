"""What chains can show although their diagnostics fail, and what to advise then."""

import numpy as np
import pymc as pm
import pytest
import textbook
import xarray as xr
from scipy import signal, stats

from twinbayes import verify, verify_draws
from validation import Settings
from validation.checks.claims import reader, unproven
from validation.core.draws import Draws
from validation.core.twin import Twin
from validation.mcmc.marginals import Marginal
from validation.result import judge

GAMMA = stats.gamma(4, scale=1 / 4.8)
LAWS = [GAMMA, stats.cauchy(), stats.beta(5, 0.2), stats.poisson(3), stats.bernoulli(0.02)]


def check(values, claim):
    return verify_draws({"x": values}, {"x": claim})


def slow_chains(law, shape, seed, correlation=0.998):
    """Return stationary chains: a Normal AR(1) process, through the quantile function."""
    noise = np.random.default_rng(seed).normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - correlation**2)
    return law.ppf(stats.norm.cdf(signal.lfilter([1], [1, -correlation], noise)))


def is_healthy(result):
    return all(each.verdict == "agree" for each in result.checks if each.kind == "diagnostic")


def with_one_chain_moved(law, distance):
    values = law.rvs((4, 1000), random_state=0)
    values[2] += distance
    return values


@pytest.mark.parametrize(
    ("values", "claim", "named"),
    [
        (stats.gamma(4, scale=4.8).rvs((1, 300), random_state=0), GAMMA, "upper tail"),
        (-GAMMA.rvs((1, 300), random_state=0), GAMMA, "support of x"),
        (with_one_chain_moved(GAMMA, 130 * GAMMA.std()), GAMMA, "upper tail"),
        (with_one_chain_moved(stats.poisson(300), -200), stats.poisson(300), "lower tail"),
        (slow_chains(stats.norm(12), (2, 50), 0), stats.norm(), "upper tail"),
        (np.tile(stats.norm(12).rvs(300, random_state=0), (40, 1)).cumsum(1), stats.norm(), "tail"),
        (stats.norm().rvs((2, 50, 3), random_state=0), stats.dirichlet([1, 2, 3]), "support of x"),
    ],
)
def test_draws_out_of_reach_need_no_healthy_chains(values, claim, named):
    result = check(values, claim)
    assert (result.verdict, is_healthy(result)) == ("disagree", False)
    assert named in result.reason


def test_one_outlier_in_slow_chains():
    values = slow_chains(GAMMA, (4, 300), 0)
    assert check(values, GAMMA).verdict == "inconclusive"
    values[1, 200] = 19
    assert check(values, GAMMA).verdict == "disagree"


@pytest.mark.parametrize("seeds", [2, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("law", LAWS)
def test_right_but_slow_chains_never_disagree(law, seeds):
    for seed in range(seeds):
        for shape in ((1, 300), (4, 2000)):
            values = slow_chains(law, shape, seed)
            for stored in (values, np.char.mod("%.3g", values).astype(float)):
                assert check(stored, law).verdict != "disagree"


def test_chains_that_never_meet_a_rare_value_may_only_be_slow():
    law = stats.bernoulli(0.01)
    assert sum(not slow_chains(law, (4, 1000), seed).any() for seed in range(20)) >= 5
    result = check(np.zeros((4, 1000)), law)
    assert result.verdict == "inconclusive"
    assert "too seldom" in result.reason


@pytest.mark.slow
def test_independent_draws_that_never_meet_a_rare_value_convict():
    with pm.Model() as model:
        pm.Deterministic("event", pm.Normal("x", shape=9).min() > 3)
    assert verify(model, {"event": stats.bernoulli(0.01)}).verdict == "disagree"


@pytest.mark.parametrize("steps", [3, 40, 250])
def test_warm_up_does_not_convict_unhealthy_chains(steps):
    values = slow_chains(GAMMA, (4, 300), 0, correlation=0.9)
    values[:, :steps] += np.linspace(50, 5, steps)
    result = check(values, GAMMA)
    assert result.verdict == "inconclusive"
    assert "if they are warm-up, leave them out" in result.reason


@pytest.mark.parametrize(("distance", "verdict"), [(50, "inconclusive"), (-50, "disagree")])
def test_a_models_stray_chain_refutes_only_a_claim_that_rules_it_out(distance, verdict):
    def sampler(run):
        values = GAMMA.rvs((run.chains, run.draws), random_state=run.seed)
        values[0] += distance
        return Draws({"x": values}, {}, dict, values.shape, run.seed)

    claims = unproven(Marginal.of("x", GAMMA, ()), reader("x"), None)
    assert judge(Twin(title="", claims=claims, sampler=sampler), Settings()).verdict == verdict


@pytest.mark.parametrize(
    ("statistic", "advice"),
    [("energy", "non-centred"), ("diverging", "non-centred"), ("reached_max_treedepth", "scaling")],
)
@pytest.mark.parametrize("shift", [0, 1])
def test_faults_of_geometry_get_advice_and_any_bias_is_stated(statistic, advice, shift):
    values, dims = slow_chains(stats.norm(shift), (4, 1000), 0, 0.9), ("chain", "draw")
    recorded = values if statistic == "energy" else values > shift
    groups = {
        "posterior": xr.Dataset({"x": (dims, values)}),
        "sample_stats": xr.Dataset({statistic: (dims, recorded)}),
    }
    result = verify_draws(xr.DataTree.from_dict(groups), {"x": stats.norm()})
    assert result.verdict == "inconclusive"
    assert advice in result.reason.partition("Try")[2]
    assert ("x: the draws are higher than they should be" in result.reason) == bool(shift)


@pytest.mark.slow
def test_centred_schools_are_told_to_reparameterise():
    table = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18]}
    result = verify(textbook.schools(table, centred=True))
    assert result.verdict == "inconclusive"
    assert "Try a non-centred parameterisation" in result.reason


@pytest.mark.slow
def test_healthy_chains_that_miss_a_mode_convict_the_sampler():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.79, 0.21], [0, 40], [1, 1], initval=0.0)
    result = verify(model)
    assert (result.verdict, is_healthy(result), result.rounds) == ("disagree", True, 2)
    assert "PyMC's sampler missed the derived posterior twice" in result.reason
