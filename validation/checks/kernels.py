"""Checks a claimed joint `log_density`, which need be right only up to a constant: a kernel."""

import numpy as np

from analytic.spec.density import Point, count_of, joined, repeated, take
from validation.checks.density.claimed import LogDensity
from validation.checks.inquiry import Inquiry
from validation.checks.methods.by_density import Examination
from validation.checks.user_function import UserFunction
from validation.core.formula import Applied, Formula, Words
from validation.core.subject import Answer

_POINTS_TRIED = 16


def examine(log_density: LogDensity, inquiry: Inquiry) -> None:
    target, rng = inquiry.target, inquiry.rng
    function = UserFunction(
        "log_density", lambda at: float(np.sum(log_density(at))), target.variables
    )
    points = joined(repeated(target.start, 1), target.scatter(_POINTS_TRIED, rng))
    results = [function(take(points, row)) for row in range(count_of(points))]
    # A function that fails everywhere must not pass for a density of zero.
    if len(errors := [each for each in results if isinstance(each, Exception)]) == len(results):
        raise function.failure(errors[0]) from errors[0]

    def claimed(point: Point) -> float:
        return -np.inf if isinstance(value := function(point), Exception) else value

    needed = target.without_barren(function.read)
    finding = Examination(needed, {}, rng).of_kernel(claimed)
    inquiry.covers("the joint density")
    inquiry.findings.append(finding)
    inquiry.variables |= needed.variables.keys()
    inquiry.joint = True
    # Normalised priors and likelihoods make a proper posterior.
    inquiry.presumes_proper |= not finding.refutes and bool(needed.unnormalised)
    inquiry.answers.append(_answer(tuple(needed.variables)))


def _answer(names: tuple[str, ...]) -> Answer:
    left = Applied("p", (Applied("|", (Words(", ".join(names)), Words("data"))),))
    claimed = Applied("exp", (Applied("log_density", names),))
    exact = Applied("*", (Words("prior"), Words("likelihood")))
    return Answer("joint posterior", [Formula(left, "∝", claimed)], [Formula(left, "∝", exact)])
