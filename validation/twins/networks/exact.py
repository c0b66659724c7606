"""A conjugate network's checks that need no sampling.

The density check runs variable by variable, so a failure says where it is. The predictive of a new
case must be the ratio of PyMC's evidences with and without it, each of which is PyMC's density over
the posterior's at any one point (Chib, 1995).
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from analytic.networks.classifier import Classifier
from analytic.networks.leaves import FamilyLeaf, TextPosterior
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics.tolerances import rounding
from analytic.probing.log_ratio import LogRatio
from analytic.spec import Array, InputError, Network, Rows
from models.networks.model import NetworkData, NetworkModel
from models.networks.variables import MeasureModel, VariableModel
from validation.checks.density.evidence import check_evidence_ratio
from validation.core.check import Check
from validation.core.settings import Settings
from validation.twins.answers import clipped, clipped_log
from validation.twins.density import POINTS, density_finding, first_wrong
from validation.twins.networks.cases import Case, choose_cases, completions
from validation.twins.networks.densities import Points, Terms, shared_graphs

# A ratio of evidences is read at two points, where it differs if the update is wrong.
_RATIO_POINTS = 2
# Past this many cells in the table, equal observations become one weighted term.
_MOST_SEPARATE_CELLS = 200_000


def hyperparameters(posterior: NetworkPosterior, variable: VariableModel) -> Array:
    """Return the closed form's hyperparameters of a variable, as PyMC's side arranges them."""
    name = variable.node.name
    leaf = posterior.leaves.get(name)
    if isinstance(leaf, FamilyLeaf) and isinstance(variable, MeasureModel):
        return np.array([[getattr(row, f) for f in variable.fields] for row in leaf.families])
    return leaf.weights if isinstance(leaf, TextPosterior) else posterior.weights[name]


@np.errstate(all="ignore")
def _log_densities(posterior: NetworkPosterior, variable: VariableModel, points: Points) -> Array:
    """Return the closed form's log posterior density of one variable, at each point."""
    values: list[Any] = [point[variable.node.name] for point in points]
    if isinstance(variable, MeasureModel):
        values = [dict(zip(variable.roles, each.T, strict=True)) for each in values]
    return np.array([posterior.local_log_density(variable.node.name, each) for each in values])


