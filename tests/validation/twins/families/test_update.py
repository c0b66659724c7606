from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from families_support import EVERY_FAMILY, example
from scipy import stats

from analytic import families
from analytic.families import FAMILIES
from twinbayes import InputError, conjugate
from validation.checks.methods.by_derivation import Derivation

front = import_module("twinbayes.derivations.conjugate")
POISSON, CALLS = families.GammaPoisson(shape=2, rate=0.5), [3, 0, 5]
# By hand, after DATA: kappa 6, mean 5/3, shape 4.5, scale 23/3.
NORMAL = families.NormalInverseGammaNormal(mean=0, kappa=1, shape=2, scale=1)
DATA = [1, 3, 2, 0, 4]
MU = stats.t(9, 5 / 3, np.sqrt(23 / 81))
ONE_OF_EACH_KIND = [
    "gamma-poisson",
    "beta-geometric",
    "dirichlet-multinomial",
    "pareto-uniform",
    "vonmises-vonmises",
    "normal-inverse-wishart-mvnormal",
    "normal-inverse-gamma-regression",
]


def exactly(prior, data, **options):
    return conjugate(prior, data, density_only=True, **options)


def failed(result):
    return {check.name for check in result.checks if check.verdict == "disagree"}


@pytest.mark.parametrize("name", EVERY_FAMILY)
def test_statistics_stand_for_the_data_and_every_number_is_checked(name):
    prior, seen = example(name, 30)
    summed = prior.statistics(seen.take(slice(11))) + prior.statistics(seen.take(slice(11, None)))
    result = exactly(prior, summed)
    result.assert_agrees()
    assert result.log_evidence_pymc == pytest.approx(prior.log_evidence(seen), abs=1e-6)
    assert "summarising of the data into these statistics was not checked" in result.scope
    # The log-t's mean is infinite through a tail that starts further out than the integral goes.
    assert result.facts["not_checked"] == (["predictive mean"] if "lognormal" in name else [])


def test_statistics_are_sampled_and_a_wrong_claim_is_named():
    prior = families.BetaGeometric(alpha=1, beta=1)
    conjugate(prior, prior.statistics([3, 1, 7])).assert_agrees()
    wrong = exactly(POISSON, POISSON.statistics(CALLS), claim={"shape": 9})
    assert "shape is 10, not 9" in wrong.reason


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_a_90_percent_interval_printed_as_95(name, monkeypatch):
    interval = families.Family.interval
    monkeypatch.setattr(families.Family, "interval", lambda self, level: interval(self, 0.9))
    prior, seen = example(name, 30)
    assert failed(exactly(prior, seen)) == {f"interval of {n}" for n in prior.marginals()}


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("dirichlet-categorical", lambda f: {"p": stats.beta(f.alpha, f.alpha.sum())}),
        ("mvnormal-mvnormal", lambda f: {"mu": stats.norm(f.mean, np.diag(f.cov))}),
        (
            "inverse-wishart-mvnormal",
            lambda f: {"cov": stats.invgamma(f.df / 2, scale=np.diag(f.scale) / 2)},
        ),
    ],
)
def test_wrong_marginals_of_entries(name, wrong, monkeypatch):
    monkeypatch.setattr(FAMILIES[name], "entry_marginals", wrong)
    assert "lies below the printed bound" in exactly(*example(name, 30)).reason


def test_a_marginal_that_does_not_belong_to_the_joint(monkeypatch):
    right = type(NORMAL).marginals
    one_more = {"mu": stats.t(10, *MU.args[1:])}
    monkeypatch.setattr(type(NORMAL), "marginals", lambda self: right(self) | one_more)
    assert failed(exactly(NORMAL, DATA)) == {"marginals"}


@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_slips_in_the_printed_predictive(name, monkeypatch):
    describe = front.describe_predictive

    def slipped(family, **given):
        right = describe(family, **given)
        quantiles = right["quantiles"] | {"0.975": right["quantiles"]["0.75"]}
        mean = right["mean"] + 0.01 * np.sqrt(right["variance"])
        return {"mean": mean, "variance": 0.99 * right["variance"], "quantiles": quantiles}

    monkeypatch.setattr(front, "describe_predictive", slipped)
    expected = {f"{what} of new x" for what in ("mean", "variance", "quantiles")}
    assert failed(exactly(*example(name, 30))) == expected


def test_a_variance_without_the_parameters_uncertainty(monkeypatch):
    def plug_in(self, **_):
        return [stats.norm(self.mean, self.known_sd)]

    monkeypatch.setattr(families.NormalNormal, "predictive_entries", plug_in)
    prior = families.NormalNormal(mean=0, sd=1, known_sd=1)
    result = exactly(prior, np.zeros(999))
    assert "1 is printed, but the density gives 1.001" in result.reason


def test_a_finite_variance_where_there_is_none(monkeypatch):
    prior = families.GammaExponential(shape=0.5, rate=1)
    assert exactly(prior, [2]).facts["not_checked"] == []
    describe = front.describe_predictive
    monkeypatch.setattr(front, "describe_predictive", lambda f: describe(f) | {"variance": 36.0})
    assert "the integral diverges" in exactly(prior, [2]).reason


def test_a_variance_that_only_just_diverges(monkeypatch):
    """The predictive is a Lomax of shape 2."""
    describe = front.describe_predictive
    monkeypatch.setattr(front, "describe_predictive", lambda f: describe(f) | {"variance": 36.0})
    prior = families.GammaExponential(shape=1, rate=1)
    assert "the integral diverges" in exactly(prior, [2]).reason


