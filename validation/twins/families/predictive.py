"""Checks a conjugate family's posterior predictive, in two ways.

Exactly: at ordinary values and far into the tails, it must be the ratio of the evidences with and
without the new observation, by Chib's (1995) identity. By simulation: a new observation that PyMC
draws at each posterior draw must follow it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from analytic.families import Family
from analytic.numerics.quiet import quiet
from analytic.numerics.tolerances import EPSILON, NUDGE, rounding
from analytic.spec import Array, Frozen
from analytic.spec.density import Point
from analytic.spec.observations import Observations
from validation.checks.density.claimed import condition_of
from validation.checks.density.evidence import check_evidence_ratio
from validation.core.check import Check
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.mcmc.marginals import Marginal, entry_names
from validation.targets.pymc.graphs import INTERPRETED, interpret
from validation.twins.answers import LOG_UNDERFLOW
from validation.twins.families.marginals import marginals_of
from validation.twins.families.pairs import TWINS
from validation.twins.families.stand_ins import Given
from validation.twins.sampler import SIMULATION

# New observations lie so many spreads out. At any sample size, one tells a t from a Normal.
_TAIL_MULTIPLES = (5.0, 30.0, 1e3, 1e5)
# Relative; SciPy's and PyMC's special functions are good to about this in the far tails.
_SLACK = 1e-9
# Mass that some thousands of draws will not reach.
_NEVER_SIMULATED = 1e-7
_LARGEST_SUMMED_COUNT = 1e5


@dataclass(frozen=True, eq=False)
class FamilyPredictive:
    """The predictive of `posterior`, whose variables have these `shapes` in PyMC.

    New observations have the trials, exposure or predictors of the one observation `like`.
    """

    posterior: Family
    like: Observations
    shapes: Mapping[str, tuple[int, ...]]

    @cached_property
    def _exact(self) -> Frozen:
        return self.posterior.predictive(**self.posterior.conditions_of(self.like))

    def _simulate(self, variables: Mapping[str, Array], rng: np.random.Generator) -> Array:
        tensors = {name: pt.as_tensor(values) for name, values in variables.items()}
        new = TWINS[self.posterior.name].new_data(tensors, vars(self.posterior), self.like)
        return np.asarray(pm.draw(new, random_seed=rng, mode=INTERPRETED), dtype=float)

    def _new_observations(self, rng: np.random.Generator) -> Iterator[tuple[str, Observations]]:
        """Yield some ordinary observations, then possible ones ever further out."""
        points = {
            name: np.array([marginal.draw(rng) for _ in range(6)])
            for name, marginal in marginals_of(self.posterior).items()
        }
        try:
            ordinary = self._simulate(points, rng)
        except ValueError:
            # A vague belief can give parameters beyond what NumPy can simulate.
            ordinary = self.like.values
        start, step = ordinary[0], np.ptp(ordinary, axis=0) + self.posterior.discrete
        far = [start + side * t * step for t in _TAIL_MULTIPLES for side in (1, -1)]
        far += [start / t for t in _TAIL_MULTIPLES]
        groups = {"ordinary": [*ordinary[:3], *self.like.values], "in the tails": far}
        for group, values in groups.items():
            for value in values:
                yield group, replace(self.like, values=self._in_range(np.array([value])))

    def _in_range(self, values: Array) -> Array:
        """Wrap angles onto the support, and round counts."""
        if self.posterior.circular:
            low, high = self._exact.support()
            return low + (values - low) % (high - low)
        return np.round(values) if self.posterior.discrete else values

    def exact_checks(self, noise: float, rng: np.random.Generator) -> list[Check]:
        """Require the predictive to be evidence(data + x) / evidence(data), from PyMC's density."""
        compared = defaultdict(list)
        with quiet():
            for group, new in self._new_observations(rng):
                for entry in self._ratios(new, noise, rng):
                    compared[group].append(entry)
        return [
            check_evidence_ratio(f"predictive of new x, {group}", *np.transpose(entries))
            for group, entries in compared.items()
        ]

    def _ratios(
        self, new: Observations, noise: float, rng: np.random.Generator
    ) -> Iterator[tuple[float, float, float]]:
        """Yield the log predictive, Chib's (1995) ratio and the rounding, at two points.

        At any point, p(x | data) = p(x | point) p(point | data) / p(point | data, x).
        """
        try:
            after = self.posterior.update(new)
            marginals = marginals_of(after)
            points = [{name: m.draw(rng) for name, m in marginals.items()} for _ in range(2)]
        except ValueError:
            # It is impossible, or so far off that it makes a covariance numerically singular.
            return
        slots = {name: pt.tensor(shape=shape) for name, shape in self.shapes.items()}
        terms = TWINS[self.posterior.name].log_likelihood(slots, vars(self.posterior), new)
        likelihood = interpret(list(slots.values()), [terms])

        def factors(point: Point) -> Array:
            log_likelihood = np.sum(likelihood(*(point[name] for name in slots)))
            return np.array(
                [log_likelihood, self.posterior.log_density(point), -after.log_density(point)]
            )

        exact = self.posterior.log_predictive(new)
        noise += _negative_binomial_rounding(self._exact, new)
        noise += float(rounding(8 * hidden_size(after, new) * condition_of(marginals)))
        for point in points:
            try:
                parts = factors(point)
                nudged = factors({name: value * (1 + NUDGE) for name, value in point.items()})
            except ValueError:
                continue
            ratio = parts.sum()
            underflowed = exact == -np.inf and ratio < LOG_UNDERFLOW
            if np.isfinite(ratio) and not underflowed:
                # A location far from zero is itself rounded, by about as much as the nudge.
                of_location = np.nan_to_num(np.abs(nudged - parts), posinf=0).sum()
                yield exact, ratio, noise + _SLACK * np.abs(parts).sum() + of_location

    def claims(self, read: Mapping[str, Callable[[Draws], Array]]) -> list[Claim]:
        """Claim that one simulated observation per draw follows the exact predictive."""
        dists = self.posterior.predictive_entries(**self.posterior.conditions_of(self.like))

        def simulated(entry: int, draws: Draws) -> Array:
            if self not in draws.memo:
                flat = {n: read[n](draws).reshape(-1, *shape) for n, shape in self.shapes.items()}
                draws.memo[self] = self._simulate(flat, draws.rng(SIMULATION))
            return np.reshape(draws.memo[self], (*draws.shape, -1))[..., entry]

        names = entry_names("new x", (len(dists),) if self.posterior.multivariate else ())
        return [
            claim
            for entry, (name, dist) in enumerate(zip(names, dists, strict=True))
            if _has_cheap_cdf(dist)
            for claim in Marginal(name, dist, ()).claims(partial(simulated, entry), "predictive")
        ]


