"""How a check is run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from analytic.spec import InputError, unknown_name

SAMPLERS = ("nutpie", "pymc")
FORMS = ("flat", "readable")

type Progress = Callable[[str, float | None], None]


def silent(_stage: str, _fraction: float | None) -> None:
    return None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of a check.

    Attributes
    ----------
    draws
        Draws per chain in the first round; each retest doubles them.
    margin
        The coarsest resolution, in posterior standard deviations, that can give ``agree``.
    progress
        Called with the current stage and, if known, the fraction of it that is done.
    """

    seed: int = 1
    draws: int = 1000
    chains: int = 4
    sampler: str = "nutpie"
    form: str = "flat"
    margin: float = 0.25
    density_only: bool = False
    progress: Progress = field(default=silent, compare=False, repr=False)

    def __post_init__(self) -> None:
        for name, least, most in (("seed", 0, 2**64), ("draws", 1, 10**7), ("chains", 2, 1000)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                raise InputError(f"{name} must be a whole number from {least} to {most:,}")
        if not isinstance(self.margin, Real) or not 0 < self.margin < float("inf"):
            raise InputError("margin must be a positive number of standard deviations")
        if self.sampler not in SAMPLERS:
            raise unknown_name("sampler", self.sampler, SAMPLERS)
        if self.form not in FORMS:
            raise unknown_name("form", self.form, FORMS)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Build settings from keyword arguments, naming any that is unknown."""
        known = [entry.name for entry in fields(cls)]
        for name in options.keys() - known:
            raise unknown_name("option", name, known)
        return cls(**{name: value for name, value in options.items() if value is not None})

    def rng(self, *purpose: int) -> np.random.Generator:
        """Return a generator that depends on the seed and on `purpose` alone."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))
