"""Variable elimination in log space, for many cases at once."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analytic.numerics.logspace import log_sum
from analytic.spec import Array


@dataclass(frozen=True, eq=False)
class Factor:
    """Log values with a leading axis of cases (or of length 1), then an axis per variable."""

    variables: tuple[str, ...]
    values: Array

    def aligned(self, variables: Sequence[str]) -> Array:
        """Return the values with an axis for each of `variables`, ready to broadcast."""
        order = [self.variables.index(name) + 1 for name in variables if name in self.variables]
        absent = [axis + 1 for axis, name in enumerate(variables) if name not in self.variables]
        return np.expand_dims(self.values.transpose(0, *order), tuple(absent))


#: The factors that hold one variable.
type Bucket = list[Factor]


class Plan(NamedTuple):
    """An elimination order, and the cells per case: in each step's table, and in the largest."""

    order: tuple[str, ...]
    cells: tuple[int, ...]
    largest: int


def plan(scopes: Iterable[Sequence[str]], sizes: Mapping[str, int], keep: Sequence[str]) -> Plan:
    """Order the variables not in `keep` greedily, smallest table first. Allocates no table."""
    neighbours: dict[str, set[str]] = {}
    for scope in scopes:
        for name in scope:
            neighbours.setdefault(name, set()).update(scope)

    def cells(names: Iterable[str]) -> int:
        return math.prod(sizes[name] for name in names)

    costs = {name: cells(around) for name, around in neighbours.items() if name not in keep}
    steps = {}
    while costs:
        chosen = min(costs, key=costs.__getitem__)
        steps[chosen] = costs.pop(chosen)
        around = neighbours.pop(chosen) - {chosen}
        for name in around:
            neighbours[name] |= around
            neighbours[name].discard(chosen)
            if name in costs:
                costs[name] = cells(neighbours[name])
    return Plan(tuple(steps), tuple(steps.values()), max([cells(keep), *steps.values()]))


def _sweep(factors: Iterable[Factor], order: Sequence[str]) -> Iterator[tuple[Bucket, Factor]]:
    """Yield, for each variable in turn, the factors that hold it and their sum over it.

    The last bucket holds whatever is left, and its sum is empty.
    """
    rank = {name: position for position, name in enumerate(order)}
    buckets: dict[int, Bucket] = {}

    def file(factor: Factor) -> None:
        first = min((rank[name] for name in factor.variables if name in rank), default=len(order))
        buckets.setdefault(first, []).append(factor)

    for factor in factors:
        file(factor)
    for position, name in enumerate(order):
        bucket = buckets.pop(position)
        others = tuple(dict.fromkeys(v for factor in bucket for v in factor.variables if v != name))
        message = Factor(others, log_sum(_product(bucket, (*others, name))))
        file(message)
        yield bucket, message
    yield buckets.get(len(order), []), Factor((), np.zeros(1))


def eliminate(factors: Iterable[Factor], order: Sequence[str], keep: Sequence[str]) -> Array:
    """Sum out `order` from the product of `factors`; return logs with an axis for each `keep`."""
    ((left, _),) = deque(_sweep(factors, order), maxlen=1)
    return _product(left, keep)


def conditionals(factors: Iterable[Factor], order: Sequence[str]) -> tuple[Array, list[Factor]]:
    """Return the log total, and each variable's log conditional given those after it in `order`.

    A conditional's own variable is its last. One that is not in `order` runs over independent
    copies of the others.
    """
    *steps, (left, _) = _sweep(factors, order)
    return _total(left), [_conditional(n, *step) for n, step in zip(order, steps, strict=True)]


def posteriors(factors: Sequence[Factor], order: Sequence[str]) -> tuple[Array, list[Array]]:
    """Sum out every variable. Return the log total, and the posterior over each factor's variables.

    A sweep back through the buckets finds all the posteriors for the price of one elimination.
    """
    *steps, (left, _) = _sweep(factors, order)
    beliefs = {factor: np.ones(1) for factor in left}
    for name, (bucket, message) in zip(reversed(order), reversed(steps), strict=True):
        given = _conditional(name, bucket, message)
        joint = np.exp(given.values) * beliefs[message][..., None]
        for factor in bucket:
            axes = [0, *(given.variables.index(variable) + 1 for variable in factor.variables)]
            beliefs[factor] = np.einsum(joint, range(joint.ndim), axes)
    return _total(left), [beliefs[factor] for factor in factors]


def _conditional(name: str, bucket: Bucket, message: Factor) -> Factor:
    variables = (*message.variables, name)
    total = np.where(np.isfinite(message.values), message.values, 0.0)
    return Factor(variables, _product(bucket, variables) - total[..., None])


def _total(left: Bucket) -> Array:
    return sum((f.values.sum(axis=tuple(range(1, f.values.ndim))) for f in left), np.zeros(1))


def _product(factors: Iterable[Factor], variables: Sequence[str]) -> Array:
    total = np.zeros((1,) * (len(variables) + 1))
    for factor in factors:
        total = total + factor.aligned(variables)
    return total
