import os
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import distributed
import pandas as pd
import pytest

from support import TENNIS, mixed_table, run_process
from twinbayes import InputError, check, fit
from twinbayes.suite.outcomes import Outcome
from twinbayes.tables import cluster
from twinbayes.tables.formats import parquet
from validation.core import parallel

OPTIONS = {"target": "class", "counts": "visits", "text": "words", "structure": "tan"}
TABLE = mixed_table(240).sort_values("class")


@pytest.fixture(scope="module")
def client():
    with cluster.connected("local") as connected:
        yield connected


@pytest.fixture
def files(tmp_path):
    for number in range(12):
        TABLE[20 * number : 20 * number + 20].to_csv(tmp_path / f"{number:02}.csv", index=False)
    return sorted(tmp_path.glob("*.csv"))


def assert_same_as_one_process(model):
    whole = fit(TABLE, **OPTIONS)
    assert set(model.network.arcs) == set(whole.network.arcs)
    assert model.log_evidence == pytest.approx(whole.log_evidence, rel=1e-12)
    pd.testing.assert_frame_equal(model.predict(TABLE), whole.predict(TABLE), rtol=1e-9)


def test_files_on_a_cluster_that_is_joined_by_address(client, files):
    assert client.scheduler.address.startswith("tcp://127.0.0.1:")
    assert_same_as_one_process(fit(files, scheduler=client.scheduler.address, **OPTIONS))


def test_a_partitioned_parquet_folder(client, tmp_path, monkeypatch):
    TABLE.to_parquet(tmp_path / "parts", partition_cols=["class"])
    assert_same_as_one_process(fit(tmp_path / "parts", scheduler=client, **OPTIONS))
    monkeypatch.setattr(parquet, "PARQUET_CELLS", 100)
    assert_same_as_one_process(fit(tmp_path / "parts", **OPTIONS))


def test_a_dask_dataframe(client):
    for scheduler in (client, None):
        assert_same_as_one_process(fit(dd.from_pandas(TABLE, 5), scheduler=scheduler, **OPTIONS))


def test_a_worker_killed_midway(client, files, tmp_path, monkeypatch):
    marker, ordered_map = tmp_path / "killed", parallel.ordered_map

    def dying_once(function, part):
        if "Tally" in repr(function) and part.content.path.name == "06.csv" and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), 9)
        return function(part)

    monkeypatch.setattr(
        parallel,
        "ordered_map",
        lambda own, f, parts: ordered_map(own, partial(dying_once, f), parts),
    )
    assert_same_as_one_process(fit(files, scheduler=client, **OPTIONS))
    assert marker.exists()


def test_bad_input_on_a_worker_is_named(client, files):
    files[7].write_text(files[7].read_text() + "red,dark\n")
    with pytest.raises(InputError, match=r"07.csv, line 22"):
        fit(files, scheduler=client, **OPTIONS)


@pytest.mark.slow
def test_a_suite_on_a_cluster(client, tmp_path):
    entry = '[[check]]\nfamily = "gamma-poisson"\ndata = [3]\nprior = {shape = 2, rate = 1}\n'
    (tmp_path / "s.toml").write_text(entry + entry + "claim = {shape = 4}")
    result = check(tmp_path / "s.toml", scheduler=client, report=False, density_only=True)
    assert [outcome.verdict for outcome in result.outcomes] == ["agree", "disagree"]


def test_without_dask_the_message_says_what_to_install(cli, files, monkeypatch):
    monkeypatch.setitem(sys.modules, distributed.__name__, None)
    cli("fit", *files, "--target", "class", "-o", "m.json", "--scheduler", "local").assert_refused(
        "pip install"
    )
    assert not Path("m.json").exists()


@pytest.mark.slow
def test_a_check_that_kills_its_workers_costs_no_other(client, tmp_path):
    def run(job):
        if job.name.startswith("2 "):
            os.kill(os.getpid(), 9)
        return Outcome(job.name, 0, "agree", "", "", {}, "")

    entry = '[[check]]\nfamily = "gamma-poisson"\ndata = [3]\nprior = "flat"\n'
    (tmp_path / "s.toml").write_text(entry * 6)
    with mock.patch("twinbayes.suite.check._run_alone", run):
        outcomes = check(tmp_path / "s.toml", scheduler=client).outcomes
    assert [outcome.exit_code for outcome in outcomes] == [0, 2, 0, 0, 0, 0]
    assert "worker that ran it died" in outcomes[1].reason


def test_work_that_the_cluster_drops_is_no_bug(client):
    with distributed.Client(client.scheduler.address, set_as_default=False) as leaving:
        answers = parallel.ordered_map(leaving, abs, range(-50, 0))
        assert next(answers) == 50
    with pytest.raises(InputError, match="dropped the work"):
        list(answers)


@pytest.mark.slow
def test_a_script_without_a_main_guard_is_told_of_it(tmp_path):
    call = f"twinbayes.fit({str(TENNIS)!r}, target='PlayTennis', scheduler='local')"
    (script := tmp_path / "script.py").write_text(f"import twinbayes\n{call}")
    errors = run_process(sys.executable, script).stderr
    assert errors.count("Traceback") == 1
    assert 'if __name__ == "__main__":' in errors.splitlines()[-1]
