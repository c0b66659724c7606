"""Compares the log evidence of `derive` with dynesty's nested sampling, in error and in time.

Usage: python benchmarks/against_dynesty.py FOLDER (with the tables that `cases` reads)

dynesty runs with its defaults on a likelihood in NumPy. `derive` is timed from the PyMC model,
after one warm-up. The references are from separate code.
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dynesty
import numpy as np
import pandas as pd
import pymc as pm
from measuring import show, tables_folder
from scipy import optimize, special, stats

from twinbayes import derive

sys.path.extend(str(Path(__file__).resolve().parents[1] / each) for each in ("", "tests"))

import applied
import textbook

from benchmarks.integration import hierarchies


class Case(NamedTuple):
    """`logs` is the log likelihood as a function of `size` uniform numbers, through the prior."""

    name: str
    model: Any
    size: int
    logs: Callable[[Any], float]
    log_evidence: float


def normal(y: Any, mean: Any, sd: Any) -> Any:
    return -(((y - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))


def half_normal(u: Any) -> Any:
    return special.ndtri((1 + u) / 2)


def schools(table: pd.DataFrame) -> Case:
    y, sigma = table["y"].to_numpy(), table["sigma"].to_numpy()

    def logs(u: Any) -> float:
        z = special.ndtri(u)
        return normal(y, 5 * z[0] + 5 * np.tan(u[1] * np.pi / 2) * z[2:], sigma).sum()

    return Case("Eight schools", textbook.schools(table), 10, logs, -31.31134735)


def pumps(table: pd.DataFrame) -> Case:
    y, hours = table["failures"].to_numpy(), table["time"].to_numpy()
    constant = special.gammaln(y + 1).sum()

    def logs(u: Any) -> float:
        means = hours * special.gammaincinv(-np.log(u[0]), u[2:]) / special.gammaincinv(0.1, u[1])
        return np.nan_to_num(special.xlogy(y, means).sum() - means.sum() - constant, nan=-np.inf)

    return Case("Pumps", textbook.pumps(table), 12, logs, -36.57769499)


def gp(table: pd.DataFrame) -> Case:
    y, squares = table["y"].to_numpy(), np.subtract.outer(*[table["x"].to_numpy()] * 2) ** 2

    def logs(u: Any) -> float:
        rho, (alpha, sigma) = special.gammaincinv(25, u[0]) / 4, half_normal(u[1:]) * [2, 1]
        covariance = alpha**2 * np.exp(-squares / (2 * rho**2)) + sigma * np.eye(len(y))
        return (
            -(np.linalg.slogdet(2 * np.pi * covariance)[1] + y @ np.linalg.solve(covariance, y)) / 2
        )

    return Case("Gaussian process", applied.gp(table), 3, logs, -27.5555)


def two_normals(table: pd.DataFrame) -> Case:
    y = table["y"].to_numpy()

    def logs(u: Any) -> float:
        # The order cuts off half of the prior.
        mu, sd = np.sort(2 * special.ndtri(u[:2])), 2 * half_normal(u[2:4])
        weight = special.betaincinv(5, 5, u[4])
        first, second = np.log([[weight], [1 - weight]]) + normal(y, mu[:, None], sd[:, None])
        return np.logaddexp(first, second).sum() - np.log(2)

    return Case("Two Normals", applied.two_normals(table), 5, logs, -2115.6831)


def wells(table: pd.DataFrame) -> Case:
    d, a = (table.dist - table.dist.mean()) / 100, table.arsenic - table.arsenic.mean()
    x = np.column_stack([np.ones(len(table)), d, a, d * a, table.assoc, table.educ / 4])
    signed = x * (1 - 2 * table["switched"].to_numpy())[:, None]

    def logs(u: Any) -> float:
        # The flat prior has the height 1, on a box that holds all the mass.
        return 6 * np.log(4) - np.log1p(np.exp(signed @ (4 * u - 2))).sum()

    return Case("Wells", applied.wells(table), 6, logs, -1964.0043)


def observed(model: Any) -> Any:
    return model.rvs_to_values[model["y"]].data


def logistic() -> Case:
    """The reference is by importance sampling from a t around the mode, to about 3e-4."""
    rng, model = np.random.default_rng(0), textbook.logistic(10, 1_000)
    signed = rng.normal(size=(1_000, 10)) * (1 - 2 * observed(model))[:, None]

    def likelihood(beta: Any) -> Any:
        return -np.log1p(np.exp(signed @ beta.T)).sum(axis=0)

    def posterior(beta: Any) -> Any:
        return likelihood(beta) + normal(beta, 0, 1).sum(axis=-1)

    mode = optimize.minimize(lambda beta: -posterior(beta), np.zeros(10)).x
    proposal = stats.multivariate_t(mode, np.linalg.inv(signed.T @ signed / 4), 50, seed=rng)
    logs = [posterior(x) - proposal.logpdf(x) for x in proposal.rvs((200, 1_000))]
    exact = special.logsumexp(logs) - np.log(np.size(logs))
    return Case("Logistic regression", model, 10, lambda u: likelihood(special.ndtri(u)), exact)


def regression() -> Case:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 20))
    y = rng.normal(x @ rng.normal(size=20))
    with pm.Model() as model:
        sd = pm.Gamma("tau", 2, 2) ** -0.5
        pm.Normal("y", x @ pm.Normal("beta", 0, sd, shape=20), sd, observed=y)

    def logs(u: Any) -> float:
        sd = (special.gammaincinv(2, u[0]) / 2) ** -0.5
        return normal(y, x @ special.ndtri(u[1:]) * sd, sd).sum()

    exact = stats.multivariate_t(0 * y, np.eye(len(y)) + x @ x.T, 4).logpdf(y)
    return Case("Linear regression", model, 21, logs, exact)


def mixed() -> Case:
    made = hierarchies.mixed(np.random.default_rng(0), 20)
    (group, x, _), y = hierarchies._groups(np.random.default_rng(0), 20, 10), observed(made.model)

    def logs(u: Any) -> float:
        z, (tau, sigma) = special.ndtri(u[2:]), half_normal(u[:2])
        return normal(y, 2 * z[0] + 2 * z[1] * x + tau * z[2:][group], sigma).sum()

    return Case("Mixed model", made.model, 24, logs, made.reference().log_evidence)


def local_level() -> Case:
    made = hierarchies.local_level(np.random.default_rng(0), 30)
    y = observed(made.model)

    def logs(u: Any) -> float:
        z, (step, sigma) = special.ndtri(u[2:]), half_normal(u[:2])
        return normal(y, np.cumsum(np.r_[10 * z[0], step * z[1:]]), sigma).sum()

    return Case("Local level", made.model, 32, logs, made.reference().log_evidence)


def cases() -> Iterator[Case]:
    makers = {"eight-schools": schools, "pumps": pumps, "gp": gp, "two-normals": two_normals}
    for name, make in (makers | {"wells": wells}).items():
        yield make(pd.read_csv(tables_folder() / f"{name}.csv"))
    yield from (make() for make in (logistic, regression, mixed, local_level))


def main() -> None:
    derive(textbook.logistic(3))
    for case in cases():
        start = time.perf_counter()
        ours, middle = derive(case.model).log_evidence, time.perf_counter()
        rng = np.random.default_rng(0)
        sampler = dynesty.NestedSampler(case.logs, np.asarray, case.size, rstate=rng)
        sampler.run_nested(print_progress=False)
        show(f"{case.name}, time", middle - start, time.perf_counter() - middle)
        errors = np.abs(np.array([ours, sampler.results.logz[-1]]) - case.log_evidence)
        show(f"{case.name}, error", *errors, "")


if __name__ == "__main__":
    main()
