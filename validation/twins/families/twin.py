"""The twin of one member of a conjugate family.

Its PyMC model becomes a `Target`, and the density check of `verify` compares that with the closed
form's posterior, or with a user's claim. If they agree, the evidence and the predictive are checked
exactly too. The marginals and the predictive then become claims on PyMC's draws.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pymc as pm
import xarray as xr

from analytic.families import Family, Improper
from analytic.families.improper import member_of
from analytic.spec import Array
from analytic.spec.observations import Observations
from models.sticks import Sticks
from validation.checks.claims import reader
from validation.checks.diagnosis.changes import changes_between, listed
from validation.checks.finding import Finding
from validation.checks.methods.by_density import Examination
from validation.core.check import Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws, Sampler
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.mcmc.marginals import entry_names
from validation.targets.pymc.density import start_near_mode
from validation.targets.pymc.sampler import model_sampler
from validation.targets.pymc.target import PyMCTarget
from validation.twins.answers import refuted
from validation.twins.density import exact_twin
from validation.twins.families.marginals import check_marginals, marginals_of
from validation.twins.families.pairs import TWINS, FamilyPrior, family_model
from validation.twins.families.predictive import FamilyPredictive, hidden_size
from validation.twins.families.stand_ins import Given, rows_of, typical
from validation.twins.families.subject import FamilySubject
from validation.twins.sampler import flat_sampler
from validation.twins.tables import DirichletMixture

# Each normaliser enters each of the two densities twice, and is rounded each time.
_NORMALISER_USES = 4
# Past this many rows, sampling them one by one takes longer than checking their stand-ins.
_MOST_SAMPLED_ROWS = 1000
# For rows up to this long, nutpie's compiling of the linear algebra takes longer than it saves.
_WIDEST_UNCOMPILED = 5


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
        self.no_evidence: str | None = None
        if isinstance(prior, Improper):
            self.no_evidence = "the prior is not normalised"
        elif not isinstance(seen, Observations) and np.isnan(prior.statistics(seen).log_base):
            self.no_evidence = "the summary does not determine it"
        self.log_evidence = None if self.no_evidence else self._member.log_evidence(seen)

    @cached_property
    def density(self) -> Finding:
        """The density check of the closed form's posterior."""
        return self._density_check(self.posterior)

    def twin(self, claim: Family | None = None) -> Twin:
        """Check the closed form's posterior, and any `claim`, which draws then test instead."""
        stated = claim or self.posterior
        compared = self._density_check(claim) if claim else self.density
        twin = self._exact_twin(stated, compared)
        # Where rounding leaves the density undecided, the draws still can decide.
        decisive = compared.verdict != Verdict.INCONCLUSIVE or self.settings.density_only
        checks = [*twin.exact_checks] if decisive else []
        if claim and not refuted(checks):
            checks += [
                replace(check, name=f"printed posterior, {check.name}")
                for check in self._exact_twin(self.posterior, self.density).exact_checks
                if check.verdict == Verdict.DISAGREE
            ]
        if compared.holds and not refuted(checks):
            checks.append(check_marginals(self.posterior, self.settings.rng(2)))
        claims, sampler = self._sampling(stated)
        sides = self.posterior, self.density.holds, None if compared.holds else stated
        subject = FamilySubject(self.prior, self.seen, *sides, compared.verdict)
        return replace(twin, exact_checks=checks, claims=claims, sampler=sampler, subject=subject)

    def _density_check(self, stated: Family) -> Finding:
        """Test whether PyMC's log density and that of `stated` differ by a constant."""
        of_prior = 0.0 if isinstance(self.prior, Improper) else abs(self.prior.log_normaliser())
        # The default density is the product of the marginals, which takes a whole batch at once.
        has_own_density = type(stated).log_density is not Family.log_density
        return Examination(self.target, marginals_of(stated), self._rng).of_joint(
            stated.log_density if has_own_density else None,
            _NORMALISER_USES * (hidden_size(stated, self.seen) + of_prior),
        )

    def _exact_twin(self, stated: Family, density: Finding) -> Twin:
        """If the `density` check holds, check the evidence and the predictive too."""
        title, predictive = f"{self._member.name}, {source_of(self.seen)}", self._predictive(stated)
        checks = predictive.exact_checks(2 * density.noise, self._rng) if density.holds else []
        diagnose = partial(self._diagnosis, stated, density)
        return exact_twin(title, density, self.log_evidence, checks, diagnose)

    def _diagnosis(self, stated: Family, compared: Finding) -> str:
        """Name the wrong parameters, in the family's terms if the closed form has passed."""
        changes = changes_between(stated.name, stated.parameters(), self.posterior.parameters())
        told = [listed(changes)] if changes and self.density.holds else []
        first, *others = marginals_of(stated).values()
        # Only the fit says that a Pareto's minimum is a bound of the support.
        if not others and (not told or first.family == "pareto"):
            told.append(compared.diagnosis)
        return "; ".join(filter(None, told))

    def _predictive(self, stated: Family) -> FamilyPredictive:
        return FamilyPredictive(stated, typical(self._member, self.seen), self._shapes)

    def _sampling(self, stated: Family) -> tuple[list[Claim], Sampler]:
        """Return what draws must satisfy, and the sampler that makes them."""
        if self.settings.form == "flat" and (count := TWINS[stated.name].counts):
            counts = count(vars(self._member), rows_of(self._member, self.seen)[0])
            read, claims, sampler = _flat_form(self._member, stated, counts, self.settings)
        else:
            model = self._model
            if not self.settings.density_only:
                model = self._model_of_stand_ins() or model
                start_near_mode(model)
            read = {name: reader(name) for name in self._shapes}
            claims = [c for name, m in marginals_of(stated).items() for c in m.claims(read[name])]
            short = self._member.multivariate and self._member.width <= _WIDEST_UNCOMPILED
            sampler = model_sampler(model, self.settings.sampler, through_python=short)
        return [*claims, *self._predictive(stated).claims(read)], sampler

    def _model_of_stand_ins(self) -> pm.Model | None:
        """Return a model of a few weighted rows, if it is shown to have the posterior of all.

        The stand-ins come from the closed form's statistics, so they are trusted only if the closed
        form passes the density check against both models. Wrong statistics fail it on the rows.
        """
        many = isinstance(self.seen, Observations) and len(self.seen) > _MOST_SAMPLED_ROWS
        if not (many and self.settings.form == "flat" and self.density.holds):
            return None
        # A family that is defined elsewhere may have statistics for which there are no stand-ins.
        with suppress(ValueError, KeyError, NotImplementedError):
            statistics = self._member.statistics(self.seen)
            few = FamilyUpdate(self.prior, statistics, self.posterior, self.settings)
            return few._model if few.density.holds else None
        return None


