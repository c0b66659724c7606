"""The ``predict`` command."""

import io
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from analytic.spec import InputError
from twinbayes.cli.console import note, notes, progress_bar
from twinbayes.cli.flags.evidence import GivenFlag, SoftFlag, Strict, evidence
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.paths import CsvFile, ModelIn, opened, require_outputs
from twinbayes.cli.flags.table import FileFlags, SpellingFlags
from validation.core.files import replacing

_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".gz", ".arff", ".tsv")

Cases = Annotated[Path | None, Argument(help="A table of cases, or - for standard input.")]
Interval = Annotated[
    float | None, Option(help="Add credible intervals at this level, such as 0.95.")
]
LossTable = Annotated[
    Path | None, Option(metavar="TABLE", help="Losses, a row per decision and a column per class.")
]


@with_groups
def predict(
    model: ModelIn,
    table: Cases = None,
    *,
    given: GivenFlag = None,
    soft: SoftFlag = None,
    interval: Interval = None,
    loss: LossTable = None,
    strict: Strict = False,
    output: CsvFile = None,
    files: FileFlags,
    spelling: SpellingFlags,
) -> int:
    """Write the predicted class and each class's probability as CSV, a row for each case."""
    from twinbayes.networks.answers.predict import Predictor
    from twinbayes.networks.record import respelled

    if (table and given) or not (table or given or soft):
        raise InputError("give either a table or --given COL=VALUE")
    if output and output.suffix.lower() in _NOT_CSV:
        raise InputError(f"predictions are written as CSV, so {output} should end in .csv")
    require_outputs([output], [model, table, loss])
    fitted = respelled(opened(model), spelling.options())
    case, uncertain = evidence(fitted.schema.by_name, given, soft)
    predictor = Predictor(fitted, interval=interval, soft=uncertain, loss=loss, strict=strict)
    # A bar would break up rows that go to the same terminal.
    with progress_bar(shown=bool(table and (output or not sys.stdout.isatty()))) as progress:
        chunks = predictor.chunks(table or case, files.reading(), progress)
        if output:
            with replacing(output) as path, path.open("w", encoding="utf-8", newline="") as stream:
                predictor.write_csv(chunks, stream)
        else:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(write_through=False, line_buffering=False)
            predictor.write_csv(chunks, sys.stdout)
    notes(predictor.notes)
    if len(fitted.classes) == 1:
        note("the model has only one class, so its probability is always 1")
    if interval is not None:
        note(
            "P is the predictive probability; the credible columns are the uncertainty about the "
            "class probability itself"
        )
    return 0
