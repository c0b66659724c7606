"""Claims about one entry, and entries that a type fixes.

Under LKJ(eta) in n dimensions, each correlation is Beta(a, a) on (-1, 1), with a = eta - 1 + n / 2.
A Cholesky factor's first column holds such correlations.
"""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from analytic.derivation import plans
from twinbayes import InputError, from_numpyro, from_stan, verify, verify_draws
from validation.core.draws import from_arrays
from validation.targets.pymc.target import PyMCTarget

RIGHT, WRONG = stats.beta(2, 2, -1, 2), stats.beta(4, 4, -1, 2)
CHOLESKY_FIXED = [[1, 1, 1], [0, 0, 1], [0, 0, 0]]


def lkj(n=2):
    with pm.Model() as model:
        pm.LKJCorr("C", n=n, eta=2)
    return model


def factors(shape, seed=0):
    r = RIGHT.rvs(shape, random_state=seed)
    return np.stack([1 + 0 * r, 0 * r, r, np.sqrt(1 - r**2)], axis=-1).reshape(*shape, 2, 2)


def sampled_by(monkeypatch, draw):
    def sampler(run):
        return from_arrays({"C": draw((run.chains, run.draws), run.seed)}, {}, run.seed)

    monkeypatch.setattr(PyMCTarget, "sampler", lambda *_: sampler)
    # With a derived posterior, the chains would not be needed.
    monkeypatch.setattr(plans, "MOST_PARAMETERS", 0)


def assert_tells_right_from_wrong(model, name="C[1, 0]"):
    result = verify(model, {name: RIGHT})
    result.assert_agrees()
    assert verify(model, {name: WRONG}).verdict == "disagree"
    return result


def test_fixed_entries_are_no_chains(monkeypatch):
    sampled_by(monkeypatch, factors)
    result = assert_tells_right_from_wrong(lkj())
    assert "no claim was made about the rest of C" in result.notes


def test_a_free_entry_that_never_moves_is_stuck(monkeypatch):
    def stuck(shape, seed):
        values = factors(shape, seed)
        values[..., 1, 1] = 1
        return values

    sampled_by(monkeypatch, stuck)
    result = verify(lkj(), {"C[1, 0]": RIGHT})
    assert result.verdict == "inconclusive"
    assert "C[1, 1] are stuck" in result.reason


def test_only_what_the_type_fixes_is_fixed():
    with lkj(3) as model:
        pm.ZeroSumNormal("z", sigma=1e-12, shape=3)
        pm.Dirichlet("p", [1e9, 1e9])
    target = PyMCTarget(model)
    np.testing.assert_array_equal(target.fixed_entries("C"), CHOLESKY_FIXED)
    assert not target.fixed_entries("z").any()
    assert not target.fixed_entries("p").any()


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ({"C": RIGHT}, r"C\[0, 0\] is fixed .* such as 'C\[1, 0\]'"),
        ({"C[2, 1]": RIGHT}, "count from 0"),
        ({"C[1]": RIGHT}, r"C has shape \(2, 2\)"),
        ({"C[1, 0]": RIGHT, "C[1,0]": WRONG}, "claimed twice"),
        ({"D[1, 0]": RIGHT}, "unknown variable"),
    ],
)
def test_claims_that_name_no_free_entry(claims, message):
    with pytest.raises(InputError, match=message):
        verify(lkj(), claims)


def test_an_entry_of_given_draws(tmp_path):
    draws = {"C": factors((4, 1000))}
    result = verify_draws(draws, {"C[1,0]": RIGHT})
    result.assert_agrees()
    result.write_trace(tmp_path / "trace.nc")
    assert verify_draws(draws, {"C[1,0]": WRONG}).verdict == "disagree"


@pytest.mark.parametrize(("mean", "verdict"), [(2, "agree"), (1, "disagree")])
def test_an_entry_of_a_derived_variable_or_function(mean, verdict):
    with pm.Model() as model:
        pm.Deterministic("twice", 2 * pm.Normal("x", [1, 2]))
    for claims in ({"x[1]": stats.norm(mean)}, {"twice[1]": stats.norm(2 * mean, 2)}):
        assert verify(model, claims, density_only=True).verdict == verdict
    draws = {"x": np.random.default_rng(0).normal([1, 2], 1, (4, 1000, 2))}
    assert verify_draws(draws, {"x[1]": stats.norm(mean)}, model=model).verdict == verdict


@pytest.mark.slow
def test_pymcs_lkj(tmp_path):
    assert_tells_right_from_wrong(lkj()).write_report(tmp_path / "report.html")


@pytest.mark.slow
@pytest.mark.parametrize(("family", "fixed"), [("LKJCholesky", CHOLESKY_FIXED), ("LKJ", np.eye(3))])
def test_numpyros_lkj(family, fixed):
    import numpyro

    def program():
        numpyro.sample("C", getattr(numpyro.distributions, family)(3, 1.5))

    model = from_numpyro(program)
    np.testing.assert_array_equal(model.fixed_entries("C"), fixed)
    assert_tells_right_from_wrong(model)


@pytest.mark.slow
def test_stans_lkj(tmp_path):
    (tmp_path / "lkj.stan").write_text(
        "parameters { cholesky_factor_corr[2] C; corr_matrix[3] R; }\n"
        "model { C ~ lkj_corr_cholesky(2); R ~ lkj_corr(1.5); }\n"
    )
    model = from_stan(tmp_path / "lkj.stan", {})
    assert_tells_right_from_wrong(model)
    assert_tells_right_from_wrong(model, "R[2, 1]")
