"""Exact leave-one-out for a user's model, whose language says which terms are observations."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from analytic.derivation.loo.observations import DERIVATIONS, LeaveOneOut, leave_one_out
from analytic.derivation.posterior import JointPosterior
from analytic.probing.effort import Effort, full_effort
from analytic.spec import Array, InputError
from analytic.spec.density import Density, Points, Transform, as_rows, count_of, repeated
from validation.checks.methods.derived import Derived
from validation.targets.target import Target

_HINTS = 64


class _Observations:
    """The log likelihoods of `target` at points of `model`, which may lack barren variables."""

    def __init__(self, target: Target, model: Target) -> None:
        self.target, self.model = target, model
        self.shapes = {
            n: v.shape[1:] for n, v in target.log_likelihoods(repeated(target.start, 1)).items()
        }

    def __call__(self, points: Points) -> Array:
        filled = {**repeated(self.target.start, count_of(points)), **points}
        return as_rows(self.target.log_likelihoods(filled))


class _WithoutObservation(Density):
    """The model without the likelihood of the observation that has this `number`."""

    def __init__(self, observations: _Observations, number: int) -> None:
        self._observations, self._number, model = observations, number, observations.model
        self.variables, self.start = model.variables, model.start
        self.cost, self.overhead = 2 * model.cost, 2 * model.overhead

    @property
    def transform(self) -> Transform | None:
        return self._observations.model.transform

    def log_density(self, points: Points) -> Array:
        return self.log_density_and_size(points)[0]

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        model, terms = self._observations.model, self._observations(points)
        if not model.observed:
            logs, sizes = model.log_density_and_size(points)
            return np.where(logs == -np.inf, logs, logs - terms[:, self._number]), sizes
        # Added up anew, since the term may be infinite.
        others = {
            f.name: f.log_terms(points) for f in model.factors if f.name not in model.observed
        }
        terms = np.hstack([as_rows(others), np.delete(terms, self._number, axis=1)])
        logs = np.where(np.any(terms == -np.inf, axis=1), -np.inf, terms.sum(axis=1))
        return logs, np.abs(terms).sum(axis=1)


def pointwise_loo(
    derived: Derived, effort: Effort
) -> tuple[LeaveOneOut, Mapping[str, tuple[int, ...]]]:
    """Return the results of all observations end to end, and each observed variable's shape."""
    core, model = derived.core, derived.core.model
    assert isinstance(model, Target)
    if core.unsolved:
        raise InputError(f"leave-one-out needs the whole posterior. {derived.obstacles[0]}")
    observations = _Observations(derived.target, model)
    if not observations.shapes:
        raise InputError(
            f"leave-one-out needs each observation's likelihood: {model.likelihood_advice}"
        )
    hints = model.scatter(_HINTS, np.random.default_rng(0))

    def without(number: int, budget: Effort) -> JointPosterior:
        budget.require(1)
        own = replace(budget, progress=Effort.progress)
        try:
            return JointPosterior.of(_WithoutObservation(observations, number), hints, own)
        except InputError as error:
            raise InputError(f"without observation {number}, {error}", code=error.code) from None
        finally:
            budget.spent = own.spent

    effort = replace(effort, most=DERIVATIONS * effort.scale * full_effort(model), spent=0.0)
    found = leave_one_out(core, observations, without, effort)
    if lost := np.sum(~np.isfinite(found.elpd)):
        raise InputError(
            f"the posterior was not derived without {lost:,} of the observations; try more effort"
        )
    return found, observations.shapes
