"""What to tell a user to do about an error from below, where no flag or command is known.

Such an `InputError` carries a code, and `advised` adds the words for it. Put ``@advised()`` on
each public function, or ``with advised():`` around a block. Nested uses add the words once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from analytic.spec import InputError


class Advice(NamedTuple):
    """The words to add, if the message needs any, and the commands that can give it."""

    words: str
    commands: str


_READERS = "any command that reads a table"
_FITTERS = "fit, validate, compare"
_SAMPLERS = "any command that samples"
_MARKOV = "hmm fit, hmm score, hmm validate"

ADVICE = {
    "columns": Advice("Is the table transposed?", _READERS),
    "line-length": Advice("Is this a table?", _READERS),
    "whole-file-bytes": Advice("Save it as CSV or Parquet.", _READERS),
    "levels": Advice("Leave the column out with --ignore.", f"{_FITTERS}, update, hypotheses, hmm"),
    "words": Advice("Leave the column out with --ignore.", f"{_FITTERS}, update"),
    "table-cells": Advice("", f"{_FITTERS}, update, query, hmm"),
    "pair-cells": Advice("Use fewer features, or naive or averaged.", _FITTERS),
    "aode-features": Advice("Use tan or averaged.", f"{_FITTERS}, for aode"),
    "searched-features": Advice("Use tan or kdb.", f"{_FITTERS}, for augmented"),
    "merged-rows": Advice("Use tan.", f"{_FITTERS}, for context"),
    "completed-tables": Advice("Use --method em or --method mcmc.", f"{_FITTERS}, update"),
    "fractional-weights": Advice("Use --method em.", f"{_FITTERS}, update"),
    "held-cells": Advice(
        "Use --method counts and a structure such as tan.", f"{_FITTERS}, update, hypotheses"
    ),
    "query-cells": Advice("", "query, predict, explain, and fit by EM"),
    "answer-cells": Advice("Ask about fewer nodes.", "query"),
    "sampled-parameters": Advice("Use --density-only, which needs no sampling.", _SAMPLERS),
    "stored-draws": Advice("Use fewer draws or chains.", _SAMPLERS),
    "summed-terms": Advice(
        "Use --method em to fit, or --method counts to validate.",
        "validate, hmm validate, and fit by MCMC",
    ),
    "summed-leaves": Advice("use --bins, --ignore or --method counts", "validate, and fit by MCMC"),
    "completed-paths": Advice("", _MARKOV),
    "enumerated-steps": Advice("", _MARKOV),
    "hypotheses": Advice("Leave some columns out with --ignore.", "hypotheses"),
    "no-hypothesis-fits": Advice("(--noise 0.1)", "hypotheses"),
}


@contextmanager
def advised() -> Iterator[None]:
    """Give an `InputError` that passes through the advice for its code."""
    try:
        yield
    except InputError as error:
        if error.code in ADVICE:
            error.advice = ADVICE[error.code].words
        raise
