"""Integrates up to 30 parameters, by importance sampling on scrambled Sobol' points.

It uses no Markov chain, so it stays a second opinion on MCMC. The proposal is fitted first, and
then fixed. Each stratum of it has independent scramblings (Owen, 1997), and the strata that add
most to the error get more points, until the error is within the tolerance or the effort is spent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from analytic.derivation.integrals.nodes import Nodes, own_moments
from analytic.derivation.integrals.proposal import SHARES, Proposal, fitted_proposal, sobol
from analytic.derivation.integrals.rays import ORIGINS, Rays
from analytic.derivation.integrals.rejection import rejection_sample
from analytic.distributions.base import Concatenated, Distribution
from analytic.distributions.replicated import REPLICATES, ReplicatedWeights, WeightedMarginal
from analytic.numerics.tolerances import LARGEST_SAMPLING_ERROR, NEGLIGIBLE_MASS
from analytic.probing.boundary import find_boundary
from analytic.probing.effort import Stopped, Unconverged
from analytic.probing.modes import Peak, peak_near
from analytic.probing.multistart import find_modes, missed_modes
from analytic.probing.part import Metered, filled
from analytic.probing.tails import ends_out_of_range
from analytic.probing.unconstrained import Unconstrained
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, as_rows, from_rows, repeated, take

#: The most continuous parameters that are integrated together.
MOST_PARAMETERS = 30
# Points of a stratum in one scrambling: at first, if it has all the mass, and at least.
_FIRST, _FEWEST = 512, 16
# The most nodes, and numbers in them, at the usual effort.
_MOST_NODES, _MOST_NUMBERS = 2**20, 1.6e7
# A stratum grows only if a further point in it gains this share of what one gains on average.
_LEAST_GAIN = 0.2
# An error may fall this much faster than with the root of the number of points.
_HOPELESS = 6
_EDGES_TRIED = 3


@dataclass(frozen=True, eq=False)
class _Integrand:
    """What a worker needs. Nothing in it depends on which worker that is."""

    space: Unconstrained
    proposal: Proposal

    @property
    def cost(self) -> int:
        return self.space.density.cost + self.proposal.cost

    def weighed(self, stratum: int, levels: Array) -> tuple[Array, Array]:
        """Return rows of the variables' values, and their log weights."""
        free, logs = self.proposal.draw(stratum, levels)
        points = self.space.points(free.T)
        heights, noise = self.space.log_density_and_noise(free.T, points)
        # Rounding can make a far point look high.
        log_weights = heights - noise + self.proposal.log_factors(stratum, logs)
        return as_rows(points), np.where(np.isfinite(log_weights), log_weights, -np.inf)

    @np.errstate(all="ignore")
    def __call__(
        self, task: tuple[int, Sequence[tuple[int, int, int]]]
    ) -> list[tuple[Array, Array]]:
        """Weigh a range of each stratum's points in one scrambling."""
        replicate, ranges = task
        size = self.proposal.levels
        return [
            self.weighed(stratum, sobol(size, first, count, (1, stratum, replicate)))
            for stratum, first, count in ranges
        ]


class _Estimate(NamedTuple):
    points: Points
    weights: ReplicatedWeights
    log_total: float
    moments: dict[str, list[Array]]
    #: The largest error, whose it is, and the variance that each stratum adds to it.
    error: float
    worst: str
    variances: Array


