"""Which discrete entries share a term of the log density, and the tables that the terms make.

Connected components of one shape, such as a mixture's rows, are the copies of a *plate*
(Obermeyer et al., 2019, "Tensor variable elimination for plated factor graphs"). A *site* is one
entry of a plate, in all its copies. Sites that share no term get the same colour and move together,
so a factor's tables take one evaluation for each joint state of its colours.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import prod

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from analytic.numerics import elimination
from analytic.numerics.batches import batches
from analytic.numerics.elimination import Factor
from analytic.probing.part import CALL_COST, Metered, Part, one_at_a_time
from analytic.probing.states import DiscreteEntries
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, repeated, take

#: The axis of a table that runs over its plate's copies.
COPY = "copy"
#: The most cells in all the tables of one elimination, which then takes about 2 GB.
MOST_CELLS = 50_000_000
# In the unit of effort: a term in one joint state, a table's cell, and summing out a site.
_TERM_COST, _CELL_COST, _SITE_COST = 2, 3, 3_000
#: Stands in for a term that is NaN or infinite. A -inf cancels it, or else the total shows it.
UNDEFINED = 1e200

#: For a factor, by its number, and some entries: the terms that read just those. A factor of None
#: stands for the whole density, with one entry moved at a time.
type Scopes = Mapping[tuple[int | None, tuple[int, ...]], Sequence[int]]
# A plate's shape: the states of its sites, and each table's factor, sites and number of terms.
type _Shape = tuple[tuple[int, ...], tuple[tuple[int | None, tuple[int, ...], int], ...]]


def scopes_shown(part: Part, names: Sequence[str]) -> Scopes:
    """Return what the language shows. The entries of these variables are counted end to end."""
    ends = np.cumsum([part.variables[name].size for name in names])
    entries = dict(zip(names, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    scopes = defaultdict[tuple[int | None, tuple[int, ...]], list[int]](list)
    base = repeated(part.base, 1)
    for number, factor in enumerate(part.source.factors):
        if not (read := [name for name in names if name in factor.reads]):
            continue
        count = factor.log_terms(base).size
        hidden, columns, patterns = list[int](), list[int](), []
        for name in read:
            # A lone term reads all there is to read of a scalar.
            flags = None if count == part.base[name].size == 1 else factor.entries_read(name)
            (hidden if flags is None else columns).extend(entries[name].tolist())
            patterns += [] if flags is None else [flags[:, part.units[name]]]
        if not patterns:
            scopes[number, tuple(hidden)] = [*range(count)]
        for term, row in enumerate(sparse.hstack(patterns).tolil().rows if patterns else ()):
            if scope := tuple(sorted([*hidden, *(columns[k] for k in row)])):
                scopes[number, scope].append(term)
    return scopes


def separate_scopes(variable: FreeVariable) -> Scopes:
    """Return the guess that a variable's entries are independent, which needs no terms."""
    return {(None, (entry,)): [entry] for entry in range(variable.size)}


