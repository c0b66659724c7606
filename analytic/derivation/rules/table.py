"""Integers given the rest, by bucket elimination (Dechter, 1999) over the density's terms.

Their joint conditional is kept as a table for each site, given the sites that are summed out after
it. Each table adds up to 1, so a constant ratio to the density confirms the elimination as well.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.factor_graph import COPY, MOST_CELLS, UNDEFINED, FactorGraph
from analytic.distributions.categorical import Categorical
from analytic.distributions.closed_form import ClosedForm
from analytic.numerics import elimination
from analytic.numerics.elimination import Factor
from analytic.probing.effort import Stopped
from analytic.probing.part import Metered
from analytic.spec import Array
from analytic.spec.density import Points

# Larger tables would spend the whole effort on the first thousand nodes of an integral.
_MOST_AT_A_NODE = 1e6
# Each term and cell that a fit holds is touched about this often.
_WORK_PER_NUMBER = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class DiscreteConditional(Conditional):
    """The joint conditional of some integers, for each row.

    Attributes
    ----------
    work, passes
        What one more row costs, as effort and in evaluations. It is 0 if all rows are the same.
    case
        Each row's index on the first axis of `tables`, which are large and so are shared.
    log_totals
        The log of each row's sum over all states.
    """

    graph: FactorGraph
    work: int
    passes: int
    case: Array
    log_totals: Array
    tables: Sequence[Factor] = ()

    family, method = "categorical", "by variable elimination"

    @classmethod
    def guess(cls, density: Metered, graph: FactorGraph) -> Self:
        varies = any(graph.varies(density, factor) for factor in graph.terms)
        most = min(MOST_CELLS, _MOST_AT_A_NODE * density.effort.scale) if varies else MOST_CELLS
        if graph.cells > most:
            raise Stopped(f"summing them out in turn needs tables of more than {most:,.0f} cells")
        work = graph.work(density)
        return cls(
            variables=graph.variables,
            settled=np.zeros(1, dtype=bool),
            by_gradient=False,
            graph=graph,
            work=work,
            passes=math.ceil(work / density.cost),
            case=np.zeros(1, dtype=int),
            log_totals=np.full(1, np.nan),
        )

    @property
    def proper(self) -> Array:
        return (-np.inf < self.log_totals) & (self.log_totals < UNDEFINED / 2)

    @property
    def scores(self) -> int:
        return len(self.graph.counts)

    @property
    def tries(self) -> int:
        return self.passes

    @property
    def stored(self) -> int:
        return int(self.graph.counts.sum())

    @property
    def footprint(self) -> int:
        return int(self.graph.counts.sum()) + self.work // _WORK_PER_NUMBER

    def refit(self, density: Metered, points: Points) -> Self:
        if self.tables and not self.work:
            return self
        graph, case = self.graph, np.arange(len(self) if self.work else 1)
        density.effort.spend(graph.work_of_sums(len(case)))
        factors = [*graph.uniform(), *graph.tables(density, points)]
        totals, tables = elimination.conditionals(factors, graph.order)
        case, totals = np.resize(case, len(self)), np.resize(totals, len(self))
        settled = np.ones(len(self), dtype=bool)
        return replace(self, settled=settled, case=case, log_totals=totals, tables=tables)

    def _looked_up(self, table: Factor, sites: Sequence[str], states: Array) -> Array:
        """Return a table at the states of some of its sites, by row and copy."""
        entries = self.graph.sites
        copies = np.arange(len(entries[table.variables[-1]]))
        index = (copies if site == COPY else states[:, entries[site]] for site in sites)
        return table.values[self.case[:, None] % len(table.values), *index]

    def terms(self, points: Points) -> list[Array]:
        states = np.round(self.graph.vectors(points) - self.graph.low)
        inside = (states >= 0) & (states < self.graph.counts)
        states = np.where(inside, states, 0).astype(int)
        logs = [self._looked_up(table, table.variables, states) for table in self.tables]
        return [np.where(inside.all(axis=1)[:, None], np.hstack(logs), -np.inf)]

    def _in_turn(self, numbers: Array, choose: Callable[[Array, Array], Array]) -> dict[str, Array]:
        """Sample the sites backwards. `choose` picks states from log masses and `numbers`."""
        states = np.zeros(numbers.shape, dtype=int, order="F")
        for table in reversed(self.tables):
            *given, site = table.variables
            entries = self.graph.sites[site]
            states[:, entries] = choose(self._looked_up(table, given, states), numbers[:, entries])
        return self.graph.points(self.graph.low + states)

    def at(self, scores: Array) -> dict[str, Array]:
        def quantile(logs: Array, levels: Array) -> Array:
            below = np.cumsum(np.exp(logs), axis=-1)
            return np.sum(below < levels[..., None] * below[..., -1:], axis=-1)

        return self._in_turn(special.ndtr(scores), quantile)

    def away(self, steps: Array) -> dict[str, Array]:
        return self._in_turn(
            steps.astype(int), lambda logs, step: (logs.argmax(axis=-1) + step) % logs.shape[-1]
        )

    @cached_property
    def _masses(self) -> list[Array]:
        """Each entry's marginal, by case and state."""
        graph, uniform = self.graph, self.graph.uniform()
        beliefs = elimination.posteriors([*uniform, *self.tables], graph.order)[1]
        found = {
            entry: masses[:, copy]
            for site, masses in zip(graph.order, beliefs, strict=False)
            for copy, entry in enumerate(graph.sites[site].tolist())
        }
        return [found[entry] for entry in range(self.scores)]

    def components(self, name: str) -> Categorical:
        span = self.graph.spans[name]
        low, high = self.graph.low[span], self.graph.high[span]
        states = np.unique(np.concatenate([*map(np.arange, low, high + 1)]))
        masses = np.zeros((len(self), len(low), len(states)))
        firsts = np.searchsorted(states, low)
        for entry, (first, own) in enumerate(zip(firsts, self._masses[span], strict=True)):
            masses[:, entry, first : first + own.shape[1]] = own[self.case % len(own)]
        return Categorical(states, masses)

    def form(self, name: str, shape: tuple[int, ...]) -> ClosedForm:
        found = self.components(name)
        return Categorical(found.states, found.masses[0]).form(shape)
