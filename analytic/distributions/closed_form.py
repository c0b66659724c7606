"""A closed form, by the names that a statistician gives its parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from analytic.distributions.families import FAMILIES
from analytic.spec import Array, Frozen

# A parameter is written with the fewest digits that leave it within this relative error.
_FIT_ROUNDING = 5e-12
# A location is written as 0 if it is within this many of its spreads.
_ZERO = 1e-9
_MOST_ENTRIES_LISTED, _MOST_STATES_LISTED = 12, 5
#: A fitted shape this close to a value at which moments begin to exist is taken to be on it.
NEAR_INTEGER = 1e-9


@dataclass(frozen=True, eq=False)
class ClosedForm:
    """A family and its parameters.

    Attributes
    ----------
    power
        The family is that of the variable to this power: 2 for a standard deviation whose
        square is inverse gamma.
    of_exp
        Whether that is a power of the variable's exponential, as for a log standard deviation.
    joint
        Whether the parameters describe the whole variable, not each entry or row on its own.
    freeze
        Makes the SciPy distribution of the variable itself, where SciPy has one.
    """

    family: str
    parameters: Mapping[str, Array]
    freeze: Callable[[], Frozen | None]
    power: int = 1
    of_exp: bool = False
    joint: bool = False

    def _units(self, key: str) -> Array:
        """Return what a parameter's error is measured against, so that a right 0 is written 0."""
        values, family = np.abs(self.parameters[key]), FAMILIES[self.family]
        if key == family.spread and self.joint:
            return np.sqrt(np.outer(np.diag(values), np.diag(values)))
        if key != family.location:
            return values
        # An angle has no scale but the radian.
        spread = self.parameters[family.spread] if family.spread else np.ones(values.shape)
        return np.sqrt(np.diag(spread)) if self.joint else spread

    def tidied(self, key: str) -> Array:
        """Return a parameter, with a location that is 0 but for rounding as 0."""
        values = np.asarray(self.parameters[key])
        if key != FAMILIES[self.family].location:
            return values
        return np.where(np.abs(values) < _ZERO * self._units(key), 0.0, values)

    def written(self, index: tuple[int, ...] = (), close: float = _FIT_ROUNDING) -> dict[str, str]:
        """Return the parameters as text: all of them, or those of the entry or row at `index`."""
        if self.family == "categorical" and len(self.parameters["values"]) > _MOST_STATES_LISTED:
            return _likeliest(self.parameters["values"], self.parameters["p"][index])
        texts = {}
        for key in self.parameters:
            at = () if key == "values" else index
            own, units = self.tidied(key)[at], np.asarray(self._units(key))[at]
            texts[key] = _text(own, close * units)
        return texts

    def text(self, name: str, index: tuple[int, ...] = ()) -> str:
        """Return a line such as ``rate ~ gamma(shape=10, rate=3.5)``."""
        left = (f"exp({name})" if self.of_exp else name) + ("^2" if self.power == 2 else "")
        listed = ", ".join(f"{key}={text}" for key, text in self.written(index).items())
        return f"{left} ~ {self.family}({listed})"


def _text(values: Array, allowed: Array) -> str:
    if values.ndim:
        texts = [_text(*pair) for pair in zip(values[:_MOST_ENTRIES_LISTED], allowed, strict=False)]
        return f"[{', '.join(texts + ['...'] * (len(values) > _MOST_ENTRIES_LISTED))}]"
    value = float(values)
    candidates = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 17)))
    short = next((x for x in candidates if abs(x - value) <= allowed < np.inf), value)
    return repr(short).removesuffix(".0")


def _likeliest(values: Array, masses: Array) -> dict[str, str]:
    """Abridge a long table to its likeliest values, in order, with dots for each gap."""
    rows = masses.reshape(-1, len(values))
    shown = np.sort(np.argsort(-rows.max(axis=0), kind="stable")[:_MOST_STATES_LISTED])
    gap_after = np.diff(shown, append=len(values)) > 1

    def abridged(row: Array, spec: str) -> str:
        items = [
            f"{row[k]:{spec}}{', ...' if gap else ''}"
            for k, gap in zip(shown, gap_after, strict=True)
        ]
        return f"[{'..., ' if shown[0] else ''}{', '.join(items)}]"

    first = abridged(rows[0], ".4g")
    return {"values": abridged(values, "d"), "p": first if masses.ndim == 1 else f"[{first}, ...]"}


def snapped(count: Array) -> Array:
    """Round degrees of freedom, or a shape, to a multiple of 1/2 that is within rounding.

    Moments begin to exist at such values, so the last digit decides between finite and infinite.
    """
    nearest = np.round(2 * count) / 2
    return np.where((nearest > 0) & (np.abs(count - nearest) <= NEAR_INTEGER), nearest, count)[()]
