"""Matches given draws with a model's variables, by their names and their labels."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from analytic.spec import Array, InputError
from analytic.spec.density import FreeVariable
from validation.checks.methods.derived import listed
from validation.core.draws import SAMPLE_DIMS
from validation.mcmc.marginals import entry_names
from validation.targets.stored_draws import StoredDraws

# How a variable on the sampler's scale is named, as in log_sigma or p_logodds__.
_TRANSFORM = re.compile(r"^(logit|log|ln)|(logodds|logit|log|interval|simplex|ordered)$")


def matched(stored: StoredDraws, variables: Mapping[str, FreeVariable]) -> StoredDraws:
    """Keep the draws of `variables` alone, each with its axes as the model has them."""
    names = [name for name in variables if name in stored.names]
    others = [name for name in stored.names if name not in variables]
    for absent in (name for name in variables if name not in names):
        _refuse_near_misses(absent, variables[absent], others)
    if not names:
        raise InputError(
            f"the draws have {listed(stored.names)}, but the model has {listed(variables)}; "
            "rename the draws' variables"
        )
    notes: list[str] = []
    arrays = {name: _aligned(stored.posterior[name], variables[name], notes) for name in names}
    labels = {
        name: dict(enumerate([*map(str, along)] for along in variables[name].coords.values()))
        for name in names
    }
    if others:
        notes.append(f"not tested, since the model does not have them: {listed(others)}")
    posterior = StoredDraws.of_arrays(arrays, labels).posterior
    return replace(stored, posterior=posterior).noting(*notes).in_two_chains()


def _refuse_near_misses(name: str, variable: FreeVariable, others: Sequence[str]) -> None:
    """Draws that seem to hold a variable must not agree because it was never tested."""
    plain = _plain(name)
    for other in others:
        if plain in (_plain(other), _TRANSFORM.sub("", _plain(other))):
            raise InputError(
                f"the draws have {other!r}, where the model has {name!r}. Give --rename "
                f"{other}={name} (in Python, rename=), or another name if it is another variable "
                "or on another scale"
            )
    numbered = re.compile(re.escape(plain) + r"\d+")
    entries = [other for other in others if numbered.fullmatch(_plain(other))]
    # Beside a scalar sigma, sigma2 is a name and no entry.
    if entries and variable.size > 1:
        raise InputError(
            f"the draws have {listed(entries)}, where the model has {name!r} of shape "
            f"{variable.shape}. Give each entry a column, such as "
            f"{entry_names(name, variable.shape)[0]}; or --rename them if they are other variables"
        )


def _plain(name: str) -> str:
    """Drop what languages spell in their own ways: case, punctuation and Greek letters."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    spelled = (unicodedata.name(c, "").partition("GREEK SMALL LETTER ")[2] or c for c in letters)
    # Unicode's own spelling is lamda.
    return re.sub(r"[\W_]", "", "".join(spelled).replace("LAMDA", "LAMBDA").casefold())


def _aligned(draws: xr.DataArray, variable: FreeVariable, notes: list[str]) -> Array:
    """Axes and entries go by their names where both sides have them, and else by position."""
    name = str(draws.name)
    if variable.coords and set(draws.dims[2:]) == set(variable.coords):
        draws = draws.transpose(*SAMPLE_DIMS, *variable.coords)
    # R has no scalars, and drops an axis of length 1.
    if [n for n in draws.shape[2:] if n != 1] != [n for n in variable.shape if n != 1]:
        raise InputError(
            f"{name!r} has shape {variable.shape} in the model, but {draws.shape[2:]} in the draws"
        )
    labelled = variable.coords.values() if draws.shape[2:] == variable.shape else ()
    for dim, wanted in zip(draws.dims[2:], labelled, strict=False):
        found, ours = ([*map(str, labels)] for labels in (draws[dim].values, wanted))
        if found == ours or found == [*map(str, range(len(found)))]:
            continue
        if sorted(found) == sorted(set(ours)):
            draws = draws.isel({dim: [found.index(label) for label in ours]})
        elif moved := _moved_labels(found, ours):
            raise InputError(
                f"the labels of {name} are {listed(found)} in the draws, but {listed(ours)} in the "
                f"model; since {moved[0]} is in another place, its entries cannot go by position"
            )
        else:
            notes.append(f"the labels of {name} are not the model's, so its entries go by position")
    values = draws.to_numpy().astype(float).reshape(*draws.shape[:2], *variable.shape)
    low, high = variable.bounds
    if variable.discrete and np.all(values > low) and np.any(values == high + 1):
        notes.append(f"the values of {name} seem to be counted from one higher than the model's")
    return variable.wrapped(values)


def _moved_labels(found: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return the labels that both sides have, in another order. A count from 1 is no label."""
    if list(found) == [str(k + 1) for k in range(len(found))]:
        return []
    folded = [label.casefold() for label in wanted]
    known = set(folded)
    pairs = zip(found, folded, strict=True)
    return [own for own, there in pairs if own.casefold() in known and own.casefold() != there]
