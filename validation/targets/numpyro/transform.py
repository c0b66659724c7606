"""NumPyro's own transforms of a model's variables: `biject_to` of each support."""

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


def transform_of(model: NumPyroModel) -> Transform:
    def sites_at(free: Values) -> dict[str, Site]:
        return model.sites(lambda s: _bijection(s)(free[s["name"]]) if s["name"] in free else None)

    def constrained(free: Values) -> Values:
        return {n: site["value"].astype(float) for n, site in sites_at(free).items() if n in free}

    def unconstrained(point: Values) -> Values:
        sites = model.at(point)
        return {name: _bijection(sites[name]).inv(point[name]).astype(float) for name in point}

    def log_jacobians(free: Values) -> Values:
        sites = {name: site for name, site in sites_at(free).items() if name in free}
        logs = {
            n: _bijection(s).log_abs_det_jacobian(free[n], s["value"]) for n, s in sites.items()
        }
        return {name: jnp.sum(each).astype(float) for name, each in logs.items()}

    with jax.enable_x64():
        start = {name: _start(model.origin[name]) for name in model.start}
    return Transform(
        start,
        model.batched(constrained, often=False),
        model.batched(unconstrained, often=False),
        model.batched(log_jacobians),
    )


def _bijection(site: Site) -> Any:
    support = site["fn"].support
    return IdentityTransform() if support.is_discrete else biject_to(support)


def _start(site: Site) -> Array:
    if site["fn"].support.is_discrete:
        return np.asarray(site["value"], dtype=float)
    return np.zeros(_bijection(site).inverse_shape(site["value"].shape))
