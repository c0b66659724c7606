"""Fits a model to a table: learns the structure, counts, and deals with gaps."""

from functools import partial

from analytic.networks.structures import AS_WRITTEN, DEFAULT, structure_named
from analytic.networks.structures.base import Task
from analytic.networks.structures.source import Source
from analytic.spec import InputError, Network
from twinbayes.arguments import Scheduler, TableData
from twinbayes.networks import screening
from twinbayes.networks.options import ModelOptions
from twinbayes.networks.record import Fit, ModelRecord
from twinbayes.networks.solve import solve
from twinbayes.networks.tally import Tally
from twinbayes.networks.training import open_designed
from validation.core.settings import Progress, silent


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
    with open_designed(data, options, scheduler, progress) as (design, source):
        fit, notes = fit_rows(design.network, source, options, progress)
        pairs = screening.counted_twice(fit.network, source) if screen else ()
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
    count = partial(Tally.of, learned.networks, method != "counts")
    fit = Fit(
        structure=AS_WRITTEN if is_written and name == DEFAULT else name,
        tally=(learned.source or source).reduce("Counting", count),
        method=method,
        arc_priors=learned.arc_priors,
        seed=options.seed,
    )
    if not fit.tally.rows > 0:
        raise InputError("every row has a weight of zero")
    fit, notes = solve(fit, learned.start, progress)
    return fit, [*learned.notes, *notes]
