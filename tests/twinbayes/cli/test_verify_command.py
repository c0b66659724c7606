"""`verify`, and `conjugate` with draws: on the command line and in a suite."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import schools
from families_support import EVERY_FAMILY, example
from scipy import stats

from analytic.families import BetaBinomial, FamilyMixture
from support import shared
from twinbayes import conjugate
from validation.twins.families.marginals import draw_from

CALLS = """
import pymc as pm

with pm.Model() as model:
    pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
"""
RIGHT, WRONG = "rate=gamma(shape=10, rate=7/2)", "rate=gamma(shape=10, scale=7/2)"
POISSON = ["conjugate", "gamma-poisson", "--prior", "shape=2,rate=0.5", "--data", "3,0,5"]
slow = pytest.mark.slow


def save(name, **columns):
    pd.DataFrame({**columns, ".chain": np.repeat([1, 2, 3, 4], 1000)}).to_csv(name)


@pytest.fixture(autouse=True)
def files(cli):
    Path("calls.py").write_text(CALLS)
    rate = np.random.default_rng(0).gamma(10, 1 / 3.5, 4000)
    save("right.csv", rate=rate)
    save("wrong.csv", rate=1.1 * rate)
    save("stan.csv", **{"lambda": rate, "y_new": rate.round()})


def test_a_claim_against_a_model(cli):
    assert cli("verify", "calls.py", "--claim", RIGHT, "--density-only").code == 0
    wrong = cli("verify", "calls.py:model", "--claim", WRONG, "--density-only")
    assert (wrong.code, "a rate given as a scale" in wrong.out) == (1, True)
    rounded = ["verify", "calls.py", "--claim", "rate=gamma(shape=10, scale=0.286)"]
    assert cli(*rounded, "--density-only").code == 1
    assert cli(*rounded, "--density-only", "--digits", 3).code == 0


@slow
def test_a_model_alone_tests_the_sampler(cli):
    finished = cli("verify", "calls.py")
    assert (finished.code, "PyMC's sampler" in finished.out) == (0, True)


@pytest.mark.parametrize(
    "against", [["verify", "--claim", RIGHT], ["verify", "calls.py"], POISSON], ids=str
)
def test_draws_against_a_claim_a_model_or_a_family(cli, against):
    assert cli(*against, "--draws-file", "wrong.csv").code == 1
    cli(*against, "--draws-file", "stan.csv").assert_refused("lambda")
    named = ["--draws-file", "stan.csv", "--rename", "lambda=rate", "--json", "r.json"]
    assert cli(*against, *named).code == 0
    assert json.loads(Path("r.json").read_text())["sampling"]["draws"] == 1000
    given = [*against, "--draws-file", "right.csv"]
    cli(*given, "--draws", 5).assert_refused("draws cannot apply")
    cli(*given, "--density-only").assert_refused("cannot apply")
    cli(*against, "--draws-file", "r*.csv", "--json", "right.csv").assert_refused("an input")


@slow
def test_every_output_of_given_draws(cli):
    outputs = ["--report", "r.html", "--plots", "p", "--trace", "t.nc", "--junit", "j.xml"]
    assert cli("verify", "calls.py", "--draws-file", "right.csv", *outputs).code == 0
    assert cli("verify", "--claim", RIGHT, "--draws-file", "t.nc").code == 0
    assert all(Path(name).exists() for name in outputs[1::2])


def test_one_entry_is_claimed_as_the_file_names_it(cli):
    values = np.random.default_rng(0).normal([0, 5], size=(4000, 2))
    save("v.csv", **{"v[1]": values[:, 0], "v[2]": values[:, 1]})
    given = ["verify", "--draws-file", "v.csv", "--claim"]
    assert cli(*given, "v[2]=normal(mean=5, sd=1)").code == 0
    assert cli(*given, "v[1]=normal(mean=5, sd=1)").code == 1
    assert cli(*given, "v[1] ~ normal(mean=5, sd=1)\nv[0] ~ normal(mean=0, sd=1)").code == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give a MODEL"),
        (["--claim", RIGHT], "give a MODEL"),
        (["--draws-file", "right.csv"], "give a MODEL"),
        (["calls.py", "--digits", "3"], "no --claim"),
        (["calls.py", "--claim", RIGHT, "--digits", "0"], "digits"),
        (["calls.py:model", "--json", "calls.py"], "already an input"),
        (["calls.py", "--rename", "a=b"], "no --draws-file"),
        (["calls.py", "--claim", "rate=gamma(10, 3.5)"], "name each parameter"),
        (["--claim", RIGHT, "--draws-file", "absent.csv"], "absent.csv"),
        (["--claim", RIGHT, "--draws-file", "x" * 5000], "too long"),
    ],
)
def test_bad_usage(cli, arguments, words):
    cli("verify", *arguments).assert_refused(words)


def test_a_familys_claim_and_lone_variable(cli):
    save("one.csv", **{"lambda": pd.read_csv("right.csv")["rate"]})
    finished = cli(*POISSON, "--draws-file", "one.csv")
    assert (finished.code, "lambda were taken for rate" in finished.out) == (0, True)
    assert cli(*POISSON, "--draws-file", "one.csv", "--claim", "shape=10.01").code == 1


@pytest.mark.parametrize("name", EVERY_FAMILY)
def test_a_familys_exact_draws_follow_its_density(name):

    prior, seen = example(name, 30)
    posterior = prior.update(seen)
    if len(posterior.marginals()) == 1:
        (law,), (values,) = posterior.marginals().values(), draw(posterior).values()
        assert len(values) == 600
        if values.ndim == 1 and not posterior.circular:
            assert stats.kstest(values, law.cdf).pvalue > 1e-4
        return
    (_, located), (_, spread) = draw(posterior).items()
    first, last = posterior.marginals()
    centre = np.reshape(posterior.mean, located.shape[1:])
    # Given the spread, twice the fall of the log density from the centre is a chi-square.
    falls = [
        posterior.log_density({first: centre, last: s}) - posterior.log_density({first: x, last: s})
        for x, s in zip(located, spread, strict=True)
    ]
    assert stats.kstest(2 * np.array(falls), stats.chi2(centre.size).cdf).pvalue > 1e-4


def draw(posterior):
    return draw_from(posterior, 600, np.random.default_rng(0))


@slow
def test_a_family_with_two_variables(cli):
    # From 1, 3, 2: the variance is InverseGamma(3.5, 3.5), and mu is Normal(1.5, variance / 4).
    rng = np.random.default_rng(0)
    variance = 3.5 / rng.gamma(3.5, size=4000)
    mu = rng.normal(1.5, np.sqrt(variance / 4))
    save("joint.csv", mu=mu, variance=variance)
    save("apart.csv", mu=mu, variance=variance[::-1])
    family = ["conjugate", "normal-inverse-gamma-normal", "--data", "1,3,2"]
    family += ["--prior", "mean=0,kappa=1,shape=2,scale=1", "--draws-file"]
    assert (cli(*family, "joint.csv").code, cli(*family, "apart.csv").code) == (0, 1)


@slow
def test_a_mixture():
    prior = FamilyMixture.of([BetaBinomial(alpha=10, beta=20), BetaBinomial(alpha=20, beta=10)])
    rng, evidences = np.random.default_rng(0), stats.betabinom(10, [10, 20], [20, 10]).pmf(3)
    for share, verdict in ((evidences[1] / evidences.sum(), "agree"), (0.0, "disagree")):
        second = rng.random((4, 1000)) < share
        draws = {"p": rng.beta(13 + 10 * second, 27 - 10 * second)}
        assert conjugate(prior, [3], trials=10, draws_file=draws).verdict == verdict


SUITE = f"""
[defaults]
draws = 50

