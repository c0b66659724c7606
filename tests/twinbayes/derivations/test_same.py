"""`verify_same`: one model in two spellings agrees, and a slip in one of them is named."""

import languages
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

from twinbayes import InputError, verify, verify_same

Y, SIGMA = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])
TWO_NAMES = """
import pymc as pm
with pm.Model() as a:
    pm.Gamma("v", 3, 2)
with pm.Model() as b:
    pm.Gamma("w", 3, 2)
"""


def schools(form="centred", scale=5, rows=slice(None)):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, scale), pm.HalfCauchy("tau", 5)
        if form == "collapsed":
            pm.Normal("y", mu, pt.sqrt(tau**2 + SIGMA**2), observed=Y)
            return model
        if form == "non-centred":
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        else:
            theta = pm.Normal("theta", mu, tau**2 if form == "variance" else tau, shape=8)
        pm.Normal("y", theta[rows], SIGMA[rows], observed=Y[rows])
    return model


def spread(prior, name="v"):
    with pm.Model() as model:
        pm.Normal("y", 0, pt.sqrt(prior(name)), observed=Y / 10)
    return model


def by_its_log(jacobian):
    def prior(name):
        log = pm.Flat("log")
        pm.Potential("prior", pm.logp(pm.Gamma.dist(3, 2), pt.exp(log)) + jacobian * log)
        return pm.Deterministic(name, pt.exp(log))

    return spread(prior)


def gamma(name="v"):
    return spread(lambda name: pm.Gamma(name, 3, 2), name)


def horseshoe(centred, scale=1.0):
    x = np.random.default_rng(0).normal(size=(60, 250))
    with pm.Model() as model:
        sds = pm.HalfCauchy("local", 1, shape=250) * pm.HalfNormal("overall", scale)
        if centred:
            beta = pm.Normal("beta", 0, sds)
        else:
            beta = pm.Deterministic("beta", sds * pm.Normal("z", shape=250))
        pm.Bernoulli("y", logit_p=x @ beta, observed=x[:, 0] > 0)
    return model


@pytest.mark.parametrize(
    ("first", "second", "scope"),
    [
        (schools, lambda: schools("non-centred"), "joint"),
        (gamma, lambda: by_its_log(1), "joint"),
        (schools, lambda: schools("collapsed"), "marginals"),
        pytest.param(
            lambda: horseshoe(True), lambda: horseshoe(False), "joint", marks=pytest.mark.slow
        ),
    ],
    ids=["non-centred", "a log scale", "collapsed", "501 parameters"],
)
def test_two_spellings_agree(first, second, scope):
    result = verify_same(first(), second())
    result.assert_agrees()
    assert scope in result.scope


@pytest.mark.slow
@pytest.mark.parametrize("language", ["Stan", "NumPyro", "Python"])
def test_a_port_agrees_and_a_changed_prior_does_not(language):
    verify_same(schools(), languages.schools(language)).assert_agrees()
    assert "depends on mu." in verify_same(schools(scale=5.25), languages.schools(language)).reason


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (gamma, lambda: spread(lambda name: pm.InverseGamma(name, 3, 2)), "term of v,"),
        (schools, lambda: schools("variance"), "term of theta,"),
        (gamma, lambda: by_its_log(0), "depends on log"),
        (lambda: schools("non-centred"), lambda: schools(scale=5.25), "term of mu,"),
        (schools, lambda: schools(rows=slice(1, None)), "term of y,"),
        (lambda: schools("collapsed"), lambda: schools(scale=5.25), "of mu is"),
        (gamma, lambda: spread(lambda n: pm.Truncated(n, pm.Gamma.dist(3, 2), upper=2)), "zero"),
    ],
    ids=["inverse gamma", "variance", "Jacobian", "scale", "row", "derived", "support"],
)
def test_a_slip_is_named(first, second, words):
    result = verify_same(first(), second())
    assert (result.verdict, words in result.reason) == ("disagree", True), result.reason


def written(write, *arguments):
    with pm.Model() as model:
        write(*arguments)
    return model


def bounded_funnel(differs):
    theta = pm.Normal("theta", 0, pm.Uniform("tau", 0, 5 if differs else 100), shape=8)
    pm.Normal("y", theta, SIGMA, observed=Y)


def among_many(b):
    pm.Normal("y", pm.Normal("theta", 0, 10, shape=500), 0.1, observed=np.linspace(3, 8, 500))
    pm.Normal("w", b, observed=1.5)


def one_sign(differs):
    among_many((pm.HalfNormal if differs else pm.Normal)("b"))


def one_kink(differs):
    among_many(pt.maximum(pm.Normal("b"), 0) if differs else pm.Normal("b"))


def far_mode(differs):
    return pm.NormalMixture("x", [0.5, 0.5], [0, 30], 1, initval=0) if differs else pm.Normal("x")


def late_pair(differs):
    shares = 0.9 * differs * np.isin(np.arange(20), (15, 16))
    pm.Normal("x", pm.Normal(f"u{differs}") * np.sqrt(shares), np.sqrt(1 - shares))


@pytest.mark.parametrize("write", [bounded_funnel, one_sign, one_kink, far_mode, late_pair])
@pytest.mark.parametrize("first", [False, True])
def test_a_difference_in_a_part_of_the_space(write, first):
    assert verify_same(written(write, first), written(write, not first)).verdict == "disagree"


def test_a_map_that_is_not_one_to_one():
    cut = written(lambda: pm.Truncated("x", pm.Exponential.dist(1), upper=1))
    wrapped = written(lambda: pm.Deterministic("x", pm.Exponential("t", 1) % 1))
    assert verify_same(cut, wrapped).verdict != "disagree"


@pytest.mark.parametrize(("top", "verdict"), [(100, "agree"), (5, "disagree")])
def test_a_kernel_in_a_funnel(top, verdict):
    def log_density(at):
        squares = at["theta"] ** 2 / at["tau"] ** 2 + (Y - at["theta"]) ** 2 / SIGMA**2
        return -np.sum(squares / 2 + np.log(at["tau"])) if 0 < at["tau"] < top else -np.inf

    model = written(bounded_funnel, False)
    assert verify(model, log_density=log_density, density_only=True).verdict == verdict


def test_a_map_onto_part_of_the_support_is_no_reparametrisation():
    with pm.Model() as whole:
        pm.Normal("x")
    with pm.Model() as half:
        pm.Deterministic("x", 2 * pm.HalfNormal("u", 0.5))
    assert verify_same(whole, half).verdict == "disagree"


def test_equal_marginals_with_another_dependence_disagree():
    def pair(correlation, extra):
        with pm.Model() as model:
            a = pm.Normal("a")
            pm.Normal("b", correlation * a, np.sqrt(1 - correlation**2))
            pm.Normal("y", pm.Normal(extra), observed=1.0)
        return model

    assert "depend on each other" in verify_same(pair(0.3, "u"), pair(0.4, "v")).reason


def test_names(cli, tmp_path):
    with pytest.raises(InputError, match="no name in common"):
        verify_same(gamma(), gamma("w"))
    (tmp_path / "m.py").write_text(TWO_NAMES)
    assert cli("same", "m.py:a", "m.py:b", "--rename", "w=v", "--report", "r.html").code == 0
    assert "have the same posterior" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("claimed", "error", "verdict"),
    [(-7.68, 0.02, "agree"), (-7.6, 0.02, "disagree"), (20, 10, "inconclusive")],
)
def test_an_evidence_with_its_standard_error(claimed, error, verdict):
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    assert verify(model, log_evidence=claimed, log_evidence_error=error).verdict == verdict
