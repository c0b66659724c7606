"""Given draws against a model's derived posterior."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import schools
import xarray as xr
from scipy import stats

from twinbayes import InputError, derive, verify_draws
from validation.mcmc.sampled_dependence import dependence_in
from validation.targets.recognising import as_target

SIZE = (4, 1000)
slow = pytest.mark.slow


def written(values, form):
    return {name: np.char.mod(form, v).astype(float) for name, v in values.items()}


@cache
def correlated(correlation):
    """Two standard Normals, with a function of them."""
    with pm.Model() as model:
        a = pm.Normal("a")
        b = pm.Normal("b", correlation * a, np.sqrt(1 - correlation**2))
        pm.Deterministic("larger", pm.math.maximum(a, pm.math.maximum(b, 0)))
    return as_target(model)


def pair(correlation, seed=0):
    a, noise = np.random.default_rng(seed).normal(size=(2, *SIZE))
    return {"a": a, "b": correlation * a + np.sqrt(1 - correlation**2) * noise}


def gibbs(*, stale):
    """With `stale`, each update reads the other's old value: right marginals, no correlation."""
    rng, state, draws = np.random.default_rng(0), np.zeros((2, 4)), []
    for _ in range(4000):
        a = rng.normal(0.8 * state[1], 0.6)
        state = np.array([a, rng.normal(0.8 * (state[0] if stale else a), 0.6)])
        draws.append(state)
    return dict(zip("ab", np.transpose(draws[100:], (1, 2, 0)), strict=True))


def test_a_gibbs_sampler_that_loses_the_correlation():
    verify_draws(gibbs(stale=False), model=correlated(0.8)).assert_agrees()
    wrong = verify_draws(gibbs(stale=True), model=correlated(0.8))
    assert wrong.verdict == "disagree"
    checks = {check.name: check for check in wrong.checks}
    assert checks["a"].verdict == checks["b"].verdict == "agree"
    lost = checks["rank correlation of a and b"]
    assert (lost.exact, lost.sampled) == pytest.approx((6 / np.pi * np.arcsin(0.4), 0), abs=0.05)


@pytest.mark.parametrize("form", ["%.17g", pytest.param("%.2f", marks=slow)])
def test_a_high_correlation_is_told_from_its_neighbour(form):
    verify_draws(written(pair(0.995), form), model=correlated(0.995)).assert_agrees()
    wrong = verify_draws(written(pair(0.99), form), model=correlated(0.995))
    assert wrong.verdict == "disagree"


def test_a_function_alone_is_compared_with_exact_draws():
    def larger(correlation):
        return {"larger": np.max([*pair(correlation).values()], axis=0).clip(0)}

    model = correlated(0.8)
    right = verify_draws(written(larger(0.8), "%.3g"), model=model)
    assert (right.verdict, "they lack a, b" in right.scope) == ("agree", True)
    assert right.plot_density("larger").lines
    assert verify_draws(larger(-0.5), model=model).verdict == "disagree"
    assert "more digits" in verify_draws(written(larger(0.8), "%.0f"), model=model).reason


def test_a_function_whose_only_fault_is_its_shape_disagrees_in_the_table():
    larger = np.max([*pair(0.8).values()], axis=0).clip(0)
    # The top 8% of the values are pressed together, which hardly moves the mean rank.
    larger = np.minimum(larger, np.quantile(larger, 0.92) + 1e-3 * larger)
    result = verify_draws({"larger": larger}, model=correlated(0.8))
    assert result.reason.startswith("quantiles of larger")
    assert result.table().loc["larger", "verdict"] == "disagree"


def test_extra_columns_are_named_and_change_nothing():
    frame = pd.DataFrame({name: values.ravel() for name, values in pair(0.8).items()})
    result = verify_draws(frame.assign(stuck=1.0, gap=np.nan), model=correlated(0.8))
    result.assert_agrees()
    assert "the model does not have them: stuck, gap" in str(result)


def test_independent_draws_need_no_axis_of_chains():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1, shape=2), observed=[3, 9])
    verify_draws(derive(model).sample(), model=model).assert_agrees()


