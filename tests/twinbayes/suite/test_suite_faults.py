import io
import json
import signal
import subprocess
import sys
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

import psutil
import pytest
from processes import STARTS_OTHERS, started, survivors

import twinbayes
from support import COMMAND, TENNIS
from twinbayes.commands.results import ResultFiles
from twinbayes.suite.entries import read_jobs

FAMILY = '[[check]]\nfamily = "gamma-poisson"\ndata = [3, 0, 5]\nprior = {shape = 2, rate = 0.5}\n'
HANGS = '[[check]]\nfunction = "mine.py:hangs"\n'


@pytest.fixture
def scratch(cli, tmp_path, monkeypatch):
    """Write a function that hangs, and give the test a temporary folder to itself."""
    Path("mine.py").write_text(
        f"def hangs():\n{textwrap.indent(STARTS_OTHERS, '    ')}\n    time.sleep(600)"
    )
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


def check(cli, text, *options):
    Path("s.toml").write_text(text)
    return cli("check", "s.toml", *options)


def exit_codes():
    return [entry["exit_code"] for entry in json.loads(Path("s.json").read_text())["checks"]]


@pytest.mark.parametrize(
    ("defaults", "override", "limits"),
    [("", None, [None, 3600, 5]), ("time_limit = 9", None, [9, 9, 5]), ("", 2, [2, 2, 2])],
)
def test_which_time_limit_holds(tmp_path, defaults, override, limits):
    suite = tmp_path / "s.toml"
    suite.write_text(f"[defaults]\n{defaults}\n{FAMILY}{HANGS}{HANGS}time_limit = 5")
    jobs = read_jobs(suite, {"time_limit": override}, [], ResultFiles())
    assert [job.time_limit for job in jobs] == limits


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf"])
def test_a_time_limit_must_be_a_positive_number(cli, seconds):
    check(cli, FAMILY, "--time-limit", seconds).assert_refused("time_limit")


def test_a_check_past_its_time_limit_costs_no_other(cli, scratch):
    suite = f"{HANGS}time_limit = 0.2\n{FAMILY}"
    finished = check(cli, suite, "--density-only", "--json", "s.json")
    assert (finished.code, exit_codes()) == (2, [2, 0])
    assert "time limit of 0.2 s" in finished.out
    assert list(scratch.glob("twinbayes*")) == []


def test_the_time_limit_and_the_progress_from_python(cli):
    Path("s.toml").write_text(FAMILY)
    seen = []
    result = twinbayes.check("s.toml", time_limit=0.05, progress=lambda _, done: seen.append(done))
    assert "time limit of 0.05 s" in result.outcomes[0].reason
    assert seen == [0, 1]


