"""What a site of a NumPyro model declares: its shape, its support, and whether it is normalised."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import constraints

from analytic.spec import InputError
from analytic.spec.density import FreeVariable

type Site = dict[str, Any]

_WRAPPERS = dist.ExpandedDistribution | dist.Independent | dist.MaskedDistribution
# By the constraint's class. An ordered vector fills part of a box.
_SUPPORTS = {
    type(constraints.real): FreeVariable(),
    type(constraints.ordered_vector): FreeVariable(),
    type(constraints.positive_ordered_vector): FreeVariable(low=0.0),
    type(constraints.circular): FreeVariable(support="circle", low=-np.pi, high=np.pi),
    type(constraints.simplex): FreeVariable(support="simplex", low=0.0, high=1.0),
    type(constraints.positive_definite): FreeVariable(support="covariance"),
    type(constraints.boolean): FreeVariable(support="discrete", low=0.0, high=1.0),
    constraints.multinomial: FreeVariable(support="discrete", low=0.0),
}


def following(values: Any, look: Callable[[Any], None]) -> None:
    """Call `look` with JAX's tracers for `values`, so that `moves` shows what depends on them."""
    jax.vmap(look)(jax.tree.map(lambda value: np.asarray(value)[None], values))


def moves(value: object) -> bool:
    """Whether `value` is computed from the values that are being followed."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def is_random(site: Site) -> bool:
    """Whether the site is a random variable, and not a factor or a deterministic."""
    return site["type"] == "sample" and not isinstance(unwrapped(site["fn"]), dist.Unit)


def is_free(site: Site) -> bool:
    return is_random(site) and not site["is_observed"]


def is_censored(site: Site) -> bool:
    return "Censored" in type(unwrapped(site["fn"])).__name__


def unwrapped(distribution: Any) -> Any:
    """Return the distribution inside any `expand`, `to_event` and `mask`."""
    while isinstance(distribution, _WRAPPERS):
        distribution = distribution.base_dist
    return distribution


def _shape_of(site: Site) -> tuple[int, ...]:
    """Return a site's shape. Data that no plate declares still broadcast against it."""
    shape = site["fn"].shape(site["kwargs"].get("sample_shape", ()))
    return np.broadcast_shapes(shape, jnp.shape(site["value"]) if site["is_observed"] else ())


def drawn(site: Site, key: Any) -> Any:
    distribution, shape = site["fn"], _shape_of(site)
    try:
        return distribution.expand(shape[: len(shape) - distribution.event_dim]).sample(key)
    except NotImplementedError as error:
        raise NotImplementedError(f"NumPyro has no way to draw {site['name']}") from error


def origin(site: Site) -> Any:
    """Return the value whose unconstrained numbers are 0, or a discrete variable's least."""
    if site["is_observed"]:
        return None
    support, shape = site["fn"].support, _shape_of(site)
    if support.is_discrete:
        return jnp.broadcast_to(getattr(_entrywise(support), "lower_bound", 0), shape).astype(int)
    transform = dist.biject_to(support)
    return transform(jnp.zeros(transform.inverse_shape(shape)))


def variable_of(site: Site) -> FreeVariable:
    """Describe a random variable, while `following` the free ones."""
    if is_free(site):
        _require_a_density(site)
    support, shape = _entrywise(site["fn"].support), _shape_of(site)
    if known := _SUPPORTS.get(type(support)):
        return replace(known, shape=shape)
    if not (hasattr(support, "lower_bound") or hasattr(support, "upper_bound")):
        return FreeVariable(shape, "other")
    # A bound that moves with another variable is left open.
    low, high = (
        end if moves(bound := getattr(support, side, end)) else np.asarray(bound, dtype=float)
        for side, end in (("lower_bound", -np.inf), ("upper_bound", np.inf))
    )
    return FreeVariable(shape, "discrete" if support.is_discrete else "box", low, high)


def _entrywise(support: Any) -> Any:
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    return support


def valid_parameters(site: Site) -> Any:
    """Whether the site's parameters keep to their constraints, and leave it a support."""
    support = _entrywise(site["fn"].support)
    checks = [getattr(support, "lower_bound", -np.inf) <= getattr(support, "upper_bound", np.inf)]
    for part in _parts_of(site["fn"]):
        for name, constraint in part.arg_constraints.items():
            value = vars(part).get(name)
            if value is not None and not constraints.is_dependent(constraint):
                checks.append(constraint(value))
    return jnp.array([jnp.all(check) for check in checks]).all()


def _require_a_density(site: Site) -> None:
    distribution = unwrapped(site["fn"])
    if isinstance(distribution, dist.Delta) or is_censored(site):
        raise InputError(f"{site['name']} has a point mass, so its posterior has no density")
    if isinstance(distribution.support, constraints.multinomial):
        raise InputError(f"{site['name']} is an unobserved Multinomial, which cannot be checked")
    if site["name"].endswith("_unobserved") and irregularity(site):
        raise InputError(
            f"obs_mask leaves {site['name']} with no density where the data were seen; "
            "use handlers.mask, or give the missing entries a sample site of their own"
        )


def irregularity(site: Site) -> str:
    """Say what kind of term a random variable is, unless it is known to integrate to 1."""
    parts = [*_parts_of(site["fn"])]
    if any(isinstance(part, dist.ImproperUniform) for part in parts):
        return "flat prior"
    masked = any(isinstance(part, dist.MaskedDistribution) for part in parts)
    if masked or site["scale"] is not None:
        return "scaled or masked term"
    custom = any(not type(part).__module__.startswith("numpyro.") for part in parts)
    return "custom distribution" if custom else ""


def _parts_of(value: object) -> Iterator[dist.Distribution]:
    """Yield a distribution, and all those that it transforms, wraps or mixes."""
    if isinstance(value, dist.Distribution):
        yield value
        value = [*vars(value).values()]
    for member in value if isinstance(value, list | tuple) else ():
        yield from _parts_of(member)
