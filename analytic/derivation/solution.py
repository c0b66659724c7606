"""One group's posterior: weighted nodes for what a plan leaves, and conditionals given them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from analytic.derivation.integrals.mixtures import mixture
from analytic.derivation.integrals.nodes import Nodes
from analytic.derivation.integrals.streaming import Conditionals, StreamedMixture, streamed
from analytic.derivation.plans import EliminationPlan
from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.laplace import LaplaceMarginal
from analytic.derivation.rules.student import student, student_form
from analytic.distributions.base import Distribution
from analytic.distributions.categorical import Categorical
from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.mixture import MixtureDistribution
from analytic.distributions.parametric import Parametric
from analytic.distributions.replicated import ReplicatedWeights
from analytic.numerics.batches import batches
from analytic.numerics.tolerances import FARTHEST_SCORE
from analytic.probing.part import Part, filled
from analytic.spec import Array
from analytic.spec.density import Points, count_of, joined, take

# If the conditionals at all nodes hold more numbers or take more work, the marginals are streamed.
_MOST_STORED, _MOST_WORK = 1e7, 4e7
# The work of finding a mixture's quantiles, for each stored number.
_QUANTILE_COST = 30


@dataclass(frozen=True, eq=False)
class Solution:
    """The posterior of `part`: nodes for what the plan leaves, and conditionals for the rest."""

    part: Part
    plan: EliminationPlan
    nodes: Nodes
    #: The closed form of the one variable that was left, if it has one though the others do not.
    last: Conditional | None = None
    #: The error of the quadratures of `GroupIntegrals`, if the plan has any.
    rule_error: float | None = None

    def at_nodes(self, which: Array) -> dict[str, Array]:
        """Return some nodes as points of the part. Collapsed variables are at their starts."""
        return filled(self.part, take(self.nodes.points, which), len(which))

    @cached_property
    def blocks(self) -> Mapping[str, Conditional]:
        left = self.plan.left
        levels = [left] if isinstance(left, LaplaceMarginal) else self.plan.levels
        return {n: block for level in levels for block in level.blocks for n in block.variables}

    @property
    def footprint(self) -> int:
        return self.part.width + sum(level.footprint for level in self.plan.levels)

    def _components(self, points: Points) -> dict[str, Distribution]:
        """Return each collapsed variable's conditional, or its Student t, at each point."""
        found: dict[str, Distribution] = {}
        scales: Sequence[Conditional] = ()
        for level in reversed(self.plan.levels):
            conditionals, centred = level.given(points)
            for conditional in conditionals:
                for name in conditional.variables:
                    link = self.plan.links.get(name)
                    found[name] = (
                        conditional.components(name)
                        if link is None
                        else student(conditional, name, link, scales, points)
                    )
            scales, points = conditionals, centred
        return found

    def _given(self, left: Points) -> dict[str, Distribution]:
        """Return `_components` for values of the variables that were left, in batches."""
        parts = [
            self._components(filled(self.part, take(left, rows), rows.stop - rows.start))
            for rows in batches(count_of(left) if left else 1, self.footprint)
        ]
        return {
            n: type(first).stacked([part[n] for part in parts]) for n, first in parts[0].items()
        }

    def mixed(
        self, given: Conditionals, stored: int, work: float
    ) -> dict[str, tuple[Distribution, float]]:
        """Average conditionals over the nodes. Return each marginal with the error of its moments.

        The error is that of sampling, or the gap between a quadrature's two rules. At one node the
        conditionals hold `stored` numbers and take `work`.
        """
        nodes, weights = self.nodes, self.nodes.weights
        costly = self.sampled and len(nodes) * (work + _QUANTILE_COST * stored) > _MOST_WORK
        if len(nodes) > 1 and (len(nodes) * stored > _MOST_STORED or costly):
            return streamed(nodes, given, stored)

        def marginal(name: str, components: Distribution) -> tuple[Distribution, float]:
            found = mixture(components, nodes, lambda left: given(left)[name])
            if not isinstance(weights, ReplicatedWeights):
                return found, weights.moment_gap(components.moments(), found.moments())
            return found, weights.moment_error(components.moments(), found)

        return {name: marginal(name, each) for name, each in given(nodes.points).items()}

    @cached_property
    def _collapsed(self) -> Mapping[str, tuple[Distribution, float]]:
        stored = sum(block.stored for level in self.plan.levels for block in level.blocks)
        return self.mixed(self._given, stored, self.plan.left.cost) if self.plan.levels else {}

    @cached_property
    def marginals(self) -> Mapping[str, Distribution]:
        return {**self.nodes.marginals, **{n: found for n, (found, _) in self._collapsed.items()}}

    def log_second_moments(self, left: Points) -> Array:
        """Return log(1 + the sum of E[z^2 | point]), for the standardised collapsed entries z."""
        totals = []
        for rows in batches(count_of(left), self.footprint):
            total = np.ones(rows.stop - rows.start)
            for name, each in self._given(take(left, rows)).items():
                means, variances = (np.reshape(m, (len(total), -1)) for m in each.moments())
                mean, variance = map(np.ravel, self.marginals[name].moments())
                total += np.nansum(((means - mean) ** 2 + variances) / variance, axis=1)
            totals.append(total)
        return np.log(np.concatenate(totals))

    def cdf_error(self, name: str) -> float:
        """Estimate the error that sampling leaves in the CDF of a variable or of any function."""
        marginal, shares = self.marginals.get(name), self.nodes.weights.fine
        own = marginal.sampling_error if isinstance(marginal, StreamedMixture) else 0.0
        return max(own, float(np.linalg.norm(shares)) * self.sampled, self.rule_error or 0.0)

    @property
    def sampled(self) -> bool:
        """Whether the nodes are those of quasi-Monte Carlo."""
        return isinstance(self.nodes.weights, ReplicatedWeights)

    @cached_property
    def error(self) -> float | None:
        """The error of the log evidence, and of each mean and sd in sds; None if it is exact."""
        errors = [error for error in (self.error_of_nodes, self.rule_error) if error is not None]
        return sum(errors) if errors else None

    @cached_property
    def error_of_nodes(self) -> float | None:
        """The largest of the integral's error and the collapsed or summed variables' errors."""
        weights = self.nodes.weights
        if self.nodes.error is None:
            return None
        errors = [error for _, error in self._collapsed.values()]
        if isinstance(weights, ReplicatedWeights):
            errors += [
                weights.moment_error((self.nodes.points[name], np.zeros(1)), self.marginals[name])
                for name, variable in self.plan.left.variables.items()
                if variable.discrete
            ]
        return float(np.max([self.nodes.error, *errors]))

    def form(self, name: str, shape: tuple[int, ...]) -> ClosedForm | None:
        """Return the closed form of a variable's marginal, if it has one."""
        marginal = self.marginals[name]
        if isinstance(marginal, Categorical) and self.nodes.error is None:
            return marginal.form(shape)
        if self.nodes.points:
            return (
                self.last.form(name, shape) if self.last and name in self.last.variables else None
            )
        points = self.at_nodes(np.zeros(1, dtype=int))
        if name in self.plan.links:
            return student_form(self.plan.levels[1], name, self.plan.links[name], points, shape)
        for level in reversed(self.plan.levels):
            conditionals, points = level.given(points)
            for conditional in conditionals:
                if name in conditional.variables:
                    return conditional.form(name, shape)
        return None

    def entry_form(self, name: str, shape: tuple[int, ...]) -> ClosedForm | None:
        """Return the closed form of each entry on its own, whether or not they are independent."""
        conditional = self.conditional_at_nodes(name)
        return conditional.rows(0).form(shape) if conditional and not self.nodes.points else None

    def conditional_at_nodes(self, name: str) -> Parametric | None:
        """Return a collapsed variable's conditional, if each entry has a univariate family."""
        marginal = self.marginals[name]
        if not isinstance(marginal, MixtureDistribution) or isinstance(marginal, StreamedMixture):
            return None
        return marginal.components if isinstance(marginal.components, Parametric) else None

    def _completed(
        self, left: Points, count: int, choose: Callable[[Conditional, slice], Points]
    ) -> dict[str, Array]:
        """Add the collapsed variables to points of those that were left, from the outermost in.

        `choose` gives values of a conditional for some rows of the points.
        """
        parts = []
        for rows in batches(count, self.footprint):
            points = filled(self.part, take(left, rows), rows.stop - rows.start)
            for depth, level in enumerate(reversed(self.plan.levels)):
                # With nothing left, the outermost conditionals are the same for every point.
                times = count_of(points) if not left and not depth else 1
                for conditional in level.given(take(points, slice(None, None, times)))[0]:
                    points |= choose(conditional.tiled(times), rows)
            parts.append(points)
        return joined(*parts)

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        return self._completed(self.nodes.draw(count, rng), count, lambda each, _: each.draw(rng))

    def typical_points(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Return points where the posterior has mass, more cheaply than by drawing them."""
        left = take(self.nodes.points, rng.permutation(self.nodes.weights.systematic_sample(count)))
        return self._completed(left, count, lambda each, _: each.draw(rng))

    @property
    def scores(self) -> int | None:
        """How many Normal scores `at` takes; None if the group is no smooth function of them."""
        left = sum(variable.size for variable in self.plan.left.variables.values())
        if (
            left > 1
            or self.sampled
            or any(variable.discrete for variable in self.part.variables.values())
        ):
            return None
        return left + self.collapsed_scores

    def at(self, scores: Array) -> dict[str, Array]:
        """Give each variable a quantile, given those before it (Rosenblatt, 1952)."""
        left = {}
        for name in self.plan.left.variables:
            levels = special.ndtr(np.clip(scores[:, :1], -FARTHEST_SCORE, FARTHEST_SCORE))
            left[name] = self.marginals[name].ppf(levels)
        own = self._by_block(scores[:, len(left) :])
        return self._completed(left, len(scores), lambda each, rows: each.at(own[each.name][rows]))

    @property
    def collapsed_scores(self) -> int:
        return sum(block.scores for level in self.plan.levels for block in level.blocks)

    def _by_block(self, scores: Array) -> dict[str, Array]:
        blocks = [block for level in reversed(self.plan.levels) for block in level.blocks]
        parts = np.split(scores, np.cumsum([block.scores for block in blocks], dtype=int), axis=1)
        return {block.name: part for block, part in zip(blocks, parts, strict=False)}

    def completed(self, left: Points, scores: Array, rng: np.random.Generator) -> dict[str, Array]:
        """Add draws of the collapsed variables, from rows of `collapsed_scores` Normal scores."""
        own = self._by_block(scores)
        return self._completed(
            left, len(scores), lambda each, rows: each.quantiles(own[each.name][rows], rng)
        )
