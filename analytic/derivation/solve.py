"""From a density to its posterior: find the independent groups, and solve each.

Groups are guessed from the additivity of the log density near the start. Each group gets exact
rules and quadrature first, and quasi-Monte Carlo if those fail. The guessed independence, and any
undeclared bounds, are then tested again where the posterior turned out to be.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from analytic.derivation.execution import in_windows
from analytic.derivation.integrals.nodes import integrated
from analytic.derivation.integrals.qmc.integrator import sampled
from analytic.derivation.plans import FEW_TERMS, EliminationPlan, plans
from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.search import find_conditionals, has_a_table
from analytic.derivation.solution import Solution
from analytic.derivation.start import moved_uphill, off_the_bounds
from analytic.probing.components import other_pieces
from analytic.probing.effort import Effort, OutOfEffort, Stopped, Unconverged, Unsettled
from analytic.probing.independence import Additivity, independent_groups, merged
from analytic.probing.part import Part, Units, every_unit
from analytic.probing.points import remote_points
from analytic.probing.starts import nearby, with_a_density
from analytic.probing.states import MOST_STATES, in_every_state
from analytic.probing.support import MOST_ENTRIES, Bound, bounds_hold, find_bounds, with_bounds
from analytic.probing.window import count_states
from analytic.spec import InputError
from analytic.spec.density import Density, Points, count_of, joined, repeated, take

_FIRST_TEST_POINTS, _FINAL_TEST_POINTS = 5, 48
_MOST_PLANS, _MOST_GROUPINGS, _MOST_COUNTEREXAMPLES = 4, 2, 4
# A point this far below the lowest typical point, in the log, is still compared strictly.
_STRICT_DEPTH = 5.0
# An error within this multiple of the tolerance is not worth another plan.
_ACCEPTED_TOLERANCES = 2
_PLANE_EFFORT_SHARE = 0.5
# The work spent on looking at remote points for mass that independent groups would miss.
_REMOTE_EFFORT, _MOST_REMOTE = 4e6, 8_000


@dataclass(frozen=True, eq=False)
class Unsolved:
    """A group that has no solution, with the `reason` and the conditionals that were found."""

    part: Part
    reason: str
    conditionals: Mapping[str, Conditional] = field(default_factory=dict)
    #: The plans that quasi-Monte Carlo may still carry out.
    waiting: Sequence[EliminationPlan] = ()


type Group = Solution | Unsolved


#: The model as one part, its independent groups, and the undeclared bounds that were found.
type Elimination = tuple[Part, Sequence[Group], Sequence[Bound]]


class _Solver:
    def __init__(
        self, whole: Part, hints: Points, wanted: Collection[str], rng: np.random.Generator
    ) -> None:
        self.whole, self.wanted, self.rng = whole, set(wanted), rng
        self.hints = whole.embed(hints)

    def _nearby(self, part: Part) -> Points:
        return nearby(part, _FIRST_TEST_POINTS, self.rng, part.select(self.hints))

    def solve(self, part: Part) -> Group:
        """Try the plans that need no sampling. Those that do are kept for `sample`."""
        part.effort.begin(f"Looking for conditionals of {', '.join(part.variables)}")
        found: dict[str, Conditional] = {}
        reasons, waiting = [], []
        try:
            around = self._nearby(part)
            # A table of its own would save a lone integer nothing on a sum.
            names = [n for n, v in part.variables.items() if v.size > 1 or not v.discrete]
            found = find_conditionals(part, around, names, self.rng)
            options = plans(part, found, around, self.rng)
            later = [plan for plan in options[_MOST_PLANS:] if not plan.exact]
            for plan in options[:_MOST_PLANS] + later[-1:]:
                try:
                    if plan.obstacle:
                        raise Stopped(plan.obstacle)
                    if plan.needs_sampling:
                        raise Unconverged("quadrature does not take these parameters")
                    # Sampling takes fewer nodes than two axes do, so some effort is kept for it.
                    share = _PLANE_EFFORT_SHARE if plan.dimension > 1 else 1
                    with part.effort.limited(share, Unconverged):
                        hints = part.select(self.hints)
                        return in_windows(part, plan, integrated, hints, self.rng)
                except Unsettled as stop:
                    return Unsolved(part, str(stop), found)
                except Stopped as stop:
                    reasons.append(str(stop))
                    waiting += [plan] if isinstance(stop, Unconverged) else []
        except OutOfEffort as stop:
            reasons.append(str(stop))
        return Unsolved(part, reasons[0], found, waiting)

    def sample(self, group: Group) -> Group:
        """Try quasi-Monte Carlo on the plans that wait for it, and keep the best result."""
        if isinstance(group, Solution) or not group.part.effort.sampling:
            return group
        part, reasons, found = group.part, [], list[Solution]()
        waiting = list(group.waiting)
        while waiting and not any(map(_good_enough, found)):
            plan = waiting.pop(0)
            try:
                found.append(in_windows(part, plan, sampled, part.select(self.hints), self.rng))
            except np.linalg.LinAlgError:
                reasons.append("no proposal fits a ridge so thin, which may be improper")
            except (Stopped, OutOfEffort) as stop:
                reasons.append(str(stop))
                if isinstance(stop, Unsettled | OutOfEffort):
                    break
                if not isinstance(stop, Unconverged):
                    continue
            # A plan that only collapses less would not converge any better.
            waiting = [other for other in waiting if not (plan.exact and other.exact)]
        if found:
            return min(found, key=lambda each: each.error or 0)
        return replace(group, reason=reasons[0], waiting=()) if reasons else group

    def split(
        self, part: Part, pieces: Sequence[Units], hard: Collection[str] = ()
    ) -> list[Group] | None:
        """Solve the pieces' groups one by one. Return None unless there prove to be several.

        If only some variables are `hard` to solve, then those must fall into several.
        """
        around = self._nearby(part)
        for _ in range(_MOST_GROUPINGS if len(pieces) > 1 else 0):
            groups = independent_groups(part, pieces, around)
            if sum(not hard or not group.keys().isdisjoint(hard) for group in groups) < 2:
                break
            results, counterexamples = self._solve_apart(part, [*map(part.narrowed, groups)])
            if not count_of(counterexamples):
                return results
            # Some dependence shows only far from the start, so go there and back to find whose.
            self.hints = joined(counterexamples, self.hints)
            for k in range(count_of(counterexamples)):
                there = part.select(take(counterexamples, slice(k, k + 1)))
                around = joined(around, repeated(part.start, 1), there)
            around = joined(around, repeated(part.start, 1))
        return None

    def _solve_apart(self, part: Part, parts: Sequence[Part]) -> tuple[list[Group], Points]:
        """Solve groups that seem independent, and return any points that show otherwise."""
        try:
            # Small groups first, so that a large one cannot spend what they need.
            solved = {each: self.by_entry(each) for each in sorted(parts, key=lambda p: p.width)}
        except InputError:
            # A dependent group was held where the others have no mass, which proves nothing.
            if not count_of(found := self._counterexamples(part, [Unsolved(p, "") for p in parts])):
                raise
            return [], found
        results = [result for each in parts for result in solved[each]]
        # Sampling is too costly to spend on groups that can already be shown to be dependent.
        if count_of(found := self._counterexamples(part, results)):
            return results, found
        finished = [*map(self.sample, results)]
        return finished, found if finished == results else self._counterexamples(part, finished)

    def _split_entries(self, part: Part, hard: Collection[str] = ()) -> list[Group]:
        """Solve a group's entries as groups of their own, if they are that."""
        units = every_unit(part.variables)
        entire = all(len(part.units[n]) == len(self.whole.units[n]) for n in units)
        if not (entire and len(units) < sum(map(len, units.values())) <= MOST_ENTRIES):
            return []
        pieces = [{name: np.array([k])} for name, which in units.items() for k in which]
        try:
            return self.split(part, pieces, hard) or []
        except OutOfEffort:
            return []

    def by_entry(self, part: Part) -> list[Group]:
        """Solve a group of entire variables, or where that is worse, groups of their entries."""
        if self.wanted.isdisjoint(part.variables):
            return [Unsolved(part, "it was not asked for")]
        # An unbounded count has no table, so a joint sum over several is long. Try them apart
        # first.
        counts = {n: v for n, v in part.variables.items() if v.discrete and not has_a_table(v)}
        apart = self._split_entries(part) if count_states(counts) > MOST_STATES else None
        if apart and all(isinstance(group, Solution) for group in apart):
            return apart
        together = self.solve(part)
        plan = together.plan if isinstance(together, Solution) else None
        # Entries that share nothing get more digits from a quadrature each.
        if plan and plan.dimension <= 1 and (plan.exact or plan.dimension):
            return [together]
        best = [together.plan] if isinstance(together, Solution) else together.waiting[:1]
        hard = [name for plan in best for name in plan.left.variables]
        apart = self._split_entries(part, hard) if apart is None else apart
        solved = [isinstance(group, Solution) for group in apart]
        better = any(solved) and (all(solved) or isinstance(together, Unsolved))
        return apart if better else [together]

    def typical_points(self, groups: Sequence[Group]) -> Points:
        """Return points of the model at which every solved group is where it has mass."""
        points = repeated(self.whole.base, _FINAL_TEST_POINTS)
        for group in groups:
            if isinstance(group, Solution):
                own: Points = group.typical_points(_FINAL_TEST_POINTS, self.rng)
            else:
                own = nearby(
                    group.part, _FINAL_TEST_POINTS, self.rng, group.part.select(self.hints)
                )
            points = group.part.embed(own, points)
        return points

    def _counterexamples(self, part: Part, groups: Sequence[Group]) -> Points:
        """Return a few points at which the log density is not the sum of the groups', if any."""
        typical, cost = self.typical_points(groups), part.cost * len(groups)
        own = part.select(typical)
        states = part.embed(in_every_state(part.variables, own, cost, self.rng))
        count = int(np.clip(_REMOTE_EFFORT / cost, 8, _MOST_REMOTE))
        remote = remote_points(part, own, count, self.rng)
        remote = joined(remote, in_every_state(part.variables, remote, cost, self.rng))
        points = joined(typical, states, self.hints, part.embed(remote))
        found = _additivity(part, groups, points)
        joint, apart, highest = found.together, found.apart, np.fmax(found.together, found.apart)
        # A state that looks rare may hold the mass once its neighbours have moved to suit it.
        strict = highest >= highest[: count_of(typical)].min() - _STRICT_DEPTH
        strict[: count_of(typical) + count_of(states)] = True
        # Far out a model may have lost its digits, so only mass that the groups lack counts there.
        lacking = np.isfinite(joint) & (found.excess > found.tolerance + 1 + 1e-3 * np.abs(apart))
        lacking |= np.isfinite(joint) & (apart == -np.inf)
        (off,) = np.nonzero((strict & found.fails) | lacking)
        return take(points, off[np.argsort(-highest[off])[:_MOST_COUNTEREXAMPLES]])

    def groups(self) -> list[Group]:
        """Split the model into independent groups, and solve each."""
        whole = self.whole
        pieces: list[Units] = [{name: which} for name, which in whole.units.items()]
        # A sum tries every state, which a test of independence does not.
        if 1 < count_states(whole.variables) <= FEW_TERMS:
            discrete = [p for p in pieces if all(whole.variables[name].discrete for name in p)]
            pieces = [p for p in pieces if not any(whole.variables[name].discrete for name in p)]
            pieces.append(merged(discrete))
        return self.split(whole, pieces) or [*map(self.sample, self.by_entry(whole))]


