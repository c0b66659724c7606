"""What a check needs of each kind of variable: points, extreme cases, rounding and claims."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse, special, stats

from analytic.networks.leaves import FamilyLeaf
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import Array, Frozen, Network
from models.networks import variables as pymc
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.mcmc.marginals import Marginal
from validation.twins.diagnosis import Slice, coefficients, mismatch, wrong_weight
from validation.twins.tables import SIMULATION, draw_log_dirichlet, spread_table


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

    @abstractmethod
    def diagnose(self, posterior: NetworkPosterior, density: Slice, noise: float) -> str | None:
        """Name a claimed number that is not the one in PyMC's `density`, and give that one."""

    def draw_terms(
        self, proven: NetworkPosterior, column: Array, size: int, rng: np.random.Generator
    ) -> Array:
        """Return a leaf's log likelihood of one case, by exact posterior draw and row."""
        raise NotImplementedError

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

    def diagnose(self, posterior: NetworkPosterior, density: Slice, noise: float) -> str | None:
        def label(cell: int) -> str:
            return self.model.network.cell_labels(self.model.node)[cell]

        return wrong_weight(density, self.weights(posterior), label, noise)


class TextPair(CategoricalPair):
    def weights(self, posterior: NetworkPosterior) -> Array:
        return posterior.leaves[self.name].weights  # type: ignore[attr-defined]

    def measure(self, rng: np.random.Generator, *, far: bool) -> sparse.csr_array:
        # Only a repeated word tells the exact predictive from the plug-in one.
        size, repeats = self.model.shape[1], [30.0 if far else 2.0, 1, 1, 1, 1]
        words = rng.integers(size, size=len(repeats))
        return sparse.csr_array((repeats, (np.zeros_like(words), words)), shape=(1, size))

    def draw_terms(
        self,
        proven: NetworkPosterior,
        column: sparse.csr_array,
        size: int,
        rng: np.random.Generator,
    ) -> Array:
        weights = self.weights(proven)
        cells, others = weights[:, column.indices], np.delete(weights, column.indices, axis=1)
        if others.size:
            cells = np.column_stack([cells, others.sum(axis=1)])
        logs = draw_log_dirichlet(np.tile(cells, (size, 1, 1)), rng)
        return logs[..., : column.nnz] @ column.data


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

    def label(self, row: int) -> str:
        network = self.model.network
        given = f" | {network.target}={network.classes[row]}" if self.model.node.parents else ""
        return self.name + given

    def diagnose(self, posterior: NetworkPosterior, density: Slice, noise: float) -> str | None:
        held = self.spread(np.random.default_rng(0))

        def along(row: int, parameters: Array) -> float:
            return density(np.where(np.arange(len(held))[:, None] == row, parameters, held))

        for row, family in enumerate(self.leaf(posterior).families):
            for field, (right, error) in self._fit(partial(along, row), vars(family)).items():
                if numbers := mismatch(right, getattr(family, field), error * noise):
                    return f"the posterior for {self.label(row)} has the {field} {numbers}"
        return None

    @abstractmethod
    def _fit(self, density: Slice, near: Mapping[str, float]) -> dict[str, tuple[float, float]]:
        """Return the family's fields from one row's `density`, and their errors per its noise."""

    def marginals(self, proven: NetworkPosterior, row: int) -> dict[str, Frozen]:
        """Return each parameter's marginal, from the fields that the density check has proven."""
        families = self.leaf(proven).families
        return self._marginals(vars(families[row if len(families) > 1 else 0]))

    @abstractmethod
    def _marginals(self, fields: Mapping[str, float]) -> dict[str, Frozen]: ...

    def _fields(self, proven: NetworkPosterior, *names: str) -> Array:
        return np.array([[getattr(f, name) for f in self.leaf(proven).families] for name in names])

    def claims(self, posterior: NetworkPosterior, first_stream: int) -> list[Claim]:
        """Claim each parameter's marginal, and that simulated values follow the predictive."""
        claims: list[Claim] = []
        for row, family in enumerate(self.leaf(posterior).families):
            label = self.label(row)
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

    def _fit(self, density: Slice, near: Mapping[str, float]) -> dict[str, tuple[float, float]]:
        unit = self._prior_sd
        gap, ratio = np.array([[-1.0, 0, 1, 0, 0], [1, 1, 1, 1 / 4, 4]])
        points = np.column_stack([near["mean"] + unit * gap, unit**2 * ratio])
        terms = [-np.log(ratio), -1 / ratio, gap / ratio, -(gap**2) / ratio / 2]
        power, squares, pull, kappa = coefficients([*map(density, points)], terms)
        return {
            "kappa": (kappa, 1),
            "shape": (power - 1.5, 1),
            "mean": (near["mean"] + unit * pull / kappa, unit / kappa),
            "scale": (unit**2 * (squares - pull**2 / kappa / 2), unit**2),
        }

    def _marginals(self, fields: Mapping[str, float]) -> dict[str, Frozen]:
        mean, kappa, shape, scale = (fields[name] for name in ("mean", "kappa", "shape", "scale"))
        mu = stats.t(2 * shape, mean, np.sqrt(scale / (shape * kappa)))
        return {"mu": mu, "variance": stats.invgamma(shape, scale=scale)}

    def draw_terms(
        self, proven: NetworkPosterior, column: Array, size: int, rng: np.random.Generator
    ) -> Array:
        mean, kappa, shape, scale = self._fields(proven, "mean", "kappa", "shape", "scale")
        sd = np.sqrt(scale / rng.gamma(shape, size=(size, len(shape))))
        return stats.norm.logpdf(column, rng.normal(mean, sd / np.sqrt(kappa)), sd)


class CountPair(MeasurePair):
    def spread(self, rng: np.random.Generator) -> Array:
        return np.exp(rng.uniform(-2, 3, (self.model.shape[0], 1)))

    def measure(self, rng: np.random.Generator, *, far: bool) -> Array:
        return np.array([1000.0 if far else 2.0])

    def _simulate(self, parameters: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(parameters[..., 0])

    def _fit(self, density: Slice, near: Mapping[str, float]) -> dict[str, tuple[float, float]]:
        rates = np.array([1 / 4, 1, 4])
        power, rate = coefficients([*map(density, rates[:, None])], [np.log(rates), -rates])
        return {"rate": (rate, 1), "shape": (power + 1, 1)}

    def _marginals(self, fields: Mapping[str, float]) -> dict[str, Frozen]:
        return {"rate": stats.gamma(fields["shape"], scale=1 / fields["rate"])}

    def draw_terms(
        self, proven: NetworkPosterior, column: Array, size: int, rng: np.random.Generator
    ) -> Array:
        shape, rate = self._fields(proven, "shape", "rate")
        return stats.poisson.logpmf(column, rng.gamma(shape, 1 / rate, (size, len(shape))))


_PAIRS: dict[type[pymc.VariableModel], type[VariablePair]] = {
    pymc.CategoricalModel: CategoricalPair,
    pymc.TextModel: TextPair,
    pymc.NumericModel: NumericPair,
    pymc.CountModel: CountPair,
}


def variable_pairs(network: Network) -> dict[str, VariablePair]:
    return {name: _PAIRS[type(m)](m) for name, m in pymc.variable_models(network).items()}
