"""Checks the intervals and the predictive's summary that `conjugate` prints.

Two densities have been checked against PyMC's: the posterior's and the predictive's. Each printed
number is compared with those, and with nothing else that the closed form computes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import stats

from analytic.distributions.scipy_adapter import SciPyMixture
from analytic.families import Family
from analytic.families.statistics import Statistics
from analytic.numerics import dirichlet
from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen
from analytic.spec.observations import Conditions
from validation.core.check import Check, Verdict
from validation.core.twin import Twin
from validation.mcmc.marginals import Marginal, entry_names
from validation.mcmc.multivariate import projected
from validation.twins import answers
from validation.twins.answers import Coverage, exact_verdict, outcome, quantile_check, refuted
from validation.twins.families.integrals import Integral
from validation.twins.families.marginals import marginals_of
from validation.twins.families.stand_ins import Given

#: The share of the posterior in a printed interval.
LEVEL = 0.95
_SUMMARIES = ("mean", "variance", "quantiles")
# SciPy's quantiles and CDFs invert each other to better than this.
_LEVEL_SLACK = 1e-6
# The quadrature's estimate of its own error is trusted to within this factor.
_ERROR_MARGIN = 10
# About the last of the five digits that are printed.
_RELATIVE_SLACK = 2e-5
# Beyond this, a check would let a real slip pass, so it is not made.
_LOOSEST = 2e-3


def with_printed_numbers(
    twin: Twin, components: Sequence[Family], facts: Mapping[str, Any], data: Given
) -> Twin:
    """Add `facts` and the checks of their numbers, and say which of those are left unchecked.

    `components` are the posterior's, if it has passed the density check. A family has one.
    """
    coverage: Coverage = {}
    if "intervals" in facts and exact_verdict(twin) != Verdict.DISAGREE:
        coverage = {kind: [] for kind in ("intervals", *(f"predictive {s}" for s in _SUMMARIES))}
        if components:
            weights = facts["posterior"].get("weight", np.ones(1))
            coverage["intervals"] += _interval_checks(components, weights, facts["intervals"])
            coverage |= _predictive_checks(components, weights, facts["predictive"])
    checks = [*twin.exact_checks, *chain(*coverage.values())]
    # Nothing is promised beside a verdict of disagree.
    unchecked = [] if refuted(checks) else [kind for kind, own in coverage.items() if not own]
    scope = twin.scope
    if unchecked:
        scope += f"; not checked: the printed {', '.join(unchecked)}"
    if isinstance(data, Statistics):
        scope += "; the summarising of the data into these statistics was not checked"
    facts = {**twin.facts, **facts, "not_checked": unchecked}
    return replace(twin, exact_checks=checks, scope=scope, facts=facts)


def _interval_checks(
    components: Sequence[Family], weights: Array, intervals: Mapping[str, tuple[Array, Array]]
) -> Iterator[Check]:
    """Require each interval's ends to have the right mass of the posterior below them."""
    tails, marginals = np.array([1 - LEVEL, 1 + LEVEL]) / 2, [*map(marginals_of, components)]
    for name in marginals[0]:
        labels = entry_names(name, np.shape(intervals[name][0]))
        ends = np.reshape(intervals[name], (2, -1))
        with quiet():
            masses = [own[name].entries.cdf(answers.rounding_bounds(ends)) for own in marginals]
        below = np.tensordot(weights, masses, 1)
        yield quantile_check(f"interval of {name}", labels, ends, tails, below, _LEVEL_SLACK)


def _predictive_checks(
    components: Sequence[Family], weights: Array, printed: Mapping[str, Any]
) -> Coverage:
    """Check the mean, the variance and the quantiles, each if integrals of the density can."""
    family = components[0]
    by_entry = zip(*(_new_entries(member, printed["given"]) for member in components), strict=True)
    levels = np.array([float(level) for level in printed["quantiles"]])
    quantiles = np.reshape(list(printed["quantiles"].values()), (len(levels), -1)).T
    means, variances = np.ravel(printed["mean"]), np.ravel(printed["variance"])
    with quiet():
        dists = [SciPyMixture(each, np.log(weights)) if each[1:] else each[0] for each in by_entry]
        entries = [
            _faults(dist, levels, *numbers, discrete=family.discrete)
            for dist, *numbers in zip(dists, quantiles, means, variances, strict=True)
        ]
    labels, coverage = entry_names("new x", (len(dists),) if family.multivariate else ()), {}
    for what, faults in zip(_SUMMARIES, zip(*entries, strict=True), strict=True):
        messages = [f"for {label}, {f}" for label, f in zip(labels, faults, strict=True) if f]
        if messages or None not in faults:
            detail = messages[0] if messages else "as the density gives"
            check = outcome(f"{what} of new x", "predictive", not messages, detail)
            coverage[f"predictive {what}"] = [check]
    return coverage


