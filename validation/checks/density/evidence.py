"""Checks of an evidence, and of a predictive as a ratio of two."""

from typing import Any

import numpy as np

from analytic.numerics.tolerances import rounding
from analytic.spec import Array
from validation.core.check import Check, Verdict


def evidence_check(exact: float, found: float, noise: float) -> Check:
    gap, allowed = abs(found - exact), noise + rounding(exact)
    return Check(
        name="log evidence",
        kind="density",
        verdict=Verdict.AGREE if gap <= allowed < np.inf else Verdict.DISAGREE,
        detail=f"differs by {gap:.2g} (rounding allows {allowed:.2g})",
        exact=exact,
        sampled=found,
    )


def check_evidence_ratio(name: str, exact: Array, ratios: Array, allowed: Any) -> Check:
    """Compare log predictives with log evidence ratios that PyMC gave at several points each.

    `ratios` has a leading axis of points. The check shows the entry that is furthest off.
    In a large sample only this tells a plug-in predictive from the true one; draws cannot.
    """
    with np.errstate(invalid="ignore"):
        gaps = np.where(ratios == exact, 0.0, np.abs(ratios - exact))
    gaps = np.where(np.isnan(gaps), np.inf, gaps)
    allowed = np.broadcast_to(allowed, gaps.shape)
    at = np.unravel_index((gaps / allowed).argmax(), gaps.shape)
    return Check(
        name=name,
        kind="predictive",
        verdict=Verdict.AGREE if gaps[at] <= allowed[at] else Verdict.DISAGREE,
        detail=f"differs from the ratio of PyMC's evidences by {gaps[at]:.2g} in the log "
        f"(rounding allows {allowed[at]:.2g})",
        exact=float(np.exp(np.broadcast_to(exact, gaps.shape)[at])),
        sampled=float(np.exp(ratios[at])),
    )
