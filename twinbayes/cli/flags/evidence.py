"""The flags that give one case."""

import re
from collections.abc import Collection
from typing import Annotated

from typer import Option

from analytic.spec import InputError
from twinbayes.cli.flags.model import Repeated, number, split_assignment

GivenFlag = Annotated[Repeated, Option(metavar="COL=VALUE", help="An observation; repeat it.")]
SoftFlag = Annotated[
    Repeated, Option(metavar="COL=A:0.8,B:0.2", help="A likelihood for each state.")
]
Strict = Annotated[bool, Option("--strict", help="Refuse an unseen level.")]


def assignments(texts: Repeated, names: Collection[str]) -> dict[str, str]:
    # A column's own name may hold an equals sign.
    awkward = sorted((name for name in names if "=" in name), key=len, reverse=True)
    given: dict[str, str] = {}
    for text in texts or ():
        name = next((name for name in awkward if text.startswith(f"{name}=")), None)
        name, value = (name, text[len(name) + 1 :]) if name else split_assignment(text, "COL=VALUE")
        if given.setdefault(name, value) != value:
            raise InputError(f"{name!r} is given twice")
    return given


def evidence(
    names: Collection[str], given: Repeated, soft: Repeated
) -> tuple[dict[str, str], dict[str, dict[str, float]]]:
    """Return the values, and the likelihoods by state, of some of the columns in `names`."""
    likelihoods = {}
    for name, text in assignments(soft, names).items():
        pairs = re.findall(r"(.+?):([^:,]+)(?:,|$)", text)
        if ",".join(map(":".join, pairs)) != text:
            raise InputError(f"soft evidence should read {name}=STATE:LIKELIHOOD,STATE:LIKELIHOOD")
        likelihoods[name] = {state.strip(): number(value) for state, value in pairs}
        if len(likelihoods[name]) < len(pairs):
            raise InputError(f"the soft evidence on {name!r} repeats a state")
    return assignments(given, names), likelihoods
