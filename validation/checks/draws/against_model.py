"""Given draws against the posterior that is derived for a model, with any claims about it."""

from collections.abc import Mapping
from dataclasses import replace

from analytic.distributions.interpolated import Interpolated
from analytic.probing.effort import Effort
from analytic.spec import InputError
from analytic.spec.density import FreeVariable
from validation.checks.assertions import Assertion
from validation.checks.claims import wrap_claims
from validation.checks.draws.matching import matched
from validation.checks.draws.reference import Reference, with_given_draws
from validation.checks.entries import with_entries
from validation.checks.methods.derived import Derived, listed
from validation.checks.methods.rounded_draws import for_draws
from validation.checks.posterior import Statements, model_twin
from validation.checks.sampler import SMOOTH, VERIFY_SAMPLER, derived_marginal, underived
from validation.checks.subjects import ModelOfDrawsSubject, ModelSubject
from validation.core.settings import Settings
from validation.core.subject import Subject
from validation.core.twin import Twin, inconclusive
from validation.mcmc.marginals import Marginal
from validation.targets.stored_draws import StoredDraws
from validation.targets.target import Target


def named_in(target: Target) -> dict[str, FreeVariable]:
    """Return the free variables, and the named functions of them."""
    functions = {
        name: FreeVariable(shape, coords=target.coords_of(name))
        for name, shape in target.derived_shapes.items()
    }
    return {**target.variables, **functions}


def model_draws_twin(
    stored: StoredDraws,
    target: Target,
    stated: Statements,
    settings: Settings,
    derived: Derived | None = None,
) -> Twin:
    """Pair given draws with a model's posterior, which is `derived` if that is known already.

    Any claims are checked against the model's density, and against the draws if that leaves doubt.
    """
    variables = named_in(target)
    stored = matched(stored, variables)
    title = "given draws against the derived posterior"
    twin = Twin(title=title, scope="", joint_checked=True)
    if not stated.empty:
        twin = model_twin(target, stated, replace(settings, density_only=True))
        scope = f"against the model, {twin.scope}"
        twin = replace(twin, title=f"{title}, and {twin.title}", scope=scope)
    derived = derived or _derived(target, settings)
    derived = derived.witnessed(stored.draws(settings.seed), settings.progress)
    reference = _reference(derived, variables, stored.names, settings)

    shapes = {name: variable.shape for name, variable in variables.items()}
    claimed = wrap_claims(stated.claims or {}, shapes)
    # A claim that the model has settled says no more of the draws than the derivation does.
    also = [
        for_draws(claim, stated.digits)
        for name, claim in claimed.items()
        if not (twin.joint_checked and name in reference.drawn)
    ]
    vouched = {*reference.drawn, *(claimed if twin.joint_checked else ())}
    uncovered = [name for name in stored.names if name not in vouched]
    checks = [*twin.exact_checks, *underived(uncovered, derived)]
    held = {name: shapes[name] for name in stored.names}
    stored = with_entries(stored, claimed)
    if not twin.joint_checked and (absent := claimed.keys() - set(stored.names)):
        detail = f"the density did not settle them all, and the draws lack {listed(sorted(absent))}"
        checks.append(inconclusive("claims", "density", detail))
    lacking = [name for name in target.variables if name not in stored.names]
    scopes = [f"they lack {listed(lacking)}" if lacking else "", twin.scope]
    twin = replace(
        twin,
        exact_checks=checks,
        method=derived.method,
        notes=[*twin.notes, *derived.notes],
        language=target.language,
        packages=target.packages,
        scope="; ".join(filter(None, scopes)),
        subject=_subject(twin.subject, derived, held),
        facts={**twin.facts, "not_covered": [*uncovered, *lacking]},
    )
    return with_given_draws(twin, stored, reference, settings, also)


def _derived(target: Target, settings: Settings) -> Derived:
    try:
        return Derived.of(target, Effort(progress=settings.progress))
    except InputError as error:
        # No sampler is right about an improper posterior.
        if error.code != "improper":
            error.advice = error.advice or f"Try {VERIFY_SAMPLER}."
        raise


def _subject(of_claims: Subject, derived: Derived, held: Mapping[str, tuple[int, ...]]) -> Subject:
    """Describe the model, any claims, and the posterior of what the draws hold."""
    target = derived.target
    claimed = of_claims.assertions if isinstance(of_claims, ModelSubject) else ()
    linear = {} if held.keys() <= target.variables.keys() else derived.linear_marginals
    posteriors = {**dict.fromkeys(target.variables, derived.core), **derived.sources}
    others = [
        Assertion(name=name, shape=shape, source=linear.get(name) or posteriors.get(name))
        for name, shape in held.items()
        if all(name != each.name for each in claimed)
    ]
    # A pair plot needs one posterior that has both variables.
    sources = [derived.sources[name] for name in held if name in derived.sources]
    widest = max([derived.core, *sources], key=lambda each: len(each.model.variables))
    return ModelOfDrawsSubject(
        target=target, written=target.written(), source=widest, assertions=[*claimed, *others]
    )


def _reference(
    derived: Derived, variables: Mapping[str, FreeVariable], held: list[str], settings: Settings
) -> Reference:
    """Return what the draws of the names in `held` are compared with."""
    core, target, known = derived.core, derived.target, derived.marginals
    if not set(held) <= target.variables.keys():
        known |= derived.function_marginals if settings.tolerance else derived.linear_marginals
    exact = {name: known[name] for name in held if name in known}
    if settings.tolerance:
        # A tolerance is about each entry's location and spread, which need no exact draws.
        errors = {name: derived.error_of(name) or 0.0 for name in exact}
        marginals = {
            n: Marginal(n, Interpolated(each, variables[n]), variables[n].shape, error=errors[n])
            for n, each in exact.items()
        }
        return Reference(variables=variables, drawn=exact, draw=derived.draw, marginals=marginals)
    reference = Reference(
        variables=variables,
        drawn=list(core.groups_of),
        draw=core.draw,
        # Exact draws take the place of a rough CDF.
        marginals={
            name: derived_marginal(derived, name, variables[name], each)
            for name, each in exact.items()
            if each.largest_cdf_error() < SMOOTH
        },
        density=target if target.variables.keys() <= set(held) else core.model,
    )
    if core.unsolved or set(held) <= core.groups_of.keys():
        return reference
    return replace(reference, drawn=variables, draw=derived.draw, costly=not derived.complete)
