"""Compares the log evidence of `derive` with dynesty's nested sampling, in error and in time.

Usage: python benchmarks/against_dynesty.py

dynesty runs with its defaults on a NumPy likelihood. Each error is against the trapezoidal rule
on a grid, which is written here. `derive` is timed from the PyMC model, after one warm-up.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import dynesty
import numpy as np
import pymc as pm
from measuring import show
from scipy import special, stats

from twinbayes import derive

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2))
REAL, COUNTS = rng.normal(1 + X[:, 0], 0.7), rng.poisson(np.exp(1 + X @ [0.4, -0.3]))
LABELS = rng.binomial(1, special.expit(X @ [1.2, -0.8]))
WIDE, SCALE = stats.norm(0, 5), stats.halfnorm(0, 2)


class Case(NamedTuple):
    """`logs` takes the parameters, with a last axis for the rows, and gives each row's term."""

    name: str
    priors: list[Any]
    observe: Callable[..., object]
    logs: Callable[..., Any]


def normal(y: Any, mean: Any, sd: Any) -> Any:
    return -(((y - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def linear(a: Any, b: Any, c: Any) -> Any:
    return a + b * X[:, 0] + c * X[:, 1]


def cases() -> Iterator[Case]:
    yield Case(
        "Normal",
        [WIDE, SCALE],
        lambda m, s: pm.Normal("y", m, s, observed=REAL),
        lambda m, s: normal(REAL, m, s),
    )
    yield Case(
        "Linear regression",
        [WIDE, WIDE, SCALE],
        lambda a, b, s: pm.Normal("y", linear(a, b, 0), s, observed=REAL),
        lambda a, b, s: normal(REAL, linear(a, b, 0), s),
    )
    yield Case(
        "Logistic errors",
        [WIDE, WIDE, SCALE],
        lambda a, b, s: pm.Logistic("y", linear(a, b, 0), s, observed=REAL),
        lambda a, b, s: -np.log(s) - 2 * np.logaddexp(z := (REAL - linear(a, b, 0)) / s / 2, -z),
    )
    yield Case(
        "Logistic regression",
        [WIDE] * 3,
        lambda *beta: pm.Bernoulli("y", logit_p=linear(*beta), observed=LABELS),
        lambda *beta: -np.logaddexp(0, (1 - 2 * LABELS) * linear(*beta)),
    )
    constants = special.gammaln(COUNTS + 1)
    yield Case(
        "Poisson regression",
        [WIDE] * 3,
        lambda *beta: pm.Poisson("y", pm.math.exp(linear(*beta)), observed=COUNTS),
        lambda *beta: COUNTS * (logs := linear(*beta)) - np.exp(logs) - constants,
    )


def model_of(case: Case) -> pm.Model:
    with pm.Model() as model:
        priors = enumerate(case.priors)
        case.observe(
            *(
                pm.Normal(f"x{k}", 0, 5) if p is WIDE else pm.HalfNormal(f"x{k}", 2)
                for k, p in priors
            )
        )
    return model


def on_a_grid(case: Case, draws: np.ndarray) -> float:
    """The draws only say where the grid must lie."""
    axes = [
        np.linspace(max(x.mean() - 10 * x.std(), p.ppf(1e-9)), x.mean() + 12 * x.std(), 56)
        for x, p in zip(draws.T, case.priors, strict=True)
    ]
    points = np.meshgrid(*axes, indexing="ij")
    logs = case.logs(*(each[..., None] for each in points)).sum(axis=-1)
    logs += sum(prior.logpdf(x) for prior, x in zip(case.priors, points, strict=True))
    return special.logsumexp(logs) + np.log([x[1] - x[0] for x in axes]).sum()


def nested(case: Case) -> Any:
    scales = np.array([prior is SCALE for prior in case.priors])

    def from_the_cube(u: np.ndarray) -> np.ndarray:
        return np.where(scales, 2, 5) * special.ndtri(np.where(scales, (1 + u) / 2, u))

    sampler = dynesty.NestedSampler(
        lambda x: case.logs(*x).sum(), from_the_cube, len(scales), rstate=rng
    )
    sampler.run_nested(print_progress=False)
    return sampler.results


def main() -> None:
    derive(model_of(next(cases())))
    for case in cases():
        model, start = model_of(case), time.perf_counter()
        ours, middle = derive(model).log_evidence, time.perf_counter()
        theirs, end = nested(case), time.perf_counter()
        right = on_a_grid(case, theirs.samples_equal(rng))
        show(f"{case.name}, time", middle - start, end - middle)
        show(f"{case.name}, error", max(abs(ours - right), 1e-12), abs(theirs.logz[-1] - right), "")


if __name__ == "__main__":
    main()
