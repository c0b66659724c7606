"""`verify` without a claim: tests the model's own sampler against the derived posterior."""

from collections.abc import Collection

from analytic.distributions.base import Distribution
from analytic.distributions.interpolated import Interpolated
from analytic.spec.density import FreeVariable
from validation.checks.assertions import Assertion
from validation.checks.claims import proven, reader, unproven, watched
from validation.checks.methods.by_derivation import as_claim
from validation.checks.methods.derived import Derived, listed
from validation.checks.subjects import ModelSubject
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.settings import Settings
from validation.core.twin import Twin, inconclusive, no_sampler
from validation.mcmc.marginals import Marginal

_SCOPE = "the sampler, not the model: its draws against the derived marginals"
#: The largest error of a derived CDF that draws are tested against. They could detect a larger one.
SMOOTH = 1e-4
VERIFY_SAMPLER = "verify_sampler, which tests the sampler itself and needs no closed form"


def derived_marginal(
    derived: Derived, name: str, variable: FreeVariable, exact: Distribution
) -> Marginal:
    """Return a derived marginal as a claim: its closed form, or else its interpolated CDF."""
    form, shape = derived.forms.get(name), variable.shape
    # SciPy has joint distributions of one vector or one matrix, but not of a table's rows.
    if form and form.joint and len(shape) != (2 if "wishart" in form.family else 1):
        form = None
    return as_claim(name, form, shape) or Marginal(
        name, Interpolated(exact, variable), shape, error=derived.cdf_error(name)
    )


def underived(names: Collection[str], derived: Derived) -> list[Check]:
    """Draws of variables that were not derived may be wrong, however well the others agree."""
    if not names:
        return []
    obstacle = derived.obstacles[0].rstrip(".")
    detail = f"no posterior was derived to test {listed(names)} against ({obstacle})"
    return [inconclusive("derivation", "diagnostic", detail, VERIFY_SAMPLER)]


def _claims(derived: Derived, name: str) -> list[Claim]:
    exact = derived.marginals[name]
    marginal = derived_marginal(derived, name, derived.target.variables[name], exact)
    if exact.largest_cdf_error() < SMOOTH:
        return unproven(marginal, reader(name), digits=None)
    # An inexact CDF is no ground to reject the sampler, and a proven claim never rejects.
    return proven(marginal)


def sampler_twin(derived: Derived, settings: Settings) -> Twin:
    target, solved = derived.target, list(derived.marginals)
    uncovered = [name for name in target.variables if name not in solved]
    sampler = target.sampler(settings.sampler) if solved else None
    checks = underived(uncovered, derived) if derived.unsolved else []
    if sampler is None or settings.density_only:
        detail = "without a claim only the sampler is tested, and that takes draws"
        if not solved:
            detail = f"there is nothing to test the sampler against. {derived.obstacles[0]}"
        elif sampler is None:
            detail = f"without a claim only the sampler is tested; {no_sampler(target.language)}"
        checks = [inconclusive("derivation", "density", detail)]
    claims = [claim for name in solved for claim in _claims(derived, name)]
    continuous = [name for name in uncovered if not target.variables[name].discrete]
    assertions = [
        Assertion(name=name, shape=target.variables[name].shape, source=source)
        for name, source in derived.sources.items()
    ]
    return Twin(
        title=f"{target.language}'s sampler against the derived posterior",
        claims=[*claims, *watched(target, continuous)],
        sampler=sampler,
        tests_sampler=True,
        exact_checks=checks,
        log_evidence=derived.log_evidence,
        method=derived.method,
        scope=f"{_SCOPE}; not covered: {listed(uncovered)}" if uncovered else _SCOPE,
        notes=[*(f"not derived: {obstacle}" for obstacle in derived.obstacles), *derived.notes],
        facts={"derived": solved, "not_covered": uncovered},
        subject=ModelSubject(
            target=target, written=target.written(), source=derived.core, assertions=assertions
        ),
        language=target.language,
        packages=target.packages,
    )
