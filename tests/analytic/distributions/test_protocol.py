"""Every kind of `Distribution`, against SciPy's distribution of each entry."""

import numpy as np
import pytest
from scipy import stats

from analytic.distributions.base import Concatenated, Distribution
from analytic.distributions.bounded import Beta
from analytic.distributions.categorical import Categorical
from analytic.distributions.dirichlet import cells_of, mean_and_interval, mixed_cells
from analytic.distributions.families import FAMILIES
from analytic.distributions.members import named_member
from analytic.distributions.mixture import MixtureDistribution, Weights
from analytic.distributions.normal import Normal
from analytic.distributions.positive import Gamma, Pareto
from analytic.distributions.scipy_adapter import SciPyDistribution, SciPyMixture
from analytic.spec import InputError

ONE, TWO = np.array([1.0, 4.0]), np.array([2.0, 0.5])
LEVELS = np.array([1e-9, 0.03, 0.5, 0.9, 1 - 1e-7])[:, None]
# A Beta(a, b) is a mixture of Beta(a + 1, b) and Beta(a, b + 1), in the ratio a to b.
SPLIT = Beta((np.array([[3.0], [2.0]]), np.array([[6.0], [7.0]])))

PAIRS = {
    "a family": (Gamma((ONE, TWO)), stats.gamma(ONE, scale=1 / TWO)),
    "a truncated family": (
        Normal((ONE, TWO), low=1.5),
        stats.truncnorm((1.5 - ONE) / TWO, np.inf, ONE, TWO),
    ),
    "some entries": (
        SciPyDistribution(stats.t(5, ONE, TWO)).take(np.array([1, 0, 1])),
        stats.t(5, ONE[[1, 0, 1]], TWO[[1, 0, 1]]),
    ),
    "SciPy's newer class": (
        SciPyDistribution(stats.Normal(mu=ONE, sigma=TWO)),
        stats.norm(ONE, TWO),
    ),
    "pieces out of order": (
        Concatenated((2,), [(np.array([1 - k]), Normal((ONE[[k]], TWO[[k]]))) for k in (0, 1)]),
        stats.norm(ONE[::-1], TWO[::-1]),
    ),
    "batches of unequal size": (
        Distribution.stacked([Normal((ONE, TWO)), Normal((TWO[:1], ONE[:1]))]),
        stats.norm([1, 4, 2], [2, 0.5, 1]),
    ),
    "a truncated tail": (
        Pareto((ONE + 2, TWO), high=9.0),
        stats.truncpareto(ONE + 2, 9 / TWO, scale=TWO),
    ),
    "a table": (
        Categorical(np.arange(4), stats.binom(3, [[0.2], [0.7]]).pmf(np.arange(4))),
        stats.binom(3, [0.2, 0.7]),
    ),
    "a mixture": (
        MixtureDistribution(SPLIT, Weights.exact(np.array([0.25, 0.75]))),
        stats.beta([2], [6]),
    ),
    "a mixture of counts": (
        SciPyMixture([stats.binom([4], 0.3), stats.binom([4], 0.3, loc=1)], np.log([0.7, 0.3])),
        stats.binom([5], 0.3),
    ),
}


@pytest.mark.parametrize(("ours", "scipys"), PAIRS.values(), ids=PAIRS)
def test_each_method_equals_scipys(ours, scipys):
    x = scipys.ppf(LEVELS)
    density = scipys.pmf if ours.discrete else scipys.pdf
    np.testing.assert_allclose(ours.ppf(LEVELS), x, rtol=1e-7)
    np.testing.assert_allclose(ours.cdf(x), scipys.cdf(x), rtol=1e-6)
    np.testing.assert_allclose(ours.pdf(x), density(x), rtol=1e-9)
    np.testing.assert_allclose([ours.mean(), ours.var()], scipys.stats(), rtol=1e-9)
    last = np.full(len(x), ours.size - 1)
    np.testing.assert_allclose(ours.cdf_at(x[:, -1], last), scipys.cdf(x)[:, -1], rtol=1e-6)


def test_a_level_in_percent_is_refused():
    with pytest.raises(InputError, match=r"from 0 to 1, such as 0\.95, not 95"):
        PAIRS["a mixture"][0].interval(95)


def test_a_row_of_one_state_is_certain():
    assert mean_and_interval(cells_of(np.array([[3.0]])), 0.9).ravel().tolist() == [1, 1, 1]


def test_a_mixture_under_a_sparse_prior_keeps_its_tiny_quantiles():
    weights, shares = np.array([[[0.02, 9.0]], [[3.0, 5.0]]]), np.array([0.6, 0.4])
    low = mixed_cells(shares, weights).ppf(0.025)[0, 0]
    assert low < 1e-60
    assert shares @ stats.beta(*weights[:, 0].T).cdf(low) == pytest.approx(0.025)


@pytest.mark.parametrize(
    "family", [f for f in FAMILIES.values() if "values" not in f.names and not f.axes]
)
def test_a_familys_parameters_are_read_back_from_scipys(family):
    numbers = {"p": 0.3, "trials": 7.0, "successes": 7.0}
    given = {name: np.float64(numbers.get(name, 1.5 + k)) for k, name in enumerate(family.names)}
    member = named_member(family, given)
    keys = [*(member.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    scipys = dict(zip(keys, member.args, strict=False)) | member.kwds
    where = family.parameters_in(member.dist.name)
    assert {name: float(where[name].read(scipys)) for name in given} == pytest.approx(given)


@pytest.mark.parametrize("gap", [0.0, 60.0], ids=["one mode", "two far modes"])
def test_the_quantiles_of_a_mixture_of_many_components(gap):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(2_000, 1)) + gap * (rng.random((2_000, 1)) < 0.3)
    sds, shares = rng.uniform(0.5, 2, means.shape), rng.dirichlet(np.ones(2_000))
    levels = np.array([1e-9, 0.025, 0.5, 0.7, 0.975, 1 - 1e-7])
    found = MixtureDistribution(Normal((means, sds)), Weights.exact(shares)).ppf(levels[:, None])
    assert shares @ stats.norm.cdf(found[:, 0], means, sds) == pytest.approx(levels, rel=1e-8)


def test_a_tiny_share_beside_a_huge_one_keeps_its_digits():
    member = named_member(FAMILIES["dirichlet"], {"alpha": np.array([[1e14, 1e-3], [2, 3]])})
    assert member.args[1].tolist() == [[1e-3, 1e14], [3, 2]]
