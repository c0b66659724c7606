"""Fits a model to a table: designs its variables, learns the structure, counts, and solves."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from analytic.networks.dependence import DependentPair, counted_twice
from analytic.networks.structures import AS_WRITTEN, DEFAULT, structure_named
from analytic.networks.structures.base import Task
from analytic.spec import InputError, Network
from analytic.spec.rows import NO_ROWS, Rows, Source
from twinbayes.arguments import Scheduler, TableData
from twinbayes.networks.design import Design, design, design_for_file
from twinbayes.networks.network_file import NetworkFile
from twinbayes.networks.options import ModelOptions
from twinbayes.networks.record import Fit, ModelRecord, Tally
from twinbayes.networks.solve import solve
from twinbayes.tables.cluster import open_data
from twinbayes.tables.columns import Chunk
from twinbayes.tables.dataset import Dataset
from twinbayes.tables.schema import Schema
from validation.core.settings import Progress, silent

# Pairs of features are screened on the first rows only, which keeps a large fit fast.
_SCREENED_ROWS, _PAIRS_KEPT = 10_000, 10


@dataclass(frozen=True)
class CodedSource:
    """A table as a `Source` of coded rows."""

    schema: Schema
    data: Dataset

    def reduce[Total](
        self,
        stage: str,
        function: Callable[[Rows], Total],
        add: Callable[..., Total] = operator.add,
    ) -> Total:
        return self.data.reduce(stage, partial(_coded, self.schema, function), add)

    def screened(
        self, network: Network, known: Sequence[DependentPair] = ()
    ) -> tuple[DependentPair, ...]:
        """Return the strongest pairs that `network` counts twice: in this table, or `known`."""
        rows = NO_ROWS
        for chunk in self.data.chunks("Screening"):
            wanted = slice(_SCREENED_ROWS - rows.size)
            rows += self.schema.code_training(chunk.without_blanks().take(wanted))
            if rows.size >= _SCREENED_ROWS:
                break
        pairs = {pair[:2]: pair for pair in (*counted_twice(network, rows), *known)}
        return tuple(sorted(pairs.values(), key=lambda pair: -pair[2])[:_PAIRS_KEPT])


def _coded[Total](schema: Schema, function: Callable[[Rows], Total], chunk: Chunk) -> Total:
    return function(schema.code_training(chunk))


@contextmanager
def _opened(
    data: TableData, options: ModelOptions, scheduler: Scheduler, progress: Progress
) -> Iterator[tuple[Design, CodedSource]]:
    """Open the table and any network file, and design the variables."""
    written, notes = None, list[str]()
    if options.network:
        written = NetworkFile.read(options.network, notes)
        target, prior = options.target or written.target, options.prior or written.prior
        options = replace(options, target=target, prior=prior)
    if options.target is None:
        raise InputError("name the column to predict with --target")
    # A column's number says nothing about where the header is.
    others = [name for name in options.columns if not name.isdigit()]
    reading = replace(options.reading, expected=(*dict.fromkeys([options.target, *others]),))
    with open_data(data, reading, scheduler, progress) as dataset:
        chosen = design_for_file(dataset, options, written) if written else design(dataset, options)
        chosen.notes.extend(notes)
        yield chosen, CodedSource(chosen.schema, dataset)


def read_all(
    data: TableData, options: ModelOptions, progress: Progress = silent
) -> tuple[Design, Rows]:
    """Return the design, with the notes on reading too, and every row in order, in memory."""
    with _opened(data, options, None, progress) as (chosen, source):
        rows = source.reduce("Reading", lambda rows: rows)
    return replace(chosen, notes=[*source.data.notes, *chosen.notes]), rows


def fit_table(
    data: TableData,
    options: ModelOptions,
    scheduler: Scheduler = None,
    progress: Progress = silent,
    *,
    screen: bool = True,
) -> ModelRecord:
    """With `screen`, also look for features whose information is counted twice."""
    options.refuse_unused()
    with _opened(data, options, scheduler, progress) as (design, source):
        fit, notes = fit_rows(design.network, source, options, progress)
        pairs = source.screened(fit.network) if screen else ()
    return ModelRecord(design.schema, fit, pairs, (*source.data.notes, *design.notes, *notes))


def fit_rows(
    network: Network, source: Source, options: ModelOptions, progress: Progress = silent
) -> tuple[Fit, list[str]]:
    """Return the fit, and notes on it. `network` is the naive one, or the one that a file gave."""
    name, is_written = options.structure, bool(options.network)
    structure, size = structure_named(name), int(name.partition(":")[2] or 0)
    learned = structure.learn(Task(network, source, options, is_written, size, options.seed))
    method = "counts" if structure.counts_only else options.method
    if method == "counts" and any(node.hidden for node in learned.networks[0].nodes):
        raise InputError("a hidden node cannot be fitted by counts alone; choose another --method")
    fit = Fit(
        structure=AS_WRITTEN if is_written and name == DEFAULT else name,
        tally=source.reduce("Counting", partial(Tally.of, learned.networks, method)),
        method=method,
        arc_priors=learned.arc_priors,
        seed=options.seed,
    )
    if not fit.tally.rows > 0:
        raise InputError("every row has a weight of zero")
    fit, notes = solve(fit, learned.start, progress)
    return fit, [*learned.notes, *notes]
