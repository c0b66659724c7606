import importlib
import json
import math
from collections import namedtuple
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from formulas import FORMULAS
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from twinbayes import InputError, verify, verify_formula
from validation.studies.cases import Cases
from validation.studies.search import Enough, search

slow = pytest.mark.slow
BUILD, FORMULA, EXAMPLE = FORMULAS["a_rate_as_a_scale"]


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n == "a_prior_mean_dropped" else slow) for n in FORMULAS]
)
def test_a_slip_that_the_example_hides_gets_a_small_counterexample(name):
    build, formula, example = FORMULAS[name]

    def verdict(case):
        return verify(build(**case), formula(**case, slip=True), density_only=True).verdict

    result = verify_formula(build, partial(formula, slip=True), example)
    assert (verdict(example), result.verdict) == ("agree", "disagree")
    assert verdict(result.counterexample) == "disagree"
    assert len(np.atleast_1d(result.counterexample["y"])) <= 3
    assert json.loads(json.dumps(result.to_dict()))["counterexample"].keys() == example.keys()


@slow
@pytest.mark.parametrize("name", FORMULAS)
def test_the_right_formula_agrees_on_a_hundred_cases(name):
    result = verify_formula(*FORMULAS[name])
    assert (result.verdict, result.counterexample) == ("agree", None), result
    assert result.facts["cases"]["agree"] == 100


def test_a_few_cases_agree_and_leave_nothing_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = verify_formula(BUILD, FORMULA, EXAMPLE, cases=5)
    assert (result.verdict, result.rounds, result.facts["cases"]["agree"]) == ("agree", 0, 5)
    assert result.reason.startswith("The formula holds in every case that was checked (5)")
    assert not list(tmp_path.iterdir())


KINDS = {
    "counts": [3, 0, 5],
    "times": np.array([1.0, 2.5, 1.0]),
    "flips": (0, 1, 1, 0),
    "x": np.array([[1, -1.0], [0, 2], [3, 1]]),
    "cov": np.eye(2),
    "n": 4,
    "mean": 0.0,
    "sd": 2.0,
    "label": "a",
    "own": st.just(None),
}


@given(Cases.like(KINDS, lambda case: True).strategy)
def test_each_value_keeps_its_kind(case):
    assert [type(case[key]) for key in KINDS][:-1] == [type(v) for v in KINDS.values()][:-1]
    assert len(case["counts"]) == len(case["times"]) == len(case["x"]) > 0
    assert all(type(count) is int and count >= 0 for count in case["counts"])
    assert min(*case["times"], case["n"], case["sd"], *np.linalg.eigvalsh(case["cov"])) > 0
    assert set(case["flips"]) <= {0, 1}
    assert (case["label"], case["own"], case["x"].shape[1]) == ("a", None, 2)


@slow
@pytest.mark.parametrize(
    ("slips", "smallest"),
    [(lambda y, a: len(y) > 8, 9), (lambda y, a: a < 0.3, 1), (lambda y, a: max(y) > 12, 1)],
    ids=["long", "sparse", "large"],
)
def test_a_slip_in_a_corner_is_found(slips, smallest):
    def formula(y, a, b):
        return FORMULA(y, a + slips(y, a), b)

    assert len(verify_formula(BUILD, formula, EXAMPLE).counterexample["y"]) == smallest


@slow
def test_a_slip_that_needs_one_exposure_of_one_is_found():
    build, right, _ = FORMULAS["exposures_counted"]

    def formula(y, t, a, b):
        return right(y, t, a, b, slip=t[0] == 1)

    result = verify_formula(
        build, formula, {"y": [3, 0, 5], "t": [2.0, 0.5, 1.5], "a": 2.0, "b": 0.5}
    )
    assert (result.verdict, result.counterexample["t"]) == ("disagree", [1.0, 2.0])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "wanted",
    [
        lambda x, y, sd, m: x[0] == 0 and any(x),
        lambda x, y, sd, m: y[-1] == 1 < max(y),
        lambda x, y, sd, m: sd == 1 and m not in (0, 1, -1),
        lambda x, y, sd, m: m == 0 and sd not in (0.5, 1, 2),
        lambda x, y, sd, m: x[1:2] == x[:1] and len(set(x)) == 1 and x[0] not in (0, 1, -1),
    ],
    ids=["a covariate of 0", "a count of 1", "an sd of 1", "a mean of 0", "no spread"],
)
def test_special_values_come_up_beside_ordinary_ones(wanted, seed):
    example = {"x": [0.3, -1.2, 2.5], "y": [3, 7, 5], "sd": 1.7, "m": -0.4}
    seen = []

    def look(case):
        seen.append(case)
        if wanted(**case):
            raise Enough

    search(Cases.like(example, lambda case: True), look, seed, 100)
    assert wanted(**seen[-1])


@slow
def test_a_formula_that_raises_is_not_skipped():
    def formula(y, a, b):
        return FORMULA(y, a + 0 / (len(y) - 1), b)

    result = verify_formula(BUILD, formula, EXAMPLE)
    assert (result.verdict, "ZeroDivisionError" in result.reason) == ("disagree", True)


@slow
def test_skipped_cases_cannot_hide_a_slip():
    def only(allowed):
        def build(y, a, b):
            assert allowed(y, b)
            return BUILD(y=y, a=a, b=b)

        return verify_formula(build, partial(FORMULA, slip=True), EXAMPLE, cases=10)

    assert only(lambda y, b: b == 1).verdict == "inconclusive"
    most = only(lambda y, b: y == [3, 0, 5] and b == 1)
    assert (most.verdict, "rules out" in most.reason) == ("inconclusive", True)


