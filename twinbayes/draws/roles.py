"""Tells the columns that place a draw from those that hold its values."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analytic.spec import Array, InputError
from twinbayes.draws.sheet import Sheet

# Names count without their case, the marks around them, is_ before and the like of _id after.
_NAMES = {
    "chain": ("chain", "chains"),
    "iteration": ("iteration", "iterations", "iter"),
    "draw": ("draw", "draws"),
    "variable": ("variable", "parameter", "parameters", "param", "name", "key", "term", "var"),
    "value": ("value", "values"),
    "warm-up": ("warmup", "warm_up", "warm-up", "tune", "tuning", "burnin", "burn_in"),
}
_NUMBERING = re.compile(r"[ ._]?(id|idx|index|no|number)$")
# A column with so few rows for each of its values is not taken for labels.
_FEWEST_ROWS_A_LABEL = 4


def _plain(name: str) -> str:
    return _NUMBERING.sub("", name.casefold().strip("._ ").removeprefix("is_"))


@dataclass(frozen=True)
class Roles:
    """The column in each role, if any. `others` place a draw too, but add nothing."""

    chain: str | None
    step: str | None
    variable: str | None
    value: str | None
    warm_up: str | None
    others: tuple[str, ...]

    @classmethod
    def of(cls, sheet: Sheet, variables: Collection[str]) -> "Roles":
        """A column that is named like one of the `variables` has no other role."""
        named = {
            role: [n for n in sheet.columns if _plain(n) in names and n not in variables]
            for role, names in _NAMES.items()
        }
        chain, iteration, draw = (_only(sheet, r, named[r]) for r in ("chain", "iteration", "draw"))
        # tidybayes leaves the chain and the iteration empty for draws that are not from MCMC.
        steps = [n for n in (iteration, draw) if n and not pd.isna(sheet.columns[n]).all()]
        texts = [name for name in named["variable"] if sheet.columns[name].dtype == object]
        is_long = bool(texts and named["value"])
        flags = [n for n in named["warm-up"] if pd.Series(sheet.columns[n]).isin((0, 1)).all()]
        return cls(
            chain=chain,
            step=next(iter(steps), None),
            variable=_only(sheet, "variable's name", texts) if is_long else None,
            value=_only(sheet, "value", named["value"]) if is_long else None,
            warm_up=_only(sheet, "warm-up", flags),
            others=(*named["chain"], *named["iteration"], *named["draw"], *flags),
        )


def _only(sheet: Sheet, role: str, names: list[str]) -> str | None:
    """Several columns may share a role only if they divide the rows alike."""
    for other in names[1:]:
        if not np.array_equal(sheet.labels(names[0])[0], sheet.labels(other)[0]):
            raise InputError(
                f"{sheet.source}: both {names[0]!r} and {other!r} could be the {role}; rename one"
            )
    return next(iter(names), None)


def looks_like_labels(cells: Array) -> bool:
    """Whether a few values come in one block each, or each once a round. No draws do that."""
    codes, distinct = pd.factorize(cells)
    count = len(distinct)
    if not 1 < count <= len(cells) / _FEWEST_ROWS_A_LABEL or codes.min() < 0:
        return False
    sizes = np.bincount(codes)
    in_blocks = np.count_nonzero(np.diff(codes)) == count - 1
    rounds = codes[: len(codes) // count * count].reshape(-1, count)
    in_turn = np.all(np.sort(rounds) == np.arange(count))
    return bool(np.ptp(sizes) <= 1 and (in_blocks or in_turn or cells.dtype == object))
