"""A claimed joint `log_density`, up to a constant."""

import numpy as np

from analytic.numerics.quiet import quiet
from analytic.spec import InputError
from analytic.spec.density import Point, count_of, joined, repeated, take
from validation.checks.density.claimed import REFUSALS, LogDensity, typed
from validation.checks.inquiry import Findings, Inquiry
from validation.checks.methods.by_density import Examination
from validation.checks.watching import Watched
from validation.core.check import Verdict
from validation.core.formula import Applied, Formula, Words
from validation.core.subject import Answer
from validation.targets.target import Target

_POINTS_TRIED = 16


def examine(log_density: LogDensity, inquiry: Inquiry) -> Findings:
    target = inquiry.target
    needed = target.without_barren(_variables_read(log_density, target, inquiry.rng))
    function = _reporting_failures(log_density, target)
    compared = Examination(needed, {}, inquiry.rng).of_kernel(function)
    return Findings(
        subject="the joint density",
        checks=[compared.check],
        variables=needed.variables,
        compared=[compared],
        whole=True,
        # Normalised priors and likelihoods make a proper posterior.
        presumes_proper=compared.finding.verdict != Verdict.DISAGREE and bool(needed.unnormalised),
        answers=[_answer(tuple(needed.variables))],
    )


def _answer(names: tuple[str, ...]) -> Answer:
    left = Applied("p", (Applied("|", (Words(", ".join(names)), Words("data"))),))
    claimed = Applied("exp", (Applied("log_density", names),))
    exact = Applied("*", (Words("prior"), Words("likelihood")))
    return Answer("joint posterior", [Formula(left, "∝", claimed)], [Formula(left, "∝", exact)])


def _failure(error: Exception, target: Target) -> InputError:
    names = ", ".join(target.variables)
    return InputError(f"log_density failed with {error!r}; it gets a dict with {names}")


def _variables_read(log_density: LogDensity, target: Target, rng: np.random.Generator) -> set[str]:
    """Try the function. One that fails everywhere must not pass for a density of zero."""
    points = joined(repeated(target.start, 1), target.scatter(_POINTS_TRIED, rng))
    read, errors = set[str](), list[Exception]()
    for index in range(count_of(points)):
        point = typed(take(points, index), target.variables)
        try:
            with quiet():
                float(np.sum(log_density(Watched(point, read))))
        except Exception as error:
            errors.append(error)
    if len(errors) == count_of(points):
        raise _failure(errors[0], target) from errors[0]
    return read


def _reporting_failures(log_density: LogDensity, target: Target) -> LogDensity:
    """Let a function refuse a point outside its domain, and make any other error bad input."""

    def call(point: Point) -> float:
        try:
            return float(np.sum(log_density(point)))
        except REFUSALS:
            raise
        except Exception as error:
            raise _failure(error, target) from error

    return call
