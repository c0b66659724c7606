"""Times `derive` beside `pm.sample`, each in a fresh process, and on two large models.

Usage: python benchmarks/derivation.py FOLDER (with eight-schools.csv, rat-tumours.csv, pumps.csv)

A time leaves out the imports. That of `derive` includes every mean and standard deviation.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import Cost, process, read, show, tables_folder

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

HIERARCHICAL = {"eight-schools": "schools", "rat-tumours": "rats", "pumps": "pumps"}
OTHERS = {
    "logistic": lambda models: models.logistic(10, 1000),
    "wide": lambda models: models.beta_binomials(10_000)[0],
    "too many": lambda models: models.logistic(500, 2000),
}


def work(task: str, name: str) -> float:
    import pymc as pm
    import textbook

    from twinbayes import derive

    if name in HIERARCHICAL:
        model = getattr(textbook, HIERARCHICAL[name])(read(name).astype(float))
    else:
        model = OTHERS[name](textbook)
    start = time.perf_counter()
    if task == "derive":
        exact = derive(model)
        moments = [(marginal.mean(), marginal.std()) for marginal in exact.marginals.values()]
        assert bool(moments) == (exact.method != "partial") == (name != "too many")
    else:
        pm.sample(1000, chains=4, model=model, random_seed=1, progressbar=False, quiet=True)
    return time.perf_counter() - start


def measure(task: str, name: str) -> Cost:
    with TemporaryDirectory() as folder:
        answer = Path(folder, "seconds")
        cost = process(sys.executable, __file__, tables_folder(), task, name, answer)
        return Cost(float(answer.read_text()), cost.megabytes)


def main() -> None:
    for name in (*HIERARCHICAL, "logistic"):
        # The first run fills PyTensor's cache, so that the sampler is timed at its best.
        measure("sample", name)
        ours, theirs = measure("derive", name), measure("sample", name)
        show(f"{name}, derive beside pm.sample", ours.seconds, theirs.seconds)
        show(f"{name}, peak memory", ours.megabytes, theirs.megabytes, "MB")
    for name, what in (
        ("wide", "10,000 Beta-binomials"),
        ("too many", "500 logistic coefficients, partial"),
    ):
        cost = measure("derive", name)
        print(f"{what}: {cost.seconds:.3g} s, {cost.megabytes} MB")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        Path(sys.argv[4]).write_text(str(work(*sys.argv[2:4])))
    else:
        main()
