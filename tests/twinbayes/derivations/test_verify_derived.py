"""`verify` where it rests on a derived posterior."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import textbook
from scipy import stats

from support import shared
from twinbayes import check, verify
from validation.checks.methods import by_derivation
from validation.core.draws import Draws
from validation.targets.pymc.target import PyMCTarget

SCALE = np.sqrt(0.07662 / 50)


def by_density(model, claims, **options):
    return verify(model, claims, density_only=True, **options)


def test_a_dependent_marginal_is_settled_without_sampling():
    tau = stats.gamma(5, scale=1 / 0.07662)
    assert (
        by_density(textbook.wings(), {"mu": stats.t(10, 1.814, SCALE), "tau": tau}).verdict
        == "agree"
    )
    wrong = by_density(textbook.wings(), {"mu": stats.t(8, 1.814, SCALE)})
    assert (wrong.verdict, wrong.rounds) == ("disagree", 0)
    assert "10, not 8" in wrong.reason
    assert by_density(textbook.wings(), {"mu": stats.t(10.001, 1.814, SCALE)}).verdict == "disagree"


def test_a_claim_of_the_wrong_family_is_answered_with_the_right_one():
    result = by_density(textbook.calls(), {"rate": stats.lognorm(0.3, scale=2.8)})
    assert "the posterior is rate ~ gamma(shape=10, rate=3.5)" in result.reason


@pytest.mark.parametrize(("scale", "verdict"), [(1, "agree"), (1.002, "disagree")])
def test_a_marginal_by_quadrature_settles_a_claim_within_its_error(scale, verdict):
    with pm.Model() as model:
        pm.Normal("x", 0, pm.Exponential("variance", 0.5) ** 0.5)
        pm.Potential("used", 0 * model["x"])
    assert by_density(model, {"x": stats.laplace(0, scale)}).verdict == verdict


def test_a_kernel_that_matches_an_improper_posterior_does_not_agree():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=[1.0])
    result = by_density(model, {}, log_density=lambda x: -((x["a"] + x["b"] - 1) ** 2) / 2)
    assert (result.verdict, "improper" in result.reason) == ("disagree", True)


def test_a_kernel_and_one_marginal_leave_nothing_unclaimed():
    def kernel(x):
        return 4.5 * np.log(x["tau"]) - x["tau"] * (0.07662 + 5 * (x["mu"] - 1.814) ** 2)

    result = by_density(textbook.wings(), {"mu": stats.t(10, 1.814, SCALE)}, log_density=kernel)
    assert (result.verdict, result.notes) == ("agree", ())


def test_a_derivation_is_not_paid_for_needlessly_and_its_crash_costs_nothing(monkeypatch):
    calls = []

    def crash(*arguments):
        calls.append(arguments)
        raise RuntimeError

    monkeypatch.setattr(by_derivation, "posterior_of", crash)
    assert by_density(textbook.calls(), {"rate": stats.gamma(10, scale=1 / 3.5)}).verdict == "agree"
    assert not calls
    wrong = by_density(textbook.calls(), {"rate": stats.gamma(9, scale=1 / 3.5)})
    assert ("10, not 9" in wrong.reason, len(calls)) == (True, 1)
    assert any("could not be derived, by a fault" in note for note in wrong.notes)


@pytest.mark.parametrize(("shift", "verdict"), [(0, "agree"), (0.3, "disagree")])
def test_without_claims_a_biased_sampler_is_convicted(monkeypatch, shift, verdict):
    """The posterior is a Laplace and an exponential, drawn here without any MCMC."""
    with pm.Model() as model:
        x = pm.Normal("x", 0, pm.Weibull("variance", 1, 2) ** 0.5)
        pm.Potential("used", 0 * x)

    def sample(run):
        rng, shape = np.random.default_rng(run.seed), (run.chains, run.draws)
        variance = rng.exponential(2, shape)
        return Draws(
            {"variance": variance, "x": rng.normal(shift, variance**0.5)}, {}, dict, shape, run.seed
        )

    monkeypatch.setattr(PyMCTarget, "sampler", lambda *_: sample)
    result = verify(model)
    assert result.verdict == verdict
    assert "the sampler, not the model" in result.scope
    assert ("PyMC's sampler missed" in result.reason) == bool(shift)


def test_without_claims_nothing_derived_is_no_agreement():
    result = verify(textbook.logistic(31))
    assert (result.verdict, result.rounds) == ("inconclusive", 0)
    assert "not covered: beta" in result.scope


@pytest.mark.slow
def test_without_claims_an_unrelated_mean_vouches_for_no_coefficient():
    with textbook.logistic(31) as model:
        pm.Normal("heights", pm.Normal("mean"), observed=[0.3, 1.1])
    result = verify(model)
    assert (result.verdict, result.facts["derived"]) == ("inconclusive", ["mean"])
    assert "to test beta against" in result.reason


@pytest.mark.slow
@pytest.mark.parametrize(("shift", "verdict"), [(0, "inconclusive"), (30, "disagree")])
def test_without_claims_a_partial_derivation_can_only_convict(monkeypatch, shift, verdict):
    with pm.Model() as model:
        pm.Normal("x")
        pm.Potential("tilt", pm.LKJCorr("C", n=9, eta=2).sum())

    def sample(run):
        rng, shape = np.random.default_rng(run.seed), (run.chains, run.draws)
        values = {"x": rng.normal(size=shape), "C": rng.normal(size=(*shape, 9, 9))}
        values["x"][0] += shift
        return Draws(values, {}, dict, shape, run.seed)

    monkeypatch.setattr(PyMCTarget, "sampler", lambda *_: sample)
    assert verify(model).verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "data"),
    [
        (textbook.schools, "eight-schools"),
        (textbook.rats, "rat-tumours"),
        (textbook.pumps, "pumps"),
    ],
)
def test_pymcs_sampler_agrees_on_hierarchical_models(build, data):
    verify(build(pd.read_csv(shared(f"models/{data}.csv")))).assert_agrees()


@pytest.mark.slow
def test_the_centred_schools_are_not_blamed_on_the_closed_form():
    model = textbook.schools(pd.read_csv(shared("models/eight-schools.csv")), centred=True)
    assert verify(model).verdict == "inconclusive"


@pytest.mark.slow
def test_a_suite_function_may_return_just_a_model(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pymc as pm\n"
        "def build():\n"
        "    with pm.Model() as model:\n"
        "        pm.Poisson('y', pm.LogNormal('rate'), observed=[3, 0, 5])\n"
        "    return model\n"
    )
    (tmp_path / "suite.toml").write_text('[[check]]\nfunction = "mine.py:build"\n')
    assert check(tmp_path / "suite.toml").exit_code == 0


def test_a_family_that_was_not_found_is_not_denied():
    """The rate is gamma(5, 0.75), but it is derived as a mixture over the count."""
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("n", pm.Gamma("rate", 3, 0.5)), 0.25, observed=2)
    reason = by_density(model, {"rate": stats.gamma(5, scale=1 / 0.76)}).reason
    assert f"has mean {5 / 0.75:.7g} and sd {5**0.5 / 0.75:.7g}" in reason


def test_a_wrong_claim_is_answered_from_its_own_group():
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
        pm.Poisson("y", pm.LogNormal("other"), observed=2)
    stages = set()
    claims = {"rate": stats.lognorm(0.3, scale=2.8)}
    result = by_density(model, claims, progress=lambda stage, _: stages.add(stage))
    assert "rate ~ gamma(shape=10, rate=3.5)" in result.reason
    assert [stage for stage in stages if "conditionals of" in stage] == [
        "Looking for conditionals of rate"
    ]
