"""Claimed parameters of a family, as a book prints them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from analytic.families import Family, FamilyMixture
from analytic.spec import Array
from validation.checks.methods.rounding import Rounding, digits_right, proviso, shortfall
from validation.core.check import Check, Verdict
from validation.core.twin import Twin
from validation.twins.families.marginals import marginals_of

# What cancellation leaves of a parameter that is 0, such as a mean.
_ZERO = 1e-12


def rounded_twin[Stated: Family | FamilyMixture](
    twin_of: Callable[[Stated | None], Twin],
    claim: Stated,
    exact: Mapping[str, Array],
    members: Sequence[tuple[Family, Family]],
    digits: int | None,
) -> Twin:
    """Check the claim or, if it is a rounding of the `exact` parameters, those alone.

    `members` pairs each claimed member of the family with the exact one.
    """
    claimed = claim.parameters()
    right = min(
        digits_right(claimed[key], exact[key], _ZERO * np.equal(claimed[key], 0))
        if np.shape(claimed[key]) == np.shape(exact[key])
        else 0
        for key in exact
    )
    if not digits or right < digits:
        return _telling(twin_of(claim), shortfall(right, digits))
    twin, detail = twin_of(None), f"its parameters are the posterior's to {right} digits"
    check = Check(name="claim", kind="density", verdict=Verdict.AGREE, detail=detail)
    roundings = [
        Rounding(*pair)
        for own, other in members
        for pair in zip(marginals_of(own).values(), marginals_of(other).values(), strict=True)
    ]
    checks = [*twin.exact_checks, check]
    return replace(twin, exact_checks=checks, proviso=proviso(digits, roundings))


def _telling(twin: Twin, told: str | None) -> Twin:
    """Add to each refutation of the claim to how many digits it is right."""
    if told is None:
        return twin
    checks = [
        replace(check, detail=f"{check.detail}; {told}")
        if check.verdict == Verdict.DISAGREE
        else check
        for check in twin.exact_checks
    ]
    parts = {name: _telling(part, told) for name, part in twin.parts.items()}
    return replace(twin, exact_checks=checks, parts=parts)
