"""A right and a wrong case of each feature whose own tests are all slow, for `make test`."""

import json
from functools import cache
from pathlib import Path

import gibbs
import languages
import numpy as np
import pymc as pm
import pytest
import sampler_cases
from formulas import FORMULAS
from scipy import stats

from support import ROOT
from twinbayes import from_numpyro, verify, verify_draws, verify_formula, verify_sampler

# Counts of 3, 0 and 5 update Gamma(2, rate 0.5) to Gamma(10, rate 3.5).
calls = cache(languages.calls)
EVIDENCE = -7.691347778002
each_language = pytest.mark.parametrize("language", ["Python", "NumPyro", "Stan"])
right_and_wrong = pytest.mark.parametrize(("slip", "verdict"), [(0, "agree"), (1, "disagree")])


def rate(slip):
    return stats.gamma(10 - slip, scale=1 / 3.5)


@each_language
@right_and_wrong
def test_a_conditional(language, slip, verdict):
    assert verify(calls(language), conditionals={"rate": lambda _: rate(slip)}).verdict == verdict


@each_language
@right_and_wrong
def test_an_evidence(language, slip, verdict):
    assert verify(calls(language), log_evidence=EVIDENCE + slip).verdict == verdict


@each_language
@right_and_wrong
def test_draws_against_a_model(language, slip, verdict):
    draws = {"rate": rate(slip).rvs((4, 1000), 0)}
    assert verify_draws(draws, model=calls(language)).verdict == verdict


@right_and_wrong
def test_a_predictive_in_numpyro(slip, verdict):
    predictive = {"y": stats.nbinom(10 - slip, 3.5 / 4.5)}
    assert verify(calls("NumPyro"), predictive=predictive).verdict == verdict


@right_and_wrong
def test_a_deterministic_in_numpyro(slip, verdict):
    from numpyro import deterministic, distributions, sample

    def model():
        deterministic("wait", 1 / sample("rate", distributions.Gamma(10.0, 3.5)))

    claim = {"wait": stats.invgamma(10 - slip, scale=3.5)}
    assert verify(from_numpyro(model), claim, density_only=True).verdict == verdict


def test_numpyros_own_draws():
    result = verify(calls("NumPyro"), {"rate": rate(0)})
    assert (result.verdict, result.rounds > 0) == ("agree", True)
    draws = {"rate": result.trace.posterior["rate"].to_numpy()}
    assert verify_draws(draws, {"rate": rate(1)}).verdict == "disagree"


@pytest.mark.parametrize("role", ["sampler", "step"])
@right_and_wrong
def test_a_sampler_and_a_step_in_numpyro(role, slip, verdict):
    def sampler(data, rng):
        return sampler_cases.of_forecasts(data, rng, fault="independent" if slip else None)

    code = {role: sampler if role == "sampler" else sampler_cases.as_step(sampler)}
    model = sampler_cases.forecasts("NumPyro")
    assert verify_sampler(model, **code, simulations=300, margin=0.5, workers=1).verdict == verdict


@right_and_wrong
def test_the_models_own_sampler_on_simulated_data(slip, verdict):
    with pm.Model() as model:
        pm.CustomDist(
            "y",
            pm.Normal("mu"),
            logp=lambda y, mu: pm.logp(pm.Normal.dist(mu + 3 * slip), y),
            random=lambda mu, rng, size: rng.normal(mu, size=size),
            observed=np.zeros(3),
        )
    options = {"simulations": 60, "margin": 1.5, "workers": 1}
    assert verify_sampler(model, **options).verdict == verdict


@right_and_wrong
def test_all_conditionals_of_a_gibbs_sampler(slip, verdict):
    model, conditionals, _ = gibbs.semi_conjugate("variance" if slip else None)
    assert verify(model, conditionals=conditionals).verdict == verdict


@right_and_wrong
def test_a_continuous_predictive(slip, verdict):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=[1.0, 2.0, 3.0])
    # The slip leaves out the variance of mu.
    predictive = {"y": stats.norm(1.5, 1 if slip else 1.25**0.5)}
    assert verify(model, predictive=predictive).verdict == verdict


@right_and_wrong
def test_a_formula_for_a_conditional(slip, verdict):
    build, formula, example = FORMULAS["a_rate_as_a_scale"]

    def conditional(y, a, b):
        return {"conditionals": {"rate": lambda _: formula(y, a, b, slip)["rate"]}}

    assert verify_formula(build, conditional, example, cases=5).verdict == verdict


def test_a_markov_model_with_hidden_states_agrees(cli):
    """Its planted error is in the tests of `hmm`."""
    table, columns = ROOT / "examples/umbrella.csv", ["--symbol", "seen", "--sequence", "week"]
    options = ["--states", 2, "--density-only", "--json", "r.json"]
    assert cli("hmm", "validate", table, *columns, *options).code == 0
    assert json.loads(Path("r.json").read_text())["method"] == "enumerated"


@pytest.mark.parametrize(("shape", "code"), [(10, 0), (9, 1)])
def test_a_suites_exit_code(cli, shape, code):
    Path("s.toml").write_text(
        '[[check]]\nfamily = "gamma-poisson"\ndata = [3, 0, 5]\nprior = {shape = 2, rate = 0.5}\n'
        f"claim = {{shape = {shape}}}\ndensity_only = true\n"
    )
    assert cli("check", "s.toml").code == code