@slow
def test_cases_without_a_posterior_are_skipped_and_counted():
    def build(y):
        with pm.Model() as model:
            p = pm.Uniform("p")
            pm.Potential("haldane", -pm.math.log(p * (1 - p)))
            pm.Bernoulli("y", p, observed=y)
        return model

    def formula(y):
        return {"p": stats.beta(sum(y), len(y) - sum(y))}

    result = verify_formula(build, formula, {"y": [0, 1, 1]}, cases=10)
    assert (result.verdict, result.facts["cases"]["skipped"] > 0) == ("agree", True)
    assert "improper" in result.notes[-1]


@slow
@pytest.mark.parametrize(("factorials", "verdict"), [(1, "agree"), (0, "disagree")])
def test_a_formula_may_state_the_evidence_and_a_value_may_be_a_strategy(factorials, verdict):
    def formula(y, a, b):
        total = a + sum(y)
        ratio = special.gammaln(total) - special.gammaln(a) + a * np.log(b)
        dropped = factorials * special.gammaln(np.add(y, 1)).sum()
        return {"log_evidence": ratio - total * np.log(b + len(y)) - dropped}

    example = {"y": [1, 0, 2], "a": st.floats(1, 5), "b": 0.5}
    assert verify_formula(BUILD, formula, example, cases=20).verdict == verdict


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"build": None}, "must be functions"),
        ({"example": [1]}, "must be a dict"),
        ({"example": {"y": "text"}}, "nothing can be varied"),
        ({"example": {"y": [1]}}, "on the example itself, build failed with TypeError"),
        ({"formula": lambda **case: None}, "on the example itself, the formula must return"),
        ({"cases": 0}, "cases must be"),
    ],
)
def test_bad_input_is_refused(changed, cause):
    with pytest.raises(InputError, match=cause):
        verify_formula(**{"build": BUILD, "formula": FORMULA, "example": EXAMPLE} | changed)


def test_integer_ones_are_counted_up_only_if_the_model_takes_twos():
    example = {"sd": [1, 1, 1], "flips": [1, 1, 1]}
    cases, seen = Cases.like(example, lambda case: max(case["flips"]) == 1), []
    search(cases, lambda case: bool(seen.append(case)), 0, 20)
    sds, flips = ({entry for case in seen for entry in case[key]} for key in example)
    assert (min(sds), max(sds) > 2, flips) == (1, True, {0, 1})


@slow
@pytest.mark.parametrize(("most", "verdict"), [(np.inf, "disagree"), (1, "inconclusive")])
def test_sds_of_one_do_not_hide_a_variance(most, verdict):
    def build(y, sd):
        assert max(sd) <= most
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("mu"), np.array(sd, float), observed=y)
        return model

    def formula(y, sd):
        weights = 1 / np.array(sd)
        return {"mu": stats.norm(weights @ y / (1 + weights.sum()), (1 + weights.sum()) ** -0.5)}

    example = {"y": [1.2, -0.4, 2.0], "sd": [1, 1, 1]}
    assert verify_formula(build, formula, example, cases=12).verdict == verdict


def test_nested_numbers_are_varied_and_keep_their_containers():
    example = {
        "y": pd.Series([3, 0, 5], name="y"),
        "prior": {"a": 2.0, "kind": "gamma", "rest": namedtuple("Rest", "b n")(0.5, 2)},
        "table": pd.DataFrame({"x": [0.5, 1.5], "k": [2, 4]}),
    }
    seen = []
    search(Cases.like(example, lambda case: True), lambda case: bool(seen.append(case)), 0, 20)
    for read in (
        lambda case: case["y"].sum(),
        lambda case: case["prior"]["a"],
        lambda case: case["prior"]["rest"].n,
        lambda case: case["table"].x.sum(),
        lambda case: case["table"].shape,
    ):
        assert len({*map(read, seen)}) > 2
    assert {(case["y"].name, case["prior"]["kind"]) for case in seen} == {("y", "gamma")}


@pytest.mark.parametrize(
    ("holder", "verdict"),
    [(SimpleNamespace, "inconclusive"), pytest.param(dict, "disagree", marks=slow)],
)
def test_a_number_inside_another_value_cannot_hide_a_slip(holder, verdict):
    def build(y, prior):
        return BUILD(y=y, a=getattr(prior, "__dict__", prior)["a"], b=1.0)

    example = {"y": [3, 0, 5], "prior": holder(a=2.0)}
    result = verify_formula(build, lambda y, prior: FORMULA(y, 2.0, 1.0), example, cases=3)
    assert (result.verdict, "prior" in result.reason) == (verdict, True)


@pytest.mark.parametrize("gamma", [math.gamma, special.gamma])
def test_a_right_formula_that_overflows_is_undecided(gamma):
    def formula(y, a, b):
        ratio = gamma(a + y[0]) / gamma(a) / gamma(y[0] + 1)
        return {"log_evidence": np.log(ratio) + a * np.log(b) - (a + y[0]) * np.log(b + 1)}

    result = verify_formula(BUILD, formula, {"y": [174], "a": 2.0, "b": 1.0}, cases=1)
    assert (result.verdict, "overflow" in result.reason) == ("inconclusive", True)


def test_the_seed_repeats_the_cases_whatever_has_been_imported(tmp_path, monkeypatch):
    def cases():
        seen = []
        search(Cases.like(EXAMPLE, lambda case: True), lambda case: bool(seen.append(case)), 1, 40)
        return seen

    before = cases()
    (tmp_path / "unrelated_numbers.py").write_text(f"N = {list(range(-250, 250))}")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("unrelated_numbers")
    assert cases() == before
