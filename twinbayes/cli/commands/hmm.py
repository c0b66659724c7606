"""The ``hmm`` commands."""

import sys
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer
from typer.models import OptionInfo

from twinbayes.cli.console import note, notes, say
from twinbayes.cli.flags.check import CheckFlags
from twinbayes.cli.flags.groups import with_groups
from twinbayes.cli.flags.model import Level, Seed
from twinbayes.cli.flags.paths import CsvFile, ModelOut, TableIn, require_outputs
from twinbayes.cli.flags.table import FileFlags, KeepCase
from validation.core.files import write_text

_HELP = "Hidden Markov models, for a table with a row per step or per sequence."
app = Typer(rich_markup_mode=None, help=_HELP)

MarkovIn = Annotated[Path, Argument(metavar="MODEL.json|MODEL.toml")]
States = Annotated[int | None, Option(help="The number of hidden states.")]
Steps = Annotated[int, Option(help="How far ahead.")]
PriorRule = Annotated[str, Option(help="k2, jeffreys, alpha:A, bdeu:S, m:M or ml.")]


def _column(text: str) -> OptionInfo:
    return Option(metavar="COL", help=text)


@dataclass(frozen=True, kw_only=True)
class SequenceFlags:
    symbol: Annotated[str | None, _column("Each step's symbol, with a row per step.")] = None
    sequence: Annotated[
        str | None, _column("Each row's sequence; without --symbol, a whole sequence: a a b.")
    ] = None
    state: Annotated[str | None, _column("The states, where they were observed.")] = None


@app.command()
@with_groups
def fit(
    table: TableIn,
    *,
    output: ModelOut,
    columns: SequenceFlags,
    states: States = None,
    prior: PriorRule = "k2",
    seed: Seed = 1,
    keep_case: KeepCase = False,
    files: FileFlags,
) -> int:
    """Fit exactly from labelled sequences, or by Baum-Welch from unlabelled ones."""
    from twinbayes import hmm

    require_outputs([output], [table])
    options = vars(columns) | files.options()
    model = hmm.fit(table, states=states, prior=prior, seed=seed, keep_case=keep_case, **options)
    model.save(output)
    notes(model.notes)
    size = f"{len(model.states)} states and {len(model.symbols)} symbols"
    say(f"Fitted {size} ({model.method}): {output}")
    return 0


@app.command()
def show(model: MarkovIn, interval: Level = 0.95) -> int:
    """Show the start, transition and emission probabilities."""
    from twinbayes import hmm

    loaded = hmm.load(model)
    print(loaded.text(interval))
    notes(loaded.notes)
    return 0


def _answer(method: str, model: Path, table: Path, output: Path | None, **options: object) -> int:
    """Call a method of the model on the table, and write the frame that it returns as CSV."""
    from twinbayes import hmm
    from validation.output.escaping import spreadsheet_text

    require_outputs([output], [model, table])
    loaded = hmm.load(model)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        frame = getattr(loaded, method)(table, **options)
    for name in frame.columns.intersection(["sequence", "best_path"]):
        frame[name] = frame[name].map(spreadsheet_text)
    text = frame.to_csv(index=False, lineterminator="\n")
    if output:
        write_text(text, output)
    else:
        sys.stdout.write(text)
    notes([*loaded.notes, *(str(warning.message) for warning in caught)])
    if loaded.method != "given":
        note(f"the fit is {loaded.method}; its mean probabilities were used as if they were known")
    return 0


@dataclass(frozen=True, kw_only=True)
class AnswerFlags(SequenceFlags):
    output: CsvFile = None


@app.command()
@with_groups
def decode(model: MarkovIn, table: TableIn, flags: AnswerFlags, files: FileFlags) -> int:
    """Write each step's state on the best path, and its filtered and smoothed probabilities."""
    return _answer("decode", model, table, **vars(flags), **files.options())


@app.command()
@with_groups
def score(model: MarkovIn, table: TableIn, flags: AnswerFlags, files: FileFlags) -> int:
    """Write each sequence's log likelihood and, where it can be had, its exact predictive."""
    return _answer("score", model, table, **vars(flags), **files.options())


@app.command()
@with_groups
def forecast(
    model: MarkovIn, table: TableIn, flags: AnswerFlags, files: FileFlags, steps: Steps = 1
) -> int:
    """Write the probabilities of the states and symbols that follow each sequence."""
    return _answer("forecast", model, table, steps=steps, **vars(flags), **files.options())


@app.command()
@with_groups
def validate(
    table: TableIn,
    *,
    columns: SequenceFlags,
    states: States = None,
    prior: PriorRule = "k2",
    keep_case: KeepCase = False,
    checks: CheckFlags,
    files: FileFlags,
) -> int:
    """Check the exact posterior against PyMC; if there is none, the likelihood and the chains."""
    from twinbayes import hmm

    options = vars(columns) | files.options()
    check = partial(hmm.validate, table, states=states, prior=prior, keep_case=keep_case, **options)
    return checks.run(check, [table])
