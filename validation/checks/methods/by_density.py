"""Sets up the density check for each kind of claim: its test points, and what is held fixed.

If every variable has a claim, their product is compared with the joint density. Otherwise, or if
that fails, a variable that is independent of the rest is compared alone, with the rest held fixed.
The marginal of a dependent variable is left to `by_derivation`.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from analytic.numerics.tolerances import rounding
from analytic.probing.boundary import across_boundaries
from analytic.probing.independence import separates
from analytic.probing.modes import Mode, highest
from analytic.probing.points import Probes, around_mode, draws_for, representable, together
from analytic.probing.states import other_states
from analytic.spec import InputError
from analytic.spec.density import Density, Point, Points, count_of, joined, repeated, take
from validation.checks.density.claimed import Claimed, LogDensity, from_marginals, point_by_point
from validation.checks.density.log_ratio import compare
from validation.checks.density.probes import around_claim
from validation.checks.density.total_mass import endless_tail
from validation.checks.diagnosis.diagnose import diagnosed
from validation.checks.finding import Finding
from validation.checks.methods.given import Given
from validation.core.check import Check, Verdict
from validation.mcmc.marginals import Marginal
from validation.targets.target import Target


class Examination:
    """The density checks of one target.

    `marginals` are the claims about its free variables, and `count` is the number of test points
    in the bulk.
    """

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
            tried += [
                repeated(start, count_of(at)) | dict(at) for at in (claimed.bulk, claimed.far)
            ]
        point = highest(self._target, representable(joined(*tried), self._target.variables))
        if point is None:
            raise InputError(
                "the model's density is zero at every point tried: are its data possible? "
                + self._target.start_advice
            )
        return point

    def _completed(self, probes: Probes) -> Probes:
        """Add discrete states, and the model's own points, which find mass that a claim lacks."""
        variables = {name: self._target.variables[name] for name in probes.centre}
        visits = joined(repeated(probes.centre, 1), probes.bulk)
        states = other_states(variables, visits, self._count**2 / 4, self._rng)
        return replace(probes, far=joined(probes.far, *states, self._scattered))

    def _around_mode(self, density: Density) -> tuple[Probes, Mode]:
        usual = {name: self.base[name] for name in density.variables}
        start = highest(density, joined(repeated(usual, 1), self._scattered))
        return around_mode(density, usual, self._count, self._rng, start)

    def _given(self, state: Point, *names: str) -> Given:
        return Given(self._target, state, {name: self._scattered[name] for name in names})

    def _compare(self, name: str, density: Density, claimed: Claimed, probes: Probes) -> Finding:
        """Run the check that is called `name`, and diagnose a single claim that it refutes."""
        claims = {n: claim for n, claim in self._marginals.items() if n in density.variables}

        def at_draws(draws: Points, rng: np.random.Generator) -> Check:
            bulk = joined(probes.bulk, draws)
            again = compare(
                density, claimed, Probes(probes.centre, bulk, take(bulk, slice(0))), {}, rng
            )
            return replace(again, name=f"{name} at the draws").check

        finding = compare(density, claimed, probes, claims, self._rng)
        # With other variables held, the constant is no evidence.
        constant = finding.constant if density is self._target else None
        finding = replace(finding, name=name, claims=claims, constant=constant, at_draws=at_draws)
        if finding.refutes and len(claims) == 1:
            return diagnosed(finding, density, probes, {n: self.base[n] for n in claims})
        return finding

    def own_probes(self) -> tuple[Probes, Mode]:
        """Return points that the model alone picks, and the mode that they are around."""
        probes, mode = self._around_mode(self._target)
        probes = self._completed(probes)
        return replace(probes, far=joined(probes.far, across_boundaries(self._target, mode))), mode

    def of_kernel(self, log_density: LogDensity) -> Finding:
        """Compare a function of all the variables, up to a constant."""
        target, name = self._target, "joint density"
        probes, mode = self.own_probes()
        batched = point_by_point(log_density, target.variables)
        claimed = Claimed(lambda at: (batched(at), 0.0), condition=mode.condition, is_kernel=True)
        finding = self._compare(name, target, claimed, probes)
        if not mode.reached and (finding.by_boundary or finding.holds):
            detail = "the model's mass lies beside too many boundaries to find; claim its marginals"
            return Finding(Verdict.INCONCLUSIVE, detail, name)
        if finding.holds and (tail := endless_tail(target, claimed, mode, self._rng)):
            detail = f"the posterior is improper: its mass grows without end as {tail}"
            return Finding(Verdict.DISAGREE, detail, name)
        return finding

    def of_joint(self, log_density: LogDensity | None, hidden_size: float) -> Finding:
        """Compare a normalised joint density, at points that its claimed marginals pick.

        Without `log_density` it is their product. Terms of `hidden_size` may cancel inside it.
        """
        # The floor of the rounding is counted with the model's terms.
        target, doubt = self._target, rounding(hidden_size) - rounding(0)
        product = from_marginals(self._marginals, target.variables)
        own = point_by_point(log_density, target.variables) if log_density else product.log_density
        claimed = Claimed(lambda at: (own(at), doubt), condition=product.condition)
        probes = self._completed(together([*self._claim_probes.values()]))
        return self._compare("joint density", target, claimed, probes)

    @cached_property
    def product(self) -> Finding | None:
        """The claims' product against the joint, if every variable has a claim."""
        if self._marginals.keys() != self._target.variables.keys():
            return None
        return self._of_product(self._target)

    def _of_product(self, density: Density) -> Finding:
        marginals = {name: self._marginals[name] for name in density.variables}
        probes = self._completed(together([self._claim_probes[name] for name in marginals]))
        claimed = from_marginals(marginals, density.variables)
        return self._compare(f"density of {', '.join(marginals)}", density, claimed, probes)

    @cached_property
    def _everywhere(self) -> tuple[Probes, Point]:
        """Probes of all variables, from the claims and else from the model, and a base in them."""
        parts, base = [*self._claim_probes.values()], self.base
        if unclaimed := [name for name in self._target.variables if name not in self._marginals]:
            parts.append(self._around_mode(self._given(base, *unclaimed))[0])
            base = {**base, **parts[-1].centre}
        return self._completed(together(parts)), base

    def _separating_base(self, name: str) -> Point | None:
        """Return a point to hold the other variables at, if `name` is independent of them."""
        target, by_entry = self._target, self._marginals[name].entrywise
        if target.linked_to(name):
            density: Density = target
            probes, base = self._everywhere
        else:
            base = self.base
            density, probes = self._given(base, name), self._completed(self._claim_probes[name])
        own = {key: base[key] for key in density.variables}
        return base if separates(density, name, probes, own, self._rng, by_entry=by_entry) else None

    def of_marginal(self, name: str) -> Finding | None:
        """Compare one claim, if the variable is shown to be independent of the others."""
        if (base := self._separating_base(name)) is None:
            return None
        alone = self.product if len(self._target.variables) == 1 else None
        return alone or self._of_product(self._given(base, name))

    def of_marginals(self) -> list[Finding]:
        """Return one finding if the claims multiply to the joint; else one for each independent."""
        if self.product and self.product.holds:
            return [self.product]
        return [*filter(None, map(self.of_marginal, self._marginals))]
