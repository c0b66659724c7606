"""Checks the intervals and the predictive's summary that `conjugate` prints.

PyMC's density has vouched for two densities: the posterior's and the predictive's. Each printed
number is held against those, and against nothing else that the closed form computes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import stats

from analytic.families import Family
from analytic.numerics import dirichlet
from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen
from analytic.spec.observations import Conditions
from validation.core.check import Check, Kind, Verdict
from validation.mcmc.marginals import Marginal, entry_names
from validation.mcmc.multivariate import projected
from validation.twins.families.integrals import Integral
from validation.twins.families.marginals import marginals_of

# SciPy's quantiles and CDFs invert each other to better than this.
_LEVEL_SLACK = 1e-6
# A bound is the end of some arithmetic, which costs a few spacings.
_SPACINGS = 16
# Panels' widths in e-folds. The difference between two measures the quadrature's error, and a
# density with a kink may need the last.
_STEPS = (0.02, 0.008, 0.003, 0.001)
_ERROR_MARGIN = 10
# About the last of the five digits that are printed.
_RELATIVE_SLACK = 2e-5
# Beyond this, a check would let a real slip pass, so it is not made.
_LOOSEST = 2e-3


@dataclass
class Audit:
    """The checks of printed numbers, and the names of those that could not be checked."""

    checks: list[Check] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def add(self, name: str, kind: Kind, faults: list[str], passed: str) -> None:
        verdict = Verdict.DISAGREE if faults else Verdict.AGREE
        detail = faults[0] if faults else passed
        self.checks.append(Check(name=name, kind=kind, verdict=verdict, detail=detail))


def audit_intervals(
    audit: Audit,
    laws: Mapping[str, Frozen],
    intervals: Mapping[str, tuple[Array, Array]],
    level: float,
) -> None:
    tail = (1 - level) / 2
    for name, law in laws.items():
        faults, labels = [], entry_names(name, np.shape(intervals[name][0]))
        for bound, wanted in zip(intervals[name], (tail, 1 - tail), strict=True):
            with np.errstate(all="ignore"):
                ends = np.clip(np.ravel(bound), -np.finfo(float).max, np.finfo(float).max)
                reach = _SPACINGS * np.abs(ends) * np.finfo(float).eps + np.finfo(float).tiny
                least, most = law.cdf(ends - reach), law.cdf(ends + reach)
            right = (least - _LEVEL_SLACK <= wanted) & (wanted <= most + _LEVEL_SLACK)
            faults += [
                f"{least[k]:.4%} of {labels[k]} lies below the printed bound, not {wanted:.1%}"
                for k in np.flatnonzero(~right)
            ]
        passed = f"the density has {tail:.1%} of its mass beyond each bound"
        audit.add(f"interval of {name}", "density", faults, passed)


def audit_predictive(
    audit: Audit, posterior: Family, laws: list[Frozen], printed: Mapping[str, Any]
) -> None:
    """Hold the printed mean, variance and quantiles against integrals of the `laws`' densities."""
    levels = np.array([float(level) for level in printed["quantiles"]])
    quantiles = np.reshape(list(printed["quantiles"].values()), (len(levels), -1)).T
    means, variances = np.ravel(printed["mean"]), np.ravel(printed["variance"])
    with quiet():
        entries = [
            _faults(law, levels, *numbers, discrete=posterior.discrete)
            for law, *numbers in zip(laws, quantiles, means, variances, strict=True)
        ]
    labels = entry_names("new x", (len(laws),) if posterior.multivariate else ())
    for what in ("mean", "variance", "quantiles"):
        results = dict(zip(labels, (entry[what] for entry in entries), strict=True))
        faults = [f"for {label}, {fault}" for label, fault in results.items() if fault]
        if faults or None not in results.values():
            audit.add(f"{what} of new x", "predictive", faults, "as the density gives")
        else:
            audit.unchecked.append(f"predictive {what}")


def entry_laws(family: Family) -> dict[str, Frozen]:
    """Return the law of each variable's entries, as its marginal implies it."""
    return {name: marginal.entries for name, marginal in marginals_of(family).items()}


