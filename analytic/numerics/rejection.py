"""Rejection sampling in bounded memory, with a ceiling that is learned from the proposals."""

from collections.abc import Callable

import numpy as np

from analytic.spec import Array

#: From a count, returns points on a first axis, and the density over the proposal at each.
type Propose = Callable[[int, np.random.Generator], tuple[Array, Array]]

# In a batch. The first must be large enough to show how high the ratios go.
_FEWEST_PROPOSALS, _MOST_PROPOSALS = 4_000, 50_000


def rejection_sample(
    propose: Propose, count: int, rng: np.random.Generator, cut_off: float
) -> Array:
    """Return `count` independent draws, from a density with at most `cut_off` of its mass cut off.

    The ratios must be finite, and need no normalising. A point is accepted under any ceiling below
    its priority, which is its ratio over a uniform number. So only the `count` highest are kept,
    and proposals are made until the next highest is a ceiling that cuts off little enough.
    """
    kept: list[tuple[Array, ...]] = []
    total, proposed = 0.0, 0
    while True:
        batch = int(np.clip(max(count, proposed) // 2, _FEWEST_PROPOSALS, _MOST_PROPOSALS))
        points, ratios = propose(batch, rng)
        total, proposed = total + ratios.sum(), proposed + batch
        kept.append((points, ratios, ratios / (1 - rng.random(batch))))
        # A sort waits for a share of new points, so that many draws do not take quadratic time.
        if sum(len(each[0]) for each in kept) <= 1.25 * count:
            continue
        points, ratios, priorities = map(np.concatenate, zip(*kept, strict=True))
        highest = np.argsort(-priorities)[: count + 1]
        ceiling = priorities[highest[-1]]
        if ceiling > 0 and np.maximum(ratios - ceiling, 0).sum() <= cut_off * total:
            return points[rng.permutation(highest[:-1])]
        kept = [(points[highest], ratios[highest], priorities[highest])]
