import numpy as np
import pytest
from scipy import stats

from twinbayes import verify_draws
from validation.mcmc.repetition import repetition


def written(form, values):
    return np.char.mod(form, values).astype(float)


@pytest.mark.parametrize("seed", range(3))
def test_independent_draws_at_six_digits_do_not_recur(seed):
    values = written("%.6g", np.random.default_rng(seed).normal(3.1, 0.17, (2, 5000)))
    result = verify_draws({"x": values}, {"x": stats.norm(3.1, 0.17)})
    assert (result.verdict, result.notes) == ("agree", ())


@pytest.mark.parametrize("form", ["%.3f", "%.4f", "%.4g", "%.5g"])
@pytest.mark.parametrize("law", [stats.t(2), stats.gamma(2), stats.uniform()])
def test_ties_by_rounding_are_no_repetition(law, form):
    for seed, length in enumerate([60, 250, 1000, 4000]):
        assert repetition(written(form, law.rvs((4, length), random_state=seed))) == 1


@pytest.mark.parametrize("copies", [2, 4])
def test_chains_with_one_seed_still_recur_when_rounded(copies):
    chain = written("%.6g", np.random.default_rng(0).normal(3.1, 0.17, 5000))
    assert repetition(np.tile(chain, (copies, 1))) == pytest.approx(copies, rel=0.05)
