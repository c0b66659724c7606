"""The twin of a conjugate family: its PyMC model and its claims, handed to the checks."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import xarray as xr

from analytic.families import Family, Improper
from analytic.families.improper import member_of
from analytic.spec import Array, Frozen
from analytic.spec.observations import Observations
from models.sticks import Sticks
from validation.checks.claims import reader
from validation.checks.density.evidence import evidence_check
from validation.checks.diagnosis.changes import changes_between, listed
from validation.checks.diagnosis.diagnose import diagnose
from validation.checks.methods.by_density import Compared, Examination, with_diagnosis
from validation.core.check import Check, Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws, Sampler
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.mcmc.marginals import entry_names
from validation.targets.pymc.density import start_near_mode
from validation.targets.pymc.sampler import model_sampler
from validation.targets.pymc.target import PyMCTarget
from validation.twins import tables
from validation.twins.families.marginals import check_marginals, marginals_of
from validation.twins.families.model import (
    FamilyPrior,
    Given,
    family_model,
    outcome_counts,
    why_no_evidence,
)
from validation.twins.families.pairs import TWINS
from validation.twins.families.predictive import FamilyPredictive, hidden_size
from validation.twins.families.printed import refuted
from validation.twins.families.subject import FamilySubject

# Each normaliser enters the two densities twice.
_USES = 4


def family_twin(prior: FamilyPrior, seen: Given, posterior: Family, settings: Settings) -> Twin:
    """Pair `posterior` with the PyMC model of `prior` and the data."""
    return FamilyUpdate(prior, seen, posterior, settings).twin()


class FamilyUpdate:
    """The closed form's `posterior`, and the PyMC model of `prior` and the data."""

    def __init__(
        self, prior: FamilyPrior, seen: Given, posterior: Family, settings: Settings
    ) -> None:
        settings.progress("Checking the density", None)
        self.prior, self.seen, self.posterior, self.settings = prior, seen, posterior, settings
        self._member, self._model = member_of(prior), family_model(prior, seen)
        self.target, self._rng = PyMCTarget(self._model), settings.rng(0)
        self._shapes = {name: variable.shape for name, variable in self.target.variables.items()}
        self._no_evidence = why_no_evidence(prior, seen)

    @cached_property
    def density(self) -> Compared:
        """The density check of the closed form's posterior."""
        return self._compared(self.posterior)

    def twin(self, claim: Family | None = None) -> Twin:
        """Check the closed form's posterior, and any `claim`, which draws then test instead."""
        stated = claim or self.posterior
        compared = self._compared(claim) if claim else self.density
        checks, verdict = self._exact_checks(stated, compared), compared.finding.verdict
        if verdict == Verdict.INCONCLUSIVE and not self.settings.density_only:
            # Where rounding leaves the density undecided, the draws still can decide.
            checks = []
        if claim and not refuted(checks):
            checks += [
                replace(check, name=f"printed posterior, {check.name}")
                for check in self._exact_checks(self.posterior, self.density)
                if check.verdict == Verdict.DISAGREE
            ]
        if compared.holds and not refuted(checks):
            checks.append(check_marginals(self.posterior, self.settings.rng(2)))
        claims, sampler = self._sampling(stated)
        twin = Twin(
            title=f"{self._member.name}, {source_of(self.seen)}",
            claims=claims,
            sampler=sampler,
            exact_checks=checks,
            joint_checked=compared.holds,
            subject=self.subject(None if compared.holds else stated, verdict),
            claimed=not compared.holds,
        )
        if self._no_evidence:
            return without_evidence(twin, self._no_evidence)
        evidence = self._member.log_evidence(self.seen)
        return replace(twin, log_evidence=evidence, log_evidence_pymc=compared.finding.constant)

    def subject(
        self,
        claim: Family | Mapping[str, Frozen] | None,
        verdict: Verdict,
        *,
        rounded: bool = False,
    ) -> FamilySubject:
        exact = self.posterior if self.density.holds else None
        return FamilySubject(self.prior, self.seen, exact, claim, verdict, rounded)

    def _compared(self, stated: Family) -> Compared:
        of_prior = 0.0 if isinstance(self.prior, Improper) else abs(self.prior.log_normaliser())
        # The default density is the product of the marginals, which takes a whole batch at once.
        has_own_density = type(stated).log_density is not Family.log_density
        return Examination(self.target, marginals_of(stated), self._rng).of_joint(
            stated.log_density if has_own_density else None,
            _USES * (hidden_size(stated, self.seen) + of_prior),
        )

    def _exact_checks(self, stated: Family, compared: Compared) -> list[Check]:
        """Return the density check and, if that holds, those of the evidence and the predictive."""
        finding, checks = compared.finding, [compared.check]
        if finding.verdict == Verdict.DISAGREE:
            return [with_diagnosis(compared.check, self._diagnosis(stated, compared))]
        if finding.constant is None:
            return checks
        noise = 2 * finding.noise
        if not self._no_evidence:
            evidence = self._member.log_evidence(self.seen)
            checks.append(evidence_check(evidence, finding.constant, noise))
        return [*checks, *self._predictive(stated).exact_checks(noise, self._rng)]

    def _diagnosis(self, stated: Family, compared: Compared) -> str:
        """Name the wrong parameters, in the family's terms if the closed form has passed."""
        changes = changes_between(stated.name, stated.parameters(), self.posterior.parameters())
        told = [listed(changes)] if changes and self.density.holds else []
        first, *others = marginals_of(stated).values()
        # Only the fit says that a Pareto's minimum is a bound of the support.
        if not others and (not told or first.family == "pareto"):
            finding, probes = compared.finding, compared.probes
            told.append(diagnose(self.target, first, finding, probes, self.target.start).text)
        return "; ".join(filter(None, told))

    def _predictive(self, stated: Family) -> FamilyPredictive:
        member = self._member
        like = typical(member, self.seen)
        return FamilyPredictive(TWINS[member.name], vars(member), stated, like, self._shapes)

    def _sampling(self, stated: Family) -> tuple[list[Claim], Sampler]:
        """Return what draws must satisfy, and the sampler that makes them."""
        settings, member = self.settings, self._member
        if TWINS[member.name].counts is not None and settings.form == "flat":
            shape = self._shapes["p"]
            read, claims = {"p": _probabilities(shape)}, [_flat_claim(stated, shape)]
            sampler = _flat_sampler(member, self.seen, shape, settings)
        else:
            if not settings.density_only:
                start_near_mode(self._model)
            read = {name: reader(name) for name in self._shapes}
            claims = [c for name, m in marginals_of(stated).items() for c in m.claims(read[name])]
            sampler = model_sampler(self._model, settings.sampler)
        return [*claims, *self._predictive(stated).claims(read)], sampler


