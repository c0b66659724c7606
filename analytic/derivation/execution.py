"""Carries out a plan for one group: integrates what it leaves, and confirms what it removes."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from analytic.derivation.confirmation import confirmed
from analytic.derivation.integrals.nodes import single_node
from analytic.derivation.integrals.sums import Integrator, summed
from analytic.derivation.integrals.tilting import Tilted
from analytic.derivation.plans import EliminationPlan
from analytic.derivation.rules.collapse import Collapsed
from analytic.derivation.rules.factor_graph import FactorGraph
from analytic.derivation.rules.search import exact_conditional
from analytic.derivation.rules.table import DiscreteConditional
from analytic.derivation.solution import Solution
from analytic.derivation.start import warm_started
from analytic.numerics.tolerances import LARGEST_SAMPLING_ERROR
from analytic.probing.effort import Stopped, Unconverged
from analytic.probing.part import Part
from analytic.probing.window import Window
from analytic.spec.density import Points, repeated, take


def _misses_a_moment(solution: Solution) -> bool:
    """Whether a collapsed variable's moments come from a tail that has too few nodes."""
    allowed = LARGEST_SAMPLING_ERROR if solution.sampled else solution.part.effort.tolerance
    return (solution.error_of_nodes or 0) > max(allowed, solution.nodes.error or 0)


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
    one_left = plan.levels and plan.exact and len(left.variables) == 1 and plan.dimension
    solution = Solution(
        part, plan, nodes, exact_conditional(left, hints, rng) if one_left else None
    )
    if plan.levels:
        part.effort.begin("Confirming the conditionals")
        solution = confirmed(solution, hints, rng)
    if plan.levels and nodes.coordinates and _misses_a_moment(solution):
        part.effort.begin("Integrating again, where the collapsed variables have their spread")
        # Tilting by the second moments moves nodes into that tail.
        wider = Tilted(left, solution.log_second_moments, 2 * left.cost)
        with suppress(Stopped), part.effort.limited(0.5):
            better = replace(solution, nodes=wider.reweighted(integrator(wider, hints), nodes))
            solution = min(solution, confirmed(better, hints, rng), key=lambda s: s.error or 0)
    # Found now, so that they are paid for out of the budget, and cannot fail later.
    _ = solution.marginals
    if not (solution.error or 0) <= LARGEST_SAMPLING_ERROR:
        raise Unconverged(f"the collapsed variables are left with an error of {solution.error:.2g}")
    return solution


def _widened(solution: Solution, block: DiscreteConditional) -> DiscreteConditional:
    """Return the block with wider windows, or itself if nothing that matters lies outside."""
    part, graph = solution.part, block.graph
    window = Window(part, {name: part.variables[name] for name in block.variables})
    if not window.wide.any():
        return block
    ends = np.array([graph.low, graph.high])
    masses = window.vectors(
        {n: solution.marginals[n].pdf(v) for n, v in window.points(ends).items()}
    )
    likeliest: Points = solution.at_nodes(solution.nodes.weights.fine.argmax(keepdims=True))
    for level in reversed(solution.plan.levels):
        likeliest = level.given(likeliest)[1]
    axes = max((window.wide[[*scope]].sum() for _, scope in graph.scopes), default=1)
    wider = window.widened(ends, masses, take(likeliest, 0), axes, solution.error or 0.0)
    if np.array_equal(wider, ends):
        return block
    guess = block.guess(part, FactorGraph(window.within(*wider), graph.scopes))
    return guess.given(part, repeated(part.start, 1))


def in_windows(
    part: Part,
    plan: EliminationPlan,
    integrator: Integrator,
    hints: Points,
    rng: np.random.Generator,
) -> Solution:
    """Carry out the plan, and repeat with wider windows for its counts until none has to grow."""
    while True:
        solution = carry_out(part, plan, integrator, hints, rng)
        old = [*plan.levels[0].blocks] if plan.levels else []
        blocks = [_widened(solution, b) if isinstance(b, DiscreteConditional) else b for b in old]
        if blocks == old:
            return solution
        levels = [Collapsed(part, blocks)]
        levels += [Collapsed(levels[0], outer.blocks) for outer in plan.levels[1:]]
        plan = replace(plan, left=levels[-1], levels=levels)
