"""A hidden Markov model's posterior: conjugate, or enumerated over its state paths."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from analytic.markov.chain import HiddenMarkov
from analytic.numerics import dirichlet
from analytic.numerics.logspace import log_sum
from analytic.numerics.mixture import Mixture
from analytic.numerics.tabulation import cross_tabulate
from analytic.spec import MISSING, Array, InputError, limits
from analytic.spec.limits import TooManyCompletionsError
from analytic.spec.sequences import Sequences, SequencesLike

#: Counts or Dirichlet weights for the tables ``start``, ``transition`` and ``emission``.
type MarkovCounts = Mapping[str, Array]


def labelled_counts(priors: MarkovCounts, seen: Sequences) -> dict[str, Array]:
    """Count the starts, transitions and emissions whose states are all observed."""
    states, symbols = priors["emission"].shape
    before = np.where(seen.first, MISSING, np.roll(seen.states, 1))
    return {
        "start": cross_tabulate([seen.states[seen.first]], [states], None)[None],
        "transition": cross_tabulate([before, seen.states], [states, states], None),
        "emission": cross_tabulate([seen.states, seen.symbols], [states, symbols], None),
    }


def _completions(priors: MarkovCounts, seen: Sequences) -> Mixture[MarkovCounts]:
    """Return the counts of all state paths, with equal ones merged and weighted by their number."""
    seen.require_within(*priors["emission"].shape)
    open_steps = np.isin(seen.owners, seen.owners[seen.states == MISSING])
    base, rest = labelled_counts(priors, seen.take(~open_steps)), seen.take(open_steps)
    states, symbols = priors["emission"].shape
    cells = sum(prior.size for prior in priors.values())
    _enforce(_fewest_completions(rest, states), len(rest), cells)
    # Cells are numbered through the start, transition and emission tables in turn.
    emissions_from = states * (states + 1)
    # A path so far is its last state and the cells that it used, in any order.
    paths = Counter[tuple[int, tuple[int, ...]]]({(0, ()): 1})
    for symbol, known, first in zip(rest.symbols, rest.states, rest.first, strict=True):
        longer = Counter[tuple[int, tuple[int, ...]]]()
        for (last, used), ways in paths.items():
            for state in range(states) if known == MISSING else [int(known)]:
                new = [state if first else states + last * states + state]
                if symbol != MISSING:
                    new.append(emissions_from + state * symbols + int(symbol))
                longer[state, tuple(sorted([*used, *new]))] += ways
            _enforce(len(longer), len(rest), cells)
        paths = longer
    merged = Counter[tuple[int, ...]]()
    for (_, used), ways in paths.items():
        merged[used] += ways
    components = []
    for used in merged:
        parts = np.split(np.bincount(used, minlength=cells), [states, emissions_from])
        tables = zip(base, parts, strict=True)
        components.append({name: base[name] + t.reshape(base[name].shape) for name, t in tables})
    return Mixture(components, np.array([math.log(ways) for ways in merged.values()]))


def _fewest_completions(seen: Sequences, states: int) -> int:
    """Return a lower bound on the number of completions with distinct counts.

    Each way to divide a symbol's unlabelled steps among the states gives other emission counts.
    """
    open_steps = np.bincount(seen.symbols[(seen.states == MISSING) & (seen.symbols != MISSING)])
    return math.prod(math.comb(steps + states - 1, steps) for steps in open_steps.tolist())


def _enforce(paths: int, steps: int, cells: int) -> None:
    where = "enumeration needs at least"
    limits.ENUMERATED_STEPS.enforce(steps, "enumeration", TooManyCompletionsError)
    limits.COMPLETED_PATHS.enforce(paths, where, TooManyCompletionsError)
    limits.TABLE_CELLS.enforce(paths * cells, where, TooManyCompletionsError)


@dataclass(frozen=True, eq=False)
class MarkovPosterior:
    """A mixture of Dirichlet weights for the three tables; one component if states were seen."""

    mixture: Mixture[MarkovCounts]

    @classmethod
    def fit(cls, priors: MarkovCounts, seen: Sequences) -> Self:
        """Return the exact posterior, by enumerating the paths of any states that are missing."""
        if not all(np.all(prior > 0) for prior in priors.values()):
            raise InputError("the prior 'ml' gives point estimates only; use a prior such as k2")
        return cls(Mixture.of([priors])).update(seen)

    def update(self, seen: Sequences) -> Self:
        old = self.mixture
        new = _completions(old.components[0], seen)
        _enforce(len(old.components) * len(new.components), 0, 0)
        pairs = product(old.components, new.components)
        components = [{n: weights[n] + counts[n] for n in weights} for weights, counts in pairs]
        return type(self)(Mixture(components, self._log_terms(new).ravel()))

    def _log_terms(self, new: Mixture[MarkovCounts]) -> Array:
        """Return log weight x evidence, by old component and by completion of the new data."""
        terms = self.mixture.log_weights[:, None] + new.log_weights
        for name in new.components[0]:
            weights = np.array([part[name] for part in self.mixture.components])[:, None]
            counts = np.array([part[name] for part in new.components])
            by_row = dirichlet.log_beta(weights + counts) - dirichlet.log_beta(weights)
            terms = terms + by_row.sum(axis=-1)
        return terms

    def log_evidence(self) -> float:
        return self.mixture.log_total

    def log_predictive(self, seen: SequencesLike) -> float:
        """Return the exact log probability of new sequences.

        A sequence uses a row many times, so this is not its likelihood at the posterior means.
        """
        new = _completions(self.mixture.components[0], Sequences.of(seen))
        return float(log_sum(self._log_terms(new).ravel())) - self.log_evidence()

    def plug_in(self) -> HiddenMarkov:
        """Return the model at the posterior means of the likeliest component."""
        return at_means(self.mixture.components[int(self.mixture.log_weights.argmax())])


def at_means(weights: MarkovCounts) -> HiddenMarkov:
    """Return the chain whose probabilities are the means of these Dirichlet `weights`."""
    means = {name: dirichlet.mean(table) for name, table in weights.items()}
    return HiddenMarkov(**means | {"start": means["start"][0]})