class FactorGraph(DiscreteEntries):
    """The sites of some bounded variables, and the order in which to sum them out.

    Attributes
    ----------
    sites, sizes
        Each site's entry in each copy, and how many states it has.
    terms
        For each factor and each set of sites: the terms that read them, by copy.
    """

    def __init__(self, variables: Mapping[str, FreeVariable], scopes: Scopes) -> None:
        super().__init__(variables)
        self.scopes, self.counts = scopes, (self.high - self.low + 1).astype(int)
        self.sites, self.sizes = dict[str, Array](), dict[str, int]()
        self.terms = defaultdict[int | None, dict[tuple[str, ...], Array]](dict)
        for (sizes, layout), copies in self._plates().items():
            names = [str(len(self.sites) + k) for k in range(len(sizes))]
            self.sites |= zip(names, np.array([own for own, _ in copies]).T, strict=True)
            self.sizes |= zip(names, sizes, strict=True)
            for k, (factor, scope, _) in enumerate(layout):
                by_copy = np.array([terms[k] for _, terms in copies])
                self.terms[factor][tuple(names[position] for position in scope)] = by_copy

    def _plates(self) -> Mapping[_Shape, list[tuple[list[int], list[Sequence[int]]]]]:
        """Return each component's entries and terms, under the shape that it has."""
        pairs = [(scope[0], entry) for _, scope in self.scopes for entry in scope]
        ends, size = np.array(pairs, dtype=int).reshape(-1, 2).T, len(self.counts)
        links = sparse.coo_array((np.ones(len(pairs)), tuple(ends)), (size, size))
        labels = connected_components(links, directed=False)[1].tolist()
        members, positions = defaultdict[int, list[int]](list), []
        for entry, label in enumerate(labels):
            positions.append(len(members[label]))
            members[label].append(entry)
        layouts, terms = defaultdict(list), defaultdict(list)
        for (factor, scope), own in self.scopes.items():
            label = labels[scope[0]]
            layouts[label].append((factor, tuple(positions[entry] for entry in scope), len(own)))
            terms[label].append(own)
        plates = defaultdict(list)
        for label, entries in members.items():
            shape = tuple(self.counts[entries].tolist()), tuple(layouts[label])
            plates[shape].append((entries, terms[label]))
        return plates

    @cached_property
    def _plan(self) -> elimination.Plan | None:
        """The order of elimination. None if one term's table is already too large."""
        scopes = [*zip(self.sites), *(scope for own in self.terms.values() for scope in own)]
        # A single state still takes an axis, of which NumPy has only so many.
        sizes = {site: max(size, 2) for site, size in self.sizes.items()}
        dense = any(prod(sizes[site] for site in scope) > MOST_CELLS for scope in scopes)
        return None if dense else elimination.plan(scopes, sizes, ())

    @property
    def order(self) -> Sequence[str]:
        assert self._plan
        return self._plan.order

    @cached_property
    def cells(self) -> int:
        """How many cells the tables have for one row, or some number past the limit."""
        if not self._plan:
            return MOST_CELLS + 1
        steps = zip(self.order, self._plan.cells, strict=True)
        return sum(len(self.sites[site]) * cells for site, cells in steps)

    @cached_property
    def _colourings(self) -> dict[int | None, tuple[dict[str, int], list[int]]]:
        """For each factor, a greedy colouring: each site's colour, and each colour's states."""
        found, ranks = {}, {site: rank for rank, site in enumerate(self.order)}
        for factor, scopes in self.terms.items():
            neighbours = defaultdict[str, set[str]](set)
            colours, sizes = dict[str, int](), list[int]()
            for scope in scopes:
                for site in scope:
                    neighbours[site].update(scope)
            # In this order a site meets only sites that share one table of the elimination.
            for site in sorted(neighbours, key=ranks.__getitem__, reverse=True):
                free = set(range(len(sizes) + 1)) - {colours.get(n) for n in neighbours[site]}
                colours[site] = colour = min(free)
                sizes[colour : colour + 1] = [max([self.sizes[site], *sizes[colour : colour + 1]])]
            found[factor] = colours, sizes
        return found

    def varies(self, density: Metered, factor: int | None) -> bool:
        """Whether a factor's tables depend on the density's other variables."""
        reads = density.start if factor is None else density.part.source.factors[factor].reads
        return any(name in density.start and name not in self.variables for name in reads)

    def _work_of(self, density: Metered, factor: int | None) -> int:
        terms = sum(each.size for each in self.terms[factor].values())
        each = density.cost if factor is None else _TERM_COST
        return prod(self._colourings[factor][1]) * terms * each

    def work(self, density: Metered) -> int:
        """Return the work of a further row, which is none if all rows are the same."""
        each = [self._work_of(density, f) for f in self.terms if self.varies(density, f)]
        return sum(each) + _CELL_COST * self.cells if each else 0

    def work_of_sums(self, rows: int) -> int:
        return _CELL_COST * self.cells * rows + _SITE_COST * len(self.sites)

    def _terms_by_colour(self, density: Metered, factor: int | None, points: Points) -> Array:
        """Return a factor's terms, with the axes row, joint state of its colours and term."""
        (colours, sizes), rows = self._colourings[factor], count_of(points)
        colour, tries = np.zeros(len(self.counts), dtype=int), prod(sizes)
        for site, own in colours.items():
            colour[self.sites[site]] = own

        def values(name: str, states: Array) -> Array:
            span = self.spans[name]
            return np.minimum(self.low[span] + states.T[:, colour[span]], self.high[span])

        if factor is None:
            (name,) = self.variables
            tried = values(name, np.arange(tries)[None])[:, None] + np.zeros((rows, 1))
            return one_at_a_time(density, points, name, tried)[0].swapaxes(0, 1)
        part, found = density.part, []
        source, work = part.source.factors[factor], self._work_of(density, factor)
        density.effort.spend(rows * work + CALL_COST)
        width = sum(part.base[name].size for name in source.reads) + work / tries
        for batch in batches(rows * tries, width):
            row, *states = np.unravel_index(np.arange(batch.start, batch.stop), (rows, *sizes))
            at = {n: points[n][row] for n in source.reads if n in points}
            at |= {n: values(n, np.array(states)) for n in at if n in self.variables}
            terms = source.log_terms(part.embed(at, names=source.reads))
            found.append(terms.reshape(len(row), -1))
        return np.concatenate(found).reshape(rows, tries, -1)

    def tables(self, density: Metered, points: Points) -> Iterator[Factor]:
        """Yield the log tables, with a row for each point, or one for all if it is the same."""
        first = take(points, slice(1))
        for factor, scopes in self.terms.items():
            colours, sizes = self._colourings[factor]
            at = points if self.varies(density, factor) else first
            logs = np.fmin(self._terms_by_colour(density, factor, at), UNDEFINED)
            logs = logs.reshape(len(logs), *sizes, -1)
            for scope, terms in scopes.items():
                own = {colours[site]: slice(self.sizes[site]) for site in scope}
                table = logs[:, *(own.get(k, 0) for k in range(len(sizes)))][..., terms]
                # Sums over a few states are fast only if rows and copies lie together in memory.
                table = np.asfortranarray(np.moveaxis(table.sum(axis=-1), -1, 1))
                yield Factor((COPY, *sorted(scope, key=colours.__getitem__)), table)

    def uniform(self) -> list[Factor]:
        """Return a table of zeros for each site, in order."""
        shapes = {site: (1, len(self.sites[site]), self.sizes[site]) for site in self.order}
        return [Factor((COPY, site), np.zeros(shape)) for site, shape in shapes.items()]
