"""Compares the log evidence of `derive` with dynesty's nested sampling, in error and in time.

Usage: python benchmarks/against_dynesty.py FOLDER (with the tables that `cases` reads)

dynesty runs with its defaults on a likelihood in NumPy. `derive` is timed from the PyMC model,
after one warm-up. The references are those of the tests, from separate code.
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dynesty
import numpy as np
import pandas as pd
from measuring import show, tables_folder
from scipy import special

from twinbayes import derive

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import applied
import textbook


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


def cases() -> Iterator[Case]:
    makers = {"eight-schools": schools, "pumps": pumps, "gp": gp, "two-normals": two_normals}
    for name, make in (makers | {"wells": wells}).items():
        yield make(pd.read_csv(tables_folder() / f"{name}.csv"))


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
