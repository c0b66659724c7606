"""Expectation-maximisation for incomplete data. Its result is approximate.

The E step finds the expected counts by variable elimination, as in Lauritzen (1995).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from analytic.networks.classifier import KnownNetwork
from analytic.networks.incomplete import gaps
from analytic.networks.posterior import NetworkPosterior, leaf_statistics
from analytic.numerics.logspace import special
from analytic.spec import MISSING, InputError, Rows

_MOST_STEPS = 1000
# Keeps the start from the complete cases off cells of 0, which EM could never leave.
_NUDGE = 1e-3
# Runs whose objectives end this close together have tied.
_TIE = 1e-6


@dataclass(frozen=True, eq=False)
class Estimate:
    """Expected counts, and the objective (log likelihood + sum of a log theta) at each step."""

    expected: NetworkPosterior
    objectives: list[float]

    def log_evidence(self) -> float:
        """Return Cheeseman and Stutz's approximation.

        It is the evidence of the expected counts, corrected by the ratio of the real data's
        likelihood to theirs.
        """
        expected = self.expected
        return expected.log_evidence() + self.objectives[-1] - _kernel(expected, expected)


def _kernel(weights: NetworkPosterior, at: NetworkPosterior) -> float:
    """Return the sum of (prior + counts) log theta under `weights`, at the estimate of `at`."""
    exponents, tables = {**weights.counts, **weights.weights}, at.tables.probabilities
    of_nodes = sum(special.xlogy(exponents[n.name], tables[n.name]).sum() for n in at.network.nodes)
    of_leaves = sum(leaf.log_kernel(at.leaves[n].estimate()) for n, leaf in weights.leaves.items())
    return float(of_nodes + of_leaves)


def run_em(
    complete: NetworkPosterior, rows: Rows, start: NetworkPosterior, tolerance: float
) -> Estimate:
    """Run EM from the posterior means of `start`. Each update is proportional to N + a."""
    network, current, objectives = complete.network, start, list[float]()
    weights = rows.frequencies
    # A node with nothing observed at or below it says nothing about its table.
    counted = {node.name: weights * (rows.codes(node.name) != MISSING) for node in network.nodes}
    for name, gap in gaps(network, rows).items():
        counted[name] += weights * gap
    for _ in range(_MOST_STEPS):
        likelihoods = {name: leaf.at(leaf.estimate()) for name, leaf in current.leaves.items()}
        leaves = KnownNetwork(network, current.tables, likelihoods).log_leaves(rows)
        log_likelihoods, counts, classes = current.tables.expect(rows, counted, leaves)
        objectives.append(float(weights @ log_likelihoods) + _kernel(complete, current))
        if not np.isfinite(objectives[-1]):
            raise InputError("a cell of probability 0 rules out some rows; use a prior such as k2")
        counts |= leaf_statistics(network, rows, classes)
        current = complete + NetworkPosterior(network, counts)
        if len(objectives) > 1 and objectives[-1] - objectives[-2] <= tolerance * weights.sum():
            break
    return Estimate(current, objectives)


def random_starts(
    complete: NetworkPosterior, count: int, rng: np.random.Generator
) -> Iterator[NetworkPosterior]:
    """Yield starts for EM: the complete cases' counts plus noise, which breaks ties among states.

    If labelled cases identify every state, the first start is their counts, almost unchanged.
    """
    labels_identified = complete.counts[complete.network.target].any()
    labels_identified &= not any(node.hidden for node in complete.network.nodes)
    for number in range(count):
        starts = dict(complete.counts)
        for name, weights in complete.weights.items():
            noise = 2 * (weights.mean() + 1) * rng.exponential(size=weights.shape)
            starts[name] = starts[name] + (_NUDGE if labels_identified and number == 0 else noise)
        yield replace(complete, counts=starts)


def best_estimate(
    complete: NetworkPosterior,
    rows: Rows,
    starts: Iterable[NetworkPosterior],
    tolerance: float = 1e-8,
) -> Estimate:
    """Run EM from each start, and keep the best. `tolerance` is the least gain per case."""
    estimates = [run_em(complete, rows, start, tolerance) for start in starts]
    top = max(estimate.objectives[-1] for estimate in estimates)
    # Tied optima may differ by swapped labels, and the first start has the data's own labels.
    return next(estimate for estimate in estimates if estimate.objectives[-1] >= top - _TIE)
