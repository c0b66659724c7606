"""Draws true parameters from the prior and data from the model, again where they overflow."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from analytic.spec import Array, InputError
from analytic.spec.density import Point, Points
from validation.targets.simulator import Simulation, Simulator

_MOST_TRIES = 60
# No sampler can be asked to take data whose squares overflow.
_LARGEST = 1e150
# Data are lost to rounding where a neighbouring float differs by about this share of their spread.
_COARSEST = 1e-3


def stacked(points: Sequence[Point]) -> dict[str, Array]:
    return {name: np.array([point[name] for point in points]) for name in points[0]}


def simulate(
    simulator: Simulator, rngs: Sequence[np.random.Generator]
) -> tuple[list[Simulation], Counter[str]]:
    """Return a simulation from each generator, and the causes for which any were drawn again.

    A choice among data sets leaves each one's posterior as it is, so the ranks stay uniform.
    """
    found, causes = dict[int, Simulation](), Counter[str]()
    for _ in range(_MOST_TRIES):
        drawn = {}
        for k in sorted(set(range(len(rngs))) - found.keys()):
            try:
                drawn[k] = simulator.draw(rngs[k])
            except ArithmeticError as error:
                causes[str(error)] += 1
        flaws = _flaws(simulator, [*drawn.values()]) if drawn else []
        causes.update(flaw for flaw in flaws if flaw)
        found |= {k: drawn[k] for k, flaw in zip(drawn, flaws, strict=True) if not flaw}
        if len(found) == len(rngs):
            return [found[k] for k in range(len(rngs))], causes
    raise too_vague(causes)


def too_vague(causes: Counter[str]) -> InputError:
    return InputError(
        f"the model cannot be simulated: most draws from it fail ({causes.most_common(1)[0][0]}); "
        "its priors may be too vague for floating point"
    )


def _flaws(simulator: Simulator, simulations: Sequence[Simulation]) -> list[str]:
    """Say what is wrong with each simulation, if anything."""
    truths, data = (stacked(part) for part in zip(*simulations, strict=True))
    likelihood = simulator.log_terms(truths, data).likelihood
    tests: Points = {
        **{f"{name} overflows": ~np.isfinite(values) for name, values in truths.items()},
        **{
            f"{name} overflows": ~(abs(values) < np.float64(_LARGEST))
            for name, values in data.items()
        },
        **{f"{name} has no finite likelihood": ~np.isfinite(likelihood[name]) for name in data},
        **{
            f"the spread of {name} is lost to rounding": _blurred(values, likelihood[name])
            for name, values in data.items()
            if values.dtype.kind == "f" and values.size
        },
    }
    return [
        next((flaw for flaw, failed in tests.items() if failed[k].any()), "")
        for k in range(len(simulations))
    ]


def _blurred(values: Array, log_densities: Array) -> Array:
    """Flag the observations whose distribution is so narrow that one float has a real mass."""
    with np.errstate(all="ignore"):
        cell = np.log(np.spacing(abs(values)) / _COARSEST).reshape(*log_densities.shape, -1)
        return log_densities + cell.sum(axis=-1) > 0