def new_entries(family: Family, given: Conditions) -> list[Frozen]:
    """Return the law of each number in a new observation, as the predictive implies it."""
    law = family.predictive(**given)
    if not family.multivariate:
        return [law]
    if family.discrete:
        shapes = zip(law.alpha, dirichlet.rest(law.alpha), strict=True)
        return [stats.betabinom(float(law.n), weight, others) for weight, others in shapes]
    joint = Marginal.of("new x", law, (family.width,))
    return [projected(joint.family, joint.scipy, axis[None]) for axis in np.eye(family.width)]


def _faults(
    law: Frozen, levels: Array, quantiles: Array, mean: float, variance: float, *, discrete: bool
) -> dict[str, str | None]:
    """Say what is wrong with each number: nothing, or None if the integrals cannot tell."""
    integrals = (Integral.of(law, quantiles, step, discrete=discrete) for step in _STEPS)
    for coarse, fine in pairwise(integrals):
        faults = _compared(coarse, fine, levels, quantiles, mean, variance, discrete=discrete)
        if None not in faults.values():
            break
    return faults


def _compared(
    coarse: Integral,
    fine: Integral,
    levels: Array,
    quantiles: Array,
    mean: float,
    variance: float,
    *,
    discrete: bool,
) -> dict[str, str | None]:
    slack = _RELATIVE_SLACK + _ERROR_MARGIN * abs(fine.masses.sum() - 1)
    if not slack < _LOOSEST:
        return dict.fromkeys(("mean", "variance", "quantiles"))
    (rough_mean, rough_variance, _), (true_mean, true_variance, spread) = map(
        _moments, (coarse, fine)
    )
    # A location far from zero is itself rounded.
    rounding = _SPACINGS * np.spacing(abs(true_mean))
    return {
        "mean": _moment_fault(mean, true_mean, rough_mean, slack * spread + rounding, spread),
        "variance": _moment_fault(
            variance,
            true_variance,
            rough_variance,
            slack * true_variance + rounding * spread,
            true_variance,
        ),
        "quantiles": _quantile_fault(fine, coarse, levels, quantiles, slack, discrete=discrete),
    }


def _moments(integral: Integral) -> tuple[float, float, float]:
    """Return the mean, the variance and the mean distance from the mean."""
    centre = integral.nodes.flat[integral.masses.argmax()]
    mean = centre + integral.expectation(integral.nodes - centre)
    gaps = integral.nodes - (mean if np.isfinite(mean) else centre)
    return mean, integral.expectation(gaps**2), integral.expectation(np.abs(gaps))


def _moment_fault(
    printed: float, true: float, rough: float, slack: float, unit: float
) -> str | None:
    if np.isinf(true):
        return (
            f"{printed:.8g} is printed, but the integral diverges" if np.isfinite(printed) else ""
        )
    allowed = slack + _ERROR_MARGIN * abs(true - rough)
    # The tail that makes a moment infinite may start beyond the largest float.
    if not np.isfinite(printed) or not allowed <= _LOOSEST * unit:
        return None
    if abs(printed - true) <= allowed:
        return ""
    return f"{printed:.8g} is printed, but the density gives {true:.8g}"


def _quantile_fault(
    fine: Integral, coarse: Integral, levels: Array, points: Array, slack: float, *, discrete: bool
) -> str | None:
    reach = _SPACINGS * np.spacing(np.abs(points))
    least = fine.below(points if discrete else points - reach)
    most = fine.below(points + 1 if discrete else points + reach)
    allowed = slack + _ERROR_MARGIN * np.abs(fine.below(points) - coarse.below(points))
    wrong = (levels < least - allowed) | (levels > most + allowed)
    if wrong.any():
        k = int(wrong.argmax())
        return f"the density has {most[k]:.4%} up to the printed {levels[k]:.1%} quantile"
    return "" if np.isfinite(points).all() and allowed.max() < _LOOSEST else None
