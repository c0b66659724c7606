"""Checks the formulas of generated models against `derive` on other priors and data.

Usage: python benchmarks/formulas.py FIRST_SEED COUNT

A seed gives a structure, a spelling, and which inputs are `pm.Data`. The model is then built again
with other values and another number of rows, and its numerical posterior is the reference.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from twinbayes import InputError, derive

LEVELS = np.array([0.1, 0.5, 0.9])


class Inputs:
    """`shape` settles the model, and `values` its inputs. A constant keeps its value."""

    def __init__(self, seed: int, other: bool) -> None:
        self.shape, self.values = (
            np.random.default_rng([seed, 0]),
            np.random.default_rng([seed, 1 + other]),
        )
        self.fixed_rows = self.shape.random() < 0.25
        self.rows = int((self.shape if self.fixed_rows else self.values).integers(3, 12))
        self.given: dict[str, Any] = {}

    def either(self, *options: Any) -> Any:
        return options[self.shape.integers(len(options))]

    def input(
        self, name: str, draw: Callable[[np.random.Generator], Any], by_row: bool = False
    ) -> Any:
        if self.shape.random() < 0.25 and (self.fixed_rows or not by_row):
            return pt.as_tensor(np.array(draw(self.shape)))
        self.given[name] = value = np.array(draw(self.values))
        return pm.Data(name, value)

    def positive(self, name: str, *size: int) -> Any:
        return self.input(
            name, lambda r: np.round(r.uniform(0.6, 4, size), 2), size[:1] == (self.rows,)
        )

    def real(self, name: str, *size: int) -> Any:
        return self.input(
            name, lambda r: np.round(r.normal(0, 2, size), 2), size[:1] == (self.rows,)
        )

    def groups(self, name: str, count: int) -> Any:
        return self.input(name, lambda r: r.integers(count, size=self.rows), by_row=True)

    def observed(self, name: str, values: np.ndarray) -> Any:
        self.given[name] = values
        return self.either(lambda: values, lambda: pm.Data(f"{name}_observed", values))()


def positive_prior(i: Inputs, name: str, **shape: Any) -> Any:
    return i.either(
        lambda: pm.Gamma(name, i.positive("a"), i.positive("b"), **shape),
        lambda: pm.Gamma(name, mu=i.positive("a"), sigma=i.positive("b") / 3, **shape),
        lambda: pm.Exponential(name, i.positive("b"), **shape),
        lambda: pm.ChiSquared(name, i.positive("a"), **shape),
        lambda: pm.Uniform(name, 0, 3 + i.positive("b"), **shape),
        lambda: pm.InverseGamma(name, 1 + i.positive("a"), i.positive("b"), **shape),
        lambda: pm.HalfNormal(name, i.positive("b"), **shape),
    )()


def by_group(i: Inputs, prior: Callable[..., Any]) -> Any:
    return i.either(prior, prior, lambda: prior(shape=3)[i.groups("g", 3)])()


def rates(i: Inputs) -> None:
    rate = by_group(i, lambda **shape: positive_prior(i, "rate", **shape))
    rate = i.either(
        lambda: rate, lambda: rate * i.positive("t", i.rows), lambda: rate * i.positive("t")
    )()
    counts, sizes = i.values.poisson(3, i.rows), np.round(i.values.gamma(2, size=i.rows) + 0.1, 2)
    i.either(
        lambda: pm.Poisson("y", rate, observed=i.observed("y", counts)),
        lambda: pm.Exponential("y", rate, observed=i.observed("y", sizes)),
        lambda: pm.Exponential("y", scale=rate, observed=i.observed("y", sizes)),
        lambda: pm.Gamma("y", i.positive("k"), rate, observed=i.observed("y", sizes)),
        lambda: pm.Laplace("y", i.real("m"), 1 / rate, observed=i.observed("y", sizes)),
        lambda: pm.Censored(
            "y",
            pm.Exponential.dist(rate),
            None,
            2.0,
            observed=i.observed("y", np.minimum(sizes, 2)),
        ),
        lambda: pm.Poisson("y", rate + i.positive("c"), observed=i.observed("y", counts)),
    )()


def probabilities(i: Inputs) -> None:
    p = by_group(
        i,
        lambda **shape: i.either(
            lambda: pm.Beta("p", i.positive("a"), i.positive("b"), **shape),
            lambda: pm.Beta("p", mu=i.positive("a") / 5, nu=4 * i.positive("b"), **shape),
            lambda: pm.Uniform("p", **shape),
            lambda: pm.Uniform("p", 0.2, 0.9, **shape),
        )(),
    )
    p, y = i.either(p, p, 1 - p, p**2), i.values.integers(0, 4, i.rows)
    trials = lambda: i.input("N", lambda r: r.integers(3, 9, i.rows), by_row=True)  # noqa: E731
    i.either(
        lambda: pm.Bernoulli("y", p, observed=i.observed("y", y % 2)),
        lambda: pm.Binomial("y", trials(), p, observed=i.observed("y", y)),
        lambda: pm.Geometric("y", p, observed=i.observed("y", y + 1)),
        lambda: pm.NegativeBinomial("y", p=p, n=i.positive("r"), observed=i.observed("y", y)),
    )()


def tables(i: Inputs) -> None:
    alpha = i.either(lambda: i.positive("a") * np.ones(2), lambda: i.positive("alpha", 2))()
    c = pm.Categorical(
        "c",
        pm.Dirichlet("prior", alpha),
        observed=i.observed("c", i.values.integers(2, size=i.rows)),
    )
    for name in ("x", "w")[: i.either(1, 2)]:
        table = pm.Dirichlet(f"of_{name}", i.positive(f"a_{name}") * np.ones((2, 3)))
        pm.Categorical(name, table[c], observed=i.observed(name, i.values.integers(3, size=i.rows)))


def normals(i: Inputs) -> None:
    sd = i.either(
        lambda: i.positive("sigma"),
        lambda: i.positive("sigma", i.rows),
        lambda: pm.Gamma("tau", i.positive("a"), i.positive("b")) ** -0.5,
        lambda: pt.sqrt(pm.InverseGamma("v", i.positive("a"), i.positive("b"))),
        lambda: pm.HalfNormal("sd", i.positive("b")),
    )()
    scale = i.positive("s") * (i.either(1, sd) if sd.ndim == 0 else 1)

    def mean(**shape: Any) -> Any:
        return pm.Normal("mu", i.real("m"), scale, **shape)

    centre = i.either(
        lambda: by_group(i, mean),
        lambda: mean() + i.real("offset", i.rows),
        lambda: mean() * i.real("x", i.rows),
        lambda: pm.HalfNormal("mu", scale),
        lambda: mean() + pm.Normal("slope", 0, scale) * i.real("x", i.rows),
        lambda: i.real("X", i.rows, 2) @ mean(shape=2),
        lambda: (lambda b: b[0] + b[1] * i.real("x", i.rows))(mean(shape=2)),
        lambda: pm.Normal("theta", mean(), i.positive("spread"), shape=i.rows),
    )()
    y = np.round(i.values.normal(1, 2, i.rows), 2)
    i.either(
        lambda: pm.Normal("y", centre, sd, observed=i.observed("y", y)),
        lambda: pm.Normal("y", centre, tau=sd**-2, observed=i.observed("y", y)),
        lambda: pm.LogNormal("y", centre, sd, observed=i.observed("y", np.exp(y))),
    )()


def generated(seed: int, other: bool) -> tuple[pm.Model, dict[str, Any]]:
    inputs = Inputs(seed, other)
    with pm.Model() as model:
        (rates, probabilities, normals, tables, normals, rates, normals)[seed % 7](inputs)
    return model, inputs.given


def same(first: Any, second: Any) -> bool:
    if isinstance(first, list):
        return all(map(same, first, second))
    if hasattr(first, "alpha"):
        return bool(np.allclose(first.alpha, second.alpha, rtol=1e-6))
    if not hasattr(first, "ppf"):
        x = np.atleast_2d(first.rvs(3, random_state=0))
        if not hasattr(second, "ppf"):
            return bool(np.allclose(first.logpdf(x), second.logpdf(x), atol=1e-5))
        return bool(np.allclose(first.logpdf(x), second.logpdf(x).sum(axis=1), atol=1e-5))
    levels = LEVELS.reshape(-1, *[1] * np.ndim(first.ppf(0.5)))
    return bool(np.allclose(second.cdf(first.ppf(levels)), levels, atol=1e-5))


def judged(seed: int) -> tuple[Counter[str], float]:
    """Also return the time that all the model's formulas took."""
    exact, (model, given) = derive(generated(seed, False)[0]), generated(seed, True)
    start = time.process_time()
    exact.formulas_text()
    seconds, other = time.process_time() - start, derive(model)
    state = {name: values[0] for name, values in other.sample(1).items()}
    verdicts = {}
    for name, formula in exact.formulas.items():
        verdicts[f"marginal of {name}"] = same(
            formula(**given), other.closed_forms.get(name) or other.marginals[name]
        )
    for name, formula in exact.conditional_formulas.items():
        rest = {each: value for each, value in state.items() if each != name}
        verdicts[f"conditional of {name}"] = same(
            formula(**given, **rest), other.conditional(name, rest)
        )
    if exact.evidence_formula:
        verdicts["evidence"] = abs(exact.evidence_formula(**given) - other.log_evidence) < 1e-6
    for name in (name for name, right in verdicts.items() if not right):
        print(f"seed {seed}: the {name} is wrong", flush=True)
    if missing := exact.closed_forms.keys() - exact.formulas.keys():
        print(f"seed {seed}: no formula for {sorted(missing)}", flush=True)
    tally = Counter(
        f"{name.split()[0]} {'right' if ok else 'wrong'}" for name, ok in verdicts.items()
    )
    return tally + Counter({"closed forms without a formula": len(missing)}), seconds


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    total, times = Counter[str](), []
    for seed in range(first, first + count):
        try:
            tally, seconds = judged(seed)
        except InputError as error:
            tally, seconds = Counter(["refused"]), 0.0
            print(f"seed {seed}: {error}", flush=True)
        total += tally
        times.append(seconds)
    print(dict(total), f"seconds: median {np.median(times):.2f}, longest {max(times):.2f}")
