"""A model's variables, each with a map between its support and unconstrained coordinates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .operations import Array, Operations


@dataclass(frozen=True)
class Variable:
    """A vector, named after its support: real, positive, interval, simplex or ordered."""

    name: str
    # Its places among the unconstrained coordinates. A simplex has one more entry than places.
    places: Array
    low: float = 0.0
    high: float = 1.0

    @property
    def size(self) -> int:
        return len(self.places) + (self.name == "simplex")

    @property
    def entrywise(self) -> bool:
        return self.name not in ("simplex", "ordered")

    def constrain(self, free: Array) -> Array:
        match self.name:
            case "positive":
                return np.exp(free)
            case "interval":
                return self.low + (self.high - self.low) * special.expit(free)
            case "simplex":
                return special.softmax(np.hstack([free, np.zeros((len(free), 1))]), axis=-1)
            case "ordered":
                return np.hstack([free[:, :1], np.exp(free[:, 1:])]).cumsum(axis=-1)
        return free

    def unconstrain(self, values: Any, ops: Operations) -> tuple[Any, Any]:
        """Return the coordinates, and the log determinant of their derivative by the values."""
        xp = ops.module
        match self.name:
            case "positive":
                logs = xp.log(values)
                return logs, -logs.sum(axis=-1)
            case "interval":
                below, above = xp.log(values - self.low), xp.log(self.high - values)
                return below - above, (np.log(self.high - self.low) - below - above).sum(axis=-1)
            case "simplex":
                logs = xp.log(values)
                return logs[..., :-1] - logs[..., -1:], -logs.sum(axis=-1)
            case "ordered":
                logs = xp.log(values[..., 1:] - values[..., :-1])
                return xp.concatenate([values[..., :1], logs], axis=-1), -logs.sum(axis=-1)
        return values, 0.0