class _Sample:
    """The points so far. `counts` says how many each stratum has in one scrambling."""

    def __init__(self, integrand: _Integrand) -> None:
        self.integrand, self.space = integrand, integrand.space
        self.counts = np.zeros(integrand.proposal.strata, dtype=int)
        self.variables = self.space.density.variables
        self.rows, self.logs = (
            np.zeros((0, sum(v.size for v in self.variables.values()))),
            np.zeros(0),
        )
        self.stratum, self.replicate = np.zeros((2, 0), dtype=np.int16)

    def grow(self, counts: Array) -> None:
        density = self.space.density
        (grown,), added = np.nonzero(counts > self.counts), counts - self.counts
        ranges = [(int(k), int(self.counts[k]), int(added[k])) for k in grown]
        tasks = [(replicate, ranges) for replicate in range(REPLICATES)]
        done = density.effort.shared(self.integrand, tasks, added.sum() * self.integrand.cost)
        rows, logs = zip(*(part for parts in done for part in parts), strict=True)
        self.rows, self.logs = np.vstack([self.rows, *rows]), np.concatenate([self.logs, *logs])
        strata = np.repeat(grown, added[grown]).astype(np.int16)
        self.stratum = np.r_[self.stratum, np.tile(strata, REPLICATES)]
        self.replicate = np.r_[
            self.replicate, np.arange(REPLICATES, dtype=np.int16).repeat(len(strata))
        ]
        self.counts = counts

    @property
    def log_terms(self) -> Array:
        """The logs of the terms whose sum is the integral."""
        return self.logs - np.log(REPLICATES * self.counts)[self.stratum]

    def estimate(self, rays: Rays) -> _Estimate:
        """The nodes are the points that have any weight, and then those of the rays."""
        log_total, beyond = float(special.logsumexp(self.log_terms)), (0, len(rays.rows))
        (kept,) = np.nonzero((shares := np.exp(self.log_terms - log_total)) > 0)
        fine, replicate, stratum = (
            np.pad(v[kept], beyond) for v in (shares, self.replicate, self.stratum)
        )
        weights = ReplicatedWeights(
            fine,
            fine,
            fine == 0,
            lambda values: rays.diverges(values[len(kept) :]),
            replicate=replicate,
        )
        points = from_rows(np.asfortranarray(np.r_[self.rows[kept], rays.rows]), self.variables)
        columns = {name: values.reshape(len(fine), -1) for name, values in points.items()}
        by_stratum = weights.sums(stratum * REPLICATES + replicate, len(self.counts) * REPLICATES)
        found, moments = [], {}

        def judge(name: str, deviations: Array) -> None:
            errors = np.nan_to_num(weights.error_of_total(deviations), nan=np.inf)
            sums = (by_stratum @ deviations).reshape(len(self.counts), REPLICATES, -1)
            found.append((float(errors.max()), name, sums.var(axis=1).max(axis=1)))

        judge("the evidence", np.ones((len(fine), 1)))
        for name, values in columns.items():
            moments[name] = [own_moments(column, weights) for column in values.T]
            for column, own in zip(values.T, moments[name], strict=True):
                judge(f"the moments of {name}", weights.deviations(column, np.zeros(1), own))
        error, worst, _ = max(found, key=lambda each: each[0])
        return _Estimate(
            points,
            weights,
            log_total,
            moments,
            error,
            worst,
            np.max([v for *_, v in found], axis=0),
        )

    def draw(self, count: int, rng: np.random.Generator, cut_off: float) -> Points:
        """Propose from the strata as the nodes were, so that the weights are as even as theirs."""
        integrand, top = self.integrand, self.log_terms.max()

        def propose(wanted: int, rng: np.random.Generator) -> tuple[Array, Array]:
            parts = []
            for stratum, own in enumerate(rng.multinomial(wanted, self.counts / self.counts.sum())):
                if own:
                    levels = rng.uniform(np.finfo(float).tiny, 1, (integrand.proposal.levels, own))
                    rows, logs = integrand.weighed(stratum, levels)
                    parts.append((rows, logs - np.log(REPLICATES * self.counts[stratum]) - top))
            rows, logs = map(np.concatenate, zip(*parts, strict=True))
            return rows, np.exp(logs)

        return from_rows(rejection_sample(propose, count, rng, cut_off), self.variables)


