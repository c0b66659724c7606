"""Calls in several threads leave the process's settings as they found them."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pymc as pm
import pytensor
import pytest
from scipy import stats

from analytic.numerics.quiet import quiet
from twinbayes import derive, verify


def settings():
    flags = ("mode", "cxx", "traceback__limit", "numba__fastmath")
    return list(warnings.filters), [getattr(pytensor.config, flag) for flag in flags]


def calls(count):
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[count])
    return model


def mean_is_right(count):
    return derive(calls(count)).marginals["rate"].mean() == pytest.approx((2 + count) / 1.5)


def claim_agrees(count):
    claim = {"rate": stats.gamma(2 + count, scale=1 / 1.5)}
    return verify(calls(count), claim, density_only=True).verdict == "agree"


@pytest.mark.parametrize("call", [mean_is_right, claim_agrees])
def test_four_threads(call):
    # Imports add filters of their own.
    assert call(0)
    before = settings()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(call, range(4)))
    assert settings() == before


def test_the_first_thread_in_may_be_the_first_out():
    before, inside, go = settings(), threading.Event(), threading.Event()

    def second():
        with quiet():
            inside.set()
            go.wait()

    thread = threading.Thread(target=second)
    with quiet():
        thread.start()
        inside.wait()
    go.set()
    thread.join()
    assert settings() == before
