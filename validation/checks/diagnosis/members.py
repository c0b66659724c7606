"""The member of a refuted claim's family that fits best. The caller must still confirm it."""

from collections.abc import Callable

import numpy as np

from analytic.numerics.quiet import quiet
from analytic.spec import Array, Frozen
from validation.checks.diagnosis.least_squares import least_squares
from validation.mcmc.marginals import Joint, Marginal
from validation.mcmc.parameters import parameters_of, with_parameters

# Each entry takes a fit of its own.
_MOST_ENTRIES = 64


def member_by_entry(
    claim: Marginal, fit: Callable[[int], dict[str, float] | None]
) -> Marginal | None:
    """`fit` gives the right parameters of an entry, counted flat."""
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
    """`levels` are the right CDF at `positions`. Both have a first axis before the claim's own."""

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
    """Return the parameters that may have been rounded: no count of trials, and no bound at 0."""
    unbounded = bool(np.isinf(family.support(**given)).all())
    return [
        key
        for key, value in given.items()
        if np.isfinite(value)
        and (value != 0 or (key == "loc" and unbounded))
        and not (discrete and key == "loc")
        and not np.isnan(family.support(**given | {key: value * (1 - np.pi * 1e-10)})).any()
    ]
