"""The differences between claimed parameters and the right ones, in words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from analytic.spec import Array

type Parameters = Mapping[str, Array | float]

_LISTED = 4
# SciPy calls these a or b, and everybody else a shape.
_LABELS = {("gamma", "a"): "shape", ("invgamma", "a"): "shape", ("pareto", "b"): "shape"}
# Changes below this share of the largest are the fit's own error.
_FIT_ERROR = 1e-3


@dataclass(frozen=True)
class Change:
    """`size` is relative to the parameter."""

    size: float
    text: str


def changes_between(
    family: str, claimed: Parameters, right: Parameters, position: tuple[int, ...] = ()
) -> list[Change]:
    """Compare entry by entry. `position` places scalar parameters in a vector of claims."""
    changes = []
    for key in right:
        wrong, values = np.asarray(claimed[key], float), np.asarray(right[key], float)
        sizes = np.abs(values - wrong) / _scales(key, claimed, right)
        # Of a symmetric matrix, one triangle says it all.
        sizes = np.triu(sizes) if sizes.ndim == 2 else sizes
        for index in map(tuple, np.argwhere(sizes > 1e-13).tolist()):
            size = float(sizes[index])
            digits = int(np.clip(3 - np.log10(size), 6, 12))
            value = values[index] if abs(values[index]) > 1e-9 * abs(wrong[index]) else 0.0
            where = list(position or index) or ""
            text = f"{_LABELS.get((family, key), key)}{where} is {value:.{digits}g}"
            if (family, key) == ("gamma", "scale"):
                text += f" (a rate of {1 / value:.{digits}g})"
            text += f", not {wrong[index]:.{digits}g}"
            changes.append(Change(size, text + _likely_slip(key, float(wrong[index]), value)))
    return changes


def _scales(key: str, claimed: Parameters, right: Parameters) -> Array:
    """Return what each entry's change is measured against, so that a right 0 is no change."""
    sizes = np.maximum(np.abs(claimed[key]), np.abs(right[key]))
    if sizes.ndim == 2:
        return np.sqrt(np.outer(np.diag(sizes), np.diag(sizes)))
    spread = right.get("cov", right.get("shape", right.get("scale", 0)))
    if key in ("loc", "mean") and np.ndim(spread) == 2 * sizes.ndim:
        sizes = np.maximum(sizes, np.sqrt(np.diag(spread)) if sizes.ndim else spread)
    return np.maximum(sizes, 1e-300)


def _likely_slip(key: str, wrong: float, right: float) -> str:
    slips = {}
    if key in ("scale", "sd") and right > 0:
        slips = {
            "a rate given as a scale": 1 / right,
            "a variance given as a standard deviation": right**2,
            "a precision given as a standard deviation": right**-2,
        }
    elif key == "rate":
        slips = {"a scale given as a rate": 1 / right}
    for slip, value in slips.items():
        if np.isclose(wrong, value, rtol=1e-4, atol=0) and not np.isclose(wrong, right, 1e-3, 0):
            return f": this looks like {slip}"
    return ""


def listed(changes: Iterable[Change]) -> str | None:
    """Return the largest changes, in their own order."""
    every = list(changes)
    sizes = sorted((change.size for change in every), reverse=True)
    least = _FIT_ERROR * min(max(sizes, default=0.0), _FIT_ERROR)
    real = [change for change in every if change.size > least]
    largest = sorted(real, key=lambda change: -change.size)[:_LISTED]
    texts = [change.text for change in real if change in largest]
    more = [f"and {len(real) - _LISTED:,} more"] if len(real) > _LISTED else []
    return "; ".join(texts + more) or None
