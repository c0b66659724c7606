"""The exact predictive of one unit, from the model with its replicate as one more unknown."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from analytic.numerics.batches import batches
from analytic.numerics.quiet import quiet
from analytic.numerics.tolerances import UNDERFLOW
from analytic.probing.support import with_bounds
from analytic.spec import Array
from analytic.spec.density import Points, count_of, repeated, take
from validation.checks.finding import Finding
from validation.checks.inquiry import Inquiry
from validation.checks.methods.by_derivation import Derivation
from validation.checks.methods.given import Given
from validation.core.check import Verdict
from validation.mcmc.marginals import Marginal
from validation.targets.target import Observed, Target

# A sum over the replicate stops where the rest is negligible, and a quadrature likewise.
_NORMALISED = 1e-8
# A CDF shows nothing beyond about 1e-8, so densities are compared at these tail levels.
_TAIL_LEVEL, _FURTHER = 1e-10, 3
# Relative to the depth: what a claim's parameters may carry from the formula that gave them.
_SLACK = 1e-7
# Each far value takes a derivation, and a wrong tail is off by more than this in the log.
_IN_A_TAIL = 0.01


class _Replicated(Target):
    """The model of `posterior` with one more unknown, `name`: a replicate of one unit.

    Its marginal posterior is the predictive. `scattered` are points of the model.
    """

    def __init__(
        self,
        posterior: Derivation,
        observed: Observed,
        unit: tuple[int, ...],
        name: str,
        scattered: Points,
    ) -> None:
        whole, derived = posterior.quickest, posterior.posterior
        assert derived
        self._whole, self._observed, self._unit, self._name = whole, observed, unit, name
        self._scattered, self.language, self.overhead = scattered, whole.language, whole.overhead
        low, high = (bound[unit] for bound in observed.variable.bounds)
        variable = replace(observed.variable, shape=low.shape, low=low, high=high, coords={})
        # Beside a replicate, a bound that the data set would seem to move.
        self.variables = {**with_bounds(whole.variables, derived.bounds), name: variable}
        self.start = {**derived.whole.base, name: np.asarray(observed.data[unit], dtype=float)}
        start = repeated(self.start, 1)
        self.cost = whole.cost + observed.log_likelihoods(start, start[name])[0].size

    def log_density(self, points: Points) -> Array:
        return self.log_density_and_size(points)[0]

    @np.errstate(all="ignore")
    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        logs, sizes = self._whole.log_density_and_size(points)
        blocks = batches(count_of(points), self.cost)
        own, own_sizes = np.concatenate([self._terms(take(points, b)) for b in blocks], axis=1)
        return np.where(logs == -np.inf, -np.inf, logs + own), sizes + own_sizes

    def _terms(self, points: Points) -> Array:
        if not count_of(points):
            return np.zeros((2, 0))
        units = self._observed.data.shape[: len(self._unit)]
        columns = self._observed.log_likelihoods(points, points[self._name])
        spread = (np.broadcast_to(column, (len(column), *units)) for column in columns)
        return np.array([np.moveaxis(column, 0, -1)[self._unit] for column in spread])

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        points = take(self._scattered, rng.permutation(count_of(self._scattered))[:count])
        return repeated(self.start, count_of(points)) | points


class Replicate:
    """`posterior` is the complete derivation of the model without the replicate."""

    def __init__(
        self,
        posterior: Derivation,
        observed: Observed,
        unit: tuple[int, ...],
        name: str,
        scattered: Points,
        inquiry: Inquiry,
    ) -> None:
        self._posterior, self._name, self._scattered = posterior, name, scattered
        self._inquiry, self._normalised = inquiry, observed.normalised
        self._model = _Replicated(posterior, observed, unit, name, scattered)
        self.derivation = Derivation(self._model, inquiry.rng, effort=inquiry.effort)

    def _gain(self, derivation: Derivation) -> tuple[float, float] | None:
        """Return by how much its log evidence exceeds the model's, and the error in that."""
        before, after = self._posterior.posterior, derivation.posterior
        if not before or not after or before.log_evidence is None or after.log_evidence is None:
            return None
        error = _NORMALISED + self._posterior.error + derivation.error
        return after.log_evidence - before.log_evidence, error

    def judge(self, claims: Mapping[str, Marginal]) -> list[Finding]:
        (claim,) = claims.values()
        gain = self._gain(self.derivation)
        # A replicate integrates to 1, unless the likelihood is censored or lacks a constant.
        if not (abs(gain[0]) <= gain[1] if gain else self._normalised):
            return []
        bulk = self.derivation.judge(claim) if gain else None
        # A density check has been to the tails already. Single values can refute a claim even
        # where the whole predictive is out of reach.
        settled = bulk and (bulk.at_draws or not bulk.holds)
        if settled or claim.shape or not (fault := self._fault_in_tails(claim)):
            return [bulk] if bulk else []
        if bulk is None:
            return [Finding(Verdict.DISAGREE, fault, claims=claims)]
        detail = f"the claim is right in the bulk only: {fault}"
        return [replace(bulk, verdict=Verdict.DISAGREE, detail=detail)]

    def _fault_in_tails(self, claim: Marginal) -> str | None:
        """The predictive density of a value is the evidence with it, over that without it."""
        dist = claim.scipy
        for value in _far_values(claim):
            if (gain := self._log_predictive(value)) is None:
                continue
            with quiet():
                claimed = float((dist.logpmf if claim.discrete else dist.logpdf)(value))
            right, error = gain
            slack = (1e-4 if claim.single_precision else _SLACK) * (1 + abs(right))
            if max(right, claimed) > -UNDERFLOW and not abs(right - claimed) <= error + slack:
                return f"the log density at {value:.9g} is {right:.9g}, not {claimed:.9g}"
        return None

    def _log_predictive(self, value: Array) -> tuple[float, float] | None:
        state = {**self._model.start, self._name: value}
        given = Given(self._model, state, self._scattered)
        tried = {**repeated(state, count_of(self._scattered)), **self._scattered}
        if not np.isfinite(self._model.log_density(tried)).any():
            return None
        return self._gain(
            Derivation(given, self._inquiry.rng, effort=self._inquiry.effort, tolerance=_IN_A_TAIL)
        )


def _far_values(claim: Marginal) -> Array:
    """Return values far out in each tail, and beyond each bound that the claim states."""
    middle, (low, high) = claim.at(0.5), claim.bounds()
    ends = claim.quantiles([_TAIL_LEVEL, 1 - _TAIL_LEVEL])
    further = np.clip(middle + _FURTHER * (ends - middle), low, high)
    if claim.discrete:
        values = np.r_[ends, further, low - 1, high + 1]
    else:
        values = np.r_[ends, further, low - (middle - low) / 1e3, high + (high - middle) / 1e3]
        # Beside a bound, a value keeps too few digits of its distance from it.
        values = values[~np.isclose(values, low, 1e-6, 0) & ~np.isclose(values, high, 1e-6, 0)]
    return np.unique(values[np.isfinite(values)])
