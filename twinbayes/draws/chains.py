"""Sorts a sheet of draws into chains: a row for each draw, or for each entry of each draw.

The columns' names tell their roles. The long form is cut into a sheet for each variable, and
columns of indices are spread into a column for each entry. What remains has a row for each chain
and iteration. A chain is a DataFrame of those rows, in order.
"""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from analytic.spec import Array, InputError
from twinbayes.draws.sample_stats import is_statistic
from twinbayes.draws.sheet import ROW_NAMES, is_text, numbers, refuse
from twinbayes.draws.weights import is_weight
from twinbayes.tables.cells import label_of
from validation.checks.methods.derived import listed

# Names count without their case, the marks around them, is_ before and the like of _id after.
_ROLES = {
    "chain": "chains?",
    "iteration": "iterations?|iter",
    "draw": "draws?",
    "variable": "variable|parameters?|param|name|key|term|var",
    "value": "values?",
    "warm-up": "warm[_-]?up|tune|tuning|burn_?in",
}
_IN_A_ROLE = "(?i)[._ ]*(is_)?({})([ ._]?(id|idx|index|no|number))?[._ ]*"
# A column with so few rows for each of its values is not taken for labels.
_FEWEST_ROWS_A_LABEL = 4


class Arrangement:
    """Which column of a sheet has which role. One that is among `variables` has none."""

    def __init__(self, sheet: pd.DataFrame, variables: Collection[str], notes: list[str]) -> None:
        self._sheet, self._variables, self._notes = sheet, variables, notes
        self._source = sheet.index.name
        chains, iterations, draws, names, values, flags = map(self._named, _ROLES.values())
        self._chain = self._only("chain", chains)
        steps = self._only("iteration", iterations), self._only("draw", draws)
        # tidybayes leaves the chain and the iteration empty for draws that are not from MCMC.
        self._step = next((name for name in steps if name and sheet[name].notna().any()), None)
        names = [name for name in names if values and sheet[name].dtype != float]
        self._variable = self._only("variable's name", names)
        self._value = self._only("value", values) if names else None
        flags = [name for name in flags if sheet[name].isin((0, 1)).all()]
        self._warm_up = self._only("warm-up", flags)
        self._placing = {ROW_NAMES, *chains, *iterations, *draws, *flags}

    def _named(self, role: str) -> list[str]:
        pattern = re.compile(_IN_A_ROLE.format(role))
        return [n for n in self._sheet if pattern.fullmatch(n) and n not in self._variables]

    def _only(self, role: str, names: list[str]) -> str | None:
        """Several columns may share a role only if they divide the rows alike."""
        for other in names[1:]:
            if not np.array_equal(*(self._sheet[n].factorize()[0] for n in (names[0], other))):
                problem = f"both {names[0]!r} and {other!r} could be the {role}"
                raise InputError(f"{self._source}: {problem}; rename one")
        return next(iter(names), None)

    def _note(self, text: str) -> None:
        self._notes.append(f"{self._source}: {text}")

    def chains(self) -> list[pd.DataFrame]:
        sheet = self._sheet
        if self._warm_up and (flags := sheet[self._warm_up] == 1).any():
            self._note(f"left out {flags.sum():,} rows marked {self._warm_up!r}")
            if not len(sheet := sheet[~flags]):
                raise InputError(f"{self._source} has only warm-up draws")
        if not self._step and ROW_NAMES not in sheet:
            self._note("there is no iteration column, so its rows were taken in order")
        pieces = self._by_variable(sheet) if self._variable else [sheet]
        return in_order([*map(self._by_draw, pieces)], self._source, self._notes)

    def _by_variable(self, sheet: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """Cut the long form into a sheet for each variable, whose last column has its values.

        A column of weights or of the sampler's statistics repeats for each, and makes one more.
        """
        names, values = sheet[self._variable], numbers(sheet[self._value])
        refuse(names, names.isna().to_numpy(), "is no variable's name")
        sheet = sheet.drop(columns=[self._variable, self._value, ROW_NAMES], errors="ignore")
        recorded = [
            n for n in sheet if (is_statistic(n) or is_weight(n)) and n not in self._placing
        ]
        rest, rows_of = sheet.drop(columns=recorded), names.groupby(names, sort=False).indices
        parts = [(label_of(name), values, rows) for name, rows in rows_of.items()]
        if clashes := [name for name, *_ in parts if name in sheet]:
            raise InputError(f"{self._source}: {clashes[0]!r} names both a variable and a column")
        parts += [(name, numbers(sheet[name]), parts[0][2]) for name in recorded]
        for name, cells, rows in parts:
            piece = rest.take(rows)
            piece[name] = cells[rows]
            yield piece

    def _by_draw(self, sheet: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each chain and iteration, and a column for each entry."""
        names = [name for name in sheet if name not in self._placing]
        others, held = (names[:-1], names[-1:]) if self._variable else (names, names)
        # Stan's step size is the same throughout a chain, and yet is no label.
        unknown = [name for name in others if not (name in self._variables or is_statistic(name))]
        keys = self._keys(sheet, unknown)
        draw_of_row, draws = keys.factorize()
        indices = _index_columns(sheet, unknown, draw_of_row) if self._chain else []
        columns = {name: sheet[name] for name in held if name not in indices}
        if texts := [name for name, cells in columns.items() if is_text(cells)]:
            self._note(f"left out {listed(texts)}, with text in place of numbers")
        values = {name: numbers(cells) for name, cells in columns.items() if name not in texts}
        if keys.is_unique:
            return pd.DataFrame(values, keys)

        places = pd.MultiIndex.from_arrays([draw_of_row, *(sheet[name] for name in indices)])
        fault = "recurs in its chain" if self._chain else "recurs, and no column is named .chain"
        refuse(sheet[self._step], places.duplicated(), fault)
        cell_of_row, cells = pd.MultiIndex.from_frame(sheet[indices]).factorize()
        if len(sheet) < len(draws) * len(cells):
            raise InputError(f"{self._source}: some draws lack a row for some {listed(indices)}")
        self._note(f"the variables are indexed by {listed(indices)}, in that order")
        order, entries = np.lexsort((cell_of_row, draw_of_row)), dict[str, Array]()
        for name, column in values.items():
            entries |= _entries(name, column[order].reshape(len(draws), len(cells)), list(cells))
        return pd.DataFrame(entries, draws)

    def _keys(self, sheet: pd.DataFrame, unknown: Sequence[str]) -> pd.MultiIndex:
        """Return each row's chain and iteration."""
        chain = np.full(len(sheet), "1")
        if self._chain:
            codes, labels = pd.factorize(sheet[self._chain].to_numpy())
            if len(labels):
                refuse(sheet[self._chain], codes < 0, "names no chain")
                chain = np.array([*map(label_of, labels)])[codes]
        for name in () if self._chain and self._step else unknown:
            if _looks_like_labels(sheet[name].to_numpy()[chain == chain[0]]):
                raise InputError(
                    f"{self._source}: the column {name!r} labels groups of rows. If they are "
                    "chains, name it .chain; if it is an index, add .chain and .iteration"
                )
        if (count := self._step or ROW_NAMES) in sheet:
            step = numbers(sheet[count])
            if self._step:
                refuse(sheet[count], np.isinf(step) | (step != step.round()), "is no iteration")
            if not self._chain and (runs := _restarts(step)) is not None:
                self._note("a new chain was taken to begin wherever the count restarts")
                chain = runs.astype(str)
            keys = pd.MultiIndex.from_arrays([chain, step])
            if self._step or (keys.is_unique and np.isfinite(step).all()):
                return keys
        return pd.MultiIndex.from_arrays([chain, pd.Series(chain).groupby(chain).cumcount() + 1.0])


def _looks_like_labels(cells: Array) -> bool:
    """Whether a few values come in one block each, or each once a round. No draws do that."""
    codes, distinct = pd.factorize(cells)
    count = len(distinct)
    if not 1 < count <= len(cells) / _FEWEST_ROWS_A_LABEL or codes.min() < 0:
        return False
    in_blocks = np.count_nonzero(np.diff(codes)) == count - 1
    rounds = codes[: len(codes) // count * count].reshape(-1, count)
    in_turn = np.all(np.sort(rounds) == np.arange(count))
    return bool(np.ptp(np.bincount(codes)) <= 1 and (in_blocks or in_turn or cells.dtype == object))


def _restarts(step: Array) -> Array | None:
    """Number the runs of a count that returns to its start, as where chains were stacked."""
    falls = np.r_[True, np.diff(step) <= 0]
    runs = falls.cumsum()
    stacked = runs[-1] > 1 and np.all(step[falls] == step[0]) and np.bincount(runs)[1:].min() > 1
    return runs if stacked else None


def _index_columns(sheet: pd.DataFrame, names: Sequence[str], draw_of_row: Array) -> list[str]:
    """Return the columns that tell a draw's rows apart, and have the same values in every draw."""
    indices, groups, draws = list[str](), draw_of_row, draw_of_row.max() + 1
    for name in names:
        if groups.max() + 1 == len(groups):
            break
        codes, labels = sheet[name].factorize()
        everywhere = len(np.unique(draw_of_row * len(labels) + codes)) == draws * len(labels)
        finer = pd.factorize(groups * len(labels) + codes)[0]
        if codes.min() >= 0 and everywhere and finer.max() > groups.max():
            indices, groups = [*indices, name], finer
    return indices


def _entries(name: str, values: Array, cells: Sequence[tuple[object, ...]]) -> dict[str, Array]:
    """Name a column for each cell, leaving out the indices along which the values only repeat."""

    def firsts(axes: Sequence[int]) -> list[int]:
        seen: dict[tuple[object, ...], int] = {}
        return [seen.setdefault(tuple(cell[a] for a in axes), k) for k, cell in enumerate(cells)]

    axes = list(range(len(cells[0])))
    for axis in reversed(range(len(axes))):
        fewer = [other for other in axes if other != axis]
        if np.array_equal(values, values[:, firsts(fewer)], equal_nan=True):
            axes = fewer
    return {
        f"{name}[{','.join(label_of(cells[k][a]) for a in axes)}]" if axes else name: values[:, k]
        for k in dict.fromkeys(firsts(axes))
    }


def in_order(frames: Sequence[pd.DataFrame], source: str, notes: list[str]) -> list[pd.DataFrame]:
    """Join tables that are indexed by chain and iteration, and cut them into chains."""
    first, *others = (frame.sort_index() for frame in frames)
    for other in others:
        if not other.index.equals(first.index):
            chain, step = first.index.symmetric_difference(other.index)[0]
            pair = f"{first.columns[0]} and {other.columns[0]}"
            raise InputError(
                f"{source}: only one of {pair} has a draw at iteration {step:.0f} of chain {chain}"
            )
    joined = pd.concat([first, *others], axis=1)
    if not joined.columns.is_unique:
        raise InputError(f"{source} has {joined.columns[joined.columns.duplicated()][0]} twice")
    chains = dict(list(joined.groupby(level=0)))
    steps = {label: np.diff(chain.index.get_level_values(1)) for label, chain in chains.items()}
    if uneven := [label for label, own in steps.items() if len(set(own)) > 1]:
        notes.append(
            f"{source}: iterations are missing in chain {listed(uneven)}; draws that were "
            "picked by their values or diagnostics no longer follow the posterior"
        )
    return [chains[label] for label in sorted(chains, key=lambda label: (len(label), label))]
