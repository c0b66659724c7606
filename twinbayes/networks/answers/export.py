"""A model as BIF or DOT."""

import json
import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np

from analytic.networks.classifier import SingleNetwork
from analytic.spec import InputError
from twinbayes.networks.model import Model
from validation.core.files import Destination, write_text

_BIF_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|0|[1-9][0-9]{0,8}")
_BIF_KEYWORDS = {
    "network",
    "variable",
    "probability",
    "property",
    "type",
    "discrete",
    "default",
    "table",
}


def export(model: Model, path: Destination) -> list[str]:
    suffix = Path(path).suffix.lower()
    if suffix not in (".bif", ".dot", ".gv"):
        raise InputError(f"{path} must end in .bif or .dot")
    if model.fit.structure == "aode":
        raise InputError("AODE is an average of networks, with no single graph to export")
    text, notes = _bif(model) if suffix == ".bif" else (_dot(model), [])
    write_text(text, path)
    return notes


def _identifiers(names: Iterable[str], digits_too: bool) -> dict[str, str]:
    """Keep each name that BIF allows, and give the others distinct ones that it does."""
    names = list(names)
    legal = {
        n: n
        for n in names
        if _BIF_NAME.fullmatch(n) and n not in _BIF_KEYWORDS and (digits_too or not n.isdigit())
    }
    taken = set(legal)
    for name in (name for name in names if name not in legal):
        candidate = re.sub(r"[^A-Za-z0-9_]", "_", name)
        candidate = candidate if candidate[:1].isalpha() else f"x{candidate}"
        while candidate in taken or candidate in _BIF_KEYWORDS:
            candidate += "_"
        legal[name] = candidate
        taken.add(candidate)
    return {name: legal[name] for name in names}


def _bif(model: Model) -> tuple[str, list[str]]:
    network, posterior = model.network, model.posterior
    for leaf in network.leaves:
        raise InputError(
            f"BIF cannot hold {leaf.name!r}, which is {leaf.kind}; fit with --bins or --ignore"
        )
    if not isinstance(posterior, SingleNetwork):
        raise InputError(
            "this posterior is a mixture, which no one BIF network equals; fit with --method em"
        )
    names = _identifiers((node.name for node in network.nodes), digits_too=False)
    # Readers refuse a variable with one state, so it gets a second, of probability 0.
    padded = {
        n.name: n.states + (f"not_{n.states[0]}",) * (len(n.states) == 1) for n in network.nodes
    }
    states = {name: _identifiers(own, digits_too=True) for name, own in padded.items()}
    renamed = [f"{new} is {json.dumps(old)}" for old, new in names.items() if old != new]
    renamed += [
        f"{names[n]}: {new} is {json.dumps(old)}"
        for n in states
        for old, new in states[n].items()
        if old != new
    ]
    lines = [*(f"// {entry}" for entry in renamed), "network twinbayes {", "}"]
    for name, own in states.items():
        lines += [
            f"variable {names[name]} {{",
            f"  type discrete [ {len(own)} ] {{ {', '.join(own.values())} }};",
            "}",
        ]
    for node in network.nodes:
        given = f" | {', '.join(names[parent] for parent in node.parents)}" if node.parents else ""
        lines.append(f"probability ( {names[node.name]}{given} ) {{")
        table = posterior.tables.probabilities[node.name]
        table = np.pad(table, [(0, 0), (0, len(padded[node.name]) - len(node.states))])
        rows = np.broadcast_to(
            network.row_of_combination(node), [len(padded[p]) for p in node.parents]
        )
        combinations = product(*(states[parent].values() for parent in node.parents))
        for row, combination in zip(rows.flat, combinations, strict=True):
            values = ", ".join(map(repr, table[row].tolist()))
            lines.append(f"  {f'({", ".join(combination)})' if combination else 'table'} {values};")
        lines.append("}")
    notes = [f"{len(renamed)} name(s) were changed to suit BIF; comments in the file list them"]
    return "\n".join([*lines, ""]), notes * bool(renamed)


def _dot(model: Model) -> str:
    graph = model.graph
    number = {name: f"n{index}" for index, name in enumerate(graph.nodes)}
    lines = ["digraph twinbayes {"]
    for name, node in number.items():
        label = (
            name.replace("\\", "\\\\")
            .replace('"', '\\"')
            .replace("&", "&amp;")
            .replace("\n", "\\n")
        )
        style = (
            ", style=dashed" if name in graph.hidden else ", style=bold" * (name == graph.target)
        )
        lines.append(f'  {node} [label="{label}"{style}];')
    for (parent, child), p in graph.arcs.items():
        shade = f' [color=gray{round(88 * (1 - p))}, label="{p:.2f}"]' * (
            model.fit.arc_priors is not None
        )
        lines.append(f"  {number[parent]} -> {number[child]}{shade};")
    return "\n".join([*lines, "}", ""])
