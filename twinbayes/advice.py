"""Adds a remedy to an error from a lower package, which knows no flag or command.

Such an `InputError` carries a code, and `advised` adds the words for that code. Advice never names
an option that the user's call lacks. Nested uses add the words once.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from analytic.spec import InputError


class Advice(NamedTuple):
    """The `words` to add, if the message needs any, and the `commands` that can meet the error.

    `otherwise` replaces the words for a call that lacks one of the flags in them.
    """

    words: str
    commands: str
    otherwise: str = ""


_READERS = "any command that reads a table"
_FITTERS = "fit, validate, compare"
_SAMPLERS = "any command that samples"
_DROP = "Leave the column out."
_MARKOV = "hmm fit, hmm score, hmm validate"

ADVICE = {
    "columns": Advice("Is the table transposed?", _READERS),
    "line-length": Advice("Is this a table?", _READERS),
    "whole-file-bytes": Advice("Save it as CSV or Parquet.", _READERS),
    "levels": Advice(
        "Leave the column out with --ignore.", f"{_FITTERS}, update, hypotheses, hmm", _DROP
    ),
    "words": Advice("Leave the column out with --ignore.", f"{_FITTERS}, update", _DROP),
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
    "sampler-start": Advice("Use --density-only, which needs no sampling.", _SAMPLERS),
    "stored-draws": Advice("Use fewer draws or chains.", _SAMPLERS),
    "summed-terms": Advice(
        "Use --method em to fit, or --method counts to validate.",
        "validate, hmm validate, and fit by MCMC",
    ),
    "summed-leaves": Advice(
        "use --bins, --ignore or --method counts",
        "validate, and fit by MCMC",
        "leave the others out",
    ),
    "completed-paths": Advice("", _MARKOV),
    "enumerated-steps": Advice("", _MARKOV),
    "hypotheses": Advice("Leave some columns out with --ignore.", "hypotheses"),
    "no-hypothesis-fits": Advice("(--noise 0.1)", "hypotheses"),
}


_FLAG = re.compile(r"--([a-z-]+)(?: (em|mcmc|counts|0\.1)\b)?")


def _as_keyword(flag: re.Match[str]) -> str:
    name, value = flag[1].replace("-", "_"), flag[2]
    if value is None:
        return f"{name}=True" if name == "density_only" else f"{name}="
    return f"{name}={value!r}" if value.isalpha() else f"{name}={value}"


def worded(code: str, options: Collection[str]) -> str:
    """Return the advice for a call that has `options`: flags, or Python's keywords."""
    words = ADVICE[code].words
    flags = [f"--{name}" for name, _ in _FLAG.findall(words)]
    if all(flag in options for flag in flags):
        return words
    if all(flag[2:].replace("-", "_") in options for flag in flags):
        return _FLAG.sub(_as_keyword, words)
    return ADVICE[code].otherwise


@contextmanager
def advised(options: Collection[str] | None = None) -> Iterator[None]:
    """Give an `InputError` that passes through the advice for its code.

    The outermost call is the user's, so its `options` decide. Without any, advice is left as it is.
    """
    try:
        yield
    except InputError as error:
        if error.code in ADVICE and (options is not None or error.advice is None):
            error.advice = worded(error.code, options or ())
        raise
