import json
import re
from pathlib import Path

import numpy as np
import pytest
from families_support import EVERY_FAMILY, example

from support import ROOT

POISSON = ["conjugate", "gamma-poisson", "--prior", "shape=2,rate=0.5"]
QUICK = ["--density-only", "--json", "r.json"]


def written():
    return json.loads(Path("r.json").read_text(), parse_constant=pytest.fail)


def test_posterior_predictive_and_report(cli):
    assert cli(*POISSON, "--data", "3,0,5", "--json", "r.json", "--report", "r.html").code == 0
    assert written()["posterior"] == {"shape": 10, "rate": 3.5}
    assert written()["predictive"]["variance"] == pytest.approx(10 / 3.5 * (1 + 1 / 3.5))
    assert "shape=10, rate=3.5" in Path("r.html").read_text()


def test_a_wrong_claim_exits_1_with_its_diagnosis(cli):
    finished = cli(*POISSON, "--data", "3,0,5", "--claim", "shape=9,rate=3.5", *QUICK)
    assert finished.code == 1
    assert "shape is 10, not 9" in finished.out
    assert cli(*POISSON, "--data", "3,0,5", "--claim", "shape=10,rate=3.5", *QUICK).code == 0


@pytest.mark.parametrize("name", EVERY_FAMILY)
def test_every_family_runs_from_a_table(cli, name):
    prior, seen = example(name, 30)
    parts = {"x": seen.values, **seen.conditions}
    columns = {f"{n}{k}": v for n, a in parts.items() for k, v in enumerate(np.atleast_2d(a.T))}
    np.savetxt(
        "t.csv",
        np.array([*columns.values()]).T,
        "%.17g",
        ",",
        header=",".join(columns),
        comments="",
    )
    flags = {"x": "--column=", "predictors": "--predictor="}
    options = [flags.get(c[:-1], f"--known={c[:-1]}=") + c for c in columns]
    for key, value in prior.example.items():
        options.append(
            f"--known={key[6:]}={value}" if "known_" in key else f"--prior={key}={value}"
        )
    assert cli("conjugate", name, "t.csv", *options, "--no-intercept", *QUICK).code == 0
    assert written()["log_evidence"] == pytest.approx(prior.log_evidence(seen))
    assert name in cli("conjugate", "--help").out


def test_levels_by_name(cli):
    cli("conjugate", "dirichlet-categorical", "--data", "a,a,a,b", "--prior", "alpha=1,1,1", *QUICK)
    assert np.exp(written()["log_evidence"]) == pytest.approx(1 / 60)
    options = ["--prior", "alpha=1", "--known", "levels=c,b,a"]
    cli("conjugate", "dirichlet-categorical", "--data", "a,a,a,b", *options, *QUICK)
    assert written()["posterior"] == {"alpha": [1, 2, 4]}


def test_rows_inline_and_missing_cells(cli):
    options = ["--prior", "mean=0,cov=1", "--known", "cov=1", *QUICK]
    cli("conjugate", "mvnormal-mvnormal", "--data", "1,2;2,4", *options)
    assert written()["posterior"]["mean"] == pytest.approx([1, 2])
    Path("t.csv").write_text("n;hours\n3;1,5\nNA;2\n5;2\n")
    finished = cli(*POISSON, "t.csv", "--column", "n", "--known", "exposure=hours", *QUICK)
    assert written()["posterior"] == {"shape": 10, "rate": 4}
    assert "1 row(s) with a missing value" in finished.out


def test_an_infinite_mean_is_null_with_a_reason(cli):
    options = ["--prior", "shape=1,rate=1", "--known", "minimum=1", *QUICK]
    assert cli("conjugate", "gamma-pareto", "--data", "2,3", *options).code == 0
    assert written()["predictive"]["mean"] is None
    assert "infinite" in written()["predictive"]["mean_reason"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            "beta-binomial --data 9 --known trials=5 --prior alpha=1,beta=1",
            "9 successes in 5 trials",
        ),
        ("gamma-poisson --data 1,-2 --prior shape=1,rate=1", "-2"),
        ("gamma-poisson --data 1,,2 --prior shape=1,rate=1", "empty entry"),
        ("gamma-poisson --data 1,2 --data 3 --prior flat", "in one --data"),
        ("gamma-poisson --data 1 --prior flat --claim shape=2 --claim shape=3", "given twice"),
        ("gamma-poisson --data 1,x --prior shape=1,rate=1", "'x'"),
        ("gamma-poisson --data 1 --prior shape=1", "rate"),
        ("gamma-poisson --data 1 --prior shape=1,scale=1", "scale"),
        ("gamma-poisson --data 1 --prior shape=1,rate=x", "rate must be"),
        ("gamma-poisson --data 1 --prior shape=1,rate=1 --claim mean=2", "mean"),
        ("gamma-poisson --prior shape=1,rate=1", "--data"),
        ("gamma-poison --data 1 --prior shape=1,rate=1", "did you mean 'gamma-poisson'"),
        ("normal-normal --data 1 --prior mean=0,sd=1", "--known sd"),
        ("beta-bernoulli --data 0,0 --prior alpha=0,beta=0", "the posterior is improper"),
        ("beta-bernoulli --data 1 --prior alpha=-1,beta=1", "alpha must be positive"),
        ("beta-bernoulli --data 1 --prior jefreys", "did you mean 'jeffreys'"),
        ("beta-bernoulli --data 1 --summary n=1,sum=1 --prior flat", "data or their summary"),
        ("beta-bernoulli --summary n=1,sum=2 --prior flat", "no data have"),
        ("beta-bernoulli --data 1 --prior weight=1,alpha=1,beta=1 --prior alpha=2", "a weight"),
        ("mvnormal-mvnormal --data 1,2;3 --prior mean=0,cov=1 --known cov=1", "equal length"),
    ],
)
def test_refusals(cli, arguments, cause):
    cli("conjugate", *arguments.split()).assert_refused(cause)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("gamma-poisson --data 0,0,0 --prior shape=0.001,rate=0.001", 0),
        ("gamma-poisson --data 1e15 --prior shape=2,rate=0.5", 3),
        ("gamma-poisson --data 1e18 --prior shape=2,rate=0.5", 2),
        ("gamma-poisson --data 1 --prior shape=2,rate=0.5 --claim shape=1e300", 1),
        ("beta-binomial --data 3,4 --known trials=1e9 --prior alpha=1,beta=1", 0),
        (
            "normal-inverse-gamma-normal --data 1700000000.1,1700000000.2,1700000000.4 "
            "--prior mean=1.7e9,kappa=.001,shape=.001,scale=.001",
            0,
        ),
        (
            "normal-inverse-wishart-mvnormal --data 0.1,1e6;0.3,3e6;0.2,2.5e6 "
            "--prior df=3,scale=1,mean=0,kappa=1",
            0,
        ),
    ],
)
def test_extreme_input(cli, arguments, code):
    assert cli("conjugate", *arguments.split(), "--density-only").code == code


