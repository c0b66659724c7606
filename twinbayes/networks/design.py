"""Decides each column's kind from a survey of the table."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from analytic.spec import InputError, Leaf, Network, Node, Prior, limits, unknown_name
from twinbayes.networks.options import KIND_OPTIONS, ModelOptions
from twinbayes.tables.cells import label_of
from twinbayes.tables.columns import Chunk
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.schema import Schema, Variable, listed
from twinbayes.tables.survey import (
    MOST_NUMERIC_LEVELS,
    MOST_PLAIN_LEVELS,
    ColumnSurvey,
    Survey,
    Surveyor,
)

# Worth a tenth of an observation about a class's mean, and two about its variance.
_KAPPA, _SHAPE = 0.1, 1.0
# Worth one event in a hundredth of a case.
_COUNT_PRIOR = (1.0, 0.01)
_BIN_DIGITS = 4
_EMPTY = "there are no values"
_TOTALS = {"total", "totals", "grand total", "sum"}


def numeric_prior(mean: float, variance: float) -> tuple[float, ...]:
    """Return a weak prior on the column's own scale, so that its units do not matter."""
    if not variance > 1e-24 * mean**2:
        variance = mean**2 or 1.0
    return float(mean), _KAPPA, _SHAPE, float(_SHAPE * variance)


@dataclass(frozen=True)
class Design:
    """A schema, the naive network over it, and what the user should know about both."""

    schema: Schema
    naive: Network
    notes: list[str]


def design(data: Dataset, options: ModelOptions, closed: Collection[str] = ()) -> Design:
    """Survey the table and choose its variables. `closed` names those whose levels are final."""
    target, forced = options.target, _forced_kinds(data, options)
    assert target is not None
    names = [n for n in data.first.names if n != options.weight and forced.get(n) != "ignore"]
    wanted = {
        n: {"categorical": "levels", "text": "words"}.get(forced.get(n, ""), "any") for n in names
    }
    survey = _survey(data, options, wanted)
    notes: list[str] = []
    left_out: dict[str, list[str]] = {}
    variables = []
    for name, found in survey.items():
        if reason := _why_left_out(name, found, name in forced, data, options):
            if name == target:
                raise InputError(f"the target {name!r} has no values")
            if found.cells or name not in data.first.unnamed:
                left_out.setdefault(reason, []).append(name)
            continue
        kind = forced.get(name, "numeric" if found.is_numeric else "categorical")
        levels = tuple(map(label_of, options.levels.get(name, ())))
        variable = Variable(name, kind, levels, declared=bool(levels), closed=name in closed)  # type: ignore[arg-type]
        variables.append(variable.grown(found, options.spelling, notes))
        if name not in forced and found.stranger and _mostly_numbers(found):
            notes.append(
                f"{name}: {found.stranger!r} is not a number, so the column is "
                "categorical (see --missing)"
            )
        if name == names[0] and (total := _TOTALS & {x.casefold() for x in variables[-1].levels}):
            notes.append(f"{name}: {total.pop()!r} was read as a level; remove any row of totals")
    notes += [f"left out {listed(columns)}: {reason}" for reason, columns in left_out.items()]
    if len(variables) == 1 and left_out.keys() - {_EMPTY}:
        raise InputError(f"no feature is left: {notes[-1]}")
    if options.bins:
        variables = _binned(data, options, variables, survey, options.bins)
    schema = Schema(tuple(variables), target, options.weight, options.spelling)
    _check_target(schema, survey[target], notes)
    if numeric := [
        v.name for v in variables if v.kind in ("numeric", "binned") and v.name not in forced
    ]:
        notes.append(f"read as numeric: {listed(numeric)}")
    return Design(schema, _naive(schema, survey, options), [*gap_notes(survey), *notes])


def _mostly_numbers(found: ColumnSurvey) -> bool:
    many = len(found.labels or ()) > MOST_NUMERIC_LEVELS
    return found.numbers.count > found.cells * (0.5 if found.fractional or many else 0.9)


