"""Measures the verdict's error rates, beside the usual rules on the same draws.

Usage: python benchmarks/calibration.py [FRACTION OF THE RUNS]
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

from analytic import Network, NetworkPosterior, Rows, families
from validation import Settings
from validation.core.claim import Claim
from validation.core.draws import Draws, Run, Sampler
from validation.core.twin import Twin
from validation.mcmc import Continuous, LogitBeta, NullDistribution
from validation.result import judge
from validation.twins.families.twin import FamilyUpdate
from validation.twins.networks.twin import network_twin

type Maker = Callable[[Settings], Twin]

RULES = ("3 MCSE", "rtol 0.05", "KS at 0.05")
# The claim's shift in sds, and the factor on its spread.
ERRORS = {
    "shift 0.2 sd": (0.2, 1.0),
    "spread +25%": (0.0, 1.25),
    "spread -25%": (0.0, 0.75),
    "shift 0.5 sd": (0.5, 1.0),
}


def family(prior: families.Family, data: list[float]) -> Maker:
    def twin(settings: Settings) -> Twin:
        return FamilyUpdate(prior, prior.observations(data), prior.update(data), settings).twin()

    compiled_once = cache(lambda: twin(Settings()).sampler)
    return lambda settings: replace(twin(settings), sampler=compiled_once())


def network(features: int, levels: int, classes: int, prior: str) -> Maker:
    """Fresh data for each seed, from lopsided tables, so that many cells are skewed."""

    def twin(settings: Settings) -> Twin:
        rng = settings.rng(99)
        labels = rng.integers(classes, size=300)
        columns = {"y": labels}
        for k in range(features):
            cumulative = rng.dirichlet(np.full(levels, 0.5), classes).cumsum(axis=1)[:, :-1]
            columns[f"x{k}"] = (rng.random((300, 1)) > cumulative[labels]).sum(axis=1)
        states = {n: "abcdefgh"[: classes if n == "y" else levels] for n in columns}
        spec, rows = Network.naive(states, "y", prior), Rows(300, columns)
        return network_twin("", spec, rows, NetworkPosterior.fit(spec, rows), settings)

    return twin


# Each model, its runs, and in how many of them errors are planted.
MODELS: dict[str, tuple[Maker, int, int]] = {
    "Beta, 0 of 20 (1)": (family(families.BetaBernoulli(alpha=0.5, beta=0.5), [0] * 20), 200, 50),
    "Gamma of shape 2 (1)": (family(families.GammaPoisson(shape=1, rate=1), [0, 1]), 250, 150),
    "Normal-inverse-gamma, n = 5 (2)": (
        family(
            families.NormalInverseGammaNormal(mean=0, kappa=1, shape=1, scale=1), [1, 3, 2, 0, 4]
        ),
        250,
        150,
    ),
    "Sparse Dirichlet (3)": (
        family(families.DirichletCategorical(alpha=[0.1] * 3), [0] * 6 + [1] * 2),
        100,
        0,
    ),
    "Network, BDeu(1) (19)": (network(3, 3, 2, "bdeu:1"), 120, 0),
    "Network (84)": (network(5, 4, 4, "k2"), 50, 0),
    "Network (250)": (network(7, 7, 5, "k2"), 40, 10),
}


def remembering(sampler: Sampler) -> tuple[Sampler, dict[int, Draws]]:
    kept: dict[int, Draws] = {}

    def sample(run: Run) -> Draws:
        if run.seed not in kept:
            kept[run.seed] = sampler(run)
        return kept[run.seed]

    return sample, kept


def marginals(claim: Claim, draws: Draws) -> tuple[Any, Any]:
    """Return a claim's draws on their natural scale, and its SciPy distribution."""
    null = claim.null
    assert isinstance(null, Continuous | LogitBeta)
    exact = stats.beta(null.a, null.b) if isinstance(null, LogitBeta) else null.scipy
    return null.natural(claim.values(draws)), exact


