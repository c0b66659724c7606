"""Counts the verdicts on exact draws of every problem, and on draws with a planted fault.

Usage: python benchmarks/problems_power.py
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from faulty_samplers import FAULTS, exact_draws

from twinbayes import problems

SEEDS = range(100, 120)

if __name__ == "__main__":
    for fault, (sampler, names) in FAULTS.items():
        for problem in map(problems.get, names):
            verdicts = Counter(problem.verify(sampler(problem, s), seed=s).verdict for s in SEEDS)
            print(fault, problem.name, dict(verdicts), flush=True)
    for problem in map(problems.get, problems.names()):
        verdicts = Counter(problem.verify(exact_draws(problem, s), seed=s).verdict for s in SEEDS)
        print("exact", problem.name, dict(verdicts), flush=True)
