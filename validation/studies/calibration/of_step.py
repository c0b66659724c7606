"""The test of a transition: a chain that starts at the truth must keep the posterior.

Such a chain is stationary. So each quantity's last value has the mean of its first, and the truth
ranks among the states that follow it as any later state does among those that follow that. Both
hold for a step that is not reversible, however slowly it mixes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import stats

from analytic.spec import Array
from analytic.spec.density import Points, joined
from validation.checks.methods.derived import listed
from validation.core.check import Check
from validation.core.ranks import Ranks
from validation.core.twin import inconclusive
from validation.mcmc.base import BOUND
from validation.studies.calibration import answers
from validation.studies.calibration.simulating import stacked
from validation.studies.calibration.trial import FALSE_ALARMS, RankTally, Scores, Trial, log_mean
from validation.targets.simulator import Simulation

type Step = Callable[[dict[str, Array], dict[str, Array], np.random.Generator], object]

_MOST_STATES = 32
# The levels of the prior quantiles that put every quantity on a scale from 0 to 1.
_KNOTS = np.linspace(0, 1, 17)
_HUGE = 1e300
# The stakes on a drift span every width of posterior, as a share of the prior's.
_DRIFT_BETS = np.outer([-1, 1], 2.0 ** np.arange(-2, 30)).reshape(-1, 1)
# A change of rank lies between -1 and 1, so none of these can lose everything.
_RANK_BETS = np.outer([-1, 1], 0.9 / 2.0 ** np.arange(4)).reshape(-1, 1, 1)
# Simulations before a drift may reject. A right step may drift one way, and seldom jump back.
_FIRST_LOOK = 100
# A chain went far if 3 times its move changes the log density by 2. Independent draws do so in 55%
# of the simulations. A chain that falls well short of that shows only a part of any fault.
_STRETCH, _FAR, _LEAST_SHARE_FAR = 3, 2, 0.45
_MOST_ENTRIES_ALONE = 256


def knots_of(pilot: Array) -> list[Array]:
    """Return the distinct quantiles of each quantity, given its values in a column."""
    quantiles = np.quantile(pilot.clip(-_HUGE, _HUGE), _KNOTS, axis=0, method="nearest")
    return [np.unique(column) for column in quantiles.T]


@dataclass(frozen=True, kw_only=True, eq=False)
class StepTrial(Trial):
    """Bets against drifts and changes of rank whose mean is 0.

    A change of rank is bounded, so the bets on it are fair for any right step. A drift may be tiny.
    If it is as likely up as down, exp(b * sum - b^2 * sum of squares / 2) is at best a fair game at
    any stake b (de la Peña). It is so for a step that is reversible or mixes. For any other right
    step its mean is still 0, and the bound holds as the central limit does.
    """

    findings = (
        ("the steps move it down", "the steps move it up"),
        ("the steps move it down", "the steps move it up"),
        ("the steps narrow its spread", "the steps widen its spread"),
    )

    step: Step
    steps: int
    knots: Sequence[Array]

    @cached_property
    def _movers(self) -> list[tuple[str, range, int]]:
        """The continuous entries that must go far, one by one where that is possible.

        Each has its name, its indices, and the index of the log density that depends on it.
        """
        quantities, movers = self.quantities, []
        for name, variable in quantities.simulator.variables.items():
            entries = quantities.entries[name]
            density = quantities.barren.get(name, quantities.log_density)
            if variable.discrete:
                continue
            if variable.entrywise and quantities.size <= _MOST_ENTRIES_ALONE:
                movers += [(quantities.names[k], range(k, k + 1), density) for k in entries]
            else:
                movers.append((name, entries, density))
        return movers

    @property
    def points(self) -> int:
        return _MOST_STATES + len(self._movers)

    def _chain(self, number: int, simulation: Simulation) -> Points:
        """Return evenly spaced states, from the truth to the last."""
        simulator, (truth, data) = self.quantities.simulator, simulation
        states, stride = [truth], -(-self.steps // (_MOST_STATES - 1))
        with self._attempt(number, 0, data, truth) as rng, np.errstate(invalid="ignore"):
            try:
                for _ in range(self.steps):
                    # Indexing makes a scalar of an array without axes.
                    given = {k: v.astype(truth[k].dtype)[()] for k, v in states[-1].items()}
                    returned = answers.call(self.step, given, answers.copied(data), rng)
                    states.append({**states[-1], **answers.read_state(returned, simulator)})
            finally:
                # An impossible value is the cause of any error that follows it.
                chain = {name: values.astype(float) for name, values in stacked(states).items()}
                answers.require_possible(chain, simulator.variables)
        kept = [{name: value[None] for name, value in state.items()} for state in states[::stride]]
        return answers.comparable(kept, simulator)

    def _score(
        self, numbers: range, simulations: Sequence[Simulation], rng: np.random.Generator
    ) -> Scores:
        chains = [*map(self._chain, numbers, simulations)]
        data = stacked([simulation.data for simulation in simulations])
        values = self.quantities.values(joined(*chains), data)
        levels, changes = self._levels(values), _rank_changes(values)
        drift, mean_change = levels[:, -1:] - levels[:, :1], changes.mean(axis=0)
        # Averages along the chain are less noisy, but no bet on these two is sure to be fair.
        mean_drift = (levels[:, 1:] - levels[:, :1]).mean(axis=1)
        measured = np.stack([mean_drift, _balance(values), mean_change[:, 1]], axis=1)
        return {
            "tested": np.hstack([drift, mean_change]),
            "won": np.log1p(_RANK_BETS * mean_change[:, None]),
            "measured": measured,
            "ranks": np.hstack([drift, changes[-1]]).astype(np.float32),
            "moved": (values != values[:, :1]).any(axis=1),
            "far": self._went_far(values, data),
        }

    def _levels(self, values: Array) -> Array:
        """Return each value's position among the quantity's knots, from 0 to 1."""
        levels = np.empty_like(values)
        for k, knots in enumerate(self.knots):
            reach = np.ptp(knots) or 1.0
            edges = np.r_[knots[0] - reach, knots, knots[-1] + reach]
            levels[..., k] = np.interp(values[..., k], edges, np.linspace(0, 1, len(edges)))
        return np.nan_to_num(levels).clip(0, 1)

    def _went_far(self, values: Array, data: Points) -> Array:
        """Flag, by simulation and mover, whether the density can tell its end from its start."""
        quantities, movers = self.quantities, self._movers
        first, last = values[:, 0, : quantities.size], values[:, -1, : quantities.size]
        probes = first[:, None].repeat(1 + len(movers), axis=1)
        for row, (_, entries, _) in enumerate(movers, start=1):
            probes[:, row, entries] += _STRETCH * (last - first)[:, entries]
        points = {
            name: probes[..., quantities.entries[name]].reshape(-1, *variable.shape)
            for name, variable in quantities.simulator.variables.items()
        }
        logs, densities = quantities.values(points, data), [density for _, _, density in movers]
        before, after = logs[:, 0, densities], logs[:, 1 + np.arange(len(movers)), densities]
        with np.errstate(invalid="ignore"):
            return (after != before) & ~(abs(after - before) < _FAR)

    def unchecked(self, tally: RankTally) -> list[str]:
        entries, moved = self.quantities.entries, tally.total["moved"]
        return [name for name in self.quantities.barren if not moved[entries[name]].any()]

    def alarms(self, tally: RankTally) -> Array:
        total, squares = tally.total["tested"][0], tally.squares["tested"][0]
        won_on_drift = _DRIFT_BETS * total - _DRIFT_BETS**2 * squares / 2
        log_wealth = np.vstack([log_mean(won_on_drift), log_mean(tally.total["won"])])
        alarms = log_wealth > np.log(log_wealth.size / FALSE_ALARMS)
        alarms[0] &= tally.count >= _FIRST_LOOK
        return alarms & self.checked(tally)

    def resolution(self, tally: RankTally) -> Array:
        return (abs(tally.z("measured")).max(axis=0) + BOUND) / np.sqrt(tally.count)

    def doubts(self, tally: RankTally, margin: float) -> Iterator[Check]:
        """Doubt a step that hardly moves, since standing still preserves every distribution."""
        names, checked = self.quantities.names, self.checked(tally)
        still = checked & (tally.total["moved"] == 0) & [len(knots) > 1 for knots in self.knots]
        # Less two standard errors of a share.
        short = tally.mean("far") < _LEAST_SHARE_FAR - tally.count**-0.5
        # A right step that is not reversible may go one way until it has gone round.
        excess = abs(tally.z("measured")[1]) - abs(tally.z("tested")).max(axis=0)
        one_way = (excess > BOUND) & (self.resolution(tally) > margin) & checked
        if entries := [*compress(names[: self.quantities.size], still)]:
            yield _doubt("the step never moves", entries, "a step that updates every variable")
        elif slow := [name for name, at, _ in compress(self._movers, short) if checked[at].all()]:
            yield _doubt("the steps go too short a way in", slow, "more steps")
        elif one_way.any():
            yield _doubt(
                "most chains go the same way in", [*compress(names, one_way)], "more steps"
            )

    def ranks(self, tally: RankTally, quantity: int) -> Ranks:
        """Rank each change among all the changes and their opposites."""
        test = int(np.argmax(abs(tally.z("tested")[:, quantity])))
        changes = tally.ranks(quantity)[:, test]
        both = np.r_[changes, -changes]
        low, high = (stats.rankdata(both, method)[: len(changes)] for method in ("min", "max"))
        levels = np.random.default_rng(0).uniform(low - 1, high) / len(both)
        meaning = f"signed rank of the change in {('value', 'rank', 'spread')[test]}"
        return Ranks(self.quantities.names[quantity], levels, meaning)

    def effort(self, tally: RankTally) -> str:
        return f"each of {self.steps:,} steps"


def _balance(values: Array) -> Array:
    """Return the share of each chain's later values above its first, less the share below."""
    first, later = values[:, :1], values[:, 1:]
    return (later > first).mean(axis=1) - (later < first).mean(axis=1)


def _rank_changes(values: Array) -> Array:
    """Compare the truth's rank among the next half of the chain with that of later states.

    The axes are the later state, the simulation, location or spread, and the quantity. Ranks have
    no scale, so a data set with a narrow posterior counts as much as one with a wide.
    """
    last = values.shape[1] - 1
    half, starts = last // 2, range(last // 4 + 1, last - last // 2 + 1)
    first, *later = (_balance(values[:, start : start + half + 1]) for start in (0, *starts))
    return np.array([np.stack([(first - each) / 2, each**2 - first**2], axis=1) for each in later])


def _doubt(finding: str, names: Sequence[str], remedy: str) -> Check:
    return inconclusive("movement", "calibration", f"{finding} {listed(names, 1)}", remedy)
