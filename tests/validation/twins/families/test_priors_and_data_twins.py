"""PyMC agrees with improper priors, mixtures, weights and summaries, and catches slips in each."""

from dataclasses import replace

import numpy as np
import pytest
from families_support import each_family, example, known_of, named, summary_of, tilted

from analytic import families
from analytic.distributions.scipy_adapter import SciPyMixture
from analytic.families import FAMILIES, FamilyMixture, Improper, Summary, named_prior
from analytic.families.improper import prior_names
from analytic.families.statistics import Scatter, Sums
from twinbayes import InputError, conjugate

X = [1, 2, 6, 3]
TILTS = FamilyMixture.of([families.BetaBinomial(alpha=a, beta=30 - a) for a in (10, 20)])
ONLY_BY_NAME = ("normal-normal", "mvnormal-mvnormal")


def exactly(prior, data, **options):
    return conjugate(prior, data, density_only=True, **options)


def failed(result):
    return {check.name for check in result.checks if check.verdict == "disagree"}


def with_every_level(name):
    seen = example(name, 30)[1]
    return replace(seen, values=np.arange(30.0) % 3) if "categorical" in name else seen


@pytest.mark.parametrize("name", each_family("inverse-gamma-normal"))
def test_named_priors_agree(name):
    for label in prior_names(FAMILIES[name]):
        prior = named(name, label)
        result = exactly(prior, with_every_level(name))
        result.assert_agrees()
        assert (result.log_evidence is None) == isinstance(prior, Improper)
        assert (result.log_evidence_pymc is None) == isinstance(prior, Improper)


@pytest.mark.parametrize(
    "name",
    each_family(among=[n for n in FAMILIES if n not in ONLY_BY_NAME]),
)
def test_limits_of_the_parameters_agree(name):
    proper = example(name, 30)[0]
    given = proper.parameters()
    for key in given.keys() - {"mean", "direction"} - ({"scale"} if "df" in given else set()):
        prior = Improper(type(proper), **given | {key: 0 * given[key]}, **known_of(proper))
        exactly(prior, with_every_level(name)).assert_agrees()


@pytest.mark.parametrize(
    ("name", "slip"),
    [
        ("beta-geometric", {"alpha": 0, "beta": 1}),
        ("gamma-poisson", {"shape": 0}),
        ("normal-inverse-gamma-normal", {"shape": 0}),
        ("normal-inverse-gamma-regression", {"shape": -0.5}),
        ("normal-wishart-mvnormal", {"df": 0}),
    ],
)
def test_a_wrong_limit_for_a_name_is_caught(name, slip, monkeypatch):
    monkeypatch.setattr(FAMILIES[name], "_named", lambda width: {"jeffreys": slip})
    assert failed(exactly(named(name, "reference"), example(name, 30)[1])) == {"joint density"}


@pytest.mark.parametrize("name", each_family("pareto-uniform"))
def test_weights_agree(name):
    prior, seen = example(name, 30)
    weights = np.random.default_rng(0).uniform(0, 2, 30)
    weights[np.unravel_index(seen.values.argmax(), seen.values.shape)[0]] = 0
    result = exactly(prior, seen.values, **seen.conditions, weights=weights)
    result.assert_agrees()
    assert result.log_evidence_pymc == pytest.approx(result.log_evidence)


def test_weights_that_are_left_out_are_caught(monkeypatch):
    prior = families.GammaPoisson(shape=2, rate=0.5)
    monkeypatch.setattr(Sums, "scaled", lambda self, weight: self)
    assert exactly(prior, X, weights=0.5).verdict == "disagree"


def test_a_censored_time_counted_as_an_event_is_caught(monkeypatch):
    prior, censored = families.GammaExponential(shape=4, rate=2), [0, 1, 1, 0]
    exactly(prior, X, censored=censored).assert_agrees()
    exactly(prior, prior.statistics(X, censored=1)).assert_agrees()
    monkeypatch.setattr(type(prior), "_summarise", lambda _, d: Sums.of(len(d), d.values.sum()))
    assert exactly(prior, X, censored=censored).verdict == "disagree"


def test_one_sd_for_all_is_caught(monkeypatch):
    prior, sd = families.NormalNormal(mean=0, sd=2, known_sd=1), [1, 2, 0.5, 3]
    exactly(prior, X, sd=sd).assert_agrees()
    right = type(prior)._summarise
    monkeypatch.setattr(type(prior), "_summarise", lambda f, d: right(f, replace(d, sd=None)))
    assert exactly(prior, X, sd=sd).verdict == "disagree"


@pytest.mark.parametrize("name", each_family("gamma-poisson"))
def test_summaries_agree(name):
    prior, seen = example(name, 30)
    for form in prior.summaries:
        result = exactly(prior, summary_of(prior, seen, form))
        result.assert_agrees()
        assert result.log_evidence_pymc in (None, pytest.approx(prior.log_evidence(seen)))
        assert (result.log_evidence is None) == (result.log_evidence_pymc is None)


@pytest.mark.slow
def test_a_summary_far_from_zero_is_not_refuted_by_its_stand_ins_rounding():
    prior = named_prior(families.NormalGammaNormal, "reference")
    exactly(prior, Summary(n=1e6, mean=1e8, sd=1)).assert_agrees()
    # Here the mean's posterior is only some hundreds of floats wide.
    assert exactly(prior, Summary(n=1e6, mean=1e8, sd=0.01)).verdict != "disagree"