def test_the_published_results_print_what_the_manual_shows(cli):
    page = (ROOT / "docs/published.md").read_text().replace("\\\n", "")
    examples = re.findall(r"```sh\ntwinbayes (.*?)```\s*```text\n(.*?)```", page, re.S)
    assert len(examples) == 3
    for command, shown in examples:
        finished = cli(*command.split())
        assert finished.code == 0
        assert set(shown.splitlines()) <= set(finished.out.splitlines())


@pytest.mark.slow
def test_a_mixture_and_its_claim(cli):
    tilts = [f"--prior=weight=1,alpha={a},beta={30 - a}" for a in (10, 20)]
    options = ["beta-binomial", "--data=3", "--known=trials=10", *tilts, *QUICK]
    assert cli("conjugate", *options, "--claim=alpha=13", "--claim=alpha=23").code == 0
    assert written()["posterior"]["weight"] == pytest.approx([115 / 129, 14 / 129])
    assert cli("conjugate", *options, "--claim=weight=0.5", "--claim=weight=0.5").code == 1


def test_an_sd_and_a_weight_from_columns(cli):
    Path("t.csv").write_text("y,se,w\n3,1,1\n6,2,4\n")
    options = ["--column=y", "--known=sd=se,weights=w", "--prior=flat", *QUICK]
    assert cli("conjugate", "normal-normal", "t.csv", *options).code == 0
    assert written()["posterior"] == pytest.approx({"mean": 4.5, "sd": 0.5**0.5})
    assert written()["log_evidence"] is None
    assert written()["log_evidence_pymc_reason"] == "the prior is not normalised"


BOOKS = """
[defaults]
density_only = true
[[check]]
family = "gamma-normal"
summary = {n = 4, squares = 50}
known = {mean = 0}
prior = "reference"
[[check]]
family = "gamma-exponential"
data = [1, 2, 6]
known = {censored = [false, true, false], weights = [1, 1, 0.5]}
prior = {shape = 0, rate = 0}
[[check]]
family = "normal-normal"
data = [3, 6]
known = {sd = [1, 2]}
prior = [{weight = 1, mean = 0, sd = 2}, {weight = 3, mean = 0, sd = 1}]
claim = [{mean = 3}, {mean = 2}]
"""


def test_priors_and_data_as_books_give_them_in_a_suite(cli):
    Path("s.toml").write_text(BOOKS)
    assert cli("check", "s.toml", "--json", "r.json").code == 0
    first, second, third = written()["checks"]
    assert first["posterior"] == {"shape": 2, "rate": 25}
    assert second["posterior"] == {"shape": 1.5, "rate": 6}
    assert third["claim"]["mean"] == [3, 2]


def test_a_cauchy_predictive_has_no_mean(cli):
    arguments = "normal-inverse-chi2-normal --data 1,2,4,7 --prior flat --density-only"
    finished = cli("conjugate", *arguments.split())
    assert (finished.code, "mean=undefined" in finished.out) == (0, True), finished


def test_one_observation_is_singular(cli):
    arguments = "gamma-poisson --data 3 --prior flat --density-only"
    assert "gamma-poisson, 1 observation\n" in cli("conjugate", *arguments.split()).out


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("gamma-poisson --known censored=0,1 --prior flat", "choose from 'exposure', 'weights'"),
        ("normal-normal --known sd=2 --prior mean=0,sd=inf", "give --prior flat"),
    ],
)
def test_a_refusal_says_what_would_do(cli, arguments, told):
    assert told in cli("conjugate", *arguments.split(), "--data", "1,2").err
