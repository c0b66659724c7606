import itertools
import math

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from analytic import InputError
from analytic.markov import HiddenMarkov, MarkovPosterior, Sequences, baum_welch, markov_priors
from analytic.markov.posterior import _fewest_completions

UMBRELLA = HiddenMarkov(
    start=[0.5, 0.5], transition=[[0.7, 0.3], [0.3, 0.7]], emission=[[0.9, 0.1], [0.2, 0.8]]
)


def random_model(rng, states, symbols):
    return HiddenMarkov(
        start=rng.dirichlet(np.ones(states)),
        transition=rng.dirichlet(np.ones(states), states),
        emission=rng.dirichlet(np.ones(symbols), states),
    )


def peer(model):
    theirs = CategoricalHMM(len(model.start), n_features=model.emission.shape[1])
    theirs.startprob_, theirs.transmat_, theirs.emissionprob_ = (
        model.start,
        model.transition,
        model.emission,
    )
    return theirs


def test_the_worked_example():
    seen = [0, 0, 1, 0, 0]
    assert UMBRELLA.log_likelihood(seen) == pytest.approx(-3.372502, abs=5e-7)
    assert UMBRELLA.smooth(seen)[:, 0] == pytest.approx(
        [0.8673, 0.8204, 0.3075, 0.8204, 0.8673], abs=5e-5
    )
    assert UMBRELLA.best_path(seen).tolist() == [0, 0, 1, 0, 0]
    states, symbols = UMBRELLA.forecast([0], 50)
    assert states[0, [0, -1], 0] == pytest.approx([6.9 / 11, 0.5])
    assert symbols[0, 0, 0] == pytest.approx((6.9 * 0.9 + 4.1 * 0.2) / 11)


@pytest.mark.parametrize("in_logs", [False, True])
@given(st.integers(0, 10**6))
def test_the_recursions_equal_enumeration(in_logs, seed):
    rng = np.random.default_rng(seed)
    model, steps = random_model(rng, 3, 2), rng.integers(1, 6)
    symbols, known = rng.integers(-1, 2, steps), np.where(rng.random(steps) < 0.2, 1, -1)

    def joint(length):
        table = np.zeros((3,) * length)
        for path in itertools.product(range(3), repeat=length):
            factors = [
                model.start[path[0]],
                *(model.transition[pair] for pair in itertools.pairwise(path)),
            ]
            factors += [model.emission[s, x] for s, x in zip(path, symbols, strict=False) if x >= 0]
            table[path] = math.prod(factors) * all(
                k in (-1, s) for s, k in zip(path, known, strict=False)
            )
        return table

    def marginal(table, step):
        return np.moveaxis(table, step, 0).reshape(3, -1).sum(axis=1) / table.sum()

    whole, twice = joint(steps), Sequences.of([symbols] * 2, [known] * 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("analytic.markov.chain._SMALLEST_SAFE", float(in_logs))
        assert model.log_likelihood(twice) == pytest.approx(2 * math.log(whole.sum()), abs=1e-12)
        assert model.smooth(twice) == pytest.approx(
            np.array([marginal(whole, t) for t in range(steps)] * 2)
        )
        assert model.filter(twice)[steps:] == pytest.approx(
            np.array([marginal(joint(t + 1), t) for t in range(steps)])
        )
    assert whole[*model.best_path(twice)[steps:]] == pytest.approx(whole.max())


def test_a_million_steps_match_hmmlearn():
    rng = np.random.default_rng(0)
    model, seen = random_model(rng, 3, 4), rng.integers(4, size=1_000_000)
    theirs = peer(model)
    assert model.log_likelihood(seen) == pytest.approx(theirs.score(seen[:, None]), rel=1e-10)
    theirs.implementation = "scaling"
    np.testing.assert_allclose(
        model.smooth(seen), theirs.predict_proba(seen[:, None]), rtol=0, atol=1e-8
    )
    short = seen[:500]
    assert model.log_likelihood(short) == pytest.approx(theirs.score(short[:, None]), abs=1e-8)
    # Paths can tie, so compare their probabilities.
    best = model.log_likelihood(Sequences.of(short, model.best_path(short)))
    assert best == pytest.approx(theirs.decode(short[:, None])[0], abs=1e-8)


def test_a_state_that_falls_far_behind_can_recover():
    model = HiddenMarkov(start=[0.5, 0.5], transition=np.eye(2), emission=[[0.9, 0.1], [0.1, 0.9]])
    assert model.smooth([0] * 2000 + [1] * 2001)[0] == pytest.approx([0.1, 0.9])


def test_the_conjugate_posterior_and_its_two_predictives():
    posterior = MarkovPosterior.fit(markov_priors(2, 2), Sequences.of([0, 0, 1], [0, 0, 1]))
    # One factor per step: start 1/2; moves 1/2 and 1/3; symbols 1/2, 2/3 and 1/2.
    assert math.exp(posterior.log_evidence()) == pytest.approx(1 / 72)
    new = Sequences.of([0, 0], [0, 0])
    assert math.exp(posterior.log_predictive(new)) == pytest.approx(2 / 3 * 1 / 2 * 3 / 4 * 4 / 5)
    assert math.exp(posterior.plug_in().log_likelihood(new)) == pytest.approx(
        2 / 3 * 1 / 2 * 3 / 4 * 3 / 4
    )


def test_enumeration_is_the_sum_over_labelled_paths_and_has_a_limit():
    priors, symbols = markov_priors(2, 2, "jeffreys"), [[0, 0, 1, 0], [1, 1]]
    each = [
        MarkovPosterior.fit(priors, Sequences.of(symbols, [p[:4], p[4:]])).log_evidence()
        for p in itertools.product([0, 1], repeat=6)
    ]
    assert MarkovPosterior.fit(priors, Sequences.of(symbols)).log_evidence() == pytest.approx(
        special.logsumexp(each)
    )
    with pytest.raises(InputError, match=r"limit.*Baum-Welch"):
        MarkovPosterior.fit(priors, Sequences.of([0, 1] * 500))


def test_baum_welch_climbs_and_recovers_the_parameters():
    truth = HiddenMarkov(
        start=[1, 0],
        transition=[[0.9, 0.1], [0.2, 0.8]],
        emission=[[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]],
    )
    fit = baum_welch(markov_priors(2, 3), peer(truth).sample(20_000, random_state=0)[0].ravel())
    order = np.argsort(-fit.model.emission[:, 0])
    assert np.diff(fit.objectives).min() > -1e-8
    assert fit.model.emission[order] == pytest.approx(truth.emission, abs=0.03)
    assert fit.model.transition[np.ix_(order, order)] == pytest.approx(truth.transition, abs=0.03)


def test_impossible_input_is_refused():
    with pytest.raises(InputError, match="from 0 to 1"):
        UMBRELLA.filter([0, 2])
    with pytest.raises(InputError, match="step 2 is impossible"):
        HiddenMarkov(start=[1], transition=[[1]], emission=[[1, 0]]).best_path([0, 1])


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(-1, 1)), min_size=1, max_size=7))
def test_no_sequence_that_can_be_enumerated_is_refused_in_advance(steps):
    symbols, states = zip(*steps, strict=True)
    paths = itertools.product(*([0, 1] if state < 0 else [state] for state in states))
    emitted = {
        tuple(sorted(p for p in zip(symbols, path, strict=True) if p[0] >= 0)) for path in paths
    }
    assert _fewest_completions(Sequences.of(symbols, states), 2) == len(emitted)
