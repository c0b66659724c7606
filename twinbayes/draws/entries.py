"""Gathers columns such as ``theta[2,1]`` or ``theta.2.1`` into the arrays that they came from."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from math import prod

import numpy as np

from analytic.spec import Array
from validation.checks.methods.derived import listed
from validation.targets.stored_draws import StoredDraws

type Index = tuple[str, ...]

# Stan's tuples put a colon before a slot, and its complex numbers have two parts.
_BRACKETED = re.compile(r"(?=.*\[)([^\[\]]+?) ?((?:\[[^\[\]]*\]|:\d+)+)()")
# R's read.csv turns every bracket, comma and space into a dot.
_DOTTED = re.compile(r"(.*?[^.])((?:\.{1,2}\d+|:\d+)+)\.?(?:(?<=\.)(real|imag))?")
_WHOLE = re.compile(r"\d{1,18}", re.ASCII)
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


def axes_of(indices: Collection[Index]) -> list[list[str]] | None:
    """Return each axis's labels, or None unless the indices fill an array exactly once.

    Whole numbers are sorted, and other labels stay in the order in which they first occur.
    """
    if len({len(index) for index in indices}) > 1 or len(set(indices)) < len(indices):
        return None
    axes = [list(dict.fromkeys(labels)) for labels in zip(*indices, strict=True)]
    if not 0 < len(axes) <= _MOST_AXES or prod(map(len, axes)) != len(indices):
        return None
    return [sorted(axis, key=int) if all(map(_WHOLE.fullmatch, axis)) else axis for axis in axes]


def first_count(labels: Sequence[str]) -> int | None:
    """Return 0 or 1 if the labels count from there without a gap."""
    counts = [int(label) if _WHOLE.fullmatch(label) else None for label in labels]
    return next((k for k in (0, 1) if counts == list(range(k, k + len(labels)))), None)


def gathered(
    columns: Mapping[str, Array], variables: Collection[str], notes: list[str]
) -> StoredDraws:
    """Columns have the axes chain and draw. One that `variables` names also stays as it is."""
    members: dict[str, list[tuple[Index, str]]] = defaultdict(list)
    for column in columns:
        name, index = split_name(column)
        members[name].append((index, column))
    arrays, labels = dict[str, Array](), dict[str, dict[int, list[str]]]()
    from_one, loose, by_label = list[str](), list[str](), list[str]()
    for name, own in members.items():
        axes = axes_of([index for index, _ in own])
        firsts = [first_count(axis) for axis in axes or ()]
        named = {column: columns[column] for _, column in own if column in variables}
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
