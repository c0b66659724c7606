"""Reads the names of columns: ``theta[2,1]`` and ``theta.2.1`` are entries of an array.

Other spellings are first rewritten with brackets, and the entries are then gathered into arrays.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from analytic.spec import Array
from validation.checks.methods.derived import listed
from validation.targets.stored_draws import StoredDraws

#: The variables that the caller looks for, each with its shape if that is known.
type Sought = Mapping[str, tuple[int, ...] | None]
type Index = tuple[str, ...]

# Stan's tuples put a colon before a slot, and its complex numbers have two parts.
_BRACKETED = re.compile(r"(?=.*\[)([^\[\]]+?) ?((?:\[[^\[\]]*\]|:\d+)+)()")
# R's read.csv turns every bracket, comma and space into a dot.
_DOTTED = re.compile(r"(.*?[^.])((?:\.{1,2}\d+|:\d+)+)\.?(?:(?<=\.)(real|imag))?")
# R's write.csv of an array of iterations, chains and variables; read.csv puts an X before a digit.
_IN_CHAIN = re.compile(r"(?:chain[:.]|X)?([0-9]{1,6})\.(\D.*)")
# ArviZ's to_dataframe, with or without the group; the entry's labels come last.
_TUPLE = re.compile(r"\((?:'(?:posterior|sample_stats)', )?'([^']+)'(, .*)?\)")
_NUMBERS = r"(?:_{0,2}[0-9]+(?:_[0-9]+)*|\([0-9]+(?:, ?[0-9]+)*\))"
_INTEGER = re.compile(r"\d{1,18}", re.ASCII)
_MOST_AXES = 30


def split_name(column: str) -> tuple[str, Index]:
    """Return the variable and the index: ``t.3:1`` is entry 3 of ``t:1``."""
    if match := _BRACKETED.fullmatch(column):
        groups = re.findall(r"\[(.*?)\]", match[2], re.DOTALL)
        index = [label.strip(" '\"") for group in groups for label in group.split(",")]
    elif match := _DOTTED.fullmatch(column):
        index = re.findall(r"\.(\d+)", match[2])
    else:
        return column, ()
    slots = "".join(re.findall(r":\d+", re.sub(r"\[.*?\]", "", match[2])))
    return f"{match[1]}{slots}{f'.{match[3]}' if match[3] else ''}", tuple(index)


def _axes_of(indices: Collection[Index]) -> list[list[str]] | None:
    """Return each axis's labels, or None unless the indices fill an array exactly once.

    Integers are sorted, and other labels stay in the order in which they first occur.
    """
    if len({len(index) for index in indices}) > 1 or len(set(indices)) < len(indices):
        return None
    axes = [list(dict.fromkeys(labels)) for labels in zip(*indices, strict=True)]
    if not 0 < len(axes) <= _MOST_AXES or prod(map(len, axes)) != len(indices):
        return None
    return [sorted(axis, key=int) if all(map(_INTEGER.fullmatch, axis)) else axis for axis in axes]


def _first_count(labels: Sequence[str]) -> int | None:
    """Return 0 or 1 if the labels count from there without a gap."""
    counts = [int(label) if _INTEGER.fullmatch(label) else None for label in labels]
    return next((k for k in (0, 1) if counts == list(range(k, k + len(labels)))), None)


def gathered(columns: Mapping[str, Array], sought: Sought, notes: list[str]) -> StoredDraws:
    """Columns have the axes chain and draw. One that is sought by its own name also stays."""
    columns = _with_brackets(columns, sought, notes)
    members: dict[str, list[tuple[Index, str]]] = defaultdict(list)
    for column in columns:
        name, index = split_name(column)
        members[name].append((index, column))
    arrays, labels = dict[str, Array](), dict[str, dict[int, list[str]]]()
    from_one, loose, by_label = list[str](), list[str](), list[str]()
    for name, own in members.items():
        axes = _axes_of([index for index, _ in own])
        firsts = [_first_count(axis) for axis in axes or ()]
        named = {column: columns[column] for _, column in own if column in sought}
        # A lone sigma.2 is a name, and no entry.
        if axes is None or (len(own) == 1 and None in firsts) or len(named) == len(own):
            arrays |= {column: columns[column] for _, column in own}
            loose += [name] if len(own) > max(len(named), 1) else []
            continue
        column_at = dict(own)
        entries = np.stack([columns[column_at[index]] for index in product(*axes)], axis=-1)
        arrays |= {name: entries.reshape(*entries.shape[:2], *map(len, axes)), **named}
        labels[name] = {k: axis for k, axis in enumerate(axes) if firsts[k] is None}
        from_one += [name] if 1 in firsts else []
        by_label += [f"{name} ({listed(axis, 4)})" for axis in labels[name].values()]
    if from_one:
        notes.append(f"the draws count the entries of {listed(from_one)} from 1, and checks from 0")
    if by_label:
        notes.append(f"checks count from 0 along these labels of the draws: {listed(by_label, 4)}")
    if loose:
        notes.append(f"the columns of {listed(loose)} fill no array, so each is its own variable")
    return StoredDraws.of_arrays(arrays, labels).noting(*dict.fromkeys(notes))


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


def _with_brackets(
    columns: Mapping[str, Array], sought: Sought, notes: list[str]
) -> dict[str, Array]:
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
