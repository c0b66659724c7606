"""The factors of a NumPyro model's density: one for each sample site."""

from functools import cache, partial
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, jaxpr_as_fun
from jax.interpreters.partial_eval import dce_jaxpr

from analytic.spec.density import LogFactor
from validation.targets.numpyro.entries import entries_read
from validation.targets.numpyro.model import NumPyroModel, Values
from validation.targets.numpyro.supports import is_free, valid_parameters


def log_terms(model: NumPyroModel, values: Values) -> dict[str, Any]:
    """Return each site's terms, unit by unit. For a variable that is left out, its log integral."""
    found = {}
    for name, site in model.at(values).items():
        if site["type"] != "sample":
            continue
        terms = site["fn"].log_prob(site["value"])
        terms = terms if site["scale"] is None else site["scale"] * terms
        if is_free(site):
            # The sampler's transform keeps it in its support, even where the density does not.
            terms = jnp.where(site["fn"].support(site["value"]), terms, -jnp.inf)
        if name in model.held:
            # NumPyro computes with some parameters that it calls impossible, such as a rate of 0.
            terms = jnp.where(valid_parameters(site) | jnp.isfinite(terms.sum()), 0.0, -jnp.inf)
        found[name] = terms
    return found


def program_of(model: NumPyroModel) -> Jaxpr:
    """Return JAX's program from the free variables to the sites' terms, both in model order."""

    def all_terms(*values: Any) -> list[Any]:
        return [*log_terms(model, dict(zip(model.start, values, strict=True))).values()]

    with jax.enable_x64():
        return jax.make_jaxpr(all_terms)(*model.start.values())


def factors_of(model: NumPyroModel, program: Jaxpr) -> list[LogFactor]:
    names = [name for name, site in model.origin.items() if site["type"] == "sample"]

    def factor(name: str) -> LogFactor:
        # What is left after dead-code elimination is what this site's terms read.
        own, _ = dce_jaxpr(program, [name == each for each in names], instantiate=True)
        pruned, used = dce_jaxpr(own, [True])
        inputs = [*compress(model.start, used)]
        reads = frozenset(inputs) | ({name} & model.start.keys())
        terms = model.batched(lambda point: jaxpr_as_fun(pruned)(*map(point.get, inputs))[0])
        return LogFactor(
            name,
            reads,
            lambda points: terms({each: points[each] for each in reads or points}),
            name if is_free(model.origin[name]) else None,
            model.irregularities.get(name),
            cache(partial(entries_read, own, model.start)),
        )

    return [*map(factor, names)]
