"""The twin of a hidden Markov model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from analytic.markov import HiddenMarkov, MarkovPosterior
from analytic.spec import MISSING, Array, InputError
from analytic.spec.sequences import Sequences
from models.markov import markov_model, short_sequences
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.twins.summed import Summed

_MOST_PATHS = 256


def markov_twin(
    priors: Mapping[str, Array],
    seen: Sequences,
    posterior: MarkovPosterior | None,
    names: tuple[Sequence[str], Sequence[str]],
    settings: Settings,
) -> Twin:
    """Pair the exact `posterior`, if there is one, with PyMC. `names` are states and symbols."""
    states, symbols = names
    if min(len(states), len(symbols)) < 2:
        raise InputError("there is nothing to check without at least two states and two symbols")
    model = markov_model(priors, seen)
    first, second = np.argsort(
        -np.bincount(seen.symbols + 1, minlength=len(symbols) + 1)[1:], kind="stable"
    )[:2]
    new = [
        [first],
        [second],
        [first, first],
        [first, second],
        [second, second],
        [first, second, first],
        [first] * 4,
    ]
    new = [sequence for sequence in new if len(states) ** len(sequence) <= _MOST_PATHS]
    labels = {
        "start": [f"P(first state={state})" for state in states],
        "transition": [f"P(next={after} | state={state})" for state in states for after in states],
        "emission": [
            f"P(symbol={symbol} | state={state})" for state in states for symbol in symbols
        ],
    }
    summed = Summed(
        title=(
            f"hidden Markov model, {len(states)} states, {len(seen):,} steps in "
            f"{seen.first.sum():,} sequence(s)"
        ),
        model=model,
        labels=labels if np.all(seen.states != MISSING) else {},
        events=short_sequences(model.cells, new),
        event_names=[
            f"P(a sequence starts {' '.join(symbols[k] for k in sequence)})" for sequence in new
        ],
        log_likelihood=lambda point: HiddenMarkov(
            **{**point, "start": point["start"][0]}
        ).log_likelihood(seen),
    )
    if posterior is not None:
        predictive = np.array([posterior.log_predictive(sequence) for sequence in new])
        summed = replace(summed, exact=posterior.mixture, log_predictive=predictive)
    return summed.twin(settings)
