"""What a recipe returns, and the case that is made of it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd
import pymc as pm
import pytensor

from trial.laws import Law


@dataclass(frozen=True)
class Problem:
    """One variable with a known posterior."""

    write: Callable  # Adds the variable and its data to the open model, given a Writer.
    posterior: Law
    slips: dict[str, Callable[[], Law]] = field(default_factory=dict)
    tabled: bool = True  # Whether `derive` promises a closed form for it.


@dataclass(frozen=True)
class Dependent:
    """Variables that depend on each other, with wrong answers that differ by their form."""

    write: Callable
    marginals: dict[str, Law]
    joint: Callable
    sample: Callable  # One point from the joint posterior, given a generator.
    wrong_marginals: dict[str, dict[str, Law]]
    wrong_joints: dict[str, Callable]


@dataclass(frozen=True)
class Attempt:
    """The arguments of one call of `verify` or `verify_draws`."""

    laws: dict[str, Law]
    log_density: Callable | None = None
    draws: dict | pd.DataFrame | None = None
    # What may stand in for the verdict: "inconclusive", for too few draws.
    excused: str | None = None

    @property
    def claims(self):
        return {name: law.frozen for name, law in self.laws.items()}


@dataclass(frozen=True)
class Case:
    """A model or a set of draws, with a right claim and a wrong one."""

    seed: int
    factors: dict[str, list[str]]
    right: Attempt
    wrong: Attempt
    truth: dict[str, Law]  # The marginal posteriors, with mean(), sd() and median().
    model: pm.Model | None = None
    sample: Callable | None = None  # One point from the joint posterior of `truth`'s variables.
    sample_wrong: Callable | None = None  # One point from the wrong claim, if it can give one.
    settled_by_density: bool = False
    tabled: bool = False

    @property
    def kind(self):
        return self.factors["claim"][0]

    @property
    def description(self):
        return describe(self.factors)

    @property
    def float32(self):
        return "float32" in self.factors.get("floatX", [])


def describe(factors):
    return "; ".join(f"{factor}: {' + '.join(levels)}" for factor, levels in factors.items())


def precision(float32):
    """The context in which a model is both built and checked."""
    return pytensor.config.change_flags(floatX="float32" if float32 else "float64")
