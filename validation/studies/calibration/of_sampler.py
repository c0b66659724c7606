"""Simulation-based calibration (Talts et al., 2018): the truth must rank uniformly among draws.

Let x be the truth's quantile under the sampler, from -1 to 1. The sign of the truth minus a draw
has mean x, so a product of the mean signs in k independent parts of the draws has mean x^k, however
few or correlated the draws within a part are. That gives unbiased estimates of the first four
Legendre polynomials of x, whose means are 0 if x is uniform.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from analytic.spec import Array
from analytic.spec.density import Point, Points, count_of, repeated, take
from validation.core.check import Check, Verdict
from validation.core.draws import Run
from validation.core.ranks import Ranks
from validation.mcmc.base import BOUND, resolution_of
from validation.studies.calibration import answers
from validation.studies.calibration import outliers as outliers
from validation.studies.calibration.quantities import Quantities, evenly_spaced
from validation.studies.calibration.simulating import stacked
from validation.studies.calibration.trial import (
    FALSE_ALARMS,
    Scores,
    Trial,
    TrialTally,
    doubt,
    first_of,
    log_mean,
)
from validation.targets.simulator import SampledFit, Simulation

type DataSampler = Callable[[dict[str, Array], np.random.Generator], object]

FEWEST_DRAWS = 8
# More independent draws than this would shrink a standard error by under 0.4%.
_MOST_DRAWS = 256
_PARTS = 4
# Right draws vary far more often than they miss, but among many entries one miss may come first.
_FEWEST_MISSES = 3
# The numbers of evenly spaced draws among which the truth is ranked for the plots.
_THINNED = (2, 4, 16, 64)
# The sds of the first two polynomials of a uniform x, which endless draws would reach.
_LEAST_SD = np.sqrt([[1 / 3], [1 / 5]])


def polynomials(parts: Iterable[Array]) -> Array:
    """Estimate the four polynomials from the mean signs in four parts."""
    a, b, c, d = parts
    first = (a + b + c + d) / 4
    # Neighbouring parts of a chain are the least independent, and the spread can do without them.
    second = (a * c + b * d + a * d) / 3
    third = (a * b * (c + d) + c * d * (a + b)) / 4
    fourth = a * b * c * d
    return np.array(
        [
            first,
            (3 * second - 1) / 2,
            (5 * third - 3 * first) / 2,
            (35 * fourth - 30 * second + 3) / 8,
        ]
    )


def _bets() -> Array:
    """Return stakes on each polynomial, either way, none of which can lose everything."""
    extremes = polynomials(np.array([*product((-1, 1), repeat=_PARTS)]).T)
    shares = 0.9 / 2.0 ** np.arange(4)[:, None]
    return np.vstack([-shares / extremes.min(axis=1), -shares / extremes.max(axis=1)])


@dataclass(frozen=True)
class OwnSampler:
    """The sampler of the model's language, by its name."""

    name: str
    run: Run


