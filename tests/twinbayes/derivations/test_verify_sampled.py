"""Checks against a posterior from quasi-Monte Carlo allow for its error, and use every witness."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from analytic.derivation import solve
from twinbayes import derive, verify, verify_draws
from validation.core.draws import Draws
from validation.targets.pymc.target import PyMCTarget

SLOW = pytest.mark.slow
FIRST, NEEDLE = stats.logistic(), stats.norm(41.3, 1e-3)


def chain(share_of_needle=0.0):
    """Each variable is the one before it plus logistic noise, so the evidence is 1."""
    with pm.Model() as model:
        a, b, c = (pm.Flat(name) for name in "abc")
        noise = pm.logp(pm.Logistic.dist(0, 1), pm.math.stack([a, b - a, c - b])).sum()
        if share_of_needle:
            place = pm.math.stack([a, b - 9, c + 7])
            needle = pm.logp(pm.Normal.dist(*NEEDLE.args), place).sum()
            noise = pm.math.logaddexp(
                noise + np.log1p(-share_of_needle), needle + np.log(share_of_needle)
            )
        pm.Potential("density", noise)
    return model


def draws(shape=(4, 1000), share_of_needle=0.0, seed=0):
    rng = np.random.default_rng(seed)
    values = FIRST.rvs((*shape, 3), random_state=rng).cumsum(axis=-1)
    there = NEEDLE.rvs((*shape, 3), random_state=rng) + np.array([0, 9, -7])
    values = np.where(rng.random((*shape, 1)) < share_of_needle, there, values)
    return {name: values[..., k] for k, name in enumerate("abc")}


@pytest.mark.parametrize(("shift", "verdict"), [(0, "agree"), (0.3, "disagree")])
def test_given_draws(shift, verdict):
    given = draws()
    given["c"] += shift * np.sqrt(3) * FIRST.std()
    result = verify_draws(given, model=chain())
    assert (result.verdict, result.method) == (verdict, "qmc")


@SLOW
@pytest.mark.parametrize(("stated", "verdict"), [(0.02, "agree"), (1e-6, "disagree")])
def test_many_draws_are_not_blamed_for_the_stated_error(monkeypatch, stated, verdict):
    sampled = solve.sampled

    def off_by_its_error(density, hints):
        nodes = sampled(density, hints)
        nodes.points["a"][:] += 0.02 * FIRST.std()
        return replace(nodes, error=stated)

    monkeypatch.setattr(solve, "sampled", off_by_its_error)
    assert verify_draws({"a": draws((4, 250_000))["a"]}, model=chain()).verdict == verdict


@pytest.mark.parametrize(("claimed", "verdict"), [(0.0, "agree"), (0.01, "disagree")])
def test_an_evidence(claimed, verdict):
    assert verify(chain(), log_evidence=claimed).verdict == verdict


@pytest.mark.parametrize(("location", "verdict"), [(0, "inconclusive"), (0.1, "disagree")])
def test_a_claim_is_refuted_without_draws_but_not_proved(location, verdict):
    assert verify(chain(), {"a": stats.logistic(location)}, density_only=True).verdict == verdict


def test_a_claim_at_a_missed_mode_is_a_witness():
    with pm.Model() as model:
        x, noise = pm.Flat("x"), pm.Flat("noise")
        decoy = pm.logp(pm.Logistic.dist(), x) - 40
        pm.Potential("density", pm.math.logaddexp(decoy, pm.logp(pm.Normal.dist(*NEEDLE.args), x)))
        pm.Potential("dependent", pm.logp(pm.Normal.dist(x), noise))
    for claim, verdict in ((NEEDLE, "agree"), (stats.norm(41.3, 2e-3), "disagree")):
        assert verify(model, {"x": claim}, density_only=True).verdict == verdict


@SLOW
@pytest.mark.parametrize(("scale", "verdict"), [(1, "agree"), (1.3, "disagree")])
def test_a_predictive(scale, verdict):
    """The datum bears on the chain too weakly to move it, so a replicate follows its own noise."""
    with chain() as model:
        pm.Normal("y", 1e-6 * pm.math.tanh(model["c"]), 1, observed=0.0)
    assert verify(model, predictive={"y": stats.norm(0, scale)}).verdict == verdict


def test_only_the_known_digits_are_printed():
    exact = derive(chain())
    row = next(line for line in str(exact).splitlines() if line.startswith("  a "))
    mean, sd = row.split()[1:3]
    assert [float(mean), float(sd)] == pytest.approx([0, FIRST.std()], abs=2e-3)
    assert max(len(number.partition(".")[2]) for number in (mean, sd)) <= 4


def test_draws_at_a_missed_mode_are_a_witness():
    assert verify_draws(draws(share_of_needle=0.3), model=chain(0.3)).verdict == "agree"
    assert verify_draws(draws(share_of_needle=0.6), model=chain(0.3)).verdict == "disagree"


@SLOW
def test_the_models_own_sampler_is_a_witness(monkeypatch):
    def sample(run):
        shape = run.chains, run.draws
        return Draws(draws(shape, 0.3, run.seed), {}, dict, shape, run.seed)

    monkeypatch.setattr(PyMCTarget, "sampler", lambda *_: sample)
    assert verify(chain(0.3)).verdict == "agree"


@SLOW
def test_nuts_agrees():
    result = verify(chain())
    assert (result.verdict, result.method) == ("agree", "qmc")
