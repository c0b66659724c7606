"""What all twins share in checking a model's answers: intervals, predictions, queries and so on.

The density check comes first, and proves the posterior's parameters. Each answer that a user can be
given is then worked out again from those parameters on PyMC's side, and the two are compared.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from analytic.spec import Array
from validation.core.check import Check, Kind, Verdict, worst
from validation.core.twin import Twin

#: The checks of each kind of answer that a model offers. A kind without any was not checked.
type Coverage = dict[str, list[Check]]

#: Not the default level, so that an interval which ignores its level is caught.
LEVEL = 0.9
#: The mass below an interval's low end, the median and the high end.
TAILS = np.array([0.05, 0.5, 0.95])
#: The relative error of a few dozen operations on floats, with room to spare.
ROUNDING = 1e-9
#: How far a quantile may miss its level, and how far its log or logit may be off besides: SciPy
#: loses the later digits of an inverted CDF at huge counts.
INVERSION, LOGIT_ERROR = 1e-4, 1e-7
#: A probability with a smaller log is about to underflow, on one side before the other.
LOG_UNDERFLOW = -700.0
#: A printed number is the end of some arithmetic, which costs a few spacings of floats.
SPACINGS = 16


def refuted(checks: Sequence[Check]) -> bool:
    return any(check.verdict == Verdict.DISAGREE for check in checks)


def exact_verdict(twin: Twin) -> Verdict:
    """Return the verdict of the checks that needed no draws, those of the twin's parts included."""
    return worst(c.verdict for part in (twin, *twin.parts.values()) for c in part.exact_checks)


def with_answers(twin: Twin, check_answers: Callable[[], Coverage]) -> Twin:
    """Add the checks of the answers, and say in the scope what they did and did not cover."""
    if exact_verdict(twin) != Verdict.AGREE:
        return replace(twin, scope=f"{twin.scope}; not checked: the answers that rest on these")
    coverage, scope = check_answers(), twin.scope
    if checked := [kind for kind, own in coverage.items() if own]:
        scope += f"; on a sample of cells and cases, {', '.join(checked)}"
    if unchecked := [kind for kind, own in coverage.items() if not own]:
        scope += f"; not checked: {', '.join(unchecked)}"
    checks = [*twin.exact_checks, *(check for own in coverage.values() for check in own)]
    return replace(twin, exact_checks=checks, scope=scope)


def spaced(count: int, most: int) -> Array:
    """Return at most `most` of the numbers below `count`, evenly spaced back from the last."""
    return np.unique(np.linspace(count - 1, 0, min(count, most)).round().astype(int))


def clipped(logs: ArrayLike) -> Array:
    """Return logs that are equal wherever both values are about to underflow or overflow."""
    return np.clip(logs, LOG_UNDERFLOW, -LOG_UNDERFLOW)


@np.errstate(divide="ignore", invalid="ignore")
def clipped_log(values: ArrayLike) -> Array:
    return clipped(np.log(values))


def outcome(name: str, kind: Kind, passed: bool, detail: str) -> Check:
    """Return a check that agrees if it `passed`, and otherwise disagrees."""
    verdict = Verdict.AGREE if passed else Verdict.DISAGREE
    return Check(name=name, kind=kind, verdict=verdict, detail=detail)


def equal_check(
    name: str, claimed: ArrayLike, right: ArrayLike, allowed: ArrayLike, kind: Kind = "predictive"
) -> Check:
    """Require numbers to be the `right` ones, which come from PyMC. Both may be undefined."""
    claimed, right = np.asarray(claimed, float), np.asarray(right, float)
    if claimed.shape != right.shape:
        return outcome(name, kind, False, f"has the shape {claimed.shape}, not {right.shape}")
    with np.errstate(invalid="ignore"):
        same = (claimed == right) | (np.isnan(claimed) & np.isnan(right))
        gaps = np.nan_to_num(np.where(same, 0, abs(claimed - right)), nan=np.inf, posinf=np.inf)
    at = np.argmax(gaps - allowed)
    detail = (
        f"the worst of {gaps.size:,} is {claimed.flat[at]:.8g}, "
        f"and PyMC's model gives {right.flat[at]:.8g}"
    )
    return outcome(name, kind, bool(np.all(gaps <= allowed)), detail)


def quantile_check(
    name: str,
    labels: Sequence[str],
    ends: Array,
    tails: Array,
    below: Sequence[Array] | Array,
    allowed: Array | float,
) -> Check:
    """Require `ends`, by tail and label, to have the mass `tails` below them.

    `below` holds the least and the most mass that the checked density can have below each end,
    given that an end is known only to its last digits.
    """
    mass = np.clip(tails[:, None], *below)
    excess = np.nan_to_num(abs(mass - tails[:, None]), nan=np.inf) - allowed
    if excess.max() <= 0:
        detail = f"{ends.size} quantiles have the right mass below them, to {np.max(allowed):.2g}"
        return outcome(name, "density", True, detail)
    tail, entry = np.unravel_index(excess.argmax(), excess.shape)
    detail = (
        f"{mass[tail, entry]:.4%} of {labels[entry]} lies below the printed bound "
        f"{ends[tail, entry]:.6g}, not {tails[tail]:.1%}"
    )
    return outcome(name, "density", False, detail)


def rounding_bounds(ends: Array) -> Array:
    """Return the least and the most that printed numbers may stand for, after some arithmetic."""
    floats = np.finfo(float)
    ends = np.clip(ends, -floats.max, floats.max)
    with np.errstate(over="ignore"):
        return ends + np.multiply.outer([-1, 1], SPACINGS * floats.eps * abs(ends) + floats.tiny)
