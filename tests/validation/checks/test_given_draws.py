import re

import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims as pmd
import pytest
import xarray as xr
from scipy import signal, stats

from twinbayes import verify, verify_draws

SIZE = (4, 1000)
seeds = pytest.mark.parametrize("seed", range(3))
QUARTERS = stats.rv_discrete(values=([0.25, 0.5, 0.75], [0.2, 0.3, 0.5]))
THIRDS = stats.rv_discrete(values=([1 / 3, 2 / 3, 7], [0.2, 0.3, 0.5]))


def written(form):
    return lambda values: np.char.mod(form, values).astype(float)


def single(values):
    return values.astype(np.float32)


def check(values, claim, seed=1):
    return verify_draws({"x": values}, {"x": claim}, seed=seed)


def sample(law, seed):
    # SciPy would cut a discrete law's shifted values down to integers.
    shift = getattr(law, "kwds", {}).get("loc", 0) % 1
    return law.rvs(size=SIZE, random_state=seed) + float(shift)


def correlated(size, i, j, correlation):
    cov = np.eye(size)
    cov[i, j] = cov[j, i] = correlation
    return stats.multivariate_normal(np.zeros(size), cov)


@seeds
@pytest.mark.parametrize(
    ("right", "store", "wrong"),
    [
        (stats.beta(1000.5, 0.5), written("%.6g"), stats.beta(1000.5, 0.7)),
        (stats.beta(5, 0.2), written("%.8g"), stats.beta(5, 0.3)),
        (stats.beta(0.2, 0.2), single, stats.beta(0.3, 0.3)),
        (stats.beta(0.2, 0.2), lambda x: single(x).astype(str).astype(float), stats.beta(0.3, 0.3)),
        (stats.beta(0.2, 0.2), lambda x: single(x).clip(0, 1 - 2**-23), stats.beta(0.3, 0.3)),
        (stats.gamma(0.5), written("%.3f"), stats.gamma(0.65)),
        (stats.norm(1e4, 3), written("%.6g"), stats.norm(1e4 + 1, 3)),
        (stats.uniform(1 / 3, 1e-3), written("%.5f"), stats.uniform(1 / 3 + 2e-5, 1e-3)),
        (stats.vonmises(2, 3), written("%.2f"), stats.vonmises(2, -3)),
        (QUARTERS, np.asarray, stats.rv_discrete(values=([0.25, 0.5, 0.75], [0.3, 0.2, 0.5]))),
        (THIRDS, written("%.6g"), stats.rv_discrete(values=([0.3333, 2 / 3, 7], [0.2, 0.3, 0.5]))),
        (stats.poisson(4, loc=0.1), single, stats.poisson(4)),
        (stats.poisson(1e8), written("%.6g"), stats.poisson(1e8 + 3e3)),
    ],
)
def test_draws_are_tested_as_they_were_stored(right, store, wrong, seed):
    values = store(sample(right, seed))
    check(values, right, seed).assert_agrees()
    assert check(values, wrong, seed).verdict == "disagree"


def test_too_few_digits_are_named_and_hide_no_gross_error():
    values = sample(stats.norm(), 0).round()
    result = check(values, stats.norm())
    assert result.verdict == "inconclusive"
    assert "more digits" in result.reason
    assert check(values, stats.norm(3)).verdict == "disagree"
    assert check(np.zeros(SIZE), stats.norm(0, 1e-3)).verdict == "inconclusive"


@seeds
@pytest.mark.parametrize(
    ("law", "stray", "every", "named"),
    [
        (stats.binom(10, 0.5), 99, 100, "support of x"),
        (stats.binom(10, 0.5), 4.5, 1000, "support of x"),
        (QUARTERS, 0.4, 1000, "support of x"),
        (stats.uniform(1000, 1), 1001.001, 1000, "support of x"),
        (stats.poisson(3), 40, 1000, "upper tail"),
        (stats.norm(), -9, 1000, "lower tail"),
    ],
)
def test_stray_draws(law, stray, every, named, seed):
    values = sample(law, seed)
    values[:, ::every] = stray
    result = check(values, law, seed)
    assert result.verdict == "disagree"
    assert named in result.reason


@seeds
def test_counts_far_from_their_claim(seed):
    assert check(sample(stats.poisson(300), seed), stats.poisson(3)).verdict == "disagree"


@pytest.mark.parametrize(
    ("claim", "word"),
    [(stats.norm(-3), "higher"), (stats.norm(10), "lower"), (stats.norm(0.1, 0.3), "wider")],
)
def test_draws_far_to_one_side_are_not_called_wider(claim, word):
    assert f"the draws are {word}" in check(sample(stats.norm(), 0), claim).reason