def _require_sound_edges(space: Unconstrained, peak: Peak, free: Array) -> None:
    """A point without a density counts as outside the support, unless computing it failed."""
    density, logs = space.density, space.log_density_and_noise(free)[0]
    if len(undefined := free[~(logs < np.inf)]):
        points = filled(density, space.points(undefined), len(undefined))
        if np.any(density.part.log_density(points) > -np.inf):
            raise Stopped(f"the density of {space.names} cannot be computed where it has mass")
    lost = free[~np.isfinite(logs)]
    for outside in lost[:: len(lost) // _EDGES_TRIED + 1]:
        edge, _ = find_boundary(
            lambda at: space.heights(at["x"]) > -np.inf,
            {"x": peak.position},
            {"x": outside},
            {"x": FreeVariable((space.size,))},
        )
        ends = filled(density, space.points(np.array([peak.position, edge["x"]])), 2)
        high = space.heights(edge["x"][None])[0] > peak.height - NEGLIGIBLE_MASS - space.size
        if high and ends_out_of_range(density, take(ends, 0), take(ends, 1)):
            raise Stopped(f"the model overflows or underflows where {space.names} has mass")


def _modes(space: Unconstrained, hints: Points) -> Sequence[Peak]:
    density = space.density
    known = np.r_[space.locate(repeated(density.start, 1)), space.locate(hints)]
    known = known[np.isfinite(known).all(axis=1)]
    heights = space.heights(known)
    if not np.isfinite(heights).any():
        raise Stopped(f"the density of {space.names} could not be computed to enough digits")
    start = known[0 if np.isfinite(heights[0]) else heights.argmax()]
    first = peak_near(space.heights, start, np.eye(space.size))
    if not np.isfinite(first.log_mass):
        raise Stopped(f"the density of {space.names} has no mode")
    return find_modes(space, space.heights, first, known)


def _refined(sample: _Sample, rays: Rays, most: float) -> _Estimate:
    """Double the strata that gain most. Stop early if no affordable sample could be good enough."""
    tolerance = sample.space.density.effort.tolerance
    while True:
        found, counts = sample.estimate(rays), sample.counts.copy()
        room = most / (REPLICATES * counts.sum())
        # A moment whose tail is out of reach may yet come within it.
        unknown = any(
            np.isnan(own).any() and not np.isinf(own).any() for own in found.moments.values()
        )
        error = max(found.error, LARGEST_SAMPLING_ERROR * unknown)
        if error <= tolerance or found.error > _HOPELESS * LARGEST_SAMPLING_ERROR * np.sqrt(room):
            return found
        variances = found.variances.copy()
        wanted = variances.sum() * np.clip((tolerance / error) ** 1.5, 1 / 5, 1 / 2)
        while variances.sum() > wanted:
            gains = variances / counts * (REPLICATES * (counts.sum() + counts) <= most)
            if not gains.max() > _LEAST_GAIN * variances.sum() / counts.sum():
                break
            counts[best := gains.argmax()] *= 2
            variances[best] /= 2
        # A small gain is not worth another pass over the nodes.
        if not variances.sum() < 0.8 * found.variances.sum():
            return found
        sample.grow(counts)


def sampled(density: Metered, hints: Points) -> Nodes:
    """Return nodes for a density of continuous variables, or raise `Stopped`."""
    space, effort = Unconstrained(density), density.effort
    effort.begin(f"Searching for modes of {space.names}")
    peaks = _modes(space, hints)
    beside = np.random.default_rng(0).normal(size=(ORIGINS, space.size)) / np.sqrt(space.size)
    rays = Rays(space, peaks[0], peaks[0].position + beside @ peaks[0].root.T / 2)
    effort.begin(f"Fitting a proposal to {space.names}")
    sample = _Sample(_Integrand(space, proposal := fitted_proposal(space.heights, peaks, effort)))
    effort.begin(f"Integrating over {space.names}")
    shares = np.outer(proposal.masses, SHARES / SHARES[0]).ravel()
    sample.grow(2 ** np.log2(np.maximum(_FIRST * shares, _FEWEST)).round().astype(int))
    if not np.isfinite(sample.log_terms).any():
        raise Unconverged(f"no proposal could be fitted to the density of {space.names}")
    for stratum in np.unique(sample.stratum[sample.logs == -np.inf]).tolist():
        number, kind = divmod(stratum, len(SHARES))
        if not kind:
            levels = sobol(proposal.levels, 0, REPLICATES * sample.counts[stratum], (2, stratum))
            _require_sound_edges(space, peaks[number], proposal.draw(stratum, levels)[0].T)
    kept = effort.scale * min(_MOST_NODES, _MOST_NUMBERS / density.part.width) / density.copies
    found = _refined(
        sample, rays, min(kept, (effort.most - effort.spent) / 2 / sample.integrand.cost)
    )
    typical = space.locate(take(found.points, found.weights.systematic_sample(REPLICATES)))
    noise = 2 * float(np.median(space.log_density_and_noise(typical)[1]))
    if not (error := found.error + noise) <= LARGEST_SAMPLING_ERROR:
        cause = (
            "the density is too noisy" if noise > found.error else "no proposal fits closely enough"
        )
        raise Unconverged(
            f"quasi-Monte Carlo leaves an error of {error:.2g} in {found.worst}, "
            f"where {LARGEST_SAMPLING_ERROR:g} is allowed: {cause}"
        )
    marginals = {n: _marginals(found, n, variable) for n, variable in density.variables.items()}
    return Nodes(
        found.points,
        found.weights,
        found.log_total + noise / 2,
        lambda count, rng: sample.draw(count, rng, error / 8),
        marginals,
        error,
        missed=lambda points: missed_modes(space, space.heights, peaks, space.locate(points)),
    )


def _marginals(found: _Estimate, name: str, variable: FreeVariable) -> Distribution:
    values, (low, high) = found.points[name].reshape(len(found.weights.fine), -1), variable.bounds
    entries = [
        WeightedMarginal(values[:, k], found.weights, (mean, variance), (low.flat[k], high.flat[k]))
        for k, (mean, variance) in enumerate(found.moments[name])
    ]
    return Concatenated.in_order((len(entries),), entries)
