"""Finds the variables whose full conditional is of a known family.

`candidates` lists the families that suit a variable's support, and screens out plain misfits by
least squares. `established` fits each of the others and confirms it at several values of the other
variables, which are called bases. `joint_normal` and `joint_table` join variables into blocks.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from analytic.derivation.rules.base import Conditional
from analytic.derivation.rules.confirm import FEWEST_PROBES, confirm
from analytic.derivation.rules.dirichlet import Dirichlet
from analytic.derivation.rules.entrywise import Entrywise
from analytic.derivation.rules.factor_graph import (
    MOST_CELLS,
    FactorGraph,
    scopes_shown,
    separate_scopes,
)
from analytic.derivation.rules.hessian import SparseHessian
from analytic.derivation.rules.normal import LARGEST_BLOCK, NormalBlock
from analytic.derivation.rules.sparse_normal import SparseNormal
from analytic.derivation.rules.table import DiscreteConditional
from analytic.derivation.rules.wishart import Wishart
from analytic.distributions.bounded import Beta, VonMises
from analytic.distributions.exponential import Exponential
from analytic.distributions.normal import LogNormal, Normal
from analytic.distributions.positive import (
    Gamma,
    InverseGamma,
    LogGamma,
    LogInverseGamma,
    LogRootGamma,
    LogRootInverseGamma,
    Pareto,
    RootGamma,
    RootInverseGamma,
)
from analytic.numerics.tolerances import rounding
from analytic.probing.effort import FLAT, Stopped, improper
from analytic.probing.part import Metered, Part
from analytic.probing.starts import nearby
from analytic.probing.support import MOST_ENTRIES
from analytic.probing.window import Window, count_states
from analytic.spec import Array
from analytic.spec.density import FreeVariable, Point, Points, joined, repeated, take

#: In the order in which they are tried: a member of two families gets the earlier name.
ON_AN_INTERVAL: tuple[type[Exponential], ...] = (
    Beta,
    Pareto,
    Normal,
    Gamma,
    InverseGamma,
    RootInverseGamma,
    RootGamma,
    LogNormal,
    LogGamma,
    LogInverseGamma,
    LogRootInverseGamma,
    LogRootGamma,
)
# A large Normal block is treated as sparse if that takes under this share of a dense fit's
# gradients.
_SMALLEST_SPARSE, _SPARSE_GRADIENT_SHARE = 24, 0.8
# The most states of an entry that gets a table of its own.
_MOST_IN_A_TABLE = 1_000
# Evaluations in one fit by values. Up to the first two a gradient would not pay (see `_ways`), and
# beyond the third only a gradient is tried.
_FEW_VALUES, _FEW_AT_EACH_NODE, _MOST_BY_VALUES = 24, 9, 1_500
# Terms of this total size leave a fit by values fewer than ten digits.
_LARGE_TERMS = 1e5
# Where the screen looks, in steps from the start.
_SCREEN = np.array([0.0, 1.2, -1.2, 0.7, -0.5, 0.25])
# The screen only saves time, so it passes whatever is not plainly off.
_PLAINLY_OFF = 1e-6


#: Picks the families that are worth trying.
type Wanted = Callable[[Conditional], bool]


def _any(_guess: Conditional) -> bool:
    return True


def is_real(variable: FreeVariable) -> bool:
    unbounded = np.all(np.isinf(variable.low)) and np.all(np.isinf(variable.high))
    return variable.support == "box" and bool(unbounded)


def has_a_table(variable: FreeVariable) -> bool:
    return bool(np.max(variable.high) - np.min(variable.low) < _MOST_IN_A_TABLE)


def _tables(density: Metered, name: str) -> list[Conditional]:
    """Guess that the entries are independent: by the terms if they show it, or else by values."""
    variable = density.variables[name]
    scopes = separate_scopes(variable)
    if variable.size > 1 and isinstance(density, Part):
        shown = scopes_shown(density, [name])
        scopes = shown if all(len(scope) == 1 for _, scope in shown) else scopes
    with suppress(Stopped):
        return [DiscreteConditional.guess(density, FactorGraph({name: variable}, scopes))]
    return []


def _guesses(density: Metered, name: str, x: Array) -> list[Conditional]:
    """Return an unfitted conditional of each family that suits the variable's support."""
    variable = density.variables[name]
    match variable.support:
        case "box":
            kinds = [kind for kind in ON_AN_INTERVAL if kind.suits(*variable.bounds)]
            return [Entrywise.guess(kind, name, variable, x) for kind in kinds]
        case "circle":
            return [Entrywise.guess(VonMises, name, variable, x)]
        case "simplex":
            return [Dirichlet.guess(name, variable)]
        case "covariance":
            return [Wishart.guess(name, variable, x, inverted) for inverted in (True, False)]
        case "discrete" if has_a_table(variable):
            return _tables(density, name)
    return []