def _new_entries(family: Family, given: Conditions) -> list[Frozen]:
    """Return the distribution of each number in a new observation, as the predictive implies it."""
    dist = family.predictive(**given)
    if not family.multivariate:
        return [dist]
    if family.discrete:
        shapes = zip(dist.alpha, dirichlet.rest(dist.alpha), strict=True)
        return [stats.betabinom(float(dist.n), weight, others) for weight, others in shapes]
    joint = Marginal.of("new x", dist, (family.width,))
    return [projected(joint.family, joint.scipy, axis[None]) for axis in np.eye(family.width)]


def _faults(
    dist: Frozen, levels: Array, quantiles: Array, mean: float, variance: float, *, discrete: bool
) -> list[str | None]:
    """Compare the printed `mean`, `variance` and `quantiles` with integrals of the density.

    Return for each a sentence if it is wrong, "" if it is right, or None if they cannot tell.
    """
    reach = 0.0 if discrete else answers.SPACINGS * np.spacing(np.abs(quantiles))
    integral = Integral(dist, np.r_[quantiles - reach, quantiles + reach], discrete=discrete)
    slack = _RELATIVE_SLACK + _ERROR_MARGIN * abs(integral.below(np.inf)[0] - 1)
    if not slack < _LOOSEST:
        return [None] * len(_SUMMARIES)
    centre = integral.nodes.flat[integral.masses[0].argmax()]
    means = centre + integral.expectation(integral.nodes - centre)
    gaps = integral.nodes - (means[0] if np.isfinite(means[0]) else centre)
    variances, (mean_deviation, _) = (
        integral.expectation(gaps**2),
        integral.expectation(np.abs(gaps)),
    )
    # A location far from zero is itself rounded.
    rounding = answers.SPACINGS * np.spacing(abs(means[0]))
    least, coarse = np.transpose([*map(integral.below, quantiles - reach)])
    most, _ = np.transpose([*map(integral.below, quantiles + reach + discrete)])
    allowed = slack + _ERROR_MARGIN * np.abs(least - coarse)
    return [
        _moment_fault(mean, means, slack * mean_deviation + rounding, mean_deviation),
        _moment_fault(
            variance, variances, slack * variances[0] + rounding * mean_deviation, variances[0]
        ),
        _quantile_fault(levels, least, most, allowed, np.isfinite(quantiles)),
    ]


def _moment_fault(printed: float, integrals: Array, slack: float, unit: float) -> str | None:
    """Judge one moment as `_faults` says, from its fine and its coarse integral.

    The error allowed must be small beside `unit`, the scale on which this moment is read.
    """
    fine, coarse = integrals
    if np.isinf(fine):
        diverges = f"{printed:.8g} is printed, but the integral diverges"
        return diverges if np.isfinite(printed) else ""
    allowed = slack + _ERROR_MARGIN * abs(fine - coarse)
    # The tail that makes a moment infinite may start beyond the largest float.
    if not np.isfinite(printed) or not allowed <= _LOOSEST * unit:
        return None
    if abs(printed - fine) <= allowed:
        return ""
    return f"{printed:.8g} is printed, but the density gives {fine:.8g}"


def _quantile_fault(
    levels: Array, least: Array, most: Array, allowed: Array, finite: Array
) -> str | None:
    """Judge as `_faults` says. `least` and `most` are the masses below, and up to, each one."""
    if (wrong := finite & ((levels < least - allowed) | (levels > most + allowed))).any():
        k = int(wrong.argmax())
        return f"the density has {most[k]:.4%} up to the printed {levels[k]:.1%} quantile"
    return "" if finite.all() and allowed.max() < _LOOSEST else None
