import json
from pathlib import Path

import numpy as np
import pytest
from families_support import example

from analytic.families import FAMILIES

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


@pytest.mark.parametrize("name", FAMILIES)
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
        ("gamma-poisson --data 1,x --prior shape=1,rate=1", "'x'"),
        ("gamma-poisson --data 1 --prior shape=1", "rate"),
        ("gamma-poisson --data 1 --prior shape=1,scale=1", "scale"),
        ("gamma-poisson --data 1 --prior shape=1,rate=x", "rate must be"),
        ("gamma-poisson --data 1 --prior shape=1,rate=1 --claim mean=2", "mean"),
        ("gamma-poisson --prior shape=1,rate=1", "--data"),
        ("gamma-poison --data 1 --prior shape=1,rate=1", "did you mean 'gamma-poisson'"),
        ("normal-normal --data 1 --prior mean=0,sd=1", "--known sd"),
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
