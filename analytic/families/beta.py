"""Beta and Dirichlet beliefs about probabilities."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analytic.families.base import Family, Stated, parameter
from analytic.families.statistics import Sums
from analytic.numerics import dirichlet
from analytic.numerics.logspace import special, stats
from analytic.spec import Array, Frozen, InputError
from analytic.spec.observations import Conditions, Observations, require

_WEIGHTS = {"flat": 1.0, "jeffreys": 0.5, "haldane": 0.0}
_NAMED = {name: {"alpha": weight, "beta": weight} for name, weight in _WEIGHTS.items()}
# When trials go on until enough have succeeded, the Fisher information is another.
_NAMED_FOR_WAITING = _NAMED | {"jeffreys": {"alpha": 0, "beta": 0.5}}


def _log_choose(total: Array, chosen: Array) -> float:
    return float(-np.sum(np.log1p(total) + special.betaln(total - chosen + 1, chosen + 1)))


@dataclass(frozen=True, kw_only=True, eq=False)
class _Beta(Family):
    alpha: float = parameter("positive", "power")
    beta: float = parameter("positive", "power")
    example = {"alpha": 2, "beta": 3}
    discrete = True
    named = _NAMED
    summaries = (("n", "sum"),)

    def _updated(self, statistics: Sums) -> Self:
        successes, failures = statistics.totals
        return replace(self, alpha=self.alpha + successes, beta=self.beta + failures)

    def log_normaliser(self) -> float:
        return float(special.betaln(self.alpha, self.beta))

    def marginals(self) -> dict[str, Frozen]:
        return {"p": stats.beta(self.alpha, self.beta)}


class BetaBernoulli(_Beta):
    """p ~ Beta(alpha, beta); each x is 1 with probability p, else 0."""

    name = "beta-bernoulli"

    def _from_summary(self, stated: Stated) -> Sums:
        return Sums.of(stated["sum"], stated["n"] - stated["sum"])

    def _summarise(self, seen: Observations) -> Sums:
        require(seen.values <= 1, seen.values, "each observation must be 0 or 1")
        return Sums.of(seen.values.sum(), len(seen) - seen.values.sum())

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.bernoulli(self.alpha / (self.alpha + self.beta))


class BetaBinomial(_Beta):
    """p ~ Beta(alpha, beta); x counts the successes in a number of trials."""

    name = "beta-binomial"
    conditions = ("trials",)

    def _from_summary(self, stated: Stated) -> Sums:
        # `n` counts the trials. The evidence depends on how they were grouped.
        return Sums.of(stated["sum"], stated["n"] - stated["sum"], log_base=np.nan)

    def _summarise(self, seen: Observations) -> Sums:
        successes, trials = seen.values, seen.trials
        if trials is None:
            raise InputError("beta-binomial needs the number of trials")
        require((trials >= 0) & (trials == np.round(trials)), trials, "trials must be a count")
        if (excess := successes > trials).any():
            at = excess.argmax()
            raise InputError(
                f"{successes[at]:.0f} successes in {trials[at]:.0f} trials are impossible "
                f"(entry {at + 1})"
            )
        failures = (trials - successes).sum()
        return Sums.of(successes.sum(), failures, log_base=_log_choose(trials, successes))

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.betabinom(given.get("trials", 1), self.alpha, self.beta)


class BetaGeometric(_Beta):
    """p ~ Beta(alpha, beta); x counts the trials up to and including the first success."""

    name = "beta-geometric"
    named = _NAMED_FOR_WAITING

    def _from_summary(self, stated: Stated) -> Sums:
        return Sums.of(stated["n"], stated["sum"] - stated["n"])

    def _summarise(self, seen: Observations) -> Sums:
        require(seen.values >= 1, seen.values, "a number of trials must be at least 1")
        return Sums.of(len(seen), seen.values.sum() - len(seen))

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.betanbinom(1, self.alpha, self.beta, loc=1)


@dataclass(frozen=True, kw_only=True, eq=False)
class BetaNegativeBinomial(_Beta):
    """p ~ Beta(alpha, beta); x counts the failures before a known number of successes."""

    known_successes: float = parameter("whole")
    name = "beta-negative-binomial"
    example = {"alpha": 2, "beta": 3, "known_successes": 4}
    named = _NAMED_FOR_WAITING

    def _from_summary(self, stated: Stated) -> Sums:
        return Sums.of(self.known_successes * stated["n"], stated["sum"], log_base=np.nan)

    def _summarise(self, seen: Observations) -> Sums:
        failures, successes = seen.values, self.known_successes
        log_base = _log_choose(failures + successes - 1, failures)
        return Sums.of(successes * len(seen), failures.sum(), log_base=log_base)

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.betanbinom(self.known_successes, self.alpha, self.beta)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Dirichlet(Family):
    alpha: Array = parameter("positives", "power")
    example = {"alpha": [1, 2, 3]}
    discrete = True
    named = _NAMED
    summaries = (("counts",),)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width < 2:
            raise InputError("alpha needs a weight for each of at least 2 levels")

    def _updated(self, statistics: Sums) -> Self:
        return replace(self, alpha=self.alpha + statistics.totals)

    def log_normaliser(self) -> float:
        return float(dirichlet.log_beta(self.alpha))

    def marginals(self) -> dict[str, Frozen]:
        return {"p": stats.dirichlet(self.alpha)}


class DirichletCategorical(_Dirichlet):
    """p ~ Dirichlet(alpha); x is a level, numbered from 0. The evidence is the sequence's."""

    name = "dirichlet-categorical"

    def _from_summary(self, stated: Stated) -> Sums:
        return Sums.of(*stated["counts"])

    def _summarise(self, seen: Observations) -> Sums:
        require(seen.values < self.width, seen.values, f"a level must be below {self.width}")
        return Sums(np.bincount(seen.values.astype(int), minlength=self.width).astype(float))

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.rv_discrete(values=(np.arange(self.width), dirichlet.mean(self.alpha)))()


class DirichletMultinomial(_Dirichlet):
    """p ~ Dirichlet(alpha); x is a row of counts by level. The evidence is the counts'."""

    name = "dirichlet-multinomial"
    multivariate = True

    def _from_summary(self, stated: Stated) -> Sums:
        return Sums.of(*stated["counts"], log_base=np.nan)

    def _summarise(self, seen: Observations) -> Sums:
        counts = seen.values
        orderings = (
            special.gammaln(counts.sum(axis=1) + 1).sum() - special.gammaln(counts + 1).sum()
        )
        return Sums(counts.sum(axis=0), float(orderings))

    def conditions_of(self, new: Observations) -> Conditions:
        return {"trials": new.values[0].sum()}

    def _predictive(self, given: Conditions) -> Frozen:
        return stats.dirichlet_multinomial(self.alpha, given.get("trials", 1))
