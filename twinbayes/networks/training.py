"""Opens a table for learning: designs its variables, and offers its rows as codes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from analytic.spec import InputError, Rows
from twinbayes.arguments import Scheduler, TableData
from twinbayes.networks.design import Design, design, design_for_file
from twinbayes.networks.options import ModelOptions
from twinbayes.tables.cluster import open_data
from twinbayes.tables.columns import Chunk
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.schema import Schema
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
def open_designed(
    data: TableData, options: ModelOptions, scheduler: Scheduler, progress: Progress
) -> Iterator[tuple[Design, CodedSource]]:
    written, notes = None, list[str]()
    if options.network:
        from twinbayes.networks.network_file import NetworkFile

        written = NetworkFile.read(options.network, notes)
        target, prior = options.target or written.target, options.prior or written.prior
        options = replace(options, target=target, prior=prior)
    if options.target is None:
        raise InputError("name the column to predict with --target")
    reading = replace(options.reading, expected=(options.target,))
    with open_data(data, reading, scheduler, progress) as dataset:
        chosen = design_for_file(dataset, options, written) if written else design(dataset, options)
        chosen.notes.extend(notes)
        yield chosen, CodedSource(chosen.schema, dataset)


def read_all(
    data: TableData, options: ModelOptions, progress: Progress = silent
) -> tuple[Design, Rows]:
    """Return the design, with the notes on reading too, and every row in order, in memory."""
    with open_designed(data, options, None, progress) as (chosen, source):
        rows = source.reduce("Reading", lambda rows: rows)
    return replace(chosen, notes=[*source.data.notes, *map(str, chosen.notes)]), rows
