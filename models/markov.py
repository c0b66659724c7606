"""A hidden Markov model in PyMC, with unobserved states summed out."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from analytic.spec import MISSING, Array, limits
from analytic.spec.sequences import Sequences
from models.summed import Alternatives, Cells, SummedLikelihood, SummedModel, data_of_sums


def markov_model(priors: Mapping[str, Array], seen: Sequences) -> SummedModel:
    """Count the sequences whose states are all known; run the forward algorithm on the others."""
    cells = Cells(priors)
    states = len(priors["transition"])
    labelled = np.logical_and.reduceat(seen.states != MISSING, np.flatnonzero(seen.first))
    complete = labelled[seen.owners]
    known, rest = seen.take(complete), seen.take(~complete)
    counts = {name: np.zeros(prior.shape) for name, prior in priors.items()}
    later, shown = np.flatnonzero(~known.first), known.symbols != MISSING
    np.add.at(counts["start"][0], known.states[known.first], 1)
    np.add.at(counts["transition"], (known.states[later - 1], known.states[later]), 1)
    np.add.at(counts["emission"], (known.states[shown], known.symbols[shown]), 1)
    if not len(rest):
        return SummedModel(cells, counts, data_of_sums([Alternatives([()], [0.0])]))
    limits.SUMMED_TERMS.enforce(len(rest) * states**3, "the forward algorithm in PyMC")
    # Two further cells, after the tables' own, stand for the numbers 1 and 0.
    one, zero, depth = cells.size, cells.size + 1, (len(rest) - 1).bit_length()
    # By step, the cell of each transition and of each state's emission. Identities pad the end.
    move = np.tile(np.where(np.eye(states), one, zero), (2**depth, 1, 1))
    move[: len(rest)] = np.where(
        rest.first[:, None, None], cells.index["start"], cells.index["transition"]
    )
    emit = np.full((2**depth, states), one)
    emit[: len(rest)] = np.where(
        rest.symbols[:, None] == MISSING, one, cells.index["emission"].T[rest.symbols]
    )
    ruled_out = (rest.states[:, None] != MISSING) & (rest.states[:, None] != np.arange(states))
    emit[: len(rest)][ruled_out] = zero
    data = {"move": move.astype("int32"), "emit": emit.astype("int32")}
    return SummedModel(cells, counts, data, _forward(depth))


@cache
def _forward(depth: int) -> SummedLikelihood:
    """Return the forward algorithm for 2**depth steps, as a product of the steps' matrices.

    They are multiplied in pairs, which needs no loop over time. A sequence's first matrix has the
    start probabilities in every row, so that sequences simply follow each other.
    """

    def likelihood(logs: TensorVariable, data: Mapping[str, TensorVariable]) -> TensorVariable:
        values = pt.concatenate([pt.exp(logs), np.array([1.0, 0.0])])
        matrices, total = values[data["move"]] * values[data["emit"]][:, None, :], 0.0
        for _ in range(depth):
            matrices = pt.sum(matrices[0::2, :, :, None] * matrices[1::2, None, :, :], axis=2)
            scale = matrices.sum(axis=(1, 2))
            matrices, total = matrices / scale[:, None, None], total + pt.log(scale).sum()
        return total + pt.log(matrices[0, 0].sum())

    return likelihood


def state_paths(cells: Cells, symbols: Sequence[int]) -> Alternatives:
    """Return the probability of a short sequence of symbols, as the sum over its state paths."""
    start, transition, emission = (cells.index[n] for n in ("start", "transition", "emission"))
    paths = np.array([*product(range(len(transition)), repeat=len(symbols))])
    steps = start[0, paths[:, 0]], transition[paths[:, :-1], paths[:, 1:]], emission[paths, symbols]
    return Alternatives(np.column_stack(steps).tolist(), [0.0] * len(paths))