@pytest.mark.slow
def test_a_time_out_leaves_no_process_or_folder(cli, scratch):
    suite = f"{HANGS}time_limit = 20\n{FAMILY}time_limit = 500"
    check(cli, suite, "--density-only", "--json", "s.json")
    assert exit_codes() == [2, 0]
    assert survivors(started(), seconds=0) == []
    assert list(scratch.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "code", "options"),
    [
        ("SIGINT", 130, []),
        ("SIGTERM", 143, []),
        ("SIGKILL", -9, []),
        ("SIGTERM", 143, ["--scheduler", "local"]),
    ],
)
def test_a_signal_leaves_no_process_folder_or_verdict(scratch, name, code, options):
    Path("s.toml").write_text(HANGS)
    with subprocess.Popen(
        [*COMMAND, "check", "s.toml", "--json", "s.json", *options],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as suite:
        started()
        pids = [process.pid for process in psutil.Process(suite.pid).children(recursive=True)]
        suite.send_signal(signal.Signals[name])
    assert suite.returncode == code
    assert set(started()) < set(pids)
    assert survivors(pids, seconds=30) == []
    assert list(scratch.iterdir()) == []
    assert not Path("s.json").exists()


def test_an_unusable_temporary_folder_costs_only_the_checks_that_need_it(cli, scratch):
    scratch.rmdir()
    finished = check(cli, HANGS + FAMILY, "--density-only", "--json", "s.json")
    assert exit_codes() == [2, 0]
    assert str(scratch) in finished.out


def test_a_machine_s_fault_in_a_check_is_not_a_bug_but_a_bug_is(cli, monkeypatch):
    errors = [MemoryError(), ZeroDivisionError()]

    def fail(*_):
        raise errors.pop(0)

    monkeypatch.setattr("analytic.families.GammaPoisson.update", fail)
    assert check(cli, FAMILY * 2, "--json", "s.json").code == 4
    assert exit_codes() == [2, 4]


FAULTY = """
import os, sys, threading, time
import pymc as pm
from scipy import stats

with pm.Model() as model:
    pm.Normal("x")

class Broken(stats.rv_continuous):
    def _pdf(self, x): return {}["line 10"]

def raises(): return model, {"x": Broken()}
def exits(): return {"model": model, "log_density": lambda x: sys.exit(1)}
def crashes(): os.abort()
def misplaces(): return {"model": model, model["x"]: stats.norm()}
def lingers():
    threading.Thread(target=time.sleep, args=[3000]).start()
    return model, {"x": stats.norm()}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "code", "told"),
    [
        ("raises", 2, "mine.py, line 10: KeyError"),
        ("exits", 2, "mine.py, line 13: SystemExit"),
        ("crashes", 2, "SIGABRT"),
        ("misplaces", 2, "unknown option 'x'"),
        ("lingers", 0, "AGREE"),
    ],
)
def test_a_fault_in_the_user_s_file_is_not_a_bug(cli, function, code, told):
    Path("mine.py").write_text(FAULTY)
    finished = check(cli, f'[[check]]\nfunction = "mine.py:{function}"', "--density-only")
    assert (finished.code, told in finished.out) == (code, True), finished


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_leaves_the_verdicts_and_the_other_outputs(cli):
    Path("t-1-gamma-poisson.nc").symlink_to("/dev/full")
    finished = check(cli, FAMILY * 2, "--trace", "t.nc", "--junit", "s.xml")
    finished.assert_refused("t-1-gamma-poisson.nc: No space left")
    assert "2 agree" in finished.out
    assert Path("s.xml").read_text().count('name="verdict" value="agree"') == 2
    assert Path("t-2-gamma-poisson.nc").read_bytes().startswith(b"\x89HDF")

    finished = check(cli, FAMILY, "--density-only", "--json", "/dev/full", "--junit", "again.xml")
    finished.assert_refused("/dev/full: No space left")
    assert "1 agree" in finished.out
    assert Path("again.xml").exists()


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["--json", "t.csv"], "already an input"),
        (["--report", "mine.py"], "already an input"),
        (["--trace", "x" * 245 + ".nc"], "too long"),
        (["--trace", "t.nc", "--json", "t-1-a.nc"], "another output"),
        (["--plots", "out", "--json", "out/1-a"], "another output"),
    ],
)
def test_each_check_s_own_files_are_considered_before_the_work(cli, scratch, outputs, cause):
    Path("t.csv").write_text(TENNIS.read_text())
    table = '[[check]]\nname = "a"\ntable = "t.csv"\ntarget = "PlayTennis"\n'
    check(cli, table + HANGS + "time_limit = 1", *outputs).assert_refused(cause)


OWN_STATE = """
import os
{first}
import pymc as pm, pytensor, models
from scipy import stats

def check():
    with open("seen", "a") as seen:
        print(models.NAME, pytensor.config.floatX, hasattr(pm, "left"), file=seen)
    pm.left, pytensor.config.floatX = True, "float32"
    {last}
    with pm.Model() as model:
        pm.Normal("x")
    return model, {{"x": stats.norm()}}
"""


@pytest.mark.slow
def test_no_check_s_crash_imports_or_settings_reach_another(cli):
    single = "os.environ['PYTENSOR_FLAGS'] = os.getenv('PYTENSOR_FLAGS', '') + ',floatX=float32'"
    checks = {"a": ("", "os.abort()"), "b": (single, "os._exit(0)"), "c": ("", "")}
    for name, (first, last) in checks.items():
        Path(name).mkdir()
        Path(name, "models.py").write_text(f"NAME = {name!r}")
        Path(name, "mine.py").write_text(OWN_STATE.format(first=first, last=last))
    suite = "".join(f'[[check]]\nfunction = "{name}/mine.py:check"\n' for name in checks)
    check(cli, suite, "--density-only", "--json", "s.json")
    assert exit_codes() == [2, 2, 0]
    assert Path("seen").read_text() == "a float64 False\nb float32 False\nc float64 False\n"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_not_utf_8_reaches_every_output(cli):
    (folder := Path("caf\udce9")).mkdir()
    (folder / "s.toml").write_text('[[check]]\ntable = "absent.csv"\ntarget = "y"')
    outputs = ["--junit", "s.xml", "--json", "s.json", "--markdown", "s.md"]
    with redirect_stdout(io.StringIO()):
        assert cli("check", folder / "s.toml", *outputs).code == 2
    assert all("absent.csv" in Path(name).read_text() for name in outputs[1::2])