@pytest.mark.slow
def test_summaries_at_extreme_rates():
    exactly(families.GammaPoisson(shape=1, rate=1), Summary(n=2e9, sum=3e9)).assert_agrees()
    prior = named_prior(families.GammaExponential, "jeffreys")
    exactly(prior, Summary(n=10, sum=1e-6)).assert_agrees()


def test_haldanes_prior_with_a_level_seen_once():
    prior = named_prior(families.DirichletCategorical, "haldane", width=3)
    exactly(prior, [0, 1, 1, 2]).assert_agrees()


def test_an_sd_read_with_the_divisor_n_is_caught(monkeypatch):
    right = Scatter.from_moments
    monkeypatch.setattr(
        Scatter, "from_moments", lambda n, mean, cov, base: right(n, mean, cov * n / (n - 1), base)
    )
    prior = named_prior(families.NormalInverseChi2Normal, "reference")
    assert exactly(prior, Summary(n=66, mean=26.2, sd=10.8)).verdict == "disagree"


@pytest.mark.parametrize("name", each_family())
def test_mixtures_agree(name):
    prior, seen = example(name, 30)
    result = exactly(tilted(prior), seen.take(slice(6)))
    result.assert_agrees()
    assert result.log_evidence_pymc == pytest.approx(result.log_evidence)
    assert result.facts["not_checked"] == []


def test_a_mixture_that_keeps_its_prior_weights_is_caught(monkeypatch):
    monkeypatch.setattr(FamilyMixture, "reweighted", lambda self, evidences: self)
    result = exactly(TILTS, Summary(n=10, sum=3))
    assert failed(result) == {"weights"}
    # So that no table or figure calls it exact.
    assert result.claimed


@pytest.mark.slow
def test_slips_in_a_mixtures_printed_numbers_are_caught(monkeypatch):
    def averaged(method):
        def slip(self, *given):
            each = [getattr(part, method)(*given) for part in self.mixture.components]
            return np.tensordot(self.mixture.weights, each, 1)

        return slip

    for method in ("var", "ppf"):
        monkeypatch.setattr(SciPyMixture, method, averaged(method))
    assert failed(exactly(TILTS, [3], trials=10)) == {"interval of p", "variance of new x"}


def test_claims_about_a_mixture():
    # By hand: B(13, 27) / B(23, 17) is 26! 12! / (22! 16!), which is 115 / 14.
    right = [{"weight": 115 / 129, "alpha": 13}, {"weight": 14 / 129, "beta": 17}]
    exactly(TILTS, [3], trials=10, claim=right).assert_agrees()
    wrong = exactly(TILTS, [3], trials=10, claim=[{"weight": 0.5}, {"beta": 18}])
    assert failed(wrong) == {"claimed weights", "component 2: joint density"}
    assert "weight 1 is 0.891472868217, not 0.5" in wrong.reason
    with pytest.raises(InputError, match="2 components"):
        exactly(TILTS, [3], trials=10, claim=right[:1])


def test_a_mixture_and_its_claim_are_shown():
    subject = exactly(TILTS, [3], trials=10, claim=[{"weight": 0.5}, {"beta": 18}]).subject
    (answer,), belief, (replicated,) = subject.answers, subject.beliefs[0], subject.replicated
    assert answer.exact[0].right.keywords["p"] == pytest.approx([115 / 129, 14 / 129])
    assert answer.claimed[0].right.keywords["p"] == pytest.approx([0.5, 14 / 129])
    assert belief.differs.all()
    assert list(replicated.predicted) == ["predictive, claimed", "predictive, exact"]


@pytest.mark.slow
def test_a_mixture_whose_modes_no_sampler_would_cross():
    spikes = [families.NormalNormal(mean=mean, sd=0.01, known_sd=10) for mean in (-5, 5)]
    result = exactly(FamilyMixture.of(spikes), [1])
    result.assert_agrees()
    assert result.facts["posterior"]["weight"][1] == pytest.approx(1 / (1 + np.exp(-0.1)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "conditions"),
    [
        (named_prior(families.BetaBinomial, "haldane"), {"trials": 8, "weights": [1, 0.5, 0, 2]}),
        (TILTS, {"trials": 8}),
        (named_prior(families.GammaExponential, "jeffreys"), {"censored": [0, 1, 1, 0]}),
        (named_prior(families.NormalNormal, "flat", known_sd=1), {"sd": [1, 2, 0.5, 3]}),
        (named_prior(families.NormalGammaNormal, "reference"), {"weights": 3}),
        (named_prior(families.ParetoUniform, "reference"), {}),
        (named_prior(families.VonMisesVonMises, "flat", known_concentration=2), {}),
    ],
)
def test_the_draws_agree(prior, conditions):
    result = conjugate(prior, X, **conditions)
    result.assert_agrees()
    assert result.traces


@pytest.mark.slow
@pytest.mark.parametrize("name", ["normal-inverse-gamma-regression", "normal-wishart-mvnormal"])
def test_the_draws_of_vectors_agree(name):
    conjugate(named(name, "reference"), example(name, 30)[1]).assert_agrees()
