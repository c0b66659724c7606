"""The table of parameters: its numbers, and their digits for a reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from analytic.spec import Array
from validation.core.check import Verdict
from validation.core.files import Destination
from validation.output import grid
from validation.output.grid import Grid
from validation.output.parameters import SIDES, Parameter, worst_first

#: A page lists so many parameters, and as many checks of a kind.
ROWS_LISTED = 25
#: The heads of what `in_words` returns.
SUMMARY = ("Mean", "SD", "95% interval")
_ERRORS = ["mcse", "ess", "rhat"]
_BLANK = ("", "", "")
_NOT_CHECKED = "not checked"
# The last digit is at most this share of the interval: `_FINE` without draws, `_COARSE` with them.
_FINE, _COARSE = 1e-3, 0.05
_MOST_DIGITS = 15


def _columns_of(side: str) -> list[str]:
    return [f"{side}_{number}" for number in ("mean", "sd", "low", "high")]


def frame(parameters: Sequence[Parameter]) -> pd.DataFrame:
    """Return every digit. A claim counts as exact only where it has been found to agree."""
    rows, numbers = [each for each in parameters if not each.auxiliary], []
    for each in rows:
        exact, claimed = each.summary("exact"), each.summary("claimed")
        if each.verdict == Verdict.AGREE and np.isnan(exact).all():
            exact = claimed
        numbers.append([*exact, *claimed, *each.summary("sampled"), *each.errors])
    names = [column for side in SIDES for column in _columns_of(side)] + _ERRORS
    index = pd.Index([each.label for each in rows], name="parameter", dtype=str)
    table = pd.DataFrame(numbers, index, names, dtype=float)
    table["verdict"] = [str(each.verdict or _NOT_CHECKED) for each in rows]
    has_claim = table[_columns_of("claimed")].notna().any(axis=None)
    return table if has_claim else table.drop(columns=_columns_of("claimed"))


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

    @property
    def error_heads(self) -> tuple[str, ...]:
        return ("MCSE", "ESS", "R-hat") if self.sampled else ()

    def side_by_side(self) -> Grid:
        sides, errors, rows = self.sides, self.error_heads, []
        heads = [f"{side.capitalize()} {what}" for side in sides for what in ("mean", "sd", "95%")]
        for row in self.rows:
            numbers = (number for side in sides for number in row.sides.get(side, _BLANK))
            rows.append([row.name, *numbers, *row.errors[: len(errors)], row.verdict])
        align = f"l{'r' * (len(heads) + len(errors))}l"
        return Grid(["Parameter", *heads, *errors, "Verdict"], align, rows)

    def stacked(self) -> Grid:
        """A paper's page is narrow, so exact, claimed and sampled stand one above another."""
        errors, rows = self.error_heads, []
        for row in self.rows:
            name, verdict = row.name, row.verdict
            for side, numbers in (row.sides or {"": _BLANK}).items():
                own = row.errors if side == "sampled" else _BLANK[: len(errors)]
                rows.append([name, side, *numbers, *own, verdict])
                name = verdict = ""
        align = f"llrrr{'r' * len(errors)}l"
        return Grid(["Parameter", "", *SUMMARY, *errors, "Verdict"], align, rows)


def printed(parameters: Sequence[Parameter], most: int | None = ROWS_LISTED) -> Printed:
    """Of more than `most` parameters, keep the worst."""
    rows = [each for each in parameters if not each.auxiliary]
    shown = worst_first(rows)[:most] if most and len(rows) > most else rows
    return Printed([*map(_row, shown)], len(rows) - len(shown))


def _row(parameter: Parameter) -> Row:
    place, discrete = (
        last_place(parameter.summaries, parameter.errors[0]),
        parameter.belief.discrete,
    )
    texts = {side: in_words(own, place, discrete) for side, own in parameter.summaries.items()}
    verdict = str(parameter.verdict or _NOT_CHECKED)
    return Row(parameter.label, texts, _rounded_errors(*parameter.errors), verdict)


def in_words(summary: Array, place: int, discrete: bool) -> tuple[str, str, str]:
    """Write a mean, an sd and an interval to a power of ten."""
    mean, sd, *ends = summary
    low, high = (
        rounded(end, 0 if discrete and not np.any(summary[2:] % 1) else place) for end in ends
    )
    return rounded(mean, place), rounded(sd, place), low and f"[{low}, {high}]"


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


def _rounded_errors(mcse: float, ess: float, rhat: float) -> tuple[str, str, str]:
    """The MCSE gets two digits."""
    place = int(np.floor(np.log10(mcse))) - 1 if 0 < mcse < np.inf else 0
    return rounded(mcse, place), rounded(ess, 0), rounded(rhat, -3)


def _for_csv(parameters: Sequence[Parameter]) -> pd.DataFrame:
    """Only the columns that have a Monte Carlo error are rounded to suit it."""
    table, columns, rows = frame(parameters), _columns_of("sampled") + _ERRORS, []
    for *values, mcse, ess, rhat in table[columns].to_numpy():
        place = last_place({"sampled": np.array(values)}, mcse)
        rows.append(
            [*(rounded(value, place) for value in values), *_rounded_errors(mcse, ess, rhat)]
        )
    table[columns] = np.array(rows, dtype=object).reshape(-1, len(columns))
    return table


def write(parameters: Sequence[Parameter], path: Destination) -> None:
    layout = Printed.stacked if Path(path).suffix.lower() == ".tex" else Printed.side_by_side
    grid.write(path, lambda: _for_csv(parameters), lambda: layout(printed(parameters, None)))
