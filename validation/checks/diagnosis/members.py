"""Fits a univariate family to a refuted claim's posterior. The caller must confirm the member."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import optimize

from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen
from validation.mcmc.marginals import Joint, Marginal
from validation.mcmc.parameters import parameters_of, with_parameters

# Each entry takes a fit of its own.
_MOST_ENTRIES = 64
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


def member_by_entry(
    claim: Marginal, fit: Callable[[int], dict[str, float] | None]
) -> Marginal | None:
    """Return the member of the claim's family that has the parameters `fit(k)` at entry k."""
    parameters = {key: np.array(values) for key, values in parameters_of(claim).items()}
    if isinstance(claim, Joint) or not parameters or np.prod(claim.shape) > _MOST_ENTRIES:
        return None
    try:
        with quiet():
            for index in range(int(np.prod(claim.shape))):
                if (fitted := fit(index)) is None:
                    return None
                for key, value in fitted.items():
                    parameters[key].flat[index] = value
            return with_parameters(claim, parameters).checked()
    except Exception:
        # The fits call SciPy with parameters that nobody chose. The refutation stands.
        return None


def fitted_to_cdf(claim: Marginal, positions: Array, levels: Array) -> Marginal | None:
    """Return the member of the claim's family that has the quantiles `positions` at `levels`.

    It is meant for a near miss, such as parameters that the user typed to a few digits.
    Both arrays have a first axis before the claim's own.
    """

    def fit(index: int) -> dict[str, float]:
        family = claim.scipy.dist
        x, right = (values.reshape(len(values), -1)[:, index] for values in (positions, levels))
        given = {key: float(values.flat[index]) for key, values in parameters_of(claim).items()}
        keys = _adjustable(family, given, discrete=claim.discrete)
        width = float(np.ptp(x))

        def misfit(parameters: dict[str, float]) -> Array:
            if claim.discrete:
                return family.cdf(x, **given | parameters) - right
            # Quantiles still show the way where a rounded claim has missed the mass altogether.
            return (family.ppf(right, **given | parameters) - x) / width

        return next(least_squares(misfit, {key: given[key] for key in keys}, width))[0]

    return member_by_entry(claim, fit)


def _adjustable(family: Frozen, given: dict[str, float], *, discrete: bool) -> list[str]:
    """Return the parameters to fit: no count of trials, and no bound at 0.

    SciPy gives a support of NaN when a parameter that must be an integer is nudged.
    """
    unbounded = bool(np.isinf(family.support(**given)).all())
    return [
        key
        for key, value in given.items()
        if np.isfinite(value)
        and (value != 0 or (key == "loc" and unbounded))
        and not (discrete and key == "loc")
        and not np.isnan(family.support(**given | {key: value * (1 - np.pi * 1e-10)})).any()
    ]
