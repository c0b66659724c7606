from types import SimpleNamespace

import psutil
import pytest

from analytic.spec import InputError
from support import TENNIS
from twinbayes import validate
from validation.core import memory
from validation.core.settings import Settings

GB = 10**9


@pytest.fixture
def machine(monkeypatch):
    """Stand in for a machine of 64 GB, or of some other size, of which this process holds 1."""
    memory = SimpleNamespace(total=64 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=GB))
    return memory


def test_what_is_left_is_named(machine):
    assert "machine's memory leaves 63.0 GB" in memory.shortage(2 * 10**8, parameters=1)
    assert memory.shortage(10**6, parameters=1) is None


def test_only_a_check_that_samples_is_refused(machine):
    Settings(chains=1000, draws=200_000, density_only=True)
    with pytest.raises(InputError, match="200,000,000 draws need"):
        Settings(chains=1000, draws=200_000)


def test_the_parameters_count_once_they_are_known(machine):
    # Room for the draws of one parameter, 516 bytes each, but not for those of the network.
    machine.total = GB + 4 * 10**5 * 520
    Settings(draws=10**5)
    with pytest.raises(InputError, match=r"memory.*Use fewer draws"):
        validate(TENNIS, target="PlayTennis", draws=10**5)


def test_a_retest_that_would_not_fit_is_not_begun(machine, monkeypatch):
    monkeypatch.setattr(memory, "_SLIGHT_BYTES", 0)
    machine.total = GB + 40 * 1000
    result = validate(TENNIS, target="PlayTennis", draws=10)
    assert (result.verdict, result.rounds) == ("inconclusive", 1)
