"""Checks claimed full conditionals, as a Gibbs sampler uses them.

The other variables are held at each of many states, and the claim at that state gets the density
check. The states come from around the mode, from far out, and from a short run of the claimed
updates themselves. Far out the user's arithmetic may overflow, which is noted and refutes nothing.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.probing.points import draws_for, representable
from analytic.spec import InputError, require_known
from analytic.spec.density import Point, Points, count_of, joined, repeated, take
from validation.checks.assertions import Assertion
from validation.checks.density.states import States, mass_near, states_of
from validation.checks.finding import Finding, in_words
from validation.checks.inquiry import Inquiry
from validation.checks.methods.by_density import Examination
from validation.checks.methods.by_derivation import Derivation
from validation.checks.methods.by_table import DEPENDENT, ClaimedTable, by_table
from validation.checks.methods.given import Given
from validation.checks.updates import Fault, Update
from validation.core.check import Verdict
from validation.core.formula import Applied, Term, Words
from validation.mcmc.marginals import Marginal
from validation.targets.target import Target

# So many states get the whole density check, and the others one with so few points.
_THOROUGH, _FEW_POINTS = 4, 16
# Gibbs sweeps with the claimed updates.
_SWEEPS = 24
# A continuous variable has been varied once each entry has had so many values.
_FEWEST_VALUES = 4
# A formula that overflows at this multiple of a state's distance may have lost its digits there.
_FURTHER = 1.25


def examine(stated: object, inquiry: Inquiry) -> None:
    if not isinstance(stated, Mapping) or not all(map(callable, stated.values())):
        raise InputError(
            "conditionals must be a dict from variable names to functions, each of which takes "
            "the other variables' values and returns a distribution"
        )
    whole, rng = inquiry.target, inquiry.rng
    require_known("variable", stated, whole.variables)
    scattered = representable(whole.scatter(draws_for(whole) // 4, rng), whole.variables)
    updates = [Update(name, function, whole.variables) for name, function in stated.items()]
    # An update may rightly ignore a barren variable: it is then integrated out.
    targets = [whole.without_barren({u.name, *u.variables_read(scattered)}) for u in updates]
    states = _states(whole, updates, scattered, rng)
    subject = f"the conditional{'s' if len(stated) > 1 else ''} of {', '.join(stated)}"
    grounds = "each conditional equals the model's at every state compared"
    inquiry.covers(subject, ", at the states tried", grounds)
    inquiry.variables |= stated.keys()
    failures = {}
    for update, target in zip(updates, targets, strict=True):
        finding = _at_states(update, target, states, inquiry)
        inquiry.checks.append(replace(finding.check, name=f"conditional of {update.name}"))
        inquiry.assertions.append(_shown(update, target, states, finding, inquiry))
        if finding.refutes:
            failures[update.name] = finding.counterexample
    if failures:
        inquiry.facts["failing_states"] = failures
    else:
        # Every conditional can be proper though the posterior is not.
        inquiry.presumes_proper |= any(target.unnormalised for target in targets)


def _states(
    target: Target, updates: list[Update], scattered: Points, rng: np.random.Generator
) -> States:
    """Return the states to try. They include those that the user's own sampler would visit."""
    state, visited = dict(target.start), []
    for _ in range(_SWEEPS):
        for update in updates:
            state |= update.drawn(state, rng)
        visited.append(repeated(state, 1))
    swept = representable(joined(*visited), target.variables)
    swept = take(swept, np.isfinite(target.log_density(swept)))
    swept = take(swept, slice(-(draws_for(target) // 8), None))
    base = take(swept, -1) if count_of(swept) else Examination(target, {}, rng).base
    return states_of(target, base, swept, scattered, rng)


def _shown(
    update: Update, target: Target, states: States, finding: Finding, inquiry: Inquiry
) -> Assertion:
    """Show the conditional where it is wrong, or else at the first state."""
    name, verdict = update.name, finding.verdict
    state = {other: states.points[other][0] for other in target.variables}
    state |= finding.counterexample or {}
    claim, given = update.at(state), Given(target, state, {name: states.points[name]})
    dist = claim if isinstance(claim, Marginal) else None
    return Assertion(
        name=name,
        shape=target.variables[name].shape,
        about="conditional",
        given=in_words(update.others(state)) or "data alone",
        claim=dist,
        in_words=_as_a_term(claim),
        verdict=verdict,
        accepted=dist if verdict == Verdict.AGREE and not inquiry.digits else None,
        source=Derivation(given, inquiry.settings.rng(5)),
    )


def _as_a_term(claim: Marginal | ClaimedTable | Fault) -> Term | None:
    if isinstance(claim, ClaimedTable):
        return Applied("Categorical", keywords={"p": claim.probabilities.squeeze()})
    return Words(f"nothing, as {claim.detail}") if isinstance(claim, Fault) else None


def _at_states(update: Update, target: Target, states: States, inquiry: Inquiry) -> Finding:
    """Check one conditional at every state. A refutation's counterexample is the failing state."""
    name, label = update.name, f"conditional of {update.name}"
    points = {other: states.points[other] for other in target.variables}
    rows, confirmed, faults = _distinct(points, name), list[int](), dict[int, str]()

    def tried_at(state: Point, count: int | None) -> Finding:
        given, others = Given(target, state, {name: points[name]}), update.others(state)
        check = _compare(update.at(state), given, count, inquiry).check
        detail = f"at {in_words(others)}: {check.detail}" if others else check.detail
        return Finding(check.verdict, detail, residuals=check.residuals, counterexample=others)

    for done, row in enumerate(rows):
        inquiry.settings.progress(f"Checking the {label}", done / len(rows))
        state = take(points, row)
        finding = tried_at(state, None if done < _THOROUGH else _FEW_POINTS)
        if finding.holds:
            confirmed.append(row)
        elif finding.refutes:
            if not (states.remote[row] and _breaks_down(update, take(points, 0), state)):
                return finding
            faults[row] = finding.detail
    for near in _inexcusable(update, target, States(points, states.remote), list(faults)):
        if (finding := tried_at(near, _FEW_POINTS)).refutes:
            return finding
    verdict = Verdict.AGREE
    detail = f"it equals the model's at {len(confirmed)} of {len(rows)} states"
    ordinary_confirmed, ordinary = (np.sum(~states.remote[some]) for some in (confirmed, rows))
    if len(confirmed) < len(rows):
        detail += ", and the others leave too few digits to compare"
    if 2 * len(confirmed) <= len(rows) or 2 * ordinary_confirmed <= ordinary:
        verdict = Verdict.INCONCLUSIVE
    elif still := _unvaried(target, name, take(points, np.array(confirmed))):
        verdict, detail = Verdict.INCONCLUSIVE, f"too few values of {still} were found to try"
    if first := next(iter(faults.values()), None):
        inquiry.notes.append(
            f"the {label} breaks down at {len(faults)} remote state(s), as {first}"
        )
    return Finding(verdict, detail)


def _inexcusable(update: Update, target: Target, states: States, rows: list[int]) -> list[Point]:
    """Return states near the failures in `rows` that have mass and no overflow to excuse one."""
    if not rows:
        return []
    ordinary, broken = take(states.points, ~states.remote), take(states.points, np.array(rows))
    near = mass_near(target, ordinary, broken)
    each = (take(near, row) for row in range(count_of(near)))
    return [state for state in each if not update.overflows_at(state)]


def _distinct(points: Points, name: str) -> list[int]:
    """Return the rows that differ in the other variables."""
    count = count_of(points)
    others = [values.reshape(count, -1) for other, values in points.items() if other != name]
    firsts = np.unique(np.hstack([np.zeros((count, 1)), *others]), axis=0, return_index=True)[1]
    return sorted(firsts.tolist())


def _compare(
    claim: Marginal | ClaimedTable | Fault, given: Given, count: int | None, inquiry: Inquiry
) -> Finding:
    """Check the claim about the only variable of `given`, at `count` points of its bulk."""
    (name,) = given.variables
    if isinstance(claim, Fault):
        return Finding(Verdict.DISAGREE, claim.detail)
    if isinstance(claim, ClaimedTable):
        return by_table(given, claim, inquiry.digits, inquiry.rng)

    def judge(claims: Mapping[str, Marginal]) -> list[Finding]:
        examination = Examination(given, claims, inquiry.rng, count)
        finding = examination.product
        assert finding
        if finding.refutes and not examination.of_marginal(name):
            finding = replace(finding, diagnosis=DEPENDENT, same_family=False)
        return [finding]

    return inquiry.judged(judge, {name: claim}, Derivation(given, inquiry.rng))[0]


@np.errstate(all="ignore")
def _breaks_down(update: Update, usual: Point, state: Point) -> bool:
    """Whether the user's arithmetic gives out at this state, or a little further from the usual."""
    if isinstance(claim := update.at(state), Fault):
        return claim.numerical
    coordinates = Coordinates({name: update.variables[name] for name in state})
    further = update.at(take(coordinates.stretched(usual, repeated(state, 1), _FURTHER), 0))
    return isinstance(further, Fault) and further.numerical


def _unvaried(target: Target, name: str, points: Points) -> str:
    """Name the variables that stayed put, so that a slip in how they enter could not show."""

    def varied(other: str) -> bool:
        variable, columns = target.variables[other], points[other].reshape(count_of(points), -1)
        values = 1 + np.count_nonzero(np.diff(np.sort(columns, axis=0), axis=0), axis=0)
        if variable.discrete:
            return bool(values.max() > 1)
        return bool((values.min() if variable.entrywise else values.max()) >= _FEWEST_VALUES)

    return ", ".join(other for other in target.variables if other != name and not varied(other))
