"""`derive` on discrete unknowns that are written out, against separate NumPy code."""

import itertools
from dataclasses import replace

import discrete
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from discrete import MEANS, RATES, Network, in_numpyro, in_pymc, series
from numpy.testing import assert_allclose
from scipy import sparse, special, stats

import analytic
from analytic.networks.incomplete import enumerate_posterior
from twinbayes import InputError, derive, verify, verify_draws
from validation.targets.pymc.target import PyMCTarget

SLOW = pytest.mark.slow
DRAWS = 4_000


def assert_frequencies(events, chances):
    """Each of the events' frequencies passes a binomial test at one in a million."""
    low, high = stats.binom.interval(1 - 1e-6, len(events), np.clip(chances, 0, 1))
    assert np.all((low <= events.sum(axis=0)) & (events.sum(axis=0) <= high))


def means_of(exact, names):
    return np.hstack([exact.marginals[name].mean() for name in names])


@SLOW
def test_the_counts_of_genfers_paper():
    exact = derive(discrete.population())
    assert exact.method == "exact"
    assert exact.log_evidence == pytest.approx(-13.0485867, abs=1e-7)
    assert means_of(exact, ["kept4", "new4"]).sum() == pytest.approx(194.2752284, abs=1e-7)
    last = exact.sample(DRAWS)["N4"]
    assert abs(last.mean() - 194.2752284) < 5 * last.std() / np.sqrt(DRAWS)


def test_counts_get_windows_that_leave_out_no_mass():
    first, arrivals, counted = 9.0, (14.0, 5.0), (7, 1)
    exact, n = derive(discrete.population(first, arrivals, counted)), np.arange(200)
    masses = stats.poisson.pmf(n, first)
    for rate, seen in zip(arrivals, counted, strict=True):
        kept = masses @ stats.binom.pmf(n, n[:, None], 0.2636)
        masses = np.convolve(kept, stats.poisson.pmf(n, rate))[:200] * stats.binom.pmf(seen, n, 0.2)
    assert exact.method == "exact"
    assert exact.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-11)
    mean = masses @ n / masses.sum()
    assert means_of(exact, ["kept2", "new2"]).sum() == pytest.approx(mean, abs=1e-11)


@SLOW
def test_windows_follow_an_unknown_rate():
    seen, n = np.array([[3, 5], [0, 1], [9, 6], [4, 4], [2, 5]]), np.arange(200)
    with pm.Model() as model:
        sizes = pm.Poisson("sizes", pm.Gamma("rate", 4, 0.5), shape=5, initval=np.full(5, 10))
        pm.Binomial("seen", sizes[:, None], 0.3, observed=seen)
    exact, rates = derive(model), np.linspace(0.02, 60, 3_000)
    either = stats.binom.pmf(seen[..., None], n, 0.3).prod(axis=1)
    terms = stats.poisson.pmf(n, rates[:, None, None]) * either
    masses = 0.02 * stats.gamma.pdf(rates, 4, scale=2) * terms.sum(axis=2).prod(axis=1)
    assert exact.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-8)
    expected = masses @ (terms @ n / terms.sum(axis=2)) / masses.sum()
    assert_allclose(exact.marginals["sizes"].mean(), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("language", "size", "read"),
    [
        (in_pymc, 14, [2, 5, 7]),
        pytest.param(in_pymc, 40, None, marks=SLOW),
        pytest.param(in_numpyro, 40, None, marks=SLOW),
        pytest.param(in_pymc, 40, [3, 11, 17, 20], marks=SLOW, id="most are barren"),
    ],
)
def test_a_network_of_scalars(language, size, read):
    network, rates = Network(size, read), np.array(RATES)[:, None]
    exact, names = derive(language(network.write, False)), [f"x{k}" for k in range(size)]
    (total,) = network.total(*rates)
    chances = np.hstack([network.total(*rates, on=k) for k in range(size)]) / total
    assert (exact.method, exact.log_evidence) == ("exact", pytest.approx(np.log(total), abs=1e-11))
    assert_allclose(means_of(exact, names), chances, atol=1e-12)
    draws = exact.sample(DRAWS)
    assert_frequencies(np.transpose([draws[name] for name in names]), chances)


@SLOW
@pytest.mark.parametrize("language", [in_pymc, in_numpyro])
def test_a_network_with_two_unknown_rates(language):
    network, (x, weights) = Network(40), special.roots_sh_legendre(30)
    exact, weights = derive(language(network.write, True)), weights * stats.beta.pdf(x, 2, 8)
    # The integrand is a polynomial of a degree that this rule takes exactly.
    rates, prior = np.reshape(np.meshgrid(x, x), (2, -1)), np.outer(weights, weights).ravel()
    masses = prior * network.total(*rates)
    sums = [*rates @ masses, *(prior @ network.total(*rates, on=k) for k in range(40))]
    assert (exact.method, exact.error < 1e-5) == ("quadrature", True)
    assert exact.log_evidence == pytest.approx(np.log(masses.sum()), abs=exact.error)
    found = means_of(exact, ["miss", "alarm", *(f"x{k}" for k in range(40))])
    assert_allclose(found, sums / masses.sum(), atol=exact.error / 20)


