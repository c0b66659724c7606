"""The marginals of any functions of a posterior, each with its error.

A function that is linear in a Normal block is a mixture of Normals (`linear`). Any other is
evaluated at quasi-Monte Carlo points of the posterior (`sample`), until its error is small enough.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from analytic.derivation.functions.atoms import EmpiricalMarginal, EstimatedTable, at_atoms
from analytic.derivation.functions.linear import TRIES, Functions, linear_marginals
from analytic.derivation.functions.sample import weighted_points
from analytic.derivation.posterior import JointPosterior
from analytic.distributions.base import Concatenated, Distribution
from analytic.distributions.replicated import REPLICATES, ReplicatedWeights, WeightedMarginal
from analytic.numerics.batches import batches
from analytic.probing.effort import cheap_count
from analytic.probing.states import in_every_state
from analytic.spec import Array
from analytic.spec.density import joined, repeated

# In one replicate. Each round has four times as many as the last.
_FEWEST_POINTS, _FIRST_POINTS, _MOST_POINTS = 2**6, 2**13, 2**16
# The values that are kept, and the widest range of integers that gets a table of masses.
_MOST_NUMBERS, _WIDEST_RANGE = 2e7, 1_000
_QUANTILE_COST = 60
# Points with less than this share of the mass in all may be undefined, as after an overflow.
_NEGLIGIBLE = 1e-9
# Point masses are ignored if they have less than this share in all.
_SMALLEST_ATOMS = 1e-4
# A quadrature's two rules agree this well on a function that is smooth in its parameters.
_SMOOTH_ERROR = 1e-5


class FunctionMarginal(NamedTuple):
    """`error` covers each mean and sd in sds. It is None if nothing was integrated.

    `sampled` says that it rests on points of its own, and so knows nothing of the far tails.
    """

    distribution: Distribution
    error: float | None
    sampled: bool


def _entry(values: Array, weights: ReplicatedWeights, moments: tuple[Array, Array]) -> Distribution:
    if weights.fine @ at_atoms(values, weights) > _SMALLEST_ATOMS:
        return EmpiricalMarginal(values, weights, moments)
    return WeightedMarginal(values, weights, moments, (np.array(-np.inf), np.array(np.inf)))


def _estimated(values: Array, weights: ReplicatedWeights) -> tuple[Distribution, float] | None:
    """Return the marginals of the columns, unless they are undefined where there is mass."""
    if weights.fine @ (undefined := ~np.isfinite(values)).any(axis=1) > _NEGLIGIBLE:
        return None
    values = np.where(undefined, values[weights.fine.argmax()], values)
    # From a typical value, so that a far location costs the variance no digits.
    middle = np.median(values[weights.systematic_sample(TRIES + 1)], axis=0)
    offsets, variances = weights.moments(values - middle, np.zeros(values.shape), signed=True)
    found: Distribution
    if np.all(values % 1 == 0) and np.ptp(values) <= _WIDEST_RANGE:
        found = EstimatedTable.of(values, weights)
    else:
        entries = zip(values.T, middle + offsets, variances, strict=True)
        parts = [_entry(v, weights, (mean, var)) for v, mean, var in entries]
        found = Concatenated.in_order((len(parts),), parts)
    return found, max(weights.moment_error((values, np.zeros(1)), found), 1 / len(values))


def _sampled(
    posterior: JointPosterior,
    functions: Functions,
    sizes: Mapping[str, int],
    aim: float,
    affordable: float,
) -> dict[str, tuple[Distribution, float]]:
    """Add points until each error is within `aim`, or the `affordable` number is reached."""
    most = np.clip(
        min(affordable, _MOST_NUMBERS / sum(sizes.values())) / REPLICATES,
        _FEWEST_POINTS,
        _MOST_POINTS,
    )
    most, done = 2 ** int(np.log2(most)), 0
    footprint = posterior.whole.width + sum(sizes.values())
    columns: dict[str, list[Array]] = {name: [] for name in sizes}
    shares, replicates, found = list[Array](), list[Array](), {}
    while columns and done < most:
        added = min(max(4 * done, _FIRST_POINTS), most) - done
        for replicate in range(REPLICATES):
            for rows in batches(added, footprint):
                count = rows.stop - rows.start
                points, own = weighted_points(posterior, replicate, done + rows.start, count)
                values = functions(points)
                for name, parts in columns.items():
                    parts.append(np.reshape(values[name], (count, -1)).astype(float))
                shares.append(own)
                replicates.append(np.full(count, replicate))
        done, fine = done + added, np.concatenate(shares) / sum(map(np.sum, shares))
        weights = ReplicatedWeights(fine, fine, fine < 0, replicate=np.concatenate(replicates))
        for name in [*columns]:
            if estimate := _estimated(np.concatenate(columns[name]), weights):
                found[name] = estimate
            else:
                found.pop(name, None)
            # An event that no point has met, or a variance out of reach, shows no error.
            if not estimate or (estimate[1] <= aim and np.sum(estimate[0].var()) > 0):
                del columns[name]
    return found


def _linear(
    posterior: JointPosterior, functions: Functions
) -> dict[str, tuple[Distribution, float]]:
    """Return the marginals of the functions that are linear in some group's Normal block."""
    rng, whole = np.random.default_rng(0), posterior.whole
    count = max(TRIES, cheap_count(whole.cost + sum(g.footprint for g in posterior.solved)))
    elsewhere = repeated(whole.base, count)
    for group in posterior.solved:
        elsewhere = group.part.embed(group.typical_points(count, rng), elsewhere)
    states = in_every_state(posterior.model.variables, elsewhere, whole.cost, rng)
    found: dict[str, tuple[Distribution, float]] = {}
    for group in () if posterior.unsolved else posterior.solved:
        own = linear_marginals(group, functions, joined(elsewhere, states), rng).items()
        found |= {name: each for name, each in own if group.sampled or each[1] < _SMOOTH_ERROR}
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
        cost += _QUANTILE_COST * (group.collapsed_scores + 1)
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
            sum(others, found[name][1]) or None,
            name not in linear,
        )
        for name, shape in shapes.items()
        if name in found
    }