def hidden_size(posterior: Family, seen: Given) -> float:
    """Return the size of the terms that cancel inside the two log densities."""
    size = abs(posterior.log_normaliser()) + abs(np.nan_to_num(posterior.statistics(seen).log_base))
    if posterior.discrete:
        counts = list(posterior.parameters().values())
        if isinstance(seen, Observations):
            counts += [seen.values, seen.conditions.get("trials", np.zeros(()))]
        size += sum(np.abs(special.gammaln(np.add(count, 1))).sum() for count in counts) / 2
    return float(size)


def _negative_binomial_rounding(dist: Frozen, new: Observations) -> float:
    """Return the rounding in the log mass of `new`, if `dist` is a negative binomial.

    SciPy's takes p, which keeps few digits of 1 - p after a long exposure.
    """
    if getattr(getattr(dist, "dist", None), "name", None) != "nbinom":
        return 0.0
    p = dist.args[1] if len(dist.args) > 1 else dist.kwds["p"]
    return float(EPSILON * new.values[0] / max(1 - p, EPSILON))


def _has_cheap_cdf(dist: Frozen) -> bool:
    """Whether the counts that will be simulated are small enough to add up their masses."""
    if dist.dist.name not in ("betabinom", "betanbinom"):
        return True
    return bool(dist.pmf(np.arange(_LARGEST_SUMMED_COUNT)).sum() > 1 - _NEVER_SIMULATED)