@dataclass(frozen=True, kw_only=True, eq=False)
class SamplerTrial(Trial):
    """With one run, the parts are the quarters of its draws. In a retest they are four runs."""

    sampler: DataSampler | OwnSampler
    runs: int = 1

    @property
    def points(self) -> int:
        return _MOST_DRAWS

    def tally(self) -> "RankTally":
        return RankTally(self.quantities, self.runs)

    def retest(self, tally: TrialTally, margin: float) -> Trial | None:
        """Autocorrelation can mimic a wrong spread or shape, and coarsens the resolution."""
        assert isinstance(tally, RankTally)
        if self.runs > 1 or tally.rejections().any():
            return None
        ideal, actual = tally.resolution(ideal=True), tally.resolution()
        checked = tally.checked()
        within_reach = ideal[checked].max() <= margin < actual[checked].max()
        return replace(self, runs=_PARTS) if tally.alarms().any() or within_reach else None

    def _fit(self, number: int, run: int, data: Point) -> tuple[SampledFit, bool]:
        """Return one run's draws, and whether they depend on its seed."""
        simulator = self.quantities.simulator
        with self._attempt(number, run, data) as rng:
            if isinstance(self.sampler, OwnSampler):
                seeded = replace(self.sampler.run, seed=int(rng.integers(2**31)))
                fit = answers.call(simulator.sampler(self.sampler.name), data, seeded)
            else:
                returned = answers.call(self.sampler, answers.copied(data), rng)
                fit = SampledFit(answers.read_draws(returned, simulator))
            answers.require_possible(fit.draws, simulator.variables)
            if (count := count_of(fit.draws)) < FEWEST_DRAWS:
                detail = f"it returned {count} draws (the ranks need {FEWEST_DRAWS})"
                raise answers.Failure(detail, Verdict.INCONCLUSIVE)
        return fit, answers.was_used(rng)

    def _score(
        self, numbers: range, simulations: Sequence[Simulation], rng: np.random.Generator
    ) -> Scores:
        variables = self.quantities.simulator.variables
        returned, counts = np.zeros(len(variables)), Counter[str]()
        # Ties are broken by a uniform number for each value. The truth keeps its own in all runs.
        lots, runs = rng.random((len(numbers), 1, len(self.quantities.names))), []
        seen = dict[str, Array]()
        for run in range(self.runs):
            kept = []
            for number, simulation in zip(numbers, simulations, strict=True):
                fit, seeded = self._fit(number, run, simulation.data)
                returned += [name in fit.draws for name in variables]
                counts.update(
                    draws=count_of(fit.draws), divergences=fit.divergences, seeded=int(seeded)
                )
                kept.append(_thinned(fit.draws, _MOST_DRAWS))
            values = self._values(simulations, kept)
            runs.append(_signs(values, lots, rng))
            seen = {key: seen.get(key, 0) + v for key, v in self._oddities(values).items()}

        quarters = [np.array_split(signs, _PARTS, axis=1) for signs in runs]
        within = np.mean([polynomials([q.mean(axis=1) for q in run]) for run in quarters], axis=0)
        tested = within if self.runs == 1 else polynomials([signs.mean(axis=1) for signs in runs])
        ranks, squares = _thinned_ranks(runs[0], rng)
        totals = {"returned": returned, "squares": squares, **counts, **seen}
        return Scores(
            tested=tested.swapaxes(0, 1),
            measured=within[:2].swapaxes(0, 1),
            ranks=ranks,
            totals={key: np.array(v) for key, v in totals.items()},
        )

    def _values(self, simulations: Sequence[Simulation], draws: Sequence[Points]) -> Array:
        """Return an array of (simulation, the truth and then each draw, quantity)."""
        count = min(map(count_of, draws))
        # A barren variable that the sampler left out ties with the truth.
        batches = [
            batch
            for (truth, _), each in zip(simulations, draws, strict=True)
            for batch in (repeated(truth, 1), repeated(truth, count) | _thinned(each, count))
        ]
        points = {
            name: answers.comparable([batch[name] for batch in batches], variable)
            for name, variable in self.quantities.simulator.variables.items()
        }
        return self.quantities.values(points, stacked([data for _, data in simulations]))

    def _oddities(self, values: Array) -> dict[str, Array]:
        """Count what ranks hardly show: outlying draws, and entries that keep to one value."""
        truth, draws = values[:, 0], values[:, 1:]
        return {
            "ranked": np.array(draws[..., 0].size),
            "gaps": np.array(
                [outliers.gap_counts(values[..., k]) for k in _densities(self.quantities)]
            ),
            "moved": (draws != draws[:, :1]).any(axis=1).sum(axis=0),
            "missed": (draws[:, 0] != truth).sum(axis=0),
        }


def _densities(quantities: Quantities) -> list[int]:
    """Return the places of the log densities in which outlying draws show."""
    return [quantities.place_of_log_density, *quantities.places_of_barren_densities.values()]


def _signs(values: Array, lots: Array, rng: np.random.Generator) -> Array:
    """Return the sign of the truth minus each draw, by simulation, draw and quantity."""
    above, tied = values[:, :1] > values[:, 1:], values[:, :1] == values[:, 1:]
    above[tied] = np.broadcast_to(lots, tied.shape)[tied] > rng.random(tied.sum())
    return 2 * above.astype(np.int8) - 1


def _thinned(draws: Points, most: int) -> dict[str, Array]:
    return take(draws, evenly_spaced(count_of(draws), most))


