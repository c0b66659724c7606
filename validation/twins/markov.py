"""The twin of a hidden Markov model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from analytic.distributions.dirichlet import cells_of
from analytic.markov import HiddenMarkov, MarkovPosterior
from analytic.spec import MISSING, Array, InputError
from analytic.spec.sequences import Sequences
from models.markov import markov_model, short_sequences
from validation.core.formula import Words, formula
from validation.core.settings import Settings
from validation.core.subject import DeferredSubject, StatedSubject, Subject
from validation.core.twin import Twin
from validation.shown.replicates import table_beside_data
from validation.twins.answers import Coverage, cell_checks, sampled_cells, with_answers
from validation.twins.decoding import decoding_checks
from validation.twins.summed import Enumerated, Events, summed_twin
from validation.twins.tables import ByTable

_MOST_PATHS = 256
_MODEL = (
    "state[1] ~ Categorical(p=theta[start])",
    "state[t] ~ Categorical(p=theta[transition | state[t - 1]])",
    "symbol[t] ~ Categorical(p=theta[emission | state[t]])",
)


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
    twin = summed_twin(title, model, identified, events, log_likelihood, exact, settings)
    weights = posterior.mixture.components[0] if posterior and identified else None
    subject = partial(_subject, priors, weights, seen, symbols, twin.subject)
    twin = replace(twin, subject=DeferredSubject(subject))
    return with_answers(twin, partial(_answers, priors, weights, settings))


def _subject(
    priors: ByTable,
    weights: ByTable | None,
    seen: Sequences,
    symbols: Sequence[str],
    tabled: Subject,
) -> StatedSubject:
    prior = [
        formula(
            "theta[name] ~ Dirichlet(alpha=weights)",
            {"name": Words(name), "weights": table.squeeze()},
            "in each row" if len(table) > 1 else "",
        )
        for name, table in priors.items()
    ]
    data = (
        f"{len(seen):,} steps in {seen.first.sum():,} sequence(s), of which "
        f"{np.count_nonzero(seen.states != MISSING):,} show their state"
    )
    replicated = []
    if weights and all(belief.exact for belief in tabled.beliefs):
        replicated = table_beside_data("symbol", symbols, weights["emission"], priors["emission"])
    return StatedSubject(
        [*map(formula, _MODEL)], prior, data, tabled.answers, tabled.beliefs, replicated
    )


def _answers(priors: ByTable, weights: ByTable | None, settings: Settings) -> Coverage:
    """`weights` is the proven posterior, if every state was seen; else the fit is approximate."""
    coverage, checks, whole = Coverage(), [], np.ones(1)
    if weights is None:
        coverage.unchecked.append("the tables that Baum-Welch fits")
    else:
        for name, table in weights.items():
            cells = sampled_cells(whole, table[None])
            claimed = cells_of(table).take(cells)
            checks += cell_checks(name, claimed, cells, whole, table[None])
        coverage.add("intervals", checks)
    decoding = decoding_checks(weights or priors, settings.rng(4))
    coverage.add("filtering, smoothing, best paths, forecasts", decoding)
    return coverage
