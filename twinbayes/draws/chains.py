"""Sorts a table of draws into chains: a row for each draw, or for each entry of each draw."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from analytic.spec import Array, InputError
from twinbayes.draws.roles import Roles, looks_like_labels
from twinbayes.draws.sample_stats import is_statistic, is_weight
from twinbayes.draws.sheet import Sheet
from validation.checks.methods.derived import listed
from validation.targets.stored_draws import equal_parts

#: One chain's draws in order, by the name of each column.
type Chain = Mapping[str, Array]

# R-hat needs a variance in each half of a chain.
_FEWEST_DRAWS = 4


def chains_of(sheet: Sheet, variables: Collection[str], notes: list[str]) -> list[Chain]:
    """`variables` are names that are known to be no chain, iteration or index."""
    roles = Roles.of(sheet, variables)
    if roles.warm_up and (flags := sheet.numbers(roles.warm_up) == 1).any():
        notes.append(f"{sheet.source}: left out {flags.sum():,} rows marked {roles.warm_up!r}")
        sheet = sheet.take(~flags)
        if not len(sheet.rows):
            raise InputError(f"{sheet.source} has only warm-up draws")
    if not roles.step and sheet.row_names is None:
        notes.append(f"{sheet.source} has no iteration column, so its rows were taken in order")
    pieces = _by_variable(sheet, roles) if roles.variable else [sheet]
    frames = [_by_draw(piece, roles, variables, notes) for piece in pieces]
    return in_order(frames, sheet.source, notes)


def _by_variable(sheet: Sheet, roles: Roles) -> list[Sheet]:
    """Cut the long form into a table for each variable, whose first column has its values.

    A column of the sampler's statistics or of weights repeats them for each, and makes one more.
    """
    assert roles.variable
    assert roles.value
    codes, names = sheet.labels(roles.variable)
    sheet.refuse(roles.variable, codes < 0, "is no variable's name")
    if clashes := set(names) & (sheet.columns.keys() - {roles.variable, roles.value}):
        raise InputError(f"{sheet.source}: {min(clashes)!r} names both a variable and a column")
    recorded = [name for name in sheet.columns if is_statistic(name) or is_weight(name)]
    recorded = [name for name in recorded if name not in roles.others]
    values, rest = sheet.numbers(roles.value), sheet.without(roles.variable, roles.value, *recorded)
    rows_of = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    parts = [(name, values, rows) for name, rows in zip(names, rows_of, strict=True)]
    parts += [(name, sheet.numbers(name), rows_of[0]) for name in recorded]
    return [
        Sheet(sheet.source, {name: cells[rows], **rest.take(rows).columns}, sheet.rows[rows])
        for name, cells, rows in parts
    ]


def _by_draw(
    sheet: Sheet, roles: Roles, variables: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """Return a row for each chain and iteration, and a column for each entry."""
    rest = sheet.without(*roles.others)
    names = list(rest.columns)
    # Stan's step size is the same throughout a chain, and yet is no label.
    unknown = [n for n in names[bool(roles.variable) :] if not (n in variables or is_statistic(n))]
    keys = _keys(sheet, roles, unknown, notes)
    draw_of_row, draws = keys.factorize()
    indices = _index_columns(rest, draw_of_row, unknown) if roles.chain else []
    held = names[:1] if roles.variable else [name for name in names if name not in indices]
    if texts := [name for name in held if rest.is_text(name)]:
        notes.append(f"{sheet.source}: left out {listed(texts)}, with text in place of numbers")
    values = {name: rest.numbers(name) for name in held if name not in texts}
    if keys.is_unique:
        return pd.DataFrame(values, keys)

    cell_of_row, cells = _combinations(rest, indices)
    places = pd.Index(draw_of_row * len(cells) + cell_of_row)
    if not places.is_unique:
        assert roles.step
        fault = "recurs in its chain" if roles.chain else "recurs, and no column is named .chain"
        sheet.refuse(roles.step, places.duplicated(), fault)
    if len(places) < len(draws) * len(cells):
        raise InputError(f"{sheet.source}: some draws lack a row for some {listed(indices)}")
    notes.append(f"{sheet.source}: the variables are indexed by {listed(indices)}, in that order")
    order, entries = places.argsort(), dict[str, Array]()
    for name, column in values.items():
        entries |= _entries(name, column[order].reshape(len(draws), len(cells)), cells)
    return pd.DataFrame(entries, draws)


def _keys(sheet: Sheet, roles: Roles, unknown: Sequence[str], notes: list[str]) -> pd.MultiIndex:
    """Return each row's chain and iteration."""
    chain = np.full(len(sheet.rows), "1")
    if roles.chain:
        codes, labels = sheet.labels(roles.chain)
        if labels:
            sheet.refuse(roles.chain, codes < 0, "names no chain")
            chain = np.array(labels)[codes]
    if not (roles.chain and roles.step):
        for name in unknown:
            if looks_like_labels(sheet.columns[name][chain == chain[0]]):
                raise InputError(
                    f"{sheet.source}: the column {name!r} labels groups of rows. If they are "
                    "chains, name it .chain; if it is an index, add .chain and .iteration"
                )
    step = sheet.row_names
    if roles.step:
        step = sheet.numbers(roles.step)
        sheet.refuse(roles.step, np.isinf(step) | (step != step.round()), "is no iteration")
    if step is not None and not roles.chain and (runs := _restarts(step)) is not None:
        notes.append(f"{sheet.source}: a new chain was taken to begin wherever the count restarts")
        chain = runs.astype(str)
    if step is not None:
        keys = pd.MultiIndex.from_arrays([chain, step])
        if roles.step or (keys.is_unique and np.isfinite(step).all()):
            return keys
    return pd.MultiIndex.from_arrays([chain, pd.Series(chain).groupby(chain).cumcount() + 1.0])


