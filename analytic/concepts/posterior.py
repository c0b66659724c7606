"""The posterior over a finite hypothesis space: P(h | D), proportional to P(D | h) P(h).

Each label is wrong with the same probability, so a hypothesis's number of errors is sufficient.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from analytic.numerics.logspace import log
from analytic.numerics.mixture import Mixture
from analytic.spec import Array, InputError
from analytic.spec.hypotheses import HypothesisSpace


@dataclass(frozen=True, eq=False)
class HypothesisPosterior:
    """With probability `noise`, a label is not the true hypothesis's but one of the others."""

    space: HypothesisSpace
    prior: Array
    noise: float
    errors: Array
    examples: int = 0

    @classmethod
    def start(
        cls, space: HypothesisSpace, prior: str | ArrayLike = "uniform", noise: float = 0.0
    ) -> Self:
        """Return the belief before any example. `prior` is uniform, occam, or weights."""
        if not 0 <= noise < 1:
            raise InputError(f"the noise must be at least 0 and below 1, not {noise:g}")
        return cls(space, space.prior(prior), noise, np.zeros(len(space), dtype=int))

    def update(self, example: Any, label: Hashable) -> Self:
        """Return the belief after one more labelled example."""
        wrong = self.space.votes(example) != self.space.position(label)
        after = replace(self, errors=self.errors + wrong, examples=self.examples + 1)
        if not self.noise and not after.prior[after.errors == 0].any():
            raise InputError(
                f"no hypothesis fits the first {after.examples} examples; allow some label noise",
                code="no-hypothesis-fits",
            )
        return after

    def update_all(self, examples: Iterable[Any], labels: Iterable[Hashable]) -> Self:
        belief = self
        for example, label in zip(examples, labels, strict=True):
            belief = belief.update(example, label)
        return belief

    @property
    def _each_wrong_label(self) -> float:
        return self.noise / (len(self.space.labels) - 1)

    @property
    def log_likelihoods(self) -> Array:
        if not self.noise:
            return np.where(self.errors, -np.inf, 0.0)
        right = self.examples - self.errors
        return self.errors * math.log(self._each_wrong_label) + right * math.log1p(-self.noise)

    @property
    def mixture(self) -> Mixture[str]:
        return Mixture(self.space.names, log(self.prior)).reweighted(self.log_likelihoods)

    @property
    def probabilities(self) -> Array:
        return self.mixture.weights

    def log_evidence(self) -> float:
        return self.mixture.log_total

    @property
    def map(self) -> str:
        """The most probable hypothesis; of several, the first."""
        return self.space.names[int(self.mixture.log_weights.argmax())]

    @property
    def ml(self) -> str:
        """The hypothesis under which the data are most probable."""
        return self.space.names[int(self.log_likelihoods.argmax())]

    @property
    def version_space(self) -> list[str]:
        """The hypotheses that have made no error."""
        return [self.space.names[index] for index in np.flatnonzero(self.errors == 0).tolist()]

    def description_lengths(self) -> Array:
        """Return -log2 P(h) - log2 P(D | h), whose minimum is at `map`."""
        return -self.mixture.log_weights / math.log(2)

    def predict(self, example: Any) -> dict[Hashable, float]:
        """Return the probability of each label, averaged over hypotheses and noise."""
        votes = np.bincount(self.space.votes(example), self.probabilities, len(self.space.labels))
        shares = votes * (1 - self.noise) + (1 - votes) * self._each_wrong_label
        return dict(zip(self.space.labels, shares.tolist(), strict=True))

    def classify(self, example: Any) -> Hashable:
        """Return the Bayes optimal label, which need not be the MAP hypothesis's."""
        shares = self.predict(example)
        return max(shares, key=shares.__getitem__)
