"""Fits a univariate family's parameters by nonlinear least squares."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import optimize

from analytic.spec import Array

# Stands for a residual that is not finite, and its square still is.
_HUGE = 1e100


def least_squares(
    misfit: Callable[[dict[str, float]], Array], claimed: dict[str, float], width: float
) -> Iterator[tuple[dict[str, float], Array]]:
    """Yield fitted parameters and their residuals, from ever less likely starts.

    These are the `claimed` values, then ones, then the reciprocals, as of a rate given for a scale.
    Positive parameters are fitted as logs, and the others in units of `width`.
    """
    values = np.array([*claimed.values()])
    positive = (values > 0) & (np.array([*claimed]) != "loc")

    def parameters(steps: Array) -> dict[str, float]:
        moved = np.where(positive, values * np.exp(steps), values + steps * width)
        return dict(zip(claimed, moved.tolist(), strict=True))

    def residuals(steps: Array) -> Array:
        return np.nan_to_num(misfit(parameters(steps)), nan=_HUGE, posinf=_HUGE, neginf=-_HUGE)

    to_one = np.where(positive, -np.log(np.abs(values)), 0)
    for start in (0 * to_one, to_one, 2 * to_one):
        best = optimize.least_squares(
            residuals,
            start,
            "3-point",
            x_scale="jac",
            xtol=1e-15,
            ftol=1e-12,
            gtol=None,
            max_nfev=80,
        )
        yield parameters(best.x), best.fun
