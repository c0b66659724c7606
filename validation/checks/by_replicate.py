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

# How far from 0 the log of a replicate's total mass may be, since its sum or integral is cut off.
_NORMALISED = 1e-8
# A CDF shows nothing beyond about 1e-8. So densities are compared at the quantiles of this tail
# probability, and so many times as far from the median.
_TAIL_LEVEL, _FURTHER = 1e-10, 3
# The relative error of a log density that the rounding of a claim's parameters may cause.
_SLACK = 1e-7
# The tolerance of the derivation at each far value. A wrong tail is off by more, in the log.
_TAIL_TOLERANCE = 0.01


class WithReplicate(Target):
    """A model with one more unknown, `name`: a replicate of one `unit` of an observed variable.

    The replicate's marginal posterior is the predictive. `posterior` is the complete derivation of
    the original model, and `scattered` are points of that model.
    """

    def __init__(
        self,
        posterior: Derivation,
        observed: Observed,
        unit: tuple[int, ...],
        name: str,
        scattered: Points,
    ) -> None:
        original, derived = posterior.quickest, posterior.posterior
        assert derived
        self.without, self.observed_variable, self.name = posterior, observed, name
        self._original, self._unit, self.scattered = original, unit, scattered
        self.language, self.overhead = original.language, original.overhead
        low, high = (bound[unit] for bound in observed.variable.bounds)
        variable = replace(observed.variable, shape=low.shape, low=low, high=high, coords={})
        # A bound that the data set is declared, or it would seem to move with the replicate.
        self.variables = {**with_bounds(original.variables, derived.bounds), name: variable}
        self.start = {**derived.whole.base, name: np.asarray(observed.data[unit], dtype=float)}
        start = repeated(self.start, 1)
        self.cost = original.cost + observed.log_likelihoods(start, start[name])[0].size

    def log_density(self, points: Points) -> Array:
        return self.log_density_and_size(points)[0]

    @np.errstate(all="ignore")
    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        logs, sizes = self._original.log_density_and_size(points)
        blocks = batches(count_of(points), self.cost)
        own, own_sizes = np.concatenate([self._terms(take(points, b)) for b in blocks], axis=1)
        return np.where(logs == -np.inf, -np.inf, logs + own), sizes + own_sizes

    def _terms(self, points: Points) -> Array:
        if not count_of(points):
            return np.zeros((2, 0))
        units = self.observed_variable.data.shape[: len(self._unit)]
        columns = self.observed_variable.log_likelihoods(points, points[self.name])
        spread = (np.broadcast_to(column, (len(column), *units)) for column in columns)
        return np.array([np.moveaxis(column, 0, -1)[self._unit] for column in spread])

    def scatter(self, count: int, rng: np.random.Generator) -> Points:
        points = take(self.scattered, rng.permutation(count_of(self.scattered))[:count])
        return repeated(self.start, count_of(points)) | points


class Replicate:
    """Judges a claimed predictive against the derived marginal of `model`'s replicate."""

    def __init__(self, model: WithReplicate, inquiry: Inquiry) -> None:
        self._model, self._inquiry = model, inquiry
        self.derivation = Derivation(model, inquiry.rng, effort=inquiry.effort)

    def _log_evidence_ratio(self, derivation: Derivation) -> tuple[float, float] | None:
        """Return the log evidence of `derivation` less the original model's, and its error."""
        before, after = self._model.without.posterior, derivation.posterior
        if not before or not after or before.log_evidence is None or after.log_evidence is None:
            return None
        error = _NORMALISED + self._model.without.error + derivation.error
        return after.log_evidence - before.log_evidence, error

    def judge(self, claims: Mapping[str, Marginal]) -> list[Finding]:
        (claim,) = claims.values()
        log_ratio = self._log_evidence_ratio(self.derivation)
        # A replicate integrates to 1, unless the likelihood is censored or lacks a constant.
        if not (
            abs(log_ratio[0]) <= log_ratio[1]
            if log_ratio
            else self._model.observed_variable.normalised
        ):
            return []
        bulk = self.derivation.judge(claim) if log_ratio else None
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
            if (log_ratio := self._log_predictive(value)) is None:
                continue
            with quiet():
                claimed = float((dist.logpmf if claim.discrete else dist.logpdf)(value))
            right, error = log_ratio
            slack = (1e-4 if claim.single_precision else _SLACK) * (1 + abs(right))
            if max(right, claimed) > -UNDERFLOW and not abs(right - claimed) <= error + slack:
                return f"the log density at {value:.9g} is {right:.9g}, not {claimed:.9g}"
        return None

    def _log_predictive(self, value: Array) -> tuple[float, float] | None:
        model = self._model
        state = {**model.start, model.name: value}
        given = Given(model, state, model.scattered)
        if not np.isfinite(given.log_density(model.scattered)).any():
            return None
        return self._log_evidence_ratio(
            Derivation(
                given, self._inquiry.rng, effort=self._inquiry.effort, tolerance=_TAIL_TOLERANCE
            )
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
