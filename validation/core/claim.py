"""A function of the draws, and its exact distribution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from analytic.spec import Array
from validation.core.check import Kind
from validation.core.draws import Draws
from validation.core.null_hypothesis import NullHypothesis


@dataclass(frozen=True, eq=False)
class Claim:
    """Named functions of the draws, and what the closed form says about them.

    `values` returns the axes chain, draw and name. Without `null`, only diagnostics are run.
    A claim is `proven` when the density check has settled it, so that draws which contradict it
    show a fault of the sampler. Without `null`, `natural` turns the values into those that
    users read.
    """

    names: Sequence[str]
    values: Callable[[Draws], Array]
    null: NullHypothesis | None
    kind: Kind = "parameter"
    proven: bool = False
    natural: Callable[[Array], Array] = np.asarray


def as_claimed(name: str) -> str:
    """Name the test against a user's claim, of draws that are also tested against the model."""
    return f"{name}, as claimed"
