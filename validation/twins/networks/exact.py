"""A network's checks that need no sampling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from analytic.networks.classifier import Classifier
from analytic.networks.leaves import FamilyLeaf
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import Array, InputError, Leaf, Network, Node, Rows
from models.networks.names import Names
from models.networks.observed import Observed, kind_of, shape_of
from models.networks.readable import ReadableNetwork, is_constant
from validation.core.check import Check
from validation.exact.comparison import Comparison, check_evidence_ratio, rounding
from validation.targets.pymc_density import ModelDensity
from validation.twins.networks.cases import Case
from validation.twins.tables import spread_table

_POINTS = 8
_RATIO_POINTS = 2


@dataclass(frozen=True, eq=False)
class _Piece:
    """The readable model of one variable. It serves every variable with the same prior."""

    variable: Node | Leaf
    readable: ReadableNetwork
    density: ModelDensity
    weighted: bool

    def terms(self, value: Any, seen: Observed) -> dict[str, Array]:
        data = self.readable.data(
            self.variable, replace(seen, weight=seen.weights) if self.weighted else seen
        )
        return self.density.terms(self.readable.point(self.variable, value), data)

    def likelihood(self, value: Any, seen: Observed) -> Array:
        return self.terms(value, seen)[self.readable.names.of("seen", self.variable.name)]


def _pieces(network: Network, observed: Mapping[str, Observed]) -> dict[str, _Piece]:
    names, built, pieces = Names(network), dict[object, _Piece](), {}
    for variable in (variable for variable in network.variables if not is_constant(variable)):
        seen = observed[variable.name]
        key: object = variable
        if isinstance(variable, Node) and variable.fixed is None:
            weights = network.prior_weights(variable)
            key = weights.shape, weights.tobytes(), bool(variable.parents), seen.weight is None
        if key not in built:
            if kind_of(variable) == "text":
                seen = replace(seen, weight=seen.weights)
            readable = ReadableNetwork(network, {variable.name: seen}, names)
            built[key] = _Piece(
                variable, readable, ModelDensity(readable.model), seen.weight is not None
            )
        pieces[variable.name] = built[key]
    return pieces


@dataclass(frozen=True, eq=False)
class Ratios:
    """log evidence(data + case) / evidence(data), by variable, then by point, class and fill."""

    local: Mapping[str, Array]
    noise: float

    @property
    def total(self) -> Array:
        return np.asarray(special.logsumexp(sum(self.local.values()), axis=-1))


class ExactChecks:
    """Compares a posterior with the readable PyMC model's density at random parameters."""

    def __init__(
        self,
        network: Network,
        observed: Mapping[str, Observed],
        posterior: NetworkPosterior,
        rng: np.random.Generator,
    ) -> None:
        self.network, self._posterior = network, posterior
        self._pieces = _pieces(network, observed)
        self._points = [self._spread_point(rng) for _ in range(_POINTS)]
        target, claimed, size = {}, {}, np.zeros(_POINTS)
        for name, piece in self._pieces.items():
            terms = [piece.terms(point[name], observed[name]).values() for point in self._points]
            target[name] = np.array([sum(part.sum() for part in parts) for parts in terms])
            size += [sum(abs(part).sum() for part in parts) for parts in terms]
            with np.errstate(all="ignore"):
                claimed[name] = np.array(
                    [posterior.local_log_density(name, p[name]) for p in self._points]
                )
        self._claimed = claimed
        self.local_log_evidence = {
            name: float(target[name][0] - claimed[name][0]) for name in target
        }
        totals = [sum(part.values(), np.zeros(_POINTS)) for part in (target, claimed)]
        tolerance = rounding(size + abs(totals[1]) + self._hidden_size())
        self.comparison = Comparison(self._points, totals[0], totals[1], tolerance)

    def _spread_point(self, rng: np.random.Generator) -> dict[str, Any]:
        point: dict[str, Any] = {}
        for variable in self.network.variables:
            shape = shape_of(self.network, variable)
            if isinstance(variable, Node) or variable.kind == "text":
                point[variable.name] = spread_table(shape, rng)
            elif variable.kind == "counts":
                point[variable.name] = {"rate": np.exp(rng.uniform(-2, 3, shape[0]))}
            else:
                mean, _, prior_shape, scale = variable.prior
                variance = scale / prior_shape * np.exp(rng.uniform(-2, 2, shape[0]))
                point[variable.name] = {
                    "mu": rng.normal(mean, np.sqrt(variance)),
                    "variance": variance,
                }
        return point

    def _hidden_size(self) -> float:
        """Return the size of the terms that cancel inside the two densities."""
        size, totals = 0.0, [weights.sum(axis=1) for weights in self._posterior.weights.values()]
        for leaf in self._posterior.leaves.values():
            if not isinstance(leaf, FamilyLeaf):
                totals.append(
                    np.sum(self.network.word_weights(leaf.leaf) + leaf.statistics, axis=1)
                )
                continue
            totals.append(np.array([family.shape for family in leaf.families]))
            size += sum(abs(family.log_normaliser()) for family in leaf.families)
            if leaf.leaf.kind == "numeric":
                # A mean far from zero is rounded by more than its distance from the data is.
                mean, _, shape, scale = leaf.leaf.prior
                size += 8 * leaf.statistics[:, 0].sum() * abs(mean) / np.sqrt(scale / shape)
        sums = np.concatenate([[], *totals])
        return size + 2 * float(np.abs(special.gammaln(sums[sums > 0])).sum())

    def log_ratios(self, case: Case) -> Ratios:
        """Each evidence is PyMC's density over the posterior's, and the old data's terms cancel."""
        network, points = self.network, self._points[:_RATIO_POINTS]
        completed = case.with_each_class(network)
        local = {network.target: np.zeros((len(points), completed.size))}
        size = 0.0
        shown = [name for name in self._pieces if name in completed.columns]
        for name in shown:
            seen = Observed.of(network, network.variable(name), completed)
            terms = [self._pieces[name].likelihood(point[name], seen) for point in points]
            local[name] = np.array(
                [np.bincount(np.asarray(seen.case), t, completed.size) for t in terms], float
            )
            size += float(np.nan_to_num(abs(local[name]), posinf=0).max())
            local[name] += self._claimed[name][: len(points), None]
        for index in range(completed.size):
            after = self._posterior.update(completed.take(slice(index, index + 1)))
            for name in shown:
                local[name][:, index] -= [
                    after.local_log_density(name, point[name]) for point in points
                ]
        noise = 2 * self.comparison.tolerance[: len(points)].max() + rounding(16 * size)
        shape = len(points), len(network.classes), -1
        return Ratios({name: ratios.reshape(shape) for name, ratios in local.items()}, float(noise))


def predictive_checks(
    classifier: Classifier, case: Case, log_ratios: Array, noise: float
) -> Sequence[Check]:
    """Require the joint and the class probabilities to be what PyMC's `log_ratios` give."""
    network = classifier.network
    rows: Rows = case.rows(network)
    with np.errstate(all="ignore"):
        joint = classifier.log_joint(rows)[0]
        label = f", {case.label}" if case.label else ""
        checks = [
            check_evidence_ratio(f"joint of {network.target}{label}", joint, log_ratios, noise)
        ]
        try:
            predicted = classifier.predict(rows)[0]
        except InputError:
            return checks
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
