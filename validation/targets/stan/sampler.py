"""Runs Stan's own NUTS, with a thread for each chain."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from ctypes import c_long

import numpy as np

from analytic.spec import Array
from validation.core.draws import Draws, Run, from_arrays
from validation.targets.stan.model import Shapes, StanModel, from_rows, size_of

# What Stan writes before the variables in each draw, under PyMC's names.
_STATISTICS = ("lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy")
_MOST_TREE_DEPTH = 10
_SECONDS_BETWEEN_REPORTS = 0.1


def sample(model: StanModel, shapes: Shapes, run: Run) -> Draws:
    """`shapes` are those of the first variables that Stan writes, which are kept."""
    columns = dict.fromkeys((f"{name}__" for name in _STATISTICS), ()) | dict(shapes)
    values = from_rows(_chains(model, run, size_of(columns)), columns)
    stats = {name: values.pop(f"{name}__") for name in _STATISTICS}
    stats["diverging"] = stats["diverging"] > 0
    stats["reached_max_treedepth"] = stats["tree_depth"] >= _MOST_TREE_DEPTH
    return from_arrays(values, stats, run.seed)


def _chains(model: StanModel, run: Run, size: int) -> Array:
    """Return, by chain and draw, the first `size` numbers that Stan writes."""
    out = np.empty((run.chains, run.draws, size))
    done, stop = np.zeros((run.chains, 1), c_long), np.zeros(1, c_long)
    options = run.tune, run.draws, run.target_accept, _MOST_TREE_DEPTH

    def run_chain(chain: int) -> None:
        model.run_chain(run.seed % 2**32, chain + 1, *options, out[chain], size, done[chain], stop)

    with ThreadPoolExecutor(min(run.chains, os.cpu_count() or 1)) as pool:
        try:
            chains = [pool.submit(run_chain, chain) for chain in range(run.chains)]
            while wait(chains, _SECONDS_BETWEEN_REPORTS).not_done:
                run.progress(done.mean() / (run.tune + run.draws))
        finally:
            stop[0] = 1
    for chain in chains:
        chain.result()
    return out
