"""A function that is linear in a Normal block is Normal too, as a non-centred effect is.

Linearity is tested numerically, as additivity in the block's standard Normal scores. The function's
marginal is then a mixture of Normals over the nodes, and needs no sampling.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from analytic.derivation.rules.normal import JointNormal
from analytic.derivation.rules.search import is_normal
from analytic.derivation.solution import Solution
from analytic.distributions.base import Distribution
from analytic.distributions.normal import Normal
from analytic.numerics.batches import batches
from analytic.probing.effort import Stopped, cheap_count
from analytic.probing.part import filled
from analytic.spec import Array
from analytic.spec.density import Points, count_of, take

#: The fewest points that the functions are tried at.
TRIES = 32
# Relative to a function's own change. Any real curvature is far larger.
_LARGEST_MISFIT = 1e-8
# Evaluations of the functions at one node, times the numbers in each.
_MOST_WORK = 2e6
# The nodes at which linearity is tested.
_MOST_NODES, _LEAST_WEIGHT = 256, 1e-8

#: From points of the whole model, the values of some named functions.
type Functions = Callable[[Points], Points]


class _Linear:
    """The functions of a group's one block, at some nodes from across the mass and its tails."""

    def __init__(self, group: Solution, functions: Functions, rng: np.random.Generator) -> None:
        self.group, self.functions, self.rng = group, functions, rng
        weights = group.nodes.weights
        (eligible,) = np.nonzero(weights.fine > _LEAST_WEIGHT)
        spread = eligible[np.linspace(0, len(eligible) - 1, _MOST_NODES).astype(int)]
        few = int(np.clip(_MOST_WORK / group.plan.left.cost, TRIES, _MOST_NODES))
        rows = np.r_[weights.systematic_sample(TRIES), spread[:: _MOST_NODES // few]][: few + TRIES]
        (self.block,), self.at_means = group.plan.levels[0].given(group.at_nodes(rows))
        self.means = self.values(self.at_means)
        self.width = sum(mean.shape[1] for mean in self.means.values())

    def values(self, points: Points, into: Points | None = None) -> dict[str, Array]:
        found = self.functions(self.group.part.embed(points, into))
        return {n: np.reshape(v, (count_of(points), -1)).astype(float) for n, v in found.items()}

    def linear(self, elsewhere: Points) -> set[str]:
        """Return the functions that are additive in the scores, and read nothing else."""
        size, names = self.block.scores, set(self.means)
        footprint = self.group.footprint + self.width
        count = max(
            len(self.block), count_of(elsewhere), cheap_count(self.group.part.cost + footprint)
        )
        for batch in batches(count, 3 * footprint):
            tries = np.arange(batch.start, batch.stop)
            row, others = tries % len(self.block), take(elsewhere, tries % count_of(elsewhere))
            # Two points in three are where the mass is, and the third is far out.
            pair = self.rng.normal(size=(2, len(tries), size)) * np.where(tries % 3, 1, 4)[:, None]
            first, second, both = (
                self.values(take(self.at_means, row) | self.block.rows(row).at(scores), others)
                for scores in (*pair, pair.sum(axis=0))
            )
            changes = {
                n: np.abs([first[n], second[n]] - self.means[n][row]).sum(axis=0) for n in names
            }
            misfits = {n: first[n] + second[n] - both[n] - self.means[n][row] for n in names}
            names = {
                n
                for n in names
                if np.all(
                    np.abs(misfits[n])
                    < _LARGEST_MISFIT * (changes[n] + np.median(changes[n], axis=0))
                )
                # An entry that ignores the block has an sd of 0, so it is not Normal.
                and changes[n].all()
            }
        return names

    def moments(self, points: Points, colours: Array, steps: Array | float = 1) -> dict[str, Array]:
        """Return the means and sds given each point. The scores of one colour move together."""
        (block,), at_means = self.group.plan.levels[0].given(points)
        means = self.values(at_means)
        squares = {name: np.zeros(mean.shape) for name, mean in means.items()}
        for colour in range(colours.max() + 1):
            scores = np.zeros((len(block), 1)) + steps * (colours == colour)
            for name, moved in self.values(at_means | block.at(scores)).items():
                squares[name] += (moved - means[name]) ** 2
        return {name: np.array([means[name], np.sqrt(squares[name])]) for name in means}

    def colourings(self, names: set[str]) -> Mapping[str, Array]:
        """Return for each function a colour for each score, so that few moves give its variance.

        Scores may share a colour if no entry of the function reads two of them. Then random signs
        of the scores leave the variance unchanged, which is the test.
        """
        size, found = self.block.scores, dict[str, Array]()
        most = _MOST_WORK / (self.group.part.cost + self.width)
        if size <= most:
            found |= dict.fromkeys(names, np.arange(size))
        colours = self.block.colours if isinstance(self.block, JointNormal) else np.zeros(size, int)
        if colours.max() + 1 <= min(most, size - 1):
            signs = self.rng.choice([-1.0, 1.0], (len(self.block), size))
            plain, signed = (self.moments(self.at_means, colours, steps) for steps in (1, signs))
            found |= {
                n: colours for n in names if np.allclose(plain[n], signed[n], _LARGEST_MISFIT, 0)
            }
        return found


def linear_marginals(
    group: Solution, functions: Functions, elsewhere: Points, rng: np.random.Generator
) -> dict[str, tuple[Distribution, float]]:
    """Return the marginals of those functions that are linear, each with its moments' error in sds.

    `elsewhere` has points of the whole model, to show a dependence on anything else.
    """
    levels = group.plan.levels
    if len(levels) != 1 or len(levels[0].blocks) != 1 or not is_normal(levels[0].blocks[0]):
        return {}
    linear = _Linear(group, functions, rng)
    if not (names := linear.linear(elsewhere)) or not (colourings := linear.colourings(names)):
        return {}
    colours = max(colourings.values(), key=np.max)

    def given(left: Points) -> dict[str, Distribution]:
        points = filled(group.part, left, count_of(left) if left else 1)
        rows = batches(count_of(points), group.footprint + 3 * linear.width)
        parts = [linear.moments(take(points, each), colours) for each in rows]
        return {n: Normal(tuple(np.hstack([part[n] for part in parts]))) for n in colourings}

    with suppress(Stopped):
        work = group.plan.left.cost + colours.max() * group.part.cost
        return group.mixed(given, sum(linear.means[n].shape[1] for n in colourings), work)
    return {}
