"""Adds rows to a fitted model, whose column kinds, bins and structure stay as they are."""

from dataclasses import replace
from functools import partial

import numpy as np

from analytic.spec import MISSING, InputError, Rows
from twinbayes.arguments import Scheduler, TableData
from twinbayes.networks import screening
from twinbayes.networks.design import gap_notes
from twinbayes.networks.record import ModelRecord
from twinbayes.networks.solve import solve
from twinbayes.networks.tally import Tally
from twinbayes.networks.training import CodedSource
from twinbayes.notes import LEFT_OUT, Note
from twinbayes.tables.cluster import open_data
from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.schema import COLUMN_KINDS, Schema, listed
from twinbayes.tables.survey import Surveyor, decimal_of
from validation.core.settings import Progress, silent

_NOT_EXACT = "this update is not exact: the incomplete rows, old and new, were fitted again"


def update_model(
    model: ModelRecord,
    data: TableData,
    reading: ReadOptions,
    scheduler: Scheduler = None,
    progress: Progress = silent,
    *,
    screen: bool = True,
) -> ModelRecord:
    old = model.fit
    old.require_rows("update", "Fit all the rows again, with --keep-rows for later updates")
    with open_data(data, model.schema.reading(reading), scheduler, progress) as dataset:
        weight = model.schema.weight
        shown = weight if weight in dataset.first.names else None
        schema, notes = _grown_schema(replace(model.schema, weight=shown), dataset)
        if shown != weight:
            if others := _other_columns(schema, dataset):
                raise InputError(
                    f"the model's rows are weighted by {weight!r}, which {dataset.first.source} "
                    f"lacks. If the weights are among {listed(others)}, name them {weight!r} in "
                    "every table; if each row counts once, add that column with 1 in each row"
                )
            notes.append(f"the table has no column {weight!r}, so each row counts once")
        source, tally = CodedSource(schema, dataset), _grown_tally(old.tally, model.schema, schema)
        networks = [member.network for member in tally.members]
        count = partial(Tally.of, networks, old.method != "counts")
        tally += source.reduce("Counting", count)
        # Hidden states keep their meaning only if EM goes on from where it stopped.
        hidden = old.solver == "em" and any(node.hidden for node in old.network.nodes)
        start = old.estimates[0].grown(networks[0]) if hidden else None
        fit, solving_notes = solve(replace(old, tally=tally), start, progress)
        pairs = screening.counted_twice(fit.network, source) if screen else ()
    notes = [*dataset.notes, *notes, *solving_notes]
    if fit.quality == "approximate":
        notes.append(_NOT_EXACT)
    pairs = screening.strongest(pairs, model.counted_twice)
    return ModelRecord(replace(schema, weight=weight), fit, pairs, tuple(notes))


def _grown_schema(schema: Schema, data: Dataset) -> tuple[Schema, list[str]]:
    """Return the schema with the levels and words of further rows, keeping every kind."""
    wanted = {name: COLUMN_KINDS[v.kind].surveyed_for for name, v in schema.by_name.items()}
    surveyor = Surveyor(wanted, schema.spelling, schema.weight, schema.features)
    survey = data.reduce("Surveying", surveyor, surveyor.add)
    notes = []
    if absent := [name for name in schema.features if name not in survey]:
        notes.append(f"treated as unobserved, since the table lacks them: {listed(absent)}")
    if extra := _other_columns(schema, data):
        notes.append(Note.of(LEFT_OUT, f"left out {listed(extra)}: the model has no such column"))
    variables = []
    for variable in schema.variables:
        column = survey.get(variable.name)
        variables.append(variable.grown(column, schema.spelling, notes) if column else variable)
        added = [x for x in variables[-1].levels if variable.find([x], None) == [MISSING]]
        if added and variable.is_node:
            notes.append(f"{variable.name}: new level {listed(added)}")
    grown = replace(
        schema, variables=tuple(variables), decimal=schema.decimal or decimal_of(survey)
    )
    return grown, [*gap_notes(survey, grown), *notes]


def _other_columns(schema: Schema, data: Dataset) -> list[str]:
    known = {*schema.by_name, schema.weight, *data.first.unnamed}
    return [name for name in data.sources if name not in known]


def _grown_tally(tally: Tally, old: Schema, new: Schema) -> Tally:
    levels = {variable.name: variable.levels for variable in new.variables}
    members = tuple(member.grown(member.network.grown(levels)) for member in tally.members)
    return replace(tally, members=members, incomplete=_recoded(tally.incomplete, old, new))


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
