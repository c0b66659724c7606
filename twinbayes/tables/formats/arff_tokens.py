"""Splits a line of ARFF into words, quoted strings, commas and braces."""

import re
from collections.abc import Sequence

from analytic.spec import InputError

#: A token as it is written, with any quotes, so that a quoted brace is no brace.
type Token = str

COMMA, OPEN, CLOSE = ",", "{", "}"
_QUOTES = ("'", '"')
# A quoted string, a comment, a mark, a word, or failing those a quote that is left open.
_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[,{}]|[^\s,{}%'"][^\s,{}%]*|['"]"""
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{1,3}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}


def tokens_of(line: str) -> list[Token]:
    tokens = _TOKEN.findall(line)
    if tokens and tokens[-1].startswith("%"):
        tokens.pop()
    if any(quote in tokens for quote in _QUOTES):
        raise InputError("a quote is opened and not closed")
    return tokens


def unquoted(token: Token) -> str:
    if not token.startswith(_QUOTES):
        return token
    text = _ESCAPE.sub(_unescaped, token[1:-1])
    # Java escapes a character past U+FFFF as two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


def values_of(tokens: Sequence[Token]) -> list[str | None]:
    """Return what commas or blanks separate, with None for ``?`` and for nothing at all."""
    values: list[str | None] = []
    previous = COMMA
    for token in tokens:
        if token in (OPEN, CLOSE):
            raise InputError(f"a {token} is out of place")
        if token != COMMA:
            values.append(None if token == "?" else unquoted(token))
        elif previous == COMMA:
            values.append(None)
        previous = token
    return [*values, None] if tokens and previous == COMMA else values
