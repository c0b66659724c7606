"""The twin of Dirichlet tables with discrete unknowns, whether or not a closed form exists."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import xarray as xr
from scipy import special, stats

from analytic.numerics import dirichlet
from analytic.numerics.mixture import Mixture
from analytic.numerics.tolerances import COARSE
from analytic.spec import Array
from models.summed import Alternatives, Cells, SummedModel
from validation.checks.density.comparison import Comparison
from validation.checks.density.evidence import check_evidence_ratio
from validation.core.check import Check, Kind, Verdict
from validation.core.claim import Claim
from validation.core.curves import Belief
from validation.core.draws import Draws, Sampler
from validation.core.formula import formula
from validation.core.settings import Settings
from validation.core.subject import Answer, DeferredSubject, StatedSubject
from validation.core.twin import Twin
from validation.mcmc import Moments
from validation.shown.curves import curves_of_cells, curves_of_null
from validation.targets.pymc.density import ModelDensity
from validation.targets.pymc.sampler import model_sampler
from validation.twins import tables
from validation.twins.diagnosis import diagnosed, wrong_weight
from validation.twins.tables import LOG_UNDERFLOW, POINTS, ByTable, spread_table

# A probability with a smaller mean can be too skewed to average over draws.
_COMMON = 0.05
# The terms that cancel inside a likelihood are at most about this many times its own size.
_CANCELLING = 64


@dataclass(frozen=True, eq=False)
class Events:
    """New observations, a group of `alternatives` each. None depends on hidden states' labels."""

    names: Sequence[str]
    alternatives: Alternatives
    cells: Cells

    @property
    def varying(self) -> Array:
        uses = zip(self.alternatives.groups, self.alternatives.cells, strict=True)
        return np.unique([event for event, used in uses if len(used)]).astype(int)

    def claims(self, which: Array, dist: Moments | None, kind: Kind = "parameter") -> list[Claim]:
        def probabilities(draws: Draws) -> Array:
            logs = self.cells.flatten(draws.values)
            terms = (self.alternatives.log_terms(event, logs) for event in which)
            return np.stack([np.exp(ways).sum(axis=-1) for ways in terms], axis=-1)

        names = [self.names[event] for event in which]
        return [Claim(names, probabilities, dist, kind)] if names else []


@dataclass(frozen=True, eq=False)
class Enumerated:
    """A claimed posterior, as a mixture of Dirichlet weights, and its predictive of the events."""

    mixture: Mixture[ByTable]
    log_predictive: Array

    @cached_property
    def weights(self) -> dict[str, Array]:
        """Each table's weights by component, row and state."""
        parts = self.mixture.components
        return {name: np.array([part[name] for part in parts]) for name in parts[0]}

    def log_density(self, point: ByTable) -> float:
        logs = sum(
            ((self.weights[name] - 1) * np.log(table)).sum(axis=(1, 2))
            - dirichlet.log_beta(self.weights[name]).sum(axis=1)
            for name, table in point.items()
        )
        return float(special.logsumexp(logs, b=self.mixture.weights))

    def integrals(self, cells: Cells, alternatives: Alternatives) -> Array:
        """Return the log posterior mean of each group of PyMC's `alternatives`."""
        weights = cells.flatten(self.weights)
        starts = np.concatenate([index[:, 0] for index in cells.index.values()])
        row = np.searchsorted(starts, np.arange(cells.size), "right") - 1
        totals = np.add.reduceat(weights, starts, axis=1)
        integrals, shares = np.full(len(alternatives.weights), -np.inf), self.mixture.weights
        for used, offset, group in zip(
            alternatives.cells, alternatives.offsets, alternatives.groups, strict=True
        ):
            # Each use of a cell adds one to it, and to its row, for the uses after it.
            cell = np.array(used, dtype=int)
            in_cell, in_row = (np.tril(k == k[:, None], -1).sum(axis=1) for k in (cell, row[cell]))
            factors = (weights[:, cell] + in_cell) / (totals[:, row[cell]] + in_row)
            mean = offset + special.logsumexp(np.log(factors).sum(axis=1), b=shares)
            integrals[group] = np.logaddexp(integrals[group], mean)
        return integrals


