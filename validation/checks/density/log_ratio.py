"""The density check of any claim: log p - log q is one number exactly when q is right.

By Bayes' theorem that number is then the log evidence.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from analytic.numerics.tolerances import COARSE, NO_MASS
from analytic.probing.joint_states import covers_every_state
from analytic.probing.points import Probes, tame
from analytic.probing.tails import ends_out_of_range
from analytic.spec import Array
from analytic.spec.density import (
    Density,
    Point,
    count_of,
    joined,
    repeated,
    take,
)
from validation.checks.density import boundaries as walls
from validation.checks.density.claimed import Claimed
from validation.checks.density.probes import beyond_bounds
from validation.checks.density.rounding_error import STEPS, Gauge, Readings, read
from validation.checks.density.total_mass import missing_mass
from validation.core.check import Check, Residuals, Verdict
from validation.mcmc.marginals import Marginal, entry_names

_FEWEST_POINTS = 4
# The share of the bulk at which a side may have lost its digits.
_MOST_LOST = 0.01
_MOST_WALLS = 12
_SUBNORMAL = -np.log(np.finfo(float).tiny)
# Behind a wall that is less deep than this, a millionth of the mass may lie.
_SHALLOW = 14.0
_TELLING_SHARE = 1e-6
_PLAINLY_BEYOND, _CORROBORATED = 100, 3
# A first look, for every point of the bulk; then enough that chance cannot make all of them small.
_FEW_NUDGES, _MANY_NUDGES = 1, 12


@dataclass(frozen=True, eq=False)
class Finding:
    """The outcome of a density check.

    Attributes
    ----------
    constant, noise
        Under ``agree``, log p - log q and the rounding that it may hold.
    centre, witness
        A point at which both sides are finite, and one that shows the claim to be wrong.
    by_wall
        Whether the claim fails because one side is zero where the other seems to have mass.
    """

    verdict: Verdict
    detail: str
    constant: float | None = None
    noise: float = np.inf
    centre: Point | None = None
    witness: Point | None = None
    by_wall: bool = False
    residuals: Residuals | None = None

    def check(self, name: str) -> Check:
        check = Check(name=name, kind="density", verdict=self.verdict, detail=self.detail)
        return replace(check, residuals=self.residuals)


@np.errstate(all="ignore")
def compare(
    density: Density,
    claimed: Claimed,
    probes: Probes,
    marginals: Mapping[str, Marginal],
    rng: np.random.Generator,
) -> Finding:
    """Compare the two sides at `probes`, and beyond the bounds that `marginals` state."""
    bulk = tame(joined(repeated(probes.centre, 1), probes.bulk), density.variables)
    readings = read(density, claimed, joined(bulk, tame(probes.far, density.variables)))
    if not readings.shared.any():
        return _without_common_ground(readings)
    in_bulk = np.arange(len(readings.model)) < count_of(bulk)
    # The probes' own centre comes first, if both sides are finite there.
    heights = np.where(readings.shared, readings.model, -np.inf)
    centre = 0 if readings.shared[0] else int(heights.argmax())
    gauge = Gauge(density, claimed, readings.take(slice(centre, centre + 1)), rng)
    weighing = _Weighing(gauge, readings, in_bulk)
    steps: list[Callable[[], Finding | None]] = [
        weighing.of_values,
        partial(weighing.of_stated_bounds, marginals),
        # Where digits are lost in the bulk, a wall too may be only the arithmetic's.
        weighing.of_noise,
        weighing.of_walls,
        # A wall that was excused for its jitter has cost the points behind it.
        weighing.of_noise,
    ]
    finding = next(filter(None, (step() for step in steps)), None) or weighing.passed()
    if finding.verdict == Verdict.AGREE and (
        fault := missing_mass(density, marginals, probes, gauge.centre)
    ):
        finding = Finding(Verdict.DISAGREE, fault)
    return replace(finding, residuals=weighing.residuals())


def _without_common_ground(readings: Readings) -> Finding:
    has_model, has_claim = np.isfinite(readings.model), np.isfinite(readings.claim)
    if has_model.any() and np.isnan(readings.claim).all():
        return Finding(
            Verdict.DISAGREE, "the claim is not a distribution: its density is undefined"
        )
    if has_claim.any():
        return Finding(
            Verdict.DISAGREE, "the claim allows values that the model rules out", by_wall=True
        )
    if has_model.any():
        return Finding(
            Verdict.DISAGREE, "the claim rules out values that the model allows", by_wall=True
        )
    return Finding(Verdict.INCONCLUSIVE, "neither density is positive at any point tried")


def _distinct(readings: Readings) -> int:
    rows = zip(*readings.points.values(), strict=True)
    return len({b"".join(np.asarray(value).tobytes() for value in row) for row in rows})


class _Weighing:
    """One comparison. Each step returns a `Finding` if it convicts, and notes where it is blind."""

    def __init__(self, gauge: Gauge, readings: Readings, in_bulk: Array) -> None:
        self._gauge, self._readings, self._in_bulk = gauge, readings, in_bulk
        self._tolerances = gauge.expected(readings)
        self._lost = np.zeros(len(in_bulk), dtype=bool)

        anchors = np.flatnonzero(readings.shared & in_bulk)
        if not len(anchors):
            anchors = np.where(readings.shared, self._tolerances, np.inf).argmin(keepdims=True)
        self._tolerances[anchors] += gauge.of_location(readings.take(anchors), _FEW_NUDGES)
        # The constant comes from the more precise half, whose rounding every other point inherits.
        anchors = anchors[np.argsort(self._tolerances[anchors])[: (len(anchors) + 1) // 2]]
        self._constant = float(np.median(readings.gaps[anchors]))
        jitter = gauge.of_roughness(take(readings.points, anchors[-2:]), STEPS[0]).max()
        self._noise = float(self._tolerances[anchors].max() + jitter)

    def _errors(self, readings: Readings) -> Array:
        return np.abs(readings.gaps - self._constant)

    def residuals(self) -> Residuals:
        depths, errors = self._gauge.depths(self._readings), self._errors(self._readings)
        return Residuals.of(depths, errors, self._tolerances + self._noise)

    def _measured(self, suspects: Readings) -> Array:
        """Return the rounding at each point, measured until it explains the error, if it can."""
        errors = self._errors(suspects) - self._noise
        tolerances = self._gauge.expected(suspects) + self._gauge.of_inversion(suspects)
        tolerances += self._gauge.of_location(suspects, _MANY_NUDGES)
        roughness = np.zeros(len(errors))
        for step in STEPS:
            if not (left := errors > tolerances + roughness).any():
                break
            measured = self._gauge.of_roughness(take(suspects.points, left), step)
            roughness[left] = np.maximum(roughness[left], measured)
        return tolerances + roughness

    def _refuted(self, detail: str, witness: Point) -> Finding:
        return Finding(Verdict.DISAGREE, detail, centre=self._gauge.centre, witness=witness)

    def of_values(self) -> Finding | None:
        """Convict where both sides are finite and differ beyond the rounding at that very point."""
        readings = self._readings
        excess = self._errors(readings) / (self._tolerances + self._noise)
        suspects = np.flatnonzero(readings.shared & (excess > 1))
        # A slip shows at the first; only rounding makes it necessary to measure them all.
        suspects = suspects[np.lexsort((-excess[suspects], ~self._in_bulk[suspects]))]
        errors, guilty = self._errors(readings), np.zeros(len(excess), dtype=bool)
        for group in filter(len, np.split(suspects, [1, 8, 64])):
            self._tolerances[group] = self._measured(readings.take(group))
            allowed = self._tolerances + self._noise
            guilty[group] = errors[group] > allowed[group]
            # Of hundreds of far points, one or two may have more rounding than was measured.
            plain = self._in_bulk | (errors > _PLAINLY_BEYOND * allowed)
            # A probability that is about to underflow has only a few digits, and may not jitter.
            subnormal = ~self._in_bulk & (readings.size > _SUBNORMAL)
            if len(far := group[guilty[group] & (~plain | subnormal)[group]]):
                guilty[far] = ~self._gauge.on_last_stairs(take(readings.points, far))
            if np.any(guilty & plain) or guilty.sum() >= _CORROBORATED:
                worst = int(np.where(guilty, errors / allowed, 0).argmax())
                detail = (
                    f"log p - log q should be constant, but varies by {errors[worst]:.2g} "
                    f"(rounding allows {allowed[worst]:.2g})"
                )
                return self._refuted(detail, take(readings.points, worst))
        return None

    def of_stated_bounds(self, marginals: Mapping[str, Marginal]) -> Finding | None:
        """A bound that the claim states is no rounding error, however little mass lies past it."""
        density = self._gauge.density
        for name, marginal in marginals.items():
            for points in beyond_bounds(marginal, density.variables[name], self._gauge.centre):
                if (alive := np.isfinite(density.log_density(points))).any():
                    witness = take(points, int(alive.argmax()))
                    index = int(np.ravel(witness[name] != self._gauge.centre[name]).argmax())
                    detail = (
                        "the claim rules out values that the model allows, such as "
                        f"{entry_names(name, marginal.shape)[index]} = "
                        f"{np.ravel(witness[name])[index]:.9g}"
                    )
                    return self._refuted(detail, witness)
        return None

    def of_walls(self) -> Finding | None:
        """Convict where one side ends, with its digits intact, and the other has mass beyond."""
        gauge, readings = self._gauge, self._readings
        depths = gauge.depths(readings)
        # Many entries that move at once add their depths up.
        entries = sum(variable.size for variable in gauge.density.variables.values())
        pending = readings.one_sided & (depths < NO_MASS * (1 + entries))
        self._lost |= pending
        finding = None
        for _ in range(_MOST_WALLS):
            if not (pending & (depths < _SHALLOW) if finding else pending).any():
                break
            next_one = np.lexsort((depths, ~self._in_bulk, ~pending))[0]
            wall = walls.find_wall(gauge, take(readings.points, next_one))
            explained = wall.hides(readings.points) | (np.arange(len(pending)) == next_one)
            pending &= ~explained
            if self._is_clean(wall):
                self._lost &= ~explained
                finding = finding or self._of_wall(wall)
            elif gauge.mass_depths(wall.before)[0] < -np.log(_MOST_LOST):
                # A density that runs out of digits here may overflow elsewhere, which looks clean.
                detail = "a density runs out of digits where there is mass"
                return Finding(Verdict.INCONCLUSIVE, detail, centre=gauge.centre)
        if finding:
            return finding
        if np.any(pending & (depths < _SHALLOW)):
            detail = f"the densities end at different places, more than {_MOST_WALLS} times"
            return Finding(Verdict.INCONCLUSIVE, detail)
        for points in walls.past_declared_bounds(gauge) if gauge.claimed.is_kernel else ():
            for index in range(count_of(points)):
                if finding := self._of_wall(walls.find_wall(gauge, take(points, index))):
                    return finding
        return None

    def _is_clean(self, wall: walls.Boundary) -> bool:
        """Whether the two sides still match just before the wall. Lost digits end in jitter."""
        gauge, edge = self._gauge, take(wall.before.points, 0)
        if wall.ends_the_model and ends_out_of_range(gauge.density, gauge.centre, edge):
            return False
        expected = self._gauge.expected(wall.before) + self._noise
        return bool(self._errors(wall.before)[0] <= min(expected[0] + COARSE / 50, COARSE))

    def _of_wall(self, wall: walls.Boundary) -> Finding | None:
        if self._is_clean(wall) and walls.cuts_off_mass(self._gauge, wall):
            finding = self._refuted(walls.describe(self._gauge, wall), take(wall.witness.points, 0))
            return replace(finding, by_wall=True)
        return None

    @property
    def _telling(self) -> Array:
        """The points at which rounding is small, at least beside the fall of the density."""
        allowed = np.maximum(COARSE, _TELLING_SHARE * self._gauge.depths(self._readings))
        return self._readings.shared & (self._tolerances < allowed)

    @property
    def _sharp(self) -> Array:
        return self._readings.shared & (self._tolerances + self._noise < COARSE)

    def of_noise(self) -> Finding | None:
        """Give up if rounding could hide a slip where there is mass."""
        bulk, readings = self._in_bulk, self._readings
        # A point of the bulk may have overshot the mass, to where large terms round coarsely.
        overshot = self._tolerances + self._noise < _TELLING_SHARE * self._gauge.depths(readings)
        lost = bulk & (self._lost | (readings.shared & ~self._sharp & ~overshot))
        if lost.sum() <= _MOST_LOST * bulk.sum() and self._sharp.any():
            return None
        detail = (
            f"the densities are too noisy to compare at {lost.sum()} of {bulk.sum()} points that "
            f"carry mass (rounding allows {np.median(self._tolerances[bulk]) + self._noise:.2g})"
        )
        return Finding(Verdict.INCONCLUSIVE, detail, centre=self._gauge.centre)

    def passed(self) -> Finding:
        readings, sharp = self._readings, self._sharp
        too_few = _distinct(readings.take(sharp)) < _FEWEST_POINTS
        if too_few and not covers_every_state(readings.points, self._gauge.density.variables):
            return Finding(Verdict.INCONCLUSIVE, "the two densities share too few points")
        shown = sharp & self._in_bulk if (sharp & self._in_bulk).any() else sharp
        detail = (
            f"log p - log q is constant at {_distinct(readings.take(self._telling)):,} points, and "
            f"where there is mass to {self._errors(readings)[shown].max():.2g} "
            f"(rounding allows {self._tolerances[shown].max() + self._noise:.2g})"
        )
        return Finding(Verdict.AGREE, detail, self._constant, self._noise, self._gauge.centre)
