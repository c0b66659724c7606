"""An importance sample that grows stratum by stratum, and what it estimates."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from analytic.derivation.integrals.nodes import own_moments
from analytic.derivation.integrals.qmc.completion import Completion
from analytic.derivation.integrals.qmc.proposal import Proposal, sobol
from analytic.derivation.integrals.qmc.rays import Rays
from analytic.distributions.replicated import REPLICATES, ReplicatedWeights
from analytic.numerics.rejection import rejection_sample
from analytic.numerics.tolerances import LARGEST_SAMPLING_ERROR, rounding
from analytic.probing.unconstrained import Unconstrained
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Points, as_rows, from_rows

# A tail is long from this kurtosis, and begins at this squared distance in sds.
_LONG_TAIL_KURTOSIS, _BULK_SQUARED_SDS = 4.5, 6.0


@dataclass(frozen=True, eq=False)
class WeightFunction:
    """From uniform numbers to points and their log importance weights, the same on any worker."""

    space: Unconstrained
    proposal: Proposal
    completion: Completion | None = None

    @property
    def cost(self) -> float:
        return (self.completion or self.space).cost + self.proposal.cost

    @property
    def variables(self) -> Mapping[str, FreeVariable]:
        """Those of the proposal, and any that are drawn from a Laplace approximation given them."""
        density = self.space.density
        return (density.part if self.completion else density).variables

    @property
    def levels(self) -> int:
        """How many uniform numbers make a node."""
        drawn = (v.size for n, v in self.variables.items() if n not in self.space.density.variables)
        return self.proposal.levels + sum(drawn)

    def rows_beyond(self, rays: Rays) -> Array:
        """Return the rays' points, with any Laplace block about one sd above its mode."""
        if not self.completion or not len(rays.rows):
            return rays.rows.reshape(len(rays.rows), sum(v.size for v in self.variables.values()))
        levels = np.full((len(rays.rows), self.levels - self.proposal.levels), 0.84)
        points: Points = from_rows(rays.rows, self.space.density.variables)
        points = self.completion(points, self.space.locate(points), levels)[0]
        return as_rows({name: points[name] for name in self.variables})

    def weighed(self, levels: Mapping[int, Array]) -> tuple[Array, Array]:
        """Return rows of the variables' values, and their log weights, for levels by stratum."""
        density, proposal = self.space.density, self.proposal
        drawn = {k: proposal.draw(k, own[: proposal.levels]) for k, own in levels.items()}
        free = np.hstack([own for own, _ in drawn.values()])
        factors = np.hstack([proposal.log_factors(k, logs) for k, (_, logs) in drawn.items()])
        points: Points = self.space.points(free.T)
        if self.completion:
            further = np.hstack([own[proposal.levels :] for own in levels.values()])
            points, ratios, sizes = self.completion(points, free.T, further.T)
            log_densities = ratios + self.space.log_jacobian(free.T)
            noise = rounding(sizes, density.epsilon)
        else:
            log_densities, noise = self.space.log_density_and_noise(free.T, points)
        # Rounding can make a far point look high.
        log_weights = log_densities - noise + factors
        rows = as_rows({name: points[name] for name in self.variables})
        return rows, np.where(np.isfinite(log_weights), log_weights, -np.inf)

    @np.errstate(all="ignore")
    def __call__(self, task: tuple[int, Sequence[tuple[int, int, int]]]) -> tuple[Array, Array]:
        """Weigh a range of each stratum's points in one scrambling."""
        (replicate, ranges), size = task, self.levels
        return self.weighed(
            {k: sobol(size, first, count, (1, k, replicate)) for k, first, count in ranges}
        )


class SampleEstimate(NamedTuple):
    points: Points
    weights: ReplicatedWeights
    log_total: float
    moments: dict[str, list[Array]]
    #: The largest error, the quantity that has it, and the variance that each stratum adds.
    error: float
    worst: str
    variances: Array

    @property
    def out_of_reach(self) -> bool:
        """Whether some moment is neither known nor known to be infinite."""
        entries = (each for own in self.moments.values() for each in own)
        return any(np.isnan(each).any() and not np.isinf(each).any() for each in entries)

    @property
    def effective_error(self) -> float:
        """The error, raised to the largest allowed if some moment is out of reach."""
        return max(self.error, LARGEST_SAMPLING_ERROR * self.out_of_reach)

    def log_tilt(self, names: Collection[str]) -> Callable[[Points], Array]:
        """Return a log factor that is 0 in the bulk, and grows as a variance does in long tails.

        The density times it is about the best proposal for those variables' moments.
        """
        values = as_rows({name: self.points[name] for name in names})[self.weights.fine > 0]
        shares, known = self.weights.fine[self.weights.fine > 0], [self.moments[n] for n in names]
        means = shares @ values
        variances = shares @ (values - means) ** 2
        long = shares @ (values - means) ** 4 > _LONG_TAIL_KURTOSIS * variances**2
        long &= ~np.isinf(np.concatenate(known)).any(axis=1)

        def log_factor(points: Points) -> Array:
            squares = (as_rows({name: points[name] for name in names}) - means) ** 2 / variances
            return np.nan_to_num(
                np.log1p(np.sum((squares[:, long] / _BULK_SQUARED_SDS) ** 2, axis=1)) / 2
            )

        return log_factor


class StratifiedSample:
    """The points so far. `counts` says how many each stratum has in one scrambling."""

    def __init__(self, integrand: WeightFunction) -> None:
        self.integrand, self.space = integrand, integrand.space
        self.counts = np.zeros(integrand.proposal.strata, dtype=int)
        self.variables = integrand.variables
        self.rows = np.zeros((0, sum(v.size for v in self.variables.values())))
        self.logs = np.zeros(0)
        self.stratum, self.replicate = np.zeros((2, 0), dtype=np.int16)

    def grow(self, counts: Array) -> None:
        """Add points until each stratum has its number in `counts`."""
        density = self.space.density
        (grown,), added = np.nonzero(counts > self.counts), counts - self.counts
        ranges = [(int(k), int(self.counts[k]), int(added[k])) for k in grown]
        tasks = [(replicate, ranges) for replicate in range(REPLICATES)]
        done = density.effort.shared(self.integrand, tasks, added.sum() * self.integrand.cost)
        rows, logs = zip(*done, strict=True)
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

    def estimate(self, rays: Rays) -> SampleEstimate:
        """Return the evidence, moments and errors. The rays' points become nodes of weight 0."""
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
        rows = np.r_[self.rows[kept], self.integrand.rows_beyond(rays)]
        points = from_rows(np.asfortranarray(rows), self.variables)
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
        return SampleEstimate(
            points,
            weights,
            log_total,
            moments,
            error,
            worst,
            np.max([v for *_, v in found], axis=0),
        )

    def draw(self, count: int, rng: np.random.Generator, cut_off: float) -> Points:
        """Return independent draws by rejection, proposing from the strata in their proportions."""
        integrand, largest = self.integrand, self.log_terms.max()

        def propose(wanted: int, rng: np.random.Generator) -> tuple[Array, Array]:
            counts = rng.multinomial(wanted, self.counts / self.counts.sum())
            tiny = np.finfo(float).tiny
            rows, logs = integrand.weighed(
                {k: rng.uniform(tiny, 1, (integrand.levels, n)) for k, n in enumerate(counts) if n}
            )
            return rows, np.exp(logs - np.log(REPLICATES * self.counts).repeat(counts) - largest)

        return from_rows(rejection_sample(propose, count, rng, cut_off), self.variables)
