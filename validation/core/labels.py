"""Labels of axes, in a form that samplers and netCDF accept, and those that a user picks."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from numbers import Real

import numpy as np

#: Parameters that a user picks, by name or by label.
type Names = str | Sequence[str] | None

_PLAIN_KINDS = (str, Real, (datetime, np.datetime64), np.timedelta64, np.bool_)


def spelled_out(coords: Mapping[str, Iterable[object] | None]) -> dict[str, list[str]]:
    """Return as text the labels of each axis that has tuples, other objects, or a mix of types."""
    axes = {name: list(labels) for name, labels in coords.items() if labels is not None}
    return {
        name: [_spelled(label) for label in labels]
        for name, labels in axes.items()
        if not any(all(isinstance(label, kind) for label in labels) for kind in _PLAIN_KINDS)
    }


def _spelled(label: object) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
