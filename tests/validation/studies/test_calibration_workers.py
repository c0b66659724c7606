"""`verify_sampler` gives one result wherever it runs."""

import os
import sys
import threading
from functools import partial

import pymc as pm
import pytest
import sampler_cases as cases

from support import run_process
from twinbayes import InputError, verify_sampler
from validation.core import parallel

slow = pytest.mark.slow


def outcome(result):
    return result.to_dict(), [ranks.levels.tolist() for ranks in result.ranks]


def closures():
    """A sampler and a step that no other process can import."""
    extra = 1

    def brittle(data, rng):
        return {"p": rng.beta(2 + data["x"], 6 - data["x"], 50) / (1 // int(rng.random() < 0.97))}

    return [
        {"sampler": lambda data, rng: {"p": rng.beta(2 + data["x"] + extra, 6 - data["x"], 50)}},
        {"step": lambda _, data, rng: {"p": rng.beta(2 + data["x"], 6 - data["x"])}},
        {"sampler": brittle},
    ]


@slow
@pytest.mark.parametrize("where", ["processes", "dask"])
def test_the_result_is_the_same_on_any_workers(where):
    few = partial(verify_sampler, cases.coin(), simulations=150)
    alone = [outcome(few(**keywords, workers=1)) for keywords in closures()]
    if where == "processes":
        assert [outcome(few(**keywords, workers=2)) for keywords in closures()] == alone
        return
    pytest.importorskip("distributed")
    from twinbayes.tables.cluster import connected

    with connected("local") as client:
        assert [outcome(few(**keywords, scheduler=client)) for keywords in closures()] == alone


@slow
def test_nuts_gives_the_same_result_in_other_processes():
    with pm.Model() as model:
        pm.Binomial("y", 10, pm.Beta("p", 2, 3), observed=[3, 5])
    few = partial(verify_sampler, model, simulations=20)
    assert outcome(few(workers=2)) == outcome(few(workers=1))


def test_a_cheap_run_stays_in_this_process():
    processes = []

    def sampler(data, rng):
        processes.append(os.getpid())
        return cases.of_coin(data, rng)

    verify_sampler(cases.coin(), sampler, simulations=100)
    assert processes == [os.getpid()] * 100


def test_other_cores_are_used_when_they_save_more_than_their_start(monkeypatch):
    batches = [1] * 1000
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    assert parallel._repays([0.5, 0.5], batches)
    assert not parallel._repays([0.005] * 100, batches)
    assert not parallel._repays([600, 0.5], batches)
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    assert not parallel._repays([0.5, 0.5], batches)


def test_a_sampler_that_cannot_be_pickled_runs_here(monkeypatch):
    lock = threading.Lock()

    def sampler(data, rng):
        with lock:
            return cases.of_coin(data, rng)

    few = partial(verify_sampler, cases.coin(), sampler, simulations=20)
    monkeypatch.setattr(parallel, "_repays", lambda seconds, _: len(seconds) > 3)
    assert outcome(few()) == outcome(few(workers=1))
    with pytest.raises(InputError, match="cannot be sent to other processes"):
        few(workers=2)


MODEL = """
import pymc as pm
with pm.Model() as model:
    pm.Binomial("x", 3, pm.Beta("p", 2, 3), observed=1)
wrong = lambda data, rng: {"p": rng.beta(5 + data["x"], 6 - data["x"], 50)}
"""


@slow
def test_a_script_needs_no_main_guard(tmp_path):
    run = "import twinbayes\nprint(twinbayes.verify_sampler(model, wrong, workers=2).verdict)"
    (tmp_path / "script.py").write_text(MODEL + run)
    finished = run_process(sys.executable, tmp_path / "script.py", cwd=tmp_path)
    assert (finished.stdout, finished.stderr) == ("disagree\n", "")


SUITE = """
[defaults]
sampler = "pymc"

[[check]]
function = "mine.py:keywords"

[[check]]
function = "mine.py:finished"

[[check]]
function = "mine.py:right"
simulations = 5
"""


@slow
def test_it_is_an_entry_in_a_suite(cli, tmp_path):
    """The suite's choice among PyMC's samplers must not take the place of the user's."""
    (tmp_path / "mine.py").write_text(
        f"{MODEL}\nfrom twinbayes import verify_sampler\n"
        "def keywords(): return {'model': model, 'sampler': wrong}\n"
        "def finished(): return verify_sampler(model, wrong)\n"
        "step = lambda _, data, rng: {'p': rng.beta(2 + data['x'], 6 - data['x'])}\n"
        "def right(): return {'model': model, 'step': step}\n"
    )
    (tmp_path / "suite.toml").write_text(SUITE)
    finished = cli("check", "suite.toml", "--report", "report.html")
    assert (finished.code, finished.out.count("\np: the draws are too high")) == (1, 2), finished
    assert "simulations, or a wider margin" in finished.out
    assert "calibration plot of p" in (tmp_path / "report.html").read_text()
