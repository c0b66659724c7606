"""Runs NumPyro's own sampler, compiled once for all chains and data sets."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers, sample, validation_enabled
from numpyro.distributions import Categorical, Independent
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs

from analytic.spec import Array
from analytic.spec.density import Point
from validation.core.draws import Draws, Run, from_arrays
from validation.targets.generative import Refit
from validation.targets.numpyro.model import NumPyroModel
from validation.targets.numpyro.supports import is_free, unwrapped

_MOST_TREE_DEPTH = 10
_PYMC_NAMES = {"diverging": "diverging", "energy": "energy", "num_steps": "n_steps"}


def sampler_of(model: NumPyroModel) -> Refit | None:
    """NUTS, within Gibbs if some variables are discrete. None if NumPyro has no way."""
    sites = model.origin
    free = [name for name, site in sites.items() if is_free(site)]
    discrete = [name for name in free if sites[name]["fn"].support.is_discrete]
    if discrete == free or not all(sites[name]["fn"].has_enumerate_support for name in discrete):
        return None
    indexed = {}
    for name in discrete:
        low, high = model.declared[name].bounds
        # A bound that moves with another variable is infinite here, and no list has the states.
        if not np.isfinite([low, high]).all():
            return None
        # The Gibbs sampler proposes 0 to n - 1 for every entry, whatever its n states are.
        if np.any(low) or np.ptp(high) or sites[name]["fn"].event_dim:
            if name in model.irregularities:
                return None
            indexed[name] = partial(_by_index, np.arange(low.min(), high.max() + 1, dtype=int))
    fields = {("hmc_state." if discrete else "") + own: name for own, name in _PYMC_NAMES.items()}
    # A variable that is summed out would have no draws to check.
    drawing_all = handlers.infer_config(
        handlers.reparam(model, indexed), lambda site: {"enumerate": None}
    )

    @partial(jax.jit, static_argnames=("tune", "draws", "accept"))
    def chain(key: Any, data: Point, *, tune: int, draws: int, accept: float) -> Any:
        given = handlers.substitute(drawing_all if discrete else model, dict(data))
        nuts = NUTS(given, target_accept_prob=accept, max_tree_depth=_MOST_TREE_DEPTH)
        kernel = DiscreteHMCGibbs(nuts) if discrete else nuts
        mcmc = MCMC(kernel, num_warmup=tune, num_samples=draws, progress_bar=False)
        mcmc.run(key, extra_fields=tuple(fields))
        return mcmc.get_samples(), {name: mcmc.get_extra_fields()[f] for f, name in fields.items()}

    def chains(data: Point, run: Run) -> Draws:
        results = []
        with jax.enable_x64():
            for key in jax.random.split(jax.random.key(run.seed % 2**63), run.chains):
                result = chain(key, data, tune=run.tune, draws=run.draws, accept=run.target_accept)
                results.append(jax.device_get(result))
                run.progress(len(results) / run.chains)
        values, stats = jax.tree.map(lambda *each: np.stack(each), *results)
        stats["reached_max_treedepth"] = stats["n_steps"] >= 2**_MOST_TREE_DEPTH - 1
        return from_arrays({n: values[n] for n in sites if n in values}, stats, run.seed)

    return chains


class _Indices(Independent):  # type: ignore[misc]
    """The Gibbs sampler asks how many states an entry has, which `to_event` does not pass on."""

    def enumerate_support(self, expand: bool = True) -> Any:
        return self.base_dist.enumerate_support(expand)


def _by_index(states: Array, name: str, distribution: Any, _observed: None) -> tuple[None, Any]:
    """Sample the index of a variable's value among `states`, as a NumPyro reparameteriser."""
    each, column = unwrapped(distribution), states.reshape(-1, *[1] * len(distribution.shape()))
    with validation_enabled(False):
        logs = jnp.where(each.support(column), each.log_prob(column), -jnp.inf)
    logits = jnp.moveaxis(jnp.broadcast_to(logs, (len(states), *distribution.shape())), 0, -1)
    index = sample(f"{name}__index", _Indices(Categorical(logits=logits), distribution.event_dim))
    return None, states[0] + index
