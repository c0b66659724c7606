"""The density check of any claim: log p - log q is one number exactly when q is right.

By Bayes' theorem that number is then the log evidence. `compare` evaluates both sides at the test
points, and rejects the claim if the gap varies by more than rounding explains, or if one side ends
where the other has mass. Where rounding could hide an error, it is inconclusive.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from analytic.numerics.tolerances import COARSE, NO_MASS
from analytic.probing.log_ratio import LogRatio
from analytic.probing.points import Probes, representable
from analytic.probing.states import covers_every_state
from analytic.probing.tails import ends_out_of_range
from analytic.spec import Array
from analytic.spec.density import Density, as_rows, count_of, joined, repeated, take
from validation.checks.density import boundaries
from validation.checks.density.claimed import Claimed
from validation.checks.density.probes import beyond_bounds
from validation.checks.density.rounding_error import STEPS, Evaluations, RoundingEstimator, read
from validation.checks.density.total_mass import missing_mass
from validation.checks.finding import Finding
from validation.core.check import Residuals, Verdict
from validation.mcmc.marginals import Marginal, entry_names

_FEWEST_POINTS = 4
# The share of the bulk at which a side may have lost its digits.
_MOST_LOST = 0.01
_MOST_BOUNDARIES = 12
# Minus the log of the smallest normal float. A density below that has lost digits.
_SUBNORMAL = -np.log(np.finfo(float).tiny)
# Behind a boundary that is less deep than this, a millionth of the mass may lie.
_SHALLOW = 14.0
# A point far out still tests the claim if its rounding is below this share of its depth.
_TELLING_SHARE = 1e-6
# A far point rejects alone if its error is so many times the rounding; else it takes so many.
_PLAINLY_BEYOND, _CORROBORATED = 100, 3
# Random perturbations that measure the rounding: at each point of the bulk, and at a suspect.
_FEW_NUDGES, _MANY_NUDGES = 1, 12


@np.errstate(all="ignore")
def compare(
    density: Density,
    claimed: Claimed,
    probes: Probes,
    marginals: Mapping[str, Marginal],
    rng: np.random.Generator,
) -> Finding:
    """Compare the two sides at `probes`, and beyond the bounds that `marginals` state."""
    bulk = representable(joined(repeated(probes.centre, 1), probes.bulk), density.variables)
    evaluations = read(density, claimed, joined(bulk, representable(probes.far, density.variables)))
    if not evaluations.shared.any():
        return _without_common_ground(evaluations)
    in_bulk = np.arange(len(evaluations.model)) < count_of(bulk)
    centre = _centre(evaluations)
    estimator = RoundingEstimator(
        density, claimed, evaluations.take(slice(centre, centre + 1)), rng
    )
    ratio_test = _RatioTest(estimator, evaluations, in_bulk)
    steps: list[Callable[[], Finding | None]] = [
        ratio_test.of_values,
        partial(ratio_test.of_stated_bounds, marginals),
        # Where digits are lost in the bulk, a boundary too may be only the arithmetic's.
        ratio_test.of_noise,
        ratio_test.of_boundaries,
        # A boundary that was excused for its jitter has cost the points behind it.
        ratio_test.of_noise,
    ]
    finding = next(filter(None, (step() for step in steps)), None) or ratio_test.passed()
    if finding.verdict == Verdict.AGREE and (
        fault := missing_mass(density, marginals, probes, estimator.centre)
    ):
        finding = Finding(Verdict.DISAGREE, fault)
    return replace(finding, centre=estimator.centre, residuals=ratio_test.residuals())


def _centre(evaluations: Evaluations) -> int:
    """Return the shared point whose height is nearest that of the first, or else the highest.

    A point far above the probes' own centre may lie in a funnel's neck.
    """
    heights = evaluations.model
    distances = np.abs(heights - heights[0]) if np.isfinite(heights[0]) else -heights
    return int(np.where(evaluations.shared, distances, np.inf).argmin())


def _without_common_ground(evaluations: Evaluations) -> Finding:
    """Return the finding when no point has a positive density on both sides."""
    has_model, has_claim = np.isfinite(evaluations.model), np.isfinite(evaluations.claim)
    if has_model.any() and np.isnan(evaluations.claim).all():
        detail = "the claim is not a distribution: its density is undefined"
        return Finding(Verdict.DISAGREE, detail)
    if has_claim.any() or has_model.any():
        detail = boundaries.TOO_WIDE if has_claim.any() else boundaries.TOO_NARROW
        return Finding(Verdict.DISAGREE, detail, by_boundary=True)
    return Finding(Verdict.INCONCLUSIVE, "neither density is positive at any point tried")


def _distinct(evaluations: Evaluations) -> int:
    """Count the different points."""
    return len({*map(bytes, as_rows(evaluations.points))}) if len(evaluations.model) else 0


class _RatioTest:
    """The steps of one comparison. Each returns a `Finding` if it decides, and else None.

    `_constant` estimates the gap and `_noise` is that estimate's error. `_tolerances` is the
    rounding at each point, and `_lost` flags the points at which a side has run out of digits.
    """

    def __init__(
        self, estimator: RoundingEstimator, evaluations: Evaluations, in_bulk: Array
    ) -> None:
        self._estimator, self._evaluations, self._in_bulk = estimator, evaluations, in_bulk
        self._tolerances = estimator.expected(evaluations)
        self._lost = np.zeros(len(in_bulk), dtype=bool)

        bulk = np.flatnonzero(evaluations.shared & in_bulk)
        self._tolerances[bulk] += estimator.of_location(evaluations.take(bulk), _FEW_NUDGES)
        ratio = LogRatio(evaluations.model, evaluations.claim, self._tolerances, in_bulk)
        coarsest = np.argsort(np.where(ratio.anchors, self._tolerances, -1))[-2:]
        anchors = take(evaluations.points, coarsest[ratio.anchors[coarsest]])
        self._constant = float(ratio.constant)
        self._noise = float(ratio.noise + estimator.of_roughness(anchors, STEPS[0]).max())

    def _errors(self, evaluations: Evaluations) -> Array:
        return np.abs(evaluations.gaps - self._constant)

    def residuals(self) -> Residuals:
        depths, errors = self._estimator.depths(self._evaluations), self._errors(self._evaluations)
        return Residuals.of(depths, errors, self._tolerances + self._noise)

    def _measured(self, suspects: Evaluations) -> Array:
        """Return the rounding at each point, measured at more step sizes while it is too small."""
        errors = self._errors(suspects) - self._noise
        tolerances = self._estimator.expected(suspects) + self._estimator.of_inversion(suspects)
        tolerances += self._estimator.of_location(suspects, _MANY_NUDGES)
        roughness = np.zeros(len(errors))
        for step in STEPS:
            if not (left := errors > tolerances + roughness).any():
                break
            measured = self._estimator.of_roughness(take(suspects.points, left), step)
            roughness[left] = np.maximum(roughness[left], measured)
        return tolerances + roughness

    def of_values(self) -> Finding | None:
        """Reject a claim if both sides are finite and differ beyond the rounding at a point."""
        evaluations = self._evaluations
        excess = self._errors(evaluations) / (self._tolerances + self._noise)
        suspects = np.flatnonzero(evaluations.shared & (excess > 1))
        # Measuring is costly and a real error shows at the worst point, so the groups grow.
        suspects = suspects[np.lexsort((-excess[suspects], ~self._in_bulk[suspects]))]
        errors, rejected = self._errors(evaluations), np.zeros(len(excess), dtype=bool)
        for group in filter(len, np.split(suspects, [1, 8, 64])):
            self._tolerances[group] = self._measured(evaluations.take(group))
            allowed = self._tolerances + self._noise
            rejected[group] = errors[group] > allowed[group]
            # Of hundreds of far points, one or two may have more rounding than was measured.
            plain = self._in_bulk | (errors > _PLAINLY_BEYOND * allowed)
            # A probability that is about to underflow has only a few digits, and may not jitter.
            subnormal = ~self._in_bulk & (evaluations.size > _SUBNORMAL)
            if len(far := group[rejected[group] & (~plain | subnormal)[group]]):
                rejected[far] = ~self._estimator.is_quantised_by_underflow(
                    take(evaluations.points, far)
                )
            if np.any(rejected & plain) or rejected.sum() >= _CORROBORATED:
                worst = int(np.where(rejected, errors / allowed, 0).argmax())
                detail = (
                    f"log p - log q should be constant, but varies by {errors[worst]:.2g} "
                    f"(rounding allows {allowed[worst]:.2g})"
                )
                return Finding(
                    Verdict.DISAGREE, detail, counterexample=take(evaluations.points, worst)
                )
        return None

    def of_stated_bounds(self, marginals: Mapping[str, Marginal]) -> Finding | None:
        """A bound that the claim states is no rounding error, however little mass lies past it."""
        density, centre = self._estimator.density, self._estimator.centre
        for name, marginal in marginals.items():
            for points in beyond_bounds(marginal, density.variables[name], centre):
                if (positive := np.isfinite(density.log_density(points))).any():
                    point = take(points, int(positive.argmax()))
                    index = int(np.ravel(point[name] != centre[name]).argmax())
                    entry, value = entry_names(name, marginal.shape)[index], point[name].flat[index]
                    detail = f"{boundaries.TOO_NARROW}, such as {entry} = {value:.9g}"
                    return Finding(Verdict.DISAGREE, detail, counterexample=point)
        return None

    def of_boundaries(self) -> Finding | None:
        """Reject a claim if one side ends, with its digits intact, and the other goes on."""
        estimator, evaluations = self._estimator, self._evaluations
        depths = estimator.depths(evaluations)
        # Many entries that move at once add their depths up.
        entries = sum(variable.size for variable in estimator.density.variables.values())
        pending = evaluations.one_sided & (depths < NO_MASS * (1 + entries))
        self._lost |= pending
        finding = None
        for _ in range(_MOST_BOUNDARIES):
            if not (pending & (depths < _SHALLOW) if finding else pending).any():
                break
            next_one = np.lexsort((depths, ~self._in_bulk, ~pending))[0]
            boundary = boundaries.boundary_towards(estimator, take(evaluations.points, next_one))
            explained = boundary.hides(evaluations.points) | (np.arange(len(pending)) == next_one)
            pending &= ~explained
            if self._is_clean(boundary):
                self._lost &= ~explained
                finding = finding or self._of_boundary(boundary)
            elif estimator.mass_depths(boundary.before)[0] < -np.log(_MOST_LOST):
                # A density that runs out of digits here may overflow elsewhere, which looks clean.
                detail = "a density runs out of digits where there is mass"
                return Finding(Verdict.INCONCLUSIVE, detail)
        if finding:
            return finding
        if np.any(pending & (depths < _SHALLOW)):
            detail = f"the densities end at different points, more than {_MOST_BOUNDARIES} times"
            return Finding(Verdict.INCONCLUSIVE, detail)
        outside = boundaries.past_declared_bounds(estimator) if estimator.claimed.is_kernel else ()
        found = (self._of_boundary(boundaries.boundary_towards(estimator, at)) for at in outside)
        return next(filter(None, found), None)

    def _is_clean(self, boundary: boundaries.Boundary) -> bool:
        """Whether the two sides still match just before the boundary. Lost digits end in jitter."""
        estimator, edge = self._estimator, take(boundary.before.points, 0)
        if boundary.ends_the_model and ends_out_of_range(estimator.density, estimator.centre, edge):
            return False
        expected = self._estimator.expected(boundary.before) + self._noise
        return bool(self._errors(boundary.before)[0] <= min(expected[0] + COARSE / 50, COARSE))

    def _of_boundary(self, boundary: boundaries.Boundary) -> Finding | None:
        if not (self._is_clean(boundary) and boundaries.cuts_off_mass(self._estimator, boundary)):
            return None
        detail = boundaries.describe(self._estimator, boundary)
        point = take(boundary.counterexample.points, 0)
        return Finding(Verdict.DISAGREE, detail, counterexample=point, by_boundary=True)

    @property
    def _telling(self) -> Array:
        """The points at which rounding is small, at least beside the fall of the density."""
        allowed = np.maximum(COARSE, _TELLING_SHARE * self._estimator.depths(self._evaluations))
        return self._evaluations.shared & (self._tolerances < allowed)

    @property
    def _sharp(self) -> Array:
        """The points at which rounding is too small to hide an error."""
        return self._evaluations.shared & (self._tolerances + self._noise < COARSE)

    def of_noise(self) -> Finding | None:
        """Give up if rounding could hide a slip where there is mass."""
        bulk, evaluations = self._in_bulk, self._evaluations
        # A point of the bulk may have overshot the mass, to where large terms round coarsely.
        overshot = self._tolerances + self._noise < _TELLING_SHARE * self._estimator.depths(
            evaluations
        )
        lost = bulk & (self._lost | (evaluations.shared & ~self._sharp & ~overshot))
        if lost.sum() <= _MOST_LOST * bulk.sum() and self._sharp.any():
            return None
        detail = (
            f"the densities are too noisy to compare at {lost.sum()} of {bulk.sum()} points that "
            f"carry mass (rounding allows {np.median(self._tolerances[bulk]) + self._noise:.2g})"
        )
        return Finding(Verdict.INCONCLUSIVE, detail)

    def passed(self) -> Finding:
        """Return the finding once no step has objected."""
        evaluations, sharp = self._evaluations, self._sharp
        too_few = _distinct(evaluations.take(sharp)) < _FEWEST_POINTS
        if too_few and not covers_every_state(
            evaluations.points, self._estimator.density.variables
        ):
            return Finding(Verdict.INCONCLUSIVE, "the two densities share too few points")
        count = _distinct(evaluations.take(self._telling))
        shown = sharp & self._in_bulk if (sharp & self._in_bulk).any() else sharp
        detail = (
            f"log p - log q is constant at {count:,} points, and "
            f"where there is mass to {self._errors(evaluations)[shown].max():.2g} "
            f"(rounding allows {self._tolerances[shown].max() + self._noise:.2g})"
        )
        return Finding(Verdict.AGREE, detail, constant=self._constant, noise=self._noise)
