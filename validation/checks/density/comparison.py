"""The density check of a built-in model, whose twin picks the points and bounds the rounding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from analytic.numerics.tolerances import UNDERFLOW, rounding
from analytic.spec import Array
from analytic.spec.density import Point
from validation.checks.density.evidence import evidence_check
from validation.core.check import Check, Residuals, Verdict

_FEWEST_POINTS = 4


@dataclass(frozen=True, eq=False)
class Comparison:
    """PyMC's log density and the claim's at the same points, with the noise allowed at each."""

    points: Sequence[Point]
    target: Array
    claimed: Array
    tolerance: Array
    #: Which points lie beyond the bounds that the claim states.
    outside: Array | bool = False

    @classmethod
    def at(
        cls,
        points: Sequence[Point],
        target: Callable[[Point], tuple[float, float]],
        claimed: Callable[[Point], float],
        hidden_size: float = 0.0,
    ) -> "Comparison":
        """Evaluate both. `hidden_size` is the size of terms that cancel inside either of them."""
        values, sizes = np.array([target(point) for point in points]).T
        with np.errstate(all="ignore"):
            claims = np.array([claimed(point) for point in points], dtype=float)
        return cls(points, values, claims, rounding(sizes + np.abs(claims) + hidden_size))

    @property
    def usable(self) -> Array:
        return np.asarray(np.isfinite([self.target, self.claimed, self.tolerance]).all(axis=0))

    @property
    def _anchor(self) -> int:
        """The point with the least rounding."""
        return int(np.where(self.usable, self.tolerance, np.inf).argmin())

    @property
    def constant(self) -> float | None:
        """The difference of the two log densities, if it is one number."""
        if self.check("").verdict != Verdict.AGREE:
            return None
        return float(self.target[self._anchor] - self.claimed[self._anchor])

    @property
    def noise(self) -> float:
        return float(self.tolerance[self._anchor])

    def check(self, name: str) -> Check:
        with np.errstate(invalid="ignore"):
            verdict, detail = self._support_fault() or self._constancy()
            gaps = self.target - self.claimed
            shown = self._residuals(gaps - gaps[self._anchor], self.tolerance + self.noise)
        return Check(name=name, kind="density", verdict=verdict, detail=detail, residuals=shown)

    def _residuals(self, gaps: Array, allowed: Array) -> Residuals:
        heights = np.where(np.isfinite(self.target), self.target, self.claimed)
        return Residuals.of(np.fmax.reduce(heights) - heights, np.abs(gaps), allowed)

    def _support_fault(self) -> tuple[Verdict, str] | None:
        has_target, has_claim = np.isfinite(self.target), np.isfinite(self.claimed)
        if has_target.any() and np.isnan(self.claimed).all():
            return Verdict.DISAGREE, "the claim is not a distribution: its density is undefined"
        if np.any((has_target & np.isnan(self.claimed)) | (has_claim & np.isnan(self.target))):
            return Verdict.DISAGREE, "one density is not a number where the other is positive"
        likely = self.target > self.target[has_target].max(initial=-np.inf) - UNDERFLOW
        if (has_target & (self.claimed == -np.inf) & (likely | self.outside)).any():
            return Verdict.DISAGREE, "the claim rules out values that PyMC's model allows"
        peak = self.claimed[has_claim].max(initial=-np.inf)
        if ((self.target == -np.inf) & has_claim & (self.claimed > peak - UNDERFLOW)).any():
            return Verdict.DISAGREE, "the claim allows values that PyMC's model rules out"
        return None

    def _constancy(self) -> tuple[Verdict, str]:
        usable = self.usable
        if usable.sum() < min(_FEWEST_POINTS, len(self.points)):
            return Verdict.INCONCLUSIVE, "the two densities are finite at too few shared points"
        differences = self.target - self.claimed
        gaps = np.abs(differences - differences[self._anchor])[usable]
        allowed = self.tolerance[usable] + self.noise
        furthest = (gaps / allowed).argmax()
        size = f"{gaps[furthest]:.2g} (rounding allows {allowed[furthest]:.2g})"
        if gaps[furthest] > allowed[furthest]:
            return Verdict.DISAGREE, f"log p - log q should be constant, but varies by {size}"
        return Verdict.AGREE, f"log p - log q is constant at {usable.sum()} points, to {size}"

    def checks(self, evidence: float | None, name: str = "joint density") -> list[Check]:
        """Also require the constant to be the exact log `evidence`, which truncation breaks."""
        constant = self.constant
        if constant is None or evidence is None:
            return [self.check(name)]
        return [self.check(name), evidence_check(evidence, constant, 2 * self.noise)]

    def check_equal(self, name: str) -> Check:
        """Require the two functions to be equal, and not only a constant apart."""
        gaps = np.abs(self.target - self.claimed)
        equal = bool(np.all(gaps <= self.tolerance) and self.usable.all())
        return Check(
            name=name,
            kind="density",
            verdict=Verdict.AGREE if equal else Verdict.DISAGREE,
            detail=f"the two differ by up to {gaps.max():.2g} in the log at {len(gaps)} points "
            f"(rounding allows {self.tolerance.max():.2g})",
            residuals=self._residuals(gaps, self.tolerance),
        )
