"""Claims about draws from any sampler."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from analytic.spec import InputError
from validation.core.check import Check, Verdict
from validation.core.draws import Draws
from validation.core.twin import Twin
from validation.statements.posterior import (
    ONLY_DRAWS,
    reader,
    unclaimed_note,
    wrap_claims,
)

if TYPE_CHECKING:
    pass

_FEWEST_DISTINCT = 200


def draws_twin(draws: Draws, claims: Any, notes: Sequence[str]) -> Twin:
    """Pair claims with draws that cannot be extended."""
    shapes = {name: values.shape[2:] for name, values in draws.values.items()}
    marginals = wrap_claims(claims, shapes)
    if not marginals:
        raise InputError("there is no claim to verify")
    unclaimed = [name for name in draws.values if name not in marginals]
    tested, coarse = [], []
    for name, marginal in marginals.items():
        entries = draws.values[name].reshape(np.prod(draws.shape), -1).T
        distinct = min(len(np.unique(entry)) for entry in entries)
        if marginal.discrete or distinct >= min(_FEWEST_DISTINCT, entries.shape[1] / 4):
            tested += [*marginal.claims(reader(name)), *marginal.shape_claims(reader(name))]
        else:
            detail = f"the draws of {name} take only {distinct} values: they are rounded or stuck"
            coarse.append(
                Check(
                    name="rounding",
                    kind="diagnostic",
                    verdict=Verdict.INCONCLUSIVE,
                    detail=detail,
                    remedy="more digits",
                )
            )
    return Twin(
        title=f"claims about {', '.join(marginals)} against given draws",
        claims=tested,
        exact_checks=coarse,
        sampler=lambda _run: draws,
        extendable=False,
        scope=f"the claimed marginals; the joint was not checked, and {ONLY_DRAWS}",
        notes=[*notes, *unclaimed_note(unclaimed)],
        facts={"unclaimed": unclaimed},
    )