def test_statistics_of_data_that_are_all_at_the_minimum():
    prior = families.GammaPareto(shape=6, rate=2, known_minimum=5)
    exactly(prior, prior.statistics([5, 5, 5])).assert_agrees()


def test_what_cannot_be_checked_is_marked():
    result = exactly(families.GammaExponential(shape=0.001, rate=0.001), [])
    assert result.verdict == "agree"
    assert "not checked: the printed predictive mean" in result.scope
    assert "(not checked)" in result.summary["new x"]


def test_a_right_claim_does_not_vouch_for_a_wrong_printed_posterior(monkeypatch):
    update = families.GammaPoisson.update

    def one_more(self, data):
        return replace(update(self, data), shape=11) if self.shape == 2 else update(self, data)

    monkeypatch.setattr(families.GammaPoisson, "update", one_more)
    assert "printed posterior" in exactly(POISSON, CALLS, claim={"shape": 10}).reason


@pytest.mark.parametrize(
    "form",
    [
        lambda shape: stats.gamma(shape, scale=1 / 3.5),
        lambda shape: {"rate": stats.gamma(shape, scale=1 / 3.5)},
        lambda shape: families.GammaPoisson(shape=shape, rate=3.5),
    ],
)
def test_a_claim_in_any_form(form):
    exactly(POISSON, CALLS, claim=form(10)).assert_agrees()
    wrong = exactly(POISSON, CALLS, claim=form(9))
    assert wrong.verdict == "disagree"
    assert "shape is 10, not 9" in wrong.reason


def test_claims_about_dependent_variables_and_entries():
    right = {"mu": MU, "variance": stats.invgamma(4.5, scale=23 / 3)}
    exactly(NORMAL, DATA, claim=right).assert_agrees()
    wrong = exactly(NORMAL, DATA, claim={"mu": stats.t(10, *MU.args[1:])})
    assert wrong.verdict == "disagree"
    assert "df=9" in wrong.reason
    prior = families.DirichletCategorical(alpha=[1, 1, 1])
    exactly(prior, [0, 0, 1], claim=stats.beta([3, 2, 1], [3, 4, 5])).assert_agrees()
    assert exactly(prior, [0, 0, 1], claim=stats.beta([3, 2, 1], 6)).verdict == "disagree"


@pytest.mark.parametrize(
    ("prior", "data", "claim", "cause"),
    [
        (NORMAL, DATA, MU, "dict by variable: mu, variance"),
        (POISSON, CALLS, NORMAL, "the prior is a gamma-poisson"),
        (POISSON, CALLS, {"lam": stats.gamma(2)}, "unknown variable"),
        (POISSON, CALLS, 3, "must be a dict"),
        (POISSON, NORMAL.statistics(DATA), None, "not those of this gamma-poisson"),
        (POISSON, families.statistics.Sums.of(3, -1), None, "no data have these"),
    ],
)
def test_bad_claims_and_statistics(prior, data, claim, cause):
    with pytest.raises(InputError, match=cause):
        exactly(prior, data, claim=claim)


@pytest.mark.parametrize("size", [2, 10, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", [p for p in EVERY_FAMILY if FAMILIES[p.values[0]].multivariate])
def test_the_multivariate_predictives(name, size):
    rng = np.random.default_rng(size)
    values = {"reals": np.zeros(size), "positives": np.ones(size), "matrix": np.eye(size)}
    family = FAMILIES[name]
    prior = family(**{key: values.get(d, size + 2) for key, d in family.domains().items()})
    rows = rng.poisson(3, (200, size)) if family.discrete else rng.normal(size=(200, size))
    result = exactly(prior, rows)
    result.assert_agrees()
    assert result.facts["not_checked"] == []
    assert "predictive of new x, in the tails" in {check.name for check in result.checks}


def test_marginals_that_the_derivation_leaves_open_are_compared_with_the_familys(monkeypatch):
    monkeypatch.setattr(Derivation, "judge", lambda self, claim: None)
    exactly(NORMAL, DATA, claim={"mu": MU}).assert_agrees()
    wrong = exactly(NORMAL, DATA, claim={"mu": stats.t(10, *MU.args[1:])})
    assert "df is 9, not 10" in wrong.reason
    prior = families.DirichletCategorical(alpha=[1, 1, 1])
    exactly(prior, [0, 0, 1], claim=stats.beta([3, 2, 1], [3, 4, 5])).assert_agrees()
    assert exactly(prior, [0, 0, 1], claim=stats.beta([3, 2, 1], 6)).verdict == "disagree"
    prior, seen = example("normal-inverse-wishart-mvnormal", 30)
    right = prior.update(seen).marginals()
    exactly(prior, seen, claim=right).assert_agrees()
    one_more = stats.invwishart(right["cov"].df + 1, right["cov"].scale)
    assert failed(exactly(prior, seen, claim={"cov": one_more})) == {"marginal density of cov"}


def test_a_claim_about_one_entry_is_shown_beside_the_exact_posterior():
    prior = families.DirichletCategorical(alpha=[1, 1, 1])
    result = exactly(prior, [0, 0, 1], claim={"p[0]": stats.beta(3, 3)})
    result.assert_agrees()
    assert result.table()["exact_mean"].tolist() == pytest.approx([3 / 6, 2 / 6, 1 / 6])
