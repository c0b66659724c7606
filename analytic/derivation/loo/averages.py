"""Averages each observation's likelihood, and its reciprocal, over a group's posterior.

`ratios` gives their means given a node, and `averaged` takes the mean over the nodes in one of
three ways: a weighted sum; a polynomial through some nodes, if all would cost too much; or a new
integral over a mixture of the leave-one-out posteriors, which has nodes wherever any of them has
mass.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial

import numpy as np
from scipy import special

from analytic.derivation.integrals.calibration import SpreadSample
from analytic.derivation.integrals.nodes import Nodes, integrated
from analytic.derivation.integrals.qmc.integrator import sampled
from analytic.derivation.integrals.sums import summed
from analytic.derivation.integrals.tilting import Tilted
from analytic.derivation.loo.ratios import LikelihoodMeans
from analytic.derivation.solution import Solution
from analytic.distributions.replicated import REPLICATES, STANDARD_ERRORS, ReplicatedWeights
from analytic.numerics.batches import batches
from analytic.numerics.polynomials import least_squares, monomials
from analytic.numerics.tolerances import EPSILON
from analytic.probing.effort import OutOfEffort, Stopped
from analytic.spec import Array, InputError
from analytic.spec.density import Points, take

# Past this work at all nodes, a polynomial through a sample of them gives the logs at the others.
_MOST_WORK, _FIRST_SAMPLE = 1e8, 1_024
# Limits on a second sample: its nodes, and its nodes times the observations.
_LARGEST_SAMPLE, _MOST_NUMBERS = 20_000, 1e7
# An observation's ratio may be undefined at nodes that have this share of a sample's weight.
_FAILING_SHARE = 1e-5
# A sum skips lighter nodes. Only the mixture finds mass there.
_NO_WEIGHT = 1e-30
# The mixture is integrated again if some log estimate rises by more than this.
_LARGEST_RISE = 3.0
# If nodes below this weight give this share of a sum, then any amount may lie beyond the sample.
_TINY_WEIGHT, _TINY_WEIGHTS_SHARE = 1e-15, 1e-3
_HINTS, _MOST_MIXTURES = 16, 4

type Paid = Callable[[], AbstractContextManager[None]]


def _summed(nodes: Nodes, logs_at: Callable[[Array], Array], count: int) -> Array:
    """Return the logs of the weighted means of exp(`logs_at`), and their errors.

    `logs_at` takes rows of the nodes, and has a column for each of `count` observations. The sums
    are taken in batches, relative to the largest log so far (`shift`).
    """
    weights = nodes.weights
    (rows,) = np.nonzero(weights.fine > _NO_WEIGHT)
    shift = np.full((2, 1, count), -np.finfo(float).max)
    if isinstance(weights, ReplicatedWeights):
        tiny = weights.fine * (weights.fine < _TINY_WEIGHT)
        rules = np.vstack([weights.by_replicate[:, rows].toarray(), tiny[rows]])
    else:
        rules = np.array([weights.fine, weights.coarse, weights.fine * weights.outermost])[:, rows]
    sums, largest = np.zeros((2, len(rules), count)), np.zeros((2, count))
    for batch in batches(len(rows), 2 * count):
        logs, shares = logs_at(rows[batch]), weights.fine[rows[batch], None]
        before, shift = shift, np.fmax(shift, np.fmax.reduce(logs, axis=1, keepdims=True))
        sums, largest = sums * np.exp(before - shift), largest * np.exp(before - shift)[:, 0]
        ratios = np.exp(logs - shift)
        # A rule may fail at a far node, which does no harm unless the sum comes from there.
        ratios = np.where(np.isnan(ratios) & (shares < 1e-12), 0, ratios)
        sums += rules[:, batch] @ ratios
        largest = np.maximum(largest, np.max(shares * ratios, axis=1))
    if isinstance(weights, ReplicatedWeights):
        sums, of_tiny, rules = sums[:, :-1], sums[:, -1], rules[:-1]
        totals = sums.sum(axis=1)
        deviations = sums / totals[:, None] - rules.sum(axis=1)[:, None]
        spread = np.std(deviations, axis=1, ddof=1) * np.sqrt(REPLICATES)
        errors = STANDARD_ERRORS * (spread + largest / totals)
        errors[of_tiny > _TINY_WEIGHTS_SHARE * totals] = np.inf
    else:
        totals, coarse, outermost = sums.swapaxes(0, 1)
        errors = (np.abs(coarse - totals) + outermost) / totals
    return np.array([shift[:, 0] + np.log(totals), errors])


class _Polynomial:
    """A regression estimate of the means, from the log ratios at `count` nodes.

    `tilt` multiplies the nodes' chances of being chosen. `found` has the logs of the means, and
    their errors.
    """

    def __init__(
        self, ratios: LikelihoodMeans, nodes: Nodes, count: int, tilt: Array | float = 1
    ) -> None:
        assert nodes.coordinates
        self._locate, free = nodes.coordinates, nodes.coordinates(nodes.points)
        self._sample = sample = SpreadSample.of(free, nodes.weights, count, tilt)
        logs = ratios(take(nodes.points, sample.chosen))
        # A rule may fail at a far node, where the polynomial then stands in for it.
        usable = np.isfinite(logs).all(axis=0)
        known = sample.design @ ~usable < _FAILING_SHARE * sample.design.sum()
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

    def tilt(self, points: Points) -> Array:
        """Return the factor that turns the posterior into a mixture with the leave-one-out ones."""
        free, errors = self._locate(points), np.minimum(self._errors[0], 1)
        error_shares = errors / max(errors.sum(), EPSILON)
        rows = batches(len(free), sum(self._coefficients.shape))
        return 1 + np.concatenate(
            [np.exp(self._at(free[r])[0] - self._means[0]) @ error_shares for r in rows]
        )


def _nodes_of(group: Solution, density: Tilted) -> Nodes:
    """Integrate a tilted density in the way that the group's own was."""
    hints = group.at_nodes(group.nodes.weights.systematic_sample(_HINTS))
    integrator = sampled if group.sampled else integrated
    discrete = any(variable.discrete for variable in density.variables.values())
    return summed(density, hints, integrator) if discrete else integrator(density, hints)


