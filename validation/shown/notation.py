"""Sets formulas as plain text, as LaTeX, and as MathML, which a browser shows without a script.

A formula is a tree of `Term`s. An operator's name is its sign: "÷" is a built-up fraction, " " a
product without a dot, "[]" a subscript, "‾" a mean's bar and "#" a count.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup, escape

from analytic.spec import Array
from validation.core.escaping import GREEK, latex_formula_text, latex_numbers, printable
from validation.core.formula import Applied, Formula, Term, Words

# How tightly each operator holds its operands.
_PRECEDENCE = dict.fromkeys(("|", ",", ":", "=", "==", "<", "<="), 0)
_PRECEDENCE |= {"+": 1, "-": 1, **dict.fromkeys("*@/ Σ÷", 2), "^": 3, "[]": 4, ".": 4}
# How each layout is written, in MathML and in LaTeX.
_LAYOUTS = {
    "÷": ("<mfrac><mrow>{}</mrow><mrow>{}</mrow></mfrac>", r"\frac{{{}}}{{{}}}"),
    "√": ("<msqrt>{}</msqrt>", r"\sqrt{{{}}}"),
    "Σ": ("<msub><mo>&sum;</mo><mrow>{}</mrow></msub>{}", r"\sum_{{{}}} {}"),
    "‾": ('<mover accent="true"><mrow>{}</mrow><mo>&oline;</mo></mover>', r"\overline{{{}}}"),
    "#": ('<mi>#</mi><mo stretchy="false">{{</mo>{}<mo stretchy="false">}}</mo>', r"\#\{{{}\}}"),
    "^": ("<msup><mrow>{}</mrow><mrow>{}</mrow></msup>", "{{{}}}^{{{}}}"),
    "[]": ("<msub><mrow>{}</mrow><mrow>{}</mrow></msub>", "{{{}}}_{{{}}}"),
}
# Plain text has these in place of the layouts.
_IN_TEXT = {" ": "*", "÷": "/", "√": "sqrt"}
# Brackets grow around what is tall.
_BRACKET = '<mo lspace="0" rspace="0">{}</mo>'
_TALL_BRACKETS = (f"<mrow>{_BRACKET}{{}}{_BRACKET}</mrow>", r"\left{} {} \right{}")
_TALL = re.compile(r"<mfrac>|\\(frac|sum|begin)")
# A distribution with more characters of LaTeX than this gets a line for each parameter.
_ONE_LINE = 260
_TIGHTEST = max(_PRECEDENCE.values())
_MOST_ENTRIES, _DIGITS = 6, 8


def _precedence(term: Term) -> int:
    """Return how tightly a term holds together. -2 counts as a sum, and 1e9 as a product."""
    if isinstance(term, Applied):
        return _PRECEDENCE.get(term.function, _TIGHTEST)
    if isinstance(term, str | Words) or np.size(term) != 1:
        return _TIGHTEST
    number = np.ravel(term)[0]
    if number < 0:
        return _PRECEDENCE["-"]
    return _PRECEDENCE["*"] if "e" in f"{number:.{_DIGITS}g}" else _TIGHTEST


def _has_dot(term: Term) -> bool:
    """Whether it is a product that has a matrix product among its factors."""
    if not isinstance(term, Applied) or term.function not in (*"*/ ÷@",):
        return False
    return term.function == "@" or _has_dot(term.arguments[0])


class _Text:
    """The walk over a term, which writes each piece as plain text."""

    respelt = _IN_TEXT

    def words(self, text: str) -> str:
        return text

    name = number = function = words

    def sign(self, sign: str) -> str:
        if sign in "()[]=^.":
            return sign
        return ", " if sign == "," else f" {sign} "

    def matrix(self, rows: Sequence[Sequence[str]]) -> str:
        return self.listed([self.listed(row, "[]") for row in rows], "[]")

    def listed(self, items: Sequence[str], brackets: str) -> str:
        return self.sign(brackets[0]) + self.sign(",").join(items) + self.sign(brackets[1])

    def term(self, term: Term) -> str:
        match term:
            case str():
                return self.name(printable(term))
            case Words(text):
                return self.words(printable(text))
            case Applied(function) if function in self.respelt:
                return self.term(replace(term, function=self.respelt[function]))
            case Applied(function) if function in _PRECEDENCE:
                return self.operation(term)
            case Applied():
                return self.function(term.function) + self.listed(self.arguments(term), "()")
        return self.array(np.asarray(term))

    def arguments(self, applied: Applied) -> list[str]:
        return [*map(self.term, applied.arguments)] + [
            self.words(key) + self.sign("=") + self.term(value)
            for key, value in applied.keywords.items()
        ]

    def operand(self, term: Term, precedence: int) -> str:
        loose = _precedence(term) < precedence
        return self.listed([self.term(term)], "()") if loose else self.term(term)

    def operation(self, applied: Applied) -> str:
        sign, (first, *others) = applied.function, applied.arguments
        precedence = _PRECEDENCE[sign]
        if sign == ",":
            return self.sign(sign).join(map(self.term, applied.arguments))
        if sign == "[]":
            return self.operand(first, precedence) + self.listed([*map(self.term, others)], "[]")
        if not others:
            return self.sign(sign).strip() + self.operand(first, _PRECEDENCE["*"])
        # a - (b - c) needs its brackets, and so do (a ^ b) ^ c and a * (b @ c).
        later = [
            self.operand(each, precedence + (sign in "-/^@<==" or (sign == "*" and _has_dot(each))))
            for each in others
        ]
        return self.sign(sign).join([self.operand(first, precedence + (sign in "^<==")), *later])

    def array(self, values: Array) -> str:
        if values.size == 1:
            return self.number(f"{values.flat[0]:.{_DIGITS}g}")
        if values.ndim == 1 and len(values) <= _MOST_ENTRIES:
            return self.listed([*map(self.array, values)], "[]")
        if values.ndim == 1:
            first = [self.number(f"{value:.4g}") for value in values[: _MOST_ENTRIES // 2]]
            return self.listed([*first, self.words(f"… {len(values):,} in all")], "[]")
        if values.ndim == 2 and max(values.shape) <= _MOST_ENTRIES:
            return self.matrix([[*map(self.array, row)] for row in values])
        return self.words(f"[{' by '.join(map(str, values.shape))} numbers]")


class _Typeset(_Text):
    """What MathML and LaTeX share. `language` picks from `_LAYOUTS`."""

    language: int
    respelt = {}  # noqa: RUF012

    def listed(self, items: Sequence[str], brackets: str) -> str:
        if not _TALL.search(inside := self.sign(",").join(items)):
            return super().listed(items, brackets)
        return _TALL_BRACKETS[self.language].format(brackets[0], inside, brackets[1])

    def term(self, term: Term) -> str:
        if not isinstance(term, Applied) or term.function not in _LAYOUTS:
            return super().term(term)
        sign, (first, *others) = term.function, term.arguments
        if sign in ("^", "[]"):
            parts = [self.operand(first, _TIGHTEST), self.sign(",").join(map(self.term, others))]
        elif sign == "Σ":
            parts = [self.term(first), self.operand(others[0], _PRECEDENCE[sign])]
        else:
            parts = [*map(self.term, term.arguments)]
        return _LAYOUTS[sign][self.language].format(*parts)


class _LaTeX(_Typeset):
    language = 1

    def name(self, text: str) -> str:
        """A letter, a Greek one or n_y is set as mathematics, and any other name as text."""
        stem, _, index = text.partition("_")
        greek = next((name for name, letter in GREEK.items() if stem in (name, letter)), None)
        if not (greek or (len(stem) == 1 and stem.isascii() and stem.isalpha())) or text[-1] == "_":
            return latex_formula_text(text)
        letter = f"\\{greek} " if greek else stem
        return f"{letter}_{{{self.name(index)}}}" if index else letter

    def words(self, text: str) -> str:
        if re.fullmatch(r"[-\[\d][-+\[\]\d.,e ]*", text):
            return latex_numbers(text)
        return latex_formula_text(text).replace("…", r"\ldots ").replace("Γ}", r"}\Gamma ")

    def number(self, text: str) -> str:
        return latex_numbers(text)

    def function(self, name: str) -> str:
        if name in ("exp", "log", "sin", "cos", "max", "min"):
            return f"\\{name}"
        return (
            rf"\operatorname{{{name}}}" if name.isascii() and name.isalnum() else self.words(name)
        )

    def sign(self, sign: str) -> str:
        signs = {"*": r"\cdot", "~": r"\sim", "|": r"\mid", " ": r"\,", "<=": r"\le", "==": "="}
        return sign if sign in "()[]" else f" {signs.get(sign, sign)} "

    def matrix(self, rows: Sequence[Sequence[str]]) -> str:
        return r"\begin{pmatrix}" + r" \\ ".join(map(" & ".join, rows)) + r"\end{pmatrix}"


class _MathML(_Typeset):
    language = 0

    def name(self, text: str) -> str:
        return f"<mi>{escape(GREEK.get(text, text))}</mi>"

    def words(self, text: str) -> str:
        return f"<mtext>{escape(text)}</mtext>"

    function = words

    def number(self, text: str) -> str:
        digits, _, power = text.replace("inf", "∞").partition("e")
        written = f"<mn>{digits.replace('-', '&minus;')}</mn>"
        if not power:
            return written
        return f"{written}<mo>&times;</mo><msup><mn>10</mn>{self.number(str(int(power)))}</msup>"

    def sign(self, sign: str) -> str:
        if sign == " ":
            return '<mspace width=".17em"></mspace>'
        signs = {"-": "&minus;", "*": "&sdot;", "~": "&sim;", "<": "&lt;", "<=": "&le;", "==": "="}
        shown = signs.get(sign, sign)
        tight = ' stretchy="false" lspace="0" rspace="0"' if sign in "()[]" else ""
        spaced = ' stretchy="false" lspace=".25em" rspace=".25em"' if sign in "|~∝" else ""
        return f"<mo{tight}{spaced}>{shown}</mo>"

    def matrix(self, rows: Sequence[Sequence[str]]) -> str:
        lines = ("".join(f"<mtd>{cell}</mtd>" for cell in row) for row in rows)
        return f"<mtable>{''.join(f'<mtr>{line}</mtr>' for line in lines)}</mtable>"


def text(formula: Formula) -> str:
    left, right = map(_Text().term, (formula.left, formula.right))
    remark = f"  ({printable(formula.remark)})" if formula.remark else ""
    return f"{left} {formula.relation} {right}{remark}"


def term_text(term: Term) -> str:
    return _Text().term(term)


def _summands(write: _Typeset, term: Term) -> list[str]:
    """Write the terms of a sum one by one, each behind its sign."""
    if not isinstance(term, Applied) or term.function not in "+-" or len(term.arguments) != 2:
        return [write.term(term)]
    first, last = term.arguments
    return [
        *_summands(write, first),
        write.sign(term.function) + write.operand(last, _PRECEDENCE["*"]),
    ]


def latex(formula: Formula) -> str:
    """Return mathematics without its dollar signs. It needs amsmath."""
    write, right = _LaTeX(), formula.right
    written = write.term(right)
    if len(written) > _ONE_LINE and isinstance(right, Applied) and right.keywords:
        lines = [rf"{write.words(key)} &= {write.term(v)}" for key, v in right.keywords.items()]
        inside = r"\begin{aligned}" + r", \\ ".join(lines) + r"\end{aligned}"
        written = write.function(right.function) + write.listed([inside], "()")
    elif len(written) > _ONE_LINE:
        lines = [""]
        for piece in _summands(write, right):
            lines += [""] * (len(lines[-1] + piece) > _ONE_LINE * 2 / 3)
            lines[-1] += piece
        written = r"\begin{aligned}[t] &" + r" \\ &".join(filter(None, lines)) + r"\end{aligned}"
    return " ".join(f"{write.term(formula.left)}{write.sign(formula.relation)}{written}".split())


def display(formulas: Iterable[Formula]) -> str:
    """Return several lines of LaTeX, one above another."""
    lines = " \\\\\n".join(f"&{latex(each)}" for each in formulas)
    return f"\\begin{{aligned}}\n{lines}\n\\end{{aligned}}"


def mathml(formula: Formula, against: Formula | None = None) -> Markup:
    """Mark the parameters that differ from those in `against`.

    A browser never breaks a line inside <math>, so each argument or summand gets its own.
    """
    write, right = _MathML(), formula.right
    pieces = [write.term(formula.left) + write.sign(formula.relation)]
    if isinstance(right, Applied) and right.function not in _PRECEDENCE:
        arguments, other = write.arguments(right), against and against.right
        if isinstance(other, Applied) and other.function == right.function:
            alike = write.arguments(other)
            arguments = [
                a if a in alike else f'<mrow class="differs">{a}</mrow>' for a in arguments
            ]
        pieces.append(write.words(right.function) + write.sign("("))
        pieces += [each + write.sign(",") for each in arguments[:-1]]
        pieces.append("".join(arguments[-1:]) + write.sign(")"))
    else:
        # Behind an empty operand, a sign keeps the spaces around it.
        first, *others = _summands(write, right)
        pieces += [first, *(f"<mi></mi>{each}" for each in others)]
    remark = f' <span class="quiet">{escape(printable(formula.remark))}</span>'
    return Markup("<wbr>".join(f"<math>{p}</math>" for p in pieces) + (formula.remark and remark))