def test_claims_are_held_against_the_model_too():
    model, draws = correlated(0.8), pair(0.8)
    verify_draws(draws, {"a": stats.norm()}, model=model).assert_agrees()
    # No draws could show so small an error.
    assert verify_draws(draws, {"a": stats.norm(1e-3)}, model=model).verdict == "disagree"
    wrong_draws = verify_draws(pair(0), {"a": stats.norm()}, model=model)
    assert (wrong_draws.verdict, wrong_draws.claimed) == ("disagree", False)


def test_axes_and_entries_go_by_their_labels():
    means = np.array([[0, 1], [2, 3]])
    coords = {"row": ["p", "q"], "column": ["r", "s"]}
    with pm.Model(coords=coords) as model:
        pm.Normal("x", means, dims=("row", "column"))
    values = np.random.default_rng(0).normal(means, size=(*SIZE, 2, 2))
    right = xr.Dataset({"x": (("chain", "draw", "row", "column"), values)}, coords)
    turned = right.isel(row=[1, 0]).transpose("column", ...)
    verify_draws(turned, model=model).assert_agrees()
    assert verify_draws(turned.drop_vars("row"), model=model).verdict == "disagree"


@pytest.mark.parametrize(
    ("draws", "options", "words"),
    [
        ({"alpha": np.ones(SIZE)}, {}, "the draws have alpha, but the model has a, b, larger"),
        ({"a": np.ones((*SIZE, 2))}, {}, "shape () in the model, but (2,) in the draws"),
        (pair(0), {"chains": 2}, "chains cannot apply"),
        (pair(0), {"density_only": True}, "density_only cannot apply"),
        (pair(0), {"digits": 3}, "no claim"),
        (pair(0), {"model": None}, "no claim to verify, and no model"),
        (pair(0), {"rename": {"a": "b"}}, "one name"),
    ],
)
def test_what_cannot_be_compared_is_refused(draws, options, words):
    with pytest.raises(InputError) as refusal:
        verify_draws(draws, **{"model": correlated(0.8), **options})
    assert words in str(refusal.value)


def test_dependence_among_many_entries_is_found_and_not_imagined():
    rng, names = np.random.default_rng(0), [f"x{k}" for k in range(40)]
    sample, values = rng.normal(size=(10_000, 40)), rng.normal(size=(*SIZE, 40))

    def least_likely():
        claims = dependence_in(names, values, sample, rng)[:3]
        scores = [(c.names, c.null.score(c.values(None), rng).p[0]) for c in claims]
        return min((p, name) for own, ps in scores for name, p in zip(own, ps, strict=True))

    assert least_likely()[0] > 1e-4
    # The second keeps its law, and is uncorrelated with the first, but follows its size.
    values[..., 31] = values[..., 7] * rng.choice([-1, 1], SIZE)
    assert least_likely() == (
        pytest.approx(0, abs=1e-12),
        "correlation of the spreads of x7 and x31",
    )


@slow
def test_a_dependence_that_no_pair_shows():
    with pm.Model() as model:
        bits = pm.Bernoulli("bits", 0.5, shape=3)
        pm.Potential("even", pm.math.switch(pm.math.eq(bits.sum() % 2, 0), np.log(4), 0))
    rng = np.random.default_rng(0)
    values = rng.integers(2, size=(*SIZE, 3))
    assert verify_draws({"bits": values}, model=model).verdict == "disagree"
    values[..., 2] = (values[..., :2].sum(axis=-1) + (rng.random(SIZE) < 0.2)) % 2
    verify_draws({"bits": values}, model=model).assert_agrees()
    shifted = verify_draws({"bits": values + 1}, model=model)
    assert "counted from one higher" in str(shifted)
    assert shifted.verdict != "agree"


