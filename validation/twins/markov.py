"""The twin of a hidden Markov model."""

from collections.abc import Mapping, Sequence

import numpy as np

from analytic.markov import HiddenMarkov, MarkovPosterior
from analytic.spec import MISSING, Array, InputError
from analytic.spec.sequences import Sequences
from models.markov import markov_model, short_sequences
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.twins.summed import Enumerated, Events, summed_twin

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
    frequency = np.bincount(seen.symbols[seen.symbols != MISSING], minlength=len(symbols))
    a, b = np.argsort(-frequency, kind="stable")[:2]
    new = [[a], [b], [a, a], [a, b], [b, b], [a, b, a], [a, a, a, a]]
    new = [sequence for sequence in new if len(states) ** len(sequence) <= _MOST_PATHS]
    labels = {
        "start": [f"P(first state={state})" for state in states],
        "transition": [f"P(next={after} | state={state})" for state in states for after in states],
        "emission": [
            f"P(symbol={symbol} | state={state})" for state in states for symbol in symbols
        ],
    }
    spelled = [f"P(a sequence starts {' '.join(symbols[k] for k in start)})" for start in new]
    events, exact = Events(spelled, short_sequences(model.cells, new), model.cells), None
    if posterior is not None:
        exact = Enumerated(posterior.mixture, np.array([*map(posterior.log_predictive, new)]))

    def log_likelihood(point: Mapping[str, Array]) -> float:
        return HiddenMarkov(**{**point, "start": point["start"][0]}).log_likelihood(seen)

    title = (
        f"hidden Markov model, {len(states)} states, {len(seen):,} steps in "
        f"{seen.first.sum():,} sequence(s)"
    )
    identified = labels if np.all(seen.states != MISSING) else {}
    return summed_twin(title, model, identified, events, log_likelihood, exact, settings)