def usual_rules(claims: list[Claim], draws: Draws) -> Iterator[str]:
    """Yield each usual rule that rejects some parameter."""
    for claim in (claim for claim in claims if claim.kind == "parameter"):
        x, exact = marginals(claim, draws)
        mean, sd = x.mean(axis=(0, 1)), x.std(axis=(0, 1))
        mcse = array_stats.mcse(x, chain_axis=0, draw_axis=1)
        close = np.allclose([mean, sd], np.reshape([exact.mean(), exact.std()], (2, -1)), 0.05, 0)
        uniform = stats.kstest(exact.cdf(x).reshape(-1, x.shape[-1]), "uniform", axis=0)
        rejects = [
            np.any(abs(mean - exact.mean()) > 3 * mcse),
            not close,
            uniform.pvalue.min() < 0.05,
        ]
        yield from (rule for rule, rejected in zip(RULES, rejects, strict=True) if rejected)


def planted(claim: Claim, shift: float, stretch: float) -> Claim:
    """Return the claim with its first quantity shifted and stretched about its mean."""
    null = claim.null
    assert isinstance(null, NullDistribution)
    if isinstance(null, LogitBeta):
        dist, shapes, loc, scale = stats.beta, (null.a, null.b), 0.0, 1.0
    else:
        assert isinstance(null, Continuous)
        dist, count = null.scipy.dist, null.scipy.dist.numargs
        shapes, rest = null.scipy.args[:count], null.scipy.args[count:]
        loc, scale = rest or (0.0, null.scipy.kwds["scale"])
    right = dist(*shapes, loc, scale)
    first = np.arange(len(claim.names)) == 0
    factor = np.where(first, stretch, 1)
    moved = right.mean() + (loc - right.mean()) * factor + first * shift * right.std()
    wrong = Continuous(dist(*shapes, moved, scale * factor), first.shape)
    return Claim(claim.names, lambda draws: null.natural(claim.values(draws)), wrong)


def main() -> None:
    fraction = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    correct: dict[str, Counter[str]] = defaultdict(Counter)
    wrong: dict[str, Counter[str]] = defaultdict(Counter)
    for number, (name, (make, runs, with_errors)) in enumerate(MODELS.items()):
        for run in range(max(1, round(runs * fraction))):
            settings = Settings(seed=1000 * number + run)
            twin = make(settings)
            assert twin.sampler is not None
            sampler, kept = remembering(twin.sampler)
            twin = replace(twin, sampler=sampler)
            result = judge(twin, settings)
            first = next(iter(kept.values()))
            rejecting = set(usual_rules(list(twin.claims), first))
            correct[name].update(["runs", result.verdict, *rejecting])
            correct[name]["retested"] += result.rounds > 1
            for error, sizes in ERRORS.items() if run < with_errors * fraction else ():
                claims = [planted(twin.claims[0], *sizes), *twin.claims[1:]]
                outcome = judge(replace(twin, claims=claims, exact_checks=()), settings)
                wrong[error].update(["runs", outcome.verdict, *set(usual_rules(claims, first))])
        print(f"{name}: {dict(correct[name])}", file=sys.stderr, flush=True)
    correct["All"] = sum(correct.values(), Counter())
    show("Correct model (parameters)", correct, ("disagree", "inconclusive", "retested"))
    show("Planted error, density check off", wrong, ("disagree", "inconclusive", "agree"))


def show(heading: str, tallies: dict[str, Counter[str]], outcomes: tuple[str, ...]) -> None:
    print(f"\n| {heading} | Runs | {' | '.join([*outcomes, *(f'{r} rejects' for r in RULES)])} |")
    print("|---" * (2 + len(outcomes) + len(RULES)) + "|")
    for name, tally in tallies.items():
        rates = [f"{tally[rule] / tally['runs']:.0%}" for rule in RULES]
        print(
            f"| {' | '.join([name, *(str(tally[key]) for key in ('runs', *outcomes)), *rates])} |"
        )


if __name__ == "__main__":
    main()
