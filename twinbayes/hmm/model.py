"""A hidden Markov model with named states and symbols, and what it says of a table."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from analytic.distributions.dirichlet import cells_of, mean_and_interval
from analytic.markov import HiddenMarkov, MarkovPosterior, Sequences, markov_priors
from analytic.markov.posterior import at_means
from analytic.numerics import dirichlet
from analytic.numerics.mixture import Mixture
from analytic.spec import Array, InputError
from analytic.spec.limits import TooManyCompletionsError
from twinbayes._public import public, warn
from twinbayes.arguments import FilePath, SequenceKeywords, TableData
from twinbayes.hmm.model_file import (
    FORMAT,
    VERSION,
    checked_fields,
    fields_of,
    file_content,
    read_written,
)
from twinbayes.hmm.sequences import SequenceTable
from twinbayes.migrations import cell_rules, fitted
from twinbayes.tables.documents import stored
from twinbayes.tables.grids import Grid, as_html, as_text
from twinbayes.tables.schema import Schema, Variable, unseen_notes
from validation.core.files import Destination, write_text


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MarkovModel:
    """A hidden Markov model. Each method takes a table, and may name its columns anew.

    Unless a method says otherwise, it uses the posterior means as if they were known. A column of
    states is evidence only if `state` names it. It pickles as its file's content, with its notes.

    Attributes
    ----------
    states, symbols
        Their names, in the order of the tables' rows and columns.
    counts, prior, method
        What was counted, the prior's rule, and ``exact`` or ``approximate``. For a model written
        by hand, `method` is ``given`` and `counts` holds probabilities.
    columns
        The table's columns by role: ``symbol``, ``sequence`` and ``state``.
    notes
        What the fit had to say about its data.
    """

    # The path under which pickles name the class, wherever this file may move.
    __module__ = "twinbayes.hmm"

    states: Sequence[str]
    symbols: Sequence[str]
    counts: Mapping[str, Array]
    prior: str
    method: str
    columns: Mapping[str, str | None]
    notes: list[str] = field(default_factory=list)

    @cached_property
    def weights(self) -> dict[str, Array]:
        """The prior plus the counts, for ``start``, ``transition`` and ``emission``."""
        priors = markov_priors(len(self.states), len(self.symbols), self.prior)
        shapes = {name: table.shape for name, table in self.counts.items()}
        if shapes != {name: prior.shape for name, prior in priors.items()}:
            raise InputError("the counts do not fit the states and symbols")
        return {name: prior + self.counts[name] for name, prior in priors.items()}

    @cached_property
    def chain(self) -> HiddenMarkov:
        """The model at the posterior means."""
        return at_means(self.weights)

    @property
    def posterior(self) -> MarkovPosterior | None:
        """The exact posterior, if the fit has one."""
        exact = self.method == "exact" and self.prior != "ml"
        return MarkovPosterior(Mixture.of([self.weights])) if exact else None

    def __getstate__(self) -> dict[str, object]:
        return {"file": file_content(vars(self)), "notes": self.notes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = fitted.upgraded_markov_model(state, file_content)
        vars(self).update(fields_of(state["file"]), notes=state["notes"])

    @classmethod
    @public
    def load(cls, path: FilePath) -> Self:
        """Read a fitted model's JSON file, or a TOML file of probabilities by name.

        Returns
        -------
        MarkovModel
            The model, without the notes of its fit.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> days = pd.DataFrame({"sky": ["sun", "sun", "rain"], "mood": ["up", "up", "down"]})
        >>> model = twinbayes.hmm.fit(days, symbol="mood", state="sky")
        >>> model.save("days.json")
        >>> twinbayes.hmm.load("days.json").states
        ['rain', 'sun']
        """
        if Path(path).suffix.lower() == ".toml":
            return cls(**read_written(Path(path)))
        with stored(Path(path), FORMAT, VERSION) as content:
            model = cls(**checked_fields(content))
            _ = model.chain  # Building it checks the counts.
        return model

    @public
    def save(self, path: Destination) -> None:
        """Write a fitted model's JSON file, which `load` reads."""
        if self.method == "given":
            raise InputError("this model was written by hand, and its TOML file is its saved form")
        write_text(json.dumps(file_content(vars(self)), ensure_ascii=False) + "\n", path)

    def _read(self, data: TableData, options: SequenceKeywords) -> tuple[SequenceTable, Sequences]:
        given = {name: value for name, value in options.items() if value is not None}
        view = partial(cell_rules.as_fitted, {*self.symbols, *self.states})
        table = SequenceTable.read(data, {**self.columns, "state": None, **given}, view)
        symbols = Variable("symbol", "categorical", tuple(self.symbols))
        states = Variable("state", "categorical", tuple(self.states))
        unseen = Counter[tuple[str, str]]()
        seen = table.coded(Schema((symbols, states), "state"), unseen)
        warn([*table.notes, *unseen_notes(unseen)])
        return table, seen

    @public
    def decode(self, data: TableData, **columns: Unpack[SequenceKeywords]) -> pd.DataFrame:
        """Find the states behind the symbols.

        Returns
        -------
        pandas.DataFrame
            By step, in the table's order: ``best_path``, and each ``filtered(state)`` and
            ``smoothed(state)``.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> days = pd.DataFrame({"sky": ["sun", "sun", "rain"], "mood": ["up", "up", "down"]})
        >>> model = twinbayes.hmm.fit(days, symbol="mood", state="sky")
        >>> model.decode(days)["best_path"].tolist()
        ['sun', 'sun', 'rain']
        """
        table, seen = self._read(data, columns)
        chain = self.chain
        path = np.array(self.states, dtype=object)[chain.best_path(seen)]
        frame = {"sequence": table.names, "best_path": path}
        for name, values in (("filtered", chain.filter(seen)), ("smoothed", chain.smooth(seen))):
            frame |= {f"{name}({state})": values[:, k] for k, state in enumerate(self.states)}
        return pd.DataFrame(frame, table.order).sort_index()

    @public
    def score(self, data: TableData, **columns: Unpack[SequenceKeywords]) -> pd.DataFrame:
        """Say how well the model predicts each sequence.

        Returns
        -------
        pandas.DataFrame
            By sequence: ``log_likelihood`` at the posterior means, and ``exact_log_predictive``,
            which needs an exact fit, and a sequence that is short or has its `state` given.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> days = pd.DataFrame({"sky": ["sun", "sun", "rain"], "mood": ["up", "up", "down"]})
        >>> model = twinbayes.hmm.fit(days, symbol="mood", state="sky")
        >>> model.score(days).columns.tolist()
        ['sequence', 'log_likelihood', 'exact_log_predictive']
        """
        table, seen = self._read(data, columns)
        starts, posterior = np.flatnonzero(seen.first), self.posterior
        exact = np.full(len(starts), np.nan)
        if posterior:
            for number, span in enumerate(map(slice, starts, [*starts[1:], None])):
                with suppress(TooManyCompletionsError):
                    exact[number] = posterior.log_predictive(seen.take(span))
        plug_in = np.add.reduceat(self.chain.step_log_likelihoods(seen), starts)
        scores = {"log_likelihood": plug_in, "exact_log_predictive": exact}
        return pd.DataFrame({"sequence": table.names[starts], **scores})

    @public
    def forecast(
        self, data: TableData, steps: int = 1, **columns: Unpack[SequenceKeywords]
    ) -> pd.DataFrame:
        """Look some `steps` past the end of each sequence.

        Returns
        -------
        pandas.DataFrame
            By sequence and step: the probability of each state and of each symbol.

        Examples
        --------
        >>> import pandas as pd, twinbayes
        >>> days = pd.DataFrame({"sky": ["sun", "sun", "rain"], "mood": ["up", "up", "down"]})
        >>> model = twinbayes.hmm.fit(days, symbol="mood", state="sky")
        >>> model.forecast(days, steps=2)["step"].tolist()
        [1, 2]
        """
        table, seen = self._read(data, columns)
        ahead = np.concatenate(self.chain.forecast(seen, steps), axis=-1)
        names = [f"P(state={name})" for name in self.states]
        names += [f"P(symbol={name})" for name in self.symbols]
        axes = [table.names[seen.first], range(1, steps + 1)]
        index = pd.MultiIndex.from_product(axes, names=["sequence", "step"])
        return pd.DataFrame(ahead.reshape(len(index), -1), index, names).reset_index()

    def _cells(self, weights: Array, level: float) -> list[list[str]]:
        """Spell each mean, with its interval if there is a posterior."""
        if not self.posterior:
            return [[f"{mean:.4g}" for mean in row] for row in dirichlet.mean(weights)]
        entries = np.moveaxis(mean_and_interval(cells_of(weights), level), 0, -1)
        return [[f"{m:.4g} ({low:.3g} to {high:.3g})" for m, low, high in row] for row in entries]

    def _sections(self, level: float) -> Iterator[tuple[str, Grid]]:
        size = f"{len(self.states)} states, {len(self.symbols)} symbols"
        yield f"Hidden Markov model, {size} ({self.method})", []
        intervals = f", with {level:.0%} credible intervals" if self.posterior else ""
        for name, weights in self.weights.items():
            header = ["", *(self.symbols if name == "emission" else self.states)]
            labels = [""] if name == "start" else self.states
            rows = zip(labels, self._cells(weights, level), strict=True)
            yield name + intervals, [header, *([label, *cells] for label, cells in rows)]

    @public
    def text(self, level: float = 0.95) -> str:
        """Return the three tables, with credible intervals at `level` if the fit is exact."""
        sections = self._sections(level)
        return "\n\n".join(f"{title}\n{as_text(grid, '  ')}".rstrip() for title, grid in sections)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return "".join(as_html(*section) for section in self._sections(0.95))


# Doctest looks for examples only in classes that name this module as theirs.
__test__ = {"MarkovModel": MarkovModel}

load = MarkovModel.load
