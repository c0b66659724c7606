"""The commands that fit a network, and that put questions to one."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import twinbayes
from analytic.networks.structures import COMPARED_BY_DEFAULT
from analytic.spec import InputError
from twinbayes import parsing
from twinbayes.arguments import TableKeywords
from twinbayes.commands import flags
from twinbayes.commands.console import deliver, notes, say, stream_to
from twinbayes.commands.flags import JsonFile, Observations, Repeated
from twinbayes.commands.signatures import Output
from twinbayes.networks.options import FitKeywords
from twinbayes.progress import progress_bar
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.grids import as_text
from validation.core.keywords import split

if TYPE_CHECKING:
    from twinbayes.networks.record import ModelRecord

_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".gz", ".arff", ".tsv")
_SMALLEST_IN_DECIMALS = 1e-3
_COMPARISON_INCHES = 3.8

_TABLES = "Files, a Parquet folder, or - for standard input."
_KEEP_ROWS = "Save the incomplete rows, which update and validate need. They are your data."
_PLOT = "Write a figure: png, svg or pdf."
_SHUFFLE = "Without, a row's fold is its number modulo the folds."
_INTERVAL = "Add credible intervals at this level, such as 0.95."
_LOSS = "Losses, a row per decision and a column per class."
_EXPORT = Option("--output", "-o", metavar="F.bif|F.dot", help="Its ending picks the format.")

TablesIn = Annotated[list[Path], Argument(metavar="TABLE...", help=_TABLES)]
ModelIn = Annotated[Path, Argument(metavar="MODEL.json")]
KeepRows = Annotated[bool | None, Option(help=_KEEP_ROWS)]
PlotFile = Annotated[
    Path | None, Option(metavar="F.png", help=_PLOT), Output((".png", ".svg", ".pdf"))
]
Soft = Annotated[Repeated, Option(metavar="COL=A:0.8,B:0.2", help="A likelihood for each state.")]
Strict = Annotated[bool, Option("--strict", help="Refuse an unseen level.")]


def fit(
    tables: TablesIn,
    output: flags.ModelOut,
    keep_rows: KeepRows = None,
    scheduler: flags.Cluster = None,
    **options: Annotated[Any, FitKeywords],
) -> None:
    """Fit a classifier and write its model file."""
    with progress_bar() as progress:
        fitted = twinbayes.fit(tables, scheduler=scheduler, progress=progress, **options)
    _save("Fitted", fitted, output, keep_rows)


def update(
    # As a path it would be an input, which the output could not replace.
    model: Annotated[str, Argument(metavar="MODEL.json")],
    tables: TablesIn,
    output: flags.ModelOut,
    keep_rows: KeepRows = None,
    scheduler: flags.Cluster = None,
    **options: Annotated[Any, TableKeywords],
) -> None:
    """Add rows to a model. Its column kinds, bins and structure stay as they are."""
    with progress_bar() as progress:
        updated = twinbayes.load(model).update(
            tables, scheduler=scheduler, progress=progress, **options
        )
    _save("Updated", updated, output, keep_rows)


def _save(done: str, model: "twinbayes.Model", output: Path, keep_rows: bool | None) -> None:
    from twinbayes.networks.model_file import saving_notes

    model.save(output, keep_rows=keep_rows)
    notes([*model.notes, *saving_notes(model, keep_rows)])
    say(f"{done} the {model} ({model.method}): {output}")


def predict(
    model: ModelIn,
    table: Annotated[
        Path | None, Argument(help="A table of cases, or - for standard input.")
    ] = None,
    given: Observations = None,
    soft: Soft = None,
    interval: Annotated[float | None, Option(help=_INTERVAL)] = None,
    loss: Annotated[Path | None, Option(metavar="TABLE", help=_LOSS)] = None,
    strict: Strict = False,
    output: flags.CsvFile = None,
    **options: Annotated[Any, TableKeywords],
) -> None:
    """Write the predicted class and each class's probability as CSV, a row for each case."""
    from twinbayes.networks.answers.predict import Predictor
    from twinbayes.networks.record import respelled

    if (table and given) or not (table or given or soft):
        raise InputError("give either a table or --given COL=VALUE")
    if output and output.suffix.lower() in _NOT_CSV:
        raise InputError(f"predictions are written as CSV, so {output} should end in .csv")
    reading, spelling = split(options, ReadOptions, Spelling)
    fitted = respelled(_opened(model), spelling)
    case, uncertain = _evidence(fitted, given, soft)
    predictor = Predictor(fitted, interval=interval, soft=uncertain, loss=loss, strict=strict)
    # A bar would break up rows that go to the same terminal.
    with progress_bar(shown=bool(table and (output or not sys.stdout.isatty()))) as progress:
        chunks = predictor.chunks(table or case, ReadOptions(**reading), progress)
        with stream_to(output) as stream:
            predictor.write_csv(chunks, stream)
    notes(predictor.notes)
    if len(fitted.classes) == 1:
        notes(["the model has only one class, so its probability is always 1"])
    if interval is not None:
        credible = "the credible columns are the uncertainty about the class probability itself"
        notes([f"P is the predictive probability; {credible}"])


