"""Adds rows to a fitted model, whose column kinds, bins and structure stay as they are."""

from dataclasses import replace
from functools import partial

import numpy as np

from analytic.spec import MISSING, InputError
from twinbayes.arguments import Scheduler, TableData
from twinbayes.networks.design import LEFT_OUT, gap_notes
from twinbayes.networks.fit import CodedSource
from twinbayes.networks.record import ModelRecord, Tally
from twinbayes.networks.solve import solve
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
        schema, notes = _grown_schema(model.schema, dataset)
        source, tally = CodedSource(schema, dataset), _grown_tally(old.tally, model.schema, schema)
        networks = [member.network for member in tally.members]
        tally += source.reduce("Counting", partial(Tally.of, networks, old.method))
        # Hidden states keep their meaning only if EM goes on from where it stopped.
        hidden = old.solver == "em" and any(node.hidden for node in old.network.nodes)
        start = old.estimates[0].grown(networks[0]) if hidden else None
        fit, solving_notes = solve(replace(old, tally=tally), start, progress)
        pairs = source.screened(fit.network, model.counted_twice) if screen else model.counted_twice
    notes = [*dataset.notes, *notes, *solving_notes]
    if fit.quality == "approximate":
        notes.append(_NOT_EXACT)
    return ModelRecord(replace(schema, weight=model.schema.weight), fit, pairs, tuple(notes))


def _grown_schema(schema: Schema, data: Dataset) -> tuple[Schema, list[str]]:
    """Return the schema of further rows: with their levels and words, and any weight they have."""
    weight = schema.weight
    schema = schema if weight in data.first.names else replace(schema, weight=None)
    wanted = {name: COLUMN_KINDS[v.kind].surveyed_for for name, v in schema.by_name.items()}
    surveyor = Surveyor(wanted, schema.spelling, schema.weight, schema.features)
    survey = data.reduce("Surveying", surveyor, surveyor.add)
    notes = []
    if absent := [name for name in schema.features if name not in survey]:
        notes.append(f"treated as unobserved, since the table lacks them: {listed(absent)}")
    known = {*schema.by_name, schema.weight, *data.first.unnamed}
    if extra := [name for name in data.sources if name not in known]:
        notes.append(f"{LEFT_OUT} {listed(extra)}: the model has no such column")
    variables = []
    for variable in schema.variables:
        column = survey.get(variable.name)
        variables.append(variable.grown(column, schema.spelling, notes) if column else variable)
        added = [x for x in variables[-1].levels if variable.find([x], None) == [MISSING]]
        if added and variable.is_node:
            notes.append(f"{variable.name}: new level {listed(added)}")
    if weight != schema.weight:
        if extra:
            raise InputError(
                f"the model's rows are weighted by {weight!r}, which {data.first.source} "
                f"lacks. If the weights are among {listed(extra)}, name them {weight!r} in "
                "every table; if each row counts once, add that column with 1 in each row"
            )
        notes.append(f"the table has no column {weight!r}, so each row counts once")
    grown = replace(
        schema, variables=tuple(variables), decimal=schema.decimal or decimal_of(survey)
    )
    return grown, [*gap_notes(survey, grown), *notes]


def _grown_tally(tally: Tally, old: Schema, new: Schema) -> Tally:
    """Move the counts, and the codes of the incomplete rows, to the levels of the new schema."""
    levels = {variable.name: variable.levels for variable in new.variables}
    members = tuple(member.grown(member.network.grown(levels)) for member in tally.members)
    columns = dict(tally.incomplete.columns)
    for name, column in tally.incomplete.columns.items():
        moved = np.array([*new.variable(name).find(old.variable(name).levels, None), MISSING])
        if old.variable(name).is_node:
            columns[name] = moved[column]
        elif column.ndim == 2:
            shape = column.shape[0], len(levels[name])
            columns[name] = type(column)((column.data, moved[column.indices], column.indptr), shape)
    return replace(tally, members=members, incomplete=replace(tally.incomplete, columns=columns))
