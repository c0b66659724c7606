"""The ``hmm`` commands."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import twinbayes
from twinbayes.arguments import KeepCase, SequenceKeywords
from twinbayes.commands.console import notes, say, stream_to
from twinbayes.commands.flags import CsvFile, Level, ModelOut, TableIn

if TYPE_CHECKING:
    from validation.result import Result

MarkovIn = Annotated[Path, Argument(metavar="MODEL.json|MODEL.toml")]
Seed = Annotated[int, Option(help="The random seed.")]


@dataclass(frozen=True, kw_only=True)
class MarkovFlags:
    """Which model to fit to the sequences."""

    states: Annotated[int | None, Option(help="The number of hidden states.")] = None
    prior: Annotated[str, Option(help="k2, jeffreys, alpha:A, bdeu:S, m:M or ml.")] = "k2"
    keep_case: KeepCase = None


@dataclass(frozen=True, kw_only=True)
class AnswerFlags:
    """The sequences that a fitted model is asked about, and where its answer goes."""

    model: MarkovIn
    table: TableIn
    output: CsvFile = None


Fitting = Annotated[Any, MarkovFlags, SequenceKeywords]
Answering = Annotated[Any, AnswerFlags, SequenceKeywords]


def fit(table: TableIn, output: ModelOut, seed: Seed = 1, **options: Fitting) -> None:
    """Fit exactly from labelled sequences, or by Baum-Welch from unlabelled ones."""
    model = twinbayes.hmm.fit(table, seed=seed, **options)
    model.save(output)
    notes(model.notes)
    size = f"{len(model.states)} states and {len(model.symbols)} symbols"
    say(f"Fitted {size} ({model.method}): {output}")


def show(model: MarkovIn, interval: Level = 0.95) -> None:
    """Show the start, transition and emission probabilities."""
    loaded = twinbayes.hmm.load(model)
    say(loaded.text(interval))
    notes(loaded.notes)


def decode(**options: Answering) -> None:
    """Write each step's state on the best path, and its filtered and smoothed probabilities."""
    _answer("decode", **options)


def score(**options: Answering) -> None:
    """Write each sequence's log likelihood and, where it can be had, its exact predictive."""
    _answer("score", **options)


def forecast(
    steps: Annotated[int, Option(help="How far ahead.")] = 1, **options: Answering
) -> None:
    """Write the probabilities of the states and symbols that follow each sequence."""
    _answer("forecast", steps=steps, **options)


def _answer(
    method: str, model: Path, table: Path, output: Path | None = None, **options: Any
) -> None:
    """Call a method of the model on the table, and write the frame that it returns as CSV."""
    from validation.core.escaping import spreadsheet_text

    loaded = twinbayes.hmm.load(model)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        frame = getattr(loaded, method)(table, **options)
    for name in frame.columns.intersection(["sequence", "best_path"]):
        frame[name] = frame[name].map(spreadsheet_text)
    with stream_to(output) as stream:
        frame.to_csv(stream, index=False, lineterminator="\n")
    notes([*loaded.notes, *(str(warning.message) for warning in caught)])
    if (fitted := loaded.method) != "given":
        notes([f"the fit is {fitted}; its mean probabilities were used as if they were known"])


def validate(table: TableIn, **options: Fitting) -> "Result":
    """Check the exact posterior against PyMC; if there is none, the likelihood and the chains."""
    return twinbayes.hmm.validate(table, **options)