def _restarts(step: Array) -> Array | None:
    """Number the runs of a count that returns to its start, as where chains were stacked."""
    falls = np.r_[True, np.diff(step) <= 0]
    runs = falls.cumsum()
    stacked = runs[-1] > 1 and np.all(step[falls] == step[0]) and np.bincount(runs)[1:].min() > 1
    return runs if stacked else None


def _index_columns(sheet: Sheet, draw_of_row: Array, names: Sequence[str]) -> list[str]:
    """Return the columns that tell a draw's rows apart, and have the same values in every draw."""
    indices, groups, draws = list[str](), draw_of_row, draw_of_row.max() + 1
    for name in names:
        if groups.max() + 1 == len(groups):
            break
        codes, labels = sheet.labels(name)
        everywhere = len(np.unique(draw_of_row * len(labels) + codes)) == draws * len(labels)
        finer = pd.factorize(groups * len(labels) + codes)[0]
        if codes.min() >= 0 and everywhere and finer.max() > groups.max():
            indices, groups = [*indices, name], finer
    return indices


def _combinations(sheet: Sheet, indices: Sequence[str]) -> tuple[Array, list[tuple[str, ...]]]:
    """Return each row's number among the combinations of indices, and those combinations."""
    if not indices:
        return np.zeros(len(sheet.rows), dtype=int), [()]
    texts = [np.array(labels)[codes] for codes, labels in map(sheet.labels, indices)]
    codes, combinations = pd.MultiIndex.from_arrays(texts).factorize()
    return codes, list(combinations)


def _entries(name: str, values: Array, cells: Sequence[tuple[str, ...]]) -> dict[str, Array]:
    """Name a column for each cell, leaving out the indices along which the values only repeat."""

    def firsts(axes: Sequence[int]) -> list[int]:
        seen: dict[tuple[str, ...], int] = {}
        return [seen.setdefault(tuple(cell[a] for a in axes), k) for k, cell in enumerate(cells)]

    axes = list(range(len(cells[0])))
    for axis in reversed(range(len(axes))):
        fewer = [other for other in axes if other != axis]
        if np.array_equal(values, values[:, firsts(fewer)], equal_nan=True):
            axes = fewer
    return {
        f"{name}[{','.join(cells[k][a] for a in axes)}]" if axes else name: values[:, k]
        for k in dict.fromkeys(firsts(axes))
    }


def in_order(frames: Sequence[pd.DataFrame], source: str, notes: list[str]) -> list[Chain]:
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
    return [
        dict(zip(joined.columns, chains[label].to_numpy(float).T, strict=True))
        for label in sorted(chains, key=lambda label: (len(label), label))
    ]


def lengths_of(chains: Sequence[Chain]) -> list[int]:
    return [len(next(iter(chain.values()))) for chain in chains]


def stacked(chains: Sequence[Chain], notes: list[str]) -> dict[str, Array]:
    """Return each column with the axes chain and draw. Unequal chains are joined and divided."""
    names = list(chains[0])
    for chain in chains:
        if odd := chain.keys() ^ set(names):
            raise InputError(f"the chains differ in their columns: only some have {min(odd)!r}")
    if not names:
        raise InputError("there are no draws: no column holds a variable's numbers")
    lengths = lengths_of(chains)
    if min(lengths) < max(lengths):
        unequal = f"the chains have from {min(lengths):,} to {max(lengths):,} draws"
        if min(lengths) < _FEWEST_DRAWS:
            raise InputError(f"{unequal}, and the shortest is too short to compare with the others")
        notes.append(f"{unequal}, so they were joined and tested in parts of equal length")
    parts = equal_parts(sum(lengths), len(chains))
    return {name: np.concatenate([chain[name] for chain in chains])[parts] for name in names}
