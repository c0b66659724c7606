"""Runs the generated trial of the verdict, from tests/trial, and prints its tables.

Usage: python benchmarks/trial.py FIRST_SEED COUNT [--workers 2] [--only WORD] [--derive]
       python benchmarks/trial.py --show SEED [--derive]

It exits with 1 after a wrong verdict or a crash, or if over 1% of the claims were inconclusive with
enough to decide by. A call that outlasts `--limit` counts as a crash.
"""

import argparse
import signal
import sys
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from joblib import Parallel, delayed

# The package has this script's name, so its folder must come first.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from trial import cases, deriving, nonconjugate
from trial.records import describe
from trial.running import MOST_UNSETTLED, Outcome, Overdue, crash, judge

SLOW_SECONDS = 5
VERDICTS = ("agree", "disagree", "inconclusive", "crash")
METHODS = ("exact", "quadrature", "qmc", "partial", "wrong", "crash")


@dataclass(frozen=True)
class Row:
    seed: int
    factors: dict[str, list[str]]
    settled_by_density: bool
    outcome: Outcome


def within(seconds: int, call: Callable[..., Outcome], *arguments: object) -> Outcome:
    """Make one call, which ends as a crash if it hangs, so that the run goes on."""

    def interrupt(*_: object) -> None:
        raise Overdue(f"no result after {seconds} s of processor time")

    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return call(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def run_seed(seed: int, only: str, derive: bool, limit: int) -> list[Row]:
    # Far points overflow in SciPy and PyMC, and their warnings would bury the findings.
    warnings.simplefilter("ignore")
    rows = []
    try:
        case = cases.generate(seed)
    except Exception as error:
        # One fault in the generator fails the run, but does not cost its other seeds.
        return [Row(seed, {}, False, crash("the generator", error, time.perf_counter()))]
    if only in case.description:
        outcomes = [within(limit, judge, case, side) for side in ("right", "wrong")]
        if derive and case.truth and case.model is not None:
            outcomes.append(within(limit, deriving.derive_known, case))
        rows += [Row(seed, case.factors, case.settled_by_density, each) for each in outcomes]
    if derive:
        other = nonconjugate.generate(seed)
        if only in describe(other.factors):
            outcome = within(limit, deriving.derive_nonconjugate, other)
            rows.append(Row(seed, other.factors, False, outcome))
    return rows


def announce(row: Row) -> None:
    outcome = row.outcome
    if outcome.failed:
        label = "FAILED"
    elif outcome.unsettled or outcome.verdict == "partial":
        label = "UNSETTLED" if row.settled_by_density else "open"
    elif outcome.seconds > SLOW_SECONDS:
        label = "slow"
    else:
        return
    print(f"{label} seed {row.seed}, {outcome.side}: {outcome.verdict} ({outcome.seconds:.1f} s)")
    print(f"    {describe(row.factors)}\n    {' '.join(outcome.reason.split())[:400]}", flush=True)


def table(header: Iterable[str], lines: Iterable[Iterable[object]]) -> None:
    names = list(header)
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")
    for line in lines:
        print(f"| {' | '.join(map(str, line))} |")


def tally(rows: Iterable[Row], columns: Iterable[str]) -> list[int]:
    counts = Counter(row.outcome.verdict for row in rows)
    return [counts.total(), *(counts[column] for column in columns)]


def verdict_lines(rows: list[Row]) -> Iterator[list[object]]:
    for side in ("right", "wrong"):
        judged = [row for row in rows if row.outcome.side == side]
        kinds = [*cases.KINDS, *cases.EXPORTED]
        groups = {k: [r for r in judged if r.factors["claim"] == [k]] for k in kinds}
        for form in sorted({row.factors.get("chains", [""])[0] for row in judged} - {""}):
            groups[f"draws: {form}"] = [r for r in judged if r.factors.get("chains") == [form]]
        groups["All that the density can settle"] = [r for r in judged if r.settled_by_density]
        groups["All"] = judged
        for name, group in groups.items():
            yield [name, side, *tally(group, VERDICTS)]


def coverage_lines(rows: list[Row]) -> Iterator[list[object]]:
    levels: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row.outcome.side in ("right", "derive, not conjugate"):
            for factor, chosen in row.factors.items():
                levels[factor].update(chosen)
    for factor, counts in sorted(levels.items()):
        yield [factor, "; ".join(f"{level} ({count})" for level, count in counts.most_common())]


def summarise(rows: list[Row]) -> None:
    table(["Kind of claim", "Claim", "Runs", *VERDICTS], verdict_lines(rows))
    derived = defaultdict(list)
    for row in rows:
        if row.outcome.side.startswith("derive"):
            derived[row.outcome.side].append(row)
    if derived:
        lines = ([side, *tally(group, METHODS)] for side, group in sorted(derived.items()))
        table(["Models", "Runs", *METHODS], lines)
    table(["Factor", "Levels (cases)"], coverage_lines(rows))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first_seed", type=int, nargs="?")
    parser.add_argument("count", type=int, nargs="?")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", default="", help="run the cases whose description has this text")
    parser.add_argument("--derive", action="store_true", help="also try `derive`")
    parser.add_argument("--limit", type=int, default=60, help="processor seconds for each call")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one case's results in full")
    options = parser.parse_args()
    if options.show is None and options.count is None:
        parser.error("give FIRST_SEED and COUNT, or --show SEED")
    return options


def main() -> int:
    options = arguments()
    if options.show is not None:
        rows = run_seed(options.show, "", options.derive, options.limit)
        for row in rows:
            print(f"\n== {row.outcome.side}: {describe(row.factors)}\n{row.outcome.details}")
            announce(row)
    else:
        rows, start = [], time.perf_counter()
        seeds = range(options.first_seed, options.first_seed + options.count)
        jobs = (
            delayed(run_seed)(seed, options.only, options.derive, options.limit) for seed in seeds
        )
        for finished in Parallel(options.workers, return_as="generator_unordered")(jobs):
            rows += finished
            for row in finished:
                announce(row)
        summarise(rows)
        print(f"\nSeeds {seeds.start} to {seeds.stop - 1}, in {time.perf_counter() - start:.0f} s.")
    claims = [row.outcome for row in rows if row.outcome.side in ("right", "wrong")]
    unsettled = sum(outcome.unsettled for outcome in claims)
    print(f"{unsettled} of {len(claims)} claims were inconclusive with enough to decide by.")
    return int(any(row.outcome.failed for row in rows) or unsettled > MOST_UNSETTLED * len(claims))


if __name__ == "__main__":
    sys.exit(main())
