"""Faults of the machine and of the outputs. None is a bug of ours, so none gives exit code 4."""

import errno
import json
import os
import pickle
import subprocess
import sys
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import matplotlib
import pytest

from support import COMMAND, ROOT, TENNIS, run_process

POISSON = ["conjugate", "gamma-poisson", "--data", "3,0,5", "--prior", "shape=2,rate=0.5"]
FIT = ["fit", TENNIS, "--target", "PlayTennis"]
FULL = "/dev/full"
needs_a_full_device = pytest.mark.skipif(not Path(FULL).exists(), reason=f"there is no {FULL}")


def in_a_shell(script, *arguments, **options):
    """Run `script`, in which "$@" is the twinbayes command."""
    return run_process("sh", "-c", script, "sh", *COMMAND, *arguments, **options)


def assert_refused(finished, cause):
    assert (finished.returncode, "Traceback" in finished.stderr) == (2, False), finished.stderr
    assert cause in finished.stderr


@pytest.fixture
def model(cli):
    assert cli(*FIT, "-o", "m.json").code == 0
    return "m.json"


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["--json", "x" * 300], "too long"),
        (["--json", f"new/{'x' * 300}/r.json"], "too long"),
        (["--plots", f"new/{'x' * 300}"], "too long"),
        (["--json", "loop"], "symbolic links"),
        (["--json", "loop/r.json"], "symbolic links"),
        (["--plots", "loop"], "symbolic links"),
        (["--json", "file/r.json"], "file is not a folder"),
        (["--json", "a", "--junit", "a"], "another output"),
        (["--json", "file", "--junit", "link"], "another output"),
        (["--json", "a", "--junit", "b/../a"], "another output"),
        (["--json", "a", "--plots", "a"], "another output"),
        (["--json", "a", "--plots", "a/b"], "another output"),
        (["--json", "a/b", "--report", "a"], "another output"),
    ],
)
def test_an_unusable_output_is_refused_before_the_work(cli, monkeypatch, outputs, cause):
    monkeypatch.setattr("analytic.families.GammaPoisson.update", pytest.fail)
    Path("file").touch()
    Path("link").symlink_to("file")
    Path("loop").symlink_to("loop")
    cli(*POISSON, *outputs).assert_refused(cause)
    assert sorted(os.listdir()) == ["file", "link", "loop"]  # noqa: PTH208


def test_an_output_never_replaces_a_table_that_a_pattern_matches(cli, model):
    Path("days.csv").write_bytes(TENNIS.read_bytes())
    cli("predict", model, "d*.csv", "-o", "days.csv").assert_refused("already an input")
    assert Path("days.csv").read_bytes() == TENNIS.read_bytes()


def test_an_update_may_replace_its_model(cli, model):
    assert "28 rows" in cli("update", model, TENNIS, "-o", model).out


def test_the_longest_name_and_a_file_among_the_plots_are_written(cli):
    longest = "x" * os.pathconf(".", "PC_NAME_MAX")
    outputs = ["--json", longest, "--plots", "out", "--junit", "out/r.xml"]
    assert cli(*POISSON, "--density-only", *outputs).code == 0
    assert json.loads(Path(longest).read_text())["verdict"] == "agree"
    assert Path("out/r.xml").is_file()


@pytest.mark.parametrize("name", ["loop", "x" * 300], ids=["loop", "long"])
@pytest.mark.parametrize(
    "command",
    [
        "fit {} --target y -o m.json",
        "validate {} --target y",
        "show {}",
        "check {}",
        "derive {}.py",
    ],
)
def test_an_unusable_input_is_named(cli, command, name):
    Path("loop").symlink_to("loop")
    cli(*command.format(name).split()).assert_refused(name)


@needs_a_full_device
@pytest.mark.parametrize(
    "command",
    [
        ["show", "m.json"],
        ["explain", "m.json", "--given", "Wind=Weak"],
        ["compare", *FIT[1:], "--structures", "naive", "--folds", "2"],
    ],
    ids=lambda command: command[0],
)
def test_a_full_disk_at_one_output_leaves_the_others(cli, model, command):
    finished = cli(*command, "--json", FULL, "--plot", "p.svg")
    finished.assert_refused(f"cannot write {FULL}: No space left")
    assert "</svg>" in Path("p.svg").read_text()
    assert finished.out == cli(*command).out