def _good_enough(solution: Solution) -> bool:
    """Whether the error is near the tolerance, or too little effort is left for another plan."""
    effort = solution.part.effort
    return (
        solution.error or 0
    ) <= _ACCEPTED_TOLERANCES * effort.tolerance or effort.spent > effort.most / 2


def _additivity(part: Part, groups: Sequence[Group], points: Points) -> Additivity:
    base = part.log_density_and_size(repeated(part.start, 1))
    together, *alone = (
        each.log_density_and_size(each.select(points)) for each in (part, *(g.part for g in groups))
    )
    return Additivity.of(base, alone, together, part.epsilon)


def _solve(
    whole: Part, hints: Points, wanted: Collection[str], rng: np.random.Generator
) -> Elimination:
    model, effort = whole.source, whole.effort
    whole = moved_uphill(with_a_density(whole, hints, rng))
    around = nearby(whole, _FIRST_TEST_POINTS, rng, hints)
    hints = joined(other_pieces(whole, hints), hints)
    bounds = find_bounds(whole, around, hints)
    # Solve within the bounds that were found, and again without them if they do not hold.
    if bounds:
        bounded = Part(model, with_bounds(model.variables, bounds), whole.units, whole.base, effort)
        solver = _Solver(off_the_bounds(bounded), hints, wanted, rng)
        groups = solver.groups()
        typical = whole.select(solver.typical_points(groups))
        states = in_every_state(whole.variables, typical, whole.cost * len(bounds), rng)
        if bounds_hold(whole, bounds, joined(typical, states)).all():
            return solver.whole, groups, bounds
    whole = off_the_bounds(whole)
    return whole, _Solver(whole, hints, wanted, rng).groups(), []


@np.errstate(all="ignore")
def solve(
    model: Density, hints: Points | None, effort: Effort, wanted: Collection[str]
) -> Elimination:
    """Derive what can be derived. `hints` are points to try, such as draws from the prior.

    If some variables are `wanted`, groups without any of them are left unsolved.
    The random points that it tries come from a fixed seed, so a model always gets the same result.
    """
    units = every_unit(model.variables)
    whole = Part(model, model.variables, units, model.start, effort)
    whole.effort.begin("Looking for independent groups")
    positions = whole.select(hints or repeated(model.start, 1))
    try:
        return _solve(whole, positions, wanted or model.variables, np.random.default_rng(0))
    except OutOfEffort as stop:
        return whole, [Unsolved(whole, str(stop))], []
