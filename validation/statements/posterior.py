"""Claims about the user's own PyMC model, or about draws from any sampler."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from analytic.spec import Array, InputError, unknown_name
from validation.core.check import Check, Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.exact.comparison import COARSE, Comparison, Point
from validation.laws.marginals import Marginal, entry_names

if TYPE_CHECKING:
    from validation.exact.probing import Probe

_DRAWS_PROBED = 100
ONLY_DRAWS = "only errors above the resolution are excluded"


def reader(name: str) -> Callable[[Draws], Array]:
    return lambda draws: draws.values[name]


def wrap_claims(claims: Any, shapes: Mapping[str, Callable[[], Any]]) -> dict[str, Marginal]:
    if not isinstance(claims, Mapping):
        raise InputError("claims must be a dict from variable names to SciPy distributions")
    for name in claims.keys() - shapes.keys():
        raise unknown_name("variable", name, shapes)
    return {n: Marginal.of(n, claim, tuple(map(int, shapes[n]()))) for n, claim in claims.items()}


def unclaimed_note(names: Iterable[str]) -> list[str]:
    listed = ", ".join(names)
    return [f"no claim was made about {listed}"] if listed else []


@dataclass
class _Findings:
    """What the density check settled: which claims, and whether the whole joint."""

    checks: list[Check] = field(default_factory=list)
    proven: set[str] = field(default_factory=set)
    joint: Comparison | None = None


def with_diagnosis(check: Check, *findings: str | None) -> Check:
    if not any(findings):
        return check
    return replace(check, detail=f"{'; '.join(filter(None, findings))} ({check.detail})")


def model_twin(model: Any, claims: Any, log_density: Any, settings: Settings) -> Twin:
    """Pair a PyMC model with claims about its marginals, and perhaps its joint density."""
    import pymc as pm

    from validation.exact.probing import Probe
    from validation.targets.samplers import model_sampler

    if not isinstance(model, pm.Model):
        raise InputError(f"verify needs a PyMC model, not {type(model).__name__}")
    free = {rv.name: rv for rv in model.free_RVs}
    variables = free | {variable.name: variable for variable in model.deterministics}
    shapes = {n: lambda v=v: v.shape.eval(mode="FAST_COMPILE") for n, v in variables.items()}
    marginals = wrap_claims(claims, shapes)
    if not free or (not marginals and log_density is None):
        raise InputError(
            "there is no claim to verify" if free else "the model has no free variable"
        )
    for name in marginals.keys() & free.keys():
        if marginals[name].discrete != (np.dtype(free[name].dtype).kind != "f"):
            kinds = ("discrete", "continuous")[:: -1 if marginals[name].discrete else 1]
            raise InputError(f"{name!r} is {kinds[0]}, but its claim is {kinds[1]}")
    settings.progress("Checking the density", None)
    probe = Probe(model, {n: m for n, m in marginals.items() if n in free}, settings.rng(0))
    found = _check_density(probe, log_density)
    tested = [
        replace(claim, proven=name in found.proven)
        for name, marginal in marginals.items()
        for claim in marginal.claims(reader(name))
    ]
    tested += [
        c for n, m in marginals.items() if n not in found.proven for c in m.shape_claims(reader(n))
    ]
    unclaimed = [name for name in free if name not in marginals]
    watched = [name for name in unclaimed if np.dtype(free[name].dtype).kind == "f"]
    by_draws = [name for name in marginals if name not in found.proven]
    refuted = any(check.verdict == Verdict.DISAGREE for check in found.checks)
    return Twin(
        title=f"claims about {', '.join(marginals) or 'the joint density'}",
        claims=[*tested, *(_watch(name, tuple(shapes[name]())) for name in watched)],
        sampler=model_sampler(model, settings.sampler),
        exact_checks=found.checks,
        checks_at_draws=partial(_joint_at_draws, probe, None if refuted else log_density),
        joint_checked=found.joint is not None and found.joint.noise < COARSE and not by_draws,
        log_evidence_pymc=found.joint.constant if found.joint else None,
        scope="the claims" if refuted else _scope(found.joint is not None, by_draws),
        notes=unclaimed_note(unclaimed),
        facts={"unclaimed": unclaimed, "joint_checked": found.joint is not None},
    )


def _joint_at_draws(probe: "Probe", log_density: Any, draws: Draws) -> list[Check]:
    if log_density is None:
        return []
    chains, length = draws.shape
    spots = enumerate(np.linspace(0, length - 1, _DRAWS_PROBED).astype(int))
    points = [{name: draws.values[name][k % chains, at] for name in probe.names} for k, at in spots]
    return [
        probe.compare(probe.names, log_density, {}, draws=points).check(
            "joint density at the draws"
        )
    ]


def _watch(name: str, shape: tuple[int, ...]) -> Claim:
    """Run diagnostics on an unclaimed variable: if it mixes badly, so may the rest."""

    def values(draws: Draws) -> Array:
        return draws.values[name].reshape(*draws.shape, -1)

    return Claim(entry_names(name, shape), values, None)


def _scope(joint: bool, by_draws: Sequence[str]) -> str:
    covered = "the joint posterior" if joint else "the claimed marginals; the joint was not checked"
    if not by_draws:
        return covered
    return f"{covered}; for {', '.join(by_draws)} the draws decide, and {ONLY_DRAWS}"


def _check_density(probe: "Probe", log_density: Any) -> _Findings:
    from validation.exact.diagnosis import diagnose, diagnose_bounds, scipy_candidate

    bases, marginals = probe.bases(), probe.marginals
    if not bases:
        raise InputError("the model's density is zero at every point tried: are its data possible?")
    found = _Findings()
    if log_density is not None:
        _require_callable(log_density, bases)
        found.joint = probe.compare(probe.names, log_density, bases[0])
        check = found.joint.check("joint density")
        # No draws stand behind a joint density, so a coarse comparison would go unnoticed.
        if check.verdict == Verdict.AGREE and found.joint.noise >= COARSE:
            detail = f"the densities are too noisy to compare (about {found.joint.noise:.2g})"
            check = replace(check, verdict=Verdict.INCONCLUSIVE, detail=detail)
        found.checks.append(check)
    if len(marginals) == len(probe.names):
        product = probe.compare(
            probe.names, lambda x: sum(m.log_density(x[n]) for n, m in marginals.items()), bases[0]
        )
        if product.constant is not None and all(map(_exhaustible, marginals.values())):
            found.checks.append(product.check(f"density of {', '.join(marginals)}"))
            return _Findings(found.checks, set(marginals), found.joint or product)
    for name, marginal in marginals.items():
        if probe.separates(name, bases):
            own = probe.compare([name], _density_of(marginal), bases[0])
            check = own.check(f"density of {name}")
            if check.verdict == Verdict.DISAGREE:
                bounds = diagnose_bounds(marginal, probe.density, own)
                check = with_diagnosis(check, diagnose(scipy_candidate(marginal), own), bounds)
            elif check.verdict == Verdict.AGREE and own.noise < COARSE and _exhaustible(marginal):
                found.proven.add(name)
            found.checks.append(check)
    return found


def _exhaustible(marginal: Marginal) -> bool:
    """A mass function can be wrong at a single value, so it is proven only if all were tried."""
    return marginal.likely_values() is not None


def _density_of(marginal: Marginal) -> Callable[[Point], float]:
    return lambda point: marginal.log_density(point[marginal.name])


def _require_callable(log_density: Any, points: Sequence[Point]) -> None:
    """Refuse a function that fails everywhere, which must not pass for a density of zero."""
    errors = []
    for point in points:
        try:
            float(np.sum(log_density(point)))
        except Exception as error:
            errors.append(error)
    if len(errors) == len(points):
        raise InputError(
            f"log_density failed with {errors[0]!r}; it gets a dict with {', '.join(points[0])}"
        ) from errors[0]
