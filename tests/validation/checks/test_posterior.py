import pickle
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import signal, stats

from support import run_process
from twinbayes import InputError, verify, verify_draws
from validation import Settings
from validation.checks.methods.by_derivation import Derivation
from validation.checks.posterior import Statements, model_twin
from validation.result import judge
from validation.targets.stored_draws import StoredDraws

COUNTS = [4] * 22 + [3] * 8
RIGHT = stats.gamma(114, scale=1 / 30.5)
Y = np.array([1.0, 3.0, 2.0, 0.0, 4.0])
# By hand, for the prior NIG(0, 1, 2, 1): kappa 6, mean 5/3, shape 4.5, scale 1 + (30 - 100/6) / 2.
SCALE = 1 + (30 - 100 / 6) / 2
MARGINALS = {"mu": stats.t(9, 5 / 3, np.sqrt(SCALE / 27)), "v": stats.invgamma(4.5, scale=SCALE)}


@cache
def poisson():
    with pm.Model() as model:
        lam = pm.Gamma("lam", 2, 0.5)
        pm.Deterministic("wait", 1 / lam)
        pm.Poisson("y", lam, observed=COUNTS)
    return model


@cache
def normal():
    with pm.Model() as model:
        sd = pm.InverseGamma("v", 2, 1) ** 0.5
        pm.Normal("y", pm.Normal("mu", 0, sd), sd, observed=Y)
    return model


def joint(x, kappa=6):
    return MARGINALS["v"].logpdf(x["v"]) + stats.norm.logpdf(
        x["mu"], 5 / 3, np.sqrt(x["v"] / kappa)
    )


def test_a_right_claim_agrees_and_a_deterministic_is_settled_exactly():
    result = verify(poisson(), {"lam": RIGHT, "wait": stats.invgamma(114, scale=30.5)}, seed=1)
    assert result.verdict == "agree"
    assert "the draws decide" not in result.scope
    assert verify(poisson(), {"wait": stats.invgamma(110, scale=30.5)}).verdict == "disagree"


@pytest.mark.parametrize(
    ("claim", "diagnosis"),
    [
        (stats.gamma(113, scale=1 / 30.5), "lam: shape is 114, not 113 ("),
        (stats.gamma(114, scale=30.5), "this looks like a rate given as a scale"),
        (stats.gamma(114, 30.5), "goes on past the claim's lower bound"),
        (stats.lognorm(0.094, scale=3.72), "no member of the lognorm family fits"),
        (stats.norm(3.74, 0.35), "no member of the norm family fits"),
        (stats.gamma(114, -1, 1 / 30.5), "no member of the gamma family fits"),
        (stats.Normal(mu=3.74, sigma=0.35), "density of lam"),
        (stats.truncate(stats.make_distribution(stats.gamma)(a=114) / 30.5, 1, 9), "rules out"),
    ],
)
def test_a_wrong_claim_is_diagnosed(claim, diagnosis):
    result = verify(poisson(), {"lam": claim}, density_only=True)
    assert result.verdict == "disagree"
    assert diagnosis in result.reason
    with pytest.raises(AssertionError, match="DISAGREE"):
        result.assert_agrees()


def test_marginals_of_dependent_variables():
    result = verify(normal(), MARGINALS)
    assert result.verdict == "agree"
    assert "the joint was not checked" in result.scope
    assert verify(normal(), MARGINALS, density_only=True).verdict == "agree"
    plug_in = stats.norm(5 / 3, 0.7 * MARGINALS["mu"].std())
    wrong = verify(normal(), {"mu": plug_in})
    assert wrong.verdict == "disagree"
    assert wrong.to_dict()["unclaimed"] == ["v"]
    assert "no claim was made about v" in str(wrong)


def test_a_joint_density():
    assert verify(normal(), {}, log_density=joint, density_only=True).verdict == "agree"
    result = verify(normal(), MARGINALS, log_density=lambda x: joint(x, 5), density_only=True)
    assert result.verdict == "disagree"


