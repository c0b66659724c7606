"""Marginals of collapsed variables, when conditionals at all nodes cost too much memory or time.

A collapsed variable was integrated out in closed form. Its marginal is the weighted average of its
conditionals at the nodes, the points of the numerical integral over the other variables.

The moments are added up batch by batch: over calibrated nodes if those are accurate enough, and
else over all. Calibrated nodes are a subset, reweighted to match the moments of all nodes (see
`calibration.py`). A CDF is a mixture over calibrated nodes if that is accurate enough, and else
over a stratified sample.

``shares`` are weights with the axes replicate (of quasi-Monte Carlo) and node. Their sum over the
replicates gives an estimate, and the spread between the replicates gives its error.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from analytic.derivation.integrals.calibration import (
    CalibratedWeights,
    calibrated,
    stratified_sample,
)
from analytic.derivation.integrals.nodes import Nodes
from analytic.distributions.base import Distribution
from analytic.distributions.categorical import Categorical
from analytic.distributions.mixture import MixtureDistribution, Weights
from analytic.distributions.replicated import REPLICATES, STANDARD_ERRORS, ReplicatedWeights
from analytic.numerics.batches import batches
from analytic.probing.effort import Stopped
from analytic.spec import Array
from analytic.spec.density import Points, as_rows, take

# The sample for the CDFs stores about this many numbers, and its count of nodes is in this range.
_NUMBERS_STORED, _SAMPLE_SIZES = 5e6, (256, 4_096)
# The counts of calibrated nodes that are tried, while they are under this fraction of all nodes.
_CALIBRATED, _LARGEST_FRACTION = (512, 2_048, 8_192), 0.5
# A subset is accepted if its error is at most this multiple of the integral's own. The stricter
# multiple applies up to this fraction of all nodes, where a larger subset would cost little.
_ERROR_MULTIPLES, _CHEAP_FRACTION = (1.1, 1.5), 0.005
# Calibrated nodes give the CDF if its error is below this, as the largest sample's usually is.
_LARGEST_CDF_ERROR = 5e-4

#: Maps values of the variables that were not collapsed to each collapsed variable's conditional.
type Conditionals = Callable[[Points], Mapping[str, Distribution]]


class StreamedMixture(MixtureDistribution):
    """A mixture over a sample of the nodes, with more accurate moments computed separately."""

    def __init__(self, sample: MixtureDistribution, moments: tuple[Array, Array]) -> None:
        super().__init__(sample.components, sample.weights)
        self._moments = moments

    def largest_cdf_error(self) -> float:
        """Return a bound on the CDF's error, or 0 if `sampling_error` already allows for it."""
        bound = STANDARD_ERRORS * self.roughness
        return bound if bound > self.sampling_error else 0.0

    @property
    def sampling_error(self) -> float:
        """A bound on the CDF's error if the nodes are calibrated, or else on its standard error."""
        if isinstance(self.weights, CalibratedWeights):
            return STANDARD_ERRORS * self.roughness
        # The CDF is an average of numbers from 0 to 1, whose sd is at most 0.5.
        return 0.5 / np.sqrt(len(self.weights.fine))


@dataclass(frozen=True, eq=False)
class _Moments:
    """One variable's weighted sums, standardised by the means and sds of `sample`.

    `sums` has the axes moment (0, 1 and 2), replicate and entry. `largest` has each node's largest
    second moment over the entries, which shows whether all variances are finite.
    """

    sample: MixtureDistribution
    sums: Array
    largest: Array

    def add(self, conditional: Distribution, rows: Array, shares: Array) -> None:
        means, variances = (m.reshape(-1, self.sample.size) for m in conditional.moments())
        middle, spread = self.sample.moments()
        spread = np.where(spread > 0, spread, 1)
        offsets = (means - middle) / np.sqrt(spread)
        squares = offsets**2 + variances / spread
        self.largest[rows] = squares.max(axis=1)
        weighted = shares.any(axis=0)[:, None]
        self.sums[:] += shares @ np.where(weighted, [np.ones(means.shape), offsets, squares], 0.0)

    def marginal(self, name: str, weights: Weights) -> tuple[Distribution, float]:
        if not np.isfinite(weights.mean_of(self.largest[:, None])[0]):
            raise Stopped(f"{name} has too many entries to tell whose variances are finite")
        (middle, spread), (_, mean, square) = self.sample.moments(), self.sums.sum(axis=1)
        # For a quadrature, replicate 1 holds the fine rule less the coarse one: see `_rules`.
        variance = square - mean**2
        error = np.abs(self.sums[1:, 1] - self.sums[0, 1] * [mean, square]).max()
        if isinstance(weights, ReplicatedWeights):
            # The delta method gives each replicate's part of the error in the means and sds.
            (masses, firsts, seconds), own = self.sums[..., spread > 0], spread > 0
            of_means = (firsts - masses * mean[own]) / np.sqrt(variance[own])
            about_mean = seconds - 2 * mean[own] * firsts + masses * mean[own] ** 2
            of_sds = (about_mean / variance[own] - masses) / 2
            error = weights.error_between(np.hstack([of_means, of_sds])).max(initial=0)
            # The spread does not show a far tail that all replicates miss.
            error += weights.unseen(self.largest[:, None] / 2)[0]
        moments = middle + np.sqrt(spread) * mean, spread * variance
        return StreamedMixture(self.sample, moments), float(error)


