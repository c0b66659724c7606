"""Several networks as one classifier, and their Bayes factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.networks.classifier import Classifier, Posterior
from analytic.numerics.elimination import Factor
from analytic.numerics.mixture import Mixture
from analytic.spec import Array, InputError, Network, Rows


@dataclass(frozen=True, eq=False)
class ModelAverage(Posterior):
    """The average of several networks' joint probabilities.

    With `one_is_true`, the weights are posterior probabilities, and their total is the evidence.
    Without, as in AODE, the average is itself the model, and there is no evidence.
    """

    network: Network
    mixture: Mixture[Any]
    one_is_true: bool = True

    def log_joint(self, rows: Rows, soft: Sequence[Factor] = ()) -> Array:
        models = self.mixture.components
        return self.mixture.log_average(model.log_joint(rows, soft) for model in models)

    def log_marginal(self, names: Sequence[str], case: Rows, soft: Sequence[Factor] = ()) -> Array:
        models = self.mixture.components
        return self.mixture.log_average(model.log_marginal(names, case, soft) for model in models)

    def log_evidence(self) -> float | None:
        return self.mixture.log_total if self.one_is_true else None

    def draw(self, rng: np.random.Generator) -> Classifier:
        models = self.mixture.components
        if self.one_is_true:
            return models[rng.choice(len(models), p=self.mixture.weights)].draw(rng)
        members = Mixture([model.draw(rng) for model in models], self.mixture.log_weights)
        return ModelAverage(self.network, members, one_is_true=False)


def average(
    models: Sequence[Posterior], *, prior: ArrayLike | None = None, weights: ArrayLike | None = None
) -> ModelAverage:
    """Average models of the same data: by `prior` times evidence, or with fixed `weights`.

    Returns
    -------
    ModelAverage
        A classifier whose `mixture` holds the models and their weights.

    Examples
    --------
    >>> from analytic import Network, NetworkPosterior
    >>> naive = Network.naive({"x": ["a", "b"], "y": ["no", "yes"]}, target="y")
    >>> rows = naive.code([{"x": "a", "y": "no"}, {"x": "b", "y": "yes"}])
    >>> linked = NetworkPosterior.fit(naive, rows)
    >>> apart = NetworkPosterior.fit(naive.without_arcs(), rows)
    >>> average([linked, apart]).mixture.weights.round(3).tolist()
    [0.6, 0.4]
    """
    _require_comparable(models)
    if weights is not None:
        if prior is not None:
            raise InputError("give either a prior or fixed weights")
        return ModelAverage(models[0].network, Mixture.of(models, weights), one_is_true=False)
    mixture = Mixture.of(models, prior).reweighted([_evidence(model) for model in models])
    return ModelAverage(models[0].network, mixture)


def log_bayes_factor(first: Posterior, second: Posterior) -> float:
    """Return log P(data | first) - log P(data | second).

    Returns
    -------
    float
        The natural log of the Bayes factor: above 0 if the data favour `first`.

    Examples
    --------
    >>> from analytic import Network, NetworkPosterior
    >>> naive = Network.naive({"x": ["a", "b"], "y": ["no", "yes"]}, target="y")
    >>> rows = naive.code([{"x": "a", "y": "no"}, {"x": "b", "y": "yes"}])
    >>> linked = NetworkPosterior.fit(naive, rows)
    >>> apart = NetworkPosterior.fit(naive.without_arcs(), rows)
    >>> round(log_bayes_factor(linked, apart), 4)  # (1/4) / (1/6)
    0.4055
    """
    _require_comparable([first, second])
    return _evidence(first) - _evidence(second)


def _evidence(model: Posterior) -> float:
    evidence = model.log_evidence()
    if evidence is None:
        raise InputError("one of the models has no evidence; average with given weights instead")
    return evidence


def _require_comparable(models: Sequence[Posterior]) -> None:
    if not models:
        raise InputError("there is no model to average")
    networks = [model.network for model in models]
    if any(_variables(network) != _variables(networks[0]) for network in networks):
        raise InputError("the models must have the same target, features and levels")


def _variables(network: Network) -> tuple[str, set[object]]:
    nodes = [(node.name, node.states) for node in network.nodes if not node.hidden]
    return network.target, {*nodes, *((f.name, f.kind, f.words) for f in network.leaves)}
