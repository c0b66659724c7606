"""Fits a hidden Markov model to a table, or checks that fit against PyMC."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from typing import Any, Unpack

import numpy as np

from analytic.markov import MarkovPosterior, Sequences, baum_welch, markov_priors
from analytic.markov.posterior import labelled_counts
from analytic.spec import MISSING, InputError, Prior
from analytic.spec.limits import TooManyCompletionsError
from twinbayes._public import public
from twinbayes._shadowing import require_own
from twinbayes.arguments import SequenceKeywords, TableData
from twinbayes.hmm.model import MarkovModel
from twinbayes.hmm.sequences import ROLES, SequenceTable
from twinbayes.tables.cells import Spelling
from twinbayes.tables.schema import Schema, Variable
from twinbayes.tables.survey import ColumnSurvey
from validation.core.keywords import split
from validation.core.settings import CheckOptions, Settings
from validation.result import Result, judge


class MarkovCheckKeywords(SequenceKeywords, CheckOptions, total=False):
    """Where the sequences are, and the check options."""


def _prepare(
    data: TableData, states: int | None, prior: str, keep_case: bool, options: Mapping[str, Any]
) -> tuple[MarkovModel, Sequences]:
    """Return the model before any data, and the coded sequences."""
    table = SequenceTable.read(data, options)
    spelling = Spelling(keep_case=keep_case)
    variables = _variable("symbol", table, spelling), _variable("state", table, spelling)
    symbols, named = (variable.levels for variable in variables)
    if not symbols:
        name = options.get("symbol") or options.get("sequence")
        raise InputError(f"{table.steps.source}: the column {name!r} has no symbols")
    if states is None and not named:
        raise InputError(
            "give the number of hidden states with --states, or their column with --state"
        )
    if states is not None and states < len(named):
        raise InputError(f"the table names {len(named)} states, more than --states {states}")
    priors = markov_priors(len(named) if states is None else states, len(symbols), prior)
    spare_names = (name for number in count(1) if (name := f"h{number}") not in named)
    model = MarkovModel(
        states=[*named, *islice(spare_names, len(priors["emission"]) - len(named))],
        symbols=symbols,
        counts={name: np.zeros(weights.shape) for name, weights in priors.items()},
        prior=str(Prior.parse(prior)),
        method="exact",
        columns={role: options.get(role) for role in ROLES},
        notes=table.notes,
    )
    return model, table.coded(Schema(variables, "state"), None)


def _variable(role: str, table: SequenceTable, spelling: Spelling) -> Variable:
    variable = Variable(role, "categorical")
    if role not in table.steps.columns:
        return variable
    survey = ColumnSurvey.of(table.steps.columns[role], spelling, None, "levels")
    return variable.grown(survey, spelling, table.notes)


@public
def fit(
    data: TableData,
    *,
    states: int | None = None,
    prior: str = "k2",
    seed: int = 1,
    keep_case: bool = False,
    **options: Unpack[SequenceKeywords],
) -> MarkovModel:
    """Fit sequences: exactly if every state is given, and otherwise by Baum-Welch.

    Parameters
    ----------
    data
        A DataFrame or a table file, with a row for each step or for each sequence.
    states
        The number of hidden states; by default, as many as the ``state`` column names.
    prior, seed
        The prior's rule, and the seed of Baum-Welch's starting points.
    keep_case
        Keep symbols or states apart that differ only in case.
    **options
        The ``symbol``, ``sequence`` and ``state`` columns, and how to read a file.

    Returns
    -------
    MarkovModel
        The fitted model.

    Examples
    --------
    >>> import pandas as pd, twinbayes
    >>> days = pd.DataFrame({"sky": ["sun", "sun", "rain"], "mood": ["up", "up", "down"]})
    >>> twinbayes.hmm.fit(days, symbol="mood", state="sky").method
    'exact'
    """
    empty, seen = _prepare(data, states, prior, keep_case, options)
    if np.all(seen.states != MISSING):
        return replace(empty, counts=labelled_counts(empty.weights, seen))
    note = "some states were not observed, so the fit is approximate, by Baum-Welch"
    counts = baum_welch(empty.weights, seen, seed=Settings(seed=seed).seed).counts
    return replace(empty, counts=counts, method="approximate", notes=[*empty.notes, note])


@public
def validate(
    data: TableData,
    *,
    states: int | None = None,
    prior: str = "k2",
    keep_case: bool = False,
    **options: Unpack[MarkovCheckKeywords],
) -> Result:
    """Check the exact posterior against PyMC; if there is none, the likelihood and the chains.

    The parameters are those of `fit`, and the check options.

    Returns
    -------
    Result
        The verdict, with every check behind it.

    Examples
    --------
    >>> import pandas as pd, twinbayes
    >>> days = pd.DataFrame({"sky": ["sun", "sun", "rain"], "mood": ["up", "up", "down"]})
    >>> result = twinbayes.hmm.validate(days, symbol="mood", state="sky", density_only=True)
    >>> print(result.verdict)
    agree
    """
    settings = Settings(**split(options, Settings)[0])
    empty, seen = _prepare(data, states, prior, keep_case, options)
    posterior = None
    with suppress(TooManyCompletionsError):
        posterior = MarkovPosterior.fit(empty.weights, seen)
    require_own("models")
    from validation.twins.markov import markov_twin

    twin = markov_twin(empty.weights, seen, posterior, (empty.states, empty.symbols), settings)
    return judge(replace(twin, notes=empty.notes), settings)
