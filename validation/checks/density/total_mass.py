"""Checks of total mass, which the density check cannot see.

Two densities in a constant ratio are one distribution only if each has a mass of 1. `missing_mass`
integrates a user's own family, and looks for a point mass of the model that the claim lacks.
`endless_tail` is for a claim up to a constant, which fails if the posterior is improper.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from analytic.derivation.integrals.quadrature.panels import integrate
from analytic.numerics.coordinates import Coordinates
from analytic.numerics.tolerances import NO_MASS
from analytic.probing.lines import one_entry_each
from analytic.probing.modes import Mode
from analytic.probing.points import Probes
from analytic.probing.tails import has_finite_mass
from analytic.spec import Array
from analytic.spec.density import Density, FreeVariable, Point, repeated, take
from validation.checks.density.claimed import Claimed
from validation.mcmc.marginals import Marginal, entry_names

# A normalising constant that is off by less may be the quadrature's fault.
_CLOSE_TO_ONE = 1e-4
_MOST_SUMMED = 100_000
# The first panels, in t, where the unconstrained value is so many times sinh(t) from the middle.
_EDGES = np.array([-64, -16, -4, -1, 0, 1, 4, 16, 64.0])
# Rays times the cost of one point.
_EFFORT = 2e6
_JITTER = 0.01
_FEWEST_ENTRIES, _MOST_ENTRIES = 2, 32


def missing_mass(
    density: Density,
    marginals: Mapping[str, Marginal],
    probes: Probes,
    centre: Point,
) -> str | None:
    """Say why claims whose density is in proportion to the model's are still wrong."""
    for name, marginal in marginals.items():
        if fault := _point_mass(density, marginal, centre):
            return fault
        if _is_users_own(marginal):
            bulk = probes.bulk[name].reshape(len(probes.bulk[name]), -1)[:, 0]
            total, error = (_sum if marginal.discrete else _integral)(marginal, bulk)
            if abs(total - 1) > _CLOSE_TO_ONE + error:
                return f"the claim about {name} has the right shape, but a mass of {total:.4g}"
    return None


def _point_mass(density: Density, marginal: Marginal, centre: Point) -> str | None:
    name, variable = marginal.name, density.variables[marginal.name]
    for atom in variable.atoms:
        positions = np.broadcast_to(atom, variable.shape).ravel()
        entries = np.flatnonzero(np.isfinite(positions))
        batches = one_entry_each(centre, name, entries, positions[entries])
        heights = np.concatenate([[], *map(density.log_density, batches)])
        rises = heights - density.log_density(repeated(centre, 1))
        # The claim's density at the centre turns a rise from there into a probability.
        log_masses = rises + np.ravel(marginal.scipy.logpdf(centre[name]))[entries]
        if (heavy := log_masses > -NO_MASS).any():
            index = entries[heavy.argmax()]
            label = entry_names(name, variable.shape)[index]
            return f"{label} has a point mass at {positions[index]:.9g}, which the claim lacks"
    return None


def _is_users_own(marginal: Marginal) -> bool:
    family = getattr(marginal.scipy, "dist", None)
    package = type(family).__module__.partition(".")[0]
    return family is not None and package not in ("scipy", "analytic", "validation")


def _integral(marginal: Marginal, bulk: Array) -> tuple[float, float]:
    """Return the first entry's total mass, and a bound on its error."""
    low, high = (np.ravel(bound)[0] for bound in marginal.bounds())
    coordinates = Coordinates({"x": FreeVariable((), "box", low, high)})
    free = np.ma.masked_invalid(coordinates.to_free({"x": bulk})).compressed()
    middle, width = np.median(free), np.ptp(free) or 1.0

    def integrand(_line: Array, t: Array) -> tuple[Array, Array, Array]:
        free = (middle + width * np.sinh(t))[:, None]
        x = coordinates.to_points(free)["x"]
        logs = marginal.scipy.logpdf(x.reshape(-1, *[1] * len(marginal.shape))).reshape(len(t), -1)
        logs = logs[:, 0] + coordinates.log_jacobian(free) + np.log(width * np.cosh(t))
        # Mass that rounds to a bound cannot be seen, and counts as error.
        logs = np.where((low < x) & (x < high) & (logs < np.inf), logs, np.nan)
        return logs[:, None], np.zeros(len(t)), np.zeros(len(t))

    panels = integrate(integrand, _EDGES[None], _CLOSE_TO_ONE**2)
    total = float(np.exp(panels.log_totals[0, 0]))
    return total, 10 * total * float(panels.error_parts.sum())


def _sum(marginal: Marginal, bulk: Array) -> tuple[float, float]:
    """As `_integral`, for a discrete claim. The error is infinite if no sum is made."""
    low, high = (np.ravel(bound)[0] for bound in marginal.bounds())
    first, last = max(low, bulk.min() - _MOST_SUMMED), min(high, bulk.max() + _MOST_SUMMED)
    if last - first > 10 * _MOST_SUMMED or marginal.shape:
        return 1.0, np.inf
    masses = marginal.scipy.pmf(np.arange(first, last + 1))
    # What a tail that falls as slowly as 1/k^1.1 could still hold.
    beyond = 10 * len(masses) * (masses[0] * (first > low) + masses[-1] * (last < high))
    return float(masses.sum()), float(beyond)


@np.errstate(all="ignore")
def endless_tail(
    density: Density, claimed: Claimed, mode: Mode, rng: np.random.Generator
) -> str | None:
    """Name an entry along which the mass is infinite, if one is found."""
    # The mode itself may be special: a scale's density can diverge when its variable is exactly 0.
    coordinates = Coordinates(density.variables)
    jitter = _JITTER * np.minimum(mode.widths, 1) * rng.uniform(-1, 1, coordinates.size)
    near = coordinates.moved(mode.point, jitter[None])
    point = take(near, 0) if np.isfinite(density.log_density(near)[0]) else mode.point
    for label, step in _rays(density, point, rng):
        # So far out, one side alone may only have lost its digits.
        sides = density.log_density, claimed.log_density
        if not any(has_finite_mass(side, point, step, density.variables) for side in sides):
            return label
    return None


def _rays(density: Density, point: Point, rng: np.random.Generator) -> Iterator[tuple[str, Point]]:
    """Yield steps from `point` along some entries, each with its direction in words."""
    affordable = int(np.clip(_EFFORT / density.cost, _FEWEST_ENTRIES, _MOST_ENTRIES))
    for name, variable in density.variables.items():
        if variable.support not in ("box", "simplex"):
            continue
        here, labels = point[name], entry_names(name, variable.shape)
        for index in rng.permutation(variable.size)[:affordable]:
            entry = np.arange(variable.size).reshape(variable.shape) == index
            value = np.ravel(here)[index]
            if variable.support == "simplex":
                # Away from the entry's corner, the line meets its face alone.
                row = entry.any(axis=-1, keepdims=True)
                yield f"{labels[index]} falls", {**point, name: here + value * row * (here - entry)}
                continue
            for word, sign in (("falls", -1), ("rises", 1)):
                step = here + sign * (abs(value) or 1.0) * entry
                yield f"{labels[index]} {word}", {**point, name: step}
