"""Variables that are nearly Normal given the rest: crossed effects in a GLMM, or a latent GP.

Their Laplace approximation is only a proposal. Each node draws them from it, and is weighted by
the model's own density, so the result has none of its bias (Shephard and Pitt, 1997).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from analytic.derivation.rules.collapse import Collapsed
from analytic.derivation.rules.hessian import SparseHessian
from analytic.derivation.rules.search import is_real
from analytic.derivation.rules.sparse_normal import SparseNormal
from analytic.numerics.batches import batches
from analytic.probing.effort import Stopped
from analytic.probing.part import Metered, filled
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, count_of, joined, take

# The curvature is measured over this share of an sd.
_STEP = 0.01
# Newton's method ends at a step of so many sds. One of over the second length is searched along.
_CONVERGED, _LONG, _MOST_STEPS, _USUAL_STEPS = 1e-4, 0.5, 50, 4
_LENGTHS = np.array([1 / 512, 1 / 64, 1 / 8, 0.4, 1, 3])
# The climbs that look for a second mode start so many sds away. They must end within the last.
_STARTS, _SAME_MODE = (2.0, -2.0, 4.0, -4.0), 0.01
# The proposal's heavy tails cost about the inverse of this in Kullback-Leibler divergence.
_NEARLY_NORMAL = 60
# Variables are added to the block for as long as more parameters than this are left.
_FEW_LEFT, _SMALLEST = 8, 4


@dataclass(frozen=True, eq=False, kw_only=True)
class LaplaceConditional(SparseNormal):
    family, method = "nearly normal", "a Laplace approximation, corrected by importance weights"

    @property
    def evaluations(self) -> int:
        return _USUAL_STEPS * self.hessian.evaluations

    def refit(self, density: Metered, points: Points) -> Self:
        """Climb to each row's mode by Newton's method. A row that does not get there has none."""
        found, rows = replace(self, pivots=self.pivots + np.nan), np.arange(len(self))
        current = self
        for _ in range(_MOST_STEPS):
            at = take(points, rows)
            fitted = current._newton_step(density, at, _STEP * current.widths)
            distances = np.sqrt(-2 * fitted.terms(self._split(current.mean))[0].sum(axis=1))
            (far,) = np.nonzero(distances > _LONG)
            fitted.mean[far] = self._highest(
                density, take(at, far), current.mean[far], fitted.mean[far]
            )
            done, going = distances < _CONVERGED, distances >= _CONVERGED
            found = found.updated(rows[done], fitted.rows(done)) if done.any() else found
            if not going.any():
                break
            current, rows = fitted.rows(going), rows[going]
        return replace(found, settled=np.ones(len(self), dtype=bool))

    def _highest(self, density: Metered, points: Points, origins: Array, ends: Array) -> Array:
        if not len(origins):
            return origins
        tried = origins + _LENGTHS[:, None, None] * (ends - origins)
        logs = density.log_density(joined(*({**points, **self._split(each)} for each in tried)))
        best = np.fmax(logs, -np.inf).reshape(len(tried), -1).argmax(axis=0)
        return tried[best, np.arange(len(best))]

    def has_one_mode(self, density: Metered, points: Points, rng: np.random.Generator) -> bool:
        """Whether the log density is concave on the way from far starts, which all lead here."""
        for distance in _STARTS:
            start = self._joined(self.at(distance * rng.normal(size=self.mean.shape)))
            other = replace(self, mean=start).refit(density, points)
            gaps = other.terms(self._split(self.mean))[0].sum(axis=1)
            if not np.all(gaps > -(_SAME_MODE**2) / 2):
                return False
        return True


class LaplaceMarginal(Collapsed):
    """The Laplace approximation of the other variables' density (Tierney and Kadane, 1986)."""

    def completed(self, points: Points, levels: Array) -> tuple[Points, Array, Array]:
        """Add a draw of the block for each row of uniform `levels`.

        Also return the log of the density over that of the draw, and the size of its terms.
        """
        parts, logs = [], []
        # Normal scores with longer tails, since a log-concave density's may be exponential.
        scale, scores = (_NEARLY_NORMAL * levels.shape[1]) ** 0.25, special.ndtri(levels)
        for rows in batches(len(levels), self.footprint):
            at = filled(self, take(points, rows), rows.stop - rows.start)
            (conditional,), at = self.given(at)
            assert isinstance(conditional, LaplaceConditional)
            at |= conditional.at(scale * np.sinh(scores[rows] / scale))
            proposal = np.log(conditional.pivots / (2 * np.pi)) / 2 - scores[rows] ** 2 / 2
            proposal -= np.log(np.cosh(scores[rows] / scale))
            joint, sizes = self.source.log_density_and_size(at)
            parts.append(at)
            logs.append([joint - proposal.sum(axis=1), sizes])
        ratios, sizes = np.hstack(logs)
        return joined(*parts), ratios, sizes

    def require_one_mode(self, points: Points) -> None:
        """The weights would not show a mode that the approximation never reaches."""
        (conditional,), centred = self.given(filled(self, points, count_of(points)))
        assert isinstance(conditional, LaplaceConditional)
        if not conditional.has_one_mode(self.source, centred, np.random.default_rng(0)):
            names = ", ".join(conditional.variables)
            raise Stopped(
                f"the conditional of {names} is not log-concave, so it may have other modes"
            )


def laplace_marginal(
    density: Metered, around: Points, rng: np.random.Generator
) -> LaplaceMarginal | None:
    """Approximate the largest real variables that are log-concave together, but not all."""
    if any(variable.discrete for variable in density.variables.values()):
        return None
    sizes = {name: variable.size for name, variable in density.variables.items()}
    members: dict[str, FreeVariable] = {}
    found = None
    for name in sorted(sizes, key=lambda name: -sizes[name])[:-1]:
        left = sum(size for other, size in sizes.items() if other not in members)
        if not is_real(density.variables[name]) or (found and left <= _FEW_LEFT):
            continue
        larger = members | {name: density.variables[name]}
        if sum(sizes[each] for each in larger) < _SMALLEST:
            break
        if not (hessian := SparseHessian.of(density, larger, around)):
            continue
        block = LaplaceConditional.guess(hessian, take(around, 0)).given(
            density, take(around, slice(2))
        )
        if block.proper.all() and block.has_one_mode(density, take(around, slice(2)), rng):
            members, found = larger, LaplaceMarginal(density, [block.rows(slice(1))])
    return found
