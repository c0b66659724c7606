"""The model file: versioned JSON that keeps the prior's rule and the raw counts apart."""

import json
from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from analytic.networks.leaves import KINDS
from analytic.networks.posterior import NetworkPosterior
from analytic.spec import MISSING, Array, InputError, Leaf, Network, Node, Prior
from analytic.spec.rows import NO_ROWS, Rows
from twinbayes.arguments import FilePath
from twinbayes.migrations.cell_rules import SPELLINGS
from twinbayes.migrations.fitted import upgraded_file
from twinbayes.networks.network_file import NetworkFile
from twinbayes.networks.options import METHODS
from twinbayes.networks.record import Fit, ModelRecord, Solver, Tally, keeping_rows
from twinbayes.tables.documents import Document, checked, stored
from twinbayes.tables.schema import Schema, Variable, word_matrix

FORMAT, VERSION = "twinbayes-model", 3
# Weights that were added in another order may pass the number of rows by this share.
_SUM_SLACK = 1e-9

type _Cells = tuple[tuple[float, ...], ...]
type _Tables = dict[str, list[list[float]]]


class _Node(Document):
    name: str
    parents: tuple[str, ...] = ()
    hidden_states: tuple[str, ...] | None = None
    shared_rows: tuple[NonNegativeInt, ...] | None = None
    prior: _Cells | None = None
    fixed: _Cells | None = None


class _Leaf(Document):
    name: str
    prior: tuple[float, ...] = ()
    by_class: bool = True
    plug_in: bool = False


class _Network(Document):
    nodes: list[_Node]
    leaves: list[_Leaf]
    counts: _Tables


class _Incomplete(Document):
    """The incomplete rows. A cell is a state's code, a number, a list of words' codes, or null."""

    weights: list[NonNegativeFloat]
    columns: dict[str, list[float | list[NonNegativeInt] | None]]


class _Fit(Document):
    """The keys that hold a `Fit`'s fields as they are."""

    structure: str
    arc_priors: dict[str, float] | None
    method: str
    solver: Solver
    seed: NonNegativeInt
    keep_rows: bool
    log_weights: tuple[float, ...]


class _File(_Fit):
    format: Literal["twinbayes-model"]
    version: Literal[3]
    target: str
    weight: str | None
    missing: tuple[str, ...]
    keep_case: bool
    cell_rules: Literal[1, 2, 3]
    decimal: Literal[".", ","] | None
    columns: list[Variable]
    prior: str
    rows: NonNegativeFloat
    gaps: dict[str, NonNegativeFloat]
    networks: list[_Network] = Field(min_length=1)
    incomplete: _Incomplete | None
    estimates: list[_Tables]
    counted_twice: tuple[tuple[str, str, float], ...]


