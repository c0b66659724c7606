"""One comparison and its outcome."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, Self

from analytic.spec import Array

type Kind = Literal["density", "diagnostic", "parameter", "predictive", "calibration"]


class Verdict(StrEnum):
    """Compares equal to its name as a string."""

    AGREE = "agree"
    DISAGREE = "disagree"
    INCONCLUSIVE = "inconclusive"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def exit_code(self) -> int:
        return {"agree": 0, "disagree": 1, "inconclusive": 3}[self.value]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the verdict of several parts together. With no part, nothing has been shown."""
    found = set(verdicts)
    if Verdict.DISAGREE in found:
        return Verdict.DISAGREE
    return Verdict.AGREE if found == {Verdict.AGREE} else Verdict.INCONCLUSIVE


@dataclass(frozen=True)
class Residuals:
    """What a density check read at each of its points, as plain numbers.

    Attributes
    ----------
    depths
        How far the log density lies below its height at the centre.
    errors
        How far log p - log q is from its constant. It is not finite where one side is zero.
    allowed
        How much of that rounding explains.
    """

    depths: tuple[float, ...]
    errors: tuple[float, ...]
    allowed: tuple[float, ...]

    @classmethod
    def of(cls, depths: Array, errors: Array, allowed: Array) -> Self:
        return cls(tuple(depths.tolist()), tuple(errors.tolist()), tuple(allowed.tolist()))


@dataclass(frozen=True, kw_only=True)
class Check:
    """One comparison.

    Attributes
    ----------
    exact, sampled
        The closed form's value and PyMC's, where the check has them.
    error
        The Monte Carlo standard error of `sampled`.
    z
        The larger of the check's test statistics, in standard errors.
    resolution
        The largest error, in posterior standard deviations, that the draws leave possible.
    rhat, ess
        The rank R-hat of the quantity's chains, and the smaller of their bulk and tail ESS.
    remedy
        What to try for an inconclusive check, where more draws would not help.
    probability
        Whether `exact` and `sampled` are probabilities.
    residuals
        For a density check, what it read at each point.
    """

    name: str
    kind: Kind
    verdict: Verdict
    detail: str = ""
    exact: float | None = None
    sampled: float | None = None
    error: float | None = None
    z: float | None = None
    resolution: float | None = None
    rhat: float | None = None
    ess: float | None = None
    remedy: str = ""
    probability: bool = False
    residuals: Residuals | None = field(default=None, compare=False, repr=False)

    @property
    def sentence(self) -> str:
        """``name: detail``, or the detail alone if it begins as "the mean of NAME is"."""
        if re.match(rf"the [\w% ]+ of {re.escape(self.name)} is ", self.detail):
            return f"T{self.detail[1:]}"
        return f"{self.name}: {self.detail}"
