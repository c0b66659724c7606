"""Times `derive` on the manual's gallery, beside `pm.sample`, and as a mixed model grows.

Usage: python benchmarks/derivation.py FOLDER gallery|growth

FOLDER has the tables that `GALLERY` reads. Each call runs in a fresh process, and its time leaves
out the imports. That of `derive` includes its table.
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
    if task != "derive":
        draws = 1000 if task == "sample" else 10
        pm.sample(draws, tune=draws, chains=4, model=model, random_seed=1, quiet=True)
        return {"seconds": time.perf_counter() - start}
    exact = derive(model)
    entries = 0 if exact.method == "partial" else len(exact.table())
    found = {"method": exact.method, "error": exact.error, "entries": entries}
    return found | {"seconds": time.perf_counter() - start}


def measure(task: str, name: str) -> tuple[Cost, dict[str, Any]]:
    with TemporaryDirectory() as folder:
        answer = Path(folder, "answer.json")
        cost = process(sys.executable, __file__, tables_folder(), task, name, answer)
        found = json.loads(answer.read_text())
        return Cost(found["seconds"], cost.megabytes), found


def sampled(name: str, warming: str) -> Cost:
    # A short run fills PyTensor's cache, so that the sampler is timed at its best.
    measure("warm", warming)
    return measure("sample", name)[0]


def gallery() -> None:
    ratios = []
    for name in GALLERY:
        theirs, (ours, found) = sampled(name, name), measure("derive", name)
        ratios.append(theirs.seconds / ours.seconds)
        error = f"{found['error']:.0e}" if found["error"] else ""
        times = (f"{each:.2g}" for each in (ours.seconds, theirs.seconds, ratios[-1]))
        cells = name, found["entries"], f"`{found['method']}`", error, *times
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print(f"geometric mean {np.exp(np.mean(np.log(ratios))):.2f}, least {min(ratios):.2f}")
    cost, found = measure("derive", "500 logistic coefficients")
    print(f"500 logistic coefficients: {found['method']} in {cost.seconds:.2g} s")


def growth() -> None:
    small, large = (measure("derive", f"{groups} groups")[0] for groups in ("1,000", "10,000"))
    theirs = sampled("10,000 groups", "1,000 groups")
    show("10,000 groups, derive beside pm.sample", large.seconds, theirs.seconds)
    show("their peak memory", large.megabytes, theirs.megabytes, "MB")
    show("1,000 groups beside 10,000", small.seconds, large.seconds)
    show("their peak memory", small.megabytes, large.megabytes, "MB")


if __name__ == "__main__":
    match sys.argv[2:]:
        case ["gallery"]:
            gallery()
        case ["growth"]:
            growth()
        case [task, name, answer]:
            Path(answer).write_text(json.dumps(work(task, name)))
        case _:
            raise SystemExit(__doc__)
