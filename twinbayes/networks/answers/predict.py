"""Predictions for tables and single cases, as columns or as CSV."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import IO, TYPE_CHECKING

import numpy as np

from analytic.networks.classifier import Posterior, class_probabilities
from analytic.networks.evidence import WithSoftEvidence
from analytic.networks.intervals import class_intervals
from analytic.numerics.intervals import tails
from analytic.spec import MISSING, Array, InputError, Rows
from twinbayes._public import warn
from twinbayes.arguments import Given, Soft, TableData
from twinbayes.networks.answers import evidence
from twinbayes.networks.record import ModelRecord
from twinbayes.tables.cells import label_of
from twinbayes.tables.columns import Chunk, Column, ReadOptions, Table
from twinbayes.tables.schema import Schema, Unseen, listed, unseen_notes
from validation.core.escaping import spreadsheet_text
from validation.core.settings import Progress, silent

if TYPE_CHECKING:
    import pandas as pd

type Losses = Mapping[str, Mapping[str, float]] | TableData


def _loss_matrix(given: Losses, schema: Schema, notes: list[str]) -> tuple[list[str], Array]:
    """Return the decisions, and their losses by class: from dicts, a DataFrame or a table file."""
    if hasattr(given, "to_dict"):
        given = given.to_dict("index")
    target = schema.variable(schema.target)
    losses = given if isinstance(given, Mapping) else _read_losses(given, schema, notes)
    rows = [evidence.by_state(schema, schema.target, row, "losses") for row in losses.values()]
    if not rows or np.isnan(rows).any():
        raise InputError(f"each decision needs a loss for every class: {listed(target.levels)}")
    return [*map(label_of, losses)], np.array(rows)


def _tables(data: TableData, reading: ReadOptions) -> Iterator[Table]:
    # One case needs none of the readers' libraries.
    from twinbayes.tables.opening import parts_of

    return (part.table for part in parts_of(data, reading))


def _read_losses(path: TableData, schema: Schema, notes: list[str]) -> dict[str, dict[str, float]]:
    """Read a column for each class. The first other that has a header names the decisions."""
    target, losses = schema.variable(schema.target), dict[str, dict[str, float]]()
    for table in _tables(path, ReadOptions(header=True, keep_totals=True, expected=target.levels)):
        codes = target.find(Column.of_text(table.names).labels, schema.spelling)
        classes = [name for name, code in zip(table.names, codes, strict=True) if code != MISSING]
        for chunk in map(Chunk.without_blanks, table.chunks()):
            others = [n for n, x in chunk.columns.items() if n not in classes and any(x.texts)]
            others.sort(key=table.unnamed.__contains__)
            if not others:
                raise InputError(f"{table.source} has no column that names the decisions")
            if others[1:]:
                notes.append(f"{others[0]!r} names the decisions; left out {listed(others[1:])}")
            decisions, by_class = chunk.columns[others[0]], {}
            for name, column in zip(classes, map(chunk.column, classes), strict=True):
                chunk.refuse(name, np.isnan(column.numbers), "a loss must be a finite number")
                by_class[name] = column.spread(column.numbers, np.nan)
            for row, code in enumerate(decisions.codes):
                if (decision := decisions.labels[code] if code >= 0 else "") in losses:
                    raise InputError(f"{path}: the decision {decision!r} is repeated")
                losses[decision] = {name: values[row] for name, values in by_class.items()}
    return losses


class Predictor:
    """Turns chunks of rows into the columns of the output, and gathers notes on the way.

    `interval` is the level of credible intervals for the class probabilities. `soft` is soft
    evidence, which applies to every row. `loss` adds the decision of least expected loss. A level
    that the model has not seen is an error if `strict`, and otherwise missing, with a note.
    """

    def __init__(
        self,
        model: ModelRecord,
        *,
        interval: float | None = None,
        soft: Soft | None = None,
        loss: Losses | None = None,
        strict: bool = False,
    ) -> None:
        self._model, self._interval = model, interval
        if interval is not None:
            tails(interval)  # Raises unless the level is between 0 and 1.
            model.network.require_proper_prior()
            if model.fit.solver == "em":
                raise InputError(
                    "a fit by EM has no credible intervals, since it treats its expected counts "
                    "as data; fit with --method mcmc or --method counts"
                )
        evidence.refuse_target(model.schema, soft)
        self._posterior: Posterior = model.posterior
        if factors := evidence.soft_factors(evidence.with_hidden(model), soft):
            self._posterior = WithSoftEvidence(model.network, model.posterior, factors)
        self._notes: list[str] = []
        self._loss = None if loss is None else _loss_matrix(loss, model.schema, self._notes)
        self._unseen: Unseen | None = None if strict else Counter()

    @property
    def notes(self) -> list[str]:
        return [*dict.fromkeys(self._notes), *unseen_notes(self._unseen or Counter())]

    @property
    def header(self) -> list[str]:
        classes = self._model.classes
        names = ["predicted", *(f"P({label})" for label in classes)]
        if self._interval is not None:
            names += [f"credible_{end}({label})" for label in classes for end in ("low", "high")]
        return names if self._loss is None else [*names, "decision", "expected_loss"]

    def chunks(
        self, data: TableData | Given, reading: ReadOptions, progress: Progress = silent
    ) -> Iterator[Chunk]:
        schema = self._model.schema
        if isinstance(data, Mapping):
            evidence.refuse_target(schema, data)
            yield evidence.case_chunk(schema, data, reading.decimal)
            return
        # A spreadsheet leaves rows of separators that its user never sees. A frame hides none.
        is_file = not hasattr(data, "columns")
        # A frame's predictions share its index, so even a row labelled "Total" is a case.
        reading = replace(reading, keep_totals=reading.keep_totals or not is_file)
        for table in _tables(data, schema.reading(reading)):
            present = set(table.names)
            if absent := [name for name in schema.features if name not in present]:
                names, source = listed(absent), table.source
                if len(absent) == len(schema.features):
                    raise InputError(f"{source} has none of the model's columns: {names}")
                self._notes.append(f"treated as unobserved, since {source} lacks them: {names}")
            for chunk in table.read():
                progress("Predicting", chunk.done)
                if is_file and len(table.names) > 1 and chunk.blank_rows().any():
                    self._notes.append(f"{table.source}: a blank row is a case without evidence")
                yield chunk
            self._notes += table.notes

    def log_joint(self, chunk: Chunk) -> Array:
        return self._posterior.log_joint(self._coded(chunk))

    def _coded(self, chunk: Chunk) -> Rows:
        schema = self._model.schema
        names = [name for name in schema.features if name in chunk.columns]
        return schema.code(chunk, names, self._unseen)

    def columns(self, chunk: Chunk, spell: Callable[[str], str] = str) -> list[Array]:
        """Return the columns of `header`, with labels as `spell` writes them."""
        rows = self._coded(chunk)
        probabilities = class_probabilities(self._posterior.log_joint(rows), chunk.start)
        labels = np.array([*map(spell, self._model.classes)], dtype=object)
        columns = [labels[probabilities.argmax(axis=1)], *probabilities.T]
        if self._interval is not None:
            ends = class_intervals(self._posterior, rows, self._interval)
            columns += [end for by_class in ends.transpose(2, 0, 1) for end in by_class]
        if self._loss is not None:
            names, losses = self._loss
            decisions = np.array([*map(spell, names)], dtype=object)
            expected = probabilities @ losses.T
            columns += [decisions[expected.argmin(axis=1)], expected.min(axis=1)]
        return columns

    def write_csv(self, chunks: Iterable[Chunk], stream: IO[str]) -> None:
        writer, pending = csv.writer(stream, lineterminator="\n"), [self.header]
        for chunk in chunks:
            # The header waits for the first chunk, so that bad input leaves no output.
            columns = [column.tolist() for column in self.columns(chunk, spreadsheet_text)]
            writer.writerows(pending)
            writer.writerows(zip(*columns, strict=True))
            pending = []
        writer.writerows(pending)

    def frame(self, data: TableData | Given, reading: ReadOptions) -> "pd.DataFrame":
        import pandas as pd

        parts = [self.columns(chunk) for chunk in self.chunks(data, reading)]
        columns = map(np.concatenate, zip(*parts, strict=True))
        warn(self.notes)
        index = data.index if isinstance(data, pd.DataFrame) else None
        return pd.DataFrame(dict(zip(self.header, columns, strict=False)), index, self.header)
