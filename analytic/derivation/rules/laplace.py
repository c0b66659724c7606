"""Variables that are nearly Normal given the rest: crossed effects in a GLMM, or a latent GP.

Their Laplace approximation is only a proposal. Each node draws them from it, and is weighted by
the model's own density, so the result has none of its bias (Shephard and Pitt, 1997).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analytic.derivation.rules.collapse import Collapsed
from analytic.derivation.rules.hessian import SparseHessian
from analytic.derivation.rules.search import is_real
from analytic.derivation.rules.sparse_normal import SparseNormal
from analytic.probing.effort import Stopped
from analytic.probing.part import Metered, filled
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, joined, take

# The curvature is measured over this share of an sd: the longer if rounding spoils the shorter.
_CURVATURE_STEPS = (1e-5, 0.01)
# Lengths of Newton's step in sds: one that ends the climb, and one that needs a line search.
_CONVERGED, _LINE_SEARCH_FROM = 3e-3, 0.5
_MOST_STEPS, _USUAL_STEPS = 50, 4
_STEP_MULTIPLES = np.array([1 / 512, 1 / 64, 1 / 8, 0.4, 1, 3])
# In sds: where the climbs that look for a second mode start, and how near the first they must end.
_START_DISTANCES, _SAME_MODE = (2.0, -2.0, 4.0, -4.0), 0.01
_SMALLEST_BLOCK = 4
#: The fewest values of a density that the search for modes and the fit of a proposal take.
FEWEST_VALUES = 4_000


@dataclass(frozen=True, eq=False, kw_only=True)
class LaplaceConditional(SparseNormal):
    """A Normal at each row's conditional mode, with the curvature there as its precision."""

    step: float = _CURVATURE_STEPS[-1]

    family, method = "nearly normal", "a Laplace approximation, corrected by importance weights"

    @property
    def evaluations(self) -> int:
        return _USUAL_STEPS * self.hessian.evaluations

    def refit(self, density: Metered, points: Points) -> Self:
        """Climb from between 0 and the last mode, which may itself overflow at these points."""
        start = self._highest(density, points, 0 * self.mean, self.mean)
        return replace(self, mean=start)._climbed(density, points)

    def _climbed(self, density: Metered, points: Points) -> Self:
        """Climb to each row's mode by Newton's method. A row that does not get there has none."""
        found, rows = replace(self, pivots=self.pivots + np.nan), np.arange(len(self))
        current = self
        for _ in range(_MOST_STEPS):
            at = take(points, rows)
            fitted = current._newton_step(density, at, self.step * current.widths)
            distances = np.sqrt(-2 * fitted.terms(self._split(current.mean))[0].sum(axis=1))
            (far,) = np.nonzero(distances > _LINE_SEARCH_FROM)
            fitted.mean[far] = self._highest(
                density, take(at, far), current.mean[far], fitted.mean[far]
            )
            done, going = distances < _CONVERGED, distances >= _CONVERGED
            # Steps of the wrong lengths may be why no factor was found.
            again = np.isnan(distances) & (np.min(fitted.widths / current.widths, axis=1) < 0.5)
            fitted.mean[again], going = current.mean[again], going | again
            found = found.updated(rows[done], fitted.rows(done)) if done.any() else found
            if not going.any():
                break
            current, rows = fitted.rows(going), rows[going]
        return replace(found, settled=np.ones(len(self), dtype=bool))

    def _highest(self, density: Metered, points: Points, origins: Array, ends: Array) -> Array:
        """Return the best of a few points on each line from an origin through its end."""
        if not len(origins):
            return origins
        tried = origins + _STEP_MULTIPLES[:, None, None] * (ends - origins)
        logs = density.log_density(joined(*({**points, **self._split(each)} for each in tried)))
        best = np.fmax(logs, -np.inf).reshape(len(tried), -1).argmax(axis=0)
        return tried[best, np.arange(len(best))]

    def has_one_mode(self, density: Metered, points: Points, rng: np.random.Generator) -> bool:
        """Whether the log density is concave on the way from far starts, which all lead here."""
        for distance in _START_DISTANCES:
            start = self._joined(self.at(distance * rng.normal(size=self.mean.shape)))
            other = replace(self, mean=start)._climbed(density, points)
            gaps = other.terms(self._split(self.mean))[0].sum(axis=1)
            if not np.all(gaps > -(_SAME_MODE**2) / 2):
                return False
        return True


class LaplaceMarginal(Collapsed):
    """The Laplace approximation of the other variables' density (Tierney and Kadane, 1986)."""

    def require_one_mode(self, points: Points) -> None:
        """Raise if the block may have a second mode, which the weights would not show."""
        (conditional,), centred = self.given(filled(self, points, count_of(points)))
        assert isinstance(conditional, LaplaceConditional)
        if not conditional.has_one_mode(self.source, centred, np.random.default_rng(0)):
            names = ", ".join(conditional.variables)
            raise Stopped(
                f"the conditional of {names} may have several modes: not all climbs reach one"
            )


def laplace_marginal(
    density: Metered, around: Points, rng: np.random.Generator
) -> LaplaceMarginal | None:
    """Approximate the largest real variables that are log-concave together. One must be left."""
    if any(variable.discrete for variable in density.variables.values()):
        return None
    sizes = {name: variable.size for name, variable in density.variables.items()}
    members: dict[str, FreeVariable] = {}
    found = None
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        if not is_real(density.variables[name]) or len(members) == len(sizes) - 1:
            continue
        larger = members | {name: density.variables[name]}
        if sum(sizes[each] for each in larger) < _SMALLEST_BLOCK:
            break
        if not (hessian := SparseHessian.of(density, larger, around)):
            continue
        guess, pair = LaplaceConditional.guess(hessian, take(around, 0)), take(around, slice(2))
        if guess.evaluations * density.cost * FEWEST_VALUES > density.effort.most:
            break
        for step in _CURVATURE_STEPS if hessian.by_gradient else _CURVATURE_STEPS[1:]:
            block = replace(guess, step=step).given(density, pair)
            if block.proper.all() and block.has_one_mode(density, pair, rng):
                members, found = larger, LaplaceMarginal(density, [block.rows(slice(1))])
                break
    return found
