"""Each language's transform: with its Jacobian, a density integrates to its textbook value."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytest
from languages import traps
from scipy import stats

from analytic.spec.density import repeated
from twinbayes import from_function, from_numpyro
from validation.targets.pymc.target import PyMCTarget

slow = pytest.mark.slow


def as_free(transform, rows):
    ends = np.cumsum([start.size for start in transform.start.values()])
    parts = zip(transform.start.items(), np.split(rows, ends[:-1], axis=1), strict=True)
    return {name: part.reshape(len(rows), *start.shape) for (name, start), part in parts}


def integral(target):
    """The trapezoidal rule in t, where the unconstrained numbers are sinh(t)."""
    transform = target.transform
    size = sum(start.size for start in transform.start.values())
    axis, step = np.linspace(-3.6, 3.6, 25 if size > 2 else 61, retstep=True)
    t = np.stack(np.meshgrid(*[axis] * size), axis=-1).reshape(-1, size)
    free = as_free(transform, np.sinh(t))
    logs = target.log_density(transform.constrained(free)) + transform.log_jacobian(free)
    return np.nansum(np.exp(logs) * (step * np.cosh(t)).prod(axis=1))


def assert_transforms(target, mass):
    assert integral(target) == pytest.approx(mass, rel=1e-3)
    transform, rng = target.transform, np.random.default_rng(0)
    free = {name: rng.normal(size=(5, *start.shape)) for name, start in transform.start.items()}
    again = transform.unconstrained(transform.constrained(free))
    for name in target.variables:
        np.testing.assert_allclose(again[name], free[name], atol=1e-9)


def ordered():
    pm.Normal("x", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])


def named_simplex():
    pmd.Dirichlet("x", pmd.as_xtensor(np.array([2.0, 3, 4]), dims=("g",)), core_dims="g")


@pytest.mark.parametrize(
    ("declare", "mass"),
    [
        (ordered, 1 / 2),
        (lambda: pm.ZeroSumNormal("x", shape=3), 1),
        (lambda: pm.LKJCorr("x", n=3, eta=3), 1),
        (lambda: pm.Uniform("narrow", 0.5, pm.Uniform("wide", 1, 3)), 1),
        (lambda: pm.Dirichlet("x", [2, 3, 4], default_transform=None), 1),
        (lambda: pm.Uniform("x", 0, pm.Exponential("y", 1, observed=2.0)), np.exp(-2)),
        (named_simplex, 1),
    ],
    ids=["ordered", "zero sum", "correlations", "nested", "turned off", "bound by data", "dims"],
)
def test_pymc(declare, mass):
    with pm.Model(coords={"g": ["a", "b", "c"]}) as model:
        declare()
    assert_transforms(PyMCTarget(model), mass)


@slow
@pytest.mark.parametrize("kind", ["ordered", "zero sum", "correlations", "nested", "scan"])
def test_numpyro(kind):
    from numpyro import distributions as dist
    from numpyro import factor, sample
    from numpyro.contrib.control_flow import scan

    def pair():
        x = sample("x", dist.ImproperUniform(dist.constraints.ordered_vector, (), (2,)))
        factor("normal", dist.Normal().log_prob(x))

    def shrinking(top, _):
        return sample("x", dist.Uniform(0, top)), None

    models = {
        "ordered": pair,
        "zero sum": lambda: sample("x", dist.ZeroSumNormal(1.0, (3,))),
        "correlations": lambda: sample("x", dist.LKJ(3, 2.0)),
        "nested": lambda: sample("narrow", dist.Uniform(0.5, sample("wide", dist.Uniform(1, 3)))),
        "scan": lambda: scan(shrinking, 2.0, None, length=2),
    }
    assert_transforms(from_numpyro(models[kind]), 1 / 2 if kind == "ordered" else 1)


@slow
@pytest.mark.parametrize(
    ("part", "mass"),
    # The last two are flat: on the 3 by 3 correlation matrices, and on a triangle.
    [("pair", 1 / 2), ("contrasts", 2 * np.pi), ("correlations", np.pi**2 / 2), ("nested", 1 / 2)],
)
def test_stan(part, mass):
    assert_transforms(traps(**{part: 1}), mass)


@slow
def test_stan_tells_the_jacobians_apart_from_each_other_and_from_the_programs_own():
    transform = traps(nested=1, rate=2, shifted=1).transform
    logs = transform.log_jacobians(repeated(transform.start, 1) | {"log_rate": np.ones((1, 1))})
    found = {name: np.exp(log[0]) for name, log in logs.items()}
    assert found == pytest.approx({"wide": 1 / 4, "narrow": 1 / 8, "log_rate": 1, "shifted": 2})


def test_a_function():
    def log_density(v):
        return stats.gamma.logpdf(v["rate"], 2) + np.log(v["w"][0])

    assert_transforms(from_function(log_density, {"rate": "positive", "w": ("simplex", 2)}), 1 / 2)


def test_a_discrete_variable_is_left_as_it_is_and_may_set_a_bound():
    with pm.Model() as model:
        pm.Uniform("x", 0, pm.DiscreteUniform("top", 1, 8))
    transform, free = PyMCTarget(model).transform, {"top": np.array([2.0, 8]), "x": np.zeros(2)}
    points = transform.constrained(free)
    assert (points["top"].tolist(), points["x"].tolist()) == ([2, 8], [1, 4])
    assert np.exp(transform.log_jacobian(free)) == pytest.approx([2 / 4, 8 / 4])


def test_the_default_transforms_of_named_axes_are_not_custom():
    from pymc.dims.distributions.transforms import IntervalTransform, LogTransform

    weights = pmd.as_xtensor(np.ones(3), dims=("g",))
    with pm.Model(coords={"g": ["a", "b", "c"], "h": [1, 2]}) as model:
        pmd.Beta("share", 1, 2, dims="g")
        pmd.HalfNormal("scale", 1)
        pmd.Uniform("between", 0, 2, dims="g")
        pmd.TruncatedNormal("above", 0, 1, lower=-1)
        pmd.Dirichlet("shares", weights, core_dims="g", dims=("g", "h"))
        pmd.ZeroSumNormal("contrasts", core_dims="g", dims="g")
        pmd.Normal("cut", default_transform=LogTransform(), initval=1.0)
        pmd.Uniform("narrowed", 0, 2, default_transform=IntervalTransform(0, 1.5))
    assert PyMCTarget(model).unnormalised == dict.fromkeys(["cut", "narrowed"], "custom transform")
