"""What a Stan program declares, read from stanc's own canonical form of it."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analytic.spec import InputError
from analytic.spec.density import Support
from validation.targets.stan.compiler import stanc

_UNCONSTRAINED = ("real", "vector", "row_vector", "matrix")
# An ordered vector fills part of a box. Of any type not listed, only the density knows.
_TYPES: dict[str, tuple[Support, float, float]] = {
    **dict.fromkeys(_UNCONSTRAINED, ("box", -np.inf, np.inf)),
    "ordered": ("box", -np.inf, np.inf),
    "positive_ordered": ("box", 0.0, np.inf),
    "simplex": ("simplex", 0.0, 1.0),
    "row_stochastic_matrix": ("simplex", 0.0, 1.0),
    "cov_matrix": ("covariance", -np.inf, np.inf),
}
_CANONICAL = "--auto-format", "--canonicalize=includes,strip-comments", "--max-line-length=1000000"
_DECLARATION = re.compile(r"^(?:array\[.*?\] (?=[a-z]))?(\w+)(.*?) (\w+(?:, \w+)*)$")
# A comparison has spaces around it, so it does not pass for the closing bracket.
_BOUND = r"\b{}=(.*?)(?:, (?:lower|upper)=|>\[|>$)"
# A function that drops constants or adds to the density, and a statement that may skip another.
_ANY_BRANCH = re.compile(r"_lup[dm]f\(|_lp\(")
_BRANCH = re.compile(r"\b(if|while) \(|\bint \w+ =")
_LOG_FACTORIALS = re.compile(r"poisson|binomial|multinomial")
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Declaration:
    """A bound is None if the data settle it, and infinite if it moves with a parameter.

    It is `constrained` if Stan transforms it: by its type, a bound, an offset or a multiplier.
    """

    support: Support
    low: float | None
    high: float | None
    constrained: bool


@dataclass(frozen=True)
class StanProgram:
    """What is known of a program before it is compiled.

    Attributes
    ----------
    inputs
        The type and the number of dimensions of each variable in the data block.
    names
        Of the parameters, the transformed parameters and the generated quantities, in that order.
    functions
        The transformed parameters, and the generated quantities if none of them is random.
    branches
        Whether the constants that it drops might differ from point to point.
    factorials
        Whether it names a distribution of counts, whose constants are log factorials.
    """

    inputs: dict[str, dict[str, object]]
    parameters: dict[str, Declaration]
    names: list[str]
    functions: list[str]
    branches: bool
    factorials: bool


def read_program(code: str, path: Path) -> StanProgram:
    info = json.loads(stanc(code, path, "--info"))
    parameters, transformed = info["parameters"], info["transformed parameters"]
    generated = info["generated quantities"]
    if not parameters:
        raise InputError(f"{path.name} has no parameters")
    for name, declared in (parameters | transformed | generated).items():
        if declared["type"] not in ("real", "int"):
            raise InputError(f"{name} in {path.name} is complex or a tuple; declare it as reals")
    text = re.sub(r'"[^"\n]*"', '""', stanc(code, path, *_CANONICAL))
    (block,) = re.findall(r"^parameters \{(.*?)^\}", text, re.MULTILINE | re.DOTALL)
    declarations: dict[str, Declaration] = {}
    for line in block.split(";")[:-1]:
        ((kind, details, names),) = _DECLARATION.findall(" ".join(line.split()))
        support, low, high = _TYPES.get(kind, ("other", -np.inf, np.inf))
        lower = _bound("lower", details, low, parameters)
        upper = _bound("upper", details, high, parameters)
        constrained = kind not in _UNCONSTRAINED or details.startswith("<")
        declaration = Declaration(support, lower, upper, constrained)
        declarations |= dict.fromkeys(names.split(", "), declaration)
    before, _, after = text.partition("\ngenerated quantities {")
    random, statements = "_rng(" in after, before.partition("\nmodel {")[2]
    return StanProgram(
        inputs=info["inputs"],
        parameters={name: declarations[name] for name in parameters},
        names=[*parameters, *transformed, *generated],
        functions=[*transformed, *(() if random else generated)],
        branches=bool(_ANY_BRANCH.search(text) or _BRANCH.search(statements)),
        factorials=bool(_LOG_FACTORIALS.search(statements)),
    )


def _bound(side: str, details: str, default: float, parameters: Collection[str]) -> float | None:
    found = re.search(_BOUND.format(side), details)
    if not found or any(word in parameters for word in re.findall(r"\w+", found[1])):
        return default
    return float(found[1]) if _NUMBER.fullmatch(found[1]) else None
