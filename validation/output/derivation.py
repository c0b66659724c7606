"""A derived posterior as text, HTML, LaTeX and JSON.

A large model is summarised, with a section for each way in which variables were solved.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from analytic.distributions.base import Distribution
from analytic.distributions.families import FAMILIES
from analytic.spec.density import FreeVariable
from validation import output
from validation.checks.assertions import labels_of
from validation.checks.methods.derived import Derived, listed
from validation.core.curves import FEWER_TERMS, Curves
from validation.core.formula import Applied, Formula, Words
from validation.output import summary
from validation.output.grid import Grid
from validation.shown import notation
from validation.shown.formulas import family_name, left_side

FORMAT = 1

_ENTRIES_SHOWN, _SKETCH_POINTS = 10, 60
# A model is large if it has more free entries than this, or would take more rows.
_MOST_ENTRIES, _MOST_ROWS = 50, 30
# A large model's summary lists so many entries of eliminated variables, and ranges in a section.
_BLOCK_ROWS, _MOST_RANGES = 20, 4
# Text gives a parameter enough digits to serve as a claim. A typeset formula is only this close.
_TYPESET_PRECISION = 1e-6
# The ends of a range are given to this many sds.
_RANGE_ERROR = 0.01
METHODS = {
    "exact": "closed forms and finite sums",
    "quadrature": "closed forms where they exist, and numerical integration",
    "qmc": "closed forms where they exist, and quasi-Monte Carlo integration",
    "partial": "some of the posterior could not be derived",
}
_COLUMNS = ("mean", "sd", "2.5%", "97.5%")


@dataclass(frozen=True)
class MarginalRow:
    """A line of the table. `sketch` is the density, as an SVG polygon in a box of 100 by 20.

    A `heading` opens a section, and has only a name.
    """

    name: str
    how: str = ""
    numbers: Sequence[str] = ("",) * len(_COLUMNS)
    sketch: str = ""
    heading: bool = False


def variables(derived: Derived) -> dict[str, FreeVariable]:
    functions = {
        name: FreeVariable(marginal.shape, coords=derived.target.coords_of(name))
        for name, marginal in derived.function_marginals.items()
    }
    return {**derived.target.variables, **functions}


def marginals(derived: Derived) -> dict[str, Distribution]:
    return derived.marginals | derived.function_marginals


def _is_large(derived: Derived) -> bool:
    sizes = np.array([variable.size for variable in derived.target.variables.values()])
    rows = sizes.clip(max=_ENTRIES_SHOWN).sum() + len(derived.function_marginals)
    return bool(sizes.sum() > _MOST_ENTRIES or rows > _MOST_ROWS)


def _entries(name: str, variable: FreeVariable, spanned: int = 0) -> dict[str, tuple[int, ...]]:
    """Return the index of the first few entries by label, or of rows that span the last axes."""
    shape = variable.shape[: len(variable.shape) - spanned]
    labels = labels_of(name, shape, dict([*variable.coords.items()][: len(shape)]))
    return dict(zip(labels[:_ENTRIES_SHOWN], np.ndindex(shape), strict=False))


@np.errstate(all="ignore")
def _formulas(
    derived: Derived, name: str, spell: Callable[[str], str], **digits: float
) -> list[Formula]:
    """Return a variable's marginal, or failing that its conditional, entry by entry."""
    if _is_large(derived) or name not in derived.sources:
        return []
    source, variable, given = derived.sources[name], derived.target.variables[name], ""
    entries: Mapping[str, Mapping[str, str | None]]
    if form := source.forms.get(name):
        spanned = len(variable.shape) if form.joint else FAMILIES[form.family].axes
        entries = {
            k: form.written(at, **digits) for k, at in _entries(name, variable, spanned).items()
        }
    elif conditional := source.given_form(name):
        form, given = conditional.form, listed(conditional.given)
        entries = {k: conditional.written(at) for k, at in _entries(name, variable).items()}
        # Where no parameter has a formula, one line says all there is to say.
        if len(entries) > 1 and not any(any(texts.values()) for texts in entries.values()):
            entries = {f"{name}[i]": dict.fromkeys(conditional.dist.names)}
    else:
        return []
    formulas = []
    for label, texts in entries.items():
        unknown = f"{label.removeprefix(name)}({given})"
        keywords = {key: Words(text or key + unknown) for key, text in texts.items()}
        left = left_side(label, form, Words(given) if given else None)
        formulas.append(Formula(left, "~", Applied(spell(form.family), keywords=keywords)))
    return formulas


