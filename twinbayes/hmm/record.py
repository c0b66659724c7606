"""A hidden Markov model with named states and symbols, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from analytic.markov import HiddenMarkov, MarkovPosterior, markov_priors
from analytic.markov.posterior import at_means
from analytic.numerics.mixture import Mixture
from analytic.spec import Array, InputError


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MarkovRecord:
    """`method` is exact or approximate for a fit; for ``given``, `counts` holds probabilities."""

    states: Sequence[str]
    symbols: Sequence[str]
    counts: Mapping[str, Array]
    prior: str
    method: str
    columns: Mapping[str, str | None]
    notes: list[str] = field(default_factory=list)

    @cached_property
    def weights(self) -> dict[str, Array]:
        """The prior plus the counts, for ``start``, ``transition`` and ``emission``."""
        priors = markov_priors(len(self.states), len(self.symbols), self.prior)
        shapes = {name: table.shape for name, table in self.counts.items()}
        if shapes != {name: prior.shape for name, prior in priors.items()}:
            raise InputError("the counts do not fit the states and symbols")
        return {name: prior + self.counts[name] for name, prior in priors.items()}

    @cached_property
    def chain(self) -> HiddenMarkov:
        """The model at the posterior means."""
        return at_means(self.weights)

    @property
    def posterior(self) -> MarkovPosterior | None:
        """The exact posterior, if the fit has one."""
        exact = self.method == "exact" and self.prior != "ml"
        return MarkovPosterior(Mixture.of([self.weights])) if exact else None
