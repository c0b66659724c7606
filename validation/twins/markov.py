"""The twin of a hidden Markov model.

With every state observed, the posterior is a Dirichlet for each row; with few unobserved, a mixture
of those. Otherwise only the likelihood is compared. `summed.py` makes these checks, and
`decoding.py` those of the recursions.
"""

from collections.abc import Sequence

import numpy as np

from analytic.distributions.dirichlet import cells_of
from analytic.markov import HiddenMarkov, MarkovPosterior
from analytic.spec import MISSING, InputError
from analytic.spec.sequences import Sequences
from models.markov import markov_model, state_paths
from validation.core.formula import Formula, Words, formula
from validation.core.settings import Settings
from validation.core.subject import StatedSubject
from validation.core.twin import Twin
from validation.shown.replicates import table_beside_data
from validation.twins.answers import Coverage, with_answers
from validation.twins.decoding import decoding_checks
from validation.twins.summed import Enumerated, SummedChecks
from validation.twins.tables import ByTable, DirichletMixture

# A new sequence's probability is checked only if it is a sum over at most this many paths.
_MOST_PATHS = 256
_MODEL = (
    "state[1] ~ Categorical(p=theta[start])",
    "state[t] ~ Categorical(p=theta[transition | state[t - 1]])",
    "symbol[t] ~ Categorical(p=theta[emission | state[t]])",
)


def markov_twin(
    priors: ByTable,
    seen: Sequences,
    posterior: MarkovPosterior | None,
    names: tuple[Sequence[str], Sequence[str]],
    settings: Settings,
) -> Twin:
    """Pair the exact `posterior`, if there is one, with PyMC. `names` are states and symbols."""
    states, symbols = names
    if min(len(states), len(symbols)) < 2:
        raise InputError("there is nothing to check without at least two states and two symbols")
    frequency = np.bincount(seen.symbols[seen.symbols != MISSING], minlength=len(symbols))
    # The predictive is checked on short sequences of the two commonest symbols.
    a, b = np.argsort(-frequency, kind="stable")[:2]
    new = {
        f"P(a sequence starts {' '.join(symbols[k] for k in start)})": start
        for start in ([a], [b], [a, a], [a, b], [b, b], [a, b, a], [a, a, a, a])
        if len(states) ** len(start) <= _MOST_PATHS
    }
    labels = {
        "start": [f"P(first state={state})" for state in states],
        "transition": [f"P(next={after} | state={state})" for state in states for after in states],
        "emission": [f"P(symbol={each} | state={state})" for state in states for each in symbols],
    }
    model, shown = markov_model(priors, seen), np.count_nonzero(seen.states != MISSING)
    events = {name: state_paths(model.cells, start) for name, start in new.items()}
    checks = SummedChecks(model, labels if shown == len(seen) else {}, events, settings)
    exact, weights, replicated = None, None, []
    if posterior is not None:
        exact = Enumerated(posterior.mixture, {n: posterior.log_predictive(new[n]) for n in new})
    if posterior is not None and shown == len(seen):
        weights = posterior.mixture.components[0]
        replicated = table_beside_data("symbol", symbols, weights["emission"], priors["emission"])

    def log_likelihood(point: ByTable) -> float:
        return HiddenMarkov(**{**point, "start": point["start"][0]}).log_likelihood(seen)

    size = f"{len(seen):,} steps in {seen.first.sum():,} sequence(s)"
    title = f"hidden Markov model, {len(states)} states, {size}"
    data = f"{size}, of which {shown:,} show their state"
    subject = StatedSubject([*map(formula, _MODEL)], _prior(priors), data, replicated=replicated)
    twin = checks.twin(title, subject, log_likelihood, exact)
    return with_answers(twin, lambda: _answers(priors, weights, settings))


def _prior(priors: ByTable) -> list[Formula]:
    return [
        formula(
            "theta[name] ~ Dirichlet(alpha=weights)",
            {"name": Words(name), "weights": table.squeeze()},
            "in each row" if len(table) > 1 else "",
        )
        for name, table in priors.items()
    ]


def _answers(priors: ByTable, weights: ByTable | None, settings: Settings) -> Coverage:
    """`weights` is the proven posterior, if every state was seen; else the fit is approximate."""
    intervals = []
    for name, own in (weights or {}).items():
        table = DirichletMixture.of(own)
        cells = table.sampled_cells()
        intervals += table.interval_checks(name, cells, cells_of(own).take(cells))
    decoding = decoding_checks(weights or priors, settings.rng(4))
    return {
        "intervals" if weights else "the tables that Baum-Welch fits": intervals,
        "filtering, smoothing, best paths, forecasts": decoding,
    }
