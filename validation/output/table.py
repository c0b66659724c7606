"""The table of parameters: its numbers, and their digits for a reader."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analytic.spec import Array
from validation.core.check import Verdict
from validation.output.parameters import SIDES, Parameter, worst_first

#: A page lists so many parameters, and as many checks of a kind.
ROWS_LISTED = 25
ERRORS = ["mcse", "ess", "rhat"]
_NOT_CHECKED = "not checked"
# Without draws, digits go down to this share of the interval. With them, at least to the second.
_FINE, _COARSE = 1e-3, 0.05
_MOST_DIGITS = 15


def columns_of(side: str) -> list[str]:
    return [f"{side}_{number}" for number in ("mean", "sd", "low", "high")]


def frame(parameters: Sequence[Parameter]) -> pd.DataFrame:
    """Return every digit. A claim counts as exact only where it has been found to agree."""
    rows, numbers = [each for each in parameters if not each.auxiliary], []
    for each in rows:
        exact, claimed = each.summary("exact"), each.summary("claimed")
        if each.verdict == Verdict.AGREE and np.isnan(exact).all():
            exact = claimed
        numbers.append([*exact, *claimed, *each.summary("sampled"), *each.errors])
    names = [column for side in SIDES for column in columns_of(side)] + ERRORS
    index = pd.Index([each.label for each in rows], name="parameter", dtype=str)
    table = pd.DataFrame(numbers, index, names, dtype=float)
    table["verdict"] = [str(each.verdict or _NOT_CHECKED) for each in rows]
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
    """The table as every format shows it. `hidden` counts the rows that were left out.

    Unless it is `judged` it has only the exact side, and no verdicts.
    """

    rows: Sequence[Row]
    hidden: int = 0
    judged: bool = True

    @property
    def sides(self) -> list[str]:
        return [side for side in SIDES if any(side in row.sides for row in self.rows)]

    @property
    def sampled(self) -> bool:
        return "sampled" in self.sides


def printed(parameters: Sequence[Parameter], most: int | None = ROWS_LISTED) -> Printed:
    """Of more than `most` parameters, keep the worst."""
    rows = [each for each in parameters if not each.auxiliary]
    shown = worst_first(rows)[:most] if most and len(rows) > most else rows
    return Printed([*map(_row, shown)], len(rows) - len(shown))


def _row(parameter: Parameter) -> Row:
    place, texts = last_place(parameter.summaries, parameter.errors[0]), {}
    for side, values in parameter.summaries.items():
        mean, sd, low, high = (rounded(value, place) for value in values)
        if parameter.belief.discrete and not np.any(values[2:] % 1):
            low, high = (rounded(value, 0) for value in values[2:])
        texts[side] = mean, sd, low and f"[{low}, {high}]"
    verdict = str(parameter.verdict or _NOT_CHECKED)
    return Row(parameter.label, texts, rounded_errors(*parameter.errors), verdict)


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


def rounded_errors(mcse: float, ess: float, rhat: float) -> tuple[str, str, str]:
    """The MCSE gets two digits."""
    place = int(np.floor(np.log10(mcse))) - 1 if 0 < mcse < np.inf else 0
    return rounded(mcse, place), rounded(ess, 0), rounded(rhat, -3)