def test_separate_variables_vectors_and_potentials():
    with pm.Model() as model:
        p = pm.Beta("p", 1, 1, shape=3)
        pm.Binomial("k", 10, p, observed=[1, 5, 9])
        mu = pm.Normal("mu", 0, tau=3)
        pm.Potential("pull", -0.5 * (mu - 4) ** 2)
        pm.Multinomial("m", 6, pm.Dirichlet("q", np.ones(3)), observed=[1, 2, 3])
    claims = {
        "p": stats.beta([2, 6, 10], [10, 6, 2]),
        "mu": stats.Normal(mu=1, sigma=0.5),
        "q": stats.dirichlet([2, 3, 4]),
    }
    assert verify(model, claims, density_only=True).verdict == "agree"
    for wrong, diagnosis in (
        ({"p": stats.beta([2, 6, 10], [10, 5, 2])}, "b[1] is 6, not 5"),
        ({"mu": stats.norm(1, 0.25)}, "a variance given as a standard deviation"),
        ({"q": stats.dirichlet([1, 3, 4])}, "alpha[0] is 2, not 1"),
    ):
        assert diagnosis in verify(model, wrong, density_only=True).reason


@pytest.mark.slow
def test_right_marginals_never_fail_the_density_check_of_dependent_entries():
    with pm.Model() as model:
        pm.MvNormal("x", np.zeros(3), [[1, 0, 0.01], [0, 1, 0], [0.01, 0, 1]])
        pm.Dirichlet("q", [2, 3, 4])
        pm.Uniform("a", 0, pm.Gamma("b", 2, 1))
    claims = {"x": stats.norm(), "q": stats.beta([2, 3, 4], [7, 6, 5]), "a": stats.expon()}
    for seed in range(2):
        assert verify(model, claims, density_only=True, seed=seed).verdict == "inconclusive"


def test_a_transform_that_cuts_the_support_counts():
    with pm.Model() as model:
        pm.Normal("x", 0, 1, transform=pm.distributions.transforms.log, initval=1)
    assert verify(model, {"x": stats.norm()}, density_only=True).verdict == "disagree"
    assert verify(model, {"x": stats.halfnorm()}, density_only=True).verdict == "agree"


def test_a_discrete_variable():
    with pm.Model() as model:
        pm.Bernoulli("fever", pm.math.switch(pm.Bernoulli("flu", 0.2), 0.9, 0.3), observed=1)
    verify(model, {"flu": stats.bernoulli(3 / 7)}, draws=2000).assert_agrees()
    assert verify(model, {"flu": stats.bernoulli(0.4)}, density_only=True).verdict == "disagree"


@pytest.mark.parametrize(
    ("claims", "options", "cause"),
    [
        ({"lamb": RIGHT}, {}, "did you mean 'lam'"),
        ({"y": RIGHT}, {}, "unknown variable"),
        ({}, {}, "no claim"),
        ({"lam": 3.7}, {}, "SciPy distribution"),
        ({"lam": stats.gamma}, {}, "SciPy distribution"),
        ({"lam": stats.gamma(-1)}, {}, "impossible parameters"),
        ({"lam": stats.gamma([1, 2])}, {}, "shape"),
        ({"lam": stats.poisson(3)}, {}, "is continuous"),
        ({"lam": RIGHT}, {"log_density": lambda x: x["rate"]}, "log_density failed"),
        ({"lam": RIGHT}, {"drawz": 5}, "did you mean 'draws'"),
    ],
)
def test_bad_claims_are_errors(claims, options, cause):
    with pytest.raises(InputError, match=cause):
        verify(poisson(), claims, **options)


USER_SCRIPT = """
import pandas, scipy.stats, twinbayes
from models import model
print(twinbayes.verify(model, {"x": scipy.stats.norm()}).verdict)
twinbayes.validate(pandas.DataFrame({"y": ["a", "b"]}), target="y")
"""


@pytest.mark.slow
def test_beside_the_users_own_models_file(tmp_path):
    (tmp_path / "models.py").write_text("import pymc\nwith pymc.Model() as model: pymc.Normal('x')")
    (tmp_path / "script.py").write_text(USER_SCRIPT)
    finished = run_process(sys.executable, "script.py", cwd=tmp_path)
    assert finished.stdout == "agree\n"
    assert "models.py hides the package 'models' of twinbayes" in finished.stderr


def write_cmdstan(folder, lam):
    for number, chain in enumerate(lam):
        rows = [f"-1,3,0,{x},{x},{-x}" for x in chain]
        head = [
            "# max_depth = 10",
            "lp__,treedepth__,divergent__,lam,z.1,z.2",
            *["0,9,1,99,9,9"] * 200,
        ]
        (folder / f"{number}.csv").write_text("\n".join([*head, "# Adaptation terminated", *rows]))
    return sorted(folder.glob("*.csv"))


