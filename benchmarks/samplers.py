"""Runs three samplers on every problem, and prints the manual's table of verdicts.

Usage: python benchmarks/samplers.py [PROBLEM...]

Each function is what its author would write in a test: `problem.verify(sampler(problem))`.
"""

import sys
from collections import Counter

import numpy as np

from twinbayes import problems
from twinbayes.problems import Problem

CHAINS, DRAWS, TUNE = 4, 2_500, 1_000
STEPS, THINNED = 5_000, 10


def around_the_start(problem: Problem, count: int, seed: int) -> np.ndarray:
    """Walkers must differ, and nutpie refuses to start at a mode."""
    return problem.start + 0.1 * np.random.default_rng(seed).normal(size=(count, problem.dim))


def blackjax_nuts(problem: Problem) -> np.ndarray:
    import blackjax
    import jax

    density = problem.jax_log_density

    def chain(key: jax.Array) -> jax.Array:
        first, second = jax.random.split(key)
        warm_up = blackjax.window_adaptation(blackjax.nuts, density)
        (state, tuned), _ = warm_up.run(first, jax.numpy.array(problem.start), TUNE)
        nuts, run = blackjax.nuts(density, **tuned), blackjax.util.run_inference_algorithm
        return run(second, nuts, DRAWS, state, transform=lambda state, _: state.position)[1]

    return np.array(jax.lax.map(chain, jax.random.split(jax.random.key(1), CHAINS)))


def emcee_stretch(problem: Problem) -> np.ndarray:
    import emcee

    walkers = max(32, 2 * problem.dim)
    starts = around_the_start(problem, walkers, 1)
    sampler = emcee.EnsembleSampler(walkers, problem.dim, problem.log_density)
    sampler.random_state = np.random.RandomState(1).get_state()
    sampler.run_mcmc(starts, STEPS * 32 // walkers // THINNED, thin_by=THINNED)
    return sampler.get_chain(discard=sampler.iteration // 5).swapaxes(0, 1)


def nutpie_nuts(problem: Problem) -> np.ndarray:
    import nutpie

    program = nutpie.compiled_pyfunc.from_pyfunc(
        problem.dim,
        lambda: problem.log_density_and_gradient,
        lambda *_: lambda x: {"x": x.copy()},
        [np.dtype(float)],
        [(problem.dim,)],
        ["x"],
        make_initial_point_fn=lambda seed: around_the_start(problem, 1, seed)[0],
    )
    options = {"chains": CHAINS, "cores": 1, "seed": 1, "progress_bar": False}
    return nutpie.sample(program, draws=DRAWS, tune=TUNE, **options).posterior["x"].to_numpy()


SAMPLERS = {"BlackJAX": blackjax_nuts, "emcee": emcee_stretch, "nutpie": nutpie_nuts}

if __name__ == "__main__":
    totals = Counter[tuple[str, str]]()
    for name in sys.argv[1:] or problems.names():
        problem = problems.get(name)
        results = {each: problem.verify(sampler(problem)) for each, sampler in SAMPLERS.items()}
        totals.update((each, result.verdict) for each, result in results.items())
        print(f"| `{name}` |", " | ".join(r.verdict for r in results.values()), "|", flush=True)
        for each, result in results.items():
            if result.verdict != "agree":
                print(f"  {each}: {result.reason}", file=sys.stderr)
    print(dict(totals))
