"""A network's checks that need no sampling."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from analytic.posterior import NetworkPosterior
from analytic.spec import Array, InputError, Network, Rows
from models.readable import ReadableNetwork
from validation.checks import Check
from validation.density import Comparison, check_evidence_ratio
from validation.pymc_density import ModelDensity
from validation.twins.network_cases import Case

_POINTS = 8
_RATIO_POINTS = 2


def spread_tables(network: Network, rng: np.random.Generator) -> dict[str, Array]:
    """Return random tables, well inside the simplex and unrelated to any posterior."""
    tables = {}
    for node in network.nodes:
        weights = np.exp(rng.uniform(-3, 3, network.shape(node)))
        tables[node.name] = weights / weights.sum(axis=1, keepdims=True)
    return tables


class ExactChecks:
    """Compares a posterior with the readable PyMC model's density at random tables."""

    def __init__(
        self, posterior: NetworkPosterior, readable: ReadableNetwork, rng: np.random.Generator
    ) -> None:
        self._posterior, self._readable = posterior, readable
        self._density = ModelDensity(readable.model)
        points = [spread_tables(readable.network, rng) for _ in range(_POINTS)]
        totals = np.concatenate([[], *(w.sum(axis=1) for w in posterior.weights.values())])
        self.comparison = Comparison.at(
            points,
            lambda tables: self._density(readable.point(tables)),
            posterior.log_density,
            hidden_size=2 * float(np.abs(special.gammaln(totals[totals > 0])).sum()),
        )

    def log_ratios(self, case: Case) -> Array:
        """Return log evidence(data + case) / evidence(data), by point and class.

        Each evidence is PyMC's density over the posterior's, and the old data's terms cancel.
        """
        network = self._readable.network
        completed = case.with_each_class(network)
        points = self.comparison.points[:_RATIO_POINTS]
        ratios = np.array([self._log_likelihood(point, completed) for point in points])
        ratios += self.comparison.claimed[:_RATIO_POINTS, None]
        for index in range(completed.size):
            after = self._posterior.update(completed.take(slice(index, index + 1)))
            ratios[:, index] -= [after.log_density(point) for point in points]
        return np.asarray(
            special.logsumexp(ratios.reshape(len(points), len(network.classes), -1), -1)
        )

    def _log_likelihood(self, tables: Mapping[str, Any], cases: Rows) -> Array:
        data, owners = self._readable.data_for(cases)
        terms = self._density.terms(self._readable.point(tables), data)
        total = np.zeros(cases.size)
        for name, case in owners.items():
            total[case] += terms[name]
        return total

    @property
    def ratio_noise(self) -> float:
        return 2 * float(np.nan_to_num(self.comparison.tolerance[:_RATIO_POINTS], posinf=0).max())


def predictive_checks(
    network: Network, classifier: Any, case: Case, log_ratios: Array, noise: float
) -> Sequence[Check]:
    """Require the joint and the class probabilities to be what PyMC's `log_ratios` give."""
    rows = case.rows(network)
    with np.errstate(all="ignore"):
        joint = classifier.log_joint(rows)[0]
        label = f", {case.label}" if case.label else ""
        checks = [
            check_evidence_ratio(f"joint of {network.target}{label}", joint, log_ratios, noise)
        ]
        try:
            predicted = classifier.predict(rows)[0]
        except InputError:
            predicted = np.full(len(joint), np.nan)
        # Class probabilities below this underflow; the joint above has covered them.
        floor = -700.0
        exact = np.maximum(np.log(predicted), floor)
        ratios = np.maximum(special.log_softmax(log_ratios, axis=1), floor)
    return checks + [
        check_evidence_ratio(
            f"P({network.target}={y}{case.given()}), exactly", exact[k], ratios[:, k], 2 * noise
        )
        for k, y in enumerate(network.classes)
    ]
