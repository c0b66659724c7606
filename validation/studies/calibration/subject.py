"""What the check of a sampler was about."""

from collections.abc import Sequence
from dataclasses import replace

from validation.checks.assertions import Assertion
from validation.checks.subjects import sizes_of_data
from validation.core.check import Check, Verdict
from validation.core.subject import DeferredSubject, StatedSubject, Subject
from validation.targets.target import Target


def subject_of(target: Target, checks: Sequence[Check]) -> Subject:
    """Return the model and its parameters. With many data sets, they have no one posterior."""
    written = target.written()
    # A fault in a product or in the likelihood may lie with any parameter, as may a doubt.
    clouded = any(check.verdict == Verdict.DISAGREE or check.z is None for check in checks)
    beliefs = [
        replace(
            Assertion(name=name, shape=variable.shape).belief(variable.coords),
            verdict=Verdict.INCONCLUSIVE if clouded else None,
        )
        for name, variable in target.variables.items()
    ]
    return DeferredSubject(
        lambda: StatedSubject(
            likelihood=written.likelihood,
            prior=written.prior,
            data=f"{sizes_of_data(written)}, simulated anew each time",
            beliefs=beliefs,
            program=written.program,
        )
    )
