"""What every fitted network offers, whatever its structure."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from analytic.networks.leaves import Likelihood
from analytic.networks.tables import Tables
from analytic.numerics.elimination import Factor
from analytic.numerics.logspace import normalise
from analytic.spec import Array, InputError, Network, Rows


class Classifier(ABC):
    """One joint probability drives every prediction."""

    network: Network

    @abstractmethod
    def log_joint(self, rows: Rows, soft: Sequence[Factor] = ()) -> Array:
        """Return the predictive log P(class, observed features | data) by case and class.

        `soft` holds log likelihoods of further evidence, the same for every case.
        """

    @abstractmethod
    def log_marginal(self, names: Sequence[str], case: Rows, soft: Sequence[Factor] = ()) -> Array:
        """Return log P(`names`, the evidence in one `case`), with an axis for each name."""

    def predict(self, rows: Rows) -> Array:
        """Return P(class | observed features, data) by case and class.

        This is a ratio of two posterior means, E[P(y, x | theta)] / E[P(x | theta)], which is
        not the posterior mean of P(y | x, theta).
        """
        return class_probabilities(self.log_joint(rows))


class Posterior(Classifier):
    """A classifier that is unsure of its parameters."""

    @abstractmethod
    def log_evidence(self) -> float | None:
        """Return log P(data), or None if the model has none."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Classifier:
        """Return the classifier at one draw of the parameters."""


def class_probabilities(log_joint: Array, first_case: int = 0) -> Array:
    """Normalise each row of `log_joint`. An error counts the cases from `first_case`."""
    probabilities = np.empty(log_joint.shape)
    with np.errstate(invalid="ignore"):
        for block in (slice(start, start + 2**14) for start in range(0, len(log_joint), 2**14)):
            # With the classes as the slow axis, NumPy reduces over them many times faster.
            probabilities[block] = normalise(np.asfortranarray(log_joint[block]))
    if (impossible := np.isnan(probabilities[:, 0])).any():
        raise InputError(
            f"case {first_case + impossible.argmax() + 1} rules out every class: each has a cell "
            "of probability 0. A prior such as k2 leaves no cell at 0."
        )
    return probabilities


class SingleNetwork(Classifier):
    """A classifier that predicts as one network of tables and leaves does."""

    @property
    @abstractmethod
    def tables(self) -> Tables: ...

    @property
    @abstractmethod
    def likelihoods(self) -> Mapping[str, Likelihood]: ...

    def log_leaves(self, rows: Rows) -> Array | None:
        """Return the log likelihood of the observed leaves, by case and class."""
        logs = [read(rows.columns[n]) for n, read in self.likelihoods.items() if n in rows.columns]
        shape = rows.size, len(self.network.classes)
        return np.broadcast_to(sum(logs), shape) if logs else None

    def log_joint(self, rows: Rows, soft: Sequence[Factor] = ()) -> Array:
        joint, leaves = self.tables.log_joint(rows, soft), self.log_leaves(rows)
        return joint if leaves is None else joint + leaves

    def log_marginal(self, names: Sequence[str], case: Rows, soft: Sequence[Factor] = ()) -> Array:
        if (leaves := self.log_leaves(case)) is not None:
            soft = [*soft, Factor((self.network.target,), leaves)]
        return np.asarray(self.tables.log_marginal(names, case, soft)[0])


@dataclass(frozen=True, eq=False)
class KnownNetwork(SingleNetwork):
    """A network at fixed parameters."""

    network: Network
    known_tables: Tables
    known_likelihoods: Mapping[str, Likelihood]

    @property
    def tables(self) -> Tables:
        return self.known_tables

    @property
    def likelihoods(self) -> Mapping[str, Likelihood]:
        return self.known_likelihoods
