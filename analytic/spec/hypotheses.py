"""A finite set of hypotheses, each of which gives every example a label."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec import limits
from analytic.spec.arrays import Array
from analytic.spec.errors import InputError, unknown_name
from analytic.spec.observations import numbers

#: The values that each attribute can take.
type Attributes = Mapping[str, Sequence[Hashable]]

NEVER = "(never)"
ALWAYS = "(always)"


@dataclass(frozen=True, eq=False)
class HypothesisSpace:
    """Named hypotheses.

    Attributes
    ----------
    votes
        Given an example, the position in `labels` of each hypothesis's label for it.
    bits
        The length of each hypothesis's description, which the Occam prior needs.
    """

    names: Sequence[str]
    labels: Sequence[Hashable]
    votes: Callable[[Any], Array]
    bits: Array | None = None

    @classmethod
    def of(
        cls,
        rules: Mapping[str, Callable[[Any], Hashable]],
        labels: Sequence[Hashable] = (False, True),
        bits: ArrayLike | None = None,
    ) -> Self:
        """Build a space from your own functions of an example."""
        if not rules or len(set(labels)) < max(len(labels), 2):
            raise InputError(
                "there must be at least one hypothesis, and two or more distinct labels"
            )
        lengths = None if bits is None else numbers(bits, "the bits")
        if lengths is not None and lengths.shape != (len(rules),):
            raise InputError("give one length in bits for each hypothesis")

        def votes(example: Any) -> Array:
            return np.array([_position(labels, rule(example)) for rule in rules.values()])

        return cls(list(rules), labels, votes, lengths)

    @classmethod
    def conjunctions(
        cls, attributes: Attributes, labels: Sequence[Hashable] = (False, True)
    ) -> Self:
        """Every rule "say the second label if these attributes have these values", and "never".

        An example is a dict; a missing value meets no condition. A rule's code has a bit for each
        attribute, then each value that it requires.
        """
        sizes = [len(values) for values in attributes.values()]
        limits.HYPOTHESES.enforce(math.prod(size + 1 for size in sizes) + 1, "conjunctions")
        # Stored by column, it is compared with an example several times faster.
        required = np.array([*product(*(range(-1, size) for size in sizes))], np.int32, order="F")
        # None stands where a rule leaves an attribute free, as -1 does in `required`.
        tests = ([None, *(f"{name}={v}" for v in values)] for name, values in attributes.items())
        names = [" and ".join(filter(None, rule)) or ALWAYS for rule in product(*tests)]
        bits = len(sizes) + (required >= 0) @ np.log2(sizes)
        votes = partial(_matching, attributes, required)
        return cls([*names, NEVER], labels, votes, np.append(bits, bits.max()))

    def __len__(self) -> int:
        return len(self.names)

    def position(self, label: Hashable) -> int:
        return _position(self.labels, label)

    def prior(self, rule: str | ArrayLike) -> Array:
        """Return probabilities for ``uniform``, for ``occam`` (2 ** -bits), or from weights."""
        if not isinstance(rule, str):
            weights = numbers(rule, "the prior")
        elif rule == "uniform":
            weights = np.ones(len(self))
        elif rule != "occam":
            raise unknown_name("prior", rule, ("uniform", "occam"))
        elif self.bits is None:
            raise InputError("the Occam prior needs each hypothesis's length in bits")
        else:
            weights = 2 ** (self.bits.min() - self.bits)
        if weights.shape != (len(self),) or weights.min() < 0 or not weights.any():
            raise InputError("the prior needs a weight of 0 or more for each hypothesis")
        return weights / weights.sum()


def _position(labels: Sequence[Hashable], label: Hashable) -> int:
    if label not in labels:
        raise unknown_name("label", label, labels)
    return labels.index(label)


def _matching(attributes: Attributes, required: Array, example: Mapping[str, Hashable]) -> Array:
    """Return 1 for each conjunction that `example` meets, and 0 for the others and for never."""
    # A value that is missing or unknown meets no condition.
    shown = [(list(values), example.get(name)) for name, values in attributes.items()]
    codes = [values.index(value) if value in values else -1 for values, value in shown]
    return np.append(np.all((required == -1) | (required == codes), axis=1), False).astype(int)
