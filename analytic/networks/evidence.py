"""Answers given one case: soft evidence, any joint distribution, and the odds step by step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analytic.networks.classifier import Classifier, Posterior, class_probabilities
from analytic.numerics.elimination import Factor
from analytic.numerics.logspace import log, normalise
from analytic.spec import Array, InputError, Network, Rows


def soft_factor(name: str, likelihoods: Array) -> Factor:
    """Return the evidence that has these `likelihoods` under the states of a node."""
    return Factor((name,), log(likelihoods)[None])


@dataclass(frozen=True, eq=False)
class WithSoftEvidence(Posterior):
    """A classifier to which `factors` are known in every case."""

    network: Network
    inner: Classifier
    factors: Sequence[Factor]

    def log_marginal(self, names: Sequence[str], case: Rows, soft: Sequence[Factor] = ()) -> Array:
        return self.inner.log_marginal(names, case, [*self.factors, *soft])

    def log_joint(self, rows: Rows, soft: Sequence[Factor] = ()) -> Array:
        return self.inner.log_joint(rows, [*self.factors, *soft])

    def log_evidence(self) -> None:
        return None

    def draw(self, rng: np.random.Generator) -> Classifier:
        assert isinstance(self.inner, Posterior)
        return WithSoftEvidence(self.network, self.inner.draw(rng), self.factors)


def conditional(
    classifier: Classifier, names: Sequence[str], case: Rows, soft: Sequence[Factor]
) -> Array:
    """Return P(`names` | the evidence), with an axis for each name."""
    logs = classifier.log_marginal(names, case, soft)
    if not np.isfinite(logs).any():
        raise InputError("this evidence is impossible: its probability is 0")
    return normalise(logs.ravel()).reshape(logs.shape)


@dataclass(frozen=True, eq=False)
class RunningOdds:
    """The log odds of one class against another: at first, and after each observation."""

    logs: Array

    @property
    def prior(self) -> float:
        return float(np.exp(self.logs[0]))

    @property
    def posterior(self) -> float:
        return float(np.exp(self.logs[-1]))

    @property
    def ratios(self) -> Array:
        """Each observation's likelihood ratio, given those before it."""
        with np.errstate(invalid="ignore", over="ignore"):
            return np.exp(np.diff(self.logs))


@dataclass(frozen=True, eq=False)
class RunningJoints:
    """log P(class, the evidence so far), by stage and class. The first stage has no evidence."""

    logs: Array

    @classmethod
    def of(cls, classifier: Classifier, case: Rows, soft: Sequence[Factor]) -> "RunningJoints":
        """Take in the columns of one `case` in their order, and then the soft evidence."""
        columns, target = list(case.columns.items()), [classifier.network.target]
        stages = [(Rows(1, dict(columns[:k])), soft[:0]) for k in range(len(columns) + 1)]
        stages += [(case, soft[: k + 1]) for k in range(len(soft))]
        return cls(np.array([classifier.log_marginal(target, *stage) for stage in stages]))

    @property
    def probabilities(self) -> Array:
        """Each class's probability given all the evidence."""
        return class_probabilities(self.logs[-1:])[0]

    def odds(self, of: int, against: int) -> RunningOdds:
        with np.errstate(invalid="ignore"):
            return RunningOdds(self.logs[:, of] - self.logs[:, against])
