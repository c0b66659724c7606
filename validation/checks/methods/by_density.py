"""What a model's density settles about claims on its posterior, without any draws."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analytic.probing.boundary import across_boundaries
from analytic.probing.held import Held
from analytic.probing.independence import separates
from analytic.probing.joint_states import with_joint_states
from analytic.probing.modes import Mode, find_mode, highest
from analytic.probing.points import Probes, around_mode, draws_for, representable, together
from analytic.spec import InputError
from analytic.spec.density import Density, Point, Points, joined, repeated, take
from validation.checks.density.claimed import Claimed, LogDensity, from_marginals, point_by_point
from validation.checks.density.log_ratio import Finding, compare
from validation.checks.density.probes import around_claim
from validation.checks.density.propriety import endless_tail
from validation.checks.diagnosis.diagnose import Diagnosis, diagnose
from validation.core.check import Check, Verdict
from validation.mcmc.marginals import Marginal
from validation.targets.target import Target

_UNDIAGNOSED = Diagnosis()


@dataclass(frozen=True, eq=False)
class Compared:
    """A density check of the variables of `density`, kept so that it can be run at draws too."""

    name: str
    density: Density
    claimed: Claimed
    probes: Probes
    finding: Finding
    diagnosis: Diagnosis = _UNDIAGNOSED

    @property
    def holds(self) -> bool:
        return self.finding.verdict == Verdict.AGREE

    @property
    def check(self) -> Check:
        return with_diagnosis(self.finding.check(self.name), self.diagnosis.text)

    def at(self, draws: Points, rng: np.random.Generator) -> Check:
        """Compare where a sampler went, which may be a mode that nobody else knew of."""
        bulk = joined(self.probes.bulk, draws)
        probes = Probes(self.probes.centre, bulk, far=take(bulk, slice(0)))
        finding = compare(self.density, self.claimed, probes, {}, rng)
        return finding.check(f"{self.name} at the draws")


def with_diagnosis(check: Check, diagnosis: str | None) -> Check:
    return replace(check, detail=f"{diagnosis} ({check.detail})") if diagnosis else check


class Examination:
    """The density checks of one target. `marginals` are the claims about its free variables."""

    def __init__(
        self,
        target: Target,
        marginals: Mapping[str, Marginal],
        rng: np.random.Generator,
        count: int | None = None,
    ) -> None:
        self._target, self._marginals, self._rng = target, marginals, rng
        self._count = count or draws_for(target)
        self._scattered = representable(target.scatter(self._count // 2, rng), target.variables)
        self._claim_probes = {
            name: around_claim(marginal, target.variables[name], self._count, rng)
            for name, marginal in marginals.items()
        }

    @cached_property
    def base(self) -> Point:
        """A point of positive density: the claims' centre, or else the highest one tried."""
        start = self._target.start
        centre = {**start, **{name: p.centre[name] for name, p in self._claim_probes.items()}}
        if np.isfinite(self._target.log_density_and_size(repeated(centre, 1))[0][0]):
            return centre
        tried = [self._scattered, repeated(start, 1)]
        if self._claim_probes:
            claimed = together([*self._claim_probes.values()])
            tried += [self._filled(points, start) for points in (claimed.bulk, claimed.far)]
        point = highest(self._target, representable(joined(*tried), self._target.variables))
        if point is None:
            raise InputError(
                "the model's density is zero at every point tried: are its data possible? "
                + self._target.start_advice
            )
        return point

    @staticmethod
    def _filled(points: Points, rest: Point) -> Points:
        return {**repeated(rest, len(next(iter(points.values())))), **points}

    def _with_scattered(self, probes: Probes) -> Probes:
        """Add the model's own points, which find mass that a claim lacks."""
        probes = with_joint_states(probes, self._target.variables, self._rng)
        return replace(probes, far=joined(probes.far, self._scattered))

    def _around_mode(self, density: Density) -> tuple[Probes, Mode]:
        start = {name: self.base[name] for name in density.variables}
        tried = joined(repeated(start, 1), self._scattered)
        mode = find_mode(density, highest(density, tried) or start)
        return around_mode(mode, density.variables, self._count, self._rng), mode

    def of_kernel(self, log_density: LogDensity) -> Compared:
        """Compare a function of all the variables, up to a constant."""
        target = self._target
        probes, mode = self._around_mode(target)
        probes = self._with_scattered(probes)
        probes = replace(probes, far=joined(probes.far, across_boundaries(target, mode)))
        batched = point_by_point(log_density, target.variables)
        claimed = Claimed(batched, condition=mode.condition, is_kernel=True)
        finding = compare(target, claimed, probes, {}, self._rng)
        if not mode.reached and (finding.by_boundary or finding.verdict == Verdict.AGREE):
            detail = "the model's mass lies beside too many boundaries to find; claim its marginals"
            finding = Finding(Verdict.INCONCLUSIVE, detail)
        if finding.verdict == Verdict.AGREE and (
            tail := endless_tail(target, claimed, mode, self._rng)
        ):
            detail = f"the posterior is improper: its mass grows without end as {tail}"
            finding = Finding(Verdict.DISAGREE, detail)
        return Compared("joint density", target, claimed, probes, finding)

    def of_joint(self, log_density: LogDensity | None, hidden_size: float) -> Compared:
        """Compare a normalised joint density, at points that its claimed marginals pick.

        Without `log_density` it is their product. `hidden_size` is as for a `Claimed`.
        """
        target, marginals = self._target, self._marginals
        product = from_marginals(marginals, target.variables)
        claimed = Claimed(
            point_by_point(log_density, target.variables) if log_density else product.log_density,
            condition=product.condition,
            hidden_size=hidden_size,
        )
        probes = self._with_scattered(together([*self._claim_probes.values()]))
        finding = compare(target, claimed, probes, marginals, self._rng)
        return Compared("joint density", target, claimed, probes, finding)

    @cached_property
    def product(self) -> Compared | None:
        """The claims' product against the joint, if every variable has a claim."""
        if self._marginals.keys() != self._target.variables.keys():
            return None
        return self._compared(self._target)

    def _compared(self, density: Density) -> Compared:
        marginals = {name: self._marginals[name] for name in density.variables}
        claimed = from_marginals(marginals, density.variables)
        probes = self._with_scattered(together([self._claim_probes[n] for n in marginals]))
        finding = compare(density, claimed, probes, marginals, self._rng)
        return Compared(f"density of {', '.join(marginals)}", density, claimed, probes, finding)

    @cached_property
    def _everywhere(self) -> tuple[Probes, Point]:
        """Probes of all variables, from the claims and else from the model, and a base in them."""
        parts, base = [*self._claim_probes.values()], self.base
        if unclaimed := [name for name in self._target.variables if name not in self._marginals]:
            parts.append(self._around_mode(Held(self._target, unclaimed, base))[0])
            base = {**base, **parts[-1].centre}
        return self._with_scattered(together(parts)), base

    def _separating_base(self, name: str) -> Point | None:
        """Return a point to hold the other variables at, if `name` is independent of them."""
        target, by_entry = self._target, self._marginals[name].entrywise
        if target.linked_to(name):
            density: Density = target
            probes, base = self._everywhere
        else:
            base = self.base
            density, probes = (
                Held(target, [name], base),
                self._with_scattered(self._claim_probes[name]),
            )
        own = {key: base[key] for key in density.variables}
        return base if separates(density, name, probes, own, self._rng, by_entry=by_entry) else None

    def of_marginal(self, name: str) -> Compared | None:
        """Compare one claim, if the variable is shown to be independent of the others."""
        if (base := self._separating_base(name)) is None:
            return None
        marginal = self._marginals[name]
        alone = self.product if len(self._target.variables) == 1 else None
        compared = alone or self._compared(Held(self._target, [name], base))
        if compared.finding.verdict != Verdict.DISAGREE:
            return compared
        diagnosis = diagnose(
            compared.density, marginal, compared.finding, compared.probes, {name: base[name]}
        )
        return replace(compared, diagnosis=diagnosis)

    def of_marginals(self) -> list[Compared]:
        """Return one comparison if the product of the claims is the joint; else one for each."""
        if self.product and self.product.holds:
            return [self.product]
        return [*filter(None, map(self.of_marginal, self._marginals))]
