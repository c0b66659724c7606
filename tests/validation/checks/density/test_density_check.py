"""Claims on which a check of a few points goes wrong. Each right answer is worked out by hand."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytest
from scipy import special, stats
from verdicts import SEEDS, assert_always, results

from analytic.families import BetaBinomial
from twinbayes import conjugate, verify
from validation.targets.pymc.target import PyMCTarget


def test_a_kernel_has_mass_beyond_a_bound_only_if_it_falls_off_there():
    with pm.Model() as model:
        pm.Normal("y", pm.HalfFlat("mu"), 1, observed=[-0.3, 0.1, 0.2, 0.4])
    uncut, cut = stats.norm(0.1, 0.5), stats.truncnorm(-0.2, np.inf, 0.1, 0.5)
    assert_always("disagree", model, log_density=lambda x: uncut.logpdf(x["mu"]), says="mu below 0")
    assert_always("agree", model, log_density=lambda x: cut.logpdf(x["mu"]))
    assert_always("agree", model, {"mu": cut})
    with pm.Model() as model:
        pm.Exponential("x", 4)
    assert_always("agree", model, log_density=lambda x: -4 * x["x"])


def test_a_kernel_must_end_at_a_bound_that_the_data_set():
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("u", 2, 1), observed=[0.5, 3])
    assert_always("agree", model, None, lambda x: -5 * np.log(x["u"]) if x["u"] > 3 else -np.inf)
    assert_always("disagree", model, None, lambda x: -5 * np.log(x["u"]), says="u below 3")
    too_low = stats.pareto(4, scale=2)
    assert_always("disagree", model, log_density=lambda x: too_low.logpdf(x["u"]), says="below 3")


def assert_only_the_right_bound_agrees(model, law_from):
    for factor, verdict in ((1, "agree"), (0.9, "disagree"), (1.1, "disagree")):
        law = law_from(factor)
        assert_always(verdict, model, {"x": law})
        assert_always(verdict, model, log_density=lambda x, law=law: law.logpdf(x["x"]))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize("shape", [slow(0.01), 0.56, slow(2)])
@pytest.mark.parametrize("declared", [3, 0.3])
def test_a_heavy_tail_hides_no_moved_bound(shape, declared):
    with pm.Model() as model:
        pm.Potential("wall", pm.math.switch(pm.Pareto("x", shape, declared) >= 3, 0, -np.inf))
    assert_only_the_right_bound_agrees(model, lambda factor: stats.pareto(shape, scale=3 * factor))


@pytest.mark.parametrize(("low", "high"), [slow(1, 1e6), slow(1e-15, 1), (1, 1e40)])
def test_a_range_of_many_powers_of_ten_hides_no_moved_bound(low, high):
    with pm.Model() as model:
        pm.Potential("flat in the log", -pm.math.log(pm.Uniform("x", low, high)))
    assert_only_the_right_bound_agrees(model, lambda factor: stats.loguniform(low * factor, high))


@pytest.mark.parametrize(("wall", "sd"), [slow(2, 1), (20, 1), slow(20, 1e-8)])
def test_a_mode_exactly_on_a_wall_hides_no_moved_bound(wall, sd):
    with pm.Model() as model:
        pm.Potential("wall", pm.math.switch(pm.Normal("x", 0, sd) >= wall * sd, 0, -np.inf))
    assert_only_the_right_bound_agrees(
        model, lambda factor: stats.truncnorm(wall + (factor - 1) / 10, np.inf, scale=sd)
    )


def test_a_kernel_that_ends_just_past_a_declared_bound():
    with pm.Model() as model:
        pm.TruncatedNormal("x", upper=3)
    law = stats.truncnorm(-np.inf, 3.001)
    assert_always("disagree", model, log_density=lambda x: law.logpdf(x["x"]), says="above 3")


def test_not_a_number_where_there_is_mass():
    with pm.Model() as model:
        pm.Normal("x")
    assert_always("disagree", model, None, lambda x: -(np.sqrt(x["x"]) ** 4) / 2, says="nan")
    with model:
        pm.Potential("root", 1e-30 * pm.math.sqrt(model["x"] + 2))
    assert_always("disagree", model, {"x": stats.norm()}, says="nan")


def test_an_improper_posterior_has_no_right_kernel():
    with pm.Model() as model:
        pm.Potential("prior", -pm.math.log(pm.HalfFlat("s")))
    assert_always("disagree", model, log_density=lambda x: -np.log(x["s"]), says="improper")
    for successes, verdict in ((0, "disagree"), (1, "agree")):
        with pm.Model() as model:
            p = pm.Uniform("p")
            pm.Potential("haldane", -pm.math.log(p * (1 - p)))
            pm.Binomial("k", 10, p, observed=successes)

        def kernel(x, k=successes):
            return (k - 1) * np.log(x["p"]) + (9 - k) * np.log1p(-x["p"])

        assert_always(verdict, model, log_density=kernel)


def test_a_vague_but_proper_kernel_agrees():
    with pm.Model() as model:
        pm.Gamma("rate", 0.001, 0.001)
    assert_always("agree", model, None, lambda x: -0.999 * np.log(x["rate"]) - x["rate"] / 1000)


def test_a_kernel_gives_no_evidence_and_a_distribution_does():
    with pm.Model() as model:
        pm.Binomial("k", 20, pm.Beta("p", 1, 1), observed=7)
    for result in results(model, None, lambda x: np.log(x["p"] ** 7 * (1 - x["p"]) ** 13)):
        assert result.verdict == "agree"
        assert result.log_evidence_pymc in (None, pytest.approx(-np.log(21)))
    for result in results(model, {"p": stats.beta(8, 14)}):
        assert result.log_evidence_pymc == pytest.approx(-np.log(21))


@pytest.mark.parametrize(
    ("size", "cut", "rho"),
    [(2, 1.3, 0), (30, 5, 0), pytest.param(2, 4, 0.99999, marks=pytest.mark.slow)],
)
def test_a_cut_in_one_entry_of_a_joint_claim(size, cut, rho):
    cov = (1 - rho) * np.eye(size) + rho
    with pm.Model() as model:
        x = pm.MvNormal("x", np.zeros(size), cov)
    claim = {"x": stats.multivariate_normal(np.zeros(size), cov)}
    assert_always("agree", model, claim)
    with model:
        pm.Potential("cut", pm.math.switch(x[0] > cut, -np.inf, 0))
    assert_always("disagree", model, claim, says="rules out")


@pytest.mark.parametrize("factor", [2, 0.5])
def test_one_bound_among_a_thousand(factor):
    largest = np.linspace(2, 3, 1000)
    with pm.Model() as model:
        pm.Uniform(
            "y", 0, pm.Pareto("u", 2, 0.5, shape=1000, initval=2 * largest), observed=largest
        )
    assert_always("agree", model, {"u": stats.pareto(3, scale=largest)})
    wrong = stats.pareto(3, scale=largest * np.where(np.arange(1000) == 1, factor, 1))
    assert_always("disagree", model, {"u": wrong}, says="u[1]: ")


@pytest.mark.slow
def test_a_prior_left_out_beside_ten_billion_trials():
    with pm.Model() as model:
        p = pm.Beta("p", 3, 7)
        pm.Potential("k", 3e9 * pm.math.log(p) + 7e9 * pm.math.log1p(-p))
    assert_always("agree", model, {"p": stats.beta(3e9 + 3, 7e9 + 7)})
    for a, b in ((0, 0), (1, 1), (4, 7)):
        assert_always("disagree", model, {"p": stats.beta(3e9 + a, 7e9 + b)})
    for seed in SEEDS:
        claim = {"alpha": 3e9, "beta": 7e9}
        prior = BetaBinomial(alpha=3, beta=7)
        result = conjugate(prior, [3e9], trials=1e10, claim=claim, density_only=True, seed=seed)
        assert result.verdict == "disagree"


def test_independent_betas_are_not_their_dirichlet():
    alpha = np.array([2.0, 3, 4])
    for others in (alpha.sum() - alpha, 1):
        with pm.Model() as model:
            pm.Beta("p", alpha, others)
        assert_always("disagree", model, {"p": stats.dirichlet(alpha)})


def test_a_narrow_far_part_of_the_prior_that_the_claim_lacks():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.7, 0.3], [0, 1000], [1, 1e-3])
    assert_always("disagree", model, {"x": stats.norm()})


@pytest.mark.filterwarnings("ignore:Data in y", "ignore:invalid value encountered in cast")
def test_masked_observations_say_nothing():
    with pm.Model() as model:
        levels = np.ma.masked_equal([0, 0, 1, 2, 2, 2, 2, 9, 9], 9)
        pm.Categorical("y", pm.Dirichlet("p", np.ones(3)), observed=levels)
    assert_always("agree", model, {"p": stats.dirichlet([3, 2, 5])})
    assert_always("disagree", model, {"p": stats.dirichlet([5, 2, 5])}, says="alpha[0] is 3, not 5")
    with pm.Model() as model:
        pm.Bernoulli("y", pm.Beta("p", 1, 1), observed=np.array([1, 1, 0, 1, np.nan]))
    assert_always("agree", model, {"p": stats.beta(4, 2)})
    assert_always("agree", model, None, lambda x: stats.beta.logpdf(x["p"], 4, 2))
    assert_always("disagree", model, {"p": stats.beta(5, 2)})


def test_a_conditional_never_passes_for_the_marginal():
    # Only one state in forty moves x, so a few random states would all look alike.
    with pm.Model() as model:
        z = pm.DiscreteUniform("z", 0, 39)
        pm.Normal("x", pm.math.switch(pm.math.eq(z, 17), 3, 0))
    for result in results(model, {"x": stats.norm()}):
        assert result.verdict != "agree"


def test_a_marginal_beside_an_unclaimed_independent_variable():
    with pm.Model() as model:
        pm.Poisson("n", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
        pm.StudentT("y", nu=3, mu=pm.Cauchy("mu", 0, 1), observed=[1e6, 1e6 + 1])
    assert_always("agree", model, {"rate": stats.gamma(10, scale=1 / 3.5)})
    assert_always("disagree", model, {"rate": stats.gamma(9, scale=1 / 3.5)}, says="10, not 9")


def test_a_saturated_sigmoid_says_nothing_and_hides_nothing():
    with pm.Model() as model:
        pm.Binomial("k", 10, p=pm.math.sigmoid(pm.Logistic("x", 0, 1)), observed=3)
    for successes, verdict in ((4, "agree"), (5, "disagree")):

        def kernel(x, k=successes):
            return k * special.log_expit(x["x"]) + 8 * special.log_expit(-x["x"])

        assert_always(verdict, model, log_density=kernel)


@pytest.mark.parametrize(("seen", "claim"), [(0, stats.expon(scale=1 / 4)), (1, None)])
def test_one_minus_an_exponential(seen, claim):
    with pm.Model() as model:
        pm.Bernoulli("y", 1 - pm.math.exp(-pm.Exponential("x", 1)), observed=[0, 0, seen])
    if claim:
        assert_always("agree", model, {"x": claim})
    else:
        assert_always("agree", model, None, lambda x: np.log(-np.expm1(-x["x"])) - 3 * x["x"])
    assert_always("disagree", model, {"x": stats.expon(scale=1 / 3)})


def test_digits_lost_where_there_is_mass_are_inconclusive():
    with pm.Model() as model:
        # A sigmoid, in a form that PyMC does not stabilise.
        p = (1 + pm.math.tanh(pm.Flat("x") / 2)) / 2
        pm.Potential("beta", 0.01 * pm.math.log(p) + 0.01 * pm.math.log(1 - p))

    def kernel(x):
        return 0.01 * (special.log_expit(x["x"]) + special.log_expit(-x["x"]))

    assert_always("inconclusive", model, None, kernel)


def test_a_kernel_may_leave_out_a_chain_of_barren_variables():
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Normal("y", x, observed=1)
        pm.Poisson("count", pm.LogNormal("rate", x))
    assert_always("agree", model, None, lambda v: -((v["x"] - 0.5) ** 2))
    assert_always("disagree", model, None, lambda v: -((v["x"] - 0.6) ** 2))
    # A rate below 0 is impossible, so this chain favours a large x.
    with model:
        pm.Poisson("tilted", pm.Normal("maybe negative", x + 3))
    assert_always("disagree", model, None, lambda v: -((v["x"] - 0.5) ** 2))


def test_a_skew_normal():
    with pm.Model() as model:
        pm.SkewNormal("x", alpha=5)
    assert_always("agree", model, {"x": stats.skewnorm(5)})
    assert_always("disagree", model, {"x": stats.skewnorm(5.1)})


def test_an_angle_on_another_turn():
    with pm.Model() as model:
        pm.Potential("pull", 4 * pm.math.cos(pm.Uniform("a", 0, 2 * np.pi) - np.pi))
    assert_always("agree", model, {"a": stats.vonmises(4, loc=np.pi)})
    assert_always("disagree", model, {"a": stats.vonmises(4, loc=3.1)}, says="loc is 3.14159")
    with pm.Model() as model:
        pm.Potential("pull", 4 * pm.math.cos(pm.Uniform("a", 0, 4) - np.pi))
    assert_always("disagree", model, {"a": stats.vonmises(4, loc=np.pi)})


def test_single_precision():
    y = np.random.default_rng(0).normal(3, 1.1, 30)
    precision = 1 / 10**2 + 30 / 1.1**2
    with pytensor.config.change_flags(floatX="float32"):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("mu", 0, 10), 1.1, observed=y)
        for kept, verdict in ((y, "agree"), (y[1:], "disagree")):
            claim = stats.norm(kept.sum() / 1.1**2 / precision, precision**-0.5)
            assert_always(verdict, model, {"mu": claim})


def test_a_kernel_gets_integers_and_may_refuse_an_index():
    logs = np.log([0.2, 0.3, 0.5])
    with pm.Model() as model:
        pm.Categorical("z", np.exp(logs))
        pm.Truncated("k", pm.Poisson.dist(1), upper=2)
    masses = np.log([1, 1, 0.5])
    assert_always(
        "agree", model, None, lambda x: logs[x["z"]] + (masses[x["k"]] if x["k"] >= 0 else -np.inf)
    )
    assert_always("disagree", model, None, lambda x: logs[::-1][x["z"]])


def test_named_dims():
    with pm.Model(coords={"site": [("a", 1), ("b", 2)]}) as model:
        rate = pmd.Gamma("rate", 2, 1, dims="site")
        pmd.Poisson("n", rate, observed=pmd.as_xtensor(np.array([3, 0]), dims=("site",)))
    assert_always("agree", model, {"rate": stats.gamma([5, 2], scale=0.5)})
    assert_always("disagree", model, {"rate": stats.gamma([2, 5], scale=0.5)}, says="shape[0] is 5")


def test_a_probability_that_rounds_to_one():
    for gap in (1e-12, 1e-20):
        with pm.Model() as model:
            pm.Potential("pull", -np.log(gap) * pm.Bernoulli("z", 0.5))
        assert_always("agree", model, {"z": stats.bernoulli(1 / (1 + gap))})


def test_a_kernel_that_misses_a_cut_in_a_discrete_variable():
    with pm.Model() as model:
        pm.Potential("cut", pm.math.switch(pm.Binomial("k", 10, 0.5) >= 5, 0, -np.inf))
    logs = stats.binom.logpmf(np.arange(11), 10, 0.5)
    assert_always("disagree", model, None, lambda x: logs[x["k"]], says="k below 5")
    assert_always("agree", model, None, lambda x: logs[x["k"]] if x["k"] >= 5 else -np.inf)


def test_a_kernel_that_cuts_a_wide_discrete_posterior():
    with pm.Model() as model:
        pm.Binomial("seen", pm.DiscreteUniform("n", 0, 10**7), 0.01, observed=10_000)

    def kernel(x):
        return special.gammaln(x["n"] + 1) - special.gammaln(x["n"] - 9999) + x["n"] * np.log(0.99)

    assert_always("agree", model, None, kernel)
    assert_always("disagree", model, None, lambda x: kernel(x) if x["n"] < 1_010_000 else -np.inf)


def test_a_variable_on_a_surface_excuses_no_other_wall():
    with pm.Model() as model:
        pm.ZeroSumNormal("z", shape=3)
        pm.Potential("cut", pm.math.switch(pm.Normal("x") > 1, -np.inf, 0))
    assert_always("disagree", model, None, lambda v: -(v["x"] ** 2 + v["z"] @ v["z"]) / 2)


def test_an_unobserved_child_still_needs_valid_parameters():
    with pm.Model() as model:
        pm.Normal("z", 0, pm.Normal("s", initval=1))
    assert_always("agree", model, {"s": stats.halfnorm()})
    assert_always("disagree", model, {"s": stats.norm()})


def test_a_vague_posterior_is_proper_at_every_seed():
    with pm.Model() as model:
        pm.Poisson("n", pm.Gamma("rate", 0.001, 0.001), observed=[0, 0, 0])
    target = PyMCTarget(model)

    def kernel(x):
        return -0.999 * np.log(x["rate"]) - 3.001 * x["rate"]

    for seed in range(12):
        verify(target, {}, log_density=kernel, density_only=True, seed=seed).assert_agrees()


def test_a_covariance_worked_out_in_single_precision():
    precision = np.array([[3.0, 1], [1, 7]])
    with pm.Model() as model:
        pm.MvNormal("x", np.zeros(2), tau=precision)
    single = np.linalg.inv(precision).astype(np.float32)
    assert_always("agree", model, {"x": stats.multivariate_normal([0, 0], single)})
    assert_always("disagree", model, {"x": stats.multivariate_normal([0, 0], single * 1.001)})


@pytest.mark.slow
def test_an_angle_has_one_turn():
    with pm.Model() as model:
        pm.Potential("pull", 4 * pm.math.cos(pm.Uniform("a", 0, 4 * np.pi)))
    assert_always("disagree", model, {"a": stats.vonmises(4)})


def test_one_joint_state_of_several_switches():
    with pm.Model() as model:
        z, w = pm.Bernoulli("z", 0.1, shape=9), pm.Bernoulli("w", 0.5)
        matches = pm.math.eq(z, np.arange(9) % 2).all() * w
        pm.Potential("bonus", 30 * matches)

    def prior(x):
        return x["z"].sum() * np.log(1 / 9)

    def kernel(x):
        return prior(x) + 30 * x["w"] * np.array_equal(x["z"], np.arange(9) % 2)

    assert_always("disagree", model, None, prior)
    assert_always("agree", model, None, kernel)
    for result in results(model, {"z": stats.bernoulli(0.1), "w": stats.bernoulli(0.5)}):
        assert result.verdict != "agree"


def test_two_possible_states_among_too_many_to_list():
    with pm.Model() as model:
        z = pm.DiscreteUniform("z", 0, 99, shape=2, initval=[3, 4])
        possible = pm.math.eq(z, [3, 4]).all() | pm.math.eq(z, [77, 15]).all()
        pm.Potential("only", pm.math.switch(possible, 0, -np.inf))

    for result in results(model, None, lambda x: 0 if list(x["z"]) == [3, 4] else -np.inf):
        assert result.verdict != "agree"


def test_a_long_claim_whose_quantiles_have_no_formula():
    means = np.linspace(0, 1, 100)
    with pm.Model() as model:
        pm.ExGaussian("x", means, 1, nu=2)
    assert_always("agree", model, {"x": stats.exponnorm(2, means)})
    assert_always("disagree", model, {"x": stats.exponnorm(2, means + 0.01 * (means == 1))})


@pytest.mark.slow
def test_a_bound_that_comes_before_the_density_falls_is_found_from_any_seed():
    with pm.Model() as model:
        pm.Potential("cut", pm.math.switch(pm.Pareto("x", 0.01, 0.3) >= 3, 0, -np.inf))
    target, wrong = PyMCTarget(model), stats.pareto(0.01, scale=3.3)
    claim = {"log_density": lambda x: wrong.logpdf(x["x"]), "density_only": True}
    assert {verify(target, **claim, seed=seed).verdict for seed in range(30)} == {"disagree"}
