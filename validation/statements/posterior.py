"""Claims about the posterior of the user's own model: marginals, and a joint density."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from analytic.spec import Array, InputError, require_known
from validation.core.check import Check, Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.exact.claimed import LogDensity
from validation.laws.from_scipy import still_chains
from validation.laws.marginals import Marginal, entry_names
from validation.statements import kernels
from validation.statements.by_density import Compared, Examination
from validation.statements.by_derivation import Derivation
from validation.targets.recognising import as_target
from validation.targets.target import Target

_DRAWS_PROBED = 100
ONLY_DRAWS = "only errors above the resolution are excluded"


def reader(name: str) -> Callable[[Draws], Array]:
    return lambda draws: draws.values[name]


def wrap_claims(claims: object, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Marginal]:
    if not isinstance(claims, Mapping):
        raise InputError("claims must be a dict from variable names to SciPy distributions")
    require_known("variable", claims, shapes)
    return {name: Marginal.of(name, claim, shapes[name]) for name, claim in claims.items()}


def unclaimed_note(names: Iterable[str]) -> list[str]:
    listed = ", ".join(names)
    return [f"no claim was made about {listed}"] if listed else []


def model_twin(
    model: object, claims: object, log_density: LogDensity | None, settings: Settings
) -> Twin:
    """Pair a model with claims about its marginals, and perhaps its joint density."""
    settings.progress("Checking the density", None)
    target, rng = as_target(model), settings.rng(0)
    marginals = _marginals(target, claims)
    if not marginals and log_density is None:
        raise InputError("there is no claim to verify")
    free = {name: marginal for name, marginal in marginals.items() if name in target.variables}

    kernel, compared, evidence = None, list[Compared](), None
    if log_density is not None:
        needed = target.without_idle(kernels.variables_read(log_density, target, rng))
        function = kernels.reporting_failures(log_density, target)
        kernel = Examination(needed, {}, rng).of_kernel(function)
    busy = target.without_idle(free)
    examination = Examination(busy, free, rng)
    if free:
        compared = examination.of_marginals()
        evidence = examination.product.finding.constant if examination.product else None
    else:
        _ = examination.base
    derivation = Derivation(busy, settings.rng(5), settings.progress)
    reached = {name for each in compared for name in each.density.variables}
    dependent = {name: marginal for name, marginal in free.items() if name not in reached}
    settled = derivation.settle(dependent)
    compared = [derivation.answered(each) for each in (*compared, *settled.compared)]
    derived_checks = [*settled.checks.values()]
    # Normalised priors and likelihoods, or claims that multiply to the joint, make it proper.
    unrefuted = kernel is not None and kernel.finding.verdict != Verdict.DISAGREE
    if dependent or (unrefuted and busy.unnormalised and evidence is None):
        derived_checks += derivation.impropriety
    if not settings.density_only:
        # Where rounding leaves the density undecided about a marginal, the draws still can decide.
        compared = [each for each in compared if each.finding.verdict != Verdict.INCONCLUSIVE]

    proven = {name for each in compared if each.holds for name in each.density.variables}
    proven |= {name for name, check in settled.checks.items() if check.verdict == Verdict.AGREE}
    by_draws = [name for name in marginals if name not in proven]
    in_kernel = kernel.density.variables if kernel else {}
    unclaimed = [name for name in target.variables if name not in {*marginals, *in_kernel}]
    comparisons = [kernel, *compared] if kernel else compared
    checks = [*(each.check for each in comparisons), *derived_checks]
    refuted = any(check.verdict == Verdict.DISAGREE for check in checks)
    joint = kernel is not None or (evidence is not None and not unclaimed)
    # A discrete variable may rightly be certain, so it is watched only where the draws decide.
    others = [
        name
        for name, variable in target.variables.items()
        if name not in marginals and (by_draws or not variable.whole)
    ]
    return Twin(
        title=f"claims about {', '.join(marginals) or 'the joint density'}",
        claims=[*_tested(marginals, proven), *watched(target, others)],
        sampler=target.sampler(settings.sampler),
        exact_checks=checks,
        checks_at_draws=partial(_at_draws, [] if refuted else comparisons, target, settings),
        joint_checked=not by_draws,
        log_evidence_pymc=evidence,
        scope="the claims" if refuted else _scope(joint, unclaimed, by_draws),
        notes=[*unclaimed_note(unclaimed), *derivation.notes],
        facts={"unclaimed": unclaimed, "joint_checked": joint},
    )


def _marginals(target: Target, claims: object) -> dict[str, Marginal]:
    shapes = {name: variable.shape for name, variable in target.variables.items()}
    if isinstance(claims, Mapping) and not claims.keys() <= shapes.keys():
        shapes |= target.derived_shapes
    marginals = wrap_claims(claims, shapes)
    for name, variable in target.variables.items():
        if name in marginals and marginals[name].discrete != variable.whole:
            kinds = {True: "discrete", False: "continuous"}
            raise InputError(
                f"{name!r} is {kinds[variable.whole]}, but its claim is {kinds[not variable.whole]}"
            )
    return marginals


def _tested(marginals: Mapping[str, Marginal], proven: set[str]) -> list[Claim]:
    """Return what the draws must satisfy; where the density has not vouched, the shape too."""
    claims = [
        replace(claim, proven=name in proven)
        for name, marginal in marginals.items()
        for claim in marginal.claims(reader(name))
    ]
    unproven = [marginal for name, marginal in marginals.items() if name not in proven]
    return claims + [claim for m in unproven for claim in m.shape_claims(reader(m.name))]


def watched(target: Target, names: Iterable[str]) -> list[Claim]:
    """Run diagnostics on variables without a marginal: if they mix badly, so may the rest."""

    def entries(name: str, draws: Draws) -> Array:
        values = draws.values[name].reshape(*draws.shape, -1)
        if not target.variables[name].whole:
            return values
        # Some labels of a mixture are certain, but a chain in which none ever moves shows nothing.
        frozen = still_chains(values).all(axis=-1, keepdims=True)
        return np.where(frozen, np.nan, values + draws.rng(0).random(values.shape))

    return [
        Claim(entry_names(name, target.variables[name].shape), partial(entries, name), None)
        for name in names
    ]


def _at_draws(
    comparisons: Sequence[Compared], target: Target, settings: Settings, draws: Draws
) -> list[Check]:
    chains, length = draws.shape
    spots = np.arange(_DRAWS_PROBED) % chains, np.linspace(0, length - 1, _DRAWS_PROBED).astype(int)
    points = {name: draws.values[name][spots].astype(float) for name in target.variables}
    return [each.at(points, settings.rng(4)) for each in comparisons if each.holds]


def _scope(joint: bool, unclaimed: Sequence[str], by_draws: Sequence[str]) -> str:
    covered = "the joint posterior" if joint else "the claimed marginals; the joint was not checked"
    if joint and unclaimed:
        covered += f" of all but {', '.join(unclaimed)}"
    if not by_draws:
        return covered
    return f"{covered}; for {', '.join(by_draws)} the draws decide, and {ONLY_DRAWS}"
