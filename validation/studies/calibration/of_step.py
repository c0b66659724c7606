"""The test of a transition: a chain that starts at the truth must keep the posterior.

Such a chain is stationary. So each quantity's last value has the mean of its first, and the truth
ranks among the states that follow it as any later state does among those that follow that. Both
hold for a step that is not reversible, however slowly it mixes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from analytic.spec import Array
from analytic.spec.density import Points, joined
from validation.core.check import Check
from validation.core.ranks import Ranks
from validation.mcmc.base import BOUND
from validation.studies.calibration import answers
from validation.studies.calibration.quantities import Quantities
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
from validation.targets.simulator import Simulation

type Step = Callable[[dict[str, Array], dict[str, Array], np.random.Generator], object]

_MOST_STATES = 32
_KNOTS = np.linspace(0, 1, 17)
_HUGE = 1e300
# The stakes on a drift span every width of posterior, as a share of the prior's.
_DRIFT_BETS = np.outer([-1, 1], 2.0 ** np.arange(-2, 30)).reshape(-1, 1)
# A change of rank lies between -1 and 1, so none of these can lose everything.
_RANK_BETS = np.outer([-1, 1], 0.9 / 2.0 ** np.arange(4)).reshape(-1, 1, 1)
# A step that drifts one way, and seldom jumps back, needs this many to show its jumps.
_FIRST_LOOK = 100
# A chain went far if 3 times its move changes the log density by 2. Independent draws do so in 55%
# of the simulations. A chain that falls well short of that shows only a part of any fault.
_STRETCH, _FAR, _LEAST_SHARE_FAR = 3, 2, 0.45
_MOST_ENTRIES_ALONE = 256


def knots_of(pilot: Array) -> list[Array]:
    """Return the distinct quantiles of each quantity, given its values in a column."""
    quantiles = np.quantile(pilot.clip(-_HUGE, _HUGE), _KNOTS, axis=0, method="nearest")
    return [np.unique(column) for column in quantiles.T]


def _movers(quantities: Quantities) -> dict[str, range]:
    """Return the continuous entries that must go far: one by one where that is possible."""
    simulator = quantities.simulator
    movers: dict[str, range] = {}
    few = sum(map(len, quantities.entries.values())) <= _MOST_ENTRIES_ALONE
    for name, variable in simulator.variables.items():
        entries = quantities.entries[name]
        if variable.discrete:
            continue
        if few and variable.entrywise:
            movers |= {quantities.names[place]: range(place, place + 1) for place in entries}
        else:
            movers[name] = entries
    return movers


@dataclass(frozen=True, kw_only=True, eq=False)
class StepTrial(Trial):
    step: Step
    steps: int
    knots: Sequence[Array]

    @property
    def points(self) -> int:
        return _MOST_STATES + len(_movers(self.quantities))

    def tally(self) -> "StepTally":
        return StepTally(self.quantities, [len(knots) > 1 for knots in self.knots])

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
        return {
            name: answers.comparable([state[name][None] for state in states[::stride]], variable)
            for name, variable in simulator.variables.items()
        }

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
        moved = (values != values[:, :1]).any(axis=1).sum(axis=0)
        return Scores(
            tested=np.hstack([drift, mean_change]),
            measured=measured,
            ranks=np.hstack([drift, changes[-1]]).astype(np.float32),
            totals={"moved": moved, "far": self._went_far(values, data).sum(axis=0)},
        )

    def _levels(self, values: Array) -> Array:
        """Return each value's place among the quantity's knots, from 0 to 1."""
        levels = np.empty_like(values)
        for place, knots in enumerate(self.knots):
            reach = np.ptp(knots) or 1.0
            edges = np.r_[knots[0] - reach, knots, knots[-1] + reach]
            levels[..., place] = np.interp(values[..., place], edges, np.linspace(0, 1, len(edges)))
        return np.nan_to_num(levels).clip(0, 1)

    def _went_far(self, values: Array, data: Points) -> Array:
        """Flag, by simulation and mover, whether the density can tell its end from its start."""
        quantities, movers = self.quantities, _movers(self.quantities)
        size = sum(map(len, quantities.entries.values()))
        first, last = values[:, 0, :size], values[:, -1, :size]
        probes = first[:, None].repeat(1 + len(movers), axis=1)
        for row, entries in enumerate(movers.values(), start=1):
            probes[:, row, entries] += _STRETCH * (last - first)[:, entries]
        points = {
            name: probes[..., quantities.entries[name]].reshape(-1, *variable.shape)
            for name, variable in quantities.simulator.variables.items()
        }
        logs = quantities.values(points, data)
        # The log density leaves out the barren variables, which each have their own.
        places = np.full(size, quantities.place_of_log_density)
        for name, place in quantities.places_of_barren_densities.items():
            places[quantities.entries[name]] = place
        telling = places[[entries.start for entries in movers.values()]]
        before, after = logs[:, 0, telling], logs[:, 1 + np.arange(len(movers)), telling]
        with np.errstate(invalid="ignore"):
            return (after != before) & ~(abs(after - before) < _FAR)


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


class StepTally(TrialTally):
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

    def __init__(self, quantities: Quantities, varies: Sequence[bool]) -> None:
        super().__init__(quantities)
        self._varies = varies
        self._won_on_ranks = np.zeros((len(_RANK_BETS), 2, len(quantities.names)))

    def add(self, scores: Scores) -> None:
        super().add(scores)
        self._won_on_ranks += np.log1p(_RANK_BETS * scores.tested[:, None, 1:]).sum(axis=0)

    def _significant(self) -> Array:
        total, squares = self.tested.total[0], self.tested.squares[0]
        won_on_drift = _DRIFT_BETS * total - _DRIFT_BETS**2 * squares / 2
        log_wealth = np.vstack([log_mean(won_on_drift), log_mean(self._won_on_ranks)])
        alarms = log_wealth > np.log(log_wealth.size / FALSE_ALARMS)
        alarms[0] &= self.count >= _FIRST_LOOK
        return alarms

    def resolution(self) -> Array:
        return (abs(self.measured.z).max(axis=0) + BOUND) / np.sqrt(self.count)

    def unchecked(self) -> list[str]:
        entries, moved = self.quantities.entries, self.totals["moved"]
        return [name for name in self.quantities.barren.variables if not moved[entries[name]].any()]

    def doubts(self, margin: float) -> list[Check]:
        """To stand still keeps every distribution, and shows nothing."""
        quantities, checked = self.quantities, self.checked()
        still = [
            quantities.names[place]
            for entries in quantities.entries.values()
            for place in entries
            if checked[place] and self._varies[place] and not self.totals["moved"][place]
        ]
        if still:
            return [_doubt("the step never moves", still, "a step that updates every variable")]
        shares = zip(_movers(quantities).items(), self.totals["far"] / self.count, strict=True)
        # Less two standard errors of a share.
        least = _LEAST_SHARE_FAR - self.count**-0.5
        if slow := [name for (name, at), share in shares if share < least and checked[at].all()]:
            return [_doubt("the steps go too short a way in", slow, "more steps")]
        # A right step that is not reversible may go one way until it has gone round.
        excess = abs(self.measured.z[1]) - abs(self.tested.z).max(axis=0)
        one_way = np.flatnonzero((excess > BOUND) & (self.resolution() > margin) & checked)
        if circling := [quantities.names[place] for place in one_way]:
            return [_doubt("most chains go the same way in", circling, "more steps")]
        return []

    def ranks(self, quantity: int) -> Ranks:
        """Rank each change among all the changes and their opposites."""
        test = int(np.argmax(abs(self.tested.z[:, quantity])))
        changes = self.stored(quantity)[:, test]
        both = np.r_[changes, -changes]
        low, high = (stats.rankdata(both, method)[: len(changes)] for method in ("min", "max"))
        levels = np.random.default_rng(0).uniform(low - 1, high) / len(both)
        meaning = f"signed rank of the change in {('value', 'rank', 'spread')[test]}"
        return Ranks(self.quantities.names[quantity], levels, meaning)


def _doubt(finding: str, names: Sequence[str], remedy: str) -> Check:
    return doubt("movement", f"{finding} {first_of(names)}", remedy)
