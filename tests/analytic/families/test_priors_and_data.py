"""Improper priors, mixtures, weights and summaries, against hand values and quadrature."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from families_support import example, named, summary_of, tilted
from scipy import integrate, stats

from analytic import InputError, families
from analytic.families import FAMILIES, FamilyMixture, Improper, Summary, named_prior

X = np.array([1.0, 2.0, 6.0, 3.0])  # The mean is 3, and the squares about it add up to 14.
LINE = np.c_[np.ones(4), [0.1, 0.7, 1.3, 2.9]]
XTX = [[4, 6], [6, 14]]  # Of an intercept and 0, 1, 2, 3.
REGRESSION = families.NormalInverseGammaRegression
TILTS = [families.BetaBinomial(alpha=10, beta=20), families.BetaBinomial(alpha=20, beta=10)]


def assert_same(found, expected):
    for key, value in expected.parameters().items():
        assert found.parameters()[key] == pytest.approx(value, rel=1e-9), key


@pytest.mark.parametrize(
    ("name", "label", "known", "posterior"),
    [
        ("beta-geometric", "haldane", {}, {"alpha": 4, "beta": 8}),
        ("beta-geometric", "jeffreys", {}, {"alpha": 4, "beta": 8.5}),
        ("gamma-poisson", "reference", {}, {"shape": 12.5, "rate": 4}),
        ("gamma-poisson", "flat", {}, {"shape": 13, "rate": 4}),
        ("gamma-exponential", "jeffreys", {}, {"shape": 4, "rate": 12}),
        ("pareto-uniform", "flat", {}, {"shape": 3, "minimum": 6}),
        ("normal-normal", "flat", {"known_sd": 3}, {"mean": 3, "sd": 1.5}),
        ("inverse-chi2-normal", "reference", {"known_mean": 0}, {"df": 4, "s2": 12.5}),
        ("normal-inverse-chi2-normal", "reference", {}, {"kappa": 4, "df": 3, "s2": 14 / 3}),
        ("normal-inverse-chi2-normal", "jeffreys", {}, {"mean": 3, "df": 4, "s2": 3.5}),
        ("normal-inverse-gamma-normal", "flat", {}, {"shape": 0.5, "scale": 7}),
        ("normal-gamma-normal", "reference", {}, {"shape": 1.5, "rate": 7}),
    ],
)
def test_named_priors_by_hand(name, label, known, posterior):
    found = named_prior(FAMILIES[name], label, **known).update(X).parameters()
    assert {key: found[key] for key in posterior} == pytest.approx(posterior)


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("beta-bernoulli", stats.bernoulli),
        ("beta-geometric", stats.geom),
        ("beta-negative-binomial", lambda p: stats.nbinom(4, p)),
        ("gamma-poisson", stats.poisson),
    ],
)
def test_jeffreys_prior_is_the_root_of_the_fisher_information(name, law):
    seen = example(name, 30)[1].take(slice(20))
    seen = replace(seen, exposure=None)
    (posterior,) = named(name, "jeffreys").update(seen).marginals().values()

    def log_ratio(theta, x=np.arange(400), step=1e-6):  # noqa: B008
        x = x[law(theta).pmf(x) > 0]
        score = (law(theta + step).logpmf(x) - law(theta - step).logpmf(x)) / (2 * step)
        prior = posterior.logpdf(theta) - law(theta).logpmf(seen.values).sum()
        return prior - np.log(law(theta).pmf(x) @ score**2) / 2

    assert log_ratio(0.3) == pytest.approx(log_ratio(0.8), abs=1e-6)


def test_the_reference_regression_is_least_squares():
    fit = stats.linregress(LINE[:, 1], X)
    posterior = named_prior(REGRESSION, "reference", width=2).update(X, predictors=LINE)
    df, centres, errors = posterior.entry_marginals()["coefficients"].args
    assert df == 2
    assert centres == pytest.approx([fit.intercept, fit.slope])
    assert errors == pytest.approx([fit.intercept_stderr, fit.stderr])


def test_a_prior_that_is_flat_in_one_coefficient_is_the_limit_of_proper_ones():
    rest = {"mean": [5, 1], "shape": 2, "scale": 3}
    flat = Improper(REGRESSION, precision=[[0, 0], [0, 2]], **rest)
    nearly = REGRESSION(precision=[[1e-12, 0], [0, 2]], **rest)
    assert_same(flat.update(X, predictors=LINE), nearly.update(X, predictors=LINE))
    assert repr(pickle.loads(pickle.dumps(flat))) == repr(flat)


@pytest.mark.parametrize(
    ("name", "label", "data", "conditions"),
    [
        ("beta-binomial", "haldane", [0], {"trials": 10}),
        ("dirichlet-categorical", "haldane", [0, 1, 1], {}),
        ("gamma-exponential", "jeffreys", [2, 3], {"censored": 1}),
        ("gamma-poisson", "flat", [], {}),
        ("normal-normal", "flat", [], {}),
        ("normal-normal", "flat", [1], {"weights": 0}),
        ("mvnormal-mvnormal", "flat", [], {}),
        ("normal-inverse-gamma-normal", "reference", [4], {}),
        ("normal-inverse-gamma-normal", "flat", [1, 2, 4], {}),
        ("normal-inverse-chi2-normal", "reference", [4], {}),
        ("normal-gamma-normal", "reference", [0.1] * 7, {}),
        ("normal-gamma-normal", "reference", [0.1] * 3, {"weights": [0.3, 1.1, 7]}),
        ("normal-inverse-wishart-mvnormal", "reference", [[1, 2], [3, 5]], {}),
        ("normal-inverse-wishart-mvnormal", "reference", np.outer(X, [0.1, 0.7]), {}),
        ("normal-wishart-mvnormal", "reference", np.outer(X, [0.1, 0.7]), {}),
        ("normal-wishart-mvnormal", "reference", np.c_[X, [0.1] * 4], {}),
        (REGRESSION.name, "reference", LINE @ [0.3, 1.1], {"predictors": LINE}),
        (REGRESSION.name, "reference", X, {"predictors": np.outer(LINE[:, 1], [0.1, 0.7])}),
        (REGRESSION.name, "reference", X[:2], {"predictors": LINE[:2]}),
        (REGRESSION.name, "reference", Summary(n=4, xtx=XTX, xty=[6, 14], yty=14), {}),
        (REGRESSION.name, "reference", Summary(n=4, xtx=XTX, xty=[7.8, 17.2], yty=21.26), {}),
    ],
)
def test_an_improper_posterior_is_refused(name, label, data, conditions):
    with pytest.raises(InputError, match="the posterior is improper"):
        named(name, label).update(data, **conditions)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_weight_repeats_an_observation(name):
    prior, seen = example(name, 30)
    repeats = np.arange(30) % 4
    repeated = seen.take(np.repeat(np.arange(30), repeats))
    parts = [prior.statistics(replace(seen, weights=share * repeats)) for share in (0.3, 0.7)]
    assert_same(prior.update(parts[0] + parts[1]), prior.update(repeated))
    assert prior.log_evidence(parts[0] + parts[1]) == pytest.approx(prior.log_evidence(repeated))


def test_a_power_prior_by_hand():
    posterior = TILTS[0].update([7, 3], trials=[20, 4], weights=[0.5, 1])
    assert posterior.parameters() == {"alpha": 16.5, "beta": 27.5}


def test_censored_times():
    prior, times, censored = families.GammaExponential(shape=4, rate=2), X, [0, 1, 1, 0]
    assert prior.update(times, censored=censored).parameters() == {"shape": 6, "rate": 14}

    def joint(rate):
        law = stats.expon(scale=1 / rate)
        likelihood = np.where(censored, law.sf(times), law.pdf(times)).prod()
        return stats.gamma.pdf(rate, 4, scale=0.5) * likelihood

    area = integrate.quad(joint, 0, 5, epsabs=0)[0]
    assert prior.log_evidence(times, censored=censored) == pytest.approx(np.log(area))
    beyond = prior.observations([2], censored=1)
    assert prior.log_predictive(beyond) == pytest.approx(np.log(1 / 16))


def test_an_sd_for_each_observation():
    prior, sd = families.NormalNormal(mean=0, sd=2, known_sd=7), np.array([1, 2])
    posterior = prior.update([3, 6], sd=sd)
    # The precisions are 1/4, 1 and 1/4.
    assert posterior.parameters() == pytest.approx({"mean": 3, "sd": 1.5**-0.5})
    together = stats.multivariate_normal([0, 0], 4 + np.diag(sd**2))
    assert prior.log_evidence([3, 6], sd=sd) == pytest.approx(together.logpdf([3, 6]))
    assert posterior.predictive(sd=1).var() == pytest.approx(1 + 2 / 3)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_summary_stands_for_the_data(name):
    prior, seen = example(name, 30)
    assert prior.summaries
    for form in prior.summaries:
        summary = summary_of(prior, seen, form)
        assert_same(prior.update(summary), prior.update(seen))
        if np.isnan(prior.statistics(summary).log_base):
            with pytest.raises(InputError, match="does not determine the evidence"):
                prior.log_evidence(summary)
        else:
            assert prior.log_evidence(summary) == pytest.approx(prior.log_evidence(seen))


def test_a_summary_in_other_words():
    prior = example("normal-gamma-normal", 30)[0]
    assert_same(prior.update(Summary(n=4, sum=12, variance=14 / 3)), prior.update(X))
    prior = example("gamma-poisson", 30)[0]
    assert_same(prior.update(Summary(n=4, mean=3)), prior.update(X))


def test_a_mixture_against_quadrature():
    prior = FamilyMixture.of(TILTS, [1, 1])
    posterior = prior.update([3], trials=10)

    def area(function=lambda p: 1, up_to=1):
        def joint(p):
            belief = (stats.beta.pdf(p, 10, 20) + stats.beta.pdf(p, 20, 10)) / 2
            return function(p) * belief * stats.binom.pmf(3, 10, p)

        return integrate.quad(joint, 0, up_to)[0]

    law, total = posterior.marginals()["p"], area()
    mean = area(lambda p: p) / total
    assert prior.log_evidence([3], trials=10) == pytest.approx(np.log(total))
    assert (law.mean(), law.var()) == pytest.approx((mean, area(lambda p: (p - mean) ** 2) / total))
    assert [area(up_to=p) / total for p in posterior.interval()["p"]] == pytest.approx(
        [0.025, 0.975]
    )
    assert np.mean(law.rvs(20_000, 0) < 0.5) == pytest.approx(area(up_to=0.5) / total, abs=0.01)
    new = posterior.predictive(trials=5)
    cdf = [area(lambda p, k=k: stats.binom.cdf(k, 5, p)) / total for k in range(6)]
    assert new.cdf(np.arange(6)) == pytest.approx(cdf)
    assert list(new.ppf([0.05, 0.5, 0.95])) == list(np.searchsorted(cdf, [0.05, 0.5, 0.95]))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_mixture_updates_in_batches(name):
    prior, seen = example(name, 30)
    mixture, first, rest = tilted(prior), seen.take(slice(9)), seen.take(slice(9, None))
    assert_same(mixture.update(first).update(rest), mixture.update(seen))
    stepwise = mixture.log_evidence(first) + mixture.update(first).log_evidence(rest)
    assert stepwise == pytest.approx(mixture.log_evidence(seen))


POISSON, NORMAL = families.GammaPoisson, families.NormalNormal


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Improper(POISSON, shape=1, rate=1), "this prior is proper"),
        (lambda: Improper(POISSON, shape=0, rate=-1), "rate must be at least 0"),
        (lambda: Improper(POISSON, shape=0), "needs rate"),
        (lambda: Improper(NORMAL, mean=0, sd=0, known_sd=1), "sd must be positive"),
        (lambda: named_prior(POISSON, "haldane"), "choose from 'flat', 'jeffreys', 'reference'"),
        (lambda: named_prior(NORMAL, "flat"), "needs known_sd"),
        (lambda: named_prior(REGRESSION, "flat"), "give the width"),
        (lambda: FamilyMixture.of([TILTS[0], POISSON(shape=1, rate=1)]), "of one family"),
        (lambda: FamilyMixture.of([named_prior(POISSON, "flat")]), "must be a proper member"),
        (
            lambda: FamilyMixture.of([NORMAL(mean=0, sd=1, known_sd=sd) for sd in (1, 2)]),
            "differ in their known_sd",
        ),
        (lambda: TILTS[0].update([1], trials=2, weights=-1), "a weight must be at least 0"),
        (lambda: TILTS[0].update([1], trials=2, censored=1), "takes no censored"),
        (lambda: TILTS[0].update(Summary(n=3, sum=4)), "no data have these"),
        (lambda: TILTS[0].update(Summary(n=3)), r"must give \(n, sum\), and not \(n\)"),
        (lambda: TILTS[0].update(Summary(n=3, sum=[1, 2])), "sum must be one number"),
        (lambda: TILTS[0].update(Summary(n=3, sum=1), weights=2), "already hold the weights"),
        (lambda: Summary(n=3, sd=-1), "sd must be at least 0"),
        (lambda: Summary(n=3, cov=[[1, 2], [2, 1]]), "positive semidefinite"),
        (lambda: Summary(n=3, maen=1), "did you mean 'mean'"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
