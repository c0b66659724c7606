"""Checks a claimed log evidence against the derived integral of the model's density.

A wrong one is compared with the usual slips, such as a dropped constant, to name its cause.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real

import numpy as np
from scipy import special

from analytic.numerics.tolerances import COARSE, rounding
from analytic.spec import InputError
from validation.checks.finding import Finding
from validation.checks.inquiry import Inquiry
from validation.checks.methods.derived import Derived
from validation.checks.methods.rounding import NOTICEABLE, allowance, digits_right, shortfall
from validation.core.check import Verdict
from validation.core.formula import Formula, Words, formula
from validation.core.subject import Answer
from validation.targets.target import Observed

_LOG_TWO_PI = np.log(2 * np.pi)
# A quadrature's estimate of its own error can be too hopeful below this.
_QUADRATURE_FLOOR = 1e-8
# A cause is named if it explains the claim to the digits that were typed, and most of the gap.
_MOST_UNEXPLAINED = 0.01
# Powers of 2 pi are tried as a cause, up to so many halves.
_MOST_POWERS = 8
# A right estimate with a Normal error is further off with a probability of 1e-4.
_STANDARD_ERRORS = 3.89
# A larger error could hide a Bayes factor of 7.
_LARGEST_ERROR = 0.5


def examine(claimed: object, standard_error: object, inquiry: Inquiry) -> None:
    if standard_error is not None and not _number(standard_error, "log_evidence_error") >= 0:
        raise InputError("log_evidence_error must not be negative")
    value, derivation = _number(claimed), inquiry.derivation()
    posterior = derivation.posterior
    exact = posterior.log_evidence if posterior else None
    if posterior is None or exact is None:
        why = f": {posterior.unsolved[0].reason}" if posterior else ""
        detail = f"the posterior could not be derived, and draws give no evidence{why}"
        finding = Finding(Verdict.INCONCLUSIVE, detail)
    else:
        floor = 0.0 if posterior.error is None else _QUADRATURE_FLOOR
        noise = derivation.error + floor + float(rounding(exact))
        finding = _compare(value, exact, noise, inquiry)
        if standard_error and not finding.holds:
            finding = _within_its_error(value, _number(standard_error), exact, noise)
        inquiry.notes += Derived(derivation.target, posterior, {}).notes
        if inquiry.digits and finding.holds:
            inquiry.notes.append(f"the log evidence {finding.check.detail}")
            inquiry.harms += _harms(value, exact, noise, inquiry)
    near = f"is within {_STANDARD_ERRORS} standard errors of" if standard_error else "equals"
    inquiry.covers("the log evidence", grounds=f"the claimed log evidence {near} the derived one")
    inquiry.checks.append(replace(finding.check, name="log evidence"))
    inquiry.evidences, inquiry.presumes_proper = (value, exact), True
    inquiry.answers.append(_answer(value, exact))


def _answer(claimed: float, exact: float | None) -> Answer:
    def line(value: float) -> Formula:
        return formula("log(p(data)) = value", {"value": value, "data": Words("data")})

    if exact is None:
        return Answer("log evidence", [line(claimed)], unknown="it could not be derived")
    return Answer("log evidence", [line(claimed)], [line(exact)])


def _number(claimed: object, name: str = "log_evidence") -> float:
    value = claimed[()] if isinstance(claimed, np.ndarray) else claimed
    if not isinstance(value, Real) or isinstance(value, bool) or not np.isfinite(float(value)):
        raise InputError(f"{name} must be one finite number, not {claimed!r}")
    return float(value)


def _compare(claimed: float, exact: float, noise: float, inquiry: Inquiry) -> Finding:
    gap, digits = abs(claimed - exact), inquiry.digits
    close = Verdict.AGREE if noise < COARSE else Verdict.INCONCLUSIVE
    if gap <= noise:
        return Finding(close, f"differs by {gap:.2g} (the derivation's error allows {noise:.2g})")
    right, cause = digits_right(claimed, exact, noise), _cause(claimed, exact, noise, inquiry)
    known = round(exact, 1 - int(np.log10(noise)))
    told, cause = f"is {known:.13g}, not {claimed:.13g}", cause and f"this looks like {cause}"
    if digits and right >= digits:
        allowed = f"{digits} digits allow an error of {allowance(digits) * abs(exact):.2g}"
        return Finding(close, told).adding(cause, allowed)
    return Finding(Verdict.DISAGREE, f"it {told}").adding(cause or shortfall(right, digits))


def _within_its_error(claimed: float, standard_error: float, exact: float, noise: float) -> Finding:
    z = max(abs(claimed - exact) - noise, 0) / standard_error
    known = round(exact, 2 - int(np.log10(standard_error)))
    told = f"it is {known:.13g}, and the claim is {z:.1f} standard errors from that"
    if z > _STANDARD_ERRORS:
        return Finding(Verdict.DISAGREE, told)
    if standard_error + noise > _LARGEST_ERROR:
        vague = f"{told}, but a standard error over {_LARGEST_ERROR:g} settles nothing"
        return Finding(Verdict.INCONCLUSIVE, vague)
    return Finding(Verdict.AGREE, told)


def _harms(claimed: float, exact: float, noise: float, inquiry: Inquiry) -> list[str]:
    """Warn of an error that `digits` allows, if it is large or looks like a known slip."""
    gap = abs(claimed - exact)
    cause = _cause(claimed, exact, noise, inquiry) if gap > noise else None
    told = f"the log evidence: it is off by {gap:.2g}"
    if cause:
        return [f"{told}, which looks like {cause}"]
    return [told] if gap > NOTICEABLE else []


def _cause(claimed: float, exact: float, noise: float, inquiry: Inquiry) -> str | None:
    """Name the first usual slip that would give the claimed number, if one would."""
    typed = np.format_float_scientific(claimed).partition("e")
    last_place = 10.0 ** (int(typed[2]) - len(typed[0].partition(".")[2]))
    allowed = min(noise + last_place, _MOST_UNEXPLAINED * abs(claimed - exact))
    slips = _slips(exact, inquiry.derivation().target.observed)
    return next((slip for slip, value in slips if abs(claimed - value) <= allowed), None)


def _slips(exact: float, observed: Mapping[str, Observed]) -> Iterator[tuple[str, float]]:
    """Yield usual slips, each with the number that it would give."""
    constants = {name: _constants(variable) for name, variable in observed.items()}
    in_all = dict[str, float]()
    for own in constants.values():
        for factor, log in own.items():
            in_all[factor] = in_all.get(factor, 0.0) + log
    for name, own in [*constants.items(), ("the data", in_all)]:
        for factor, log in own.items():
            yield f"the evidence without {factor} of {name}", exact - log
            yield f"the evidence multiplied by {factor} of {name}", exact + log
    for halves in range(-_MOST_POWERS, _MOST_POWERS + 1):
        yield f"the evidence times (2 pi)^({halves}/2)", exact + halves / 2 * _LOG_TWO_PI
    yield "a wrong sign", -exact
    yield "-2 times the log evidence", -2 * exact
    yield "a logarithm to base 10", exact / np.log(10)
    yield "a logarithm to base 2", exact / np.log(2)
    yield "the evidence itself, not its logarithm", np.exp(min(exact, 700))


def _constants(observed: Observed) -> dict[str, float]:
    """Return the logs of factors that a likelihood of such data usually has, and kernels drop."""
    y = observed.data.astype(float)
    if not observed.variable.discrete:
        normal = {"the factor (2 pi)^(-n/2)": -y.size / 2 * _LOG_TWO_PI}
        return normal | ({"the Jacobian 1/y": -np.log(y).sum()} if np.all(y > 0) else {})
    factorials, trials = special.gammaln(y + 1).sum(), observed.variable.bounds[1]
    constants = {"the factorials 1/y!": -factorials}
    if np.isfinite(trials).all():
        ways = special.gammaln(trials + 1) - special.gammaln(trials - y + 1)
        constants["the binomial coefficient"] = ways.sum() - factorials
    if y.ndim:
        totals = special.gammaln(y.sum(axis=-1) + 1).sum()
        constants["the multinomial coefficient"] = totals - factorials
        repeats = np.unique(y, return_counts=True)[1]
        orders = special.gammaln(y.size + 1) - special.gammaln(repeats + 1).sum()
        constants["the coefficient that counts the orders"] = orders
    return constants
