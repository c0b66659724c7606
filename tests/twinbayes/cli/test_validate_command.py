import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import COMMAND, ROOT, TENNIS, TITANIC, installed, run_process, wheel

VALIDATE = ["validate", TENNIS, "--target", "PlayTennis"]


def test_agree_exits_0_and_repeats(cli):
    runs = [cli(*VALIDATE, "--json", f"{k}.json", "--junit", "r.xml") for k in range(2)]
    assert runs[0].code == 0
    assert runs[0].out.startswith("AGREE")
    assert Path("0.json").read_text() == Path("1.json").read_text()


def test_weights_and_density_only(cli):
    options = ["--target", "Survived", "--weight", "Freq", "--density-only", "--json", "r.json"]
    assert cli("validate", TITANIC, *options).code == 0
    written = json.loads(Path("r.json").read_text())
    assert written["log_evidence_pymc"] == pytest.approx(-5492.548275, abs=1e-6)
    assert written["resolution"] is None
    assert written["resolution_reason"]


def test_inconclusive_exits_3_and_is_no_pass_in_junit(cli):
    assert cli(*VALIDATE, "--draws", 10, "--junit", "r.xml").code == 3
    assert '<error type="inconclusive"' in Path("r.xml").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["validate", TENNIS, "--target", "playtenis"], "did you mean 'PlayTennis'"),
        (["validate", "absent.csv", "--target", "x"], "absent.csv"),
        (["validate", TENNIS], "--target"),
        ([*VALIDATE, "--prior", "ml"], "point estimates"),
        ([*VALIDATE, "--prior", "bdeu:-1"], "positive"),
        ([*VALIDATE, "--weight", "Wind"], "a weight must be a number"),
        ([*VALIDATE, "--levels", "Wind=Weak", "--levels", "Wind=Strong"], "given twice"),
        ([*VALIDATE, "--chains", "1"], "chains"),
        ([*VALIDATE, "--margin", "nan"], "margin"),
        ([*VALIDATE, "--draws", "9999999"], "limit"),
        ([*VALIDATE, "--sampler", "stan"], "stan"),
        ([*VALIDATE, "--report", "."], "folder"),
        (["valdate"], "valdate"),
    ],
)
def test_bad_input_exits_2_with_its_cause(cli, arguments, cause):
    cli(*arguments).assert_refused(cause)


def test_the_table_is_refused_as_an_output(cli, tmp_path):
    table = shutil.copy(TENNIS, tmp_path)
    refused = cli("validate", table, "--target", "PlayTennis", "--json", table)
    refused.assert_refused("already an input")


def test_a_bug_exits_4(cli, monkeypatch):
    monkeypatch.setattr("validation.twins.networks.twin.network_twin", lambda *_: 1 / 0)
    assert cli(*VALIDATE).code == 4


ANNOUNCE_SAMPLING = """
import contextlib
from twinbayes.cli import app, main
def announce(stage, done):
    if stage == "Sampling" and done:
        print("sampling", flush=True)
app.progress_bar = lambda: contextlib.nullcontext(announce)
main()
"""


@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
@pytest.mark.slow
def test_ctrl_c_while_sampling_exits_130_with_no_verdict(sampler, tmp_path):
    options = ["--sampler", sampler, "--draws", "100000", "--json", "r.json"]
    with subprocess.Popen(
        [sys.executable, "-c", ANNOUNCE_SAMPLING, *VALIDATE, *options],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == "sampling\n"
        process.send_signal(signal.SIGINT)
        assert "AGREE" not in process.communicate(timeout=120)[0]
    assert process.returncode == 130
    assert not list(tmp_path.iterdir())


def test_help_loads_nothing_heavy():
    imports = run_process(sys.executable, "-X", "importtime", *COMMAND, "--help")
    assert "validate" in imports.stdout
    assert not any(f" {name}\n" in imports.stderr for name in ("pymc", "matplotlib", "pandas"))


@pytest.mark.slow
def test_demo(cli):
    finished = cli("demo", "--out", "shown")
    assert finished.code == 0
    verdicts = [line.split(":")[0] for line in finished.out.splitlines() if "AGREE:" in line]
    assert verdicts == ["AGREE", "AGREE", "DISAGREE"]
    assert len(list(Path("shown").glob("*.html"))) == 3


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_runs_when_installed_elsewhere(source, tmp_path):
    home = installed(wheel(tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}", tmp_path)
    demo = run_process(home / "bin/twinbayes", "demo", cwd=tmp_path)
    assert demo.returncode == 0, demo.stderr
