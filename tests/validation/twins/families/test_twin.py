from dataclasses import replace

import numpy as np
import pytest
from families_support import EVERY_FAMILY, example
from scipy import stats

from analytic import families
from analytic.families import FAMILIES
from support import failed_kinds
from twinbayes import conjugate
from validation import Settings
from validation.result import judge
from validation.twins.families import stand_ins
from validation.twins.families.twin import FamilyUpdate

LARGE = pytest.param(100_000, marks=pytest.mark.slow)
# Compiling a sampler of covariance matrices takes half a minute.
QUICKLY_SAMPLED = (
    "beta-binomial",
    "dirichlet-categorical",
    "gamma-poisson",
    "normal-inverse-gamma-normal",
    "pareto-uniform",
    "vonmises-vonmises",
)
SAMPLED = [
    pytest.param(name, marks=[] if name in QUICKLY_SAMPLED else pytest.mark.slow)
    for name in FAMILIES
]
EXACT_ONLY = Settings(density_only=True)


@pytest.mark.parametrize("size", [30, LARGE])
@pytest.mark.parametrize("name", SAMPLED)
def test_the_twin_agrees(name, size):
    result = conjugate(*example(name, size))
    result.assert_agrees()
    assert result.log_evidence_pymc == pytest.approx(result.log_evidence, abs=1e-6)
    assert {check.kind for check in result.checks if check.z is not None} == {
        "parameter",
        "predictive",
    }


def one_observation_off(posterior, size):
    """Yield each parameter with its last entry moved by about one observation's worth."""
    for key, value in posterior.parameters().items():
        for sign in (1, -1):
            changed = np.array(value)
            if key in ("mean", "direction"):
                changed.flat[-1] += sign / size
            elif key in ("alpha", "beta", "kappa", "df", "shape"):
                changed.flat[-1] += sign * (0.5 if "inverse-gamma" in posterior.name else 1)
            else:
                changed.flat[-1] *= 1 + sign / size
            yield {key: changed}


@pytest.mark.parametrize("size", [30, LARGE])
@pytest.mark.parametrize("name", EVERY_FAMILY)
def test_one_observation_of_error_is_caught_and_named(name, size):
    prior, seen = example(name, size)
    claims = list(one_observation_off(prior.update(seen), size))
    for claim in claims if size > 30 else claims[::2]:
        result = conjugate(prior, seen, claim=claim, density_only=True)
        assert result.verdict == "disagree", claim
        (key,) = claim
        assert ("lower bound" if key == "minimum" else f"density: {key}") in result.reason


def test_the_diagnosis_gives_the_right_parameters():
    prior = families.GammaPoisson(shape=2, rate=0.5)
    result = conjugate(prior, [3, 0, 5], claim={"shape": 9, "rate": 1 / 3.5}, density_only=True)
    assert "shape is 10, not 9; rate is 3.5, not 0.285714" in result.reason
    assert "a scale given as a rate" in result.reason


@pytest.mark.parametrize("size", [30, 100_000])
def test_a_truncated_posterior_is_caught(size):
    class Truncated(families.NormalNormal):
        def marginals(self):
            return {"mu": stats.truncnorm(-8, np.inf, self.mean, self.sd)}

    prior, seen = example("normal-normal", size)
    claim = Truncated(**vars(prior.update(seen)))
    assert (
        judge(FamilyUpdate(prior, seen, claim, EXACT_ONLY).twin(), EXACT_ONLY).verdict == "disagree"
    )


class PlugIn(families.NormalInverseGammaNormal):
    def predictive(self):
        student = super().predictive()
        return stats.norm(student.mean(), student.std())


@pytest.mark.parametrize("size", [5, 30, 100_000, 10**9])
def test_a_plug_in_normal_is_caught_at_any_size(size):
    # Beyond what memory holds, the earlier observations are in the prior.
    prior, seen = example("normal-inverse-gamma-normal", min(size, 100_000))
    if size > len(seen):
        prior = replace(prior, kappa=size, shape=size / 2, scale=size / 2)
    conjugate(prior, seen, density_only=True).assert_agrees()
    result = conjugate(PlugIn(**vars(prior)), seen, density_only=True)
    assert failed_kinds(result) == {"predictive"}


