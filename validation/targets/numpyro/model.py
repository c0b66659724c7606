"""A NumPyro model with its arguments, run in double precision at given values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers, validation_enabled
from numpyro.distributions import (
    ExpandedDistribution,
    Independent,
    MaskedDistribution,
    Unit,
    biject_to,
)

from analytic.spec import Array
from analytic.spec.density import count_of

type Site = dict[str, Any]
type Values = Mapping[str, Any]

# A batch has about this many numbers, and at most so many points.
_BLOCK_NUMBERS, _LARGEST_BLOCK = 50_000, 256
# To run more blocks step by step takes longer than to compile.
_MOST_UNCOMPILED_BLOCKS = 16


class _DataAsArrays(handlers.Messenger):  # type: ignore[misc]
    """A list, a Series or even a NumPy array cannot always be compared with a traced bound."""

    def process_message(self, site: Site) -> None:
        if is_random(site) and site["is_observed"]:
            value = site["value"]
            # A copy, for the reason that `widened` gives.
            site["value"] = jnp.asarray(value.copy() if isinstance(value, np.ndarray) else value)


@dataclass(frozen=True, eq=False)
class NumPyroModel:
    """Call its methods under ``jax.enable_x64()``. `held` has values for the variables left out."""

    function: Callable[..., object]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    held: Values = field(default_factory=dict)

    def __call__(self) -> None:
        _DataAsArrays(self.function)(*self.args, **self.kwargs)

    def sites(self, choose: Callable[[Site], Any], seed: Any = None) -> dict[str, Site]:
        """Run the model. `choose` gives a random variable's value, or None to keep its data.

        With a seed it may call `prng_key`, which differs even between the steps of a `scan`.
        """

        def value_of(site: Site) -> Any:
            if not is_random(site):
                return None
            return (
                jnp.asarray(self.held[site["name"]]) if site["name"] in self.held else choose(site)
            )

        chosen = handlers.substitute(self, substitute_fn=value_of)
        seeded = chosen if seed is None else handlers.seed(chosen, jax.random.key(seed))
        return handlers.trace(seeded).get_trace()

    def at(self, values: Values) -> dict[str, Site]:
        """A `scan` indexes the values with a traced number, which NumPy's arrays refuse."""
        arrays = {name: jnp.asarray(value) for name, value in values.items()}
        return self.sites(lambda site: arrays.get(site["name"]))

    def at_origin(self) -> dict[str, Site]:
        """The origin may be no valid point: a scale with a Normal prior is 0 there."""
        with validation_enabled(False):
            return self.sites(lambda site: origin(site) if is_free(site) else None)


def is_random(site: Site) -> bool:
    """Whether the site is a random variable, and not a factor or a deterministic."""
    return site["type"] == "sample" and not isinstance(unwrapped(site["fn"]), Unit)


def is_free(site: Site) -> bool:
    return is_random(site) and not site["is_observed"]


def unwrapped(distribution: Any) -> Any:
    """Return the distribution inside any `expand`, `to_event` and `mask`."""
    while isinstance(distribution, ExpandedDistribution | Independent | MaskedDistribution):
        distribution = distribution.base_dist
    return distribution


def shape_of(site: Site) -> tuple[int, ...]:
    """Data that no plate declares still broadcast against their distribution."""
    shape = site["fn"].shape(site["kwargs"].get("sample_shape", ()))
    return np.broadcast_shapes(shape, jnp.shape(site["value"]) if site["is_observed"] else ())


def log_terms(site: Site, value: Any) -> Any:
    """Return the site's log density at `value`, unit by unit."""
    terms = site["fn"].log_prob(value)
    terms = terms if site["scale"] is None else site["scale"] * terms
    # The sampler's transform keeps a free variable in its support, even where the density does not.
    return jnp.where(site["fn"].support(value), terms, -jnp.inf) if is_free(site) else terms


def drawn(site: Site, key: Any) -> Any:
    distribution, shape = site["fn"], shape_of(site)
    return distribution.expand(shape[: len(shape) - distribution.event_dim]).sample(key)


def origin(site: Site) -> Any:
    """Return the value whose unconstrained numbers are 0, or a discrete variable's least."""
    support, shape = site["fn"].support, shape_of(site)
    if not support.is_discrete:
        transform = biject_to(support)
        return transform(jnp.zeros(transform.inverse_shape(shape)))
    support = getattr(support, "base_constraint", support)
    return jnp.broadcast_to(getattr(support, "lower_bound", 0), shape).astype(int)


def batched(
    function: Callable[[Values], Any], cost: int, *, often: bool = True
) -> Callable[[Values], Any]:
    """Map `function` over a first axis. Blocks of one size need only one compilation.

    One that is not called `often` runs step by step on few points, and so shares its compiled
    steps among models.
    """
    block = int(np.clip(_BLOCK_NUMBERS // cost, 1, _LARGEST_BLOCK))
    stepwise = jax.vmap(function)
    compiled = jax.jit(stepwise)

    def call(points: Values) -> Any:
        count = count_of(points)
        mapped = compiled if often or count > _MOST_UNCOMPILED_BLOCKS * block else stepwise
        padded = {name: _padded(np.asarray(values), block) for name, values in points.items()}
        with jax.enable_x64():
            results = [
                mapped({name: values[first : first + block] for name, values in padded.items()})
                for first in range(0, max(count, 1), block)
            ]
        return jax.tree.map(lambda *blocks: np.concatenate(blocks)[:count], *results)

    return call


def _padded(values: Array, block: int) -> Array:
    missing = -len(values) % block if len(values) else block
    return np.concatenate([values, np.zeros((missing, *values.shape[1:]), values.dtype)])
