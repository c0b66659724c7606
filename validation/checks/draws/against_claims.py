"""Claims about draws from any sampler."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from analytic.spec import Array, InputError
from validation.checks.claims import ONLY_DRAWS, reader, unclaimed_note, wrap_claims
from validation.checks.entries import with_entries
from validation.checks.methods.derived import listed
from validation.checks.methods.rounding import for_draws, proviso
from validation.checks.subjects import DrawsSubject
from validation.core.check import Check, Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.twin import Twin
from validation.mcmc.marginals import Marginal
from validation.mcmc.repetition import repetition
from validation.targets.stored_draws import StoredDraws


def draws_twin(stored: StoredDraws, claims: object, seed: int, digits: int | None = None) -> Twin:
    """Pair claims with draws that cannot be extended."""
    stored = stored.in_two_chains()
    marginals = wrap_claims(claims, {name: v.shape for name, v in stored.variables.items()})
    draws = with_entries(stored, marginals).draws(seed)
    if not marginals:
        raise InputError("there is no claim to verify")
    unclaimed = [name for name in draws.values if name not in marginals]
    broken = not_finite(draws)
    tested = [
        claim
        for name, marginal in marginals.items()
        if name not in broken
        for claim in marginal_claims(for_draws(marginal, digits), draws)
    ]
    draws = with_repetition(draws, draws.values.keys() - broken.keys())
    return Twin(
        title=f"claims about {', '.join(marginals)} against given draws",
        claims=tested,
        exact_checks=[untestable(broken[name]) for name in marginals if name in broken],
        sampler=lambda _run: draws,
        extendable=False,
        scope=f"the claimed marginals; the joint was not checked, and {ONLY_DRAWS}",
        proviso=proviso(digits) if digits else "",
        notes=[
            *stored.notes,
            *unclaimed_note(unclaimed, marginals),
            *(broken[name] for name in unclaimed if name in broken),
            *_unrounded_notes(marginals if digits else {}),
            *repetition_notes(draws),
        ],
        facts={"unclaimed": unclaimed, **({"digits": digits} if digits else {})},
        subject=DrawsSubject(draws, marginals),
        claimed=True,
    )


def marginal_claims(marginal: Marginal, draws: Draws) -> list[Claim]:
    """Return all that one variable's draws must satisfy, to the digits that they have."""
    stored, read = marginal.as_stored(draws.values[marginal.name]), reader(marginal.name)
    return [*stored.claims(read), *stored.shape_claims(read)]


def with_repetition(draws: Draws, names: Collection[str]) -> Draws:
    """Whole draws recur, so the first entry of each variable tells."""
    held = [draws.values[name] for name in names if draws.values[name].size]
    firsts = [values.reshape(*draws.shape, -1)[..., 0] for values in held]
    telling = [first for first in firsts if first.dtype.kind == "f" and np.any(first % 1)]
    return replace(draws, repetition=max(map(repetition, telling), default=1.0))


def repetition_notes(draws: Draws) -> list[str]:
    if draws.repetition == 1:
        return []
    return [
        "the same draws recur, as after resampling or from chains with one seed, so they "
        f"count as {draws.repetition:.2g} times fewer"
    ]


def not_finite(draws: Draws) -> dict[str, str]:
    """Say, for each variable that has any, how many of its draws are no numbers."""

    def spoiled(values: Array) -> int:
        return int(np.sum(~np.isfinite(values).all(axis=tuple(range(2, values.ndim)))))

    total = draws.shape[0] * draws.shape[1]
    return {
        name: f"{count:,} of the {total:,} draws of {name} are NaN or infinite"
        for name, values in draws.values.items()
        if (count := spoiled(values))
    }


def untestable(detail: str) -> Check:
    return Check(
        name="finite draws",
        kind="diagnostic",
        verdict=Verdict.INCONCLUSIVE,
        detail=detail,
        remedy="finding out why the sampler or the file has them",
    )


def _unrounded_notes(marginals: Mapping[str, Marginal]) -> list[str]:
    names = [name for name, marginal in marginals.items() if for_draws(marginal, 1) is marginal]
    return [f"the claim about {listed(names)} was tested as given, not as rounded"] if names else []
