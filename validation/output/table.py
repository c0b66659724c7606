"""The table of parameters: its numbers, and their digits for a reader."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analytic.spec import Array
from validation.core.check import Verdict
from validation.output.parameters import Parameter, sampled_summaries, worst_first

SIDES = ("exact", "claimed", "sampled")
NOT_CHECKED = "not checked"

_NUMBERS = ("mean", "sd", "low", "high")
# Without draws, digits go down to this share of the interval. With them, at least to the second.
_FINE, _COARSE = 1e-3, 0.05
_MOST_DIGITS = 15


def columns_of(side: str) -> list[str]:
    return [f"{side}_{number}" for number in _NUMBERS]


def _errors(parameter: Parameter, sd: float) -> list[float]:
    """Return the MCSE, the ESS and R-hat, as the parameter's check has them."""
    quantity = parameter.quantity
    if quantity is None:
        return [np.nan] * 3
    rhat, *sizes = np.full(3, np.nan) if quantity.mixing is None else quantity.mixing
    mcse = quantity.score.error[quantity.index] if quantity.score else sd / np.sqrt(sizes[0])
    return [mcse, np.min(sizes), rhat]


def frame(parameters: Sequence[Parameter]) -> pd.DataFrame:
    """Return every digit. A claim counts as exact only where it has been found to agree."""
    rows = [each for each in parameters if not each.auxiliary]
    sampled, numbers = sampled_summaries(rows), []
    for each, drawn in zip(rows, sampled, strict=True):
        exact, claimed = each.summary("exact"), each.summary("claimed")
        if each.verdict == Verdict.AGREE and np.isnan(exact).all():
            exact = claimed
        numbers.append([*exact, *claimed, *drawn, *_errors(each, drawn[1])])
    names = [*(column for side in SIDES for column in columns_of(side)), "mcse", "ess", "rhat"]
    index = pd.Index([each.label for each in rows], name="parameter", dtype=str)
    table = pd.DataFrame(numbers, index, names, dtype=float)
    table["verdict"] = [str(each.verdict or NOT_CHECKED) for each in rows]
    has_claim = table[columns_of("claimed")].notna().any(axis=None)
    return table if has_claim else table.drop(columns=columns_of("claimed"))


@dataclass(frozen=True)
class Row:
    """One parameter in words. `sides` has a mean, an sd and an interval for each side it has."""

    name: str
    sides: dict[str, tuple[str, str, str]]
    errors: tuple[str, str, str]
    verdict: str


@dataclass(frozen=True)
class Printed:
    """The table as every format shows it. `hidden` counts the rows that were left out."""

    rows: Sequence[Row]
    hidden: int = 0

    @property
    def sides(self) -> list[str]:
        return [side for side in SIDES if any(side in row.sides for row in self.rows)]

    @property
    def sampled(self) -> bool:
        return "sampled" in self.sides


def printed(parameters: Sequence[Parameter], most: int | None = None) -> Printed:
    """Of more than `most` parameters, keep the worst."""
    rows = [each for each in parameters if not each.auxiliary]
    shown = worst_first(rows)[:most] if most and len(rows) > most else rows
    numbers = frame(shown).to_dict("records")
    return Printed([*map(_row, shown, numbers)], len(rows) - len(shown))


def _row(parameter: Parameter, numbers: dict[str, float]) -> Row:
    sides = {side: np.array([numbers.get(c, np.nan) for c in columns_of(side)]) for side in SIDES}
    sides = {side: values for side, values in sides.items() if not np.isnan(values).all()}
    # A claim that agrees is shown once, under its own name.
    if "claimed" in sides and not parameter.differs:
        sides.pop("exact", None)
    place, texts = last_place(sides, numbers["mcse"]), {}
    for side, values in sides.items():
        mean, sd, low, high = (rounded(value, place) for value in values)
        if parameter.belief.discrete and not np.any(values[2:] % 1):
            low, high = (rounded(value, 0) for value in values[2:])
        texts[side] = mean, sd, low and f"[{low}, {high}]"
    ess, rhat = (rounded(numbers[key], at) for key, at in (("ess", 0), ("rhat", -3)))
    verdict = str(parameter.verdict or NOT_CHECKED)
    return Row(parameter.label, texts, (to_digits(numbers["mcse"], 2), ess, rhat), verdict)


@np.errstate(all="ignore")
def last_place(sides: dict[str, Array], mcse: float) -> int:
    """Return the power of ten of a row's last digit: that of the MCSE's first.

    It is finer where that would blur an interval, or hide how a claim differs from what is exact.
    """
    widths = [high - low or sd for _, sd, low, high in sides.values()]
    steps = [mcse, *((_COARSE if mcse > 0 else _FINE) * width for width in widths)]
    if {"exact", "claimed"} <= sides.keys():
        steps.append(np.fmax.reduce(np.abs(sides["exact"] - sides["claimed"])))
    step = min((step for step in steps if 0 < step < np.inf), default=_FINE)
    return int(np.floor(np.log10(step)))


def rounded(value: float, place: int) -> str:
    """Round to a power of ten. A number that is NaN is left blank."""
    if not np.isfinite(value):
        return "" if np.isnan(value) else str(value)
    value = round(float(value), -place) + 0.0
    if not value:
        return f"{0:.{-place}f}" if -6 <= place < 0 else "0"
    power = int(np.floor(np.log10(abs(value))))
    digits = min(power - place + 1, _MOST_DIGITS)
    if power < -4 or (place > 3 and power > 6):
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(digits - power - 1, 0)}f}"


def to_digits(value: float, digits: int) -> str:
    power = np.floor(np.log10(abs(value))) if 0 < abs(value) < np.inf else digits - 1
    return rounded(value, int(power) + 1 - digits)
