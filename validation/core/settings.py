"""How a check is run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self, TypedDict

import numpy as np

from analytic.spec import InputError, require_known
from validation.core.memory import require_room

SAMPLERS = ("nutpie", "pymc")
FORMS = ("flat", "readable")
#: The check options that say how to sample.
SAMPLING = ("draws", "chains", "sampler", "form", "density_only")

type Progress = Callable[[str, float | None], None]


def silent(_stage: str, _fraction: float | None) -> None:
    return None


def require_integer(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}")
    return int(value)


def refuse_sampling(options: Mapping[str, object]) -> None:
    if given := [name for name in SAMPLING if options.get(name) not in (None, False)]:
        raise InputError(f"{given[0]} cannot apply, since the draws are given and none are sampled")


class CheckOptions(TypedDict, total=False):
    """The keywords of every check. `Settings` describes them; None leaves the default."""

    seed: int | None
    draws: int | None
    chains: int | None
    sampler: str | None
    form: str | None
    margin: float | None
    density_only: bool | None
    progress: Progress | None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of a check.

    Attributes
    ----------
    seed
        Settles every random choice.
    draws, chains
        Draws per chain in the first round, and the number of chains. Each retest doubles the draws.
    sampler
        Whose NUTS: ``nutpie`` or ``pymc``.
    form
        Which PyMC form of a built-in model to sample: ``flat`` or ``readable``.
    density_only
        Whether to check without sampling.
    margin
        The coarsest resolution, in posterior standard deviations, that can give ``agree``.
    tolerance
        For an approximation, the errors of location and spread to accept, in the same unit.
    progress
        Called with the current stage and, if known, the fraction of it that is done.
    """

    seed: int = 1
    draws: int = 1000
    chains: int = 4
    sampler: str = "nutpie"
    form: str = "flat"
    margin: float = 0.25
    tolerance: float | None = None
    density_only: bool = False
    progress: Progress = field(default=silent, compare=False, repr=False)

    @cached_property
    def started(self) -> float:
        """When the settings were made, which is the first step of every check."""
        return perf_counter()

    @property
    def widest(self) -> float:
        """The largest error that ``agree`` may leave possible. A tolerance replaces the margin."""
        return self.margin if self.tolerance is None else self.tolerance

    def __post_init__(self) -> None:
        _ = self.started
        for name, least, most in (("seed", 0, 2**64), ("draws", 1, 10**7), ("chains", 2, 1000)):
            require_integer(name, getattr(self, name), least, most)
        for name, sds in {"margin": self.margin, "tolerance": self.widest}.items():
            if isinstance(sds, bool) or not isinstance(sds, Real) or not 0 < sds < float("inf"):
                raise InputError(f"{name} must be a positive number of standard deviations")
        require_known("sampler", [self.sampler], SAMPLERS)
        require_known("form", [self.form], FORMS)
        if not self.density_only:
            # The least that any model needs, so that the refusal waits for no import or compile.
            require_room(int(self.chains) * int(self.draws), parameters=1)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Build settings from keyword arguments, naming any that is unknown."""
        require_known("option", options, CheckOptions.__annotations__)
        return cls(**{name: value for name, value in options.items() if value is not None})

    def rng(self, *purpose: int) -> np.random.Generator:
        """Return a generator that depends on the seed and on `purpose` alone."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))
