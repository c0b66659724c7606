"""A formula for a posterior, checked without draws over generated priors and data."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from analytic.spec import InputError
from validation.checks.methods.rounding import checked_digits, proviso
from validation.checks.subjects import showing_case
from validation.core.check import Check, Verdict
from validation.core.settings import Progress, Settings, require_integer, silent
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


class _Study:
    """Checks each case once, and ends the search when there are enough.

    `found` has the outcomes by verdict, up to the first failure. Later cases only shrink that one.
    A case that the model rules out has the verdict None.
    """

    def __init__(self, formula: FormulaUnderTest, wanted: int, progress: Progress) -> None:
        self.formula, self._wanted, self._progress = formula, wanted, progress
        self.found = defaultdict[Verdict | None, list[CaseOutcome]](list)
        self._verdicts, self._shrinks = dict[str, Verdict | None](), 0

    def record(self, case: Case) -> CaseOutcome:
        # No template for the first case, which the report shows, or after a failure, as most fail.
        routine = self.found[Verdict.AGREE] and not self.found[Verdict.DISAGREE]
        outcome = self.formula.outcome(case, routine=bool(routine))
        self._verdicts[spelled(case)] = outcome.verdict
        if self.found[Verdict.DISAGREE]:
            self._shrinks += 1
        else:
            # Only the first model of each verdict is kept in memory.
            alike = self.found[outcome.verdict]
            alike.append(replace(outcome, twin=None) if alike else outcome)
        return outcome

    def fails(self, case: Case) -> bool:
        done = len(self.found[Verdict.AGREE]) + len(self.found[Verdict.INCONCLUSIVE])
        if self.found[Verdict.DISAGREE]:
            self._progress("Shrinking the counterexample", None)
        elif done >= self._wanted or len(self.found[None]) > _MOST_SKIPPED * self._wanted:
            raise Enough
        else:
            self._progress("Checking cases", done / self._wanted)
        if spelled(case) not in self._verdicts and self._shrinks < _MOST_SHRINKS:
            self.record(case)
        return self._verdicts.get(spelled(case)) == Verdict.DISAGREE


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
    wanted: int,
    digits: int | None,
    settings: Settings,
) -> Twin:
    """Check `formula(**case)` against `build(**case)`, on `wanted` cases like `example`."""
    if not callable(build) or not callable(formula):
        raise InputError("build and formula must be functions of the example's keywords")
    if not isinstance(example, Mapping) or not all(isinstance(key, str) for key in example):
        raise InputError("the example must be a dict of keywords for build and formula")
    require_integer("cases", wanted, 1, _MOST_CASES)
    digits = checked_digits(digits)
    checker = FormulaUnderTest(
        build, formula, replace(settings, density_only=True, progress=silent), digits
    )
    cases, study = Cases.like(example, checker.builds), _Study(checker, wanted, settings.progress)
    if not cases.arrays and not cases.drawn:
        raise InputError("the example has no numbers and no strategy, so nothing can be varied")
    if not cases.drawn:
        first = study.record(dict(example))
        if first.error or first.verdict is None:
            raise InputError(f"on the example itself, {first.detail}") from first.error
    smallest = search(cases, study.fails, settings.seed, _MOST_GENERATED * wanted)
    if not (failures := study.found[Verdict.DISAGREE]):
        return _unrefuted(study, cases)
    case = smallest or failures[0].case
    outcome = checker.outcome(case, explains=True)
    detail = f"for {spelled(case)}, {outcome.detail}"
    if outcome.error and not study.found[Verdict.AGREE]:
        raise InputError(detail) from outcome.error
    twin = _twin(study, Verdict.DISAGREE, detail, case)
    return showing_case(twin, outcome.twin, f"the smallest failing case: {spelled(case)}")


def _unrefuted(study: _Study, cases: Cases) -> Twin:
    if doubt := _doubt(study, cases):
        return _twin(study, Verdict.INCONCLUSIVE, doubt)
    count, first = len(study.found[Verdict.AGREE]), study.found[Verdict.AGREE][0]
    shaped = [key for key, array in cases.arrays.items() if array.ndim and key not in cases.resized]
    notes = [
        *(first.twin.notes if first.twin and not study.formula.digits else ()),
        study.found[None] and _skipping(study),
        shaped and f"the shape of {', '.join(shaped)} was not varied",
        cases.kept and f"{', '.join(cases.kept)} was not varied",
    ]
    twin = _twin(study, Verdict.AGREE, f"it holds in all {count} cases")
    twin = showing_case(twin, first.twin, f"the first case: {spelled(first.case)}")
    scope = f"{first.detail}, in {count} cases like the example"
    return replace(twin, scope=scope, notes=[note for note in notes if note])


def _skipping(study: _Study) -> str:
    reasons = Counter(outcome.detail for outcome in study.found[None])
    total, commonest = sum(map(len, study.found.values())), reasons.most_common(1)[0][0]
    return f"the model rules out {reasons.total()} of {total} cases ({commonest})"


def _doubt(study: _Study, cases: Cases) -> str:
    """Say why finding no counterexample shows too little, if it does."""
    agreed = [outcome.case for outcome in study.found[Verdict.AGREE]]
    if undecided := study.found[Verdict.INCONCLUSIVE]:
        example = f"{spelled(undecided[0].case)}: {undecided[0].detail}"
        return f"{len(undecided)} cases were not decided, such as {example}"
    if len(study.found[None]) > _MOST_SKIPPED * len(agreed):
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
    """Name a value or a length that was the same in all checked cases, and so may hide a slip."""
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
    words = {"agree": Verdict.AGREE, "skipped": None, "undecided": Verdict.INCONCLUSIVE}
    counts = {word: len(study.found[key]) for word, key in words.items()}
    digits = study.formula.digits
    grounds = f"the formula holds in every case that was checked ({counts['agree']:,})"
    return Twin(
        title="a formula, over generated cases",
        exact_checks=[Check(name="formula", kind="density", verdict=verdict, detail=detail)],
        joint_checked=True,
        scope="the formula",
        proviso=proviso(digits) if digits else "",
        grounds=grounds,
        facts={"cases": counts, "counterexample": _plain(counterexample)},
        counterexample=counterexample,
        summary={"cases": ", ".join(f"{count:,} {word}" for word, count in counts.items())},
    )
