"""What is ranked. Parameters alone would pass a sampler that ignores the data.

So functions of the data are ranked too (Modrák et al., 2023).
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from analytic.spec import Array
from analytic.spec.density import Point, Points, count_of, repeated
from analytic.spec.limits import SAMPLED_PARAMETERS
from validation.mcmc.marginals import entry_names
from validation.targets.simulator import LogTerms, Simulation, Simulator

_MOST_TERMS, _MOST_PAIRED = 100, 10
# Values that differ only beyond these digits are ties: the rounding of a constant is no evidence.
_BITS, _DECIMALS_OF_LOGS = 44, 9


@dataclass(frozen=True, eq=False)
class BarrenQuantities:
    """What shows the dependence of barren variables, on their parents and on each other.

    A term of the log density ties a variable to its parents. Given those, the variables are
    independent, and shared noise cancels in the difference of two entries or of two terms.

    Attributes
    ----------
    reads
        The barren variables that each quantity needs.
    terms
        Which terms are ranked, beside each variable's sum.
    entry_pairs, term_pairs
        The entries and the terms whose differences are ranked, in two rows.
    """

    variables: list[str]
    names: list[str]
    reads: list[set[str]]
    terms: Array
    entry_pairs: Array
    term_pairs: Array

    @classmethod
    def of(cls, values: Points, logs: Points) -> "BarrenQuantities":
        """Take the shapes from the variables' `values` and from their terms, `logs`."""
        entries, units = _units(values), _units(logs)
        # A lone term is its variable's sum.
        several = [place for place, (name, _) in enumerate(units) if logs[name].size > 1]
        terms = np.array(several, int)[evenly_spaced(len(several), _MOST_TERMS)]
        entry_pairs, term_pairs = _pairs(range(len(entries))), _pairs(range(len(units)))
        listed = [
            *(("log prior of {}", [(name, name)]) for name in logs),
            *(("log prior of {}", [units[place]]) for place in terms),
            *(("{} - {}", [entries[i], entries[j]]) for i, j in entry_pairs.T),
            *(("log prior of {} less that of {}", [units[i], units[j]]) for i, j in term_pairs.T),
        ]
        names = [form.format(*(label for _, label in parts)) for form, parts in listed]
        reads = [{name for name, _ in parts} for _, parts in listed]
        if len(entries) > _MOST_PAIRED:
            names.append(f"the least difference within {', '.join(logs)}")
            reads.append({*logs})
        return cls([*logs], names, reads, terms, entry_pairs, term_pairs)

    def columns(self, points: Points, logs: Points) -> list[Array]:
        if not logs:
            return []
        entries = _side_by_side([points[name] for name in logs])
        terms = _side_by_side([*logs.values()]).round(_DECIMALS_OF_LOGS)
        columns = [
            *(_side_by_side([each]).sum(axis=1).round(_DECIMALS_OF_LOGS) for each in logs.values()),
            terms[:, self.terms],
            entries[:, self.entry_pairs[0]] - entries[:, self.entry_pairs[1]],
            terms[:, self.term_pairs[0]] - terms[:, self.term_pairs[1]],
        ]
        if entries.shape[1] > _MOST_PAIRED:
            # Among too many pairs to rank, two entries that move together are the closest.
            columns.append(np.diff(np.sort(entries, axis=1), axis=1).min(axis=1))
        return columns


