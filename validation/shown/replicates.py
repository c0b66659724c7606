"""Observed data beside their predictive."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from analytic.numerics import dirichlet
from analytic.numerics.logspace import TINY
from analytic.spec import Array, Frozen
from validation.core.subject import DataAndPredictive
from validation.shown.simulated import SimulatedDensity

_MOST_BINS, _POSITIONS, _MOST_LEVELS = 40, 80, 30
_SDS_SHOWN, _OUTERMOST = 3.5, 0.003
# A range below this share of its ends is too narrow to divide into bins.
_RESOLVED = 1e-12


@dataclass(frozen=True, eq=False)
class Predicted:
    """The density of an observation picked at random, and a range that holds most of its mass."""

    density: Callable[[Array], Array]
    low: float
    high: float

    @classmethod
    def of_distributions(
        cls, dists: Sequence[Frozen], *, discrete: bool, shares: Array | None = None
    ) -> Self:
        """Average SciPy distributions, each over its own entries too."""

        def of_one(dist: Frozen, x: Array) -> Array:
            positions = x.reshape(-1, *[1] * np.ndim(dist.support()[0]))
            return (dist.pmf if discrete else dist.pdf)(positions).reshape(len(x), -1).mean(axis=1)

        def density(x: Array) -> Array:
            return np.average([of_one(dist, x) for dist in dists], axis=0, weights=shares)

        # SciPy's quantiles of a count may add up a billion masses; its moments are formulas.
        ends = [
            np.clip(dist.mean() + side * _SDS_SHOWN * dist.std(), *dist.support()).ravel()
            for dist in dists
            for side in (-1, 1)
        ]
        finite = np.ma.masked_invalid(np.concatenate(ends)).compressed()
        return cls(density, finite.min(initial=np.inf), finite.max(initial=-np.inf))

    @classmethod
    def of_simulations(cls, values: Array, *, discrete: bool) -> Self:
        low, high = np.quantile(values, [_OUTERMOST, 1 - _OUTERMOST], method="nearest")
        return cls(partial(SimulatedDensity(values[:, None], discrete), index=0), low, high)


def bin_edges(low: float, high: float, count: int, *, discrete: bool) -> Array:
    """Return about `count` equal bins. Those of integers are odd in width, and centred on one."""
    if discrete:
        step = 2 * ((high - low) // (2 * count)) + 1
        return np.arange(np.floor(low), max(high, low + 1) + 2 * step, step) - step / 2
    least = max(_RESOLVED * abs(high), count * TINY)
    padding = 0 if high - low > least else max(1, least)
    return np.linspace(low - padding, high + padding, count + 1)


@np.errstate(all="ignore")
def beside_data(
    name: str,
    data: Array,
    predicted: Mapping[str, Predicted],
    *,
    discrete: bool,
    weights: Array | None = None,
) -> DataAndPredictive:
    low = min(data.min(), *(each.low for each in predicted.values()))
    high = max(data.max(), *(each.high for each in predicted.values()))
    bins = _MOST_BINS // 2 if discrete else int(np.clip(2 * np.sqrt(data.size), 10, _MOST_BINS))
    edges, fine = (bin_edges(low, high, count, discrete=discrete) for count in (bins, _POSITIONS))
    positions = (fine[1:] + fine[:-1]) / 2
    observed = np.histogram(data, edges, weights=weights, density=True)[0]
    heights = {label: each.density(positions) for label, each in predicted.items()}
    return DataAndPredictive(name, edges, observed, positions, heights, discrete)


def of_categories(
    name: str, levels: Sequence[str], counts: Array, predicted: Mapping[str, Array]
) -> DataAndPredictive:
    """Of many levels, keep the commonest."""
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
    positions, shares = np.arange(len(kept), dtype=float), counts[kept] / counts.sum()
    chances = {label: each[kept] for label, each in predicted.items()}
    edges, names = np.arange(len(kept) + 1) - 0.5, [levels[k] for k in kept]
    return DataAndPredictive(name, edges, shares, positions, chances, True, names)


def table_beside_data(
    name: str, states: Sequence[str], weights: Array, prior: Array
) -> list[DataAndPredictive]:
    """Set the counts that a table has added to its prior beside what it predicts for their rows."""
    counts = weights - prior
    if not counts.sum() > 0:
        return []
    chances = np.average(dirichlet.mean(weights), axis=0, weights=counts.sum(axis=1))
    return [of_categories(name, states, counts.sum(axis=0), {"predictive, exact": chances})]