def _typeset(derived: Derived, name: str) -> list[Formula]:
    return _formulas(derived, name, family_name, close=_TYPESET_PRECISION)


def _number(value: float, sd: float, error: float) -> str:
    """Give six digits, or more if the spread is far smaller; but none far below `error` sds."""
    if not np.isfinite(value):
        return "undefined" if np.isnan(value) else "infinite"
    if not 0 < sd < np.inf:
        return f"{value:.6g}"
    if error:
        value = round(value, -int(np.log10(error * sd) // 1))
    if abs(value) < 1e-9 * sd:
        return "0"
    return f"{value:.{int(np.clip(4 + np.log10(abs(value) / sd), 6, 15))}g}"


def _shown_error(derived: Derived, name: str) -> float:
    """Return the Monte Carlo error of a variable or a function, in sds, which limits its digits."""
    sampled = name in derived.target.derived_shapes and derived.functions[name].sampled
    return (derived.error_of(name) or 0.0) if sampled else derived.sampling_error(name)


def _sketches(curves: Curves) -> Iterator[str]:
    """Yield each entry's density, over its interval and three tenths more on each side."""
    across, (low, high) = np.linspace(0, 1, _SKETCH_POINTS), curves.summary[2:]
    thinned = Curves(curves.distribution.thinned(FEWER_TERMS))
    for index, x in enumerate(low[:, None] + np.outer(high - low, 1.6 * across - 0.3)):
        heights = np.nan_to_num(thinned(x.round() if curves.discrete else x, index), posinf=0)
        points = zip(100 * across, 20 - 19 * heights / (heights.max() or 1), strict=True)
        yield " ".join(["0,20", *(f"{x:.1f},{y:.1f}" for x, y in points), "100,20"])


def _entry_rows(derived: Derived, name: str, most: int, *, sketched: bool) -> Iterator[MarginalRow]:
    variable, error = variables(derived)[name], _shown_error(derived, name)
    labels = labels_of(name, variable.shape, variable.coords)[:most]
    # Six digits are shown, so no mixture is thinned.
    curves = Curves(marginals(derived)[name].take(np.arange(len(labels))), budget=np.inf)
    sketches = _sketches(curves) if sketched else repeat("")
    for label, values, sketch in zip(labels, curves.summary.T, sketches, strict=False):
        _, sd, low, high = values
        spread = sd if np.isfinite(sd) else (high - low) / 4
        yield MarginalRow(label, "", [_number(v, spread, error) for v in values], sketch)


@np.errstate(all="ignore")
def _range_row(derived: Derived, sizes: Mapping[str, int]) -> MarginalRow:
    """Give the least and the greatest mean and sd of some variables' entries."""
    known, count = marginals(derived), sum(sizes.values())
    label = listed(sizes, 2) + (f" ({count:,} entries)" if count > len(sizes) else "")
    if not sizes.keys() <= known.keys():
        return MarginalRow(label)
    means, variances = np.hstack([np.reshape(known[n].moments(), (2, -1)) for n in sizes])
    sds, error = np.sqrt(variances), max(_RANGE_ERROR, *(_shown_error(derived, n) for n in sizes))
    ends = ([_number(v[k], sds[k], error) for k in v.argsort()[[0, -1]]] for v in (means, sds))
    return MarginalRow(label, "", [*(" to ".join(dict.fromkeys(each)) for each in ends), "", ""])


def _summary_rows(derived: Derived, *, sketched: bool) -> Iterator[MarginalRow]:
    """List a section's variables entry by entry while they fit, and give ranges for the others."""
    every, known = variables(derived), marginals(derived)
    room = {True: _MOST_ROWS, False: _BLOCK_ROWS}
    for heading, names in derived.sections.items():
        count = sum(every[name].size for name in names)
        yield MarginalRow(f"{heading}: {count:,} entr{'y' if count == 1 else 'ies'}", heading=True)
        integrated, rest = names[0] in derived.integrated, {}
        for name in names:
            if name in known and (size := every[name].size) <= room[integrated]:
                room[integrated] -= size
                yield from _entry_rows(derived, name, size, sketched=sketched)
            else:
                rest[name] = every[name].size
        apart = [{name: size} for name, size in rest.items()]
        for sizes in apart if len(apart) <= _MOST_RANGES else [rest]:
            yield _range_row(derived, sizes)


def _rows(derived: Derived, *, sketched: bool) -> Iterator[MarginalRow]:
    if _is_large(derived):
        yield from _summary_rows(derived, sketched=sketched)
        return
    for name, variable in variables(derived).items():
        if name not in marginals(derived):
            yield MarginalRow(name, derived.how(name))
            continue
        first, *others = _entry_rows(derived, name, _ENTRIES_SHOWN, sketched=sketched)
        yield from (replace(first, how=derived.how(name)), *others)
        if variable.size > _ENTRIES_SHOWN:
            yield MarginalRow(f"... {variable.size - _ENTRIES_SHOWN:,} more")


def _rounded_up(error: float) -> str:
    unit = 10 ** np.floor(np.log10(error) - 1)
    return f"{np.ceil(error / unit) * unit:.2g}"


def _overview(derived: Derived) -> summary.Labelled:
    lines = [("Stopped at", obstacle) for obstacle in derived.obstacles[:_ENTRIES_SHOWN]]
    if (evidence := derived.log_evidence) is not None:
        decimals = min(10, 1 - int(np.log10(derived.error or 1e-10)))
        lines.append(("Log evidence", f"{round(evidence, decimals) + 0:.12g}"))
    if derived.error is not None:
        lines.append(
            ("Error", f"below {_rounded_up(derived.error)}, in the log evidence and in sds")
        )
    if sampled := {
        n: each.error or 0 for n, each in derived.functions.items() if each.sampled and each.error
    }:
        error = _rounded_up(max(sampled.values()))
        lines.append(("Functions", f"the error of {listed(sampled)} is below {error}, in sds"))
    notes = [*derived.notes]
    # Those on single variables are in the middle, and the last are about the whole model.
    if _is_large(derived) and len(notes) > _ENTRIES_SHOWN:
        notes[4:-4] = [f"... {len(notes) - 8:,} more, which the JSON has"]
    return lines + [("Note", note) for note in notes]


def text(derived: Derived) -> str:
    indent, solved = ("  ", "") if _is_large(derived) else ("", "solved")
    cells = [
        [row.name] if row.heading else [indent + row.name, *row.numbers, row.how]
        for row in _rows(derived, sketched=False)
    ]
    table = Grid(("", *_COLUMNS, solved), "lrrrrl", cells).text()
    formulas = (each for name in derived.target.variables for each in _formulas(derived, name, str))
    return summary.paragraphs(
        [f"{derived.method.upper()}: {METHODS[derived.method]}"],
        [f"  {notation.text(each)}" for each in formulas],
        [f"  {line}" for line in table],
        summary.aligned(_overview(derived)),
    )


def html(derived: Derived, *, headed: bool = True) -> str:
    """Return a fragment with its formulas in MathML."""
    return output.report.render(
        "derivation.html",
        headed=headed,
        method=derived.method,
        meaning=METHODS[derived.method],
        formulas=[each for name in derived.target.variables for each in _typeset(derived, name)],
        columns=_COLUMNS,
        large=_is_large(derived),
        rows=_rows(derived, sketched=True),
        overview=_overview(derived),
    )


def _in_words(name: str, text: str) -> Formula:
    return Formula(Words(name), ":" if text else "", Words(text))


def latex(derived: Derived) -> str:
    large, lines = _is_large(derived), []
    for row in _summary_rows(derived, sketched=False) if large else ():
        moments = (
            f"{c} {number}" for c, number in zip(_COLUMNS[:2], row.numbers, strict=False) if number
        )
        lines.append(_in_words(row.name, ", ".join(moments)))
    for name in () if large else derived.target.variables:
        lines += _typeset(derived, name) or [_in_words(name, derived.how(name))]
    return f"$${notation.display(lines)}$$"


def document(derived: Derived) -> Mapping[str, object]:
    known, forms, entries = marginals(derived), derived.forms, {}
    for name, variable in variables(derived).items():
        entry: dict[str, object] = {"shape": variable.shape, "solved": derived.how(name)}
        if variable.coords:
            entry["coords"] = {dim: [*map(str, labels)] for dim, labels in variable.coords.items()}
        if form := forms.get(name):
            entry |= {"family": form.family, "power": form.power, "parameters": form.parameters}
            entry |= {"of_exp": True} if form.of_exp else {}
        if name in known:
            entry |= {"mean": known[name].mean(), "sd": known[name].std()}
            entry["error"] = derived.error_of(name)
        entries[name] = entry
    return {
        "format": FORMAT,
        "method": derived.method,
        "log_evidence": derived.log_evidence,
        "quadrature_error": derived.error,
        "stopped": derived.obstacles,
        "notes": derived.notes,
        "variables": entries,
    }
