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
def machine(tmp_path, monkeypatch):
    """Stand in for a machine of 64 GB, of which this process holds 1, and for its cgroups."""
    used = SimpleNamespace(rss=GB, vms=3 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GB))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: used)
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("files", "left"),
    [
        ({}, "machine's memory leaves 63.0 GB"),
        ({"cgroup": "0::/", "memory.max": "max"}, "machine's memory leaves 63.0 GB"),
        ({"cgroup": "0::/a/b", "a/b/memory.max": "max", "a/memory.max": 5 * GB}, "leaves 4.0 GB"),
        (
            {"cgroup": "5:cpu:/\n4:memory:/unseen", "memory/memory.limit_in_bytes": 3 * GB},
            "(cgroup) leaves 2.0 GB",
        ),
    ],
)
def test_the_tightest_limit_is_named(machine, files, left):
    machine(files)
    assert left in memory.shortage(2 * 10**8, parameters=1)
    assert memory.shortage(10**6, parameters=1) is None


def test_a_cap_on_the_address_space_counts_what_is_mapped(machine, monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (5 * GB, 5 * GB))
    assert "(ulimit -v) leaves 2.0 GB" in memory.shortage(10**7, parameters=1)


def test_only_a_check_that_samples_is_refused(machine):
    Settings(chains=1000, draws=200_000, density_only=True)
    with pytest.raises(InputError, match="200,000,000 draws need"):
        Settings(chains=1000, draws=200_000)


def test_the_parameters_count_once_they_are_known(machine):
    # Room for the draws of one parameter, 516 bytes each, but not for those of the network.
    machine({"cgroup": "0::/", "memory.max": GB + 4 * 10**5 * 520})
    Settings(draws=10**5)
    with pytest.raises(InputError, match=r"cgroup.*Use fewer draws"):
        validate(TENNIS, target="PlayTennis", draws=10**5)


def test_a_retest_that_would_not_fit_is_not_begun(machine, monkeypatch):
    monkeypatch.setattr(memory, "_SLIGHT_BYTES", 0)
    machine({"cgroup": "0::/", "memory.max": GB + 40 * 1000})
    result = validate(TENNIS, target="PlayTennis", draws=10)
    assert (result.verdict, result.rounds) == ("inconclusive", 1)
