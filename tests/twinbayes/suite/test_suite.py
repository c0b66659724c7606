import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import ROOT, TENNIS

FAMILY = '[[check]]\nfamily = "gamma-poisson"\ndata = [3, 0, 5]\nprior = {shape = 2, rate = 0.5}\n'
WRONG = FAMILY + "claim = {shape = 9}\n"
SHORT = f'[[check]]\ntable = "{TENNIS}"\ntarget = "PlayTennis"\ndraws = 5\ndensity_only = false\n'
BAD = '[[check]]\ntable = "absent.csv"\ntarget = "x"\n'


def run(cli, *checks, options=()):
    Path("s.toml").write_text("[defaults]\ndensity_only = true\n" + "".join(checks))
    return cli("check", "s.toml", "--junit", "s.xml", "--json", "s.json", *options)


@pytest.mark.slow
def test_the_example_suite(cli):
    suite = ROOT / "examples/suite/suite.toml"
    assert cli("check", suite, "--density-only", "--report", "r.html").code == 0
    assert Path("r.html").read_text().count("<h1>Agree: ") == 4


@pytest.mark.parametrize(
    ("checks", "code"),
    [((FAMILY, SHORT), 3), ((SHORT, WRONG), 1), ((WRONG, BAD, FAMILY), 2)],
)
def test_the_worst_exit_code_wins_and_every_check_runs(cli, checks, code):
    assert run(cli, *checks).code == code
    assert len(ElementTree.parse("s.xml").getroot()) == len(checks)
    assert json.loads(Path("s.json").read_text())["exit_code"] == code


def test_a_suite_writes_one_summary_and_each_checks_table_and_figures(cli):
    options = ["--markdown", "s.md", "--table", "t.csv", "--plots", "p", "--plot-names"]
    assert run(cli, FAMILY + 'name = "a"\n', WRONG + 'name = "b"\n', options=options).code == 1
    summary = Path("s.md").read_text()
    assert "| a | ✅ Agree |" in summary
    assert "### ❌ Disagree: b" in summary
    assert [",disagree" in Path(name).read_text() for name in ("t-1-a.csv", "t-2-b.csv")] == [0, 1]
    assert Path("p/2-b/claim-rate.png").exists()
    run(cli, FAMILY, options=["--parameter", "rate"]).assert_refused("a suite does not take it")
    run(cli, FAMILY, options=["--markdown", "s.toml"]).assert_refused("already an input")


def test_functions_get_their_own_models_file_and_their_faults_are_named(cli):
    Path("models.py").write_text(
        "import numpy\ndraws = numpy.random.default_rng(0).normal(size=(4, 1000))"
    )
    Path("mine.py").write_text(
        "import os, models, scipy.stats\n"
        "def right(): return {'x': models.draws}, {'x': scipy.stats.norm()}\n"
        "def broken(): return 1 / 0\n"
        "def dies(): os._exit(1)\n"
    )
    checks = [f'[[check]]\nfunction = "mine.py:{name}"\n' for name in ("right", "broken", "dies")]
    finished = run(cli, *checks)
    assert [c["exit_code"] for c in json.loads(Path("s.json").read_text())["checks"]] == [0, 2, 2]
    assert "mine.py, line 3: ZeroDivisionError" in finished.out
    assert "its process ended with code 1" in finished.out
    assert finished.code == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "check"),
        (FAMILY + "clam = 1", "clam: unknown key"),
        ("[[check]]\n", "give one of"),
        ("[[", "TOML"),
    ],
)
def test_a_bad_suite_is_refused_before_anything_runs(cli, text, cause):
    run(cli, text).assert_refused(cause)


STATEMENTS = """
import pymc as pm
from scipy import stats

def build(y):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=y)
    return model

def model(): return build([3, 0, 5])
def rounded(): return model(), {"rate": stats.gamma(10, scale=0.286)}
def gibbs(): return {"model": model(), "conditionals": {"rate": lambda s: stats.gamma(9)}}
def predictive(): return {"model": model(), "predictive": {"y": stats.nbinom(10, 3.5 / 4.5)}}
def posterior(y): return {"rate": stats.gamma(2 + sum(y), scale=1 / 3.5)}
def formula(): return {"build": build, "formula": posterior, "example": {"y": [3, 0, 5]}}
def draws(): return {"x": stats.norm().rvs((4, 1000), random_state=0)}, {"x": stats.norm()}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "keys", "code"),
    [
        ("model", "log_evidence = -7.691347778002", 0),
        ("model", "log_evidence = -7.69", 1),
        ("rounded", "digits = 3", 0),
        ("gibbs", "", 1),
        ("predictive", "", 0),
        ("formula", "cases = 10", 1),
        ("draws", "log_evidence = -1.0", 2),
    ],
)
def test_each_statement_runs_from_a_suite(cli, function, keys, code):
    Path("mine.py").write_text(STATEMENTS)
    finished = run(cli, f'[[check]]\nfunction = "mine.py:{function}"\n{keys}\n')
    assert finished.code == code, finished


def test_an_entrys_keys_are_its_commands_flags(cli):
    flags = ["--target=PlayTennis", "--ignore=Wind", "--levels=Humidity=High,Normal,Low"]
    cli("validate", TENNIS, *flags, "--density-only", "--json", "flags.json")
    cli("fit", TENNIS, *flags, "-o", "m.json")
    table = f'[[check]]\ntable = "{TENNIS}"\ntarget = "PlayTennis"\nignore = "Wind"\n'
    table += 'levels = {Humidity = ["High", "Normal", "Low"]}\n'
    assert run(cli, table, '[[check]]\nmodel = "m.json"\n').code == 0
    expected = json.loads(Path("flags.json").read_text())["log_evidence"]
    checks = json.loads(Path("s.json").read_text())["checks"]
    assert [check["log_evidence"] for check in checks] == pytest.approx([expected] * 2)
