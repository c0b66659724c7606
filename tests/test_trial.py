"""A seeded sample of the generated trial, and checks of the generator itself.

`python benchmarks/trial.py --show SEED` prints a failing case in full.
"""

import pickle
from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from trial import cases, exported, nonconjugate
from trial.audit import model_density, ratio_changes
from trial.dice import Dice
from trial.laws import Law
from trial.quadrature import integrate
from trial.recipes import priors
from trial.records import Attempt, Case
from trial.running import EXPECTED, MOST_UNSETTLED, judge
from trial.slips import differs_in_density, differs_in_draws

# Rare cases: badly scaled matrices, subnormals, tails that lose their digits, odd shapes.
HARD = [3412, 3710, 4006, 20211, 50546, 50726, 60386, 72172]


def assert_no_wrong_verdict(case):
    """Return how many of the case's two claims were inconclusive with enough to decide by."""
    outcomes = [judge(case, side) for side in EXPECTED]
    for outcome in outcomes:
        failed = outcome.failed or (outcome.unsettled and case.settled_by_density)
        assert not failed, f"{outcome.side}: {case.description}\n{outcome.details}"
    return sum(outcome.unsettled for outcome in outcomes)


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_is_settled(seed):
    assert assert_no_wrong_verdict(cases.generate(seed)) == 0


def test_a_far_point_near_an_underflow_of_both_sides_rejects_nothing():
    """PyMC's Rice density is a log of a product, which is subnormal at one far point here."""
    case = cases.generate(500306)
    assert "Rice" in case.description
    assert assert_no_wrong_verdict(case) == 0


@pytest.mark.parametrize("seed", HARD)
def test_a_hard_case(seed):
    assert_no_wrong_verdict(cases.known_posterior(seed, plain=True))


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_few_claims_of_a_larger_sample_are_inconclusive():
    seeds = range(20, 220)
    unsettled = sum(assert_no_wrong_verdict(cases.generate(seed)) for seed in seeds)
    assert unsettled <= MOST_UNSETTLED * 2 * len(seeds)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "family"), [(kind, name) for kind in cases.EXPORTED for name in exported.usable(kind)]
)
def test_every_distribution(kind, family):
    assert_no_wrong_verdict(exported.case(0, Dice(list(family.encode())), kind, family))


def test_an_inconclusive_verdict_counts_unless_the_draws_are_too_few():
    truth = {"x": Law(stats.norm)}
    attempt = Attempt(truth, draws={"x": np.random.default_rng(0).normal(size=(2, 30))})
    case = Case(0, {}, attempt, replace(attempt, excused="inconclusive"), truth)
    assert [judge(case, side).unsettled for side in EXPECTED] == [True, False]


def settled_cases(seeds):
    generated = map(cases.generate, seeds)
    return (c for c in generated if c.settled_by_density and "barren" not in c.factors)


def test_a_planted_wrong_verdict_fails():
    plain = (case for case in settled_cases(range(40)) if case.kind == "marginal")
    case = next(case for case in plain if case.factors.get("declaration") == ["plain"])
    swapped = replace(case, right=case.wrong, wrong=case.right)
    outcomes = [judge(swapped, side) for side in ("right", "wrong")]
    assert [(each.verdict, each.failed) for each in outcomes] == [
        ("disagree", True),
        ("agree", True),
    ]


def test_the_right_claims_match_pymc_and_the_wrong_ones_do_not():
    for case in settled_cases(range(20)):
        right, wrong = ratio_changes(case)
        assert right < (1e-2 if case.float32 else 1e-5), case.description
        assert wrong > max(1e-4, 10 * right), case.description


@pytest.mark.parametrize("table", [priors.located, priors.positive, priors.unscaled, priors.counts])
def test_each_prior_is_its_scipy_counterpart(table):
    dice = Dice(1)
    dice.shape = (3,)
    for family, parameters, law in table(dice):
        with pm.Model() as model:
            getattr(pm, family)("x", **parameters, shape=3)
        density = model_density(model)
        for x in law.sample(4, dice.rng):
            assert density({"x": x}) == pytest.approx(law.logpdf(x).sum(), abs=1e-6), family


def test_a_seed_determines_its_case():
    for seed in range(5):
        first, second = cases.generate(seed), cases.generate(seed)
        assert first.description == second.description
        assert pickle.dumps(first.wrong.draws) == pickle.dumps(second.wrong.draws)
        for name, law in first.truth.items():
            np.testing.assert_equal(law.parameters, second.truth[name].parameters)


@pytest.mark.parametrize(
    ("differs", "too_small", "enough"),
    [(differs_in_density, 1e-9, 0.01), (differs_in_draws, 0.25, 0.6)],
)
def test_a_slip_must_be_large_enough(differs, too_small, enough):
    right = Law(stats.norm, loc=0, scale=1)
    assert not differs(right, right.but(loc=too_small), Dice(0))
    assert differs(right, right.but(loc=enough), Dice(0))


def test_the_quadrature_finds_a_known_integral():
    def log_density(x, s):
        return stats.gamma.logpdf(s, 4) + stats.norm.logpdf(x, 3, 0.5) - 7

    reference = integrate(log_density, {"x": "real", "s": "positive"})
    assert reference.log_evidence == pytest.approx(-7, abs=1e-9)
    assert reference.means == pytest.approx({"x": 3, "s": 4}, abs=1e-9)
    assert reference.sds == pytest.approx({"x": 0.5, "s": 2}, abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_reference_integrates_the_density_of_its_model(seed):
    case = nonconjugate.generate(seed)
    point = case.reference.means
    assert model_density(case.model)(point) == pytest.approx(case.log_density(**point), abs=1e-7)