@pytest.mark.parametrize(
    ("size", "i", "j", "correlation", "seed"),
    [*((13, 0, 5, 0.95, seed) for seed in range(3)), (40, 7, 31, -0.15, 0)],
)
def test_a_lost_correlation_names_the_pair(size, i, j, correlation, seed):
    values = correlated(size, i, j, correlation).rvs(SIZE, random_state=seed)
    result = check(values, stats.multivariate_normal(np.zeros(size)), seed)
    assert result.verdict == "disagree"
    assert f"correlation of x[{i}] and x[{j}]" in result.reason


@pytest.mark.parametrize(("i", "j"), [(3, 70), (0, 99)])
def test_a_long_vectors_distant_entries_are_paired_too(i, j):
    law = correlated(100, i, j, 0.3)
    values = law.rvs(SIZE, random_state=0)
    check(values, law).assert_agrees()
    result = check(values, stats.multivariate_normal(np.zeros(100)))
    assert result.verdict == "disagree"
    assert f"largest correlation of x[{j}]" in result.reason


@seeds
def test_independent_betas_are_no_dirichlet(seed):
    alpha = np.array([2, 3, 4])
    values = stats.beta(alpha, 9 - alpha).rvs((*SIZE, 3), random_state=seed)
    assert "support of x" in check(values, stats.dirichlet(alpha), seed).reason


@seeds
def test_a_simplex_with_a_dirichlets_marginals_but_not_its_dependence(seed):
    # The first entry's share of the first two is tied to the third's share of the last two.
    rng = np.random.default_rng(seed)
    half, share = rng.beta(4, 4, SIZE), rng.beta(2, 2, SIZE)
    parts = [half * share, half * (1 - share), (1 - half) * share, (1 - half) * (1 - share)]
    values = np.stack(parts, axis=-1)
    check(values, stats.beta(2, 6), seed).assert_agrees()
    assert check(values, stats.dirichlet([2] * 4), seed).verdict == "disagree"


@seeds
def test_neighbouring_joint_families(seed):
    student = stats.multivariate_t(np.zeros(10), df=30)
    values = student.rvs(SIZE, random_state=seed)
    assert check(values, stats.multivariate_normal(np.zeros(10), 30 / 28)).verdict == "disagree"
    unrelated = stats.t(30).rvs((*SIZE, 10), random_state=seed)
    assert check(unrelated, student).verdict == "disagree"


SCALE = np.outer([1e-4, 1, 1e4], [1e-4, 1, 1e4]) * (0.6 + 0.4 * np.eye(3))


@pytest.mark.parametrize("store", [np.asarray, single, written("%.6g")])
@pytest.mark.parametrize(
    "law",
    [
        correlated(6, 0, 5, 0.9999),
        stats.multivariate_t([5, 0], [[2, 1], [1, 1]], df=2),
        stats.dirichlet([0.3, 2, 40, 1]),
        stats.wishart(4, SCALE),
        stats.invwishart(4, SCALE),
    ],
)
def test_right_joint_claims_agree(law, store):
    check(store(law.rvs(SIZE, random_state=0)), law).assert_agrees()


@pytest.mark.parametrize(("lower", "upper"), [(0.1, 0.2), (50, 50)], ids=["lopsided", "indefinite"])
def test_a_matrix_that_is_no_covariance(lower, upper):
    law = stats.wishart(5, np.eye(2))
    values = law.rvs(SIZE, random_state=0)
    values[2, 7] = [[4, upper], [lower, 4]]
    assert "support of x" in check(values, law).reason


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("law", [stats.norm(), stats.poisson(3), stats.dirichlet([1, 2])])
def test_draws_that_are_not_finite_are_counted(law, bad):
    values = law.rvs(SIZE, random_state=0).astype(float)
    values[1, 5] = bad
    result = check(values, law)
    assert result.verdict == "inconclusive"
    assert "1 of the 4,000 draws of x are NaN or infinite" in result.reason
    beside = verify_draws({"x": values, "y": sample(stats.norm(), 0)}, {"y": stats.norm()})
    assert "draws of x are NaN or infinite" in str(beside)


@seeds
@pytest.mark.parametrize(
    "flag", ["maxdepth_reached", "reached_max_treedepth", "reached_max_tree_depth"]
)
def test_every_spelling_of_the_depth_flag_counts(flag, seed):
    dims = ("chain", "draw")
    groups = {
        "posterior": xr.Dataset({"x": (dims, sample(stats.norm(), seed))}),
        "sample_stats": xr.Dataset({flag: (dims, np.ones(SIZE, dtype=bool))}),
    }
    result = verify_draws(xr.DataTree.from_dict(groups), {"x": stats.norm()})
    assert (result.verdict, result.reason.split(":")[0]) == ("inconclusive", "tree depth")


