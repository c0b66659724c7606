"""Compares a claim's CDF with a derived one, which is known only as a sum or an integral."""

import numpy as np
from scipy import special

from analytic.distributions.base import Distribution
from analytic.spec import Array
from validation.checks.diagnosis.members import fitted_to_cdf
from validation.checks.finding import Finding
from validation.core.check import Verdict
from validation.mcmc.marginals import Joint, Marginal, entry_names

# A CDF may differ by this many times its estimated error, and by the floor at least.
ERRORS, _FLOOR, _SINGLE_FLOOR = 10, 1e-8, 1e-5
# A match that is coarser than this leaves the claim to the draws.
_COARSEST = 1e-3
#: The Normal scores of the quantiles at which CDFs are compared; the few are for a costly CDF.
SCORES, FEW_SCORES = np.linspace(-5, 5, 41), np.linspace(-3, 3, 7)
# A discrete claim with more likely values than this is left to the draws.
_MOST_VALUES = 20_000


def _positions(claim: Marginal, known: Distribution, scores: Array) -> Array | None:
    """Return the claim's quantiles; for integers, every likely value."""
    if not claim.discrete:
        return claim.quantiles(special.ndtr(scores))
    ends = [side(level) for side in (claim.at, known.ppf) for level in (1e-12, 1 - 1e-12)]
    low, high = np.min(ends, axis=0), np.max(ends, axis=0)
    if not np.max(high - low) * low.size < _MOST_VALUES:
        return None
    return np.add.outer(np.arange(np.max(high - low) + 1), low)


def _rounded(levels: Array, error: Array) -> Array:
    """Drop the digits that `error` leaves in doubt."""
    return np.round(levels, int(-np.log10(np.fmax(2 * error, np.finfo(float).eps))))


def _difference(claim: Marginal, x: Array, right: Array, errors: Array, wrong: Array) -> str:
    """Say where the claim is furthest off, with the digits that the right CDF has."""
    claimed, relation = claim.scipy.cdf(x), "<="
    if claim.discrete:
        right, claimed, relation = np.diff(right, axis=0, prepend=0), claim.scipy.pmf(x), "="
        errors = np.broadcast_to(errors.max(axis=0), x.shape)
        # Of two equal gaps, as in a Bernoulli's, people state the probability of the larger value.
        scores = wrong.any(axis=0) * np.abs(right - claimed) * (1 + _FLOOR * (x - x[0]))
    else:
        scores = np.where(wrong, np.abs(right - claimed), 0)
    at = np.unravel_index(scores.argmax(), x.shape)
    entry = np.reshape(entry_names(claim.name, claim.shape), claim.shape)[at[1:]]
    known = _rounded(right[at], errors[at])
    return f"P({entry} {relation} {x[at]:.6g}) is {known:.8g}, not {claimed[at]:.8g}"


def by_cdf(
    claim: Marginal, known: Distribution, error: float, scores: Array = SCORES
) -> Finding | None:
    """Compare entry by entry, if that can decide. `error` is allowed beside the CDF's own."""
    if (
        isinstance(claim, Joint)
        or claim.circular
        or (x := _positions(claim, known, scores)) is None
    ):
        return None
    right, claimed = known.cdf(x), claim.scipy.cdf(x)
    floor = _SINGLE_FLOOR if claim.single_precision else _FLOOR
    errors = known.cdf_error(x)
    allowed, gaps = floor + error + ERRORS * errors, np.abs(right - claimed)
    # Mass between the integers does not show in the CDF at them.
    hidden = 1 - claim.scipy.pmf(x).sum(axis=0).min() if claim.discrete else 0

    def member() -> Marginal | None:
        if claim.discrete:
            return fitted_to_cdf(claim, x, _rounded(right, errors.max()))
        positions = known.ppf(special.ndtr(FEW_SCORES).reshape(-1, *[1] * len(claim.shape)))
        return fitted_to_cdf(claim, positions, known.cdf(positions))

    if np.any(gaps > allowed):
        verdict, detail = Verdict.DISAGREE, _difference(claim, x, right, errors, gaps > allowed)
    elif np.all(gaps <= allowed) and allowed.max() < _COARSEST and hidden < _SINGLE_FLOOR:
        verdict = Verdict.AGREE
        detail = (
            f"the CDF equals the derived one at {len(x)} points, to {gaps.max():.2g} "
            f"(the derivation's error allows {allowed.max():.2g})"
        )
    else:
        return None
    label = f"marginal distribution of {claim.name}"
    return Finding(verdict, detail, label, {claim.name: claim}, member=member)
