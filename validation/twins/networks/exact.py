"""A network's checks that need no sampling."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from analytic.networks.classifier import Classifier
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics import dirichlet
from analytic.numerics.tolerances import rounding
from analytic.spec import Array, InputError, Network, Rows
from models.networks.variables import NetworkData, observe
from validation.checks.density.comparison import Comparison
from validation.checks.density.evidence import check_evidence_ratio
from validation.core.check import Check
from validation.core.settings import Settings
from validation.twins.networks.cases import Case, choose_cases
from validation.twins.networks.densities import VariableDensities
from validation.twins.networks.variables import variable_pairs
from validation.twins.tables import LOG_UNDERFLOW, POINTS

_RATIO_POINTS = 2
# Past this many cells in the table, equal observations become one weighted term.
_MOST_SEPARATE_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Ratios:
    """log evidence(data + case) / evidence(data), by variable, then by point, class and fill."""

    local: Mapping[str, Array]
    noise: float

    @property
    def total(self) -> Array:
        return special.logsumexp(sum(self.local.values()), axis=-1)


class ExactChecks:
    """Compares a posterior with the readable PyMC model's density at random parameters."""

    def __init__(
        self, network: Network, data: NetworkData, posterior: NetworkPosterior, settings: Settings
    ) -> None:
        settings.progress("Checking the density", None)
        self.network, self.posterior, rng = network, posterior, settings.rng(0)
        self.pairs = variable_pairs(network)
        cells = data.size * len(self.pairs) if isinstance(data, Rows) else 0
        self.observed = observe(network, data, grouped=cells > _MOST_SEPARATE_CELLS)
        self._densities = VariableDensities([p.model for p in self.pairs.values()], self.observed)
        points = [{n: pair.spread(rng) for n, pair in self.pairs.items()} for _ in range(POINTS)]
        self._points = points[:_RATIO_POINTS]
        self.cases = choose_cases(network, posterior.tables.probabilities, rng)
        target, self._claimed, size = {}, {}, np.zeros(POINTS)
        by_point = [self._densities.terms(point, self.observed) for point in points]
        for name in self._densities.names:
            target[name] = np.array([terms[name].total for terms in by_point])
            size += [terms[name].size for terms in by_point]
            with np.errstate(all="ignore"):
                claimed = [self.pairs[name].log_density(posterior, point[name]) for point in points]
            self._claimed[name] = np.array(claimed)
        self._gaps = {name: target[name] - self._claimed[name] for name in target}
        self.local_log_evidence = {name: float(gaps[0]) for name, gaps in self._gaps.items()}
        totals = [sum(side.values(), np.zeros(POINTS)) for side in (target, self._claimed)]
        size += abs(totals[1]) + sum(pair.hidden_size(posterior) for pair in self.pairs.values())
        self.comparison = Comparison(points, totals[0], totals[1], rounding(size))

    @property
    def passed(self) -> bool:
        """A posterior that has failed the density check gives no evidences to divide."""
        return self.comparison.constant is not None

    @property
    def _noise(self) -> float:
        return float(np.nanmax(self.comparison.tolerance))

    @property
    def faulty(self) -> list[str]:
        """The variables whose own density is not PyMC's."""
        return [name for name, gaps in self._gaps.items() if not np.ptp(gaps) <= self._noise]

    def recounted(self, name: str) -> Array | None:
        """Return a node's weights by PyMC's own counts, if those pass the density check."""
        if name not in self.posterior.weights:
            return None
        seen, weights = self.observed[name], self.network.prior_weights(self.network.node(name))
        np.add.at(weights, (seen.row, seen.value), seen.weights)
        own = [dirichlet.log_density(weights, point[name]) for point in self.comparison.points]
        passed = np.ptp(self._gaps[name] + self._claimed[name] - own) <= self._noise
        return weights if passed else None

    def diagnose(self) -> str | None:
        """Name the first wrong number in the first faulty variable."""
        name, noise = self.faulty[0], self._noise
        seen = {name: self.observed[name]}
        alone = VariableDensities([self.pairs[name].model], seen)

        def density(parameters: Array) -> float:
            return alone.terms({name: parameters}, seen)[name].total

        finding = self.pairs[name].diagnose(self.posterior, density, noise)
        return finding or f"the fault is in the posterior for {name}"

    def log_ratios(self, case: Case) -> Ratios:
        """Each evidence is PyMC's density over the posterior's, and the old data's terms cancel."""
        network, points, size = self.network, self._points, 0.0
        completed = case.with_each_class(network)
        local = {network.target: np.zeros((len(points), completed.size))}
        shown = [name for name in self._densities.names if name in completed.columns]
        seen = {name: self.pairs[name].model.observe(completed) for name in shown}
        by_point = [self._densities.terms(point, seen) for point in points]
        for name in shown:
            cases = np.asarray(seen[name].case)
            sums = [np.bincount(cases, each[name].likelihood, completed.size) for each in by_point]
            local[name] = np.array(sums, float)
            size += float(np.nan_to_num(abs(local[name]), posinf=0).max())
            local[name] += self._claimed[name][: len(points), None]
        for index in range(completed.size):
            after = self.posterior.update(completed.take(slice(index, index + 1)))
            for name in shown:
                pair = self.pairs[name]
                local[name][:, index] -= [pair.log_density(after, point[name]) for point in points]
        noise = 2 * self.comparison.tolerance[: len(points)].max() + rounding(16 * size)
        shape = len(points), len(network.classes), -1
        return Ratios({name: ratios.reshape(shape) for name, ratios in local.items()}, float(noise))


def predictive_checks(
    classifier: Classifier, case: Case, log_ratios: Array, noise: float
) -> list[Check]:
    """Require the joint and the class probabilities to be what PyMC's `log_ratios` give."""
    network, rows = classifier.network, case.rows(classifier.network)
    with np.errstate(all="ignore"):
        name = f"joint of {case.beside(network.target)}"
        checks = [check_evidence_ratio(name, classifier.log_joint(rows)[0], log_ratios, noise)]
        try:
            predicted = classifier.predict(rows)[0]
        except InputError:
            return checks
        # The joint above has covered the class probabilities that underflow.
        exact = np.maximum(np.log(predicted), LOG_UNDERFLOW)
        ratios = np.maximum(special.log_softmax(log_ratios, axis=1), LOG_UNDERFLOW)
    by_class = [
        check_evidence_ratio(
            f"P({network.target}={y}{case.given()}), exactly", exact[k], ratios[:, k], 2 * noise
        )
        for k, y in enumerate(network.classes)
    ]
    return checks + [replace(check, probability=True) for check in by_class]
