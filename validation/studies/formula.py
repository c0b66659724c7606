"""A formula for a posterior, checked without draws over generated priors and data."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np
import pandas as pd

from analytic.spec import InputError
from validation.checks.methods.rounding import checked_digits, proviso
from validation.checks.subjects import showing_case
from validation.core.check import Check, Verdict
from validation.core.settings import Settings, silent
from validation.core.twin import Twin
from validation.studies.cases import Cases
from validation.studies.leaves import Case, leaves_of, may_hold_numbers
from validation.studies.one_case import CaseOutcome, FormulaUnderTest
from validation.studies.search import Enough, search

_MOST_CASES = 100_000
# For each case that is asked for: how many the model may rule out, and how many may be generated.
_MOST_SKIPPED, _MOST_GENERATED = 4, 20
# New cases that shrinking may try.
_MOST_SHRINKS = 150


@dataclass(eq=False)
class _Study:
    """Remembers every case's outcome, and ends the search when there are enough."""

    formula: FormulaUnderTest
    wanted: int
    settings: Settings
    outcomes: dict[str, tuple[Case, CaseOutcome]] = field(default_factory=dict)
    tally: Counter[Verdict | None] = field(default_factory=Counter)
    shrinks: int = 0

    def record(self, case: Case) -> CaseOutcome:
        if (key := spelled(case)) not in self.outcomes:
            outcome = self.formula.outcome(case, keeps=not self.tally[Verdict.AGREE])
            self.outcomes[key] = case, outcome
            if self.tally[Verdict.DISAGREE]:
                self.shrinks += 1
            else:
                self.tally[outcome.verdict] += 1
        return self.outcomes[key][1]

    @property
    def too_many_skipped(self) -> bool:
        return self.tally[None] > _MOST_SKIPPED * self.wanted

    def fails(self, case: Case) -> bool:
        done = self.tally.total() - self.tally[None]
        if not self.tally[Verdict.DISAGREE]:
            if done >= self.wanted or self.too_many_skipped:
                raise Enough
            self.settings.progress("Checking cases", done / self.wanted)
        elif self.shrinks >= _MOST_SHRINKS and spelled(case) not in self.outcomes:
            return False
        else:
            self.settings.progress("Shrinking the counterexample", None)
        return self.record(case).verdict == Verdict.DISAGREE

    def with_verdict(self, verdict: Verdict | None) -> list[tuple[Case, CaseOutcome]]:
        return [pair for pair in self.outcomes.values() if pair[1].verdict == verdict]


def spelled(case: Case) -> str:
    return ", ".join(f"{key}={_plain(value)!r}" for key, value in case.items())


