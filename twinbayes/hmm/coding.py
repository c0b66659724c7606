"""A table's sequences as codes, and the options that say where in the table they are."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analytic.markov import Sequences
from analytic.spec import Array
from twinbayes.hmm.sequences import SequenceTable
from twinbayes.tables.schema import Schema, Unseen


@dataclass(frozen=True, eq=False)
class CodedSequences:
    """`order` lists the table's steps sequence by sequence."""

    seen: Sequences
    order: Array
    names: Array

    @classmethod
    def of(cls, table: SequenceTable, schema: Schema, unseen: Unseen | None) -> Self:
        steps, owners = table.steps, table.steps.columns["sequence"]
        order = np.argsort(owners.codes, kind="stable")
        symbols = schema.code(steps, ["symbol"], unseen).codes("symbol")
        states = schema.code(steps, steps.columns.keys() & {"state"}, None).codes("state")
        first = np.diff(owners.codes[order], prepend=-1) != 0
        seen = Sequences(symbols[order].astype(np.int64), states[order].astype(np.int64), first)
        return cls(seen, order, np.array(owners.texts, dtype=object)[owners.codes[order]])
