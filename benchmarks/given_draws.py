"""Counts the verdicts on right and wrong draws of the eight schools, against the derived posterior.

Usage: python benchmarks/given_draws.py [SETS] [WORD]...

tests/schools.py makes SETS sets of the first two kinds, and a fifth as many of the others. With
words, only the kinds that have one of them are run.
"""

import sys
from collections import Counter
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import schools

from analytic.spec import Array
from twinbayes import verify_draws
from validation.checks.methods.derived import Derived
from validation.targets.recognising import as_target

type Values = dict[str, Array]


def rounded(values: Values) -> Values:
    return {name: array.round(2) for name, array in values.items()}


def without_funnel(values: Values) -> Values:
    return values | {"tau": values["tau"][::-1]}


def main(sets: int, words: list[str]) -> None:
    right = as_target(schools.model())
    wide_mu, wide_tau = (as_target(schools.model(**{k: 25})) for k in ("mu_scale", "tau_scale"))
    few = max(sets // 5, 1)
    kinds = {
        "independent": (right, sets, schools.draws),
        "autocorrelation 0.5, two decimals": (
            right,
            sets,
            lambda r: rounded(schools.draws(r, 0.5)),
        ),
        "autocorrelation 0.9, 4 x 5,000": (right, few, lambda r: schools.draws(r, 0.9, 5000)),
        "each column shuffled": (right, few, lambda r: schools.shuffled(schools.draws(r), r)),
        "tau from another chain": (right, few, lambda r: without_funnel(schools.draws(r))),
        "the scale of mu's prior is 25": (wide_mu, few, schools.draws),
        "the scale of tau's prior is 25": (wide_tau, few, schools.draws),
    }
    # Each model is derived once.
    derived = cache(Derived.of)
    with patch.object(Derived, "of", lambda target, *_: derived(target)):
        for number, (kind, (model, count, make)) in enumerate(kinds.items()):
            if words and not any(word in kind for word in words):
                continue
            sets_of_draws = (make(np.random.default_rng([number, k])) for k in range(count))
            results = [verify_draws(d, model=model, seed=k) for k, d in enumerate(sets_of_draws)]
            sizes = [max(abs(check.z or 0) for check in result.checks) for result in results]
            tally = Counter(str(result.verdict) for result in results)
            print(
                f"{kind}: {dict(tally)}; largest z {min(sizes):.1f} to {max(sizes):.1f}", flush=True
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 25, sys.argv[2:])