@dataclass(frozen=True, eq=False)
class EvidenceRatios:
    """log evidence(data + case) / evidence(data), which is the log predictive of the case.

    `local` has each variable's term, by point, class and completion of the case's gaps. `noise`
    bounds the rounding.
    """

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
        cells = data.size * len(network.variables) if isinstance(data, Rows) else 0
        self.model = model = NetworkModel.of(network, data, grouped=cells > _MOST_SEPARATE_CELLS)
        self._graphs, variables = shared_graphs(model), model.variables
        self._points = [
            {n: v.random_parameters(rng) for n, v in variables.items()} for _ in range(POINTS)
        ]
        self.cases = choose_cases(network, variables, posterior.tables.probabilities, rng)
        self._pymc_logs, self._claimed_logs, size = {}, {}, np.zeros(POINTS)
        for name, terms in self._terms(model, self._points).items():
            self._pymc_logs[name] = np.hstack(terms).sum(axis=1)
            self._claimed_logs[name] = _log_densities(posterior, variables[name], self._points)
            size += abs(np.hstack(terms)).sum(axis=1)
        for variable in model.learned.values():
            size += variable.normaliser_size(hyperparameters(posterior, variable))
        target, claimed = (
            sum(s.values(), np.zeros(POINTS)) for s in (self._pymc_logs, self._claimed_logs)
        )
        self._rounding = rounding(size + abs(claimed))
        self.density = density_finding(LogRatio(target, claimed, self._rounding))

    def _terms(self, model: NetworkModel, points: Points) -> dict[str, Terms]:
        """Return PyMC's terms for each observed variable, in the order of `model`."""
        terms = {name: own for graph in self._graphs for name, own in graph.terms(model, points)}
        return {name: terms[name] for name in model.observed if name in terms}

    def local_log_evidence(self, name: str) -> float:
        """Return one variable's term of PyMC's log evidence. One with a single state has none."""
        return (
            self._pymc_logs[name][0] - self._claimed_logs[name][0]
            if name in self._pymc_logs
            else 0.0
        )

    def _matches(self, name: str, claimed: Array) -> bool:
        return density_finding(LogRatio(self._pymc_logs[name], claimed, self._rounding)).holds

    @cached_property
    def faulty(self) -> list[str]:
        """The variables whose own density is not PyMC's."""
        suspects = {} if self.density.holds else self._claimed_logs
        return [name for name, claimed in suspects.items() if not self._matches(name, claimed)]

    def recounted(self, name: str) -> Array | None:
        """Return a variable's hyperparameters by PyMC's own counts, if they pass the check."""
        if name not in self.model.learned:
            return None
        variable, seen = self.model.variables[name], self.model.observed[name]
        right = variable.updated(seen)
        # PyMC gives their density, as that of a prior.
        as_prior = NetworkModel({name: replace(variable, prior=right)}, {name: seen})
        claimed = self._terms(as_prior, self._points)[name].prior.sum(axis=1)
        return right if self._matches(name, claimed) else None

    def diagnose(self) -> str:
        """Name the first wrong number in the first faulty variable."""
        name, finding = self.faulty[0], None
        if (right := self.recounted(name)) is not None:
            variable = self.model.variables[name]
            claimed = hyperparameters(self.posterior, variable)
            finding = first_wrong(right, claimed, variable.describe)
        return finding or f"the fault is in the posterior for {name}"

    def log_ratios(self, case: Case) -> EvidenceRatios:
        """Return the log predictive of a case by Chib's identity, for each class and completion.

        The old data's terms cancel in the ratio, so PyMC scores only the case.
        """
        network, variables = self.network, self.model.variables
        points, size = self._points[:_RATIO_POINTS], 0.0
        completed = completions(network, case.rows, [network.target, *case.gaps])
        seen = {name: variables[name].observe(completed) for name in completed.columns}
        by_variable = self._terms(NetworkModel(variables, seen), points)
        local = {network.target: np.zeros((len(points), completed.size))}
        for name, terms in by_variable.items():
            cases = np.asarray(seen[name].case)
            sums = np.array([np.bincount(cases, own, completed.size) for own in terms.likelihood])
            size += float(np.nan_to_num(abs(sums), posinf=0).max())
            local[name] = sums + self._claimed_logs[name][: len(points), None]
        for index in range(completed.size):
            after = self.posterior.update(completed.take(slice(index, index + 1)))
            for name in by_variable:
                local[name][:, index] -= _log_densities(after, variables[name], points)
        noise = 2 * self._rounding[: len(points)].max() + rounding(16 * size)
        shape = len(points), len(network.classes), -1
        return EvidenceRatios(
            {name: ratios.reshape(shape) for name, ratios in local.items()}, float(noise)
        )


@np.errstate(all="ignore")
def predictive_checks(
    classifier: Classifier, cases: Iterable[Case], log_ratios: Callable[[Case], EvidenceRatios]
) -> list[Check]:
    """Require each case's joint and class probabilities to be what PyMC's `log_ratios` give."""
    network, checks = classifier.network, []
    for case in cases:
        ratios, joint = log_ratios(case), classifier.log_joint(case.rows)[0]
        name = f"joint of {case.beside(network.target)}"
        checks.append(check_evidence_ratio(name, joint, ratios.total, ratios.noise))
        try:
            # The joint has covered the class probabilities that underflow.
            exact = clipped_log(classifier.predict(case.rows)[0])
        except InputError:
            continue
        right = clipped(special.log_softmax(ratios.total, axis=1))
        for k, label in enumerate(network.classes):
            name = f"P({network.target}={label}{case.given()}), exactly"
            check = check_evidence_ratio(name, exact[k], right[:, k], 2 * ratios.noise)
            checks.append(replace(check, probability=True))
    return checks