def source_of(seen: Given) -> str:
    if not isinstance(seen, Observations):
        return "from statistics"
    return f"{len(seen):,} observation{'' if len(seen) == 1 else 's'}"


def _flat_form(
    prior: Family, stated: Family, counts: Array, settings: Settings
) -> tuple[dict[str, Callable[[Draws], Array]], list[Claim], Sampler]:
    """Sample probabilities as a network's table of one row. A Beta's p is its second cell.

    Return the reader of p, what draws must satisfy, and the sampler.
    """
    is_beta = "beta" in vars(prior)
    before, after = (
        np.array([[f["beta"], f["alpha"]] if is_beta else f["alpha"]])
        for f in map(vars, (prior, stated))
    )

    def probabilities(values: Mapping[str, Array]) -> Array:
        return np.exp(values["p"][:, :, 0, 1] if is_beta else values["p"][:, :, 0])

    def label(values: Mapping[str, Array]) -> xr.Dataset:
        p = probabilities(values)
        return xr.Dataset({"p": (("chain", "draw", "level")[: p.ndim], p)})

    sticks = Sticks({"p": before}, {"p": np.array([counts], dtype=float)})
    sampler = flat_sampler(sticks.model(), label, settings.sampler)
    labels = ["1 - p", "p"] if is_beta else entry_names("p", (prior.width,))
    claim = DirichletMixture.of(after).claim("p", labels)
    return {"p": lambda draws: probabilities(draws.values)}, [claim], sampler
