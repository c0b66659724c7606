"""The differences between claimed parameters and the right ones, in words."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from analytic.distributions.families import FAMILIES, Parameters, parameter_for
from analytic.spec import Array

_LISTED = 4
# A relative change that is below this share of the largest, and is also tiny, is the fit's error.
_SHARE_OF_THE_LARGEST, _TINY = 1e-3, 1e-6
# SciPy's parameters of spread: of the multivariate Normal and t, the lognormal, and the others.
_SPREADS = "cov", "shape", "s", "scale"
_LOCATIONS = {family.location for family in FAMILIES.values()}
# What may have been given in place of a parameter, and the power of the right value that it is.
_FOR_AN_SD = {
    "a variance given as a standard deviation": 2.0,
    "a precision given as a standard deviation": -2.0,
}
_SLIPS = {
    **dict.fromkeys(("scale", "sd"), {"a rate given as a scale": -1.0} | _FOR_AN_SD),
    "sdlog": _FOR_AN_SD,
    "rate": {"a scale given as a rate": -1.0},
    "variance": {
        "a standard deviation given as a variance": 0.5,
        "a precision given as a variance": -1.0,
    },
    "precision": {
        "a standard deviation given as a precision": -0.5,
        "a variance given as a precision": -1.0,
    },
}


@dataclass(frozen=True)
class Change:
    """One wrong parameter: its relative error, and the words for it."""

    size: float
    text: str


def changes_between(
    family: str,
    claimed: Parameters,
    right: Parameters,
    position: tuple[int, ...] = (),
    written: Collection[str] = (),
) -> list[Change]:
    """Compare SciPy's parameters entry by entry.

    They are converted to any that the user has `written`, such as a rate for SciPy's scale.
    `position` places scalar parameters in a vector of claims.
    """
    changes = []
    for key in right:
        name, parameter = parameter_for(family, key, written)
        wrong, values = parameter.read(claimed), parameter.read(right)
        larger = np.maximum(abs(wrong), abs(values))
        sizes = np.abs(values - wrong) / _scales(name, larger, right)
        # Of a symmetric matrix, one triangle says it all.
        sizes = np.triu(sizes) if _is_symmetric(larger) else sizes
        for index in map(tuple, np.argwhere(sizes > 1e-13).tolist()):
            size = float(sizes[index])
            digits = int(np.clip(3 - np.log10(size), 6, 12))
            value = values[index] if abs(values[index]) > 1e-9 * abs(wrong[index]) else 0.0
            where = list(position or index) or ""
            text = f"{name}{where} is {value:.{digits}g}"
            if (family, name) == ("gamma", "scale") and not written:
                text += f" (a rate of {1 / value:.{digits}g})"
            text += f", not {wrong[index]:.{digits}g}"
            changes.append(Change(size, text + _likely_slip(name, float(wrong[index]), value)))
    return changes


def _is_symmetric(values: Array) -> bool:
    return values.ndim == 2 and values.shape == values.T.shape and np.allclose(values, values.T)


def _scales(name: str, sizes: Array, right: Parameters) -> Array:
    """Return what each entry's change is measured against: for a location, also the spread."""
    if _is_symmetric(sizes):
        return np.sqrt(np.outer(np.diag(sizes), np.diag(sizes)))
    spread = next((right[key] for key in _SPREADS if key in right), 0)
    if name in _LOCATIONS and np.ndim(spread) == 2 * sizes.ndim:
        sizes = np.maximum(sizes, np.sqrt(np.diag(spread)) if sizes.ndim else spread)
    return np.maximum(sizes, 1e-300)


def _likely_slip(name: str, wrong: float, right: float) -> str:
    if right <= 0 or np.isclose(wrong, right, rtol=1e-3, atol=0):
        return ""
    for slip, power in _SLIPS.get(name, {}).items():
        if np.isclose(wrong, right**power, rtol=1e-4, atol=0):
            return f": this looks like {slip}"
    return ""


def listed(changes: Iterable[Change]) -> str | None:
    """Return the largest changes, in their own order."""
    every = list(changes)
    sizes = sorted((change.size for change in every), reverse=True)
    least = min(_SHARE_OF_THE_LARGEST * max(sizes, default=0.0), _TINY)
    real = [change for change in every if change.size > least]
    largest = sorted(real, key=lambda change: -change.size)[:_LISTED]
    texts = [change.text for change in real if change in largest]
    more = [f"and {len(real) - _LISTED:,} more"] if len(real) > _LISTED else []
    return "; ".join(texts + more) or None
