"""What the draws of a conjugate network must satisfy: its marginals, and its predictive."""

from dataclasses import replace
from functools import partial

import numpy as np

from analytic.networks.leaves import FamilyLeaf
from analytic.networks.posterior import NetworkPosterior
from analytic.numerics import dirichlet
from analytic.spec import Array, Rows
from models.networks.model import NetworkModel
from models.networks.simulate import case_log_probabilities, simulate
from models.networks.variables import MeasureModel
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.settings import Settings
from validation.mcmc import Frequencies, Moments
from validation.mcmc.marginals import Marginal
from validation.twins.networks.cases import completions
from validation.twins.networks.exact import ExactChecks, hyperparameters
from validation.twins.sampler import SIMULATION
from validation.twins.tables import DirichletMixture

# Past these, a Monte Carlo mean is too heavy-tailed for its standard error to mean anything.
_MOST_RELATIVE_VARIANCE = 1.0
_MOST_SKEW = 10.0
# Below this relative variance, the skew is rounding, and a product is as symmetric as its log.
_NEARLY_CONSTANT = 1e-9
# The variance of a smaller probability could underflow.
_LEAST_JOINT = 1e-100
# Outside this range, rounding outweighs a class probability's spread over the draws.
_LEAST_CLASS, _MOST_CLASS = 1e-9, 1 - 1e-6
# In simulated data, the frequencies of so many features, and states of each, are tested.
_SIMULATED_FEATURES = 3
_SIMULATED_STATES = 6


def parameter_claims(
    posterior: NetworkPosterior, model: NetworkModel, settings: Settings
) -> list[Claim]:
    """Claim each parameter's marginal, and that simulated numbers follow their predictive."""
    cells, measures = list[Claim](), list[Claim]()
    for name, variable in model.learned.items():
        leaf = posterior.leaves.get(name)
        if not (isinstance(variable, MeasureModel) and isinstance(leaf, FamilyLeaf)):
            table = DirichletMixture.of(model.pool(name, hyperparameters(posterior, variable)))
            cells.append(table.claim(name, variable.labels, rounded=settings.form == "readable"))
            continue
        for row, family in enumerate(leaf.families):
            for k, role in enumerate(variable.roles):
                marginal = Marginal(f"{role}({variable.label(row)})", family.marginals()[role], ())
                measures += marginal.claims(partial(_parameter, name, row, k))
            new = Marginal(f"new {variable.label(row)}", family.predictive(), ())
            measures += new.claims(partial(_new_value, variable, row, len(measures)), "predictive")
    return [*cells, *measures]


def _parameter(name: str, row: int, position: int, draws: Draws) -> Array:
    return draws.values[name][:, :, row, position]


def _new_value(leaf: MeasureModel, row: int, stream: int, draws: Draws) -> Array:
    parameters = draws.values[leaf.node.name][:, :, row]
    return leaf.simulate(parameters, draws.rng(SIMULATION + 1 + stream))


