"""Effective sample sizes and R-hat, as Vehtari et al. (2021) define them, for many quantities.

ArviZ gives the same numbers, but loops over quantities in Python. Values have the axes chain, draw
and quantity.
"""

from functools import lru_cache

import numpy as np
from scipy import fft, special

from analytic.spec import Array

# The quantiles whose ESS is the tail ESS.
_TAILS = (0.05, 0.95)
#: A chain is split in two, and each half needs a variance.
FEWEST_DRAWS = 4


def effective_size(values: Array) -> Array:
    """Return the ESS of each mean, at most the number of draws, so that errors are never small."""
    chains, draws, *quantities = values.shape
    if draws < FEWEST_DRAWS:
        return np.full(quantities, np.nan)
    ess = _ess(_halves(_by_quantity(values)))
    return np.asarray(np.minimum(ess, chains * draws).reshape(quantities))


def discrete_ess(values: Array) -> Array:
    """Return the smaller ESS of the values and of their distances from the median."""
    distances = np.abs(values - np.median(values, axis=(0, 1)))
    return np.fmin(effective_size(values), effective_size(distances))


def rank_diagnostics(values: Array) -> Array:
    """Return rows of rank R-hat, bulk ESS and tail ESS, for finite values."""
    chains = _by_quantity(values)
    halves = _halves(chains)
    ranked, medians = _normal_scores(halves)
    folded, _ = _normal_scores(np.abs(halves - medians))
    # One chain's halves cannot show that it missed a mode.
    rhat = np.fmax(_rhat(ranked), _rhat(folded)) if len(values) > 1 else np.nan
    ends = np.quantile(_pooled(chains), _TAILS, axis=1)
    tail = np.minimum(*(_ess(1.0 * (halves <= end[:, None, None])) for end in ends))
    return np.array(np.broadcast_arrays(rhat, _ess(ranked), tail))


def _by_quantity(values: Array) -> Array:
    """Return the values by quantity, chain and draw, so that each chain is contiguous."""
    flat = values.reshape(*values.shape[:2], -1)
    return np.ascontiguousarray(np.moveaxis(flat, -1, 0), dtype=float)


def _halves(chains: Array) -> Array:
    """Cut each chain in two, which shows a drift. An odd chain loses its middle draw."""
    half = chains.shape[-1] // 2
    return np.concatenate([chains[..., :half], chains[..., -half:]], axis=1)


def _pooled(chains: Array) -> Array:
    return chains.reshape(len(chains), chains.shape[1] * chains.shape[2])


def _normal_scores(chains: Array) -> tuple[Array, Array]:
    """Return the Normal quantile of each draw's rank, and the medians. Ties share a mean rank."""
    pooled = _pooled(chains)
    count, size = pooled.shape
    order = (pooled.argsort() + size * np.arange(count)[:, None]).ravel()
    ordered = pooled.ravel()[order]
    begins_run = np.empty(len(order), dtype=bool)
    begins_run[1:], begins_run[::size] = ordered[1:] != ordered[:-1], True
    first = np.flatnonzero(begins_run)
    lengths = np.diff(first, append=len(order))
    scores = np.empty(len(order))
    scores[order] = np.repeat(_scores_by_half_rank(size)[2 * (first % size) + lengths - 1], lengths)
    middle = ordered.reshape(count, size)[:, (size - 1) // 2 : size // 2 + 1]
    return scores.reshape(chains.shape), middle.mean(axis=1)[:, None, None]


@lru_cache(maxsize=1)
def _scores_by_half_rank(size: int) -> Array:
    """Return Blom's scores for the ranks 1, 1.5, 2, ..., `size`."""
    ranks = 1 + np.arange(2 * size - 1) / 2
    return np.asarray(special.ndtri((ranks - 3 / 8) / (size + 1 / 4)))


def _rhat(chains: Array) -> Array:
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    between = chains.mean(axis=2).var(axis=1, ddof=1)
    return np.asarray(np.sqrt(between / within + 1 - 1 / chains.shape[2]))


def _autocorrelations(chains: Array) -> Array:
    """Return them by quantity and lag. Chains that differ in their means count as correlated."""
    length, means = chains.shape[2], chains.mean(axis=2)
    padded = fft.next_fast_len(2 * length, real=True)
    spectra = fft.rfft(chains - means[..., None], padded)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    covariances = fft.irfft(power, padded)[:, :length] / length
    within = covariances[:, :1] * length / (length - 1)
    total = covariances[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    correlations = 1 - (within - covariances) / total
    correlations[:, 0] = 1
    return np.asarray(correlations)


def _ess(chains: Array) -> Array:
    """Sum the autocorrelations in pairs while those are positive, as Geyer (1992) does."""
    count, size = _pooled(chains).shape
    with np.errstate(all="ignore"):
        correlations = _autocorrelations(chains)
        constant = np.ptp(_pooled(chains), axis=1) < np.finfo(float).resolution
    # The last lags rest on too few draws.
    lags = 2 * max((chains.shape[2] - 1) // 2, 1)
    evens = correlations[:, 0:lags:2]
    pairs = evens + correlations[:, 1:lags:2]
    summed = np.logical_and.accumulate(pairs > 0, axis=1)
    summed[:, -1] = False
    time = 2 * np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=summed) - 1
    # The next even lag steadies the estimate for chains that alternate.
    end = np.arange(count), summed.sum(axis=1)
    time += np.where(pairs[end] >= 0, evens[end], np.maximum(evens[end], 0))
    ess = np.where(np.isnan(pairs[:, 0]), np.nan, size / np.maximum(time, 1 / np.log10(size)))
    return np.where(constant, size, ess)
