"""What is ranked. Parameters alone would pass a sampler that ignores the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from analytic.spec import Array
from analytic.spec.density import Point, Points, count_of, repeated
from analytic.spec.limits import SAMPLED_PARAMETERS
from validation.laws.marginals import entry_names
from validation.targets.simulator import Simulation, Simulator

_MOST_TERMS, _MOST_FACTORS = 100, 10
# Values that differ only beyond these digits are ties: the rounding of a constant is no evidence.
_BITS, _DECIMALS_OF_LOGS = 44, 9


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
    width
        About how many numbers one point takes, with its data set.
    """

    simulator: Simulator
    names: list[str]
    entries: Mapping[str, range]
    terms: Array
    term_count: int
    pairs: Array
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

        at_example = simulator.log_terms(repeated(example.truth, 1), repeated(example.data, 1))
        units = [
            unit
            for name, terms in at_example.likelihood.items()
            for unit in entry_names(name, terms.shape[1:])
        ]
        # A lone term is the log likelihood itself.
        terms = evenly_spaced(len(units), _MOST_TERMS if len(units) > 1 else 0)
        busy = [
            place for name in variables if name not in simulator.idle for place in entries[name]
        ]
        factors = [busy[place] for place in evenly_spaced(len(busy), _MOST_FACTORS)]
        pairs = np.array([*combinations(factors, 2)], int).reshape(-1, 2)
        names += [f"{names[first]} * {names[second]}" for first, second in pairs]
        names += ["log prior", "log likelihood", "log density"]
        names += [f"log likelihood of {units[place]}" for place in terms]
        width = len(names) + sum(values.size for values in example.data.values())
        return cls(simulator, names, entries, terms, len(units), pairs.T, width)

    @property
    def place_of_log_density(self) -> int:
        return len(self.names) - len(self.terms) - 1

    def values(self, points: Points, data: Points) -> Array:
        """Return an array of (data set, point, quantity). Each data set has equally many points."""
        prior, terms = self._logs(points, data)
        entries = _side_by_side([points[name] for name in self.entries])
        with np.errstate(all="ignore"):
            products = entries[:, self.pairs[0]] * entries[:, self.pairs[1]]
            likelihood = terms.sum(axis=1)
            logs = np.column_stack([prior, likelihood, prior + likelihood, terms[:, self.terms]])
            values = np.hstack([entries, products, logs.round(_DECIMALS_OF_LOGS)])
            fractions, exponents = np.frexp(values)
            values = np.ldexp(np.round(fractions * 2.0**_BITS), exponents - _BITS)
        values[np.isnan(values)] = -np.inf
        return values.reshape(count_of(data), -1, len(self.names))

    def log_density(self, points: Points, data: Points) -> Array:
        """Return an array of (data set, point)."""
        prior, terms = self._logs(points, data)
        with np.errstate(all="ignore"):
            return (prior + terms.sum(axis=1)).reshape(count_of(data), -1)

    def _logs(self, points: Points, data: Points) -> tuple[Array, Array]:
        each = count_of(points) // count_of(data)
        matched: Point = {name: values.repeat(each, axis=0) for name, values in data.items()}
        prior, likelihood = self.simulator.log_terms(points, matched)
        return prior, _side_by_side([*likelihood.values()])


def _side_by_side(arrays: list[Array]) -> Array:
    return np.hstack([values.reshape(len(values), -1) for values in arrays], dtype=float)


def evenly_spaced(count: int, most: int) -> Array:
    """Return up to `most` places below `count`, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