@slow
@pytest.mark.parametrize("form", ["%.17g", "%.6g", "%.3f"])
def test_simplexes_matrices_constants_and_predictions(form):
    counts, rng = np.array([[2, 1, 4], [0, 5, 2]]), np.random.default_rng(0)
    with pm.Model() as model:
        p = pm.Dirichlet("p", np.ones((2, 3)))
        pm.Multinomial("y", 7, p, observed=counts)
        pm.Deterministic("total", p.sum(axis=-1))
        pm.Binomial("new", 5, p[0, 0])
        pm.Wishart("w", 4, np.eye(2))
    p = np.stack([rng.dirichlet(row + 1, SIZE) for row in counts], axis=2)
    draws = {"p": p, "total": p.sum(axis=-1), "new": rng.binomial(5, p[..., 0, 0])}
    draws["w"] = stats.wishart(4, np.eye(2)).rvs(SIZE, random_state=rng)
    verify_draws(written(draws, form), model=model).assert_agrees()
    draws["new"] = draws["new"][::-1]
    assert verify_draws(written(draws, form), model=model).verdict == "disagree"


@slow
@pytest.mark.parametrize("centred", [False, True])
def test_the_eight_schools_in_either_form(centred):
    rng, model = np.random.default_rng(0), as_target(schools.model(centred=centred))
    draws = schools.draws(rng, autocorrelation=0.5, length=2000)
    verify_draws(draws, model=model).assert_agrees()
    assert verify_draws(schools.shuffled(draws, rng), model=model).verdict == "disagree"
    # Only the funnel is lost.
    funnel = verify_draws(draws | {"tau": draws["tau"][::-1]}, model=model)
    assert funnel.verdict == "disagree"


@slow
def test_where_nothing_is_derived_it_points_to_verify_sampler():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        slopes = pm.Normal("slopes", shape=40)
        pm.Bernoulli("y", logit_p=rng.normal(size=(30, 40)) @ slopes, observed=np.arange(30) % 2)
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
    model = as_target(model)
    draws = {"slopes": rng.normal(size=(*SIZE, 40)), "rate": rng.gamma(10, 1 / 3.5, SIZE)}
    for some, claims in ((["slopes"], None), (draws, None), (draws, {"slopes": stats.norm()})):
        result = verify_draws({name: draws[name] for name in some}, claims, model=model)
        assert result.verdict == "inconclusive"
        assert "no posterior was derived to test slopes" in result.reason
        assert "verify_sampler" in result.reason
    verify_draws({"rate": draws["rate"]}, model=model).assert_agrees()
    assert verify_draws(draws | {"rate": draws["rate"] + 1}, model=model).verdict == "disagree"


def test_the_output_says_what_was_checked():
    draws = pair(0.8) | {"larger": np.max([*pair(0.8).values()], axis=0).clip(0)}
    result = verify_draws({name: draws[name] for name in ("b", "larger")}, model=correlated(0.8))
    assert len(result.subject.prior) >= 2
    assert [answer.about for answer in result.subject.answers if answer.exact] == ["posterior of b"]
    table = result.table()
    assert list(table.index) == ["b", "larger"]
    assert list(table.loc["b", ["exact_mean", "exact_sd"]]) == pytest.approx([0, 1], abs=1e-9)


@slow
@pytest.mark.parametrize("sd", [0.2, 1e-3])
def test_a_marginal_that_mixes_narrow_conditionals(sd):
    with pm.Model() as model:
        a, b = pm.Logistic("a"), pm.Logistic("b")
        pm.Normal("y", pm.Normal("x", a + b, sd, shape=2), 3, observed=[0, 1])
    rng, count = np.random.default_rng(0), 400_000
    x = rng.normal(rng.logistic(size=(count, 2)).sum(axis=1, keepdims=True), sd, (count, 2))
    kept = rng.random(count) < np.exp(-np.sum((x - [0, 1]) ** 2, axis=1) / 18)
    draws, model = x[kept][:100_000].reshape(4, -1, 2), as_target(model)
    verify_draws({"x": draws}, model=model).assert_agrees()
    assert verify_draws({"x": draws + 0.2}, model=model).verdict == "disagree"


def test_a_model_without_a_density_points_to_verify_sampler():
    with pm.Model() as model:
        pm.Censored("a", pm.Exponential.dist(1), lower=None, upper=2)
    with pytest.raises(InputError, match=r"a has a point mass.* verify_sampler"):
        verify_draws(pair(0), model=model)


def test_a_single_draw_is_refused():
    with pm.Model() as model:
        pm.Normal("a")
    a = np.zeros((1, 1))
    with pytest.raises(InputError, match="only one draw"):
        verify_draws({"a": a}, model=model)
