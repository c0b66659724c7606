"""The verdict on simulated chains, whose true distribution is known by construction."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import signal, stats

from validation import Settings
from validation.core.claim import Claim
from validation.core.curves import Belief
from validation.core.draws import Draws
from validation.core.round import Quantity
from validation.core.twin import Twin
from validation.mcmc import Continuous, Frequencies, LogitBeta, Moments
from validation.output.parameters import Parameter
from validation.output.plotting import plots
from validation.output.plotting.style import Palette
from validation.result import judge

NORMAL = Claim(["x"], lambda draws: draws.values["x"][..., None], Continuous(stats.norm()))


def chains(seed, shape, correlation=0.3):
    noise = np.random.default_rng(seed).normal(size=(shape[0], shape[1] + 100))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[:, 100:]


def verdict(change=lambda x, run: x, claim=NORMAL, recorded=lambda x: {}, **options):
    def sampler(run):
        x = change(chains(run.seed, (run.chains, run.draws)), run)
        return Draws({"x": x}, recorded(x), dict, x.shape, run.seed)

    return judge(Twin(title="test", claims=[claim], sampler=sampler), Settings(**options))


def test_correct_chains_agree():
    assert {verdict(seed=seed).verdict for seed in range(100)} == {"agree"}


@pytest.mark.parametrize(
    ("change", "word"),
    [(lambda x, run: x + 0.2, "higher"), (lambda x, run: x * 0.75, "narrower")],
)
def test_wrong_chains_disagree(change, word):
    for seed in range(20):
        result = verdict(change, seed=seed)
        assert result.verdict == "disagree"
        assert word in result.reason


def test_the_resolution_bounds_the_true_error():
    for seed in range(20):
        assert verdict(lambda x, run: x + 0.04, seed=seed).resolution > 0.04


def test_a_fluke_is_retested_and_cleared():
    result = verdict(lambda x, run: x + 0.3 * (run.draws == 1000))
    assert (result.verdict, result.rounds) == ("agree", 2)


@pytest.mark.parametrize(
    "change",
    [
        lambda x, run: np.zeros_like(x),
        lambda x, run: np.vstack([np.full_like(x[:1], 0.1), x[1:]]),
        lambda x, run: x + np.arange(4)[:, None],
        lambda x, run: np.where(np.arange(run.draws) > 900, np.nan, x),
        lambda x, run: 3 + chains(run.seed, x.shape, 0.999),
    ],
    ids=["all stuck", "one stuck", "apart", "padded with NaN", "slow and off"],
)
def test_unhealthy_chains_are_inconclusive(change):
    assert verdict(change).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("recorded", "expected"),
    [
        (lambda x: {"diverging": x > 3.2}, "agree"),
        (lambda x: {"diverging": x > 1.5}, "inconclusive"),
        (lambda x: {"reached_max_treedepth": x > 0}, "inconclusive"),
        (lambda x: {"energy": x.cumsum(axis=1)}, "inconclusive"),
    ],
)
def test_sampler_warnings(recorded, expected):
    assert verdict(recorded=recorded).verdict == expected


def test_a_fine_margin_is_inconclusive_and_says_what_to_try():
    result = verdict(margin=0.01)
    assert result.verdict == "inconclusive"
    with pytest.raises(AssertionError, match="more draws"):
        result.assert_agrees()


def test_chains_cut_short_give_no_verdict():
    with pytest.raises(RuntimeError, match="returned"):
        verdict(lambda x, run: x[:, :500])


@pytest.mark.parametrize(("error", "expected"), [(0.0, "agree"), (0.08, "disagree")])
def test_moments_and_frequencies(error, expected):
    square = Moments(np.array([1 + 3 * error]), np.sqrt([2]))
    above = Frequencies(np.array([stats.norm.sf(1) + error]))
    for law, function in ((square, np.square), (above, lambda x: x > 1)):
        claim = Claim(["f"], lambda d, f=function: f(NORMAL.values(d)), law, "predictive")
        assert verdict(claim=claim).verdict == expected


def test_the_logit_cdf_holds_far_past_underflow():
    # For Beta(a, 1) the CDF is x**a.
    law = LogitBeta(np.array([1e-3, 1.0]), np.array([1.0, 1e-3]))
    u = law.levels(np.array([[[-2000.0, 2000.0]]]), None).u
    assert u.ravel() == pytest.approx([np.exp(-2), 1 - np.exp(-2)])


def test_the_ecdf_band_covers_autocorrelated_draws_and_not_shifted_ones():
    ax = plt.figure().add_subplot()

    def inside(seed, shift):
        x = chains(seed, (4, 500), 0.7) + shift
        quantity = Quantity(NORMAL, 0, Draws({"x": x}, {}, dict, x.shape), None, None, None)
        plots.ecdf(ax, Parameter(Belief(["x"]), 0, quantity), Palette.of())
        band, curve = ax.collections[0].get_paths()[0], ax.lines[0].get_xydata()[1:-1]
        for artist in (*ax.collections, *ax.lines):
            artist.remove()
        return band.contains_points(curve).all()

    # At a true 95%, fewer than 180 of 200 has a probability of 0.001.
    assert sum(inside(seed, 0) for seed in range(200)) >= 180
    assert not any(inside(seed, 0.5) for seed in range(10))
    plt.close(ax.figure)


def test_threads_measure_the_same(monkeypatch):
    alone = verdict()
    monkeypatch.setattr("validation.mcmc.measuring._PARALLEL_FROM", 0)
    assert verdict().checks == alone.checks
