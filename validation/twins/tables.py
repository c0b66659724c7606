"""Claims and draws for Dirichlet tables: log probabilities by chain, draw, row and state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr
from scipy import special, stats

from analytic.numerics import dirichlet
from analytic.spec import Array
from models.sticks import FlatModel, Readers
from validation.core.claim import Claim
from validation.core.draws import ComputedValues, Draws, Run, Sampler
from validation.mcmc import LogitBeta, LogitBetaMixture, NullHypothesis
from validation.targets.pymc.sampler import vector_sampler

type ByTable = Mapping[str, Array]
type Labeller = Callable[[ByTable], xr.Dataset]

#: How many random parameters two densities are compared at.
POINTS = 8
#: A probability with a smaller log is about to underflow, on one side before the other.
LOG_UNDERFLOW = -700.0
#: The first random stream for simulated data; the lower ones belong to the tests of the draws.
SIMULATION = 2**31


def cell_logits(log_table: Array) -> Array:
    """Return each cell's logit. The others are added in log space, so 1 - p never rounds to 0."""
    others = np.full(log_table.shape, -np.inf)
    others[..., 1:] = np.logaddexp.accumulate(log_table[..., :-1], axis=-1)
    after = np.logaddexp.accumulate(log_table[..., :0:-1], axis=-1)[..., ::-1]
    others[..., :-1] = np.logaddexp(others[..., :-1], after)
    return np.asarray(log_table - others)


def tested_cells(shape: tuple[int, ...]) -> Array:
    """Return the flat indices of cells to test: of two states, the second says it all."""
    cells = np.arange(shape[0] * shape[1])
    return cells[1::2] if shape[1] == 2 else cells


def spread_table(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return a random table, well inside the simplex and unrelated to any posterior."""
    weights = np.exp(rng.uniform(-3, 3, shape))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def draw_log_dirichlet(weights: Array, rng: np.random.Generator) -> Array:
    """Return the logs of one draw of each row, which stay apart however small the weights are."""
    return special.log_softmax(
        stats.loggamma.rvs(weights, size=weights.shape, random_state=rng), axis=-1
    )


def cells_claim(
    name: str, labels: Sequence[str], shape: tuple[int, ...], dist: NullHypothesis | None
) -> Claim:
    """Claim that the logits of the `tested_cells` of the table `name` follow `dist`."""
    cells = tested_cells(shape)

    def values(draws: Draws) -> Array:
        return cell_logits(draws.values[name]).reshape(*draws.shape, -1)[..., cells]

    return Claim([labels[cell] for cell in cells], values, dist, natural=special.expit)


def table_claim(name: str, labels: Sequence[str], weights: Array, rounded: bool) -> Claim:
    """Claim that each cell of the table `name` has the Beta marginal of Dirichlet `weights`."""
    cells = tested_cells(weights.shape)
    dist = LogitBeta(weights.ravel()[cells], dirichlet.rest(weights).ravel()[cells], rounded)
    return cells_claim(name, labels, weights.shape, dist)


def mixture_claim(
    name: str, labels: Sequence[str], shares: Array, weights: Array, rounded: bool = False
) -> Claim:
    """Claim as `table_claim` does, for a mixture. `weights` starts with an axis of components."""
    cells = tested_cells(weights.shape[1:])
    dist = LogitBetaMixture.of(shares, weights, dirichlet.rest(weights), cells, rounded)
    return cells_claim(name, labels, weights.shape[1:], dist)


def reading(raw: Sampler, read: Callable[[ByTable], ByTable], label: Labeller) -> Sampler:
    """Return a sampler whose values are what `read` makes of those of `raw`."""

    def sample(run: Run) -> Draws:
        draws = raw(run)
        values = read(draws.values)
        return replace(draws, values=values, posterior=partial(label, values))

    return sample


def flat_sampler(model: FlatModel, readers: Readers, label: Labeller, sampler: str) -> Sampler:
    """Return a sampler of `model` whose draws have a value for each reader of the vector."""

    def read(raw: ByTable) -> ByTable:
        return ComputedValues({name: partial(reader, raw["w"]) for name, reader in readers.items()})

    return reading(vector_sampler(model.build, model.data, model.size, sampler), read, label)
