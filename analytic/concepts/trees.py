"""A decision tree chosen by two-part description length, after Quinlan and Rivest (1989)."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import lgamma, log, log2, prod

import numpy as np

from analytic.numerics.logspace import special
from analytic.numerics.tabulation import cross_tabulate
from analytic.spec import Array, InputError

# Up to this many partial assignments of the attributes, every tree is considered.
_EXHAUSTIVE = 20_000
# A saving of fewer bits is rounding, and the smaller tree stays.
_TIE = 1e-9


@dataclass(frozen=True)
class DecisionTree:
    """A leaf, or a test of `attribute` with a branch for each value. `label` is the commonest."""

    label: Hashable
    tree_bits: float
    exception_bits: float
    attribute: str | None = None
    branches: Mapping[Hashable, "DecisionTree"] = field(default_factory=dict)

    @property
    def bits(self) -> float:
        return self.tree_bits + self.exception_bits

    @property
    def leaves(self) -> int:
        return sum(branch.leaves for branch in self.branches.values()) or 1

    def __call__(self, example: Mapping[str, Hashable]) -> Hashable:
        branch = self.branches.get(example.get(self.attribute or ""))
        return branch(example) if branch else self.label

    def __str__(self) -> str:
        parts = (f"{self.attribute}={value}: {branch}" for value, branch in self.branches.items())
        return f"({'; '.join(parts)})" if self.branches else str(self.label)


def mdl_tree(
    examples: Sequence[Mapping[str, Hashable]], labels: Sequence[Hashable]
) -> DecisionTree:
    """Return the tree for which the tree's code plus its exceptions' code is shortest.

    A node costs one bit, plus the choice of its attribute or label. A leaf with e exceptions among
    n examples costs log2(n + 1) + log2 C(n, e), plus their labels. With many attributes, only the
    most informative one is tried at each node. A missing value is a value of its own.

    Returns
    -------
    DecisionTree
        The tree, which labels an example when called.

    Examples
    --------
    >>> days = [{"sky": "sun"}, {"sky": "rain"}] * 8
    >>> print(mdl_tree(days, ["play", "stay"] * 8))
    (sky=rain: stay; sky=sun: play)
    """
    if not examples or len(examples) != len(labels):
        raise InputError("a tree needs one or more examples, each with a label")
    classes, y = _coded(labels)
    names = list(dict.fromkeys(name for example in examples for name in example))
    columns = {name: _coded([example.get(name) for example in examples]) for name in names}
    useful = [name for name in names if len(columns[name][0]) > 1]
    exhaustive = prod(len(columns[name][0]) + 1 for name in useful) <= _EXHAUSTIVE
    leaf_bits = 1 + log2(len(classes))

    @cache
    def best(path: frozenset[tuple[str, int]]) -> DecisionTree:
        here = np.ones(len(y), dtype=bool)
        for name, code in path:
            here &= columns[name][1] == code
        counts = np.bincount(y[here], minlength=len(classes))
        tree = DecisionTree(classes[int(counts.argmax())], leaf_bits, _exception_bits(counts))
        unused = [name for name in useful if name not in dict(path)]
        tried = unused
        if not exhaustive:
            tried = sorted(unused, key=lambda n: _entropy(columns[n], y, here, len(classes)))[:1]
        for name in tried:
            values, test_bits = columns[name][0], 1 + log2(len(unused))
            if test_bits + len(values) * leaf_bits >= tree.bits:
                continue
            branches = {value: best(path | {(name, code)}) for code, value in enumerate(values)}
            tree_bits = test_bits + sum(branch.tree_bits for branch in branches.values())
            exception_bits = sum(branch.exception_bits for branch in branches.values())
            if tree_bits + exception_bits < tree.bits - _TIE:
                tree = DecisionTree(tree.label, tree_bits, exception_bits, name, branches)
        return tree

    return best(frozenset())


def _coded(values: Sequence[Hashable]) -> tuple[list[Hashable], Array]:
    index = {value: code for code, value in enumerate(sorted(set(values), key=str))}
    return list(index), np.array([index[value] for value in values])


def _exception_bits(counts: Array) -> float:
    n, wrong = int(counts.sum()), int(counts.sum() - counts.max())
    which = (lgamma(n + 1) - lgamma(wrong + 1) - lgamma(n - wrong + 1)) / log(2)
    return log2(n + 1) + which + wrong * log2(max(len(counts) - 1, 1))


def _entropy(column: tuple[list[Hashable], Array], y: Array, here: Array, classes: int) -> float:
    """Return the labels' entropy given a column, times the number of the examples `here`."""
    counts = cross_tabulate([column[1][here], y[here]], [len(column[0]), classes], None)
    return float(special.entr(counts).sum() - special.entr(counts.sum(axis=1)).sum())
