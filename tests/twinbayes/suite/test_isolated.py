import signal
import sys
import time
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, Popen

import pytest
from processes import STARTS_OTHERS, eventually, started, survivors

from support import run_process
from twinbayes import InputError
from twinbayes.suite.check import _SLOW_IMPORTS
from twinbayes.suite.isolated import Isolation

HANGS = f"import signal; signal.signal(15, signal.SIG_IGN)\n{STARTS_OTHERS}\ntime.sleep(600)"
CALLS = """
import functools, sys
from twinbayes.suite.isolated import Isolation
with Isolation({}) as isolation:
    isolation.call(functools.partial(exec, sys.argv[1], {{}}), 600)
"""
only_where_it_forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture(params=[("csv",), ("there_is_none",)], ids=["forked", "afresh"])
def libraries(request):
    return request.param


@pytest.fixture
def isolation(libraries):
    with closing(Isolation(libraries)) as isolation:
        yield isolation


def ended(isolation, script, seconds=60):
    """Return what is said of a script that never returns."""
    with pytest.raises(InputError) as error:
        isolation.call(partial(exec, script, {}), seconds)
    return str(error.value)


def said(isolation, script):
    """Return what a script prints, which is kept only if its process ends without a value."""
    script = f"import os, sys\nsys.stdout = sys.stderr\n{script}\nos._exit(0)"
    return ended(isolation, script).rpartition("\n")[0]


@pytest.mark.parametrize(
    ("ending", "told"), [("os._exit(7)", "code 7"), ("os.kill(os.getpid(), 9)", "SIGKILL")]
)
def test_what_a_finished_script_started_is_ended(isolation, scratch, ending, told):
    assert told in ended(isolation, f"{STARTS_OTHERS}\n{ending}")
    assert survivors(started(), seconds=0) == []
    assert list(scratch.glob("*/*")) == []
    assert said(isolation, "print('next')") == "next"


def test_a_script_that_ignores_sigterm_is_killed_at_its_limit(isolation):
    assert said(isolation, "print('first')") == "first"
    assert "time limit of 2 s" in ended(isolation, HANGS, seconds=2)
    assert survivors(started(), seconds=0) == []
    assert said(isolation, "print('next')") == "next"


def test_a_script_that_becomes_another_program_keeps_its_limit(isolation):
    script = "import os; os.closerange(3, 99); os.execvp('sleep', ['sleep', '600'])"
    assert "time limit of 1 s" in ended(isolation, script, seconds=1)


def test_a_second_interrupt_leaves_no_daemon(libraries):
    script = CALLS.format(libraries)
    with Popen([sys.executable, "-c", script, HANGS], stderr=DEVNULL) as waiting:
        processes = started()
        while waiting.poll() is None:
            waiting.send_signal(signal.SIGINT)
            time.sleep(0.1)
    assert survivors(processes, seconds=10) == []


def test_nothing_is_left_when_the_waiting_process_is_killed(libraries, scratch):
    with Popen([sys.executable, "-c", CALLS.format(libraries), HANGS]) as waiting:
        processes = started()
        assert list(scratch.iterdir())
        waiting.kill()
    assert survivors(processes, seconds=30) == []
    assert eventually(lambda: not list(scratch.iterdir()))


def test_a_script_that_kills_its_supervisor_is_ended_and_the_next_runs(isolation):
    script = "import os, time; print(os.getpid(), file=open('pids', 'w'), flush=True)"
    assert "SIGKILL" in ended(isolation, f"{script}; os.kill(os.getppid(), 9); time.sleep(600)")
    assert survivors(started(), seconds=30) == []
    assert said(isolation, "print('next')") == "next"


def test_a_script_leaves_the_next_nothing(isolation):
    look = "import csv; print(sorted(sys.modules), sys.path, os.getcwd(), csv.excel.delimiter)\n"
    look += "print(os.getenv('LEFT'))\n"
    clean = said(isolation, look)
    change = "import this; sys.path.clear(); os.chdir('/'); csv.excel.delimiter = ';'\n"
    said(isolation, f"{look}{change}os.environ['LEFT'] = '1'")
    assert said(isolation, look) == clean


def test_a_script_has_no_input_no_output_and_an_ordinary_ending(isolation):
    isolation.call(partial(exec, "import atexit; atexit.register(open, 'ended', 'w')", {}), 60)
    script = "print(sys.stdin.read() or 'nothing'); os.write(1, b'7\\n')"
    assert (said(isolation, script), Path("ended").exists()) == ("nothing", True)
    assert ended(isolation, "raise SystemExit('why')").startswith("why\nits process ended")


@only_where_it_forks
def test_forks_find_the_library_loaded_but_share_no_random_numbers():
    draw = "print(sys.modules['numpy.random'].random())"
    with closing(Isolation(["numpy.random"])) as isolation:
        assert float(said(isolation, draw)) != float(said(isolation, draw))


@only_where_it_forks
def test_a_script_with_settings_for_pytensor_starts_afresh():
    look = "print('csv' in sys.modules)"
    with closing(Isolation(["csv"])) as isolation:
        assert said(isolation, f"os.environ['PYTENSOR_FLAGS'] = ''; {look}") == "False"
        assert said(isolation, f"os.environ['OTHER'] = ''; {look}") == "True"


@only_where_it_forks
def test_a_script_that_drops_pytensors_settings_starts_afresh(monkeypatch):
    monkeypatch.setenv("PYTENSOR_FLAGS", "floatX=float32")
    with closing(Isolation(["csv"])) as isolation:
        script = "del os.environ['PYTENSOR_FLAGS']; print('csv' in sys.modules)"
        assert said(isolation, script) == "False"


@only_where_it_forks
def test_a_slow_import_does_not_count_towards_the_limit(monkeypatch):
    Path("slow_library.py").write_text("import time; time.sleep(4)")
    monkeypatch.syspath_prepend(Path.cwd())
    with closing(Isolation(["slow_library"])) as isolation:
        assert isolation.call(partial(eval, "'slow_library' in __import__('sys').modules"), 3)


def test_a_library_that_cannot_be_imported_costs_no_script():
    with closing(Isolation(["csv", "there_is_none"])) as isolation:
        assert said(isolation, "print('csv' in sys.modules)") == "False"


def test_a_script_with_a_pool_of_its_own_needs_no_main_guard_and_ends_silently(libraries):
    pool = "import joblib; joblib.Parallel(2)(joblib.delayed(abs)(k) for k in range(3))"
    Path("script.py").write_text(CALLS.format(libraries))
    finished = run_process(sys.executable, "script.py", pool)
    assert (finished.returncode, finished.stdout, finished.stderr) == (0, "", "")


def test_the_modules_that_a_suite_preloads_exist():
    assert all(map(find_spec, _SLOW_IMPORTS))
