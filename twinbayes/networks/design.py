"""Decides from a survey of the table each column's kind, bins and prior, and the first network."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from analytic.families.statistics import Scatter
from analytic.spec import InputError, Leaf, Network, limits, require_known, unknown_name
from twinbayes.networks.network_file import NetworkFile
from twinbayes.networks.options import KIND_OPTIONS, ModelOptions
from twinbayes.tables.cells import Spelling, label_of
from twinbayes.tables.columns import Chunk
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.schema import COLUMN_KINDS, KindName, Schema, Variable, listed
from twinbayes.tables.survey import (
    MOST_PLAIN_LEVELS,
    ColumnSurvey,
    Listing,
    Survey,
    Surveyor,
    decimal_of,
)

# A numeric feature's prior: worth a tenth of an observation about the mean, two about the variance.
_KAPPA, _SHAPE = 0.1, 1.0
# A count's Gamma prior, as shape and rate: worth one event in a hundredth of a case.
_COUNT_PRIOR = (1.0, 0.01)
# A variance below this share of the squared mean is rounding error in a constant column.
_CONSTANT = 1e-24
_BIN_DIGITS = 4
# A share of the weight that is reached exactly must not be missed through rounding.
_SHARE_SLACK = 1e-9
_EMPTY = "there are no values"
#: How a note begins if it says that columns were not used.
LEFT_OUT = "left out"

#: The weight of the rows, by column and by distance from its minimum.
type Histogram = Counter[tuple[str, float]]


@dataclass(frozen=True)
class Design:
    """A schema, the naive or written network over it, and what the user should know about both."""

    schema: Schema
    network: Network
    notes: list[str]


def design(data: Dataset, options: ModelOptions, closed: Collection[str] = ()) -> Design:
    """Survey the table and choose its variables. `closed` names those whose levels are final."""
    target, forced = options.target, _forced_kinds(data, options)
    assert target is not None
    names = [n for n in data.first.names if n != options.weight and forced.get(n) != "ignore"]
    wanted = {n: COLUMN_KINDS[forced[n]].surveyed_for if n in forced else "any" for n in names}
    survey = _survey(data, options, wanted)
    _require_same_columns(data, options.ignore)
    notes: list[str] = []
    left_out: dict[str, list[str]] = {}
    variables = []
    for name, column in survey.items():
        if name not in forced and name not in data.first.unnamed and column.has_stray_words:
            data.reduce("Surveying", partial(_refuse_words, name, options.spelling))
        if reason := _why_left_out(name, column, name in forced, data, options):
            if name == target:
                raise InputError(f"the target {name!r} has no values")
            if column.cells or name not in data.first.unnamed:
                left_out.setdefault(reason, []).append(name)
            continue
        kind = cast(KindName, forced.get(name, "numeric" if column.is_numeric else "categorical"))
        levels = tuple(map(label_of, options.levels.get(name, ())))
        variable = Variable(name, kind, levels, declared=bool(levels), closed=name in closed)
        variable = variable.grown(column, options.spelling, notes)
        is_guess = name not in forced and column.non_number is None and not column.declared
        variables.append(replace(variable, guessed=is_guess and variable.is_node))
    notes += [f"{LEFT_OUT} {listed(columns)}: {reason}" for reason, columns in left_out.items()]
    if len(variables) == 1 and left_out.keys() - {_EMPTY}:
        causes = (f"left out {', '.join(map(repr, of))}: {why}" for why, of in left_out.items())
        raise InputError(f"no feature is left: {'; '.join(causes)}")
    guessed_numeric = [v.name for v in variables if not v.is_node and v.name not in forced]
    if options.bins:
        variables = _binned(data, options, variables, survey, options.bins)
    decimal = decimal_of(survey) or options.reading.decimal
    schema = Schema(tuple(variables), target, options.weight, options.spelling, decimal)
    _check_target(schema, survey[target], notes)
    notes += _constant_notes(schema, survey, options)
    if guessed_numeric:
        notes.append(f"read as numeric: {listed(guessed_numeric)}")
    return Design(schema, _naive(schema, survey, options), [*gap_notes(survey, schema), *notes])


def design_for_file(data: Dataset, options: ModelOptions, written: NetworkFile) -> Design:
    """Design the columns as a network file needs them, and start from its network."""
    _require_columns(written, data.first.names, options)
    others = []
    if written.other_columns == "ignore":
        named = {options.target, *options.columns, *written.nodes}
        others = [name for name in data.first.names if name not in named]
    states = {name: node.states for name, node in written.nodes.items() if not node.hidden}
    declared = {name: levels for name, levels in states.items() if levels}
    # A parent needs states, which a numeric column has only if it is binned.
    parents = {parent for node in written.nodes.values() for parent in node.parents}
    categorical = (written.closed | (set() if options.bins else parents)) & states.keys()
    options = replace(
        options,
        ignore=(*options.ignore, *others),
        categorical=(*options.categorical, *categorical),
        levels={**options.levels, **declared},
    )
    naive = design(data, options, closed=declared)
    final, columns = written.closed, naive.schema.variables
    variables = tuple(replace(v, closed=True) if v.name in final else v for v in columns)
    if others:
        naive.notes.append(f"{LEFT_OUT}, since the network does not name them: {listed(others)}")
    schema = replace(naive.schema, variables=variables)
    return Design(schema, written.over(naive.network), naive.notes)


def _require_columns(written: NetworkFile, columns: Sequence[str], options: ModelOptions) -> None:
    for name, node in written.nodes.items():
        if node.hidden and name in columns and name not in options.ignore:
            problem = f"the node {name!r} is hidden, but the table has it"
            raise InputError(f"{problem}; --ignore the column")
        if not node.hidden and name in options.ignore:
            raise InputError(f"{name!r} cannot be ignored, since the network names it")
        if not node.hidden and name not in columns:
            unknown = unknown_name("column", name, columns)
            raise InputError(f"{unknown} (a node that is no column needs hidden = true)")
    if written.other_columns == "ignore" and options.target not in written.nodes:
        raise unknown_name("node for the target:", options.target, written.nodes)


def _require_same_columns(data: Dataset, ignored: Sequence[str]) -> None:
    require_known(f"column of {data.first.source}:", ignored, data.sources)
    known = {*data.first.names, *ignored}
    if late := [name for name in data.sources if name not in known]:
        raise InputError(
            f"{data.sources[late[0]]} has the column {late[0]!r}, which {data.first.source} lacks. "
            "Give the tables the same columns, or --ignore it"
        )


def _refuse_words(name: str, spelling: Spelling, chunk: Chunk) -> int:
    column = chunk.columns[name]
    rule = "not a number, in a column of numbers. Correct it, or give --missing or --categorical"
    chunk.refuse(name, ~np.isfinite(column.numbers) & ~column.number_gaps(spelling), rule)
    return chunk.size


def _forced_kinds(data: Dataset, options: ModelOptions) -> dict[str, str]:
    """Return the kind that the options give each column that they name. Two kinds are an error."""
    given = [(name, kind) for kind in KIND_OPTIONS for name in getattr(options, kind)]
    given += [(name, "categorical") for name in (*options.levels, options.target)]
    given += [(name, "numeric") for name in options.numeric_prior]
    given += [(options.weight, "weight")] if options.weight else []
    forced: dict[str, str] = {}
    names = set(data.first.names)
    for name, kind in given:
        if name not in names and kind != "ignore":
            raise unknown_name(f"column of {data.first.source}:", name, data.first.names)
        if forced.setdefault(name, kind) != kind:
            other = "the target" if name == options.target and kind == "categorical" else kind
            raise InputError(f"{name!r} cannot be both {forced[name]} and {other}")
    return forced


def _survey(data: Dataset, options: ModelOptions, wanted: Mapping[str, Listing]) -> Survey:
    surveyor = Surveyor(wanted, options.spelling, options.weight)
    survey = data.reduce("Surveying", surveyor, surveyor.add)
    # A column that looked numeric until a late chunk has forgotten its levels.
    mixed = [n for n, s in survey.items() if s.non_number is not None and s.numbers.count]
    if late := [n for n in mixed if survey[n].labels is None and wanted[n] == "any"]:
        survey |= _survey(data, options, dict.fromkeys(late, "levels"))
    return survey


def _why_left_out(
    name: str, column: ColumnSurvey, forced: bool, data: Dataset, options: ModelOptions
) -> str | None:
    """Return why a column cannot be a feature, or None if it can."""
    if not column.cells and not column.labels and name not in options.levels:
        return _EMPTY
    if forced:
        return "there are no words" if name in options.text and column.labels == {} else None
    if name in data.first.unnamed:
        return "there is no name in the header"
    if column.is_row_number:
        return "these are row numbers (--numeric keeps a column)"
    if column.is_numeric or column.declared:
        return None
    many_numbers = column.numbers.count > column.cells / 2
    non_number = f", and {column.non_number!r} is not a number" if many_numbers else ""
    if column.labels is None or len(column.labels) > limits.LEVELS.most:
        return f"there are over {limits.LEVELS.most:,} levels, the limit{non_number}"
    if len(column.labels) > max(MOST_PLAIN_LEVELS, column.cells / 2):
        return (
            f"most values differ, as names do{non_number} (--text or --categorical keeps a column)"
        )
    return None


def _check_target(schema: Schema, column: ColumnSurvey, notes: list[str]) -> None:
    classes = schema.variable(schema.target).levels
    if column.unused:
        notes.append(
            f"no row has the class {listed(sorted(column.unused))}, which the column declares, "
            "so it keeps its share of the prior"
        )
    if len(classes) == 1:
        notes.append(f"there is only one class, {classes[0]!r}, so its probability is always 1")
    elif len(classes) > max(MOST_PLAIN_LEVELS, column.cells / 2):
        size = f"{len(classes):,} classes in {column.cells:,} rows"
        notes.append(f"the target has {size}; is it a class?")


def _constant_notes(schema: Schema, survey: Survey, options: ModelOptions) -> list[str]:
    """Note the columns that hold one number throughout.

    Read as Normal, such a column favours the largest class, whose variance its rows shrink most.
    """
    constant = [schema.variable(name) for name in schema.features if survey[name].is_constant]
    notes = []
    if levels := [v.name for v in constant if v.is_node and survey[v.name].fractional]:
        notes.append(f"no evidence, since every row has the same number: {listed(levels)}")
    normal = [v.name for v in constant if v.kind == "numeric"]
    if unscaled := [name for name in normal if name not in options.numeric_prior]:
        notes.append(
            f"every row has the same number in {listed(unscaled)}, "
            "which as --numeric favours the commonest class"
        )
    return notes


def gap_notes(survey: Survey, schema: Schema) -> list[str]:
    gaps = sum((column.gaps for column in survey.values() if column.cells), Counter[str]())
    for name, variable in schema.by_name.items():
        if name in survey and variable.kind != "text":
            gaps.update({x: n for x, n in survey[name].dashes.items() if x not in variable.levels})
    spelled = ", ".join(f"{n:,} {repr(text) if text else 'empty'}" for text, n in gaps.items())
    return [f"{gaps.total():,} missing cell(s): {spelled}"] if gaps else []


def _naive(schema: Schema, survey: Survey, options: ModelOptions) -> Network:
    states = {v.name: v.levels for v in schema.variables if v.is_node}
    leaves = tuple(_leaf(v, survey[v.name], options) for v in schema.variables if not v.is_node)
    return replace(Network.naive(states, schema.target, options.prior or "k2"), leaves=leaves)


def _leaf(variable: Variable, column: ColumnSurvey, options: ModelOptions) -> Leaf:
    name = variable.name
    if variable.kind == "numeric":
        return Leaf(name, "numeric", numeric_prior(name, column.weighted, options))
    if variable.kind == "counts":
        return Leaf(name, "counts", _COUNT_PRIOR)
    return Leaf(name, "text", words=variable.levels, plug_in=options.text_predictive == "plug-in")


def numeric_prior(name: str, moments: Scatter, options: ModelOptions) -> tuple[float, ...]:
    """Return a weak prior on the column's own scale, so that its units do not matter."""
    mean, variance = moments.mean[0], moments.scatter[0, 0] / (moments.count or 1)
    if (given := options.numeric_prior.get(name)) is not None:
        if len(given) != 2 or not 0 < given[1] < np.inf or not np.isfinite(given[0]):
            raise InputError(f"the prior of {name!r} needs a mean and a positive sd")
        mean, variance = given[0], given[1] ** 2
    elif not np.isfinite(variance):
        raise InputError(f"{name!r} has numbers too large to square")
    if not variance > _CONSTANT * mean**2:
        variance = mean**2 or 1.0
    return float(mean), _KAPPA, _SHAPE, float(_SHAPE * variance)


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
        entries = ((offset, weight) for (of, offset), weight in histogram.items() if of == name)
        offsets, weights = np.array(sorted(entries)).T
        shares = weights.sum() * np.arange(1, bins) / bins
        ends = np.searchsorted(weights.cumsum(), shares - _SHARE_SLACK)
        # An edge at the largest value would leave the last bin empty.
        ends = np.minimum(ends, len(offsets) - 2)
        edges = {float(f"{low + offsets[end]:.12g}") for end in ends if end >= 0}
        cut[name] = Variable.binned(name, sorted(edges))
    return [cut.get(variable.name, variable) for variable in variables]


def _histogram(reader: Schema, lows: Mapping[str, float], chunk: Chunk) -> Histogram:
    """Return the weight of each column's values, by their rounded distance from its minimum.

    The rounding bounds the memory, whatever the number of rows.
    """
    rows, histogram = reader.code_training(chunk), Counter[tuple[str, float]]()
    for name, low in lows.items():
        seen = ~np.isnan(rows.columns[name])
        offsets = rows.columns[name][seen] - low
        unit = 10 ** (np.floor(np.log10(np.where(offsets > 0, offsets, 1))) + 1 - _BIN_DIGITS)
        values, which = np.unique(np.round(offsets / unit) * unit, return_inverse=True)
        weights = np.bincount(which, None if rows.weights is None else rows.weights[seen])
        histogram.update({(name, x): weight for x, weight in zip(values, weights, strict=True)})
    return histogram
