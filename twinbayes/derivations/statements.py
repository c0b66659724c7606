"""Claims that are given as text, as the statements that the checks take."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from analytic.spec import Array, Frozen, InputError
from twinbayes.derivations.claim_text import WrittenClaim, about, is_table, parse_claims, stated
from validation.checks.draws.against_model import named_in
from validation.checks.posterior import Statements
from validation.targets.target import Target

if TYPE_CHECKING:
    from analytic.symbolic.forms import SymbolicForm
    from analytic.symbolic.model import SymbolicModel


def read_for(target: Target, texts: Sequence[str]) -> list[WrittenClaim]:
    return parse_claims(texts, target.symbol_names, target.variables)


def _member(form: "SymbolicForm", model: "SymbolicModel", state: Mapping[str, Array]) -> Frozen:
    given = (each for each in model.variables if each in form.symbols)
    member = form.member(
        model, {**model.values, **{e: np.asarray(state[e.name], float) for e in given}}
    )
    member.written = tuple(form.parameters)
    return member


def with_written(target: Target, written: Sequence[WrittenClaim], given: Statements) -> Statements:
    """Add parsed claims to `given`. One in symbols is also checked at the model's own values."""
    said = stated([each for each in written if not each.symbolic], named_in(target))
    claims, conditionals, formulas = said.claims, said.conditionals, []
    for claim in (each for each in written if each.symbolic):
        from twinbayes.derivations.symbolic_claims import form_of

        with about(claim.text):
            if not (posterior := target.in_symbols):
                raise InputError("this model cannot be written in symbols, so give numbers")
            form, own = form_of(claim, posterior.model), conditionals if claim.given else claims
            if claim.label in own:
                raise InputError(f"{claim.label} is claimed twice")
        formulas.append((form, bool(claim.given)))
        if claim.given and is_table(claim, target.variables[claim.label]):
            continue
        # Parameters that are out of range make a wrong formula, which its own check reports.
        with suppress(InputError):
            member = partial(_member, form, posterior.model)
            own[claim.label] = member if claim.given else member({})
    merged = dict[str, Any]()
    for kind, new in {"claims": claims, "conditionals": conditionals}.items():
        old = getattr(given, kind) or {}
        if twice := new.keys() & old.keys() if isinstance(old, Mapping) else None:
            raise InputError(f"{min(twice)} is claimed twice")
        merged[kind] = {**old, **new} if new else getattr(given, kind) or None
    return replace(given, **merged, formulas=formulas or None, notes=said.notes or None)


def with_texts_read(target: Target, given: Statements) -> Statements:
    """Parse the claims and conditionals that are text or formulas, and keep the others."""
    written, rest = list[WrittenClaim](), dict[str, Any]()
    for kind in ("claims", "conditionals"):
        if not isinstance(own := getattr(given, kind), Mapping):
            continue
        texts = {n: str(v) for n, v in own.items() if isinstance(v, str) or hasattr(v, "latex")}
        rest[kind] = {name: value for name, value in own.items() if name not in texts}
        for name, text in texts.items():
            for claim in read_for(target, [text if "~" in text else f"{name} ~ {text}"]):
                if name not in (claim.label, claim.variable):
                    raise InputError(f"the claim under {name!r} is about {claim.label}")
                given_all = replace(claim, given=[*target.variables])
                written.append(given_all if kind == "conditionals" else claim)
    return with_written(target, written, replace(given, **rest)) if written else given
