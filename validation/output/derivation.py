"""A derived posterior as text, HTML, LaTeX and JSON.

Its marginals are read as a check's are, through `Parameter`s, so any table or plot takes them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, repeat

import numpy as np

from analytic.distributions.base import Distribution
from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.families import FAMILIES
from analytic.spec.density import FreeVariable
from validation.checks.methods.derived import Derived, listed
from validation.checks.subjects import sizes_of_data
from validation.core.curves import FEWER_TERMS, Belief, Curves
from validation.core.formula import Applied, Formula, Words
from validation.core.subject import StatedSubject
from validation.output import summary
from validation.output.escaping import latex_formula_text, latex_numbers, one_line
from validation.output.parameters import Parameter
from validation.shown.formulas import family_name, subject_of
from validation.targets.written import Written

FORMAT = 1

_ENTRIES_SHOWN, _VARIABLES_SHOWN, _SKETCH_POINTS = 10, 40, 60
# Text gives a parameter enough digits to serve as a claim. A typeset formula is only this close.
_READABLE = 1e-6
_METHODS = {
    "exact": "closed forms and finite sums",
    "quadrature": "closed forms where they exist, and numerical integration",
    "qmc": "closed forms where they exist, and quasi-Monte Carlo integration",
    "partial": "some of the posterior could not be derived",
}
_COLUMNS = ("mean", "sd", "2.5%", "97.5%")


@dataclass(frozen=True)
class WrittenForm:
    """`name` and `given` are the user's text. With `given`, so are parts of the parameters."""

    name: str
    form: ClosedForm
    parameters: Mapping[str, str]
    given: str = ""

    def formula(self) -> Formula:
        left = subject_of(self.name, self.form)
        left = Applied("|", (left, Words(self.given))) if self.given else left
        keywords = {key: Words(text) for key, text in self.parameters.items()}
        return Formula(left, "~", Applied(family_name(self.form.family), keywords=keywords))

    def latex(self) -> str:
        left = self.form.subject(f"{{{latex_formula_text(self.name)}}}", exp=r"\exp")
        left += rf" \mid {latex_formula_text(self.given)}" if self.given else ""
        write = latex_formula_text if self.given else latex_numbers
        inside = r",\ ".join(rf"\text{{{k}}} = {write(v)}" for k, v in self.parameters.items())
        return rf"{left} &\sim \operatorname{{{family_name(self.form.family)}}}({inside})"


@dataclass(frozen=True)
class MarginalRow:
    """A line of the table. `sketch` is the density, as an SVG polygon in a box of 100 by 20."""

    name: str
    how: str = ""
    numbers: Sequence[str] = ("",) * len(_COLUMNS)
    sketch: str = ""


def _variables(derived: Derived) -> dict[str, FreeVariable]:
    linear = {
        name: FreeVariable(marginal.shape, coords=derived.target.coords_of(name))
        for name, marginal in derived.linear_marginals.items()
    }
    return {**derived.target.variables, **linear}


