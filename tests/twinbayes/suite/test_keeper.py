import sys
from subprocess import Popen

import pytest
from processes import STARTS_OTHERS, eventually, started, survivors

from twinbayes.suite.keeper import run_kept


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def kept(script, folder, seconds=60):
    with (folder / "log").open("wb") as log:
        return run_kept([sys.executable, "-c", script], folder, log, seconds)


@pytest.mark.parametrize(("ending", "code"), [("os._exit(7)", 7), ("os.kill(os.getpid(), 9)", 137)])
def test_what_a_finished_command_started_is_ended(folder, ending, code):
    assert kept(f"{STARTS_OTHERS}\n{ending}", folder) == code
    assert survivors(started(), seconds=0) == []


def test_a_command_that_ignores_sigterm_is_killed_at_its_limit(folder):
    deaf = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)"
    assert kept(f"{deaf}\n{STARTS_OTHERS}\ntime.sleep(600)", folder, seconds=3) is None
    assert survivors(started(), seconds=0) == []


def test_nothing_is_left_when_the_waiting_process_is_killed(folder):
    command = [sys.executable, "-c", f"{STARTS_OTHERS}\ntime.sleep(600)"]
    script = (
        "import sys; from twinbayes.suite.keeper import run_kept\n"
        f"run_kept({command!r}, {str(folder)!r}, sys.stderr, 600)"
    )
    with Popen([sys.executable, "-c", script]) as waiting:
        processes = started()
        assert len(list(folder.iterdir())) == 1
        waiting.kill()
    assert survivors(processes, seconds=30) == []
    assert eventually(lambda: not folder.exists())


def test_a_command_that_kills_its_keeper_is_ended(folder):
    script = "import os, time; open('pids', 'w').write(str(os.getpid())); os.kill(os.getppid(), 9)"
    assert kept(f"{script}; time.sleep(600)", folder) == 137
    assert survivors(started(), seconds=30) == []
