"""Times a suite of 20 function checks with --density-only, beside an older checkout."""

import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import process, show

FUNCTIONS = """
import numpy as np
import pymc as pm
from scipy import stats

N = {size}

def binomial():
    with pm.Model() as model:
        pm.Binomial("y", N, pm.Beta("p", 1, 9), observed=3)
    return model, {{"p": stats.beta(4, 6 + N)}}

def poisson():
    y = np.arange(N) % 7
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=y)
    return model, {{"rate": stats.gamma(2 + y.sum(), scale=1 / (0.5 + N))}}

def normal():
    y = np.linspace(-1, 3, N)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mean"), observed=y)
    return model, {{"mean": stats.norm(y.sum() / (N + 1), (N + 1) ** -0.5)}}

def categorical():
    y = np.arange(N) % 3
    with pm.Model() as model:
        pm.Categorical("y", pm.Dirichlet("p", np.ones(3)), observed=y)
    return model, {{"p": stats.dirichlet(1 + np.bincount(y))}}
"""


def write_suites(folder: Path) -> None:
    checks = []
    for size in (10, 30, 100, 300, 1000):
        (folder / f"size{size}.py").write_text(FUNCTIONS.format(size=size))
        for name in ("binomial", "poisson", "normal", "categorical"):
            checks.append(f'[[check]]\nfunction = "size{size}.py:{name}"\n')
    (folder / "all.toml").write_text("".join(checks))
    (folder / "first.toml").write_text(checks[0])


def timed(checkout: Path, suite: Path) -> tuple[float, float]:
    """Return the wall and the CPU seconds of a suite, every check of which must agree."""
    twinbayes = ["env", f"PYTHONPATH={checkout.resolve()}", sys.executable, "-P", "-m", "twinbayes"]
    before = cpu_seconds()
    cost = process(*twinbayes, "check", suite, "--density-only")
    return cost.seconds, cpu_seconds() - before


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    if len(sys.argv) != 2 or not Path(sys.argv[1], "twinbayes").is_dir():
        raise SystemExit(f"usage: python {sys.argv[0]} OLDER_CHECKOUT")
    checkouts = [Path(__file__).parent.parent, Path(sys.argv[1])]
    with TemporaryDirectory() as folder:
        write_suites(Path(folder))
        # The first run of a checkout also writes its bytecode.
        for checkout in checkouts:
            timed(checkout, Path(folder, "first.toml"))
        ours, older = (timed(checkout, Path(folder, "all.toml")) for checkout in checkouts)
    show("20 function checks, wall time", ours[0], older[0])
    show("20 function checks, CPU time", ours[1], older[1])


if __name__ == "__main__":
    main()
