"""Reads the texts of flags, such as ``shape=2,rate=0.5``, as the values that a suite would give."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from analytic.spec import InputError

# A number, a word, or nested lists of them. On a command line, the numbers are still text.
type Written = float | str | list[Written]
type Fields = dict[str, Written]


@dataclass(frozen=True)
class Parsed:
    """Marks a value that a suite writes in TOML, and that `parse` makes of a flag's texts."""

    parse: Callable[[list[str]], object]


def assignments(
    texts: Iterable[str], shape: str, *, columns: Collection[str] | None = None
) -> dict[str, str]:
    """Read texts of some `shape`, such as ``COL=A,B``, as values by name.

    If they are about the cells of `columns`, a name may hold an equals sign and a value be empty.
    """
    values: dict[str, str] = {}
    for text in texts:
        known = [name for name in columns or () if "=" in name and text.startswith(f"{name}=")]
        start = max(known, key=len, default=text.partition("=")[0])
        name, value = start.strip(), text[len(start) + 1 :].strip()
        if "=" not in text or (columns is None and not (name and value)):
            raise InputError(f"{text!r} should read {shape}")
        if values.setdefault(name, value) != value:
            raise InputError(f"{name!r} is given twice")
    return values


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number") from None


def levels(texts: list[str]) -> dict[str, list[str]]:
    by_column = assignments(texts, "COL=A,B")
    return {name: [*map(str.strip, text.split(","))] for name, text in by_column.items()}


def numeric_priors(texts: list[str]) -> dict[str, list[float]]:
    by_column = assignments(texts, "COL=MEAN,SD")
    return {name: [*map(_number, text.split(","))] for name, text in by_column.items()}


def arc_priors(texts: list[str]) -> dict[str, float]:
    """A probability with no arc's name is that of all the others."""
    arcs = (text.rpartition("=") for text in texts)
    return {name.strip() or "*": _number(value) for name, _, value in arcs}


def new_names(texts: list[str]) -> dict[str, str]:
    return assignments(texts, "OLD=NEW")


def case(texts: list[str] | None, columns: Collection[str] = ()) -> dict[str, str]:
    """Read one case's observations."""
    return assignments(texts or (), "COL=VALUE", columns=columns)


def likelihoods(texts: list[str] | None, columns: Collection[str]) -> dict[str, dict[str, float]]:
    """Read soft evidence, such as ``Wind=Weak:0.8,Strong:0.2``."""
    by_column = {}
    for name, text in case(texts, columns).items():
        pairs = re.findall(r"(.+?):([^:,]+)(?:,|$)", text)
        if ",".join(map(":".join, pairs)) != text:
            raise InputError(f"soft evidence should read {name}=STATE:LIKELIHOOD,STATE:LIKELIHOOD")
        by_column[name] = {state.strip(): _number(value) for state, value in pairs}
        if len(by_column[name]) < len(pairs):
            raise InputError(f"the soft evidence on {name!r} repeats a state")
    return by_column


def _nested(text: str) -> Written:
    """Read ``3``, ``1,2`` or ``[[1,0],[0,1]]`` as one value or as nested lists."""
    stack: list[list[Written]] = [[]]
    for token in filter(None, map(str.strip, re.findall(r"[][]|[^][,]+", text))):
        if token == "[":
            stack.append([])
        elif token == "]" and len(stack) > 1:
            closed = stack.pop()
            stack[-1].append(closed)
        else:
            stack[-1].append(token)
    if len(stack) > 1 or text.count("[") != text.count("]"):
        raise InputError(f"the brackets in {text!r} do not match")
    return stack[0][0] if len(stack[0]) == 1 else stack[0]


def parameters(texts: list[str]) -> Fields:
    """Read ``shape=2,rate=0.5`` or ``mean=[0,0],df=4``."""
    pieces = (piece for text in texts for piece in re.split(r",(?=\s*[\w-]+\s*=)", text))
    return {name: _nested(text) for name, text in assignments(pieces, "NAME=VALUE").items()}


def components(texts: list[str]) -> list[Fields]:
    """Read each text as the parameters of one component of a mixture."""
    return [parameters([text]) for text in texts]


def prior(texts: list[str]) -> str | Fields | list[Fields]:
    """Read a name, or parameters. Where a text gives a weight, each is a mixture's component."""
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0].strip()
    parts = components(texts)
    return parts if any("weight" in part for part in parts) else parameters(texts)


def data(texts: list[str]) -> list[Written]:
    """Read ``3,0,5``, or rows as ``1,2;3,4``."""
    text, *more = texts
    if more:
        raise InputError("give all the data in one --data")
    if ";" in text:
        return [_nested(row) for row in text.split(";") if row.strip()]
    if re.search(r"(^|,)\s*,", text):
        raise InputError(f"the data {text!r} have an empty entry")
    values = _nested(text)
    return values if isinstance(values, list) else [values]
