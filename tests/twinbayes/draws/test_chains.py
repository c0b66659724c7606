"""Every draw of every chain is tested."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from twinbayes import from_function, verify_draws
from twinbayes.draws.reading import read_draws

CLAIM = {"x": stats.norm()}


def chains(*lengths, correlation=0.0):
    rng, scale = np.random.default_rng(0), np.sqrt(1 - correlation**2)
    noises = (rng.normal(size=100 + length) for length in lengths)
    return [signal.lfilter([scale], [1, -correlation], noise)[100:] for noise in noises]


def tables(values):
    return [pd.DataFrame({"x": chain}) for chain in values]


def test_a_shift_past_the_end_of_the_shortest_chain():
    values = chains(1000, 1000, 1000, 500)
    for chain in values[:3]:
        chain[500:] += 5
    assert verify_draws(tables(values), CLAIM).verdict == "disagree"


@pytest.mark.parametrize(("stretch", "shift"), [(1, 1), (0.4, 0), (0, 0.1)])
def test_a_short_chain_that_differs_does_not_vanish_among_long_ones(stretch, shift):
    values = chains(2000, 2000, 250, 2000)
    values[2] = stretch * values[2] + shift
    assert verify_draws(tables(values), CLAIM).verdict != "agree"


def test_unequal_chains_are_compared_against_a_model_too():
    model = from_function(lambda values: -(values["x"] ** 2) / 2, {"x": "real"})
    values = chains(2000, 2000, 250, 2000)
    verify_draws(tables(values), model=model).assert_agrees()
    values[2] += 1
    assert verify_draws(tables(values), model=model).reason.startswith("R-hat of the unequal")


def test_thinning_keeps_each_chain_apart_from_end_to_end():
    values = [np.arange(7.0), 10 + np.arange(4.0), 20 + np.arange(11.0)]
    thinned = read_draws(tables(values)).thinned("x")[..., 0]
    assert thinned.tolist() == [[0, 2, 4, 6], [10, 11, 12, 13], [20, 23, 27, 30]]


@pytest.mark.parametrize("lengths", [(1000, 1000, 1000, 500), (2001, 313, 1500), (3000, 2999)])
def test_right_draws_of_unequal_chains_agree(lengths):
    values = chains(*lengths, correlation=0.3)
    verify_draws(tables(values), CLAIM).assert_agrees()
    assert verify_draws(tables(values), {"x": stats.norm(0.2)}).verdict == "disagree"


@pytest.mark.parametrize("lengths", [(11,), (7, 13, 11), (40, 4, 39), (5, 6)])
def test_no_draw_is_left_out_and_the_order_is_kept(lengths):
    values = chains(*lengths)
    tested = read_draws(tables(values)).in_two_chains().draws(0).values["x"]
    np.testing.assert_array_equal(pd.unique(tested.ravel()), np.concatenate(values))
    assert tested.size - sum(lengths) < len(tested)


def test_a_divergence_late_in_a_long_chain_counts():
    frames = [frame.assign(divergent__=frame.index >= 900) for frame in tables(chains(1000, 600))]
    assert verify_draws(frames, CLAIM).reason.startswith("divergences: 100 of 1,600")
