"""Completes each node with a draw of a block from its Laplace approximation, and weighs it.

Any Normal that depends only on the node is a valid proposal. So where a polynomial in the node's
coordinates gives nearly the Laplace approximation, it replaces Newton's method.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg, special

from analytic.derivation.integrals.qmc.proposal import Proposal, sobol
from analytic.derivation.rules.laplace import LaplaceConditional, LaplaceMarginal
from analytic.numerics.batches import batches
from analytic.numerics.polynomials import highest_degree, monomials
from analytic.probing.part import filled
from analytic.probing.unconstrained import Unconstrained
from analytic.spec import Array
from analytic.spec.density import Points, joined, take

# The proposal's heavy tails cost about the inverse of this in Kullback-Leibler divergence.
_TAIL_LIGHTNESS = 60
# The polynomial is fitted at nodes that are wider than the posterior.
_FIT_NODES, _FIT_WIDENING, _NODES_PER_TERM = 768, 1.4, 5
# At other nodes, the mean squared log ratio of its Normal to Laplace's must be small.
_TEST_NODES, _LARGEST_MISFIT = 64, 0.02
# Beyond this many sds a coordinate grows only as its log.
_LINEAR_SDS = 3.0
# About this share of the nodes lies beyond the polynomial's reach.
_SHARE_BY_NEWTON = 0.01


@dataclass(frozen=True, eq=False)
class Completion:
    """The block's Normal proposal at any node: its mean and the factors of its precision.

    A polynomial gives them within the box `reach`. Newton's method gives them outside, and
    everywhere if there are no `coefficients`.
    """

    space: Unconstrained
    density: LaplaceMarginal
    proposal: Proposal
    degree: int = 0
    coefficients: Array | None = None
    reach: Array | None = None

    @classmethod
    def fitted(cls, space: Unconstrained, density: LaplaceMarginal, proposal: Proposal) -> Self:
        """Fit the polynomial by weighted least squares, and keep it if it predicts well."""
        plain, main = cls(space, density, proposal), proposal.maps[0]
        scores = special.ndtri(sobol(space.size, 0, _FIT_NODES + _TEST_NODES, [4]))
        scores[:, :_FIT_NODES] *= _FIT_WIDENING
        free = main.points(main.inverse(scores)[0]).T
        exact, coordinates = plain._conditionals(space.points(free), free), plain._coordinates(free)
        if len(rows := np.flatnonzero(exact.proper[:_FIT_NODES])) < _FIT_NODES / 2:
            return plain
        degree = highest_degree(space.size, len(rows) / _NODES_PER_TERM)
        # The outermost nodes count least, so that they cannot spoil the fit within.
        roots = np.exp(-np.sum(scores[:, rows] ** 2, axis=0) / 8)[:, None]
        values = np.hstack([exact.mean, np.log(exact.pivots), exact.lower])[rows]
        terms = monomials(coordinates[:, rows], degree).T
        coefficients = linalg.lstsq(terms * roots, values * roots, lapack_driver="gelsy")[0]
        reach = np.quantile(coordinates[:, rows], [0.004, 0.996], axis=1)[..., None]
        found = replace(plain, degree=degree, coefficients=coefficients, reach=reach)
        tried, exact = free[_FIT_NODES:], exact.rows(slice(_FIT_NODES, None))
        near = found._conditionals(space.points(tried), tried)
        draws = near.draw(np.random.default_rng(0))
        gaps = near.log_density_and_size(draws)[0] - exact.log_density_and_size(draws)[0]
        return found if np.nanmean(gaps**2) < _LARGEST_MISFIT else plain

    @property
    def cost(self) -> float:
        if self.coefficients is None:
            return self.density.cost
        return (
            self.density.source.cost
            + self.coefficients.shape[1]
            + _SHARE_BY_NEWTON * self.density.cost
        )

    def _coordinates(self, free: Array) -> Array:
        return np.arcsinh(self.proposal.maps[0].coordinates(free.T) / _LINEAR_SDS)

    def _conditionals(self, points: Points, free: Array) -> LaplaceConditional:
        (block,), inside = self.density.blocks, np.zeros(len(free), dtype=bool)
        assert isinstance(block, LaplaceConditional)
        found = block.rows(np.zeros(len(free), dtype=int))
        if self.coefficients is not None and self.reach is not None:
            coordinates = self._coordinates(free)
            inside = np.all((self.reach[0] < coordinates) & (coordinates < self.reach[1]), axis=0)
            values = monomials(coordinates, self.degree).T @ self.coefficients
            mean, logs, lower = np.split(values, [block.scores, 2 * block.scores], axis=1)
            found = replace(
                found, mean=mean, pivots=np.exp(logs), lower=np.ascontiguousarray(lower)
            )
        (others,) = np.nonzero(~inside)
        for rows in batches(len(others), self.density.footprint) if len(others) else ():
            at = filled(self.density, take(points, others[rows]), rows.stop - rows.start)
            found = found.updated(others[rows], block.given(self.density.source, at))
        return found

    def __call__(self, points: Points, free: Array, levels: Array) -> tuple[Points, Array, Array]:
        """Add a draw of the block to each node, from a row of uniform `levels`.

        Also return the log of the density over that of the draw, and the size of its terms.
        """
        density, parts, logs = self.density, [], []
        # Normal scores with longer tails, since a log-concave density's may be exponential.
        scale, scores = (_TAIL_LIGHTNESS * levels.shape[1]) ** 0.25, special.ndtri(levels)
        for rows in batches(len(levels), density.footprint):
            conditional = self._conditionals(take(points, rows), free[rows])
            at = filled(density, take(points, rows), len(conditional))
            at |= conditional.at(scale * np.sinh(scores[rows] / scale))
            proposal = np.log(conditional.pivots / (2 * np.pi)) / 2 - scores[rows] ** 2 / 2
            proposal -= np.log(np.cosh(scores[rows] / scale))
            joint, sizes = density.source.log_density_and_size(at)
            parts.append(at)
            logs.append([joint - proposal.sum(axis=1), sizes])
        ratios, sizes = np.hstack(logs)
        return joined(*parts), ratios, sizes
