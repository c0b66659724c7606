"""One random effect for each group: entries that are independent given the rest, of any shape.

Each entry gets an integral of its own, centred and scaled to it, and all are taken at once. That
is the adaptive quadrature of Naylor and Smith (1982), as it is used for GLMMs.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analytic.derivation.rules.base import Conditional, each_row
from analytic.derivation.rules.centring import SIDES, modes_and_sds
from analytic.derivation.rules.profiles import Profiles
from analytic.derivation.rules.tabulated import FEWEST_POINTS, Tabulated, grid
from analytic.numerics.tolerances import EPSILON, rounding
from analytic.probing.independence import touching
from analytic.probing.part import Metered, Part
from analytic.spec import Array
from analytic.spec.density import Points, take

#: The numbers of points that a rule may have. Each is checked against four times as many.
ORDERS = (FEWEST_POINTS, 21, 31, 45, 65, 97)
# With fewer entries, integrating them with the rest is as good.
_FEWEST_GROUPS = 4
_USUAL_PASSES = 3
# Integrating a gradient leaves less error than this, and any dependence that matters shows more.
_ADDITIVITY_ERROR = 1e-6
# Far out, this share of the size of the terms is allowed too.
_FAR_RELATIVE_ERROR = 1e-4
# In widths, the sds of the points at which independence is tried: in the mass, and far out.
_SPREADS = (1.5, 4.0)
# Other modes are looked for on this grid, in widths, and show as a rise in the log.
_SCAN_GRID, _LEAST_RISE = np.sinh(np.linspace(-12, 12, 121))[:, None, None], 1e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupIntegrals(Conditional):
    """Each entry's density, tabulated around its mode `middle` in units of its sd `width`.

    Arrays have the axes row and entry, and `logs` also the rule's points: see `Tabulated`.
    """

    profiles: Profiles
    middle: Array
    width: Array
    logs: Array

    family, method, exact = "independent", "an integral for each entry", False

    @property
    def order(self) -> int:
        return self.logs.shape[-1]

    def of_order(self, order: int) -> Self:
        return replace(self, logs=np.full((*self.middle.shape, order), np.nan))

    @property
    def proper(self) -> Array:
        return each_row(np.isfinite(self.logs[..., self.order // 2]))

    @property
    def evaluations(self) -> int:
        positions = self.order + len(SIDES) * _USUAL_PASSES
        return round(positions * self.profiles.evaluations(self.scores))

    @property
    def footprint(self) -> int:
        return 8 * self.logs[0].size

    @property
    def stored(self) -> int:
        return 2 * self.logs[0].size

    @property
    def amplification(self) -> Array:
        """The rule's error in epsilons: its end mass, plus the squared error of half its points."""
        shares = np.exp(self.logs) * grid(self.order)[1]
        halved = 2 * shares[..., ::2].sum(axis=-1) - 1
        return np.sum(halved**2 + shares[..., 0] + shares[..., -1], axis=1) / EPSILON

    def _modes_and_sds(self, density: Metered, points: Points) -> tuple[Array, Array]:
        """Return about each entry's mode and sd, or NaN."""

        def log_densities(rows: Array, positions: Array) -> Array:
            return self.profiles(density, take(points, rows), positions, rough=True)

        return modes_and_sds(log_densities, self.middle, self.width)

    def refit(self, density: Metered, points: Points) -> Self:
        middle, width = self._modes_and_sds(density, points)
        (x, weights), found = grid(self.order), each_row(np.isfinite(middle))
        middle, width = np.where(found[:, None], [middle, width], [self.middle, self.width])
        logs = np.moveaxis(self.profiles(density, points, middle + x[:, None, None] * width), 0, -1)
        logs = np.fmax(logs - logs[..., self.order // 2, None], -np.inf)
        logs -= np.log(np.exp(logs) @ weights)[..., None]
        logs[~found] = np.nan
        return replace(
            self, settled=np.ones(len(self), bool), middle=middle, width=width, logs=logs
        )

    def evaluate(self, points: Points, epsilon: float) -> tuple[Array, Array, Array]:
        """The density is known only at the rule's points, so `points` must be the `centre`."""
        return *self.log_density_and_size(points), np.zeros(len(self))

    def terms(self, points: Points) -> list[Array]:
        stretch = np.log(self.width) + self.profiles.log_jacobians(self.middle)
        return [self.logs[..., self.order // 2], -stretch]

    def at(self, scores: Array) -> dict[str, Array]:
        entries = np.arange(scores.size).reshape(scores.shape)
        return {self.name: self.components(self.name).at_scores(scores, entries)}

    def away(self, steps: Array) -> dict[str, Array]:
        return {self.name: self.profiles.values(self.middle + self.width * np.sinh(steps))}

    def components(self, name: str) -> Tabulated:
        return Tabulated(self.middle, self.width, self.logs, self.profiles.line)

    def form(self, name: str, shape: tuple[int, ...]) -> None:
        return None

    def errors(
        self, density: Metered, points: Points, rng: np.random.Generator, tries: int = 1
    ) -> Array:
        """Return each row's error in the log integral, or in a moment in sds, by a finer rule.

        It is infinite where the entries do not prove to be independent, at `tries` points in
        each row. Where each term is seen to read one entry, a single try is enough.
        """
        finer = self.of_order(4 * self.order + 1).refit(density, points)
        (mean, variance), (better, spread) = (
            e.components(self.name).moments() for e in (self, finer)
        )
        of_moments = np.maximum(
            np.abs(mean - better) / np.sqrt(spread), np.abs(variance / spread - 1) / 2
        )
        totals = [
            density.log_density({**points, **each.centre()}) - each.log_density_and_size(points)[0]
            for each in (self, finer)
        ]
        errors = np.maximum(np.abs(totals[0] - totals[1]), of_moments.max(axis=1))
        errors = np.nan_to_num(
            errors + self._mass_in_other_modes(density, points), nan=np.inf, posinf=np.inf
        )
        reaches = [False] if self.profiles.sums else [False, True] * tries
        tried = (self._is_additive(density, points, rng, far=far) for far in reaches)
        return np.where(np.all([*tried], axis=0) & (errors < 1), errors, np.inf)

    def _mass_in_other_modes(self, density: Metered, points: Points) -> Array:
        """Return each row's share of mass in further modes, which the rule does not resolve."""
        positions = self.middle + _SCAN_GRID * self.width
        logs = self.profiles(density, points, positions)
        rises = np.diff(logs, axis=0) / (1 + _LEAST_RISE * np.abs(logs[1:] - logs[len(logs) // 2]))
        peaks = (
            (rises[:-1] > _LEAST_RISE) & (rises[1:] < -_LEAST_RISE) & (np.abs(_SCAN_GRID[1:-1]) > 2)
        )
        if not (found := peaks.any(axis=0)).any():
            return np.zeros(len(self))
        highest = 1 + np.where(peaks, logs[1:-1], -np.inf).argmax(axis=0)
        starts = np.where(found, np.take_along_axis(positions, highest[None], 0)[0], self.middle)
        middle, width = replace(self, middle=starts)._modes_and_sds(density, points)
        # A second mode counts by its density times its width, and by its distance as in a variance.
        found &= np.isfinite(middle)
        middle = np.where(found, middle, self.middle)
        between = self.profiles(density, points, np.linspace(self.middle, middle, len(logs)))
        x, weights = grid(self.order)
        distances, widths = np.abs(middle - self.middle) / self.width, width / self.width
        resolved = (distances + 4 * widths < x[-1]) & (widths > np.interp(distances, x, weights))
        shares = np.exp(between[-1] - between[0]) * widths * (1 + distances**2)
        return np.sum(np.where(found & ~resolved & (distances > 2), shares, 0), axis=1)

    def _is_additive(
        self, density: Metered, points: Points, rng: np.random.Generator, *, far: bool
    ) -> Array:
        """Say for each row whether moving all entries changes the log density by their sum.

        Points `far` out show mass that independence would miss, and may have lost some digits.
        """
        ends = self.middle + self.width * rng.normal(0, _SPREADS[far], (2, *self.middle.shape))
        # A gradient has to be integrated along the way.
        steps = np.linspace(0, 1, 33 if self.profiles.by_gradient else 2)[:, None, None]
        ends = np.sort(ends, axis=0)
        apart = self.profiles(density, points, ends[0] + steps * (ends[1] - ends[0]))[[0, -1]]
        apart = np.sum(apart - self.profiles.log_jacobians(ends), axis=-1)
        at_ends = ({**points, self.name: values} for values in self.profiles.values(ends))
        together, sizes = np.swapaxes([*map(density.log_density_and_size, at_ends)], 0, 1)
        allowed = rounding(self.scores * sizes.sum(axis=0), density.epsilon) + _ADDITIVITY_ERROR
        misfit = np.abs(np.diff(together - apart, axis=0)[0])
        if not far:
            return misfit <= allowed
        further = _FAR_RELATIVE_ERROR * (1 + sizes.sum(axis=0))
        return ~np.isfinite(misfit) | (misfit <= allowed + further)


def _tied_by_a_term(part: Part, name: str) -> bool:
    """Whether a term is seen to read several entries. One that reads all may be only their sum."""
    for factor in part.source.factors:
        if name in factor.reads and (read := factor.entries_read(name)) is not None:
            several = read[:, part.units[name]].sum(axis=1) > 1
            if np.any(several & (read.sum(axis=1) < read.shape[1])):
                return True
    return False


def _independent(density: Metered, name: str, around: Points) -> bool:
    """Whether the entries are independent, by one test for each bit of their index.

    Any two entries differ in some bit, and so fall in opposite halves of one split.
    """
    entries = np.arange(density.variables[name].size)
    halves = (entries >> bit & 1 == 1 for bit in range(int(entries[-1]).bit_length()))
    return not any(
        touching(density, {name: entries[half]}, [{name: entries[~half]}], around)[0]
        for half in halves
    )


def group_integrals(part: Part, name: str, around: Points) -> GroupIntegrals | None:
    """Return a variable's conditional at the first of some points, if the rule applies to it."""
    variable = part.variables[name]
    alike = all(np.all(bound == bound.flat[0]) for bound in variable.bounds)
    if variable.support != "box" or variable.size < _FEWEST_GROUPS or not alike:
        return None
    if _tied_by_a_term(part, name) or not _independent(part, name, around):
        return None
    profiles = Profiles.of(part, name, around)
    middle = profiles.positions(around[name][:1])
    guess = GroupIntegrals(
        variables={name: variable},
        settled=np.zeros(1, dtype=bool),
        profiles=profiles,
        middle=middle,
        width=np.ones(middle.shape),
        logs=np.zeros((*middle.shape, ORDERS[0])),
    )
    found = guess.given(part, take(around, slice(1)))
    return found if found.proper[0] else None
