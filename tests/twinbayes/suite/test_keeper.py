import sys
from contextlib import closing
from pathlib import Path
from subprocess import Popen

import pytest
from processes import STARTS_OTHERS, eventually, started, survivors

from twinbayes.suite.keeping import Keeper

only_where_it_forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture(params=[(), ("csv",)], ids=["afresh", "forked"])
def libraries(request):
    return request.param


@pytest.fixture
def keeper(libraries):
    with closing(Keeper(libraries)) as keeper:
        yield keeper


def kept(keeper, script, seconds=60):
    Path("script.py").write_text(script)
    with keeper.folder() as folder:
        return keeper.run(Path("script.py").absolute(), folder, seconds)


def said(keeper, script):
    assert kept(keeper, f"import os, sys\nsys.stdout = sys.stderr\n{script}") == 0
    return keeper.last_words()


@pytest.mark.parametrize(("ending", "code"), [("os._exit(7)", 7), ("os.kill(os.getpid(), 9)", 137)])
def test_what_a_finished_script_started_is_ended(keeper, scratch, ending, code):
    assert kept(keeper, f"{STARTS_OTHERS}\n{ending}") == code
    assert survivors(started(), seconds=0) == []
    assert [path.name for path in scratch.glob("*/*")] == ["log"]
    assert said(keeper, "print('next')") == "next"


def test_a_script_that_ignores_sigterm_is_killed_at_its_limit(keeper):
    deaf = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)"
    assert said(keeper, "print('first')") == "first"
    assert kept(keeper, f"{deaf}\n{STARTS_OTHERS}\ntime.sleep(600)", seconds=2) is None
    assert survivors(started(), seconds=0) == []
    assert said(keeper, "print('next')") == "next"


def test_a_second_interrupt_leaves_no_daemon(keeper, monkeypatch):
    def interrupted(*_):
        started()
        raise KeyboardInterrupt

    monkeypatch.setattr("twinbayes.suite.keeper.heard", interrupted)
    deaf = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)"
    with pytest.raises(KeyboardInterrupt):
        kept(keeper, f"{deaf}\n{STARTS_OTHERS}\ntime.sleep(600)")
    assert survivors(started(), seconds=10) == []


def test_nothing_is_left_when_the_waiting_process_is_killed(libraries, scratch):
    Path("script.py").write_text(f"{STARTS_OTHERS}\ntime.sleep(600)")
    script = (
        f"from twinbayes.suite.keeping import Keeper\nkeeper = Keeper({libraries})\n"
        "with keeper.folder() as folder: keeper.run('script.py', folder, 600)"
    )
    with Popen([sys.executable, "-c", script]) as waiting:
        processes = started()
        assert list(scratch.iterdir())
        waiting.kill()
    assert survivors(processes, seconds=30) == []
    assert eventually(lambda: not list(scratch.iterdir()))


def test_a_script_that_kills_its_keeper_is_ended_and_the_next_runs(keeper):
    script = "import os, time; print(os.getpid(), file=open('pids', 'w'), flush=True)"
    assert kept(keeper, f"{script}; os.kill(os.getppid(), 9); time.sleep(600)") == 137
    assert survivors(started(), seconds=30) == []
    assert said(keeper, "print('next')") == "next"


def test_a_script_leaves_the_next_nothing(keeper):
    look = "import csv; print(sorted(sys.modules), sys.path, os.getcwd(), csv.excel.delimiter)\n"
    look += "print(os.getenv('LEFT'))\n"
    clean = said(keeper, look)
    change = "import this; sys.path.clear(); os.chdir('/'); csv.excel.delimiter = ';'\n"
    said(keeper, f"{look}{change}os.environ['LEFT'] = '1'")
    assert said(keeper, look) == clean


def test_a_script_has_no_input_no_output_and_an_ordinary_ending(keeper):
    script = "import atexit, sys; print(sys.stdin.read() or 1, flush=True)\n"
    assert kept(keeper, f"{script}atexit.register(open, 'ended', 'w')\nsys.exit('why')") == 1
    assert (keeper.last_words(), Path("ended").exists()) == ("why", True)


@only_where_it_forks
def test_forks_find_the_library_loaded_but_share_no_random_numbers():
    draw = "print(sys.modules['numpy.random'].random())"
    with closing(Keeper(["numpy.random"])) as keeper:
        assert float(said(keeper, draw)) != float(said(keeper, draw))


@only_where_it_forks
def test_a_script_with_settings_for_pytensor_starts_afresh():
    look = "print('csv' in sys.modules)"
    with closing(Keeper(["csv"])) as keeper:
        assert said(keeper, f"os.environ['PYTENSOR_FLAGS'] = ''; {look}") == "False"
        assert said(keeper, f"os.environ['OTHER'] = ''; {look}") == "True"


@only_where_it_forks
def test_a_script_that_drops_pytensors_settings_starts_afresh(monkeypatch):
    monkeypatch.setenv("PYTENSOR_FLAGS", "floatX=float32")
    with closing(Keeper(["csv"])) as keeper:
        assert (
            said(keeper, "del os.environ['PYTENSOR_FLAGS']; print('csv' in sys.modules)") == "False"
        )


@only_where_it_forks
def test_a_slow_import_does_not_count_towards_the_limit(monkeypatch):
    Path("slow_library.py").write_text("import time; time.sleep(4)")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    with closing(Keeper(["slow_library"])) as keeper:
        assert kept(keeper, "import sys; sys.modules['slow_library']", seconds=3) == 0


def test_a_library_that_cannot_be_imported_costs_no_script():
    with closing(Keeper(["csv", "there_is_none"])) as keeper:
        assert said(keeper, "print('csv' in sys.modules)") == "False"
