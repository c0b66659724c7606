"""Averages each observation's ratios over a group's nodes, or integrates again where that fails."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

import numpy as np
from scipy import special

from analytic.derivation.integrals.calibration import SpreadSample
from analytic.derivation.integrals.nodes import Nodes, integrated
from analytic.derivation.integrals.qmc import sampled
from analytic.derivation.loo.ratios import Ratios
from analytic.derivation.solution import Solution
from analytic.distributions.replicated import REPLICATES, STANDARD_ERRORS, ReplicatedWeights
from analytic.numerics.batches import batches
from analytic.numerics.polynomials import least_squares, monomials
from analytic.numerics.tolerances import EPSILON
from analytic.probing.effort import OutOfEffort, Stopped
from analytic.probing.part import Metered
from analytic.spec import Array
from analytic.spec.density import Points, take

# Past this much work at all nodes, a polynomial through so many gives the logs at the others.
_MOST_WORK, _FITTED = 1e8, 1_024
# The most nodes and numbers of a second sample, and the share of one at which a rule may fail.
_MOST_FITTED, _MOST_NUMBERS, _FAILING = 60_000, 1e7, 1e-5
# A ratio is a difference of terms, and has about this many fewer digits.
_CANCELLATION = 1e7
# A node with less weight matters to no ratio whose error is small.
_NO_WEIGHT = 1e-30
_HINTS = 16


def _summed(nodes: Nodes, logs_at: Callable[[Array], Array], count: int) -> Array:
    """Return the logs of the means, and their errors. `logs_at` takes rows of the nodes."""
    weights = nodes.weights
    (rows,) = np.nonzero(weights.fine > _NO_WEIGHT)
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


class _Polynomial:
    """The logs of the ratios, fitted at `count` nodes that are chosen with this `emphasis`."""

    def __init__(
        self, ratios: Ratios, nodes: Nodes, count: int, emphasis: Array | float = 1
    ) -> None:
        assert nodes.coordinates
        self._locate, free = nodes.coordinates, nodes.coordinates(nodes.points)
        self._sample = sample = SpreadSample.of(free, nodes.weights, count, emphasis)
        logs = ratios(take(nodes.points, sample.chosen))
        # A rule may fail at a far node, where the polynomial then stands in for it.
        usable = np.isfinite(logs).all(axis=0)
        known = sample.design @ ~usable < _FAILING * sample.design.sum()
        kept = usable[:, known].all(axis=1)
        values, design = np.hstack([*np.where(known, logs[:, kept], 0.0)]), sample.design[kept]
        self._coefficients, residuals = least_squares(sample.terms[:, kept], values, design**0.5)
        self._range = values.min(axis=0), values.max(axis=0)
        means, errors = _summed(nodes, lambda some: self._at(free[some]), ratios.count)
        # The sample's own residuals correct the polynomial's mean, as in a survey.
        shares = special.softmax(np.log(design)[:, None] + values, axis=0)
        gaps = shares * np.expm1(np.minimum(-residuals, 1))
        self._means = means - np.log1p(gaps.sum(axis=0)).reshape(2, -1)
        self._errors = errors + STANDARD_ERRORS * np.linalg.norm(gaps, axis=0).reshape(2, -1)
        self.found = np.where(known, [self._means, self._errors], np.nan)

    def _at(self, free: Array) -> Array:
        terms = monomials(self._sample.standardised(free), self._sample.degree)
        return np.array(np.split(np.clip(terms.T @ self._coefficients, *self._range), 2, axis=1))

    def emphasis(self, points: Points) -> Array:
        """Return what turns the posterior into its mixture with those that lack an observation."""
        free, doubts = self._locate(points), self._errors[0] / max(self._errors[0].sum(), EPSILON)
        rows = batches(len(free), sum(self._coefficients.shape))
        return 1 + np.concatenate(
            [np.exp(self._at(free[r])[0] - self._means[0]) @ doubts for r in rows]
        )


class _Emphasised(Metered):
    def __init__(self, left: Metered, emphasis: Callable[[Points], Array]) -> None:
        self.source, self._emphasis, self.cost = left, emphasis, left.cost
        self.variables, self.start, self.effort = left.variables, left.start, left.effort

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        logs, sizes = self.source.log_density_and_size(points)
        return logs + np.log(self._emphasis(points)), sizes


def _hints(group: Solution) -> Points:
    return group.at_nodes(group.nodes.weights.systematic_sample(_HINTS))


def _wider_nodes(group: Solution, emphasis: Callable[[Points], Array]) -> Nodes:
    """Sample that mixture, which bounds every ratio's weights (Silva and Zanella, 2024)."""
    nodes = sampled(_Emphasised(group.plan.left, emphasis), _hints(group))
    shares = np.where(nodes.weights.fine > 0, nodes.weights.fine / emphasis(nodes.points), 0)
    shares /= shares.sum()
    return replace(nodes, weights=replace(nodes.weights, fine=shares, coarse=shares))


def averaged(ratios: Ratios, aim: float, paid: Callable[[], AbstractContextManager[None]]) -> Array:
    """Return the logs of the posterior means and their errors, by power and observation.

    Any further integration is done within `paid`.
    """
    group, nodes = ratios.group, ratios.group.nodes
    if not (
        ratios.level and nodes.coordinates and len(nodes) > max(_MOST_WORK / ratios.cost, _FITTED)
    ):
        return _summed(nodes, lambda some: ratios(take(nodes.points, some)), ratios.count)
    first = _Polynomial(ratios, nodes, _FITTED)
    # A second sample may take about twice the work that the nodes did.
    affordable = 2 * len(nodes) * group.plan.left.cost / ratios.cost
    count = int(min(affordable, _MOST_NUMBERS / ratios.count, _MOST_FITTED))
    if count < 2 * _FITTED or not np.any(first.found[1, 0] > aim):
        return first.found
    if group.sampled:
        with suppress(Stopped, OutOfEffort), paid():
            nodes = _wider_nodes(group, first.emphasis)
    return _Polynomial(ratios, nodes, count, np.nan_to_num(first.emphasis(nodes.points))).found


class _WithoutOne(Metered):
    """The density of what is left of a group, without one observation."""

    def __init__(self, ratios: Ratios, observation: int) -> None:
        self.source = left = ratios.group.plan.left
        self.variables, self.start, self.effort = left.variables, left.start, left.effort
        self.cost, self._ratios, self._observation = int(ratios.cost), ratios, observation

    def log_density_and_size(self, points: Points) -> tuple[Array, Array]:
        logs, sizes = self.source.log_density_and_size(points)
        ratios = self._ratios(points)[0, :, self._observation]
        return np.where(logs == -np.inf, logs, logs + ratios), sizes + _CANCELLATION * (
            1 + np.abs(ratios)
        )


def integrated_again(ratios: Ratios, observation: int) -> tuple[float, float]:
    """Return the log of one mean reciprocal, and its error; or raise `Stopped`."""
    group = ratios.group
    density, integrator = _WithoutOne(ratios, observation), sampled if group.sampled else integrated
    nodes = integrator(density, _hints(group))
    return nodes.log_total - group.nodes.log_total, (nodes.error or 0) + (group.nodes.error or 0)