def _may_fit(guess: Entrywise, logs: Array, sizes: Array, epsilon: float) -> bool:
    """Whether the log densities at the screen's points are linear in the family's statistics."""
    design = guess.design(_SCREEN)[:, 0, 0]
    basis = np.array([np.ones(len(design)), *guess.kind.statistics(design, design[0])]).T
    if not (np.isfinite(logs).all() and np.isfinite(basis).all()):
        return False
    basis /= np.maximum(np.abs(basis).max(axis=0), 1e-300)
    misfit = logs - logs[0] - basis @ np.linalg.lstsq(basis, logs - logs[0])[0]
    return bool(
        np.abs(misfit).max() <= _PLAINLY_OFF * np.ptp(logs) + rounding(sizes.sum(), epsilon)
    )


def candidates(
    density: Metered, point: Point, names: Sequence[str], wanted: Wanted = _any
) -> Mapping[str, list[Conditional]]:
    """Return each variable's families, less those that its first entry rules out, in one call."""
    guesses = {n: [*filter(wanted, _guesses(density, n, point[n]))] for n in names}
    screened = [g for options in guesses.values() for g in options if isinstance(g, Entrywise)]
    tries = []
    for guess in screened:
        values = np.tile(point[guess.name], (len(_SCREEN), 1))
        values[:, 0] = guess.design(_SCREEN)[:, 0, 0]
        tries.append(repeated(point, len(_SCREEN)) | {guess.name: values})
    if tries:
        found = np.reshape(density.log_density_and_size(joined(*tries)), (2, len(tries), -1))
        for guess, logs, sizes in zip(screened, *found, strict=True):
            if not _may_fit(guess, logs, sizes, density.epsilon):
                guesses[guess.name].remove(guess)
    for name, options in guesses.items():
        variable = density.variables[name]
        if any(map(is_normal, options)) and is_real(variable) and variable.size < _SMALLEST_SPARSE:
            options.append(NormalBlock.guess({name: variable}, point))
    return guesses


def _ways(density: Metered, guess: Conditional, point: Points) -> list[Conditional]:
    """Return the guess, set to fit by gradients or by values, in the order worth trying.

    A model may take long to make its gradient, and it can be NaN where the values are right. But
    it gives all entries at once, and loses no digits to the model's other terms.
    """
    by_values = replace(guess, by_gradient=False)
    if isinstance(guess, Wishart | DiscreteConditional | SparseNormal):
        return [by_values]
    if guess.tries > _MOST_BY_VALUES:
        return [guess]
    large = density.log_density_and_size(point)[1][0] > _LARGE_TERMS
    # With two more parameters, the fit is repeated at tens of thousands of nodes.
    others = sum(v.size for n, v in density.variables.items() if n not in guess.variables)
    few = _FEW_VALUES if others < 2 else _FEW_AT_EACH_NODE
    return [guess, by_values] if large or guess.tries > few else [by_values]


def _holds(
    density: Metered, conditionals: Conditional, points: Points, rng: np.random.Generator
) -> Array:
    """Say for each row whether it is the density's conditional, or its kernel if improper."""
    holds = np.zeros(len(conditionals), dtype=bool)
    for rows in map(np.flatnonzero, (conditionals.divergent, conditionals.proper)):
        some, at = conditionals.rows(rows), take(points, rows)
        if isinstance(some, NormalBlock) and some.flat.any():
            holds[rows] = some.level_along_ridge(density, at)
        elif len(rows):
            holds[rows] = confirm(density, [some], at, rng).holds
    return holds


def established(
    density: Metered, guess: Conditional, bases: Points, rng: np.random.Generator
) -> Conditional | None:
    """Return the conditional at the first of `bases`, if its family holds at all of them."""
    first = take(bases, slice(1))
    for way in _ways(density, guess, first):
        conditional = way.given(density, first)
        if not _holds(density, conditional, first, rng)[0]:
            continue
        # Refitting from a flat ridge takes steps so long that rounding could hide the ridge.
        if isinstance(conditional, NormalBlock) and conditional.divergent[0]:
            raise improper(", ".join(conditional.variables), FLAT)
        conditionals = conditional.given(density, bases)
        holds = _holds(density, conditionals, bases, rng)
        if np.any(holds & conditionals.divergent):
            sign = f"its {conditional.family.replace('_', ' ')} kernel has a parameter out of range"
            raise improper(
                ", ".join(conditional.variables),
                FLAT if isinstance(conditional, NormalBlock) else sign,
            )
        if holds.all() and conditional.proper[0]:
            return conditional
    return None


