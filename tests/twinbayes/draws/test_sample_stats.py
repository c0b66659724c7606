"""Weights and diagnostics count the same, whatever holds the draws."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

from twinbayes import InputError, verify_draws
from twinbayes.draws.reading import read_draws

X, OTHER = np.random.default_rng(0).normal(size=(2, 4, 500))
CLAIM = {"x": stats.norm()}


def dataset(**arrays):
    return xr.Dataset({name: (("chain", "draw"), values) for name, values in arrays.items()})


def table(extra):
    return dataset(x=X, **extra).to_dataframe().reset_index()


def tree(extra):
    return xr.DataTree.from_dict({"posterior": dataset(x=X), "sample_stats": dataset(**extra)})


def assert_tilted(stored, name):
    """Weights of exp(x / 2) move a standard Normal by a half."""
    assert stored.posterior["x"].mean() == pytest.approx(0.5, abs=0.1)
    assert f"weighted by {name!r}" in stored.notes[-1]


CONTAINERS = {
    "table": table,
    "long table": lambda extra: table(extra).melt(["chain", "draw", *extra]),
    "dict": lambda extra: {"x": X, **extra},
    "dict with a vector": lambda extra: {"x": X, "v": np.stack([X, OTHER], -1), **extra},
    "Dataset": lambda extra: dataset(x=X, **extra),
    "coordinate": lambda extra: dataset(x=X, **extra).set_coords([*extra]),
    "DataTree": tree,
}
in_every_container = pytest.mark.parametrize("held", CONTAINERS.values(), ids=CONTAINERS)


@in_every_container
def test_log_weights_are_applied(held):
    for name in ("log_weight", "log_weights__", ".log_weight"):
        assert_tilted(read_draws(held({name: X / 2}), sought={"x": None}), name)


@pytest.mark.parametrize("name", ["weight", "logwt", "Importance weights", "lw__"])
def test_weights_under_other_names_are_applied_in_stans_files_too(name, tmp_path):
    weights = X / 2 if name.startswith("l") else np.exp(X / 2)
    frame = pd.DataFrame({"lp__": 0.0, "x": X.ravel(), name: weights.ravel()})
    (tmp_path / "out.csv").write_text(f"# method = sample\n{frame.to_csv(index=False)}")
    assert_tilted(read_draws(tmp_path / "out.csv"), name)


@in_every_container
def test_equal_weights_change_nothing(held):
    stored = read_draws(held({"log_weight": np.full(X.shape, -7.6)}), sought={"x": None})
    assert "log_weight" not in stored.names
    np.testing.assert_array_equal(stored.posterior["x"], X)


def test_a_variable_may_be_called_weight():
    draws = {"x": X, "weight": OTHER}
    assert verify_draws(draws, {"weight": stats.norm(1)}).verdict == "disagree"
    assert verify_draws(draws, CLAIM, rename={"weight": "mass"}).verdict == "agree"
    assert read_draws({"weight": OTHER}).names == ["weight"]


@in_every_container
def test_trees_that_all_have_the_usual_greatest_depth(held):
    reason = verify_draws(held({"tree_depth": np.full(X.shape, 10)}), CLAIM).reason
    assert reason.startswith("tree depth: 2,000 of 2,000")


@in_every_container
def test_divergences_under_stans_name(held):
    reason = verify_draws(held({"divergent__": 1.0 * (OTHER > 1)}), CLAIM).reason
    assert reason.startswith(f"divergences: {np.sum(OTHER > 1)} of 2,000")


@pytest.mark.parametrize(
    "recorded",
    [
        {"tree_depth": np.full(X.shape, 3)},
        {"tree_depth": np.where(OTHER > 2, 12, 10)},
        {"tree_depth": np.full(X.shape, 10), "reached_max_treedepth": np.zeros(X.shape, bool)},
    ],
    ids=["shallow", "deeper than usual", "the sampler's own flag"],
)
def test_trees_below_their_limit_agree(recorded):
    assert verify_draws(tree(recorded), CLAIM).verdict == "agree"


def test_weights_that_are_all_zero_are_not_equal_ones():
    with pytest.raises(InputError, match="not all zero"):
        verify_draws({"x": X, "log_weight": np.full(X.shape, -np.inf)}, CLAIM)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("particle_weight", np.exp(X / 2)),
        ("w", np.exp(X / 2) / np.exp(X / 2).sum()),
        ("lq", X / 2 - np.log(np.exp(X / 2).sum())),
    ],
)
def test_weights_are_known_by_a_name_or_by_their_sum(name, values):
    assert_tilted(read_draws({"x": X, name: values}), name)
    verify_draws({"x": X, "w": np.exp(OTHER)}, CLAIM).assert_agrees()


@pytest.mark.parametrize("name", ["sigma_log__", "log_sigma"])
def test_a_variable_on_the_samplers_scale_is_not_passed_over(name):
    with pm.Model() as model:
        pm.Normal("x")
        pm.Gamma("sigma", 3, 2)
    with pytest.raises(InputError, match=f"'{name}', where the model has 'sigma'"):
        verify_draws({"x": X, name: 100 + OTHER}, model=model)
