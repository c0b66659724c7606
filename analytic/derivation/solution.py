"""Carries out a plan for one group, and confirms it where the posterior turned out to be."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from analytic.derivation.integrals.emphasis import Emphasised
from analytic.derivation.integrals.mixtures import mixture
from analytic.derivation.integrals.nodes import Nodes, single_node
from analytic.derivation.integrals.streaming import Conditionals, StreamedMixture, streamed
from analytic.derivation.integrals.sums import Integrator, summed
from analytic.derivation.plans import EliminationPlan
from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.collapse import Collapsed
from analytic.derivation.rules.confirm import FEWEST_PROBES, confirm
from analytic.derivation.rules.groups import GroupIntegrals
from analytic.derivation.rules.laplace import LaplaceMarginal
from analytic.derivation.rules.search import exact_conditional
from analytic.derivation.rules.student import find_links, student, student_form
from analytic.derivation.start import warm_started
from analytic.distributions.base import Distribution
from analytic.distributions.categorical import Categorical
from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.mixture import MixtureDistribution, Weights
from analytic.distributions.parametric import Parametric
from analytic.distributions.replicated import ReplicatedWeights
from analytic.numerics.batches import batches
from analytic.numerics.tolerances import EPSILON, FARTHEST_SCORE, LARGEST_SAMPLING_ERROR
from analytic.probing.effort import Stopped, Unconverged
from analytic.probing.part import Part, filled
from analytic.spec import Array
from analytic.spec.density import Points, as_rows, count_of, joined, take

# The work that the last check may take.
_CHECK_EFFORT = 4e6
# Probes can search a line or a plane for a narrow mode. In more dimensions no number of them could.
_USEFUL_PROBES, _SPOT_CHECK = {1: 1e3, 2: 8e3}, 5e2
# How many nodes it tries: of a quadrature, and of a sum, whose states may each be different.
_CHECKED_NODES, _CHECKED_STATES = 24, 4_096
# With more numbers or work than this in the conditionals at all nodes, the marginals are streamed.
_MOST_KEPT, _MOST_WORK = 1e7, 4e7
# The groups' rules are checked at so many nodes, and their error is stated as so many times that.
_SAMPLED_NODES, _SAFETY = 64, 3
# At a node with less than this share of the mass, rounding does no harm.
_LIGHT = 1e-6


@dataclass(frozen=True, eq=False)
class Solution:
    """The posterior of `part`: nodes for what the plan leaves, and conditionals for the rest."""

    part: Part
    plan: EliminationPlan
    nodes: Nodes
    #: The closed form of the one variable that was left, if it has one though the others do not.
    last: Conditional | None = None
    #: The error that the groups' own integrals leave, if there are any.
    rule_error: float | None = None

    def at_nodes(self, which: Array) -> dict[str, Array]:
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
        parts = [
            self._components(filled(self.part, take(left, rows), rows.stop - rows.start))
            for rows in batches(count_of(left) if left else 1, self.footprint)
        ]
        return {
            n: type(first).stacked([part[n] for part in parts]) for n, first in parts[0].items()
        }

    def mixed(
        self, given: Conditionals, kept: int, work: float
    ) -> dict[str, tuple[Distribution, float]]:
        """Average conditionals over the nodes. Each marginal comes with an error.

        It is that of sampling, or the gap between a quadrature's two rules.
        At a node they hold `kept` numbers, and take this `work`.
        """
        nodes, weights = self.nodes, self.nodes.weights
        costly = self.sampled and len(nodes) * work > _MOST_WORK
        if len(nodes) > 1 and (len(nodes) * kept > _MOST_KEPT or costly):
            return streamed(nodes, given, kept)

        def marginal(name: str, components: Distribution) -> tuple[Distribution, float]:
            found = mixture(components, nodes, lambda left: given(left)[name])
            if not isinstance(weights, ReplicatedWeights):
                return found, weights.moment_gap(components.moments(), found.moments())
            return found, weights.moment_error(components.moments(), found)

        return {name: marginal(name, each) for name, each in given(nodes.points).items()}

    @cached_property
    def _collapsed(self) -> Mapping[str, tuple[Distribution, float]]:
        kept = sum(block.kept for level in self.plan.levels for block in level.blocks)
        return self.mixed(self._given, kept, self.plan.left.cost) if self.plan.levels else {}

    @cached_property
    def marginals(self) -> Mapping[str, Distribution]:
        return {**self.nodes.marginals, **{n: found for n, (found, _) in self._collapsed.items()}}

    def log_second_moments(self, left: Points) -> Array:
        """Return the log of 1 plus the collapsed entries' mean squared scores, given each point."""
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
        """Return about how far sampling may have left a variable's CDF off, or any function's."""
        marginal, shares = self.marginals.get(name), self.nodes.weights.fine
        own = marginal.standard_error if isinstance(marginal, StreamedMixture) else 0.0
        return max(own, float(np.linalg.norm(shares)) * self.sampled, self.rule_error or 0.0)

    @property
    def sampled(self) -> bool:
        """Whether the nodes are those of quasi-Monte Carlo."""
        return isinstance(self.nodes.weights, ReplicatedWeights)

    @cached_property
    def error(self) -> float | None:
        errors = [error for error in (self._error_of_nodes(), self.rule_error) if error is not None]
        return sum(errors) if errors else None

    def _error_of_nodes(self) -> float | None:
        """Return their own, or if it is larger, that of a collapsed or summed variable."""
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

    def visit(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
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


def _rows_to_check(nodes: Nodes, discrete: Sequence[str], most: int) -> Array:
    """Return nodes that carry the mass, others far into the tails, and one for each state."""
    weights = nodes.weights
    (eligible,) = np.nonzero((nodes.error is None) | ((weights.fine > 1e-10) & ~weights.outermost))
    few = min(most, _CHECKED_NODES)
    rows = [
        weights.systematic_sample(few),
        _evenly(eligible, min(most, 20 * few) if discrete else few),
    ]
    if discrete:
        order = np.argsort(-weights.fine)
        states = np.hstack([nodes.points[name] for name in discrete])
        if nodes.error is not None:
            order = order[np.sort(np.unique(states[order], axis=0, return_index=True)[1])]
        rows.append(order[:most])
    return np.unique(np.concatenate(rows))


def _evenly(rows: Array, most: int) -> Array:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def _confirm_level(
    level: Collapsed, points: Points, heavy: Array, hints: Points, rng: np.random.Generator
) -> dict[str, Array]:
    """Raise unless the level's conditionals hold at these points; return draws from them."""
    names = ", ".join(name for block in level.blocks for name in block.variables)
    count = count_of(points)
    affordable = _CHECK_EFFORT / (count * (level.source.cost + level.footprint))
    useful = _USEFUL_PROBES.get(sum(block.numbers for block in level.blocks), _SPOT_CHECK)
    # Each probe of a density that is already collapsed is a whole fit.
    useful /= 10 if isinstance(level.source, Collapsed) else 1
    probes = int(max(min(affordable, useful / count), FEWEST_PROBES))
    conditionals, centred = level.given(points)
    if not all(conditional.proper.all() for conditional in conditionals):
        raise Stopped(f"the conditional of {names} does not exist everywhere")
    if exact := [conditional for conditional in conditionals if conditional.exact]:
        # A dependence on the other blocks shows only if those move.
        at = centred | _widely_drawn([each for each in conditionals if not each.exact], rng)
        found = confirm(level.source, exact, at, rng, probes, take(hints, slice(probes)))
        if not found.holds.all():
            raise Stopped(
                f"the conditional of {names} is nearly, but not exactly, of a known family"
            )
        if np.any(heavy & found.noisy):
            raise Stopped(f"the density is too noisy to confirm the conditional of {names}")
    return centred | _widely_drawn(conditionals, rng)


def _widely_drawn(
    conditionals: Sequence[Conditional], rng: np.random.Generator
) -> dict[str, Array]:
    scores = (np.clip(rng.normal(0, 1.5, (len(each), each.scores)), -4, 4) for each in conditionals)
    return {
        n: v for each, z in zip(conditionals, scores, strict=True) for n, v in each.at(z).items()
    }


def _rule_error(solution: Solution, rng: np.random.Generator) -> float:
    """Average the groups' errors over the posterior, with more nodes from its tails.

    A node that lies z sds out counts 1 + z^2 times, as it does in a variance.
    """
    (level,), nodes = solution.plan.levels, solution.nodes
    shares, values = nodes.weights.fine, as_rows(nodes.points or {"": np.zeros(1)})
    middle, spread = np.quantile(
        values[nodes.weights.systematic_sample(_SAMPLED_NODES)], [0.5, 0.84], axis=0
    )
    # Beyond the bulk an error is more like the mass that is there than like a variance.
    scores = np.nan_to_num(np.arcsinh(np.abs(values - middle) / (spread - middle)), posinf=0.0).max(
        axis=1
    )
    counts = shares * (1 + scores**2)
    chances = counts * (1 + scores**4)
    order = np.argsort(scores)
    rows, repeats = np.unique(
        order[Weights.exact(chances[order]).systematic_sample(_SAMPLED_NODES)], return_counts=True
    )
    parts = []
    for batch in batches(len(rows), 4 * solution.footprint):
        conditionals, points = level.given(solution.at_nodes(rows[batch]))
        points |= _widely_drawn(conditionals, rng)
        groups = (each for each in conditionals if isinstance(each, GroupIntegrals))
        parts.append(np.sum([each.errors(level.source, points, rng) for each in groups], axis=0))
    if np.isinf(errors := np.concatenate(parts)).any():
        names = ", ".join(block.name for block in level.blocks if not block.exact)
        raise Stopped(f"the entries of {names} have several modes, or depend on each other")
    return float(
        _SAFETY * chances.sum() * repeats @ (errors * counts[rows] / chances[rows]) / _SAMPLED_NODES
    )


def _confirmed(solution: Solution, hints: Points, rng: np.random.Generator) -> Solution:
    """Test the conditionals at some nodes, and add the error of those that are integrals."""
    plan, nodes = solution.plan, solution.nodes
    discrete = [name for name, variable in plan.left.variables.items() if variable.discrete]
    affordable = int(10 * _CHECK_EFFORT / (FEWEST_PROBES * (plan.left.cost + solution.footprint)))
    rows = _rows_to_check(nodes, discrete, int(np.clip(affordable, 3, _CHECKED_STATES)))
    heavy = nodes.weights.fine[rows] > _LIGHT
    points = solution.at_nodes(rows)
    if len(plan.levels) == 2:
        links = find_links(plan.levels[1], take(points, heavy) if heavy.any() else points, rng)
        same = links is not None and links.keys() == plan.links.keys()
        if not (same and all(np.array_equal(v, (links or {})[n]) for n, v in plan.links.items())):
            raise Stopped("a Normal variable is nearly, but not exactly, a Student t")
        # The inner level is to be tried at several variances, even if there is only one node.
        repeats = np.resize(np.arange(len(rows)), max(len(rows), min(affordable, 8)))
        points, heavy = take(points, repeats), heavy[repeats]
    for level in reversed(plan.levels):
        points = _confirm_level(level, points, heavy, hints, rng)
    return solution if plan.exact else replace(solution, rule_error=_rule_error(solution, rng))


def _misses_a_moment(solution: Solution) -> bool:
    """Whether a collapsed variable has its spread where the nodes are few, since the mass is."""
    allowed = LARGEST_SAMPLING_ERROR if solution.sampled else solution.part.effort.tolerance
    of_nodes = (solution.error or 0) - (solution.rule_error or 0)
    return of_nodes > max(allowed, solution.nodes.error or 0) + EPSILON


def carry_out(
    part: Part,
    plan: EliminationPlan,
    integrator: Integrator,
    hints: Points,
    rng: np.random.Generator,
) -> Solution:
    """Return the plan's solution, or raise `Stopped`."""
    if isinstance(plan.left, Collapsed) and not plan.exact:
        level = warm_started(plan.left, rng)
        plan = replace(plan, left=level, levels=(level,) if plan.levels else ())
    left = plan.left
    if left.variables:
        discrete = any(variable.discrete for variable in left.variables.values())
        part.effort.begin(f"Integrating over {', '.join(left.variables)}")
        nodes = summed(left, hints, integrator) if discrete else integrator(left, hints)
    else:
        nodes = single_node(left)
    if not np.isfinite(nodes.log_total):
        raise Stopped("the density is undefined where it has mass")
    alone = plan.levels and plan.exact and len(left.variables) == 1 and plan.numbers
    solution = Solution(part, plan, nodes, exact_conditional(left, hints, rng) if alone else None)
    if plan.levels:
        part.effort.begin("Confirming the conditionals")
        solution = _confirmed(solution, hints, rng)
    if plan.levels and nodes.coordinates and _misses_a_moment(solution):
        part.effort.begin("Integrating again, where the collapsed variables have their spread")
        wider = Emphasised(left, solution.log_second_moments, 2 * left.cost)
        with suppress(Stopped), part.effort.limited(0.5):
            better = replace(solution, nodes=wider.reweighted(integrator(wider, hints), nodes))
            solution = min(solution, _confirmed(better, hints, rng), key=lambda s: s.error or 0)
    # Found now, so that they are paid for out of the budget, and cannot fail later.
    _ = solution.marginals
    if not (solution.error or 0) <= LARGEST_SAMPLING_ERROR:
        raise Unconverged(f"the collapsed variables are left with an error of {solution.error:.2g}")
    return solution