def test_a_plug_in_poisson_is_caught_by_simulation_alone():
    class PlugInPoisson(families.GammaPoisson):
        def predictive(self, exposure=1):
            return stats.poisson(self.shape / self.rate * exposure)

    prior = PlugInPoisson(shape=2, rate=0.1)
    twin = FamilyUpdate(prior, prior.observations([30]), prior.update([30]), Settings()).twin()
    assert failed_kinds(judge(replace(twin, exact_checks=()), Settings())) == {"predictive"}


def test_a_sparse_prior():
    result = conjugate(families.DirichletCategorical(alpha=[0.1] * 3), [0] * 6 + [1] * 2)
    result.assert_agrees()
    means = [check.exact for check in result.checks if check.kind == "parameter"]
    assert means == pytest.approx([0.734940, 0.253012, 0.012048], abs=5e-7)


@pytest.mark.slow
def test_a_probability_that_rounds_to_one():
    prior = families.BetaBernoulli(alpha=0.01, beta=0.01)
    conjugate(prior, [1] * 30).assert_agrees()
    rounded = conjugate(prior, [1] * 30, form="readable", draws=100)
    assert (rounded.verdict, rounded.reason.split(":")[0]) == ("inconclusive", "floating point")


@pytest.mark.parametrize(
    ("name", "data", "evidence"),
    [
        ("dirichlet-categorical", [0, 0, 0, 1], 1 / 60),
        ("dirichlet-multinomial", [[3, 1, 0]], 1 / 15),
    ],
)
def test_each_twin_keeps_its_own_constants(name, data, evidence):
    result = conjugate(FAMILIES[name](alpha=[1, 1, 1]), data, density_only=True)
    assert np.exp(result.log_evidence_pymc) == pytest.approx(evidence)


@pytest.mark.parametrize(
    ("prior", "data", "conditions"),
    [
        (families.BetaBinomial(alpha=1, beta=1), [5e9], {"trials": 8e9}),
        (families.GammaPoisson(shape=1, rate=1), [5e9, 5e9 + 1e5], {}),
        (families.GammaPoisson(shape=3, rate=1), [], {}),
        (families.NormalNormal(mean=1e8, sd=1, known_sd=1), 1e8 + np.array([0.3, -1, 2]), {}),
        (families.NormalNormal(mean=0, sd=1e-6, known_sd=1e-6), [3e-6, 1e-6], {}),
        (
            families.NormalInverseGammaNormal(mean=1e8, kappa=1, shape=2, scale=1),
            1e8 + np.array([0.3, -1, 2]),
            {},
        ),
    ],
)
@pytest.mark.slow
def test_extreme_scales_agree(prior, data, conditions):
    conjugate(prior, data, **conditions).assert_agrees()


def test_many_rows_are_sampled_through_a_few_that_have_their_posterior():
    prior, seen = example("normal-normal", 100_000)
    assert FamilyUpdate(prior, seen, prior.update(seen), Settings())._model_of_stand_ins()
    conjugate(prior, seen).assert_agrees()


@pytest.mark.parametrize("wrong", ["statistics", "stand-ins"])
def test_the_rows_themselves_are_sampled_if_their_summary_is_wrong(wrong, monkeypatch):
    prior, seen = example("normal-normal", 1500)
    if wrong == "statistics":
        right = type(prior)._summarise
        monkeypatch.setattr(
            type(prior), "_summarise", lambda f, d: right(f, replace(d, values=d.values + 0.2))
        )
    else:
        right = stand_ins._scattered
        monkeypatch.setattr(
            stand_ins, "_scattered", lambda f, n, mean, scatter: right(f, n, mean + 0.2, scatter)
        )
    twin = FamilyUpdate(prior, seen, prior.update(seen), Settings()).twin()
    by_draws_alone = judge(replace(twin, exact_checks=()), Settings())
    assert by_draws_alone.verdict == ("disagree" if wrong == "statistics" else "agree")
