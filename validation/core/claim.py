"""A function of the draws, and its exact law."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from analytic.spec import Array
from validation.core.check import Kind
from validation.core.draws import Draws
from validation.core.null_hypothesis import Law


@dataclass(frozen=True, eq=False)
class Claim:
    """Named functions of the draws, and what the closed form says about them.

    `values` returns the axes chain, draw and name. Without a law, only diagnostics are run.
    A claim is `proven` when the density check has settled it, so that draws which contradict it
    show a fault of the sampler. `natural` turns the values of a claim without a law into those that
    users read.
    """

    names: Sequence[str]
    values: Callable[[Draws], Array]
    law: Law | None
    kind: Kind = "parameter"
    proven: bool = False
    natural: Callable[[Array], Array] = np.asarray


def as_claimed(name: str) -> str:
    """Name the test against a user's claim, of draws that are also tested against the model."""
    return f"{name}, as claimed"
