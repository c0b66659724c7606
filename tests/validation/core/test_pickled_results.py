"""A result with draws pickles, and its copy gives the same outputs."""

import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

from analytic.families import GammaPoisson
from support import mixed_table
from twinbayes import conjugate, validate, verify, verify_draws


def own_family():
    class Local(stats.rv_continuous):
        def _cdf(self, x):
            return stats.norm.cdf(x)

        def _ppf(self, q):
            return stats.norm.ppf(q)

        def _stats(self):
            return 0.0, 1.0, 0.0, 0.0

    draws = {"x": np.random.default_rng(0).normal(size=(4, 1000))}
    return verify_draws(draws, {"x": Local()()}, progress=lambda *_: None)


def joint_claim():
    claim = stats.multivariate_normal([0, 1], [[1, 0.5], [0.5, 2]])
    return verify_draws({"x": claim.rvs((4, 1000), random_state=0)}, {"x": claim})


def derived_posterior():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("sd"), observed=[0.3, -0.8, 1.4, 0.1, 0.9])
    return verify(model)


def family():
    return conjugate(GammaPoisson(shape=2, rate=0.5), [3, 0, 5])


def network():
    return validate(mixed_table(), target="class", ignore=["words"])


@pytest.mark.parametrize("check", [own_family, joint_claim, derived_posterior, family, network])
def test_a_copy_has_the_same_draws_table_and_plots(check):
    result = check()
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    assert result.traces
    assert (str(copy), copy.to_dict()) == (str(result), result.to_dict())
    assert copy.draws_needed() == result.draws_needed()
    xr.testing.assert_identical(copy.trace, result.trace)
    pd.testing.assert_frame_equal(copy.table(), result.table())
    ecdfs = [each.plot_ecdf().lines[0].get_ydata() for each in (copy, result)]
    np.testing.assert_array_equal(*ecdfs)
    assert copy.plot_density().lines
