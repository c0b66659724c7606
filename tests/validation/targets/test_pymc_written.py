"""A PyMC model's formulas say what its author wrote, or that they leave something out."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from scipy import stats

from validation.core.formula import Formula
from validation.mcmc.marginals import Marginal
from validation.shown import notation
from validation.shown.formulas import distribution_of
from validation.targets.pymc.target import PyMCTarget

ORDERED = {"shape": 2, "transform": pm.distributions.transforms.ordered, "initval": [1, 2]}
EXPRESSIONS = {
    "M @ M^T": lambda a, b, m: m @ m.T,
    "b[:, None] - b": lambda a, b, m: b[:, None] - b,
    "[[1], [2]] * b": lambda a, b, m: np.array([[1.0], [2.0]]) * b,
    "M @ b": lambda a, b, m: m @ b,
    "M * (M @ M)": lambda a, b, m: m * (m @ m),
    "M @ (a * b)": lambda a, b, m: m @ (a * b),
    "(-2)^a": lambda a, b, m: (-2.0) ** a,
    "sum(M, axis=1)": lambda a, b, m: m.sum(axis=1),
    "sum(a * [1, 1, 1])": lambda a, b, m: (a * np.ones(3)).sum(),
    "cumprod(b)": lambda a, b, m: pt.cumprod(b),
    "int(a)": lambda a, b, m: a.astype("int64"),
    "M[:, 0]": lambda a, b, m: m[:, 0],
    "b[1:] - b[:-1]": lambda a, b, m: b[1:] - b[:-1],
    "f(a, b)": lambda a, b, m: pt.set_subtensor(b[0], a),
}
PRIORS = {
    "Truncated(Gamma(shape=2, rate=4), lower=-inf, upper=3)": lambda: pm.Truncated(
        "x", pm.Gamma.dist(2, 4), upper=3
    ),
    "Truncated(Poisson(mean=2), lower=1, upper=inf)": lambda: pm.Truncated(
        "x", pm.Poisson.dist(2), lower=1
    ),
    "Categorical(p=[0.5, 0.5])": lambda: pm.Categorical("x", [0.5, 0.5]),
    "Normal(mean=0, sd=2)": lambda: pm.Normal("x", np.zeros((3, 9)), 2),
    "HalfNormal(loc=0, scale=2)": lambda: pm.HalfNormal("x", 2),
    "Gamma(shape=2, rate=4)": lambda: pmd.Gamma("x", 2, 4, dims="group"),
}


def lines(model, part):
    return [*map(notation.text, getattr(PyMCTarget(model).written(), part))]


def test_an_expression_keeps_its_meaning():
    with pm.Model() as model:
        variables = pm.Normal("a"), pm.Normal("b", shape=2), pm.Normal("M", shape=(2, 2))
        for number, build in enumerate(EXPRESSIONS.values()):
            pm.Deterministic(f"d{number}", build(*variables))
    assert [line.split(" = ")[1] for line in lines(model, "likelihood")] == [*EXPRESSIONS]


@pytest.mark.parametrize("expected", PRIORS)
def test_a_prior_has_its_parameters_under_their_names(expected):
    with pm.Model(coords={"group": range(3)}) as model:
        PRIORS[expected]()
    assert lines(model, "prior") == [f"x ~ {expected}"]


def test_data_with_gaps_keep_their_distribution():
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        pm.Normal("y", pm.Normal("a"), 2, observed=np.array([1, np.nan, 2]))
    assert "y_observed ~ Normal(mean=a, sd=2)" in lines(model, "likelihood")


def test_a_prior_that_a_transform_restricts_says_so_and_has_no_curve():
    with pm.Model() as model:
        pm.Normal("child", pm.Normal("cuts", **ORDERED)[0])
        pm.Gamma("free", 2, 1)
    written = PyMCTarget(model).written()
    assert ["ordered" in line.remark for line in written.prior] == [True, False, False]
    assert [bool(written.prior_density(rv.name)) for rv in model.free_RVs] == [False, False, True]


@pytest.mark.parametrize(
    ("name", "index", "expected"),
    [("x", 5, stats.norm(3, 2)), ("rate", 0, stats.expon(scale=1 / 3)), ("p", 1, stats.beta(2, 4))],
)
def test_the_prior_curves_of_variables_with_named_dimensions(name, index, expected):
    with pm.Model(coords={"row": [0, 1], "column": [0, 1, 2]}) as model:
        counts = pmd.as_xtensor(np.array([1.0, 2, 3]), dims=("column",))
        pmd.Normal("x", counts, 2, dims=("row", "column"))
        pmd.Gamma("rate", alpha=1, beta=3)
        pmd.Dirichlet("p", counts, core_dims="column")
    x = np.array([0.1, 0.5, 0.8])
    curve = PyMCTarget(model).written().prior_density(name)
    assert curve(x, index) == pytest.approx(expected.pdf(x))


@pytest.mark.parametrize(
    ("law", "expected"),
    [
        (stats.dirichlet([2, 2, 2]), "Dirichlet(alpha=[2, 2, 2])"),
        (stats.beta([1, 2, 3], 4), "Beta(alpha=[1, 2, 3], beta=4)"),
    ],
)
def test_only_a_claim_about_each_entry_is_written_with_one_number(law, expected):
    term = distribution_of(Marginal.of("p", law, (3,)))
    assert notation.text(Formula("p", "~", term)) == f"p ~ {expected}"
