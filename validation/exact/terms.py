"""SciPy's parameters in the terms of a claim's author, who may have written a rate for a scale."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from analytic.spec import Array

type Parameters = Mapping[str, Array | float]


class Term(NamedTuple):
    """The SciPy parameter that a written one sets, and how to get it back if the two differ."""

    key: str
    convert: Callable[[Parameters], Array | float] | None = None

    def read(self, parameters: Parameters) -> Array:
        return np.asarray(self.convert(parameters) if self.convert else parameters[self.key], float)


def _power(key: str, exponent: int) -> Term:
    return Term(key, lambda parameters: np.power(parameters[key], float(exponent)))


_NORMAL = {
    "mean": Term("loc"),
    "sd": Term("scale"),
    "variance": _power("scale", 2),
    "precision": _power("scale", -2),
}
_BETA = {"alpha": Term("a"), "beta": Term("b")}
# By SciPy's name for the family.
_TERMS: dict[str, dict[str, Term]] = {
    "norm": _NORMAL,
    "truncnorm": _NORMAL,
    "lognorm": {"meanlog": Term("scale", lambda p: np.log(p["scale"])), "sdlog": Term("s")},
    "gamma": {"rate": _power("scale", -1)},
    "truncated gamma": {"scale": _power("rate_", -1)},
    "expon": {"rate": _power("scale", -1)},
    "gengamma": {"shape": Term("a"), "rate": _power("scale", -2), "scale": _power("scale", 2)},
    "invgamma": {
        "df": Term("a", lambda p: 2 * p["a"]),
        "s2": Term("scale", lambda p: p["scale"] / p["a"]),
    },
    "beta": _BETA,
    "betabinom": _BETA | {"trials": Term("n")},
    "binom": {"trials": Term("n")},
    "nbinom": {"successes": Term("n")},
    "poisson": {"rate": Term("mu")},
    "pareto": {"minimum": Term("scale")},
    "vonmises": {"direction": Term("loc"), "concentration": Term("kappa")},
    "weibull_min": {"shape": Term("c")},
}
# SciPy calls these a or b, and everybody else a shape.
_LABELS = {("gamma", "a"): "shape", ("invgamma", "a"): "shape", ("pareto", "b"): "shape"}


def term_for(family: str, key: str, written: Collection[str]) -> tuple[str, Term]:
    """Return the name and the term among those `written` that sets `key`, or else `key` itself."""
    for name, term in _TERMS.get(family, {}).items():
        if term.key == key and name in written:
            return name, term
    # A truncated law's names end in _, to differ from SciPy's own loc and scale.
    return _LABELS.get((family, key), key.removesuffix("_")), Term(key)
