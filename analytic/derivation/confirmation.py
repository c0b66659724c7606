"""Tests a solution's conditionals where the posterior turned out to be, and in its tails.

The rules were chosen at a few points near the start. Here the log-ratio test of `rules/confirm.py`
is repeated at nodes of the final integral, and any `GroupIntegrals` are compared with finer rules.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analytic.derivation.integrals.nodes import Nodes
from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.collapse import Collapsed
from analytic.derivation.rules.confirm import FEWEST_PROBES, confirm
from analytic.derivation.rules.groups import GroupIntegrals
from analytic.derivation.rules.student import find_links
from analytic.derivation.solution import Solution
from analytic.distributions.mixture import Weights
from analytic.numerics.batches import batches
from analytic.probing.effort import Stopped
from analytic.spec import Array
from analytic.spec.density import Points, as_rows, count_of, take

# The work that the last check may take.
_CHECK_EFFORT = 4e6
# Test points by the blocks' dimension. They can search a line or a plane for a narrow mode, but in
# more dimensions no number of them could.
_USEFUL_PROBES, _PROBES_OTHERWISE = {1: 1e3, 2: 8e3}, 5e2
# How many nodes it tries: of a quadrature, and of a sum, whose states may each be different.
_CHECKED_NODES, _CHECKED_STATES = 24, 4_096
# The nodes at which `GroupIntegrals` are checked, and the factor on the error that they show.
_SAMPLED_NODES, _SAFETY_FACTOR = 64, 3
# At a node with less than this share of the mass, rounding does no harm.
_LIGHT = 1e-6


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
    useful = _USEFUL_PROBES.get(sum(block.dimension for block in level.blocks), _PROBES_OTHERWISE)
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
    """Return a value from each conditional, overdispersed by half and within 4 sds."""
    scores = (np.clip(rng.normal(0, 1.5, (len(each), each.scores)), -4, 4) for each in conditionals)
    return {
        n: v for each, z in zip(conditionals, scores, strict=True) for n, v in each.at(z).items()
    }


def _rule_error(solution: Solution, rng: np.random.Generator) -> float:
    """Estimate the posterior mean of the error of `GroupIntegrals`, by importance sampling.

    A node that lies z sds out counts 1 + z^2 times, as it does in a variance, and the tails are
    oversampled.
    """
    (level,), nodes = solution.plan.levels, solution.nodes
    shares, values = nodes.weights.fine, as_rows(nodes.points or {"": np.zeros(1)})
    typical = values[nodes.weights.systematic_sample(_SAMPLED_NODES)]
    middle, upper = np.quantile(typical, [0.5, 0.84], axis=0)
    distances = np.abs(values - middle) / (upper - middle)
    # Beyond the bulk an error is more like the mass that is there than like a variance.
    scores = np.nan_to_num(np.arcsinh(distances), posinf=0.0).max(axis=1)
    importance = shares * (1 + scores**2)
    chances = importance * (1 + scores**4)
    order = np.argsort(scores)
    rows, repeats = np.unique(
        order[Weights.exact(chances[order]).systematic_sample(_SAMPLED_NODES)], return_counts=True
    )
    # Independence gets as many tries in all, however few the nodes are.
    parts, tries = [], _SAMPLED_NODES // len(rows)
    for batch in batches(len(rows), 4 * solution.footprint):
        conditionals, points = level.given(solution.at_nodes(rows[batch]))
        points |= _widely_drawn(conditionals, rng)
        groups = (each for each in conditionals if isinstance(each, GroupIntegrals))
        parts.append(
            np.sum([each.errors(level.source, points, rng, tries) for each in groups], axis=0)
        )
    if np.isinf(errors := np.concatenate(parts)).any():
        names = ", ".join(block.name for block in level.blocks if not block.exact)
        raise Stopped(f"the entries of {names} have several modes, or depend on each other")
    return float(
        _SAFETY_FACTOR
        * chances.sum()
        * repeats
        @ (errors * importance[rows] / chances[rows])
        / _SAMPLED_NODES
    )


def confirmed(solution: Solution, hints: Points, rng: np.random.Generator) -> Solution:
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