def _is_quadratic(density: Metered, names: Collection[str], bases: Points) -> bool:
    """Screen along one line, on which the third differences of a quadratic are 0."""
    steps = np.arange(4.0)[:, None]
    line = {n: bases[n][0] + steps * (bases[n][-1] - bases[n][0]) for n in names}
    logs, sizes = density.log_density_and_size(repeated(take(bases, 0), len(steps)) | line)
    allowed = _PLAINLY_OFF * np.ptp(logs) + 4 * rounding(sizes.sum(), density.epsilon)
    return not np.abs(np.diff(logs, 3)[0]) > allowed


def _normal_block(
    density: Metered, names: Collection[str], bases: Points, rng: np.random.Generator
) -> Conditional | None:
    """Return the variables as one Normal block, if they are. Only a dense one shows a ridge."""
    variables = {n: v for n, v in density.variables.items() if n in names}
    size = sum(variable.size for variable in variables.values())
    if size >= _SMALLEST_SPARSE:
        if not _is_quadratic(density, names, bases):
            return None
        hessian = SparseHessian.of(density, variables, nearby(density, 3, rng, bases))
        if hessian and hessian.gradients < _SPARSE_GRADIENT_SHARE * size:
            guess = SparseNormal.guess(hessian, take(bases, 0))
            if block := established(density, guess, bases, rng):
                return block
    if size > LARGEST_BLOCK:
        return None
    return established(density, NormalBlock.guess(variables, take(bases, 0)), bases, rng)


def find_conditionals(
    density: Metered,
    bases: Points,
    names: Sequence[str],
    rng: np.random.Generator,
    wanted: Wanted = _any,
) -> dict[str, Conditional]:
    """Return the conditional of each of `names` that has one, of a family that is `wanted`."""
    found = {}
    for name, guesses in candidates(density, take(bases, 0), names, wanted).items():
        for guess in guesses:
            if conditional := established(density, guess, bases, rng):
                found[name] = conditional
                break
        variable = density.variables[name]
        large = is_real(variable) and variable.size >= _SMALLEST_SPARSE
        untried = large and name not in found and any(map(is_normal, guesses))
        if untried and (block := _normal_block(density, [name], bases, rng)):
            found[name] = block
    return found


def exact_conditional(
    density: Metered, hints: Points, rng: np.random.Generator
) -> Conditional | None:
    """Return the closed form of a density of one variable, if it passes a thorough test."""
    here = repeated(density.start, 1)
    for conditional in find_conditionals(density, here, [*density.variables], rng).values():
        if confirm(density, [conditional], here, rng, 10 * FEWEST_PROBES, hints).exact:
            return conditional
    return None


def joint_table(
    part: Part, found: Mapping[str, Conditional], bases: Points, rng: np.random.Generator
) -> Conditional | None:
    """Return all discrete variables as one block, if that beats a sum over their joint states.

    Counts get a first window. Raise `Stopped` if the tables would be too large.
    """
    window = Window(part, part.variables)
    if len(window.low) < 2 or (len(window.variables) == 1 and window.names in found):
        return None
    if window.wide.sum() > MOST_ENTRIES:
        raise Stopped(f"more than {MOST_ENTRIES} counts would each need a window")
    graph = FactorGraph(window.within(*window.first_window()), scopes_shown(part, [*window.spans]))
    if count_states(part.variables) <= min(graph.cells, MOST_CELLS):
        return None
    return established(part, DiscreteConditional.guess(part, graph), bases, rng)


def is_normal(conditional: Conditional) -> bool:
    return conditional.family == "normal"


def joint_normal(
    density: Metered, found: Mapping[str, Conditional], bases: Points, rng: np.random.Generator
) -> Conditional | None:
    """Return a large set of Normal variables that are also Normal together, as one block."""
    sizes = {
        name: conditional.scores for name, conditional in found.items() if is_normal(conditional)
    }
    names = sorted(sizes, key=lambda name: -sizes[name])

    def together(members: Sequence[str]) -> Conditional | None:
        return _normal_block(density, members, bases, rng) if len(members) > 1 else None

    block = together(names)
    if block is None and len(names) > 2:
        members = names[:1]
        for name in names[1:]:
            if (larger := together([*members, name])) is not None:
                block, members = larger, [*members, name]
    return block