@dataclass(frozen=True, eq=False)
class _Masses:
    """A discrete variable's weighted probabilities, with the axes replicate, entry and state."""

    states: Array
    sums: Array

    def add(self, conditional: Distribution, rows: Array, shares: Array) -> None:
        assert isinstance(conditional, Categorical)
        weighted = shares.any(axis=0)
        self.sums[:] += np.tensordot(shares[:, weighted], conditional.masses[weighted], 1)

    def marginal(self, name: str, weights: Weights) -> tuple[Distribution, float]:
        masses = np.maximum(self.sums.sum(axis=0), 0)
        found = Categorical(self.states, masses / masses.sum(axis=-1, keepdims=True))
        if not isinstance(weights, ReplicatedWeights):
            return found, 0.0
        # Errors are in units of max(sd, 1), as in `ReplicatedWeights.moment_error`.
        mean, variance = (moment[:, None] for moment in found.moments())
        offsets, sd = self.states - mean, np.sqrt(variance)
        of_sds = np.divide(offsets**2 - variance, 2 * sd, out=0 * offsets, where=sd > 0)
        deviations = [np.vecdot(self.sums, d / np.maximum(sd, 1)) for d in (offsets, of_sds)]
        return found, float(weights.error_between(np.hstack(deviations)).max())


def _totals(sample: MixtureDistribution, nodes: int) -> _Moments | _Masses:
    if isinstance(each := sample.components, Categorical):
        return _Masses(each.states, np.zeros((REPLICATES, *each.masses.shape[1:])))
    return _Moments(sample, np.zeros((3, REPLICATES, sample.size)), np.ones(nodes))


def _calibrated(nodes: Nodes) -> Iterator[tuple[Array, Array]]:
    """Yield ever larger calibrated subsets, as rows and shares. A quadrature has none."""
    for count in _CALIBRATED:
        weights = nodes.weights
        if (
            isinstance(weights, ReplicatedWeights)
            and nodes.coordinates
            and count < _LARGEST_FRACTION * len(nodes)
        ):
            if count not in nodes.calibrated:
                nodes.calibrated[count] = calibrated(
                    nodes.coordinates(nodes.points), weights, count
                )
            yield nodes.calibrated[count]


def _samples(nodes: Nodes, given: Conditionals, stored: int) -> dict[str, MixtureDistribution]:
    """Return each variable's mixture over few enough nodes to keep in memory, for its CDF."""

    def mixtures(rows: Array, weights: Weights) -> dict[str, MixtureDistribution]:
        found = given(take(nodes.points, rows))
        return {name: MixtureDistribution(each, weights) for name, each in found.items()}

    count = int(np.clip(_NUMBERS_STORED / stored, *_SAMPLE_SIZES)) // REPLICATES * REPLICATES
    if count >= _CALIBRATED[0] and (rule := next(_calibrated(nodes), None)):
        found = mixtures(rule[0], CalibratedWeights.of(rule[1]))
        if all(each.discrete or each.roughness < _LARGEST_CDF_ERROR for each in found.values()):
            return found
    ranks = stats.rankdata(as_rows(nodes.points), "average", axis=0)
    chosen = stratified_sample(ranks, nodes.weights.fine, count)
    even, numbers = np.full(count, 1 / count), np.arange(count) % REPLICATES
    return mixtures(chosen, ReplicatedWeights(even, even, even == 0, replicate=numbers))


def _rules(nodes: Nodes) -> Iterator[tuple[Array, Array]]:
    """Yield some rows of the nodes, and each replicate's weights on them. The last has all."""
    weights, every = nodes.weights, np.arange(len(nodes))
    if not isinstance(weights, ReplicatedWeights):
        # The two rows add up to the fine rule, and the second shows its error.
        rules = [weights.coarse, weights.fine - weights.coarse]
        yield every, np.pad(rules, ((0, REPLICATES - 2), (0, 0)))
        return
    # Nodes of weight 0 lie far out in the tails (`rays.py`), and show whether the moments exist.
    beyond = every[weights.fine == 0]
    for rows, shares in _calibrated(nodes):
        yield np.r_[rows, beyond], np.pad(shares, ((0, 0), (0, len(beyond))))
    yield every, weights.by_replicate.toarray()


def streamed(
    nodes: Nodes, given: Conditionals, stored: int
) -> dict[str, tuple[Distribution, float]]:
    """Return each marginal, and the error that the nodes leave in its moments, in sds.

    The conditionals at one node hold `stored` numbers.
    """
    weights, samples = nodes.weights, _samples(nodes, given, stored)
    for rows, shares in _rules(nodes):
        totals = {name: _totals(sample, len(nodes)) for name, sample in samples.items()}
        for batch in batches(len(rows), stored):
            for name, conditional in given(take(nodes.points, rows[batch])).items():
                totals[name].add(conditional, rows[batch], shares[:, batch])
        found = {name: each.marginal(name, weights) for name, each in totals.items()}
        enough = _ERROR_MULTIPLES[len(rows) > _CHEAP_FRACTION * len(nodes)] * (nodes.error or 0)
        if all(error <= enough for _, error in found.values()):
            break
    return found
