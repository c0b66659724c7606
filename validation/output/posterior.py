"""A derived posterior as a table and as a report, through the code that checks use."""

import numpy as np
import pandas as pd

from analytic.spec import InputError
from validation.checks.assertions import Assertion, labels_of
from validation.checks.methods.derived import Derived
from validation.checks.subjects import ModelOfDrawsSubject
from validation.core.curves import QUANTILE_TERMS, TAILS
from validation.core.files import Destination
from validation.core.labels import Names
from validation.core.subject import Subject
from validation.output import derivation, grid, report, table
from validation.output.parameters import MOST_PARAMETERS, chosen
from validation.targets.written import Written

_LEVELS = (TAILS[0], 0.5, TAILS[1])
# The quantiles of a mixture with more terms than this, in all its entries, come from fewer.
_MOST_TERMS = 1e7


def frame(derived: Derived) -> pd.DataFrame:
    numbers, labels, variables = [], [], derivation.variables(derived)
    for name, marginal in derivation.marginals(derived).items():
        fewer = marginal.terms * marginal.size > _MOST_TERMS
        levels = np.reshape(_LEVELS, (-1, *[1] * len(marginal.shape)))
        quantiles = (marginal.thinned(QUANTILE_TERMS) if fewer else marginal).ppf(levels)
        error = np.full(marginal.shape, derived.error_of(name) or 0.0)
        numbers.append(np.reshape([marginal.mean(), marginal.std(), *quantiles, error], (6, -1)))
        labels += labels_of(name, marginal.shape, variables[name].coords)
    if not numbers:
        raise InputError(f"no variable was solved. {derived.obstacles[0]}")
    columns = ["mean", "sd", *(f"{100 * level:g}%" for level in _LEVELS), "error"]
    return pd.DataFrame(np.hstack(numbers).T, pd.Index(labels, name="parameter"), columns)


def subject_of(derived: Derived, written: Written) -> Subject:
    sources = derived.function_marginals | dict(derived.sources)
    assertions = [
        Assertion(name=name, shape=marginal.shape, source=sources[name])
        for name, marginal in derivation.marginals(derived).items()
    ]
    return ModelOfDrawsSubject(
        target=derived.target, written=written, source=derived.core, assertions=assertions
    )


def _grid(numbers: pd.DataFrame) -> grid.Grid:
    """No digit is finer than the error, which is in sds."""
    rows = []
    for label, mean, sd, low, _, high, error in numbers.itertuples():
        summary = np.array([mean, sd, low, high])
        places = [table.last_place({"exact": summary}, mcse) for mcse in (np.nan, error * sd)]
        rows.append((label, *table.in_words(summary, max(places), discrete=True)))
    return grid.Grid(("Parameter", *table.SUMMARY), "lrrr", rows)


def write_table(derived: Derived, subject: Subject, path: Destination, names: Names) -> None:
    labels = [each.label for each in chosen(subject, names)] if names else slice(None)
    numbers = frame(derived).loc[labels]
    grid.write(path, lambda: numbers, lambda: _grid(numbers))


def write_report(
    derived: Derived, subject: Subject, path: Destination, names: Names, formulas: str
) -> None:
    """`formulas` is a fragment of HTML, or empty."""
    values = {"method": derived.method, "meaning": derivation.METHODS[derived.method]}
    values |= {"formulas": formulas, "results": derivation.html(derived, headed=False)}
    section = report.illustrated("posterior.html", subject, names, MOST_PARAMETERS, **values)
    names_shown = ", ".join([*derived.target.variables][:MOST_PARAMETERS])
    report.write_page(f"The posterior of {names_shown}", [section], path)