def assert_within_the_error(exact, expected, parameters, labels):
    """A parameter's error is in its sds, and a label's is that of its probability."""
    log_evidence, means, sds, chances = expected
    assert abs(exact.log_evidence - log_evidence) < exact.error
    assert np.all(np.abs(means_of(exact, parameters) - means) < exact.error * sds)
    assert_allclose(means_of(exact, labels), chances, atol=exact.error)
    draws = exact.sample(DRAWS)
    assert_frequencies(np.column_stack([draws[name] for name in labels]), chances)


CHAINS = {
    "scalars": lambda y: in_pymc(discrete.chain_of_scalars, y),
    "a vector": discrete.chain_as_a_vector,
    "a NumPyro vector": lambda y: discrete.chain_in_numpyro(y, scanned=False),
    "a NumPyro scan": lambda y: discrete.chain_in_numpyro(y, scanned=True),
}


@SLOW
@pytest.mark.parametrize("spelling", CHAINS)
def test_a_hidden_markov_model_of_200_steps(spelling):
    exact = derive(CHAINS[spelling](y := series(200)))
    assert (exact.method, exact.error < 0.002) == ("qmc", True)
    states = [name for name in exact.marginals if name.startswith("z")]
    assert_within_the_error(exact, discrete.chain_posterior(y), ["mu", "stay"], states)


@SLOW
@pytest.mark.parametrize("language", [in_pymc, in_numpyro])
def test_a_mixture_of_200_rows(language):
    exact = derive(language(discrete.mixture, y := series(200)))
    assert exact.method == "qmc"
    assert_within_the_error(exact, discrete.mixture_posterior(y), ["mu", "w", "sigma"], ["z"])


@SLOW
def test_a_small_mixture_is_not_collapsed_into_too_long_a_sum():
    assert derive(in_pymc(discrete.mixture, series(14))).method == "qmc"


def switching(y):
    """Two series share the chance that a state lasts, and the rate of a count depends on that."""
    with pm.Model() as model:
        stay = pm.Beta("stay", 8, 2)
        z, moves = (
            pm.Bernoulli("z", 0.5, shape=y.shape),
            pt.stack([[stay, 1 - stay], [1 - stay, stay]]),
        )
        pm.Potential("steps", pt.log(2 * moves[z[:, :-1], z[:, 1:]]).sum())
        pm.Normal("y", pt.as_tensor(MEANS)[z], 1, observed=y)
        pm.Poisson("count", stay * pm.Gamma("rate", 3, 1), observed=4)
    return model


def test_chains_beside_a_conjugate_rate_under_quadrature():
    y, (x, weights) = series(24).reshape(2, 12), special.roots_sh_legendre(40)
    exact = derive(switching(y))
    each = [discrete.forward_backward(row, np.tile(MEANS, (40, 1)), np.c_[x, x]) for row in y]
    masses = weights * stats.beta.pdf(x, 8, 2) * stats.nbinom.pmf(4, 3, 1 / (1 + x))
    masses *= np.exp(sum(logs for logs, _ in each))
    assert exact.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-9)
    masses /= masses.sum()
    assert_allclose(exact.marginals["z"].mean(), [masses @ p for _, p in each], atol=1e-9)
    assert exact.marginals["rate"].mean() == pytest.approx(masses @ (7 / (1 + x)), abs=1e-9)
    # A table for each entry would say that they are independent.
    with pytest.raises(InputError, match="no distribution of a known family"):
        exact.conditional("z", {"stay": 0.8, "rate": 3})


def lattice(rows, columns):
    with pm.Model() as model:
        spins = 2 * pm.Bernoulli("z", 0.4, shape=(rows, columns)) - 1
        bonds = (spins[1:] * spins[:-1]).sum() + (spins[:, 1:] * spins[:, :-1]).sum()
        pm.Potential("bonds", 0.3 * bonds)
    return model


@pytest.fixture(scope="module")
def small_lattice():
    """Every state of 3 x 5 spins, and its log density."""
    z = np.reshape([*itertools.product([0, 1], repeat=15)], (-1, 3, 5))
    bonds = sum((1 - 2 * np.abs(np.diff(z, axis=axis))).sum(axis=(1, 2)) for axis in (1, 2))
    return z, stats.bernoulli.logpmf(z, 0.4).sum(axis=(1, 2)) + 0.3 * bonds


