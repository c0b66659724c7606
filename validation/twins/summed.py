"""The twin of Dirichlet tables with discrete unknowns, whether or not a closed form exists.

PyMC sums the unknowns out of the likelihood. The closed form, if any, enumerates them, which gives
a mixture of Dirichlets. Networks with gaps and hidden Markov models are both of this kind.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from analytic.numerics import dirichlet
from analytic.numerics.mixture import Mixture
from analytic.numerics.tolerances import rounding
from analytic.probing.log_ratio import LogRatio
from analytic.spec import Array
from models.summed import Alternatives, Cells, SummedModel
from models.tables import random_table
from validation.checks.density.evidence import check_evidence_ratio
from validation.core.check import Kind
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.formula import formula
from validation.core.settings import Settings
from validation.core.subject import Answer, StatedSubject
from validation.core.twin import Twin
from validation.mcmc import Moments
from validation.targets.pymc.density import ModelDensity
from validation.twins.answers import clipped
from validation.twins.density import POINTS, density_finding, exact_twin, first_wrong, with_verdict
from validation.twins.sampler import sampler_of
from validation.twins.tables import ByTable, DirichletMixture

# A probability with a smaller mean can be too skewed to average over draws.
_LEAST_AVERAGED = 0.05
# The terms that cancel inside a likelihood are at most about this many times its own size.
_CANCELLING_TERMS = 64


@dataclass(frozen=True, eq=False)
class Enumerated:
    """A claimed posterior, as a mixture of Dirichlet weights, and its log predictive of events."""

    mixture: Mixture[ByTable]
    log_predictive: Mapping[str, float]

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

    def log_mean(self, cells: Cells, event: Alternatives) -> Array:
        """Return the log posterior mean of PyMC's probability of an event."""
        weights, means = cells.flatten(self.weights), []
        totals = np.add.reduceat(weights, cells.first, axis=1)
        for cell in np.array(event.cells, dtype=int):
            # As in Polya's urn, each use of a cell adds one to it and its row for the uses after.
            row = cells.row[cell]
            in_cell, in_row = (np.tril(k == k[:, None], -1).sum(axis=1) for k in (cell, row))
            factors = (weights[:, cell] + in_cell) / (totals[:, row] + in_row)
            means.append(special.logsumexp(np.log(factors).sum(axis=1), b=self.mixture.weights))
        return special.logsumexp(np.add(means, event.log_constants), keepdims=True)


def _conjugate(weights: ByTable) -> Enumerated:
    """Return one Dirichlet for each row, as a mixture of a single component."""
    return Enumerated(Mixture.of([weights]), {})