def _over_the_mixture(ratios: LikelihoodMeans, first: Array) -> Array:
    """Integrate the mixture of all the posteriors that lack an observation, and of the whole one.

    That bounds every weight (Silva and Zanella, 2024), and finds a mode that only one has.
    The `first` estimates put them in equal shares, and are corrected until those hold.
    """
    group, estimates = ratios.group, first[0, 0].copy()

    def log_factor(logs: Array) -> Array:
        return np.logaddexp(0, special.logsumexp(np.fmax(logs[0] - estimates, -np.inf), axis=-1))

    def relative(nodes: Nodes, rows: Array) -> Array:
        logs = ratios(take(nodes.points, rows))
        return logs - log_factor(logs)[:, None] + nodes.log_total - group.nodes.log_total

    for _ in range(_MOST_MIXTURES):
        mixture = Tilted(group.plan.left, lambda at: log_factor(ratios(at)), ratios.cost)
        nodes = _nodes_of(group, mixture)
        found = _summed(nodes, partial(relative, nodes), ratios.count)
        found[1] += (nodes.error or 0) + (group.nodes.error or 0)
        if not np.any(missed := found[0, 0] > estimates + _LARGEST_RISE):
            return np.where(np.isnan(estimates), first, found)
        estimates[missed] = found[0, 0, missed]
    raise Stopped("the shares of the mixture do not settle")


def _by_polynomials(ratios: LikelihoodMeans, aim: float, paid: Paid) -> Array:
    """Estimate from a small sample, and if need be from a larger one aimed at the worst errors."""
    group, nodes = ratios.group, ratios.group.nodes
    first = _Polynomial(ratios, nodes, _FIRST_SAMPLE)
    # A second sample may take about twice the work that the nodes did.
    affordable = 2 * len(nodes) * group.plan.left.cost / ratios.cost
    count = int(min(affordable, _MOST_NUMBERS / ratios.count, _LARGEST_SAMPLE))
    if count < 2 * _FIRST_SAMPLE or not np.any(first.found[1, 0] > aim):
        return first.found
    if group.sampled:
        with suppress(Stopped, OutOfEffort), paid():
            left = group.plan.left
            mixture = Tilted(left, lambda at: np.log(first.tilt(at)), left.cost)
            nodes = mixture.reweighted(_nodes_of(group, mixture), nodes)
    return _Polynomial(ratios, nodes, count, np.nan_to_num(first.tilt(nodes.points))).found


def averaged(ratios: LikelihoodMeans, aim: float, paid: Paid) -> Array:
    """Return the logs of the posterior means and their errors, by power and observation.

    Any further integration is done within `paid`.
    """
    group, nodes = ratios.group, ratios.group.nodes
    costly = len(nodes) > max(_MOST_WORK / ratios.cost, _FIRST_SAMPLE)
    if costly and ratios.level and nodes.coordinates:
        return _by_polynomials(ratios, aim, paid)
    found = _summed(nodes, lambda some: ratios(take(nodes.points, some)), ratios.count)
    # The nodes of a Laplace approximation hold its draws too, which no other density has.
    again = nodes.points and nodes.points.keys() == group.plan.left.variables.keys()
    # Only the mixture shows a mode that one observation hides, so it is taken wherever it is cheap.
    if again and ((group.plan.exact and not costly) or np.any(found[1, 0] > aim)):
        try:
            with paid():
                return _over_the_mixture(ratios, found)
        except InputError:
            # One of them is improper, and only a derivation without each will tell which.
            return found + np.nan
        except (Stopped, OutOfEffort):
            pass
    return found
