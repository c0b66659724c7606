"""The commands that put a question to a model."""

import io
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from analytic.spec import InputError
from twinbayes.cli.commands.fitting import ModelIn
from twinbayes.cli.console import notes, progress_bar, write_json, write_plot
from twinbayes.cli.flags.check import require_outputs
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import CsvFile, JsonFile, Level, PlotFile, number, split_assignment
from twinbayes.cli.flags.table import FileOptions, SpellingOptions
from validation.core.files import replacing

Given = Annotated[list[str] | None, Option(metavar="COL=VALUE", help="An observation; repeat it.")]
Soft = Annotated[
    list[str] | None, Option(metavar="COL=A:0.8,B:0.2", help="A likelihood for each state.")
]
Strict = Annotated[bool, Option("--strict", help="Refuse an unseen level.")]
_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".gz", ".arff", ".tsv")


def assignments(texts: list[str] | None, names: Iterable[str]) -> dict[str, str]:
    # A column's own name may hold an equals sign.
    awkward = sorted((name for name in names if "=" in name), key=len, reverse=True)
    given: dict[str, str] = {}
    for text in texts or ():
        name = next((name for name in awkward if text.startswith(f"{name}=")), None)
        name, value = (name, text[len(name) + 1 :]) if name else split_assignment(text, "COL=VALUE")
        if given.setdefault(name, value) != value:
            raise InputError(f"{name!r} is given twice")
    return given


def _evidence(
    model: Any, given: list[str] | None, soft: list[str] | None
) -> tuple[dict[str, str], Any]:
    likelihoods = {}
    for name, text in assignments(soft, model.schema.by_name).items():
        pairs = re.findall(r"(.+?):([^:,]+)(?:,|$)", text)
        if ",".join(map(":".join, pairs)) != text:
            raise InputError(f"soft evidence should read {name}=STATE:LIKELIHOOD,STATE:LIKELIHOOD")
        likelihoods[name] = {state.strip(): number(value) for state, value in pairs}
        if len(likelihoods[name]) < len(pairs):
            raise InputError(f"the soft evidence on {name!r} repeats a state")
    return assignments(given, model.schema.by_name), likelihoods


def _open(path: Path) -> Any:
    from twinbayes.networks.answers.query import open_model

    model = open_model(path)
    notes(model.notes)
    if model.method != "exact":
        notes(
            [
                f"this model's posterior is {model.method}"
                + f" ({model.fit.solver})" * (model.method == "approximate")
            ]
        )
    return model


@with_groups
def predict(
    model: ModelIn,
    table: Annotated[
        Path | None, Argument(help="A table of cases, or - for standard input.")
    ] = None,
    *,
    given: Given = None,
    soft: Soft = None,
    interval: Annotated[
        float | None, Option(help="Add credible intervals at this level, such as 0.95.")
    ] = None,
    loss: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Losses, a row per decision and a column per class."),
    ] = None,
    strict: Strict = False,
    output: CsvFile = None,
    files: FileOptions,
    spelling: SpellingOptions,
) -> int:
    """Write the predicted class and each class's probability as CSV, a row for each case."""
    from twinbayes.networks.answers.predict import Predictor

    if (table is None) == (not given) and (table or not soft):
        raise InputError("give either a table or --given COL=VALUE")
    if output and output.suffix.lower() in _NOT_CSV:
        raise InputError(f"predictions are written as CSV, so {output} should end in .csv")
    require_outputs([output], [model, table, loss])
    fitted = _open(model).spelled(**spelling.options())
    case, likelihoods = _evidence(fitted, given, soft)
    predictor = Predictor(fitted, interval=interval, soft=likelihoods, loss=loss, strict=strict)
    with progress_bar(
        shown=table is not None and (bool(output) or not sys.stdout.isatty())
    ) as progress:
        chunks = predictor.chunks(table or case, files.reading(), progress)
        if output:
            with (
                replacing(output) as scratch,
                scratch.open("w", encoding="utf-8", newline="") as stream,
            ):
                predictor.write_csv(chunks, stream)
        else:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(write_through=False, line_buffering=False)
            predictor.write_csv(chunks, sys.stdout)
    notes(predictor.notes)
    if len(fitted.classes) == 1:
        notes(["the model has only one class, so its probability is always 1"])
    if interval is not None:
        notes(
            [
                "P is the predictive probability; the credible columns are the uncertainty "
                "about the class probability itself"
            ]
        )
    return 0


def explain(
    model: ModelIn,
    given: Given = None,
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
) -> int:
    """Show the prior odds, each observation's likelihood ratio, and the posterior odds."""
    require_outputs([json, plot], [model], figure=plot)
    fitted = _open(model)
    case, likelihoods = _evidence(fitted, given, soft)
    explanation = fitted.explain(case, soft=likelihoods, of=of, against=against, strict=strict)
    write_json(explanation.to_dict(), json)
    write_plot(explanation.plot, plot, *explanation.plot_size)
    notes(explanation.notes)
    print(explanation)
    return 0


def query(
    model: Annotated[Path, Argument(metavar="MODEL.json|NETWORK.toml")],
    nodes: Annotated[list[str], Argument(metavar="NODE...")],
    given: Given = None,
    soft: Soft = None,
    json: JsonFile = None,
) -> int:
    """Show the joint probabilities of some nodes, given any evidence."""
    from twinbayes.networks.answers.query import entries, table_text

    require_outputs([json], [model])
    fitted = _open(model)
    case, likelihoods = _evidence(fitted, given, soft)
    table = fitted.query(nodes, case, soft=likelihoods)
    rows = [
        {"states": dict(zip(table.states, states, strict=True)), "probability": p}
        for states, p in entries(table)
    ]
    write_json(rows, json)
    print(table_text(table))
    return 0


def show(
    model: ModelIn,
    node: Annotated[
        list[str] | None, Option(help="Show only this node, in full; repeat it.")
    ] = None,
    interval: Level = 0.95,
    json: JsonFile = None,
    plot: PlotFile = None,
) -> int:
    """Show a model's network, tables and odds ratios, with credible intervals."""
    require_outputs([json, plot], [model], figure=plot)
    fitted = _open(model)
    description = fitted.describe(interval)
    shown = description.text(*node or ())
    if json:
        write_json(description.to_dict(), json)
    if plot:
        from validation.output import drawing

        write_plot(fitted.plot, plot, drawing.height(fitted.graph))
    print(shown)
    return 0


def export(
    model: ModelIn,
    output: Annotated[
        Path, Option("--output", "-o", metavar="F.bif|F.dot", help="Its ending picks the format.")
    ],
) -> int:
    """Write the network as BIF, with its predictive tables, or its graph as DOT."""
    require_outputs([output], [model])
    notes(_open(model).export(output))
    return 0
