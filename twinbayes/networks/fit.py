"""Fits and updates a model from tables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from analytic.spec import MISSING, InputError, Rows, unknown_name
from twinbayes.advice import advised
from twinbayes.networks import design as kinds
from twinbayes.networks import screening
from twinbayes.networks.design import Design
from twinbayes.networks.model import Model
from twinbayes.networks.options import KIND_OPTIONS, ModelOptions
from twinbayes.networks.record import Fit, learn
from twinbayes.networks.tally import Tally
from twinbayes.tables.columns import Chunk, ReadOptions
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.opening import parts_of
from twinbayes.tables.schema import Schema, listed
from validation.core.settings import Progress, silent


@dataclass(frozen=True)
class CodedSource:
    schema: Schema
    data: Dataset

    def reduce[Total](self, stage: str, function: Callable[[Rows], Total]) -> Total:
        return self.data.reduce(stage, partial(_coded, self.schema, function))

    def head(self, size: int) -> Rows:
        rows = Rows(0, {})
        for chunk in self.data.chunks("Screening"):
            rows += self.schema.code_training(chunk.without_blanks().take(slice(size - rows.size)))
            if rows.size >= size:
                break
        return rows


def _coded[Total](schema: Schema, function: Callable[[Rows], Total], chunk: Chunk) -> Total:
    return function(schema.code_training(chunk))


@contextmanager
def open_data(
    data: Any, reading: ReadOptions, scheduler: Any = None, progress: Progress = silent
) -> Iterator[Dataset]:
    """Open tables for reading here, or on a Dask cluster."""
    if scheduler is None and not type(data).__module__.startswith("dask"):
        yield Dataset(parts_of(data, reading), progress)
        return
    from twinbayes.tables import cluster

    with cluster.dataset(data, reading, scheduler, progress) as dataset:
        yield dataset


def resolved(options: ModelOptions) -> ModelOptions:
    """Fill in what a network file says, and the names that the header must have."""
    if options.network:
        from twinbayes.networks.network_file import NetworkFile

        written = NetworkFile.read(options.network)
        options = replace(
            options, target=options.target or written.target, prior=options.prior or written.prior
        )
    if options.target is None:
        raise InputError("name the column to predict with --target")
    return replace(options, reading=replace(options.reading, expected=(options.target,)))


def design(data: Dataset, options: ModelOptions) -> Design:
    """Return the schema, and the network to start from: the naive one, or a file's."""
    if not options.network:
        return kinds.design(data, options)
    from twinbayes.networks.network_file import NetworkFile

    written, columns = NetworkFile.read(options.network), data.first.names
    for name in written.observed:
        if name in options.ignore:
            raise InputError(f"{name!r} cannot be ignored, since the network names it")
        if name not in columns:
            raise InputError(
                f"{unknown_name('column', name, columns)} (a node that is no "
                "column needs hidden = true)"
            )
    for name in (written.nodes.keys() - written.observed) & (set(columns) - set(options.ignore)):
        raise InputError(f"the node {name!r} is hidden, but the table has it; --ignore the column")
    named = {
        options.target,
        options.weight,
        *(n for kind in KIND_OPTIONS for n in getattr(options, kind)),
    }
    others = [
        n
        for n in columns
        if n not in written.nodes and n not in named and written.other_columns == "ignore"
    ]
    if written.other_columns == "ignore" and options.target not in written.nodes:
        raise unknown_name("node for the target:", options.target, written.nodes)
    declared = {
        name: node.states for name in written.observed if (node := written.nodes[name]).states
    }
    parents = {parent for node in written.nodes.values() for parent in node.parents}
    categorical = (written.closed | (set() if options.bins else parents)) & set(written.observed)
    options = replace(
        options,
        ignore=(*options.ignore, *others),
        categorical=(*options.categorical, *categorical),
        levels={**options.levels, **declared},
    )
    found = kinds.design(data, options, closed=declared)
    variables = tuple(
        replace(v, closed=True) if v.name in written.closed else v for v in found.schema.variables
    )
    notes = [f"left out, since the network does not name them: {listed(others)}"] * bool(others)
    return Design(
        replace(found.schema, variables=variables),
        written.over(found.naive),
        [*found.notes, *notes],
    )


def refuse_unused(options: ModelOptions) -> None:
    for name, structures in options.unused().items():
        raise InputError(f"--{name.replace('_', '-')} applies to {' or '.join(structures)} only")


@advised()
def fit(data: Any, *, scheduler: Any = None, progress: Progress = silent, **options: Any) -> Model:
    """Fit a Bayesian network classifier.

    Parameters
    ----------
    data
        A pandas or Dask DataFrame, a table file, a folder of Parquet files, or a list of files.
    scheduler
        ``"local"``, the address of a Dask scheduler, or a Dask client, to count in parallel.
    **options
        The model options of the command line, such as ``target``, ``structure`` and ``prior``.
    """
    chosen = resolved(ModelOptions.of(options))
    with open_data(data, chosen.reading, scheduler, progress) as dataset:
        return fit_dataset(dataset, chosen)


def fit_dataset(data: Dataset, options: ModelOptions, *, screen: bool = True) -> Model:
    refuse_unused(options)
    found = design(data, options)
    source, notes = CodedSource(found.schema, data), found.notes
    fitted = learn(found.naive, source, options, notes, progress=data.progress)
    pairs = screening.counted_twice(fitted.network, source.head(screening.ROWS)) if screen else ()
    return Model(found.schema, fitted, pairs, (*data.notes, *notes))


def update_dataset(model: Model, data: Dataset, *, screen: bool = True) -> Model:
    weight = model.schema.weight if model.schema.weight in data.first.names else None
    schema, notes = kinds.grow(replace(model.schema, weight=weight), data)
    if weight != model.schema.weight:
        notes.append(f"the table has no column {model.schema.weight!r}, so each row counts once")
    levels = {variable.name: variable.levels for variable in schema.variables}
    old = model.fit
    networks = [member.network.grown(levels) for member in old.tally.members]
    grown = replace(
        old.tally,
        members=tuple(
            member.grown(new) for member, new in zip(old.tally.members, networks, strict=True)
        ),
        incomplete=_recoded(old.tally.incomplete, model.schema, schema),
    )
    source: CodedSource = CodedSource(schema, data)
    tally = grown + source.reduce("Counting", partial(Tally.of, networks, old.keeps_incomplete))
    # Hidden states keep their meaning only if EM goes on from where it stopped.
    hidden = old.solver == "em" and any(node.hidden for node in old.network.nodes)
    start = old.estimates[0].grown(networks[0]) if hidden else None
    fitted: Fit = replace(old, tally=tally).solved(notes, start, progress=data.progress)
    if fitted.quality == "approximate":
        notes.append(
            "this update is not exact: the incomplete rows, old and new, were fitted again"
        )
    pairs = screening.counted_twice(fitted.network, source.head(screening.ROWS)) if screen else ()
    schema = replace(schema, weight=model.schema.weight)
    return Model(
        schema, fitted, screening.strongest(pairs, model.counted_twice), (*data.notes, *notes)
    )


def _recoded(rows: Rows, old: Schema, new: Schema) -> Rows:
    columns = dict(rows.columns)
    for name, column in rows.columns.items():
        moved = np.array([*new.variable(name).find(old.variable(name).levels, None), MISSING])
        if old.variable(name).is_node:
            columns[name] = moved[column]
        elif column.ndim == 2:
            shape = rows.size, len(new.variable(name).levels)
            columns[name] = type(column)((column.data, moved[column.indices], column.indptr), shape)
    return replace(rows, columns=columns)