def _forced_kinds(data: Dataset, options: ModelOptions) -> dict[str, str]:
    given = [(name, kind) for kind in KIND_OPTIONS for name in getattr(options, kind)]
    given += [(name, "categorical") for name in (*options.levels, options.target)]
    given += [(name, "numeric") for name in options.numeric_prior]
    given += [(options.weight, "weight")] if options.weight else []
    forced: dict[str, str] = {}
    names = set(data.first.names)
    for name, kind in given:
        if name not in names:
            raise unknown_name(f"column of {data.first.source}:", name, data.first.names)
        if forced.setdefault(name, kind) != kind:
            other = "the target" if name == options.target and kind == "categorical" else kind
            raise InputError(f"{name!r} cannot be both {forced[name]} and {other}")
    return forced


def _survey(data: Dataset, options: ModelOptions, wanted: Mapping[str, str]) -> Survey:
    surveyor = Surveyor(wanted, options.spelling, options.weight)
    survey = data.reduce("Surveying", surveyor, surveyor.add)
    # A column that looked numeric until a late chunk has forgotten its levels.
    late = [
        n
        for n, s in survey.items()
        if s.labels is None and s.stranger is not None and s.numbers.count
    ]
    if late := [name for name in late if wanted[name] == "any"]:
        survey |= _survey(data, options, dict.fromkeys(late, "levels"))
    return survey


def _why_left_out(
    name: str, found: ColumnSurvey, forced: bool, data: Dataset, options: ModelOptions
) -> str | None:
    if not found.cells and not found.labels and name not in options.levels:
        return _EMPTY
    if forced:
        return "there are no words" if name in options.text and found.labels == {} else None
    if name in data.first.unnamed:
        return "there is no name in the header"
    if found.is_row_number:
        return "these are row numbers (--numeric keeps a column)"
    if found.is_numeric or found.declared:
        return None
    stranger = (
        f", and {found.stranger!r} is not a number" if found.numbers.count > found.cells / 2 else ""
    )
    if found.labels is None or len(found.labels) > limits.LEVELS.most:
        return f"there are over {limits.LEVELS.most:,} levels, the limit{stranger}"
    if len(found.labels) > max(MOST_PLAIN_LEVELS, found.cells / 2):
        return f"most values differ, as names do{stranger} (--text or --categorical keeps a column)"
    return None


def _check_target(schema: Schema, found: ColumnSurvey, notes: list[str]) -> None:
    classes = schema.variable(schema.target).levels
    if len(classes) == 1:
        notes.append(f"there is only one class, {classes[0]!r}, so its probability is always 1")
    elif len(classes) > max(MOST_PLAIN_LEVELS, found.cells / 2):
        notes.append(
            f"the target has {len(classes):,} classes in {found.cells:,} rows; is it a class?"
        )


def gap_notes(survey: Survey) -> list[str]:
    gaps = sum((found.gaps for found in survey.values() if found.cells), Counter[str]())
    spelled = ", ".join(
        f"{count:,} {repr(text) if text else 'empty'}" for text, count in gaps.items()
    )
    return [f"{gaps.total():,} missing cell(s): {spelled}"] if gaps else []


def _naive(schema: Schema, survey: Survey, options: ModelOptions) -> Network:
    nodes, leaves = [], []
    for variable in schema.variables:
        name = variable.name
        if variable.is_node:
            nodes.append(
                Node(name, variable.levels, () if name == schema.target else (schema.target,))
            )
        elif variable.kind == "numeric":
            leaves.append(Leaf(name, "numeric", _prior_of(name, survey[name], options)))
        elif variable.kind == "counts":
            leaves.append(Leaf(name, "counts", _COUNT_PRIOR))
        else:
            plug_in = options.text_predictive == "plug-in"
            leaves.append(Leaf(name, "text", words=variable.levels, plug_in=plug_in))
    return Network(tuple(nodes), schema.target, Prior.parse(options.prior or "k2"), tuple(leaves))


