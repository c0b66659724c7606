import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import strategies as st
from scipy import stats

from twinbayes import verify_formula
from validation.studies import one_case
from validation.studies.templates import Templates
from validation.targets.recognising import as_target

POINTS = np.array([0.3, 1.7, 4.5, 9.0])


def counts(y, a, b):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("x", a, b), observed=pm.Data("data", y))
    return model, stats.gamma.logpdf(POINTS, a, scale=1 / b) + sum(
        stats.poisson.logpmf(each, POINTS) for each in y
    )


def bounded(y, a, b):
    with pm.Model() as model:
        pm.Normal("y", pm.Uniform("x", b, a + b, initval=b + a / 3), 2.0, observed=y)
    return model, stats.uniform.logpdf(POINTS, b, a) + sum(
        stats.norm.logpdf(each, POINTS, 2) for each in y
    )


def branching(y, a, b):
    with pm.Model() as model:
        x = pm.Normal("x", a, b)
        pm.Normal("y", x + 2.0 if len(y) > 2 else x * 2.0, 3.0, observed=y)
    means = POINTS + 2 if len(y) > 2 else POINTS * 2
    return model, stats.norm.logpdf(POINTS, a, b) + sum(stats.norm.logpdf(k, means, 3) for k in y)


def potential(y, a, b):
    with pm.Model(coords={"row": range(len(y))}) as model:
        x, rows = pm.HalfNormal("x", pm.Data("a", a)), pm.Data("rows", y, dims="row")
        pm.Potential("y", -b * (pm.Deterministic("gaps", rows - x) ** 2).sum())
    return model, stats.halfnorm.logpdf(POINTS, scale=a) - b * sum((k - POINTS) ** 2 for k in y)


@pytest.mark.parametrize("build", [counts, bounded, branching, potential])
def test_a_filled_template_has_the_density_of_the_model(build):
    templates, rng = Templates(), np.random.default_rng(0)
    for length in (3, 3, 2, 5, 1, 1, 2, 4):
        a, b = rng.uniform(2, 8), rng.uniform(0.1, 2)
        model, expected = build(rng.poisson(3, length), a, b)
        target = templates.filled(model)
        np.testing.assert_allclose(target.log_density({"x": POINTS}), expected, rtol=1e-7)
        assert np.isfinite(target.log_density({"x": target.start["x"][None]}))
        if build is bounded:
            np.testing.assert_allclose(target.variables["x"].bounds, (b, a + b))


def test_a_model_that_can_have_no_template_is_checked_on_its_own_graph():
    def build(y, s):
        with pm.Model() as model:
            rho, first = pm.Normal("rho", 0, s, shape=1), pm.Normal.dist(0, 2.0)
            pm.AR("y", rho, sigma=1.0, init_dist=first, observed=[1.0, *y, 0.5])
        return model

    def formula(y, s):
        series = np.array([1.0, *y, 0.5])
        precision = s**-2 + series[:-1] @ series[:-1]
        return {"rho": stats.norm(series[:-1] @ series[1:] / precision, precision**-0.5)}

    verify_formula(build, formula, {"y": [0.4, -0.2], "s": 2.0}, cases=6).assert_agrees()


def test_a_template_of_several_variables_has_the_density_and_the_bounds_of_the_model():
    templates, x, scale = Templates(), POINTS, POINTS[::-1] / 10 + 2
    for y, low, high in (([1.0, 2.0], 1.0, 4.0), ([0.5, 3.0], 2.0, 7.0), ([4.0], 0.5, 3.0)):
        with pm.Model() as model:
            sd = pm.Uniform("sd", low, high)
            pm.Normal("y", pm.Normal("x", low, sd), sd, observed=y)
        expected = stats.uniform.logpdf(scale, low, high - low) + stats.norm.logpdf(x, low, scale)
        expected += sum(stats.norm.logpdf(each, x, scale) for each in y)
        target = templates.filled(model)
        np.testing.assert_allclose(target.log_density({"x": x, "sd": scale}), expected, rtol=1e-7)
        np.testing.assert_allclose(target.variables["sd"].bounds, (low, high))
        assert target.start == pytest.approx({"sd": (low + high) / 2, "x": low})


def test_a_right_formulas_cases_are_settled_by_templates(monkeypatch):
    read = []
    monkeypatch.setattr(one_case, "as_target", lambda model: read.append(model) or as_target(model))

    def build(y, a, b):
        return counts(y, a, b)[0]

    def formula(y, a, b):
        return {"x": stats.gamma(a + sum(y), scale=1 / (b + len(y)))}

    verify_formula(build, formula, {"y": [3, 0, 5], "a": 2.0, "b": 1.0}, cases=10).assert_agrees()
    # The example gets a graph of its own, as does the case which shows that the data may grow.
    assert len(read) == 2


DAYS = np.arange(12.0)


@pytest.mark.parametrize(
    "mean",
    [
        lambda xp, x, n: (x * xp.arange(1, n + 1)).mean(),
        lambda xp, x, n: (x * xp.arange(1, n + 1)[:, None] + DAYS[:n]).mean(),
        lambda xp, x, n: (x * xp.eye(n)).mean(),
        lambda xp, x, n: (x * DAYS)[np.arange(12) < n].mean(),
        lambda xp, x, n: (x * DAYS).reshape((n, -1)).mean(axis=0)[0],
    ],
    ids=["arange", "broadcast", "eye", "mask", "reshape"],
)
def test_a_template_keeps_no_length_that_came_from_a_number(mean):
    templates = Templates()
    for n in (2, 3, 1, 4, 1, 6):
        with pm.Model() as model:
            pm.Normal("y", mean(pt, pm.Normal("x"), n), observed=1.5)
        means = [mean(np, x, n) for x in POINTS]
        expected = stats.norm.logpdf(POINTS) + stats.norm.logpdf(1.5, means)
        assert templates.filled(model).log_density({"x": POINTS}) == pytest.approx(expected)


def test_a_formula_that_forgets_a_length_disagrees():
    def build(y, n):
        with pm.Model() as model:
            pm.Normal("y", (pm.Normal("x") * pt.arange(n + 1)).mean(), observed=y)
        return model

    def formula(y, n):  # the slope is n / 2, which this is only for n = 2
        slope = n * (n + 1) / 6
        return {"x": stats.norm(slope * y / (1 + slope**2), (1 + slope**2) ** -0.5)}

    example = {"y": st.floats(1, 2), "n": st.sampled_from([2, 2, 2, 2, 3])}
    assert verify_formula(build, formula, example, cases=30).verdict == "disagree"
