"""Averages each observation's ratios over a group's nodes, or integrates again where that fails."""

from collections.abc import Callable

import numpy as np
from scipy import special

from analytic.derivation.integrals.calibration import SpreadSample
from analytic.derivation.integrals.nodes import Nodes, integrated
from analytic.derivation.integrals.qmc import sampled
from analytic.derivation.loo.ratios import Ratios
from analytic.distributions.replicated import REPLICATES, STANDARD_ERRORS, ReplicatedWeights
from analytic.numerics.batches import batches
from analytic.numerics.polynomials import least_squares, monomials
from analytic.probing.part import Metered
from analytic.spec import Array
from analytic.spec.density import Points, repeated, take

# Past this much work at all nodes, a polynomial through so many gives the logs at the others.
_MOST_WORK, _FITTED = 1e8, 1_024
# A node with less weight matters to no ratio whose error is small.
_NO_WEIGHT = 1e-30


def _summed(nodes: Nodes, rows: Array, logs_at: Callable[[Array], Array], count: int) -> Array:
    """Return the logs of the means over these rows of the nodes, and their errors."""
    weights = nodes.weights
    shift = logs_at(weights.fine.argmax(keepdims=True))
    if isinstance(weights, ReplicatedWeights):
        rules = weights.by_replicate[:, rows].toarray()
    else:
        rules = np.array([weights.fine, weights.coarse, weights.fine * weights.outermost])[:, rows]
    sums, largest = np.zeros((2, len(rules), count)), np.zeros((2, count))
    for batch in batches(len(rows), 2 * count):
        ratios, shares = np.exp(logs_at(rows[batch]) - shift), weights.fine[rows[batch], None]
        # A rule may fail at a far node, which does no harm unless the sum comes from there.
        ratios = np.where(np.isnan(ratios) & (shares < 1e-12), 0, ratios)
        sums += rules[:, batch] @ ratios
        largest = np.maximum(largest, np.max(shares * ratios, axis=1))
    if isinstance(weights, ReplicatedWeights):
        totals = sums.sum(axis=1)
        deviations = sums / totals[:, None] - rules.sum(axis=1)[:, None]
        spread = np.std(deviations, axis=1, ddof=1) * np.sqrt(REPLICATES)
        errors = STANDARD_ERRORS * (spread + largest / totals)
    else:
        totals, coarse, outermost = sums.swapaxes(0, 1)
        errors = (np.abs(coarse - totals) + outermost) / totals
    return np.array([shift[:, 0] + np.log(totals), errors])


def averaged(ratios: Ratios) -> Array:
    """Return the logs of the posterior means and their errors, by power and observation."""
    nodes, count = ratios.group.nodes, ratios.count
    (rows,) = np.nonzero(nodes.weights.fine > _NO_WEIGHT)
    if not (ratios.level and nodes.coordinates and len(rows) * ratios.cost > _MOST_WORK):
        return _summed(nodes, rows, lambda some: ratios(take(nodes.points, some)), count)
    sample = SpreadSample.of(nodes.coordinates(nodes.points), nodes.weights, _FITTED)
    logs = ratios(take(nodes.points, sample.chosen))
    known = np.isfinite(logs).all(axis=(0, 1))
    values = np.hstack([*np.where(known, logs, 0.0)])
    coefficients, residuals = least_squares(sample.terms, values, np.sqrt(sample.design))
    low, high = values.min(axis=0) - 1, values.max(axis=0) + 1

    def fitted(some: Array) -> Array:
        found = np.clip(
            monomials(sample.scores[:, some], sample.degree).T @ coefficients, low, high
        )
        return np.array(np.split(found, 2, axis=1))

    means, errors = _summed(nodes, rows, fitted, count)
    # The sample's own residuals correct the polynomial's mean, as in a survey.
    shares = special.softmax(np.log(sample.design)[:, None] + values, axis=0)
    gaps = shares * np.expm1(-residuals)
    means -= np.log1p(gaps.sum(axis=0)).reshape(2, -1)
    errors += STANDARD_ERRORS * np.linalg.norm(gaps, axis=0).reshape(2, -1)
    return np.where(known, [means, errors], np.nan)


class _WithoutOne(Metered):
    """The density of what is left of a group, without one observation."""

    def __init__(self, ratios: Ratios, observation: int) -> None:
        self.source = left = ratios.group.plan.left
        self.variables, self.start, self.effort = left.variables, left.start, left.effort
        self.cost, self._ratios, self._observation = int(ratios.cost), ratios, observation

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        logs, sizes = self.source.log_density_and_size(points)
        ratios = self._ratios(points)[0, :, self._observation]
        return np.where(logs == -np.inf, logs, logs + ratios), sizes + np.abs(ratios)


def integrated_again(ratios: Ratios, observation: int) -> tuple[float, float]:
    """Return the log of one mean reciprocal, and its error; or raise `Stopped`."""
    group = ratios.group
    density, integrator = _WithoutOne(ratios, observation), sampled if group.sampled else integrated
    hints = repeated(density.start, 1) | take(
        group.nodes.points, group.nodes.weights.fine.argmax(keepdims=True)
    )
    nodes = integrator(density, hints)
    return nodes.log_total - group.nodes.log_total, (nodes.error or 0) + (group.nodes.error or 0)
