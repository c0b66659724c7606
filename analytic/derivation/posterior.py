"""A derivation's groups put together, in the model's own names and shapes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from analytic.derivation.given import GivenForm, given_form
from analytic.derivation.integrals.nodes import integrated
from analytic.derivation.integrals.sums import summed
from analytic.derivation.rules.search import exact_conditional
from analytic.derivation.solution import Solution
from analytic.derivation.solve import Group, Unsolved, solve
from analytic.distributions.base import Concatenated, Distribution
from analytic.distributions.categorical import Categorical
from analytic.distributions.closed_form import ClosedForm
from analytic.probing.components import other_pieces
from analytic.probing.effort import Effort, OutOfEffort, Stopped
from analytic.probing.part import Part, unit_shape
from analytic.probing.starts import with_a_density
from analytic.probing.support import Bound, find_bounds, with_bounds
from analytic.spec import Array, InputError
from analytic.spec.density import Density, Point, Points, count_of, joined, repeated, take

type Method = Literal["exact", "quadrature", "qmc", "partial"]


def total_error(groups: Collection[Solution]) -> float | None:
    """The log evidence is a sum over the groups, and so is its error."""
    errors = sorted(group.error for group in groups if group.error is not None)
    return sum(errors) if errors else None


def method_of(groups: Collection[Solution]) -> Method:
    if any(group.sampled for group in groups):
        return "qmc"
    return "exact" if total_error(groups) is None else "quadrature"


@dataclass(frozen=True, eq=False)
class JointPosterior:
    """What could be derived of a density's posterior.

    `whole` is the model at a point of positive density, and `bounds` are those that it does not
    declare.
    """

    model: Density
    whole: Part
    groups: Sequence[Group]
    bounds: Sequence[Bound]

    @classmethod
    def of(
        cls,
        model: Density,
        hints: Points | None = None,
        effort: Effort | None = None,
        wanted: Collection[str] = (),
    ) -> "JointPosterior":
        budget = effort or Effort()
        found = cls(model, *solve(model, hints, budget, wanted))
        # The budget bounds the derivation, not what is asked of its result.
        budget.most, budget.progress, budget.map = np.inf, Effort.progress, map
        return found

    @property
    def solved(self) -> list[Solution]:
        return [group for group in self.groups if isinstance(group, Solution)]

    @property
    def unsolved(self) -> list[Unsolved]:
        return [group for group in self.groups if isinstance(group, Unsolved)]

    @property
    def method(self) -> Method:
        return "partial" if self.unsolved else method_of(self.solved)

    @property
    def error(self) -> float | None:
        """Covers the log evidence, and each mean and sd in sds; None if nothing was integrated."""
        return total_error(self.solved)

    @cached_property
    def log_evidence(self) -> float | None:
        if self.unsolved:
            return None
        # Each group's total includes the others' terms at the base.
        at_base = float(self.whole.log_density(repeated(self.whole.start, 1))[0])
        first, *others = (group.nodes.log_total for group in self.solved)
        return first + sum(total - at_base for total in others)

    @cached_property
    def groups_of(self) -> Mapping[str, list[Solution]]:
        """The groups of each variable that is solved in all its entries."""
        open_names = {name for group in self.unsolved for name in group.part.variables}
        names = [name for name in self.model.variables if name not in open_names]
        return {n: [group for group in self.solved if n in group.part.variables] for n in names}

    def _positions(self, group: Solution, name: str) -> Array:
        """Return the flat indices of the variable's entries that are in this group."""
        size = int(np.prod(unit_shape(self.model.variables[name])))
        return (group.part.units[name][:, None] * size + np.arange(size)).ravel()

    @cached_property
    def marginals(self) -> dict[str, Distribution]:
        return {
            name: Concatenated(
                self.model.variables[name].shape,
                [(self._positions(group, name), group.marginals[name]) for group in groups],
            )
            for name, groups in self.groups_of.items()
        }

    @cached_property
    @np.errstate(all="ignore")
    def forms(self) -> dict[str, ClosedForm]:
        shapes = {
            n: self.model.variables[n].shape for n, g in self.groups_of.items() if len(g) == 1
        }
        forms = {name: self.groups_of[name][0].form(name, shape) for name, shape in shapes.items()}
        return {name: form for name, form in forms.items() if form is not None}

    @np.errstate(all="ignore")
    def entry_form(self, name: str) -> ClosedForm | None:
        (group, *others), shape = self.groups_of[name], self.model.variables[name].shape
        return None if others else group.entry_form(name, shape)

    @np.errstate(all="ignore")
    def given_form(self, name: str) -> GivenForm | None:
        """Return a collapsed variable's conditional, given those that were summed or integrated."""
        (group, *others), variables = self.groups_of[name], self.model.variables
        entire = all(v.size == variables[n].size for n, v in group.part.variables.items())
        return given_form(group, name, variables[name].shape) if entire and not others else None

    @np.errstate(all="ignore")
    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Return independent draws of the variables that are solved."""
        points = repeated(self.whole.base, count)
        for group in self.solved:
            points = group.part.embed(group.draw(count, rng), points)
        return {name: np.array(points[name]) for name in self.groups_of}

    @np.errstate(all="ignore")
    def missed(self, witnesses: Points) -> Points | None:
        """Return those `witnesses`, such as MCMC draws, that lead to a mode which was missed.

        Variables that they do not give are taken from the nodes.
        """
        known = {n: v.astype(float) for n, v in witnesses.items() if n in self.model.variables}
        integrated_groups = [group for group in self.solved if group.error is not None]
        if not (known and integrated_groups):
            return None
        count, rng = count_of(known), np.random.default_rng(0)
        points = repeated(self.whole.base, count)
        for group in integrated_groups:
            rows = rng.permutation(group.nodes.weights.systematic_sample(count))
            points = group.part.embed(group.at_nodes(rows), points)
        points |= known
        rows = np.concatenate([g.nodes.missed(g.part.select(points)) for g in integrated_groups])
        return take(points, rows) if len(rows) else None

    def at(self, scores: Array, groups: Sequence[Solution]) -> Points:
        """Return points of the model, with `groups` at these Normal scores, end to end."""
        points, used = repeated(self.whole.base, len(scores)), 0
        for group in groups:
            assert group.scores
            points = group.part.embed(group.at(scores[:, used : used + group.scores]), points)
            used += group.scores
        return points

    @np.errstate(all="ignore")
    def conditional(self, name: str, given: Point) -> ClosedForm | None:
        """Return a variable's full conditional, if it is of a known family at these values."""
        model, whole, rng = self.model, self.whole, np.random.default_rng(0)
        units, base = {name: whole.units[name]}, {**whole.base, **given}
        part = Part(model, model.variables, units, base, Effort(np.inf))
        try:
            part = with_a_density(part, repeated(part.start, 1), rng)
        except InputError:
            message = f"the given values are impossible: no value of {name!r} has a density there"
            raise InputError(message) from None
        here = repeated(part.start, 1)
        if part.variables[name].discrete and part.variables[name].size == 1:
            return _table(part, name, model.variables[name].shape)
        hints = joined(other_pieces(part, here), here)
        bounded = with_bounds(model.variables, find_bounds(part, here, hints))
        part = Part(model, bounded, units, part.base, part.effort)
        conditional = exact_conditional(part, hints, rng)
        return conditional.form(name, model.variables[name].shape) if conditional else None


def _table(part: Part, name: str, shape: tuple[int, ...]) -> ClosedForm | None:
    """Return the masses of one integer, as far as they are above rounding."""
    try:
        masses = summed(part, repeated(part.start, 1), integrated).marginals[name]
    except (Stopped, OutOfEffort):
        return None
    assert isinstance(masses, Categorical)
    return masses.form(shape)
