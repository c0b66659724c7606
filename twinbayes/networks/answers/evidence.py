"""One case, hard or soft, as a user writes it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from analytic.networks.evidence import soft_factor
from analytic.numerics.elimination import Factor
from analytic.spec import MISSING, Array, InputError
from analytic.spec.observations import numbers
from twinbayes.arguments import Given, Soft
from twinbayes.networks.record import ModelRecord
from twinbayes.tables.cells import decimal_evidence, label_of
from twinbayes.tables.columns import Chunk, Column
from twinbayes.tables.schema import COLUMN_KINDS, Schema, Variable


def with_hidden(model: ModelRecord) -> Schema:
    """Return the schema with the hidden nodes, about which one may ask or suppose things too."""
    hidden = (Variable(n.name, "categorical", n.states) for n in model.network.nodes if n.hidden)
    return replace(model.schema, variables=(*model.schema.variables, *hidden), weight=None)


def case_chunk(schema: Schema, given: Given, decimal: str | None = None) -> Chunk:
    """Text is read with the mark `decimal`, or failing that with the model's."""
    columns, decimal = {}, decimal or schema.decimal
    for name, value in given.items():
        variable = schema.variable(str(name))
        text = "" if value is None or repr(value) in ("<NA>", "NaT") else label_of(value)
        is_number = COLUMN_KINDS[variable.kind].most_levels is None
        if is_number and not decimal and decimal_evidence(text) == "?,":
            problem = f"{text!r} could be a fraction or thousands"
            raise InputError(f"{name}: {problem}; write it without a comma")
        is_level = variable.find([text], None) != [MISSING]
        mark = decimal if decimal and isinstance(value, str) else "."
        columns[variable.name] = Column(np.zeros(1, np.int8), [text], is_level, decimal=mark)
    return Chunk(1, columns, "the case")


def refuse_target(schema: Schema, *evidence: Given | None) -> None:
    if any(schema.target in (given or ()) for given in evidence):
        raise InputError(f"{schema.target!r} is the target; to give it as evidence, use query")


def by_state(schema: Schema, name: str, given: Mapping[Any, float], what: str) -> Array:
    """Return the numbers that a user gave for a column's states, with NaN for one left out."""
    variable = schema.variable(name)
    values = np.full(len(variable.levels), np.nan)
    for state, value in given.items():
        values[variable.state(label_of(state), schema.spelling)] = numbers(value, what)
    return values


def soft_factors(schema: Schema, soft: Soft | None) -> list[Factor]:
    factors = []
    for name, likelihoods in (soft or {}).items():
        variable = schema.variable(name)
        if not variable.is_node:
            raise InputError(f"soft evidence needs states, and {name!r} is {variable.kind}")
        values = by_state(schema, name, likelihoods, "likelihoods")
        if np.isnan(values).any():
            absent = variable.levels[int(np.isnan(values).argmax())]
            raise InputError(f"the soft evidence on {name!r} has no likelihood for {absent!r}")
        if values.min() < 0 or not values.any():
            raise InputError(f"the likelihoods for {name!r} must not be negative, nor all 0")
        factors.append(soft_factor(name, values))
    return factors
