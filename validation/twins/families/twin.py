"""The twin of a conjugate family."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from analytic.families import Family
from analytic.families.improper import member_of
from analytic.spec import Array
from analytic.spec.observations import Observations
from models.sticks import Sticks
from validation.checks.claims import reader
from validation.core.check import Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws, Sampler
from validation.core.settings import Settings
from validation.core.subject import Deferred
from validation.core.twin import Twin
from validation.mcmc.marginals import Marginal, entry_names
from validation.targets.pymc.density import start_near_mode
from validation.targets.pymc.sampler import model_sampler
from validation.targets.pymc.target import PyMCTarget
from validation.twins import tables
from validation.twins.families.density import density_checks
from validation.twins.families.model import (
    FamilyPrior,
    Given,
    family_model,
    outcome_counts,
    why_no_evidence,
)
from validation.twins.families.pairs import TWINS
from validation.twins.families.predictive import FamilyPredictive
from validation.twins.families.subject import update_subject


def family_twin(prior: FamilyPrior, seen: Given, posterior: Family, settings: Settings) -> Twin:
    """Pair `posterior` with the PyMC model of `prior` and the data."""
    settings.progress("Checking the density", None)
    member = member_of(prior)
    piece, fields = TWINS[member.name], vars(member)
    model = family_model(prior, seen)
    shapes = {rv.name: tuple(rv.type.shape) for rv in model.free_RVs}
    marginals = {n: Marginal.of(n, law, shapes[n]) for n, law in posterior.marginals().items()}
    rng = settings.rng(0)
    finding, checks = density_checks(PyMCTarget(model), prior, seen, posterior, rng)
    flat = piece.counts is not None and settings.form == "flat"
    read = {name: _probabilities(shapes[name]) if flat else reader(name) for name in marginals}
    predictive = FamilyPredictive(piece, fields, posterior, typical(member, seen), shapes)
    if finding.verdict == Verdict.AGREE:
        checks += predictive.exact_checks(2 * finding.noise, rng)
    elif finding.verdict == Verdict.INCONCLUSIVE and not settings.density_only:
        # Where rounding leaves the density undecided, the draws still can decide.
        checks = []
    if not (flat or settings.density_only):
        start_near_mode(model)
    if flat:
        claims = [_flat_claim(posterior, shapes["p"])]
    else:
        claims = [claim for name, m in marginals.items() for claim in m.claims(read[name])]
    twin = Twin(
        title=f"{member.name}, {source_of(seen)}",
        claims=[*claims, *predictive.claims(read)],
        sampler=_flat_sampler(member, seen, shapes["p"], settings)
        if flat
        else model_sampler(model, settings.sampler),
        exact_checks=checks,
        joint_checked=finding.verdict == Verdict.AGREE,
        subject=Deferred(partial(update_subject, prior, seen, posterior, None, finding.verdict)),
        claimed=finding.verdict != Verdict.AGREE,
    )
    if reason := why_no_evidence(prior, seen):
        return without_evidence(twin, reason)
    return replace(twin, log_evidence=member.log_evidence(seen), log_evidence_pymc=finding.constant)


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