def explain(
    model: ModelIn,
    given: Observations = None,
    soft: Soft = None,
    of: Annotated[
        str | None, Option(metavar="CLASS", help="[default: the likeliest class]")
    ] = None,
    against: Annotated[
        str | None, Option(metavar="CLASS", help="[default: the next likeliest]")
    ] = None,
    strict: Strict = False,
    json: JsonFile = None,
    plot: PlotFile = None,
) -> None:
    """Show the prior odds, each observation's likelihood ratio, and the posterior odds."""
    from twinbayes.networks.answers.explain import explain

    fitted = _opened(model)
    answer = explain(fitted, *_evidence(fitted, given, soft), of, against, strict)
    notes(answer.notes)
    draw = partial(_save_plot, answer.plot, answer.plot_size)
    deliver(answer, {json: partial(_save_json, answer.to_dict()), plot: draw})


def query(
    model: Annotated[Path, Argument(metavar="MODEL.json|NETWORK.toml")],
    nodes: Annotated[list[str], Argument(metavar="NODE...")],
    given: Observations = None,
    soft: Soft = None,
    json: JsonFile = None,
) -> None:
    """Show the joint probabilities of some nodes, given any evidence."""
    fitted = _opened(model)
    case, uncertain = _evidence(fitted, given, soft)
    table = twinbayes.query(fitted, nodes, case, soft=uncertain)
    rows, grid = [], [[*table.states, "probability"]]
    combinations = product(*table.states.values())
    for states, p in zip(combinations, table.joint.ravel().tolist(), strict=True):
        rows.append({"states": dict(zip(table.states, states, strict=True)), "probability": p})
        grid.append([*states, f"{p:.6f}" if p >= _SMALLEST_IN_DECIMALS else f"{p:.6g}"])
    deliver(as_text(grid), {json: partial(_save_json, rows)})


def show(
    model: ModelIn,
    node: Annotated[Repeated, Option(help="Show only this node, in full; repeat it.")] = None,
    interval: flags.Level = 0.95,
    json: JsonFile = None,
    plot: PlotFile = None,
) -> None:
    """Show a model's network, tables and odds ratios, with credible intervals."""
    from twinbayes.networks.model import as_model

    fitted = as_model(_opened(model))
    description = fitted.describe(interval)

    def write_json(path: Path) -> None:
        _save_json(description.to_dict(), path)

    def draw(path: Path) -> None:
        from validation.output.plotting import drawing

        _save_plot(fitted.plot, [drawing.height(fitted.graph)], path)

    deliver(description.text(*node or ()), {json: write_json, plot: draw})


def compare(
    table: flags.TableIn,
    structures: Annotated[str, Option(help="Separated by commas.")] = ",".join(COMPARED_BY_DEFAULT),
    folds: Annotated[int, Option(help="The number of folds.")] = 10,
    shuffle: Annotated[bool, Option(help=_SHUFFLE)] = True,
    json: JsonFile = None,
    plot: PlotFile = None,
    **options: Annotated[Any, FitKeywords],
) -> None:
    """Compare structures by evidence, cross-validated accuracy, log loss and calibration."""
    options |= {"structures": structures, "folds": folds, "shuffle": shuffle}
    with progress_bar() as progress:
        result = twinbayes.compare(table, progress=progress, **options)
    notes(result.notes)
    draw = partial(_save_plot, result.plot, [_COMPARISON_INCHES])
    deliver(result, {json: partial(_save_json, result.rows), plot: draw})


def export(model: ModelIn, output: Annotated[Path, _EXPORT, Output()]) -> None:
    """Write the network as BIF, with its predictive tables, or its graph as DOT."""
    from twinbayes.networks.answers.export import export

    notes(export(_opened(model), output))


def _opened(path: Path) -> "ModelRecord":
    """Read a model or network file, and say what anyone who asks of it should know."""
    from twinbayes.networks.model_file import open_model

    model = open_model(path)
    notes(model.notes)
    if model.method != "exact":
        solver = f" ({model.fit.solver})" if model.method == "approximate" else ""
        notes([f"this model's posterior is {model.method}{solver}"])
    return model


def _evidence(
    model: "ModelRecord", given: Repeated, soft: Repeated
) -> tuple[dict[str, str], dict[str, dict[str, float]]]:
    """Return the observed values, and the likelihoods by state, of some of the model's columns."""
    columns = model.schema.by_name
    return parsing.case(given, columns), parsing.likelihoods(soft, columns)


def _save_json(content: Any, path: Path) -> None:
    from validation.output import as_json

    as_json.write(content, path)


def _save_plot(plot: Callable[..., object], inches: Sequence[float], path: Path) -> None:
    """`inches` holds the figure's height, and perhaps its width."""
    from validation.output.plotting import figures

    figures.save([plot], path, *inches)
