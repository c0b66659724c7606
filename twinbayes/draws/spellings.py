"""Gives the usual names to columns that other tools spell in ways of their own."""

import re
from collections import defaultdict
from collections.abc import Mapping
from math import prod

import pandas as pd

from analytic.spec import Array
from twinbayes.draws.entries import split_name

#: The variables that the caller looks for, each with its shape if that is known.
type Sought = Mapping[str, tuple[int, ...] | None]

# R's write.csv of an array of iterations, chains and variables; read.csv puts an X before a digit.
_IN_CHAIN = re.compile(r"(?:chain[:.]|X)?([0-9]{1,6})\.(\D.*)")
# ArviZ's to_dataframe, with or without the group; the entry's labels come last.
_TUPLE = re.compile(r"\((?:'(?:posterior|sample_stats)', )?'([^']+)'(, .*)?\)")
_NUMBERS = r"(?:_{0,2}[0-9]+(?:_[0-9]+)*|\([0-9]+(?:, ?[0-9]+)*\))"


def side_by_side(chain: pd.DataFrame, sought: Sought, notes: list[str]) -> list[pd.DataFrame]:
    """Part columns such as ``1.mu`` and ``2.mu`` into their chains."""
    chains = defaultdict[str, dict[str, pd.Series]](dict)
    for column, values in chain.items():
        match = _IN_CHAIN.fullmatch(column)
        if not match or column in sought or split_name(column)[0] in sought:
            return [chain]
        chains[match[1]][match[2]] = values
    if sum(map(len, chains.values())) < max(len(chain.columns), 1):
        return [chain]
    notes.append("the number before each column's name was taken for its chain")
    return [*map(pd.DataFrame, chains.values())]


def respelled(columns: Mapping[str, Array], sought: Sought, notes: list[str]) -> dict[str, Array]:
    """Write entries with brackets. ``theta_1`` is one only where `theta` is sought, and absent."""
    names = {column: column if column in sought else _out_of_tuple(column) for column in columns}
    held = {split_name(name)[0] for name in names.values()}
    for name, shape in sought.items():
        if name in held or shape == ():
            continue
        entry = re.compile(re.escape(name) + _NUMBERS)
        own = [c for c, spelling in names.items() if c not in sought and entry.fullmatch(spelling)]
        if own and (shape is None or len(own) == prod(shape)):
            notes.append(f"{own[0]} and the like were taken for the entries of {name}")
            for column in own:
                index = re.findall("[0-9]+", names[column].removeprefix(name))
                names[column] = f"{name}[{','.join(index)}]"
    if len(set(names.values())) < len(names):
        return dict(columns)
    return {names[column]: values for column, values in columns.items()}


def _out_of_tuple(column: str) -> str:
    match = _TUPLE.fullmatch(column)
    if not match:
        return column
    name, labels = match[1], match[2]
    # Words are matched with the model's labels. Numbers would be sorted, so the place is better.
    if not labels or ("[" in name and "'" not in labels):
        return name
    return f"{name.partition('[')[0]}[{labels[2:]}]"
