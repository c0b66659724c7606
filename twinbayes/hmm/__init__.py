"""Hidden Markov models for tables of sequences."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from analytic.markov import MarkovPosterior, Sequences, baum_welch, markov_priors
from analytic.markov.posterior import labelled_counts
from analytic.numerics import dirichlet
from analytic.numerics.intervals import BetaMixture, tails
from analytic.spec import MISSING, Array, InputError, Prior
from analytic.spec.limits import TooManyCompletionsError
from twinbayes._shadowing import require_own
from twinbayes.hmm.model_file import MarkovFile
from twinbayes.networks.options import take_fields
from twinbayes.tables.cells import Spelling
from twinbayes.tables.columns import ReadOptions
from twinbayes.tables.grids import Grid, as_html, as_text
from twinbayes.tables.schema import Schema, Variable, unseen_notes
from twinbayes.tables.sequences import SequenceTable
from twinbayes.tables.survey import ColumnSurvey
from validation.core.settings import Settings
from validation.result import Result

__all__ = ["MarkovModel", "fit", "load", "validate"]


@dataclass(frozen=True, eq=False)
class _Coded:
    """`order` lists the table's steps sequence by sequence."""

    seen: Sequences
    order: Array
    names: Array

    @classmethod
    def of(
        cls, table: SequenceTable, schema: Schema, unseen: Counter[tuple[str, str]] | None
    ) -> "_Coded":
        steps, owners = table.steps, table.steps.columns["sequence"]
        order = np.argsort(owners.codes, kind="stable")
        symbols = schema.code(steps, ["symbol"], unseen).codes("symbol")
        states = schema.code(steps, steps.columns.keys() & {"state"}, None).codes("state")
        first = np.diff(owners.codes[order], prepend=-1) != 0
        seen = Sequences(symbols[order].astype(np.int64), states[order].astype(np.int64), first)
        return cls(seen, order, np.array(owners.texts, dtype=object)[owners.codes[order]])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MarkovModel(MarkovFile):
    """A hidden Markov model. Each method takes a table, and may name its columns anew.

    Unless a method says otherwise, it uses the posterior means as if they were known. A column of
    states is evidence only if `state` names it.
    """

    notes: list[str] = field(default_factory=list)

    def _coded(self, data: Any, options: dict[str, Any]) -> _Coded:
        reading = ReadOptions(**take_fields(ReadOptions, options))
        given = {role: name for role, name in options.items() if name}
        columns: Any = {**self.columns, "state": None, **given}
        table = SequenceTable.read(data, reading, **columns)
        variables = (
            Variable("symbol", "categorical", tuple(self.symbols)),
            Variable("state", "categorical", tuple(self.states)),
        )
        unseen = Counter[tuple[str, str]]()
        coded = _Coded.of(table, Schema(variables, "state"), unseen)
        for note in (*table.notes, *unseen_notes(unseen)):
            warnings.warn(note, stacklevel=3)
        return coded

    def decode(self, data: Any, **columns: Any) -> pd.DataFrame:
        """Return the best path and both state probabilities, by step in the table's order."""
        coded = self._coded(data, columns)
        seen, chain = coded.seen, self.chain
        frame = {
            "sequence": coded.names,
            "best_path": np.array(self.states, dtype=object)[chain.best_path(seen)],
        }
        for name, values in (("filtered", chain.filter(seen)), ("smoothed", chain.smooth(seen))):
            frame |= {
                f"{name}({state})": own for state, own in zip(self.states, values.T, strict=True)
            }
        return pd.DataFrame(frame, coded.order).sort_index()

    def score(self, data: Any, **columns: Any) -> pd.DataFrame:
        """Return each sequence's log likelihood at the posterior means, and its exact predictive.

        The exact one needs an exact fit, and a sequence that is short or has its `state` given.
        """
        coded = self._coded(data, columns)
        seen, starts, posterior = coded.seen, np.flatnonzero(coded.seen.first), self.posterior
        exact = np.full(len(starts), np.nan)
        for number, span in enumerate(map(slice, starts, [*starts[1:], None]) if posterior else ()):
            with suppress(TooManyCompletionsError):
                exact[number] = posterior.log_predictive(seen.take(span))  # type: ignore[union-attr]
        plug_in = np.add.reduceat(self.chain.step_log_likelihoods(seen), starts)
        return pd.DataFrame(
            {
                "sequence": coded.names[starts],
                "log_likelihood": plug_in,
                "exact_log_predictive": exact,
            }
        )

    def forecast(self, data: Any, steps: int = 1, **columns: Any) -> pd.DataFrame:
        """Return the probability of each state and symbol, for some steps after each sequence."""
        coded = self._coded(data, columns)
        ahead = np.concatenate(self.chain.forecast(coded.seen, steps), axis=-1)
        names = [
            *(f"P(state={name})" for name in self.states),
            *(f"P(symbol={name})" for name in self.symbols),
        ]
        index = pd.MultiIndex.from_product(
            [coded.names[coded.seen.first], range(1, steps + 1)], names=["sequence", "step"]
        )
        return pd.DataFrame(ahead.reshape(len(index), -1), index, names).reset_index()

    def _sections(self, level: float) -> Iterator[tuple[str, Grid]]:
        yield (
            f"Hidden Markov model, {len(self.states)} states, "
            f"{len(self.symbols)} symbols ({self.method})",
            [],
        )
        for name, weights in self.weights.items():
            cells, means = (
                BetaMixture(np.ones(1), weights[None], dirichlet.rest(weights)[None]),
                dirichlet.mean(weights),
            )
            low, high = (
                (cells.quantile(end) for end in tails(level)) if self.posterior else (None, None)
            )
            grid = [["", *(self.symbols if name == "emission" else self.states)]]
            for row, state in enumerate([""] if name == "start" else self.states):
                ends = (
                    [""] * means.shape[1]
                    if low is None or high is None
                    else map(" ({:.3g} to {:.3g})".format, low[row], high[row])
                )
                grid.append(
                    [
                        state,
                        *(f"{mean:.4g}{end}" for mean, end in zip(means[row], ends, strict=True)),
                    ]
                )
            yield name + f", with {level:.0%} credible intervals" * bool(self.posterior), grid

    def text(self, level: float = 0.95) -> str:
        return "\n\n".join(
            f"{title}\n{as_text(grid, '  ')}".rstrip() for title, grid in self._sections(level)
        )

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return "".join(as_html(*section) for section in self._sections(0.95))