def _thinned_ranks(signs: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return, for each thinning, the scaled ranks, and the sum of their estimates of x squared."""
    ranks, squares = [], []
    for most in _THINNED:
        kept = signs[:, evenly_spaced(signs.shape[1], most)]
        count, balance = kept.shape[1], kept.sum(axis=1)
        ranks.append(((count + balance) / 2 + rng.random(balance.shape)) / (count + 1))
        squares.append(((balance**2 - count) / (count * (count - 1))).sum(axis=0))
    return np.stack(ranks, axis=1).astype(np.float16), np.array(squares)


class RankTally(TrialTally):
    """Bets against uniform ranks.

    If they are uniform every bet is fair, and by Ville's inequality the chance that wealth ever
    grows w-fold is at most 1 / w. So the evidence may be looked at as often as we like.
    """

    findings = (
        ("the draws are too high", "the draws are too low"),
        ("the draws are spread too widely", "the draws are spread too narrowly"),
        ("the draws have the wrong skew",) * 2,
        ("the draws have the wrong tails",) * 2,
    )

    def __init__(self, quantities: Quantities, runs: int) -> None:
        super().__init__(quantities)
        self.runs, self._bets = runs, _bets()[..., None]
        self._log_wealth = np.zeros((*self._bets.shape[:2], len(quantities.names)))

    def add(self, scores: Scores) -> None:
        super().add(scores)
        self._log_wealth += np.log1p(self._bets * scores.tested[:, None]).sum(axis=0)

    def _significant(self) -> Array:
        log_wealth = log_mean(self._log_wealth)
        # The first pass and the retest each have half of the false alarms.
        return log_wealth > np.log(2 * log_wealth.size / FALSE_ALARMS)

    def rejections(self) -> Array:
        alarms = self.alarms()
        # Within one run, only the test of location is fair whatever the autocorrelation.
        alarms[1:] &= self.runs > 1
        return alarms

    def resolution(self, *, ideal: bool = False) -> Array:
        """With `ideal`, return what endless independent draws would leave."""
        sd = _LEAST_SD if ideal else np.maximum(self.measured.sd, _LEAST_SD)
        mean = self.measured.mean
        error = np.broadcast_to(BOUND * sd / np.sqrt(self.count), mean.shape)
        centre, width = (mean[0] + 1) / 2, (2 * mean[1] + 1) / 3
        return resolution_of(centre, error[0] / 2, width, 2 * error[1] / 3)

    def doubts(self, margin: float) -> list[Check]:
        return [*self._outliers(), *(self._unmixed(margin) or self._frozen())]

    def _outliers(self) -> list[Check]:
        gaps = self.totals["gaps"][self.checked()[_densities(self.quantities)]]
        if not (share := max(outliers.outlier_share(g, int(self.totals["ranked"])) for g in gaps)):
            return []
        finding = f"{share:.1%} of the draws lie where the posterior has next to no density"
        return [doubt("stray draws", finding, "leaving out the warm-up, or finding their cause")]

    def _frozen(self) -> list[Check]:
        """A rare value that is never drawn moves the ranks by no more than its probability."""
        frozen = (self.totals["moved"] == 0) & (self.totals["missed"] >= _FEWEST_MISSES)
        entries = (place for places in self.quantities.entries.values() for place in places)
        if not (names := [self.quantities.names[place] for place in entries if frozen[place]]):
            return []
        finding = f"the draws of {first_of(names)} never vary within a run, yet miss the truth"
        return [doubt("mixing", finding, "longer chains")]

    def _unmixed(self, margin: float) -> list[Check]:
        if self.runs == 1:
            return []
        across = self.tested.mean[1]
        excess = (self.measured.mean[1] - across) * np.sqrt(self.count) / _LEAST_SD[1]
        unmixed = (abs(excess) > BOUND) & (self.resolution() > margin) & self.checked()
        if not unmixed.any():
            return []
        name = self.quantities.names[np.argmax(abs(excess) * unmixed)]
        finding = f"one run's draws of {name} do not cover what separate runs do"
        return [doubt("mixing", finding, "longer chains")]

    def ranks(self, quantity: int) -> Ranks:
        """Rank among as many draws as keep the bias from autocorrelation below a standard error."""
        unbiased = (2 * self.measured.mean[1, quantity] + 1) / 3
        bias = abs(self.totals["squares"][:, quantity] / self.count - unbiased)
        finest = max(np.flatnonzero(bias < np.sqrt(4 / 45 / self.count)), default=0)
        levels = self.stored(quantity)[:, finest].astype(float)
        return Ranks(self.quantities.names[quantity], levels, "rank of the truth among the draws")

    def unchecked(self) -> list[str]:
        counts = zip(self.quantities.entries, self.totals["returned"], strict=True)
        return [name for name, count in counts if count < self.count * self.runs]
