"""A formula against its model, for one case."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from analytic.numerics.quiet import quiet
from analytic.spec import InputError
from analytic.spec.density import repeated
from validation.checks.methods.by_density import Examination
from validation.checks.methods.by_derivation import Derivation
from validation.checks.posterior import Statements, model_twin
from validation.checks.user_function import overflows
from validation.core.check import Verdict, worst
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.studies.leaves import Case
from validation.targets.recognising import as_target
from validation.targets.target import Target

if TYPE_CHECKING:
    from validation.studies.templates import Templates

_STATEMENTS = {entry.name for entry in fields(Statements)} - {"digits", "formulas", "notes"}


@dataclass(frozen=True)
class CaseOutcome:
    """What became of one case. Without a verdict, the model rules it out."""

    case: Case
    verdict: Verdict | None
    detail: str
    #: Whether the user's code failed, or returned something that is no claim.
    error: InputError | None = None
    #: The case in full, for the report.
    twin: Twin | None = None


@dataclass(frozen=True, eq=False)
class FormulaUnderTest:
    """A user's two functions of a case: `build` gives the model, and `formula` the claims."""

    build: Callable[..., object]
    formula: Callable[..., object]
    settings: Settings
    digits: int | None

    def builds(self, case: Case) -> bool:
        """Whether the case gives a model that has a posterior."""
        try:
            return self._obstacle(as_target(_call("build", self.build, case))) is None
        except InputError:
            return False

    def _obstacle(self, target: Target) -> str | None:
        """Say why the model has no posterior, if it has none."""
        rng = self.settings.rng(0)
        try:
            _ = Examination(target, {}, rng).base
        except InputError:
            return "the model's density is zero at every point tried"
        improper = Derivation(target, rng).impropriety if target.unnormalised else []
        return improper[0].detail if improper else None

    @cached_property
    def _templates(self) -> "Templates":
        from validation.studies.templates import Templates

        return Templates()

    def _agreement_by_template(self, case: Case, model: object) -> CaseOutcome | None:
        """Return the outcome only if it agrees: a template lacks some stabilising rewrites."""
        # Any real error comes again from the model's own graph.
        with suppress(Exception):
            if hasattr(model, "free_RVs") and (target := self._templates.filled(model)):
                stated = _statements(_call("formula", self.formula, case), target, self.digits)
                twin = model_twin(target, stated, self.settings, explains=False)
                verdict, detail = _weighed(twin)
                return CaseOutcome(case, verdict, detail) if verdict == Verdict.AGREE else None
        return None

    def outcome(self, case: Case, *, routine: bool = False, explains: bool = False) -> CaseOutcome:
        """Check one case. A `routine` one is first tried on a template, which is quicker."""
        try:
            model = _call("build", self.build, case)
            if routine and (agreement := self._agreement_by_template(case, model)):
                return agreement
            target = as_target(model)
        except InputError as error:
            return CaseOutcome(case, None, str(error), error)
        at_start = target.log_density_and_size(repeated(target.start, 1))[0][0]
        if not np.isfinite(at_start) and (obstacle := self._obstacle(target)):
            return CaseOutcome(case, None, obstacle)
        try:
            stated = _statements(_call("formula", self.formula, case), target, self.digits)
            twin = model_twin(target, stated, self.settings, explains=explains)
            outcome = CaseOutcome(case, *_weighed(twin), twin=twin)
        except InputError as error:
            outcome = CaseOutcome(case, Verdict.DISAGREE, str(error), error)
            if overflows(lambda: _finite(self.formula(**deepcopy(case)))):
                outcome = CaseOutcome(
                    case, Verdict.INCONCLUSIVE, f"it seems to overflow, as {error}"
                )
        # A formula that fails is excused only if the model itself has no posterior there.
        if outcome.verdict != Verdict.AGREE and (obstacle := self._obstacle(target)):
            return CaseOutcome(case, None, obstacle)
        return outcome


def _call(role: str, function: Callable[..., object], case: Case) -> object:
    try:
        with quiet():
            # A function that changes its arguments must not change what the other one gets.
            return function(**deepcopy(case))
    except Exception as error:
        raise InputError(f"{role} failed with {error!r}") from error


def _finite(returned: object) -> None:
    """Raise if the claimed evidence is not finite. SciPy's gamma function overflows silently."""
    evidence = returned.get("log_evidence") if isinstance(returned, Mapping) else None
    if isinstance(evidence, float) and not np.isfinite(evidence):
        raise OverflowError


def _statements(returned: object, target: Target, digits: int | None) -> Statements:
    """Beside claims by variable, a formula may return any of `verify`'s statements by keyword."""
    if not isinstance(returned, Mapping):
        raise InputError("the formula must return a dict from variable names to distributions")
    further = {k: v for k, v in returned.items() if k in _STATEMENTS and k not in target.variables}
    claims = {name: claim for name, claim in returned.items() if name not in further}
    if claims and "claims" in further:
        raise InputError("the formula must return its claims either by name or under 'claims'")
    return Statements(**{"claims": claims, **further}, digits=digits)


def _weighed(twin: Twin) -> tuple[Verdict, str]:
    """Return the verdict of the exact checks alone, with their scope or their first fault."""
    verdict = worst(check.verdict for check in twin.exact_checks)
    if verdict == Verdict.AGREE and twin.joint_checked:
        return verdict, twin.scope
    if faults := [
        check for check in twin.exact_checks if check.verdict == verdict != Verdict.AGREE
    ]:
        return verdict, f"{faults[0].name}: {faults[0].detail}"
    return Verdict.INCONCLUSIVE, "only draws could decide some of its claims"
