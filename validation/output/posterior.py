"""A derived posterior as a table, figures and a report, through the code that checks use."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from analytic.spec import InputError
from validation.checks.assertions import Assertion, labels_of
from validation.checks.methods.derived import Derived
from validation.checks.subjects import ModelOfDrawsSubject
from validation.core.curves import FEWER_TERMS, TAILS
from validation.core.escaping import spreadsheet_text
from validation.core.files import Destination, write_text
from validation.output import derivation, report, table, table_files
from validation.output.parameters import MOST_PARAMETERS, Names, Parameter, picked
from validation.output.plotting import rendering
from validation.output.plotting.gallery import Gallery
from validation.targets.written import Written

_LEVELS = (TAILS[0], 0.5, TAILS[1])
# The quantiles of a mixture with more terms than this, in all its entries, come from fewer.
_MOST_TERMS = 1e7
# A forest has at most so many of a vector's entries.
_IN_A_FOREST = 2_000


def frame(derived: Derived) -> pd.DataFrame:
    rows = []
    for name, variable in derivation.variables(derived).items():
        if marginal := derivation.marginals(derived).get(name):
            fewer = marginal.terms * marginal.size > _MOST_TERMS
            levels = np.reshape(_LEVELS, (-1, *[1] * len(marginal.shape)))
            quantiles = (marginal.thinned(FEWER_TERMS) if fewer else marginal).ppf(levels)
            error = np.full(marginal.shape, derived.error_of(name) or 0.0)
            numbers = np.reshape(
                [marginal.mean(), marginal.std(), *quantiles, error], (-1, marginal.size)
            )
            rows.append(pd.DataFrame(numbers.T, labels_of(name, variable.shape, variable.coords)))
    if not rows:
        raise InputError(f"no variable was solved. {derived.obstacles[0]}")
    columns = ["mean", "sd", *(f"{100 * level:g}%" for level in _LEVELS), "error"]
    return pd.concat(rows).set_axis(columns, axis=1).rename_axis("parameter")


def _subject(derived: Derived, written: Written) -> ModelOfDrawsSubject:
    sources = derived.function_marginals | dict(derived.sources)
    assertions = [
        Assertion(name=name, shape=variable.shape, source=sources[name])
        for name, variable in derivation.variables(derived).items()
        if name in sources
    ]
    return ModelOfDrawsSubject(
        target=derived.target, written=written, source=derived.core, assertions=assertions
    )


def _parameters(subject: ModelOfDrawsSubject) -> list[Parameter]:
    return [Parameter(b, index) for b in subject.beliefs for index in range(len(b.names))]


def _one_from_each(parameters: list[Parameter]) -> Iterator[Parameter]:
    """Put the entries of small variables first, so that a long vector hides none of them."""
    for index in range(MOST_PARAMETERS):
        own = (each for each in parameters if each.index == index)
        yield from sorted(own, key=lambda each: len(each.belief.names))


def gallery(derived: Derived, written: Written, names: Names = None) -> Gallery:
    subject = _subject(derived, written)
    parameters = picked(_parameters(subject), names)
    if names:
        return Gallery(parameters, subject, picked=True)
    few = [each for each in parameters if each.index < _IN_A_FOREST]
    return Gallery(few, subject, first_shown=[*_one_from_each(parameters)])


def write_table(derived: Derived, written: Written, path: Destination, names: Names) -> None:
    parameters = picked(_parameters(_subject(derived, written)), names)
    if Path(path).suffix.lower() == ".csv":
        every = frame(derived)
        chosen = every.loc[[each.label for each in parameters]] if names else every
        write_text(
            chosen.rename(spreadsheet_text).to_csv(float_format="%.12g", lineterminator="\n"), path
        )
    else:
        table_files.write_printed(replace(table.printed(parameters, None), judged=False), path)


def write_report(
    derived: Derived, written: Written, path: Destination, names: Names, formulas: str
) -> None:
    """`formulas` is a fragment of HTML, or empty."""
    plots = gallery(derived, written, names)
    with rendering.easel() as easel:
        section = report.render(
            "posterior.html",
            method=derived.method,
            gallery=plots,
            formulas=formulas,
            most=MOST_PARAMETERS,
            easel=easel,
            results=derivation.html(derived, headed=False),
            meaning=derivation.METHODS[derived.method],
        )
    names_shown = ", ".join([*derived.target.variables][:MOST_PARAMETERS])
    report.write_page(f"The posterior of {names_shown}", [section], path)
