"""Checks claims in symbols, which are about all values of the model's priors and data.

The claim and the derived formula are evaluated on generated cases. A failing case is shrunk to the
smallest, and the terms that differ are named.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from analytic.symbolic.axes import Values
from analytic.symbolic.cases import for_comparing, smallest
from analytic.symbolic.differences import CLOSE, Difference, differences, fails, in_the_terms_of
from analytic.symbolic.elimination import SymbolicPosterior
from analytic.symbolic.forms import SymbolicForm
from validation.checks.finding import Finding, in_words
from validation.checks.inquiry import Inquiry
from validation.checks.methods.rounding import allowance
from validation.core.check import Verdict
from validation.core.subject import Answer
from validation.shown.notation import term_text, text
from validation.shown.symbolic import ClaimTerms, TypesetTerms

_MOST_NUMBERS_SHOWN = 24
_NO_FORMULA = (
    "no formula was derived to compare it with, so it was checked only at the model's own values"
)


def examine(claims: Sequence[tuple[SymbolicForm, bool]], inquiry: Inquiry) -> None:
    """Each claim comes with whether it is a full conditional."""
    posterior = inquiry.target.in_symbols
    assert posterior
    for claim, conditional in claims:
        right = (posterior.conditional if conditional else posterior.marginal)(claim.variable)
        name = f"formula for {claim.variable.name}"
        inquiry.subjects[name] = claim.variable.name
        if right is None:
            inquiry.findings.append(Finding(Verdict.INCONCLUSIVE, _NO_FORMULA, name))
            continue
        right = in_the_terms_of(right, claim)
        with posterior.model.arrays.tentatively():
            _compare(name, claim, right, posterior, inquiry)


def _compare(
    name: str,
    claim: SymbolicForm,
    right: SymbolicForm,
    posterior: SymbolicPosterior,
    inquiry: Inquiry,
) -> None:
    model, close = posterior.model, allowance(inquiry.digits) if inquiry.digits else CLOSE
    used = [each for each in model.values if each in claim.symbols | right.symbols]
    expressions = [*claim.parameters.values(), *right.parameters.values()]
    cases = for_comparing(model, posterior.cases, expressions)
    is_wrong = partial(fails, model, claim, right, close)
    if (failing := next(filter(is_wrong, [*cases, model.values]), None)) is None:
        held = f"it equals the derived one on {len(cases)} generated priors and data sets"
        inquiry.findings.append(Finding(Verdict.AGREE, held, name))
        inquiry.scopes[name] = f"the {name} holds for other priors and data too"
    else:
        case = smallest(model, failing, used, is_wrong)
        found = differences(model, claim, right, close, [case, failing, *cases])
        example = _plain(posterior, claim, right, case)
        told = _told(posterior, claim, right, found, example)
        inquiry.findings.append(Finding(Verdict.DISAGREE, told, name))
        inquiry.facts["counterexample"] = inquiry.counterexample = inquiry.counterexample or example
    shown = [TypesetTerms(model).formula(each, right.given(model)) for each in (claim, right)]
    inquiry.answers.append(Answer(name, shown[:1], shown[1:], alike=failing is None))


def _plain(
    posterior: SymbolicPosterior, claim: SymbolicForm, right: SymbolicForm, case: Values
) -> dict[str, object]:
    """Return the symbols that either side reads, and any length that no array among them shows."""
    model = posterior.model
    used = [each for each in case if each in claim.symbols | right.symbols]
    plain = {
        each.name: case[each].astype(int if each in model.integers else float).tolist()
        for each in used
    }
    shown = {axis for each in used for axis in model.arrays.of(each)}
    for name, axis in model.lengths.items():
        if axis in model.data_axes - shown:
            plain[name] = model.arrays.length(axis, case)
            shown.add(axis)
    return plain


def _told(
    posterior: SymbolicPosterior,
    claim: SymbolicForm,
    right: SymbolicForm,
    found: Sequence[Difference],
    example: Mapping[str, object],
) -> str:
    model, write = posterior.model, ClaimTerms(posterior.model)

    def slip(each: Difference) -> str:
        has, belongs = (e if e is None else term_text(write.term(model.shown(e))) for e in each[1:])
        if has is None:
            return f"its {each.parameter} lacks {belongs}"
        if belongs is None:
            return f"its {each.parameter} has the extra term {has}"
        return f"its {each.parameter} has {has} where {belongs} belongs"

    slips = (
        ", and ".join(map(slip, found))
        or f"the posterior is not this {claim.family.replace('_', ' ')}"
    )
    formula = text(write.formula(right, right.given(model)))
    where = in_words(example, _MOST_NUMBERS_SHOWN)
    return f"{slips}. The right one is {formula}. They differ at {where}"
