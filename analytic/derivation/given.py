"""A collapsed variable's conditional as a formula in the variables that were left.

Each parameter is regressed on those variables across the nodes, and written if the fit is exact.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.derivation.solution import Solution
from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.parametric import Parametric
from analytic.spec import Array

# A quadrature's nodes with less of the mass than this may have lost their digits.
_LIGHT = 1e-8
# A parameter is linear if a line leaves no more than this share of its size.
_LINEAR = 1e-8
_MOST_NODES = 5_000


@dataclass(frozen=True, eq=False)
class GivenForm:
    """Each entry's conditional at some nodes, and the `given` variables' values there."""

    dist: Parametric
    shape: tuple[int, ...]
    given: Mapping[str, Array]

    @cached_property
    def form(self) -> ClosedForm:
        """The conditional at one node, which has the family and any bounds."""
        return self.dist.rows(0).form(self.shape)

    def written(self, index: tuple[int, ...]) -> dict[str, str | None]:
        """Return an entry's parameters as text, or None for one that is not linear."""
        entry = np.ravel_multi_index(index, self.shape) if index else 0
        columns = zip(self.dist.names, self.dist.parameters, strict=True)
        located = self.dist.names[0] in ("mean", "meanlog") or self.dist.family == "t"
        texts: dict[str, str | None] = {**self.form.written(index)}
        for key, values in columns:
            # A location may be zero, so its error is measured against the spread too.
            spread = self.dist.parameters[-1][:, entry] if located else 0
            texts[key] = self._as_a_line(values[:, entry], np.abs(values[:, entry]) + spread)
        return texts

    def _as_a_line(self, values: Array, sizes: Array) -> str | None:
        terms = {name: v[:, 0] for name, v in self.given.items() if v[0].shape == (1,)}
        terms[""] = np.ones(len(values))
        design = np.transpose([*terms.values()]) / sizes[:, None]
        if not np.isfinite(design).all():
            return None
        coefficients = np.linalg.lstsq(design, values / sizes)[0]
        if not np.abs(design @ coefficients - values / sizes).max() < _LINEAR:
            return None
        matters = np.abs(design * coefficients).max(axis=0) > 10 * _LINEAR
        parts = [
            _term(s, name)
            for s, name, kept in zip(coefficients, terms, matters, strict=True)
            if kept
        ]
        text = " ".join(parts).removeprefix("+ ") or "0"
        return f"-{text[2:]}" if text.startswith("- ") else text


def _term(coefficient: float, name: str) -> str:
    number = f"{abs(coefficient):.7g}"
    product = name if name and number == "1" else " ".join(filter(None, [number, name]))
    return f"{'-' if coefficient < 0 else '+'} {product}"


def given_form(group: Solution, name: str, shape: tuple[int, ...]) -> GivenForm | None:
    conditional, nodes = group.conditional_at_nodes(name), group.nodes
    if not (nodes.points and conditional):
        return None
    (rows,) = np.nonzero((nodes.weights.fine > _LIGHT) | (nodes.error is None))
    rows = rows[:: len(rows) // _MOST_NODES + 1]
    given = {other: values[rows] for other, values in nodes.points.items()}
    return GivenForm(conditional.rows(rows), shape, given)
