"""What a NumPyro model declares of its variables, and the precision of its numbers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import (
    Delta,
    Distribution,
    ImproperUniform,
    MaskedDistribution,
    constraints,
)

from analytic.spec import InputError
from analytic.spec.density import FreeVariable
from validation.targets.numpyro.model import (
    NumPyroModel,
    Site,
    Values,
    is_free,
    is_random,
    shape_of,
    unwrapped,
)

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
    """Call `look` with stand-ins for `values`. What is then computed from them `moves`."""
    jax.vmap(look)(jax.tree.map(lambda value: np.asarray(value)[None], values))


def moves(value: object) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def declared(model: NumPyroModel, start: Values) -> tuple[dict[str, FreeVariable], dict[str, str]]:
    """Describe every random variable, and name the kind of each term that may not sum to 1."""
    variables: dict[str, FreeVariable] = {}
    kinds: dict[str, str] = {}

    def look(values: Values) -> None:
        for name, site in model.at(values).items():
            # Observing a function of the variables, such as a residual, only adds a term.
            if is_random(site) and (is_free(site) or not moves(site["value"])):
                _require_a_density(site)
                variables[name] = _variable(site)
            if site["type"] == "sample":
                kinds[name] = irregularity(site) if name in variables else "factor"

    following(start, look)
    return variables, {name: kind for name, kind in kinds.items() if kind}


def _variable(site: Site) -> FreeVariable:
    support, shape = _entrywise(site["fn"].support), shape_of(site)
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
    if is_free(site) and (
        isinstance(distribution, Delta) or "Censored" in type(distribution).__name__
    ):
        raise InputError(f"{site['name']} has a point mass, so its posterior has no density")
    if is_free(site) and isinstance(distribution.support, constraints.multinomial):
        raise InputError(f"{site['name']} is an unobserved Multinomial, which cannot be checked")
    if is_free(site) and site["name"].endswith("_unobserved") and irregularity(site):
        raise InputError(
            f"obs_mask leaves {site['name']} with no density where the data were seen; "
            "use handlers.mask, or give the missing entries a sample site of their own"
        )


def irregularity(site: Site) -> str:
    """Say what kind of term a random variable is, unless it is known to integrate to 1."""
    parts = [*_parts_of(site["fn"])]
    if any(isinstance(part, ImproperUniform) for part in parts):
        return "flat prior"
    if site["scale"] is not None or any(isinstance(part, MaskedDistribution) for part in parts):
        return "scaled or masked term"
    custom = any(not type(part).__module__.startswith("numpyro.") for part in parts)
    return "custom distribution" if custom else ""


def _parts_of(value: object) -> Iterator[Distribution]:
    """Yield a distribution, and all those that it transforms, wraps or mixes."""
    if isinstance(value, Distribution):
        yield value
        value = [*vars(value).values()]
    for member in value if isinstance(value, list | tuple) else ():
        yield from _parts_of(member)


def widened(model: NumPyroModel) -> tuple[NumPyroModel, bool]:
    """Give the arguments 64 bits, and say whether any had been rounded to fewer.

    NumPy's arrays are copied: JAX remembers the precision in which it first compiled one, and that
    would carry over between the user's own runs and ours.
    """
    rounded = []

    def widen(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray | np.number | jax.Array):
            return leaf
        kind = getattr(leaf.dtype, "kind", "")
        if kind not in ("f", "i", "u") or leaf.dtype.itemsize == 8:
            return leaf.copy() if isinstance(leaf, np.ndarray) else leaf
        values = np.asarray(leaf)
        wide = values.astype(float if kind == "f" else int)
        # 0.5 and 28 lost nothing, but 0.1 no longer reads as it was typed.
        rounded.append(kind == "f" and np.any(np.abs(wide - values.astype(str).astype(float)) > 0))
        return jax.numpy.asarray(wide) if isinstance(leaf, jax.Array) else wide[()]

    args, kwargs = jax.tree.map(widen, (model.args, model.kwargs))
    return replace(model, args=args, kwargs=kwargs), any(rounded)