@dataclass(frozen=True, eq=False)
class Quantities:
    """Functions of the free variables and the data, the variables' own entries first.

    Attributes
    ----------
    entries
        Where each variable's entries are among the quantities.
    terms
        Which of the observations' terms are ranked, out of `term_count`.
    pairs
        The entries whose products are ranked, in two rows.
    barren
        The last quantities. Those between them and the entries read no barren variable.
    width
        About how many numbers one point takes, with its data set.
    """

    simulator: Simulator
    names: list[str]
    entries: Mapping[str, range]
    terms: Array
    term_count: int
    pairs: Array
    barren: BarrenQuantities
    width: int

    @classmethod
    def of(cls, simulator: Simulator, example: Simulation) -> "Quantities":
        variables = simulator.variables
        size = sum(variable.size for variable in variables.values())
        SAMPLED_PARAMETERS.enforce(size, "the model")
        names, entries = list[str](), {}
        for name, variable in variables.items():
            entries[name] = range(len(names), len(names) + variable.size)
            names += entry_names(name, variable.shape)

        truth = repeated(example.truth, 1)
        at_example = simulator.log_terms(truth, repeated(example.data, 1))
        units = [unit for _, unit in _units(at_example.likelihood)]
        # A lone term is the log likelihood itself.
        terms = evenly_spaced(len(units), _MOST_TERMS if len(units) > 1 else 0)
        parents = [name for name in variables if name not in simulator.barren]
        pairs = _pairs([place for name in parents for place in entries[name]])
        names += [f"{names[first]} * {names[second]}" for first, second in pairs.T]
        names += ["log prior", "log likelihood", "log density"]
        names += [f"log likelihood of {units[place]}" for place in terms]
        logs = at_example.barren
        barren = BarrenQuantities.of({name: truth[name] for name in logs}, logs)
        names += barren.names
        width = len(names) + sum(values.size for values in example.data.values())
        return cls(simulator, names, entries, terms, len(units), pairs, barren, width)

    @property
    def place_of_log_density(self) -> int:
        return len(self.names) - len(self.barren.names) - len(self.terms) - 1

    @property
    def places_of_barren_densities(self) -> dict[str, int]:
        """Where each barren variable's log density given its parents is."""
        first = len(self.names) - len(self.barren.names)
        return {name: place for place, name in enumerate(self.barren.variables, start=first)}

    def without(self, barren: Collection[str]) -> Array:
        """Flag the quantities that read none of these variables."""
        flags = np.ones(len(self.names), bool)
        for name in barren:
            flags[self.entries[name]] = False
        for place, read in enumerate(self.barren.reads, start=-len(self.barren.reads)):
            flags[place] = read.isdisjoint(barren)
        return flags

    def values(self, points: Points, data: Points) -> Array:
        """Return an array of (data set, point, quantity). Each data set has equally many points."""
        prior, observed, barren = self._logs(points, data)
        terms = _side_by_side([*observed.values()])
        entries = _side_by_side([points[name] for name in self.entries])
        with np.errstate(all="ignore"):
            products = entries[:, self.pairs[0]] * entries[:, self.pairs[1]]
            likelihood = terms.sum(axis=1)
            logs = np.column_stack([prior, likelihood, prior + likelihood, terms[:, self.terms]])
            values = np.column_stack(
                [
                    entries,
                    products,
                    logs.round(_DECIMALS_OF_LOGS),
                    *self.barren.columns(points, barren),
                ]
            )
            fractions, exponents = np.frexp(values)
            values = np.ldexp(np.round(fractions * 2.0**_BITS), exponents - _BITS)
        values[np.isnan(values)] = -np.inf
        return values.reshape(count_of(data), -1, len(self.names))

    def _logs(self, points: Points, data: Points) -> LogTerms:
        each = count_of(points) // count_of(data)
        matched: Point = {name: values.repeat(each, axis=0) for name, values in data.items()}
        return self.simulator.log_terms(points, matched)


def _units(batches: Points) -> list[tuple[str, str]]:
    """Return the variable and the name of each number at a point."""
    return [(n, unit) for n, batch in batches.items() for unit in entry_names(n, batch.shape[1:])]


def _pairs(places: Sequence[int]) -> Array:
    """Return all pairs among some evenly spaced `places`, in two rows."""
    chosen = [places[k] for k in evenly_spaced(len(places), _MOST_PAIRED)]
    return np.array([*combinations(chosen, 2)], int).reshape(-1, 2).T


def _side_by_side(arrays: list[Array]) -> Array:
    return np.hstack([values.reshape(len(values), -1) for values in arrays], dtype=float)


def evenly_spaced(count: int, most: int) -> Array:
    """Return up to `most` places below `count`, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
