"""Chooses what to collapse: as much as possible, and so that what is left can be integrated.

To collapse a block is to integrate it out in closed form. Blocks that are independent given the
rest are collapsed together, as one level. `plans` lists the ways to do that, easiest first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from analytic.derivation.integrals.qmc.integrator import MOST_PARAMETERS
from analytic.derivation.integrals.sums import MOST_TERMS
from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.collapse import Collapsed
from analytic.derivation.rules.entrywise import Entrywise
from analytic.derivation.rules.groups import group_integrals
from analytic.derivation.rules.laplace import FEWEST_VALUES, LaplaceMarginal, laplace_marginal
from analytic.derivation.rules.search import find_conditionals, is_normal, joint_normal, joint_table
from analytic.derivation.rules.student import Links, find_links, is_scale
from analytic.derivation.rules.table import DiscreteConditional
from analytic.distributions.bounded import VonMises
from analytic.numerics.tolerances import TOLERANCE
from analytic.probing.effort import Stopped
from analytic.probing.independence import touching
from analytic.probing.part import Metered, Part, every_unit
from analytic.probing.unconstrained import count_parameters
from analytic.probing.window import count_states
from analytic.spec.density import Points, take

# The most continuous parameters that quadrature takes.
_MOST_AXES = 2
# Quadrature on a plane takes many nodes, so it is not used for a model with many entries.
_FEWEST_PLANE_NODES, _MOST_ENTRIES_FOR_A_PLANE = 4e4, 256
# Past this work in refitting the blocks at those nodes, sampling is much quicker.
_MOST_PLANE_WORK = 5e8
#: A sum of this many terms is cheap, and unlike a table it tries every state.
FEW_TERMS = 4_096
# About how many nodes a quadrature has, by its dimension. A sum is repeated at each.
_TYPICAL_NODES = (1, 1_000, 20_000)
# How many different blocks are tried as the first to be collapsed.
_FIRST_CHOICES = 6
# A Laplace approximation is tried if more parameters than this are left.
_FEW_LEFT = 8
# From this size of its block, that approximation may be preferred to sampling everything.
_SMALLEST_FIELD = 8


@dataclass(frozen=True, eq=False)
class EliminationPlan:
    """Up to two levels of collapsing, innermost first, and the density that they leave.

    A second level holds the variances of Normal variables in the first, as `links` says.
    `refusal` says why the discrete variables could not be eliminated together.
    """

    left: Metered
    levels: Sequence[Collapsed] = ()
    links: Links = field(default_factory=dict)
    refusal: str = ""

    @cached_property
    def dimension(self) -> int:
        """How many continuous scalar parameters are left to integrate."""
        return count_parameters(self.left)

    @property
    def needs_sampling(self) -> bool:
        """Whether quadrature lacks the axes, the support or the effort for what is left."""
        left = self.left
        supports = {variable.support for variable in left.variables.values()}
        if isinstance(left, LaplaceMarginal) or not supports.isdisjoint({"other", "covariance"}):
            return True
        effort, work = left.effort, left.cost * _FEWEST_PLANE_NODES
        costly = left.width > _MOST_ENTRIES_FOR_A_PLANE or work > effort.most
        if self.levels and effort.sampling:
            costly |= work * effort.tolerance / TOLERANCE > _MOST_PLANE_WORK
        return self.dimension > _MOST_AXES or (self.dimension == _MOST_AXES and costly)

    @property
    def exact(self) -> bool:
        """Whether all that it removes has a closed form."""
        return self.left.exact and not isinstance(self.left, LaplaceMarginal)

    @property
    def obstacle(self) -> str | None:
        """Why the plan cannot be carried out, in words for a user; None if it can."""
        if self.dimension > MOST_PARAMETERS:
            return (
                f"{self.dimension:,} continuous parameters depend on each other and cannot be "
                f"collapsed; at most {MOST_PARAMETERS} can be integrated"
            )
        if self.needs_sampling and self.left.cost * FEWEST_VALUES > self.left.effort.most:
            return (
                f"integrating {self.dimension} parameters, with the rest integrated out at each "
                f"point, would take more than the limit of {self.left.effort.most:.3g} operations"
            )
        if count_states(self.left.variables) > MOST_TERMS:
            return f"the sum over the integers needs more than {MOST_TERMS:,} terms{self.refusal}"
        return None

    @property
    def affordable(self) -> bool:
        nodes = _TYPICAL_NODES[min(self.dimension, _MOST_AXES)]
        return not self.obstacle and nodes * count_states(self.left.variables) <= MOST_TERMS

    @property
    def difficulty(self) -> tuple[float, ...]:
        """The key that plans are sorted by. Earlier items matter more, and smaller is better."""
        terms = count_states(self.left.variables)
        blocks = [block for level in self.levels for block in level.blocks]
        tables = sum(isinstance(block, DiscreteConditional) for block in blocks)
        few = terms <= FEW_TERMS and not self.dimension
        return (
            self.obstacle is not None,
            self.needs_sampling,
            isinstance(self.left, LaplaceMarginal) and not _is_latent_field(self.left),
            self.dimension,
            0 if few else terms,
            tables,
        )


def _is_latent_field(left: LaplaceMarginal) -> bool:
    """Whether a large block depends on a scale. If not, sampling everything does better."""
    scales = (v.support != "box" or np.isfinite(v.bounds).any() for v in left.variables.values())
    return left.blocks[0].scores >= _SMALLEST_FIELD and any(scales)


def _neighbours(density: Metered, block: Conditional, around: Points) -> set[str]:
    """Return the block's variables, and those that interact with them in the log density."""
    units = every_unit(density.variables)
    others = [name for name in units if name not in block.variables]
    moved = {name: units[name] for name in block.variables}
    if not others:
        return {*block.variables}
    flags = touching(density, moved, [{n: units[n]} for n in others], around)
    return {*block.variables, *(name for name, flag in zip(others, flags, strict=True) if flag)}


