"""Earlier rules for reading cells. A model keeps its own, so that it predicts as it did."""

from collections.abc import Collection
from dataclasses import replace
from math import isfinite

import numpy as np

from twinbayes.tables.cells import COMMA_FRACTION, Spelling, has_case_variants, typed_text
from twinbayes.tables.columns import Column
from twinbayes.tables.words import letter_runs


class SecondSpelling(Spelling):
    """The rules of version 2 of the model file."""

    version = 2
    errors = ()
    refuses_doubtful = False

    def key(self, label: str) -> str:
        return label.casefold() if has_case_variants(label) and not self.keep_case else label

    def with_point(self, label: str) -> str:
        return label.replace(",", ".") if COMMA_FRACTION.fullmatch(label) else label

    @property
    def dashes(self) -> tuple[str, ...]:
        return ()


class FirstSpelling(SecondSpelling):
    """The rules of version 1."""

    version = 1

    def view(self, column: Column) -> Column:
        """It decoded no dates, bytes, decimals or periods, and cut an integer's fraction off."""
        if column.integer:
            numbers = map(float, column.values)
            return replace(column, values=[str(int(x) if isfinite(x) else x) for x in numbers])
        if column.stored is None:
            return column
        if isinstance(column.stored, np.ndarray):
            return replace(column, values=column.stored)
        return replace(column, values=[*map(typed_text, column.stored)])

    def words(self, text: str) -> list[str]:
        return letter_runs(text)

    def with_point(self, label: str) -> str:
        return label

    def standard(self, label: str) -> str:
        return label

    def missing_literals(self) -> tuple[str, ...]:
        return ()


#: By a model file's ``cell_rules``.
SPELLINGS = {rules.version: rules for rules in (FirstSpelling, SecondSpelling, Spelling)}


def as_fitted(known: Collection[str], column: Column) -> Column:
    """Read a column by today's rules or by version 1's, whichever gives more `known` labels.

    A hidden Markov model's file does not say by which rules it was fitted.
    """
    views = column, FirstSpelling().view(column)
    return max(views, key=lambda view: len(set(known).intersection(view.labels)))