def _labels(name: str, variable: FreeVariable, axes: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yield the first few entries along the leading `axes`, by the model's own coordinates."""
    coords = [*variable.coords.values()] or [range(size) for size in variable.shape]
    for index in islice(np.ndindex(variable.shape[:axes]), _ENTRIES_SHOWN):
        inside = ", ".join(str(labels[k]) for labels, k in zip(coords, index, strict=False))
        yield (f"{name}[{inside}]" if index else name), index


@np.errstate(all="ignore")
def _forms(derived: Derived, name: str, **digits: float) -> list[WrittenForm]:
    """Return a variable's marginal, or failing that its conditional, entry by entry."""
    if name not in derived.sources:
        return []
    source, variable = derived.sources[name], derived.target.variables[name]
    if form := source.forms.get(name):
        axes = 0 if form.joint else len(variable.shape) - FAMILIES[form.family].axes
        labels = _labels(name, variable, axes)
        return [WrittenForm(label, form, form.written(index, **digits)) for label, index in labels]
    if not (conditional := source.given_form(name)):
        return []
    labels = _labels(name, variable, len(variable.shape))
    entries = {label: conditional.written(index) for label, index in labels}
    # Where no parameter has a formula, one line says all there is to say.
    if len(entries) > 1 and not any(any(texts.values()) for texts in entries.values()):
        entries = {f"{name}[i]": dict.fromkeys(conditional.dist.names)}
    given, forms = listed(conditional.given), []
    for label, texts in entries.items():
        function = f"{label.removeprefix(name)}({given})"
        named = {key: text or key + function for key, text in texts.items()}
        forms.append(WrittenForm(label, conditional.form, named, given))
    return forms


def _all_forms(derived: Derived, **digits: float) -> list[WrittenForm]:
    names = islice(derived.target.variables, _VARIABLES_SHOWN)
    return [form for name in names for form in _forms(derived, name, **digits)]


def parameters(derived: Derived) -> dict[str, list[Parameter]]:
    """Return the first few entries of each variable that is shown; of an unsolved one, none."""
    marginals, found = derived.marginals | derived.linear_marginals, {}
    for name, variable in islice(_variables(derived).items(), _VARIABLES_SHOWN):
        found[name] = _entries(name, variable, marginals[name]) if name in marginals else []
    return found


def _entries(name: str, variable: FreeVariable, marginal: Distribution) -> list[Parameter]:
    labels = [label for label, _ in _labels(name, variable, len(variable.shape))]
    # Six digits are shown, so no mixture is thinned.
    belief = Belief(labels, exact=Curves(marginal.take(np.arange(len(labels))), budget=np.inf))
    return [Parameter(belief, index) for index in range(len(labels))]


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


def _sketches(curves: Curves) -> Iterator[str]:
    """Yield each entry's density, over its interval and three tenths more on each side."""
    across, (low, high) = np.linspace(0, 1, _SKETCH_POINTS), curves.summary[2:]
    thinned = Curves(curves.distribution.thinned(FEWER_TERMS))
    for index, x in enumerate(low[:, None] + np.outer(high - low, 1.6 * across - 0.3)):
        heights = np.nan_to_num(thinned(x.round() if curves.discrete else x, index), posinf=0)
        points = zip(100 * across, 20 - 19 * heights / (heights.max() or 1), strict=True)
        yield " ".join(["0,20", *(f"{x:.1f},{y:.1f}" for x, y in points), "100,20"])


def _rows(derived: Derived, *, sketched: bool) -> Iterator[MarginalRow]:
    variables = _variables(derived)
    for name, entries in parameters(derived).items():
        if not entries:
            yield MarginalRow(name, derived.how(name))
            continue
        sketches = _sketches(entries[0].curves["exact"]) if sketched else repeat("")
        for each, sketch in zip(entries, sketches, strict=False):
            _, sd, low, high = values = each.summary("exact")
            spread = sd if np.isfinite(sd) else (high - low) / 4
            numbers = [_number(v, spread, derived.sampling_error(name)) for v in values]
            yield MarginalRow(each.label, "" if each.index else derived.how(name), numbers, sketch)
        if hidden := variables[name].size - len(entries):
            yield MarginalRow(f"... {hidden:,} more")


def _rounded_up(error: float) -> str:
    unit = 10 ** np.floor(np.log10(error) - 1)
    return f"{np.ceil(error / unit) * unit:.2g}"


def _overview(derived: Derived) -> summary.Labelled:
    lines = [("Stopped at", obstacle) for obstacle in derived.obstacles[:_ENTRIES_SHOWN]]
    if (hidden := len(_variables(derived)) - _VARIABLES_SHOWN) > 0:
        lines.append(("Not listed", f"{hidden:,} more variables"))
    if (evidence := derived.log_evidence) is not None:
        decimals = min(10, 1 - int(np.log10(derived.error or 1e-10)))
        lines.append(("Log evidence", f"{round(evidence, decimals) + 0:.12g}"))
    if derived.error is not None:
        lines.append(
            ("Error", f"below {_rounded_up(derived.error)}, in the log evidence and in sds")
        )
    return lines + [("Note", note) for note in derived.notes]


def text(derived: Derived) -> str:
    rows = [MarginalRow("", "solved", _COLUMNS), *_rows(derived, sketched=False)]
    cells = [[*map(one_line, (row.name, *row.numbers, row.how))] for row in rows]
    first, *widths, _ = (max(map(len, column)) for column in zip(*cells, strict=True))
    table = [
        "  ".join(["", name.ljust(first), *map(str.rjust, numbers, widths), how]).rstrip()
        for name, *numbers, how in cells
    ]
    heading = [f"{derived.method.upper()}: {_METHODS[derived.method]}"]
    forms = [f"  {f.form.line(f.name, f.parameters, f.given)}" for f in _all_forms(derived)]
    return summary.paragraphs(heading, forms, table, summary.aligned(_overview(derived)))


def html(derived: Derived, written: Written | None = None) -> str:
    """Return a fragment with its formulas in MathML, below the model if that is `written`."""
    from validation.output.report import render

    subject = written and StatedSubject(
        written.likelihood, written.prior, sizes_of_data(written), program=written.program
    )
    return render(
        "derivation.html",
        subject=subject,
        method=derived.method,
        meaning=_METHODS[derived.method],
        formulas=[form.formula() for form in _all_forms(derived, close=_READABLE)],
        columns=_COLUMNS,
        rows=_rows(derived, sketched=True),
        overview=_overview(derived),
    )


def latex(derived: Derived) -> str:
    lines = []
    for name in islice(derived.target.variables, _VARIABLES_SHOWN):
        in_words = f"{latex_formula_text(name)} &: {latex_formula_text(derived.how(name))}"
        lines += [form.latex() for form in _forms(derived, name, close=_READABLE)] or [in_words]
    return "$$\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}$$"


def document(derived: Derived) -> Mapping[str, object]:
    marginals, forms = derived.marginals | derived.linear_marginals, derived.forms
    variables = {}
    for name, variable in _variables(derived).items():
        entry: dict[str, object] = {"shape": variable.shape, "solved": derived.how(name)}
        if variable.coords:
            entry["coords"] = {dim: [*map(str, labels)] for dim, labels in variable.coords.items()}
        if form := forms.get(name):
            entry |= {"family": form.family, "power": form.power, "parameters": form.parameters}
            entry |= {"of_exp": True} if form.of_exp else {}
        if name in marginals:
            entry |= {"mean": marginals[name].mean(), "sd": marginals[name].std()}
        variables[name] = entry
    return {
        "format": FORMAT,
        "method": derived.method,
        "log_evidence": derived.log_evidence,
        "quadrature_error": derived.error,
        "stopped": derived.obstacles,
        "notes": derived.notes,
        "variables": variables,
    }
