"""Turns weighted draws into equally weighted ones, which every test takes.

Systematic resampling (Kitagawa, 1996) keeps the draws in order, so a draw of large weight becomes a
run of repeats, as after rejections in Metropolis. The effective sample sizes then allow for both
the weights and any autocorrelation.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import xarray as xr

from analytic.distributions.mixture import Weights
from analytic.spec import Array, InputError
from validation.core.draws import SAMPLE_DIMS
from validation.mcmc.mixing import FEWEST_DRAWS
from validation.targets.stored_draws import StoredDraws

# Column names, without case or punctuation: of log weights, of weights, and ambiguous ones.
_LOGS = re.compile(r"(log|ln)(importance|particle|sample)?(weights?|wts?|w|ratios?)|lw")
_PLAIN = re.compile(r"(importance|particle|sample)?(weights?|wts?)|iw|importanceratios?")
_AMBIGUOUS = re.compile(r"\w*(weights?|wts)\d*")
# Normalised weights that were written with four digits still add up to 1 within this.
_NORMALISED = 1e-4
# The heaviest draw is taken at most so often. A tail that the draws never reached may hold about
# its weight, and must not count as significantly missing.
_MOST_COPIES = 3
# Nested sampling's weights rise and fall smoothly, about once. Their total variation must be under
# this fraction of their sum, and under this multiple of the largest.
_SMOOTH, _MOST_VARIATION = 0.05, 100


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def is_weight(name: str) -> bool:
    """Whether a column of this name may hold weights."""
    return any(each.fullmatch(_letters(name)) for each in (_LOGS, _PLAIN, _AMBIGUOUS))


def _add_up_to_1(values: Array) -> bool:
    """Whether they do so over all the chains, or in each."""
    sums = values.sum(), values.sum(axis=1)
    whole = any(np.all(np.abs(each - 1) < _NORMALISED) for each in sums)
    # Whole numbers that add up to 1 are an indicator variable, not weights.
    return bool(whole and np.all(values >= 0) and np.any(values % 1))


@np.errstate(all="ignore")
def are_normalised(values: Array) -> bool:
    """Whether the values, or their exponentials, are weights that add up to 1."""
    return _add_up_to_1(values) or _add_up_to_1(np.exp(values))


@np.errstate(all="ignore")
def _relative_weights(name: str, values: Array) -> Array:
    """Return the weights, with the largest as 1."""
    values = values.astype(float)
    if _LOGS.fullmatch(_letters(name)) or _add_up_to_1(np.exp(values)):
        values = np.exp(values - values.max())
    elif not (_PLAIN.fullmatch(_letters(name)) or _add_up_to_1(values) or np.ptp(values) == 0):
        raise InputError(
            f"it is unclear whether {name!r} holds the draws' weights. If so, name it 'weight' or "
            "'log_weight'; if it is a variable, give it another name with --rename or rename="
        )
    if not (np.isfinite(values).all() and values.min() >= 0 and values.max() > 0):
        hint = "; give logs of weights as 'log_weights'" if np.any(values < 0) else ""
        raise InputError(
            f"the weights in {name!r} must be finite, not negative and not all zero{hint}"
        )
    return np.asarray(values.ravel() / values.max())


def _is_nested(shares: Array) -> bool:
    """Whether one chain's weights look like nested sampling's: smooth, and near 0 at an end."""
    variation = np.abs(np.diff(shares)).sum()
    smooth = variation < min(_SMOOTH * shares.sum(), _MOST_VARIATION * shares.max())
    return bool(smooth and shares[[0, -1]].min() < _SMOOTH * shares.max())


def _shuffled(rows: Array) -> Array:
    """Shuffle the draws, but keep the copies of each together so that the ESS allows for them."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows)) + 1)
    return np.concatenate([runs[k] for k in np.random.default_rng(0).permutation(len(runs))])


def resampled(stored: StoredDraws, columns: Mapping[str, Array]) -> StoredDraws:
    """Return the draws resampled by their weights, or unchanged if those are all equal.

    `columns` maps the name of each column of weights to its values, by chain and draw.
    """
    found = {name: _relative_weights(name, values) for name, values in columns.items()}
    if not (uneven := {name: shares for name, shares in found.items() if shares.min() < 1}):
        return stored
    name, shares = next(iter(uneven.items()))
    if others := [n for n, own in uneven.items() if not np.allclose(own, shares, atol=1e-3)]:
        raise InputError(f"the draws have two sets of weights, {name!r} and {others[0]!r}")
    chains = stored.posterior.sizes["chain"]
    length = max(min(len(shares), int(_MOST_COPIES * shares.sum())) // chains, FEWEST_DRAWS)
    rows = Weights.exact(shares).systematic_sample(chains * length).reshape(chains, length)
    # Nested sampling's draws are sorted by likelihood, which R-hat would mistake for a trend.
    if nested := all(map(_is_nested, shares.reshape(chains, -1))):
        rows = np.array([*map(_shuffled, rows)])
    chain, draw = np.divmod(rows, len(shares) // chains)
    bare = stored.posterior.drop_vars(SAMPLE_DIMS, errors="ignore")
    taken = {each: (values.dims, values.to_numpy()[chain, draw]) for each, values in bare.items()}
    coords = {k: along for k, along in bare.coords.items() if not {*SAMPLE_DIMS} & {*along.dims}}
    # E-BFMI uses the differences of successive energies, which resampling changes.
    stats = {k: v[chain, draw] for k, v in stored.stats.items() if k != "energy" and v.ndim == 2}
    how = ", as by nested sampling" if nested else ""
    note = (
        f"the draws are weighted by {name!r}{how}: "
        f"{len(shares):,} have an ESS of {shares.sum() ** 2 / np.sum(shares**2):,.0f}, "
        f"and {rows.size:,} were resampled"
    )
    return replace(
        stored, posterior=xr.Dataset(taken, coords), stats=stats, lengths=(), nested=nested
    ).noting(note)
