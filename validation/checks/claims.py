"""Validates a user's distributions, and turns them into the `Claim`s that draws are tested on."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from analytic.spec import Array, InputError, require_known
from validation.checks.entries import entry_name, split_entry, values_of
from validation.checks.methods.rounded_draws import for_draws
from validation.core.check import Kind
from validation.core.claim import Claim, Reader
from validation.core.draws import Draws
from validation.mcmc.from_scipy import still_chains
from validation.mcmc.marginals import Marginal, entry_names
from validation.targets.target import Target

ONLY_DRAWS = "only errors above the resolution are excluded"


def reader(name: str) -> Reader:
    """Return the function that picks a variable, or one entry of it, out of the draws."""
    return lambda draws: values_of(name, draws.values)


def wrap_claims(claims: object, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Marginal]:
    if not isinstance(claims, Mapping):
        raise InputError("claims must be a dict from variable names to SciPy distributions")
    wrapped = {}
    for given, claim in claims.items():
        if entry := entry_name(str(given), shapes):
            if entry in wrapped:
                raise InputError(f"{entry} is claimed twice")
            wrapped[entry] = Marginal.of(entry, claim, ())
        else:
            require_known("variable", [given], shapes)
            wrapped[given] = Marginal.of(given, claim, shapes[given])
    return wrapped


def require_same_kind(claim: Marginal, *, discrete: bool) -> None:
    if claim.discrete != discrete:
        kinds = {True: "discrete", False: "continuous"}
        raise InputError(
            f"{claim.name!r} is {kinds[discrete]}, but its claim is {kinds[not discrete]}"
        )


def require_free_entries(claim: Marginal, target: Target) -> None:
    """An entry that its type fixes has no density to claim."""
    if claim.entrywise and (fixed := target.fixed_entries(claim.name).ravel()).any():
        names = entry_names(claim.name, claim.shape)
        raise InputError(
            f"{names[fixed.argmax()]} is fixed by its type, so claim the other entries one by one, "
            f"under names such as {names[fixed.argmin()]!r}"
        )


def unclaimed_note(names: Iterable[str], claimed: Iterable[str] = ()) -> list[str]:
    in_part = {split_entry(name)[0] for name in claimed}
    listed = ", ".join(f"the rest of {name}" if name in in_part else name for name in names)
    return [f"no claim was made about {listed}"] if listed else []


def unproven(
    marginal: Marginal, read: Reader, digits: int | None, kind: Kind = "parameter"
) -> list[Claim]:
    """Return the tests of a claim that no exact check has settled, its shape's included."""
    marginal = for_draws(marginal, digits)
    shape = (replace(claim, kind=kind) for claim in marginal.shape_claims(read))
    return [*marginal.claims(read, kind), *shape]


def proven(marginal: Marginal) -> list[Claim]:
    """Return the tests of a claim that is known to be right. A failure blames the sampler."""
    return [replace(claim, proven=True) for claim in marginal.claims(reader(marginal.name))]


def watched(target: Target, names: Iterable[str], claimed: Collection[str] = ()) -> list[Claim]:
    """Run diagnostics on variables without a marginal: if they mix badly, so may the rest.

    An entry that is `claimed` is diagnosed with its claim, and one that is fixed is no chain.
    """

    def entries(name: str, kept: Array, draws: Draws) -> Array:
        values = draws.values[name].reshape(*draws.shape, -1)[..., kept]
        if not target.variables[name].discrete:
            return values
        # Some labels of a mixture are certain, but a chain in which none ever moves shows nothing.
        frozen = still_chains(values).all(axis=-1, keepdims=True)
        return np.where(frozen, np.nan, values + draws.rng(0).random(values.shape))

    claims = []
    for name in names:
        variable = target.variables[name]
        labels = np.array(entry_names(name, variable.shape), dtype=str)
        kept = ~target.fixed_entries(name).ravel() & ~np.isin(labels, [*claimed])
        if kept.any():
            natural = np.floor if variable.discrete else np.asarray
            values = partial(entries, name, kept)
            claims.append(Claim(labels[kept].tolist(), values, None, natural=natural))
    return claims
