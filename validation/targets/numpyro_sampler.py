"""Runs NumPyro's own sampler, compiled once for all chains and data sets."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import numpy as np
from numpyro import handlers
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs

from analytic.spec.density import Point, Points
from validation.core.draws import Run
from validation.targets.numpyro_model import NumPyroModel, Site, is_free

#: From data that replace the model's own, to the draws and their statistics by chain.
type Chains = Callable[[Point, Run], tuple[Points, Points]]

_MOST_TREE_DEPTH = 10
_PYMC_NAMES = {"diverging": "diverging", "energy": "energy", "num_steps": "n_steps"}


def chains_of(model: NumPyroModel, sites: Mapping[str, Site]) -> Chains | None:
    """NUTS, within Gibbs if some variables are discrete. None if NumPyro has no way."""
    free = [site for site in sites.values() if is_free(site)]
    discrete = [site for site in free if site["fn"].support.is_discrete]
    if len(discrete) == len(free) or not all(site["fn"].has_enumerate_support for site in discrete):
        return None
    fields = {("hmc_state." if discrete else "") + own: name for own, name in _PYMC_NAMES.items()}
    # A variable that is summed out would have no draws to check.
    drawing_all = handlers.infer_config(model, lambda site: {"enumerate": None})

    @partial(jax.jit, static_argnames=("tune", "draws", "accept"))
    def chain(key: Any, data: Point, *, tune: int, draws: int, accept: float) -> Any:
        given = handlers.substitute(drawing_all if discrete else model, dict(data))
        nuts = NUTS(given, target_accept_prob=accept, max_tree_depth=_MOST_TREE_DEPTH)
        kernel = DiscreteHMCGibbs(nuts) if discrete else nuts
        mcmc = MCMC(kernel, num_warmup=tune, num_samples=draws, progress_bar=False)
        mcmc.run(key, extra_fields=tuple(fields))
        return mcmc.get_samples(), {name: mcmc.get_extra_fields()[f] for f, name in fields.items()}

    def chains(data: Point, run: Run) -> tuple[Points, Points]:
        results = []
        with jax.enable_x64():
            for key in jax.random.split(jax.random.key(run.seed % 2**63), run.chains):
                result = chain(key, data, tune=run.tune, draws=run.draws, accept=run.target_accept)
                results.append(jax.device_get(result))
                run.progress(len(results) / run.chains)
        values, stats = jax.tree.map(lambda *each: np.stack(each), *results)
        stats["reached_max_treedepth"] = stats["n_steps"] >= 2**_MOST_TREE_DEPTH - 1
        return {name: values[name] for name in sites if name in values}, stats

    return chains