@needs_a_full_device
def test_a_full_disk_leaves_the_derivation_and_its_report(cli):
    Path("m.py").write_text(
        "import pymc as pm\nwith pm.Model() as model:\n"
        "    pm.Poisson('y', pm.Gamma('rate', 2, 0.5), observed=[3, 0, 5])"
    )
    finished = cli("derive", "m.py", "--json", FULL, "--report", "r.html")
    finished.assert_refused(f"cannot write {FULL}")
    assert "gamma(shape=10, rate=3.5)" in finished.out
    assert "gamma" in Path("r.html").read_text().lower()


def test_a_write_that_fails_midway_keeps_the_old_file(model):
    before = Path(model).read_bytes()
    finished = in_a_shell('ulimit -f 1; exec "$@"', *FIT, "--structure", "tan", "-o", model)
    assert_refused(finished, "cannot write m.json: File too large")
    assert Path(model).read_bytes() == before
    assert os.listdir() == [model]  # noqa: PTH208


@needs_a_full_device
@pytest.mark.parametrize(
    ("redirection", "cause"), [(f">{FULL}", "No space left"), (">&-", "Bad file descriptor")]
)
def test_an_unusable_standard_output_is_named(model, redirection, cause):
    finished = in_a_shell(f'exec "$@" {redirection}', "show", model, "--json", "r.json")
    assert_refused(finished, f"standard output: {cause}")
    assert json.loads(Path("r.json").read_text())


@needs_a_full_device
@pytest.mark.parametrize("redirection", [f"2>{FULL}", "2>&-"])
def test_an_unusable_standard_error_changes_nothing_else(cli, model, redirection):
    predict = ["predict", model, "--given", "Wind=Gale"]
    expected = cli(*predict)
    assert "Note" in expected.err
    finished = in_a_shell(f'exec "$@" {redirection}', *predict)
    assert (finished.returncode, finished.stdout) == (0, expected.out)


def test_a_reader_that_has_gone_gives_141(model):
    reading, writing = os.pipe()
    os.close(reading)
    finished = subprocess.run([*COMMAND, "show", model], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (finished.returncode, finished.stderr) == (141, b"")


def test_an_output_to_a_redirected_standard_output_keeps_what_is_there(model):
    Path("log").write_text("earlier\n")
    in_a_shell('exec "$@" >>log', "query", model, "Wind", "--json", "/dev/stdout")
    log = Path("log").read_text()
    assert log.startswith("earlier\n[")
    assert "probability\n" in log.partition("\n]\n")[2]


def test_a_character_that_standard_output_lacks_is_escaped(cli):
    Path("t.csv").write_text("x,y\n日,a\n月,b\n日,a\n", encoding="utf-8")
    cli("fit", "t.csv", "--target", "y", "-o", "m.json")
    finished = in_a_shell('PYTHONIOENCODING=ascii exec "$@"', "show", "m.json")
    assert (finished.returncode, "\\u65e5" in finished.stdout) == (0, True)


def test_a_deleted_working_folder(cli, tmp_path, monkeypatch):
    Path("gone").mkdir()
    monkeypatch.chdir("gone")
    (tmp_path / "gone").rmdir()
    assert cli(*FIT, "-o", tmp_path / "m.json").code == 0
    cli(*FIT, "-o", "m.json").assert_refused("cannot write m.json")
    cli("fit", "t.csv", "--target", "y", "-o", tmp_path / "m.json").assert_refused("working folder")


def test_an_unusable_temporary_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with TENNIS.open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        cli("fit", "-", "--target", "PlayTennis", "-o", "m.json").assert_refused("absent")


def wrapped(error):
    outer = ValueError("a library's own words")
    outer.__context__ = error
    return outer


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.EMFILE, "Too many open files"), "Too many open files"),
        (wrapped(OSError(errno.EROFS, "Read-only file system", "cache")), "cache: Read-only"),
        (MemoryError(), "out of memory"),
        (BrokenProcessPool(), "a worker process was killed"),
        (RuntimeError("can't start new thread"), "cannot start a thread"),
        (ImportError("failed to map segment", path="core.so"), "cannot load a library"),
        (ImportError("no such name", path="module.py"), None),
        (wrapped(KeyError("x")), None),
        (RuntimeError("anything else"), None),
        (pickle.UnpicklingError(), None),
    ],
)
def test_only_a_bug_exits_4(cli, monkeypatch, error, cause):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("twinbayes.fit", fail)
    finished = cli(*FIT, "-o", "m.json")
    if cause:
        finished.assert_refused(cause)
    else:
        assert (finished.code, "a bug in twinbayes" in finished.err) == (4, True)