def summed_twin(
    title: str,
    model: SummedModel,
    labels: Mapping[str, Sequence[str]],
    events: Events,
    log_likelihood: Callable[[ByTable], float],
    exact: Enumerated | None,
    settings: Settings,
) -> Twin:
    """Pair the closed form's `log_likelihood` of the data, and its posterior if any, with `model`.

    `labels` names the cells of each table that does not depend on hidden states' labels.
    """
    settings.progress("Checking the density", None)
    priors, names, rng = model.cells.priors, model.variable_names, settings.rng(0)
    density = ModelDensity(model.readable())
    points = [{n: spread_table(w.shape, rng) for n, w in priors.items()} for _ in range(POINTS)]

    def target(point: ByTable) -> tuple[float, float]:
        return density({names[name]: table for name, table in point.items()})

    def joint(point: ByTable) -> float:
        rows = (pair for name in priors for pair in zip(point[name], priors[name], strict=True))
        return log_likelihood(point) + float(sum(stats.dirichlet.logpdf(*pair) for pair in rows))

    hidden = _CANCELLING * abs(target(points[0])[0])
    checks = [Comparison.at(points, target, joint, hidden).check_equal("likelihood")]
    sampler, watched = summed_sampler(model, settings), events.claims(events.varying, None)
    if exact is None:
        cells = [tables.cells_claim(n, labels[n], priors[n].shape, None) for n in labels]
        covered = "the likelihood" + ("" if settings.density_only else " and the chains' health")
        return Twin(
            title=title,
            claims=[*cells, *watched],
            sampler=sampler,
            exact_checks=checks,
            method="approximate",
            scope=f"{covered} only: there was no closed form to compare with",
            subject=StatedSubject(answers=[Answer("posterior", unknown="there is no closed form")]),
        )
    comparison = Comparison.at(points, target, exact.log_density, hidden)

    def diagnose() -> str | None:
        noise = float(np.nanmax(comparison.tolerance))
        for name in labels if len(exact.mixture.components) == 1 else ():
            along = partial(lambda name, table: target({**points[0], name: table})[0], name)
            if finding := wrong_weight(
                along, exact.weights[name][0], labels[name].__getitem__, noise
            ):
                return finding
        return None

    checks += diagnosed(comparison.checks(exact.mixture.log_total), diagnose)
    if comparison.constant is not None:
        checks += _predictive_checks(exact, events, 4 * comparison.noise)
    cells = [_cells_claim(exact, name, labels[name], settings) for name in labels]
    chances, varying = np.exp(exact.log_predictive), events.varying
    common = varying[(chances[varying] > _COMMON) & (chances[varying] < 1 - _COMMON)]
    averaged = events.claims(common, Moments(chances[common], np.zeros(len(common))), "predictive")
    return Twin(
        title=title,
        claims=[*cells, *watched, *averaged],
        sampler=sampler,
        exact_checks=checks,
        joint_checked=comparison.noise < COARSE,
        log_evidence=exact.mixture.log_total,
        log_evidence_pymc=comparison.constant,
        method="enumerated" if len(exact.mixture.components) > 1 else "exact",
        claimed=comparison.constant is None,
        subject=DeferredSubject(
            partial(_subject, exact, priors, cells, labels, comparison.check("").verdict)
        ),
    )


def _subject(
    exact: Enumerated,
    priors: ByTable,
    cells: Sequence[Claim],
    tabled: Iterable[str],
    verdict: Verdict,
) -> StatedSubject:
    """A closed form that has failed the density check is only claimed."""
    passed, ways, beliefs = verdict == Verdict.AGREE, len(exact.mixture.components), []
    # The density check refutes the cells together, and only the draws can say which are wrong.
    verdict = Verdict.AGREE if passed else Verdict.INCONCLUSIVE
    for name, claim in zip(tabled, cells, strict=True):
        prior = curves_of_cells(priors[name], tables.tested_cells(priors[name].shape))
        curves = curves_of_null(claim.null)
        right, claimed = (curves, None) if passed else (None, curves)
        beliefs.append(Belief(claim.names, (), prior, right, claimed, verdict))
    mixed = f", mixed over {ways:,} ways to complete the counts" if ways > 1 else ""
    rule = [formula("theta ~ Dirichlet(alpha=prior + counts)", remark=f"in each row{mixed}")]
    refuted = Answer("posterior", claimed=rule, unknown="see the reason above")
    return StatedSubject(
        answers=[Answer("posterior", exact=rule) if passed else refuted], beliefs=beliefs
    )


def _predictive_checks(exact: Enumerated, events: Events, noise: float) -> list[Check]:
    """Integrate PyMC's likelihood of each event against the posterior that has just passed."""
    integrals = exact.integrals(events.cells, events.alternatives)
    claimed, integrals = np.maximum([exact.log_predictive, integrals], LOG_UNDERFLOW)
    return [
        check_evidence_ratio(f"{name}, exactly", claimed[k], integrals[k, None], noise)
        for k, name in enumerate(events.names)
    ]


def _cells_claim(exact: Enumerated, name: str, labels: Sequence[str], settings: Settings) -> Claim:
    weights, rounded = exact.weights[name], settings.form == "readable"
    return tables.mixture_claim(name, labels, exact.mixture.weights, weights, rounded)


def summed_sampler(model: SummedModel, settings: Settings) -> Sampler:
    names = model.variable_names
    label = partial(_labelled, names)
    if settings.form == "flat":
        flat, sticks = model.flat()
        return tables.flat_sampler(flat, sticks.readers(), label, settings.sampler)
    raw = model_sampler(model.readable(), settings.sampler)
    return tables.reading(raw, lambda draws: {n: np.log(draws[names[n]]) for n in names}, label)


def _labelled(names: Mapping[str, str], values: ByTable) -> xr.Dataset:
    arrays = {}
    for table, name in names.items():
        dims = "chain", "draw", f"row_{name}", f"state_{name}"
        arrays[name] = dims, np.exp(values[table]), {"long_name": table}
    return xr.Dataset(arrays)
