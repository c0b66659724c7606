"""Measures `verify_sampler`: its error rates, its cost beside simuk's, and its memory.

python benchmarks/samplers.py right RECORD.jsonl
python benchmarks/samplers.py bugs RECORD.jsonl
python benchmarks/samplers.py simuk
python benchmarks/samplers.py memory

Each run is added to the record as it ends, and a second call goes on where the first stopped.
"""

import json
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
import psutil
import pymc as pm

from twinbayes import verify_sampler

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import sampler_cases as cases

# The tests use smaller seeds.
FIRST_SEED = 100
check = partial(verify_sampler, workers=1)


def rates(listed: Mapping[str, tuple], seeds: int, record: Path) -> None:
    record.touch()
    done = {(run["code"], run["seed"]) for run in map(json.loads, record.read_text().splitlines())}
    for seed, name in product(range(FIRST_SEED, FIRST_SEED + seeds), listed):
        if (name, seed) in done:
            continue
        (model, keywords), start = listed[name], time.process_time()
        result = check(model(), **keywords, seed=seed)
        run = {
            "code": name,
            "seed": seed,
            "verdict": result.verdict,
            "reason": result.reason,
            "retested": "retested" in result.summary["simulations"],
            "simulations": result.facts["simulations"],
            "seconds": time.process_time() - start,
        }
        with record.open("a") as file:
            print(json.dumps(run), file=file)

    runs = pd.read_json(record, lines=True)
    table = runs.groupby("code").agg(
        retested=("retested", "sum"),
        median_simulations=("simulations", "median"),
        most_simulations=("simulations", "max"),
        cpu_seconds=("seconds", "mean"),
    )
    table = pd.crosstab(runs["code"], runs["verdict"]).join(table)
    print(table.loc[[*listed]].round(1).to_string())


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def beta_binomial() -> pm.Model:
    with pm.Model() as model:
        pm.Binomial("y", 20, pm.Beta("p", 2, 3), observed=7)
    return model


def beside_simuk(ours: int = 200, theirs: int = 6) -> None:
    """Both run 2 chains of 1,000 draws after 1,000 of tuning, with a warm compile cache."""
    import simuk

    model, draws = beta_binomial(), {"chains": 2, "draws": 1000}

    def their_run(count: int) -> None:
        options = {**draws, "tune": 1000, "cores": 1}
        study = simuk.SBC(model, num_simulations=count, sample_kwargs=options, progress_bar=False)
        study.run_simulations()

    their_run(1)
    check(model, simulations=1, **draws)
    their_cost = cpu_seconds(partial(their_run, theirs)) / theirs
    our_cost = cpu_seconds(partial(check, model, simulations=ours, **draws)) / ours
    print(
        f"CPU seconds a simulation: {our_cost:.3f} over {ours}, compiling included; "
        f"simuk {their_cost:.2f} over {theirs}; ratio {their_cost / our_cost:.0f}"
    )


def memory() -> None:
    sampler, peaks = partial(cases.of_mean, draws=1000), {}
    check(cases.a_mean(), sampler, simulations=10)
    for simulations in (1000, 5000):
        tracemalloc.start()
        result = check(cases.a_mean(), sampler, simulations=simulations)
        peaks[simulations] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{simulations:,} simulations: peak {peaks[simulations] / 1e6:.2f} MB")
    growth = (peaks[5000] - peaks[1000]) / 4000 / len(result.ranks)
    print(f"{growth:.0f} bytes for each further simulation and quantity")


def memory_of_nuts(simulations: int = 600) -> None:
    """nutpie's memory is not Python's, so read the size of the process as the run goes on."""
    sizes = []

    def watch(_stage: str, fraction: float | None) -> None:
        if fraction and fraction >= 1 / 6:
            sizes.append((round(fraction * simulations), psutil.Process().memory_info().rss / 1e6))

    check(beta_binomial(), simulations=simulations, progress=watch)
    for count, size in (sizes[0], sizes[-1]):
        print(f"NUTS after {count:,} simulations: {size:.1f} MB resident")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["right", record]:
            rates(cases.RIGHT, 50, Path(record))
        case ["bugs", record]:
            rates(cases.PUBLISHED_BUGS, 20, Path(record))
        case ["simuk"]:
            beside_simuk()
        case ["memory"]:
            memory()
            memory_of_nuts()
        case _:
            raise SystemExit(__doc__)
