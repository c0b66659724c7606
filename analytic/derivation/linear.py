"""A function that is linear in a Normal block is Normal too, as a non-centred effect is."""

from collections.abc import Callable

import numpy as np

from analytic.derivation.integrals.mixtures import mixture
from analytic.derivation.rules.search import is_normal
from analytic.derivation.solution import Solution
from analytic.distributions.base import Distribution
from analytic.distributions.normal import Normal
from analytic.numerics.batches import batches
from analytic.probing.effort import cheap_count
from analytic.probing.part import filled
from analytic.spec import Array
from analytic.spec.density import Points, count_of, take

#: The fewest points that the function is tried at.
TRIES = 32
# In standard deviations of the function. Any real curvature is far larger.
_LINEAR = 1e-8
# Evaluations of the function, times the numbers in each.
_MOST_WORK = 1e8


def linear_marginals(
    group: Solution,
    function: Callable[[Points], Array],
    elsewhere: Points,
    rng: np.random.Generator,
) -> Distribution | None:
    """`elsewhere` has points of the whole model, to show a dependence on anything else."""
    levels, part = group.plan.levels, group.part
    if len(levels) != 1 or len(levels[0].blocks) != 1 or not is_normal(levels[0].blocks[0]):
        return None
    size = levels[0].blocks[0].scores
    if (len(group.nodes) + TRIES) * size * part.cost > _MOST_WORK:
        return None

    def values(points: Points, into: Points | None = None) -> Array:
        return function(part.embed(points, into)).reshape(count_of(points), -1)

    def line(points: Points) -> tuple[Array, Array]:
        """Return the function's mean, and its slope in each of the block's Normal scores."""
        (conditional,), centred = levels[0].given(points)
        steps = np.vstack([np.zeros(size), np.eye(size)])[:, None] + np.zeros((len(conditional), 1))
        mean, *moved = (values(centred | conditional.at(step)) for step in steps)
        return mean, np.stack(moved, axis=-1) - mean[..., None]

    nodes = group.nodes.weights.systematic_sample(TRIES)
    (conditional,), centred = levels[0].given(group.at_nodes(nodes))
    mean, slopes = line(group.at_nodes(nodes))
    footprint = group.footprint + slopes[0].size
    count = max(TRIES, count_of(elsewhere), cheap_count(part.cost + footprint))
    for batch in batches(count, footprint):
        tries = np.arange(batch.start, batch.stop)
        # Two points in three are where the mass is, and the third is far out.
        scores = rng.normal(size=(len(tries), size)) * np.where(tries % 3, 1, 4)[:, None]
        row, others = tries % TRIES, take(elsewhere, tries % count_of(elsewhere))
        found = values(take(centred, row) | conditional.rows(row).at(scores), others)
        misfit = found - mean[row] - (slopes[row] @ scores[..., None])[..., 0]
        if not np.all(np.abs(misfit) < _LINEAR * np.linalg.norm(slopes, axis=-1)[row]):
            return None

    def given(left: Points) -> Normal:
        points = filled(part, left, count_of(left) if left else 1)
        lines = (line(take(points, rows)) for rows in batches(count_of(points), footprint))
        return Normal.stacked([Normal((m, np.linalg.norm(s, axis=-1))) for m, s in lines])

    return mixture(given(group.nodes.points), group.nodes, given)
