"""The test of a transition: a chain that starts at the truth must keep the posterior.

Each quantity is put on the scale of its own prior ranks. Its last value must then have the mean of
its first, and lie as far from the middle of the chain. Both hold for any stationary chain,
reversible or not, however slowly it mixes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from analytic.spec import Array
from analytic.spec.density import Point, Points, joined
from validation.core.check import Check, Verdict
from validation.core.ranks import Ranks
from validation.laws.base import BOUND
from validation.studies.calibration import answers
from validation.studies.calibration.quantities import Quantities
from validation.studies.calibration.simulating import stacked
from validation.studies.calibration.trial import FALSE_ALARMS, Scores, Tally, Trial
from validation.targets.simulator import Simulation

type Step = Callable[[Point, Point, np.random.Generator], object]

_MOST_STATES = 32
_KNOTS = np.linspace(0, 1, 17)
_HUGE = 1e300
# The stakes span every width of posterior, as a share of the prior's.
_BETS = np.outer([-1, 1], 2.0 ** np.arange(-2, 30)).reshape(-1, 1, 1)
# A step that drifts one way, and seldom jumps back, needs this many to show its jumps.
_FIRST_LOOK = 100
# A chain went far if 3 times its move changes the log density by 2. One that moves by 0.4
# conditional sd does so in a fifth of the simulations; in a shorter move a fault could hide.
_STRETCH, _FAR, _LEAST_SHARE_FAR = 3, 2, 0.2
_MOST_ENTRIES_ALONE = 256


def knots_of(pilot: Array) -> list[Array]:
    """Return the distinct quantiles of each quantity, given its values in a column."""
    quantiles = np.quantile(pilot.clip(-_HUGE, _HUGE), _KNOTS, axis=0, method="nearest")
    return [np.unique(column) for column in quantiles.T]


def _movers(quantities: Quantities) -> dict[str, range]:
    """Return the continuous entries that must go far: one by one where that is possible."""
    simulator, movers = quantities.simulator, {}
    few = sum(map(len, quantities.entries.values())) <= _MOST_ENTRIES_ALONE
    for name, variable in simulator.variables.items():
        entries = quantities.entries[name]
        if variable.whole or name in simulator.idle:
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
        return {name: simulator.variables[name].rounded(v[::stride]) for name, v in chain.items()}

    def _score(
        self, numbers: range, simulations: Sequence[Simulation], rng: np.random.Generator
    ) -> Scores:
        chains = [*map(self._chain, numbers, simulations)]
        data = stacked([simulation.data for simulation in simulations])
        values = self.quantities.values(joined(*chains), data)
        tested, measured = _changes(self._levels(values))
        moved = (values != values[:, :1]).any(axis=1).sum(axis=0)
        return Scores(
            tested=tested,
            measured=measured,
            ranks=tested.astype(np.float32),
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
        logs = quantities.log_density(points, data)
        with np.errstate(invalid="ignore"):
            return (logs[:, 1:] != logs[:, :1]) & ~(abs(logs[:, 1:] - logs[:, :1]) < _FAR)


def _changes(levels: Array) -> tuple[Array, Array]:
    """Return the changes of location and of spread: to the chain's end, and averaged along it.

    The first change their sign if time is reversed, which the bets rest on. The second are less
    noisy.
    """
    last = levels.shape[1] - 1
    first_value, last_value = levels[:, :1], levels[:, -1:]
    middle = levels[:, last // 4 + 1 : last - last // 4]
    shift = (last_value - first_value)[:, 0]
    spread = (abs(middle - last_value) - abs(middle - first_value)).mean(axis=1)

    half = last // 2
    reaches = [
        abs(levels[:, start + 1 : start + 1 + half] - levels[:, start, None]).mean(axis=1)
        for start in range(last - half + 1)
    ]
    mean_shift = (levels[:, 1:] - first_value).mean(axis=1)
    mean_spread = np.mean([reach - reaches[0] for reach in reaches[1:]], axis=0)
    return np.stack([shift, spread], axis=1), np.stack([mean_shift, mean_spread], axis=1)


class StepTally(Tally):
    """Bets against changes that are as likely up as down.

    For those, exp(b * sum - b^2 * sum of squares / 2) is at best a fair game at any stake b (de la
    Peña). They are so for a step that is reversible or mixes. For any other right step their mean
    is still 0, and the bound holds as the central limit does.
    """

    findings = (
        ("the steps move it down", "the steps move it up"),
        ("the steps narrow its spread", "the steps widen its spread"),
    )

    def __init__(self, quantities: Quantities, varies: Sequence[bool]) -> None:
        super().__init__(quantities)
        self._varies = varies

    def alarms(self) -> Array:
        gains = _BETS * self.tested.total - _BETS**2 * self.tested.squares / 2
        log_wealth = special.logsumexp(gains, axis=0, b=1 / len(_BETS))
        return (log_wealth > np.log(log_wealth.size / FALSE_ALARMS)) & (self.count >= _FIRST_LOOK)

    def resolution(self) -> Array:
        return (abs(self.measured.z).max(axis=0) + BOUND) / np.sqrt(self.count)

    def unchecked(self) -> list[str]:
        entries, moved = self.quantities.entries, self.totals["moved"]
        return [name for name in self.quantities.simulator.idle if not moved[entries[name]].any()]

    def doubts(self, margin: float) -> list[Check]:
        """To stand still keeps every law, and shows nothing."""
        quantities, unchecked = self.quantities, self.unchecked()
        still = [
            quantities.names[place]
            for name, entries in quantities.entries.items()
            for place in entries
            if name not in unchecked and self._varies[place] and not self.totals["moved"][place]
        ]
        shares = zip(_movers(quantities), self.totals["far"] / self.count, strict=True)
        slow = [name for name, share in shares if share < _LEAST_SHARE_FAR]
        if not still and not slow:
            return []
        first, *others = still or slow
        names = f"{first} and {len(others)} more" if others else first
        return [
            Check(
                name="movement",
                kind="calibration",
                verdict=Verdict.INCONCLUSIVE,
                detail=f"the step {'never' if still else 'hardly'} moves {names}",
                remedy="a step that updates every variable" if still else "more steps",
            )
        ]

    def ranks(self, quantity: int) -> Ranks:
        """Rank each change among all the changes and their opposites."""
        test = int(np.argmax(abs(self.tested.z[:, quantity])))
        changes = self.stored(quantity)[:, test]
        both = np.r_[changes, -changes]
        low, high = (stats.rankdata(both, method)[: len(changes)] for method in ("min", "max"))
        levels = np.random.default_rng(0).uniform(low - 1, high) / len(both)
        meaning = f"signed rank of the change in {('location', 'spread')[test]}"
        return Ranks(self.quantities.names[quantity], levels, meaning)
