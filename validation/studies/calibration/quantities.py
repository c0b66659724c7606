"""The test quantities that are ranked. Parameters alone would pass a sampler that ignores the data.

So functions of the data are ranked too (Modrák et al., 2023). A barren variable's log density ties
it to its parents. Given those, barren variables are independent, and any noise that they share
cancels in the difference of two entries or of two terms.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from analytic.spec import Array
from analytic.spec.density import Points, count_of, repeated
from analytic.spec.limits import SAMPLED_PARAMETERS
from validation.mcmc.marginals import entry_names
from validation.targets.simulator import Simulation, Simulator

_MOST_TERMS, _MOST_PAIRED = 100, 10
# Values that differ only beyond these digits are ties: the rounding of a constant is no evidence.
_BITS, _DECIMALS_OF_LOGS = 44, 9


class _QuantityGroup(NamedTuple):
    """Quantities of one kind. Each reduces the numbers that its row of `operands` indexes."""

    names: list[str]
    operands: Array
    reduce: Callable[..., Array] = np.add.reduce


class Quantities:
    """Functions of the free variables and the data, the variables' own entries first.

    Attributes
    ----------
    entries
        The indices of each variable's entries among the quantities.
    log_density, barren
        The index of the log density, and of each barren variable's own, which that leaves out.
    terms, term_count, products
        How many of the observations' terms are ranked, out of how many; and how many products.
    width
        About how many numbers one point takes, with its data set.
    """

    def __init__(self, simulator: Simulator, example: Simulation) -> None:
        self.simulator = simulator
        self.size = sum(variable.size for variable in simulator.variables.values())
        SAMPLED_PARAMETERS.enforce(self.size, "the model")
        # All the numbers at a point stand in one row, and these are their names.
        labels = list[str]()

        def numbered(name: str, batch: Array) -> range:
            start = len(labels)
            labels.extend(entry_names(name, batch.shape[1:]))
            return range(start, len(labels))

        def group(
            form: str, rows: Iterable[Sequence[int]], reduce: Callable[..., Array] = np.add.reduce
        ) -> _QuantityGroup:
            operands = np.array([*rows])
            names = [form.format(*(labels[k] for k in row)) for row in operands]
            return _QuantityGroup(names, operands, reduce)

        self.entries, totals, observed, self._priors = (
            {name: numbered(name, batch) for name, batch in block.items()}
            for block in self._numbers(repeated(example.truth, 1), repeated(example.data, 1))
        )
        entries, priors = self.entries, self._priors
        terms, own_terms = [*chain(*observed.values())], [*chain(*priors.values())]
        parents = [k for name in entries if name not in simulator.barren for k in entries[name]]
        leaves = [k for name in priors for k in entries[name]]
        # A lone term is its own sum.
        ranked = _some(terms if len(terms) > 1 else [], _MOST_TERMS)
        several = [k for own in priors.values() if len(own) > 1 for k in own]
        groups = [
            group("{}", zip(range(self.size))),
            group("{} * {}", _pairs(parents), np.multiply.reduce),
            group("log {}", totals.values()),
            group("log likelihood of {}", zip(ranked)),
            *(
                _QuantityGroup([f"log prior of {n}"], np.array([own], int))
                for n, own in priors.items()
            ),
            group("log prior of {}", zip(_some(several, _MOST_TERMS))),
            group("{} - {}", _pairs(leaves), np.subtract.reduce),
            group("log prior of {} less that of {}", _pairs(own_terms), np.subtract.reduce),
        ]
        if len(leaves) > _MOST_PAIRED:
            name = f"the least difference within {', '.join(priors)}"
            groups.append(_QuantityGroup([name], np.array([leaves]), _least_difference))
        self._groups = [each for each in groups if each.names]
        self.names = [name for each in groups for name in each.names]
        self.log_density = self.names.index("log density", self.size)
        self.barren = {name: self.names.index(f"log prior of {name}", self.size) for name in priors}
        self.terms, self.term_count, self.products = len(ranked), len(terms), len(groups[1].names)
        self.width = len(self.names) + sum(values.size for values in example.data.values())

    def _numbers(self, points: Points, data: Points) -> list[Points]:
        """Return the entries, the log densities, and the observed and barren variables' terms."""
        each = count_of(points) // count_of(data)
        matched = {name: values.repeat(each, axis=0) for name, values in data.items()}
        prior, observed, barren = self.simulator.log_terms(points, matched)
        sums = [_flat(terms).sum(axis=1, dtype=float) for terms in observed.values()]
        likelihood = np.sum(sums, axis=0)
        totals = {"prior": prior, "likelihood": likelihood, "density": prior + likelihood}
        return [{name: points[name] for name in self.simulator.variables}, totals, observed, barren]

    def without(self, barren: Collection[str]) -> Array:
        """Flag the quantities that read none of these variables."""
        if not barren:
            return np.ones(len(self.names), bool)
        read = [k for name in barren for k in (*self.entries[name], *self._priors[name])]
        return ~np.concatenate([np.isin(each.operands, read).any(axis=1) for each in self._groups])

    @np.errstate(all="ignore")
    def values(self, points: Points, data: Points) -> Array:
        """Return an array of (data set, point, quantity). Each data set has equally many points."""
        blocks = self._numbers(points, data)
        batches = [_flat(batch) for block in blocks for batch in block.values()]
        numbers, columns = np.hstack(batches, dtype=float), []
        for _, operands, reduce in self._groups:
            values = reduce(numbers[:, operands], axis=-1)
            of_logs = np.all(operands >= self.size)
            columns.append(values.round(_DECIMALS_OF_LOGS) if of_logs else values)
        fractions, exponents = np.frexp(np.hstack(columns))
        values = np.ldexp(np.round(fractions * 2.0**_BITS), exponents - _BITS)
        values[np.isnan(values)] = -np.inf
        return values.reshape(count_of(data), -1, len(self.names))


def _least_difference(entries: Array, axis: int) -> Array:
    """Among too many pairs to rank, two entries that move together are the closest."""
    return np.diff(np.sort(entries, axis), axis=axis).min(axis)


def _flat(batch: Array) -> Array:
    return batch.reshape(len(batch), -1)


def _pairs(indices: Sequence[int]) -> Iterable[tuple[int, int]]:
    return combinations(_some(indices, _MOST_PAIRED), 2)


def _some(indices: Sequence[int], most: int) -> list[int]:
    return [indices[k] for k in evenly_spaced(len(indices), most)]


def evenly_spaced(count: int, most: int) -> Array:
    """Return up to `most` indices below `count`, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
