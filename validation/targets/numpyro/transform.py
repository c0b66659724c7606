"""NumPyro's own transforms of a model's variables: `biject_to` of each support."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import biject_to
from numpyro.distributions.transforms import IdentityTransform

from analytic.spec import Array
from analytic.spec.density import Transform
from validation.targets.numpyro.model import NumPyroModel, Values
from validation.targets.numpyro.supports import Site


def _sites_at(model: NumPyroModel, free: Values) -> dict[str, Site]:
    sites = model.sites(lambda s: _bijection(s)(free[s["name"]]) if s["name"] in free else None)
    return {name: site for name, site in sites.items() if name in free}


def _constrained(model: NumPyroModel, free: Values) -> Values:
    return {name: site["value"].astype(float) for name, site in _sites_at(model, free).items()}


def _log_jacobians(model: NumPyroModel, free: Values) -> Values:
    return {
        name: jnp.sum(_bijection(site).log_abs_det_jacobian(free[name], site["value"])).astype(
            float
        )
        for name, site in _sites_at(model, free).items()
    }


def of_a_vector(
    model: NumPyroModel, transform: Transform, log_density: Callable[[Values], Any]
) -> Callable[[Any], Any]:
    """Return a log density as a function of the transform's numbers, end to end."""
    parts = transform.start
    ends = np.cumsum([part.size for part in parts.values()])[:-1]

    def function(x: Any) -> Any:
        pieces = zip(parts, jnp.split(jnp.asarray(x), ends), strict=True)
        free = {name: piece.reshape(parts[name].shape) for name, piece in pieces}
        return log_density(_constrained(model, free)) + sum(_log_jacobians(model, free).values())

    return function


def transform_of(model: NumPyroModel) -> Transform:
    def unconstrained(point: Values) -> Values:
        sites = model.at(point)
        return {name: _bijection(sites[name]).inv(point[name]).astype(float) for name in point}

    with jax.enable_x64():
        start = {name: _start(model.origin[name]) for name in model.start}
    return Transform(
        start,
        model.batched(partial(_constrained, model), often=False),
        model.batched(unconstrained, often=False),
        model.batched(partial(_log_jacobians, model)),
    )


def _bijection(site: Site) -> Any:
    support = site["fn"].support
    return IdentityTransform() if support.is_discrete else biject_to(support)


def _start(site: Site) -> Array:
    if site["fn"].support.is_discrete:
        return np.asarray(site["value"], dtype=float)
    return np.zeros(_bijection(site).inverse_shape(site["value"].shape))