@seeds
def test_autocorrelated_draws_that_pile_up_at_a_bound(seed):
    noise = np.random.default_rng(seed).normal(size=(4, 2100))
    u = stats.norm.cdf(signal.lfilter([0.8], [1, -0.6], noise)[:, 100:])
    law = stats.beta(5, 0.2)
    check(single(law.ppf(u)), law, seed).assert_agrees()


def test_a_sticky_chain_that_seldom_visits_a_value():
    # Every draw is held for 8 steps, so 10 visits to a value are due. Here are 2 short ones.
    law = stats.binom(198, 0.85)
    values = law.rvs((4, 125), random_state=0).repeat(8, axis=1)
    values[values == 177] = 176
    values[:2, 0] = 177
    (frequency,) = (c for c in check(values, law).checks if c.name == "P(x=177)")
    assert abs(frequency.z) < 4


PAIRS = [("a", 1), ("a", 2), ("b", 1)]


def assert_all_outputs_work(result, folder):
    result.assert_agrees()
    assert result.trace.posterior["x"].shape[2:] == (3,)
    result.write_trace(folder / "trace.nc")
    result.write_report(folder / "report.html")
    assert verify_draws(folder / "trace.nc", {"x": stats.norm()}).verdict == "agree"
    with xr.open_datatree(folder / "trace.nc") as tree:
        assert "b" in str(tree.posterior["cell"].values[2])


@pytest.mark.parametrize(
    ("labels", "sampler"),
    [
        (pd.MultiIndex.from_tuples(PAIRS, names=["site", "plot"]), "nutpie"),
        pytest.param(PAIRS, "pymc", marks=pytest.mark.slow),
        pytest.param([1, 2.5, "b"], "nutpie", marks=pytest.mark.slow),
    ],
)
def test_any_labels_on_a_models_axes(labels, sampler, tmp_path):
    with pm.Model(coords={"cell": labels}) as model:
        pm.Normal("x", dims="cell")
    assert_all_outputs_work(verify(model, {"x": stats.norm()}, sampler=sampler), tmp_path)


def test_given_draws_with_a_multi_index(tmp_path):
    index = pd.MultiIndex.from_tuples(PAIRS, names=["site", "plot"])
    values = np.random.default_rng(0).normal(size=(*SIZE, 3))
    coords = xr.Coordinates.from_pandas_multiindex(index, "cell")
    draws = xr.Dataset({"x": (("chain", "draw", "cell"), values)}, coords)
    assert_all_outputs_work(verify_draws(draws, {"x": stats.norm()}), tmp_path)


@pytest.mark.slow
def test_a_model_with_named_dimensions(tmp_path):
    with pm.Model(coords={"cell": PAIRS}) as model:
        pmd.Deterministic("twice", 2 * pmd.Normal("x", dims="cell"))
    result = verify(model, {"x": stats.norm(), "twice": stats.norm(0, 2)})
    assert_all_outputs_work(result, tmp_path)


def test_draws_that_recur_count_for_less():
    rng = np.random.default_rng(1)
    for _ in range(20):
        wide = rng.normal(0, 10, 4000)
        weights = stats.norm.pdf(wide) / stats.norm(0, 10).pdf(wide)
        resampled = {"x": rng.choice(wide, (4, 1000), p=weights / weights.sum())}
        assert verify_draws(resampled, {"x": stats.norm()}).verdict != "disagree"
    assert verify_draws(resampled, {"x": stats.norm(0.5)}).verdict == "disagree"
    one_seed = verify_draws({"x": np.tile(rng.normal(size=1000), (4, 1))}, {"x": stats.norm()})
    assert any("4 times fewer" in note for note in one_seed.notes)
    rounded = verify_draws({"x": rng.normal(size=(4, 1000)).round(3)}, {"x": stats.norm()})
    assert (rounded.verdict, rounded.notes) == ("agree", ())


@pytest.mark.parametrize(
    ("shift", "stretch", "said"),
    [
        (0.5, 1, "higher than they should be, by 0.5 sd"),
        (-100, 1, "lower than they should be, by 100 sd"),
        (0, 0.5, "narrower than they should be, with 0.5 times the right sd"),
    ],
)
def test_a_failure_is_told_once_and_in_sds(shift, stretch, said):
    z = stats.zscore(np.random.default_rng(0).normal(size=(4, 1000)), axis=None)
    text = str(verify_draws({"x": 7 + 3 * (shift + stretch * z)}, {"x": stats.norm(7, 3)}))
    assert text.count(f"x: the draws are {said} (") == 1
    assert re.search(r"Parameters +\d+ tests: ", text)