def source_of(seen: Given) -> str:
    if not isinstance(seen, Observations):
        return "from statistics"
    return f"{len(seen):,} observation{'' if len(seen) == 1 else 's'}"


def without_evidence(twin: Twin, reason: str) -> Twin:
    return replace(
        twin,
        scope="the joint posterior and the predictive",
        notes=[f"there is no evidence, because {reason}"],
        facts={"log_evidence_reason": reason, "log_evidence_pymc_reason": reason},
    )


def typical(family: Family, seen: Given) -> Observations:
    """Return an observation whose conditions, such as trials, new data will have."""
    if isinstance(seen, Observations) and len(seen):
        return seen.take(slice(-1, None)).plain
    ones = {
        name: np.ones((1, family.width) if name == "predictors" else 1)
        for name in family.conditions
        if name in ("trials", "exposure", "predictors")
    }
    return Observations(np.ones((1, family.width) if family.multivariate else 1), **ones)


def _weights(family: Family) -> Array:
    """Return a Beta's or a Dirichlet's weights as one table row; a Beta's p is its second cell."""
    parameters = family.parameters()
    return np.array(
        [[parameters["beta"], parameters["alpha"]] if "beta" in parameters else parameters["alpha"]]
    )


def _cells(log_table: Array, shape: tuple[int, ...]) -> Array:
    return np.exp(log_table[:, :, 0] if shape else log_table[:, :, 0, 1])


def _probabilities(shape: tuple[int, ...]) -> Callable[[Draws], Array]:
    def read(draws: Draws) -> Array:
        return _cells(draws.values["p"], shape)

    return read


def _flat_claim(posterior: Family, shape: tuple[int, ...]) -> Claim:
    labels = entry_names("p", shape) if shape else ["1 - p", "p"]
    return tables.table_claim("p", labels, _weights(posterior), rounded=False)


def _flat_sampler(
    prior: Family,
    seen: Given,
    shape: tuple[int, ...],
    settings: Settings,
) -> Sampler:
    counts = outcome_counts(prior, seen)[None]
    sticks = Sticks({"p": _weights(prior)}, {"p": counts})

    def label(values: Mapping[str, Array]) -> xr.Dataset:
        dims = ("chain", "draw", "level")[: 2 + len(shape)]
        return xr.Dataset({"p": (dims, _cells(values["p"], shape))})

    return tables.flat_sampler(sticks.model(), sticks.readers(), label, settings.sampler)