def file_text(model: ModelRecord) -> str:
    """Return the content of the model's file, with a line for each key."""
    schema, fit = model.schema, model.fit if model.fit.keep_rows else model.fit.without_rows()
    content = {
        "format": FORMAT,
        "version": VERSION,
        "target": schema.target,
        "weight": schema.weight,
        **asdict(schema.spelling),
        "cell_rules": schema.spelling.version,
        "decimal": schema.decimal,
        "columns": [_without_empty(asdict(variable)) for variable in schema.variables],
        **_Fit.model_validate(fit, from_attributes=True).model_dump(),
        "prior": str(fit.network.prior),
        "rows": fit.tally.rows,
        "gaps": fit.tally.gaps,
        "networks": [_stored_network(member) for member in fit.tally.members],
        "incomplete": _stored_rows(fit.tally.incomplete) if fit.tally.incomplete.size else None,
        "estimates": [_stored_counts(estimate) for estimate in fit.estimates],
        "counted_twice": model.counted_twice,
    }
    dumps = partial(json.dumps, ensure_ascii=False, allow_nan=False)
    lines = (f' "{key}": {dumps(value)}' for key, value in content.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def saving_notes(model: ModelRecord, keep_rows: bool | None) -> list[str]:
    if not model.fit.tally.incomplete.size:
        return []
    if keeping_rows(model, keep_rows).fit.keep_rows:
        return ["the file holds the incomplete rows, so share it as you would the data"]
    return [
        "the file holds no rows, though a small count can still show a case; "
        "to update or validate it, fit with --keep-rows"
    ]


def _without_empty(fields: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value or key == "name"}


def _stored_counts(posterior: NetworkPosterior) -> _Tables:
    def plain(table: Array) -> list[list[float]]:
        is_whole = np.all((table % 1 == 0) & (abs(table) < 2**53))
        return (table.astype(int) if is_whole else table).tolist()

    return {name: plain(table) for name, table in posterior.counts.items()}


def _stored_network(member: NetworkPosterior) -> dict[str, object]:
    network, nodes = member.network, []
    for node in network.nodes:
        # An observed node's states are its column's levels, which are stored there.
        states = {"states": None, "hidden": None, "hidden_states": node.hidden and node.states}
        nodes.append(_without_empty(vars(node) | states))
    leaves = [{key: getattr(leaf, key) for key in _Leaf.model_fields} for leaf in network.leaves]
    return {"nodes": nodes, "leaves": leaves, "counts": _stored_counts(member)}


def _stored_rows(rows: Rows) -> dict[str, object]:
    columns = {}
    for name, column in rows.columns.items():
        if column.ndim == 2:
            words, counts = column.indices, column.data.astype(int)
            spans = map(slice, column.indptr, column.indptr[1:])
            columns[name] = [np.repeat(words[span], counts[span]).tolist() for span in spans]
        else:
            gaps = np.isnan(column) if column.dtype.kind == "f" else column == MISSING
            columns[name] = np.ma.masked_array(column, gaps).tolist()
    return {"weights": np.asarray(rows.weights).tolist(), "columns": columns}


def read_model(path: FilePath) -> ModelRecord:
    """Read a model file. One that is damaged, or from a newer twinbayes, is refused."""
    with stored(Path(path), FORMAT, VERSION) as content:
        return model_of(content)


def open_model(path: FilePath) -> ModelRecord:
    """Read a model file, or a network file as a model that has seen no data."""
    if Path(path).suffix.lower() != ".toml":
        return read_model(path)
    notes: list[str] = []
    model = NetworkFile.read(path, notes).as_record()
    return replace(model, notes=(*notes, *model.notes))


def model_of(content: dict[str, Any]) -> ModelRecord:
    file = checked(_File, upgraded_file(content))
    spelling = SPELLINGS[file.cell_rules](file.missing, file.keep_case)
    schema = Schema(tuple(file.columns), file.target, file.weight, spelling, file.decimal)
    for v in file.columns:
        if v.kind == "binned":
            _require(v == Variable.binned(v.name, sorted(v.edges)), f"the bins of {v.name!r}")
    members = tuple(_posterior(_network(file, n, schema), n.counts) for n in file.networks)
    incomplete = _rows(file.incomplete, schema) if file.incomplete else NO_ROWS
    is_listed = file.solver == "enumerate" and not incomplete.size
    has_estimates = file.solver in ("em", "mcmc") or is_listed
    _require(has_estimates == bool(file.estimates), "the solver, the estimates")
    _require(file.solver != "counts" or not incomplete.size, "the solver")
    _require(len(file.log_weights) == len(file.estimates) * is_listed, "the log weights")
    for name, table in (entry for member in members for entry in member.counts.items()):
        if name not in schema.by_name or schema.variable(name).is_node:
            _require(table.sum() <= file.rows * (1 + _SUM_SLACK), f"the counts of {name!r}")
    fit = Fit(
        **file.model_dump(include={*_Fit.model_fields}),
        tally=Tally(members, file.rows, incomplete, Counter(file.gaps)),
        estimates=tuple(_posterior(members[0].network, counts) for counts in file.estimates),
    )
    methods = ("auto", "counts") if fit.traits.counts_only else METHODS
    _require(file.method in methods, "the method")
    _require(len(members) == 1 or fit.traits.is_ensemble, "the number of networks")
    _require(fit.traits.averages_arcs == (file.arc_priors is not None), "the arc priors")
    return ModelRecord(schema, fit, file.counted_twice)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise InputError(f"{what} and the rest of the file do not fit together")


def _network(file: _File, entry: _Network, schema: Schema) -> Network:
    nodes, leaves = [], []
    for node in entry.nodes:
        states = node.hidden_states or schema.variable(node.name).levels
        fields = node.model_dump(exclude={"hidden_states"})
        nodes.append(Node(**fields, states=states, hidden=bool(node.hidden_states)))
    with_states = {variable.name for variable in schema.variables if variable.is_node}
    _require({node.name for node in nodes if not node.hidden} == with_states, "the nodes")
    _require({f.name for f in entry.leaves} == schema.by_name.keys() - with_states, "the leaves")
    for leaf in entry.leaves:
        column = schema.variable(leaf.name)
        leaves.append(Leaf(**vars(leaf), kind=column.kind, words=column.levels))  # type: ignore[arg-type]
    return Network(tuple(nodes), file.target, Prior.parse(file.prior), tuple(leaves))


def _posterior(network: Network, entry: _Tables) -> NetworkPosterior:
    _require(entry.keys() == {variable.name for variable in network.variables}, "the counts")
    counts = {}
    for variable in network.variables:
        if isinstance(variable, Node):
            (rows, width), unsigned = network.shape(variable), slice(None)
        else:
            rows, width = network.leaf_shape(variable)
            unsigned = KINDS[variable.kind].never_negative
        what = f"the counts of {variable.name!r}"
        _require([len(row) for row in entry[variable.name]] == [width] * rows, what)
        counts[variable.name] = np.array(entry[variable.name])
        _require(np.all(counts[variable.name][:, unsigned] >= 0), what)
    return NetworkPosterior(network, counts)


def _rows(entry: _Incomplete, schema: Schema) -> Rows:
    columns = {}
    for name, values in entry.columns.items():
        variable = schema.variable(name)
        codes = range(len(variable.levels))
        if variable.is_node:
            _require(all(value is None or value in codes for value in values), repr(name))
            columns[name] = np.nan_to_num(np.array(values, dtype=float), nan=MISSING).astype(int)
        elif variable.levels:
            documents = cast(list[list[int]], values)
            _require(all(word in codes for words in documents for word in words), repr(name))
            columns[name] = word_matrix(documents, len(codes))
        else:
            columns[name] = np.array(values, dtype=float)
    return Rows(len(entry.weights), columns, np.array(entry.weights))
