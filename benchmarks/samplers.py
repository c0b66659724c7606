"""Measures `verify_sampler`: its error rates, its cost beside simuk's, and its memory.

python benchmarks/samplers.py right [FIRST_SEED COUNT]
python benchmarks/samplers.py bugs [FIRST_SEED COUNT]
python benchmarks/samplers.py simuk
python benchmarks/samplers.py memory
"""

import sys
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median

import pymc as pm

from twinbayes import verify_sampler

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import sampler_cases as cases

check = partial(verify_sampler, workers=1)


def rates(listed: Mapping[str, tuple], first: int, count: int) -> None:
    print("| Code | agree | disagree | inconclusive | retested | Simulations | CPU seconds |")
    for name, (model, keywords) in listed.items():
        start = time.process_time()
        results = [check(model(), **keywords, seed=seed) for seed in range(first, first + count)]
        verdicts = Counter(result.verdict for result in results)
        row = [
            name,
            *(verdicts[verdict] for verdict in ("agree", "disagree", "inconclusive")),
            sum("retested" in result.summary["simulations"] for result in results),
            f"{median(result.facts['simulations'] for result in results):,.0f}",
            f"{(time.process_time() - start) / count:.1f}",
        ]
        print("|", " | ".join(map(str, row)), "|", flush=True)


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def beside_simuk(ours: int = 200, theirs: int = 6) -> None:
    """Both run 2 chains of 1,000 draws after 1,000 of tuning, with a warm compile cache."""
    import simuk

    with pm.Model() as model:
        pm.Binomial("y", 20, pm.Beta("p", 2, 3), observed=7)
    draws = {"chains": 2, "draws": 1000}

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


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["right", *seeds]:
            rates(cases.RIGHT, *map(int, seeds or (100, 50)))
        case ["bugs", *seeds]:
            rates(cases.PUBLISHED_BUGS, *map(int, seeds or (100, 20)))
        case ["simuk"]:
            beside_simuk()
        case ["memory"]:
            memory()
        case _:
            raise SystemExit(__doc__)
