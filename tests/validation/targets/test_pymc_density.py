"""Our log density beside the one that PyMC compiles, for every distribution that it exports."""

from importlib.util import find_spec

import numpy as np
import pymc as pm
import pytest
from pytensor.compile import Mode
from scipy import stats

from trial import catalogue
from trial.catalogue import CATALOGUE
from twinbayes import InputError, derive
from validation.targets.pymc.graphs import INTERPRETED
from validation.targets.pymc.target import PyMCTarget

pytestmark = pytest.mark.filterwarnings("ignore")

# On the unconstrained scale. 1 + exp(-x) rounds to 1 from 37, and exp overflows at 710.
DISTANCES = (0.1, 1, 3, 10, 30, 100, 300, 1e3, 1e5)
# PyMC divides two positive variables by subtracting their logs. On the variables' own scales the
# ratio must be a float, so a variable and its parameter stay within exp(-350) and exp(350).
RATIO_IN_RANGE = 350
QUICK = {"Bernoulli", "Categorical"}
PRIOR_SD = 1e6


def families(wanted):
    return [
        pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow)
        for name, entry in CATALOGUE.items()
        if wanted(entry)
    ]


def unconstrained_points(model, rng, reach):
    start = model.initial_point(random_seed=0)
    for distance in np.repeat(DISTANCES, 6):
        steps = {name: distance * rng.normal(size=np.shape(v)) for name, v in start.items()}
        yield {
            name: np.asarray(v + np.clip(steps[name], -reach, reach)).astype(v.dtype)
            for name, v in start.items()
        }


def natural_scale(model):
    """A function from a point to the variables' values, or to None if they cannot hold it."""
    natural = model.replace_rvs_by_values(model.free_RVs)
    again = [
        transform.forward(x, *model.replace_rvs_by_values(rv.owner.inputs)) if transform else x
        for rv, x in zip(model.free_RVs, natural, strict=True)
        for transform in [model.rvs_to_transforms[rv]]
    ]
    # Rewrites would cancel the two transforms, and their rounding.
    mode = Mode(linker="py", optimizer="fast_compile").excluding("canonicalize")
    round_trip = model.compile_fn([*natural, *again], inputs=model.value_vars, mode=mode)

    def values(point):
        results = round_trip(point)
        held = zip(point.values(), results[len(natural) :], strict=True)
        if all(np.allclose(before, after, rtol=1e-11, atol=1e-11) for before, after in held):
            return {rv.name: x for rv, x in zip(model.free_RVs, results, strict=False)}
        return None

    return values


def assert_same_density(model, by_hand, reach=np.inf):
    """Compare wherever PyMC's is finite. `by_hand` shows how much of it is rounding."""
    target, logp = PyMCTarget(model), model.compile_logp(jacobian=False)
    values_at, compared = natural_scale(model), 0
    for point in unconstrained_points(model, np.random.default_rng(0), reach):
        values, expected = values_at(point), float(logp(point))
        if values is None or not np.isfinite(expected):
            continue
        prior = stats.norm.logpdf(values["b"], 0, PRIOR_SD) if "b" in values else 0
        lost = np.nan_to_num(abs(expected - prior - np.sum(by_hand(**values))), posinf=0)
        (found,) = target.log_density({name: 1.0 * x[None] for name, x in values.items()})
        assert abs(found - expected) <= 1e-9 * (1 + abs(expected)) + 10 * lost, point
        compared += 1
    assert compared >= 3


@pytest.mark.parametrize("family", families(lambda entry: entry.observable))
def test_the_likelihood_of_a_regression(family):
    entry, rng = CATALOGUE[family], np.random.default_rng(0)
    covariate = rng.normal(size=6) if entry.rows else np.float64(1.3)
    y = catalogue.draw(family, 0.1 * covariate, rng)
    with pm.Model() as model:
        catalogue.declare(family, "y", pm.Normal("b", 0, PRIOR_SD) * covariate, observed=y)
    assert_same_density(model, lambda b: entry.log_density(y, b * covariate))


@pytest.mark.parametrize("family", families(lambda entry: True))
def test_a_prior(family):
    entry = CATALOGUE[family]
    # PyMC has no density for an unobserved Wishart whose scale is unknown.
    hierarchical = entry.observable and family != "Wishart"
    with pm.Model() as model:
        catalogue.declare(family, "x", pm.Normal("b", 0, PRIOR_SD) if hierarchical else 0.3)
    assert_same_density(model, lambda x, b=0.3: entry.log_density(x, b), RATIO_IN_RANGE)


@pytest.mark.parametrize("family", families(lambda entry: entry.observable))
def test_each_point_of_a_batch_has_draws_from_its_own_parameters(family):
    entry, rng = CATALOGUE[family], np.random.default_rng(0)
    covariate = np.ones(3) if entry.rows else np.float64(1)
    y = catalogue.draw(family, 0.1 * covariate, rng)
    with pm.Model() as model:
        catalogue.declare(family, "y", pm.Normal("b") * covariate, observed=y)
        try:
            pymcs = pm.draw(pm.do(model, {"b": 0.9})["y"], 300, random_seed=rng, mode=INTERPRETED)
        except (AssertionError, NotImplementedError):
            pytest.skip("PyMC cannot draw it")
    ours = PyMCTarget(model).draws(("y",), {"b": np.tile([-0.9, 0.9], 300)}, rng)["y"][1::2]
    assert ours.shape == pymcs.shape
    assert stats.ks_2samp(*(each.reshape(300, -1)[:, -1] for each in (ours, pymcs))).pvalue > 1e-4


def test_the_catalogue_has_all_that_pymc_exports():
    others = catalogue.ABSTRACT | catalogue.ALIASES | catalogue.UNREADABLE
    assert set(pm.distributions.__all__) - others == set(CATALOGUE)


def test_a_simulator_is_refused_by_name():
    with pm.Model() as model:
        pm.Simulator("y", lambda rng, b, size: rng.normal(b, 1, size), pm.Normal("b"), observed=[1])
    with pytest.raises(InputError, match=r"pm\.Simulator"):
        derive(model)


@pytest.mark.skipif(find_spec("polyagamma") is not None, reason="its density can be read")
def test_a_density_that_cannot_be_computed_is_refused_by_name():
    with pm.Model() as model:
        pm.PolyaGamma("y", 1, pm.Normal("b"), observed=[0.2])
    with pytest.raises(InputError, match=r"y .*PolyaGamma.*polyagamma"):
        derive(model)


def test_a_distribution_without_a_density_is_refused_by_name():
    with pm.Model() as model:
        pm.CustomDist("y", pm.Normal("b"), random=lambda b, rng, size: b, observed=[0.2])
    with pytest.raises(InputError, match=r"y .*CustomDist"):
        derive(model)
