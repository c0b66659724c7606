"""A derived posterior as text, JSON, HTML with formulas, and LaTeX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from analytic.derivation.given import GivenForm
from analytic.distributions.base import Distribution
from analytic.distributions.closed_form import ClosedForm
from analytic.distributions.families import FAMILIES
from analytic.probing.effort import Stopped
from analytic.spec import Array
from analytic.spec.density import FreeVariable
from validation.checks.methods.derived import Derived, listed
from validation.checks.subjects import sizes_of_data
from validation.core.subject import StatedSubject
from validation.output import opening
from validation.output.summary import printable
from validation.targets.written import Written

FORMAT = 1

_ENTRIES_SHOWN, _VARIABLES_SHOWN = 10, 40
_METHODS = {
    "exact": "closed forms and finite sums",
    "quadrature": "closed forms where they exist, and numerical integration",
    "partial": "some of the posterior could not be derived",
}
_SKETCH_POINTS, _SKETCH_COMPONENTS = 60, 400
_COLUMNS = ("mean", "sd", "2.5%", "97.5%")


@dataclass(frozen=True)
class WrittenForm:
    """`name` and `given` are the user's text. With `given`, so are parts of the parameters."""

    name: str
    form: ClosedForm
    #: With enough digits to serve as a claim, and with few enough to read.
    exact: Mapping[str, str]
    parameters: Mapping[str, str]
    given: str = ""

    @property
    def family(self) -> str:
        words = self.form.family.replace("vonmises", "von_mises").split("_")
        return "t" if words == ["t"] else "".join(map(str.capitalize, words))

    def __str__(self) -> str:
        return self.form.line(self.name, self.exact, self.given)


@dataclass(frozen=True)
class MarginalRow:
    name: str
    numbers: Sequence[str]
    sketch: str = ""


@dataclass(frozen=True)
class Section:
    """One variable: its first few entries, and how many there are besides."""

    name: str
    how: str
    formulas: Sequence[WrittenForm]
    rows: Sequence[MarginalRow]
    hidden: int


def _labels(name: str, variable: FreeVariable, axes: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yield the first few entries along the leading `axes`, by the model's own coordinates."""
    coords = [*variable.coords.values()] or [range(size) for size in variable.shape]
    for index in islice(np.ndindex(variable.shape[:axes]), _ENTRIES_SHOWN):
        inside = ", ".join(str(labels[k]) for labels, k in zip(coords, index, strict=False))
        yield (f"{name}[{inside}]" if index else name), index


def formulas(derived: Derived, name: str) -> list[WrittenForm]:
    """Return a variable's marginal, or failing that its conditional, entry by entry."""
    if name not in derived.sources:
        return []
    source, variable = derived.sources[name], derived.target.variables[name]
    if form := source.forms.get(name):
        axes = 0 if form.joint else len(variable.shape) - FAMILIES[form.family].axes
        return [
            WrittenForm(label, form, form.written(index), form.written(index, close=1e-6))
            for label, index in _labels(name, variable, axes)
        ]
    conditional = source.given_form(name)
    return _conditionals(name, variable, conditional) if conditional else []


@np.errstate(all="ignore")
def _conditionals(name: str, variable: FreeVariable, conditional: GivenForm) -> list[WrittenForm]:
    given = listed(conditional.given)

    def formula(label: str, texts: Mapping[str, str | None]) -> WrittenForm:
        entry = label.removeprefix(name)
        named = {key: text or f"{key}{entry}({given})" for key, text in texts.items()}
        return WrittenForm(label, conditional.form, named, named, given)

    entries = {
        label: conditional.written(index)
        for label, index in _labels(name, variable, len(variable.shape))
    }
    # Where no parameter has a formula, one line says all there is to say.
    if len(entries) > 1 and not any(any(texts.values()) for texts in entries.values()):
        return [formula(f"{name}[i]", dict.fromkeys(conditional.dist.names))]
    return [formula(label, texts) for label, texts in entries.items()]


def _number(value: float, sd: float) -> str:
    """Give six digits, or more if the spread is far smaller than the value."""
    if not np.isfinite(value):
        return "undefined" if np.isnan(value) else "infinite"
    if not 0 < sd < np.inf:
        return f"{value:.6g}"
    if abs(value) < 1e-9 * sd:
        return "0"
    return f"{value:.{int(np.clip(4 + np.log10(abs(value) / sd), 6, 15))}g}"


def _sketches(marginal: Distribution, low: Array, high: Array) -> list[str]:
    """Return each density as the points of an SVG polygon, in a box of 100 by 20."""
    across = np.linspace(0, 1, _SKETCH_POINTS).reshape(-1, *[1] * len(marginal.shape))
    x = low + (high - low) * (1.6 * across - 0.3)
    heights = marginal.thinned(_SKETCH_COMPONENTS).pdf(np.round(x) if marginal.discrete else x)
    sketches = []
    for column in np.nan_to_num(heights.reshape(_SKETCH_POINTS, -1), posinf=0).T[:_ENTRIES_SHOWN]:
        pairs = zip(100 * across.ravel(), 20 - 19 * column / (column.max() or 1), strict=True)
        sketches.append(" ".join(["0,20", *(f"{x:.1f},{y:.1f}" for x, y in pairs), "100,20"]))
    return sketches


def _rows(
    name: str, variable: FreeVariable, marginal: Distribution, sketched: bool
) -> list[MarginalRow]:
    # A level of NaN costs nothing, so only the entries that are shown are solved for.
    shown = np.where(np.arange(variable.size) < _ENTRIES_SHOWN, 1, np.nan).reshape(variable.shape)
    try:
        low, high = marginal.ppf(np.multiply.outer([0.025, 0.975], shown))
        sketches = _sketches(marginal, low, high) if sketched else [""] * _ENTRIES_SHOWN
    except Stopped:
        low, high, sketches = shown * np.nan, shown * np.nan, [""] * _ENTRIES_SHOWN
    columns = [np.asarray(column) for column in (marginal.mean(), marginal.std(), low, high)]
    spread = np.where(np.isfinite(columns[1]), columns[1], (high - low) / 4)
    return [
        MarginalRow(label, [_number(column[index], spread[index]) for column in columns], sketch)
        for (label, index), sketch in zip(
            _labels(name, variable, len(variable.shape)), sketches, strict=False
        )
    ]


def _variables(derived: Derived) -> dict[str, FreeVariable]:
    linear = {
        name: FreeVariable(marginal.shape, coords=derived.target.coords_of(name))
        for name, marginal in derived.linear_marginals.items()
    }
    return {**derived.target.variables, **linear}


def sections(derived: Derived, sketched: bool = False) -> list[Section]:
    marginals = derived.marginals | derived.linear_marginals
    return [
        Section(
            name,
            derived.how(name),
            formulas(derived, name),
            _rows(name, variable, marginals[name], sketched) if name in marginals else [],
            max(variable.size - _ENTRIES_SHOWN, 0) if name in marginals else 0,
        )
        for name, variable in islice(_variables(derived).items(), _VARIABLES_SHOWN)
    ]


def _overview(derived: Derived) -> list[tuple[str, str]]:
    lines = [("Stopped at", obstacle) for obstacle in derived.obstacles[:_ENTRIES_SHOWN]]
    if (hidden := len(_variables(derived)) - _VARIABLES_SHOWN) > 0:
        lines.append(("Not listed", f"{hidden:,} more variables"))
    if (evidence := derived.log_evidence) is not None:
        lines.append(("Log evidence", f"{round(evidence, 10) + 0:.12g}"))
    if derived.error is not None:
        lines.append(("Quadrature", f"relative error below about {derived.error:.0e}"))
    return lines + [("Note", note) for note in derived.notes]


def _table(parts: Sequence[Section]) -> list[str]:
    cells = [["", *_COLUMNS, "solved"]]
    for part in parts:
        rows = part.rows or [MarginalRow(part.name, [""] * len(_COLUMNS))]
        cells += [[row.name, *row.numbers, "" if k else part.how] for k, row in enumerate(rows)]
        if part.hidden:
            cells.append([f"... {part.hidden:,} more", *[""] * (len(_COLUMNS) + 1)])
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in cells]
    first, *widths, _ = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        "  ".join(["", name.ljust(first), *map(str.rjust, numbers, widths), how]).rstrip()
        for name, *numbers, how in cells
    ]