def _plain(value: object) -> object:
    """Return numbers, lists and dicts of them, and the text of anything else."""
    if isinstance(value, Mapping | pd.DataFrame):
        return {str(key): _plain(part) for key, part in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return value if isinstance(value, int | float | str | None) else repr(value)


def formula_twin(
    build: object,
    formula: object,
    example: object,
    wanted: object,
    digits: int | None,
    settings: Settings,
) -> Twin:
    """Check `formula(**case)` against `build(**case)`, on `wanted` cases like `example`."""
    if not callable(build) or not callable(formula):
        raise InputError("build and formula must be functions of the example's keywords")
    if not isinstance(example, Mapping) or not all(isinstance(key, str) for key in example):
        raise InputError("the example must be a dict of keywords for build and formula")
    if not isinstance(wanted, Integral) or not 1 <= int(wanted) <= _MOST_CASES:
        raise InputError(f"cases must be a whole number from 1 to {_MOST_CASES:,}")
    digits = checked_digits(digits)
    checker = FormulaUnderTest(
        build, formula, replace(settings, density_only=True, progress=silent), digits
    )
    cases, study = Cases.like(example, checker.builds), _Study(checker, int(wanted), settings)
    if not cases.arrays and not cases.drawn:
        raise InputError("the example has no numbers and no strategy, so nothing can be varied")
    if not cases.drawn:
        first = study.record(dict(example))
        if first.error or first.verdict is None:
            raise InputError(f"on the example itself, {first.detail}") from first.error
    smallest = search(cases, study.fails, settings.seed, _MOST_GENERATED * int(wanted))
    failures = study.with_verdict(Verdict.DISAGREE)
    if not failures:
        return _unrefuted(study, cases)
    counterexample = smallest or failures[0][0]
    outcome = checker.outcome(counterexample, explains=True, keeps=True)
    if outcome.error and not study.tally[Verdict.AGREE]:
        raise InputError(f"for {spelled(counterexample)}, {outcome.detail}") from outcome.error
    detail = f"for {spelled(counterexample)}, {outcome.detail}"
    twin = _twin(study, Verdict.DISAGREE, detail, counterexample)
    twin = showing_case(twin, outcome.twin, f"the smallest failing case: {spelled(counterexample)}")
    return replace(twin, counterexample=counterexample)


def _unrefuted(study: _Study, cases: Cases) -> Twin:
    agreed = study.with_verdict(Verdict.AGREE)
    if doubt := _doubt(study, cases):
        return _twin(study, Verdict.INCONCLUSIVE, doubt)
    twin, first = _twin(study, Verdict.AGREE, f"it holds in all {len(agreed)} cases"), agreed[0][1]
    shaped = [key for key, array in cases.arrays.items() if array.ndim and key not in cases.resized]
    notes = [
        *(() if study.formula.digits else first.notes),
        _skipping(study),
        shaped and f"the shape of {', '.join(shaped)} was not varied",
        cases.kept and f"{', '.join(cases.kept)} was not varied",
    ]
    scope = f"{first.detail}, in {len(agreed)} cases like the example"
    twin = showing_case(twin, first.twin, f"the first case: {spelled(agreed[0][0])}")
    return replace(twin, scope=scope, notes=[note for note in notes if note])


def _skipping(study: _Study) -> str:
    reasons = Counter(outcome.detail for _, outcome in study.with_verdict(None))
    if not reasons:
        return ""
    commonest = reasons.most_common(1)[0][0]
    return f"the model rules out {reasons.total()} of {study.tally.total()} cases ({commonest})"


def _doubt(study: _Study, cases: Cases) -> str:
    """Say why finding no counterexample shows too little, if it does."""
    agreed = [case for case, _ in study.with_verdict(Verdict.AGREE)]
    if undecided := study.with_verdict(Verdict.INCONCLUSIVE):
        case, outcome = undecided[0]
        return f"{len(undecided)} cases were not decided, such as {spelled(case)}: {outcome.detail}"
    if study.tally[None] > _MOST_SKIPPED * len(agreed):
        return f"{_skipping(study)}; give a strategy for the values that it restricts"
    if not agreed:
        return "the strategies gave no case"
    if stuck := [key for key in cases.kept if may_hold_numbers(cases.leaves[key])]:
        return (
            f"{', '.join(stuck)} could not be varied; give plain numbers or a strategy, "
            "such as st.just(value) to hold it fixed"
        )
    still = _unvaried([*map(leaves_of, agreed)], cases)
    return still and f"{still} was the same in every case that was checked"


def _unvaried(checked: list[Case], cases: Cases) -> str:
    """Skipping may have left only cases that hide a slip just as the example does."""
    still = list[str]()
    for key in cases.arrays:
        # The rows of an array whose length varies are all of one kind.
        pooled = np.concatenate if key in cases.resized else np.array
        values = pooled([np.asarray(case[key]) for case in checked])
        if np.any(same := np.all(values == values[0], axis=0)):
            still.append(key if np.all(same) else f"an entry of {key}")
    short = [key for key in cases.resized if len({len(case[key]) for case in checked}) < 2]
    return next(iter([*still, *(f"the length of {key}" for key in short)]), "")


def _twin(study: _Study, verdict: Verdict, detail: str, counterexample: Case | None = None) -> Twin:
    counts = {"agree": study.tally[Verdict.AGREE], "skipped": study.tally[None]}
    counts["undecided"] = study.tally[Verdict.INCONCLUSIVE]
    plain = counterexample and {key: _plain(value) for key, value in counterexample.items()}
    digits = study.formula.digits
    grounds = f"the formula holds in every case that was checked ({counts['agree']:,})"
    return Twin(
        title="a formula, over generated cases",
        exact_checks=[Check(name="formula", kind="density", verdict=verdict, detail=detail)],
        joint_checked=True,
        scope="the formula",
        proviso=proviso(digits) if digits else "",
        grounds=grounds,
        facts={"cases": counts, "counterexample": plain},
        summary={"cases": ", ".join(f"{count:,} {word}" for word, count in counts.items())},
    )