def test_draws_have_the_joint_distribution(small_lattice):
    (z, logs), exact = small_lattice, derive(lattice(3, 5))
    assert "by variable elimination" in str(exact)
    assert exact.log_evidence == pytest.approx(special.logsumexp(logs), abs=1e-11)
    drawn, z = exact.sample(DRAWS)["z"].reshape(-1, 15), z.reshape(-1, 15)
    together = np.einsum("s,si,sj->ij", special.softmax(logs), z, z)
    assert_frequencies(drawn[:, None] * drawn[..., None], together)


def test_draws_and_claims_are_verified_against_it(small_lattice):
    z, logs = small_lattice
    shares, rng = special.softmax(logs), np.random.default_rng(0)
    for power, verdict in ((1.0, "agree"), (0.7, "disagree")):
        draws = z[rng.choice(len(z), (4, 1_000), p=special.softmax(power * logs))]
        assert verify_draws({"z": draws}, model=lattice(3, 5)).verdict == verdict
    for shift, verdict in ((0, "agree"), (0.001, "disagree")):
        claim = stats.bernoulli(np.tensordot(shares, z, 1) + shift)
        assert verify(lattice(3, 5), {"z": claim}, density_only=True).verdict == verdict


@SLOW
def test_pymcs_own_sampler_agrees():
    verify(switching(series(24).reshape(2, 12))).assert_agrees()


class Misread(PyMCTarget):
    """One term of the Potential is said not to read one of its two entries."""

    @property
    def factors(self):
        def planted(factor):
            flags = factor.entries_read("z").toarray()
            flags[3, flags[3].argmax()] = False
            return replace(factor, entries_read=lambda _: sparse.csr_array(flags))

        return [planted(f) if f.name == "bonds" else f for f in super().factors]


def test_a_planted_error_in_the_entries_read_gives_no_wrong_number(small_lattice):
    summed = derive(Misread(lattice(3, 5)))
    assert "by a sum over its values" in str(summed)
    assert summed.log_evidence == pytest.approx(special.logsumexp(small_lattice[1]), abs=1e-11)
    assert derive(Misread(lattice(3, 10))).method == "partial"


def test_too_large_a_treewidth_is_refused_with_little_work():
    exact = derive(lattice(30, 30))
    assert "in turn needs tables of more than 50,000,000 cells" in exact.stopped[0]
    assert exact._derived.core.whole.effort.spent < 1e7


@pytest.mark.parametrize(("forbidden", "method"), [(-np.inf, "exact"), (0.0, "partial")])
def test_a_term_may_be_undefined_only_in_a_state_that_another_forbids(forbidden, method):
    with pm.Model() as model:
        steps = pt.diff(pm.Bernoulli("z", 0.5, shape=30, initval=np.zeros(30, dtype=int)))
        pm.Potential("rising", pt.switch(steps < 0, forbidden, 0.0))
        pm.Potential("weight", pt.log(1 + 2 * steps))
    exact = derive(model)
    assert exact.method == method
    # Two sequences are level, and 29 rise once.
    assert exact.log_evidence in (None, pytest.approx(np.log((2 + 29 * 3) / 2**30)))


def test_a_naive_network_with_missing_labels_equals_the_closed_form():
    states = {"play": ["no", "yes"], "sky": ["sun", "rain", "fog"], "wind": ["weak", "strong"]}
    rng, missing = np.random.default_rng(0), np.array([2, 7, 11, 19])
    codes = {name: rng.integers(len(own), size=24) for name, own in states.items()}
    with pm.Model() as model:
        p = pm.Dirichlet("p_play", np.ones(2))
        gaps = pm.Categorical("gaps", p, shape=len(missing))
        pm.Categorical("play", p, observed=np.delete(codes["play"], missing))
        labels = pt.as_tensor(codes["play"])[missing].set(gaps)
        for name in ("sky", "wind"):
            table = pm.Dirichlet(f"p_{name}", np.ones((2, len(states[name]))))
            pm.Categorical(name, table[labels], observed=codes[name])
    cases = [{name: states[name][own[k]] for name, own in codes.items()} for k in range(24)]
    for k in missing:
        del cases[k]["play"]
    network = analytic.Network.naive(states, "play")
    complete = network.code([case for case in cases if "play" in case])
    unlabelled = network.code([cases[k] for k in missing])
    closed = enumerate_posterior(analytic.NetworkPosterior.fit(network, complete), unlabelled)
    exact = derive(model)
    assert exact.method == "exact"
    assert exact.log_evidence == pytest.approx(closed.log_evidence(), abs=1e-10)
    chances = np.exp(closed.log_marginal(["play"], network.code([{}])))
    assert_allclose(exact.marginals["p_play"].mean(), chances.ravel(), atol=1e-10)
    assert exact.sample(10)["gaps"].shape == (10, 4)
