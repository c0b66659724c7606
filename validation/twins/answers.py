"""Checks of what users are told about a posterior, once the density check has proven it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from analytic.distributions.base import Distribution
from analytic.distributions.dirichlet import mean_and_interval
from analytic.spec import Array
from validation.core.check import Check, Kind, Verdict
from validation.core.twin import Twin
from validation.mcmc.betas import logit_beta_cdf
from validation.twins.tables import LOG_UNDERFLOW

#: Not the default level, so that an interval which ignores its level is caught.
LEVEL = 0.9
#: The mass below an interval's low end, the median and the high end.
TAILS = np.array([0.05, 0.5, 0.95])
#: The relative error of a few dozen operations on floats, with room to spare.
ROUNDING = 1e-9
#: How far a quantile may miss its level, and how far its log or logit may be off besides: SciPy
#: loses the later digits of an inverted CDF at huge counts.
INVERSION, LOGIT_ERROR = 1e-4, 1e-7
# The smallest step between probabilities, relative to them and near 0.
_STEP, _LEAST_STEP = 4 * np.finfo(float).eps, 1e-300
# Past this in both shapes a Beta's CDF is slow, and its logit's is a Normal's to within 1e-4.
_NEARLY_NORMAL = 1e7
# For one table: how many cells are checked, and how many Betas they may be mixed from.
_MOST_CELLS, _MOST_BETAS = 32, 500


@dataclass(eq=False)
class Coverage:
    """Checks by subject, from which the scope says what was and was not checked."""

    checks: list[Check] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def add(self, subject: str, checks: Sequence[Check]) -> None:
        """Record a subject that the model offers. With no checks, it was not checked."""
        self.checks += checks
        (self.checked if checks else self.unchecked).append(subject)


def with_answers(twin: Twin, check_answers: Callable[[], Coverage]) -> Twin:
    """Add the checks of the answers, and say in the scope what they did and did not cover."""
    checks = [check for part in (twin, *twin.parts.values()) for check in part.exact_checks]
    if any(check.verdict != Verdict.AGREE for check in checks):
        return replace(twin, scope=f"{twin.scope}; not checked: the answers that rest on these")
    coverage, scope = check_answers(), twin.scope
    if coverage.checked:
        scope += f"; on a sample of cells and cases, {', '.join(coverage.checked)}"
    if coverage.unchecked:
        scope += f"; not checked: {', '.join(coverage.unchecked)}"
    return replace(twin, exact_checks=[*twin.exact_checks, *coverage.checks], scope=scope)


def spaced(count: int, most: int) -> Array:
    """Return at most `most` of the numbers below `count`, evenly spaced back from the last."""
    return np.unique(np.linspace(count - 1, 0, min(count, most)).round().astype(int))


def clipped_log(values: ArrayLike) -> Array:
    """Return logs that are equal wherever both values are about to underflow or overflow."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return clipped(np.log(values))


def clipped(logs: ArrayLike) -> Array:
    return np.clip(logs, LOG_UNDERFLOW, -LOG_UNDERFLOW)


def outcome(name: str, kind: Kind, passed: bool, detail: str) -> Check:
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
    below: Callable[[Array], tuple[Array, Array]],
    allowed: float,
) -> Check:
    """Require `ends`, by tail and label, to have the mass `tails` below them.

    `below` returns the least and the most mass that PyMC's posterior can have below each end,
    given that an end is known only to its last digits.
    """
    least, most = below(ends)
    excess = np.nan_to_num(np.maximum(least - tails[:, None], tails[:, None] - most), nan=np.inf)
    tail, entry = np.unravel_index(excess.argmax(), excess.shape)
    if excess[tail, entry] <= allowed:
        detail = f"{ends.size} quantiles have the right mass below them, to within {allowed:.2g}"
        return outcome(name, "density", True, detail)
    mass = np.clip(tails[tail], least[tail, entry], most[tail, entry])
    detail = (
        f"{labels[entry]} has {mass:.4g} of PyMC's posterior below {ends[tail, entry]:.6g}, "
        f"not {tails[tail]:g}"
    )
    return outcome(name, "density", False, detail)


def logit_cdf(a: Array, b: Array, logits: Array) -> Array:
    """Return the CDF of Beta distributions at `logits`."""
    huge = np.minimum(a, b) > _NEARLY_NORMAL
    # The huge ones get a stand-in, whose result is not used.
    shapes = np.where(huge, 1, a), np.where(huge, 1, b)
    with np.errstate(over="ignore"):
        normal = special.ndtr((logits - np.log(a / b)) / np.sqrt(1 / a + 1 / b))
        exact = logit_beta_cdf(*shapes, logits)
    return np.where(huge, normal, exact)


def sampled_cells(shares: Array, weights: Array) -> Array:
    """Return the flat indices of the cells whose intervals are checked."""
    return spaced(weights[0].size, min(_MOST_CELLS, max(1, _MOST_BETAS // len(shares))))


def cell_checks(
    table: str,
    claimed: Distribution,
    cells: Array,
    shares: Array,
    weights: Array,
    noise: float = 0.0,
) -> list[Check]:
    """Check the means and intervals that are `claimed` for some `cells` of a table.

    The proven posterior has Dirichlet `weights` by component, and `shares` known up to `noise`.
    """
    rows, states = np.unravel_index(cells, weights.shape[1:])
    a = weights[:, rows, states]
    b = np.stack(
        [np.delete(weights[:, r], k, 1).sum(1) for r, k in zip(rows, states, strict=True)], 1
    )

    def mass(x: Array, error: float) -> Array:
        logits = special.logit(np.clip(x, 0, 1)) + error
        return np.tensordot(shares, logit_cdf(a[:, None], b[:, None], logits), 1)

    def below(ends: Array) -> tuple[Array, Array]:
        step = _STEP * ends + _LEAST_STEP
        return mass(ends - step, -LOGIT_ERROR), mass(ends + step, LOGIT_ERROR)

    summary, mean = mean_and_interval(claimed, LEVEL), shares @ (a / (a + b))
    labels = [f"row {row + 1}, state {state + 1}" for row, state in zip(rows, states, strict=True)]
    allowed = INVERSION + noise
    return [
        equal_check(f"means of {table}", summary[0], mean, ROUNDING * mean + noise, "density"),
        quantile_check(f"intervals of {table}", labels, summary[1:], TAILS[::2], below, allowed),
    ]