@pytest.mark.parametrize("form", ["arrays", "one chain", "tree", "netcdf", "cmdstan"])
def test_draws_from_any_sampler(form, tmp_path):
    lam = RIGHT.rvs((4, 1000), random_state=0)
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset({"lam": (("draw", "chain"), lam.T)})})
    tree.to_netcdf(tmp_path / "d.nc", engine="h5netcdf")
    draws = {
        "arrays": {"lam": lam},
        "one chain": {"lam": lam.ravel()},
        "tree": tree,
        "netcdf": tmp_path / "d.nc",
        "cmdstan": write_cmdstan(tmp_path, lam),
    }[form]
    verify_draws(draws, {"lam": RIGHT}).assert_agrees()
    assert verify_draws(draws, {"lam": stats.gamma(112, scale=1 / 30.5)}).verdict == "disagree"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]]), stats.multivariate_normal([0, 0])),
        (stats.invwishart(6, [[1, 0.5], [0.5, 1]]), stats.invwishart(6, np.eye(2))),
        (stats.wishart(6, np.eye(2)), stats.wishart(5, np.eye(2))),
        (stats.vonmises(3, 3.1), stats.vonmises(3, -3)),
        (stats.poisson(2), stats.poisson(2.3)),
        (stats.bernoulli(0.99), stats.bernoulli(0.97)),
        (stats.bernoulli(1), stats.bernoulli(0)),
    ],
)
def test_draws_of_every_kind(right, wrong, tmp_path):
    draws = {"x": right.rvs((4, 1000), random_state=0)}
    result = verify_draws(draws, {"x": right})
    result.assert_agrees()
    assert verify_draws(draws, {"x": wrong}).verdict == "disagree"
    assert result.plot_density().lines


@pytest.mark.parametrize("draws", [{}, {"x": [[1, 2], [3]]}, "absent.nc", 3, __file__])
def test_unreadable_draws_are_errors(draws):
    with pytest.raises(InputError):
        verify_draws(draws, {"x": RIGHT})


def test_a_joint_density_is_compared_where_the_posterior_lies():
    y = np.array([49.0, 50, 52])
    with pm.Model() as model:
        pm.Laplace("y", pm.Normal("u", 0, 1000), 2, observed=y)
    for distance, expected in ((np.abs, "agree"), (np.positive, "disagree")):
        result = verify(
            model,
            {},
            density_only=True,
            log_density=lambda v, f=distance: -(v["u"] ** 2) / 2e6 - f(y - v["u"]).sum() / 2,
        )
        assert result.verdict == expected


def test_a_joint_density_that_is_wrong_in_a_narrow_range_is_caught_at_the_draws():
    def dented(x):
        return RIGHT.logpdf(x["lam"]) + 0.01 * (abs(x["lam"] - 4.03) < 1e-4)

    twin = model_twin(poisson(), Statements(log_density=dented), Settings())
    for value, expected in ((4.02, "agree"), (4.03, "disagree")):
        (check,) = twin.checks_at_draws(StoredDraws.of_arrays({"lam": [[value] * 50] * 2}).draws(0))
        assert check.verdict == expected


@pytest.mark.parametrize("seed", range(4))
def test_one_wrong_value_of_a_discrete_variable(seed):
    with pm.Model() as model:
        pm.Categorical("u", np.ones(40) / 40)
    for bump, expected in ((0, "agree"), (0.1, "disagree")):
        weights = 1 + bump * (np.arange(40) == 17)
        claim = stats.rv_discrete(values=(np.arange(40), weights / weights.sum()))
        options = {"density_only": True, "seed": seed}
        assert verify(model, {"u": claim}, **options).verdict == expected
        assert (
            verify(model, {}, log_density=lambda v, c=claim: c.logpmf(v["u"]), **options).verdict
            == expected
        )