[[check]]
draws_file = "../right.csv"
claim = "{RIGHT}"

[[check]]
draws_file = ["../stan.csv"]
rename = {{ lambda = "rate" }}
claim = ["{WRONG}"]

[[check]]
family = "gamma-poisson"
prior = {{ shape = 2, rate = 0.5 }}
data = [3, 0, 5]
draws_file = "../wrong.csv"

[[check]]
draws_file = "../right.csv"
claim = "{RIGHT}"
chains = 2
"""


def exit_codes(cli, suite):
    Path("checks").mkdir(exist_ok=True)
    Path("checks/suite.toml").write_text(suite)
    cli("check", "checks/suite.toml", "--density-only", "--json", "r.json")
    return [check["exit_code"] for check in json.loads(Path("r.json").read_text())["checks"]]


def test_entries_of_a_suite(cli):
    assert exit_codes(cli, SUITE) == [0, 1, 1, 2]


@slow
def test_each_model_of_a_suite_finds_its_own_modules(cli):
    for folder, counts in (("a", [3, 0, 5]), ("b", [3, 0, 9])):
        Path(folder).mkdir()
        Path(folder, "models.py").write_text(f"counts = {counts}")
        Path(folder, "m.py").write_text(
            "from models import counts" + CALLS.replace("[3, 0, 5]", "counts")
        )
    suite = f'[[check]]\nmodel = "../a/m.py"\nclaim = "{RIGHT}"\n'
    suite += '[[check]]\nmodel = "../b/m.py:model"\ndraws_file = "../right.csv"\n'
    assert exit_codes(cli, suite) == [0, 1]


@slow
def test_the_published_draws_of_the_eight_schools(cli):
    path = shared("models/eight-schools-draws.csv.gz")
    Path("m.py").write_text(
        Path(schools.__file__).read_text()
        + "\nwide_mu, wide_tau = model(mu_scale=25), model(tau_scale=25)\nright = model()\n"
    )
    assert cli("verify", "m.py:right", "--draws-file", path).code == 0
    for name in ("wide_mu", "wide_tau"):
        assert cli("verify", f"m.py:{name}", "--draws-file", path).code == 1
    frame = pd.read_csv(path)
    frame.iloc[:, :10] = np.random.default_rng(0).permuted(frame.iloc[:, :10], axis=0)
    frame.to_csv("shuffled.csv", index=False)
    assert cli("verify", "m.py:right", "--draws-file", "shuffled.csv").code == 1