def _prior_of(name: str, found: ColumnSurvey, options: ModelOptions) -> tuple[float, ...]:
    if name in options.numeric_prior:
        given = options.numeric_prior[name]
        if len(given) != 2 or not 0 < given[1] < np.inf or not np.isfinite(given[0]):
            raise InputError(f"the prior of {name!r} needs a mean and a positive sd")
        return numeric_prior(given[0], given[1] ** 2)
    moments = found.weighted
    if not np.isfinite(moments.scatter[0, 0]):
        raise InputError(f"{name!r} has numbers too large to square")
    return numeric_prior(moments.mean[0], moments.scatter[0, 0] / (moments.count or 1))


def _binned(
    data: Dataset, options: ModelOptions, variables: list[Variable], survey: Survey, bins: int
) -> list[Variable]:
    """Cut each numeric column where its rounded values reach equal shares of the rows."""
    numeric = [variable for variable in variables if variable.kind == "numeric"]
    reader = Schema(tuple(numeric), "", options.weight, options.spelling)
    lows = {variable.name: survey[variable.name].low for variable in numeric}
    histogram = data.reduce("Binning", partial(_histogram, reader, lows))
    cut = {}
    for name, low in lows.items():
        offsets, weights = np.array(
            sorted((k[1], w) for k, w in histogram.items() if k[0] == name)
        ).T
        ends = np.searchsorted(weights.cumsum(), weights.sum() * np.arange(1, bins) / bins - 1e-9)
        edges = {
            float(f"{low + offsets[end]:.12g}")
            for end in np.minimum(ends, len(offsets) - 2)
            if end >= 0
        }
        cut[name] = Variable.binned(name, sorted(edges))
    return [cut.get(variable.name, variable) for variable in variables]


def _histogram(
    reader: Schema, lows: Mapping[str, float], chunk: Chunk
) -> Counter[tuple[str, float]]:
    """Rounding the distance from the minimum bounds the memory, whatever the number of rows."""
    rows, histogram = reader.code_training(chunk), Counter[tuple[str, float]]()
    for name, low in lows.items():
        seen = ~np.isnan(rows.columns[name])
        offsets = rows.columns[name][seen] - low
        unit = 10 ** (np.floor(np.log10(np.where(offsets > 0, offsets, 1))) + 1 - _BIN_DIGITS)
        values, which = np.unique(np.round(offsets / unit) * unit, return_inverse=True)
        weights = np.bincount(which, None if rows.weights is None else rows.weights[seen])
        histogram.update(
            {(name, value): weight for value, weight in zip(values, weights, strict=True)}
        )
    return histogram


def grow(schema: Schema, data: Dataset) -> tuple[Schema, list[str]]:
    """Return the schema with the levels and words of further rows, keeping every kind."""
    wanted = {
        v.name: {"categorical": "levels", "text": "words"}.get(v.kind, "any")
        for v in schema.variables
    }
    surveyor = Surveyor(wanted, schema.spelling, schema.weight, schema.features)
    survey = data.reduce("Surveying", surveyor, surveyor.add)
    notes = gap_notes(survey)
    if absent := [name for name in schema.features if name not in survey]:
        notes.append(f"treated as unobserved, since the table lacks them: {listed(absent)}")
    if extra := [
        n
        for n in data.first.names
        if n not in schema.by_name and n != schema.weight and n not in data.first.unnamed
    ]:
        notes.append(f"left out {listed(extra)}: the model has no such column")
    variables = []
    for variable in schema.variables:
        found = survey.get(variable.name)
        variables.append(variable.grown(found, schema.spelling, notes) if found else variable)
        added = [level for level in variables[-1].levels if variable.find([level], None) == [-1]]
        if added and variable.kind == "categorical":
            notes.append(f"{variable.name}: new level {listed(added)}")
    return replace(schema, variables=tuple(variables)), notes
