"""Runs a generated trial of `derive`, or summarises the lines that earlier runs wrote.

Usage: python -m benchmarks.integration TRIAL FILE [--seeds 0 500] [--kind WORD] [--workers 1]
       python -m benchmarks.integration summary FILE

  models   `derive` on models with 3 to 30 parameters; seeds 0 to 500
  blocks   `derive` on hierarchical models, time series and labels; seeds 0 to 100
  periods  `derive` on searches for a period; seeds 0 to 100
  draws    `verify_draws` on exact draws of the models, and on moved ones; seeds 0 to 200
  basins   checks the generator: the share of SciPy's climbs that reach each mode of a model

Each case appends a line of JSON to FILE. The exit code is 1 after an exception or a missed target.
"""

import argparse
import sys
from pathlib import Path

from .basins import run_basins
from .derivations import run_hierarchy, run_model, run_search
from .draws import run_draws
from .generator import kinds_of
from .hierarchies import hierarchy_kinds
from .periods import search_kinds
from .running import read, run
from .summaries import summarise

# Each trial's job, the kinds of a seed, and the number of seeds in a full run.
TRIALS = {
    "models": (run_model, kinds_of, 500),
    "blocks": (run_hierarchy, hierarchy_kinds, 100),
    "periods": (run_search, search_kinds, 100),
    "draws": (run_draws, kinds_of, 200),
    "basins": (run_basins, kinds_of, 500),
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("trial", choices=[*TRIALS, "summary"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, metavar=("A", "B"), help="from A to B - 1")
    parser.add_argument("--kind", help="run only the seeds of this kind, alone or combined")
    parser.add_argument("--workers", type=int, default=1)
    return parser.parse_args()


def main() -> int:
    options = arguments()
    if options.trial == "summary":
        return int(not summarise(read(options.file)))
    job, kinds, count = TRIALS[options.trial]
    heads = [
        {"trial": options.trial, "seed": seed, "kind": "+".join(kinds(seed))}
        for seed in range(*options.seeds or (0, count))
        if options.kind is None or options.kind in kinds(seed)
    ]
    if not heads:
        raise SystemExit("no seed in that range is of that kind")
    return int(not summarise(run(job, heads, options.workers, options.file)))


if __name__ == "__main__":
    sys.exit(main())
