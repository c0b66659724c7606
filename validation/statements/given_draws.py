"""Claims about draws from any sampler."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from analytic.spec import Array, Frozen, InputError
from validation.core.check import Check, Verdict
from validation.core.claim import Claim
from validation.core.draws import Draws
from validation.core.twin import Twin
from validation.laws.dependence import ALL_PAIRS_UP_TO
from validation.laws.marginals import Joint, Marginal
from validation.laws.repetition import repetition
from validation.statements.claims import ONLY_DRAWS, reader, unclaimed_note, wrap_claims
from validation.statements.subjects import DrawsSubject


def draws_twin(draws: Draws, claims: Mapping[str, Frozen], notes: Sequence[str]) -> Twin:
    """Pair claims with draws that cannot be extended."""
    shapes = {name: values.shape[2:] for name, values in draws.values.items()}
    marginals = wrap_claims(claims, shapes)
    if not marginals:
        raise InputError("there is no claim to verify")
    unclaimed = [name for name in draws.values if name not in marginals]
    broken = {
        name: text for name in draws.values if (text := _not_finite(name, draws.values[name]))
    }
    tested: list[Claim] = []
    for name, marginal in marginals.items():
        if name not in broken:
            stored = marginal.as_stored(draws.values[name])
            tested += [*stored.claims(reader(name)), *stored.shape_claims(reader(name))]
    draws = replace(draws, repetition=_repetition(draws, draws.values.keys() - broken.keys()))
    return Twin(
        title=f"claims about {', '.join(marginals)} against given draws",
        claims=tested,
        exact_checks=[_untestable(broken[name]) for name in marginals if name in broken],
        sampler=lambda _run: draws,
        extendable=False,
        scope=f"the claimed marginals; the joint was not checked, and {ONLY_DRAWS}",
        notes=[
            *notes,
            *unclaimed_note(unclaimed),
            *(broken[name] for name in unclaimed if name in broken),
            *_unpaired_notes(marginals),
            *_repetition_notes(draws),
        ],
        facts={"unclaimed": unclaimed},
        subject=DrawsSubject(draws, marginals),
        claimed=True,
    )


def _repetition(draws: Draws, names: Collection[str]) -> float:
    """Whole draws recur, so the first entry of each variable tells."""
    columns = [draws.values[name].reshape(*draws.shape, -1) for name in names]
    firsts = [column[..., 0] for column in columns if column.size and column.dtype.kind == "f"]
    return max((repetition(first) for first in firsts if np.any(first % 1)), default=1.0)


def _repetition_notes(draws: Draws) -> list[str]:
    if draws.repetition == 1:
        return []
    return [
        "the same draws recur, as after resampling or from chains with one seed, so they "
        f"count as {draws.repetition:.2g} times fewer"
    ]


def _not_finite(name: str, values: Array) -> str:
    spoiled = ~np.isfinite(values).all(axis=tuple(range(2, values.ndim)))
    if not spoiled.any():
        return ""
    return f"{spoiled.sum():,} of the {spoiled.size:,} draws of {name} are NaN or infinite"


def _untestable(detail: str) -> Check:
    return Check(
        name="finite draws",
        kind="diagnostic",
        verdict=Verdict.INCONCLUSIVE,
        detail=detail,
        remedy="finding out why the sampler or the file has them",
    )


def _unpaired_notes(marginals: Mapping[str, Marginal]) -> list[str]:
    return [
        f"{name} has over {ALL_PAIRS_UP_TO} entries, so only neighbours were tested pair by pair"
        for name, marginal in marginals.items()
        if isinstance(marginal, Joint)
        and len(marginal.shape) == 1
        and marginal.shape[0] > ALL_PAIRS_UP_TO
    ]