def test_too_many_draws_for_the_memory_are_refused_before_pymc_is_loaded():
    small = "import psutil, types; psutil.virtual_memory = lambda: types.SimpleNamespace(total=5e9)"
    script = f"{small}; from twinbayes.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, *POISSON]
    finished = run_process(*command, "--chains", 1000, "--draws", 200_000)
    assert_refused(finished, "200,000,000 draws need at least 103.2 GB")
    assert "Use fewer draws or chains" in finished.stderr
    assert " pymc\n" not in finished.stderr


@pytest.mark.slow
def test_a_home_that_cannot_be_written_and_nothing_left_behind(tmp_path):
    # Permissions do not stop root, but nobody can make a folder inside a file.
    (home := tmp_path / "home").touch()
    (scratch := tmp_path / "tmp").mkdir()
    settings = ("PYTENSOR", "XDG_", "MPL", "NUMBA")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(settings)}
    environment |= {"HOME": str(home), "TMPDIR": str(scratch)}
    finished = run_process(*COMMAND, *POISSON, "--report", tmp_path / "r.html", env=environment)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert [path for path in scratch.iterdir() if path.is_dir()] == []


@pytest.mark.slow
def test_settings_that_pytensor_cannot_use():
    finished = in_a_shell('PYTENSOR_FLAGS=floatX=float3 exec "$@"', *POISSON)
    assert_refused(finished, "PYTENSOR_FLAGS")


@pytest.mark.slow
def test_a_cold_and_a_warm_compile_cache_agree_and_a_damaged_one_is_named(tmp_path):
    cached = f'PYTENSOR_FLAGS=base_compiledir={tmp_path}/cache exec "$@"'
    for name in ("cold", "warm"):
        suite = ROOT / "examples/suite/suite.toml"
        assert in_a_shell(cached, "check", suite, "--json", tmp_path / name).returncode == 0
    assert (tmp_path / "cold").read_text() == (tmp_path / "warm").read_text()

    for index in (tmp_path / "cache").rglob("*.nbi"):
        index.write_bytes(index.read_bytes()[:5])
    assert_refused(in_a_shell(cached, *POISSON), "compile cache")


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="a pipe has no name here")
def test_a_network_file_may_come_through_a_pipe(cli):
    reading, writing = os.pipe()
    os.write(writing, b'nodes.PlayTennis = {}\nnodes.Wind.parents = ["PlayTennis"]')
    os.close(writing)
    finished = cli(*FIT, "--network", f"/dev/fd/{reading}", "-o", "m.json")
    os.close(reading)
    assert "14 rows, 1 features" in finished.out, finished


def test_a_model_file_with_an_endless_number_is_refused(cli):
    Path("m.json").write_text("9" * 5000)
    cli("show", "m.json").assert_refused("is damaged")


@pytest.mark.parametrize(("module", "code"), [("library", 2), ("models", 4)])
def test_an_import_that_fails_is_a_bug_only_in_our_own_packages(cli, monkeypatch, module, code):
    body = compile("raise ValueError('a bad setting')", f"/site-packages/{module}.py", "exec")
    monkeypatch.setattr("twinbayes.fit", lambda *_, **__: exec(body, {"__name__": module}))
    finished = cli(*FIT, "-o", "m.json")
    assert (finished.code, "a bad setting" in finished.err) == (code, True)


def test_a_figure_that_the_machine_cannot_draw_costs_no_verdict(cli, monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "text.usetex", True)
    # It must fail where LaTeX is installed too.
    monkeypatch.setitem(matplotlib.rcParams, "text.latex.preamble", r"\nosuchcommand")
    finished = cli(*POISSON, "--density-only", "--plots", "out", "--json", "r.json")
    finished.assert_refused("cannot write out", "text.usetex")
    assert "AGREE" in finished.out
