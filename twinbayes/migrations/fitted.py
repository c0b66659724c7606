"""Upgrades a model's file or pickle. At d8fe99e a pickle held its fields, and not its file."""

from collections.abc import Callable
from dataclasses import asdict, replace
from types import SimpleNamespace
from typing import Any

from twinbayes.migrations.cell_rules import FirstSpelling

type State = dict[str, Any]


def upgraded_file(content: State) -> State:
    """Versions 1 and 2 read cells by their own rules, and hold any incomplete rows."""
    if (version := content.get("version")) not in (1, 2):
        return content
    return content | {
        "version": 3,
        "cell_rules": version,
        "decimal": None,
        "log_weights": [],
        "keep_rows": content.get("incomplete") is not None,
    }


def upgraded_model(state: State, file_of: Callable[[Any], object]) -> State:
    """`file_of` gives a network's file. The fields mean what version 1 of that file meant."""
    if "file" in state:
        return state
    schema, fit = state["schema"], state["fit"]
    fields = {
        "schema": replace(schema, spelling=FirstSpelling(**asdict(schema.spelling))),
        "fit": replace(fit, keep_rows=bool(fit.tally.incomplete.size)),
    }
    return {"file": file_of(SimpleNamespace(**state | fields)), "notes": state["notes"]}


def upgraded_markov_model(state: State, file_of: Callable[[Any], object]) -> State:
    if "file" in state:
        return state
    return {"file": file_of(state), "notes": state["notes"]}
