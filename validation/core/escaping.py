"""Keeps users' text as text in a terminal, in LaTeX, in Markdown and in spreadsheets."""

import re

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

# LaTeX's default encoding has these glyphs only in its typewriter font, or under other commands.
_LATEX = {sign: rf"\texttt{{\char{ord(sign)}}}" for sign in '_^~"'}
_LATEX |= {sign: "\\" + sign for sign in "#%&{}"}
_LATEX |= {"\\": r"\textbackslash{}", "<": r"\textless{}", ">": r"\textgreater{}"}
_LATEX |= {"|": r"\textbar{}", "$": r"{\char36}", "'": r"\textquotesingle{}"}
# These would join their neighbours in a ligature, or be read as part of the row before.
_LATEX |= {"-": "{-}", "`": r"\textasciigrave{}", "[": "{[}", "]": "{]}", "*": "{*}", ",": "{,}"}
_NAMES = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_NAMES += " upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
#: Each Greek letter by its name.
GREEK = dict(zip(_NAMES.split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", strict=True))
# pdfLaTeX has Greek letters only in formulas.
_LATEX |= {letter: f"$\\{name}$" for name, letter in GREEK.items()}

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|$&~#@]|:(?=\S)|^[-+=]|(?<=\d)[.)](?= )")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]")


def printable(text: str) -> str:
    """Spell out control characters, which could drive a terminal, and bytes that are not UTF-8.

    XML forbids both.
    """
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def latex_text(text: str) -> str:
    return one_line(text).translate(str.maketrans(_LATEX))


def latex_formula_text(text: str) -> str:
    """Within a formula, MathJax and LaTeX accept the same escapes only outside \\text."""
    symbols = {"\\": r"\backslash", "^": r"\hat{}", "~": r"\sim", "<": "<", ">": ">"}
    pieces = re.split(r"([\\^~<>#$%&_{}])", printable(text).replace("\n", " "))
    return "".join(
        rf"{{{symbols.get(piece, '\\' + piece)}}}" if k % 2 else rf"\text{{{piece}}}"
        for k, piece in enumerate(pieces)
        if piece
    )


def latex_numbers(text: str) -> str:
    return re.sub(r"(?<=\d)e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text).replace("inf", r"\infty")


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def spreadsheet_text(label: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{label}" if _FORMULA.match(label) and not _SIGNED_NUMBER.fullmatch(label) else label
