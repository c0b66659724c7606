import os
import signal
from dataclasses import dataclass

import matplotlib as mpl
import pytest
from hypothesis import HealthCheck, settings

from twinbayes.cli import run

# Two workers each running threaded BLAS on two cores are slower than either alone.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
mpl.use("agg")
# A shell's background job ignores Ctrl-C, and so would the processes that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
# `make fuzz` chooses this one, so a test marked `fuzz` leaves the number of examples unset.
settings.register_profile(
    "fuzz",
    settings.get_profile("seeded"),
    derandomize=False,
    max_examples=int(os.environ.get("EXAMPLES", "20000")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@dataclass
class Finished:
    code: int
    out: str
    err: str

    def assert_refused(self, *words):
        assert self.code == 2, self
        assert "Traceback" not in self.err
        assert all(word in self.err for word in words), self.err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        return Finished(code, *capsys.readouterr())

    return call
