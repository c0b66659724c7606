"""The outcome of one exact check, with what the check learned on the way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from analytic.spec.density import Point, Points
from validation.core.check import Check, Residuals, Verdict
from validation.mcmc.marginals import Marginal


@dataclass(frozen=True, eq=False)
class Finding:
    """A `Check` in the making. Only the density check fills in all of it.

    Attributes
    ----------
    claims
        The claims that it judges. Where a rounded claim was accepted, this is the exact one.
    constant, noise
        If a joint density agrees, the log evidence and the rounding that it may hold.
    centre, counterexample
        A point at which both sides are finite, and one that shows the claim to be wrong.
    by_boundary
        Whether the claim fails because one side is zero where the other seems to have mass.
    diagnosis, same_family
        What is wrong, in words, and whether that is only the claim's parameters.
    member
        For a single claim that is refuted, finds the member of its family that may be right.
    at_draws
        Repeats a density check where a sampler went, which may be a mode that nobody knew of.
    """

    verdict: Verdict
    detail: str
    name: str = "density"
    claims: Mapping[str, Marginal] = field(default_factory=dict)
    residuals: Residuals | None = None
    constant: float | None = None
    noise: float = np.inf
    centre: Point | None = None
    counterexample: Point | None = None
    by_boundary: bool = False
    diagnosis: str | None = None
    same_family: bool = False
    remarks: tuple[str, ...] = ()
    member: Callable[[], Marginal | None] = lambda: None
    at_draws: Callable[[Points, np.random.Generator], Check] | None = None

    @property
    def holds(self) -> bool:
        return self.verdict == Verdict.AGREE

    @property
    def refutes(self) -> bool:
        return self.verdict == Verdict.DISAGREE

    def adding(self, *remarks: str | None) -> Self:
        return replace(self, remarks=(*self.remarks, *filter(None, remarks)))

    @property
    def check(self) -> Check:
        told = f"{self.diagnosis} ({self.detail})" if self.diagnosis else self.detail
        return Check(
            name=self.name,
            kind="density",
            verdict=self.verdict,
            detail="; ".join([told, *self.remarks]),
            residuals=self.residuals,
        )


def in_words(counterexample: Mapping[str, object], most: int = 6) -> str:
    """Return ``name = value`` for each name. An array longer than `most` shows only its ends."""
    with np.printoptions(threshold=most, formatter={"all": "{:.6g}".format}):
        texts = {n: np.array2string(np.array(v), separator=", ") for n, v in counterexample.items()}
    return ", ".join(f"{name} = {' '.join(text.split())}" for name, text in texts.items())
