"""The marginals of any functions of a posterior, each with its error."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analytic.derivation.functions.linear import TRIES, Functions, linear_marginals
from analytic.derivation.functions.sample import weighted_points
from analytic.derivation.posterior import JointPosterior
from analytic.distributions.base import Concatenated, Distribution
from analytic.distributions.categorical import Categorical
from analytic.distributions.replicated import REPLICATES, ReplicatedWeights, WeightedMarginal
from analytic.numerics.batches import batches
from analytic.probing.effort import cheap_count
from analytic.probing.states import in_every_state
from analytic.spec import Array
from analytic.spec.density import joined, repeated

# Points in one replicate: at least, at first and at most. Each round has four times as many.
_FEWEST, _FIRST, _MOST = 2**6, 2**13, 2**16
# The values that are kept, and the widest range of integers that gets a table of masses.
_MOST_NUMBERS, _WIDEST_RANGE = 2e7, 1_000
# What a quantile costs, in the unit of effort.
_QUANTILE = 60
# Points with less than this share of the mass in all may be undefined, as after an overflow.
_NEGLIGIBLE = 1e-9


class FunctionMarginal(NamedTuple):
    """`error` covers each mean and sd in sds. It is None if nothing was integrated.

    `sampled` says that it rests on points of its own, and so knows nothing of the far tails.
    """

    distribution: Distribution
    error: float | None
    sampled: bool


@dataclass(frozen=True, eq=False)
class EstimatedTable(Categorical):
    """`errors` has a row for each entry: the error of the mass below each state, and of all."""

    errors: Array

    def cdf_error_at(self, x: Array, entry: Array) -> Array:
        return self.errors[entry, np.searchsorted(self.states, x, side="right")]


def _table(values: Array, weights: ReplicatedWeights) -> EstimatedTable:
    states, count = np.unique(values), len(values)
    cells = weights.replicate[:, None] * len(states) + np.searchsorted(states, values)
    sums = [np.bincount(own, weights.fine, REPLICATES * len(states)) for own in cells.T]
    masses = np.reshape(sums, (-1, REPLICATES, len(states)))
    below = masses.cumsum(axis=-1)
    deviations = below - below[..., -1:] * below.sum(axis=1, keepdims=True)
    spread = np.std(deviations, axis=1, ddof=1) * np.sqrt(REPLICATES)
    # An event that no point met may still have about one point's share.
    return EstimatedTable(states, masses.sum(axis=1), np.pad(spread, ((0, 0), (1, 0))) + 1 / count)


def _estimated(values: Array, weights: ReplicatedWeights) -> tuple[Distribution, float] | None:
    """Return the marginals of the columns, unless they are undefined where there is mass."""
    if weights.fine @ (lost := ~np.isfinite(values)).any(axis=1) > _NEGLIGIBLE:
        return None
    values = np.where(lost, values[weights.fine.argmax()], values)
    # From a typical value, so that a far location costs the variance no digits.
    middle = np.median(values[weights.systematic_sample(TRIES + 1)], axis=0)
    offsets, variances = weights.moments(values - middle, np.zeros(values.shape), signed=True)
    found: Distribution
    if np.all(values % 1 == 0) and np.ptp(values) <= _WIDEST_RANGE:
        found = _table(values, weights)
    else:
        ends = np.array(-np.inf), np.array(np.inf)
        entries = zip(values.T, middle + offsets, variances, strict=True)
        parts = [WeightedMarginal(v, weights, (mean, var), ends) for v, mean, var in entries]
        found = Concatenated.in_order((len(parts),), parts)
    return found, weights.moment_error((values, np.zeros(1)), found)


def _sampled(
    posterior: JointPosterior,
    functions: Functions,
    sizes: Mapping[str, int],
    aim: float,
    affordable: float,
) -> dict[str, tuple[Distribution, float]]:
    """Add points until each error is within `aim`, or the `affordable` number is reached."""
    most = np.clip(
        min(affordable, _MOST_NUMBERS / sum(sizes.values())) / REPLICATES, _FEWEST, _MOST
    )
    most, done = 2 ** int(np.log2(most)), 0
    footprint = posterior.whole.width + sum(sizes.values())
    columns: dict[str, list[Array]] = {name: [] for name in sizes}
    shares, numbers, found = list[Array](), list[Array](), {}
    while columns and done < most:
        added = min(max(4 * done, _FIRST), most) - done
        for replicate in range(REPLICATES):
            for rows in batches(added, footprint):
                count = rows.stop - rows.start
                points, own = weighted_points(posterior, replicate, done + rows.start, count)
                values = functions(points)
                for name, parts in columns.items():
                    parts.append(np.reshape(values[name], (count, -1)).astype(float))
                shares.append(own)
                numbers.append(np.full(count, replicate))
        done, fine = done + added, np.concatenate(shares) / sum(map(np.sum, shares))
        weights = ReplicatedWeights(fine, fine, fine < 0, replicate=np.concatenate(numbers))
        for name in [*columns]:
            if estimate := _estimated(np.concatenate(columns[name]), weights):
                found[name] = estimate
            else:
                found.pop(name, None)
            # An event that no point has met yet has no spread, and so shows no error.
            if not estimate or 0 < estimate[1] <= aim:
                del columns[name]
    return found


def _linear(
    posterior: JointPosterior, functions: Functions
) -> dict[str, tuple[Distribution, float]]:
    rng, whole = np.random.default_rng(0), posterior.whole
    count = max(TRIES, cheap_count(whole.cost + sum(g.footprint for g in posterior.solved)))
    elsewhere = repeated(whole.base, count)
    for group in posterior.solved:
        elsewhere = group.part.embed(group.visit(count, rng), elsewhere)
    states = in_every_state(posterior.model.variables, elsewhere, whole.cost, rng)
    found: dict[str, tuple[Distribution, float]] = {}
    for group in () if posterior.unsolved else posterior.solved:
        found |= linear_marginals(group, functions, joined(elsewhere, states), rng)
    return found


@np.errstate(all="ignore")
def function_marginals(
    posterior: JointPosterior,
    functions: Functions,
    aim: float,
    effort: float,
    *,
    random: bool = False,
    cost: float = 0.0,
) -> dict[str, FunctionMarginal]:
    """Return the marginal of each function that is defined where the posterior has mass.

    Points are added until the error is within `aim`, or the `effort` is spent. A point costs that
    of the model, and `cost` more. Functions that are `random` make draws of their own. Without
    effort, only linear ones get a marginal.
    """
    shapes = {n: np.shape(v)[1:] for n, v in functions(repeated(posterior.whole.base, 1)).items()}
    shapes = {name: shape for name, shape in shapes.items() if np.prod(shape)}
    linear = _linear(posterior, functions) if shapes and not random else {}
    sizes = {name: int(np.prod(shape)) for name, shape in shapes.items() if name not in linear}
    for group in posterior.solved:
        cost += _QUANTILE * (group.collapsed_scores + 1)
        cost += group.plan.left.cost * bool(group.plan.levels and group.nodes.points)
    cost += posterior.whole.cost + sum(sizes.values())
    found = linear | (
        _sampled(posterior, functions, sizes, aim, effort / cost) if sizes and effort else {}
    )
    # The replicates of a sampled posterior are kept apart, so its own error is already in these.
    others = [g.error for g in posterior.solved if g.error is not None and not g.sampled]
    others += [g.rule_error for g in posterior.solved if g.sampled and g.rule_error]
    return {
        name: FunctionMarginal(
            Concatenated.in_order(shape, [found[name][0]]),
            sum(others, found[name][1]) or (None if name in linear else 0.0),
            name not in linear,
        )
        for name, shape in shapes.items()
        if name in found
    }