def test_right_claims_with_awkward_scales_agree():
    design, y = np.c_[np.ones(30), np.arange(1990, 2020)], np.arange(30) / 10
    cov = np.linalg.inv(design.T @ design + np.eye(2) / 1e4)
    single = np.array([4.1, 5.3, 4.6], dtype=np.float32)
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Normal("b", 0, 100, shape=2), 1, observed=y)
        pm.Poisson("n", pm.Gamma("rate", 0.001, 0.001), observed=[0, 0, 0])
        pm.Normal("x", pm.Normal("mu", 0, 1), 1, observed=single)
    claims = {
        "b": stats.multivariate_normal(cov @ design.T @ y, cov, allow_singular=True),
        "rate": stats.gamma(0.001, scale=1 / 3.001),
        "mu": stats.norm(single.sum() / 4, 0.5),
    }
    verify(model, claims, density_only=True).assert_agrees()


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda x: np.where(np.arange(4000).reshape(4, -1) == 7, -1, x), "disagree"),
        (lambda x: np.where(np.arange(1000) % 70 == 0, 1e6, x), "disagree"),
        (lambda x: RIGHT.median() + RIGHT.std() * 3.1 * (RIGHT.cdf(x) - 0.5), "disagree"),
        (lambda x: x.round(1), "inconclusive"),
    ],
    ids=["impossible", "outliers", "flat", "rounded"],
)
def test_draws_of_the_right_location_and_spread_but_the_wrong_shape(spoil, expected):
    assert (
        verify_draws({"x": spoil(RIGHT.rvs((4, 1000), random_state=0))}, {"x": RIGHT}).verdict
        == expected
    )


def test_right_autocorrelated_draws_never_disagree():
    noise = np.random.default_rng(0).normal(size=(200, 4, 1100))
    for chains in signal.lfilter([0.8], [1, -0.6], noise)[..., 100:]:
        assert verify_draws({"x": chains}, {"x": stats.norm()}).verdict != "disagree"


def test_a_joint_density_too_noisy_to_compare_never_agrees():
    rng = np.random.default_rng(0)
    result = verify(
        poisson(), {}, log_density=lambda x: RIGHT.logpdf(x["lam"]) + rng.normal(0, 0.1)
    )
    assert result.verdict == "inconclusive"
    assert "too noisy" in result.reason


def test_a_discrete_variable_that_never_moves_cannot_vouch_for_a_claim(monkeypatch):
    with pm.Model() as model:
        x = pm.Normal("x", 20 * pm.Bernoulli("z", 0.5), 1)
        pm.Deterministic("copy", 1 * x)
    assert verify(model, {"x": stats.norm(20, 1)}, density_only=True).verdict == "disagree"

    monkeypatch.setattr(Derivation, "posterior", None)

    def verdict(z):
        rng = np.random.default_rng(0)
        x = rng.normal(20, 1, z.shape)
        draws = StoredDraws.of_arrays({"z": z, "x": x, "copy": x}).draws(0)
        twin = model_twin(model, Statements({"copy": stats.norm(20, 1)}), Settings())
        return judge(replace(twin, sampler=lambda _run: draws, extendable=False), Settings())

    assert "chains of z are stuck" in verdict(np.ones((4, 1000))).reason
    assert verdict(np.random.default_rng(1).integers(2, size=(4, 1000))).verdict == "agree"


def test_a_truncated_claim_agrees_though_trajectories_cross_its_bound():
    with pm.Model() as model:
        x = pm.Normal("x", initval=2)
        pm.Potential("cut", pm.math.switch(x > 0.5, 0, -np.inf))
    result = verify(model, {"x": stats.truncnorm(0.5, np.inf)})
    assert (result.verdict, result.rounds > 0) == ("agree", True)


def test_a_refuted_claim_is_sampled_only_for_an_output_that_shows_draws():
    result = verify(poisson(), {"lam": stats.gamma(113, scale=1 / 30.5)})
    assert (result.verdict, result.rounds) == ("disagree", 0)
    assert pickle.loads(pickle.dumps(result)).table()["sampled_mean"].isna().all()
    assert result.trace.posterior["lam"].shape == (4, 1000)
    assert result.table().loc["lam", "sampled_mean"] == pytest.approx(114 / 30.5, abs=0.05)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.table().loc["lam", "exact_mean"] == pytest.approx(114 / 30.5)


@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_a_refuted_claim_is_sampled_on_the_data_that_it_was_checked_on(sampler):
    with pm.Model(coords={"day": [1, 2, 3]}) as model:
        pm.Data("unread", [1, 1, 1], dims="day")
        seen = pm.Data("seen", [3, 0, 5], dims="day")
        pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=seen, dims="day")
    result = verify(model, {"rate": stats.gamma(10, scale=3.5)}, sampler=sampler, chains=2)
    pm.set_data({"seen": [30, 40], "unread": [2, 2]}, model, coords={"day": [4, 5]})
    assert result.table().loc["rate", "sampled_mean"] == pytest.approx(10 / 3.5, abs=0.15)
    assert seen.get_value().tolist() == [30, 40]
