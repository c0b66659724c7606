"""What a check costs: beside an older checkout or PyMC alone, on a first run, and on many rows.

Usage: python benchmarks/check_speed.py FOLDER OLDER_CHECKOUT [wide] [car] [cold] [one_variable]
       [rows]
"""

import logging
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measuring import Cost, best, process, show, tables_folder
from scaling import TARGET, random_table

HERE = Path(__file__).resolve().parents[1]
IMPORT = (sys.executable, "-c", "import pymc, nutpie")


def validate(table: Path, checkout: Path = HERE, *settings: str) -> Cost:
    command = sys.executable, "-m", "twinbayes", "validate", table.resolve(), *TARGET
    return process("env", "-C", checkout, f"PYTHONPATH={checkout}", *settings, *command)


def wide(folder: Path) -> None:
    older = Path(sys.argv[2]).resolve()
    for checkout in (HERE, older):
        validate(tables_folder() / "car.csv", checkout)
    for features in (100, 300, 1000):
        table = random_table(folder / "wide.csv", 10_000, features)
        print(f"{features:,} features:", ours := validate(table), flush=True)
    theirs = validate(table, older)
    show("1,000 features, beside the older checkout", ours.seconds, theirs.seconds)
    show("1,000 features, beside the older checkout", ours.megabytes, theirs.megabytes, "MB")


def car(_: Path) -> None:
    """Take turns, so that a change in the machine's load falls on both."""
    runs = [(process(*IMPORT), validate(tables_folder() / "car.csv")) for _ in range(8)]
    seconds = [median(cost.seconds for cost in side) for side in zip(*runs[1:], strict=True)]
    show("importing PyMC and nutpie, beside validate on car", *seconds)


def cold(folder: Path) -> None:
    empty = f"PYTENSOR_FLAGS=base_compiledir={folder}", f"NUMBA_CACHE_DIR={folder}"
    first, second = (validate(tables_folder() / "car.csv", HERE, *empty) for _ in range(2))
    show("validate on car, warm beside cold", second.seconds, first.seconds)


def one_variable(_: Path) -> None:
    import arviz
    import pymc as pm
    from scipy import stats

    from twinbayes import verify

    def model() -> pm.Model:
        with pm.Model() as built:
            pm.Poisson("calls", pm.Gamma("rate", 2, 0.5), observed=[3, 0, 5])
        return built

    logging.disable(logging.INFO)
    ours = best(lambda: verify(model(), {"rate": stats.gamma(10, scale=1 / 3.5)}), 5)
    theirs = best(lambda: arviz.summary(pm.sample(model=model(), chains=4, progressbar=False)), 5)
    show("verify, beside pm.sample and az.summary", ours, theirs)


def rows(_: Path) -> None:
    import numpy as np

    from analytic.families import NormalInverseGammaNormal
    from twinbayes import conjugate

    prior = NormalInverseGammaNormal(mean=0, kappa=1, shape=2, scale=1)
    data = np.random.default_rng(0).normal(size=1_000_000)
    fewer = best(lambda: conjugate(prior, data[:100_000]), 2)
    show("conjugate on 1e5 rows, beside 1e6", fewer, best(lambda: conjugate(prior, data), 1))


if __name__ == "__main__":
    for part in (wide, car, cold, one_variable, rows):
        if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
            with TemporaryDirectory() as scratch:
                part(Path(scratch))
