"""Fits a univariate family, and its bounds, to the model's density along one entry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import stats

from analytic.numerics.tolerances import NO_MASS, rounding
from analytic.probing.boundary import find_boundary
from analytic.probing.lines import one_entry_each
from analytic.probing.points import Probes
from analytic.spec import Array
from analytic.spec.density import Density, FreeVariable, Point, joined
from validation.checks.diagnosis.members import least_squares
from validation.mcmc.marginals import Marginal
from validation.mcmc.parameters import parameters_of

# A fit counts if it is this close to the model's log density, relative to the depth.
_CLOSE_FIT = 1e-6
_MOST_VALUES = 80
# Two bounds count as one within these shares of the bound, and of a typical value.
_SAME_BOUND, _NEARLY_ZERO = 1e-10, 1e-12
#: A fit with more degrees of freedom than this has only run off.
ENDLESS_DF = 1e8


@dataclass(frozen=True, eq=False)
class ClaimedEntry:
    """One entry's claim, and the model's log density and rounding at some of its values."""

    marginal: Marginal
    position: tuple[int, ...]
    model: Callable[[Array], tuple[Array, Array]]
    values: Array

    @classmethod
    def of(
        cls, density: Density, marginal: Marginal, index: int, probes: Probes, base: Point
    ) -> Self:
        name = marginal.name

        def model(values: Array) -> tuple[Array, Array]:
            batches = one_entry_each(base, name, np.full(len(values), index), values)
            heights, sizes = density.log_density_and_size(joined(*batches))
            return heights, rounding(sizes, density.epsilon)

        seen = joined(probes.bulk, probes.far)[name].reshape(-1, np.size(base[name]))[:, index]
        values = np.unique(seen[np.abs(seen) < 1e100])
        kept = np.unique(np.linspace(0, len(values) - 1, _MOST_VALUES).astype(int))
        position = tuple(map(int, np.unravel_index(index, marginal.shape)))
        return cls(marginal, position, model, np.r_[values[kept], np.ravel(base[name])[index]])

    @cached_property
    def evaluations(self) -> tuple[Array, Array]:
        return self.model(self.values)

    @cached_property
    def parameters(self) -> dict[str, float]:
        """The claim's parameters at this entry, under SciPy's names."""
        return {key: float(v[self.position]) for key, v in parameters_of(self.marginal).items()}

    @cached_property
    def free_parameters(self) -> list[str]:
        """The parameters that shape the density. Those that only move a bound leave no trace."""
        if not self.marginal.family:
            return []
        if self.marginal.family == "truncnorm":
            return ["loc", "scale"]
        given, support = self.parameters, self.marginal.scipy.dist.support
        return [
            key
            for key, value in given.items()
            if support(**given | {key: value * 0.999 + 1e-4}) == support(**given)
            and not (self.marginal.circular and key == "scale")
        ]

    def log_density(self, values: Array, changed: dict[str, float]) -> Array:
        if self.marginal.family == "truncnorm":
            return stats.norm.logpdf(values, **changed)
        dist = self.marginal.scipy.dist
        density = dist.logpmf if self.marginal.discrete else dist.logpdf
        return density(values, **self.parameters | changed)


def fitted_parameters(entry: ClaimedEntry) -> dict[str, float] | None:
    """Return the member of the claimed family that has the model's shape, if there is one."""
    keys = entry.free_parameters
    claimed = np.array([entry.parameters[key] for key in keys])
    heights, noise = entry.evaluations
    as_claimed = entry.log_density(entry.values, dict(zip(keys, claimed, strict=True)))
    usable = np.isfinite(heights) & np.isfinite(as_claimed)
    values, heights = entry.values[usable], heights[usable]
    weights = 1 / (1 + heights.max() - heights + noise[usable] / _CLOSE_FIT)
    weights /= weights.max()

    def misfit(parameters: dict[str, float]) -> Array:
        gaps = heights - entry.log_density(values, parameters)
        return weights * (gaps - np.average(gaps, weights=weights**2))

    start = dict(zip(keys, claimed.tolist(), strict=True))
    for fitted, residuals in least_squares(misfit, start, entry.parameters.get("scale", 1.0)):
        if np.abs(residuals).max() < 2 * max(_CLOSE_FIT, noise[usable].min()):
            # That is the family's limit, such as the Normal among the Student-t's.
            return None if fitted.get("df", 0) > ENDLESS_DF else fitted
    return None


def bound_faults(entry: ClaimedEntry) -> list[str]:
    """Say where the model's support ends, if the claim puts a bound elsewhere."""
    marginal, faults = entry.marginal, []
    positive = entry.values[np.isfinite(entry.evaluations[0])]
    if marginal.circular or not len(positive):
        return []
    variable = FreeVariable(support="discrete" if marginal.discrete else "box")
    middle = abs(float(np.median(positive)))
    for side, word, bounds in zip((-1, 1), ("lower", "upper"), marginal.bounds(), strict=True):
        bound, inside = float(bounds[entry.position]), side * np.max(side * positive)
        same = _SAME_BOUND * abs(bound) + _NEARLY_ZERO * middle
        if np.isfinite(bound) and _ends_at(entry, bound, side * same):
            continue
        reach = max(np.ptp(positive), abs(inside), float(marginal.discrete))
        trials = variable.rounded(inside + side * reach * np.array([1e-3, 1, 1e3]))
        zero = trials[entry.model(trials)[0] == -np.inf]
        goes_on = f"the model's density goes on past the claim's {word} bound"
        if not len(zero):
            if np.isfinite(bound):
                faults.append(f"{goes_on}, {bound:.9g}")
            continue
        ends = find_boundary(
            lambda points: np.isfinite(entry.model(points["x"])[0]),
            {"x": np.array(inside)},
            {"x": zero[0]},
            {"x": variable},
        )
        end = float(ends[0]["x"])
        end = end if abs(end) > _NEARLY_ZERO * middle else 0.0
        # Where no mass is left, the end is only where the model's arithmetic gives out.
        depth = np.nanmax(entry.evaluations[0]) - entry.model(np.array([end]))[0][0]
        spurious = not np.isfinite(bound) and end != 0 and depth > NO_MASS
        if not spurious and (not np.isfinite(bound) or abs(end - bound) > same):
            subject = f"{goes_on}: the" if side * end > side * bound else f"the {word}"
            faults.append(f"{subject} bound is {end:.9g}, not {bound:.9g}")
    return faults


def _ends_at(entry: ClaimedEntry, bound: float, outwards: float) -> bool:
    """Whether the model ends at `bound`. This takes two points, and a bisection two hundred."""
    steps = [0, np.copysign(1, outwards)] if entry.marginal.discrete else [-outwards, outwards]
    inside, outside = entry.model(bound + np.array(steps))[0]
    return bool(np.isfinite(inside) and outside == -np.inf)