load = MarkovModel.load


def _prepare(
    data: Any, states: int | None, prior: str, options: dict[str, Any]
) -> tuple[MarkovModel, Sequences]:
    """Return the model before any data, and the coded sequences."""
    reading = ReadOptions(**take_fields(ReadOptions, options))
    columns = {role: options.pop(role, None) for role in ("symbol", "sequence", "state")}
    for name in options:
        raise InputError(f"unknown option {name!r}")
    table = SequenceTable.read(data, reading, **columns)
    variables = [Variable(role, "categorical") for role in ("symbol", "state")]
    for index, variable in enumerate(variables):
        if column := table.steps.columns.get(variable.name):
            variables[index] = variable.grown(
                ColumnSurvey.of(column, Spelling(), None, "levels"), Spelling(), table.notes
            )
    symbols, named = (variable.levels for variable in variables)
    if states is None and not named:
        raise InputError(
            "give the number of hidden states with --states, or their column with --state"
        )
    if states is not None and states < len(named):
        raise InputError(f"the table names {len(named)} states, more than --states {states}")
    priors = markov_priors(len(named) if states is None else states, len(symbols), prior)
    spare = (name for k in range(2 * len(priors["emission"])) if (name := f"h{k + 1}") not in named)
    every = [*named, *(next(spare) for _ in range(len(priors["emission"]) - len(named)))]
    counts = {name: np.zeros(table.shape) for name, table in priors.items()}
    model = MarkovModel(
        states=every,
        symbols=symbols,
        counts=counts,
        prior=str(Prior.parse(prior)),
        method="exact",
        columns=columns,
        notes=table.notes,
    )
    return model, _Coded.of(table, Schema(tuple(variables), "state"), None).seen


def fit(
    data: Any, *, states: int | None = None, prior: str = "k2", seed: int = 1, **options: Any
) -> MarkovModel:
    """Fit sequences: exactly if every state is given, and otherwise by Baum-Welch.

    `options` name the ``symbol``, ``sequence`` and ``state`` columns, and how to read a file.
    """
    empty, seen = _prepare(data, states, prior, options)
    if np.all(seen.states != MISSING):
        return replace(empty, counts=labelled_counts(empty.weights, seen))
    note = "some states were not observed, so the fit is approximate, by Baum-Welch"
    counts = baum_welch(empty.weights, seen, seed=Settings(seed=seed).seed).counts
    return replace(empty, counts=counts, method="approximate", notes=[*empty.notes, note])


def validate(data: Any, *, states: int | None = None, prior: str = "k2", **options: Any) -> Result:
    """Check the exact posterior against PyMC; if there is none, the likelihood and the chains."""
    settings = Settings(**take_fields(Settings, options))
    empty, seen = _prepare(data, states, prior, options)
    posterior = None
    with suppress(TooManyCompletionsError):
        posterior = MarkovPosterior.fit(empty.weights, seen)
    require_own("models")
    from validation.result import judge
    from validation.twins.markov import markov_twin

    twin = markov_twin(empty.weights, seen, posterior, (empty.states, empty.symbols), settings)
    return judge(replace(twin, notes=empty.notes), settings)