def _independent_sets(
    density: Metered, blocks: Sequence[Conditional], around: Points
) -> list[list[Conditional]]:
    """Return sets of blocks that are independent given the rest, each filled greedily."""
    ranked = sorted(blocks, key=lambda block: (-block.dimension, not is_normal(block)))
    normal_first = sorted(ranked, key=lambda block: not is_normal(block))
    without_tables = [block for block in ranked if not isinstance(block, DiscreteConditional)]
    orders = [
        normal_first,
        without_tables,
        *([first, *ranked] for first in ranked[:_FIRST_CHOICES]),
    ]
    orders.append(sorted(ranked, key=lambda block: not isinstance(block, DiscreteConditional)))
    neighbours: dict[Conditional, set[str]] = {}
    sets: dict[frozenset[Conditional], list[Conditional]] = {}
    for order in orders:
        chosen: list[Conditional] = []
        for block in order:
            if all(neighbours[other].isdisjoint(block.variables) for other in chosen):
                chosen.append(block)
                if block not in neighbours:
                    neighbours[block] = _neighbours(density, block, around)
        sets.setdefault(frozenset(chosen), chosen)
    return [chosen for chosen in sets.values() if chosen]


def _with_variances(
    first: Collapsed, around: Points, rng: np.random.Generator
) -> EliminationPlan | None:
    """Collapse the variances of the first level's Normal variables too, if they are conjugate."""
    scales = [*find_conditionals(first, around, [*first.variables], rng, is_scale).values()]
    for blocks in _independent_sets(first, scales, around):
        second = Collapsed(first, blocks)
        if (links := find_links(second, take(around, slice(2)), rng)) is not None:
            return EliminationPlan(second, (first, second), links)
    return None


def _collapsible(conditional: Conditional, alone: bool) -> bool:
    # SciPy's von Mises quantiles are too slow to mix over many nodes.
    return alone or not (isinstance(conditional, Entrywise) and conditional.kind is VonMises)


def _numerical(
    part: Part, blocks: Sequence[Conditional], around: Points, rng: np.random.Generator
) -> list[EliminationPlan]:
    """Return plans that also remove variables which have no closed form."""
    others = [n for n in part.variables if not any(n in block.variables for block in blocks)]
    groups = [found for name in others if (found := group_integrals(part, name, around))]
    sets = _independent_sets(part, [*groups, *blocks], around) if groups else []
    levels = [Collapsed(part, chosen) for chosen in sets if not all(b.exact for b in chosen)]
    options = [EliminationPlan(level, (level,)) for level in levels]
    if (
        all(plan.obstacle or plan.dimension > _FEW_LEFT for plan in options)
        and part.effort.sampling
    ):
        options += map(EliminationPlan, filter(None, [laplace_marginal(part, around, rng)]))
    return options


def plans(
    density: Part, found: Mapping[str, Conditional], around: Points, rng: np.random.Generator
) -> list[EliminationPlan]:
    """Return ways to solve the density, best first. The last resort collapses nothing."""
    blocks = [
        conditional
        for conditional in found.values()
        if _collapsible(conditional, len(density.variables) == 1)
    ]
    if (joint := joint_normal(density, found, around, rng)) is not None:
        blocks.insert(0, joint)
    refusal = ""
    try:
        blocks[:0] = filter(None, [joint_table(density, found, around, rng)])
    except Stopped as stop:
        refusal = f", and {stop}"
    levels = [Collapsed(density, chosen) for chosen in _independent_sets(density, blocks, around)]
    options = [*(EliminationPlan(level, (level,)) for level in levels), EliminationPlan(density)]
    normal = levels and any(map(is_normal, levels[0].blocks))
    if normal and options[0].dimension and (deeper := _with_variances(levels[0], around, rng)):
        options.insert(0, deeper)
    if all(plan.dimension > _MOST_AXES for plan in options):
        options += _numerical(density, blocks, around, rng)
    # A long sum inside an integral would spend the effort before a better plan is sampled.
    if any(plan.affordable for plan in options):
        options = [plan for plan in options if plan.affordable or plan.obstacle]
    return sorted((replace(plan, refusal=refusal) for plan in options), key=lambda p: p.difficulty)
