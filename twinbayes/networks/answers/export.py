"""A model as BIF or DOT."""

import json
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from analytic.networks.classifier import SingleNetwork
from analytic.spec import InputError
from twinbayes.networks.record import ModelRecord
from validation.core.files import Destination, write_text

_BIF_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|0|[1-9][0-9]{0,8}")
_BIF_KEYWORD = re.compile("network|variable|probability|property|type|discrete|default|table")
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


def export(model: ModelRecord, path: Destination) -> list[str]:
    suffix = Path(path).suffix.lower()
    if suffix not in (".bif", ".dot", ".gv"):
        raise InputError(f"{path} must end in .bif or .dot")
    if model.fit.traits.is_ensemble:
        name = model.fit.structure.upper()
        raise InputError(f"{name} is an average of networks, with no single graph to export")
    text, notes = _bif(model) if suffix == ".bif" else (_dot(model), [])
    write_text(text, path)
    return notes


def _identifiers(names: Sequence[str], digits_too: bool) -> dict[str, str]:
    """Keep each name that BIF allows, and give the others distinct ones that it does."""
    allowed = (n for n in names if _BIF_NAME.fullmatch(n) and not _BIF_KEYWORD.fullmatch(n))
    legal = {name: name for name in allowed if digits_too or not name.isdigit()}
    taken = set(legal)
    for name in (name for name in names if name not in legal):
        candidate = re.sub(r"[^A-Za-z0-9_]", "_", name)
        candidate = candidate if candidate[:1].isalpha() else f"x{candidate}"
        while candidate in taken or _BIF_KEYWORD.fullmatch(candidate):
            candidate += "_"
        legal[name] = candidate
        taken.add(candidate)
    return {name: legal[name] for name in names}


def _changes(identifiers: dict[str, str]) -> list[str]:
    return [f"{new} is {json.dumps(old)}" for old, new in identifiers.items() if old != new]


def _bif(model: ModelRecord) -> tuple[str, list[str]]:
    network, posterior = model.network, model.posterior
    if network.leaves:
        leaf = f"{network.leaves[0].name!r}, which is {network.leaves[0].kind}"
        raise InputError(f"BIF cannot hold {leaf}; fit with --bins or --ignore")
    if not isinstance(posterior, SingleNetwork):
        raise InputError(
            "this posterior is a mixture, which no one BIF network equals; fit with --method em"
        )
    names = _identifiers([node.name for node in network.nodes], digits_too=False)
    # Readers refuse a variable with one state, so it gets a second, of probability 0.
    padded = {node.name: node.states for node in network.nodes}
    padded |= {name: (*one, f"not_{one[0]}") for name, one in padded.items() if len(one) == 1}
    states = {name: _identifiers(levels, digits_too=True) for name, levels in padded.items()}
    renamed = _changes(names)
    renamed += [f"{names[name]}: {change}" for name in states for change in _changes(states[name])]
    lines = [*(f"// {entry}" for entry in renamed), "network twinbayes {", "}"]
    for name, levels in states.items():
        declared = f"  type discrete [ {len(levels)} ] {{ {', '.join(levels.values())} }};"
        lines += [f"variable {names[name]} {{", declared, "}"]
    for node in network.nodes:
        given = f" | {', '.join(names[parent] for parent in node.parents)}" if node.parents else ""
        lines.append(f"probability ( {names[node.name]}{given} ) {{")
        table = posterior.tables.probabilities[node.name]
        table = np.pad(table, [(0, 0), (0, len(padded[node.name]) - len(node.states))])
        sizes = [len(padded[parent]) for parent in node.parents]
        rows = np.broadcast_to(network.row_of_combination(node), sizes)
        combinations = product(*(states[parent].values() for parent in node.parents))
        for row, combination in zip(rows.flat, combinations, strict=True):
            values = ", ".join(map(repr, table[row].tolist()))
            lines.append(f"  {f'({", ".join(combination)})' if combination else 'table'} {values};")
        lines.append("}")
    notes = [f"{len(renamed)} name(s) were changed to suit BIF; comments in the file list them"]
    return "\n".join([*lines, ""]), notes if renamed else []


def _dot(model: ModelRecord) -> str:
    graph = model.graph
    number = {name: f"n{index}" for index, name in enumerate(graph.nodes)}
    lines = ["digraph twinbayes {"]
    for name, node in number.items():
        label = name.translate(_DOT_ESCAPES)
        style = ", style=bold" if name == graph.target else ""
        if name in graph.hidden:
            style = ", style=dashed"
        lines.append(f'  {node} [label="{label}"{style}];')
    for (parent, child), p in graph.arcs.items():
        shade = ""
        if model.fit.arc_priors is not None:
            shade = f' [color=gray{round(88 * (1 - p))}, label="{p:.2f}"]'
        lines.append(f"  {number[parent]} -> {number[child]}{shade};")
    return "\n".join([*lines, "}", ""])
