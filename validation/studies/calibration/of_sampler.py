"""Simulation-based calibration (Talts et al., 2018): the truth must rank uniformly among draws.

Let x be the truth's quantile under the sampler, from -1 to 1. The sign of the truth minus a draw
has mean x, so a product of the mean signs in k independent parts of the draws has mean x^k, however
few or correlated the draws within a part are. That gives unbiased estimates of the first four
Legendre polynomials of x, whose means are 0 if x is uniform.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, product

import numpy as np

from analytic.spec import Array
from analytic.spec.density import Point, Points, count_of, repeated, take
from validation.checks.methods.derived import listed
from validation.core.check import Check, Verdict
from validation.core.draws import Run
from validation.core.ranks import Ranks
from validation.core.twin import inconclusive
from validation.mcmc.base import BOUND, resolution_of
from validation.studies.calibration import answers, outliers
from validation.studies.calibration.quantities import evenly_spaced
from validation.studies.calibration.simulating import stacked
from validation.studies.calibration.trial import FALSE_ALARMS, RankTally, Scores, Trial, log_mean
from validation.targets.simulator import SampledFit, Simulation

type DataSampler = Callable[[dict[str, Array], np.random.Generator], object]

_FEWEST_DRAWS = 8
# More independent draws than this would shrink a standard error by under 0.4%.
_MOST_DRAWS = 256
_PARTS = 4
# An entry that never varies is in doubt only after it has missed the truth so many times.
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


@cache
def _bets() -> Array:
    """Return the stakes that `trial` bets on each polynomial, up and down. None can lose all."""
    extremes = polynomials(np.array([*product((-1, 1), repeat=_PARTS)]).T)
    shares = 0.9 / 2.0 ** np.arange(4)[:, None]
    return np.vstack([-shares / extremes.min(axis=1), -shares / extremes.max(axis=1)])


@dataclass(frozen=True, kw_only=True, eq=False)
class SamplerTrial(Trial):
    """With one run, the parts are the quarters of its draws. In a retest they are four runs.

    `sampler` may be the name of the language's own, which is then given the settings in `run`.
    """

    findings = (
        ("the draws are too high", "the draws are too low"),
        ("the draws are spread too widely", "the draws are spread too narrowly"),
        ("the draws have the wrong skew",) * 2,
        ("the draws have the wrong tails",) * 2,
    )
    points = _MOST_DRAWS

    sampler: DataSampler | str
    run: Run
    runs: int = 1

    def _fit(self, number: int, run: int, data: Point) -> tuple[Points, Point]:
        """Return some evenly spaced draws of one run, and counts that describe all of it."""
        simulator = self.quantities.simulator
        with self._attempt(number, run, data) as rng:
            if isinstance(self.sampler, str):
                seeded = replace(self.run, seed=int(rng.integers(2**31)))
                fit = answers.call(simulator.sampler(self.sampler), data, seeded)
            else:
                returned = answers.call(self.sampler, answers.copied(data), rng)
                fit = SampledFit(answers.read_draws(returned, simulator))
            answers.require_possible(fit.draws, simulator.variables)
            if (count := count_of(fit.draws)) < _FEWEST_DRAWS:
                detail = f"it returned {count} draws (the ranks need {_FEWEST_DRAWS})"
                raise answers.Failure(detail, Verdict.INCONCLUSIVE)
        return _thinned(fit.draws, _MOST_DRAWS), {
            "draws": np.array(count),
            "divergences": np.array(fit.divergences),
            "seeded": np.array(answers.was_used(rng)),
            "absent": np.array([name not in fit.draws for name in simulator.variables]),
        }

    def _score(
        self, numbers: range, simulations: Sequence[Simulation], rng: np.random.Generator
    ) -> Scores:
        # Ties are broken by a uniform number for each value. The truth keeps its own in all runs.
        tie_breakers = rng.random((len(numbers), 1, len(self.quantities.names)))
        runs, counts = [], []
        for run in range(self.runs):
            fits = [self._fit(k, run, s.data) for k, s in zip(numbers, simulations, strict=True)]
            values = self._values(simulations, [draws for draws, _ in fits])
            runs.append(_signs(values, tie_breakers, rng))
            counts.append(stacked([of_fit for _, of_fit in fits]) | self._oddities(values))

        quarters = [np.array_split(signs, _PARTS, axis=1) for signs in runs]
        within = np.mean([polynomials([q.mean(axis=1) for q in run]) for run in quarters], axis=0)
        tested = within if self.runs == 1 else polynomials([signs.mean(axis=1) for signs in runs])
        return {
            "tested": tested.swapaxes(0, 1),
            "won": np.log1p(_bets()[..., None] * tested.swapaxes(0, 1)[:, None]),
            "measured": within[:2].swapaxes(0, 1),
            **_thinned_ranks(runs[0], rng),
            **{key: by_run.sum(axis=0) for key, by_run in stacked(counts).items()},
        }

    def _values(self, simulations: Sequence[Simulation], draws: Sequence[Points]) -> Array:
        """Return an array of (simulation, the truth and then each draw, quantity)."""
        count = min(map(count_of, draws))
        # A barren variable that the sampler left out ties with the truth.
        batches = [
            batch
            for (truth, _), each in zip(simulations, draws, strict=True)
            for batch in (repeated(truth, 1), repeated(truth, count) | _thinned(each, count))
        ]
        points = answers.comparable(batches, self.quantities.simulator)
        return self.quantities.values(points, stacked([data for _, data in simulations]))

    @property
    def _densities(self) -> list[int]:
        """The indices of the log densities, in which outlying draws show."""
        return [self.quantities.log_density, *self.quantities.barren.values()]

    def _oddities(self, values: Array) -> Scores:
        """Count what ranks hardly show: outlying draws, and entries that keep to one value."""
        truth, draws = values[:, 0], values[:, 1:]
        return {
            "ranked": np.full(len(draws), draws.shape[1]),
            "gaps": outliers.gap_counts(values[..., self._densities]),
            "moved": (draws != draws[:, :1]).any(axis=1),
            "missed": draws[:, 0] != truth,
        }

    def unchecked(self, tally: RankTally) -> list[str]:
        return [*compress(self.quantities.entries, tally.total["absent"])]

    def alarms(self, tally: RankTally) -> Array:
        log_wealth = log_mean(tally.total["won"])
        # The first pass and the retest each have half of the false alarms.
        return (log_wealth > np.log(2 * log_wealth.size / FALSE_ALARMS)) & self.checked(tally)

    def rejections(self, tally: RankTally) -> Array:
        alarms = self.alarms(tally)
        # Within one run, only the test of location is fair whatever the autocorrelation.
        alarms[1:] &= self.runs > 1
        return alarms

    def resolution(self, tally: RankTally) -> Array:
        return _resolution(tally, np.maximum(tally.sd("measured"), _LEAST_SD))

    def retest(self, tally: RankTally, margin: float) -> "SamplerTrial | None":
        """Return a trial with independent runs, if autocorrelation may be what stands in the way.

        It can mimic a wrong spread or shape, and it coarsens the resolution.
        """
        if self.rejections(tally).any():
            return None
        ideal, actual = _resolution(tally, _LEAST_SD), self.resolution(tally)
        checked = self.checked(tally)
        within_reach = ideal[checked].max() <= margin < actual[checked].max()
        return replace(self, runs=_PARTS) if self.alarms(tally).any() or within_reach else None

    def doubts(self, tally: RankTally, margin: float) -> Iterator[Check]:
        names, checked, total = self.quantities.names, self.checked(tally), tally.total
        gaps = total["gaps"][checked[self._densities]]
        if share := max(outliers.outlier_share(each, int(total["ranked"])) for each in gaps):
            finding = f"{share:.1%} of the draws lie where the posterior has next to no density"
            remedy = "leaving out the warm-up, or finding their cause"
            yield inconclusive("outliers", "calibration", finding, remedy)
        # The spread within runs against that across them. With one run, the two are the same.
        excess = abs(tally.mean("measured")[1] - tally.mean("tested")[1]) * np.sqrt(tally.count)
        unmixed = (excess > BOUND * _LEAST_SD[1]) & (self.resolution(tally) > margin) & checked
        # A rare value that is never drawn moves the ranks by no more than its probability.
        frozen = (total["moved"] == 0) & (total["missed"] >= _FEWEST_MISSES)
        if unmixed.any():
            name = names[np.argmax(excess * unmixed)]
            finding = f"one run's draws of {name} do not cover what separate runs do"
            yield inconclusive("mixing", "calibration", finding, "longer chains")
        elif entries := [*compress(names[: self.quantities.size], frozen)]:
            finding = (
                f"the draws of {listed(entries, 1)} never vary within a run, yet miss the truth"
            )
            yield inconclusive("mixing", "calibration", finding, "longer chains")

    def ranks(self, tally: RankTally, quantity: int) -> Ranks:
        """Rank among as many draws as keep the bias from autocorrelation below a standard error."""
        unbiased = (2 * tally.total["measured"][1, quantity] + tally.count) / 3
        bias = abs(tally.total["x squared"][:, quantity] - unbiased) / tally.count
        finest = max(np.flatnonzero(bias < np.sqrt(4 / 45 / tally.count)), default=0)
        levels = tally.ranks(quantity)[:, finest].astype(float)
        return Ranks(self.quantities.names[quantity], levels, "rank of the truth among the draws")

    def effort(self, tally: RankTally) -> str:
        draws = f"{tally.mean('draws') / self.runs:,.0f} draws"
        return (
            f"each of {draws}" if self.runs == 1 else f"retested with {self.runs} runs of {draws}"
        )


def _resolution(tally: RankTally, sd: Array) -> Array:
    """`sd` is that of one simulation's estimates of the first two polynomials."""
    mean, error = tally.mean("measured"), BOUND * sd / np.sqrt(tally.count)
    return resolution_of((mean[0] + 1) / 2, error[0] / 2, (2 * mean[1] + 1) / 3, 2 * error[1] / 3)


def _signs(values: Array, tie_breakers: Array, rng: np.random.Generator) -> Array:
    """Return the sign of the truth minus each draw, by simulation, draw and quantity."""
    above, tied = values[:, :1] > values[:, 1:], values[:, :1] == values[:, 1:]
    above[tied] = np.broadcast_to(tie_breakers, tied.shape)[tied] > rng.random(tied.sum())
    return 2 * above.astype(np.int8) - 1


def _thinned(draws: Points, most: int) -> dict[str, Array]:
    return take(draws, evenly_spaced(count_of(draws), most))


def _thinned_ranks(signs: Array, rng: np.random.Generator) -> Scores:
    """Return, for each thinning, the scaled ranks and their estimates of x squared."""
    ranks, squares = [], []
    for most in _THINNED:
        kept = signs[:, evenly_spaced(signs.shape[1], most)]
        count, balance = kept.shape[1], kept.sum(axis=1)
        ranks.append(((count + balance) / 2 + rng.random(balance.shape)) / (count + 1))
        squares.append((balance**2 - count) / (count * (count - 1)))
    return {"ranks": np.stack(ranks, 1).astype(np.float16), "x squared": np.stack(squares, 1)}
