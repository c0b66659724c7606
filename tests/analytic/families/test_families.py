"""The contract that every family keeps, and values worked by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
from families_support import example
from scipy import integrate, stats

from analytic import InputError, families
from analytic.families import FAMILIES
from analytic.families.predictive_summary import describe_predictive


def test_the_catalogue_is_whole():
    assert len(FAMILIES) >= 28


@pytest.mark.parametrize("name", FAMILIES)
def test_batch_equals_incremental(name):
    prior, seen = example(name, 30)
    stepwise, evidence = prior, 0.0
    for part in (seen.take(slice(*span)) for span in ((0, 1), (1, 1), (1, 12), (12, 30))):
        evidence += stepwise.log_evidence(part)
        stepwise = stepwise.update(part)
    added = prior.statistics(seen.take(slice(7))) + prior.statistics(seen.take(slice(7, None)))
    for key, value in prior.update(seen).parameters().items():
        assert stepwise.parameters()[key] == pytest.approx(value, rel=1e-10)
        assert prior.update(added).parameters()[key] == pytest.approx(value, rel=1e-10)
    assert evidence == pytest.approx(prior.log_evidence(seen), rel=1e-10)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_predictive_is_a_ratio_of_evidences(name):
    prior, seen = example(name, 30)
    old, new = seen.take(slice(29)), seen.take(slice(29, 30))
    ratio = prior.log_evidence(seen) - prior.log_evidence(old)
    assert prior.update(old).log_predictive(new) == pytest.approx(ratio, abs=1e-9)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_predictive_is_normalised_and_its_cdf_is_its_integral(name):
    prior, seen = example(name, 30)
    posterior = prior.update(seen)
    for law in posterior.predictive_entries(**posterior.conditions_of(seen)):
        if prior.discrete:
            assert law.pmf(np.arange(20_000)).sum() == pytest.approx(1)
            continue
        cuts = [law.support()[0], *law.ppf([0.1, 0.5, 0.99]), law.support()[1]]
        pieces = [integrate.quad(law.pdf, *cuts[k : k + 2])[0] for k in range(4)]
        assert np.cumsum(pieces) == pytest.approx([0.1, 0.5, 0.99, 1], abs=1e-6)


@pytest.mark.parametrize("name", FAMILIES)
def test_intervals_cover_draws_from_the_marginals(name):
    prior, seen = example(name, 30)
    posterior = prior.update(seen)
    for variable, (low, high) in posterior.interval(0.8).items():
        draws = posterior.marginals()[variable].rvs(size=4000, random_state=0)
        if draws.ndim == 3:
            draws = np.einsum("kii->ki", draws)
        if name.startswith("vonmises"):
            draws = (draws - low) % math.tau + low
        assert np.mean((low < draws) & (draws < high), axis=0) == pytest.approx(0.8, abs=0.03)


ONE_PARAMETER = {
    "beta-bernoulli": lambda d, t: stats.bernoulli.logpmf(d.values, t),
    "beta-binomial": lambda d, t: stats.binom.logpmf(d.values, d.trials, t),
    "beta-geometric": lambda d, t: stats.geom.logpmf(d.values, t),
    "beta-negative-binomial": lambda d, t: stats.nbinom.logpmf(d.values, 4, t),
    "gamma-poisson": lambda d, t: stats.poisson.logpmf(d.values, t * d.exposure),
    "gamma-exponential": lambda d, t: stats.expon.logpdf(d.values, scale=1 / t),
    "gamma-gamma": lambda d, t: stats.gamma.logpdf(d.values, 2.5, scale=1 / t),
    "gamma-inverse-gamma": lambda d, t: stats.invgamma.logpdf(d.values, 3.5, scale=t),
    "gamma-pareto": lambda d, t: stats.pareto.logpdf(d.values, t, scale=1.5),
    "inverse-gamma-weibull": lambda d, t: stats.weibull_min.logpdf(
        d.values, 1.5, 0, t ** (1 / 1.5)
    ),
    "pareto-uniform": lambda d, t: stats.uniform.logpdf(d.values, 0, t),
    "normal-normal": lambda d, t: stats.norm.logpdf(d.values, t, 2),
    "inverse-gamma-normal": lambda d, t: stats.norm.logpdf(d.values, 1, np.sqrt(t)),
    "gamma-normal": lambda d, t: stats.norm.logpdf(d.values, 1, t**-0.5),
    "inverse-chi2-normal": lambda d, t: stats.norm.logpdf(d.values, 1, np.sqrt(t)),
    "vonmises-vonmises": lambda d, t: stats.vonmises.logpdf(d.values, 2, t),
}


@pytest.mark.parametrize("name", ONE_PARAMETER)
def test_evidence_matches_quadrature_in_one_dimension(name):
    prior, seen = example(name, 6)
    (law,) = prior.marginals().values()
    start = law.cdf(seen.values.max()) if name == "pareto-uniform" else 0
    area, _ = integrate.quad(
        lambda u: np.exp(ONE_PARAMETER[name](seen, law.ppf(u)).sum()),
        start,
        1,
        epsabs=0,
        epsrel=1e-7,
    )
    assert prior.log_evidence(seen) == pytest.approx(math.log(area), abs=1e-6)


def normal_and_variance(likelihood):
    def density(d, mu, log_variance):
        sd = np.exp(log_variance / 2)
        prior = stats.invgamma.pdf(sd**2, 3, scale=2) * sd**2 * stats.norm.pdf(mu, 1, sd / 2**0.5)
        return prior * math.prod(likelihood(x, mu, sd) for x in d.values)

    return density


def two_means(d, first, second):
    mu = np.stack([first, second], axis=-1)
    noise = stats.multivariate_normal(cov=[[2, 0.5], [0.5, 1]])
    prior = stats.multivariate_normal.pdf(mu, [0, 1], [[4, 1], [1, 3]])
    return prior * math.prod(noise.pdf(x - mu) for x in d.values)


def three_shares(likelihood):
    def density(d, first, second):
        p = np.stack([np.ones_like(first), np.exp(first), np.exp(second)], axis=-1)
        p /= p.sum(axis=-1, keepdims=True)
        prior = 60 * np.prod(p ** [1, 2, 3], axis=-1)
        return prior * math.prod(likelihood(x, p) for x in d.values)

    return density


TWO_PARAMETERS = {
    "normal-inverse-gamma-normal": normal_and_variance(stats.norm.pdf),
    "normal-inverse-gamma-lognormal": normal_and_variance(
        lambda x, mu, sd: stats.lognorm.pdf(x, sd, scale=np.exp(mu))
    ),
    "mvnormal-mvnormal": two_means,
    "dirichlet-categorical": three_shares(lambda x, p: p[..., int(x)]),
    "dirichlet-multinomial": three_shares(lambda x, p: stats.multinomial.pmf(x, x.sum(), p)),
}


@pytest.mark.parametrize("name", TWO_PARAMETERS)
def test_evidence_matches_quadrature_in_two_dimensions(name):
    prior, seen = example(name, 4)
    grid = np.linspace(-16, 16, 401)
    area = TWO_PARAMETERS[name](seen, *np.meshgrid(grid, grid)).sum() * 0.08**2
    assert prior.log_evidence(seen) == pytest.approx(math.log(area), abs=1e-5)


def test_regression_evidence_is_a_multivariate_student():
    prior, seen = example("normal-inverse-gamma-regression", 6)
    spread = np.eye(6) + seen.predictors @ np.linalg.inv(prior.precision) @ seen.predictors.T
    marginal = stats.multivariate_t(seen.predictors @ prior.mean, spread * 2 / 3, df=6)
    assert prior.log_evidence(seen) == pytest.approx(marginal.logpdf(seen.values))


def test_in_one_dimension_an_inverse_wishart_is_an_inverse_gamma():
    x = np.array([0.3, 2.0, -1.0])
    both = families.NormalInverseWishartMvNormal(mean=[1], kappa=2, df=6, scale=[[4]])
    scalar = families.NormalInverseGammaNormal(mean=1, kappa=2, shape=3, scale=2)
    assert both.log_evidence(x[:, None]) == pytest.approx(scalar.log_evidence(x))
    one = families.InverseWishartMvNormal(df=6, scale=[[4]], known_mean=[1])
    scalar = families.InverseGammaNormal(shape=3, scale=2, known_mean=1)
    assert one.log_evidence(x[:, None]) == pytest.approx(scalar.log_evidence(x))


def test_the_normal_as_three_books_write_it():
    # By hand: the mean is 2 and the squares about it add up to 10; the prior mean adds 5/6 x 4.
    x, squares = [1, 3, 2, 0, 4], 10 + 10 / 3
    by_variance = families.NormalInverseGammaNormal(mean=0, kappa=1, shape=2, scale=1)
    by_precision = families.NormalGammaNormal(mean=0, kappa=1, shape=2, rate=1)
    by_chi2 = families.NormalInverseChi2Normal(mean=0, kappa=1, df=4, s2=0.5)
    centre = {"mean": 5 / 3, "kappa": 6}
    assert by_precision.update(x).parameters() == pytest.approx(
        centre | {"shape": 4.5, "rate": 1 + squares / 2}
    )
    assert by_chi2.update(x).parameters() == pytest.approx(
        centre | {"df": 9, "s2": (2 + squares) / 9}
    )
    for prior in (by_precision, by_chi2):
        assert prior.log_evidence(x) == pytest.approx(by_variance.log_evidence(x))


def test_a_scaled_inverse_chi2_is_df_s2_over_a_chi2():
    law = families.InverseChi2Normal(df=5, s2=3, known_mean=0).marginals()["variance"]
    assert law.cdf(2) == pytest.approx(stats.chi2.sf(5 * 3 / 2, 5))


def test_a_wishart_has_a_scale_and_adds_the_scatter_to_its_inverse():
    prior = families.WishartMvNormal(df=3, scale=np.eye(2) / 2, known_mean=[0, 0])
    assert prior.marginals()["precision"].mean() == pytest.approx(1.5 * np.eye(2))
    # The inverse of 2 I + [[1, 1], [1, 1]].
    assert prior.update([[1, 1]]).scale == pytest.approx(np.array([[3, -1], [-1, 3]]) / 8)
    x = np.array([0.3, 2.0, -1.0])
    both = families.NormalWishartMvNormal(mean=[1], kappa=2, df=6, scale=[[1 / 4]])
    scalar = families.NormalGammaNormal(mean=1, kappa=2, shape=3, rate=2)
    assert both.log_evidence(x[:, None]) == pytest.approx(scalar.log_evidence(x))


def test_the_evidence_of_a_sequence_and_of_its_counts():
    sequence = families.DirichletCategorical(alpha=[1, 1, 1]).log_evidence([0, 0, 0, 1])
    counts = families.DirichletMultinomial(alpha=[1, 1, 1]).log_evidence([[3, 1, 0]])
    assert np.exp([sequence, counts]) == pytest.approx([1 / 60, 1 / 15])


def test_a_shift_of_1e8_leaves_the_variance_alone():
    x = np.array([0.25, 1.5, -0.75, 2.0])
    prior = families.NormalInverseGammaNormal(mean=0, kappa=1, shape=2, scale=1)
    # Half of: the sum of squares, 6.875, less 3 ** 2 / 5.
    assert replace(prior, mean=1e8).update(x + 1e8).scale == pytest.approx(1 + 5.075 / 2, rel=1e-7)


def test_the_predictive_over_an_exposure_of_ten_matches_simulation():
    posterior = families.GammaPoisson(shape=2, rate=0.5).update([3, 0, 5])
    rng = np.random.default_rng(0)
    simulated = rng.poisson(10 * rng.gamma(10, 1 / 3.5, 400_000))
    described = describe_predictive(posterior, exposure=10)
    assert described["mean"] == pytest.approx(simulated.mean(), rel=0.003)
    assert described["variance"] == pytest.approx(simulated.var(), rel=0.015)
    assert described["quantiles"]["0.5"] == np.median(simulated)


@pytest.mark.parametrize(
    ("name", "data", "conditions", "cause"),
    [
        ("beta-binomial", [9], {"trials": 5}, "9 successes in 5 trials"),
        ("beta-binomial", [1], {}, "trials"),
        ("beta-bernoulli", [0, 2], {}, r"0 or 1, but 2 is not \(entry 2\)"),
        ("beta-geometric", [0], {}, "at least 1"),
        ("gamma-poisson", [-1], {}, "-1 is not"),
        ("gamma-poisson", [2.5], {}, "2.5 is not"),
        ("gamma-poisson", [2], {"exposure": 0}, "exposure"),
        ("gamma-poisson", [2], {"trials": 3}, "takes no trials"),
        ("gamma-pareto", [1], {}, "minimum"),
        ("normal-normal", [np.nan], {}, "finite"),
        ("normal-inverse-gamma-lognormal", [0], {}, "positive"),
        ("dirichlet-categorical", [3], {}, "below 3"),
        ("mvnormal-mvnormal", [[1, 2, 3]], {}, "row of 2"),
    ],
)
def test_impossible_data_are_refused_by_name(name, data, conditions, cause):
    with pytest.raises(InputError, match=cause):
        example(name, 30)[0].update(data, **conditions)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("gamma-poisson", {"rate": 0}, "rate must be positive"),
        ("dirichlet-categorical", {"alpha": [1, -1]}, "alpha must be positive"),
        ("mvnormal-mvnormal", {"cov": [[1, 2], [2, 1]]}, "cov must be positive definite"),
        ("mvnormal-mvnormal", {"mean": [0, 0, 0]}, "differ in size"),
        ("inverse-wishart-mvnormal", {"df": 0.5}, "df must be above 1"),
    ],
)
def test_impossible_priors_are_refused_by_name(name, change, cause):
    with pytest.raises(InputError, match=cause):
        replace(example(name, 30)[0], **change)


@pytest.mark.parametrize("method", ["predictive", "predictive_entries", "update", "log_evidence"])
def test_a_misspelt_keyword_is_refused_with_the_nearest(method):
    prior = FAMILIES["gamma-poisson"](shape=2, rate=1)
    data = [] if "predictive" in method else [[3]]
    with pytest.raises(InputError, match="'exposur'; did you mean 'exposure'"):
        getattr(prior, method)(*data, exposur=2)
