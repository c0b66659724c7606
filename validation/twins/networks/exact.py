"""A network's checks that need no sampling."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from analytic.networks.classifier import Classifier
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics import dirichlet
from analytic.numerics.tolerances import rounding
from analytic.spec import Array, InputError, Network
from models.networks.observed import Observed
from models.networks.readable import model_of
from models.networks.variables import NetworkData, VariableModel, observe
from validation.core.check import Check
from validation.core.settings import Settings
from validation.exact.comparison import Comparison
from validation.exact.evidence import check_evidence_ratio
from validation.targets.pymc_density import ModelDensity
from validation.twins.networks.cases import Case, choose_cases
from validation.twins.networks.variables import VariablePair, variable_pairs
from validation.twins.tables import LOG_UNDERFLOW, POINTS

_RATIO_POINTS = 2


@dataclass(frozen=True, eq=False)
class _Piece:
    """The readable model of one variable. It serves every variable with the same prior."""

    model: VariableModel
    density: ModelDensity
    weighted: bool

    def terms(self, parameters: Array, seen: Observed) -> dict[str, Array]:
        data = self.model.data(seen.weighted() if self.weighted else seen)
        return self.density.terms(self.model.point(parameters), data)

    def likelihood(self, parameters: Array, seen: Observed) -> Array:
        return self.terms(parameters, seen)[self.model.name("seen")]


def _pieces(pairs: Mapping[str, VariablePair], seen: Mapping[str, Observed]) -> dict[str, _Piece]:
    built, pieces = dict[object, _Piece](), {}
    for name, pair in pairs.items():
        model, weighted = pair.model, seen[name].weight is not None
        if model.is_constant:
            continue
        key: object = name
        if model.node.states and model.node.fixed is None:
            weights = model.network.prior_weights(model.node)
            key = weights.shape, weights.tobytes(), bool(model.node.parents), weighted
        if key not in built:
            built[key] = _Piece(model, ModelDensity(model_of([model], seen)), weighted)
        pieces[name] = built[key]
    return pieces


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
        self.observed, self.pairs = observe(network, data), variable_pairs(network)
        self._pieces = _pieces(self.pairs, self.observed)
        points = [{n: pair.spread(rng) for n, pair in self.pairs.items()} for _ in range(POINTS)]
        self._points = points[:_RATIO_POINTS]
        self.cases = choose_cases(network, posterior.tables.probabilities, rng)
        target, self._claimed, size = {}, {}, np.zeros(POINTS)
        for name, piece in self._pieces.items():
            terms = [piece.terms(point[name], self.observed[name]).values() for point in points]
            target[name] = np.array([sum(part.sum() for part in parts) for parts in terms])
            size += [sum(abs(part).sum() for part in parts) for parts in terms]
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

        def density(parameters: Array) -> float:
            terms = self._pieces[name].terms(parameters, self.observed[name])
            return float(sum(part.sum() for part in terms.values()))

        finding = self.pairs[name].diagnose(self.posterior, density, noise)
        return finding or f"the fault is in the posterior for {name}"

    def log_ratios(self, case: Case) -> Ratios:
        """Each evidence is PyMC's density over the posterior's, and the old data's terms cancel."""
        network, points, size = self.network, self._points, 0.0
        completed = case.with_each_class(network)
        local = {network.target: np.zeros((len(points), completed.size))}
        shown = [name for name in self._pieces if name in completed.columns]
        for name in shown:
            seen = self.pairs[name].model.observe(completed)
            terms = [self._pieces[name].likelihood(point[name], seen) for point in points]
            local[name] = np.array(
                [np.bincount(np.asarray(seen.case), t, completed.size) for t in terms], float
            )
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
