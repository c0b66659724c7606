"""The twin of Dirichlet tables with discrete unknowns, whether or not a closed form exists."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special, stats

from analytic.numerics import dirichlet
from analytic.numerics.mixture import Mixture
from analytic.spec import Array
from models.summed import Alternatives, SummedModel
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.core.twin import Twin
from validation.exact.comparison import COARSE, Comparison, check_evidence_ratio
from validation.laws import LogitBetaMixture, Moments
from validation.targets.pymc_density import ModelDensity
from validation.twins import tables

type Tables = Mapping[str, Array]

_POINTS = 8
# A probability with a smaller mean can be too skewed to average over draws.
_COMMON = 0.05


@dataclass(frozen=True, kw_only=True, eq=False)
class Summed:
    """What both twins say about one model.

    Attributes
    ----------
    labels
        The names of the cells of each table that does not depend on hidden labels.
    events, event_names
        New observations. Their probabilities do not depend on hidden labels either.
    log_likelihood
        The closed-form side's likelihood of all the data, given tables.
    exact, log_predictive
        The enumerated posterior as a mixture of Dirichlet weights, and its predictive of the
        events; None where there is no closed form.
    """

    title: str
    model: SummedModel
    labels: Mapping[str, Sequence[str]]
    events: Alternatives
    event_names: Sequence[str]
    log_likelihood: Callable[[Tables], float]
    exact: Mixture[Tables] | None = None
    log_predictive: Array | None = None

    def twin(self, settings: Settings) -> Twin:
        settings.progress("Checking the density", None)
        priors, names, rng = self.model.cells.priors, self.model.variable_names, settings.rng(0)
        density = ModelDensity(self.model.readable())
        points = [
            {n: tables.spread_table(w.shape, rng) for n, w in priors.items()}
            for _ in range(_POINTS)
        ]

        def target(point: Tables) -> tuple[float, float]:
            return density({names[name]: table for name, table in point.items()})

        def joint(point: Tables) -> float:
            rows = (pair for name in priors for pair in zip(point[name], priors[name], strict=True))
            return self.log_likelihood(point) + float(
                sum(stats.dirichlet.logpdf(*pair) for pair in rows)
            )

        hidden = 64 * abs(target(points[0])[0])
        likelihoods = Comparison.at(points, target, joint, hidden)
        checks = [likelihoods.check_equal("likelihood")]
        sampler = tables.summed_sampler(self.model, settings)
        if self.exact is None:
            return Twin(
                title=self.title,
                claims=self._watched(),
                sampler=sampler,
                exact_checks=checks,
                method="approximate",
                scope=(
                    "the likelihood and the chains' health only: there was no "
                    "closed form to compare with"
                ),
            )
        stacked = {
            name: np.array([part[name] for part in self.exact.components]) for name in priors
        }
        comparison = Comparison.at(points, target, partial(self._log_density, stacked), hidden)
        checks += comparison.checks(self.exact.log_total)
        if comparison.constant is not None:
            checks += self._exact_predictives(stacked, 4 * comparison.noise)
        return Twin(
            title=self.title,
            claims=self._claims(stacked, settings.form == "readable"),
            sampler=sampler,
            exact_checks=checks,
            joint_checked=comparison.noise < COARSE,
            log_evidence=self.exact.log_total,
            log_evidence_pymc=comparison.constant,
            method="enumerated" if len(self.exact.components) > 1 else "exact",
        )

    def _log_density(self, stacked: Tables, point: Tables) -> float:
        assert self.exact is not None
        own = sum(
            ((w - 1) * np.log(point[n])).sum(axis=(1, 2)) - dirichlet.log_beta(w).sum(axis=1)
            for n, w in stacked.items()
        )
        return float(special.logsumexp(own, b=self.exact.weights))

    def _exact_predictives(self, stacked: Tables, noise: float) -> list[Check]:
        """Integrate PyMC's likelihood of each event against the posterior that has just passed."""
        assert self.exact is not None
        assert self.log_predictive is not None
        cells = self.model.cells
        weights = cells.flatten(stacked)
        totals = cells.flatten(
            {n: np.broadcast_to(w.sum(axis=2, keepdims=True), w.shape) for n, w in stacked.items()}
        )
        row = cells.flatten(
            {n: np.broadcast_to(index[:, :1], index.shape) for n, index in cells.index.items()}
        )
        integrals = np.full(len(self.event_names), -np.inf)
        for used, offset, event in zip(
            self.events.cells, self.events.offsets, self.events.groups, strict=True
        ):
            # Each use of a cell adds one to it, and to its row, for the uses after it.
            chosen = np.array(used, dtype=int)
            in_cell, in_row = (
                np.tril(np.equal.outer(keys, keys), -1).sum(axis=1)
                for keys in (chosen, row[chosen])
            )
            logs = np.log((weights[:, chosen] + in_cell) / (totals[:, chosen] + in_row)).sum(axis=1)
            integrals[event] = np.logaddexp(
                integrals[event], offset + special.logsumexp(logs, b=self.exact.weights)
            )
        floor = -700.0
        pairs = zip(
            self.event_names,
            np.maximum(self.log_predictive, floor),
            np.maximum(integrals, floor),
            strict=True,
        )
        return [
            check_evidence_ratio(f"{name}, exactly", exact, np.array([found]), noise)
            for name, exact, found in pairs
        ]

    def _event_probabilities(self, which: Array, draws: Draws) -> Array:
        logs = self.model.cells.flatten(draws.values)
        return np.stack(
            [np.exp(self.events.log_terms(k, logs)).sum(axis=-1) for k in which], axis=-1
        )

    def _varying_events(self) -> Array:
        return np.unique(
            [g for g, used in zip(self.events.groups, self.events.cells, strict=True) if len(used)]
        ).astype(int)

    def _event_claim(
        self, which: Array, law: Moments | None, kind: str = "parameter"
    ) -> list[Claim]:
        names = [self.event_names[k] for k in which]
        claim = Claim(names, partial(self._event_probabilities, which), law)
        return (
            [replace(claim, kind="predictive") if kind == "predictive" else claim] if names else []
        )

    def _watched(self) -> list[Claim]:
        priors = self.model.cells.priors
        cells = [
            tables.cells_claim(n, labels, priors[n].shape, None)
            for n, labels in self.labels.items()
        ]
        return [*cells, *self._event_claim(self._varying_events(), None)]

    def _claims(self, stacked: Tables, rounded: bool) -> list[Claim]:
        assert self.exact is not None
        assert self.log_predictive is not None
        claims = []
        for name, labels in self.labels.items():
            weights, shape = stacked[name], stacked[name].shape[1:]
            law = LogitBetaMixture.of(
                self.exact.weights,
                weights,
                dirichlet.rest(weights),
                tables.tested_cells(shape),
                rounded,
            )
            claims.append(tables.cells_claim(name, labels, shape, law))
        exact, varying = np.exp(self.log_predictive), self._varying_events()
        common = varying[(exact[varying] > _COMMON) & (exact[varying] < 1 - _COMMON)]
        law_of_events = Moments(exact[common], np.zeros(len(common)))
        return [
            *claims,
            *self._event_claim(varying, None),
            *self._event_claim(common, law_of_events, "predictive"),
        ]