class PredictiveClaims:
    """Claims about the probability P(case | theta) of some new cases, over the draws of theta.

    Its log has an exact mean and variance. Its own mean is the predictive, and is claimed unless it
    is too heavy-tailed to average, in which case `skipped` names it. Cases that are simulated at
    each draw must also have the predictive's frequencies.
    """

    @np.errstate(all="ignore")
    def __init__(self, exact: ExactChecks) -> None:
        self._network, self._posterior = network, posterior = exact.network, exact.posterior
        self._nodes = [exact.model.variables[node.name] for node in network.nodes]
        leaves = {leaf.name for leaf in network.leaves}
        self._cases = [c for c in exact.cases if not c.gaps and leaves.isdisjoint(c.rows.columns)]
        # From here on, arrays have an entry for each case with each class.
        by_case = (completions(network, case.rows, [network.target]) for case in self._cases)
        self._rows = sum(by_case, Rows(0, {}))
        labels = [c.beside(f"{network.target}={y}") for c in self._cases for y in network.classes]
        joint = np.exp(posterior.log_joint(self._rows)[:: len(network.classes)].ravel())
        mean, variance, third, log_second_moment, log_third_moment = self._moments()
        relative_variance, log_skew = np.expm1(log_second_moment), third / variance**1.5
        skew = (np.expm1(log_third_moment) - 3 * relative_variance) / relative_variance**1.5
        skew = np.where(relative_variance < _NEARLY_CONSTANT, log_skew, skew)
        varies = (variance > 0) & np.isfinite(mean)
        light_tailed = (
            varies & (relative_variance <= _MOST_RELATIVE_VARIANCE) & (abs(skew) <= _MOST_SKEW)
        )
        logged = np.flatnonzero(varies & (abs(log_skew) <= _MOST_SKEW))
        plain = np.flatnonzero(light_tailed & (joint > _LEAST_JOINT))
        claims = [
            Claim(
                [f"mean of log P({labels[k]})" for k in logged],
                lambda draws: self._log_joints(draws)[..., logged],
                Moments(mean[logged], np.sqrt(variance[logged])),
            ),
            Claim(
                [f"P({labels[k]})" for k in plain],
                lambda draws: np.exp(self._log_joints(draws)[..., plain]),
                Moments(joint[plain], joint[plain] * np.sqrt(relative_variance[plain])),
            ),
            *self._class_claims(light_tailed),
            self._simulated_claim(),
        ]
        self.claims = [replace(claim, kind="predictive") for claim in claims if claim.names]
        self.skipped = [f"P({labels[k]})" for k in np.flatnonzero(varies & ~light_tailed)]

    def _moments(self) -> Array:
        """Return the first three cumulants of each log P, then log(E[P^k] / E[P]^k) for k = 2, 3.

        P is a product of independent cells, so all five add over the nodes.
        """
        moments = np.zeros((5, self._rows.size))
        for variable in self._nodes:
            seen = variable.observe(self._rows)
            if variable.node.fixed is not None:
                moments[0, seen.case] += np.log(variable.prior[seen.row, seen.value])
            elif len(variable.node.states) > 1:
                weights = self._posterior.weights[variable.node.name]
                weight, total = weights[seen.row, seen.value], weights.sum(axis=1)[seen.row]
                moments[:3, seen.case] += dirichlet.log_cumulants(weight, total)
                moments[3:, seen.case] += dirichlet.log_relative_moments(weight, total)
        return moments

    def _log_joints(self, draws: Draws) -> Array:
        if self not in draws.memo:
            logs = case_log_probabilities(self._nodes, draws.values, self._rows, draws.shape)
            draws.memo[self] = logs
        return draws.memo[self]

    def _class_claims(self, light_tailed: Array) -> list[Claim]:
        """Claim the class probabilities of each case whose joints are all light-tailed."""
        network, claims = self._network, []
        classes = len(network.classes)
        for number, case in enumerate(self._cases):
            span = slice(number * classes, (number + 1) * classes)
            if case.label and classes > 1 and light_tailed[span].all():
                predicted = self._posterior.predict(case.rows)[0]
                shown = np.flatnonzero((predicted > _LEAST_CLASS) & (predicted < _MOST_CLASS))
                names = [f"P({network.target}={network.classes[k]}{case.given()})" for k in shown]
                null = Moments(predicted[shown], np.zeros(len(shown)))
                claims.append(Claim(names, partial(self._ratio, span, shown), null))
        return claims

    def _ratio(self, span: slice, shown: Array, draws: Draws) -> Array:
        """Return the class probabilities, a ratio of two means, linearised by the delta method.

        The terms' mean is that ratio, and their spread gives its standard error.
        """
        logs = self._log_joints(draws)[..., span]
        joints = np.exp(logs - logs.max())
        totals = joints.sum(axis=-1, keepdims=True)
        ratio = joints.mean(axis=(0, 1)) / totals.mean()
        return (ratio + (joints - ratio * totals) / totals.mean())[..., shown]

    def _simulated_claim(self) -> Claim:
        """Claim the frequencies of the commonest states, in one simulated case for each draw."""
        network, chances = self._network, {}
        features = [node.name for node in network.order if node.name != network.target]
        nodes = [network.target, *features[:_SIMULATED_FEATURES]]
        for node in nodes:
            marginal = np.exp(self._posterior.log_marginal([node], Rows(1, {})))
            for state in np.argsort(-marginal, kind="stable")[:-1][:_SIMULATED_STATES]:
                chances[node, state] = marginal[state]

        def values(draws: Draws) -> Array:
            new = simulate(network, draws.values, nodes, draws.shape, draws.rng(SIMULATION))
            return np.stack([new[node] == state for node, state in chances], axis=-1)

        names = [f"P({n}={network.node(n).states[k]}) in simulated data" for n, k in chances]
        return Claim(names, values, Frequencies(np.array([*chances.values()])))
