"""Times `derive` on the manual's gallery, beside `pm.sample`, and as a mixed model grows.

Usage: python benchmarks/derivation.py FOLDER gallery|beside|growth

FOLDER has the tables that `GALLERY` reads. Each call runs in a fresh process, and its time leaves
out the imports. That of `derive` includes every mean and standard deviation.
"""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from measuring import Cost, process, show, tables_folder

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

# Each model's module and function, and then its table or its other arguments.
GALLERY: dict[str, tuple[Any, ...]] = {
    "Gamma-Poisson": ("textbook.calls",),
    "Normal with an unknown mean and precision": ("textbook.wings",),
    "10,000 Beta-binomials": ("textbook.beta_binomials", 10_000),
    "Eight schools": ("textbook.schools", "eight-schools.csv"),
    "Rat tumours": ("textbook.rats", "rat-tumours.csv"),
    "Pumps": ("textbook.pumps", "pumps.csv"),
    "Logistic regression, 10 coefficients and 1,000 rows": ("textbook.logistic", 10, 1_000),
    "GARCH(1, 1)": ("applied.garch", "garch.csv"),
    "Gaussian process regression": ("applied.gp", "gp.csv"),
    "Poisson counts on a latent Gaussian process": ("hierarchical.poisson_gp", "gp.csv", False),
    "Rat growth": ("hierarchical.rat_growth", "rat-growth.csv", True),
    "Radon, with an intercept and a slope by county": ("hierarchical.radon", "radon.csv", False),
    "Surgical": ("hierarchical.surgical", "surgical.csv", True),
    "Seeds": ("hierarchical.seeds", "seeds.csv", True),
    "Crossed effects, 40 by 24": ("crossed", 40),
    "Intercepts and slopes with an LKJ prior, 40 groups": ("correlated_slopes", 40),
    "Logistic GLMM, 200 groups": ("glmm", 200),
    "Local level, 1,000 steps": ("local_level", 1_000),
    "Level and season, 1,000 steps": ("seasonal", 1_000),
    "CAR, 15 by 15": ("car", 225),
    "Mixture of 200 rows, with its labels": ("labels", 200),
    "Hidden Markov model of 200 steps, with its states": ("labels", 200, True),
}
OTHERS = {
    "500 logistic coefficients": ("textbook.logistic", 500, 2_000),
    "1,000 groups": ("mixed", 1_000),
    "10,000 groups": ("mixed", 10_000),
}
BESIDE = [[*GALLERY][row] for row in (3, 4, 5, 6, 7, 11, 13, 16)]


def model_of(name: str) -> Any:
    from importlib import import_module

    from benchmarks.integration import hierarchies

    function, *arguments = (GALLERY | OTHERS)[name]
    module, _, function = function.rpartition(".")
    if not module:
        return getattr(hierarchies, function)(np.random.default_rng(0), *arguments).model
    given = [pd.read_csv(tables_folder() / a) if isinstance(a, str) else a for a in arguments]
    made = getattr(import_module(module), function)(*given)
    return made[0] if isinstance(made, tuple) else made


def work(task: str, name: str) -> dict[str, Any]:
    import pymc as pm

    from twinbayes import derive

    model, start = model_of(name), time.perf_counter()
    if task == "sample":
        pm.sample(1000, chains=4, model=model, random_seed=1, progressbar=False, quiet=True)
        return {"seconds": time.perf_counter() - start}
    exact = derive(model)
    entries = sum(np.size([m.mean(), m.std()]) // 2 for m in exact.marginals.values())
    found = {"method": exact.method, "error": exact.error, "entries": entries}
    return found | {"seconds": time.perf_counter() - start}


def measure(task: str, name: str) -> tuple[Cost, dict[str, Any]]:
    with TemporaryDirectory() as folder:
        answer = Path(folder, "answer.json")
        cost = process(sys.executable, __file__, tables_folder(), task, name, answer)
        found = json.loads(answer.read_text())
        return Cost(found["seconds"], cost.megabytes), found


def gallery() -> None:
    for name in (*GALLERY, "500 logistic coefficients"):
        cost, found = measure("derive", name)
        error = f"{found['error']:.0e}" if found["error"] else ""
        cells = name, found["entries"], f"`{found['method']}`", error, f"{cost.seconds:.2g}"
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def beside(name: str, warming: str) -> Cost:
    # The first run fills PyTensor's cache, so that the sampler is timed at its best.
    measure("sample", warming)
    (ours, _), (theirs, _) = measure("derive", name), measure("sample", name)
    show(f"{name}, derive beside pm.sample", ours.seconds, theirs.seconds)
    show(f"{name}, peak memory", ours.megabytes, theirs.megabytes, "MB")
    return ours


def growth() -> None:
    small, large = measure("derive", "1,000 groups")[0], beside("10,000 groups", "1,000 groups")
    show("1,000 groups beside 10,000", small.seconds, large.seconds)
    show("their peak memory", small.megabytes, large.megabytes, "MB")


if __name__ == "__main__":
    match sys.argv[2:]:
        case ["gallery"]:
            gallery()
        case ["beside"]:
            for each in BESIDE:
                beside(each, each)
        case ["growth"]:
            growth()
        case [task, name, answer]:
            Path(answer).write_text(json.dumps(work(task, name)))
        case _:
            raise SystemExit(__doc__)