def text(derived: Derived) -> str:
    parts = sections(derived)
    blocks = [
        [f"{derived.method.upper()}: {_METHODS[derived.method]}"],
        [f"  {formula}" for part in parts for formula in part.formulas],
        _table(parts),
        [f"  {label:<13} {value}" for label, value in _overview(derived)],
    ]
    return printable("\n\n".join("\n".join(block) for block in blocks if block))


def html(derived: Derived, written: Written | None = None) -> str:
    """Return a fragment with its formulas in MathML, below the model if that is `written`."""
    from validation.output.report import templates

    model = written and StatedSubject(
        written.likelihood, written.prior, sizes_of_data(written), program=written.program
    )
    return (
        templates()
        .get_template("derivation.html")
        .render(
            opening=model and opening.about(model),
            method=derived.method,
            meaning=_METHODS[derived.method],
            sections=sections(derived, sketched=True),
            columns=_COLUMNS,
            overview=_overview(derived),
        )
    )


def _latex_text(words: str) -> str:
    """Outside \\text, where both MathJax and LaTeX accept these escapes."""
    symbols = {"\\": r"\backslash", "^": r"\hat{}", "~": r"\sim", "<": "<", ">": ">"}
    pieces = re.split(r"([\\^~<>#$%&_{}])", printable(words).replace("\n", " "))
    return "".join(
        rf"{{{symbols.get(piece, '\\' + piece)}}}" if k % 2 else rf"\text{{{piece}}}"
        for k, piece in enumerate(pieces)
        if piece
    )


def _latex_line(formula: WrittenForm) -> str:
    left = f"{{{_latex_text(formula.name)}}}{'^2' if formula.form.power == 2 else ''}"
    if formula.given:
        left += rf" \mid {_latex_text(formula.given)}"
    write = _latex_text if formula.given else _latex_numbers
    inside = r",\ ".join(rf"\text{{{k}}} = {write(v)}" for k, v in formula.parameters.items())
    return rf"{left} &\sim \operatorname{{{formula.family}}}({inside})"


def _latex_numbers(numbers: str) -> str:
    return re.sub(r"(?<=\d)e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", numbers)


def latex(derived: Derived) -> str:
    lines = []
    for name in islice(derived.target.variables, _VARIABLES_SHOWN):
        in_words = rf"{_latex_text(name)} &: {_latex_text(derived.how(name))}"
        lines += [*map(_latex_line, formulas(derived, name))] or [in_words]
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