class SummedChecks:
    """Compares a closed form with PyMC's `model`, in ways that label switching cannot affect.

    Hidden states can be permuted, and a chain stays with one permutation. So draws are tested only
    on the tables that involve no hidden state, whose cells `labels` names, and on the probabilities
    of `events`, which are new observations by name.
    """

    def __init__(
        self,
        model: SummedModel,
        labels: Mapping[str, Sequence[str]],
        events: Mapping[str, Alternatives],
        settings: Settings,
    ) -> None:
        settings.progress("Checking the density", None)
        self._model, self._labels, self._events, self._settings = model, labels, events, settings
        self._priors, rng = model.cells.priors, settings.rng(0)
        self._points = [
            {name: random_table(prior.shape, rng) for name, prior in self._priors.items()}
            for _ in range(POINTS)
        ]
        density = ModelDensity(model.readable())
        named = ({model.names[name]: point[name] for name in point} for point in self._points)
        self._target, self._size = np.array([*map(density, named)]).T

    def twin(
        self,
        title: str,
        subject: StatedSubject,
        log_likelihood: Callable[[ByTable], float],
        exact: Enumerated | None,
    ) -> Twin:
        """Check the closed form's likelihood, and its `exact` posterior if it has one.

        `subject` states the model and the data.
        """
        prior = _conjugate(self._priors)
        joint = self._ratio(lambda point: prior.log_density(point) + log_likelihood(point))
        likelihood = replace(density_finding(joint, equal=True), name="likelihood").check
        twin = self._exact(title, subject, exact) if exact else self._approximate(title, subject)
        checks = [likelihood, *twin.exact_checks]
        return replace(twin, exact_checks=checks, sampler=sampler_of(self._model, self._settings))

    @np.errstate(all="ignore")
    def _ratio(self, log_density: Callable[[ByTable], float]) -> LogRatio:
        """Compare PyMC's log density with `log_density`, at the random points."""
        claim = np.array([*map(log_density, self._points)])
        size = self._size + abs(claim) + _CANCELLING_TERMS * abs(self._target[0])
        return LogRatio(self._target, claim, rounding(size))

    def _approximate(self, title: str, subject: StatedSubject) -> Twin:
        """Claim no distribution, so that only the chains' health is judged."""
        cells = [
            replace(DirichletMixture.of(self._priors[name]).claim(name, labels), null=None)
            for name, labels in self._labels.items()
        ]
        health = "" if self._settings.density_only else " and the chains' health"
        unknown = Answer("posterior", unknown="there is no closed form")
        return Twin(
            title=title,
            claims=[*cells, *self._event_claims(self._varying, None)],
            method="approximate",
            scope=f"the likelihood{health} only: there was no closed form to compare with",
            subject=replace(subject, answers=[unknown]),
        )

    def _exact(self, title: str, subject: StatedSubject, exact: Enumerated) -> Twin:
        """Check the posterior, the evidence and the predictive, and list the claims on draws."""
        density, checks = density_finding(self._ratio(exact.log_density)), []
        for name, event in self._events.items() if density.holds else ():
            claimed, right = exact.log_predictive[name], exact.log_mean(self._model.cells, event)
            logs = clipped(claimed), clipped(right)
            checks.append(check_evidence_ratio(f"{name}, exactly", *logs, 4 * density.noise))

        claims, beliefs = [], []
        for name, labels in self._labels.items():
            table = DirichletMixture(exact.mixture.weights, exact.weights[name])
            claims.append(table.claim(name, labels, rounded=self._settings.form == "readable"))
            beliefs.append(with_verdict(table.belief(labels, self._priors[name]), density))
        chances = {name: np.exp(exact.log_predictive[name]) for name in self._varying}
        common = {
            name: p for name, p in chances.items() if _LEAST_AVERAGED < p < 1 - _LEAST_AVERAGED
        }
        means = Moments(np.array([*common.values()]), np.zeros(len(common)))
        claims += self._event_claims(self._varying, None)
        claims += self._event_claims([*common], means, "predictive")

        ways = len(exact.mixture.components)
        mixed = f", mixed over {ways:,} ways to complete the counts" if ways > 1 else ""
        rule = [formula("theta ~ Dirichlet(alpha=prior + counts)", remark=f"in each row{mixed}")]
        answer = Answer("posterior", exact=rule)
        if not density.holds:
            answer = Answer("posterior", claimed=rule, unknown="see the reason above")
            subject = replace(subject, replicated=())
        diagnose = partial(self._diagnose, exact)
        return replace(
            exact_twin(title, density, exact.mixture.log_total, checks, diagnose),
            claims=claims,
            method="enumerated" if ways > 1 else "exact",
            subject=replace(subject, answers=[answer], beliefs=beliefs),
        )

    def _diagnose(self, exact: Enumerated) -> str | None:
        """Name a wrong cell, if the prior plus PyMC's own counts passes the density check."""
        right = {name: prior + self._model.counts[name] for name, prior in self._priors.items()}
        if density_finding(self._ratio(_conjugate(right).log_density)).holds:
            for name, labels in self._labels.items():
                sentences = [f"{label} has the weight" for label in labels]
                if found := first_wrong(right[name], exact.weights[name][0], sentences.__getitem__):
                    return found
        return None

    @property
    def _varying(self) -> list[str]:
        """The events whose probability depends on the parameters."""
        return [name for name, event in self._events.items() if len(event.cells[0])]

    def _event_claims(
        self, names: Sequence[str], null: Moments | None, kind: Kind = "parameter"
    ) -> list[Claim]:
        """Claim each event's mean probability. Without a `null`, only the mixing is judged."""

        def probabilities(draws: Draws) -> Array:
            logs = self._model.cells.flatten(draws.values)
            terms = (self._events[name].log_terms(logs) for name in names)
            return np.stack([np.exp(each).sum(axis=-1) for each in terms], axis=-1)

        return [Claim(names, probabilities, null, kind)] if names else []
