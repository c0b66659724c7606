"""What a check needs of each kind of variable: points, extreme cases, rounding and claims."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse, special

from analytic.networks.leaves import FamilyLeaf
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import Array, Network
from models.networks import variables as pymc
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.laws.marginals import Marginal
from validation.twins.tables import SIMULATION, spread_table


@dataclass(frozen=True, eq=False)
class VariablePair(ABC):
    """A variable's PyMC model, and how to ask the closed form about the same variable."""

    model: pymc.VariableModel

    @property
    def name(self) -> str:
        return self.model.node.name

    @abstractmethod
    def spread(self, rng: np.random.Generator) -> Array:
        """Return random parameters that owe nothing to any posterior."""

    @abstractmethod
    def log_density(self, posterior: NetworkPosterior, parameters: Array) -> float: ...

    @abstractmethod
    def hidden_size(self, posterior: NetworkPosterior) -> float:
        """Return the size of the terms that cancel inside the two densities."""

    def measure(self, rng: np.random.Generator, *, far: bool) -> Array | sparse.csr_array:
        """Return a leaf's column for one new case: an ordinary one, or one far in the tails."""
        raise NotImplementedError


def _normaliser_size(totals: Array) -> float:
    return 2 * float(np.abs(special.gammaln(totals[totals > 0])).sum())


class CategoricalPair(VariablePair):
    def spread(self, rng: np.random.Generator) -> Array:
        return spread_table(self.model.shape, rng)

    def log_density(self, posterior: NetworkPosterior, parameters: Array) -> float:
        return posterior.local_log_density(self.name, parameters)

    def weights(self, posterior: NetworkPosterior) -> Array:
        """Return the claimed Dirichlet weights; a fixed table has none."""
        return posterior.weights.get(self.name, np.zeros((0, 0)))

    def hidden_size(self, posterior: NetworkPosterior) -> float:
        return _normaliser_size(self.weights(posterior).sum(axis=1))


class TextPair(CategoricalPair):
    def weights(self, posterior: NetworkPosterior) -> Array:
        return posterior.leaves[self.name].weights  # type: ignore[attr-defined]

    def measure(self, rng: np.random.Generator, *, far: bool) -> sparse.csr_array:
        # Only a repeated word tells the exact predictive from the plug-in one.
        size, repeats = self.model.shape[1], [30.0 if far else 2.0, 1, 1, 1, 1]
        words = rng.integers(size, size=len(repeats))
        return sparse.csr_array((repeats, (np.zeros_like(words), words)), shape=(1, size))


class MeasurePair(VariablePair):
    """A numeric or count leaf, with a conjugate family in each row."""

    model: pymc.MeasureModel

    def leaf(self, posterior: NetworkPosterior) -> FamilyLeaf:
        leaf = posterior.leaves[self.name]
        assert isinstance(leaf, FamilyLeaf)
        return leaf

    def log_density(self, posterior: NetworkPosterior, parameters: Array) -> float:
        point = dict(zip(self.model.roles, parameters.T, strict=True))
        return posterior.local_log_density(self.name, point)

    def hidden_size(self, posterior: NetworkPosterior) -> float:
        families = self.leaf(posterior).families
        shapes = np.array([family.shape for family in families])
        return _normaliser_size(shapes) + sum(abs(family.log_normaliser()) for family in families)

    def claims(self, posterior: NetworkPosterior, first_stream: int) -> list[Claim]:
        """Claim each parameter's marginal, and that simulated values follow the predictive."""
        claims: list[Claim] = []
        conditions = self.model.network.row_labels(self.model.node)
        for row, family in enumerate(self.leaf(posterior).families):
            label = f"{self.name} | {conditions[row]}" if conditions[row] else self.name
            for position, role in enumerate(self.model.roles):
                marginal = Marginal(f"{role}({label})", family.marginals()[role], ())
                claims += marginal.claims(partial(self._parameter, row, position))
            simulated = partial(self._simulated, row, first_stream + len(claims))
            new = Marginal(f"new {label}", family.predictive(), ())
            claims += new.claims(simulated, "predictive")
        return claims

    def _parameter(self, row: int, position: int, draws: Draws) -> Array:
        return draws.values[self.name][:, :, row, position]

    def _simulated(self, row: int, stream: int, draws: Draws) -> Array:
        rng = draws.rng(SIMULATION + 1 + stream)
        return self._simulate(draws.values[self.name][:, :, row], rng)

    @abstractmethod
    def _simulate(self, parameters: Array, rng: np.random.Generator) -> Array: ...


class NumericPair(MeasurePair):
    @property
    def _prior_sd(self) -> float:
        _, _, shape, scale = self.model.leaf_prior
        return float(np.sqrt(scale / shape))

    def spread(self, rng: np.random.Generator) -> Array:
        variance = self._prior_sd**2 * np.exp(rng.uniform(-2, 2, self.model.shape[0]))
        return np.column_stack([rng.normal(self.model.leaf_prior[0], np.sqrt(variance)), variance])

    def hidden_size(self, posterior: NetworkPosterior) -> float:
        # A mean far from zero is rounded by more than its distance from the data is.
        cases = self.leaf(posterior).statistics[:, 0].sum()
        offset = abs(self.model.leaf_prior[0]) / self._prior_sd
        return super().hidden_size(posterior) + 8 * cases * offset

    def measure(self, rng: np.random.Generator, *, far: bool) -> Array:
        distance = 1000 if far else rng.normal()
        return np.array([self.model.leaf_prior[0] + self._prior_sd * distance])

    def _simulate(self, parameters: Array, rng: np.random.Generator) -> Array:
        return rng.normal(parameters[..., 0], np.sqrt(parameters[..., 1]))


class CountPair(MeasurePair):
    def spread(self, rng: np.random.Generator) -> Array:
        return np.exp(rng.uniform(-2, 3, (self.model.shape[0], 1)))

    def measure(self, rng: np.random.Generator, *, far: bool) -> Array:
        return np.array([1000.0 if far else 2.0])

    def _simulate(self, parameters: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(parameters[..., 0])


_PAIRS: dict[type[pymc.VariableModel], type[VariablePair]] = {
    pymc.CategoricalModel: CategoricalPair,
    pymc.TextModel: TextPair,
    pymc.NumericModel: NumericPair,
    pymc.CountModel: CountPair,
}


def variable_pairs(network: Network) -> dict[str, VariablePair]:
    return {name: _PAIRS[type(m)](m) for name, m in pymc.variable_models(network).items()}
