"""Carries out a plan whose eliminated counts lie in windows, and widens those as the mass asks."""

from dataclasses import replace

import numpy as np

from analytic.derivation.integrals.sums import Integrator
from analytic.derivation.plans import EliminationPlan
from analytic.derivation.rules.collapse import Collapsed
from analytic.derivation.rules.factor_graph import FactorGraph
from analytic.derivation.rules.table import DiscreteConditional
from analytic.derivation.solution import Solution, carry_out
from analytic.probing.part import Part
from analytic.probing.window import Window
from analytic.spec.density import Points, repeated, take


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
    """Return the plan's solution, or raise `Stopped`."""
    while True:
        solution = carry_out(part, plan, integrator, hints, rng)
        old = [*plan.levels[0].blocks] if plan.levels else []
        blocks = [_widened(solution, b) if isinstance(b, DiscreteConditional) else b for b in old]
        if blocks == old:
            return solution
        levels = [Collapsed(part, blocks)]
        levels += [Collapsed(levels[0], outer.blocks) for outer in plan.levels[1:]]
        plan = replace(plan, left=levels[-1], levels=levels)
