"""Whether a refuted claim is a rounding of the member of its family that is exactly right.

No check is ever loosened. The exact member must pass in full, so `digits` cannot excuse a wrong
family, however close large counts bring it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from analytic.spec import Array, InputError
from validation.checks.diagnosis.changes import changes_between, listed
from validation.checks.finding import Finding
from validation.core.check import Verdict
from validation.core.settings import require_integer
from validation.mcmc.marginals import Joint, Marginal
from validation.mcmc.parameters import parameters_of

type Judge = Callable[[Mapping[str, Marginal]], list[Finding]]

# Nearly any number is right to one digit, so that is not worth saying.
_FEWEST_TOLD = 2
_MOST_DIGITS = 15
# A fitted value this small, beside the spread, is a 0.
_FITTED_ZERO = 1e-7
#: In standard deviations: as much as draws would show. In a log evidence: a factor of 1.3.
NOTICEABLE = 0.25
ONE_SD = special.ndtr(np.array([-1.0, 0.0, 1.0]))
_THREE_SD = special.ndtr(np.array([-3.0, 0.0, 3.0]))
# A CDF shows no less mass than this.
_NO_MASS = 1e-12


def checked_digits(digits: object) -> int | None:
    return None if digits is None else require_integer("digits", digits, 1, _MOST_DIGITS)


def allowance(digits: int) -> float:
    """Return the largest relative error that rounding to so many significant digits leaves."""
    return 5 * 10.0**-digits


def digits_right(claimed: Array | float, exact: Array | float, noise: Array | float = 0.0) -> int:
    """Return the most digits whose allowance covers every number, or 0 if there are none."""
    with np.errstate(all="ignore"):
        errors = np.maximum(np.abs(np.subtract(claimed, exact)) - noise, 0)
        shares = np.where((claimed == exact) | (errors == 0), 0, errors / np.abs(exact))
    # An error of exactly half a unit is within the allowance, though the division may round up.
    error = np.max(shares) * (1 - 1e-9)
    return sum(bool(error <= allowance(digits)) for digits in range(1, _MOST_DIGITS + 1))


def shortfall(right: int, asked: int | None) -> str | None:
    """Say to how many digits a refuted claim is right, if that is worth saying."""
    if right < _FEWEST_TOLD:
        return None
    return f"the claim is right to {right} digits" + (f", not {asked}" if asked else "")


def proviso(digits: int, roundings: Sequence["Rounding"] = (), harms: Sequence[str] = ()) -> str:
    """Say what ``agree`` then means, and warn of a rounding that matters, and of other `harms`."""
    text = (
        f"Claimed numbers were taken as rounded to {digits} digits: each may be off by a "
        f"relative {allowance(digits):.0e}."
    )
    worst = max(roundings, key=lambda rounding: rounding.cost, default=None)
    if worst and worst.cost > NOTICEABLE:
        harms = [f"{worst.exact.name}: it {worst.effect}", *harms]
    return " ".join([text, *(f"That is too few for {harm}." for harm in harms)])


def require_named_parameters(claim: Marginal) -> None:
    if not parameters_of(claim):
        raise InputError(
            f"with digits, the claim about {claim.name!r} must be one of SciPy's classic "
            "distributions, such as scipy.stats.norm, whose parameters can be read"
        )


def _numbers(claim: Marginal) -> dict[str, Array]:
    family = getattr(claim.scipy, "dist", None)
    table = {"values": family.xk, "p": family.pk} if family and hasattr(family, "pk") else {}
    return parameters_of(claim) | table


@dataclass(frozen=True, eq=False)
class Rounding:
    """A claim, beside the member of its family that is exactly right."""

    claimed: Marginal
    exact: Marginal

    @cached_property
    def digits(self) -> int:
        """To how many significant digits all the claimed parameters are right."""
        claimed, exact = _numbers(self.claimed), _numbers(self.exact)
        if any(claimed[key].shape != exact[key].shape for key in exact):
            return 0
        if not np.array_equal(claimed.get("values", 0), exact.get("values", 0)):
            return 0
        return min(
            digits_right(claimed[key], exact[key], (claimed[key] == 0) * self._zero(key, exact))
            for key in exact
        )

    def _zero(self, key: str, exact: Mapping[str, Array]) -> Array | float:
        """Return the size up to which a location, or a covariance, cannot be told from 0."""
        if not isinstance(self.exact, Joint):
            return _FITTED_ZERO * exact.get("scale", 0.0) * (key == "loc")
        matrix = next((values for values in exact.values() if values.ndim == 2), None)
        if matrix is None or not exact[key].ndim:
            return 0.0
        sds = np.sqrt(np.diag(matrix))
        return _FITTED_ZERO * (sds if exact[key].ndim == 1 else np.outer(sds, sds))

    @property
    def changes(self) -> str | None:
        claimed, exact = _numbers(self.claimed), _numbers(self.exact)
        if any(claimed[key].shape != exact[key].shape for key in exact):
            return None
        written = self.claimed.written
        return listed(changes_between(self.exact.family, claimed, exact, written=written))

    @cached_property
    def cost(self) -> float:
        """By how many sds the rounding moves a quantile. With large counts that can be many."""
        shape = () if isinstance(self.exact, Joint) else self.exact.shape
        levels = ONE_SD.reshape(-1, *[1] * max(len(shape), 1))
        claimed, exact = (each.entries.ppf(levels) for each in (self.claimed, self.exact))
        sd = np.maximum((exact[2] - exact[0]) / 2, 1.0 if self.exact.discrete else 1e-300)
        central = float(np.max(np.abs(claimed - exact) / sd))
        if not self.exact.discrete or central > NOTICEABLE:
            return central
        return max(central, self._shift_of_scores(_THREE_SD.reshape(levels.shape)))

    def _shift_of_scores(self, levels: Array) -> float:
        """Return the largest change of the CDF in Normal scores, which integer quantiles hide."""
        ends = self.exact.scipy.ppf(levels)
        claimed, exact = (
            dist.scipy.cdf(np.r_[ends - 1, ends]) for dist in (self.claimed, self.exact)
        )
        claimed, exact = np.broadcast_arrays(claimed, exact)
        inside = (exact > _NO_MASS) & (exact < 1 - _NO_MASS)
        shifts = special.ndtri(claimed[inside]) - special.ndtri(exact[inside])
        return float(np.max(np.abs(shifts), initial=0))

    @property
    def effect(self) -> str:
        if np.isinf(self.cost):
            return "rules out values that are possible"
        return f"moves it by {self.cost:.2g} sd"

    @property
    def note(self) -> str:
        cost = f"; that {self.effect}" if self.cost else ""
        return f"{self.exact.name} is right to {self.digits} digits: {self.changes}{cost}"


def allowing_digits(
    findings: list[Finding], judge: Judge, claims: Mapping[str, Marginal], digits: int | None
) -> tuple[list[Finding], list[Rounding]]:
    """Judge the right member in place of each refuted claim. Also return the accepted roundings."""
    roundings = dict[str, Rounding]()
    for finding in findings:
        if finding.refutes and (member := finding.member()):
            rounding = Rounding(claims[member.name], member)
            # A comparison of CDFs has no diagnosis of its own, so any member is worth naming.
            if not finding.at_draws or rounding.digits >= min(digits or _FEWEST_TOLD, _FEWEST_TOLD):
                roundings[member.name] = rounding
    if not roundings:
        return findings, []
    again = judge({**claims, **{name: each.exact for name, each in roundings.items()}})
    close_enough = digits and all(each.digits >= digits for each in roundings.values())
    if close_enough and not any(each.refutes for each in again):
        return again, [roundings[n] for each in again for n in each.claims if n in roundings]
    confirmed = {name for each in again if each.holds for name in each.claims}

    def reconsidered(finding: Finding) -> Finding:
        name = next(iter(finding.claims))
        if name not in roundings or name not in confirmed:
            return finding
        rounding = roundings[name]
        if digits and rounding.digits >= digits:
            return Finding(Verdict.AGREE, rounding.note, finding.name, {name: rounding.exact})
        changes = None if finding.at_draws else rounding.changes
        return finding.adding(changes, shortfall(rounding.digits, digits))

    return [*map(reconsidered, findings)], []
