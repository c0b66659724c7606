"""Whether a density can be normalised. A kernel that equals an improper one is no posterior."""

from collections.abc import Iterator

import numpy as np

from analytic.numerics.coordinates import Coordinates
from analytic.probing.modes import Mode
from analytic.probing.tails import has_finite_mass
from analytic.spec.density import Density, Point, take
from validation.checks.density.claimed import Claimed
from validation.mcmc.marginals import entry_names

# Rays times the cost of one point.
_EFFORT = 2e6
_JITTER = 0.01
_FEWEST_ENTRIES, _MOST_ENTRIES = 2, 32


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
