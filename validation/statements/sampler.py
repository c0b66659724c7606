"""No claim at all: the model's own sampler, against the posterior that is derived for it."""

from dataclasses import replace
from functools import partial

from analytic.spec import Array
from validation.core.check import Check, Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.core.twin import Twin, no_sampler
from validation.exact.derived import Derived, listed
from validation.laws import Continuous, Discrete
from validation.laws.derived import Tabulated
from validation.laws.marginals import Marginal, entry_names
from validation.statements.assertions import Assertion
from validation.statements.claims import reader, watched
from validation.statements.subjects import ModelSubject
from validation.targets.recognising import as_target

_SCOPE = "the sampler, not the model: its draws against the derived marginals"


def _entries(name: str, draws: Draws) -> Array:
    return draws.values[name].reshape(*draws.shape, -1)


def _claims(derived: Derived, name: str) -> list[Claim]:
    variable, form = derived.target.variables[name], derived.forms.get(name)
    frozen = form and form.freeze()
    if frozen is not None and not isinstance(frozen, list):
        return Marginal.of(name, frozen, variable.shape).claims(reader(name))
    law = (Discrete if variable.whole else Continuous)(
        Tabulated(derived.marginals[name], variable), variable.shape
    )
    return [Claim(entry_names(name, variable.shape), partial(_entries, name), law)]


def derived_subject(derived: Derived) -> ModelSubject:
    """Describe a model whose posterior is all derived, and not claimed."""
    target = derived.target
    assertions = [
        Assertion(name=name, shape=target.variables[name].shape, source=source)
        for name, source in derived.sources.items()
    ]
    return ModelSubject(
        target=target, written=target.written(), source=derived.core, assertions=assertions
    )


def sampler_twin(model: object, settings: Settings) -> Twin:
    target = as_target(model)
    derived = Derived.of(target, settings.progress)
    solved = list(derived.marginals)
    uncovered = [name for name in target.variables if name not in solved]
    sampler = target.sampler(settings.sampler) if solved else None
    checks = []
    if sampler is None or settings.density_only:
        detail = "without a claim only the sampler is tested, and that takes draws"
        if not solved:
            detail = f"there is nothing to test the sampler against. {derived.obstacles[0]}"
        elif sampler is None:
            detail = f"without a claim only the sampler is tested; {no_sampler(target.language)}"
        checks = [
            Check(name="derivation", kind="density", verdict=Verdict.INCONCLUSIVE, detail=detail)
        ]
    # The derivation confirmed itself against the density, so draws that differ are the sampler's.
    claims = [replace(claim, proven=True) for name in solved for claim in _claims(derived, name)]
    continuous = [name for name in uncovered if not target.variables[name].whole]
    return Twin(
        title=f"{target.language}'s sampler against the derived posterior",
        claims=[*claims, *watched(target, continuous)],
        sampler=sampler,
        exact_checks=checks,
        log_evidence=derived.log_evidence,
        method=derived.method,
        scope=f"{_SCOPE}; not covered: {listed(uncovered)}" if uncovered else _SCOPE,
        notes=[*(f"not derived: {obstacle}" for obstacle in derived.obstacles), *derived.notes],
        facts={"derived": solved, "not_covered": uncovered},
        subject=derived_subject(derived),
        language=target.language,
        packages=target.packages,
    )
