"""A user's distributions as claims on draws."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from analytic.spec import Array, InputError, require_known
from validation.core.check import Kind
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.laws.dependence import Reader
from validation.laws.from_scipy import still_chains
from validation.laws.marginals import Marginal, entry_names
from validation.statements.rounding import for_draws
from validation.targets.target import Target

ONLY_DRAWS = "only errors above the resolution are excluded"


def reader(name: str) -> Reader:
    return lambda draws: draws.values[name]


def wrap_claims(claims: object, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Marginal]:
    if not isinstance(claims, Mapping):
        raise InputError("claims must be a dict from variable names to SciPy distributions")
    require_known("variable", claims, shapes)
    return {name: Marginal.of(name, claim, shapes[name]) for name, claim in claims.items()}


def require_same_kind(claim: Marginal, *, whole: bool) -> None:
    if claim.discrete != whole:
        kinds = {True: "discrete", False: "continuous"}
        raise InputError(f"{claim.name!r} is {kinds[whole]}, but its claim is {kinds[not whole]}")


def unclaimed_note(names: Iterable[str]) -> list[str]:
    listed = ", ".join(names)
    return [f"no claim was made about {listed}"] if listed else []


def unproven(
    marginal: Marginal, read: Reader, digits: int | None, kind: Kind = "parameter"
) -> list[Claim]:
    """Return what the draws must satisfy where no exact check has vouched: the shape too."""
    marginal = for_draws(marginal, digits)
    shape = (replace(claim, kind=kind) for claim in marginal.shape_claims(read))
    return [*marginal.claims(read, kind), *shape]


def proven(marginal: Marginal) -> list[Claim]:
    """Return what the draws of a sound sampler satisfy."""
    return [replace(claim, proven=True) for claim in marginal.claims(reader(marginal.name))]


def watched(target: Target, names: Iterable[str]) -> list[Claim]:
    """Run diagnostics on variables without a marginal: if they mix badly, so may the rest."""

    def entries(name: str, draws: Draws) -> Array:
        values = draws.values[name].reshape(*draws.shape, -1)
        if not target.variables[name].whole:
            return values
        # Some labels of a mixture are certain, but a chain in which none ever moves shows nothing.
        frozen = still_chains(values).all(axis=-1, keepdims=True)
        return np.where(frozen, np.nan, values + draws.rng(0).random(values.shape))

    return [
        Claim(
            entry_names(name, target.variables[name].shape),
            partial(entries, name),
            None,
            natural=np.floor if target.variables[name].whole else np.asarray,
        )
        for name in names
    ]
